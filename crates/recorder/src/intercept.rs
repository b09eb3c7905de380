//! The path of one call: pass it on, and around it, record.

use std::ffi::{CString, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rankle_mpi::table::{Operation, Role, Symbol, symbols};
use rankle_mpi::{Arguments, Mpi, Shaped, loaded};
use rankle_trace::format::calls::RawCall;
use rankle_trace::format::definitions::Definition;

use crate::cancel::Uncancellable;
use crate::clock::Clock;
use crate::recording::{self, Init, Recording};
use crate::threads::{self, CALLS_PER_SAMPLE, MAX_SAMPLE, Recorder, ThreadState};
use crate::trouble::{self, guarded};
use crate::{buffers, calls, gpu, missing, nvtx, own_stack, pauses};

/// The state of the program where it made a call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caller {
    /// Where the call returns to. If that is unknown, any address in the agent.
    pub return_address: usize,
    /// The stack pointer once it has returned, or 0.
    pub stack_pointer: usize,
    /// The frame pointer.
    pub frame_pointer: usize,
}

/// Carries out the program's calls.
pub trait Performer {
    /// Whether it has been asked for, so that a run without a recording is no mistake.
    fn is_wanted() -> bool;

    /// Has the effect of calling `next`.
    ///
    /// # Safety
    /// As for [`Arguments::call`].
    unsafe fn perform<S: Shaped>(arguments: Arguments<S>, next: usize) -> c_int;

    /// The same for a call within another, which is not recorded.
    ///
    /// # Safety
    /// The same.
    unsafe fn perform_nested(arguments: Arguments, next: usize) -> c_int;
}

/// Makes a call for the program, and records it. `next` keeps the symbol's next definition.
///
/// # Safety
/// The arguments must be those that the program passed.
#[inline(always)]
pub unsafe fn intercept<P: Performer, S: Shaped>(
    arguments: Arguments<S>,
    next: &AtomicUsize,
    caller: &Caller,
) -> c_int {
    let next = match next.load(Relaxed) {
        0 => match find_next(&symbols()[arguments.symbol_index], next, *caller) {
            Ok(next) => next,
            Err(code) => return code,
        },
        next => next,
    };
    let thread = threads::current();
    // SAFETY: The caller vouches for the arguments. A recorder belongs to this thread alone, and
    // `inside` keeps a nested call from reaching it.
    unsafe {
        let (outer, here) = (thread.inside.get(), caller.stack_pointer.max(1));
        if outer != 0 && (here < outer || !was_abandoned(outer, here)) {
            return P::perform_nested(arguments.of_any_shape(), next);
        }
        let _inside = thread.enter(here);
        match thread.recorder.get().as_mut().zip(recording::active()) {
            Some((recorder, recording)) => {
                recorder.record::<P, S>(recording, arguments, next, caller)
            }
            None if recording::is_off() => P::perform(arguments, next),
            None => without_recorder::<P>(arguments.of_any_shape(), next, *caller, thread),
        }
    }
}

/// Whether the call at `outer` was left by `longjmp`, given a call at `here` that is not below it.
/// On another stack, such as a coroutine's, positions tell nothing.
#[cold]
fn was_abandoned(outer: usize, here: usize) -> bool {
    let on_one_stack = || [outer, here].iter().all(|at| own_stack::range().contains(at));
    outer > 1 && !recording::is_waiting() && guarded(on_one_stack) == Some(true)
}

/// A thread's first call, or one that is not recorded.
#[inline(never)]
unsafe fn without_recorder<P: Performer>(
    arguments: Arguments,
    next: usize,
    caller: Caller,
    thread: &ThreadState,
) -> c_int {
    let recorder = recording::active().and_then(|it| guarded(|| thread.start_other(it))?);
    let starts_mpi = arguments.shape().operation == Operation::Init && recording::is_waiting();
    // SAFETY: The caller vouches for the arguments.
    unsafe {
        match recorder {
            Some(recorder) => {
                recorder.record::<P, _>(recorder.lane.recording, arguments, next, &caller)
            }
            None if starts_mpi => initialise::<P>(arguments, next, &caller, thread),
            None => P::perform(arguments, next),
        }
    }
}

/// The error is what the program gets for a function that its MPI lacks.
#[cold]
fn find_next(symbol: &Symbol, known: &AtomicUsize, caller: Caller) -> Result<usize, c_int> {
    let caller = caller.return_address;
    let next = guarded(|| loaded::next_symbol(&CString::new(symbol.name.as_str()).ok()?, caller));
    if let Some(next) = next.flatten() {
        known.store(next, Relaxed);
        return Ok(next);
    }
    let code = guarded(|| {
        missing::withdraw_weak_references(caller);
        trouble::warn_once(&format!(
            "the program called {}, which its MPI does not have.",
            symbol.name
        ));
        Some(Mpi::of_caller(caller).ok()?.abi.err_other)
    });
    Err(code.flatten().unwrap_or(1))
}

