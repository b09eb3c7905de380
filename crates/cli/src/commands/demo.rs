use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use clap::value_parser;
use rankle_launch::Job;

use super::record;
use crate::example;
use crate::messages::{self, problem};

/// Record an earthquake simulation with a real imbalance, and print its verdict
///
/// It runs `rankle bench quake` for a few seconds, under the MPI launcher on the PATH.
#[derive(clap::Args)]
pub struct Demo {
    /// The run folder [default: a new one under the current folder]
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
    /// How many ranks, also more than there are cores [default: one for each core, from 2 to 16]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=64))]
    ranks: Option<u32>,
}

const DOCTOR: &str = "run `rankle doctor`";

impl Demo {
    pub fn run(self) -> Result<ExitCode> {
        let launcher = example::launcher().ok_or_else(|| {
            problem("no mpirun, mpiexec or srun is on the PATH", example::INSTALL_MPI)
        })?;
        let (cores, program) = (cores(), std::env::current_exe().context("cannot find itself")?);
        let ranks = self.ranks.unwrap_or(cores.clamp(2, 16));
        let mut words =
            Vec::from_iter(sharing_option(&launcher, ranks > cores).map(OsString::from));
        words.extend(["-n".into(), ranks.to_string().into(), program.into()]);
        words.extend(["bench".into(), "quake".into()]);
        let mut job = Job::new(launcher.into(), words);
        let Some(folder) = record::set_up(&mut job, self.output.as_deref(), false)? else {
            return Err(problem("the simulation cannot be recorded", DOCTOR));
        };
        let team = if ranks == 1 { "1 rank".into() } else { format!("{ranks} ranks") };
        messages::note(&format!("recording `rankle bench quake` on {team}"));
        if ranks > cores {
            messages::note("ranks share cores, so their times include waiting for one");
        }
        let status = job
            .run()
            .map_err(|error| problem(format!("cannot start the launcher: {error}"), DOCTOR))?;
        messages::print(&record::verdict(&job, &folder, status)?)?;
        if !status.success() {
            return Err(problem(
                format!("the simulation failed ({status})"),
                "run `rankle doctor`",
            ));
        }
        // A grid has an inside from 3 × 3 on.
        if ranks < 9 {
            messages::note("the page shows the heavy edges too with `rankle demo --ranks 16`");
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Those that this process may use. Two hardware threads count as one, as they do for launchers.
fn cores() -> u32 {
    let threads = std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
    let smt = std::fs::read_to_string("/sys/devices/system/cpu/smt/active").unwrap_or_default();
    if smt.trim() == "1" { threads.div_ceil(2) } else { threads }
}

/// What makes the launcher start more ranks than it counts cores. MPICH's needs nothing.
fn sharing_option(launcher: &Path, is_crowded: bool) -> Option<&'static str> {
    if launcher.ends_with("srun") {
        return is_crowded.then_some("--overcommit");
    }
    // Always for Open MPI, which may count fewer slots than there are cores.
    let output = Command::new(launcher).arg("--version").stdin(Stdio::null()).output().ok()?;
    let version = String::from_utf8_lossy(&output.stdout);
    ["Open MPI", "OpenRTE"].iter().any(|name| version.contains(name)).then_some("--oversubscribe")
}
