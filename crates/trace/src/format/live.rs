//! A live file: for each stream one slot with the block being filled and the call in progress.
//!
//! The process may die between any two stores, so every part is published by one last store of a
//! checksum. A torn part fails its checksum and is left out. One thread at a time writes a slot.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::calls::{Encoder, Output, RawAction, RawCall};
use super::definitions::Progress;
use super::frame::u64_at;
use crate::ActionKind;

/// The size of a slot: a whole number of pages on every machine.
pub const SLOT_BYTES: usize = 64 << 10;
/// The size of a slot's header.
pub const HEADER_BYTES: usize = 512;
/// How many sites' polls and short file calls can be merged side by side.
pub const POLL_SITES: usize = 6;

// Positions in the header, in words. Each group ends with its checksum.
const FILL: usize = 0;
const SEQUENCE: usize = 1;
const ENTERED: usize = 3;
const POLLS: usize = 8;
const POLL_WORDS: usize = 6;
const PROGRESS: usize = POLLS + POLL_SITES * POLL_WORDS;
const STOPPED: usize = PROGRESS + 5;

/// One stream's slot, as it lies in memory. All zeros is an empty slot.
#[repr(C)]
pub struct Slot {
    header: [AtomicU64; HEADER_BYTES / 8],
    block: [AtomicU8; SLOT_BYTES - HEADER_BYTES],
}

/// The call that a thread entered last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entered {
    /// The process's number for the site.
    pub site: u32,
    /// When.
    pub start_ticks: u64,
    /// The program's handle of the communicator, or 0.
    pub comm_handle: u64,
    /// The peer, as in a raw action.
    pub peer: i32,
    /// The tag, as in a raw action.
    pub tag: i32,
}

/// What one or more file calls have done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileWork {
    /// They have read so many bytes.
    Read(u64),
    /// They have written so many.
    Write(u64),
    /// They have moved none, as with opening.
    Other,
}

impl FileWork {
    /// The sum of this and earlier work of its kind, if a run in a slot can hold as much.
    #[inline]
    pub fn after(self, earlier: Option<Self>) -> Option<Self> {
        let before = earlier.and_then(Self::action).map_or(0, |action| action.bytes);
        let sum = |bytes: u64| bytes.checked_add(before).filter(|sum| *sum < 1 << 30);
        match self {
            Self::Read(bytes) => sum(bytes).map(Self::Read),
            Self::Write(bytes) => sum(bytes).map(Self::Write),
            Self::Other => Some(self),
        }
    }

    /// The action that tells it.
    #[inline]
    pub fn action(self) -> Option<RawAction> {
        match self {
            Self::Read(bytes) => Some(RawAction { bytes, ..RawAction::new(ActionKind::Read) }),
            Self::Write(bytes) => Some(RawAction { bytes, ..RawAction::new(ActionKind::Write) }),
            Self::Other => None,
        }
    }

    #[inline]
    fn code(self) -> u64 {
        match self {
            Self::Read(bytes) => bytes << 2 | 1,
            Self::Write(bytes) => bytes << 2 | 2,
            Self::Other => 3,
        }
    }

    fn from_code(code: u64) -> Option<Self> {
        let bytes = code >> 2;
        [None, Some(Self::Read(bytes)), Some(Self::Write(bytes)), Some(Self::Other)]
            [code as usize & 3]
    }
}

/// Never 0 in practice for words that were written, and never 0 for words that were not.
#[inline(always)]
fn check_words<const N: usize>(words: [u64; N]) -> u64 {
    words.into_iter().fold(0x9e37_79b9_7f4a_7c15, |sum: u64, word| sum.rotate_left(13) ^ word)
}

#[inline(always)]
fn check_byte(sum: u32, byte: u8) -> u32 {
    sum.wrapping_mul(33) ^ u32::from(byte)
}

impl Slot {
    #[inline(always)]
    fn publish<const N: usize>(&self, at: usize, words: [u64; N]) {
        for (index, word) in words.into_iter().enumerate() {
            self.header[at + index].store(word, Relaxed);
        }
        self.header[at + N].store(check_words(words), Release);
    }

    /// The length of the block so far.
    #[inline]
    pub fn filled_bytes(&self) -> usize {
        self.header[FILL].load(Acquire) as u32 as usize
    }

