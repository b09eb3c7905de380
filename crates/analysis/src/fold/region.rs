//! Makes the figures of each cluster of instances.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rankle_trace::FrameId;
use rustc_hash::FxHashSet;

use super::clusters::{self, Cluster};
use super::curve::{Curve, Point};
use super::gather::{Gathered, Key, Sample};
use super::rebuild::{Aligned, Callers};
use super::stacks::{Frames, Stacks};
use super::{phases, profile};
use crate::figures::{
    Fold, FoldedCounter, FoldedRegion, NestedRoutine, Phase, Rate, Rebuilt, RegionOutline,
    UnfoldedRegion,
};
use crate::steps::Subject;
use crate::units::{count, counted, percent};
use crate::{place, to_s};

const LEAST_INSTANCES: u64 = 5;
const LEAST_SAMPLES: usize = 30;
const MAX_REGIONS: usize = 24;
/// A smaller region that cannot be folded is not worth a word.
const NOTABLE_SHARE: f64 = 0.05;
/// A counter that rises in fewer steps in an instance shows no phases.
const LEAST_STEPS: f32 = 20.0;

pub(super) struct Folder<'a> {
    pub subject: Subject<'a>,
    pub gathered: &'a Gathered,
    pub stacks: &'a Stacks<'a>,
    pub callers: &'a Callers<'a>,
}

/// One counter along one region.
struct Fitted {
    figures: FoldedCounter,
    /// `None` where too few instances have any of it.
    curve: Option<Curve>,
    is_smooth: bool,
}

