//! Where heavy ranks spend the time that others do not.

use std::collections::BTreeMap;
use std::ops::Range;

use rankle_trace::{FrameId, Rank};
use rustc_hash::FxHashMap;

use super::gather::Gathered;
use super::stacks::{Frames, Stack, Stacks};
use crate::figures::{ComparedRoutine, Comparison, ExtraTime, Figures, Finding, Pattern, Place};
use crate::findings::LOAD_IMBALANCE;
use crate::steps::{Subject, part_within};
use crate::units::seconds;
use crate::workers::map_in_parallel;
use crate::{place, to_s};

const MAX_ROUTINES: usize = 50;
/// A routine is named if its extra time is so many standard errors, and this part of all there is.
const LEAST_ERRORS: f64 = 3.0;
const LEAST_SHARE: f64 = 0.2;
/// Chance leaves a rank with up to so much fewer samples than are due.
const JITTER: f64 = 0.08;
const NOT_SAMPLED: &str = "[not sampled]";

/// Whose samples are counted together.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Group {
    All,
    Heavy,
    Typical,
    /// Those who cause the imbalance, while they do.
    Blamed,
    /// The others at those times.
    Blameless,
}

pub(super) const GROUPS: usize = 5;

#[derive(Default)]
pub(super) struct Groups {
    /// The heavy rank and the typical one.
    pair: Option<[Rank; 2]>,
    /// By rank, in order.
    blamed: FxHashMap<Rank, Vec<Range<u64>>>,
    blame_time: Range<u64>,
    /// How many ranks are blamed at a time, and how many are not.
    sizes: [usize; 2],
}

/// Each rank's computation within the window.
pub(super) fn useful_s(subject: Subject) -> Vec<Option<f64>> {
    let ranks = Vec::from_iter((0..).map(Rank).zip(subject.trace.processes()));
    map_in_parallel(&ranks, usize::MAX, |&(rank, process)| {
        let (span, mut sum_ns) = (&subject.spans.by_rank[rank.index()], 0);
        process.as_ref()?;
        subject.walk(rank, |step| sum_ns += part_within(step.burst_ns, &step.burst_time(), span));
        Some(to_s(sum_ns))
    })
}

impl Groups {
    pub fn by_load(useful_s: &[Option<f64>]) -> Self {
        let mut loads = Vec::from_iter(
            (0..).map(Rank).zip(useful_s).filter_map(|(rank, it)| Some((rank, (*it)?))),
        );
        loads.sort_by(|a, b| a.1.total_cmp(&b.1));
        let pair = loads
            .pop()
            .zip(loads.get(loads.len() / 2))
            .map(|(heavy, typical)| [heavy.0, typical.0]);
        Self { pair, ..Self::default() }
    }

    /// Where the load moves, each iteration's heaviest rank is blamed, and else the finding's ranks.
    pub fn blame(&mut self, figures: &Figures, cuts: &[(u64, Option<usize>)]) {
        let Some(finding) = figures.findings.iter().find(|it| it.id == LOAD_IMBALANCE) else {
            return;
        };
        let (iterations, ranks) = (&figures.iterations, figures.ranks as usize);
        if let ([first, .., last], Some(Pattern::Moving)) = (cuts, iterations.course.pattern) {
            for pair in cuts.windows(2) {
                if let Some(rank) =
                    pair[0].1.and_then(|slot| *iterations.heaviest_rank.get(slot)?)
                {
                    self.blamed.entry(Rank(rank)).or_default().push(pair[0].0..pair[1].0);
                }
            }
            (self.blame_time, self.sizes) = (first.0..last.0, [1, ranks - 1]);
        } else {
            let always = 0..u64::MAX;
            let heavy =
                finding.ranks.iter().take(if finding.ranks.len() < ranks { ranks } else { 1 });
            self.blamed = heavy.map(|&rank| (Rank(rank), vec![always.clone()])).collect();
            (self.blame_time, self.sizes) =
                (always, [self.blamed.len(), ranks - self.blamed.len()]);
        }
    }

    #[inline]
    pub fn of(&self, rank: Rank, time_ns: u64) -> impl Iterator<Item = Group> + use<> {
        let in_pair = self.pair.and_then(|[heavy, typical]| {
            (rank == heavy).then_some(Group::Heavy).or((rank == typical).then_some(Group::Typical))
        });
        let blame = self.blame_time.contains(&time_ns).then(|| {
            let times = self.blamed.get(&rank).map_or(&[][..], Vec::as_slice);
            let next = times.get(times.partition_point(|it| it.end <= time_ns));
            if next.is_some_and(|it| it.contains(&time_ns)) {
                Group::Blamed
            } else {
                Group::Blameless
            }
        });
        [Some(Group::All), in_pair, blame].into_iter().flatten()
    }
}

/// One side of a comparison.
pub(super) struct Side {
    /// By stack.
    pub counts: Vec<u64>,
    pub sample_s: f64,
    pub unsampled_s: f64,
}

/// The means of two groups, each of so many ranks. A group's computation is shared out among its
/// samples, unless they are too few for that: then it was asleep, in the kernel or without a core.
fn sides(
    gathered: &Gathered,
    groups: [(Group, usize); 2],
    due_s: Option<f64>,
) -> Option<[Side; 2]> {
    let counts = groups.map(|(group, _)| gathered.counts_of(group));
    let samples = counts.each_ref().map(|counts| counts.iter().sum::<u64>() as f64);
    let useful_s = groups.map(|(group, _)| to_s(gathered.useful_ns[group as usize]));
    // A side that has computed for long without a sample may not have been sampled.
    let is_known = |at: usize| groups[at].1 > 0 && (samples[at] > 0.0 || useful_s[at] < 0.01);
    (is_known(0) && is_known(1)).then_some(())?;
    let own_s = [0, 1].map(|at| useful_s[at] / samples[at]);
    let due_s = due_s.unwrap_or(own_s[0].min(own_s[1]));
    due_s.is_finite().then_some(())?;
    let [first, second] = counts;
    Some([(0, first), (1, second)].map(|(at, counts)| {
        let sample_s = if own_s[at] <= due_s * (1.0 + JITTER) { own_s[at] } else { due_s };
        let (unsampled_s, ranks) = (useful_s[at] - samples[at] * sample_s, groups[at].1 as f64);
        Side { counts, sample_s: sample_s / ranks, unsampled_s: unsampled_s / ranks }
    }))
}

