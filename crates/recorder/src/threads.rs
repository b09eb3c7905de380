//! Gives each thread a recorder, and keeps a thread from entering its recorder twice.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;
use std::sync::{Mutex, Once, OnceLock};
use std::time::Duration;

use crate::calls::Scratch;
use crate::cancel::Uncancellable;
use crate::errno::KeptErrno;
use crate::files::FileCall;
use crate::gpu::DeviceSites;
use crate::lane::Lane;
use crate::openmp::Team;
use crate::own_stack;
use crate::recording::{self, Recording};
use crate::sampling::Edges;
use crate::sites::{Places, SiteFinder};
use crate::trouble::{guarded, lock};

/// The most threads that can be recorded at one time, the main one among them.
const MAX_THREADS: usize = 1024;
/// Beyond this many, the remaining recorders are kept for threads that call MPI.
const MAX_THREADS_WITHOUT_MPI: usize = 512;
/// One call in this many has its overhead timed. It is prime, so that no loop keeps step with it.
pub const CALLS_PER_SAMPLE: u64 = 61;
/// A longer sample was interrupted.
pub const MAX_SAMPLE: Duration = Duration::from_micros(50);

/// What a thread needs to record. It passes to a new thread when its own ends.
pub struct Recorder {
    pub lane: Lane,
    pub sites: SiteFinder,
    pub scratch: Scratch,
    pub calls_since_sample: u64,
    pub edges: Edges,
    pub places: Places,
    pub device_sites: DeviceSites,
    pub file_call: Option<FileCall>,
    /// For the parallel regions that this thread starts.
    pub team: Option<&'static Team>,
    uses_since_sample: u64,
}

pub struct ThreadState {
    /// Where on the stack the outermost MPI call was made, or the recorder was entered, or else 0.
    /// MPI's own calls, and those of other tools, are part of that call.
    pub inside: Cell<usize>,
    /// The thread's recorder, once it may be used for MPI calls.
    pub recorder: Cell<*mut Recorder>,
    held: Cell<*mut Recorder>,
}

thread_local! {
    // It has no destructor, since programs call MPI_Finalize from exit handlers.
    static THREAD: ThreadState = const {
        ThreadState {
            inside: Cell::new(0),
            recorder: Cell::new(null_mut()),
            held: Cell::new(null_mut()),
        }
    };
}

/// The addresses of recorders whose threads have ended, and how many have been made for threads
/// other than the main one.
static IDLE_RECORDERS: Mutex<(Vec<usize>, usize)> = Mutex::new((Vec::new(), 0));

/// Also leaves when an error handler throws through the call. The fences are for signal handlers.
pub struct Inside<'a>(&'a Cell<usize>);

impl Drop for Inside<'_> {
    #[inline]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        self.0.set(0);
    }
}

/// The calling thread's state. The reference cannot leave the thread, since the state is not `Sync`.
#[inline(always)]
pub fn current() -> &'static ThreadState {
    // SAFETY: The state lives as long as this thread.
    unsafe { &*THREAD.with(std::ptr::from_ref) }
}

/// Runs `work` so that the files it uses are not taken for the program's.
pub fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    let thread = current();
    let _inside = (thread.inside.get() == 0).then(|| thread.enter(1));
    work()
}

/// Lends `work` this thread's recorder for something other than an MPI call. It does nothing within
/// an MPI call or the recorder, and leaves `errno` alone. A thread that has no recorder gets one
/// if `may_allocate` agrees.
#[inline(always)]
pub fn with_recorder<T>(
    recording: &'static Recording,
    may_allocate: impl FnOnce() -> bool,
    work: impl FnOnce(&mut Recorder) -> Option<T>,
) -> Option<T> {
    with_recorder_since(recording, None, may_allocate, work)
}

/// Whether the next use of this thread's recorder will have its overhead timed.
#[inline(always)]
pub fn is_sample_due() -> bool {
    let thread = current();
    // SAFETY: It belongs to this thread alone, and is in use only while the thread is inside.
    let recorder = (thread.inside.get() == 0).then(|| unsafe { thread.held.get().as_ref() });
    recorder.flatten().is_some_and(|it| it.uses_since_sample + 1 >= CALLS_PER_SAMPLE)
}

