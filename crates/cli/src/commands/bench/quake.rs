use std::path::PathBuf;

use clap::value_parser;
use rankle_topology::quantity::parse_ns;
use rankle_workloads::quake::{self, Outcome, Settings};
use rankle_workloads::{Error, Observer, Team};

use super::Results;
use super::values::{numbers, size};

/// Simulate an earthquake's waves, whose load is uneven in space and in time
///
/// The absorbing layers make the ranks at the edges heavy, and tiles are skipped until the wave
/// reaches them. Every run audits its energy.
#[derive(clap::Args)]
pub struct Quake {
    /// The cells of 100 m along x, along y and in depth
    #[arg(long, value_name = "N|XxYxZ", default_value = "128x64x64", value_parser = size)]
    size: [usize; 3],
    /// The step to end at
    #[arg(long, value_name = "N", default_value_t = 400, value_parser = value_parser!(u32).range(1..=1_000_000))]
    steps: u32,
    /// The length of a step
    #[arg(long, value_name = "TIME", default_value = "7.5ms", value_parser = parse_ns, allow_hyphen_values = true)]
    time_step: f64,
    /// The source's cell [default: near a corner]
    #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<usize, 3, ','>)]
    source: Option<[usize; 3]>,
    /// Move the cuts between the ranks with the load
    #[arg(long)]
    rebalance: bool,
    /// Update every tile from the start, so that only the edges are uneven
    #[arg(long)]
    no_skip: bool,
    /// The ranks along x and y [default: the squarest grid]
    #[arg(long, value_name = "XxY", value_parser = numbers::<u32, 2, 'x'>)]
    process_grid: Option<[u32; 2]>,
    /// Save checkpoints in this folder, and resume from it
    #[arg(long, value_name = "FOLDER")]
    store: Option<PathBuf>,
    /// That store's options
    #[arg(long, value_name = "KEY=VALUE,...", default_value = "keep=3", requires = "store")]
    store_options: String,
    /// The steps from one checkpoint to the next
    #[arg(long, value_name = "N", default_value_t = 100, requires = "store", value_parser = value_parser!(u32).range(1..))]
    checkpoint_every: u32,
    /// Also hold the scheme against exact solutions, and print the errors
    #[arg(long)]
    verify: bool,
}

impl Quake {
    pub(super) fn run(
        self,
        json: bool,
        team: Team,
        observer: &mut dyn Observer,
    ) -> Result<Results, Error> {
        let settings = Settings {
            size: self.size,
            source: self.source,
            steps: self.steps,
            time_step_ms: self.time_step / 1e6,
            skips: !self.no_skip,
            process_grid: self.process_grid,
            rebalances: self.rebalance,
            store: self.store,
            store_options: self.store_options,
            checkpoint_steps: self.checkpoint_every,
            verifies: self.verify,
        };
        let outcome = quake::run(&settings, team, observer)?;
        Ok(Results::new(json, &outcome, lines, outcome.verified))
    }
}

fn lines(outcome: &Outcome) -> Vec<String> {
    let Outcome { size: [x, y, z], process_grid: [a, b], time_s, digest, .. } = outcome;
    let ranks = if outcome.ranks == 1 { "1 rank".into() } else { format!("{a}x{b} ranks") };
    let moves = match outcome.rebalances {
        0 => String::new(),
        1 => ", rebalanced once".into(),
        count => format!(", rebalanced {count} times"),
    };
    let simulated = outcome.cell_updates_per_s_per_rank.map(|rate| {
        let (first, last, millions) = (outcome.resumed_steps + 1, outcome.steps, rate / 1e6);
        format!(
            "steps {first} to {last} in {time_s:.3} s: {millions:.1} million cell updates/s per rank"
        )
    });
    let mut lines = vec![
        format!("grid       {x}x{y}x{z} cells on {ranks}{moves}"),
        format!("simulated  {}", simulated.unwrap_or("nothing: the store has every step".into())),
        format!("digest     {digest}"),
        match &outcome.failure {
            None => {
                let part = outcome.unaccounted_energy;
                format!("verified   the energy balances to {part:.0e} of itself, and does not grow")
            }
            Some(failure) => format!("FAILED     {failure}"),
        },
    ];
    if !outcome.checks.is_empty() {
        lines.push(format!("\n{:<14}{:>9}{:>9}", "check", "error", "limit"));
    }
    lines.extend(outcome.checks.iter().map(|check| {
        let [error, limit] = [check.error, check.limit].map(|part| match part {
            0.0 => "0".into(),
            ..1e-4 => format!("{part:.0e}"),
            _ => format!("{:.2}%", 100.0 * part),
        });
        let verdict = if check.passed { "passed" } else { "FAILED" };
        format!("{:<14}{error:>9}{limit:>9}  {verdict}  {}", check.name, check.measure)
    }));
    lines
}
