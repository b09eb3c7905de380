//! Replays a scaled trace in two passes.
//!
//! The first replays each kept window from its recorded state, and learns by how much each rank's
//! time changes. It measures from one landmark to the next, and weighs that by how often the
//! landmark was only summed. The second changes the summed time by as much, so that what follows a
//! loop still meets the ranks as they would come. Summed time that the windows do not account for is
//! taken for delays in computation, and changes only as all computation does.

use std::ops::Range;

use rankle_trace::{Call, Detail, Rank, part_within};
use rustc_hash::FxHashMap;

use super::weights::{UNUSUAL_WEIGHT, stretch};
use crate::codes::{CodeId, Role};
use crate::steps::Subject;

/// Fewer fair visits of a landmark cannot stand for its others.
const MIN_VISITS: f64 = 3.0;

/// The most time of any rank that a replay has no sample of.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shortfall {
    /// Where most landmarks have no kept visit to stand for them.
    pub unmatched_ns: f64,
    /// Where they have, but those took less time than the others.
    pub delayed_ns: f64,
}

/// A time as recorded, and by lane what a replay adds to it.
#[derive(Default)]
struct Change {
    recorded_ns: f64,
    added_ns: Vec<f64>,
}

impl Change {
    fn add(&mut self, other: &Self, weight: f64) {
        self.recorded_ns += weight * other.recorded_ns;
        self.added_ns.resize(other.added_ns.len(), 0.0);
        self.added_ns.iter_mut().zip(&other.added_ns).for_each(|(sum, more)| *sum += weight * more);
    }
}

#[derive(Default)]
struct Landmark {
    change: Change,
    kept: f64,
    skipped: f64,
}

#[derive(Default)]
struct Learner {
    landmarks: FxHashMap<CodeId, Landmark>,
    /// The last landmark with its weight, while all since has been whole, and the change since.
    open: Option<(CodeId, f64)>,
    change: Change,
    /// The end of the last call: as recorded, and by lane.
    reached_ns: (u64, Vec<f64>),
    /// The time that is not replayed.
    skipped_ns: f64,
}

enum Pass {
    Learning(Vec<Learner>),
    /// By rank and lane, what the skipped time is multiplied by.
    Applying(Vec<Vec<f64>>),
}

pub(crate) struct Extrapolation<'a> {
    subject: Subject<'a>,
    lanes: usize,
    pass: Pass,
    /// The computation that is not replayed, over all ranks.
    work: Change,
    pub shortfall: Shortfall,
}

fn share_within(call: &Call, span: &Range<u64>) -> f64 {
    const WHOLE: u64 = 1 << 32;
    part_within(WHOLE, &call.time(), span) as f64 / WHOLE as f64
}

impl<'a> Extrapolation<'a> {
    /// `None` for a trace that needs none.
    pub fn new(subject: Subject<'a>, lanes: usize) -> Option<Self> {
        subject.trace.scaling()?;
        let learners = subject.trace.processes().iter().map(|_| Learner::default());
        let (pass, shortfall) = (Pass::Learning(learners.collect()), Shortfall::default());
        let work = Change { recorded_ns: 0.0, added_ns: vec![0.0; lanes] };
        Some(Self { subject, lanes, pass, work, shortfall })
    }

    /// Follows the other edits, which have turned `recorded_ns` into `work_ns`.
    pub fn edit(&mut self, rank: Rank, call: &Call, recorded_ns: f64, work_ns: &mut [f64]) {
        let own = match &mut self.pass {
            Pass::Applying(_) if call.detail.is_whole() => return,
            Pass::Applying(factors) => {
                let factors = work_ns.iter_mut().zip(&factors[rank.index()]);
                return factors.for_each(|(work_ns, factor)| *work_ns = recorded_ns * factor);
            }
            Pass::Learning(learners) => &mut learners[rank.index()],
        };
        let is_landmark = |role: Role| role.is_counted_landmark() || matches!(role, Role::Mark(_));
        let meaning = self.subject.codes.get(call.site);
        let landmark =
            meaning.filter(|it| call.count > 0 && is_landmark(it.role)).map(|it| it.code);
        let (share, is_summed) = (
            share_within(call, &self.subject.spans.by_rank[rank.index()]),
            call.detail.stretch().is_some(),
        );
        if landmark.is_some() && !is_summed {
            own.close();
        }
        if call.detail.is_whole() {
            let weight = if call.detail == Detail::Sampled { 1.0 } else { UNUSUAL_WEIGHT };
            own.open = landmark.map(|code| (code, weight)).or(own.open).filter(|_| share == 1.0);
            return;
        }
        own.open = None;
        self.work.recorded_ns += recorded_ns;
        let added = self.work.added_ns.iter_mut().zip(&*work_ns);
        added.for_each(|(sum, work_ns)| *sum += work_ns - recorded_ns);
        own.skipped_ns += recorded_ns + call.busy_ns as f64 * share;
        if let Some(code) = landmark {
            own.landmarks.entry(code).or_default().skipped += call.count as f64 * share;
        }
        let (recorded_end_ns, ends_ns) = &own.reached_ns;
        for (work_ns, end_ns) in work_ns.iter_mut().zip(ends_ns).filter(|_| is_summed) {
            *work_ns = (recorded_ns + *recorded_end_ns as f64 - end_ns).max(0.0);
        }
    }

