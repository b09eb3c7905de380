// In each step the second thread of a parallel region has more to do, in a template's method.
#define OMPI_SKIP_MPICXX
#include <mpi.h>
#include <omp.h>

namespace solver {
template <typename T> struct Patch {
    volatile T sink = 0;
    __attribute__((noipa)) void relax() {
        for (int i = 0; i < 500000; i++) sink = sink * 0.5 + i;
    }
    __attribute__((noipa)) void refine() {
        for (int i = 0; i < 2000000; i++) sink = sink * 0.25 + i;  // the extra work
    }
};
}  // namespace solver

int main() {
    MPI_Init(nullptr, nullptr);
    for (int step = 0; step < 100; step++) {
#pragma omp parallel num_threads(2)
        {
            solver::Patch<double> patch;
            patch.relax();
            if (omp_get_thread_num() == 1) patch.refine();
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
