//! Measures when the chunks of a message's buffer are last written before it is sent, and first used
//! after it has arrived. It is off unless asked for.
//!
//! A buffer is watched only while MPI is not using it, and only now and then. Any call that could
//! free its pages, or hand them to MPI or the kernel, ends the watch first. Times are in *work ticks*, which
//! stand still in MPI.

mod frees;
mod pages;
mod watches;

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use rankle_mpi::table::{Form, Operation, Role, Share};
use rankle_mpi::{Arguments, Mpi};
use rankle_trace::ActionKind;
use rankle_trace::format::calls::RawAction;
use rankle_trace::format::definitions::{BufferUseDefinition, Definition};
use rustc_hash::FxHashMap;

use crate::errno::KeptErrno;
use crate::recording::{self, Recording};
use crate::ticker;
use crate::trouble::lock;
pub use pages::spoil;
use watches::{Use, Watches};

pub const SETTING: &str = "RANKLE_BUFFERS";
pub const ALL_MEMORY: Range<usize> = 0..usize::MAX;
/// Each chunk of a smaller buffer need not hold a whole page.
const MIN_BYTES: usize = 16 << 10;
/// A write is known to this time, and never taken for earlier than it was.
const CLOSING_PERIOD: Duration = Duration::from_micros(100);
const MAX_PENDING: usize = 1 << 14;

#[derive(Default)]
struct State {
    watches: Watches,
    /// By request, the buffers that MPI is using.
    pending: FxHashMap<u64, Use>,
    /// Other processes can reach into a window at any time.
    is_off: bool,
    has_closer: bool,
}

static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
static HAS_SENT: Condvar = Condvar::new();
static MPI_TICKS: AtomicU64 = AtomicU64::new(0);
/// 0 outside MPI.
static ENTERED_TICKS: AtomicU64 = AtomicU64::new(0);

fn work_ticks(recording: &Recording) -> u64 {
    let now_ticks = match ENTERED_TICKS.load(Relaxed) {
        0 => recording.clock.ticks(),
        entered_ticks => entered_ticks,
    };
    now_ticks.saturating_sub(MPI_TICKS.load(Relaxed))
}

/// The buffers of a call that has been entered.
#[derive(Default)]
pub struct Buffers {
    sent: Option<Range<usize>>,
    received: Option<Range<usize>>,
    ready_ticks: Option<Vec<u64>>,
    /// A request that is only freed may still be using its buffer.
    is_wait: bool,
}

/// The memory of the buffer, count and datatype that begin at a position. `None` if it has holes.
///
/// # Safety
/// The datatype must be valid.
unsafe fn memory_at(
    mpi: &Mpi,
    arguments: Arguments,
    start: usize,
    count_at: usize,
) -> Option<Range<usize>> {
    let (count, datatype) =
        (arguments.count_in(count_at), mpi.handle(arguments.word_in(count_at + 1)));
    // SAFETY: The caller vouches for the datatype.
    let size_bytes = unsafe { mpi.contiguous_bytes(count, datatype) }?;
    let start = arguments.word_in(start);
    Some(start..start.checked_add(size_bytes as usize)?)
}

/// Ends the watches that a call could disturb.
///
/// # Safety
/// The arguments must be those that the program is passing to MPI.
#[inline(never)]
pub unsafe fn before_call(recording: &Recording, arguments: Arguments) -> Buffers {
    let _errno = KeptErrno::new();
    let (mpi, shape, mut buffers) = (&recording.mpi, arguments.shape(), Buffers::default());
    let _ = ENTERED_TICKS.compare_exchange(0, recording.clock.ticks(), Relaxed, Relaxed);
    let mut state = lock(&STATE);
    state.is_off |= arguments.has(Role::WinPointer);
    buffers.is_wait = shape.operation == Operation::Complete;
    let mut used = Vec::new();
    // SAFETY: MPI is about to use these datatypes, and would end the job for a bad one too.
    let memory = |start, count_at| unsafe { memory_at(mpi, arguments, start, count_at) };
    match (shape.operation, shape.position(Role::Source), shape.position(Role::Count)) {
        _ if state.is_off => used.push(None),
        (Operation::Complete | Operation::Probe | Operation::Poll, ..) => {}
        (Operation::Transfer, source_at, count_at) if shape.form != Form::Persistent => {
            buffers.sent = count_at.and_then(|_| memory(0, 1));
            used.extend(count_at.and(buffers.sent.is_none().then_some(None)));
            // `MPI_Sendrecv_replace` has its source in the sixth place, and one buffer for both.
            let start = source_at.map(|at| if at == 5 { 0 } else { at - 3 });
            buffers.received = start.and_then(|start| memory(start, start + 1));
            used.extend(start.map(|_| buffers.received.clone()));
        }
        (Operation::Collective(Share::Count), _, count_at)
            if arguments.int(Role::Peer) >= Some(0) || !arguments.has(Role::Peer) =>
        {
            used.extend(
                count_at
                    .into_iter()
                    .flat_map(|at| (0..at).map(move |start| (start, at)))
                    .map(|(start, at)| memory(start, at)),
            );
        }
        _ => used.push(None),
    }
    buffers.ready_ticks =
        buffers.sent.as_ref().and_then(|it| state.watches.end(recording, it, true));
    for memory in used {
        state.watches.end(recording, &memory.unwrap_or(ALL_MEMORY), false);
    }
    buffers
}