impl Folder<'_> {
    pub fn add_regions(&self, fold: &mut Fold, only: &[String]) {
        let mut left_out = 0;
        for (key, cluster, are_alike) in self.clusters(only) {
            let is_notable = !only.is_empty() || self.share(&cluster) >= NOTABLE_SHARE;
            let has_enough = cluster.kept.instances >= LEAST_INSTANCES
                && cluster.kept.samples >= LEAST_SAMPLES as u64;
            left_out += u64::from(has_enough && are_alike && fold.regions.len() == MAX_REGIONS);
            if !(is_notable || has_enough && fold.regions.len() < MAX_REGIONS) {
                continue;
            }
            let cells = FxHashSet::from_iter(&cluster.cells);
            let samples =
                Vec::from_iter(self.gathered.samples.iter().filter(|it| cells.contains(&it.cell)));
            let outline = self.outline(key, &cluster, &samples);
            match lack(&cluster, samples.len(), are_alike) {
                Some(why) => {
                    fold.unfolded.extend(is_notable.then_some(UnfoldedRegion { outline, why }))
                }
                None if fold.regions.len() == MAX_REGIONS => {}
                None => {
                    fold.regions.push(self.region(outline, &cluster, samples, &mut fold.rebuilt))
                }
            }
        }
        fold.rebuilt.take_if(|it| it.cut == 0);
        fold.unfolded.truncate(MAX_REGIONS);
        if fold.regions.is_empty() {
            fold.warnings.push(format!(
                "Nothing could be folded: a region needs {LEAST_INSTANCES} instances of about the same \
                 length, with {LEAST_SAMPLES} samples among them. Run more iterations, record with a \
                 higher --sample, or mark the loop's body as a region."
            ));
        }
        if left_out > 0 {
            fold.notes.push(format!(
                "{} with less time could be folded too.",
                counted(left_out, "more region")
            ));
        }
        if let Some(it) = fold.regions.first().filter(|it| it.outline.samples < 200) {
            let shortest = percent((10.0 / it.outline.samples as f64).min(1.0));
            fold.notes.push(format!(
                "The largest region has only {} samples, so phases of under {shortest} of it may be missed.",
                it.outline.samples
            ));
        }
    }

    /// The most time first, each with whether its instances are alike.
    fn clusters(&self, only: &[String]) -> Vec<(Key, Cluster, bool)> {
        let is_wanted = |key: Key| match key {
            Key::Named(code) if !only.is_empty() => {
                only.contains(&self.subject.codes.code(code).call)
            }
            _ => only.is_empty(),
        };
        let mut cells =
            Vec::from_iter(self.gathered.cells.iter().map(|(cell, tally)| (*cell, *tally)));
        cells.sort_unstable_by_key(|(cell, _)| *cell);
        let mut all = Vec::new();
        for own in cells.chunk_by(|a, b| a.0.key == b.0.key).filter(|it| is_wanted(it[0].0.key)) {
            let (key, found) = (own[0].0.key, clusters::find(own));
            if found.is_empty() {
                let mut rest =
                    Cluster { cells: own.iter().map(|it| it.0).collect(), ..Cluster::default() };
                own.iter().for_each(|it| rest.kept.merge(it.1));
                all.push((key, rest, false));
            }
            all.extend(found.into_iter().map(|cluster| (key, cluster, true)));
        }
        all.sort_by_key(|(_, cluster, _)| Reverse(cluster.kept.time_ns));
        all
    }

    fn share(&self, cluster: &Cluster) -> f64 {
        let Subject { trace, spans, .. } = self.subject;
        let lengths_ns = trace.recorded().map(|(rank, _)| {
            let (work, window) = (spans.work(trace, rank), &spans.by_rank[rank.index()]);
            work.end.min(window.end).saturating_sub(work.start.max(window.start)) as f64
        });
        cluster.kept.time_ns as f64 / lengths_ns.sum::<f64>().max(1.0)
    }

    fn outline(&self, key: Key, cluster: &Cluster, samples: &[&Sample]) -> RegionOutline {
        let code = |id| self.subject.codes.code(id);
        let (name, [after, before]) = match key {
            Key::Named(id) => (code(id).call, [None, None]),
            Key::Burst(after, before) => {
                let ends = [after, before].map(|id| id.map(code));
                let [from, to] =
                    [(&ends[0], "the start"), (&ends[1], "the end")].map(|(end, otherwise)| {
                        end.as_ref().map_or(otherwise.into(), place::code_in_words)
                    });
                (format!("from {from} to {to}"), ends)
            }
        };
        let stacks = samples.iter().map(|it| (&self.stacks.seen[it.stack as usize].frames[..], 1));
        RegionOutline {
            name,
            is_named: matches!(key, Key::Named(_)),
            after,
            before,
            instances: cluster.kept.instances,
            time_s: to_s(cluster.kept.time_ns),
            time_share: self.share(cluster),
            samples: samples.len() as u64,
            routines: profile::routines(&self.stacks.frames, stacks, 30),
        }
    }

    fn region(
        &self,
        outline: RegionOutline,
        cluster: &Cluster,
        mut samples: Vec<&Sample>,
        rebuilt: &mut Option<Rebuilt>,
    ) -> FoldedRegion {
        let (frames, ranks) =
            (&self.stacks.frames, BTreeSet::from_iter(samples.iter().map(|it| it.rank.0)));
        // Other threads stand in only for one that sleeps while they work.
        if samples.iter().filter(|it| !it.is_helper).count() >= LEAST_SAMPLES {
            samples.retain(|it| !it.is_helper);
        }
        let fragments =
            Vec::from_iter(samples.iter().map(|it| &self.stacks.seen[it.stack as usize]));
        let aligned = Aligned::new(&fragments, self.callers);
        let stacks = Vec::from_iter(aligned.stacks());
        self.check(&samples, &stacks, rebuilt);

        let places = Vec::from_iter(samples.iter().map(|it| f64::from(it.place)));
        let (mut cuts, counters) =
            (phases::boundaries(frames, &places, &stacks), self.fit(&samples));
        for curve in counters.iter().filter(|it| it.is_smooth).flat_map(|it| &it.curve) {
            cuts.extend(curve.bends(&cuts));
        }
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        let slopes =
            Vec::from_iter(counters.iter().map(|it| it.curve.as_ref().map(|it| it.slopes(&cuts))));
        let ends = [&[0.0], &cuts[..], &[1.0]].concat();
        let first_at = |end: f64| {
            if end < 1.0 { places.partition_point(|&it| it < end) } else { places.len() }
        };
        let (phases, paths): (Vec<_>, Vec<_>) = (0..=cuts.len())
            .map(|at| {
                let rates = counters.iter().zip(&slopes);
                let rates = rates
                    .map(|(it, slopes)| rate(&it.figures, slopes.as_ref().and_then(|it| it[at])));
                let (start, end) = (ends[at], ends[at + 1]);
                let (phase, path) = phase(frames, &stacks[first_at(start)..first_at(end)]);
                (Phase { start, end, rates: rates.collect(), ..phase }, path)
            })
            .unzip();
        FoldedRegion {
            duration_s: outline.time_s / outline.instances as f64,
            outline,
            outliers: cluster.outliers.instances,
            outliers_s: to_s(cluster.outliers.time_ns),
            ranks: ranks.into_iter().collect(),
            counters: counters.into_iter().map(|it| it.figures).collect(),
            nesting: nesting(frames, &phases, &paths),
            phases,
        }
    }

    fn fit(&self, samples: &[&Sample]) -> Vec<Fitted> {
        let mut by_counter: BTreeMap<u32, Vec<_>> = BTreeMap::new();
        for sample in samples {
            for gain in &sample.gains {
                by_counter.entry(gain.counter.0).or_default().push((sample, gain));
            }
        }
        by_counter.retain(|_, all| all.len() >= LEAST_SAMPLES / 2);
        let fitted = by_counter.into_iter().map(|(id, all)| {
            let counter = &self.subject.trace.counters()[id as usize];
            let rates_per_s = all
                .iter()
                .map(|(sample, gain)| f64::from(gain.in_all) / f64::from(sample.duration_s));
            let per_s = rates_per_s.clone().sum::<f64>() / all.len() as f64;
            // A counter that comes in a few lumps has as many points as lumps.
            let worth = (per_s * all.len() as f64).powi(2)
                / rates_per_s.clone().map(|it| it * it).sum::<f64>();
            let points = all.iter().zip(rates_per_s).filter(|it| it.1 > 0.0).map(
                |((sample, gain), own_per_s)| {
                    let y = f64::from(gain.so_far / gain.in_all);
                    Point {
                        x: sample.place.into(),
                        y,
                        weight: own_per_s / per_s * worth / all.len() as f64,
                    }
                },
            );
            let has_steps = |in_all: f32| in_all >= LEAST_STEPS || in_all.fract() != 0.0;
            let smooth = all.iter().filter(|(_, gain)| has_steps(gain.in_all)).count();
            Fitted {
                curve: (worth >= LEAST_SAMPLES as f64 / 3.0)
                    .then(|| Curve::new(&Vec::from_iter(points))),
                is_smooth: smooth.min(2 * worth as usize) >= (all.len() * 4 / 5).max(LEAST_SAMPLES),
                figures: FoldedCounter {
                    name: counter.name.clone(),
                    unit: Some(counter.unit.clone()).filter(|unit| !unit.is_empty()),
                    per_s,
                    samples: all.len() as u64,
                },
            }
        });
        fitted.collect()
    }

    /// Holds the rebuilt stacks against the recorded ones, if those were cut.
    fn check(&self, samples: &[&Sample], stacks: &[&[FrameId]], rebuilt: &mut Option<Rebuilt>) {
        let Some(recorded) = &self.stacks.recorded else { return };
        let sums = rebuilt.get_or_insert_default();
        let routines = |stack: &[FrameId]| {
            Vec::from_iter(stack.iter().map(|&it| self.stacks.frames.routine(it)))
        };
        for (sample, stack) in samples.iter().zip(stacks) {
            let (truth, seen) =
                (&recorded[sample.stack as usize], &self.stacks.seen[sample.stack as usize]);
            let [mut found, mut expected] = [stack, &truth.frames[..]].map(routines);
            // A recording's own limit may have cut it too.
            if !truth.is_whole && self.subject.trace.origin().is_none() {
                continue;
            }
            sums.samples += 1;
            sums.cut += u64::from(truth.frames != seen.frames);
            sums.exact += u64::from(found == expected);
            found.dedup();
            expected.dedup();
            sums.but_for_recursion += u64::from(found == expected);
        }
    }
}

