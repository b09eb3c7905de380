//! The way in on 64-bit Arm: eight arguments come in registers, and the rest on the stack.

pub mod frame;

/// Defines one symbol, which tells [`enter`] its index, its number of arguments and where to go on.
macro_rules! export {
    ($index:literal, $name:ident, $way:ty, $($word:ident)*) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "hint #34", // The landing pad for branch protection.
                "mov x9, {index}",
                "mov x10, {count}",
                "adrp x13, {arrive}",
                "add x13, x13, :lo12:{arrive}",
                "b {enter}",
                ".cfi_endproc",
                index = const $index,
                count = const <[&str]>::len(&[$(stringify!($word)),*]),
                arrive = sym entry::frame::arrive::<$way>,
                enter = sym entry::enter,
            )
        }
    };
}

#[unsafe(naked)]
pub unsafe extern "C-unwind" fn enter() {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, #-16]!",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset x29, -16",
        ".cfi_offset x30, -8",
        "mov x29, sp",
        ".cfi_def_cfa_register x29",
        "sub sp, sp, #112",
        "stp x0, x1, [sp]",
        "stp x2, x3, [sp, #16]",
        "stp x4, x5, [sp, #32]",
        "stp x6, x7, [sp, #48]",
        // The words on the stack are copied from the last one down.
        "sub x11, x29, #48",
        "2:",
        "cmp x10, #8",
        "b.ls 3f",
        "sub x10, x10, #1",
        "ldr x12, [x11, x10, lsl #3]",
        "str x12, [sp, x10, lsl #3]",
        "b 2b",
        "3:",
        "mov x0, sp",
        "mov x1, x9",
        "blr x13",
        "mov sp, x29",
        "ldp x29, x30, [sp], #16",
        ".cfi_def_cfa sp, 0",
        ".cfi_restore x29",
        ".cfi_restore x30",
        "ret",
        ".cfi_endproc",
    )
}
