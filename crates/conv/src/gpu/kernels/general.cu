
// Any number of channels. A block stages CHANNELS of them at a time, with their weights. A thread
// keeps the sums of its pixels for THREAD_FILTERS filters in registers. A warp has the same filters,
// so its weights are broadcast.

constexpr int STAGED_TERMS = CHANNELS * TAPS;
constexpr int TILE_THREADS = THREADS_ACROSS * TILE_ROWS / THREAD_ROWS;
constexpr int BLOCK_FILTERS = THREADS / TILE_THREADS * THREAD_FILTERS;
// Unrolled, the rows of a small filter share their pixels. Those of a large one would spill.
constexpr int UNROLLED_LINES = TAPS <= 9 ? FILTER_HEIGHT : 1;

template <bool IS_ALIGNED>
__device__ __forceinline__ void stage(const Arguments &a, Tile tile, int first_channel,
                                      Word (*staged)[PITCH]) {
    const int top = tile.row - int(a.padding_height);
    const int left = tile.column - int(a.padding_width) - SHIFT;
    const int channels = int(a.channels) - first_channel;
    const u64 plane = a.height * a.width;
    const Stored *planes = (const Stored *)a.input + (tile.image * a.channels + first_channel) * plane;
#pragma unroll 1
    for (unsigned index = threadIdx.x; index < STAGED_ROWS * STAGED_WORDS; index += THREADS) {
        const int row = index / STAGED_WORDS, column = index % STAGED_WORDS;
        const int y = top + row, x = left + column * N;
        const Stored *at = planes + y * i64(a.width) + x;
        // The reads of all channels are under way at once.
        Word words[CHANNELS];
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++, at += plane) {
            const bool has_row = channel < channels && unsigned(y) < unsigned(a.height);
            words[channel] = read_word<IS_ALIGNED>(at, has_row, x, a.width);
        }
#pragma unroll
        for (int channel = 0; channel < CHANNELS; channel++)
            staged[channel * STAGED_ROWS + row][column] = words[channel];
    }
}

__device__ __forceinline__ void stage_weights(const Arguments &a, int first_filter, int first_channel,
                                              Sum (&weights)[STAGED_TERMS][WEIGHTS_PITCH]) {
    const u64 terms = a.channels * TAPS, first_term = u64(first_channel) * TAPS;
    const Stored *from = (const Stored *)a.weights + first_filter * terms + first_term;
    const int filters = int(a.filters) - first_filter;
    const int left_terms = min(CHANNELS, int(a.channels) - first_channel) * TAPS;
#pragma unroll 6
    for (unsigned index = threadIdx.x; index < BLOCK_FILTERS * STAGED_TERMS; index += THREADS) {
        const int filter = index / STAGED_TERMS, term = index % STAGED_TERMS;
        const bool exists = filter < filters && term < left_terms;
        weights[term][filter] = widen(exists ? from[filter * terms + term] : 0);
    }
}

// With two blocks on a processor, one multiplies while the other stages.
extern "C" __global__ void __launch_bounds__(THREADS, 2) convolve(Arguments a) {
    __align__(16) __shared__ Sum weights[STAGED_TERMS][WEIGHTS_PITCH];
    __shared__ Word staged[CHANNELS * STAGED_ROWS][PITCH];
    const Tile tile = find_tile(a);
    const int across = threadIdx.x % THREADS_ACROSS;
    const int down = threadIdx.x % TILE_THREADS / THREADS_ACROSS * THREAD_ROWS;
    const int own_filters = threadIdx.x / TILE_THREADS * THREAD_FILTERS;

    Sum sums[THREAD_FILTERS][THREAD_ROWS][N] = {};
    for (int first_channel = 0; first_channel < int(a.channels); first_channel += CHANNELS) {
        __syncthreads();
        if (N == 1 || a.reads_words)
            stage<true>(a, tile, first_channel, staged);
        else
            stage<false>(a, tile, first_channel, staged);
        stage_weights(a, tile.first_filter, first_channel, weights);
        __syncthreads();
        const int channels = min(CHANNELS, int(a.channels) - first_channel);
#pragma unroll 1
        for (int channel = 0; channel < channels; channel++) {
#pragma unroll UNROLLED_LINES
            for (int line = 0; line < FILTER_HEIGHT; line++) {
                const int first_row = channel * STAGED_ROWS + down + line;
                const int first_term = channel * TAPS + line * FILTER_WIDTH;
#pragma unroll
                for (int tap = 0; tap < FILTER_WIDTH; tap++) {
#pragma unroll
                    for (int own = 0; own < THREAD_ROWS * N; own++) {
                        const Sum value = pixel(staged[first_row + own / N], across, tap + own % N);
#pragma unroll
                        for (int filter = 0; filter < THREAD_FILTERS; filter++)
                            sums[filter][own / N][own % N] +=
                                value * weights[first_term + tap][own_filters + filter];
                    }
                }
            }
        }
    }

    const int x = tile.column + across * N, y = tile.row + down;
    const int columns = int(a.output_width) - x, rows = int(a.output_height) - y;
    const int first_filter = tile.first_filter + own_filters;
    Output *corner = output_at(a, tile.image, first_filter, y, x);
#pragma unroll
    for (int filter = 0; filter < THREAD_FILTERS; filter++) {
        if (columns <= 0 || first_filter + filter >= int(a.filters)) return;
        Output *to = corner;
#pragma unroll
        for (int row = 0; row < THREAD_ROWS; row++, to += a.output_width)
            if (row < rows) write(a, to, columns, sums[filter][row]);
        corner += a.output_height * a.output_width;
    }
}
