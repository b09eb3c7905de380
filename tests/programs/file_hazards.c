/* Uses files from where the recorder must not allocate, lock or write. The program's own malloc
 * fails the job if it is called from the signal handler. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : _exit(__LINE__))

void *__libc_malloc(size_t size);

static _Thread_local volatile int in_handler;
static volatile sig_atomic_t handled;
static int file;
static sigjmp_buf escape;

void *malloc(size_t size) {
    CHECK(!in_handler);
    return __libc_malloc(size);
}

static void append(int to) { CHECK(write(to, "x", 1) == 1); }

static void on_alarm(int signal) {
    in_handler++;
    int other = open("from-handler", O_WRONLY | O_CREAT, 0600);
    append(other);
    close(other);
    handled++;
    in_handler--;
}

static void on_limit(int signal) { siglongjmp(escape, 1); }

static void *write_for_ever(void *unused) {
    for (;;) CHECK(pwrite(file, "y", 1, 0) == 1);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    file = open("hazards", O_WRONLY | O_CREAT, 0600);

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_NODEFER}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int i = 0; handled < 200; i++) {
        append(file);
        if (handled < 100 && i % 8 == 0) MPI_Barrier(MPI_COMM_SELF);
    }
    signal(SIGALRM, SIG_IGN);

    for (int i = 0; i < 20; i++) {
        int status;
        pid_t child = i % 2 ? vfork() : fork();
        if (child == 0) {
            CHECK(pwrite(file, "z", 1, 0) == 1); /* in a child */
            for (int open = 3; open < 200; open++) close(open);
            _exit(0);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);

        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        if (i < 4) pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN + 4096);
        CHECK(!pthread_create(&thread, &attributes, write_for_ever, NULL));
        usleep(500);
        CHECK(!pthread_cancel(thread) && !pthread_join(thread, NULL));
    }

    CHECK(!dlopen("absent.so", RTLD_NOW) && !fdatasync(file) && dlerror());

    /* Leaves a write by a jump. */
    signal(SIGXFSZ, on_limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 30, 1 << 30});
    if (!sigsetjmp(escape, 1)) CHECK(pwrite(file, "j", 1, 1L << 31) == 99);
    MPI_Barrier(MPI_COMM_WORLD);                 /* after the jump */
    CHECK(pwrite(file, "last", 4, 0) == 4);      /* the last write */

    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, write_for_ever, NULL));
    usleep(5000);
    MPI_Finalize();
    return puts("done") < 0;
}
