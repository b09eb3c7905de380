//! Rings of chunks in memory that the ranks of one host share. A face is packed straight into
//! one and unpacked straight from it, which spares MPI's copy and its calls.
//!
//! Each rank has a ring for each axis and direction. Only it writes there, and one neighbour reads.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::MmapRaw;

use super::clock::{Clock, Stage};
use super::shape::Face;
use super::{Axis, cpu};
use crate::{Error, Problem, Team};

/// 12 KiB: the reader starts soon, and the counters are a small part of the traffic.
pub const CHUNK_VALUES: usize = 1536;
const SLOTS: usize = 32;
/// So many chunks share a reading of the clock. More would leave the cache before the ghosts
/// beside them are filled.
const BURST_CHUNKS: usize = 4;
/// Then the neighbour may be waiting for this core.
const SPINS_BEFORE_YIELDING: u32 = 1000;

/// Apart from others, since processors fetch lines in pairs.
#[repr(C, align(128))]
struct Counter(AtomicUsize);

#[repr(C)]
struct Ring {
    written: Counter,
    read: Counter,
    slots: [[f64; CHUNK_VALUES]; SLOTS],
}

const FILE_BYTES: usize = size_of::<[Ring; 6]>();

/// Every rank's rings.
pub struct Rings(Vec<MmapRaw>);

/// One face on its way into a ring, or out of it.
pub struct Flow<'a> {
    file: &'a MmapRaw,
    ring: usize,
    face: Face,
    /// The face's values that have moved in this round.
    done: usize,
}

impl Rings {
    /// For ranks that are all on one host. The files have no name any more on return. Collective.
    pub fn open(team: Team) -> Result<Self, Error> {
        let problem = |error: io::Error| {
            Problem::new(format!("room in /dev/shm: {error}"), "give another --method")
        };
        let create = || {
            let mut file = tempfile::NamedTempFile::with_prefix_in("rankle-halo-", "/dev/shm")?;
            // Writing reports a full file system, where a store to the mapping would crash.
            io::copy(&mut io::repeat(0).take(FILE_BYTES as u64), &mut file).map(|_| file)
        };
        let own = team.agree(create().map_err(problem))?;
        let map = |path: &Vec<u8>| {
            MmapRaw::map_raw(&File::options().read(true).write(true).open(OsStr::from_bytes(path))?)
        };
        let paths = team.all_gather(own.path().as_os_str().as_bytes())?;
        team.agree(paths.iter().map(map).collect::<Result<_, _>>().map(Self).map_err(problem))
    }

    /// An end of one of `sender`'s rings. Each end has one flow at a time.
    pub fn flow(&self, sender: u32, axis: Axis, is_upwards: bool, face: Face) -> Flow<'_> {
        let (file, ring) = (&self.0[sender as usize], 2 * axis as usize + usize::from(is_upwards));
        assert_eq!(file.len(), FILE_BYTES);
        Flow { file, ring, face, done: 0 }
    }
}

impl Flow<'_> {
    fn ring(&self) -> *mut Ring {
        self.file.as_mut_ptr().cast::<Ring>().wrapping_add(self.ring)
    }

    /// The chunks that have been written and read, ever.
    fn counters(&self) -> [&AtomicUsize; 2] {
        // SAFETY: The ring lies in the mapping, which starts at a page, and both are atomic.
        unsafe { [&(*self.ring()).written.0, &(*self.ring()).read.0] }
    }

    /// Moves up to `ready` chunks, and counts each on `counters()[own]`. Whether there were any.
    fn burst(
        &mut self,
        own: usize,
        ready: usize,
        (stage, clock): (Stage, &mut Clock),
        mut copy: impl FnMut(Range<usize>, *mut f64),
    ) -> bool {
        let chunks = (self.face.count - self.done).div_ceil(CHUNK_VALUES).min(ready);
        if chunks == 0 {
            return false;
        }
        clock.time(stage, || {
            let first = self.counters()[own].load(Relaxed);
            for number in first..first + chunks.min(BURST_CHUNKS) {
                let part = self.done..self.face.count.min(self.done + CHUNK_VALUES);
                self.done = part.end;
                // SAFETY: It only takes the address of a slot in the mapping.
                copy(part, unsafe { &raw mut (*self.ring()).slots[number % SLOTS] }.cast());
                self.counters()[own].store(number + 1, Release);
            }
        });
        true
    }

    fn chunks_in_ring(&self) -> usize {
        let [written, read] = self.counters().map(|counter| counter.load(Acquire));
        written - read
    }

    fn send(&mut self, grid: &[f64], clock: &mut Clock) -> bool {
        let (face, room) = (self.face, SLOTS - self.chunks_in_ring());
        self.burst(0, room, (Stage::Pack, clock), |part, slot| {
            // SAFETY: The reader is done with this slot, and waits for the counter.
            cpu::pack(grid, face, part.clone(), unsafe {
                slice::from_raw_parts_mut(slot, part.len())
            })
        })
    }

    fn receive(&mut self, grid: &mut [f64], clock: &mut Clock) -> bool {
        let face = self.face;
        self.burst(1, self.chunks_in_ring(), (Stage::Unpack, clock), |part, slot| {
            // SAFETY: The writer is done with this slot, and waits for the counter.
            cpu::unpack(grid, face, part.clone(), unsafe {
                slice::from_raw_parts(slot, part.len())
            })
        })
    }
}

/// Returns when all these faces are packed or unpacked.
pub fn exchange<'a>(
    grid: &mut [f64],
    sends: &mut [Flow<'a>],
    receives: &mut [Flow<'a>],
    clock: &mut Clock,
) {
    let mut idle_spins = 0;
    while sends.iter().chain(&*receives).any(|flow| flow.done < flow.face.count) {
        let sent = sends.iter_mut().fold(false, |any, flow| any | flow.send(grid, clock));
        if receives.iter_mut().fold(sent, |any, flow| any | flow.receive(grid, clock)) {
            idle_spins = 0;
        } else if idle_spins < SPINS_BEFORE_YIELDING {
            idle_spins += 1;
            std::hint::spin_loop();
        } else {
            std::thread::yield_now();
        }
    }
    sends.iter_mut().chain(receives).for_each(|flow| flow.done = 0);
}
