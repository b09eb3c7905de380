//! For how much time each kept call stands. What is measured in a code's kept calls is multiplied up
//! to that code's exact time on its rank.

use std::ops::Range;

use rankle_trace::{Detail, Rank};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::codes::CodeId;
use crate::steps::{Step, part_within};

/// Calls outside the fair sample weigh so little that they count only where a code has no others.
pub(super) const UNUSUAL_WEIGHT: f64 = 1e-6;

/// A code's time: in the fair sample, in other whole calls, and in the rest.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Times([u64; 3]);

impl Times {
    fn weight(self, is_sampled: bool) -> f64 {
        let [sampled_ns, unusual_ns, rest_ns] = self.0.map(|it| it as f64);
        let own = if is_sampled { 1.0 } else { UNUSUAL_WEIGHT };
        1.0 + own * rest_ns / (sampled_ns + UNUSUAL_WEIGHT * unusual_ns).max(UNUSUAL_WEIGHT)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct RankWeights {
    /// Before the calls, and in them.
    by_code: FxHashMap<CodeId, [Times; 2]>,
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
        let kind = match call.detail {
            Detail::Sampled => 0,
            Detail::Full => 1,
            _ => 2,
        };
        let [before, inside] = by_code.entry(step.meaning.code).or_default();
        before.0[kind] += part_within(step.burst_ns, &step.burst_time(), span);
        inside.0[kind] =
            inside.0[kind].saturating_add(part_within(call.busy_ns, &step.call_time(), span));
        match (kind, sampled_ns.last_mut()) {
            (0, Some(last)) if self.was_sampled => last.end = last.end.max(call.end_ns),
            (0, _) => sampled_ns.push(call.start_ns..call.end_ns),
            _ => {}
        }
        self.was_sampled = kind == 0;
    }
}

impl RankWeights {
    /// Of the computation before a step, and of its call.
    pub fn of_step(&self, step: &Step) -> [f64; 2] {
        let times = self.by_code.get(&step.meaning.code).filter(|_| step.call.detail.is_whole());
        times.map_or([0.0; 2], |it| it.map(|it| it.weight(step.call.detail == Detail::Sampled)))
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
        Some(own.by_code.get(&code)?[1].weight(sampled.is_some_and(|it| it.start < end_ns)))
    }
}
