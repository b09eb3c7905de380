//! The last pass over each rank, once the main loop and the critical path are known.

mod drift;
mod loads;
mod on_path;
mod pictures;
mod series;
mod spread;
mod teams;

use std::ops::Range;

use rankle_trace::Rank;
use serde::{Deserialize, Serialize};

pub(crate) use drift::Drift;
pub(crate) use loads::{MAX_PARTS, Parts};
pub(crate) use series::{Loads, RankTotal, Series};

use crate::loops::MainLoop;
use crate::scaled::{Weights, turns};
use crate::steps::{Step, Subject};
use crate::timeline::{Layout, Sketch};
use crate::waits::{Path, Segment};
use crate::workers::for_each_rank;

use loads::{Dealer, Group, TimedCut};
use on_path::{OnPath, PathSums};
use pictures::Pictures;
use series::Track;
use spread::Spreader;
use teams::{Team, Teams};

/// What the earlier passes found.
pub(crate) struct Plan<'a> {
    pub subject: Subject<'a>,
    pub main_loop: Option<&'a MainLoop>,
    pub parts: &'a Parts,
    pub path: Option<&'a Path>,
    pub layout: &'a Layout,
    pub kept: &'a Weights,
}

/// Deals a rank's computation out: call by call, or in a scaled trace by its time.
enum Loader<'a> {
    Dealer(Dealer<'a>),
    Spreader(Spreader<'a>),
}

impl<'a> Loader<'a> {
    fn new(plan: &Plan<'a>, rank: Rank, cuts: &'a [TimedCut], series: &'a mut [Series]) -> Self {
        let (subject, span) = (plan.subject, plan.subject.spans.by_rank[rank.index()].clone());
        if subject.trace.scaling().is_none() {
            let place = (rank, span, subject.spans.work(subject.trace, rank).start);
            return Self::Dealer(Dealer::new(place, plan.main_loop, cuts, plan.parts, series));
        }
        let own = plan.main_loop.and_then(|it| {
            Some(turns::starts_ns(
                subject,
                (rank, it.rules[rank.index()].as_ref()?),
                &it.group_bounds(),
            ))
        });
        let cuts_ns = own.unwrap_or_else(|| cuts.iter().map(|cut| cut.0).collect());
        Self::Spreader(Spreader::new((rank, span), cuts_ns, plan.parts, series))
    }

    #[inline]
    fn observe(&mut self, step: &Step) {
        match self {
            Self::Dealer(dealer) => dealer.observe(step),
            Self::Spreader(spreader) => spreader.observe(step),
        }
    }

    fn finish(self, last_burst: Range<u64>) -> Vec<Group> {
        let burst_ns = last_burst.end - last_burst.start;
        match self {
            Self::Dealer(mut dealer) => {
                dealer.compute(burst_ns, last_burst);
                dealer.finish()
            }
            Self::Spreader(mut spreader) => {
                spreader.compute(burst_ns, last_burst);
                spreader.finish()
            }
        }
    }
}

/// The series of some iterations, from each rank's loads in them.
pub(crate) fn series_of_loads(
    iterations: usize,
    ranks: impl Iterator<Item = (Rank, impl Iterator<Item = u64>)>,
) -> (Series, Drift) {
    let (mut series, mut drift) = (Series::default(), Drift::new(iterations));
    for (rank, loads_ns) in ranks {
        let groups = Vec::from_iter(loads_ns.map(|load_ns| Group { load_ns, ..Group::default() }));
        add_to_series(&mut series, rank, &groups);
        drift.add(rank, &groups);
    }
    (series, drift)
}

fn add_to_series(series: &mut Series, rank: Rank, groups: &[Group]) {
    let mut track = Track::default();
    track.count = 1;
    groups
        .iter()
        .enumerate()
        .for_each(|(slot, group)| track.add(series, rank, Some(slot), group.load_ns));
    track.finish(series, rank);
}

/// When one group of iterations takes place, summed over the ranks that tell.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct GroupTime {
    ranks: u128,
    start_ns: u128,
    duration_ns: u128,
    paused_ns: u128,
}

impl GroupTime {
    pub fn start_ns(&self) -> u64 {
        (self.start_ns / self.ranks.max(1)) as u64
    }

    pub fn duration_ns(&self) -> u64 {
        (self.duration_ns / self.ranks.max(1)) as u64
    }

    /// Its duration without pauses.
    pub fn recorded_ns(&self) -> u64 {
        (self.duration_ns.saturating_sub(self.paused_ns) / self.ranks.max(1)) as u64
    }

