//! What the launcher has told this process about its job, before MPI starts.

use std::{env, fs};

/// This process's place in a launched job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    /// Its rank.
    pub rank: u32,
    /// The number of ranks, where the launcher tells it.
    pub size: Option<u32>,
}

fn number(names: &[&str]) -> Option<u32> {
    names.iter().find_map(|name| env::var(name).ok()?.parse().ok())
}

/// Slurm sets its variables for batch scripts and interactive shells too, with step ids near 2³².
fn slurm_step() -> Option<u32> {
    number(&["SLURM_STEP_ID"]).filter(|&step| step < 0xffff_0000)
}

/// `None` if no launcher started this process.
pub fn placement() -> Option<Placement> {
    // `srun --pty bash` starts one shell, whatever its number of tasks.
    let is_shell = env::var_os("SLURM_PTY_PORT").is_some();
    let rank =
        number(&["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "FLUX_TASK_RANK"])
            .or_else(|| slurm_step().filter(|_| !is_shell).and(number(&["SLURM_PROCID"])))?;
    let size =
        number(&["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"]);
    Some(Placement { rank, size })
}

/// Whether this is the job's first process on its host, or nobody can tell.
pub fn is_first_on_host() -> bool {
    rank_on_host() == 0
}

/// This process's rank among the job's on its host, or 0 where nobody can tell.
pub fn rank_on_host() -> u32 {
    let names =
        ["OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "SLURM_LOCALID"];
    number(&names).unwrap_or(0)
}

/// The name of this rank's host.
pub fn host_name() -> String {
    let mut name = [0_u8; 256];
    // SAFETY: It writes at most the length given, which leaves the last byte 0.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
    std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into()
}

/// The cores that this rank may use, and that the host's other ranks leave it.
pub fn cores_per_rank(ranks_on_host: u32) -> usize {
    let text = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let on_host = text.lines().filter(|line| line.starts_with("processor")).count();
    let allowed = std::thread::available_parallelism().map_or(1, usize::from);
    allowed.min(on_host.max(allowed) / ranks_on_host as usize).max(1)
}

/// How many ranks of this job share the host, where the launcher tells it.
pub fn ranks_on_host() -> Option<u32> {
    number(&["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "PALS_LOCAL_SIZE"]).or_else(|| {
        // Such as "4(x2),3". The fullest node stands for all.
        let counts = env::var("SLURM_STEP_TASKS_PER_NODE").ok()?;
        counts.split(',').filter_map(|count| count.split('(').next()?.parse().ok()).max()
    })
}

/// A name that all ranks of this job share, and the next job does not. Empty if there is none.
pub fn job_name() -> String {
    let variable = |name| env::var(name).ok();
    hydra_job()
        .or_else(|| {
            ["PMIX_NAMESPACE", "I_MPI_HYDRA_UUID", "PALS_APID", "FLUX_JOB_ID"]
                .into_iter()
                .find_map(variable)
        })
        .or_else(|| Some(format!("slurm-{}.{}", variable("SLURM_JOB_ID")?, slurm_step()?)))
        .unwrap_or_default()
}

/// The ids of the processes above this one, nearest first.
pub(crate) fn ancestors() -> impl Iterator<Item = u32> {
    let parent_of = |pid: &u32| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
    };
    std::iter::successors(Some(std::os::unix::process::parent_id()), parent_of)
}

/// MPICH's launcher names the job only in the arguments of its daemon, an ancestor of each rank.
fn hydra_job() -> Option<String> {
    env::var_os("MPI_LOCALRANKID")?;
    ancestors().find_map(|pid| {
        let command = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        let command = String::from_utf8_lossy(&command);
        let value_of = |option| command.split('\0').skip_while(|word| *word != option).nth(1);
        // MPICH 5 starts spawned ranks from their parents' daemon.
        let spawned = env::var("PMI_SPAWNED").and(env::var("PMI_SIZE")).unwrap_or_default();
        Some(format!("hydra-{}-{}-{spawned}", value_of("--control-port")?, value_of("--pgid")?))
    })
}
