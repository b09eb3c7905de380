//! Replays one question's run, as often and on as many machines as its answer takes.

use rankle_replay::{Guide, Outcome, Overlap, Passage, Scenario, as_recorded, on_machine};
use rankle_topology::Machine;
use rankle_trace::{Call, Rank};

use super::edits::{Editor, Edits};
use super::outlook::Sketch;
use super::rerun::Rerun;
use super::stage::Stage;
use super::{curves, replayed};
use crate::figures::Curves;
use crate::scaled::extrapolation::Shortfall;
use crate::tally::Tally;
use crate::workers::map_in_parallel;

/// Each narrows the thresholds of a curve down to a third.
const REFINEMENTS: usize = 2;
/// Replays of more ranks than this take turns, for their memory's sake.
const MAX_RANKS_AT_ONCE: usize = 16_384;

/// What follows a replay, besides the edits.
#[derive(Default)]
pub(super) struct Audience<'a> {
    pub sketch: Option<Sketch>,
    pub rerun: Option<Rerun<'a>>,
    pub progress: Option<&'a dyn Fn(f64)>,
}

struct Watcher<'a, 'b, 'c> {
    editor: &'b mut Editor<'a>,
    audience: &'b mut Audience<'c>,
}

impl Guide for Watcher<'_, '_, '_> {
    #[inline]
    fn edit(&mut self, rank: Rank, call: &Call, work_ns: &mut [f64]) -> bool {
        self.editor.edit(rank, call, work_ns)
    }

    fn edit_unpaired(&mut self, rank: Rank, call: &Call, start_ns: &[f64], busy_ns: &mut [f64]) {
        self.editor.scaled.iter().for_each(|it| it.edit_unpaired(rank, call, start_ns, busy_ns));
    }

    #[inline]
    fn worked(&mut self, rank: Rank, work_ns: &[f64], until_ns: &[f64]) {
        if let Some(sketch) = &mut self.audience.sketch {
            sketch.add(rank, work_ns[0], until_ns[0]);
        }
    }

    #[inline]
    fn passed(&mut self, rank: Rank, passage: Passage) {
        self.editor.scaled.iter_mut().for_each(|it| it.passed(rank, passage.call, passage.end_ns));
        if let Some(rerun) = &mut self.audience.rerun {
            rerun.add(rank, passage);
        }
    }

    fn follows_to_the_end(&self) -> bool {
        self.audience.rerun.as_ref().is_some_and(Rerun::is_whole)
    }

    fn progress(&mut self, done: f64) {
        self.audience.progress.inspect(|progress| progress(done));
    }
}

pub(super) struct Replayer<'a> {
    pub edits: Edits<'a>,
    /// Without one, each call keeps its recorded cost.
    pub stage: Option<Stage>,
    /// Whether collectives run as under `rankle boost`.
    pub boosts: bool,
}

impl Replayer<'_> {
    /// As [`Editor::run`].
    pub fn run(&self, overlap: Option<Overlap>, audience: &mut Audience) -> (Outcome, Shortfall) {
        match &self.stage {
            Some(stage) => self.on(stage, &stage.machine, overlap, audience),
            None => self.as_recorded(&[Scenario::default()], audience),
        }
    }

    fn on(
        &self,
        stage: &Stage,
        machine: &Machine,
        overlap: Option<Overlap>,
        audience: &mut Audience,
    ) -> (Outcome, Shortfall) {
        let subject = replayed(self.edits.subject);
        self.watched(1, audience, |watcher| {
            on_machine(subject, (machine, &stage.placement), overlap, self.boosts, watcher)
        })
    }

    pub fn as_recorded(
        &self,
        scenarios: &[Scenario],
        audience: &mut Audience,
    ) -> (Outcome, Shortfall) {
        let scenarios =
            Vec::from_iter(scenarios.iter().map(|&it| Scenario { boosts: self.boosts, ..it }));
        let subject = replayed(self.edits.subject);
        self.watched(scenarios.len(), audience, |watcher| as_recorded(subject, &scenarios, watcher))
    }

    fn watched(
        &self,
        lanes: usize,
        audience: &mut Audience,
        replay: impl Fn(&mut Watcher) -> Outcome,
    ) -> (Outcome, Shortfall) {
        Editor::run(&self.edits, lanes, |editor, counts| match counts {
            true => replay(&mut Watcher { editor, audience }),
            false => replay(&mut Watcher { editor, audience: &mut Audience::default() }),
        })
    }

    /// The run time of each variant of the stage.
    pub fn runs_ns(&self, stage: &Stage, variants: &[(Machine, Option<Overlap>)]) -> Vec<f64> {
        let max_threads = (MAX_RANKS_AT_ONCE / stage.placement.ranks() as usize).max(1);
        map_in_parallel(variants, max_threads, |(machine, overlap)| {
            self.on(stage, machine, *overlap, &mut Audience::default()).0.predicted_ns[0]
        })
    }

    /// On a machine, the links that vary are those of its outermost level in use.
    pub fn curves(
        &self,
        tally: &Tally,
        overlap: Option<Overlap>,
        base_ns: f64,
        progress: impl Fn(f64),
    ) -> Option<Curves> {
        let varied = match &self.stage {
            Some(stage) => Some((stage, *stage.used_levels().last()?)),
            None => None,
        };
        let (mut both, mut drags) =
            (curves::Both::new(base_ns), curves::drags(self.edits.subject, tally, base_ns));
        for round in 0..=REFINEMENTS {
            progress(round as f64 / (1 + REFINEMENTS) as f64);
            let scenarios = curves::scenarios(&drags);
            let runs_ns = match varied {
                Some((stage, level)) => {
                    let variants =
                        scenarios.iter().map(|it| (slower(&stage.machine, level, it), overlap));
                    self.runs_ns(stage, &Vec::from_iter(variants))
                }
                None => self.as_recorded(&scenarios, &mut Audience::default()).0.predicted_ns,
            };
            both.add(&drags, &runs_ns);
            drags = both.samples.each_ref().map(curves::Samples::refinements);
        }
        both.figures(varied.map(|(stage, level)| &stage.machine.levels[level]))
    }
}

fn slower(machine: &Machine, level: usize, by: &Scenario) -> Machine {
    let mut slower = machine.clone();
    let level = &mut slower.levels[level];
    level.latency_ns += by.added_latency_ns;
    level.bytes_per_s =
        1.0 / (level.bytes_per_s.recip() + by.max_bytes_per_s.map_or(0.0, f64::recip));
    slower
}
