//! Finds out whether this thread is in a signal handler, where `malloc` could deadlock.

use std::ffi::{c_int, c_void};

/// No handler is this far from its file call.
const MAX_FRAMES: usize = 64;

const GO_ON: c_int = 0;
const STOP: c_int = 5;

type Visitor = unsafe extern "C" fn(*mut c_void, *mut Search) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visitor: Visitor, search: *mut Search) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, was_interrupted: *mut c_int) -> usize;
}

#[repr(C)]
struct Search {
    frames: usize,
    was_interrupted: c_int,
}

unsafe extern "C" fn visit(frame: *mut c_void, search: *mut Search) -> c_int {
    // SAFETY: The unwinder passes its own frame, and the search that it was given.
    unsafe {
        let search = &mut *search;
        _Unwind_GetIPInfo(frame, &mut search.was_interrupted);
        search.frames += 1;
        if search.was_interrupted != 0 || search.frames == MAX_FRAMES { STOP } else { GO_ON }
    }
}

/// The signal mask would not tell: a handler may block nothing, and a worker everything.
pub fn is_running() -> bool {
    let mut search = Search { frames: 0, was_interrupted: 0 };
    // SAFETY: Both only fill what they are given. Zeros are a valid description of a stack.
    unsafe {
        // Such a stack may be too small for the unwinder.
        let mut stack = std::mem::zeroed::<libc::stack_t>();
        libc::sigaltstack(std::ptr::null(), &mut stack);
        if stack.ss_flags & libc::SS_ONSTACK != 0 {
            return true;
        }
        _Unwind_Backtrace(visit, &mut search);
    }
    search.was_interrupted != 0
}
