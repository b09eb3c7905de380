//! Where the busiest thread of an uneven parallel region spends the time that the others do not.

use std::ops::Range;

use rankle_trace::{Rank, SiteKind};
use rustc_hash::FxHashMap;

use super::compare::{self, Side};
use super::stacks::{Frames, Stack};
use crate::codes::Role;
use crate::figures::{Figures, Place};
use crate::findings::OPENMP_IMBALANCE;
use crate::steps::Subject;

/// Later runs of the region are left out.
const MAX_RUNS: usize = 1 << 20;
/// The starts of the names of the runtimes' functions, in which threads wait.
const RUNTIMES: [&str; 7] =
    ["libgomp", "gomp_", "GOMP_", "libomp", "libiomp", "__kmp", "sched_yield"];

/// Looks at the rank that computes most.
pub(super) fn explain(subject: Subject, figures: &mut Figures) -> Option<()> {
    let finding = figures.findings.iter_mut().find(|it| it.id == OPENMP_IMBALANCE)?;
    let (trace, rank) = (subject.trace, Rank(figures.load.heaviest.as_ref()?.rank));
    let (frames, runs) = (Frames::new(trace), runs_of(subject, rank, &finding.place));
    let mut by_stack: FxHashMap<Stack, Vec<u64>> = FxHashMap::default();
    let mut totals = vec![0_u64; trace.threads(rank) as usize];
    for thread in 0..totals.len() {
        let mut readings = trace.readings(rank, thread as u32);
        while let Some(reading) = readings.advance() {
            let run = runs.get(runs.partition_point(|run| run.end <= reading.time_ns));
            let is_work = |&frame| !RUNTIMES.iter().any(|it| frames.name(frame).starts_with(it));
            if run.is_some_and(|it| it.contains(&reading.time_ns))
                && reading.stack.first().is_some_and(is_work)
            {
                let counts = by_stack.entry(frames.stack(&reading.stack, usize::MAX));
                counts.or_insert_with(|| vec![0; totals.len()])[thread] += 1;
                totals[thread] += 1;
            }
        }
    }
    let busiest = (0..totals.len()).max_by_key(|&thread| totals[thread])?;
    let (stacks, counts): (Vec<_>, Vec<_>) = by_stack.into_iter().unzip();
    let (sample_s, others) = (
        trace.sampling().sample_s().filter(|_| trace.scaling().is_none())?,
        figures.openmp.as_ref()?.threads.checked_sub(1)?,
    );
    let of_others = counts.iter().map(|it| it.iter().sum::<u64>() - it[busiest]);
    let sides = [
        Side { counts: counts.iter().map(|it| it[busiest]).collect(), sample_s, unsampled_s: 0.0 },
        Side {
            counts: of_others.collect(),
            sample_s: sample_s / f64::from(others.max(1)),
            unsampled_s: 0.0,
        },
    ];
    compare::name_extra_time(finding, compare::routines(&frames, &stacks, &sides), "thread")
}

/// When the parallel region at this place ran.
fn runs_of(subject: Subject, rank: Rank, place: &Place) -> Vec<Range<u64>> {
    let (mut runs, mut start_ns) = (Vec::new(), None);
    subject.walk(rank, |step| match step.meaning.role {
        Role::Mark(SiteKind::ParallelBegin) => {
            let is_it = subject.codes.all[step.meaning.code.index()].place == *place;
            let is_within = subject.spans.by_rank[rank.index()].contains(&step.call.start_ns);
            start_ns = (is_it && is_within && runs.len() < MAX_RUNS).then_some(step.call.start_ns);
        }
        Role::Mark(SiteKind::ParallelEnd) => {
            runs.extend(start_ns.take().map(|it| it..step.call.end_ns))
        }
        _ => {}
    });
    runs
}
