// A stand-in for libcuda.so.1 with one card, stricter than the real one where that finds faults:
// - the host cannot touch device memory, and a kernel only that of its own context;
// - an allocation starts as junk, and the page after it is out of bounds unless it is packed;
// - queued work runs only when it is waited for, and for an event no further than that.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <string>

#include "cuda_emulation.h"
#include "threads.h"

struct CUstream_st {
    CUcontext context;
    std::deque<std::function<void()>> queue;
    size_t done_count = 0;
};

struct CUevent_st {
    CUstream stream;
    size_t work_count;  // What the stream had been given when the event was recorded.
};

static unsigned long long context_count;

struct CUctx_st {
    unsigned long long identity = ++context_count;
    std::list<CUstream_st> streams{{this, {}}};  // The first is the default stream.
};

void *compile_module(const char *source);

namespace {
enum { OK, INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, INVALID_DEVICE = 101, INVALID_IMAGE = 200,
       INVALID_CONTEXT, INVALID_HANDLE = 400, NOT_FOUND = 500 };
enum Kind { DEVICE, POOLED, MAPPED, MANAGED, PINNED };
const size_t MAPPING_BYTES = 64 << 10, KERNEL_BYTES = 1 << 20;

struct Allocation {
    Kind kind;
    CUcontext context;  // None for pooled and mapped memory, which any context may use.
    size_t size_bytes;
    char *pages;
    size_t page_bytes, guard_bytes;
};

// Never destroyed, since a program may still call while it exits.
auto &allocations = *new std::map<CUdeviceptr, Allocation>;
auto &loaded_kernels = *new std::set<std::pair<CUmodule, std::string>>;
auto &kernel_names = *new std::map<CUfunction, std::string>;
void (*observer)(const EmulatedWork *, int);
const CUcontext primary = new CUctx_st;
int primary_holds, packed_count;
char *packed_end;
std::recursive_mutex lock;
bool initialised;
size_t used_bytes;
unsigned long long downloaded_bytes;
thread_local CUcontext stack[16];
thread_local int depth;

CUcontext current() { return stack[depth]; }

size_t setting(const char *name, size_t otherwise) {
    const char *value = std::getenv(name);
    return value ? std::atol(value) : otherwise;
}
size_t total_bytes() { return setting("RANKLE_EMULATION_MEMORY_MIB", 8192) << 20; }

bool is_hidden(const Allocation &a) { return a.kind != MANAGED && a.kind != PINNED; }

char *reserve(size_t size_bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    return (char *)mmap(nullptr, size_bytes, PROT_NONE, flags, -1, 0);
}

const std::pair<const CUdeviceptr, Allocation> *find(CUdeviceptr address, size_t size_bytes) {
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    auto &entry = *--after;
    CUdeviceptr end = entry.first + entry.second.size_bytes;
    if (address + size_bytes <= end) return &entry;
    // A copy may run from one mapping into the next.
    if (entry.second.kind != MAPPED || address >= end) return nullptr;
    auto *next = find(end, address + size_bytes - end);
    return next && next->second.kind == MAPPED ? &entry : nullptr;
}

int allocate(CUdeviceptr *address, size_t size_bytes, Kind kind) {
    if (size_bytes == 0) return INVALID_VALUE;
    if (kind != PINNED && size_bytes > total_bytes() - used_bytes) return OUT_OF_MEMORY;
    size_t page = getpagesize(), rounded = (size_bytes + 255) / 256 * 256;
    size_t page_bytes = (rounded + page - 1) / page * page;
    size_t guard_bytes = packed_count > 0 ? 0 : page;
    char *mapping = packed_count > 0 ? packed_end : reserve(page_bytes + 2 * page);
    if (mapping == MAP_FAILED) return OUT_OF_MEMORY;
    if (packed_count > 0) packed_count--, packed_end += page_bytes;
    CUcontext context = kind == POOLED ? nullptr : current();
    Allocation allocation{kind, context, size_bytes, mapping + guard_bytes, page_bytes, guard_bytes};
    char *start = allocation.pages + page_bytes - rounded;
    mprotect(allocation.pages, page_bytes, PROT_READ | PROT_WRITE);
    std::memset(start, 0xa5, std::min<size_t>(rounded, 4 << 20));
    if (is_hidden(allocation)) mprotect(allocation.pages, page_bytes, PROT_NONE);
    if (kind != PINNED) used_bytes += size_bytes;
    *address = CUdeviceptr(start);
    allocations[*address] = allocation;
    return OK;
}

int release(CUdeviceptr address, bool pinned) {
    auto found = allocations.find(address);
    if (found == allocations.end() || (found->second.kind == PINNED) != pinned) return INVALID_VALUE;
    Allocation &allocation = found->second;
    munmap(allocation.pages - allocation.guard_bytes,
           allocation.page_bytes + 2 * allocation.guard_bytes);
    if (!pinned) used_bytes -= allocation.size_bytes;
    allocations.erase(found);
    return OK;
}

void drain(CUstream stream, size_t work_count = SIZE_MAX) {
    auto is_due = [&] { return !stream->queue.empty() && stream->done_count < work_count; };
    if (!is_due()) return;
    auto protect = [&](int access) {
        for (auto &[address, a] : allocations)
            if (is_hidden(a) && (!a.context || a.context == stream->context))
                mprotect(a.pages, a.page_bytes, access);
    };
    protect(PROT_READ | PROT_WRITE);
    for (; is_due(); stream->queue.pop_front(), stream->done_count++) stream->queue.front()();
    protect(PROT_NONE);
}

CUstream or_default(CUstream stream) { return stream ? stream : &current()->streams.front(); }

int enqueue(CUstream stream, std::function<void()> work) {
    if (or_default(stream)->context != current()) return INVALID_HANDLE;
    or_default(stream)->queue.push_back(std::move(work));
    return OK;
}

int enqueue(CUstream stream, EmulatedWork what, std::function<void()> work) {
    return enqueue(stream, [=] {
        if (observer) observer(&what, false);
        work();
        if (observer) observer(&what, true);
    });
}

EmulatedWork copy_of(const void *on_host, size_t size_bytes, bool to_host) {
    auto *entry = find(CUdeviceptr(on_host), size_bytes);
    return {nullptr, size_bytes, to_host, entry && entry->second.kind == PINNED};
}
}  // namespace

