/* gpu_exchange DRIVER STAND_IN [early|hang|rare]
 *
 * Two ranks exchange through the host, with known GPU work that the stand-in for CUPTI reports.
 * CUDA starts after MPI, or with "early" before. */
#include <dlfcn.h>
#include <mpi.h>
#include <nvtx3/nvToolsExt.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEPS = 20, BYTES = 4096, US = 1000 };

static void *start_cuda(const char *path) {
    void *driver = dlopen(path, RTLD_NOW), *context, *memory;
    ((int (*)(unsigned))dlsym(driver, "cuInit"))(0);
    ((int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&context, 0);
    ((int (*)(void *))dlsym(driver, "cuCtxSetCurrent"))(context);
    ((int (*)(void **, size_t))dlsym(driver, "cuMemAlloc_v2"))(&memory, BYTES);
    return memory;
}

int main(int count, char **words) {
    const char *mode = count > 3 ? words[3] : "";
    void *on_device = NULL;
    if (!strcmp(mode, "early")) {
        on_device = start_cuda(words[1]);
        nvtxRangePushA("before MPI");
        nvtxRangePop();
    }
    MPI_Init(NULL, NULL);
    if (!on_device) on_device = start_cuda(words[1]);
    void *stand_in = dlopen(words[2], RTLD_NOW);
    void (*kernel)(const char *, uint32_t, uint64_t) = dlsym(stand_in, "standInKernel");
    void (*copy)(int, int, uint64_t, uint64_t) = dlsym(stand_in, "standInCopy");
    void (*fill)(uint64_t, uint64_t) = dlsym(stand_in, "standInFill");

    int rank;
    static char out[BYTES], in[BYTES];
    MPI_Request requests[2];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    fill(1 << 20, 1000 * US);
    nvtxRangePushA("never ended");
    for (int step = 0; step < STEPS; step++) {
        kernel("_ZN4heat7stencilEPdi", 7, (rank ? 2000 : 4000) * US);
        nvtxRangePushA("halo <&>");
        MPI_Irecv(in, BYTES, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
        kernel("pack_face", 8, 100 * US);
        copy(1, 1, BYTES, 500 * US);
        MPI_Isend(out, BYTES, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]); /* staged */
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        copy(0, 0, BYTES, 1000 * US);
        kernel("unpack_face", 8, 200 * US);
        nvtxRangePop();
    }

    /* No MPI here takes device memory, so these move nothing. */
    for (int turn = 0; turn < 3; turn++) {
        void *buffer = turn == 1 ? in : on_device;
        MPI_Send(buffer, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD); /* twice on the device */
        MPI_Recv_init(buffer, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD, requests);
        MPI_Start(requests);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        MPI_Request_free(requests);
    }
    if (getenv("STAND_IN_DROPPED")) kernel("untimed", 7, 0);
    if (!strcmp(mode, "rare")) ((void (*)(void))dlsym(stand_in, "standInRareWork"))();
    MPI_Barrier(MPI_COMM_WORLD);
    printf("done\n");
    fflush(stdout);
    if (!strcmp(mode, "hang")) pause();
    MPI_Finalize();
}
