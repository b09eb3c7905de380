/* A library that calls a function from within a parallel region of its own. */
int call_in_team(int (*function)(void)) {
    int result = 0;
#pragma omp parallel num_threads(1)
    result = function();
    return result;
}
