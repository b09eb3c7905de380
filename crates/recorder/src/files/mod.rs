//! The path of one file call of the C library.
//!
//! These come from anywhere: shells, signal handlers, the child of a `vfork`. So the usual path
//! allocates nothing and takes no lock, and each step that would asks [`may_allocate`] first, and
//! else leaves the call out. Nothing is held over the call itself, which may never return.

mod buffers;
mod descriptors;
mod reentry;
mod table;

use std::ffi::c_int;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rankle_mpi::{Words, loaded};
use rankle_trace::SiteKind;
use rankle_trace::format::calls::{NO_PEER, NO_TAG, RawCall};
use rankle_trace::format::live::{Entered, FileWork};

use crate::errno::KeptErrno;
use crate::recording::{self, Recording};
use crate::sites::{Callee, CalleeId};
use crate::threads::{self, Recorder, with_recorder, with_recorder_since};
use crate::{Caller, own_stack};
pub use descriptors::KEPT_FOR;
pub use reentry::{agent_code, allocator_code};
use table::{FUNCTIONS, Handle, Operation};

const MIN_STACK_BYTES: usize = 96 << 10;

/// On 64-bit Linux the variadic `open` takes its arguments as any other function does.
type Next = unsafe extern "C-unwind" fn(usize, usize, usize, usize, usize) -> usize;

unsafe extern "C" {
    fn fileno_unlocked(stream: *mut libc::FILE) -> c_int;
}

static NEXT: [AtomicUsize; FUNCTIONS.len()] = [const { AtomicUsize::new(0) }; FUNCTIONS.len()];

/// The file call that a thread is in, unless it has jumped out.
#[derive(Clone, Copy)]
pub struct FileCall {
    site: u32,
    start_ticks: u64,
    stack_position: usize,
}

/// Looks all functions up, which must happen early: a later look-up could wait for a thread that is
/// loading a library, or clear the message that `dlerror` is about to give.
pub fn find_file_functions() {
    static IS_FIRST: AtomicBool = AtomicBool::new(true);
    if IS_FIRST.swap(false, Relaxed) {
        (0..FUNCTIONS.len()).for_each(|function| _ = look_up(function));
    }
}

fn look_up(function: usize) -> usize {
    let _errno = KeptErrno::new();
    let next = loaded::next_global_symbol(FUNCTIONS[function].0).unwrap_or(0);
    NEXT[function].store(next, Relaxed);
    next
}

/// For the constructors that run before the agent's.
#[cold]
fn find_next(function: usize) -> usize {
    let next = look_up(function);
    find_file_functions();
    next
}

#[cold]
fn may_allocate(recording: &Recording) -> bool {
    // Finding the stack allocates, and looking for a deadlock needs stack.
    own_stack::known_range().is_none_or(has_room)
        && recording.is_own_process()
        && !reentry::could_deadlock(&recording.allocator_code)
        && has_room(own_stack::range())
}

/// A helper thread's stack can be too small for the recorder's slow steps, and the size of a
/// coroutine's is unknown.
fn has_room(stack: Range<usize>) -> bool {
    let here = &raw const stack as usize;
    stack.is_empty() || (stack.start + MIN_STACK_BYTES..stack.end).contains(&here)
}

/// -1 for a stream that has none.
unsafe fn descriptor_in(word: usize, handle: Handle) -> c_int {
    match handle {
        Handle::Descriptor(_) => word as c_int,
        Handle::Stream(_) if word == 0 => -1,
        Handle::Stream(_) => {
            let _errno = KeptErrno::new();
            // SAFETY: The C library is about to use the same stream, or has just made it.
            unsafe { fileno_unlocked(word as *mut _) }
        }
    }
}

/// What a call may hand to the kernel.
#[cold]
fn memory_of(function: usize, words: &[usize; 5]) -> Range<usize> {
    let (start, size_bytes) = match FUNCTIONS[function] {
        (_, name, _, Operation::Read | Operation::Write, _) if name.contains('v') => {
            (0, usize::MAX)
        }
        (.., Operation::Read | Operation::Write, Handle::Descriptor(_)) => (words[1], words[2]),
        (.., Operation::Read | Operation::Write, Handle::Stream(at)) => {
            (words[0], words[at - 2].saturating_mul(words[at - 1]))
        }
        _ => (0, 0),
    };
    start..start.saturating_add(size_bytes)
}

