//! One thread's group of perf events: a clock that takes samples, and the counters read with it.

use std::ffi::c_int;
use std::io;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use perf_event_open_sys::{bindings as perf, ioctls, perf_event_open};
use rankle_mpi::settings;

use super::Settings;
use super::descriptor::{Descriptor, checked};
use super::ring::Ring;
use crate::{arch, host};

/// A name, a unit, and the kernel's type and number.
type Kind = (&'static str, &'static str, u32, u32);

/// The first is the clock. Those of the hardware come in the order of their worth.
const KINDS: [Kind; 6] = [
    ("CPU time", "ns", perf::PERF_TYPE_SOFTWARE, perf::PERF_COUNT_SW_TASK_CLOCK),
    ("page faults", "", perf::PERF_TYPE_SOFTWARE, perf::PERF_COUNT_SW_PAGE_FAULTS),
    ("instructions", "", perf::PERF_TYPE_HARDWARE, perf::PERF_COUNT_HW_INSTRUCTIONS),
    ("cycles", "", perf::PERF_TYPE_HARDWARE, perf::PERF_COUNT_HW_CPU_CYCLES),
    ("cache misses", "", perf::PERF_TYPE_HARDWARE, perf::PERF_COUNT_HW_CACHE_MISSES),
    ("branch misses", "", perf::PERF_TYPE_HARDWARE, perf::PERF_COUNT_HW_BRANCH_MISSES),
];
const SOFTWARE_KINDS: usize = 2;
pub const MAX_COUNTERS: usize = KINDS.len();
/// Programs that use these need the hardware's counters themselves.
const COUNTING_LIBRARIES: [&str; 3] = ["libpapi.", "liblikwid.", "libscorep"];

/// On a processor with two kinds of core, a group runs on only one, and its clock with it.
const SECOND_KIND_OF_CORE: &str = "/sys/bus/event_source/devices/cpu_atom";

/// What the kernel lets a user lock for each core, whatever `ulimit -l` says.
const USUAL_RING_BYTES: usize = 512 << 10;
const MAX_RING_BYTES: usize = 8 << 20;
const MIN_SAMPLES_IN_RING: usize = 4;
/// A ring is to hold the samples of this long.
const RING_MS: usize = 150;

/// In the order of [`Plan::kinds`].
pub type Counts = [u64; MAX_COUNTERS];

/// What is opened for each thread.
pub struct Plan {
    pub kinds: Vec<Kind>,
    rate_hz: u32,
    /// The part of the main thread's stack that a sample copies. Others get half.
    stack_bytes: u32,
}

impl Plan {
    /// With as many counters as run together on the calling thread.
    pub fn try_out(settings: Settings) -> io::Result<Self> {
        let stack_bytes = match settings.stack_depth {
            _ if arch::SAMPLED_REGISTERS == 0 => 0,
            ..=4 => 16 << 10,
            _ => 31 << 10,
        };
        let kinds = KINDS[..SOFTWARE_KINDS].to_vec();
        let mut plan = Self { kinds, rate_hz: settings.rate_hz, stack_bytes };
        plan.runs_whole()?;
        if !settings::is_turned_off("RANKLE_HARDWARE_COUNTERS")
            && !host::has_loaded(&COUNTING_LIBRARIES)
            && !Path::new(SECOND_KIND_OF_CORE).exists()
        {
            for kind in &KINDS[SOFTWARE_KINDS..] {
                plan.kinds.push(*kind);
                if !plan.runs_whole().is_ok_and(|is_whole| is_whole) {
                    plan.kinds.pop();
                }
            }
        }
        Ok(plan)
    }

    /// A group that needs more counters than are free opens, but never runs.
    fn runs_whole(&self) -> io::Result<bool> {
        let (group, start) = (Group::open(self, 0, 0)?, Instant::now());
        group.enable()?;
        while start.elapsed() < Duration::from_micros(50) {}
        Ok(group.read().is_some_and(|(_, idle_ns)| idle_ns == 0))
    }

    pub fn period_ns(&self) -> u64 {
        1_000_000_000 / u64::from(self.rate_hz)
    }

    fn attributes(&self, (.., kind, number): Kind, stack_bytes: u32) -> perf::perf_event_attr {
        let mut it = perf::perf_event_attr {
            type_: kind,
            size: size_of::<perf::perf_event_attr>() as u32,
            config: number.into(),
            clockid: libc::CLOCK_MONOTONIC,
            ..Default::default()
        };
        it.set_use_clockid(1);
        it.set_exclude_kernel(1);
        it.set_exclude_hv(1);
        if (kind, number) != (KINDS[0].2, KINDS[0].3) {
            return it;
        }
        it.set_disabled(1);
        it.__bindgen_anon_1.sample_period = self.period_ns();
        let times = perf::PERF_FORMAT_TOTAL_TIME_ENABLED | perf::PERF_FORMAT_TOTAL_TIME_RUNNING;
        it.read_format = (perf::PERF_FORMAT_GROUP | times).into();
        it.sample_type =
            (perf::PERF_SAMPLE_IP | perf::PERF_SAMPLE_TIME | perf::PERF_SAMPLE_READ).into();
        if stack_bytes > 0 {
            it.sample_type |= u64::from(perf::PERF_SAMPLE_REGS_USER | perf::PERF_SAMPLE_STACK_USER);
            (it.sample_regs_user, it.sample_stack_user) = (arch::SAMPLED_REGISTERS, stack_bytes);
        }
        it
    }
}

