//! Finds where the code changes along a folded region.
//!
//! Each sample gets a label: its routines and its line. The region is cut where that makes the labels
//! likeliest, with a price for each cut. Instances differ a little, so two phases mix where they
//! meet. Such a mixture is no phase, and the boundary goes where the majority changes.

use std::ops::Range;

use rankle_trace::FrameId;
use rustc_hash::FxHashMap;

use super::stacks::Frames;

pub(super) const STEPS: usize = 200;
const MAX_PHASES: usize = 48;
const LEAST_SAMPLES: usize = 5;
/// What a cut must win in log-likelihood: at least the first, and the second for each sample.
const LEAST_PRICE: f64 = 4.0;
const PRICE_PER_SAMPLE: f64 = 0.004;
/// The weight, in samples, of the belief that a phase is like the whole region.
const PRIOR_SAMPLES: f64 = 2.0;
/// A phase must have this part of its samples in code that its neighbours hardly have.
const LEAST_NOVELTY: f64 = 0.25;
/// And so many, or two stray samples would fill up to `LEAST_SAMPLES` from the phase beside them.
const LEAST_NOVEL_SAMPLES: f64 = 4.0;
/// Fewer samples of a line that the neighbour has more of lie together by chance.
const LEAST_CLUSTER: usize = 10;
/// So many do not, over however many lines they spread.
const SURE_SURPLUS: f64 = 20.0;
/// A wider mixture is two routines that take turns.
const WIDEST_MIXTURE: f64 = 0.12;
/// Taking a sample holds its thread up, so none lies this near to an end of its instance.
const SAMPLE_COST_S: f64 = 30e-6;

/// From 0, and their number. A rare line goes by its routine, and a rare routine by its caller.
fn labels(frames: &Frames, stacks: &[&[FrameId]]) -> (Vec<usize>, usize) {
    let mut counts: FxHashMap<&[FrameId], usize> = FxHashMap::default();
    stacks.iter().for_each(|stack| *counts.entry(stack).or_default() += 1);
    let mut keys = Vec::from_iter(counts.into_iter().map(|(stack, count)| {
        let routines = stack.iter().map(|&frame| frames.routine(frame));
        (Vec::from_iter(routines.chain(stack.last().map(|frame| frame.0))), stack, count)
    }));
    let least = (stacks.len() / 200).max(3);
    for length in (1..=keys.iter().map(|it| it.0.len()).max().unwrap_or(0)).rev() {
        keys.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for same in keys.chunk_by_mut(|a, b| a.0 == b.0).filter(|it| it[0].0.len() == length) {
            if same.iter().map(|it| it.2).sum::<usize>() < least {
                same.iter_mut().for_each(|it| _ = it.0.pop());
            }
        }
    }
    keys.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let groups = keys.chunk_by(|a, b| a.0 == b.0).enumerate();
    let by_stack: FxHashMap<_, _> =
        groups.clone().flat_map(|(label, same)| same.iter().map(move |it| (it.1, label))).collect();
    (stacks.iter().map(|stack| by_stack[stack]).collect(), groups.count())
}

/// The samples in the order of their places.
struct Labelled<'a> {
    places: &'a [f64],
    labels: Vec<usize>,
    count: usize,
}

/// The places, between 0 and 1, at which the code changes.
pub(super) fn boundaries(frames: &Frames, places: &[f64], stacks: &[&[FrameId]]) -> Vec<f64> {
    let (labels, count) = labels(frames, stacks);
    let samples = Labelled { places, labels, count };
    let mut price = LEAST_PRICE.max(PRICE_PER_SAMPLE * places.len() as f64);
    let mut phases = samples.likeliest(price);
    while phases.len() > MAX_PHASES {
        price *= 1.5;
        phases = samples.likeliest(price);
    }
    while let Some((first, second)) = samples.redundant(&phases) {
        phases[first].end = phases[second].end;
        phases.remove(second);
        samples.sharpen(&mut phases, first + 1);
    }
    (1..phases.len()).for_each(|at| samples.sharpen(&mut phases, at));
    Vec::from_iter(phases[1..].iter().map(|it| samples.place_before(it.start)))
}

