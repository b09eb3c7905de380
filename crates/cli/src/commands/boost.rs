use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rankle_collectives::{Settings, topology_file_setting, variables};
use rankle_launch::{Job, Role, agent};
use rankle_mpi::settings;
use rankle_topology::HostGroups;
use rankle_topology::multilevel::Algorithm;
use tempfile::TempDir;

use super::record::cannot_start;
use crate::AGENT;
use crate::messages::{self, problem};

/// Run an MPI program, unmodified, with collectives that fit the machine
///
/// Put it around the launcher, or inside it. The job's output and exit status stay its own.
#[derive(clap::Args)]
pub struct Boost {
    /// The racks and sites of the hosts [default: $RANKLE_TOPOLOGY, Slurm's, or measured]
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// Use this algorithm wherever it applies, instead of the cost model's choice
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = algorithms())]
    algorithm: Option<Algorithm>,
    /// Leave floating-point sums and products to the MPI, so that they round as they do without boost
    #[arg(long)]
    keep_order: bool,
    /// Say at the end how many calls were boosted
    #[arg(short, long)]
    verbose: bool,
    /// The command, with its launcher and arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn algorithms() -> impl TypedValueParser<Value = Algorithm> {
    PossibleValuesParser::new(Algorithm::NAMES.map(|it| it.1)).try_map(|it| it.parse::<Algorithm>())
}

impl Boost {
    pub fn run(mut self) -> Result<ExitCode> {
        let program = self.command.remove(0);
        let mut job = Job::new(program.clone(), self.command);
        let topology = checked_topology(&job, self.topology)?;
        let flags = [(variables::KEEP_ORDER, self.keep_order), (variables::VERBOSE, self.verbose)];
        let mut chosen =
            Vec::from_iter(flags.iter().filter(|it| it.1).map(|it| (it.0, "on".into())));
        chosen.extend(self.algorithm.map(|it| (variables::ALGORITHM, it.to_string().into())));
        let boosting = Boosting::set_up(&mut job, topology.as_deref(), chosen)?;
        Ok(Boosting::run(boosting, &job, &program))
    }
}

/// The absolute path of the topology file, if there is one. Only rank 0 reads it.
pub fn checked_topology(job: &Job, option: Option<PathBuf>) -> Result<Option<PathBuf>> {
    let Some(path) = option.or_else(topology_file_setting) else { return Ok(None) };
    if job.speaks() {
        HostGroups::read(&path).map_err(|bad| problem(bad.what, bad.help))?;
    }
    Ok(Some(std::path::absolute(path)?))
}

/// A job that is to be boosted.
pub struct Boosting {
    /// Where its ranks show that they have the agent.
    roll_call: Option<TempDir>,
}

impl Boosting {
    /// `None` if the job has to run as it is. `chosen` goes before the settings in the environment.
    pub fn set_up(
        job: &mut Job,
        topology: Option<&Path>,
        mut chosen: Vec<(&'static str, OsString)>,
    ) -> Result<Option<Self>> {
        if !chosen.iter().any(|it| it.0 == variables::ALGORITHM) && job.speaks() {
            let remedy = format!("correct {}, or unset it", variables::ALGORITHM);
            Settings::of_process().map_err(|error| problem(error, &remedy))?;
        }
        let unboosted = |why: String| {
            messages::warning(&format!("the job runs without boost: {why}"));
            Ok(None)
        };
        let is_around = job.role == Role::Around;
        let agent = match agent::install(AGENT) {
            Ok(agent) => agent,
            Err(error) if is_around => {
                return unboosted(format!("{error}. Change {}.", error.setting));
            }
            // The other ranks would wait for this one.
            Err(error) => return Err(problem(&error, format!("change {}", error.setting))),
        };
        // Inside a launcher, this command itself brings the agent to each rank.
        let roll_call = if is_around && !settings::is_turned_off(variables::ROLL_CALL) {
            // All hosts see the agent's folder, or they could not load it.
            let folders = [agent.parent().map(Path::to_owned), std::env::current_dir().ok()];
            let make = |folder| {
                tempfile::Builder::new().prefix(".rankle-roll-call-").tempdir_in(folder).ok()
            };
            let Some(folder) = folders.into_iter().flatten().find_map(make) else {
                return unboosted("neither the agent's folder nor this one can be written. Put `rankle boost` inside the launcher.".into());
            };
            Some(folder)
        } else {
            None
        };

        let folder = roll_call.as_ref().map_or("off".into(), |it| it.path().into());
        chosen.extend([(variables::BOOST, "on".into()), (variables::ROLL_CALL, folder)]);
        chosen.extend(topology.map(|path| (variables::TOPOLOGY, path.into())));
        for name in [
            variables::ALGORITHM,
            variables::KEEP_ORDER,
            variables::SHARED_MEMORY,
            variables::VERBOSE,
        ] {
            if chosen.iter().all(|it| it.0 != name) {
                chosen.extend(settings::get(name).map(|value| (name, value)));
            }
        }
        job.preload(agent, chosen);
        Ok(Some(Self { roll_call }))
    }

    /// Runs a job that is not recorded. Unless something is to be cleared away after it, this
    /// process becomes it.
    pub fn run(boosting: Option<Self>, job: &Job, program: &OsString) -> ExitCode {
        let Some(roll_call) = boosting.and_then(|it| it.roll_call) else {
            return cannot_start(program, &job.exec());
        };
        let ended = job.run();
        drop(roll_call);
        ended.map_or_else(
            |error| cannot_start(program, &error),
            |status| rankle_launch::exit_like(status),
        )
    }
}
