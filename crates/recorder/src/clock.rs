//! Ticks: the processor's counter where the kernel trusts it, and else `CLOCK_MONOTONIC`.

use std::fs;

use crate::arch;

/// A reading of both clocks at one moment.
#[derive(Clone, Copy)]
pub struct Anchor {
    pub ticks: u64,
    pub monotonic_ns: u64,
}

#[derive(Clone, Copy)]
pub struct Clock {
    uses_counter: bool,
}

fn read_ns(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: It only fills `now`.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

pub fn monotonic_ns() -> u64 {
    read_ns(libc::CLOCK_MONOTONIC)
}

/// How long the calling thread has run.
pub fn thread_cpu_ns() -> u64 {
    read_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The middle of the closest of a few pairs of `outer` around `inner`, with that `inner`. One try
/// could be interrupted.
fn read_together(outer: impl Fn() -> u64, inner: impl Fn() -> u64) -> (u64, u64) {
    let tries = [(); 5].map(|()| (outer(), inner(), outer()));
    let closest = tries.into_iter().min_by_key(|(before, _, after)| after.wrapping_sub(*before));
    closest.map_or((0, 0), |(before, inner, after)| (before.midpoint(after), inner))
}

/// `CLOCK_REALTIME` less `CLOCK_MONOTONIC`.
pub fn wall_offset_ns() -> i64 {
    let (monotonic_ns, wall_ns) = read_together(monotonic_ns, || read_ns(libc::CLOCK_REALTIME));
    wall_ns.wrapping_sub(monotonic_ns) as i64
}

impl Clock {
    pub fn detect() -> Self {
        let source =
            fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
        Self { uses_counter: source.is_ok_and(|it| Some(it.trim()) == arch::COUNTER_CLOCK_SOURCE) }
    }

    pub fn name(self) -> &'static str {
        if self.uses_counter { "counter" } else { "monotonic" }
    }

    #[inline(always)]
    pub fn ticks(self) -> u64 {
        if self.uses_counter { arch::read_counter() } else { monotonic_ns() }
    }

    pub fn anchor(self) -> Anchor {
        let (ticks, monotonic_ns) = read_together(|| self.ticks(), monotonic_ns);
        Anchor { ticks: if self.uses_counter { ticks } else { monotonic_ns }, monotonic_ns }
    }
}
