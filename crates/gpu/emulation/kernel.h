// What CUDA C++ has built in, so that the host's compiler takes a kernel's source as it is.
// Only what the emulation can check is here: one dimension, and collectives of whole warps.
#pragma once
#include <cmath>
#include <cstring>
#include <tuple>

#include "threads.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) alignas(bytes)
// Blocks run one after another.
#define __shared__ static

#define threadIdx emulation::place.thread
#define blockIdx emulation::place.block
#define blockDim emulation::place.threads
#define gridDim emulation::place.blocks

struct alignas(8) uint2 {
    unsigned x, y;
};
struct alignas(16) uint4 {
    unsigned x, y, z, w;
};
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned __int128)a * b >> 64;
}

inline int min(int a, int b) { return a < b ? a : b; }
inline float __uint_as_float(unsigned bits) {
    float value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

// Not CUDA's: what a kernel does with PTX's cvt.f32.f16 and cvt.rn.f16.f32.
inline float half_bits_to_float(unsigned short bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                 : exponent == 0 ? std::ldexp(float(fraction), -24)
                                 : std::ldexp(float(1024 + fraction), exponent - 25);
    return bits >> 15 ? -size : size;
}
inline unsigned short float_to_half_bits(float value) {
    if (std::isnan(value)) return 0x7fff;
    float size = std::fmin(std::fabs(value), 65536.0f);
    int exponent = size < 0x1p-14f ? -14 : std::ilogb(size);
    // The leading bit, and a carry out of the fraction, both add to the exponent.
    int steps = int(std::nearbyint(std::ldexp(size, 10 - exponent)));
    return std::signbit(value) << 15 | (((exponent + 14) << 10) + steps);
}

inline void __syncthreads(int line = __builtin_LINE()) { emulation::meet_block(line); }

inline unsigned __ballot_sync(unsigned mask, int vote, int line = __builtin_LINE()) {
    const unsigned long long *votes = emulation::meet_warp(mask, vote != 0, line);
    unsigned ballot = 0;
    for (int lane = 0; lane < 32; lane++) ballot |= unsigned(votes[lane]) << lane;
    return ballot;
}

template <class T> T __shfl_sync(unsigned mask, T value, int lane, int line = __builtin_LINE()) {
    static_assert(std::is_integral_v<T> && sizeof(T) >= 4);
    return T(emulation::meet_warp(mask, value, line)[lane & 31]);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int bits, int line = __builtin_LINE()) {
    return __shfl_sync(mask, value, threadIdx.x ^ bits, line);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned by, int line = __builtin_LINE()) {
    unsigned lane = threadIdx.x % 32;
    return __shfl_sync(mask, value, lane >= by ? lane - by : lane, line);
}

// Another thread may get in before any atomic operation.
#define EMULATE_ATOMIC(name, result)                                      \
    template <class T> T name(T *address, std::common_type_t<T> value) {  \
        emulation::give_way();                                            \
        T old = *address;                                                 \
        *address = result;                                                \
        return old;                                                       \
    }
EMULATE_ATOMIC(atomicAdd, old + value)
EMULATE_ATOMIC(atomicAnd, old & value)
EMULATE_ATOMIC(atomicOr, old | value)
EMULATE_ATOMIC(atomicMin, value < old ? value : old)
EMULATE_ATOMIC(atomicMax, value > old ? value : old)

template <class T>
T atomicCAS(T *address, std::common_type_t<T> expected, std::common_type_t<T> value) {
    emulation::give_way();
    T old = *address;
    if (old == expected) *address = value;
    return old;
}

namespace emulation {
template <class T> T take(const char *&arguments) {
    static_assert(alignof(T) == 8, "each parameter of a kernel is 8 bytes wide, or a struct of such");
    T value;
    std::memcpy(&value, arguments, sizeof value);
    arguments += sizeof value;
    return value;
}

template <auto kernel, class... Parameters> Kernel describe(void (*)(Parameters...)) {
    auto run = [](const char *arguments) {
        std::apply(kernel, std::tuple<Parameters...>{take<Parameters>(arguments)...});
    };
    return {run, (0 + ... + sizeof(Parameters))};
}
}  // namespace emulation

#define EMULATE_KERNEL(name) \
    extern "C" { emulation::Kernel emulated_##name = emulation::describe<name>(name); }
