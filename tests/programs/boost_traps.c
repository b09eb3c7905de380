/* The ways in which replacing a collective can go wrong, one for each name.
 *
 *   boost_traps NAME...
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define CHECK(condition)                                                                           \
    if (!(condition)) {                                                                            \
        fprintf(stderr, "rank %d, line %d: %s\n", rank, __LINE__, #condition);                     \
        MPI_Abort(WORLD, 1);                                                                       \
    }

static int rank, size;

static void check_sum(MPI_Comm comm, double factor) {
    double one = factor, sum;
    int members;
    MPI_Comm_size(comm, &members);
    MPI_Allreduce(&one, &sum, 1, MPI_DOUBLE, MPI_SUM, comm);
    CHECK(sum == factor * members);
}

/* Prints a digest of sums that round, after checking that all ranks have the same bits. */
static void bits(void) {
    uint64_t digest = 0, all[64];
    for (int count = 1; count < 100000; count *= 7) {
        double *values = malloc(count * sizeof *values);
        for (int at = 0; at < count; at++) values[at] = (rank % 2 ? 1e6 : 1.0) / (3 + rank + at);
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_SUM, WORLD);
        for (size_t at = 0; at < count * sizeof *values; at++) digest = digest * 31 + ((uint8_t *)values)[at];
        free(values);
    }
    MPI_Allgather(&digest, 1, MPI_UINT64_T, all, 1, MPI_UINT64_T, WORLD);
    for (int other = 0; other < size; other++) CHECK(all[other] == digest);
    if (rank == 0) printf("digest %llx\n", (unsigned long long)digest);
}

/* A rank comes only after a large send, which moves only while rank 0 drives its MPI. */
static void progress(void) {
    int count = 1 << 20, *data = calloc(count, sizeof *data);
    for (int late = 1; late < size; late++) {
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank == 0) MPI_Irecv(data, count, MPI_INT, late, 0, WORLD, &request);
        if (rank == late) usleep(50000), MPI_Ssend(data, count, MPI_INT, 0, 0, WORLD);
        MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    free(data);
}

/* A receive of anything, open all the while, gets none of boost's messages. */
static void wildcard(void) {
    int value = 0, is_done;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    check_sum(WORLD, 1);
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    CHECK(!is_done);
    MPI_Send(&size, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Nobody leaves a barrier before the last has come. The test's hosts share one clock. */
static void barrier(void) {
    for (int late = 0; late < size; late++) {
        struct timespec now;
        if (rank == late) usleep(20000);
        clock_gettime(CLOCK_REALTIME, &now);
        double came_s = now.tv_sec + now.tv_nsec * 1e-9;
        MPI_Barrier(WORLD);
        clock_gettime(CLOCK_REALTIME, &now);
        MPI_Bcast(&came_s, 1, MPI_DOUBLE, late, WORLD);
        CHECK(now.tv_sec + now.tv_nsec * 1e-9 >= came_s);
    }
}

/* Nearly as many as MPICH has ids for, all alive at once and all used. */
static void communicators(void) {
    static MPI_Comm comms[2000];
    for (int at = 0; at < 2000; at++) MPI_Comm_dup(WORLD, &comms[at]), check_sum(comms[at], at);
    for (int at = 0; at < 2000; at++) check_sum(comms[at], -at), MPI_Comm_free(&comms[at]);
    for (int at = 0; at < 50; at++) MPI_Comm_dup(WORLD, comms), check_sum(*comms, at), MPI_Comm_free(comms);
}

static void inter(void) {
    MPI_Comm half, both;
    int others, one = 1, sum;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &both);
    MPI_Comm_remote_size(both, &others);
    for (int repeat = 0; repeat < 20; repeat++) {
        MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, both);
        CHECK(sum == others);
    }
}

static void *sum_often(void *comm) {
    for (int repeat = 0; repeat < 200; repeat++) check_sum(*(MPI_Comm *)comm, repeat);
    return NULL;
}

static void threads(void) {
    MPI_Comm comms[3];
    pthread_t ids[3];
    for (int at = 0; at < 3; at++) MPI_Comm_dup(WORLD, &comms[at]);
    for (int at = 0; at < 3; at++) pthread_create(&ids[at], NULL, sum_often, &comms[at]);
    for (int at = 0; at < 3; at++) pthread_join(ids[at], NULL);
}

static void errors(void) {
    int values[2] = {0}, class;
    double reals[2] = {0};
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Error_class(MPI_Bcast(values, 1, MPI_INT, size, WORLD), &class);
    CHECK(class == MPI_ERR_ROOT);
    MPI_Error_class(MPI_Allreduce(reals, reals + 1, 1, MPI_DOUBLE, MPI_BAND, WORLD), &class);
    CHECK(class == MPI_ERR_OP);
    MPI_Error_class(MPI_Bcast(values, -1, MPI_INT, 0, WORLD), &class);
    CHECK(class == MPI_ERR_COUNT);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
    check_sum(WORLD, 1);
}

