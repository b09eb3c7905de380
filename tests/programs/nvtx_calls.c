/* Two ranks make one call of each shape whose range has a peer or a size. */
#include <mpi.h>
#include <stddef.h>

int main(void) {
    int rank, numbers[8] = {0}, more[8];
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Send(numbers, 3, MPI_INT, 1, 0, MPI_COMM_WORLD);
        MPI_Irecv(more, 8, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(more, 8, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(numbers, 5, MPI_INT, 0, 0, MPI_COMM_WORLD);
    }
    MPI_Sendrecv(numbers, 2, MPI_INT, 1 - rank, 0, more, 4, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(numbers, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(numbers, 6, MPI_INT, 1, MPI_COMM_WORLD);
    /* What MPI ignores may be anything. */
    if (rank == 0) MPI_Gather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, more, 2, MPI_INT, 0, MPI_COMM_WORLD);
    else MPI_Gather(numbers, 2, MPI_INT, NULL, -1, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
