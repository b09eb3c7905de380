//! Tells a change from noise.
//!
//! Repeats show their own scatter. A single run cannot, so it is given a floor, and what its
//! iterations and its waits for a core show of the machine's disturbances.

use super::Change;
use super::statistics::{Variance, mean, sample_variance, variance_of_sum};
use crate::figures::Figures;
use crate::units::{percent, seconds};

/// The standard deviation of a single run's time is taken to be at least this part of it,
const FLOOR_SHARE: f64 = 0.015;
/// and at least this, since the scheduler can hold up any run.
const FLOOR_S: f64 = 0.001;
/// The time that a run waits for a core is taken to vary by this part, which adds to the floor.
const CORE_WAIT_SHARE: f64 = 0.1;
/// A part of the run gets its share of the floor's variance, and this share more: the smallest
/// wait takes up the noise of the computation around it.
const SPILL_SHARE: f64 = 0.1;
/// Sums that differ by less than this part are equal but for rounding.
const ROUNDING: f64 = 1e-12;

/// What sort of figure is compared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unit {
    /// A part of the run time.
    Seconds,
    /// The loop's time, divided by its iterations.
    SecondsPerIteration,
    /// 1 − a part of the run time / the run time.
    Efficiency,
    /// A number that the program decides.
    Count,
    /// A number that timing decides, so that only repeats can judge it.
    Polls,
}

/// The runs of both sides, BEFORE's first.
pub(super) struct Noise<'a> {
    pub runs: Vec<&'a Figures>,
    pub before_runs: usize,
    /// What the iterations of the single runs add to the variance of the change in run time.
    in_loop: Option<Variance>,
    /// How much more time AFTER lost to waits for a core than BEFORE.
    core_wait_s: f64,
}

impl<'a> Noise<'a> {
    pub fn new(runs: Vec<&'a Figures>, before_runs: usize) -> Self {
        let sides: [&[_]; 2] = runs.split_at(before_runs).into();
        let (in_loop, core_wait_s) = (in_loop(sides), core_wait_s(sides));
        Self { runs, before_runs, in_loop, core_wait_s }
    }

    pub fn sides<'b, T>(&self, by_run: &'b [T]) -> [&'b [T]; 2] {
        by_run.split_at(self.before_runs).into()
    }

    pub fn compare(&self, unit: Unit, figure: impl Fn(&Figures) -> Option<f64>) -> Change {
        self.compare_values(unit, self.runs.iter().map(|run| figure(run)))
    }

    /// Takes a value for each run. A side is unknown if any of its runs is.
    pub fn compare_values(&self, unit: Unit, values: impl Iterator<Item = Option<f64>>) -> Change {
        let values: Vec<_> = values.collect();
        let values = self.sides(&values).map(|it| it.iter().copied().collect::<Option<Vec<_>>>());
        let [before, after] = values.each_ref().map(|side| side.as_deref().map(mean));
        let mut result = Change { before, after, ..Change::default() };
        // What a run that was cut short adds up to says nothing.
        let is_fair = unit == Unit::SecondsPerIteration || self.runs.iter().all(|it| it.complete);
        let ([Some(old), Some(new)], true) = (&values, is_fair) else { return result };
        let (before, change) = (mean(old), mean(new) - mean(old));
        result.change = Some(change);
        result.relative = (before > 0.0).then(|| change / before);
        if unit == Unit::Polls && old.len().min(new.len()) == 1 {
            return result;
        }
        // Waits for a core only ever slow a run, so they widen the interval at one end.
        let margin = |core_wait_s| self.variance(unit, [old, new], core_wait_s).margin();
        let mut margins = [self.core_wait_s.max(0.0), self.core_wait_s.min(0.0)].map(margin);
        if unit == Unit::Efficiency {
            margins.reverse();
        }
        // No figure can fall below 0.
        let interval = [(change - margins[0]).max(-before), change + margins[1]];
        result.interval = Some(interval);
        result.relative_interval = (before > 0.0).then(|| interval.map(|end| end / before));
        result.beyond_noise = Some(interval[0].max(-interval[1]) > ROUNDING * before);
        result
    }

    /// The variance of the difference between the sides' means.
    fn variance(&self, unit: Unit, values: [&[f64]; 2], core_wait_s: f64) -> Variance {
        let singles = values.iter().filter(|side| side.len() == 1).count();
        // A disturbance can land anywhere, so every figure bears all of it.
        let core_wait = Variance::known((core_wait_s / 2.0).powi(2));
        let seen: Variance = self.in_loop.into_iter().chain([core_wait]).sum();
        let sides = || values.into_iter().zip(self.sides(&self.runs));
        let assumed: Variance = sides()
            .filter(|(values, _)| values.len() == 1)
            .map(|(values, runs)| of_single_run(unit, values[0], runs[0], seen.shared_by(singles)))
            .sum();
        let repeats = values.into_iter().filter(|side| side.len() > 1).map(|side| {
            let (scatter, runs) = (sample_variance(side), side.len() as f64);
            // A single run is taken to scatter no less than the repeats on the other side.
            let lent = if singles > 0 { (scatter - assumed.value).max(0.0) } else { 0.0 };
            Variance::estimated(scatter / runs + lent, runs - 1.0)
        });
        repeats.chain([assumed]).sum()
    }

    /// How noise is judged, in words.
    pub fn method(&self) -> String {
        let [before, after] = self.sides(&self.runs).map(<[_]>::len);
        let floor = format!("{} a run (at least {})", percent(FLOOR_SHARE), seconds(FLOOR_S));
        let advice = "Repeats on both sides give a firmer answer.";
        match self.in_loop {
            _ if before.min(after) > 1 => {
                format!("Noise is judged from {before} and {after} repeats, by Welch's t.")
            }
            Some(_) => format!(
                "A single run does not show how runs vary, so its noise is that of its iterations plus an assumed {floor}. {advice}"
            ),
            None => format!(
                "A single run does not show how runs vary, and there is no loop to learn from, so its noise is an assumed {floor}. {advice}"
            ),
        }
    }
}

