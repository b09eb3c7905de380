//! Chooses a kernel and its tiles, which become constants of its source.

use crate::banks::{WARP_THREADS, Warp};
use crate::{ElementType, Method, Shape};

/// What a kernel may declare, on any card.
const SHARED_BYTES: usize = 48 << 10;
/// The kernel for one channel keeps a whole filter in registers.
const MOST_SINGLE_TAPS: usize = 81;
const GENERAL_THREADS: usize = 256;
/// The pixels and the filters whose sums a thread of the general kernel holds.
const THREAD_PIXELS: usize = 8;
const MOST_THREAD_FILTERS: usize = 8;
const SUM_BYTES: usize = 4;

/// All that a kernel is compiled for. The images' sizes are not, so one kernel serves many shapes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    pub method: Method,
    pub element: ElementType,
    /// The neighbouring elements that a thread reads as one word.
    pub neighbours: usize,
    pub threads: usize,
    pub threads_across: usize,
    pub tile_rows: usize,
    /// The general kernel's filters in one block.
    pub block_filters: usize,
    filter_height: usize,
    filter_width: usize,
    shift: usize,
    thread_rows: usize,
    channels: usize,
    pitch_words: usize,
}

impl Plan {
    pub fn new(shape: &Shape, element: ElementType, neighbours: usize) -> Self {
        let words_across = shape.output_width().div_ceil(neighbours);
        let threads_across = words_across.next_power_of_two().clamp(WARP_THREADS, 128);
        let single = Self {
            method: Method::SingleChannel,
            element,
            neighbours,
            threads: 2 * threads_across,
            threads_across,
            tile_rows: 32,
            block_filters: 0,
            filter_height: shape.filter_height,
            filter_width: shape.filter_width,
            shift: shape.padding_width.next_multiple_of(neighbours) - shape.padding_width,
            thread_rows: 16,
            channels: 1,
            pitch_words: 0,
        };
        if shape.channels == 1 && shape.taps() <= MOST_SINGLE_TAPS {
            return single.with_pitch();
        }
        let most_filters = GENERAL_THREADS / WARP_THREADS * MOST_THREAD_FILTERS;
        let mut plan = single.general(shape.filters.next_power_of_two().min(most_filters));
        while plan.shared_bytes() > SHARED_BYTES {
            plan = single.general(plan.block_filters / 2);
        }
        let most_channels = (SHARED_BYTES / plan.shared_bytes()).min(8);
        Self { channels: shape.channels.next_power_of_two().min(most_channels), ..plan }
    }

    /// A warp covers 32 x 8 pixels. The warps that no further filters need lie below each other.
    fn general(self, block_filters: usize) -> Self {
        let warps_down =
            GENERAL_THREADS / WARP_THREADS / block_filters.div_ceil(MOST_THREAD_FILTERS);
        let plan = Self {
            method: Method::General,
            threads: GENERAL_THREADS,
            threads_across: WARP_THREADS / self.neighbours,
            tile_rows: warps_down * THREAD_PIXELS,
            thread_rows: THREAD_PIXELS / self.neighbours,
            block_filters,
            ..self
        };
        plan.with_pitch()
    }

    fn with_pitch(self) -> Self {
        let Self { threads_across, thread_rows: rows_apart, .. } = self;
        let warp = Warp { word_bytes: self.word_bytes(), threads_across, rows_apart };
        Self { pitch_words: warp.pitch_words(threads_across + self.window_words() - 1), ..self }
    }

    pub fn word_bytes(&self) -> usize {
        self.neighbours * self.element.size_bytes()
    }

    fn window_words(&self) -> usize {
        (self.shift + self.neighbours + self.filter_width - 1).div_ceil(self.neighbours)
    }

    /// Staging writes down a column of this table, so its rows must not start in the same bank.
    fn weights_pitch(&self) -> usize {
        if self.block_filters >= 8 { self.block_filters + 4 } else { self.block_filters }
    }

    pub fn shared_bytes(&self) -> usize {
        // The two lines of threads of the kernel for one channel stage as many rows each.
        let rows = (self.tile_rows + self.filter_height - 1).next_multiple_of(2);
        let tile = rows * self.pitch_words * self.word_bytes();
        let weights = self.filter_height * self.filter_width * self.weights_pitch() * SUM_BYTES;
        self.channels * (tile + weights).next_multiple_of(16)
    }

    pub fn source(&self) -> String {
        let unsigned = |bytes| ["unsigned char", "unsigned short", "unsigned"][bytes / 2];
        let mut source = format!(
            "#define ELEMENT_BYTES {}\ntypedef {} Stored;\ntypedef {} Word;\n",
            self.element.size_bytes(),
            unsigned(self.element.size_bytes()),
            unsigned(self.word_bytes()),
        );
        for (name, value) in [
            ("N", self.neighbours),
            ("SHIFT", self.shift),
            ("WINDOW_WORDS", self.window_words()),
            ("FILTER_HEIGHT", self.filter_height),
            ("FILTER_WIDTH", self.filter_width),
            ("THREADS", self.threads),
            ("THREADS_ACROSS", self.threads_across),
            ("THREAD_ROWS", self.thread_rows),
            ("THREAD_FILTERS", self.block_filters.min(MOST_THREAD_FILTERS)),
            ("TILE_ROWS", self.tile_rows),
            ("CHANNELS", self.channels),
            ("PITCH", self.pitch_words),
            ("WEIGHTS_PITCH", self.weights_pitch()),
        ] {
            source += &format!("#define {name} {value}\n");
        }
        source += include_str!("kernels/common.cu");
        source
            + match self.method {
                Method::SingleChannel => include_str!("kernels/single.cu"),
                Method::General => include_str!("kernels/general.cu"),
            }
    }
}
