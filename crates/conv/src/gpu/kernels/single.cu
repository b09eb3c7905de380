
// The pixels of one row that a thread's outputs depend on.
constexpr int WINDOW = N + FILTER_WIDTH - 1;
constexpr int LINES = THREADS / THREADS_ACROSS;
constexpr int TURNS = (STAGED_ROWS + LINES - 1) / LINES;

// A thread's share of one column of the tile's words. The reads are all under way at once.
template <bool IS_ALIGNED>
__device__ __forceinline__ void read_column(const Arguments &a, Tile tile, int column, int first_row,
                                            Word (&words)[TURNS]) {
    const int x = tile.column - int(a.padding_width) - SHIFT + column * N;
    const int y = tile.row - int(a.padding_height) + first_row;
    const Stored *at = (const Stored *)a.input + (i64(tile.image * a.height) + y) * i64(a.width) + x;
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++, at += a.width) {
        const bool has_row = unsigned(y + turn) < unsigned(a.height);
        words[turn] = read_word<IS_ALIGNED>(at, has_row, x, a.width);
    }
}

// The first few threads of a line also take the columns beyond the last thread's.
template <bool IS_ALIGNED>
__device__ __forceinline__ void stage(const Arguments &a, Tile tile, Word (*staged)[PITCH]) {
    const int across = threadIdx.x % THREADS_ACROSS, first_row = threadIdx.x / THREADS_ACROSS * TURNS;
    Word own[TURNS], beyond[TURNS];
    read_column<IS_ALIGNED>(a, tile, across, first_row, own);
    if (THREADS_ACROSS + across < STAGED_WORDS) {
        read_column<IS_ALIGNED>(a, tile, THREADS_ACROSS + across, first_row, beyond);
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++)
            staged[first_row + turn][THREADS_ACROSS + across] = beyond[turn];
    }
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) staged[first_row + turn][across] = own[turn];
}

// One input channel. A tile is read once for all the block's filters. Threads share its rows across
// in shared memory, and each streams down its own columns: a row is added to every sum that it
// touches, and a sum leaves its register as soon as it is whole.
extern "C" __global__ void __launch_bounds__(THREADS, 1) convolve(Arguments a) {
    __shared__ Word staged[LINES * TURNS][PITCH];
    const Tile tile = find_tile(a);
    if (N == 1 || a.reads_words)
        stage<true>(a, tile, staged);
    else
        stage<false>(a, tile, staged);
    __syncthreads();

    const int across = threadIdx.x % THREADS_ACROSS;
    const int down = threadIdx.x / THREADS_ACROSS * THREAD_ROWS;
    const int x = tile.column + across * N, y = tile.row + down;
    const int columns = int(a.output_width) - x, rows = int(a.output_height) - y;
    if (columns <= 0 || rows <= 0) return;

    const int end = min(tile.first_filter + int(a.group_filters), int(a.filters));
#pragma unroll 1
    for (int filter = tile.first_filter; filter < end; filter++) {
        Sum weights[TAPS];
#pragma unroll
        for (int tap = 0; tap < TAPS; tap++)
            weights[tap] = widen(((const Stored *)a.weights)[u64(filter) * TAPS + tap]);

        Output *to = output_at(a, tile.image, filter, y, x);
        Sum sums[THREAD_ROWS][N] = {};
#pragma unroll
        for (int row = 0; row < THREAD_ROWS + FILTER_HEIGHT - 1; row++) {
            Sum window[WINDOW];
#pragma unroll
            for (int i = 0; i < WINDOW; i++) window[i] = pixel(staged[down + row], across, i);
#pragma unroll
            for (int tap = 0; tap < TAPS; tap++) {
                const int target = row - tap / FILTER_WIDTH;
                if (target < 0 || target >= THREAD_ROWS) continue;
#pragma unroll
                for (int i = 0; i < N; i++)
                    sums[target][i] += window[tap % FILTER_WIDTH + i] * weights[tap];
            }
            const int whole = row - (FILTER_HEIGHT - 1);
            if (whole < 0) continue;
            if (whole >= rows) break;
            write(a, to, columns, sums[whole]);
            to += a.output_width;
        }
    }
}
