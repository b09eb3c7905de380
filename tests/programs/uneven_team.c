/* Two threads take 20 and 60 ms in each of five parallel regions. */
#include <omp.h>
#include <unistd.h>

int main(void) {
    for (int step = 0; step < 5; step++) {
#pragma omp parallel num_threads(2)
        usleep(20000 + 40000 * omp_get_thread_num());
    }
    return 0;
}
