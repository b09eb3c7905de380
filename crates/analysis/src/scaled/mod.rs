//! What the analyses need for a scaled trace, in which most calls are only summed.
//!
//! Totals need nothing, since sums are calls too. `turns` tells iterations by counting, `weights`
//! lets the kept calls stand for the others in the waits and the critical path, `sampled` does so
//! for the imbalance within groups of iterations, and `extrapolation` for a replay.

pub(crate) mod extrapolation;
mod sampled;
pub(crate) mod turns;
mod weights;

use rankle_trace::Trace;

use crate::figures::Scaled;
use crate::units::{count, percent};
pub(crate) use sampled::refine_course;
pub(crate) use weights::{RankWeights, Weigher, Weights};

/// The keys of the report that are estimated.
const ESTIMATED: [&str; 11] = [
    "efficiency.serialisation",
    "efficiency.transfer",
    "efficiency.openmp_load_balance",
    "efficiency.openmp_scheduling",
    "iterations",
    "imbalance.*.course",
    "waits",
    "critical_path",
    "findings",
    "curves",
    "samples",
];

pub(crate) fn figures(trace: &Trace) -> Option<Scaled> {
    trace.scaling().map(|it| Scaled {
        kept_calls: it.kept_calls,
        summed_calls: it.summed_calls,
        estimated: ESTIMATED.map(String::from).into(),
    })
}

/// What a command must say of a scaled or paused trace. `estimates` follows its first sentence.
pub(crate) fn notes(trace: &Trace, estimates: &str) -> Vec<String> {
    let scaled = trace.scaling().map(|it| {
        let all = it.kept_calls.saturating_add(it.summed_calls);
        let share = percent(it.kept_calls as f64 / all as f64);
        format!(
            "The trace is scaled: {} of {} calls ({share}) are kept in full. {estimates}",
            count(it.kept_calls),
            count(all)
        )
    });
    let paused = trace.has_pauses().then(|| {
        "Recording was paused for part of the run. Its calls then are in no total, and that time is no part of the run time.".into()
    });
    scaled.into_iter().chain(paused).collect()
}
