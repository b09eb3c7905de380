//! 64-bit Arm.

pub use framehop::aarch64::{CacheAarch64 as UnwindCache, UnwinderAarch64 as Unwinder};
use framehop::aarch64::{PtrAuthMask, UnwindRegsAarch64};

use crate::Caller;

/// The kernel's name for the generic timer, which is equal on all cores.
pub const COUNTER_CLOCK_SOURCE: Option<&str> = Some("arch_sys_counter");

/// Return addresses on the stack may be signed above their 48 bits.
const ADDRESS_BITS: PtrAuthMask = PtrAuthMask(u64::MAX >> 16);

#[inline(always)]
pub fn read_counter() -> u64 {
    let ticks: u64;
    // SAFETY: Linux lets programs read this register. The barrier keeps the read in its place.
    unsafe { std::arch::asm!("isb", "mrs {}, cntvct_el0", out(reg) ticks, options(nostack)) };
    ticks
}

pub fn unwind_registers(caller: &Caller) -> Option<UnwindRegsAarch64> {
    Some(UnwindRegsAarch64::new_with_ptr_auth_mask(
        ADDRESS_BITS,
        caller.return_address as u64,
        caller.stack_pointer as u64,
        caller.frame_pointer as u64,
    ))
}

/// Which registers a sample has, as bits of the kernel's `perf_event_arm_regs`: X29, LR and SP.
pub const SAMPLED_REGISTERS: u64 = 1 << 29 | 1 << 30 | 1 << 31;

/// From their values. Also gives the stack pointer.
pub fn sampled_registers(_: u64, value: impl Fn(usize) -> u64) -> Option<(UnwindRegsAarch64, u64)> {
    let [frame, link, stack] = [0, 1, 2].map(value);
    Some((UnwindRegsAarch64::new_with_ptr_auth_mask(ADDRESS_BITS, link, stack, frame), stack))
}
