//! Facts about this process and its host that a report needs. The environment is not among them.

use std::fs;

/// Libraries that do work or communicate out of sight, by the start of their file names.
const UNSEEN_LIBRARIES: &[(&str, &str)] = &[
    ("libnccl.", "NCCL"),
    ("librccl.", "RCCL"),
    ("libamdhip64.", "ROCm"),
    ("libcuda.", "CUDA"),
    ("libze_loader.", "Level Zero"),
    ("libccl.", "oneCCL"),
    ("libnvshmem", "NVSHMEM"),
    ("liboshmem.", "OpenSHMEM"),
    ("libsma.", "OpenSHMEM"),
    ("libgasnet", "GASNet"),
];

pub fn read_line(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().to_owned()
}

pub use rankle_mpi::launcher::host_name as name;

/// Names the running kernel, which containers on one machine share.
pub fn machine() -> String {
    Some(read_line("/proc/sys/kernel/random/boot_id"))
        .filter(|id| !id.is_empty())
        .unwrap_or_else(name)
}

/// Equal in processes whose `CLOCK_MONOTONIC` is the same.
pub fn clock_domain() -> String {
    let offsets = read_line("/proc/self/timens_offsets");
    format!("{} {} {}", name(), machine(), offsets.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// What this process's `CLOCK_MONOTONIC` has over the kernel's own.
pub fn monotonic_offset_ns() -> i64 {
    let offsets = read_line("/proc/self/timens_offsets");
    let mut numbers = offsets.split_whitespace().skip(1).map(|it| it.parse::<i64>().unwrap_or(0));
    numbers.next().unwrap_or(0) * 1_000_000_000 + numbers.next().unwrap_or(0)
}

/// The ids of this process's threads.
pub fn thread_ids() -> Vec<i32> {
    let entries = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// `/proc` may be that of another namespace, whose ids mean other processes here.
pub fn is_own_thread(thread_id: i32) -> bool {
    // SAFETY: Signal 0 is never sent.
    unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), thread_id, 0) == 0 }
}

pub fn command() -> Vec<String> {
    const MAX_BYTES: usize = 1024;
    let mut bytes = fs::read("/proc/self/cmdline").unwrap_or_default();
    if bytes.len() > MAX_BYTES {
        bytes.splice(MAX_BYTES.., *b"...");
    }
    String::from_utf8_lossy(&bytes).split_terminator('\0').map(String::from).collect()
}

/// The processors that the calling thread may run on.
pub fn cpus() -> Vec<u32> {
    let mut mask = [0_u64; 128];
    // SAFETY: It writes at most the size given.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    (0..64 * 128).filter(|cpu| mask[*cpu as usize / 64] >> (cpu % 64) & 1 == 1).collect()
}

pub fn thread_id() -> i64 {
    // SAFETY: It takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) }
}

/// How long a thread of this process has been ready to run without a core.
pub fn core_wait_ns(thread_id: i64) -> Option<u64> {
    let line = read_line(&format!("/proc/self/task/{thread_id}/schedstat"));
    let mut fields = line.split(' ').map(|field| field.parse::<u64>().ok());
    // A kernel that keeps no such figures shows zeros.
    fields.next()?.filter(|&running_ns| running_ns > 0)?;
    fields.next()?
}

/// Reads the memory map rather than asking the loader, whose lock must not be held over a fork.
fn loaded_files() -> Vec<String> {
    let map = fs::read("/proc/self/maps").unwrap_or_default();
    let map = String::from_utf8_lossy(&map);
    map.lines().filter_map(|line| Some(line.rsplit_once('/')?.1.to_owned())).collect()
}

/// Whether a library is loaded whose file name starts in one of these ways.
pub fn has_loaded(starts: &[&str]) -> bool {
    loaded_files().iter().any(|file| starts.iter().any(|start| file.starts_with(start)))
}

pub fn unseen_libraries() -> Vec<&'static str> {
    let files = loaded_files();
    let loaded =
        UNSEEN_LIBRARIES.iter().filter(|(start, _)| files.iter().any(|it| it.starts_with(start)));
    loaded.map(|(_, name)| *name).collect()
}
