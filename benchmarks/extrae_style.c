/* extrae_style RANKS MEGABYTES > trace.prv
 *
 * Writes a halo exchange in the shape of Extrae's traces, which no Debian package can record: a
 * state and an event record at each end of a call, eight counters, and three callers. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { RUNNING = 1, GROUP = 13, SENDRECV = 16, CALLS_PER_STEP = 7 };
/* Times keep their number of digits, so the header can be written first. */
static const long long FIRST_NS = 1000000000000, LAST_NS = 9000000000000;
static long long bytes;

static unsigned below(unsigned limit) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (state >> 33) % limit;
}

static void edge(int task, long long from_ns, long long to_ns, int state, int type, int value) {
    static const int counters[] = {50, 59, 0, 2, 8, 55, 46, 1047};
    bytes += printf("1:%d:1:%d:1:%lld:%lld:%d\n", task, task, from_ns, to_ns, state);
    bytes += printf("2:%d:1:%d:1:%lld:%d:%d", task, task, from_ns, type, value);
    for (int at = 0; at < 8; at++) bytes += printf(":%d:%u", 42000000 + counters[at], below(100 << at));
}

int main(int count, char **arguments) {
    if (count != 3) return 2;
    int ranks = atoi(arguments[1]);
    long long now_ns = FIRST_NS, *ends_ns = calloc(ranks + 1, sizeof *ends_ns);
    printf("#Paraver (01/01/2024 at 00:00):%lld_ns:1(%d):1:%d(", LAST_NS, ranks, ranks);
    for (int task = 1; task <= ranks; task++) printf(task < ranks ? "1:1," : "1:1),0\n");
    for (int call = 0; bytes < atof(arguments[2]) * 1e6; call = (call + 1) % CALLS_PER_STEP) {
        int is_sum = call == CALLS_PER_STEP - 1, type = is_sum ? 50000002 : 50000001;
        for (int task = 1; task <= ranks; task++) {
            long long start_ns = now_ns + below(4000);
            ends_ns[task] = now_ns + 5000 + below(2000);
            edge(task, start_ns, ends_ns[task], is_sum ? GROUP : SENDRECV, type, is_sum ? 10 : 41);
            bytes += printf(":70000001:10:80000001:%d:70000002:11:80000002:65:70000003:4:80000003:122\n", 71 + call);
            int next = task % ranks + 1;
            if (!is_sum)
                bytes += printf("3:%d:1:%d:1:%lld:%lld:%d:1:%d:1:%lld:%lld:36768:0\n", task, task, start_ns,
                                start_ns, next, next, now_ns + 4000, now_ns + 5000);
        }
        now_ns += 50000;
        for (int task = 1; task <= ranks; task++) {
            edge(task, ends_ns[task], now_ns, RUNNING, type, 0);
            bytes += printf("\n");
        }
    }
    for (int task = 1; task <= ranks; task++) printf("2:%d:1:%d:1:%lld:40000001:0\n", task, task, now_ns);
    return fflush(stdout) != 0;
}
