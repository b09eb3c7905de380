//! The bank-width model of a GPU's shared memory.
//!
//! In one cycle each bank serves one word. A warp whose threads each read one element narrower than
//! that uses a whole cycle for a part of the bytes. So where a bank is n elements wide, each thread
//! takes n neighbours and reads them as one word.

use crate::ElementType;

/// On every card of compute capability 5.0 and later.
pub const BANK_BYTES: usize = 4;
const BANKS: usize = 32;
pub(crate) const WARP_THREADS: usize = 32;

/// The neighbouring pixels that each thread takes, where a bank is so wide.
pub fn elements_per_thread(bank_bytes: usize, element: ElementType) -> usize {
    (bank_bytes / element.size_bytes()).max(1)
}

/// The cycles for one read by a warp, from each thread's offset in bytes. Threads that read the same
/// word share it, and other words of the same bank take turns.
fn cycles(offsets_bytes: impl Iterator<Item = usize>) -> usize {
    let mut words: Vec<_> = offsets_bytes.map(|offset| offset / BANK_BYTES).collect();
    words.sort_unstable();
    words.dedup();
    let mut turns = [0; BANKS];
    words.iter().for_each(|word| turns[word % BANKS] += 1);
    turns.into_iter().fold(0, usize::max)
}

/// How a warp lies over a tile: in lines of threads, each of which reads the word after the last.
#[derive(Clone, Copy)]
pub(crate) struct Warp {
    pub word_bytes: usize,
    pub threads_across: usize,
    /// The tile's rows from one line of threads to the next.
    pub rows_apart: usize,
}

impl Warp {
    fn cycles(self, pitch_words: usize) -> usize {
        cycles((0..WARP_THREADS).map(|lane| {
            let (line, across) = (lane / self.threads_across, lane % self.threads_across);
            (line * self.rows_apart * pitch_words + across) * self.word_bytes
        }))
    }

    /// The shortest row of at least so many words that has the fewest conflicts.
    pub fn pitch_words(self, least_words: usize) -> usize {
        let pitches = least_words..least_words + BANKS;
        pitches.min_by_key(|&pitch| self.cycles(pitch)).unwrap_or(least_words)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_takes_a_banks_width() {
        let counts = |bytes| ElementType::ALL.map(|it| elements_per_thread(bytes, it));
        assert_eq!(counts(BANK_BYTES), [1, 2, 4]);
        assert_eq!(counts(8), [2, 4, 8]);
    }

    #[test]
    fn strides_conflict_by_their_common_factor_with_the_banks() {
        for (stride_bytes, expected) in [(0, 1), (1, 1), (4, 1), (8, 2), (12, 1), (128, 32)] {
            assert_eq!(cycles((0..32).map(|lane| lane * stride_bytes)), expected);
        }
    }

    #[test]
    fn a_longer_row_parts_the_lines_of_a_warp() {
        let halves = Warp { word_bytes: 4, threads_across: 16, rows_apart: 4 };
        assert_eq!((halves.cycles(18), halves.pitch_words(18), halves.cycles(20)), (2, 20, 1));
        let bytes = Warp { word_bytes: 4, threads_across: 8, rows_apart: 2 };
        assert_eq!((bytes.cycles(10), bytes.pitch_words(10), bytes.cycles(12)), (2, 12, 1));
    }
}
