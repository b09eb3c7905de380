//! Reads one rank's calls in the order of their starts, across its threads.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::clocks::ClockReader;
use crate::format::calls::{Decoder, Malformed, RawAction};
use crate::scaled::{detail_of, stretch_of, summed_of};
use crate::trace::{Block, Streams};
use crate::{Action, ActionKind, Call, Detail, Rank, SiteId, Trace};

/// No call stands for more, and sums of more could overflow.
const MAX_COUNT: u64 = 1 << 48;

/// A stretch of one thread's calls that could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Gap {
    /// The process.
    pub rank: Rank,
    /// The thread.
    pub thread: u32,
    /// The end of the last call before it.
    pub start_ns: u64,
}

/// A position in one rank's calls.
pub struct Cursor<'a> {
    shared: Shared<'a>,
    threads: Vec<ThreadCursor<'a>>,
    /// The thread whose call was handed out last, and so has to move on.
    handed_out: Option<usize>,
    started: bool,
    start_ns: u64,
}

struct Shared<'a> {
    trace: &'a Trace,
    rank: Rank,
    streams: &'a Streams,
    gaps: Vec<Gap>,
    blocks_read: usize,
    max_actions: usize,
    /// The most of a block that it holds at a time.
    held_bytes: usize,
}

struct ThreadCursor<'a> {
    blocks: std::slice::Iter<'a, Block>,
    decoder: Decoder<Action>,
    /// The block that the decoder has only a part of, and where that part ends.
    unread: Option<(&'a Block, usize)>,
    clock: ClockReader<'a>,
    call: Call,
    has_call: bool,
    /// The actions that only a scaled trace has, each with its number, and its last stretch.
    scaled: Vec<(Action, u64)>,
    stretch_ns: Range<u64>,
}

impl<'a> Cursor<'a> {
    pub(crate) fn new(trace: &'a Trace, rank: Rank, only: Option<u32>, start_ns: u64) -> Self {
        let streams = &trace.streams[rank.index()];
        let wanted = (0..).zip(&streams.threads).filter(|it| only.is_none_or(|only| only == it.0));
        let threads = wanted.map(|(thread, blocks)| {
            let mut clock = trace.clocks[streams.clock].reader();
            let starts_earlier = |block: &Block| match block {
                Block::Stored(_, entry) => clock.ns(entry.name.first_ticks) < start_ns,
                _ => false,
            };
            let first = blocks.iter().rposition(starts_earlier).unwrap_or(0);
            let call = Call { thread, ..Call::default() };
            let decoder = Decoder::new(Vec::new());
            ThreadCursor {
                blocks: blocks[first..].iter(),
                decoder,
                unread: None,
                clock,
                call,
                has_call: false,
                scaled: Vec::new(),
                stretch_ns: 0..0,
            }
        });
        let shared = Shared {
            trace,
            rank,
            streams,
            gaps: Vec::new(),
            blocks_read: 0,
            max_actions: usize::MAX,
            held_bytes: usize::MAX,
        };
        Self { shared, threads: threads.collect(), handed_out: None, started: false, start_ns }
    }

    /// Gives each call with its first action only, which is quicker.
    #[doc(hidden)]
    pub fn with_first_actions(mut self) -> Self {
        self.shared.max_actions = 1;
        self
    }

    /// For one of the cursors of all ranks. Where those are very many, it holds only a part of a
    /// block, and reads the block again for the next part.
    #[doc(hidden)]
    pub fn among_all_ranks(mut self) -> Self {
        const ALL_HELD_BYTES: usize = 384 << 20;
        self.shared.held_bytes = (ALL_HELD_BYTES / self.shared.trace.streams.len()).max(2 << 10);
        self
    }

    /// The call that [`Self::advance`] gave last.
    ///
    /// # Panics
    /// If it gave none.
    #[inline(always)]
    pub fn current(&self) -> &Call {
        &self.threads[self.handed_out.expect("a call was handed out")].call
    }

    /// The next call, or `None` after the last.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<&Call> {
        match (self.threads.len(), self.handed_out) {
            (1, Some(_)) => {
                let only = &mut self.threads[0];
                only.step(&mut self.shared).then_some(&only.call)
            }
            _ => self.advance_any_thread(),
        }
    }

    fn advance_any_thread(&mut self) -> Option<&Call> {
        if let Some(thread) = self.handed_out {
            self.threads[thread].step(&mut self.shared);
        } else if !self.started {
            self.started = true;
            for thread in &mut self.threads {
                while thread.step(&mut self.shared) && thread.call.start_ns < self.start_ns {}
            }
        }
        let waiting = self.threads.iter().enumerate().filter(|(_, thread)| thread.has_call);
        self.handed_out = waiting.min_by_key(|(_, thread)| thread.call.start_ns).map(|(at, _)| at);
        Some(&self.threads[self.handed_out?].call)
    }

    /// What it has had to pass over so far.
    pub fn gaps(&self) -> &[Gap] {
        &self.shared.gaps
    }

    pub(crate) fn blocks_read(&self) -> usize {
        self.shared.blocks_read
    }
}

