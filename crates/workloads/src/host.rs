//! What the host has to offer.

use crate::Problem;

/// All its memory, or infinity if that is unknown.
pub fn memory_gib() -> f64 {
    let text = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix("MemTotal:"));
    let total_kib = line.and_then(|line| line.split_whitespace().next()?.parse().ok());
    total_kib.unwrap_or(f64::INFINITY) / (1 << 20) as f64
}

/// Refuses what the ranks of this host together cannot have.
pub fn check_memory(needed_bytes: f64, help: &str) -> Result<(), Problem> {
    let (needed_gib, total_gib) = (needed_bytes / (1 << 30) as f64, memory_gib());
    match needed_gib > total_gib {
        true => Err(Problem::new(
            format!("it needs {needed_gib:.1} GiB, and {} has {total_gib:.1}", name()),
            help,
        )),
        false => Ok(()),
    }
}

pub use rankle_mpi::launcher::host_name as name;

/// The socket that this process is confined to, if it is.
pub fn socket() -> Option<u32> {
    let allowed = rustix::thread::sched_getaffinity(None).ok()?;
    let cpus = (0..rustix::thread::CpuSet::MAX_CPU).filter(|&cpu| allowed.is_set(cpu));
    let mut sockets = cpus.map(|cpu| {
        let path = format!("/sys/devices/system/cpu/cpu{cpu}/topology/physical_package_id");
        std::fs::read_to_string(path).ok()?.trim().parse().ok()
    });
    let first = sockets.next()?;
    first.filter(|_| sockets.all(|socket| socket == first))
}