#define STARTED                                        \
    std::lock_guard<std::recursive_mutex> guard(lock); \
    if (!initialised) return NOT_INITIALIZED
#define IN_CONTEXT \
    STARTED;       \
    if (!current()) return INVALID_CONTEXT

CUresult cuInit(unsigned flags) {
    // As the real driver does, it lets a tool in at its first start.
    static std::atomic<bool> has_started;
    const char *tool = has_started.exchange(true) ? nullptr : getenv("CUDA_INJECTION64_PATH");
    if (void *library = tool ? dlopen(tool, RTLD_NOW) : nullptr) {
        if (void *start = dlsym(library, "InitializeInjection")) reinterpret_cast<int (*)()>(start)();
    }
    std::lock_guard<std::recursive_mutex> guard(lock);
    initialised = true;
    return flags ? INVALID_VALUE : OK;
}

CUresult cuDriverGetVersion(int *version) {
    *version = setting("RANKLE_EMULATION_CUDA", 13) * 1000;
    return OK;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = error == OUT_OF_MEMORY ? "out of memory" : "refused by the emulation";
    return OK;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    STARTED;
    *device = 0;
    return ordinal == 0 ? OK : INVALID_DEVICE;
}

CUresult cuDeviceGetCount(int *count) {
    STARTED;
    *count = 1;
    return OK;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice) {
    std::snprintf(name, length, "CPU emulation (no GPU)");
    return OK;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice) {
    switch (attribute) {
    case 75: *value = 9; return OK;  // compute capability
    case 76: *value = 0; return OK;
    default: return INVALID_VALUE;
    }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) {
    STARTED;
    primary_holds++;
    *context = primary;
    return OK;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    STARTED;
    if (primary_holds == 0) return INVALID_CONTEXT;
    return --primary_holds == 0 ? cuDevicePrimaryCtxReset_v2(device) : OK;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned *flags, int *active) {
    STARTED;
    *flags = 0;
    *active = primary_holds > 0;
    return OK;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice) {
    STARTED;
    for (auto &[address, a] : std::map(allocations))
        if (a.context == primary) release(address, a.kind == PINNED);
    primary->streams = {{primary, {}}};
    primary->identity = ++context_count;
    return OK;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *identity) {
    STARTED;
    if (context == primary && primary_holds == 0) {
        std::fputs("GPU emulation: cuCtxGetId was given a destroyed context\n", stderr);
        std::abort();
    }
    *identity = context->identity;
    return OK;
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned, CUdevice) {
    STARTED;
    return cuCtxPushCurrent_v2(*context = new CUctx_st);
}

