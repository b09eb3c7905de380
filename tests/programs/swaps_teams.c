/* swaps_teams CALLER FIRST SECOND: calls builds of plugin_team.c, which get the same addresses, in
 * turn. Then it binds the second lazily, and calls it from within calls_in_team.c and from outside. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

typedef int Sum(void);

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    /* These stay, so that only the plugins come and go. */
    if (!dlopen("libgomp.so.1", RTLD_NOW) || !dlopen("./libcopy.so.1", RTLD_NOW)) return 1;
    int (*call_in_team)(Sum *) = dlsym(dlopen(argv[1], RTLD_LAZY), "call_in_team");
    for (int i = 0; i < 4; i++) {
        void *library = dlopen(argv[2 + i % 2], RTLD_NOW);
        printf("%d ", ((Sum *)dlsym(library, "sum"))());
        dlclose(library);
    }
    dlopen(argv[2], RTLD_LAZY);
    Sum *sum = dlsym(dlopen(argv[3], RTLD_LAZY), "sum");
    printf("%d ", call_in_team(sum));
    printf("%d\n", sum());
    return MPI_Finalize();
}