/// The largest excess of the first side first. Time in code without lines counts for its caller,
/// if that has any.
pub(super) fn routines(
    frames: &Frames,
    stacks: &[Stack],
    sides: &[Side; 2],
) -> Vec<ComparedRoutine> {
    let mut by_frame: BTreeMap<_, [u64; 2]> = BTreeMap::new();
    for (at, Stack { frames: stack, .. }) in stacks.iter().enumerate() {
        let with_line = stack.iter().rfind(|&&frame| frames.line(frame).is_some());
        let (frame, counts) = (
            *with_line.unwrap_or(&stack[stack.len() - 1]),
            sides.each_ref().map(|it| it.counts[at]),
        );
        if counts != [0, 0] {
            let sums = by_frame.entry((frames.routine(frame), frame.0)).or_default();
            *sums = [sums[0] + counts[0], sums[1] + counts[1]];
        }
    }
    let times_s = |counts: [u64; 2]| [0, 1].map(|side| counts[side] as f64 * sides[side].sample_s);
    let excess_s = |counts| times_s(counts)[0] - times_s(counts)[1];
    let by_frame = Vec::from_iter(by_frame);
    let mut all = Vec::from_iter(by_frame.chunk_by(|a, b| a.0.0 == b.0.0).filter_map(|own| {
        let frame = FrameId(own.iter().max_by(|a, b| excess_s(a.1).total_cmp(&excess_s(b.1)))?.0.1);
        let [heavy_s, typical_s] =
            times_s([0, 1].map(|side| own.iter().map(|it| it.1[side]).sum()));
        let error_s = (heavy_s * sides[0].sample_s + typical_s * sides[1].sample_s).sqrt();
        let (function, source) = (frames.name(frame).into(), frames.source(frame));
        Some(ComparedRoutine { function, source, heavy_s, typical_s, error_s })
    }));
    let [heavy_s, typical_s] = sides.each_ref().map(|it| it.unsampled_s);
    all.extend((heavy_s.max(typical_s) > 1e-6).then(|| {
        let error_s = JITTER / LEAST_ERRORS * all.iter().map(|it| it.heavy_s).sum::<f64>();
        ComparedRoutine { function: NOT_SAMPLED.into(), source: None, heavy_s, typical_s, error_s }
    }));
    all.sort_by(|a, b| (b.heavy_s - b.typical_s).total_cmp(&(a.heavy_s - a.typical_s)));
    all
}

pub(super) fn ranks(
    (gathered, stacks): (&Gathered, &Stacks),
    groups: &Groups,
) -> Option<Comparison> {
    let [heavy, typical] = groups.pair?;
    let sides = sides(gathered, [(Group::Heavy, 1), (Group::Typical, 1)], gathered.sample_s)?;
    let mut routines = routines(&stacks.frames, &stacks.seen, &sides);
    let mut sizes_s = Vec::from_iter(routines.iter().map(|it| it.heavy_s.max(it.typical_s)));
    sizes_s.sort_by(|a, b| b.total_cmp(a));
    routines.retain(|it| {
        sizes_s.get(MAX_ROUTINES).is_none_or(|&least_s| it.heavy_s.max(it.typical_s) > least_s)
    });
    (!routines.is_empty()).then_some(Comparison {
        heavy_rank: heavy.0,
        typical_rank: typical.0,
        routines,
    })
}

pub(super) fn explain_load(
    findings: &mut [Finding],
    (gathered, stacks): (&Gathered, &Stacks),
    groups: &Groups,
) -> Option<()> {
    let finding = findings.iter_mut().find(|it| it.id == LOAD_IMBALANCE)?;
    let [blamed, others] = groups.sizes;
    let sides =
        sides(gathered, [(Group::Blamed, blamed), (Group::Blameless, others)], gathered.sample_s)?;
    name_extra_time(finding, routines(&stacks.frames, &stacks.seen, &sides), "rank")
}

/// Names the first routine, if the samples leave no doubt.
pub(super) fn name_extra_time(
    finding: &mut Finding,
    routines: Vec<ComparedRoutine>,
    who: &str,
) -> Option<()> {
    let excess_s = |it: &ComparedRoutine| (it.heavy_s - it.typical_s).max(0.0);
    let all_s: f64 = routines.iter().map(excess_s).sum();
    let worst = routines.into_iter().next()?;
    let time_s = excess_s(&worst);
    (time_s > LEAST_ERRORS * worst.error_s && time_s >= LEAST_SHARE * all_s).then_some(())?;
    let ComparedRoutine { function, source, .. } = worst;
    if function == NOT_SAMPLED {
        finding.evidence.push(format!(
            "The most extra time, about {}, has no samples: a heavy {who} is asleep, in the kernel or without a core.",
            seconds(time_s)
        ));
        return None;
    }
    let at = place::in_words(&Place { source: source.clone(), ..Place::default() });
    finding.evidence.push(format!(
        "Samples find the most extra time in {function}{at}: about {} more on a heavy {who} than on the others.",
        seconds(time_s)
    ));
    finding.extra_time = Some(ExtraTime { function, source, time_s });
    Some(())
}