/// The stretches without samples that chance cannot explain. The samples of one instance are
/// `interval` apart, so where that is short, it is the `instances` that fall at random.
pub(super) fn pauses(
    places: &[f64],
    (instances, duration_s): (u64, f64),
    interval: f64,
) -> Vec<Range<f64>> {
    let by_chance = |count: f64| (count.ln() + 8.0) / count;
    let in_step = by_chance(instances as f64).min(2.0 * interval);
    let least = by_chance(places.len().max(1) as f64).max(in_step).max(0.02);
    let ends = || [0.0].into_iter().chain(places.iter().copied()).chain([1.0]);
    ends()
        .zip(ends().skip(1))
        .filter(|&(start, end)| {
            let is_at_edge = start == 0.0 || end == 1.0;
            end - start > least + if is_at_edge { SAMPLE_COST_S / duration_s } else { 0.0 }
        })
        .map(|it| it.0..it.1)
        .collect()
}

/// Makes each pause a phase of its own.
pub(super) fn add_pauses(cuts: &mut Vec<f64>, pauses: &[Range<f64>]) {
    for &Range { start, end } in pauses {
        cuts.retain(|cut| !(start - 0.005..end + 0.005).contains(cut));
        cuts.extend([start + 1e-6, end].into_iter().filter(|cut| (0.005..0.995).contains(cut)));
    }
}