#[cold]
unsafe fn initialise<P: Performer>(
    arguments: Arguments,
    next: usize,
    caller: &Caller,
    thread: &ThreadState,
) -> c_int {
    let prepared = guarded(|| {
        let _uncancellable = Uncancellable::begin();
        trouble::quieten_panics();
        if P::is_wanted() && trouble::run_folder().is_none() {
            missing::withdraw_weak_references(caller.return_address);
            recording::turn_off();
            return None;
        }
        let clock = Clock::detect();
        let start = clock.anchor();
        missing::withdraw_weak_references(caller.return_address);
        let mpi = Mpi::of_caller(caller.return_address).inspect_err(recording::give_up_on).ok()?;
        let domain = nvtx::domain().and_then(Result::ok);
        let range = domain.map(|domain| nvtx::begin(domain, (&mpi, arguments), [None, None]));
        Some((mpi, clock, start, range))
    });
    // SAFETY: The caller vouches for the arguments.
    let code = unsafe { P::perform(arguments, next) };
    let (0, Some(Some((mpi, clock, start, _range)))) = (code, prepared) else { return code };
    guarded(|| {
        let _uncancellable = Uncancellable::begin();
        // SAFETY: The call has succeeded, so it has filled the session.
        let recording = unsafe {
            let world = calls::world_of(arguments, &mpi);
            recording::open(mpi, &Init { clock, start, end: clock.anchor(), world })?
        };
        let Recorder { lane, sites, .. } = thread.start_main(recording)?;
        let site = sites.site(caller, arguments.symbol_index, lane);
        recording.turn_on();
        // Opening the files counts as part of this call, and so is not taken for computation.
        let end_ticks = clock.ticks();
        recording.store.define(&Definition::Started { init_end_ticks: end_ticks });
        pauses::define_window(recording, end_ticks);
        lane.push(&RawCall::single(site, start.ticks, end_ticks), &[]);
        recording.store.tick(recording.progress());
        Some(())
    });
    code
}

impl Recorder {
    #[inline(always)]
    unsafe fn record<P: Performer, S: Shaped>(
        &mut self,
        recording: &Recording,
        arguments: Arguments<S>,
        next: usize,
        caller: &Caller,
    ) -> c_int {
        if recording.takes_long_way.load(Relaxed) {
            // SAFETY: The caller vouches for the arguments.
            return unsafe {
                self.record_long_way::<P>(recording, arguments.of_any_shape(), next, caller)
            };
        }
        // SAFETY: The same.
        unsafe { self.record_call::<P, S>(recording, arguments, next, (caller, false)) }
    }

    #[inline(never)]
    unsafe fn record_long_way<P: Performer>(
        &mut self,
        recording: &Recording,
        arguments: Arguments,
        next: usize,
        caller: &Caller,
    ) -> c_int {
        let mpi = &recording.mpi;
        // SAFETY: The caller vouches for the arguments.
        let prepared = guarded(|| unsafe {
            let is_on_device = gpu::is_cuda_in_use() && gpu::is_given_device_memory(mpi, arguments);
            let range = recording.nvtx.map(|domain| {
                let intents = calls::intents(recording, arguments, &mut self.scratch);
                nvtx::begin(domain, (mpi, arguments), intents)
            });
            let watches = recording.watches_buffers;
            (is_on_device, range, watches.then(|| buffers::before_call(recording, arguments)))
        });
        let (is_on_device, _range, buffers) = prepared.unwrap_or_default();
        self.scratch.actions.clear();
        // SAFETY: The same.
        let code =
            unsafe { self.record_call::<P, _>(recording, arguments, next, (caller, is_on_device)) };
        guarded(|| {
            let recording = recording::active()?;
            if code == 0 && gpu::is_cuda_in_use() {
                // SAFETY: MPI has accepted the arguments.
                unsafe { gpu::note_persistent(mpi, arguments, is_on_device) };
            }
            if let Some(domain) = recording.nvtx {
                nvtx::mark_messages(domain, &self.scratch.actions, arguments.has(Role::Peer));
            }
            buffers.map(|buffers| {
                let site = self.sites.site(caller, arguments.symbol_index, &mut self.lane);
                buffers::after_call(recording, buffers, site, &self.scratch.actions);
            })
        });
        code
    }

    #[inline(always)]
    unsafe fn record_call<P: Performer, S: Shaped>(
        &mut self,
        recording: &Recording,
        arguments: Arguments<S>,
        next: usize,
        (caller, is_on_device): (&Caller, bool),
    ) -> c_int {
        let clock = recording.clock;
        self.calls_since_sample += 1;
        let sample_from_ticks = (self.calls_since_sample >= CALLS_PER_SAMPLE).then(|| {
            self.lane.took_slow_step = false;
            clock.ticks()
        });
        let entered = guarded(|| {
            let site = self.sites.site(caller, arguments.symbol_index, &mut self.lane);
            let site = if is_on_device { self.device_sites.twin_of(site, recording) } else { site };
            // SAFETY: The caller vouches for the arguments.
            let (site, start_ticks) =
                unsafe { calls::enter(recording, arguments, &mut self.scratch, &self.lane, site) };
            self.edges.end_burst(start_ticks);
            (site, start_ticks)
        });
        // SAFETY: The same. Only statuses that the program ignores have been replaced.
        let code = unsafe { P::perform(arguments, next) };
        let end_ticks = clock.ticks();
        let Some((site, start_ticks)) = entered else { return code };

        guarded(|| {
            let call = RawCall::single(site, start_ticks, end_ticks);
            // SAFETY: MPI has just returned `code` for these arguments.
            unsafe {
                calls::leave(recording, arguments, &mut self.scratch, &mut self.lane, call, code)
            };
            self.edges.begin_burst(site, end_ticks);
            if let (Some(from_ticks), false) = (sample_from_ticks, self.lane.took_slow_step) {
                let ticks =
                    clock.ticks().saturating_sub(from_ticks).saturating_sub(call.busy_ticks);
                recording.add_overhead(
                    ticks.min(recording.ticks_in(MAX_SAMPLE)) * self.calls_since_sample,
                );
                self.calls_since_sample = 0;
            }
        });
        code
    }
}
