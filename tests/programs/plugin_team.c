/* A library that gives 499500 only if its team and its runtime belong together. */
int sum(void) {
    int total = 0;
#pragma omp parallel for reduction(+ : total) num_threads(3)
    for (int i = 0; i < 1000; i++) total += i;
    return total;
}