/// The floor and the disturbances that were `seen`, in the unit of a figure.
fn of_single_run(unit: Unit, value: f64, run: &Figures, seen: Variance) -> Variance {
    let run_s = run.window.duration_s.max(f64::MIN_POSITIVE);
    // The figure as a time within the run, and how much of the figure a second makes.
    let (time_s, per_second) = match unit {
        Unit::Seconds => (value, 1.0),
        Unit::Efficiency => ((1.0 - value) * run_s, 1.0 / run_s),
        Unit::SecondsPerIteration => {
            let count = run.iterations.count.unwrap_or(1).max(1) as f64;
            (value * count, 1.0 / count)
        }
        Unit::Count | Unit::Polls => return Variance::default(),
    };
    let share = (time_s / run_s + SPILL_SHARE).clamp(SPILL_SHARE, 1.0);
    let crowding_s = CORE_WAIT_SHARE * run.trust.core_wait_share.unwrap_or(0.0) * run_s;
    let floor_s = (FLOOR_SHARE * run_s).max(FLOOR_S).hypot(crowding_s);
    let floor = Variance::known(floor_s.powi(2) * share);
    [floor, seen].into_iter().sum::<Variance>().scaled(per_second)
}

/// Like iteration is compared with like where all runs have the same ones, so that what the program
/// does in every run, such as an output step, is no noise.
fn in_loop(sides: [&[&Figures]; 2]) -> Option<Variance> {
    let shape = |run: &Figures| (run.iterations.count, run.iterations.duration_s.len());
    if sides.concat().iter().all(|run| shape(run) == shape(sides[0][0])) {
        let [old, new] = sides.map(|runs| {
            let at = |slot| runs.iter().map(|run| run.iterations.duration_s[slot]).sum::<f64>();
            Vec::from_iter((0..shape(runs[0]).1).map(|slot| at(slot) / runs.len() as f64))
        });
        // A change can add to each iteration or multiply it. Neither is noise.
        let ratio = new.iter().sum::<f64>() / old.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let left_by = |factor: f64| {
            variance_of_sum(&Vec::from_iter(old.iter().zip(&new).map(|(a, b)| b - factor * a)))
        };
        let (added, multiplied) = (left_by(1.0)?, left_by(ratio)?);
        return Some(if multiplied.value < added.value { multiplied } else { added });
    }
    let singles = sides.into_iter().filter(|runs| runs.len() == 1);
    let known = singles.filter_map(|runs| {
        let iterations = &runs[0].iterations;
        // The last group may be short.
        let whole = iterations.duration_s.len().saturating_sub((iterations.group_size > 1).into());
        variance_of_sum(&iterations.duration_s[..whole])
    });
    known.reduce(|a, b| [a, b].into_iter().sum())
}

/// Waits that both sides have alike shift neither.
fn core_wait_s(sides: [&[&Figures]; 2]) -> f64 {
    let [old, new] = sides.map(|runs| {
        let over =
            |figure: fn(&Figures) -> f64| mean(&Vec::from_iter(runs.iter().map(|run| figure(run))));
        (over(|run| run.trust.core_wait_share.unwrap_or(0.0)), over(|run| run.window.duration_s))
    });
    let run_s = if old.0 < new.0 { new.1 } else { old.1 };
    run_s * (new.0 - old.0) / (1.0 - old.0.min(new.0)).max(f64::EPSILON)
}