/// Why perf_event cannot be used, and what to do. It reads well after "because".
pub fn refusal(error: &io::Error) -> String {
    let level = host::read_line("/proc/sys/kernel/perf_event_paranoid").parse::<i32>();
    match (error.kind(), level) {
        (io::ErrorKind::PermissionDenied, Ok(level @ 3..)) => format!(
            "kernel.perf_event_paranoid is {level}; ask an administrator for \
             `sysctl kernel.perf_event_paranoid=2`, which lets users sample only their own programs"
        ),
        (io::ErrorKind::PermissionDenied, _) => "perf_event_open is forbidden; allow it in the \
             container's seccomp profile, as `--cap-add PERFMON` does in Docker, or ask an administrator"
            .into(),
        _ => format!("perf_event_open failed ({error}); it needs a Linux with perf events"),
    }
}

/// The clock comes first.
struct Group(Vec<Descriptor>);

impl Group {
    fn open(plan: &Plan, thread_id: i32, stack_bytes: u32) -> io::Result<Self> {
        let mut members: Vec<Descriptor> = Vec::new();
        for &kind in &plan.kinds {
            let (mut attributes, flags) =
                (plan.attributes(kind, stack_bytes), perf::PERF_FLAG_FD_CLOEXEC.into());
            let leader = members.first().map_or(Ok(-1), Descriptor::number)?;
            // SAFETY: The attributes have the size that they state.
            let opened = unsafe { perf_event_open(&mut attributes, thread_id, -1, leader, flags) };
            members.push(Descriptor::set_aside(checked(opened)?)?);
        }
        Ok(Self(members))
    }

    fn clock(&self) -> io::Result<c_int> {
        self.0[0].number()
    }

    fn enable(&self) -> io::Result<()> {
        // SAFETY: It takes no pointer.
        checked(unsafe { ioctls::ENABLE(self.clock()?, 0) }).map(drop)
    }

    /// Also gives the time in which the thread ran while the group had no room on the processor.
    fn read(&self) -> Option<(Counts, u64)> {
        let (mut words, size_bytes) = ([0_u64; 3 + MAX_COUNTERS], 8 * (3 + self.0.len()));
        // SAFETY: It fills at most the size given.
        let read = unsafe {
            libc::syscall(libc::SYS_read, self.clock().ok()?, words.as_mut_ptr(), size_bytes)
        };
        let [_, enabled_ns, running_ns, counts @ ..] = words;
        (read as usize == size_bytes).then_some((counts, enabled_ns.saturating_sub(running_ns)))
    }
}

/// A group that is running, and its samples.
pub struct Events {
    pub ring: Ring,
    group: Group,
    /// How many samples the ring holds.
    pub capacity: usize,
    period_ns: AtomicU64,
}

impl Events {
    /// Where the user may lock no more memory, it makes do with a smaller ring.
    pub fn open(plan: &Plan, thread_id: i32, is_main: bool) -> io::Result<Self> {
        let stack_bytes = plan.stack_bytes >> u32::from(!is_main);
        let sample_bytes = stack_bytes as usize + 256;
        let samples = (plan.rate_hz as usize * RING_MS / 1000).max(MIN_SAMPLES_IN_RING);
        let most_bytes = if is_main { MAX_RING_BYTES } else { 2 * USUAL_RING_BYTES };
        let mut ring_bytes = (samples * sample_bytes).next_power_of_two().min(most_bytes);
        let group = Group::open(plan, thread_id, stack_bytes)?;
        let ring = loop {
            match Ring::map(group.clock()?, ring_bytes, stack_bytes > 0) {
                Err(_) if ring_bytes / 2 >= MIN_SAMPLES_IN_RING * sample_bytes => ring_bytes /= 2,
                ring => break ring?,
            }
        };
        group.enable()?;
        let period_ns = plan.period_ns().into();
        Ok(Self { ring, group, capacity: ring_bytes / sample_bytes, period_ns })
    }

    /// The CPU time from one sample to the next.
    pub fn period(&self) -> Duration {
        Duration::from_nanos(self.period_ns.load(Relaxed))
    }

    pub fn counts(&self) -> Option<Counts> {
        self.group.read().map(|(counts, _)| counts)
    }

    /// The clock starts again, and forgets how far it had come towards the next sample.
    pub fn set_period(&self, period_ns: u64) {
        const REQUEST: libc::c_ulong = perf::PERIOD as _;
        self.period_ns.store(period_ns, Relaxed);
        if let Ok(clock) = self.group.clock() {
            // SAFETY: It reads one integer.
            unsafe { libc::ioctl(clock, REQUEST, &raw const period_ns) };
        }
    }

    /// Gives the last counts, and the time in which the thread ran without being sampled.
    pub fn stop(&self) -> Option<(Counts, u64)> {
        // SAFETY: It takes no pointer.
        unsafe { ioctls::DISABLE(self.group.clock().ok()?, 0) };
        self.group.read()
    }
}
