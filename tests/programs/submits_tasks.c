/* The C interface of the task runtime, under MPI so that it can be recorded. It needs OpenCL. */
#include <mpi.h>
#include <rankle.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(holds) \
    ((holds) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, rankle_last_error()), exit(1)))
#define FAILS(call, code, words) CHECK((call) == (code) && strstr(rankle_last_error(), words))

static rankle_tasks *outer;

static int submit(rankle_tasks *tasks, const char *name, int (*body)(void *const *, const void *),
                  int *start, int count) {
    const rankle_task_datum datum = {start, count * sizeof *start, RANKLE_INOUT};
    const rankle_task task = {.name = name, .body = body, .data = &datum, .data_count = 1,
                              .argument = &count, .argument_bytes = sizeof count};
    return rankle_tasks_submit(tasks, &task);
}

/* Adds one to each value. It leaves its own tasks open where their number is 4. */
static int add(void *const *data, const void *argument) {
    int *values = data[0], count = *(const int *)argument;
    if (count == 1) return ++*values, 0;
    FAILS(rankle_tasks_wait(outer), RANKLE_ERROR_USAGE, "not open here");
    rankle_tasks *own;
    if (rankle_tasks_open_nested(&own) || submit(own, "half", add, values, count / 2) ||
        submit(own, "half", add, values + count / 2, count / 2))
        return 1;
    return count == 4 ? 0 : rankle_tasks_close(own);
}

static int refuse(void *const *data, const void *argument) { return (void)data, (void)argument, 42; }

int main(int argc, char **argv) {
    int level, values[64] = {0}, other = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    FAILS(rankle_tasks_open("threads=x", &outer), RANKLE_ERROR_USAGE, "whole number");
    FAILS(rankle_tasks_open_nested(&outer), RANKLE_ERROR_USAGE, "only in a body");
    CHECK(!rankle_tasks_open("threads=2,devices=opencl", &outer));

    const rankle_task_datum datum = {values, sizeof values, RANKLE_INOUT};
    const long long factor = 3;
    const rankle_task_kernel kernel = {
        .source = "kernel void scale(global int *v, long f) { v[get_global_id(0)] *= f; }", .name = "scale",
        .language = RANKLE_KERNEL_OPENCL, .groups = 2, .group_size = 32, .values = &factor, .value_count = 1};
    const rankle_task scale = {.name = "scale", .data = &datum, .data_count = 1, .kernels = &kernel, .kernel_count = 1};
    for (int turn = 0; turn < 3; turn++)
        CHECK(!submit(outer, "add", add, values, 64) && !rankle_tasks_submit(outer, &scale));
    FAILS(submit(outer, "add", add, values + 1, 1), RANKLE_ERROR_USAGE, "overlap an earlier datum of 256");
    CHECK(!rankle_tasks_wait_on(outer, values + 5) && values[0] == 39 && values[63] == 39);
    values[63] = 1;
    CHECK(!rankle_tasks_submit(outer, &scale) && !rankle_tasks_wait(outer) && values[63] == 3);

    CHECK(!submit(outer, "refuse", refuse, &other, 1) && !submit(outer, "late", add, &other, 1));
    FAILS(rankle_tasks_wait(outer), RANKLE_ERROR_TASK,
          "the task \"refuse\" failed: its body returned 42; 1 dependent task did not run");
    FAILS(submit(outer, "none", NULL, &other, 1), RANKLE_ERROR_USAGE, "neither a body nor a kernel");
    FAILS(rankle_tasks_submit(outer, NULL), RANKLE_ERROR_USAGE, "null pointer");
    const rankle_task later = {.body = refuse, .reserved = {1}};
    FAILS(rankle_tasks_submit(outer, &later), RANKLE_ERROR_USAGE, "a later librankle");
    const char *report;
    CHECK(other == 0 && !rankle_tasks_report(outer, &report));
    puts(report);
    CHECK(!rankle_tasks_close(outer));
    FAILS(rankle_tasks_close(outer), RANKLE_ERROR_USAGE, "not open");
    MPI_Finalize();
}
