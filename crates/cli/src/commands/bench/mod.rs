//! `rankle bench`: one file for each workload, and the start and end of MPI that they share.

mod collectives;
mod conv;
mod graphlets;
mod halo;
mod quake;

use std::process::ExitCode;

use anyhow::Result;
use rankle_mpi::Launched;
use rankle_workloads::{Error, Observer, Team};

use crate::progress::Progress;
use crate::{BAD_INPUT, CHECK_FAILED, messages};

/// Run a real, verified workload, alone or under any MPI launcher
#[derive(clap::Args)]
pub struct Bench {
    #[command(subcommand)]
    workload: Workload,
    /// Print the results as one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Workload {
    Quake(quake::Quake),
    Graphlets(graphlets::Graphlets),
    Halo(halo::Halo),
    Collectives(collectives::Collectives),
    Conv(conv::Conv),
}

/// What a workload has to show.
struct Results {
    text: String,
    verified: bool,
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
            Workload::Conv(conv) => conv.run(self.json, team, &mut speaker),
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
