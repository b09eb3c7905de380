/* File I/O of known size. In each of 10 steps every rank works for 10 ms, and rank 0 then writes
 * 4 MiB to output.dat and syncs it, while the others wait. At the end rank 0 reads 1 MiB back. */
#include <fcntl.h>
#include <mpi.h>
#include <unistd.h>

#include "pass_time.h"

static char data[4 << 20];

int main(int argc, char **argv) {
    int rank, file = -1, failed = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) file = open("output.dat", O_RDWR | O_CREAT | O_TRUNC, 0600);
    for (int step = 0; step < 10; step++) {
        pass_ms(10);
        if (rank == 0) {
            failed |= write(file, data, sizeof data) != sizeof data;
            failed |= fsync(file);
        }
        MPI_Barrier(MPI_COMM_WORLD);
    }
    if (rank == 0) {
        failed |= pread(file, data, 1 << 20, 0) != 1 << 20;
        failed |= close(file);
    }
    return MPI_Finalize() || failed;
}
