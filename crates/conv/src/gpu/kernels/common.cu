// What both kernels share. plan.rs puts the constants and the types Word and Stored before this.
//
// A Word is N neighbouring elements. A thread owns N neighbouring outputs in each of THREAD_ROWS
// rows. A tile starts SHIFT elements early, so that its words are aligned in the image too.

typedef unsigned long long u64;
typedef long long i64;

struct Arguments {
    u64 input, weights, output;
    u64 channels, height, width, filters, padding_height, padding_width;
    u64 output_height, output_width;
    u64 tiles_across, tiles_down, filter_groups, group_filters;
    // Whether every row starts at a whole Word of the input, and at a whole Outputs.
    u64 reads_words, writes_words;
};

// NVRTC has no cuda_fp16.h. The emulation has these two built in.
#ifdef __CUDACC_RTC__
__device__ __forceinline__ float half_bits_to_float(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
__device__ __forceinline__ unsigned short float_to_half_bits(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

#if ELEMENT_BYTES == 4
typedef float Sum, Output;
__device__ __forceinline__ Sum widen(Stored bits) { return __uint_as_float(bits); }
__device__ __forceinline__ Output narrow(Sum sum) { return sum; }
#elif ELEMENT_BYTES == 2
typedef float Sum;
typedef unsigned short Output;
__device__ __forceinline__ Sum widen(Stored bits) { return half_bits_to_float(bits); }
__device__ __forceinline__ Output narrow(Sum sum) { return float_to_half_bits(sum); }
#else
typedef int Sum, Output;
__device__ __forceinline__ Sum widen(Stored bits) { return (signed char)bits; }
__device__ __forceinline__ Output narrow(Sum sum) { return sum; }
#endif

struct alignas(N * sizeof(Output)) Outputs {
    Output at[N];
};

constexpr int TAPS = FILTER_HEIGHT * FILTER_WIDTH;
constexpr int STAGED_ROWS = TILE_ROWS + FILTER_HEIGHT - 1;
constexpr int STAGED_WORDS = THREADS_ACROSS + WINDOW_WORDS - 1;

// A block's part of the output.
struct Tile {
    int column, row, first_filter, image;
};

// Blocks that run together share their input, and find it in the L2 cache.
__device__ __forceinline__ Tile find_tile(const Arguments &a) {
    unsigned rest = blockIdx.x;
    Tile tile;
    tile.first_filter = rest % unsigned(a.filter_groups) * unsigned(a.group_filters);
    rest /= unsigned(a.filter_groups);
    tile.column = rest % unsigned(a.tiles_across) * (THREADS_ACROSS * N);
    rest /= unsigned(a.tiles_across);
    tile.row = rest % unsigned(a.tiles_down) * TILE_ROWS;
    tile.image = rest / unsigned(a.tiles_down);
    return tile;
}

// The word at `at`, which is in column `x`. What lies outside the image is zeros.
template <bool IS_ALIGNED>
__device__ __forceinline__ Word read_word(const Stored *at, bool has_row, int x, unsigned width) {
    if (IS_ALIGNED) return has_row && unsigned(x) < width ? *(const Word *)at : 0;
    Word word = 0;
#pragma unroll
    for (int i = 0; i < N; i++)
        if (has_row && unsigned(x + i) < width) word |= Word(at[i]) << 8 * ELEMENT_BYTES * i;
    return word;
}

// Pixel `i` of a thread's window. The compiler reads each word once for all its elements.
__device__ __forceinline__ Sum pixel(const Word (&row)[PITCH], int across, int i) {
    return widen(Stored(row[across + (SHIFT + i) / N] >> 8 * ELEMENT_BYTES * ((SHIFT + i) % N)));
}

__device__ __forceinline__ Output *output_at(const Arguments &a, int image, int filter, int y, int x) {
    return (Output *)a.output + ((image * a.filters + filter) * a.output_height + y) * a.output_width + x;
}

// Writes as many of a thread's sums as the row has room for, which is at least one.
__device__ __forceinline__ void write(const Arguments &a, Output *to, int room, const Sum (&sums)[N]) {
    Outputs outputs;
#pragma unroll
    for (int i = 0; i < N; i++) outputs.at[i] = narrow(sums[i]);
    if (N == 1 || a.writes_words) {
        *(Outputs *)to = outputs;
    } else {
#pragma unroll
        for (int i = 0; i < N; i++)
            if (i < room) to[i] = outputs.at[i];
    }
}
