//! Loads summed over ranks, slot by slot. The sums are whole numbers, so the order in which ranks
//! are added or threads merged changes nothing.

use rankle_trace::Rank;
use serde::{Deserialize, Serialize};

use crate::figures::Metrics;
use crate::tally::add;
use crate::to_s;

/// The loads of all ranks in one iteration, or in all.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Loads {
    pub squares: u128,
    /// Each rank's load times its load in the slot before.
    pub lagged: u128,
    pub sum_ns: u64,
    pub max_ns: u64,
    pub heaviest: Rank,
}

impl Loads {
    #[inline]
    pub fn add(&mut self, rank: Rank, load_ns: u64, before_ns: u64) {
        let product = |other_ns| u128::from(load_ns) * u128::from(other_ns);
        let (squares, lagged) = (product(load_ns), product(before_ns));
        self.merge(&Self { squares, lagged, sum_ns: load_ns, max_ns: load_ns, heaviest: rank });
    }

    #[inline]
    fn merge(&mut self, other: &Self) {
        self.squares = self.squares.saturating_add(other.squares);
        self.lagged = self.lagged.saturating_add(other.lagged);
        add(&mut self.sum_ns, other.sum_ns);
        if (other.max_ns, self.heaviest) > (self.max_ns, other.heaviest) {
            (self.max_ns, self.heaviest) = (other.max_ns, other.heaviest);
        }
    }

    pub fn mean_ns(&self, ranks: usize) -> f64 {
        self.sum_ns as f64 / ranks as f64
    }

    pub fn excess_ns(&self, ranks: usize) -> f64 {
        (self.max_ns as f64 - self.mean_ns(ranks)).max(0.0)
    }

    /// The sum of the squared deviations from the mean.
    pub fn scatter(&self, ranks: usize) -> f64 {
        let (ranks, sum) = (ranks as u128, u128::from(self.sum_ns));
        self.squares.saturating_mul(ranks).saturating_sub(sum * sum) as f64 / ranks as f64
    }

    /// Ranks that added nothing have no load.
    pub fn metrics(&self, ranks: usize) -> Metrics {
        let (mean_ns, excess_ns, n) = (self.mean_ns(ranks), self.excess_ns(ranks), ranks as f64);
        let has_load = self.max_ns > 0;
        Metrics {
            percent_imbalance: has_load.then(|| excess_ns / mean_ns),
            imbalance_percentage: (has_load && ranks > 1)
                .then(|| excess_ns / to_s(self.max_ns) / 1e9 * n / (n - 1.0)),
            imbalance_time_s: excess_ns / 1e9,
            std_dev_s: (ranks > 1).then(|| (self.scatter(ranks) / (n - 1.0)).sqrt() / 1e9),
            norm_s: mean_ns / 1e9,
            heaviest_rank: has_load.then_some(self.heaviest.0),
        }
    }
}

/// One rank's load in one part of the program.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct RankTotal {
    pub rank: Rank,
    pub count: u64,
    pub in_loop_ns: u64,
    pub outside_ns: u64,
}

impl RankTotal {
    pub fn load_ns(&self) -> u64 {
        self.in_loop_ns + self.outside_ns
    }
}

/// One part of the program, over all ranks.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Series {
    /// By group of iterations. It ends with the last that has a load.
    pub slots: Vec<Loads>,
    /// Of the ranks that enter it.
    pub totals: Vec<RankTotal>,
}

impl Series {
    pub fn merge(&mut self, other: Self) {
        self.slots.resize(self.slots.len().max(other.slots.len()), Loads::default());
        self.slots.iter_mut().zip(&other.slots).for_each(|(own, other)| own.merge(other));
        self.totals.extend(other.totals);
        self.totals.sort_by_key(|total| total.rank);
    }

    /// The sum of the slots' imbalance times.
    pub fn lost_in_loop_s(&self) -> f64 {
        self.slots.iter().map(|loads| loads.excess_ns(self.totals.len())).sum::<f64>() / 1e9
    }

    pub fn loads_of(&self, load_ns: impl Fn(&RankTotal) -> u64) -> Loads {
        let mut loads = Loads::default();
        self.totals.iter().for_each(|total| loads.add(total.rank, load_ns(total), 0));
        loads
    }
}

/// One rank on its way through a [`Series`].
#[derive(Clone, Copy, Default)]
pub(super) struct Track {
    pub count: u64,
    slot: usize,
    load_ns: u64,
    before_ns: u64,
    in_loop_ns: u64,
    outside_ns: u64,
}

impl Track {
    /// Slots come in order, and `None` is outside the loop.
    #[inline]
    pub fn add(&mut self, series: &mut Series, rank: Rank, slot: Option<usize>, load_ns: u64) {
        let Some(slot) = slot else { return self.outside_ns += load_ns };
        if slot != self.slot {
            self.end_slot(series, rank);
            self.slot = slot;
        }
        self.load_ns += load_ns;
    }

    #[inline]
    fn end_slot(&mut self, series: &mut Series, rank: Rank) {
        if self.load_ns > 0 {
            if series.slots.len() <= self.slot {
                series.slots.resize(self.slot + 1, Loads::default());
            }
            series.slots[self.slot].add(rank, self.load_ns, self.before_ns);
        }
        self.in_loop_ns += self.load_ns;
        self.before_ns = std::mem::take(&mut self.load_ns);
    }

    pub fn finish(mut self, series: &mut Series, rank: Rank) {
        self.end_slot(series, rank);
        let Self { count, in_loop_ns, outside_ns, .. } = self;
        if count > 0 || in_loop_ns + outside_ns > 0 {
            series.totals.push(RankTotal { rank, count, in_loop_ns, outside_ns });
        }
    }
}
