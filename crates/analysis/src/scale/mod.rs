//! Predicts large runs from small ones, after Rosas, Giménez and Labarta: each factor of the
//! efficiency is fitted on its own, and the fits are multiplied.

mod fit;
mod likeness;

use serde::Serialize;

pub use fit::Model;
use fit::{Estimate, Fit};

use crate::diff::NamedRun;
use crate::figures::{Efficiency, SCHEMA};
use crate::units::{count, counted, percent};

/// With fewer different numbers of ranks, every model fits.
const MIN_SIZES: usize = 3;
/// How much an efficiency, and the time to compute, differ between like runs.
const EFFICIENCY_NOISE: f64 = 0.002;
const COMPUTATION_NOISE: f64 = 0.015;
/// A factor above this limits nothing.
const HARMLESS: f64 = 0.98;
const MAX_COMPUTATION: f64 = 1.5;
const CURVE_POINTS: u32 = 40;

/// What stays the same as ranks are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// The whole problem.
    Strong,
    /// Each rank's part.
    Weak,
}

/// The JSON of `rankle scale`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scaling {
    /// Always [`SCHEMA`].
    pub schema: u32,
    /// Strong or weak.
    pub mode: Mode,
    /// What matters most, as sentences.
    pub summary: Vec<String>,
    /// The fitted factors. All but the last multiply to the parallel efficiency.
    pub factors: Vec<Factor>,
    /// The runs, fewest ranks first.
    pub runs: Vec<Measured>,
    /// In the order that was asked for.
    pub predictions: Vec<Predicted>,
    /// What to distrust, as sentences.
    pub warnings: Vec<String>,
    /// What was assumed, as sentences.
    pub notes: Vec<String>,
    /// What only the page draws: predictions from the fewest ranks to the most.
    #[serde(skip)]
    pub curve: Vec<Predicted>,
}

/// One factor, and the model that fits it best.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Factor {
    /// Such as "load_balance" or "computation".
    pub name: &'static str,
    /// How its inverse grows.
    pub model: Model,
}

/// One run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Measured {
    /// Its path.
    pub name: String,
    /// Its number of ranks.
    pub ranks: u32,
    /// Its parallel efficiency.
    pub parallel_efficiency: f64,
    /// Its window's length.
    pub runtime_s: f64,
    /// In the order of [`Scaling::factors`].
    pub factors: Vec<f64>,
}

/// One number of ranks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Predicted {
    /// The number.
    pub ranks: u32,
    /// The product of the efficiencies' fits.
    pub parallel_efficiency: f64,
    /// Low and high.
    pub parallel_efficiency_interval: [f64; 2],
    /// The same times the computation's scaling.
    pub global_efficiency: f64,
    /// The run time.
    pub runtime_s: f64,
    /// Low and high.
    pub runtime_interval_s: [f64; 2],
    /// The name of the lowest factor.
    pub limiting_factor: &'static str,
    /// In the order of [`Scaling::factors`].
    pub factors: Vec<f64>,
}

/// Why runs give no prediction.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum BadSeries {
    /// They have too few different sizes.
    #[error("the runs have {}, and a fit needs {MIN_SIZES}", counted(*.0 as u64, "different rank count"))]
    TooFew(usize),
    /// This run tells no efficiency, or has no computation.
    #[error("{0} gives no parallel efficiency")]
    NoEfficiency(String),
}

type Reading = fn(&Efficiency) -> Option<f64>;

const COMPUTATION: &str = "computation";
const OPENMP: &str = "openmp";

