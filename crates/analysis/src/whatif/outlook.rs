//! Draws a predicted run roughly, without knowing how long it will be.

use std::ops::Range;

use rankle_trace::Rank;

use crate::figures::Outlook;
use crate::steps::Subject;

const MAX_ROWS: usize = 64;
const SLICES: usize = 1000;

pub(super) struct Sketch {
    start_ns: f64,
    slices_per_ns: f64,
    ranks: usize,
    ranks_per_row: usize,
    /// By row and slice, the slices' worth of computation.
    rows: Vec<[f32; SLICES]>,
    /// By rank: the slice that it is in, and what has not been added there yet.
    pens: Vec<(usize, f64)>,
}

impl Sketch {
    pub fn new(subject: Subject) -> Self {
        let Range { start, end } = subject.spans.outline(subject.trace);
        let ranks = subject.trace.processes().len();
        let ranks_per_row = ranks.div_ceil(MAX_ROWS);
        Self {
            start_ns: start as f64,
            slices_per_ns: (SLICES - 1) as f64 / (end - start).max(1) as f64,
            ranks,
            ranks_per_row,
            rows: vec![[0.0; SLICES]; ranks.div_ceil(ranks_per_row)],
            pens: vec![(0, 0.0); ranks],
        }
    }

    #[inline]
    pub fn add(&mut self, rank: Rank, work_ns: f64, until_ns: f64) {
        let (slice, pending) = &mut self.pens[rank.index()];
        match work_ns == 0.0
            || (until_ns - self.start_ns) * self.slices_per_ns < (*slice + 1) as f64
        {
            true => *pending += work_ns * self.slices_per_ns,
            false => self.spread(rank.index(), work_ns, until_ns),
        }
    }

    fn flush(&mut self, rank: usize) {
        let (slice, pending) = &mut self.pens[rank];
        self.rows[rank / self.ranks_per_row][*slice] += std::mem::take(pending) as f32;
    }

    #[inline(never)]
    fn spread(&mut self, rank: usize, work_ns: f64, until_ns: f64) {
        self.flush(rank);
        while (until_ns - self.start_ns) * self.slices_per_ns >= SLICES as f64 {
            self.halve();
        }
        let to = (until_ns - self.start_ns) * self.slices_per_ns;
        let from = (to - work_ns * self.slices_per_ns).max(0.0);
        for slice in from as usize..=to as usize {
            let part = to.min((slice + 1) as f64) - from.max(slice as f64);
            self.rows[rank / self.ranks_per_row][slice] += part as f32;
        }
        self.pens[rank].0 = to as usize;
    }

    /// Makes the slices twice as long.
    fn halve(&mut self) {
        for rank in 0..self.ranks {
            self.flush(rank);
            self.pens[rank].0 /= 2;
        }
        for row in &mut self.rows {
            *row = std::array::from_fn(|at| {
                row.get(2 * at..2 * at + 2).map_or(0.0, |it| (it[0] + it[1]) / 2.0)
            });
        }
        self.slices_per_ns /= 2.0;
    }

    pub fn finish(mut self, title: String, predicted_s: f64) -> Outlook {
        (0..self.ranks).for_each(|rank| self.flush(rank));
        while predicted_s * 1e9 * self.slices_per_ns >= SLICES as f64 {
            self.halve();
        }
        let slices = self
            .pens
            .iter()
            .map(|pen| 1 + pen.0)
            .fold((predicted_s * 1e9 * self.slices_per_ns).ceil() as usize, usize::max);
        let percents = |(index, row): (usize, &[f32; SLICES])| {
            let ranks = self.ranks_per_row.min(self.ranks - index * self.ranks_per_row) as f32;
            row[..slices]
                .iter()
                .map(|part| (100.0 * part / ranks).round().min(100.0) as u8)
                .collect()
        };
        Outlook {
            title,
            predicted_s,
            slice_s: 1e-9 / self.slices_per_ns,
            ranks_per_row: self.ranks_per_row as u32,
            useful_percent: self.rows.iter().enumerate().map(percents).collect(),
        }
    }
}
