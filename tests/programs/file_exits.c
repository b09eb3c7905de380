/* Leaves file calls by cancellation and by a jump, and then writes from deeper in the stack. Also
 * writes from a coroutine whose stack is too small for the recorder. */
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : exit(__LINE__))

static int file;
static sigjmp_buf escape;

static void *write_deeper(void *unused) {
    char untouched[4096];
    for (int i = 0; i < 100; i++) CHECK(pwrite(file, untouched, 10, 0) == 10); /* deeper */
    return unused;
}

static void *be_cancelled(void *unused) {
    pthread_cancel(pthread_self());
    exit(pwrite(file, "c", 1, 0));
}

static void on_limit(int signal) { siglongjmp(escape, 1); }

static void coroutine(void) { CHECK(pwrite(file, "o", 1, 0) == 1); /* in a coroutine */ }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    file = open("exits", O_WRONLY | O_CREAT, 0600);

    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, be_cancelled, NULL) && !pthread_join(thread, NULL));
    CHECK(!pthread_create(&thread, NULL, write_deeper, NULL) && !pthread_join(thread, NULL));

    signal(SIGXFSZ, on_limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 30, 1 << 30});
    if (!sigsetjmp(escape, 1)) exit(pwrite(file, "j", 1, 1L << 31));
    write_deeper(NULL);

    ucontext_t here, there;
    char *stack = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack += 1 << 19;
    CHECK(!mprotect(stack, 8192, PROT_READ | PROT_WRITE) && !getcontext(&there));
    there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 8192};
    there.uc_link = &here;
    makecontext(&there, coroutine, 0);
    CHECK(!swapcontext(&here, &there));
    return MPI_Finalize();
}
