/* A library with a parallel region. It gives 6 only if its team and its runtime belong together. */
#include <omp.h>

int sum_of_team(void) {
    int numbers[3] = {0}, sum = 0;
#pragma omp parallel num_threads(3)
    {
        numbers[omp_get_thread_num()] = omp_get_thread_num() + 1;
#pragma omp barrier
#pragma omp master
        sum = numbers[0] + numbers[1] + numbers[2];
    }
    return sum;
}
