//! The buffer into which the kernel writes a thread's samples, as `linux/perf_event.h` lays it out.

use std::ffi::c_int;
use std::io;
use std::mem::offset_of;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use memmap2::{MmapMut, MmapOptions, MmapRaw};
use perf_event_open_sys::bindings as perf;

use super::events::Counts;
use crate::arch;

const HEAD: usize = offset_of!(perf::perf_event_mmap_page, data_head) / 8;
const TAIL: usize = offset_of!(perf::perf_event_mmap_page, data_tail) / 8;

pub struct Ring {
    mapping: MmapRaw,
    /// 1, but 0 in a forked child, which does not have the mapping.
    is_mapped: MmapMut,
    /// The words of the page that comes before the records.
    header_words: usize,
    has_stacks: bool,
}

/// The words from some position on, round the ring.
#[derive(Clone, Copy)]
struct Words<'a> {
    all: &'a [AtomicU64],
    start: usize,
}

impl Words<'_> {
    fn at(self, index: usize) -> u64 {
        self.all[(self.start + index) & (self.all.len() - 1)].load(Relaxed)
    }

    fn skip(self, words: usize) -> Self {
        Self { start: self.start + words, ..self }
    }
}

pub struct Sample<'a> {
    pub instruction: u64,
    /// By the kernel's own `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    pub counts: Counts,
    /// What [`Ring::head`] was once it had been written.
    pub end: u64,
    pub stack: Option<StackCopy<'a>>,
}

/// The registers, and the stack from its pointer up.
#[derive(Clone, Copy)]
pub struct StackCopy<'a> {
    registers: Words<'a>,
    stack: Words<'a>,
    size_bytes: u64,
}

impl StackCopy<'_> {
    /// The one at this place among [`arch::SAMPLED_REGISTERS`].
    pub fn register(&self, index: usize) -> u64 {
        self.registers.at(index)
    }

    pub fn word(&self, offset_bytes: u64) -> Option<u64> {
        let is_copied = offset_bytes.is_multiple_of(8) && offset_bytes / 8 < self.size_bytes / 8;
        is_copied.then(|| self.stack.at(offset_bytes as usize / 8))
    }
}

impl Ring {
    /// The size must be a power of two.
    pub fn map(event: c_int, size_bytes: usize, has_stacks: bool) -> io::Result<Self> {
        // SAFETY: It takes no pointer.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let mapping =
            MmapOptions::new().len(page_bytes + size_bytes.max(page_bytes)).map_raw(event)?;
        let mut is_mapped = MmapMut::map_anon(1)?;
        is_mapped[0] = 1;
        // SAFETY: The page is this ring's own. A kernel before 4.14 refuses, and nothing changes.
        unsafe { libc::madvise(is_mapped.as_mut_ptr().cast(), page_bytes, libc::MADV_WIPEONFORK) };
        Ok(Self { mapping, is_mapped, header_words: page_bytes / 8, has_stacks })
    }

    #[inline]
    fn words(&self) -> &[AtomicU64] {
        // SAFETY: The mapping is aligned, lives as long as this, and is read only through atomics.
        unsafe { std::slice::from_raw_parts(self.mapping.as_ptr().cast(), self.mapping.len() / 8) }
    }

    /// It grows with each sample.
    #[inline]
    pub fn head(&self) -> u64 {
        if self.is_mapped[0] == 0 { 0 } else { self.words()[HEAD].load(Acquire) }
    }

    /// Hands over the new samples, and gives the number that the kernel had no room or time for.
    pub fn drain(&self, mut take: impl FnMut(&Sample)) -> u64 {
        let (header, all) = self.words().split_at(self.header_words);
        let (head, mut tail, mut lost) = (self.head(), header[TAIL].load(Relaxed), 0);
        while tail < head {
            let record = Words { all, start: (tail / 8) as usize };
            let [a, b, c, d, _, _, e, f] = record.at(0).to_ne_bytes();
            tail += u64::from(u16::from_ne_bytes([e, f])).max(8);
            match u32::from_ne_bytes([a, b, c, d]) {
                perf::PERF_RECORD_SAMPLE => take(&self.sample(record.skip(1), tail)),
                perf::PERF_RECORD_LOST => lost += record.at(2),
                perf::PERF_RECORD_THROTTLE => lost += 1,
                _ => {}
            }
            header[TAIL].store(tail, Release);
        }
        lost
    }

    fn sample<'a>(&self, body: Words<'a>, end: u64) -> Sample<'a> {
        // The group's size and its two times come before its counts.
        let (counters, values) = (body.at(2) as usize, body.skip(5));
        let counts = std::array::from_fn(|at| if at < counters { values.at(at) } else { 0 });
        let rest = values.skip(counters);
        let has_registers = rest.at(0) == u64::from(perf::PERF_SAMPLE_REGS_ABI_64);
        let stack = (self.has_stacks && has_registers).then(|| {
            let registers = rest.skip(1);
            let sized = registers.skip(arch::SAMPLED_REGISTERS.count_ones() as usize);
            let (room_bytes, stack) = (sized.at(0), sized.skip(1));
            // The size that was copied follows the room for it.
            let size_bytes = stack.at(room_bytes as usize / 8).min(room_bytes);
            StackCopy { registers, stack, size_bytes }
        });
        Sample { instruction: body.at(0), time_ns: body.at(1), counts, end, stack }
    }
}