    /// A way to add whole records to the block.
    #[inline(always)]
    pub fn appender(&self) -> Appender<'_> {
        let fill = self.header[FILL].load(Relaxed);
        Appender { slot: self, filled_bytes: fill as u32 as usize, sum: (fill >> 32) as u32 }
    }

    /// Adds whole records to the block, or returns false if they do not fit.
    pub fn append(&self, records: &[u8]) -> bool {
        let mut appender = self.appender();
        let fits = records.len() <= appender.room_bytes();
        if fits {
            records.iter().for_each(|&byte| appender.write([byte]));
            appender.publish();
        }
        fits
    }

    /// Empties the slot for block number `sequence`.
    pub fn start_block(&self, sequence: u32) {
        self.header[FILL].store(0, Release);
        self.publish(SEQUENCE, [sequence.into()]);
    }

    /// Notes the call that the thread is entering.
    #[inline]
    pub fn set_entered(&self, call: Entered) {
        let envelope = u64::from(call.peer as u32) | u64::from(call.tag as u32) << 32;
        self.publish(ENTERED, [call.site.into(), call.start_ticks, call.comm_handle, envelope]);
    }

    /// Withdraws that call, once its thread has ended.
    pub fn clear_entered(&self) {
        self.header[POLLS - 1].store(0, Release);
    }

    /// When that call started.
    #[inline]
    pub fn entered_ticks(&self) -> u64 {
        self.header[ENTERED + 1].load(Relaxed)
    }

    /// Notes a run of file calls in the place of one of polls. `work` is from [`FileWork::after`].
    #[inline]
    pub fn set_file_calls(&self, index: usize, calls: &RawCall, work: FileWork) {
        let RawCall { site, start_ticks, end_ticks, count, busy_ticks } = *calls;
        let words =
            [u64::from(site) | work.code() << 32, start_ticks, end_ticks, count, busy_ticks];
        self.publish(POLLS + index.min(POLL_SITES - 1) * POLL_WORDS, words);
    }

    /// Notes a run of polls that is not yet in the block.
    #[inline]
    pub fn set_polls(&self, index: usize, polls: &RawCall) {
        let RawCall { site, start_ticks, end_ticks, count, busy_ticks } = *polls;
        let words = [site.into(), start_ticks, end_ticks, count, busy_ticks];
        self.publish(POLLS + index.min(POLL_SITES - 1) * POLL_WORDS, words);
    }

    /// Withdraws a run of polls. Doing so before it is appended means that it never counts twice.
    #[inline]
    pub fn clear_polls(&self, index: usize) {
        self.publish(POLLS + index * POLL_WORDS, [0; POLL_WORDS - 1]);
    }

    /// Notes the latest sign of life.
    pub fn set_progress(&self, now: Progress) {
        let core_wait_ns = now.core_wait_ns.unwrap_or(u64::MAX);
        self.publish(PROGRESS, [now.ticks, now.monotonic_ns, now.overhead_ticks, core_wait_ns]);
    }

    /// Notes that recording has stopped, with the system's error number or 0.
    pub fn set_stopped(&self, errno: i32) {
        self.publish(STOPPED, [errno as u64]);
    }

    /// Appends the bytes `from..to` of the block to `output`.
    pub fn copy_block(&self, from: usize, to: usize, output: &mut Vec<u8>) {
        let cells = self.block.get(from..to).unwrap_or_default();
        output.extend(cells.iter().map(|cell| cell.load(Relaxed)));
    }

    /// The header as it is stored, and the length of the block that it describes.
    pub fn copy_header(&self) -> (Vec<u8>, usize) {
        let words: Vec<u64> = self.header.iter().map(|word| word.load(Acquire)).collect();
        (words.iter().flat_map(|word| word.to_le_bytes()).collect(), words[FILL] as u32 as usize)
    }
}

/// Writes behind a slot's block. Nothing counts until it is published.
pub struct Appender<'a> {
    slot: &'a Slot,
    filled_bytes: usize,
    sum: u32,
}

impl Appender<'_> {
    /// How much more may be written.
    #[inline(always)]
    pub fn room_bytes(&self) -> usize {
        self.slot.block.len().saturating_sub(self.filled_bytes)
    }

    /// Makes what was written part of the block, and gives the block's length.
    #[inline(always)]
    pub fn publish(self) -> usize {
        self.slot.header[FILL].store(self.filled_bytes as u64 | u64::from(self.sum) << 32, Release);
        self.filled_bytes
    }
}

impl Output for Appender<'_> {
    #[inline(always)]
    fn write<const N: usize>(&mut self, bytes: [u8; N]) {
        for (cell, byte) in self.slot.block[self.filled_bytes..][..N].iter().zip(bytes) {
            cell.store(byte, Relaxed);
            self.sum = check_byte(self.sum, byte);
        }
        self.filled_bytes += N;
    }
}

