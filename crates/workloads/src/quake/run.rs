//! The whole workload: resume, step, audit, save, and check the physics if asked.

use std::path::PathBuf;
use std::time::Instant;

use serde::Serialize;

use super::checkpoints::Checkpoints;
use super::simulation::{REBALANCE_STEPS, Simulation};
use super::{Check, limits, verify};
use crate::{Error, Observer, Team};

/// The steps from one audit of the energy to the next.
const AUDIT_STEPS: u32 = 50;

/// What to do.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The cells along x, along y and in depth.
    pub size: [usize; 3],
    /// The source's cell, or `None` for one near a corner.
    pub source: Option<[usize; 3]>,
    /// The step to end at.
    pub steps: u32,
    /// The length of a step.
    pub time_step_ms: f64,
    /// Whether to leave out the tiles that the wave has not reached.
    pub skips: bool,
    /// The ranks along x and y, or `None` for the squarest grid.
    pub process_grid: Option<[u32; 2]>,
    /// Whether to move the cuts between ranks with the load.
    pub rebalances: bool,
    /// The store to resume from and to save in.
    pub store: Option<PathBuf>,
    /// That store's options, as `key=value,...`.
    pub store_options: String,
    /// The steps from one checkpoint to the next, above 0.
    pub checkpoint_steps: u32,
    /// Whether to compare the scheme with known solutions too.
    pub verifies: bool,
}

/// What came of it.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    /// Whether every audit and every check passed.
    pub verified: bool,
    /// What an audit found wrong. The run ended there.
    pub failure: Option<String>,
    /// The cells along x, along y and in depth.
    pub size: [usize; 3],
    /// The source's cell.
    pub source: [usize; 3],
    /// The steps that are done.
    pub steps: u32,
    /// Those of them that an earlier run had done.
    pub resumed_steps: u32,
    /// The ranks that ran.
    pub ranks: u32,
    /// Their number along x and y.
    pub process_grid: [u32; 2],
    /// How often the cuts moved.
    pub rebalances: u32,
    /// The time of this run's steps, with their checkpoints.
    pub time_s: f64,
    /// How often this run updated a cell's velocity and stress. Skipped tiles do not count.
    pub cell_updates: u64,
    /// That, over the time and the ranks. `None` if no step was left to do.
    pub cell_updates_per_s_per_rank: Option<f64>,
    /// The energy in the grid at the last audit.
    pub energy_j: f64,
    /// The most that an audit found in it.
    pub peak_energy_j: f64,
    /// The largest part of the energy that an audited step left unaccounted for.
    pub unaccounted_energy: f64,
    /// A hash of the final state, in hexadecimal. It does not depend on the ranks.
    pub digest: String,
    /// The comparisons with known solutions.
    pub checks: Vec<Check>,
}

/// Runs the workload. Collective.
pub fn run(settings: &Settings, team: Team, observer: &mut dyn Observer) -> Result<Outcome, Error> {
    let Settings { size, steps, rebalances, .. } = *settings;
    let (scene, process_grid) = team.agree(limits::scene(settings).and_then(|scene| {
        limits::check_memory(&scene, settings.store.is_some(), team.size())?;
        Ok((scene, limits::process_grid(size, settings.process_grid, team.size())?))
    }))?;
    let open = |path| Checkpoints::open(path, &settings.store_options, team);
    let mut store = settings.store.as_deref().map(open).transpose()?;
    let mut simulation = Simulation::new(&scene, team, process_grid)?;
    if let Some(store) = &mut store
        && let Some(step) = store.latest(&scene, steps)?
    {
        observer.note(&format!("resuming after {step} of {steps} steps"));
        simulation.step = step;
        store.restore(&mut simulation)?;
    }

    let (resumed_steps, start) = (simulation.step, Instant::now());
    let (mut moves, mut failure) = (0, None);
    while simulation.step < steps && failure.is_none() {
        if rebalances && simulation.step.is_multiple_of(REBALANCE_STEPS) {
            moves += u32::from(simulation.rebalance()?);
        }
        let next = simulation.step + 1;
        let is_due = |every: u32| next.is_multiple_of(every) || next == steps;
        let store = store.as_mut().filter(|_| is_due(settings.checkpoint_steps));
        // What is saved has passed an audit.
        failure = simulation.advance(is_due(AUDIT_STEPS) || store.is_some())?;
        if let (Some(store), None) = (store, &failure) {
            store.save(&simulation)?;
        }
        observer.progress("simulating", f64::from(next) / f64::from(steps));
    }
    store.map(Checkpoints::close).transpose()?;
    let time_s = start.elapsed().as_secs_f64();

    let (steps, ledger) = (simulation.step, simulation.ledger);
    let totals = simulation.finish()?;
    let checks = match settings.verifies {
        true => verify::all(team, process_grid, observer)?,
        false => Vec::new(),
    };
    let rate = totals.cell_updates as f64 / time_s / f64::from(team.size());
    Ok(Outcome {
        verified: failure.is_none() && checks.iter().all(|check| check.passed),
        failure: failure.map(|failure| format!("in step {steps}, {failure}")),
        size,
        source: scene.source.cell,
        steps,
        resumed_steps,
        ranks: team.size(),
        process_grid,
        rebalances: moves,
        time_s,
        cell_updates: totals.cell_updates,
        cell_updates_per_s_per_rank: (steps > resumed_steps).then_some(rate),
        energy_j: ledger.energy_j,
        peak_energy_j: ledger.peak_energy_j,
        unaccounted_energy: ledger.unaccounted,
        digest: format!("{:016x}", totals.digest),
        checks,
    })
}
