//! Makes one rank's calls of its events, which come in the order of time across its threads.

use std::borrow::Cow;
use std::cmp::Reverse;

use rankle_trace::format::calls::{ANY_PEER, NO_PEER, RawAction};
use rankle_trace::spool::{Blocks, ReadingSpooler, Spool};
use rankle_trace::{CounterId, FrameId, Thread, ThreadKind};
use rustc_hash::{FxHashMap, FxHashSet};

use super::facts::Facts;
use super::lane::Lane;
use super::names::SiteKey;
use super::problems::{FileName, Problems};
use super::{Act, Event, Extent, Names, OUT_OF_ORDER, Track, TrackId, What, ticks};

const READING_BLOCK_BYTES: usize = 32 << 10;
/// Events at one time wait for each other up to this number.
const MAX_TIED: usize = 1 << 16;

/// What all ranks read.
#[derive(Clone, Copy)]
pub(super) struct Common<'a> {
    pub names: &'a Names,
    pub spool: &'a Spool,
    /// By track, or `i32::MAX`.
    pub ranks: &'a [i32],
    pub has_acts_at_time: bool,
}

/// What a rank's lanes share.
pub(super) struct Shared<'a> {
    pub names: &'a Names,
    pub spool: &'a Spool,
    pub has_acts_at_time: bool,
    ranks: &'a [i32],
    site_ids: FxHashMap<SiteKey, u32>,
    sites: Vec<SiteKey>,
    /// The requests of the receives that are posted and not complete.
    pub posted: FxHashSet<u64>,
    pub facts: Facts,
    pub problems: Problems,
    pub too_deep_at: Option<(FileName, u64)>,
}

impl Shared<'_> {
    #[inline]
    pub fn site(&mut self, key: SiteKey) -> u32 {
        *self.site_ids.entry(key).or_insert_with(|| {
            self.sites.push(key);
            self.sites.len() as u32 - 1
        })
    }

    #[inline]
    pub fn translate(&self, Act { kind, comm, peer, tag, bytes, request }: Act) -> RawAction {
        let peer = match peer {
            TrackId::NOBODY => NO_PEER,
            TrackId::ANY => ANY_PEER,
            track => self.ranks.get(track.index()).copied().unwrap_or(i32::MAX),
        };
        RawAction { kind, tag: tag.max(-1), peer, comm: comm.0, bytes, request }
    }
}

#[derive(Default)]
struct Meter {
    spooler: ReadingSpooler,
    levels: FxHashMap<u32, f64>,
    /// Of the thread's events.
    extent: Extent,
}

pub(crate) struct Assembler<'a> {
    shared: Shared<'a>,
    lanes: Vec<Lane>,
    meters: Vec<Meter>,
    aside_times: Extent,
    first_ticks: u64,
    now_ticks: u64,
    /// Spans that start now with what follows them, each behind its span's end.
    spans: Vec<(u64, usize, Event)>,
    acts_at_time: Vec<(usize, Event)>,
    is_truncated: bool,
}

/// A rank with its sites still in its own numbers.
pub(super) struct Assembled {
    pub threads: Vec<(Thread, Blocks)>,
    pub readings: Vec<Blocks>,
    pub sites: Vec<SiteKey>,
    /// Of its events, or else of those aside.
    pub extent: Extent,
    /// Of its readings and remarks.
    pub aside_times: Extent,
    pub facts: Facts,
    pub problems: Problems,
    pub too_deep_at: Option<(FileName, u64)>,
    pub is_truncated: bool,
}

impl<'a> Assembler<'a> {
    pub(super) fn new(common: Common<'a>, threads: Vec<(Track, Thread)>) -> Self {
        let Common { names, spool, ranks, has_acts_at_time } = common;
        let (site_ids, sites, posted, facts, problems, too_deep_at) = Default::default();
        let shared = Shared {
            names,
            spool,
            has_acts_at_time,
            ranks,
            site_ids,
            sites,
            posted,
            facts,
            problems,
            too_deep_at,
        };
        let (mut lanes, mut meters, mut aside_times) = (Vec::new(), Vec::new(), Extent::default());
        for (track, thread) in threads {
            lanes.push(Lane::new(thread, track.file, lanes.is_empty(), track.has_states));
            meters.push(Meter { spooler: track.readings, ..Meter::default() });
            aside_times = aside_times.with(track.reading_times);
        }
        let (spans, acts_at_time, is_truncated) = Default::default();
        Self {
            shared,
            lanes,
            meters,
            aside_times,
            first_ticks: u64::MAX,
            now_ticks: 0,
            spans,
            acts_at_time,
            is_truncated,
        }
    }

