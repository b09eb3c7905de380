/* The mean time of collectives, with their results checked.
 *
 *   collectives NAME[,NAME...] BYTES[,BYTES...] REPEATS [ROOT]
 *
 * BYTES is the size of the whole buffer. REPEATS is the number of timed calls, after two that are
 * not timed; or with an "ms" after it, how long they are to take.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BARRIER, BCAST, REDUCE, ALLREDUCE, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, REDUCE_SCATTER, KINDS };
static const char *NAMES[] = {"barrier", "bcast", "reduce", "allreduce", "gather", "gatherv", "scatter", "scatterv", "allgather", "allgatherv", "alltoall", "reduce_scatter"};

static int rank, size, root, count, block, *counts, *places;
static double *in, *out;

static void call(int kind) {
    const MPI_Comm world = MPI_COMM_WORLD;
    const MPI_Datatype type = MPI_DOUBLE;
    switch (kind) {
    case BARRIER: MPI_Barrier(world); break;
    case BCAST: MPI_Bcast(rank == root ? in : out, count, type, root, world); break;
    case REDUCE: MPI_Reduce(in, out, count, type, MPI_SUM, root, world); break;
    case ALLREDUCE: MPI_Allreduce(in, out, count, type, MPI_SUM, world); break;
    case GATHER: MPI_Gather(in, block, type, out, block, type, root, world); break;
    case GATHERV: MPI_Gatherv(in, block, type, out, counts, places, type, root, world); break;
    case SCATTER: MPI_Scatter(in, block, type, out, block, type, root, world); break;
    case SCATTERV: MPI_Scatterv(in, counts, places, type, out, block, type, root, world); break;
    case ALLGATHER: MPI_Allgather(in, block, type, out, block, type, world); break;
    case ALLGATHERV: MPI_Allgatherv(in, block, type, out, counts, places, type, world); break;
    case ALLTOALL: MPI_Alltoall(in, block, type, out, block, type, world); break;
    default: MPI_Reduce_scatter(in, out, counts, type, MPI_SUM, world);
    }
}

/* Each rank's input is its rank plus the index. Where nothing arrives, the output stays 0. */
static double expected(int kind, int at) {
    double ranks = size * (size - 1) / 2.0, own = (double)rank * block;
    switch (kind) {
    case BARRIER: return 0;
    case BCAST: return rank == root ? 0 : root + at;
    case REDUCE: return rank == root ? ranks + (double)size * at : 0;
    case ALLREDUCE: return ranks + (double)size * at;
    case GATHER: case GATHERV: return rank == root ? at / block + at % block : 0;
    case SCATTER: case SCATTERV: return at < block ? root + own + at : 0;
    case ALLGATHER: case ALLGATHERV: return at / block + at % block;
    case ALLTOALL: return at / block + own + at % block;
    default: return at < block ? ranks + size * (own + at) : 0;
    }
}

/* Always where malloc puts a large block: the speed of a copy varies threefold with its place in a page. */
enum { PAGE_BYTES = 4096, OFFSET = 2 };
static double *allocate(void) {
    return (double *)aligned_alloc(PAGE_BYTES, (count * sizeof(double) / PAGE_BYTES + 2) * PAGE_BYTES) + OFFSET;
}

static double seconds_of(int kind, int repeats) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start_s = MPI_Wtime();
    for (int repeat = 0; repeat < repeats; repeat++) call(kind);
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Wtime() - start_s;
}

static void measure(int kind, long size_bytes, const char *length) {
    count = (int)(size_bytes / 8);
    block = count < size ? 1 : count / size;
    if (kind >= GATHER) count = block * size;
    for (int member = 0; member < size; member++) counts[member] = block, places[member] = member * block;
    in = allocate();
    out = allocate();
    for (int at = 0; at < count; at++) in[at] = rank + at;
    call(kind);
    call(kind);
    memset(out, 0, count * sizeof *out);

    int repeats = strstr(length, "ms") ? 1 : atoi(length);
    double elapsed_s = seconds_of(kind, repeats);
    while (strstr(length, "ms")) {
        MPI_Bcast(&elapsed_s, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        if (repeats >= 4 && elapsed_s > atoi(length) * 0.7e-3) break;
        elapsed_s = seconds_of(kind, repeats *= 2);
    }
    for (int at = 0; at < count; at++)
        if (out[at] != expected(kind, at)) {
            fprintf(stderr, "%s: rank %d has a wrong value at %d\n", NAMES[kind], rank, at);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    if (rank == 0) printf("%s %ld mean_us=%.4f\n", NAMES[kind], size_bytes, elapsed_s / repeats * 1e6);
    free(in - OFFSET);
    free(out - OFFSET);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc < 4) MPI_Abort(MPI_COMM_WORLD, 2);
    root = argc > 4 ? atoi(argv[4]) : 0;
    counts = malloc(size * sizeof *counts);
    places = malloc(size * sizeof *places);
    for (char *name = strtok(argv[1], ","); name; name = strtok(NULL, ",")) {
        int kind = 0;
        while (strcmp(name, NAMES[kind]))
            if (++kind == KINDS) MPI_Abort(MPI_COMM_WORLD, 2);
        for (char *sizes = argv[2]; *sizes; sizes += *sizes == ',') {
            measure(kind, strtol(sizes, &sizes, 10), argv[3]);
            if (kind == BARRIER) break;
        }
    }
    MPI_Finalize();
    return 0;
}
