/* Stands in for libcuda.so.1, and calls one range of the host's memory a GPU's. */
#include <stddef.h>

static char *claimed;
static size_t claimed_bytes;
static int device_answers;

void stand_in_claim(void *address, size_t size_bytes) {
    claimed = address;
    claimed_bytes = size_bytes;
}

int stand_in_device_answers(void) { return device_answers; }

int cuPointerGetAttribute(void *answer, int attribute, char *address) {
    enum { MEMORY_TYPE = 2, DEVICE = 2, INVALID_VALUE = 1 };
    if (attribute != MEMORY_TYPE || address < claimed || address >= claimed + claimed_bytes)
        return INVALID_VALUE;
    device_answers++;
    *(unsigned *)answer = DEVICE;
    return 0;
}
