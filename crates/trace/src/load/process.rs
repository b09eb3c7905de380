//! Puts one process's streams in order, and finds out how its recording ends.

use crate::format::calls::{Decoder, RawCall};
use crate::format::definitions::{CommDefinition, Definition, ProcessDefinition, Progress};
use crate::format::events::BlockEntry;
use crate::format::frame::BlockName;
use crate::format::live::{Entered, SlotImage};
use crate::format::{DIGEST, MAX_RANKS};
use crate::trace::{Block, Storage};

/// A process in its own terms.
pub(super) struct RawProcess {
    pub rank: u32,
    pub identity: ProcessDefinition,
    pub init_end_ticks: u64,
    pub definitions: Vec<Definition>,
    /// Apart from the others, since there can be millions.
    pub comms: Vec<CommDefinition>,
    pub definitions_damaged: bool,
    /// In time order.
    pub progress: Vec<Progress>,
    pub threads: Vec<Vec<Block>>,
    pub has_digests: bool,
    pub ending: RawEnding,
}

pub(super) enum RawEnding {
    Finished {
        finalize_ticks: u64,
    },
    /// The main thread comes first among the threads.
    Unfinished {
        threads: Vec<ThreadEnd>,
    },
    Stopped {
        errno: i32,
        last_ticks: u64,
    },
    Cut {
        last_ticks: u64,
    },
}

/// The last that is known of a thread.
pub(super) struct ThreadEnd {
    pub last_call: Option<RawCall>,
    /// Whether `last_call` is a run of polls that was still open.
    pub polling: bool,
    /// The call that never returned.
    pub inside: Option<Entered>,
}

#[derive(Default)]
struct Stream {
    blocks: Vec<Block>,
    next_sequence: u32,
}

impl Stream {
    /// Adds a block, unless it has that one already.
    fn add(&mut self, sequence: u32, block: Block) -> bool {
        if sequence < self.next_sequence {
            return false;
        }
        self.expect_before(sequence);
        self.blocks.push(block);
        self.next_sequence = sequence.saturating_add(1);
        true
    }

    fn expect_before(&mut self, sequence: u32) {
        if sequence > self.next_sequence {
            self.blocks.push(Block::Lost);
        }
    }

    /// Adds what a slot holds, and says whether the slot is up to date.
    fn add_slot(&mut self, slot: &mut SlotImage) -> bool {
        let Some(sequence) = slot.sequence else {
            if slot.block.as_ref().is_none_or(|block| !block.is_empty()) {
                self.blocks.push(Block::Lost);
            }
            return false;
        };
        let current = self.add(sequence, slot.block.take().map_or(Block::Lost, Block::Loose));
        if current && !slot.polls.is_empty() {
            self.blocks.push(Block::Loose(slot.block_of_runs()));
        }
        current
    }
}

fn last_call(blocks: &[Block]) -> Option<RawCall> {
    blocks.iter().rev().find_map(|block| {
        let mut decoder = Decoder::new(block.payload()?);
        let calls = std::iter::from_fn(|| decoder.next(|_| {}).ok().flatten());
        calls.max_by_key(|call| call.end_ticks)
    })
}

impl RawProcess {
    /// For one that may still run: the time of day and the ticks of its last sign of life.
    pub fn last_seen_alive(&self) -> Option<(i64, u64)> {
        let last =
            self.progress.last().filter(|_| matches!(self.ending, RawEnding::Unfinished { .. }))?;
        Some(((last.monotonic_ns as i64).saturating_add(self.identity.wall_offset_ns), last.ticks))
    }