impl Labelled<'_> {
    fn place_before(&self, sample: usize) -> f64 {
        match sample {
            0 => 0.0,
            _ => self.places.get(sample).map_or(1.0, |it| it.midpoint(self.places[sample - 1])),
        }
    }

    fn counts(&self, samples: Range<usize>) -> Vec<usize> {
        let mut counts = vec![0; self.count];
        self.labels[samples].iter().for_each(|&label| counts[label] += 1);
        counts
    }

    fn shares(&self, samples: &Range<usize>) -> Vec<f64> {
        self.counts(samples.clone())
            .into_iter()
            .map(|it| it as f64 / samples.len() as f64)
            .collect()
    }

    /// The best of all partitions, by the Dirichlet-multinomial likelihood of each part.
    fn likeliest(&self, price: f64) -> Vec<Range<usize>> {
        let all = self.places.len();
        let step_start =
            |step| self.places.partition_point(|&it| it * (STEPS as f64) < step as f64);
        let mut starts = Vec::from_iter((0..STEPS).map(step_start).chain([all]));
        starts.dedup();
        let steps = Vec::from_iter(starts.windows(2).map(|pair| {
            let counts = self.counts(pair[0]..pair[1]).into_iter().enumerate();
            Vec::from_iter(counts.filter(|it| it.1 > 0))
        }));
        // The logarithms of prior × (prior + 1) × …, by the number of factors.
        let rising = |prior: f64, most: usize| {
            let sums = (0..most).scan(0.0, |sum, it| {
                *sum += (prior + it as f64).ln();
                Some(*sum)
            });
            Vec::from_iter([0.0].into_iter().chain(sums))
        };
        let of_label = |count: usize| rising(PRIOR_SAMPLES * count as f64 / all as f64, count);
        let by_label = Vec::from_iter(self.counts(0..all).into_iter().map(of_label));
        let of_all = rising(PRIOR_SAMPLES, all);

        // By the step at which it ends: the best score, and where the last part begins.
        let mut best = vec![(f64::MIN, 0); starts.len()];
        best[0].0 = 0.0;
        for first in 0..steps.len() {
            let (mut counts, mut sum) = (vec![0; self.count], best[first].0 - price);
            for (last, step) in steps.iter().enumerate().skip(first) {
                for &(label, more) in step {
                    sum += by_label[label][counts[label] + more] - by_label[label][counts[label]];
                    counts[label] += more;
                }
                let samples = starts[last + 1] - starts[first];
                let score = sum - of_all[samples];
                if score > best[last + 1].0 && samples >= LEAST_SAMPLES.min(all) {
                    best[last + 1] = (score, first);
                }
            }
        }
        let ends =
            std::iter::successors(Some(steps.len()), |&end| Some(best[end].1).filter(|&it| it > 0));
        let mut phases = Vec::from_iter(ends.map(|end| starts[best[end].1]..starts[end]));
        phases.reverse();
        phases
    }

    /// Whether the phase has little beyond the `shares` that its labels would have from `beside` it.
    fn adds_little(&self, phase: &Range<usize>, shares: &[f64], beside: &[&Range<usize>]) -> bool {
        let beside = Vec::from_iter(beside.iter().map(|&it| self.counts(it.clone())));
        let (mut surplus, mut novel) = (0.0, 0.0);
        for (label, count) in self.counts(phase.clone()).into_iter().enumerate() {
            let more = (count as f64 - shares[label] * phase.len() as f64).max(0.0);
            surplus += more;
            if count >= LEAST_CLUSTER || beside.iter().all(|counts| count > counts[label]) {
                novel += more;
            }
        }
        let may_be_chance = novel.round() < LEAST_NOVEL_SAMPLES && surplus < SURE_SURPLUS;
        surplus < LEAST_NOVELTY * phase.len() as f64 || may_be_chance
    }

    /// Two neighbours to join: a mixture and the side that it is more like, or two that are alike.
    fn redundant(&self, phases: &[Range<usize>]) -> Option<(usize, usize)> {
        let shares = Vec::from_iter(phases.iter().map(|it| self.shares(it)));
        let difference = |a: usize, b: usize| -> f64 {
            shares[a].iter().zip(&shares[b]).map(|(a, b)| (a - b).max(0.0)).sum()
        };
        let width =
            |at: usize| self.place_before(phases[at].end) - self.place_before(phases[at].start);
        let is_like_next = |&at: &usize| {
            let (short, long) =
                if phases[at].len() < phases[at + 1].len() { (at, at + 1) } else { (at + 1, at) };
            self.adds_little(&phases[short], &shares[long], &[&phases[long]])
        };
        let is_mixture = |&at: &usize| {
            let beside = shares[at - 1].iter().zip(&shares[at + 1]).map(|(a, b)| 2.0 * (a + b));
            let neighbours = [&phases[at - 1], &phases[at + 1]];
            width(at) < WIDEST_MIXTURE
                && self.adds_little(&phases[at], &Vec::from_iter(beside), &neighbours)
        };
        let mixtures = (1..phases.len().saturating_sub(1)).filter(is_mixture);
        let first = match mixtures.min_by(|&a, &b| width(a).total_cmp(&width(b))) {
            Some(at) => at - usize::from(difference(at, at - 1) < difference(at, at + 1)),
            None => (0..phases.len() - 1).find(is_like_next)?,
        };
        Some((first, first + 1))
    }

    /// Moves the start of a phase to where the fewest samples lie on the wrong side.
    fn sharpen(&self, phases: &mut [Range<usize>], at: usize) {
        let Some([before, after]) = phases.get_mut(at - 1..=at) else { return };
        let (left, right) = (self.counts(before.clone()), self.counts(after.clone()));
        let (mut sum, mut best) = (0.0, (f64::MIN, after.start));
        for sample in before.start..after.end - 1 {
            let label = self.labels[sample];
            // Without its own vote, or a short phase would hold on to each sample that it has.
            let share = |counts: &[usize], phase: &Range<usize>| {
                (counts[label] - usize::from(phase.contains(&sample))) as f64 / phase.len() as f64
            };
            let (left, right) = (share(&left, before), share(&right, after));
            sum += (left - right) / (left + right).max(f64::MIN_POSITIVE);
            let fewest = (sample + 1 - before.start).min(after.end - sample - 1);
            if sum > best.0 && fewest >= LEAST_SAMPLES {
                best = (sum, sample + 1);
            }
        }
        (before.end, after.start) = (best.1, best.1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What would be joined of phases with these labels, whose samples lie evenly.
    fn redundant(phases: &[Vec<usize>]) -> Option<(usize, usize)> {
        let labels = phases.concat();
        let places = Vec::from_iter((0..labels.len()).map(|it| it as f64 / labels.len() as f64));
        let ranges = Vec::from_iter(phases.iter().scan(0..0, |range, phase| {
            *range = range.end..range.end + phase.len();
            Some(range.clone())
        }));
        let count = labels.iter().max().unwrap() + 1;
        Labelled { places: &places, labels, count }.redundant(&ranges)
    }

    #[test]
    fn a_phase_is_kept_whose_many_lines_are_each_rare_beside_it() {
        let ten_lines = |samples: usize| Vec::from_iter((0..samples).map(|it| 1 + it % 10));
        let mostly_other = [vec![0; 1000], ten_lines(100)].concat();
        assert_eq!(redundant(&[mostly_other.clone(), ten_lines(90)]), None);
        assert_eq!(redundant(&[mostly_other, ten_lines(8)]), Some((0, 1)));
    }

    #[test]
    fn a_short_phase_is_kept_though_some_of_its_samples_stray() {
        let with_strays = [vec![0; 498], vec![1; 2]].concat();
        assert_eq!(redundant(&[with_strays.clone(), vec![1; 7], with_strays]), None);
    }

    #[test]
    fn the_time_that_a_sample_takes_is_no_pause() {
        let places = Vec::from_iter((150..=850).map(|step| f64::from(step) / 1000.0));
        assert_eq!(pauses(&places, (9000, 100e-6), 20.0), []);
        assert_eq!(pauses(&places, (9000, 10e-3), 20.0), [0.0..0.15, 0.85..1.0]);
    }
}
