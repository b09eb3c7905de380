//! How members hand chunks of data to each other.
//!
//! All members count the same *turns*. In a turn each may post one chunk in its own slot, for any
//! others to take. Invariants:
//!
//! - Only its owner writes to a slot.
//! - A turn's notice and chunk lie in rings, and are used again once all have finished that turn.
//! - A slot's turns only grow, also from one communicator to the next, so nothing is ever reset.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use rankle_mpi::Handle;
use rankle_mpi::direct::{Direct, Function, out};

use super::caches::{LINE_BYTES, prefetch};

/// The most that is posted in one turn. It stays in a core's own cache.
pub const CHUNK_BYTES: usize = 32 << 10;
/// So much travels in the notice itself, and the first 48 bytes in its first cache line.
pub const INLINE_BYTES: usize = 4 * LINE_BYTES - HEAD_BYTES;
const HEAD_BYTES: usize = 16;
const CHUNKS: u64 = 16;
const NOTICES: u64 = 64;
/// A reader that lags behind its writer asks for the notice so many turns ahead.
const READ_AHEAD: u64 = 6;

/// A probe that finds a message returns without driving MPI, so it looks for one that never comes.
const UNUSED_TAG: usize = 32767;
/// Some microseconds.
const SPINS: u32 = 400;
/// A yield that takes longer has let another process run.
const OWN_YIELD: Duration = Duration::from_micros(4);

#[repr(C, align(64))]
struct Notice {
    turn: AtomicU64,
    note: AtomicU64,
    inline: [u8; INLINE_BYTES],
}

#[repr(C, align(4096))]
struct Chunk([u8; CHUNK_BYTES]);

/// One member's shared memory for one communicator.
#[repr(C)]
pub struct Slot {
    notices: [Notice; NOTICES as usize],
    finished: AtomicU64,
    chunks: [Chunk; CHUNKS as usize],
}

impl Slot {
    /// The last turn that its owner has finished.
    ///
    /// # Safety
    /// The slot must be mapped.
    pub unsafe fn finished(slot: *mut Self) -> u64 {
        // SAFETY: The caller vouches for the slot.
        unsafe { (*slot).finished.load(Acquire) }
    }
}

/// One member's view of the slots of its node.
pub struct Turns {
    slots: Vec<*mut Slot>,
    pub me: usize,
    /// The last one handed out.
    turn: Cell<u64>,
    /// All members are known to have finished it.
    finished_by_all: Cell<u64>,
    last_room_bytes: Cell<usize>,
    has_own_core: Cell<bool>,
    direct: &'static Direct,
    world: Handle,
}

impl Turns {
    /// `turn` is the last that any of the slots has seen.
    ///
    /// # Safety
    /// The slots must stay mapped, and `world` valid, while the result is in use. All members must
    /// take their turns alike.
    pub unsafe fn new(
        slots: Vec<*mut Slot>,
        me: usize,
        turn: u64,
        direct: &'static Direct,
        world: Handle,
    ) -> Self {
        let (turn, finished_by_all) = (turn.into(), turn.into());
        let turns = Self {
            slots,
            me,
            turn,
            finished_by_all,
            last_room_bytes: 0.into(),
            has_own_core: true.into(),
            direct,
            world,
        };
        turns.finish();
        turns
    }

    #[inline]
    pub fn members(&self) -> usize {
        self.slots.len()
    }

    /// Another turn. A few may be open at once.
    #[inline]
    pub fn next(&self) -> u64 {
        self.turn.set(self.turn.get() + 1);
        self.turn.get()
    }

    /// Tells that this member reads nothing more from the turns so far.
    #[inline]
    pub fn finish(&self) {
        // SAFETY: The slot is mapped.
        unsafe { (*self.slots[self.me]).finished.store(self.turn.get(), Release) };
    }

    /// Where a member's chunk of this size lies in a turn.
    #[inline]
    fn place(&self, member: usize, turn: u64, size_bytes: usize) -> *mut u8 {
        let slot = self.slots[member];
        // SAFETY: The slot is mapped, and only addresses are taken.
        unsafe {
            match size_bytes <= INLINE_BYTES {
                true => (&raw mut (*slot).notices[(turn % NOTICES) as usize].inline).cast(),
                false => (&raw mut (*slot).chunks[(turn % CHUNKS) as usize]).cast(),
            }
        }
    }

