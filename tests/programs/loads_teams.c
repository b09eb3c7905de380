/* loads_teams LIBRARY...: has no OpenMP runtime, and loads builds of team_library.c as Python would.
 * The last one joins the global scope. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

extern void GOMP_barrier(void) __attribute__((weak));

int main(int argc, char **argv) {
    int (*sums[8])(void);
    if (GOMP_barrier) GOMP_barrier();
    MPI_Init(&argc, &argv);
    printf("%s", GOMP_barrier ? "present" : "absent");
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | (i + 1 < argc ? RTLD_LOCAL : RTLD_GLOBAL));
        if (!library) return puts(dlerror());
        sums[i] = (int (*)(void))dlsym(library, "sum_of_team");
    }
    for (int i = 1; i < argc; i++) printf(" %d", sums[i]());
    printf("\n");
    return MPI_Finalize();
}