static void types(void) {
    /* Absolute addresses on the receivers. */
    int values[3] = {rank, -1, rank}, lengths[] = {1, 1}, plain[] = {5, 6};
    MPI_Aint addresses[2];
    MPI_Datatype type;
    MPI_Get_address(&values[2], &addresses[0]);
    MPI_Get_address(&values[0], &addresses[1]);
    MPI_Type_create_hindexed(2, lengths, addresses, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank == 0) MPI_Bcast(plain, 2, MPI_INT, 0, WORLD);
    else MPI_Bcast(MPI_BOTTOM, 1, type, 0, WORLD);
    CHECK(rank == 0 || (values[0] == 6 && values[1] == -1 && values[2] == 5));
    MPI_Type_free(&type);

    MPI_Datatype precise;
    double pair[2] = {rank, rank};
    MPI_Type_create_f90_real(15, 300, &precise);
    MPI_Type_contiguous(2, precise, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(pair, 1, type, 1, WORLD);
    CHECK(pair[0] == 1 && pair[1] == 1);

    static long double wide[5000];
    for (int at = 0; at < 5000; at++) wide[at] = at + 0x1p-40L;
    MPI_Allreduce(MPI_IN_PLACE, wide, 5000, MPI_LONG_DOUBLE, MPI_SUM, WORLD);
    for (int at = 0; at < 5000; at++) CHECK(wide[at] == size * (at + 0x1p-40L));

    uint64_t top = rank == 1 ? UINT64_MAX : 1;
    MPI_Allreduce(MPI_IN_PLACE, &top, 1, MPI_UINT64_T, MPI_MAX, WORLD);
    CHECK(top == UINT64_MAX);
}

/* More bytes than an int counts, and in a type that the receivers have to unpack. */
static void huge(void) {
    size_t count = ((size_t)1 << 28) + 5;
    int64_t *values = calloc(count, sizeof *values);
    MPI_Datatype type;
    MPI_Type_vector(1, (int)count, 1, MPI_INT64_T, &type);
    MPI_Type_commit(&type);
    for (size_t at = 0; at < count && rank == 0; at += 1 << 16) values[at] = (int64_t)at;
    if (rank == 0) MPI_Bcast(values, (int)count, MPI_INT64_T, 0, WORLD);
    else MPI_Bcast(values, 1, type, 0, WORLD);
    MPI_Reduce(rank == 1 ? MPI_IN_PLACE : values, values, (int)count, MPI_INT64_T, MPI_SUM, 1, WORLD);
    for (size_t at = 0; at < count; at += 1 << 16) CHECK(values[at] == (rank == 1 ? size : 1) * (int64_t)at);
    free(values);
}

/* Only rank 1's buffer is on the stand-in GPU of stand_in_driver.c. */
static void device(void) {
    static double values[9000];
    void (*claim)(void *, size_t) = (void (*)(void *, size_t))dlsym(RTLD_DEFAULT, "stand_in_claim");
    int (*questions)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "stand_in_device_answers");
    CHECK(claim && questions);
    if (rank == 1) claim(values, sizeof values);
    for (int root = 0; root < 2; root++) {
        for (int at = 0; at < 9000; at++) values[at] = rank + at;
        MPI_Bcast(values, 9000, MPI_DOUBLE, root, WORLD);
        MPI_Allreduce(MPI_IN_PLACE, values, 9000, MPI_DOUBLE, MPI_SUM, WORLD);
        for (int at = 0; at < 9000; at++) CHECK(values[at] == size * (root + at));
    }
    CHECK((questions() > 0) == (rank == 1));
}

static int sum_on_delete(MPI_Comm comm, int key, void *value, void *state) {
    (void)comm, (void)key, (void)value, (void)state;
    check_sum(WORLD, 1);
    return MPI_SUCCESS;
}

/* Rank 0 makes its sums from callbacks, one of them within MPI_Finalize; the others directly. */
static void callbacks(void) {
    MPI_Comm own;
    int key;
    if (rank > 0) {
        check_sum(WORLD, 1), check_sum(WORLD, 1);
        return;
    }
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_on_delete, &key, NULL);
    MPI_Comm_dup(MPI_COMM_SELF, &own);
    MPI_Comm_set_attr(own, key, NULL);
    MPI_Comm_free(&own);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void forever(void) {
    check_sum(WORLD, 1);
    if (rank == 0) puts("running"), fflush(stdout);
    for (;;) check_sum(WORLD, 1), usleep(1000);
}

int main(int argc, char **argv) {
    struct {
        const char *name;
        void (*run)(void);
    } traps[] = {{"bits", bits},       {"progress", progress}, {"wildcard", wildcard},
                 {"barrier", barrier}, {"inter", inter},       {"communicators", communicators},
                 {"threads", threads}, {"errors", errors},     {"types", types},
                 {"huge", huge},       {"device", device},     {"forever", forever},
                 {"callbacks", callbacks}};
    int provided, passed = 0;
    MPI_Init_thread(&argc, &argv, strcmp(argv[1], "threads") ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    for (int word = 1; word < argc; word++)
        for (size_t at = 0; at < sizeof traps / sizeof *traps; at++)
            if (!strcmp(argv[word], traps[at].name)) traps[at].run(), passed++;
    CHECK(passed == argc - 1);
    if (rank == 0) puts("passed");
    MPI_Finalize();
    return 0;
}
