/* Makes a process's first file call, or with -DMARK its first mark, where a look-up would do harm.
 * As a program without arguments: between a failed dlopen and dlerror. Given its own build as a
 * library: on a thread that the library's constructor waits for. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#ifdef MARK
#include <rankle.h>
#endif

static void *use(void *unused) {
#ifdef MARK
    rankle_iteration_begin();
#else
    open("/dev/null", O_RDONLY);
#endif
    return unused;
}

#ifdef LIBRARY
__attribute__((constructor)) static void wait_for_a_thread(void) {
    pthread_t thread;
    if (!pthread_create(&thread, NULL, use, NULL)) pthread_join(thread, NULL);
}
#else
int main(int argc, char **argv) {
    if (argc > 1) return puts(dlopen(argv[1], RTLD_NOW) ? "loaded" : dlerror()) < 0;
    dlopen("absent.so", RTLD_NOW);
    use(NULL);
    return puts(dlerror() ? "kept" : "cleared") < 0;
}
#endif
