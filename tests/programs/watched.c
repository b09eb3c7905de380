/* Uses message buffers in ways that protected pages could break, and checks every result.
 * With the argument "crash" it ends by a real fault, which its own handler must get. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <fcntl.h>
#include <unistd.h>

enum { BYTES = 1 << 18, WAYS = 10, REPEATS = 6 };

#define CHECK(holds) \
    if (!(holds)) fprintf(stderr, "line %d fails\n", __LINE__), MPI_Abort(MPI_COMM_WORLD, 1)

static void on_fault(int signal) {
    (void)signal;
    _exit(write(1, "own handler\n", 12) == 12 ? 7 : 8);
}

static int is_all(const char *buffer, int value) {
    return buffer[0] == value && !memcmp(buffer, buffer + 1, BYTES - 1);
}

int main(int argc, char **argv) {
    int rank, status;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    signal(SIGSEGV, on_fault);
    MPI_Datatype gappy;
    MPI_Type_vector(BYTES / 2048, 1024, 2048, MPI_CHAR, &gappy);
    MPI_Type_commit(&gappy);
    int other = 1 - rank, file = fileno(tmpfile()), zeros = open("/dev/zero", O_RDONLY);
    char on_stack[BYTES], *spare = malloc(2 * BYTES);
    MPI_Comm world = MPI_COMM_WORLD;
    for (int way = 0; way < WAYS; way++) {
        /* Each way has buffers of its own, whose first uses are all watched. */
        char *out = mmap(0, 2 * BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        char *in = way == 0 ? on_stack : out + BYTES;
        for (int step = 1; step <= REPEATS; step++) {
            memset(out, step, BYTES);
            MPI_Sendrecv(out, BYTES, MPI_CHAR, other, way, in, BYTES, MPI_CHAR, other, way, world,
                         MPI_STATUS_IGNORE);
            struct iovec vector = {in, BYTES};
            switch (way) {
            case 1: CHECK(pwrite(file, in, BYTES, 0) == BYTES); break;
            case 2: CHECK(writev(file, &vector, 1) == BYTES); break;
            case 3: CHECK(read(zeros, out, BYTES) == BYTES && is_all(out, 0)); break;
            case 4: MPI_Bcast(in, BYTES, MPI_CHAR, 0, world); break;
            case 5: MPI_Allgather(in, BYTES, MPI_CHAR, spare, BYTES, MPI_CHAR, world); break;
            case 6: MPI_Sendrecv_replace(in, BYTES, MPI_CHAR, other, 0, other, 0, world, MPI_STATUS_IGNORE); break;
            case 7: MPI_Sendrecv(in, 1, gappy, other, 0, out, 1, gappy, other, 0, world, MPI_STATUS_IGNORE); break;
            case 8:
                if (fork() == 0) _exit(pwrite(file, in, BYTES, 0) != BYTES);
                CHECK(wait(&status) > 0 && status == 0);
            }
            CHECK(is_all(in, step));
        }
        munmap(out, 2 * BYTES);
    }
    /* The last watch of a buffer must end when it is freed, since its memory is used again. */
    for (int round = 0; round < 2; round++) {
        char *block = malloc(BYTES / 4), *fence = malloc(BYTES / 4);
        for (int step = 0; step < 3; step++)
            MPI_Sendrecv_replace(block, BYTES / 4, MPI_CHAR, other, 0, other, 0, world, MPI_STATUS_IGNORE);
        free(block);
        block = malloc(BYTES / 4);
        CHECK(getcwd(block + BYTES / 8 + 8192, 4096));
        CHECK(fence);
    }
    MPI_Barrier(world);
    if (argc > 1) *(volatile char *)mmap(0, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    MPI_Finalize();
    return 0;
}
