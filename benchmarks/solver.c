/* The collectives of a spectral solver, with a little work between them: solver STEPS */
#include <mpi.h>
#include <stdlib.h>
#include <time.h>

enum { FIELD = 32768, ROW = 1024 };

/* It sleeps, so that more ranks than cores do not stretch it. */
static void work_ms(long ms) { nanosleep(&(struct timespec){0, ms * 1000000}, NULL); }

int main(int argc, char **argv) {
    static double field[FIELD], other[FIELD];
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < atoi(argv[1]); step++) {
        work_ms(8);
        MPI_Alltoall(field, FIELD / size, MPI_DOUBLE, other, FIELD / size, MPI_DOUBLE, MPI_COMM_WORLD);
        for (int inner = 0; inner < 4; inner++) {
            work_ms(1);
            MPI_Allreduce(field, other, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        }
        MPI_Allgather(field, ROW, MPI_DOUBLE, other, ROW, MPI_DOUBLE, MPI_COMM_WORLD);
        work_ms(2);
        MPI_Allreduce(field, other, 4 * ROW, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        MPI_Reduce(field, other, 16, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
        MPI_Bcast(field, ROW, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
