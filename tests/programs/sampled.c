/* sampled MODE: what sampling must cope with.
 *
 * threads   The main thread works and then sleeps in each step, while two others work, which have
 *           also used a file. Then short threads come and go.
 * syscalls  Blocking calls that a signal would cut short, between bits of work.
 * faults    Each step computes, touches 256 new pages, and sleeps.
 * stall     The collector is held up, so the ring overflows.
 * closes    Closes all high descriptors, and has pipes with data at their numbers.
 * hang      Works, says so, and never ends. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define ROUTINE __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#define WORK(ms)                                                     \
    for (double end = now_ms() + (ms); now_ms() < end;)              \
        for (int i = 0; i < 2000; i++) sink = sink * 0.5 + i

static _Thread_local volatile double sink;
static pthread_barrier_t step_ends;

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

ROUTINE static void compute(double ms) { WORK(ms); }

ROUTINE static void *helper(void *unused) {
    close(open("touched", O_CREAT | O_WRONLY, 0600));
    for (int step = 0; step < 100; step++) {
        pthread_barrier_wait(&step_ends);
        WORK(10);
        pthread_barrier_wait(&step_ends);
    }
    return unused;
}

ROUTINE static void *visitor(void *unused) {
    WORK(150);
    return unused;
}

static void threads(void) {
    pthread_t all[2];
    pthread_barrier_init(&step_ends, NULL, 3);
    for (int at = 0; at < 2; at++) pthread_create(&all[at], NULL, helper, NULL);
    for (int step = 0; step < 100; step++) {
        compute(4);
        pthread_barrier_wait(&step_ends);
        pthread_barrier_wait(&step_ends);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int at = 0; at < 2; at++) pthread_join(all[at], NULL);
    for (int turn = 0; turn < 8; turn++) {
        pthread_create(all, NULL, visitor, NULL);
        pthread_join(all[0], NULL);
    }
}

static void syscalls(void) {
    int cut_short = 0, first_free = open("/dev/null", O_RDONLY), highest = 0;
    close(first_free);
    for (int step = 0; step < 300; step++) {
        compute(1);
        cut_short += nanosleep(&(struct timespec){0, 300000}, NULL) != 0;
        cut_short += poll(NULL, 0, 1) != 0;
    }
    int free_now = open("/dev/null", O_RDONLY);
    highest = free_now > first_free + 1;
    printf("%d calls were cut short, %d descriptors are in the way\n", cut_short, highest);
}

ROUTINE static void touch(char *pages) {
    for (int page = 0; page < 256; page++) {
        pages[page * getpagesize()] = 1;
        WORK(0.01);
    }
}

static void faults(void) {
    size_t size = 256 * getpagesize();
    for (int step = 0; step < 150; step++) {
        char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(pages, size, MADV_NOHUGEPAGE);
        MPI_Barrier(MPI_COMM_WORLD);
        compute(4);
        touch(pages);
        usleep(4000);
        MPI_Barrier(MPI_COMM_WORLD);
        munmap(pages, size);
    }
}

static void closes(void) {
    int ends[2], taken = 0;
    char text[8], link[64], target[64];
    compute(300);
    if (pipe2(ends, O_NONBLOCK) || write(ends[1], "its own", 8) != 8) abort();
    for (int number = 3; number < 32768; number++) {
        sprintf(link, "/proc/self/fd/%d", number);
        int length = readlink(link, target, sizeof target);
        if (length > 0 && memmem(target, length, "perf_event", 10)) taken += dup2(ends[0], number) >= 0;
    }
    for (int step = 0; step < 100; step++) {
        compute(3);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    printf("%s\n", taken && read(ends[0], text, 8) == 8 ? text : "lost");
}

/* The collector lists the threads through this, and the main thread can make it wait. */
static volatile int holds_up;
void *opendir(const char *path) {
    extern void *fdopendir(int);
    while (holds_up) usleep(1000);
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 ? NULL : fdopendir(folder);
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    MPI_Init(NULL, NULL);
    if (!strcmp(mode, "threads")) threads();
    if (!strcmp(mode, "syscalls")) syscalls();
    if (!strcmp(mode, "closes")) closes();
    if (!strcmp(mode, "faults")) faults();
    if (!strcmp(mode, "stall")) {
        compute(300);
        holds_up = 1;
        compute(1500);
        holds_up = 0;
        compute(300);
    }
    if (!strcmp(mode, "hang")) {
        compute(600);
        puts("worked");
        fflush(stdout);
        pause();
    }
    MPI_Finalize();
}
