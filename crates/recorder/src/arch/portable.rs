//! Any processor: the system's clock serves as the counter, and the C library unwinds.

// Never used, since there are no registers to start from.
pub use framehop::x86_64::{CacheX86_64 as UnwindCache, UnwinderX86_64 as Unwinder};

use crate::Caller;

pub const COUNTER_CLOCK_SOURCE: Option<&str> = None;

pub fn read_counter() -> u64 {
    crate::clock::monotonic_ns()
}

pub fn unwind_registers(_: &Caller) -> Option<framehop::x86_64::UnwindRegsX86_64> {
    None
}

/// Samples then have no call stacks.
pub const SAMPLED_REGISTERS: u64 = 0;

pub fn sampled_registers(
    _: u64,
    _: impl Fn(usize) -> u64,
) -> Option<(framehop::x86_64::UnwindRegsX86_64, u64)> {
    None
}