    /// `None` if the process's own definition is lost, since nothing else has a meaning then.
    pub fn read(
        rank: u32,
        stored: Vec<(Storage, BlockEntry)>,
        recent: Vec<(BlockName, Block)>,
        live: Option<Vec<SlotImage>>,
    ) -> Option<Self> {
        let stored =
            stored.into_iter().map(|(storage, entry)| (entry.name, Block::Stored(storage, entry)));
        let mut parts = [stored.collect(), recent];
        parts.iter_mut().for_each(|part| part.sort_by_key(|(name, _)| name.sequence));
        let names = || parts.iter().flatten().map(|(name, _)| name);
        let has_digests = names().any(|name| name.stream & DIGEST != 0);
        let has_live_file = live.is_some();
        let mut slots = live.unwrap_or_default();
        let stored_streams =
            names().map(|name| (name.stream & !DIGEST) as usize + 1).max().unwrap_or(0);
        let mut streams: Vec<Stream> = Vec::new();
        streams.resize_with(stored_streams.max(slots.len()).max(2), Stream::default);
        // What the events file has of the recent blocks is passed over there.
        for (name, block) in parts.into_iter().flatten() {
            let stream = &mut streams[(name.stream & !DIGEST) as usize];
            if name.stream & DIGEST != 0 {
                stream.next_sequence = stream.next_sequence.max(name.sequence);
            }
            stream.add(name.sequence, block);
        }
        for (stream, slot) in streams.iter_mut().zip(&mut slots) {
            if !stream.add_slot(slot) {
                slot.entered = None;
                slot.polls.clear();
            }
        }

        let mut threads = streams.split_off(1);
        let mut definitions_damaged = false;
        let (mut identity, mut init_end_ticks, mut finalize_ticks) = (None, None, None);
        let (mut definitions, mut comms, mut progress) = (Vec::new(), Vec::new(), Vec::new());
        for payload in streams[0].blocks.iter().map(Block::payload) {
            definitions_damaged |= payload.is_none();
            for definition in Definition::parse_block(&payload.unwrap_or_default()) {
                match definition {
                    Some(Definition::Process(process)) => identity = Some(process),
                    Some(Definition::Started { init_end_ticks: ticks }) => {
                        init_end_ticks = Some(ticks)
                    }
                    Some(Definition::Progress(now)) => progress.push(now),
                    Some(Definition::Finished { finalize_ticks: ticks, blocks }) => {
                        finalize_ticks = Some(ticks);
                        threads.resize_with(threads.len().max(blocks.len()), Stream::default);
                        for (thread, count) in threads.iter_mut().zip(blocks) {
                            thread.expect_before(count);
                        }
                    }
                    Some(Definition::Comm(comm)) => comms.push(comm),
                    Some(other) => definitions.push(other),
                    None => definitions_damaged = true,
                }
            }
        }
        let identity = identity.filter(|it| rank < it.world_size && it.world_size <= MAX_RANKS)?;
        progress.extend(slots.first().and_then(|slot| slot.progress));
        progress.sort_by_key(|now| now.ticks);
        // Without a sign of life, ticks cannot be turned into time.
        progress.first()?;

        let threads: Vec<_> = threads.into_iter().map(|stream| stream.blocks).collect();
        let last_ticks = || last_call(&threads[0]).map_or(0, |call| call.end_ticks);
        let ending = match (finalize_ticks, slots.first().and_then(|slot| slot.stopped)) {
            (Some(finalize_ticks), _) => RawEnding::Finished { finalize_ticks },
            (None, Some(errno)) => RawEnding::Stopped { errno, last_ticks: last_ticks() },
            (None, None) if has_live_file && slots.len() > 1 => {
                let ends = threads.iter().zip(&slots[1..]).map(ThreadEnd::of);
                RawEnding::Unfinished { threads: ends.collect() }
            }
            (None, None) => RawEnding::Cut { last_ticks: last_ticks() },
        };
        let init_end_ticks = init_end_ticks.unwrap_or(identity.first_ticks);
        Some(Self {
            rank,
            identity,
            init_end_ticks,
            definitions,
            comms,
            definitions_damaged,
            progress,
            threads,
            has_digests,
            ending,
        })
    }
}

impl ThreadEnd {
    fn of((blocks, slot): (&Vec<Block>, &SlotImage)) -> Self {
        let last_call = last_call(blocks);
        let has_returned = |entered: &Entered| {
            last_call.is_some_and(|last| {
                entered.start_ticks < last.end_ticks || entered.start_ticks == last.start_ticks
            })
        };
        let inside = slot.entered.filter(|entered| !has_returned(entered));
        let is_last = |run: &RawCall| last_call.is_some_and(|last| last.site == run.site);
        let polling = slot.polls.iter().any(|(run, work)| work.is_none() && is_last(run));
        Self { last_call, polling, inside }
    }
}