    /// As [`rankle_replay::Guide::edit_unpaired`].
    pub fn edit_unpaired(&self, rank: Rank, call: &Call, start_ns: &[f64], busy_ns: &mut [f64]) {
        match &self.pass {
            Pass::Learning(_) if call.detail.stretch().is_none() => {}
            Pass::Learning(_) => {
                let starts = busy_ns.iter_mut().zip(start_ns);
                starts.for_each(|(busy_ns, start_ns)| {
                    *busy_ns = (call.end_ns as f64 - start_ns).max(0.0)
                });
            }
            Pass::Applying(factors) => {
                let share = share_within(call, &self.subject.spans.by_rank[rank.index()]);
                let factors = busy_ns.iter_mut().zip(&factors[rank.index()]);
                factors.for_each(|(busy_ns, factor)| *busy_ns *= 1.0 + (factor - 1.0) * share);
            }
        }
    }

    pub fn passed(&mut self, rank: Rank, call: &Call, end_ns: &[f64]) {
        let Pass::Learning(learners) = &mut self.pass else { return };
        let Learner { change, reached_ns: (recorded_ns, reached_ns), .. } =
            &mut learners[rank.index()];
        let elapsed_ns = call.end_ns.saturating_sub(*recorded_ns);
        change.recorded_ns += elapsed_ns as f64;
        change.added_ns.resize(self.lanes, 0.0);
        for ((sum, before_ns), end_ns) in change.added_ns.iter_mut().zip(&*reached_ns).zip(end_ns) {
            *sum += end_ns - before_ns - elapsed_ns as f64;
        }
        *recorded_ns += elapsed_ns;
        reached_ns.clear();
        reached_ns.extend(&end_ns[..self.lanes]);
    }

    /// Turns from the first pass to the second.
    pub fn apply(&mut self) {
        let Pass::Learning(learners) = &self.pass else { return };
        let Shortfall { unmatched_ns, delayed_ns } = &mut self.shortfall;
        let factors = learners.iter().map(|it| {
            let Some(sample) = it.sample() else {
                *unmatched_ns = unmatched_ns.max(it.skipped_ns);
                return vec![1.0; self.lanes];
            };
            let stretch = stretch(it.skipped_ns / sample.recorded_ns);
            let rest_ns = it.skipped_ns - stretch * sample.recorded_ns;
            *delayed_ns = delayed_ns.max(rest_ns);
            let mut change = Change::default();
            change.add(&sample, stretch);
            change.add(&self.work, rest_ns / self.work.recorded_ns.max(1.0));
            let factor = |added_ns: &f64| (1.0 + added_ns / it.skipped_ns.max(1.0)).max(0.0);
            change.added_ns.iter().map(factor).collect()
        });
        self.pass = Pass::Applying(factors.collect());
    }
}

impl Learner {
    /// Ends the time since the last landmark.
    fn close(&mut self) {
        if let Some((code, weight)) = self.open.take() {
            let landmark = self.landmarks.entry(code).or_default();
            landmark.change.add(&self.change, weight);
            landmark.kept += weight;
        }
        self.change.recorded_ns = 0.0;
        self.change.added_ns.fill(0.0);
    }

    /// What the kept visits say of the others.
    fn sample(&self) -> Option<Change> {
        let (mut sum, mut known, mut all) = (Change::default(), 0.0, 0.0);
        for it in self.landmarks.values() {
            sum.add(&it.change, if it.kept > 0.0 { it.skipped / it.kept } else { 0.0 });
            known += if it.kept >= MIN_VISITS { it.skipped } else { 0.0 };
            all += it.skipped;
        }
        (sum.recorded_ns > 0.0 && 2.0 * known >= all).then_some(sum)
    }
}
