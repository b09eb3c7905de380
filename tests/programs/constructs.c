/* One region of three threads for each OpenMP construct. After each it prints the line of its
 * directive, and the seconds that each thread has worked in it. A wrong result fails the job. */
#include <mpi.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "pass_time.h"

static double worked_s[3];

static void work(long ms) {
    double time_s = pass_ms(ms);
    worked_s[omp_get_ancestor_thread_num(1)] += time_s;
}

static void tell(int line, int threads) {
    printf("%d", line);
    for (int thread = 0; thread < threads; thread++) printf(" %f", worked_s[thread]);
    printf("\n");
    worked_s[0] = worked_s[1] = worked_s[2] = 0;
}

static void waits(void) {
#pragma omp parallel
    {
        work(30 * omp_get_thread_num());
#pragma omp barrier
        work(10);
    }
    tell(__LINE__ - 6, 3);

#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < 3; i++) work(60 - 30 * i);
#pragma omp single
        work(30);
#pragma omp critical
        work(20);
    }
    tell(__LINE__ - 9, 3);

#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 4; i++) work(20 * i);
    tell(__LINE__ - 2, 3);

#pragma omp parallel for schedule(runtime)
    for (int i = 0; i < 2; i++) work(30);
    tell(__LINE__ - 2, 3);

#pragma omp parallel sections
    {
        work(10);
#pragma omp section
        work(40);
    }
    tell(__LINE__ - 6, 3);
}

static void tasks(void) {
    int sum = 0, others = 0;
#pragma omp parallel
#pragma omp master
    for (int i = 1; i <= 4; i++) {
#pragma omp task
        work(10 * i);
    }
    tell(__LINE__ - 6, 3);

#pragma omp parallel
#pragma omp single
    {
#pragma omp task
        work(60);
        work(10);
#pragma omp taskwait
#pragma omp taskloop num_tasks(4) reduction(+ : sum)
        for (int i = 1; i <= 4; i++) work(10 * i), sum += i;
        work(30);
    }
    tell(__LINE__ - 11, 3);

#pragma omp parallel reduction(task, + : others)
    {
#pragma omp task in_reduction(+ : others)
        work(20), others += 2;
    }
    tell(__LINE__ - 5, 3);
    if (sum != 10 || others != 6) exit(1);
}

static void shapes(void) {
#pragma omp parallel if (0)
    work(20);
    tell(__LINE__ - 2, 1);

    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
#pragma omp parallel num_threads(2)
        if (omp_get_thread_num() == 0) work(20);
        if (omp_get_thread_num() == 1) work(30);
    }
    tell(__LINE__ - 6, 2);

#pragma omp parallel num_threads(2)
    {
#pragma omp parallel num_threads(2)
        {
            if (omp_get_thread_num() == 1) work(30);
#pragma omp barrier
            if (omp_get_thread_num() == 1) work(20);
        }
    }
    tell(__LINE__ - 9, 2);

#pragma omp parallel
    {
        work(10);
#pragma omp master
        MPI_Barrier(MPI_COMM_WORLD);
    }
    tell(__LINE__ - 6, 3);
}

int main(int argc, char **argv) {
    int provided;
    omp_set_num_threads(3);
#pragma omp parallel
    pass_ms(1);
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    waits();
    tasks();
    shapes();
    MPI_Finalize();
#pragma omp parallel
    pass_ms(1);
    return 0;
}
