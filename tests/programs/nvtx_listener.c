/* An NVTX injection library, built with NVIDIA's headers. Like a profiler it is named in
 * NVTX_INJECTION64_PATH. It writes what it hears to the file nvtx.PID, a line for each call. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static FILE *heard;
static int own_domain;

static nvtxDomainHandle_t create(const char *name) {
    fprintf(heard, "domain %s\n", name);
    return (nvtxDomainHandle_t)&own_domain;
}

static void note(const char *what, nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    if (domain != (nvtxDomainHandle_t)&own_domain || event->version != NVTX_VERSION ||
        event->size != NVTX_EVENT_ATTRIB_STRUCT_SIZE || event->messageType != NVTX_MESSAGE_TYPE_ASCII)
        abort();
    fprintf(heard, "%s %s", what, event->message.ascii);
    if (event->payloadType == NVTX_PAYLOAD_TYPE_UNSIGNED_INT64)
        fprintf(heard, " [%llu]", (unsigned long long)event->payload.ullValue);
    fprintf(heard, "\n");
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    note("push", domain, event);
    return 0;
}

static void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) { note("mark", domain, event); }

static int pop(nvtxDomainHandle_t domain) {
    fprintf(heard, "pop\n");
    return 0;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    const NvtxExportTableVersionInfo *info = export_table(NVTX_ETID_VERSIONINFO);
    if (callbacks->struct_size != sizeof *callbacks || info->struct_size != sizeof *info) abort();
    if (info->version != NVTX_VERSION) abort();
    info->SetInjectionNvtxVersion(NVTX_VERSION);

    /* A profiler fills every slot of every module. */
    const unsigned sizes[] = {0, NVTX_CBID_CORE_SIZE, NVTX_CBID_CUDA_SIZE, NVTX_CBID_OPENCL_SIZE,
                              NVTX_CBID_CUDART_SIZE, NVTX_CBID_CORE2_SIZE, NVTX_CBID_SYNC_SIZE};
    NvtxFunctionTable table;
    unsigned size;
    for (int module = NVTX_CB_MODULE_CORE; module < NVTX_CB_MODULE_SIZE; module++) {
        if (!callbacks->GetModuleFunctionTable(module, &table, &size) || size != sizes[module]) abort();
        for (unsigned id = 1; id < size; id++) *table[id] = abort;
    }
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    *table[NVTX_CBID_CORE2_DomainMarkEx] = (NvtxFunctionPointer)mark;

    char name[32];
    snprintf(name, sizeof name, "nvtx.%d", (int)getpid());
    heard = fopen(name, "w");
    return heard != NULL;
}