/// Notes a send's sample, and watches the buffers that MPI is done with.
#[inline(never)]
pub fn after_call(
    recording: &'static Recording,
    mut buffers: Buffers,
    site: u32,
    actions: &[RawAction],
) {
    let _errno = KeptErrno::new();
    let mut state = lock(&STATE);
    for action in actions {
        let RawAction { kind, comm, peer, tag, request, bytes } = *action;
        let is_sent = kind == ActionKind::Send;
        let message =
            BufferUseDefinition { is_sent, site, comm, peer, tag, slack_ticks: Vec::new() };
        if let Some(slack_ticks) = buffers.ready_ticks.take_if(|_| is_sent) {
            let sample = BufferUseDefinition { slack_ticks, ..message.clone() };
            recording.store.define(&Definition::BufferUse(sample));
        }
        let own = if is_sent { buffers.sent.clone() } else { buffers.received.clone() };
        let done = match (kind, request) {
            (ActionKind::Send | ActionKind::Receive, 0) => {
                own.map(|buffer| Use { message, buffer })
            }
            (ActionKind::Send | ActionKind::PostReceive, _) => {
                let own =
                    own.filter(|it| it.len() >= MIN_BYTES && state.pending.len() < MAX_PENDING);
                state.pending.extend(own.map(|buffer| (request, Use { message, buffer })));
                None
            }
            (ActionKind::Receive, _) => {
                state.pending.remove(&request).map(|it| Use { message, ..it })
            }
            _ => state.pending.remove(&request).filter(|it| it.message.is_sent && buffers.is_wait),
        };
        let Some(mut done) = done.filter(|_| !state.is_off) else { continue };
        if !done.message.is_sent {
            done.buffer.end = done.buffer.start + done.buffer.len().min(bytes as usize);
        }
        let is_sent = done.message.is_sent;
        if done.buffer.len() >= MIN_BYTES
            && state.start_closer(recording)
            && state.watches.begin(recording, done).is_some()
            && is_sent
        {
            HAS_SENT.notify_one();
        }
    }
    let entered_ticks = ENTERED_TICKS.load(Relaxed);
    if entered_ticks != 0 {
        MPI_TICKS.fetch_add(recording.clock.ticks().saturating_sub(entered_ticks), Relaxed);
        ENTERED_TICKS.store(0, Relaxed);
    }
}

/// For a recording that stops before the program does, after which no call ends a watch.
pub fn give_up() {
    if recording::get().is_some_and(|it| it.watches_buffers && it.is_own_process()) {
        spoil(ALL_MEMORY);
    }
}

impl State {
    /// Says whether the thread runs that protects written chunks again.
    fn start_closer(&mut self, recording: &'static Recording) -> bool {
        if !std::mem::replace(&mut self.has_closer, true) {
            // SAFETY: The function lives as long as the process.
            unsafe { libc::pthread_atfork(None, None, Some(pages::open_all_in_child)) };
            self.is_off = ticker::spawn(move || close_written(recording)).is_err();
        }
        !self.is_off
    }
}

fn close_written(recording: &Recording) {
    while recording::active().is_some() {
        let state = lock(&STATE);
        if state.watches.close_written(work_ticks(recording)) {
            drop(state);
            std::thread::sleep(CLOSING_PERIOD);
        } else {
            drop(
                HAS_SENT
                    .wait_timeout(state, Duration::from_millis(250))
                    .unwrap_or_else(PoisonError::into_inner),
            );
        }
    }
}
