//! Small experiments that hold the scheme against what is known.

use rankle_mpi::MpiError;
use serde::Serialize;

use super::block::Vectors;
use super::exact;
use super::kernel::REACH;
use super::scene::{CELL_M, GRANITE, SEDIMENT, Scene, Source};
use super::simulation::{REBALANCE_STEPS, Simulation};
use crate::{Observer, Team};

const STEP_S: f64 = 0.0075;
/// A moment tensor with no symmetry for an error to hide in.
const OBLIQUE_N_M: [[f64; 3]; 3] = [[9e14, 7e14, -5e14], [7e14, -3e14, 4e14], [-5e14, 4e14, 6e14]];

/// The result of one experiment.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// Its name.
    pub name: &'static str,
    /// What it measures.
    pub measure: &'static str,
    /// The relative error that it found.
    pub error: f64,
    /// The most that passes.
    pub limit: f64,
    /// Whether it passed.
    pub passed: bool,
}

type Experiment = (&'static str, &'static str, f64, fn() -> Result<f64, MpiError>);

const EXPERIMENTS: [Experiment; 5] = [
    ("point-source", "misfit against the exact full-space solution", 0.02, point_source),
    ("reflections", "largest difference from a grid too large to reflect", 0.01, reflections),
    ("free-surface", "error in the speed of the Rayleigh wave", 0.01, free_surface),
    ("layer", "misfit of plane P and S waves against the exact echoes", 0.02, layer),
    ("skipping", "misfit against a run that skips no tile", 1e-5, skipping),
];

/// Runs them all, shared among the ranks. Collective.
pub fn all(
    team: Team,
    ranks: [u32; 2],
    observer: &mut dyn Observer,
) -> Result<Vec<Check>, MpiError> {
    let check =
        |name, measure, limit, error| Check { name, measure, error, limit, passed: error <= limit };
    let mut errors = Vec::new();
    let own = team.share(team.rank(), EXPERIMENTS.len() as u32);
    for index in own.clone() {
        observer.progress("verifying", f64::from(index - own.start) / own.len() as f64);
        errors.push(EXPERIMENTS[index as usize].3()?);
    }
    let errors = team.all_gather(&errors)?.concat();
    let results = EXPERIMENTS.iter().zip(errors);
    let mut checks: Vec<_> = results.map(|(it, error)| check(it.0, it.1, it.2, error)).collect();
    let measure = match ranks == [1, 1] && !Vectors::has_choice() {
        true => "only whether a run differs when repeated: more needs several ranks, or AVX2",
        false => "whether these ranks, rebalanced, differ from one without AVX2",
    };
    checks.push(check("same-bits", measure, 0.0, u8::from(!has_same_bits(team, ranks)?).into()));
    Ok(checks)
}

/// The three velocities at one place, step by step.
type Seismogram = Vec<[f64; 3]>;

fn record(scene: &Scene, steps: u32, cells: &[[usize; 3]]) -> Result<Vec<Seismogram>, MpiError> {
    let mut simulation = Simulation::new(scene, Team(None), [1, 1])?;
    let mut seismograms = vec![Vec::new(); cells.len()];
    for _ in 0..steps {
        simulation.advance(false)?;
        for (seismogram, &cell) in seismograms.iter_mut().zip(cells) {
            seismogram.push([0, 1, 2].map(|component| simulation.velocity_m_s(cell, component)));
        }
    }
    Ok(seismograms)
}

/// The same from a formula that takes the component and the time.
fn sample(steps: u32, formula: impl Fn(usize, f64) -> f64) -> Seismogram {
    let at = |time_s| [0, 1, 2].map(|component| formula(component, time_s));
    (0..steps).map(|step| at((f64::from(step) + 0.5) * STEP_S)).collect()
}

/// The largest, where `f64::max` would pass over a NaN.
fn worst(errors: impl IntoIterator<Item = f64>) -> f64 {
    errors.into_iter().map(f64::abs).max_by(f64::total_cmp).unwrap_or(f64::NAN)
}

/// The squared length at each step: of the difference, and of the reference.
fn squares<'a>(found: &'a Seismogram, known: &'a Seismogram) -> (Vec<f64>, Vec<f64>) {
    let square = |a: &[f64; 3], b: &[f64; 3]| (0..3).map(|n| (a[n] - b[n]).powi(2)).sum::<f64>();
    found.iter().zip(known).map(|(a, b)| (square(a, b), square(b, &[0.0; 3]))).unzip()
}

/// The L2 norm of the difference over that of the reference, with no shift or scale fitted.
fn misfit(found: &Seismogram, known: &Seismogram) -> f64 {
    let (difference, reference) = squares(found, known);
    (difference.iter().sum::<f64>() / reference.iter().sum::<f64>()).sqrt()
}

fn in_granite(size: [usize; 3], cell: [usize; 3], frequency_hz: f64) -> Scene {
    let source = Source { cell, moment_n_m: OBLIQUE_N_M, frequency_hz };
    Scene { size, step_s: STEP_S, cover: Vec::new(), source, skips: true }
}

