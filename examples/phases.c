/* phases MODE [STEPS]: steps of 10 ms whose insides are known, to try `rankle fold` on.
 *
 *     mpicc -O2 -g phases.c $(rankle flags --c) -o phases
 *     rankle record --sample 100 -o run -- mpirun -n 1 ./phases rates && rankle fold run
 *
 * rates      stress until 0.3, flux until 0.8, then update. They count 2, 5 and 1 million cells a
 *            second, but flux only 3 million from 0.55 on.
 * stacks     Deep calls through shared helpers, and a recursion four deep.
 * imbalance  As rates, and the last rank also spends 5 ms in refine. */
#include <mpi.h>
#include <rankle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Each keeps its own frame: it is not inlined, cloned, merged with its like or left by a jump. */
#define ROUTINE __attribute__((noipa, optimize("no-optimize-sibling-calls"))) static void

static volatile double sink;

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* A macro, so that the work has the line that asks for it. */
#define WORK(ms, million_cells_per_s)                                       \
    for (double at = now_ms(), end = at + (ms), before; at < end;) {        \
        for (int i = 0; i < 2000; i++) sink = sink * 0.5 + i;               \
        before = at, at = now_ms();                                         \
        rankle_counter_add("cells", (at - before) * 1e3 * (million_cells_per_s)); \
    }

ROUTINE stress(void) { WORK(3, 2); }

ROUTINE flux(void) {
    for (int half = 0; half < 2; half++) WORK(2.5, half ? 3 : 5);
}

static inline __attribute__((always_inline)) void update(void) { WORK(2, 1); }

ROUTINE refine(void) { WORK(5, 1); }

ROUTINE rates(void) {
    stress();
    rankle_region_begin("fluxes");
    flux();
    rankle_region_end("fluxes");
    update();
}

ROUTINE gather(void) { WORK(0.9, 1); }

ROUTINE multiply(void) {
    WORK(0.5, 1);
    gather();
}

ROUTINE apply(void) {
    WORK(0.4, 1);
    multiply();
}

ROUTINE smooth(void) {
    WORK(0.6, 1);
    apply();
}

ROUTINE residual(void) {
    WORK(0.6, 1);
    apply();
}

ROUTINE coarsen(int level) {
    WORK(0.4, 1);
    if (level < 4) coarsen(level + 1);
}

ROUTINE solve(void) {
    WORK(0.6, 1);
    smooth();
    coarsen(1);
    residual();
}

ROUTINE output(void) {
    WORK(0.6, 1);
    multiply();
}

ROUTINE stacks(void) {
    WORK(1, 1);
    solve();
    output();
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "";
    int rank, size, steps = count > 2 ? atoi(words[2]) : 1000;
    if (strcmp(mode, "rates") && strcmp(mode, "stacks") && strcmp(mode, "imbalance"))
        return fputs("usage: phases rates|stacks|imbalance [STEPS]\n", stderr), 2;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < steps; step++) {
        if (!strcmp(mode, "stacks")) stacks();
        else rates();
        if (!strcmp(mode, "imbalance") && rank == size - 1) refine();
        MPI_Barrier(MPI_COMM_WORLD);
    }
    MPI_Finalize();
}
