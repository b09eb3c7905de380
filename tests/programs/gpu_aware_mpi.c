/* Preloaded, it makes an MPI take the emulated GPU's memory, by staging it through the host.
 * With SPOIL_COUNT, rank 1 receives one wrong value in each message of so many doubles. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#include "cuda_emulation.h"

#define CHECK(call) \
    if (call) fprintf(stderr, "%s failed\n", #call), abort()

static struct message {
    MPI_Request request;
    MPI_Datatype type;
    int count, size_bytes;
    char *target, *staged; /* A send has no target. */
} messages[256];
static int open_count, staged_count;

int MPIX_Query_cuda_support(void) { return 1; }

static int is_on_card(const void *address) {
    int name = 2, memory_type = 0;
    void *answer = &memory_type;
    return cuPointerGetAttributes(1, &name, &answer, (CUdeviceptr)address) == 0 && memory_type == 2;
}

/* All that the datatype reaches over. */
static char *download(const void *address, int count, MPI_Datatype type, size_t *size_bytes) {
    MPI_Aint lower, extent;
    PMPI_Type_get_extent(type, &lower, &extent);
    char *copy = malloc(*size_bytes = extent * count);
    CHECK(cuMemcpyDtoH_v2(copy, (CUdeviceptr)address, *size_bytes));
    staged_count++;
    return copy;
}

static int remember(struct message message) {
    CHECK(open_count == sizeof messages / sizeof *messages);
    messages[open_count++] = message;
    return MPI_SUCCESS;
}

int MPI_Isend(const void *from, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request) {
    size_t size_bytes;
    if (!is_on_card(from)) return PMPI_Isend(from, count, type, peer, tag, comm, request);
    char *staged = download(from, count, type, &size_bytes);
    CHECK(PMPI_Isend(staged, count, type, peer, tag, comm, request));
    return remember((struct message){.request = *request, .staged = staged});
}

int MPI_Irecv(void *to, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request) {
    if (!is_on_card(to)) return PMPI_Irecv(to, count, type, peer, tag, comm, request);
    struct message message = {.type = type, .count = count, .target = to};
    PMPI_Pack_size(count, type, comm, &message.size_bytes);
    message.staged = malloc(message.size_bytes);
    CHECK(PMPI_Irecv(message.staged, message.size_bytes, MPI_PACKED, peer, tag, comm, request));
    message.request = *request;
    return remember(message);
}

static void deliver(struct message it) {
    size_t size_bytes;
    int position = 0, rank;
    char *copy = download(it.target, it.count, it.type, &size_bytes);
    PMPI_Unpack(it.staged, it.size_bytes, &position, copy, it.count, it.type, MPI_COMM_SELF);
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const char *spoilt_count = getenv("SPOIL_COUNT");
    if (rank == 1 && spoilt_count && atoi(spoilt_count) == it.count) ((double *)copy)[1] += 1;
    CHECK(cuMemcpyHtoD_v2((CUdeviceptr)it.target, copy, size_bytes));
    free(copy);
}

static void complete(MPI_Request request) {
    for (int at = 0; at < open_count; at++) {
        if (messages[at].request != request) continue;
        if (messages[at].target) deliver(messages[at]);
        free(messages[at].staged);
        messages[at] = messages[--open_count];
        return;
    }
}

/* Only pipelines test their requests, and those are on the host. */
int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    MPI_Request before = *request;
    CHECK(PMPI_Wait(request, status));
    complete(before);
    return MPI_SUCCESS;
}

int MPI_Finalize(void) {
    CHECK(open_count);
    if (staged_count > 0) fputs("MPI was given the card's memory\n", stderr);
    return PMPI_Finalize();
}