/// The efficiencies that all runs tell.
fn readings(runs: &[&NamedRun], notes: &mut Vec<String>) -> Vec<(&'static str, Reading)> {
    let mut readings: Vec<(_, Reading)> = vec![("load_balance", |it| it.load_balance)];
    match runs.iter().find(|run| run.figures.efficiency.serialisation.is_none()) {
        None => {
            readings.push(("serialisation", |it| it.serialisation));
            readings.push(("transfer", |it| it.transfer));
        }
        Some(run) => {
            notes.push(format!(
                "{} cannot be replayed, so serialisation and transfer are fitted as one.",
                run.name
            ));
            readings.push(("communication", |it| it.communication));
        }
    }
    if runs.iter().any(|run| run.figures.efficiency.openmp.is_some()) {
        readings.push((OPENMP, |it| it.openmp));
    }
    readings
}

fn useful_s(run: &NamedRun) -> f64 {
    run.figures.load.mean_useful_s.unwrap_or(0.0)
}

/// Without a `mode`, it is the one that the runs' computation is closer to.
pub fn scale(runs: &[NamedRun], ranks: &[u32], mode: Option<Mode>) -> Result<Scaling, BadSeries> {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|run| run.figures.ranks);
    let sizes = runs.chunk_by(|a, b| a.figures.ranks == b.figures.ranks).count();
    let is_blank =
        |run: &&&NamedRun| run.figures.efficiency.parallel.is_none() || useful_s(run) == 0.0;
    if let Some(run) = runs.iter().find(is_blank) {
        return Err(BadSeries::NoEfficiency(run.name.clone()));
    }
    let (true, [first, .., last]) = (sizes >= MIN_SIZES, &runs[..]) else {
        return Err(BadSeries::TooFew(sizes));
    };
    let [fewest, most] = [first, last].map(|run| f64::from(run.figures.ranks));
    // With the same command, even a little less work for each rank speaks for the same problem.
    let (command, other) = (&first.figures.run.command, &last.figures.run.command);
    let exponent = if !command.is_empty() && command == other { 0.15 } else { 0.5 };
    let shrinks = useful_s(first) / useful_s(last) > (most / fewest).powf(exponent);
    let (apparent, mut notes) = (if shrinks { Mode::Strong } else { Mode::Weak }, Vec::new());
    notes.extend(mode.is_none().then(|| match apparent {
        Mode::Strong => "A rank's work shrinks as ranks are added, so this is taken for strong scaling. If it is not, give --weak.".into(),
        Mode::Weak => "A rank's work shrinks little or not at all as ranks are added, so this is taken for weak scaling. If it is not, give --strong.".to_owned(),
    }));
    let mode = mode.unwrap_or(apparent);
    let perfect_s =
        |ranks: f64| useful_s(first) * if mode == Mode::Strong { fewest / ranks } else { 1.0 };

    let readings = readings(&runs, &mut notes);
    let measured = Vec::from_iter(runs.iter().map(|run| {
        let efficiencies =
            readings.iter().map(|(_, read)| read(&run.figures.efficiency).unwrap_or(1.0));
        Measured {
            name: run.name.clone(),
            ranks: run.figures.ranks,
            parallel_efficiency: run.figures.efficiency.parallel.unwrap_or(0.0),
            runtime_s: run.figures.window.duration_s,
            factors: efficiencies
                .chain([perfect_s(run.figures.ranks.into()) / useful_s(run)])
                .collect(),
        }
    }));
    let names = readings.iter().map(|(name, _)| *name).chain([COMPUTATION]);
    let fits = Vec::from_iter(names.enumerate().map(|(at, name)| {
        let points =
            Vec::from_iter(measured.iter().map(|run| (f64::from(run.ranks), run.factors[at])));
        let noise = if name == COMPUTATION { COMPUTATION_NOISE } else { EFFICIENCY_NOISE };
        (name, Fit::new(&points, noise, name != COMPUTATION))
    }));
    let predict = |ranks: u32| predicted(&fits, ranks, perfect_s(ranks.into()));
    let predictions = Vec::from_iter(ranks.iter().copied().map(predict));
    let (low, high) = ranks
        .iter()
        .fold((fewest, most), |it, &ranks| (it.0.min(ranks.into()), it.1.max(ranks.into())));
    let steps = (0..=CURVE_POINTS).map(|at| {
        (low * (high / low).powf(f64::from(at) / f64::from(CURVE_POINTS))).round() as u32
    });
    let mut steps = Vec::from_iter(steps);
    steps.dedup();

    let mut warnings = likeness::warnings(&runs, mode);
    let best =
        measured.iter().filter_map(|run| run.factors.last()).fold(0.0, |a: f64, b| a.max(*b));
    warnings.extend((best > MAX_COMPUTATION).then(|| format!("The computation scales at {}, which caches seldom explain. Is it one problem, and the right one of --strong and --weak?", percent(best))));
    let hosts = last.figures.run.hosts.len();
    notes.extend((hosts == 1 && high > most).then(|| "All runs were on one host, so the prediction knows nothing of a network. `rankle predict --machine NAME -o RUN` gives runs that do.".into()));
    Ok(Scaling {
        schema: SCHEMA,
        mode,
        summary: predictions.iter().max_by_key(|it| it.ranks).map(sentences).unwrap_or_default(),
        factors: fits.iter().map(|(name, fit)| Factor { name, model: fit.model() }).collect(),
        curve: steps.into_iter().map(predict).collect(),
        runs: measured,
        predictions,
        warnings,
        notes,
    })
}

