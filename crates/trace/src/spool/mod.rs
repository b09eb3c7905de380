//! Makes a [`Trace`] of what an importer has read, in blocks like those of a recording.
//!
//! Here ticks are nanoseconds, peers are ranks of the whole job, and a communicator's number is
//! its index plus one.

mod store;

use crate::clocks::{Clock, Curve};
use crate::format::calls::{Encoder, RawAction, RawCall};
use crate::format::{BLOCK_BYTES, readings};
use crate::trace::{Block, Numbering, Streams};
use crate::{
    Communicator, Counter, CounterId, FrameId, Origin, Process, Site, SiteId, Source, Trace,
};
pub use store::Spool;

/// One thread's calls or readings.
#[derive(Default)]
pub struct Blocks(pub(crate) Vec<Block>);

/// Takes one thread's calls, in the order of their starts.
#[derive(Default)]
pub struct CallSpooler {
    encoder: Encoder,
    block: Vec<u8>,
    first_ticks: u64,
    blocks: Blocks,
}

impl CallSpooler {
    /// Adds a call.
    #[inline]
    pub fn push(&mut self, spool: &Spool, call: &RawCall, actions: &[RawAction]) {
        if self.block.is_empty() {
            self.first_ticks = call.start_ticks;
        }
        self.encoder.encode(call, actions, &mut self.block);
        if self.block.len() >= BLOCK_BYTES {
            self.end_block(spool);
        }
    }

    #[cold]
    fn end_block(&mut self, spool: &Spool) {
        self.blocks.0.push(spool.keep(self.first_ticks, &self.block));
        self.block.clear();
        self.encoder.reset();
    }

    /// All calls.
    pub fn finish(mut self, spool: &Spool) -> Blocks {
        if !self.block.is_empty() {
            self.end_block(spool);
        }
        self.blocks
    }
}

/// Takes one thread's readings, in the order of time.
#[derive(Default)]
pub struct ReadingSpooler {
    block: Vec<u8>,
    last_ticks: u64,
    blocks: Blocks,
}

impl ReadingSpooler {
    /// Adds a reading, whose values must be finite. A block ends at `block_bytes`.
    #[inline]
    pub fn push(
        &mut self,
        (spool, block_bytes): (&Spool, usize),
        ticks: u64,
        values: &[(CounterId, f64)],
        stack: &[FrameId],
    ) {
        let before = std::mem::replace(&mut self.last_ticks, ticks);
        readings::encode(ticks.wrapping_sub(before) as i64, values, stack, &mut self.block);
        if self.block.len() >= block_bytes {
            self.end_block(spool);
        }
    }

    #[cold]
    fn end_block(&mut self, spool: &Spool) {
        self.blocks.0.push(spool.keep(0, &self.block));
        self.block.clear();
        self.last_ticks = 0;
    }

    /// All readings.
    pub fn finish(mut self, spool: &Spool) -> Blocks {
        if !self.block.is_empty() {
            self.end_block(spool);
        }
        self.blocks
    }
}

/// One process of an import.
pub struct SpooledRank {
    /// What is known of it, with its times in ticks.
    pub process: Process,
    /// What the sites of its calls stand for.
    pub sites: Vec<SiteId>,
    /// By thread.
    pub calls: Vec<Blocks>,
    /// By thread.
    pub readings: Vec<Blocks>,
}

/// A whole import.
#[derive(Default)]
pub struct Spooled {
    /// Where it comes from.
    pub origin: Origin,
    /// The ticks of its first record.
    pub first_ticks: u64,
    /// How far two processes' clocks may disagree, if that is known.
    pub clock_error_ns: Option<u64>,
    /// By rank, with `None` for one that is missing.
    pub ranks: Vec<Option<SpooledRank>>,
    /// The first is [`SiteId::UNKNOWN`].
    pub sites: Vec<Site>,
    /// What the calls' numbers stand for.
    pub communicators: Vec<Communicator>,
    /// What the readings' counters stand for.
    pub counters: Vec<Counter>,
    /// What the readings' frames stand for.
    pub frames: Vec<Source>,
    /// What was wrong with it, as sentences.
    pub warnings: Vec<String>,
    /// Whether something that was recorded is lost.
    pub damaged: bool,
}

impl From<Spooled> for Trace {
    fn from(spooled: Spooled) -> Self {
        let Spooled { origin, first_ticks, ranks, sites, communicators, .. } = spooled;
        let Spooled { counters, frames, warnings, damaged, .. } = spooled;
        let numbering = Numbering::Common {
            ranks: ranks.len() as u32,
            has_partners: !origin.lacks.collective_partners,
        };
        let parts = ranks.into_iter().map(|rank| {
            let Some(SpooledRank { process: mut it, sites, calls, readings }) = rank else {
                return Default::default();
            };
            for ns in [&mut it.first_ns, &mut it.init_end_ns, &mut it.work_end_ns, &mut it.last_ns]
            {
                *ns = ns.saturating_sub(first_ticks);
            }
            let mut threads: Vec<_> = calls.into_iter().map(|blocks| blocks.0).collect();
            threads.truncate(threads.iter().rposition(|it| !it.is_empty()).unwrap_or(0) + 1);
            let streams = Streams {
                threads,
                readings: readings.into_iter().map(|blocks| blocks.0).collect(),
                sites: (0..).zip(sites).collect(),
                numbering,
                ..Streams::default()
            };
            (Some(it), streams)
        });
        let (processes, streams) = parts.unzip();
        let base = Curve::new(vec![(first_ticks as i64, 0)]);
        Self {
            processes,
            streams,
            sites,
            communicators,
            counters,
            frames,
            clocks: vec![Clock { base, correction: None }],
            clock_error_ns: spooled.clock_error_ns,
            origin: Some(origin),
            warnings,
            damaged,
            ..Self::default()
        }
    }
}
