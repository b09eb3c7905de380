//! The verdict and the gate, in words.

use super::{
    BadRuns, Change, Diff, Effect, EffectKind, Gate, Judged, NamedRun, Outcome, Presence, Verdict,
};
use crate::place::code_in_words;
use crate::units::{percent, seconds, signed_percent};

/// A cause is named in the summary if it makes this part of the change.
const LEADING_SHARE: f64 = 0.1;
/// An interval that reaches beyond this part of BEFORE is no sign that nothing changed.
const WIDE_SHARE: f64 = 0.1;

fn judged(diff: &Diff) -> &Change {
    match diff.judged {
        Judged::RunTime => &diff.run_time_s,
        Judged::IterationTime => &diff.iteration_time_s,
    }
}

fn unsound(runs: &[NamedRun]) -> Option<&NamedRun> {
    runs.iter().find(|run| !run.figures.complete || run.failure.is_some())
}

fn fate(NamedRun { name, figures, failure }: &NamedRun) -> String {
    match failure {
        _ if !figures.last_calls.is_empty() => format!("{name} did not finish"),
        Some(status) => format!("the command of {name} ended with status {status}"),
        None => format!("the recording of {name} is incomplete"),
    }
}

pub(super) fn judge(
    diff: &Diff,
    before: &[NamedRun],
    after: &[NamedRun],
) -> (Verdict, Vec<String>) {
    let unknown = |why: &str| (Verdict::Unknown, vec![format!("There is no verdict: {why}.")]);
    if let Some(run) = unsound(after).or(unsound(before)) {
        return unknown(&fate(run));
    }
    let change = judged(diff);
    let Some((relative, interval)) = change.relative.zip(change.relative_interval) else {
        return unknown("the window leaves out part of a run, and a run has no iteration in it");
    };
    let is_wide = interval.iter().any(|end| end.abs() > WIDE_SHARE);
    let [low, high] = interval.map(signed_percent);
    let interval = format!("95% interval {low} to {high}");
    let what = if diff.judged == Judged::RunTime { "" } else { " per iteration" };
    let amount = percent(relative.abs());
    let (verdict, sentence) = match change.real() {
        0.0 => {
            let amount = signed_percent(relative);
            let lead =
                if is_wide { "Cannot tell a change from noise" } else { "No change beyond noise" };
            (Verdict::Noise, format!("{lead}: {amount}{what} ({interval})."))
        }
        ..0.0 => {
            let sentence = format!("AFTER is faster: {amount} less time{what} ({interval}).");
            (Verdict::Faster, sentence)
        }
        _ => (Verdict::Slower, format!("AFTER is slower: {amount} more time{what} ({interval}).")),
    };
    let doubt = "The runs are too noisy to rule out a large change. Record more repeats, on a quiet machine.";
    let doubt = (verdict == Verdict::Noise && is_wide).then(|| doubt.to_owned());
    (verdict, [sentence].into_iter().chain(doubt).chain(explanation(diff)).collect())
}

