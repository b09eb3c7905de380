/* An allocator that notes the text of streams.cpp in a file, and fails the job if it is entered
 * meanwhile. A real one would deadlock. */
#include <fcntl.h>
#include <unistd.h>

void *__libc_malloc(size_t size);

static _Thread_local volatile int is_locked __attribute__((tls_model("initial-exec")));

void *malloc(size_t size) {
    if (is_locked) _exit(9);
    if (size == 100001) {
        is_locked = 1;
        int file = open("profile", O_WRONLY | O_CREAT, 0600);
        if (write(file, &size, sizeof size) < 0 || close(file)) _exit(8);
        is_locked = 0;
    }
    return __libc_malloc(size);
}
