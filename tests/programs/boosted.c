/* Seeded random collectives, each compared byte for byte with the MPI's own result.
 *
 *   boosted SEED CASES [LARGEST_BYTES]
 *
 * The reference is the non-blocking form of the same call, which boost leaves to the MPI.
 * Whole buffers are compared, so a byte written into a hole or past a block shows too.
 */
#include <complex.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (int)(sizeof(array) / sizeof *(array))
#define MAX_RANKS 64

static uint64_t shared_seed, own_seed;
static int rank, size, largest_bytes = 200000;
static MPI_Comm comm;
static char described[200];

static int draw(uint64_t *seed, int bound) {
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (int)((*seed >> 33) % (uint64_t)bound);
}
/* The same on all ranks, or not. */
static int all_draw(int bound) { return draw(&shared_seed, bound); }
static int i_draw(int bound) { return draw(&own_seed, bound); }

/* Small counts are as likely as large ones. */
static int draw_count(int most) {
    int bound = 1 << all_draw(20);
    return all_draw(1 + (bound < most ? bound : most));
}

/* Two equal copies of random memory: one for boost, one for the MPI. */
typedef struct {
    unsigned char *ours, *theirs;
    size_t bytes;
} Twins;

static Twins twins(size_t bytes) {
    Twins it = {malloc(bytes + 64), malloc(bytes + 64), bytes + 64};
    for (size_t at = 0; at < it.bytes; at++) it.ours[at] = (unsigned char)i_draw(256);
    memcpy(it.theirs, it.ours, it.bytes);
    return it;
}