/// The intact parts of a stored slot.
#[derive(Debug, Default)]
pub struct SlotImage {
    /// The block's number. `None` if the slot is unused or damaged.
    pub sequence: Option<u32>,
    /// The block so far. `None` if it is damaged.
    pub block: Option<Vec<u8>>,
    /// The call that the thread entered last. It may have returned since.
    pub entered: Option<Entered>,
    /// Runs of polls and of file calls that follow the block, in the order of their starts.
    pub polls: Vec<(RawCall, Option<FileWork>)>,
    /// The latest sign of life.
    pub progress: Option<Progress>,
    /// The error number with which recording stopped.
    pub stopped: Option<i32>,
}

fn checked<const N: usize>(slot: &[u8], at: usize) -> Option<[u64; N]> {
    let check = u64_at(slot, (at + N) * 8)?;
    let words = std::array::from_fn(|index| u64_at(slot, (at + index) * 8).unwrap_or(0));
    (check == check_words(words)).then_some(words)
}

impl SlotImage {
    /// Its runs as a block of their own.
    pub fn block_of_runs(&self) -> Vec<u8> {
        let (mut encoder, mut block) = (Encoder::default(), Vec::new());
        for (run, work) in &self.polls {
            encoder.encode(run, work.and_then(FileWork::action).as_slice(), &mut block);
        }
        block
    }

    /// Reads a slot, which may be cut short.
    pub fn parse(slot: &[u8]) -> Self {
        let block = u64_at(slot, FILL * 8).and_then(|fill| {
            let block = slot.get(HEADER_BYTES..HEADER_BYTES + fill as u32 as usize)?;
            let sum = block.iter().fold(0, |sum, &byte| check_byte(sum, byte));
            (u64::from(sum) == fill >> 32).then(|| block.to_vec())
        });
        let polls = (0..POLL_SITES).filter_map(|index| checked(slot, POLLS + index * POLL_WORDS));
        let polls = polls.map(|[site, start_ticks, end_ticks, count, busy_ticks]| {
            let call = RawCall { site: site as u32, start_ticks, end_ticks, count, busy_ticks };
            (call, FileWork::from_code(site >> 32))
        });
        Self {
            sequence: checked(slot, SEQUENCE).map(|[sequence]| sequence as u32),
            block,
            entered: checked(slot, ENTERED).map(|[site, start_ticks, comm_handle, envelope]| {
                let (peer, tag) = (envelope as i32, (envelope >> 32) as i32);
                Entered { site: site as u32, start_ticks, comm_handle, peer, tag }
            }),
            polls: polls.filter(|polls| polls.0.count > 0).collect(),
            progress: checked(slot, PROGRESS).map(|[ticks, monotonic_ns, overhead_ticks, wait]| {
                let core_wait_ns = (wait != u64::MAX).then_some(wait);
                Progress { ticks, monotonic_ns, overhead_ticks, core_wait_ns }
            }),
            stopped: checked(slot, STOPPED).map(|[errno]| errno as i32),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn image_of(slot: &Slot) -> Vec<u8> {
        let (mut bytes, filled_bytes) = slot.copy_header();
        slot.copy_block(0, filled_bytes, &mut bytes);
        bytes
    }

    #[test]
    fn a_flipped_bit_costs_its_part_and_changes_none() {
        let slot = Slot {
            header: std::array::from_fn(|_| AtomicU64::new(0)),
            block: std::array::from_fn(|_| AtomicU8::new(0)),
        };
        let entered = Entered { site: 4, start_ticks: 70, comm_handle: 9, peer: -2, tag: 99 };
        let polls = RawCall { site: 2, start_ticks: 10, end_ticks: 60, count: 5, busy_ticks: 40 };
        slot.start_block(3);
        assert!(slot.append(b"first") && slot.append(b"second"));
        assert!(!slot.append(&[0; SLOT_BYTES]));
        slot.set_entered(entered);
        slot.set_polls(1, &polls);
        slot.set_file_calls(2, &polls, FileWork::Write(700));
        let runs = vec![(polls, None), (polls, Some(FileWork::Write(700)))];

        let bytes = image_of(&slot);
        let whole = SlotImage::parse(&bytes);
        assert_eq!((whole.sequence, whole.entered), (Some(3), Some(entered)));
        assert_eq!((whole.block.unwrap(), whole.polls), (b"firstsecond".to_vec(), runs.clone()));

        for bit in 0..bytes.len() * 8 {
            let mut damaged = bytes.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let image = SlotImage::parse(&damaged);
            assert!(image.sequence.is_none_or(|sequence| sequence == 3));
            assert!(image.block.is_none_or(|block| block == b"firstsecond"));
            assert!(image.entered.is_none_or(|found| found == entered));
            assert!(image.polls.iter().all(|found| runs.contains(found)));
            assert!(image.progress.is_none() && image.stopped.is_none());
        }
    }
}
