//! The user's command, and the environment that brings the agent into each of its ranks.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, fs, io};

use rankle_mpi::{launcher, settings};
use rankle_trace::folder::{RUN_VARIABLE, RunFolder};

use crate::command_line::{self, file_name, is_launcher};
use crate::{diagnosis, supervise};

/// CUDA's driver and NVTX call the libraries that these name when they start.
const INJECTIONS: [&str; 2] = ["CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"];

/// The user's settings for the agent.
const PASSED_ON: [&str; 7] = [
    settings::SCALED,
    "RANKLE_TAIL",
    "RANKLE_FILE_IO",
    "RANKLE_OPENMP",
    "RANKLE_GPU",
    "RANKLE_CUPTI",
    "RANKLE_HARDWARE_COUNTERS",
];

/// Where this process stands towards the launcher.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// It starts the whole job.
    Around,
    /// The launcher has started one like it for each rank.
    Inside {
        /// The name that they share.
        job: String,
        /// This one's rank. Rank 0 speaks for all.
        rank: u32,
    },
}

/// A command to run.
#[derive(Clone, Debug)]
pub struct Job {
    pub(crate) command: Vec<OsString>,
    /// Where this process stands.
    pub role: Role,
    /// Whether the recording measures when message buffers are written and read.
    pub watches_buffers: bool,
    /// Whether MPI calls become ranges for one of NVIDIA's profilers, which then has CUPTI.
    pub sends_nvtx: bool,
    /// How often each thread is sampled, where 0 is never. Without it the agent decides.
    pub sample_rate_hz: Option<u32>,
    /// The most frames that a sample keeps.
    pub stack_depth: Option<u32>,
    agent: Option<PathBuf>,
    /// For the agent in each rank.
    settings: Vec<(&'static str, OsString)>,
}

impl Job {
    /// The job of a program and its arguments, not yet recorded.
    pub fn new(program: OsString, arguments: impl IntoIterator<Item = OsString>) -> Self {
        let placement =
            launcher::placement().filter(|it| it.size != Some(1) && !is_launcher(&program));
        let role = placement
            .map_or(Role::Around, |it| Role::Inside { job: launcher::job_name(), rank: it.rank });
        Self {
            command: std::iter::once(program).chain(arguments).collect(),
            role,
            watches_buffers: false,
            sends_nvtx: false,
            sample_rate_hz: None,
            stack_depth: None,
            agent: None,
            settings: Vec::new(),
        }
    }

    /// Whether this process is the one to tell the user things.
    pub fn speaks(&self) -> bool {
        !matches!(self.role, Role::Inside { rank: 1.., .. })
    }

    /// A short name for it: that of its MPI program, as far as the command line shows.
    pub fn name(&self) -> String {
        let name =
            diagnosis::programs(&self.command).last().map(|path| file_name(path.as_os_str()));
        let name = name.unwrap_or_else(|| file_name(&self.command[0]));
        name.chars()
            .map(|it| if it.is_alphanumeric() || "._-".contains(it) { it } else { '_' })
            .take(40)
            .collect()
    }

    /// Has it recorded into `folder` by the library at `agent`. Both paths must be absolute.
    pub fn record_into(&mut self, agent: PathBuf, folder: RunFolder) {
        let is_free = |name: &&str| env::var_os(name).is_none_or(|value| value.is_empty());
        let sees_gpus = !self.sends_nvtx && !settings::is_turned_off("RANKLE_GPU");
        // A profiler that has CUDA's variable gets the ranges too.
        let free = INJECTIONS.into_iter().take_while(|name| sees_gpus && is_free(name));
        self.settings.extend(free.map(|name| (name, agent.clone().into())));
        self.settings.extend(self.sends_nvtx.then(|| ("RANKLE_NVTX", "on".into())));
        self.preload(agent, [(RUN_VARIABLE, folder.path().into())]);
    }

    /// Gives the agent in each rank a setting.
    pub fn set(&mut self, name: &'static str, value: impl ToString) {
        self.settings.push((name, value.to_string().into()));
    }

