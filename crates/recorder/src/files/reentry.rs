//! Finds out whether `malloc` could deadlock: in a signal handler, or in an allocator that is
//! writing its heap profile. Also whether an earlier file call is still running.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use rankle_mpi::loaded::{self, Object};

/// No handler is this far from its file call.
const MAX_FRAMES: usize = 64;

const GO_ON: c_int = 0;
const STOP: c_int = 5;

type Visitor = unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visitor: Visitor, state: *mut c_void) -> c_int;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
    fn _Unwind_GetIPInfo(frame: *mut c_void, was_interrupted: *mut c_int) -> usize;
}

struct Frame {
    address: usize,
    stack_pointer: usize,
    was_interrupted: bool,
}

/// The agent's own code.
pub fn agent_code() -> Range<usize> {
    let here = agent_code as *const () as usize;
    let code = Object::own().and_then(|it| it.ranges(libc::PT_LOAD).find(|it| it.contains(&here)));
    code.unwrap_or_default()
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

/// The first answer that `judge` gives to a frame, from the innermost one up.
fn search(mut judge: impl FnMut(Frame) -> Option<bool>) -> Option<bool> {
    unsafe extern "C" fn visit(frame: *mut c_void, step: *mut c_void) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: The unwinder passes its own frame, and the pointer below.
        unsafe {
            let address = _Unwind_GetIPInfo(frame, &mut was_interrupted);
            let (stack_pointer, was_interrupted) = (_Unwind_GetCFA(frame), was_interrupted != 0);
            let step = &mut *step.cast::<&mut dyn FnMut(Frame) -> c_int>();
            step(Frame { address, stack_pointer, was_interrupted })
        }
    }
    let (mut answer, mut frames) = (None, 0);
    let mut step: &mut dyn FnMut(Frame) -> c_int = &mut |frame| {
        (answer, frames) = (judge(frame), frames + 1);
        if answer.is_some() || frames == MAX_FRAMES { STOP } else { GO_ON }
    };
    // SAFETY: The visitor uses the pointer as what it is.
    unsafe { _Unwind_Backtrace(visit, (&raw mut step).cast()) };
    answer
}

/// The signal mask would not tell: a handler may block nothing, and a worker everything.
pub fn could_deadlock(allocator: &Range<usize>) -> bool {
    // SAFETY: It only fills what it is given. Zeros are a valid description of a stack.
    let signal_stack = unsafe {
        let mut stack = std::mem::zeroed::<libc::stack_t>();
        libc::sigaltstack(std::ptr::null(), &mut stack);
        stack
    };
    // Such a stack may be too small for the unwinder.
    signal_stack.ss_flags & libc::SS_ONSTACK != 0
        || search(|it| (it.was_interrupted || allocator.contains(&it.address)).then_some(true))
            .is_some()
}

/// Whether the call into the agent that stood at `stack_position` is gone, as after `siglongjmp`.
pub fn has_left(stack_position: usize, agent: &Range<usize>) -> bool {
    let mut is_past_this_call = false;
    let is_running = search(|frame| {
        let is_agents = agent.contains(&frame.address);
        is_past_this_call |= !is_agents;
        match frame.stack_pointer > stack_position {
            true => Some(false),
            false => (is_agents && is_past_this_call).then_some(true),
        }
    });
    // No tool that makes file calls of its own within the program's is that many frames deep.
    is_running != Some(true)
}
