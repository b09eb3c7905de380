//! The way in on x86-64: six arguments come in registers, and the rest on the stack.

pub mod frame;

/// Defines one symbol, which tells [`enter`] its index, its number of arguments and where to go on.
macro_rules! export {
    ($index:literal, $name:ident, $way:ty, $($word:ident)*) => {
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C-unwind" fn $name() {
            std::arch::naked_asm!(
                ".cfi_startproc",
                "endbr64",
                "mov r10d, {index}",
                "mov r11d, {count}",
                "lea rax, [rip + {arrive}]",
                "jmp {enter}",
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
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "sub rsp, 112",
        "mov [rsp], rdi",
        "mov [rsp + 8], rsi",
        "mov [rsp + 16], rdx",
        "mov [rsp + 24], rcx",
        "mov [rsp + 32], r8",
        "mov [rsp + 40], r9",
        // The words on the stack are copied from the last one down.
        "cmp r11d, 6",
        "jbe 3f",
        "2:",
        "mov rdi, [rbp + 8 * r11 - 40]",
        "mov [rsp + 8 * r11 - 8], rdi",
        "dec r11d",
        "cmp r11d, 6",
        "ja 2b",
        "3:",
        "mov rdi, rsp",
        "mov esi, r10d",
        "call rax",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}
