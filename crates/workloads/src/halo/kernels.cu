// Packing, unpacking and the stencil, on the GPU. gpu.rs launches them.
typedef unsigned long long u64;

constexpr unsigned THREADS = 256;
// A thread loads them all before it stores any, so that enough loads are in flight to fill the bus.
constexpr unsigned VALUES_PER_THREAD = 4;

// The values from `first` to `end` of a face, in units of what is copied. A face has under 2^31.
struct Part {
    u64 run, stride, first, end;
};

template <bool packs, class Value>
__device__ __forceinline__ void move_part(Value *face, Value *packed, Part part) {
    const unsigned run = part.run, end = part.end;
    const unsigned first = part.first + blockIdx.x * THREADS * VALUES_PER_THREAD + threadIdx.x;
    Value values[VALUES_PER_THREAD], *targets[VALUES_PER_THREAD];
#pragma unroll
    for (unsigned turn = 0; turn < VALUES_PER_THREAD; turn++) {
        const unsigned at = first + turn * THREADS;
        Value *in_face = face + at / run * part.stride + at % run;
        targets[turn] = packs ? packed + at : in_face;
        if (at < end) values[turn] = packs ? *in_face : packed[at];
    }
#pragma unroll
    for (unsigned turn = 0; turn < VALUES_PER_THREAD; turn++)
        if (first + turn * THREADS < end) *targets[turn] = values[turn];
}

extern "C" __global__ void __launch_bounds__(THREADS) pack_face(u64 *face, u64 *packed, Part part) {
    move_part<true>(face, packed, part);
}

extern "C" __global__ void __launch_bounds__(THREADS) unpack_face(u64 *face, u64 *packed, Part part) {
    move_part<false>(face, packed, part);
}

// These two take two doubles at a time, where every run starts and ends at a multiple of 16 bytes.
extern "C" __global__ void __launch_bounds__(THREADS)
pack_face_wide(uint4 *face, uint4 *packed, Part part) {
    move_part<true>(face, packed, part);
}

extern "C" __global__ void __launch_bounds__(THREADS)
unpack_face_wide(uint4 *face, uint4 *packed, Part part) {
    move_part<false>(face, packed, part);
}

// Each index's count and step, slowest first, and the steps along x, y and z.
struct Interior {
    u64 counts[4], steps[4], axis_steps[3], reach;
};

// Both pointers are to the first value that is no ghost. There are under 2^32 such values.
extern "C" __global__ void __launch_bounds__(THREADS)
stencil(const double *values, double *sums, Interior interior) {
    unsigned rest = blockIdx.x * THREADS + threadIdx.x;
    u64 at = 0;
#pragma unroll
    for (int index = 3; index >= 0; index--) {
        const unsigned count = interior.counts[index];
        at += rest % count * interior.steps[index];
        rest /= count;
    }
    if (rest > 0) return;
    double sum = values[at];
    for (u64 by = 1; by <= interior.reach; by++) {
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            const u64 distance = by * interior.axis_steps[axis];
            sum += *(values + at - distance) + values[at + distance];
        }
    }
    sums[at] = sum;
}