    /// Brings the library at `agent`, an absolute path, into each rank with these settings.
    pub fn preload(
        &mut self,
        agent: PathBuf,
        settings: impl IntoIterator<Item = (&'static str, OsString)>,
    ) {
        self.agent = Some(agent);
        self.settings.extend(settings);
    }

    /// Runs it to its end, passing on the signals that were meant for it.
    pub fn run(&self) -> io::Result<ExitStatus> {
        supervise::run(self.to_command())
    }

    /// Becomes it. Returns only if it cannot be started.
    pub fn exec(&self) -> io::Error {
        self.to_command().exec()
    }

    /// The command with its environment.
    pub fn to_command(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        let Some(agent) = &self.agent else {
            command.args(&self.command[1..]);
            return command;
        };
        let agent = agent.to_string_lossy();
        let inherited = |name: &str| env::var(name).ok().filter(|value| !value.is_empty());
        let mut variables: Vec<(&str, OsString)> = vec![(
            "LD_PRELOAD",
            command_line::preload_with(&agent, &inherited("LD_PRELOAD").unwrap_or_default()).into(),
        )];
        variables.extend(self.settings.iter().cloned());
        for name in PASSED_ON {
            variables.extend(inherited(name).map(|value| (name, value.into())));
        }
        let sampling =
            [("RANKLE_SAMPLE", self.sample_rate_hz), ("RANKLE_STACK_DEPTH", self.stack_depth)];
        for (name, number) in sampling {
            let value = number.map(|it| it.to_string()).or(inherited(name));
            variables.extend(value.map(|value| (name, value.into())));
        }
        let buffers = self.watches_buffers.then(|| "on".into()).or(inherited("RANKLE_BUFFERS"));
        variables.extend(buffers.map(|value| ("RANKLE_BUFFERS", value.into())));
        command
            .args(&command_line::amend(&self.command, &agent, &variables)[1..])
            .envs(variables.clone());

        // AddressSanitizer ends a program in which any library comes before its own.
        let sanitizer = inherited("ASAN_OPTIONS").map_or(String::new(), |options| options + ":");
        command.env("ASAN_OPTIONS", sanitizer + "verify_asan_link_order=0");
        if self.role == Role::Around {
            reach_other_hosts(&mut command, &agent, &variables);
        }
        command
    }
}

/// MPICH's launcher and Slurm pass the whole environment on. Open MPI passes only `OMPI_*`, and its
/// own list of further variables, `mca_base_env_list`, aborts any job that also uses `-x`.
fn reach_other_hosts(command: &mut Command, agent: &str, variables: &[(&str, OsString)]) {
    for (name, value) in variables.iter().filter(|(name, _)| name.starts_with("RANKLE_")) {
        command.env(format!("OMPI_{name}"), value);
    }
    // Open MPI 5 takes patterns for the variables to pass on.
    let patterns = env::var("PMIX_MCA_pmdl_ompi_include_envars").unwrap_or("OMPI_*,OPAL_*".into());
    let injections = variables.iter().map(|it| it.0).filter(|name| INJECTIONS.contains(name));
    let for_agent = Vec::from_iter(["LD_PRELOAD"].into_iter().chain(injections));
    command.env("PMIX_MCA_pmdl_ompi_include_envars", format!("{patterns},{}", for_agent.join(",")));
    // Open MPI 4's ranks inherit from its daemon, whose command may have a prefix.
    let daemon = env::var("OMPI_MCA_orte_launch_agent").ok().or_else(configured_daemon);
    let daemon = daemon.unwrap_or("orted".into());
    let prefix = String::from_iter(for_agent.iter().map(|name| format!(" {name}={agent}")));
    command.env("OMPI_MCA_orte_launch_agent", format!("env{prefix} {daemon}"));
    if let Ok(list) = env::var("SLURM_EXPORT_ENV") {
        command.env("SLURM_EXPORT_ENV", command_line::allow(&list, agent, variables));
    }
}

/// The daemon that the user's or the site's settings name, as with containers.
fn configured_daemon() -> Option<String> {
    let installed =
        which::which("ompi_info").ok().and_then(|it| Some(it.parent()?.parent()?.to_owned()));
    let files = [
        env::var_os("HOME").map(|home| Path::new(&home).join(".openmpi/mca-params.conf")),
        installed.map(|prefix| prefix.join("etc/openmpi-mca-params.conf")),
        Some("/etc/openmpi/openmpi-mca-params.conf".into()),
    ];
    files.into_iter().filter_map(|path| fs::read_to_string(path?).ok()).find_map(|text| {
        let mut settings = text.lines().filter_map(|line| line.split_once('='));
        let (_, value) = settings.rfind(|(name, _)| name.trim() == "orte_launch_agent")?;
        Some(value.trim().trim_matches('"').to_owned())
    })
}
