//! The imbalance that lasts for a stretch of iterations.
//!
//! A rank's load in a stretch is its median, which rare long delays do not move. The stretch's even
//! iterations name the heaviest rank and its odd ones measure it, and the other way round. So a rank
//! that is the heaviest by chance adds nothing on average.

use std::cmp::Reverse;

use rankle_trace::Rank;

use super::loads::Group;

const MAX_STRETCHES: usize = 40;
const MIN_STRETCH_GROUPS: usize = 10;

#[derive(Clone, Copy, Default)]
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

    /// Summed over the iterations. By chance it can be below 0.
    pub fn lasting_s(&self, ranks: usize) -> f64 {
        let excess_ns = |half: &Half| {
            half.named
                .map_or(0.0, |(.., load_ns)| load_ns as f64 - half.sum_ns as f64 / ranks as f64)
        };
        let sum_ns: f64 = self.stretches.iter().flatten().map(excess_ns).sum();
        sum_ns / 1e9 * self.groups as f64 / (2 * self.stretches.len()).max(1) as f64
    }
}