/// The same as [`with_recorder`], where the overhead has begun at `since_ticks`.
#[inline(always)]
pub fn with_recorder_since<T>(
    recording: &'static Recording,
    since_ticks: Option<u64>,
    may_allocate: impl FnOnce() -> bool,
    work: impl FnOnce(&mut Recorder) -> Option<T>,
) -> Option<T> {
    let errno = KeptErrno::new();
    let thread = current();
    let _inside = (thread.inside.get() == 0).then(|| thread.enter(&raw const errno as usize))?;
    guarded(|| {
        if thread.held.get().is_null() {
            may_allocate().then(|| thread.adopt(recording, MAX_THREADS_WITHOUT_MPI))??;
        }
        // SAFETY: It belongs to this thread alone, and `inside` keeps a nested call from it.
        let recorder = unsafe { thread.held.get().as_mut()? };
        recorder.uses_since_sample += 1;
        let sample_from_ticks = (recorder.uses_since_sample >= CALLS_PER_SAMPLE).then(|| {
            recorder.lane.took_slow_step = false;
            since_ticks.unwrap_or_else(|| recording.clock.ticks())
        });
        let result = work(recorder);
        if let (Some(from_ticks), false) = (sample_from_ticks, recorder.lane.took_slow_step) {
            let ticks = recording.clock.ticks().saturating_sub(from_ticks);
            let uses = std::mem::take(&mut recorder.uses_since_sample);
            recording.add_overhead(ticks.min(recording.ticks_in(MAX_SAMPLE)) * uses);
        }
        result
    })?
}

impl ThreadState {
    #[inline(always)]
    pub fn enter(&self, stack_position: usize) -> Inside<'_> {
        self.inside.set(stack_position);
        compiler_fence(SeqCst);
        Inside(&self.inside)
    }

    fn hold(&self, recorder: *mut Recorder) {
        self.held.set(recorder);
        // SAFETY: It is now this thread's alone, and is never freed.
        let Recorder { edges, lane, .. } = unsafe { &mut *recorder };
        *edges = Edges::of_this_thread(lane);
    }

    /// Gives the thread that has started MPI its recorder.
    pub fn start_main<'a>(&self, recording: &'static Recording) -> Option<&'a mut Recorder> {
        // Now, since its first file call may be on a coroutine's small stack.
        own_stack::range();
        self.hold(new_recorder(recording)?);
        self.recorder.set(self.held.get());
        // SAFETY: It has just been made, and is never freed.
        unsafe { self.recorder.get().as_mut() }
    }

    /// Lets another thread record MPI calls.
    #[cold]
    pub fn start_other<'a>(&self, recording: &'static Recording) -> Option<&'a mut Recorder> {
        let _uncancellable = Uncancellable::begin();
        recording.objects.share();
        if self.held.get().is_null() {
            self.adopt(recording, MAX_THREADS)?;
        }
        self.recorder.set(self.held.get());
        // SAFETY: The recorder is this thread's alone.
        unsafe { self.recorder.get().as_mut() }
    }

    /// Gives a thread other than the main one a recorder, until it ends.
    #[cold]
    fn adopt(&self, recording: &'static Recording, max_threads: usize) -> Option<()> {
        static AT_THREAD_END: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
        static WARNINGS: [Once; 2] = [const { Once::new() }; 2];

        let _uncancellable = Uncancellable::begin();
        let (idle, count) = &mut *lock(&IDLE_RECORDERS);
        if let Some(address) = idle.pop() {
            self.hold(address as *mut Recorder);
        } else if *count + 1 < max_threads {
            self.hold(new_recorder(recording)?);
            *count += 1;
        } else {
            let is_for_mpi = max_threads == MAX_THREADS;
            let did = if is_for_mpi { "called MPI" } else { "used files, marks or OpenMP" };
            WARNINGS[usize::from(is_for_mpi)].call_once(|| {
                recording.warn(format!(
                    "more than {max_threads} threads {did} at once, and the others' calls are missing"
                ))
            });
            return None;
        }
        // SAFETY: The key is used only if it was made.
        unsafe {
            let make_key = || {
                let mut key = 0;
                (libc::pthread_key_create(&mut key, Some(retire)) == 0).then_some(key)
            };
            AT_THREAD_END
                .get_or_init(make_key)
                .map(|key| libc::pthread_setspecific(key, self.held.get().cast()));
        }
        Some(())
    }
}

extern "C" fn retire(recorder: *mut c_void) {
    unrecorded(|| {
        current().recorder.set(null_mut());
        current().held.set(null_mut());
        // A forked child may have inherited the lock while it was held.
        if recording::active().is_some() {
            // SAFETY: It has been this thread's alone, and is never freed.
            let Recorder { edges, file_call, lane, .. } = unsafe { &mut *recorder.cast() };
            *edges = Edges::default();
            // A thread that was cancelled has never returned from its call.
            *file_call = None;
            lane.slot.clear_entered();
            lock(&IDLE_RECORDERS).0.push(recorder as usize);
        }
    });
}

fn new_recorder(recording: &'static Recording) -> Option<*mut Recorder> {
    Some(Box::into_raw(Box::new(Recorder {
        lane: Lane::new(recording)?,
        sites: SiteFinder::default(),
        scratch: Scratch::default(),
        calls_since_sample: 0,
        edges: Edges::default(),
        places: Places::default(),
        device_sites: DeviceSites::default(),
        file_call: None,
        team: None,
        uses_since_sample: 0,
    })))
}