/// Why a cluster cannot be folded.
fn lack(cluster: &Cluster, samples: usize, are_alike: bool) -> Option<String> {
    match cluster.kept.instances {
        few @ ..LEAST_INSTANCES => {
            Some(format!("too few instances: it has {few}, and needs {LEAST_INSTANCES}"))
        }
        many if !are_alike => {
            Some(format!("too few instances are alike: its {} differ in length", count(many)))
        }
        _ => (samples < LEAST_SAMPLES)
            .then(|| format!("too few samples: it has {samples}, and needs {LEAST_SAMPLES}")),
    }
}

fn rate(counter: &FoldedCounter, slope: Option<(f64, f64)>) -> Rate {
    // What never rose has the same rate everywhere.
    let slope = slope.or((counter.per_s == 0.0).then_some((0.0, 0.0)));
    let (per_s, error_per_s) = slope.map(|it| (it.0 * counter.per_s, it.1 * counter.per_s)).unzip();
    Rate { counter: counter.name.clone(), per_s, error_per_s }
}

/// A phase without its place and rates, and the busiest frame of each routine in its stack.
fn phase(frames: &Frames, stacks: &[&[FrameId]]) -> (Phase, Vec<FrameId>) {
    let (mut path, mut agreeing) = (Vec::new(), stacks.to_vec());
    loop {
        let here = agreeing.iter().filter_map(|stack| Some((*stack.get(path.len())?, 1)));
        let commonest = profile::by_routine(frames, here).into_iter().next();
        let Some(it) = commonest.filter(|it| 2 * it.samples > stacks.len() as u64) else { break };
        let is_it = |frame: &FrameId| frames.routine(*frame) == frames.routine(it.busiest);
        agreeing.retain(|stack| stack.get(path.len()).is_some_and(is_it));
        path.push(it.busiest);
    }
    let counted = || stacks.iter().map(|&stack| (stack, 1));
    let phase = Phase {
        samples: stacks.len() as u64,
        stack: path.iter().map(|&frame| frames.name(frame).into()).collect(),
        source: path.iter().rev().find_map(|&frame| frames.source(frame)),
        routines: profile::routines(frames, counted(), 5),
        lines: profile::lines(frames, counted(), 40),
        ..Phase::default()
    };
    (phase, path)
}

/// A routine lasts through the neighbouring phases that have it under the same callers.
fn nesting(frames: &Frames, phases: &[Phase], paths: &[Vec<FrameId>]) -> Vec<NestedRoutine> {
    let (all, mut nesting) = (Vec::from_iter(phases.iter().zip(paths)), Vec::new());
    for depth in 0..paths.iter().map(Vec::len).max().unwrap_or(0) {
        for same in all.chunk_by(|a, b| a.0.stack.get(..=depth) == b.0.stack.get(..=depth)) {
            let counts =
                same.iter().filter_map(|(phase, path)| Some((*path.get(depth)?, phase.samples)));
            nesting.extend(profile::by_routine(frames, counts).first().map(|it| NestedRoutine {
                depth: depth as u32,
                start: same[0].0.start,
                end: same[same.len() - 1].0.end,
                function: frames.name(it.busiest).into(),
                source: frames.source(it.busiest),
            }));
        }
    }
    nesting
}
