/* hybrid [THREADS]: MPI and OpenMP, with uneven threads and a serial part. Build with -fopenmp.
 *
 * In each of 10 steps every rank works alone for 10 ms, and then thread t of 2 for (t + 1) * 10 ms.
 * So a step takes 30 ms and holds 40 ms of work: the threads are used to 2/3, and the region's
 * balance is 3/4. The ranks are even. Set OMP_WAIT_POLICY=passive where cores are few. */
#include <mpi.h>
#include <omp.h>
#include <stdlib.h>

#include "pass_time.h"

int main(int argc, char **argv) {
    int provided, threads = argc > 1 ? atoi(argv[1]) : 2;
    double sum = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int step = 0; step < 10; step++) {
        pass_ms(10);
#pragma omp parallel num_threads(threads)
        pass_ms(10 * (omp_get_thread_num() + 1));
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