/// The source lies so deep that the surface's echo comes after the end.
fn point_source() -> Result<f64, MpiError> {
    let (scene, steps) = (in_granite([52, 52, 72], [24, 24, 46], 2.0), 200);
    let cells =
        [[38, 24, 46], [24, 38, 48], [24, 24, 60], [33, 32, 54], [15, 30, 50], [20, 19, 43]];
    let exact =
        |cell| sample(steps, |n, t| exact::point_source(GRANITE, &scene.source, cell, n, t));
    let found = record(&scene, steps, &cells)?;
    Ok(worst(found.iter().zip(cells).map(|(found, cell)| misfit(found, &exact(cell)))))
}

/// In layered ground, two cells from each absorbing face and from their corners.
fn reflections() -> Result<f64, MpiError> {
    let cells = [
        [12, 20, 8],
        [27, 20, 0],
        [20, 12, 0],
        [20, 27, 8],
        [20, 20, 17],
        [27, 27, 17],
        [12, 12, 0],
    ];
    let run = |more: usize| {
        let mut scene = Scene::earthquake(
            [40 + 2 * more, 40 + 2 * more, 30 + more],
            [20 + more, 20 + more, 8],
            STEP_S,
        );
        scene.source = Source { moment_n_m: OBLIQUE_N_M, frequency_hz: 2.5, ..scene.source };
        record(&scene, 220, &cells.map(|[x, y, z]| [x + more, y + more, z]))
    };
    let (small, large) = (run(0)?, run(38)?);
    let peaks = small.iter().zip(&large).map(|(small, large)| squares(small, large));
    Ok(worst(peaks.map(|(difference, reference)| (worst(difference) / worst(reference)).sqrt())))
}

/// Times the wave from a shallow line source between two far places on the surface.
fn free_surface() -> Result<f64, MpiError> {
    let mut scene = in_granite([260, 1, 64], [14, 0, 3], 1.5);
    scene.source.moment_n_m = [[1e15, 0.0, 0.0], [0.0; 3], [0.0, 0.0, 1e15]];
    let (near, far) = (124, 244);
    let found = record(&scene, 1200, &[[near, 0, 0], [far, 0, 0]])?;
    let correlation =
        |lag: usize| found[0].iter().zip(&found[1][lag..]).map(|(a, b)| a[2] * b[2]).sum();
    let correlations: Vec<f64> = (0..1200).map(correlation).collect();
    let best = (1..1199).max_by(|&a, &b| correlations[a].total_cmp(&correlations[b])).unwrap_or(1);
    // The top of the parabola through three lags.
    let [before, at, after] = [best - 1, best, best + 1].map(|lag| correlations[lag]);
    let lag = best as f64 + (before - after) / (2.0 * (before - 2.0 * at + after));
    let speed_m_s = (far - near) as f64 * CELL_M / (lag * STEP_S);
    Ok((speed_m_s / exact::rayleigh_speed_m_s(GRANITE) - 1.0).abs())
}

/// Plane waves rise into sediment, double at the surface, and echo between the two.
fn layer() -> Result<f64, MpiError> {
    let (cells, steps) = (12, 1400);
    let scene =
        Scene { cover: vec![(SEDIMENT, cells)], ..in_granite([1, 1, 200], [0, 0, 30], 0.75) };
    let exact = sample(steps, |n, t| exact::layer([SEDIMENT, GRANITE], cells, &scene.source, n, t));
    let found = record(&scene, steps, &[[0; 3]])?.remove(0);
    let only = |n: usize, all: &Seismogram| all.iter().map(|it| [it[n], 0.0, 0.0]).collect();
    Ok(worst((0..3).map(|n| misfit(&only(n, &found), &only(n, &exact)))))
}

/// In granite, where the wave keeps up with the front.
fn skipping() -> Result<f64, MpiError> {
    let scene = in_granite([80, 28, 24], [12, 12, 6], 1.5);
    let cells = [[20, 16, 0], [40, 12, 6], [68, 16, 0]];
    let skipped = record(&scene, 360, &cells)?;
    let whole = record(&Scene { skips: false, ..scene }, 360, &cells)?;
    Ok(worst(skipped.iter().zip(&whole).map(|(skipped, whole)| misfit(skipped, whole))))
}

/// Only the first rank runs alone, since a grid for many ranks is large.
fn has_same_bits(team: Team, ranks: [u32; 2]) -> Result<bool, MpiError> {
    let [x, y] = ranks.map(|ranks| 31 + (REACH + 1) * ranks as usize);
    let mut scene = Scene::earthquake([x, y, 23], [11, 12, 5], STEP_S);
    scene.source.moment_n_m = OBLIQUE_N_M;
    let digest = |team, ranks, vectors| {
        let mut simulation = Simulation::new(&scene, team, ranks)?;
        simulation.vectors = vectors;
        for step in 0..100_u32 {
            if step.is_multiple_of(REBALANCE_STEPS) {
                simulation.rebalance()?;
            }
            simulation.advance(false)?;
        }
        simulation.finish().map(|totals| totals.digest)
    };
    let shared = digest(team, ranks, Vectors::Widest)?;
    let alone = team.is_first().then(|| digest(Team(None), [1, 1], Vectors::Baseline));
    Ok(team.all_gather(alone.transpose()?.as_slice())?[0] == [shared])
}
