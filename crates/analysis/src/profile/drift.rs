//! The imbalance that lasts for a stretch of iterations.
//!
//! A rank's load in a stretch is its median, which rare long delays do not move. The stretch's even
//! iterations name the heaviest rank and its odd ones measure it, and the other way round. So a
//! rank that is the heaviest by chance adds nothing on average.

use std::cmp::Reverse;

use rankle_trace::Rank;
use serde::{Deserialize, Serialize};

use super::loads::Group;

const MAX_STRETCHES: usize = 40;
const MIN_STRETCH_GROUPS: usize = 10;
const MIN_STRETCHES: usize = 4;
const STANDARD_ERRORS: f64 = 3.0;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Half {
    sum_ns: u128,
    /// The heaviest rank of the other half: its load there, itself, and its load here.
    named: Option<(u64, Reverse<Rank>, u64)>,
}

impl Half {
    fn merge(&mut self, other: &Self) {
        (self.sum_ns, self.named) = (self.sum_ns + other.sum_ns, self.named.max(other.named));
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Drift {
    groups: usize,
    stretches: Vec<[Half; 2]>,
}

impl Drift {
    pub(super) fn new(groups: usize) -> Self {
        let stretches = (groups / MIN_STRETCH_GROUPS).min(MAX_STRETCHES);
        Self { groups, stretches: vec![Default::default(); stretches] }
    }

    pub(super) fn add(&mut self, rank: Rank, groups: &[Group]) {
        let (count, mut loads_ns) = (self.stretches.len(), Vec::new());
        for (at, halves) in self.stretches.iter_mut().enumerate() {
            let stretch = &groups[at * groups.len() / count..(at + 1) * groups.len() / count];
            let medians_ns = [0, 1].map(|first| {
                loads_ns.clear();
                loads_ns.extend(stretch[first..].iter().step_by(2).map(|group| group.load_ns));
                let middle = (loads_ns.len() - 1) / 2;
                *loads_ns.select_nth_unstable(middle).1
            });
            for (own, half) in halves.iter_mut().enumerate() {
                let named = Some((medians_ns[1 - own], Reverse(rank), medians_ns[own]));
                half.merge(&Half { sum_ns: medians_ns[own].into(), named });
            }
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let pairs = self.stretches.iter_mut().flatten().zip(other.stretches.iter().flatten());
        pairs.for_each(|(own, other)| own.merge(other));
    }

    /// Summed over the iterations, and 0 if chance could explain it.
    pub fn lasting_s(&self, ranks: usize) -> f64 {
        let excess_s = |half: &Half| {
            let mean_ns = half.sum_ns as f64 / ranks as f64;
            half.named.map_or(0.0, |(.., load_ns)| load_ns as f64 - mean_ns) / 1e9
        };
        let count = self.stretches.len() as f64;
        let excesses_s =
            self.stretches.iter().map(|[even, odd]| (excess_s(even) + excess_s(odd)) / 2.0);
        let mean_s = excesses_s.clone().sum::<f64>() / count;
        let variance = excesses_s.map(|it| (it - mean_s).powi(2)).sum::<f64>() / (count - 1.0);
        let is_clear = self.stretches.len() >= MIN_STRETCHES
            && mean_s > STANDARD_ERRORS * (variance / count).sqrt();
        if is_clear { mean_s * self.groups as f64 } else { 0.0 }
    }
}
