/* Work of a known length. It sleeps, so that more threads than cores do not stretch it. */
#include <time.h>

static inline double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Gives the seconds that it really took. */
static inline double pass_ms(long ms) {
    double start_s = now_s();
    struct timespec left = {ms / 1000, ms % 1000 * 1000000};
    while (nanosleep(&left, &left)) {}
    return now_s() - start_s;
}