/// Makes a file call for the program, and records it if it is about a regular file.
///
/// # Safety
/// The words must be those that the program passed to the function with this index.
#[inline(always)]
pub unsafe fn file_call(function: usize, words: &Words, caller: &Caller) -> usize {
    let (_, _, arity, operation, handle) = FUNCTIONS[function];
    let words: [usize; 5] = std::array::from_fn(|at| if at < arity { words[at] } else { 0 });
    let next = match NEXT[function].load(Relaxed) {
        0 => find_next(function),
        next => next,
    };
    // SAFETY: It is null or the next definition of the same function.
    let Some(next) = (unsafe { std::mem::transmute::<usize, Option<Next>>(next) }) else {
        // SAFETY: This thread's errno is always there.
        unsafe { *libc::__errno_location() = libc::ENOSYS };
        return if matches!(handle, Handle::Stream(_)) { 0 } else { usize::MAX };
    };
    // SAFETY: The caller vouches for the words.
    let call = || unsafe { next(words[0], words[1], words[2], words[3], words[4]) };
    let Some(recording) = recording::active() else { return call() };
    if recording.watches_buffers {
        crate::buffers::spoil(memory_of(function, &words));
    }
    if !recording.records_files {
        return call();
    }
    let (Handle::Descriptor(at) | Handle::Stream(at)) = handle;
    let site = Site { function, caller, recording };

    if operation == Operation::Open {
        let start_ticks = recording.clock.ticks();
        let result = call();
        // SAFETY: The call has returned this.
        site.opened(unsafe { descriptor_in(result, handle) }, start_ticks);
        return result;
    }

    let sample_from_ticks = threads::is_sample_due().then(|| recording.clock.ticks());
    // SAFETY: The caller vouches for the words.
    let descriptor = unsafe { descriptor_in(words[at], handle) };
    let work_of = |result: usize| {
        let bytes = || match handle {
            Handle::Descriptor(_) => (result as isize).max(0) as u64,
            Handle::Stream(_) => result.saturating_mul(words[at - 2]) as u64,
        };
        match operation {
            Operation::Read => FileWork::Read(bytes()),
            Operation::Write => FileWork::Write(bytes()),
            _ => FileWork::Other,
        }
    };

    // Reading the clock would take longer than such a call.
    if matches!((handle, operation), (Handle::Stream(_), Operation::Read | Operation::Write))
        && let Some(is_regular) = descriptors::last_answer(descriptor)
        // SAFETY: The stream has a descriptor, so it is not null.
        && unsafe { buffers::suffices(words[at], work_of(words[at - 1])) }
    {
        let spent_ticks = sample_from_ticks.map(|it| recording.clock.ticks().saturating_sub(it));
        let result = call();
        let since_ticks = spent_ticks.map(|it| recording.clock.ticks().saturating_sub(it));
        is_regular.then(|| site.count(work_of(result), since_ticks));
        return result;
    }

    let now_ticks = sample_from_ticks.unwrap_or_else(|| recording.clock.ticks());
    // The child of a vfork may not use streams, and most of their calls are too short to ask.
    let is_recorded = operation != Operation::Replace
        && descriptors::is_regular(descriptor, now_ticks, recording)
        && (matches!(handle, Handle::Stream(_)) || recording.is_own_process());
    let entered = if is_recorded { site.enter(now_ticks) } else { None };
    let result = call();
    if matches!(operation, Operation::Close | Operation::Replace) {
        descriptors::forget(descriptor);
    }
    if let Some(entered) = entered {
        leave(entered, work_of(result), recording);
    }
    result
}

/// One function, called from one place.
struct Site<'a> {
    function: usize,
    caller: &'a Caller,
    recording: &'static Recording,
}