    /// Takes the next event. One that comes too early is moved to the time of the one before.
    #[inline]
    pub fn push(&mut self, thread: usize, time_ns: i64, event: Event) {
        let at_ticks = ticks(time_ns);
        if at_ticks < self.now_ticks {
            self.problem(thread, OUT_OF_ORDER, event.position);
        }
        let tied = self.spans.len() + self.acts_at_time.len();
        if tied > 0 && (at_ticks > self.now_ticks || tied == MAX_TIED) {
            self.apply_tied();
        }
        self.now_ticks = self.now_ticks.max(at_ticks);
        if self.first_ticks == u64::MAX && self.lanes[thread].thread.kind != ThreadKind::Other {
            self.first_ticks = self.now_ticks;
            for lane in self.lanes.iter_mut().filter(|lane| lane.tells_gaps()) {
                lane.advance(self.now_ticks, &mut [], &mut self.shared);
            }
        }
        let extent = &mut self.meters[thread].extent;
        extent.add(self.now_ticks);
        match event.what {
            What::Span { end_ns, .. } => {
                extent.add(ticks(end_ns).max(self.now_ticks));
                self.spans.push((ticks(end_ns), thread, event));
            }
            What::State { end_ns, .. } => {
                extent.add(ticks(end_ns).max(self.now_ticks));
                self.apply(thread, event);
            }
            What::ActAtTime(_) => self.acts_at_time.push((thread, event)),
            What::Change { counter, value, adds } => {
                self.change(thread, time_ns, counter, value, adds)
            }
            What::Act(_) | What::Place(_) | What::Count(_) | What::Copied(_) => {
                match self.spans.last() {
                    Some(&(end_ticks, last, _)) if last == thread => {
                        self.spans.push((end_ticks, thread, event))
                    }
                    _ => self.apply(thread, event),
                }
            }
            _ => self.apply(thread, event),
        }
    }

    /// Spans without length come first, and of the others the longer holds the shorter.
    fn apply_tied(&mut self) {
        let (mut spans, now_ticks) = (std::mem::take(&mut self.spans), self.now_ticks);
        spans.sort_by_key(|&(end_ticks, ..)| (end_ticks > now_ticks, Reverse(end_ticks)));
        for (_, thread, event) in spans.drain(..) {
            match event.what {
                What::Span { .. } => self.apply(thread, event),
                // Advancing would close a span without length before it has what follows it.
                _ => self.lanes[thread].apply(event, &mut [], &mut self.shared),
            }
        }
        let mut acts = std::mem::take(&mut self.acts_at_time);
        acts.drain(..).for_each(|(thread, event)| self.apply(thread, event));
        (self.spans, self.acts_at_time) = (spans, acts);
    }

    #[inline]
    fn apply(&mut self, thread: usize, event: Event) {
        let Some((main, others)) = self.lanes.split_first_mut() else { return };
        // A parallel region that has ended must see its team as it was then.
        if thread == 0 || main.is_in_parallel() {
            main.advance(self.now_ticks, others, &mut self.shared);
        }
        match thread.checked_sub(1) {
            None => main.apply(event, others, &mut self.shared),
            Some(other) => {
                others[other].advance(self.now_ticks, &mut [], &mut self.shared);
                others[other].apply(event, &mut [], &mut self.shared);
            }
        }
    }

    fn change(&mut self, thread: usize, time_ns: i64, counter: u32, value: f64, adds: bool) {
        let level = self.meters[thread].levels.entry(counter).or_default();
        let value = if adds { *level + value } else { value };
        if value.is_finite() {
            *level = value;
            self.reading(thread, time_ns, &[(CounterId(counter), value)], &[]);
        }
    }

    /// Adds counters or a sample. Only the thread's own readings need to be in order, and the
    /// values must be finite.
    #[inline]
    pub fn reading(
        &mut self,
        thread: usize,
        time_ns: i64,
        values: &[(CounterId, f64)],
        stack: &[FrameId],
    ) {
        self.aside_times.add(ticks(time_ns));
        let to = (self.shared.spool, READING_BLOCK_BYTES);
        self.meters[thread].spooler.push(to, ticks(time_ns), values, stack);
    }

    /// As [`Import::problem`](super::Import::problem), in the file of that thread.
    pub fn problem(&mut self, thread: usize, text: impl Into<Cow<'static, str>>, position: u64) {
        self.shared.problems.note(text, &self.lanes[thread].file, position);
    }

    /// The same where the rest of the thread is lost.
    pub fn truncated(&mut self, thread: usize, text: impl Into<Cow<'static, str>>, position: u64) {
        self.is_truncated = true;
        self.problem(thread, text, position);
    }

    /// Whether there is no use in going on.
    #[inline]
    pub fn has_failed(&self) -> bool {
        self.shared.too_deep_at.is_some()
    }

    pub(super) fn finish(mut self) -> Assembled {
        self.apply_tied();
        // Remarks and meters do not show that the process was at work.
        let mut events = Extent::default();
        for (lane, meter) in self.lanes.iter().zip(&self.meters) {
            let is_aside = lane.thread.kind == ThreadKind::Other;
            let extent = if is_aside { &mut self.aside_times } else { &mut events };
            *extent = extent.with(meter.extent);
        }
        for (thread, meter) in self.meters.iter().enumerate() {
            let Some((lane, later)) = self.lanes[thread..].split_first_mut() else { break };
            let own = if lane.tells_gaps() { events.with(meter.extent) } else { meter.extent };
            if !own.is_empty() {
                lane.end(own.1, if thread == 0 { later } else { &mut [] }, &mut self.shared);
            }
        }
        let threads = self.lanes.into_iter().map(|lane| lane.finish(&mut self.shared)).collect();
        let Shared { spool, sites, facts, problems, too_deep_at, .. } = self.shared;
        Assembled {
            threads,
            readings: self.meters.into_iter().map(|meter| meter.spooler.finish(spool)).collect(),
            sites,
            extent: if events.is_empty() { self.aside_times } else { events },
            aside_times: self.aside_times,
            facts,
            problems,
            too_deep_at,
            is_truncated: self.is_truncated,
        }
    }
}