impl ThreadCursor<'_> {
    #[inline(always)]
    fn step(&mut self, shared: &mut Shared) -> bool {
        self.has_call = loop {
            let call = &mut self.call;
            call.actions.clear();
            call.team_ns.clear();
            let Shared { streams, trace, max_actions, .. } = *shared;
            let translate = |site, raw: Option<RawAction>| {
                (streams.site(site).0, raw.map(|raw| streams.translate(raw, &trace.communicators)))
            };
            let decoded = self.decoder.next_as(
                translate,
                #[inline(always)]
                |action, request| {
                    if action.kind == ActionKind::ThreadWork {
                        call.team_ns.push(request);
                    } else if action.kind as u8 >= ActionKind::Detail as u8 {
                        self.scaled.push((*action, request));
                    } else if call.actions.len() < max_actions {
                        call.actions
                            .push(Action { request: (request != 0).then_some(request), ..*action });
                    }
                },
            );
            let is_absurd = matches!(decoded, Ok(Some(raw)) if raw.count > MAX_COUNT)
                || self.scaled.iter().any(|it| it.0.kind == ActionKind::Summed && it.1 > MAX_COUNT);
            let decoded = if is_absurd { Err(Malformed) } else { decoded };
            if let Ok(Some(raw)) = decoded {
                call.site = SiteId(raw.site);
                call.start_ns = self.clock.ns(raw.start_ticks);
                call.end_ns = self.clock.ns(raw.end_ticks).max(call.start_ns);
                call.count = raw.count;
                call.busy_ns = call.end_ns - call.start_ns;
                let span_ticks = raw.end_ticks - raw.start_ticks;
                if raw.busy_ticks < span_ticks {
                    let share = raw.busy_ticks as f64 / span_ticks as f64;
                    call.busy_ns = (call.busy_ns as f64 * share).round() as u64;
                }
                for work in &mut call.team_ns {
                    let began_ns = self.clock.ns(raw.end_ticks.saturating_sub(*work));
                    *work = call.end_ns.saturating_sub(began_ns);
                }
                if !self.scaled.is_empty() || call.detail != Detail::Full {
                    self.set_detail(raw.start_ticks);
                }
                break true;
            }
            if decoded.is_err() {
                self.scaled.clear();
                self.note_gap(shared);
                self.unread = None;
            }
            if !self.load_block(shared) {
                break false;
            }
        };
        self.has_call
    }

    #[inline(never)]
    fn set_detail(&mut self, start_ticks: u64) {
        self.call.detail = Detail::Full;
        self.call.summed.clear();
        for (action, number) in self.scaled.drain(..) {
            match action.kind {
                ActionKind::Detail => self.call.detail = detail_of(&action, &self.stretch_ns),
                ActionKind::Summed => self.call.summed.extend(summed_of(&action, number)),
                ActionKind::Stretch => {
                    let ticks = stretch_of((action.bytes, number), start_ticks);
                    let start_ns = self.clock.ns(ticks.start);
                    self.stretch_ns = start_ns..self.clock.ns(ticks.end).max(start_ns);
                }
                _ => {}
            }
        }
        if self.call.detail.is_whole() {
            self.call.summed.clear();
        }
    }

    #[cold]
    fn load_block(&mut self, shared: &mut Shared) -> bool {
        let (block, from) = match self.unread.take() {
            Some(unread) => unread,
            None => {
                self.decoder = Decoder::new(Vec::new());
                let Some(block) = self.blocks.next() else { return false };
                shared.blocks_read += 1;
                (block, 0)
            }
        };
        match block.payload() {
            Some(payload) => {
                let end = self.decoder.go_on_with(payload, from, shared.held_bytes);
                self.unread = end.map(|end| (block, end));
            }
            None => self.note_gap(shared),
        }
        true
    }

    fn note_gap(&self, shared: &mut Shared) {
        let gap = Gap { rank: shared.rank, thread: self.call.thread, start_ns: self.call.end_ns };
        if shared.gaps.last() != Some(&gap) {
            shared.gaps.push(gap);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TraceBuilder;

    #[test]
    fn a_count_that_no_run_can_have_is_damage() {
        let sum = RawAction { request: u64::MAX, ..RawAction::new(ActionKind::Summed) };
        let run = TraceBuilder::new(3)
            .rank(0, |r| r.poll(MAX_COUNT, 9, 9))
            .rank(1, |r| r.poll(u64::MAX, 9, 9))
            .rank(2, |r| r.call("MPI_Send", 9, [sum]));
        let trace = run.build();
        let gaps = [0, 1, 2].map(|rank| {
            let mut cursor = trace.calls(Rank(rank));
            while cursor.advance().is_some() {}
            cursor.gaps().len()
        });
        assert_eq!(gaps, [0, 1, 1]);
    }

    #[test]
    fn parts_of_blocks_give_the_same_calls_as_whole_ones() {
        let sends =
            |r| (0..9000).fold(r, |r: crate::RankBuilder, at| r.compute(at).send(0, at % 700));
        let trace = TraceBuilder::new(1).rank(0, sends).build();
        let read = |held_bytes| {
            let mut cursor = trace.calls(Rank(0));
            cursor.shared.held_bytes = held_bytes;
            Vec::from_iter(std::iter::from_fn(|| cursor.advance().cloned()))
        };
        assert_eq!(read(usize::MAX).len(), 9002);
        assert!(read(100) == read(usize::MAX));
    }
}
