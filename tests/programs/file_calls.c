/* file_calls [killed]: each comment `io: FUNCTION CALLS BYTES` is what a recording must hold of its
 * line. Nothing else here counts as file I/O. */
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : exit(__LINE__))

static char data[5000];
static volatile size_t unknown = 100; /* makes a fortified build check it */

static void descriptors(void) {
    struct iovec parts[] = {{data, 10}, {data, 20}};
    struct stat facts;
    int file = open("a", O_RDWR | O_CREAT, 0640); /* io: open 1 0 */
    CHECK(!fstat(file, &facts) && (facts.st_mode & 0700) == 0600);
    errno = EDOM;
    CHECK(write(file, data, 1000) == 1000);       /* io: write 1 1000 */
    CHECK(errno == EDOM);
    CHECK(writev(file, parts, 2) == 30);          /* io: writev 1 30 */
    CHECK(pwrite(file, data, 7, 0) == 7);         /* io: pwrite 1 7 */
    CHECK(fdatasync(file) == 0);                  /* io: fdatasync 1 0 */
    CHECK(pread(file, data, 5000, 0) == 1030);    /* io: pread 1 1030 */
    CHECK(close(file) == 0);                      /* io: close 1 0 */
    file = openat(AT_FDCWD, "a", O_RDONLY);       /* io: openat 1 0 */
    CHECK(read(file, data, unknown) == 100);      /* io: read 1 100 */
    CHECK(readv(file, parts, 2) == 30);           /* io: readv 1 30 */
    CHECK(write(file, data, 1) == -1);            /* io: write 1 0 */
    CHECK(errno == EBADF);

    int ends[2];
    CHECK(!pipe(ends) && dup2(ends[1], file) == file);
    CHECK(write(file, data, 3) == 3 && read(ends[0], data, 3) == 3 && !close(file));
    CHECK(open("absent", O_RDONLY) == -1 && errno == ENOENT);
    const char *others[] = {"/dev/zero", "/proc/self/stat", "/sys/devices/system/cpu/online"};
    for (int i = 0; i < 3; i++)
        if ((file = open(others[i], O_RDONLY)) >= 0) CHECK(read(file, data, 9) > 0 && !close(file));
}

static void streams(void) {
    FILE *file = fopen("b", "w+");                /* io: fopen 1 0 */
    for (int i = 0; i < 1000000; i++) {
        CHECK(fwrite(data, 2, 1, file) == 1);     /* io: fwrite 1000000 2000000 */
        CHECK(fwrite(data, 2, 3, file) == 3);     /* io: fwrite 1000000 6000000 */
    }
    CHECK(fflush(file) == 0);                     /* io: fflush 1 0 */
    rewind(file);
    CHECK(fread(data, 4, unknown, file) == 100);  /* io: fread 1 400 */
    CHECK(fclose(file) == 0);                     /* io: fclose 1 0 */
    file = fmemopen(data, sizeof data, "w");
    CHECK(fwrite("memory", 1, 6, file) == 6 && !fclose(file) && !fflush(NULL));
}

static void *in_thread(void *file) {
    CHECK(write(*(int *)file, data, 11) == 11);   /* io: write 1 11 */
    return NULL;
}

int main(int argc, char **argv) {
    int log = creat("log", 0600), flag;
    CHECK(write(log, data, 1) == 1);
    MPI_Init(&argc, &argv);
    descriptors();
    streams();

    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, in_thread, &log) && !pthread_join(thread, NULL));
    MPI_File shared;
    MPI_File_open(MPI_COMM_SELF, "c", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &shared);
    MPI_File_write(shared, data, 99, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&shared);
    for (int i = 0; i < 1000; i++) {
        MPI_Iprobe(0, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
        CHECK(write(log, data, 5) == 5);          /* io: write 1000 5000 */
    }
    if (argc > 1) raise(SIGKILL);
    MPI_Finalize();
    return write(log, data, 1) != 1;
}
