use clap::value_parser;
use rankle_analysis::units::{count, counted, seconds};
use rankle_workloads::tasks::overhead::{self, Outcome, Shape};
use rankle_workloads::{Error, Team};

use super::Results;
use super::values::one_of;

/// Time the task runtime on tasks that do next to nothing
#[derive(clap::Args)]
pub struct Tasks {
    /// Each task depends on the one before, or on two neighbours in a square
    #[arg(long, default_value = "chain", value_parser = one_of([("chain", Shape::Chain), ("wavefront", Shape::Wavefront)]))]
    shape: Shape,
    /// How many
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = value_parser!(u32).range(1..))]
    tasks: u32,
    /// The threads [default: this rank's share of the cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
}

impl Tasks {
    pub(super) fn run(self, json: bool, team: Team) -> Result<Results, Error> {
        let outcome =
            overhead::run(self.shape, self.tasks as usize, self.threads.map(usize::from), team)?;
        Ok(Results::new(json, &outcome, lines, outcome.verified))
    }
}

/// As in "on 2 threads of each of 4 ranks".
pub(super) fn on_threads(threads: usize, ranks: u32) -> String {
    let of_ranks = if ranks > 1 { format!(" of each of {ranks} ranks") } else { String::new() };
    format!("on {}{of_ranks}", counted(threads as u64, "thread"))
}

fn lines(outcome: &Outcome) -> Vec<String> {
    let shape = if outcome.shape == Shape::Chain { "chain" } else { "wavefront" };
    let (tasks, place) = (count(outcome.tasks as u64), on_threads(outcome.threads, outcome.ranks));
    vec![
        format!("ran       a {shape} of {tasks} tasks {place}"),
        match outcome.verified {
            true => "verified  the data are those of a plain loop".into(),
            false => "FAILED    the data are not those of a plain loop".into(),
        },
        format!("time      {}, or {:.0} ns a task", seconds(outcome.time_s), outcome.ns_per_task),
    ]
}
