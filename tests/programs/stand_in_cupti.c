/* A stand-in for libcupti, built with NVIDIA's headers. Its records are those that the program
 * announces through the standIn functions, the emulated driver's work, and the program's NVTX ranges.
 *
 * As the real one may, it delivers them late, out of order and in several buffers.
 * STAND_IN_VERSION sets its version, STAND_IN_BUSY gives it another subscriber, and
 * STAND_IN_DROPPED is a number of records that it claims to have lost. */
#define _GNU_SOURCE
#define NVTX_NO_IMPL
#include <cupti_activity.h>
#include <cupti_version.h>
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../../crates/gpu/emulation/cuda_emulation.h"

#if CUPTI_API_VERSION >= 130000
typedef CUpti_ActivityKernel10 Kernel;
#else
typedef CUpti_ActivityKernel9 Kernel;
#endif

typedef union {
    CUpti_Activity any;
    Kernel kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemcpyPtoP4 between;
    CUpti_ActivityMemset4 fill;
    CUpti_ActivitySynchronization2 wait;
    CUpti_ActivityMarker2 marker;
} Record;

enum { MAX_HELD = 1 << 16, PER_BUFFER = 7 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static CUpti_TimestampCallbackFunc clock_ns;
static char enabled[CUPTI_ACTIVITY_KIND_COUNT];
static Record held[MAX_HELD];
static size_t held_count, dropped;
static int is_subscribed;

static long setting(const char *name, long otherwise) {
    return getenv(name) ? atol(getenv(name)) : otherwise;
}

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return clock_ns ? clock_ns() : now.tv_sec * 1000000000ull + now.tv_nsec;
}

CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = setting("STAND_IN_VERSION", CUPTI_API_VERSION);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
    *text = result == CUPTI_SUCCESS ? "CUPTI_SUCCESS" : "an error of the stand-in";
    return CUPTI_SUCCESS;
}

static void observe(const EmulatedWork *work, int has_ended);

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    if (is_subscribed || setting("STAND_IN_BUSY", 0)) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    is_subscribed = 1;
    dropped = setting("STAND_IN_DROPPED", 0);
    *handle = (CUpti_SubscriberHandle)&is_subscribed;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (driver) ((typeof(emulatedObserve) *)dlsym(driver, "emulatedObserve"))(observe);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle) {
    if (handle != (CUpti_SubscriberHandle)&is_subscribed) abort();
    is_subscribed = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc function) {
    if (memchr(enabled, 1, sizeof enabled)) abort();
    clock_ns = function;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_complete) {
    request = on_request;
    complete = on_complete;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    /* A subscriber that is not the tool's own must not be disturbed. */
    if (!is_subscribed) abort();
    enabled[kind] = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    enabled[kind] = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
    pthread_mutex_lock(&lock);
    while (held_count > 0) {
        uint8_t *buffer;
        size_t size, max_records, count = 0;
        request(&buffer, &size, &max_records);
        if (!buffer || (uintptr_t)buffer % 8 || size < PER_BUFFER * sizeof(Record)) abort();
        while (count < PER_BUFFER && held_count > 0) ((Record *)buffer)[count++] = held[--held_count];
        complete(NULL, 0, buffer, size, count * sizeof(Record));
    }
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t filled, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(Record) : buffer;
    if (next >= buffer + filled) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count) {
    *count = dropped;
    dropped = 0;
    return CUPTI_SUCCESS;
}

/* Junk in the fields that are not set shows a reader that looks in the wrong place. */
static Record new_record(CUpti_ActivityKind kind) {
    Record record;
    memset(&record, 0x5a, sizeof record);
    record.any.kind = kind;
    return record;
}

static void hold(Record record) {
    pthread_mutex_lock(&lock);
    if (enabled[record.any.kind] && held_count == MAX_HELD) dropped++;
    else if (enabled[record.any.kind]) held[held_count++] = record;
    pthread_mutex_unlock(&lock);
}

/* Takes at least so long, and gives the start. */
static uint64_t spend(uint64_t duration_ns) {
    uint64_t start_ns = now_ns();
    while (now_ns() <= start_ns + duration_ns) {
    }
    return start_ns;
}

