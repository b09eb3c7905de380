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

use crate::figures::{Figures, Scaled};
use crate::to_s;
use crate::units::{count, percent};
pub(crate) use sampled::refine_course;
pub(crate) use weights::{RankWeights, Unsampled, Weigher, Weights};

/// If no sample stands for more of the run than this, the user is warned.
const NOTABLE_UNSAMPLED_SHARE: f64 = 0.1;
const MAX_UNEXPLAINED_SHARE: f64 = 0.05;

/// The keys of the report that are estimated.
const ESTIMATED: [&str; 11] = [
    "efficiency.serialisation",
    "efficiency.transfer",
    "efficiency.openmp_load_balance",
    "efficiency.openmp_scheduling",
    "iterations",
    "imbalance",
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
        unsampled_s: None,
        estimated: ESTIMATED.map(String::from).into(),
    })
}

pub(crate) fn unsampled_warning(unsampled_ns: f64, run_ns: f64) -> Option<String> {
    (unsampled_ns > NOTABLE_UNSAMPLED_SHARE * run_ns).then(|| {
        format!(
            "The iterations that were kept do not account for {} of the run time, as when delays are long and rare. What is estimated is rough, and gains leave those delays as they are. Record a part of the run in full, with --window, to see them.",
            percent((unsampled_ns / run_ns).min(1.0))
        )
    })
}

pub(crate) fn add_unsampled(Unsampled { most_ns, .. }: Unsampled, figures: &mut Figures) {
    let Some(scaled) = &mut figures.scaled else { return };
    scaled.unsampled_s = Some(to_s(most_ns));
    figures.warnings.extend(unsampled_warning(most_ns as f64, figures.window.duration_s * 1e9));
}

/// A rare delay that no rank's computation explains may be a wait or a transfer.
pub(crate) fn clear_split(Unsampled { most_ns, sums_ns }: Unsampled, figures: &mut Figures) {
    let unexplained_s = to_s(most_ns.saturating_sub(sums_ns[0]));
    if unexplained_s > MAX_UNEXPLAINED_SHARE * figures.window.duration_s {
        let efficiency = &mut figures.efficiency;
        let split = efficiency.serialisation.take().zip(efficiency.transfer.take());
        figures.notes.extend(split.map(|_| {
            "Rare delays within MPI calls were not kept, so the loss in communication is not split into serialisation and transfer.".into()
        }));
    }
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