/// The largest cause and the largest symptom that go the way of the run time.
fn explanation(diff: &Diff) -> Vec<String> {
    let change_s = diff.run_time_s.real();
    if change_s == 0.0 || diff.judged != Judged::RunTime {
        return Vec::new();
    }
    let leads = |time_s: &Change| time_s.real() / change_s >= LEADING_SHARE;
    let amount = |time_s: &Change| {
        let change_s = time_s.change.unwrap_or(0.0);
        format!("{} {}", seconds(change_s.abs()), if change_s > 0.0 { "more" } else { "less" })
    };
    // Computation that only went from one site to another causes nothing.
    let computes = [&diff.useful_s, &diff.imbalance_s]
        .iter()
        .any(|time_s| time_s.change.unwrap_or(0.0) / change_s >= LEADING_SHARE);
    let is_cause = |effect: &&Effect| match effect.kind {
        EffectKind::Computation | EffectKind::Region => {
            computes || effect.presence == Presence::Both
        }
        kind => kind != EffectKind::Waiting,
    };
    let leading = || diff.changes.iter().filter(|effect| leads(&effect.time_s));
    let describe = |effect: &Effect| {
        let (amount, site) = (amount(&effect.time_s), code_in_words(&effect.code));
        let whose = effect.whose();
        match effect.kind {
            EffectKind::Computation => format!("{amount} computation {whose} before {site}"),
            EffectKind::Region => format!("{amount} computation {whose} in the region {site}"),
            EffectKind::Mpi | EffectKind::FileIo => format!("{amount} time {whose} in {site}"),
            EffectKind::Waiting => format!("{amount} waiting {whose} in {site}"),
        }
    };
    let waiting = leading().find(|effect| effect.kind == EffectKind::Waiting).map(describe);
    if let (true, Some(old), Some(new)) = (
        diff.iterations.real() * change_s > 0.0 && diff.iteration_time_s.real() == 0.0,
        diff.iterations.before,
        diff.iterations.after,
    ) {
        return vec![format!(
            "Cause: {new:.0} iterations instead of {old:.0}. The time of each is within noise."
        )];
    }
    let mut sentences = Vec::new();
    match (leading().find(is_cause).map(describe), waiting) {
        (Some(cause), waiting) => {
            sentences.push(format!("Largest cause: {cause}."));
            sentences.extend(waiting.map(|waiting| format!("Symptom: {waiting}.")));
        }
        (None, Some(waiting)) if !computes => sentences
            .push(format!("The computation is much the same, so look at its order: {waiting}.")),
        (None, waiting) => {
            let is_suspect =
                |it: &&Effect| super::effects::is_suspect(&it.time_s, diff.run_time_s.real());
            sentences.push(
                match diff.changes.iter().filter(is_suspect).find(is_cause).map(describe) {
                    Some(cause) => {
                        format!("Likely cause, though within noise on its own: {cause}.")
                    }
                    None => "No call site stands out from the noise as the cause.".to_owned(),
                },
            );
            sentences.extend(waiting.map(|waiting| format!("Symptom: {waiting}.")));
        }
    }
    sentences
}

pub(super) fn gate(
    diff: &Diff,
    limit: f64,
    before: &[NamedRun],
    after: &[NamedRun],
) -> Result<Gate, BadRuns> {
    if let Some(run) = unsound(before) {
        return Err(BadRuns::NoBaseline(fate(run)));
    }
    if let Some(run) = unsound(after) {
        return Ok(Gate { limit, outcome: Outcome::Failed, reason: format!("{}.", fate(run)) });
    }
    let unit = if diff.judged == Judged::RunTime { "" } else { " per iteration" };
    let gate = hold(judged(diff), limit, unit).ok_or(BadRuns::NoIteration)?;
    if gate.outcome == Outcome::Failed || diff.iterations.before == diff.iterations.after {
        return Ok(gate);
    }
    // A run that does less of the work must not pass for that alone.
    Ok(match hold(&diff.iteration_time_s, limit, " per iteration") {
        Some(each) if each.outcome == Outcome::Failed => each,
        _ if gate.outcome == Outcome::Undecided => gate,
        Some(each) => each,
        None => {
            let reason = "only one side has a loop, so the work may differ.".to_owned();
            Gate { limit, outcome: Outcome::Undecided, reason }
        }
    })
}

/// Holds one figure against the limit, if both sides have it.
fn hold(change: &Change, limit: f64, unit: &str) -> Option<Gate> {
    let (relative, [_, high]) = change.relative.zip(change.relative_interval)?;
    // As it was given, without the digits that the division by 100 added.
    let allowed = format!("{}%", (limit * 1e8).round() / 1e6);
    // A slowdown of exactly the limit is not above it, however it was rounded.
    let is_above = |ratio: f64| ratio > limit + 1e-12;
    let (outcome, reason) = if change.real() > 0.0 && is_above(relative) {
        let amount = percent(relative);
        (Outcome::Failed, format!("{amount} slower{unit} is more than the limit of {allowed}."))
    } else if is_above(high) {
        let reason = format!(
            "the data are too noisy to decide. The slowdown could be up to {}{unit}, and the limit is {allowed}. Record more repeats.",
            percent(high)
        );
        (Outcome::Undecided, reason)
    } else {
        (Outcome::Passed, format!("the change is within the limit of {allowed}."))
    };
    Some(Gate { limit, outcome, reason })
}
