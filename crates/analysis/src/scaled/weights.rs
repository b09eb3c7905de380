//! For how much time each kept call stands. What is measured in a code's kept calls is multiplied up
//! to that code's exact time on its rank, unless the others took much longer than those. Then the
//! rest is *unsampled*: delays so rare that the sample holds none.

use std::ops::Range;

use rankle_trace::{Detail, Rank};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::codes::CodeId;
use crate::steps::{Step, part_within};
use crate::tally::add;

/// Calls outside the fair sample weigh so little that they count only where a code has no others.
pub(super) const UNUSUAL_WEIGHT: f64 = 1e-6;
/// By chance, the summed calls can take up to so many times as long as the sample says.
const MAX_STRETCH: f64 = 1.25;

/// By how much a sample is stretched, where the truth is `ratio` times what it says. Beyond chance,
/// all of the excess has another cause.
pub(super) fn stretch(ratio: f64) -> f64 {
    ratio.min((2.0 * MAX_STRETCH - ratio).max(1.0))
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Amount {
    calls: u64,
    /// Before the calls, and in them.
    times_ns: [u64; 2],
}

/// One code's calls on one rank.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Amounts {
    sampled: Amount,
    /// Whole, but no part of the fair sample.
    unusual: Amount,
    rest: Amount,
}

impl Amounts {
    /// For how many others a sampled call stands, and the time that none stands for.
    fn multiple_and_unsampled_ns(&self, side: usize) -> (f64, u64) {
        let kept = |of: &dyn Fn(&Amount) -> u64| {
            (of(&self.sampled) as f64 + UNUSUAL_WEIGHT * of(&self.unusual) as f64)
                .max(UNUSUAL_WEIGHT)
        };
        let (kept_ns, rest_ns) = (kept(&|it| it.times_ns[side]), self.rest.times_ns[side] as f64);
        let by_count = self.rest.calls as f64 / kept(&|it| it.calls);
        let multiple = by_count * stretch(rest_ns / (by_count * kept_ns).max(UNUSUAL_WEIGHT));
        (multiple, (rest_ns - multiple * kept_ns) as u64)
    }

    /// By how much its unusual calls took longer than the sampled ones.
    fn excess_ns(&self, side: usize) -> u64 {
        let usual_ns = self.sampled.times_ns[side].checked_div(self.sampled.calls);
        let expected_ns = usual_ns.map_or(u64::MAX, |it| it.saturating_mul(self.unusual.calls));
        self.unusual.times_ns[side].saturating_sub(expected_ns)
    }

    fn weight(&self, side: usize, is_sampled: bool) -> f64 {
        1.0 + self.multiple_and_unsampled_ns(side).0 * if is_sampled { 1.0 } else { UNUSUAL_WEIGHT }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RankWeights {
    by_code: FxHashMap<CodeId, Amounts>,
    sampled_ns: Vec<Range<u64>>,
}

/// Follows one rank's steps.
#[derive(Default)]
pub(crate) struct Weigher {
    pub weights: RankWeights,
    was_sampled: bool,
}

impl Weigher {
    pub fn observe(&mut self, step: &Step, span: &Range<u64>) {
        let (call, RankWeights { by_code, sampled_ns }) = (step.call, &mut self.weights);
        let amounts = by_code.entry(step.meaning.code).or_default();
        let Amount { calls, times_ns: [before_ns, inside_ns] } = match call.detail {
            Detail::Sampled => &mut amounts.sampled,
            Detail::Full => &mut amounts.unusual,
            _ => &mut amounts.rest,
        };
        add(calls, part_within(call.count, &step.call_time(), span));
        add(before_ns, part_within(step.burst_ns, &step.burst_time(), span));
        add(inside_ns, part_within(call.busy_ns, &step.call_time(), span));
        let is_sampled = call.detail == Detail::Sampled;
        match sampled_ns.last_mut() {
            _ if !is_sampled => {}
            Some(last) if self.was_sampled => last.end = last.end.max(call.end_ns),
            _ => sampled_ns.push(call.start_ns..call.end_ns),
        }
        self.was_sampled = is_sampled;
    }
}

impl RankWeights {
    /// Of the computation before a step, and of its call.
    pub fn of_step(&self, step: &Step) -> [f64; 2] {
        let amounts = self.by_code.get(&step.meaning.code).filter(|_| step.call.detail.is_whole());
        let is_sampled = step.call.detail == Detail::Sampled;
        amounts.map_or([0.0; 2], |it| [0, 1].map(|side| it.weight(side, is_sampled)))
    }

    fn unsampled_ns(&self) -> impl Iterator<Item = (CodeId, [u64; 2])> {
        let of_both = |it: &Amounts| [0, 1].map(|side| it.multiple_and_unsampled_ns(side).1);
        self.by_code.iter().map(move |(&code, it)| (code, of_both(it)))
    }
}

/// The time that no sample stands for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Unsampled {
    /// On the rank that has most. The run has lost about so much.
    pub most_ns: u64,
    /// Over all ranks: in computation, and in calls.
    pub sums_ns: [u64; 2],
}

impl Unsampled {
    /// The parts of the two sums that lie on the critical path. Computation comes first, since rare
    /// delays seldom overlap.
    pub fn shares_on_path(&self) -> [f64; 2] {
        let work_ns = self.sums_ns[0].min(self.most_ns);
        let on_path_ns = [work_ns, self.most_ns - work_ns];
        [0, 1].map(|side| on_path_ns[side] as f64 / self.sums_ns[side].max(1) as f64)
    }

    /// What the mean one of so many ranks waits for the others' computation.
    pub fn lost_ns(&self, ranks: usize) -> u64 {
        self.sums_ns[0].min(self.most_ns).saturating_sub(self.sums_ns[0] / ranks.max(1) as u64)
    }
}

/// By rank. There are none for a trace that is not scaled.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Weights(pub FxHashMap<Rank, RankWeights>);

impl Weights {
    /// Of a wait in the call that ends then.
    #[inline]
    pub fn of_wait(&self, rank: Rank, code: CodeId, end_ns: u64) -> Option<f64> {
        let own = self.0.get(&rank)?;
        let sampled = own.sampled_ns.get(own.sampled_ns.partition_point(|it| it.end < end_ns));
        Some(own.by_code.get(&code)?.weight(1, sampled.is_some_and(|it| it.start < end_ns)))
    }

    /// Before each code's calls, and in them.
    pub fn unsampled_ns(&self) -> impl Iterator<Item = (Rank, CodeId, [u64; 2])> {
        let ranks = self.0.iter();
        ranks.flat_map(|(&rank, own)| own.unsampled_ns().map(move |(code, ns)| (rank, code, ns)))
    }

    pub fn unsampled(&self) -> Unsampled {
        self.sum(|it, side| it.multiple_and_unsampled_ns(side).1)
    }

    /// The same, with the delays that were kept for being slow.
    pub fn outside_sample(&self) -> Unsampled {
        self.sum(|it, side| it.multiple_and_unsampled_ns(side).1.saturating_add(it.excess_ns(side)))
    }

    fn sum(&self, time_ns: impl Fn(&Amounts, usize) -> u64) -> Unsampled {
        let mut all = Unsampled::default();
        for own in self.0.values() {
            let mut own_ns = 0;
            for (amounts, side) in own.by_code.values().flat_map(|it| [(it, 0), (it, 1)]) {
                add(&mut own_ns, time_ns(amounts, side));
                add(&mut all.sums_ns[side], time_ns(amounts, side));
            }
            all.most_ns = all.most_ns.max(own_ns);
        }
        all
    }
}
