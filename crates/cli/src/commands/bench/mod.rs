//! `rankle bench`: one file for each workload, and the start and end of MPI that they share.

mod cholesky;
mod collectives;
mod conv;
mod graphlets;
mod halo;
mod hpcg;
mod quake;
mod spmv;
mod tasks;
mod values;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use rankle_mpi::Launched;
use rankle_workloads::{Error, Observer, Problem, Team};

use crate::progress::Progress;
use crate::{BAD_INPUT, CHECK_FAILED, messages};

/// Run a real, verified workload, alone or under any MPI launcher
#[derive(clap::Args)]
pub struct Bench {
    #[command(subcommand)]
    workload: Workload,
    /// Print the results as one JSON object
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Workload {
    Quake(quake::Quake),
    Graphlets(graphlets::Graphlets),
    Halo(halo::Halo),
    Collectives(collectives::Collectives),
    Spmv(spmv::Spmv),
    Conv(conv::Conv),
    Hpcg(hpcg::Hpcg),
    Cholesky(cholesky::Cholesky),
    Tasks(tasks::Tasks),
}

/// What a workload has to show.
struct Results {
    text: String,
    verified: bool,
}

fn as_json(outcome: &impl serde::Serialize) -> String {
    #[derive(serde::Serialize)]
    struct Versioned<T> {
        schema: u32,
        #[serde(flatten)]
        outcome: T,
    }
    serde_json::to_string_pretty(&Versioned { schema: 1, outcome }).expect("it is plain data")
}

impl Results {
    fn new<T: serde::Serialize>(
        json: bool,
        outcome: &T,
        lines: impl FnOnce(&T) -> Vec<String>,
        verified: bool,
    ) -> Self {
        let text = match json {
            true => as_json(outcome),
            false => lines(outcome).join("\n"),
        };
        Self { text: text + "\n", verified }
    }
}

/// Refuses before the run a file that could not be written after it.
fn check_folder(option: &str, file: &Path) -> Result<(), Problem> {
    let has_folder = file.parent().is_some_and(|it| it.as_os_str().is_empty() || it.is_dir());
    (has_folder && !file.is_dir()).then_some(()).ok_or_else(|| Problem {
        what: format!("cannot write {}", file.display()),
        help: format!("give {option} a file in a folder that exists"),
    })
}

/// Only the first rank has a voice.
pub struct Speaker(pub Option<Progress>);

impl Observer for Speaker {
    fn note(&mut self, text: &str) {
        if let Some(progress) = &mut self.0 {
            // Takes the bar off the line.
            *progress = Progress::start();
            messages::note(text);
        }
    }

    fn progress(&mut self, step: &str, done: f64) {
        self.0.iter_mut().for_each(|progress| progress.show(step, done));
    }
}

impl Bench {
    pub fn run(self) -> Result<ExitCode> {
        let launched = Launched::start()?;
        let team = Team(launched.as_ref().map(Launched::world));
        let mut speaker = Speaker(team.is_first().then(Progress::start));
        let results = match self.workload {
            Workload::Quake(quake) => quake.run(self.json, team, &mut speaker),
            Workload::Graphlets(graphlets) => graphlets.run(self.json, team, &mut speaker),
            Workload::Halo(halo) => halo.run(self.json, team, &mut speaker),
            Workload::Collectives(it) => it.run(self.json, team, &mut speaker),
            Workload::Spmv(spmv) => spmv.run(self.json, team, &mut speaker),
            Workload::Conv(conv) => conv.run(self.json, team, &mut speaker),
            Workload::Hpcg(hpcg) => hpcg.run(self.json, team, &mut speaker),
            Workload::Cholesky(cholesky) => cholesky.run(self.json, team, &mut speaker),
            Workload::Tasks(tasks) => tasks.run(self.json, team),
        };
        drop(speaker);
        let status = match results {
            // Leaving without finalizing makes the launcher end the other ranks.
            Err(Error::Mpi(error)) => return Err(error.into()),
            Err(Error::Shared(problem)) => {
                if team.is_first() {
                    messages::error(&messages::problem(problem.what, problem.help));
                }
                BAD_INPUT
            }
            Ok(Results { text, verified }) => {
                if team.is_first() {
                    messages::print(&text)?;
                }
                if verified { 0 } else { CHECK_FAILED }
            }
        };
        launched.map(Launched::finalize).transpose()?;
        Ok(ExitCode::from(status))
    }
}