    /// The turn and the note that a member has last posted in a turn's place.
    #[inline]
    fn notice(&self, member: usize, turn: u64) -> (&AtomicU64, &AtomicU64) {
        let (slot, index) = (self.slots[member], (turn % NOTICES) as usize);
        // SAFETY: The slot is mapped.
        unsafe { (&(*slot).notices[index].turn, &(*slot).notices[index].note) }
    }

    /// Asks for the lines of a later notice, taking its data to be as long as this one's.
    #[inline]
    fn prefetch_notice(&self, member: usize, turn: u64, size_bytes: usize) {
        let notice = self.place(member, turn, 0).wrapping_sub(HEAD_BYTES);
        let used_bytes = HEAD_BYTES + if size_bytes <= INLINE_BYTES { size_bytes } else { 0 };
        for line in 0..used_bytes.div_ceil(LINE_BYTES) {
            prefetch(notice.wrapping_add(line * LINE_BYTES), member == self.me);
        }
    }

    /// Room for this member's chunk, to be filled before [`Self::post`].
    #[inline]
    pub fn room(&self, turn: u64, size_bytes: usize) -> *mut u8 {
        self.last_room_bytes.set(size_bytes);
        let ring = if size_bytes <= INLINE_BYTES { NOTICES } else { CHUNKS };
        if self.finished_by_all.get() + ring < turn {
            // Room for many turns, or each would cost a look at the others' cache lines.
            self.wait_for_all(turn - ring / 2);
        }
        self.place(self.me, turn, size_bytes)
    }

    #[inline]
    pub fn post(&self, turn: u64) {
        self.notice(self.me, turn).0.store(turn, Release);
        self.prefetch_notice(self.me, turn + 1, self.last_room_bytes.get());
    }

    /// The same with a number for [`Self::note`].
    #[inline]
    pub fn post_with_note(&self, turn: u64, note: u64) {
        self.notice(self.me, turn).1.store(note, Relaxed);
        self.post(turn);
    }

    /// Waits for a member's chunk.
    #[inline]
    pub fn take(&self, member: usize, turn: u64, size_bytes: usize) -> *const u8 {
        let posted = self.notice(member, turn).0;
        if posted.load(Acquire) != turn {
            self.wait(1, || posted.load(Acquire) == turn);
        }
        self.place(member, turn, size_bytes)
    }

    /// The same from a member that may be far ahead.
    #[inline]
    pub fn follow(&self, member: usize, turn: u64, size_bytes: usize) -> *const u8 {
        self.prefetch_notice(member, turn + READ_AHEAD, size_bytes);
        self.take(member, turn, size_bytes)
    }

    /// The note on a chunk that has been taken.
    #[inline]
    pub fn note(&self, member: usize, turn: u64) -> u64 {
        self.notice(member, turn).1.load(Relaxed)
    }

    /// Waits until nobody reads this member's slot any more.
    pub fn drain(&self) {
        self.wait_for_all(self.turn.get());
    }

    fn wait_for_all(&self, turn: u64) {
        let finished = self.slots.iter().map(|&slot| {
            // SAFETY: The slot is mapped.
            let finished = || unsafe { Slot::finished(slot) };
            // Each look takes the line from the member that is writing it.
            self.wait(8, || finished() >= turn);
            finished()
        });
        self.finished_by_all.set(finished.min().unwrap_or(turn));
    }

    /// Looks once in so many pauses.
    #[inline]
    fn wait(&self, pauses: u32, is_over: impl Fn() -> bool) {
        loop {
            for _ in 0..if self.has_own_core.get() { SPINS / pauses } else { 1 } {
                if is_over() {
                    return;
                }
                (0..pauses).for_each(|_| std::hint::spin_loop());
            }
            self.give_way();
        }
    }

    /// The member that is waited for may need this one's MPI to move a message, or its core.
    #[cold]
    fn give_way(&self) {
        let (began, family, mut flag) = (Instant::now(), &self.direct.mpi.abi, 0 as c_int);
        let (source, tag) = (family.any_source as usize, UNUSED_TAG);
        let arguments = [source, tag, self.world.0, out(&mut flag), family.status_ignore];
        // SAFETY: These are its arguments. A failure of MPI shows in the program's next call.
        let _ = unsafe { self.direct.call(Function::Iprobe, arguments) };
        std::thread::yield_now();
        self.has_own_core.set(began.elapsed() < OWN_YIELD);
    }
}