impl Site<'_> {
    /// Its number. `None` within another file call.
    #[inline(always)]
    fn find(&self, recorder: &mut Recorder) -> Option<u32> {
        if let Some(outer) = recorder.file_call {
            self.outlive(outer, recorder)?;
        }
        let Recorder { places, lane, .. } = recorder;
        let name = FUNCTIONS[self.function].1;
        let callee = Callee { id: CalleeId::File(self.function), role: SiteKind::FileIo, name };
        places.known_site(self.caller, callee).or_else(|| {
            may_allocate(self.recording).then(|| places.learn_site(self.caller, callee, lane))
        })
    }

    /// Forgets a call that a jump has left. `None` if it may still be running.
    #[cold]
    fn outlive(&self, outer: FileCall, recorder: &mut Recorder) -> Option<()> {
        let recording = self.recording;
        let is_over = self.stack_position() >= outer.stack_position
            || recorder.lane.slot.entered_ticks() != outer.start_ticks
            || (may_allocate(recording)
                && reentry::has_left(outer.stack_position, &recording.agent_code));
        is_over.then(|| recorder.file_call = None)
    }

    /// Records a call that has only used a stream's buffer. Its time is computation.
    #[inline(always)]
    fn count(&self, work: FileWork, since_ticks: Option<u64>) -> Option<()> {
        let recording = self.recording;
        let may_allocate = || may_allocate(recording);
        with_recorder_since(recording, since_ticks, may_allocate, |recorder| {
            let site = self.find(recorder)?;
            recorder.lane.count_file_call(site, work).or_else(|| {
                let ticks = recording.clock.ticks();
                let call = RawCall::single(site, ticks, ticks);
                recorder.lane.push_file_call(call, work, may_allocate);
                None
            })
        })
    }

    fn stack_position(&self) -> usize {
        std::ptr::from_ref(self.caller) as usize
    }

    #[inline(always)]
    fn enter(&self, now_ticks: u64) -> Option<FileCall> {
        let recording = self.recording;
        with_recorder_since(
            recording,
            Some(now_ticks),
            || may_allocate(recording),
            |recorder| {
                let site = self.find(recorder)?;
                // Only now, so that the recorder's time is not taken for the file's.
                let start_ticks = recording.clock.ticks();
                let (peer, tag) = (NO_PEER, NO_TAG);
                recorder.lane.slot.set_entered(Entered {
                    site,
                    start_ticks,
                    comm_handle: 0,
                    peer,
                    tag,
                });
                let stack_position = self.stack_position();
                recorder.file_call = Some(FileCall { site, start_ticks, stack_position });
                recorder.file_call
            },
        )
    }

    /// Only the result tells whether an opening counts.
    fn opened(&self, descriptor: c_int, start_ticks: u64) -> Option<()> {
        let (recording, end_ticks) = (self.recording, self.recording.clock.ticks());
        descriptors::forget(descriptor);
        (descriptor >= 0 && threads::current().inside.get() == 0).then_some(())?;
        descriptors::is_regular(descriptor, end_ticks, recording).then_some(())?;
        let may_allocate = || may_allocate(recording);
        with_recorder(recording, may_allocate, |recorder| {
            let site = self.find(recorder)?;
            (recorder.lane.slot.entered_ticks() <= start_ticks).then(|| {
                let call = RawCall::single(site, start_ticks, end_ticks);
                recorder.lane.push_file_call(call, FileWork::Other, may_allocate);
            })
        })
    }
}

#[inline(always)]
fn leave(entered: FileCall, work: FileWork, recording: &Recording) -> Option<()> {
    let call = RawCall::single(entered.site, entered.start_ticks, recording.clock.ticks());
    let may_allocate = || may_allocate(recording);
    with_recorder(recording::active()?, may_allocate, |recorder| {
        recorder.file_call = None;
        // If a signal handler has called MPI meanwhile, this call has lost its place in the order.
        (recorder.lane.slot.entered_ticks() == entered.start_ticks)
            .then(|| recorder.lane.push_file_call(call, work, may_allocate))
    })
}
