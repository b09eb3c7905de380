//! Finds out whether `malloc` could deadlock: in a signal handler, or in an allocator that is
//! writing its heap profile.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use rankle_mpi::loaded::{self, Object};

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
    allocator: [usize; 2],
    frames: usize,
    is_found: bool,
}

/// Where the code of an allocator such as tcmalloc or jemalloc lies, if the process uses one.
pub fn allocator_code() -> Range<usize> {
    let code = loaded::global_symbol(c"malloc").and_then(|address| {
        let object = Object::containing(address)?;
        let path = object.path.to_string_lossy();
        let is_allocator = path.rsplit('/').next()?.contains("malloc");
        object.ranges(libc::PT_LOAD).find(|range| is_allocator && range.contains(&address))
    });
    code.unwrap_or_default()
}

unsafe extern "C" fn visit(frame: *mut c_void, search: *mut Search) -> c_int {
    // SAFETY: The unwinder passes its own frame, and the search that it was given.
    unsafe {
        let search = &mut *search;
        let mut was_interrupted = 0;
        let address = _Unwind_GetIPInfo(frame, &mut was_interrupted);
        let [start, end] = search.allocator;
        search.is_found = was_interrupted != 0 || (start..end).contains(&address);
        search.frames += 1;
        if search.is_found || search.frames == MAX_FRAMES { STOP } else { GO_ON }
    }
}

/// The signal mask would not tell: a handler may block nothing, and a worker everything.
pub fn could_deadlock(allocator: &Range<usize>) -> bool {
    let mut search =
        Search { allocator: [allocator.start, allocator.end], frames: 0, is_found: false };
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
    search.is_found
}
