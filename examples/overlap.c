/* A ring of ranks that pass 256 KiB on after each 24 ms of work, in three ways.
 *
 *   mpicc -O2 -g overlap.c -o overlap && mpirun -n 2 ./overlap MODE [ITERATIONS]
 *
 *   packed   unpacks at the first moment and packs at the last, so overlap wins nothing
 *   steady   reads and writes the buffers as the work goes on
 *   by-hand  the same, with each eighth sent once it is written and waited for when it is needed
 *
 * All three print the same sum. Work is a spin on the clock.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VALUES = 32768, SLICES = 64, CHUNKS = 8, CHUNK = VALUES / CHUNKS };
static const double WORK_S = 0.024;

static int left, right;
static double *in[2], *out[2], *own;

static void work(const double *from, double *to, int first_slice, int slices) {
    for (int slice = first_slice; slice < first_slice + slices; slice++) {
        double end_s = MPI_Wtime() + WORK_S / SLICES;
        for (int i = slice * (VALUES / SLICES); i < (slice + 1) * (VALUES / SLICES); i++)
            to[i] = from[i] / 2 + i % 7;
        while (MPI_Wtime() < end_s) {}
    }
}

static void exchange(void) {
    MPI_Request requests[2];
    MPI_Irecv(in[0], VALUES, MPI_DOUBLE, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(out[0], VALUES, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static double *packed(int steps) {
    for (int step = 0; step < steps; step++) {
        memcpy(own, in[0], VALUES * sizeof *own);
        work(own, own, 0, SLICES);
        memcpy(out[0], own, VALUES * sizeof *own);
        exchange();
    }
    return in[0];
}

static double *steady(int steps) {
    for (int step = 0; step < steps; step++) {
        work(in[0], out[0], 0, SLICES);
        exchange();
    }
    return in[0];
}

static double *by_hand(int steps) {
    MPI_Request requests[4 * CHUNKS], *receives = requests, *sends = requests + 2 * CHUNKS;
    for (int i = 0; i < 4 * CHUNKS; i++) requests[i] = MPI_REQUEST_NULL;
    for (int step = 0; step < steps; step++) {
        int now = step % 2, next = 1 - now;
        for (int chunk = 0; chunk < CHUNKS; chunk++)
            MPI_Irecv(in[next] + chunk * CHUNK, CHUNK, MPI_DOUBLE, left, chunk, MPI_COMM_WORLD,
                      &receives[next * CHUNKS + chunk]);
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            MPI_Wait(&receives[now * CHUNKS + chunk], MPI_STATUS_IGNORE);
            MPI_Wait(&sends[now * CHUNKS + chunk], MPI_STATUS_IGNORE);
            work(in[now], out[now], chunk * (SLICES / CHUNKS), SLICES / CHUNKS);
            MPI_Isend(out[now] + chunk * CHUNK, CHUNK, MPI_DOUBLE, right, chunk, MPI_COMM_WORLD,
                      &sends[now * CHUNKS + chunk]);
        }
    }
    MPI_Waitall(4 * CHUNKS, requests, MPI_STATUSES_IGNORE);
    return in[steps % 2];
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    double *(*run)(int) = !strcmp(mode, "packed")    ? packed
                          : !strcmp(mode, "steady")  ? steady
                          : !strcmp(mode, "by-hand") ? by_hand
                                                     : NULL;
    double *memory = calloc(5 * VALUES, sizeof *memory);
    if (!run || !memory) {
        fprintf(stderr, "usage: overlap packed|steady|by-hand [ITERATIONS]\n");
        return 2;
    }
    for (int i = 0; i < 2; i++) in[i] = memory + i * VALUES, out[i] = memory + (2 + i) * VALUES;
    own = memory + 4 * VALUES;

    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    double sum = 0, *result = run(argc > 2 ? atoi(argv[2]) : 40);
    for (int i = 0; i < VALUES; i++) sum += result[i];
    if (rank == 0) printf("sum %.6f\n", sum);
    MPI_Finalize();
    free(memory);
    return 0;
}