    fn merge(&mut self, other: &Self) {
        self.paused_ns += other.paused_ns;
        self.ranks += other.ranks;
        self.start_ns += other.start_ns;
        self.duration_ns += other.duration_ns;
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Profile {
    /// All computation within the loop.
    pub whole: Series,
    pub drift: Drift,
    pub times: Vec<GroupTime>,
    /// In the order of [`Parts::codes`].
    pub parts: Vec<Series>,
    pub teams: Teams,
    pub path: PathSums,
    pub pictures: Pictures,
    pub sketch: Sketch,
}

impl Profile {
    pub fn of(plan: &Plan, mut progress: impl FnMut(f64)) -> Self {
        let mut segments = vec![Vec::new(); plan.subject.trace.processes().len()];
        for segment in plan.path.iter().flat_map(|path| &path.segments) {
            segments[segment.rank.index()].push(segment.clone());
        }
        let has_rule =
            |rank: &Rank| plan.main_loop.is_none_or(|it| it.rules[rank.index()].is_some());
        let (ruled, others): (Vec<_>, Vec<_>) =
            plan.subject.ranks().into_iter().partition(has_rule);
        let mut profile = Self::new(plan);
        for ranks in [ruled, others].iter().filter(|ranks| !ranks.is_empty()) {
            let cuts = profile.timed_cuts();
            let add =
                |sums: &mut Self, rank: Rank| sums.add(plan, rank, &cuts, &segments[rank.index()]);
            let (crew, mut own) = (plan.subject.crew, Self::new(plan));
            let parts = for_each_rank(
                &ranks[crew.share(ranks.len())],
                &mut progress,
                || Self::new(plan),
                add,
            );
            parts.into_iter().for_each(|part| own.merge(part));
            profile.merge(crew.merged(own, Self::merge));
        }
        profile
    }

    fn new(plan: &Plan) -> Self {
        Self {
            whole: Series::default(),
            drift: Drift::new(plan.main_loop.map_or(0, MainLoop::groups)),
            times: vec![GroupTime::default(); plan.main_loop.map_or(0, MainLoop::groups)],
            parts: vec![Series::default(); plan.parts.codes.len()],
            teams: Teams::new(plan.subject.codes.all.len()),
            path: PathSums::new(plan.subject.codes.all.len()),
            pictures: Pictures::new(plan.subject.trace, plan.main_loop),
            sketch: Sketch::new(plan.layout),
        }
    }

    /// Where the groups begin on the ranks so far, and where the last ends.
    pub fn timed_cuts(&self) -> Vec<TimedCut> {
        let known = self.times.iter().enumerate().filter(|(_, time)| time.ranks > 0);
        let end =
            known.clone().next_back().map(|(_, it)| it.start_ns().saturating_add(it.duration_ns()));
        known
            .map(|(slot, time)| (time.start_ns(), Some(slot)))
            .chain(end.map(|ns| (ns, None)))
            .collect()
    }

    fn add(&mut self, plan: &Plan, rank: Rank, cuts: &[TimedCut], segments: &[Segment]) {
        let subject = plan.subject;
        let (span, work) =
            (&subject.spans.by_rank[rank.index()], subject.spans.work(subject.trace, rank));
        let mut loader = Loader::new(plan, rank, cuts, &mut self.parts);
        let (mut team, mut on_path) =
            (Team::default(), OnPath::new(rank, segments, plan.kept.0.get(&rank)));
        let (mut pen, mut reached_ns) = (self.sketch.pen(plan.layout, rank), work.start);
        subject.walk(rank, |step| {
            loader.observe(step);
            team.observe(step, span, &mut self.teams);
            on_path.observe(step, &mut self.path);
            pen.observe(step);
            reached_ns = reached_ns.max(step.call.end_ns);
        });
        let last_burst = reached_ns..work.end.max(reached_ns);
        let groups = loader.finish(last_burst.clone());
        on_path.finish(&last_burst, &mut self.path);
        pen.finish(last_burst);
        team.finish(rank, &mut self.teams);
        self.add_groups((subject, rank), &groups, cuts.is_empty());
        self.drift.add(rank, &groups);
        plan.main_loop.into_iter().for_each(|it| self.pictures.add(it, rank, &groups));
    }

    fn add_groups(
        &mut self,
        (subject, rank): (Subject, Rank),
        groups: &[Group],
        has_own_times: bool,
    ) {
        add_to_series(&mut self.whole, rank, groups);
        for (group, time) in groups.iter().zip(&mut self.times) {
            if let Some(start_ns) = group.start_ns.filter(|_| has_own_times) {
                let end_ns = start_ns.saturating_add(group.duration_ns);
                let paused_ns = subject.trace.paused_ns(rank, &(start_ns..end_ns)).into();
                let (start_ns, duration_ns) = (start_ns.into(), group.duration_ns.into());
                time.merge(&GroupTime { ranks: 1, start_ns, duration_ns, paused_ns });
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.whole.merge(other.whole);
        self.drift.merge(&other.drift);
        self.times.iter_mut().zip(&other.times).for_each(|(own, other)| own.merge(other));
        self.parts.iter_mut().zip(other.parts).for_each(|(own, other)| own.merge(other));
        self.teams.merge(other.teams);
        self.path.merge(&other.path);
        self.pictures.merge(other.pictures);
        self.sketch.merge(other.sketch);
    }
}
