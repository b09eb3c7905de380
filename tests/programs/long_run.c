/* Long runs, whose calls and sizes are the same every time.
 *
 *     long_run regular|mixed|aperiodic|communicators|paused|first-paused|stuck ITERATIONS [WORK_NS]
 *
 * Rank r works for (r + 1) * WORK_NS in each iteration. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int rank, size, left, right;
static long work_ns;
static char sent[4096], received[2][4096];

static long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

__attribute__((noinline)) static void work(long time_ns) {
    for (long until_ns = time_ns ? now_ns() + time_ns : 0; until_ns && now_ns() < until_ns;)
        for (volatile int spin = 0; spin < 50; spin++) {}
}

static void regular(long step) {
    MPI_Request requests[2];
    double sum = 0;
    work((rank + 1) * work_ns);
    MPI_Irecv(received[0], sizeof sent, MPI_CHAR, left, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(sent, 64 + step / 50 % 700, MPI_CHAR, right, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

/* Changing tags, wildcards, probes, polls, requests that outlive their iteration, and outer loops. */
static void mixed(long step, long steps) {
    static MPI_Request early = MPI_REQUEST_NULL;
    MPI_Request requests[4];
    int done = 0, tag = step % 30000;
    work((rank + 1) * work_ns + (rank == 1 && step == steps / 2 + 7 ? 300000000 : 0));
    if (step > 0) MPI_Send(sent, 8, MPI_CHAR, right, 31000, MPI_COMM_WORLD);
    MPI_Wait(&early, MPI_STATUS_IGNORE);
    if (step + 1 < steps) MPI_Irecv(&sent[4000], 8, MPI_CHAR, left, 31000, MPI_COMM_WORLD, &early);

    MPI_Irecv(received[0], 2048, MPI_CHAR, MPI_ANY_SOURCE, 31001, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(sent, step % 2000, MPI_CHAR, right, tag, MPI_COMM_WORLD, &requests[1]);
    MPI_Isend(sent, 24, MPI_CHAR, right, 31001, MPI_COMM_WORLD, &requests[2]);
    MPI_Ibarrier(MPI_COMM_WORLD, &requests[3]);
    MPI_Probe(left, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Recv(received[1], 2048, MPI_CHAR, left, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    while (!done) MPI_Testall(4, requests, &done, MPI_STATUSES_IGNORE);

    if (step % 100 == 99) MPI_Bcast(received[0], 100, MPI_CHAR, 0, MPI_COMM_WORLD);
    if (step == steps / 3) MPI_Scan(sent, received[0], 3, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
}

static void aperiodic(void) {
    static unsigned long state = 1;
    state = state * 6364136223846793005UL + 1442695040888963407UL;
    switch (state >> 62) {
    case 0: MPI_Barrier(MPI_COMM_WORLD); break;
    case 1: MPI_Bcast(sent, 8, MPI_CHAR, 0, MPI_COMM_WORLD); break;
    case 2: MPI_Allreduce(sent, received[0], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); break;
    default: MPI_Sendrecv_replace(sent, 8, MPI_CHAR, right, 0, left, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void make_communicator(void) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Barrier(copy);
    MPI_Comm_free(&copy);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    left = (rank + size - 1) % size, right = (rank + 1) % size;
    long steps = atol(argv[2]);
    int is_mixed = !strcmp(argv[1], "mixed"), is_aperiodic = !strcmp(argv[1], "aperiodic");
    int pauses = !strcmp(argv[1], "paused") || (!strcmp(argv[1], "first-paused") && rank == 0);
    int makes_communicators = !strcmp(argv[1], "communicators");
    work_ns = argc > 3 ? atol(argv[3]) : 0;
    for (long step = 0; step < steps; step++) {
        /* Only the second and the fourth fifth are recorded. */
        if (pauses && step % (steps / 5) == 0) MPI_Pcontrol(step / (steps / 5) % 2);
        if (is_mixed) mixed(step, steps);
        else if (is_aperiodic) aperiodic();
        else if (makes_communicators) make_communicator();
        else regular(step);
    }
    if (!strcmp(argv[1], "stuck")) {
        puts("stuck");
        fflush(stdout);
        while (rank == 0) sleep(1);
        MPI_Recv(sent, 1, MPI_CHAR, 0, 99, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Finalize();
}
