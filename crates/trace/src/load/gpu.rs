//! Sorts a recording's GPU work, which CUPTI delivers in no order, into a thread for each track.
//!
//! Blocks are opened in the order of their earliest starts, so only those that overlap in time
//! are in memory together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use crate::format::calls::{Decoder, RawAction, RawCall};
use crate::format::definitions::GpuWorkDefinition;
use crate::spool::{CallSpooler, Spool};
use crate::trace::Block;
use crate::{ActionKind, Thread, ThreadKind};

/// Far more than a recorder makes.
const MAX_TRACKS: usize = 1024;

/// In the order in which to lay them out: of two that start together, the longer holds the other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Work {
    start_ticks: u64,
    end_ticks: Reverse<u64>,
    id: u32,
    bytes: Option<u64>,
}

/// The process's site numbers for the begin and the end of the work with this id.
pub(super) fn sites_of(id: u32) -> [u32; 2] {
    [0, 1].map(|is_end| 1 << 31 | id << 1 | is_end)
}

#[derive(Default)]
struct Track {
    spooler: CallSpooler,
    /// By their ends, the latest begun first.
    open: BinaryHeap<(Reverse<u64>, Work)>,
}

impl Track {
    fn end_until(&mut self, ticks: u64, spool: &Spool) {
        while let Some(&(Reverse(end_ticks), work)) = self.open.peek().filter(|it| it.0.0 <= ticks)
        {
            self.open.pop();
            let copy =
                work.bytes.map(|bytes| RawAction { bytes, ..RawAction::new(ActionKind::Copy) });
            let end = RawCall::single(sites_of(work.id)[1], end_ticks, end_ticks);
            self.spooler.push(spool, &end, copy.as_slice());
        }
    }

    fn add(&mut self, work: Work, spool: &Spool) {
        self.end_until(work.start_ticks, spool);
        let begin = RawCall::single(sites_of(work.id)[0], work.start_ticks, work.start_ticks);
        self.spooler.push(spool, &begin, &[]);
        self.open.push((work.end_ticks, work));
    }
}

/// What can be read of a block, and whether that is all.
fn read(block: &Block) -> (Vec<Work>, bool) {
    let Some(payload) = block.payload() else { return (Vec::new(), false) };
    let (mut decoder, mut all) = (Decoder::new(payload), Vec::new());
    loop {
        let mut bytes = None;
        match decoder.next(|action| bytes = Some(action.bytes)) {
            Ok(Some(RawCall { site: id, start_ticks, end_ticks, .. })) => {
                all.push(Work { start_ticks, end_ticks: Reverse(end_ticks), id, bytes });
            }
            end => return (all, end.is_ok()),
        }
    }
}

/// The tracks with their blocks, GPU streams first, and whether nothing is lost.
pub(super) fn lay_out(
    blocks: &[Block],
    definitions: &[GpuWorkDefinition],
    spool: &Spool,
) -> (Vec<(Thread, Vec<Block>)>, bool) {
    let key = |it: &GpuWorkDefinition| (it.track_kind != ThreadKind::Gpu, it.track.clone());
    let mut keys = Vec::from_iter(definitions.iter().map(key));
    keys.sort();
    keys.dedup();
    keys.truncate(MAX_TRACKS);
    let numbers =
        definitions.iter().filter_map(|it| Some((it.id, keys.binary_search(&key(it)).ok()?)));
    let numbers: FxHashMap<u32, usize> = numbers.collect();
    let mut tracks = Vec::from_iter(keys.iter().map(|_| Track::default()));

    let mut is_whole = true;
    let earliest = |block| {
        let (all, is_read) = read(block);
        is_whole &= is_read;
        Some((all.iter().min()?.start_ticks, block))
    };
    let mut blocks = Vec::from_iter(blocks.iter().filter_map(earliest));
    blocks.sort_by_key(|(first_ticks, _)| *first_ticks);
    let mut waiting = BinaryHeap::new();
    for (at, (_, block)) in blocks.iter().enumerate() {
        waiting.extend(read(block).0.into_iter().map(Reverse));
        let is_due = |work: &Work| blocks.get(at + 1).is_none_or(|next| work.start_ticks < next.0);
        while let Some(&Reverse(work)) = waiting.peek().filter(|it| is_due(&it.0)) {
            waiting.pop();
            match numbers.get(&work.id) {
                Some(&track) => tracks[track].add(work, spool),
                None => is_whole = false,
            }
        }
    }
    let threads = keys.into_iter().zip(tracks).map(|((is_aside, name), mut track)| {
        track.end_until(u64::MAX, spool);
        let kind = if is_aside { ThreadKind::Other } else { ThreadKind::Gpu };
        let thread = Thread { name, kind, works_only_in_regions: true, ..Thread::default() };
        (thread, track.spooler.finish(spool).0)
    });
    (threads.collect(), is_whole && spool.error().is_none())
}
