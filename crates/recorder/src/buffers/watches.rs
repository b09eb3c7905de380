//! The buffers that are being watched, and which to watch next.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use rankle_trace::BufferUse;
use rankle_trace::format::definitions::{BufferUseDefinition, Definition};
use rustc_hash::FxHashMap;

use super::frees::Redirected;
use super::pages::{self, Chunk, IS_SPOILED, MAX_WATCHES, Memory, WATCHES};
use super::work_ticks;
use crate::own_stack;
use crate::recording::Recording;

/// Only so many pairs of a message and a buffer are counted.
const MAX_KNOWN: usize = 1 << 14;

/// A message, and where its data lies.
#[derive(Clone)]
pub struct Use {
    pub message: BufferUseDefinition,
    pub buffer: Range<usize>,
}

struct Watch {
    of: Use,
    chunks: usize,
    since_ticks: u64,
}

impl Watch {
    fn chunks(&self, slot: usize) -> &'static [Chunk] {
        &WATCHES[slot][..self.chunks]
    }
}

#[derive(Default)]
pub struct Watches {
    slots: Vec<Option<Watch>>,
    redirected: Redirected,
    /// How often each message has used each buffer.
    counts: FxHashMap<(u32, i32, i32, usize), u64>,
}

fn part_of(buffer: &Range<usize>, chunk: usize, chunks: usize) -> Range<usize> {
    let edge = |chunk| buffer.start + buffer.len() * chunk / chunks;
    edge(chunk)..edge(chunk + 1)
}

/// A first use says little, since it touches fresh pages. The samples thin out as the run goes on.
fn is_sampled(count: u64) -> bool {
    count > 1 && count.trailing_zeros() + 2 >= count.ilog2()
}

impl Watches {
    /// Watches a buffer from now on, if it is its turn. Says whether it does.
    pub fn begin(&mut self, recording: &Recording, of: Use) -> Option<()> {
        let (message, buffer) = (&of.message, &of.buffer);
        let key = (message.site, message.peer, message.tag, buffer.start);
        (self.counts.len() < MAX_KNOWN || self.counts.contains_key(&key)).then_some(())?;
        let count = self.counts.entry(key).or_default();
        *count += 1;
        let overlaps = |other: &Range<usize>| other.start < buffer.end && buffer.start < other.end;
        let is_taken = overlaps(&own_stack::range())
            || self.slots.iter().flatten().any(|it| overlaps(&it.of.buffer));
        (is_sampled(*count) && !is_taken).then_some(())?;

        // SAFETY: It only reads a constant of the system.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let chunks = BufferUse::chunks(buffer.len() as u64) as usize;
        let pages = Vec::from_iter((0..chunks).map(|chunk| {
            let part = part_of(buffer, chunk, chunks);
            part.start.next_multiple_of(page_bytes)..part.end / page_bytes * page_bytes
        }));
        self.slots.resize_with(MAX_WATCHES, || None);
        let slot = self.slots.iter().position(Option::is_none)?;
        let can = !pages.iter().any(Range::is_empty)
            && Memory::now().is_writable(buffer)
            && pages::take_faults();
        can.then_some(())?;
        self.redirected.update();
        let (access, now_ticks) = (
            if message.is_sent { libc::PROT_READ } else { libc::PROT_NONE },
            work_ticks(recording),
        );
        self.slots[slot] = Some(Watch { of, chunks, since_ticks: now_ticks });
        if !WATCHES[slot]
            .iter()
            .zip(pages)
            .all(|(chunk, pages)| chunk.watch(pages, access, now_ticks))
        {
            IS_SPOILED.store(true, SeqCst);
        }
        Some(())
    }

    /// Notes which chunks of the send buffers have been written. False if there are none to watch.
    pub fn close_written(&self, now_ticks: u64) -> bool {
        let watches =
            self.slots.iter().enumerate().filter_map(|(slot, it)| Some((slot, it.as_ref()?)));
        let sent = watches.filter(|(_, watch)| watch.of.message.is_sent);
        sent.map(|(slot, watch)| watch.chunks(slot).iter().for_each(|it| it.close(now_ticks)))
            .count()
            > 0
    }

    /// Ends the watches that overlap memory which MPI is about to use. If it is about to send that
    /// memory, this gives how long each of its chunks has been ready.
    pub fn end(
        &mut self,
        recording: &Recording,
        memory: &Range<usize>,
        is_sent: bool,
    ) -> Option<Vec<u64>> {
        let (now_ticks, is_spoiled) = (work_ticks(recording), IS_SPOILED.load(SeqCst));
        let (mut mapped, mut ready_ticks) = (None, None);
        for (slot, place) in self.slots.iter_mut().enumerate() {
            let overlaps =
                |it: &mut Watch| it.of.buffer.start < memory.end && memory.start < it.of.buffer.end;
            let Some(watch) = place.take_if(|it| is_spoiled || overlaps(it)) else { continue };
            let chunks = watch.chunks(slot);
            if watch.of.message.is_sent && is_sent && !is_spoiled {
                ready_ticks = Some(ready_for(&watch, chunks, memory, now_ticks));
            } else if !watch.of.message.is_sent && !is_spoiled {
                let used_ticks =
                    chunks.iter().map(|it| if it.is_open() { it.stamp() } else { now_ticks });
                let slack_ticks =
                    used_ticks.map(|it| it.saturating_sub(watch.since_ticks)).collect();
                let sample = BufferUseDefinition { slack_ticks, ..watch.of.message.clone() };
                recording.store.define(&Definition::BufferUse(sample));
            }
            let mapped = mapped.get_or_insert_with(Memory::now);
            chunks.iter().for_each(|it| it.release(Some(mapped)));
        }
        if is_spoiled {
            IS_SPOILED.store(false, SeqCst);
        }
        ready_ticks
    }
}

/// What was not watched counts as written just now.
fn ready_for(watch: &Watch, watched: &[Chunk], sent: &Range<usize>, now_ticks: u64) -> Vec<u64> {
    let (buffer, count) = (&watch.of.buffer, BufferUse::chunks(sent.len() as u64) as usize);
    let ready_ticks = |chunk| {
        let part = part_of(sent, chunk, count);
        let middle = part.start + part.len() / 2;
        let within =
            watched.iter().filter(|it| it.pages().start < part.end && part.start < it.pages().end);
        let ticks =
            within.map(|it| if it.is_open() { 0 } else { now_ticks.saturating_sub(it.stamp()) });
        ticks.min().filter(|_| buffer.contains(&middle)).unwrap_or(0)
    };
    (0..count).map(ready_ticks).collect()
}
