/* A region as GCC wrote it before version 4.9. Thread t works for (t + 1) * 30 ms. */
#include <mpi.h>
#include <omp.h>

#include "pass_time.h"

void GOMP_parallel_start(void (*body)(void *), void *data, unsigned threads);
void GOMP_parallel_end(void);

static void body(void *step_ms) { pass_ms(*(long *)step_ms * (omp_get_thread_num() + 1)); }

int main(int argc, char **argv) {
    long step_ms = 30;
    MPI_Init(&argc, &argv);
    GOMP_parallel_start(body, &step_ms, 2);
    body(&step_ms);
    GOMP_parallel_end();
    return MPI_Finalize();
}
