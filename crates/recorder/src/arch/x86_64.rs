//! x86-64.

pub use framehop::x86_64::{CacheX86_64 as UnwindCache, UnwinderX86_64 as Unwinder};

use crate::Caller;

/// The kernel uses this clock source only if the counter is steady and equal on all cores.
pub const COUNTER_CLOCK_SOURCE: Option<&str> = Some("tsc");

#[inline(always)]
pub fn read_counter() -> u64 {
    // SAFETY: Every x86-64 processor has this instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

pub fn unwind_registers(caller: &Caller) -> Option<framehop::x86_64::UnwindRegsX86_64> {
    Some(framehop::x86_64::UnwindRegsX86_64::new(
        caller.return_address as u64,
        caller.stack_pointer as u64,
        caller.frame_pointer as u64,
    ))
}

/// Which registers a sample has, as bits of the kernel's `perf_event_x86_regs`: BP and SP.
pub const SAMPLED_REGISTERS: u64 = 1 << 6 | 1 << 7;

/// From their values. Also gives the stack pointer.
pub fn sampled_registers(
    instruction: u64,
    value: impl Fn(usize) -> u64,
) -> Option<(framehop::x86_64::UnwindRegsX86_64, u64)> {
    Some((framehop::x86_64::UnwindRegsX86_64::new(instruction, value(1), value(0)), value(1)))
}