static void compare(Twins it) {
    for (size_t at = 0; at < it.bytes; at++)
        if (it.ours[at] != it.theirs[at]) {
            fprintf(stderr, "%s: member %d differs at byte %zu of %zu\n", described, rank, at, it.bytes);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    free(it.ours);
    free(it.theirs);
}

/* Makes the call both ways. In its arguments, `side(twins)` is the buffer of either. */
#define side(it) (is_ours ? (void *)(it).ours : (void *)(it).theirs)
#define BOTH(blocking, non_blocking, ...)                                                          \
    do {                                                                                           \
        MPI_Request request;                                                                       \
        bool is_ours = true;                                                                       \
        blocking(__VA_ARGS__, comm);                                                               \
        is_ours = false;                                                                           \
        non_blocking(__VA_ARGS__, comm, &request);                                                 \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                                     \
    } while (0)

/* Ways to say "two ints", of which each rank picks its own. */
typedef struct {
    MPI_Datatype type;
    int per_pair;
} Spelling;
static Spelling spellings[5];
#define PAIR_ROOM 16

static void spell(void) {
    MPI_Datatype types[5] = {MPI_INT, MPI_2INT};
    int lengths[] = {1, 1}, backwards[] = {1, 0};
    MPI_Type_contiguous(2, MPI_INT, &types[2]);
    MPI_Type_vector(2, 1, 3, MPI_INT, &types[3]);
    MPI_Type_indexed(2, lengths, backwards, MPI_INT, &types[4]);
    for (int at = 0; at < 5; at++) {
        if (at > 1) MPI_Type_commit(&types[at]);
        spellings[at] = (Spelling){types[at], at == 0 ? 2 : 1};
    }
}

static void move_data(int which, int root, bool in_place) {
    Spelling own = spellings[i_draw(2) * i_draw(5)], all = spellings[i_draw(2) * i_draw(5)];
    int most = largest_bytes / 8 / (which == 0 ? 1 : size), pairs = draw_count(most);
    bool is_uneven = which > 4;
    int counts[MAX_RANKS], places[MAX_RANKS], end = 0, own_pairs = pairs;
    /* Uneven blocks lie backwards, with gaps. */
    for (int member = size - 1; member >= 0; member--) {
        int its = is_uneven ? all_draw(2) * all_draw(pairs + 1) : pairs;
        if (member == rank) own_pairs = its;
        counts[member] = its * all.per_pair;
        places[member] = end * all.per_pair;
        end += its + 1;
    }
    Twins one = twins((size_t)PAIR_ROOM * own_pairs * (which == 4 ? size : 1));
    Twins many = twins((size_t)PAIR_ROOM * end);
    int mine = own_pairs * own.per_pair, each = pairs * all.per_pair;
    bool is_rootless = which == 3 || which == 4 || which == 7;
#define OWN (in_place && (is_rootless || rank == root) ? MPI_IN_PLACE : side(one)), mine, own.type
#define EVEN side(many), each, all.type
#define UNEVEN side(many), counts, places, all.type
    if (which == 0) BOTH(MPI_Bcast, MPI_Ibcast, side(one), mine, own.type, root);
    if (which == 1) BOTH(MPI_Gather, MPI_Igather, OWN, EVEN, root);
    if (which == 2) BOTH(MPI_Scatter, MPI_Iscatter, EVEN, OWN, root);
    if (which == 3) BOTH(MPI_Allgather, MPI_Iallgather, OWN, EVEN);
    if (which == 4) BOTH(MPI_Alltoall, MPI_Ialltoall, OWN, EVEN);
    if (which == 5) BOTH(MPI_Gatherv, MPI_Igatherv, OWN, UNEVEN, root);
    if (which == 6) BOTH(MPI_Scatterv, MPI_Iscatterv, UNEVEN, OWN, root);
    if (which == 7) BOTH(MPI_Allgatherv, MPI_Iallgatherv, OWN, UNEVEN);
    compare(one);
    compare(many);
}

/* Values are small, so that no order of operations rounds or overflows. */
#define FILLER(name, type, value)                                                                  \
    static void name(void *memory, int count) {                                                    \
        for (int at = 0; at < count; at++) ((type *)memory)[at] = (type)(value);                   \
    }
#define PAIR_FILLER(name, type)                                                                    \
    static void name(void *memory, int count) {                                                    \
        struct { type value; int place; } *pairs = memory;                                         \
        for (int at = 0; at < count; at++) {                                                       \
            pairs[at].value = (type)(i_draw(3) - 1);                                               \
            pairs[at].place = i_draw(1000);                                                        \
        }                                                                                          \
    }
FILLER(i8, int8_t, i_draw(3) - 1)
FILLER(u8, uint8_t, i_draw(2))
FILLER(i16, int16_t, i_draw(5) - 2)
FILLER(u16, uint16_t, i_draw(3))
FILLER(i32, int32_t, i_draw(9) - 4)
FILLER(u32, uint32_t, i_draw(9))
FILLER(i64, int64_t, i_draw(9) - 4)
FILLER(u64, uint64_t, i_draw(9))
FILLER(f32, float, i_draw(4) - 1.5)
FILLER(f64, double, i_draw(8) - 3.5)
FILLER(c64, double complex, i_draw(3) + 1 + (i_draw(3) + 1) * I)
PAIR_FILLER(short_int, short)
PAIR_FILLER(int_int, int)
PAIR_FILLER(long_int, long)
PAIR_FILLER(float_int, float)
PAIR_FILLER(double_int, double)

/* Not commutative, so only rank order gives its result. */
static void keep_first(void *in, void *in_out, int *count, MPI_Datatype *type) {
    (void)type;
    memcpy(in_out, in, *count * sizeof(int));
}
static MPI_Op first;

static void reduce(int which, int root, bool in_place) {
    MPI_Op operations[] = {MPI_SUM,  MPI_PROD, MPI_MAX, MPI_MIN,  MPI_LAND,   MPI_LOR,    MPI_LXOR,
                           MPI_BAND, MPI_BOR,  MPI_BXOR, MPI_MAXLOC, MPI_MINLOC, first};
    struct {
        MPI_Datatype type;
        void (*fill)(void *, int);
        int first_operation, operations;
    } kinds[] = {
        {MPI_INT8_T, i8, 0, 10},          {MPI_UNSIGNED_CHAR, u8, 0, 10},
        {MPI_SHORT, i16, 0, 10},          {MPI_UINT16_T, u16, 0, 10},
        {MPI_INT, i32, 0, 10},            {MPI_UNSIGNED, u32, 0, 10},
        {MPI_LONG_LONG, i64, 0, 10},      {MPI_UNSIGNED_LONG, u64, 0, 10},
        {MPI_FLOAT, f32, 0, 4},           {MPI_DOUBLE, f64, 0, 4},
        {MPI_DOUBLE, f64, 0, 1},          {MPI_C_DOUBLE_COMPLEX, c64, 0, 2},
        {MPI_C_BOOL, u8, 4, 3},           {MPI_BYTE, i8, 7, 3},
        {MPI_SHORT_INT, short_int, 10, 2}, {MPI_2INT, int_int, 10, 2},
        {MPI_LONG_INT, long_int, 10, 2},  {MPI_FLOAT_INT, float_int, 10, 2},
        {MPI_DOUBLE_INT, double_int, 10, 2}, {MPI_INT, i32, 12, 1},
    };
    int kind = all_draw(COUNT(kinds));
    int chosen = kinds[kind].first_operation + all_draw(kinds[kind].operations);
    MPI_Datatype type = kinds[kind].type;
    MPI_Op operation = operations[chosen];
    MPI_Aint lower, extent;
    MPI_Type_get_extent(type, &lower, &extent);
    int count = draw_count(largest_bytes / (int)extent / (which > 1 ? size : 1));
    int counts[MAX_RANKS], total = which > 1 ? 0 : count, kept = count;
    for (int member = 0; member < size && which > 1; member++)
        total += counts[member] = which == 2 ? count : all_draw(count + 1);
    if (which > 1) kept = counts[rank];
    snprintf(described + strlen(described), 60, ", kind %d, operation %d, count %d", kind, chosen, count);

    Twins in = twins((size_t)(total * extent)), out = twins((size_t)(total * extent));
    in_place &= which != 0 || rank == root;
#ifdef MPICH
    /* MPICH 4.0 crashes in this call, and boost may leave it to the MPI. */
    in_place &= which != 0 || root == 0 || total * extent <= 2048;
#endif
    Twins given = in_place ? out : in;
    kinds[kind].fill(given.ours, total);
    memcpy(given.theirs, given.ours, given.bytes);
    /* The reference is never in place, in which some MPIs have faults of their own. */
    void *copy = memcpy(malloc(given.bytes), given.ours, given.bytes);
#define INPUT (!is_ours ? copy : in_place ? MPI_IN_PLACE : (void *)in.ours), side(out)
    if (which == 0) BOTH(MPI_Reduce, MPI_Ireduce, INPUT, count, type, operation, root);
    if (which == 1) BOTH(MPI_Allreduce, MPI_Iallreduce, INPUT, count, type, operation);
    if (which == 2) BOTH(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, INPUT, count, type, operation);
    if (which == 3) BOTH(MPI_Reduce_scatter, MPI_Ireduce_scatter, INPUT, counts, type, operation);
    free(copy);

    /* The standard leaves open what follows the result in place, and an MPI may write a pair's padding. */
    if (in_place) memcpy(out.theirs + kept * extent, out.ours + kept * extent, (size_t)((total - kept) * extent));
    for (int at = 0; at < kept && (chosen == 10 || chosen == 11); at++) {
        int from = type == MPI_SHORT_INT ? 2 : 12, to = type == MPI_SHORT_INT ? 4 : (int)extent;
        for (int byte = from; byte < to; byte++) out.theirs[at * extent + byte] = out.ours[at * extent + byte];
    }
    /* A product of zero may have either sign. */
    for (int at = 0; at < 2 * kept && type == MPI_C_DOUBLE_COMPLEX && (which != 0 || rank == root); at++)
        ((double *)out.ours)[at] += 0.0, ((double *)out.theirs)[at] += 0.0;
    compare(in);
    compare(out);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int world_rank, cases = atoi(argv[2]);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    if (argc > 3) largest_bytes = atoi(argv[3]);
    own_seed = (uint64_t)atoi(argv[1]) * 1000 + (uint64_t)world_rank;
    spell();
    MPI_Op_create(keep_first, 0, &first);
    comm = MPI_COMM_WORLD;
    for (int number = 0; number < cases; number++) {
        shared_seed = (uint64_t)atoi(argv[1]) * 1000003 + (uint64_t)number * 7919;
        all_draw(2);
        if (number % 20 == 19) {
            if (comm != MPI_COMM_WORLD) MPI_Comm_free(&comm);
            MPI_Comm_split(MPI_COMM_WORLD, all_draw(2) * (i_draw(4) == 0), i_draw(100), &comm);
        }
        MPI_Comm_rank(comm, &rank);
        MPI_Comm_size(comm, &size);
        int which = all_draw(15), root = all_draw(size);
        bool in_place = all_draw(3) == 0;
        snprintf(described, 100, "case %d: call %d among %d, root %d, in place %d", number, which, size, root, in_place);
        if (which < 8) move_data(which, root, in_place);
        else if (which < 14) reduce(which % 4, root, in_place);
        else MPI_Barrier(comm);
    }
    if (world_rank == 0) printf("%d cases agree\n", cases);
    MPI_Finalize();
    return 0;
}