fn predicted(fits: &[(&'static str, Fit)], ranks: u32, perfect_s: f64) -> Predicted {
    let estimates = Vec::from_iter(fits.iter().map(|(name, fit)| (*name, fit.at(ranks.into()))));
    let without = |left_out: &'static str| {
        Estimate::product(estimates.iter().filter(move |it| it.0 != left_out).map(|it| it.1))
    };
    // The threads' losses lie within a rank's useful time.
    let (parallel, pace) = (without(COMPUTATION), without(OPENMP));
    let lowest = estimates.iter().min_by(|a, b| a.1.value.total_cmp(&b.1.value));
    Predicted {
        ranks,
        parallel_efficiency: parallel.value,
        parallel_efficiency_interval: [parallel.low, parallel.high.min(1.0)],
        global_efficiency: without("").value,
        runtime_s: perfect_s / pace.value,
        runtime_interval_s: [perfect_s / pace.high, perfect_s / pace.low],
        limiting_factor: lowest.map_or(COMPUTATION, |it| it.0),
        factors: estimates.iter().map(|it| it.1.value).collect(),
    }
}

fn sentences(at: &Predicted) -> Vec<String> {
    let [low, high] = at.parallel_efficiency_interval.map(percent);
    let (ranks, efficiency) = (count(at.ranks.into()), percent(at.parallel_efficiency));
    let lowest = at.factors.iter().copied().fold(f64::INFINITY, f64::min);
    let (name, meaning) = match at.limiting_factor {
        COMPUTATION => {
            ("The computation's scaling", "the ranks together do more work, or do it more slowly")
        }
        "load_balance" => ("Load balance", "the heaviest rank falls behind the mean"),
        "serialisation" => {
            ("Serialisation", "ranks wait for each other, and a faster network will not help")
        }
        "transfer" => ("Transfer", "the time goes to moving data"),
        OPENMP => ("OpenMP", "threads are idle"),
        _ => ("Communication", "the time goes to MPI"),
    };
    let limit = match lowest < HARMLESS {
        true => format!("{name} will limit it, at {}: {meaning}.", percent(lowest)),
        false => "These runs show no factor that will limit it.".into(),
    };
    let mut sentences = vec![
        format!(
            "On {ranks} ranks, expect a parallel efficiency of {efficiency} ({low} to {high})."
        ),
        limit,
    ];
    let [least, most] = at.parallel_efficiency_interval;
    let [shortest_s, longest_s] = at.runtime_interval_s;
    sentences.extend((most - least > 0.5 || longest_s > 10.0 * shortest_s).then(|| {
        "The runs are too small to say much so far out. Add a larger one, or repeats.".into()
    }));
    sentences
}