static void hold_kernel(const char *name, uint32_t stream, uint64_t start_ns, uint64_t duration_ns) {
    Record record = new_record(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    record.kernel.start = start_ns;
    record.kernel.end = record.kernel.start + duration_ns;
    record.kernel.deviceId = 1;
    record.kernel.streamId = stream;
    record.kernel.name = name;
    hold(record);
}

static void hold_copy(int to_host, int is_pinned, uint64_t bytes, uint64_t start_ns, uint64_t duration_ns) {
    Record record = new_record(CUPTI_ACTIVITY_KIND_MEMCPY);
    uint8_t host = is_pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
    record.copy.copyKind = to_host ? CUPTI_ACTIVITY_MEMCPY_KIND_DTOH : CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    record.copy.srcKind = to_host ? CUPTI_ACTIVITY_MEMORY_KIND_DEVICE : host;
    record.copy.dstKind = to_host ? host : CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    record.copy.bytes = bytes;
    record.copy.start = start_ns;
    record.copy.end = record.copy.start + duration_ns;
    record.copy.deviceId = 1;
    record.copy.streamId = 7;
    hold(record);
}

static void observe(const EmulatedWork *work, int has_ended) {
    static uint64_t start_ns;
    if (!has_ended) start_ns = now_ns();
    else if (work->kernel) hold_kernel(work->kernel, 7, start_ns, now_ns() - start_ns);
    else hold_copy(work->to_host, work->is_pinned, work->size_bytes, start_ns, now_ns() - start_ns);
}

/* With a duration of 0 it could not be timed. */
void standInKernel(const char *name, uint32_t stream, uint64_t duration_ns) {
    hold_kernel(name, stream, duration_ns ? spend(duration_ns) : 0, duration_ns);
}

void standInCopy(int to_host, int is_pinned, uint64_t bytes, uint64_t duration_ns) {
    hold_copy(to_host, is_pinned, bytes, spend(duration_ns), duration_ns);
}

/* Fills memory while the host waits for the stream. */
void standInFill(uint64_t bytes, uint64_t duration_ns) {
    Record fill = new_record(CUPTI_ACTIVITY_KIND_MEMSET);
    Record wait = new_record(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
    fill.fill.bytes = bytes;
    wait.wait.start = fill.fill.start = spend(duration_ns);
    wait.wait.end = fill.fill.end = fill.fill.start + duration_ns;
    fill.fill.deviceId = 1;
    fill.fill.streamId = 7;
    wait.wait.type = CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE;
    hold(fill);
    hold(wait);
}

/* A copy between two GPUs, and 1 ms in each kind of wait and in queries. */
void standInRareWork(void) {
    Record copy = new_record(CUPTI_ACTIVITY_KIND_MEMCPY2);
    copy.between.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP;
    copy.between.srcKind = copy.between.dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    copy.between.bytes = 123;
    copy.between.end = (copy.between.start = spend(1000)) + 1000;
    copy.between.deviceId = 1;
    copy.between.streamId = 7;
    hold(copy);
    for (int type = 1; type <= CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE + 1000; type++) {
        int is_query = type > CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE;
        uint64_t duration_ns = is_query ? 1000 : 1000000;
        Record wait = new_record(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
        wait.wait.type = is_query ? CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE : type;
        wait.wait.end = (wait.wait.start = spend(duration_ns)) + duration_ns;
        hold(wait);
    }
}

static uint32_t last_id, open_ids[16], depth;

static void mark(CUpti_ActivityFlag flag, uint32_t id, const char *name) {
    Record record = new_record(CUPTI_ACTIVITY_KIND_MARKER);
    record.marker.flags = flag;
    record.marker.timestamp = now_ns();
    record.marker.id = id;
    record.marker.objectKind = CUPTI_ACTIVITY_OBJECT_THREAD;
    record.marker.objectId.pt.processId = getpid();
    record.marker.objectId.pt.threadId = 77;
    record.marker.name = name;
    hold(record);
}

static int push(const char *name) {
    mark(CUPTI_ACTIVITY_FLAG_MARKER_START, open_ids[depth] = ++last_id, name);
    return depth++;
}

static int pop(void) {
    mark(CUPTI_ACTIVITY_FLAG_MARKER_END, open_ids[--depth], NULL);
    return depth;
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t export_table) {
    const NvtxExportTableCallbacks *callbacks = export_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    if (!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size)) return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
