//! Point-to-point messages: how many, how large, and between whom.

use rankle_trace::{Message, Rank};
use serde::{Deserialize, Serialize};

use crate::figures::{Matrix, MatrixCell, Messages, SizeClass};
use crate::tally::add;

const MAX_MATRIX_SIDE: usize = 256;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Traffic {
    count: u64,
    bytes: u64,
}

impl Traffic {
    fn add(&mut self, count: u64, bytes: u64) {
        add(&mut self.count, count);
        add(&mut self.bytes, bytes);
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct MessageTally {
    all: Traffic,
    unmatched: u64,
    /// Those that appear to arrive before they were sent.
    pub backward: u64,
    /// By the number of bits in the size.
    sizes: Vec<Traffic>,
    ranks_per_cell: u32,
    side: usize,
    matrix: Vec<Traffic>,
}

impl MessageTally {
    pub fn new(ranks: usize) -> Self {
        let ranks_per_cell = ranks.div_ceil(MAX_MATRIX_SIDE).max(1);
        let side = ranks.div_ceil(ranks_per_cell);
        Self {
            all: Traffic::default(),
            unmatched: 0,
            backward: 0,
            sizes: vec![Traffic::default(); 65],
            ranks_per_cell: ranks_per_cell as u32,
            side,
            matrix: vec![Traffic::default(); side * side],
        }
    }

    /// Counts messages of one size class.
    #[inline(always)]
    pub fn count(&mut self, ranks: Option<(Rank, Rank)>, count: u64, bytes: u64) {
        self.all.add(count, bytes);
        self.sizes[(u64::BITS - (bytes / count.max(1)).leading_zeros()) as usize].add(count, bytes);
        if let Some((from, to)) = ranks {
            let [row, column] = [from, to].map(|rank| (rank.0 / self.ranks_per_cell) as usize);
            self.matrix[row * self.side + column].add(count, bytes);
        }
    }

    #[inline]
    pub fn add<Note: Copy>(&mut self, message: &Message<Note>, bytes: u64) {
        self.count(message.from.zip(message.to), 1, bytes);
        match message.send.zip(message.receive) {
            Some((send, receive)) => {
                self.backward += u64::from(receive.end_ns.is_some_and(|ns| ns < send.start_ns));
            }
            None => self.unmatched += 1,
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let own = [&mut self.all].into_iter().chain(&mut self.sizes).chain(&mut self.matrix);
        let more = [&other.all].into_iter().chain(&other.sizes).chain(&other.matrix);
        own.zip(more).for_each(|(own, more)| own.add(more.count, more.bytes));
        (self.unmatched, self.backward) =
            (self.unmatched + other.unmatched, self.backward + other.backward);
    }

    pub fn figures(&self, more_unmatched: u64) -> Messages {
        let sizes = (0..).zip(&self.sizes).map(|(bits, &Traffic { count, bytes })| {
            let max_bytes = u64::MAX.checked_shr(u64::BITS - bits).unwrap_or(0);
            SizeClass { min_bytes: max_bytes.div_ceil(2), max_bytes, count, bytes }
        });
        let cells = self.matrix.iter().enumerate().map(|(at, &Traffic { count, bytes })| {
            let [from, to] =
                [at / self.side, at % self.side].map(|it| it as u32 * self.ranks_per_cell);
            MatrixCell { from, to, count, bytes: Some(bytes) }
        });
        Messages {
            count: Some(self.all.count),
            bytes: Some(self.all.bytes),
            unmatched: Some(self.unmatched.saturating_add(more_unmatched)),
            sizes: sizes.filter(|class| class.count > 0).collect(),
            matrix: Matrix {
                ranks_per_cell: self.ranks_per_cell,
                cells: cells.filter(|cell| cell.count > 0).collect(),
            },
        }
    }
}
