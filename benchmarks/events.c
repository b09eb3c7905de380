/* events MODE COUNT: the mean time of one mark, small write or empty parallel region, on rank 0.
 * The other ranks sleep, which leaves their cores to its threads. */
#include <mpi.h>
#include <rankle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REPEAT(name) \
    if (!strcmp(mode, name)) \
        for (long i = 0; i < count; i++)

static int repeat(const char *mode, long count) {
    FILE *stream = fopen("events.dat", "w");
    int failed = !stream;
    double start_s = MPI_Wtime();
    REPEAT("iteration") rankle_iteration_begin();
    REPEAT("region") (i % 2 ? rankle_region_end : rankle_region_begin)("update stress");
    REPEAT("fwrite") failed |= fwrite(&i, sizeof i, 1, stream) != 1;
    REPEAT("write") failed |= write(fileno(stream), &i, sizeof i) != sizeof i;
    REPEAT("parallel") {
#pragma omp parallel num_threads(2)
        __asm__ volatile("");
    }
    printf("mean_ns=%.2f\n", (MPI_Wtime() - start_s) * 1e9 / count);
    return failed || fclose(stream) || remove("events.dat");
}

int main(int argc, char **argv) {
    int rank, provided, failed = 0, done = 0;
    MPI_Request request;
    if (argc != 3) return fputs("usage: events MODE COUNT\n", stderr), 2;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) failed = repeat(argv[1], atol(argv[2]));
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    while (!MPI_Test(&request, &done, MPI_STATUS_IGNORE) && !done) usleep(20000);
    return MPI_Finalize() || failed;
}