CUresult cuCtxSetCurrent(CUcontext context) {
    if (depth > 0) depth--;
    return context ? cuCtxPushCurrent_v2(context) : OK;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    STARTED;
    *context = current();
    return OK;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    STARTED;
    if (!context || depth == 15) return INVALID_VALUE;
    stack[++depth] = context;
    return OK;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    IN_CONTEXT;
    if (context) *context = current();
    depth--;
    return OK;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    IN_CONTEXT;
    *device = 0;
    return OK;
}

CUresult cuCtxSynchronize() {
    IN_CONTEXT;
    for (auto &stream : current()->streams) drain(&stream);
    return OK;
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
    IN_CONTEXT;
    *stream = &current()->streams.emplace_back(CUstream_st{current(), {}});
    return OK;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    IN_CONTEXT;
    drain(stream);
    stream->context->streams.remove_if([&](CUstream_st &other) { return &other == stream; });
    return OK;
}

CUresult cuStreamSynchronize(CUstream stream) {
    IN_CONTEXT;
    drain(or_default(stream));
    return OK;
}

CUresult cuEventCreate(CUevent *event, unsigned) {
    IN_CONTEXT;
    *event = new CUevent_st{};
    return OK;
}

CUresult cuEventDestroy_v2(CUevent event) {
    IN_CONTEXT;
    delete event;
    return OK;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    IN_CONTEXT;
    stream = or_default(stream);
    if (stream->context != current()) return INVALID_HANDLE;
    *event = {stream, stream->done_count + stream->queue.size()};
    return OK;
}

CUresult cuEventSynchronize(CUevent event) {
    IN_CONTEXT;
    // A stream that has been destroyed has done its work.
    for (auto &stream : current()->streams)
        if (&stream == event->stream) drain(&stream, event->work_count);
    return OK;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **answers,
                                CUdeviceptr address) {
    STARTED;
    auto *entry = find(address, 1);
    const Allocation *a = entry ? &entry->second : nullptr;
    for (unsigned i = 0; i < count; i++) switch (names[i]) {
        case 1: *(CUcontext *)answers[i] = a ? a->context : nullptr; break;
        case 2: *(unsigned *)answers[i] = !a ? 0 : a->kind == PINNED ? 1 : 2; break;
        case 8: *(unsigned *)answers[i] = a && a->kind == MANAGED; break;
        case 9: *(int *)answers[i] = a ? 0 : -2; break;
        case 17: *(const void **)answers[i] = a && a->kind == POOLED ? &allocations : nullptr; break;
        default: return INVALID_VALUE;
        }
    return OK;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size_bytes, CUdeviceptr address) {
    IN_CONTEXT;
    auto *entry = find(address, 1);
    if (!entry || (entry->second.context && entry->second.context != current())) return NOT_FOUND;
    *start = entry->first;
    *size_bytes = entry->second.size_bytes;
    return OK;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total) {
    IN_CONTEXT;
    *total = total_bytes();
    *free = *total - used_bytes;
    return OK;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size_bytes) {
    IN_CONTEXT;
    return allocate(address, size_bytes, DEVICE);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size_bytes, CUstream) {
    IN_CONTEXT;
    return allocate(address, size_bytes, POOLED);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size_bytes, unsigned) {
    IN_CONTEXT;
    return allocate(address, size_bytes, MANAGED);
}

CUresult cuMemAllocHost_v2(void **start, size_t size_bytes) {
    IN_CONTEXT;
    CUdeviceptr address = 0;
    int status = allocate(&address, size_bytes, PINNED);
    *start = (void *)address;
    return status;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    IN_CONTEXT;
    return release(address, false);
}

CUresult cuMemFreeHost(void *start) {
    IN_CONTEXT;
    return release(CUdeviceptr(start), true);
}

CUresult cuMemGetAllocationGranularity(size_t *size_bytes, const CUmemAllocationProp *,
                                       CUmemAllocationGranularity_flags) {
    *size_bytes = MAPPING_BYTES;
    return OK;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size_bytes, size_t, CUdeviceptr,
                             unsigned long long) {
    char *start = reserve(size_bytes);
    *address = CUdeviceptr(start);
    return start == MAP_FAILED ? OUT_OF_MEMORY : OK;
}

// The handle is the size, so memory cannot be mapped at two addresses.
CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size_bytes,
                     const CUmemAllocationProp *, unsigned long long) {
    *handle = size_bytes;
    return size_bytes % MAPPING_BYTES ? INVALID_VALUE : OK;
}

