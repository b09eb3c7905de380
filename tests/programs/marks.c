/* marks [odd]: three iterations with regions, on a grid of 1 by 2 ranks. It is C++ as well.
 * With `odd` it goes through names that are absent, broken, too long and too many. */
#include <mpi.h>
#include <rankle.h>
#include <stdio.h>
#include <string.h>

static char name[1000];

__attribute__((noinline)) static void solve(int step) {
    snprintf(name, sizeof name, "solve %d", step % 2);
    rankle_region_begin(name); /* site: region begins */
    MPI_Barrier(MPI_COMM_WORLD);
    rankle_region_end(name); /* site: region ends */
}

static void odd_names(void) {
    rankle_region_begin(NULL);
    rankle_region_begin("caf\xe9");
    rankle_region_begin((char *)memset(name, 'n', sizeof name - 1));
    for (int i = 0; i < 5000; i++) {
        snprintf(name, sizeof name, "%d", i);
        rankle_region_begin(name);
        rankle_region_end(name);
    }
}

int main(int argc, char **argv) {
    int sides[] = {1, 2}, periods[] = {0, 1};
    MPI_Comm grid;
    rankle_region_begin("too early");
    MPI_Init(&argc, &argv);
    MPI_Cart_create(MPI_COMM_WORLD, 2, sides, periods, 0, &grid);
    if (argc > 1) odd_names();
    for (int step = 0; step < 3 && argc == 1; step++) {
        rankle_iteration_begin(); /* site: iteration begins */
        solve(step);
        rankle_iteration_end(); /* site: iteration ends */
    }
    MPI_Finalize();
    rankle_region_end("too late");
    return 0;
}
