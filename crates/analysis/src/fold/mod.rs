//! Folding: fine detail from coarse samples, by laying many instances of a region over each other.
//!
//! One pass over each thread (`gather`) places its samples in their bursts and named regions. Those
//! that are alike (`clusters`) become a `region`: its stacks are completed (`rebuild`), cut into
//! `phases` by their code, and its counters are fitted (`rates`).

mod clusters;
mod compare;
mod curve;
mod gather;
mod gauges;
mod nesting;
mod phases;
mod profile;
mod rates;
mod rebuild;
mod region;
mod stacks;
mod teams;
mod thread;

use rankle_trace::Trace;

use crate::codes::Codes;
use crate::crew::{Alone, Crew};
use crate::figures::{Figures, Fold, SCHEMA};
use crate::steps::Subject;
use crate::units::{count, percent};
use crate::window::{Spans, WindowChoice};
use compare::{Group, Groups};
use gather::Gathered;
use region::Folder;
use stacks::Stacks;

/// Above this part of the samples, losing them may distort the figures.
const NOTABLE_LOSS: f64 = 0.1;

/// What to fold.
#[derive(Clone, Debug, Default)]
pub struct FoldOptions {
    /// The part of the run.
    pub window: WindowChoice,
    /// Uses only so many innermost frames of each sample.
    pub stack_depth: Option<usize>,
    /// Only the named regions of these names, if there are any.
    pub regions: Vec<String>,
}

/// Why there is nothing to fold.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NoFold {
    /// Nothing was sampled.
    #[error("the trace has no samples")]
    NoSamples,
    /// The trace has no region of a name that was asked for. It has the others.
    #[error("the trace has no region called \"{0}\"")]
    NoSuchRegion(String, Vec<String>),
}

/// Folds a trace's samples. `progress` hears the part done.
pub fn fold(
    trace: &Trace,
    options: &FoldOptions,
    progress: impl FnMut(f64),
) -> Result<Fold, NoFold> {
    let (codes, spans) = (&Codes::new(trace), &Spans::new(trace, options.window, &[]));
    let subject = Subject { trace, codes, spans, crew: Crew::new(&Alone) };
    let named = codes.ids().filter(|&code| codes.is_region(code));
    let named = Vec::from_iter(named.map(|code| codes.code(code).call));
    if let Some(unknown) = options.regions.iter().find(|name| !named.contains(name)) {
        return Err(NoFold::NoSuchRegion(unknown.clone(), named));
    }
    if trace.frames().is_empty() {
        return Err(NoFold::NoSamples);
    }
    let groups = Groups::by_load(&compare::useful_s(subject));
    let gathered = Gathered::of(subject, &groups, progress);
    if gathered.stacks.is_empty() {
        return Err(NoFold::NoSamples);
    }
    let stacks = Stacks::new(trace, &gathered.stacks, options.stack_depth);
    let mut fold = assemble(subject, (&gathered, &stacks), &groups, &options.regions);
    fold.warnings.splice(0..0, trace.warnings().iter().cloned().chain(loss(trace, fold.samples)));
    fold.warnings.extend(gathered.has_met_damage.then(|| DAMAGE.into()));
    let thinned = trace
        .sampling()
        .kept_share
        .map(|share| format!("{} of the samples were kept, at random.", percent(share)));
    let estimates = "Each region's instances and time are estimated from its samples.";
    fold.notes.splice(0..0, crate::scaled::notes(trace, estimates).into_iter().chain(thinned));
    Ok(fold)
}

pub(crate) const DAMAGE: &str = "Some samples are damaged or missing.";

/// A warning, if many samples are lost.
pub(crate) fn loss(trace: &Trace, samples: u64) -> Option<String> {
    let lost = trace.sampling().lost;
    let share = lost as f64 / lost.saturating_add(samples) as f64;
    (lost >= 100 && share > NOTABLE_LOSS).then(|| {
        format!(
            "{} samples ({}) are lost. Sample at a lower rate, raise `ulimit -l`, or set \
             RANKLE_HARDWARE_COUNTERS=off if another tool uses those.",
            count(lost),
            percent(share)
        )
    })
}

/// Gives the page its folding, and the findings of imbalance the code that holds the extra time.
/// `cuts` are the times at which the groups of iterations begin, and the last one ends.
pub(crate) fn explain(subject: Subject, cuts: &[(u64, Option<usize>)], figures: &mut Figures) {
    if figures.samples.count == 0 {
        return;
    }
    let mut groups = Groups::by_load(&figures.load.useful_s);
    groups.blame(figures, cuts);
    let gathered = Gathered::of(subject, &groups, |_| {});
    let stacks = Stacks::new(subject.trace, &gathered.stacks, None);
    figures.charts.fold = Some(assemble(subject, (&gathered, &stacks), &groups, &[]));
    compare::explain_load(&mut figures.findings, (&gathered, &stacks), &groups);
    teams::explain(subject, figures);
}

fn assemble(
    subject: Subject,
    (gathered, stacks): (&Gathered, &Stacks),
    groups: &Groups,
    only: &[String],
) -> Fold {
    let (trace, all) = (subject.trace, gathered.counts_of(Group::All));
    let counted = || stacks.seen.iter().map(|it| &it.frames[..]).zip(all.iter().copied());
    let mut fold = Fold {
        schema: SCHEMA,
        samples: all.iter().sum(),
        lost_samples: trace.origin().is_none().then_some(trace.sampling().lost),
        rate_hz: trace.sampling().rate_hz,
        routines: profile::routines(&stacks.frames, counted(), 100),
        comparison: compare::ranks((gathered, stacks), groups),
        ..Fold::default()
    };
    let callers = rebuild::Callers::of(&stacks.frames, stacks.seen.iter());
    Folder { subject, gathered, stacks, callers: &callers }.add_regions(&mut fold, only);
    let whole = Vec::from_iter(stacks.seen.iter().map(|it| callers.complete_if_sure(it)));
    let whole = || whole.iter().map(Vec::as_slice).zip(all.iter().copied());
    fold.charts.flames = profile::flames(&stacks.frames, whole());
    fold.charts.lines = profile::lines(&stacks.frames, whole(), 1000);
    fold.charts.source_lines = profile::excerpts(&trace.sampling().source_lines, &fold);
    fold
}