CUresult cuMemMap(CUdeviceptr address, size_t size_bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long) {
    STARTED;
    if (offset || size_bytes != handle || find(address, 1)) return INVALID_VALUE;
    allocations[address] = {MAPPED, nullptr, size_bytes, (char *)address, size_bytes, 0};
    return OK;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size_bytes, const CUmemAccessDesc *, size_t) {
    STARTED;
    return find(address, size_bytes) ? OK : INVALID_VALUE;
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size_bytes, CUstream stream) {
    IN_CONTEXT;
    if (!find(to, size_bytes)) return INVALID_VALUE;
    return enqueue(stream, copy_of(from, size_bytes, false),
                   [=] { std::memcpy((void *)to, from, size_bytes); });
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size_bytes, CUstream stream) {
    IN_CONTEXT;
    if (!find(from, size_bytes)) return INVALID_VALUE;
    downloaded_bytes += size_bytes;
    return enqueue(stream, copy_of(to, size_bytes, true),
                   [=] { std::memcpy(to, (void *)from, size_bytes); });
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size_bytes, CUstream stream) {
    IN_CONTEXT;
    if (!find(to, size_bytes) || !find(from, size_bytes)) return INVALID_VALUE;
    return enqueue(stream, [=] { std::memcpy((void *)to, (void *)from, size_bytes); });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size_bytes, CUstream stream) {
    IN_CONTEXT;
    if (!find(to, size_bytes)) return INVALID_VALUE;
    return enqueue(stream, [=] { std::memset((void *)to, value, size_bytes); });
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size_bytes) {
    CUresult status = cuMemcpyHtoDAsync_v2(to, from, size_bytes, nullptr);
    return status ? status : cuStreamSynchronize(nullptr);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size_bytes) {
    CUresult status = cuMemcpyDtoHAsync_v2(to, from, size_bytes, nullptr);
    return status ? status : cuStreamSynchronize(nullptr);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    IN_CONTEXT;
    *module = (CUmodule)compile_module((const char *)image);
    loaded_kernels.clear();
    return *module ? OK : INVALID_IMAGE;
}

CUresult cuModuleUnload(CUmodule) {
    IN_CONTEXT;
    return OK;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    IN_CONTEXT;
    // As with CUDA's lazy loading, a kernel needs free memory when it is first asked for.
    bool is_full = total_bytes() - used_bytes < KERNEL_BYTES;
    if (is_full && !loaded_kernels.count({module, name})) return OUT_OF_MEMORY;
    loaded_kernels.emplace(module, name);
    *function = (CUfunction)dlsym(module, (std::string("emulated_") + name).c_str());
    kernel_names.emplace(*function, name);
    return *function ? OK : NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                        unsigned threads, unsigned threads_y, unsigned threads_z,
                        unsigned shared_bytes, CUstream stream, void **parameters, void **extra) {
    IN_CONTEXT;
    auto *kernel = (const emulation::Kernel *)function;
    bool flat = blocks_y == 1 && blocks_z == 1 && threads_y == 1 && threads_z == 1;
    bool fits = blocks > 0 && blocks < 1u << 31 && threads > 0 && threads <= 1024;
    bool packed = !parameters && extra && extra[0] == (void *)1 && extra[2] == (void *)2 && !extra[4];
    if (!flat || !fits || !packed || shared_bytes || *(size_t *)extra[3] != kernel->argument_bytes)
        return INVALID_VALUE;
    std::string arguments((const char *)extra[1], kernel->argument_bytes);
    return enqueue(stream, {kernel_names[function].c_str(), 0, 0, 0},
                   [=] { emulation::run_grid(*kernel, blocks, threads, arguments.data()); });
}

// The real NVRTC calls this for its cache, in any driver that it finds.
extern "C" CUresult cuGetExportTable(const void **table, const void *) {
    *table = nullptr;
    return NOT_FOUND;
}

int emulatedPackAllocations(int count) {
    STARTED;
    packed_end = reserve(total_bytes());
    packed_count = count;
    return OK;
}

void emulatedObserve(void (*new_observer)(const EmulatedWork *, int)) {
    std::lock_guard<std::recursive_mutex> guard(lock);
    observer = new_observer;
}

unsigned long long emulatedDownloadedBytes() {
    std::lock_guard<std::recursive_mutex> guard(lock);
    return downloaded_bytes;
}
