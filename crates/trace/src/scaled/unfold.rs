//! Rewrites a scaled or paused run's calls for its readers. Every message and collective that is
//! left has all its partners, the others are counted as sums, and a pause is one idle call.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::PAUSED;
use super::pairs::{Pairs, threads_of};
use super::reader::{ReadAction, ReadCall, Reader};
use super::stored::{Level, RawInstance, Traffic, carrier, known_bytes, stretch_of};
use crate::format::calls::{Decoder, Encoder, RawAction, RawCall};
use crate::spool::Spool;
use crate::trace::Block;
use crate::{ActionKind, Rank, Site, SiteId, SiteKind, Trace};

/// No recorder gives a site this number.
const PAUSE_SITE: u32 = u32::MAX;

/// One thread's calls on their way.
struct Writer<'a> {
    trace: &'a Trace,
    rank: Rank,
    pairs: &'a Pairs,
    /// The receives that are not to be posted, since their ends will not match.
    unposted: FxHashSet<u64>,
    /// The other requests that have begun.
    begun: FxHashSet<u64>,
    /// The pauses that have not been reached.
    pauses: &'a [Range<u64>],
    is_main: bool,
    /// The begins and ends of regions in a pause that do not cancel.
    marks: Vec<u32>,
    /// The end of the calls so far: of those written, and of all.
    reached_ticks: (u64, u64),
    output: Output,
    idle_ticks: Vec<Range<u64>>,
    instances: Vec<RawInstance>,
}

#[derive(Default)]
struct Output {
    encoder: Encoder,
    block: Vec<u8>,
    is_changed: bool,
}

impl Output {
    fn put(&mut self, call: &RawCall, actions: &[RawAction]) {
        self.encoder.encode(call, actions, &mut self.block);
    }

    fn add(&mut self, call: &RawCall, actions: &[RawAction]) {
        self.put(call, actions);
        self.is_changed = true;
    }

    /// `None` if it is as it was.
    fn end_block(&mut self, spool: &Spool) -> Option<Block> {
        let Self { block, is_changed, .. } = std::mem::take(self);
        is_changed.then(|| spool.keep(Decoder::first_ticks(&block), &block))
    }
}

pub(crate) fn unfold(trace: &mut Trace) {
    let pairs = Pairs::of(trace);
    let has_pauses = trace.has_pauses();
    if pairs.scaling.summed_calls == 0 && !has_pauses {
        return;
    }
    trace.scaling = pairs.scaling;
    let (spool, pause_site) = (Spool::default(), SiteId(trace.sites.len() as u32));
    let idle = Site { kind: SiteKind::Idle, call: PAUSED.into(), ..Site::default() };
    trace.sites.extend(has_pauses.then_some(idle));
    for rank in Vec::from_iter(trace.recorded().map(|(rank, _)| rank)) {
        let threads = unfold_rank(trace, rank, &pairs, &spool);
        let streams = &mut trace.streams[rank.index()];
        streams.sites.extend(has_pauses.then_some((PAUSE_SITE, pause_site)));
        streams.instances.resize(streams.threads.len(), Vec::new());
        for Unfolded { thread, blocks, idle_ticks, instances } in threads {
            let mut old = std::mem::take(&mut streams.threads[thread]).into_iter();
            streams.threads[thread].extend(blocks.into_iter().filter_map(|new| new.or(old.next())));
            streams.idle_ticks.extend(idle_ticks);
            streams.instances[thread] = instances;
        }
    }
    if let Some(error) = spool.error() {
        trace.warn(format!(
            "A temporary file cannot be written: {error}. Set TMPDIR to a folder with room."
        ));
    }
}

struct Unfolded {
    thread: usize,
    /// What replaces each block, and then what follows the last.
    blocks: Vec<Option<Block>>,
    idle_ticks: Vec<Range<u64>>,
    instances: Vec<RawInstance>,
}

fn unfold_rank(trace: &Trace, rank: Rank, pairs: &Pairs, spool: &Spool) -> Vec<Unfolded> {
    let streams = &trace.streams[rank.index()];
    let (mut scout, mut reader) = (Reader::new(streams), Reader::new(streams));
    let unfolded = threads_of(trace, rank).map(|thread| {
        let mut unposted = FxHashSet::default();
        scout.read_thread(thread, |read| {
            let is_lost = |it: &&ReadAction| {
                read.is_paused || it.numbered.is_some_and(|it| !pairs.is_paired(rank, it))
            };
            let lost = read.actions.iter().filter(|it| it.ends_post).filter(is_lost);
            unposted.extend(lost.map(|it| it.raw.request));
        });
        unposted.extend(scout.posts.open_requests());
        let (begun, marks, reached_ticks, output, idle_ticks, instances) = Default::default();
        let (pauses, is_main) = (streams.pauses.all(), thread == 0);
        let mut writer = Writer {
            trace,
            rank,
            pairs,
            unposted,
            begun,
            pauses,
            is_main,
            marks,
            reached_ticks,
            output,
            idle_ticks,
            instances,
        };
        reader.begin_thread(thread);
        let mut blocks = Vec::from_iter((0..streams.threads[thread].len()).map(|at| {
            let is_whole = reader.read_block(at, |read| writer.add(read));
            let block = writer.output.end_block(spool);
            if is_whole { block } else { Some(Block::Lost) }
        }));
        writer.end_pauses_before(u64::MAX);
        blocks.push(writer.output.end_block(spool));
        Unfolded { thread, blocks, idle_ticks: writer.idle_ticks, instances: writer.instances }
    });
    unfolded.collect()
}

impl Writer<'_> {
    fn add(&mut self, read: &ReadCall) {
        let ReadCall { call, level, is_paused, .. } = *read;
        if is_paused {
            self.note_mark(call.site);
            self.reached_ticks.1 = self.reached_ticks.1.max(call.end_ticks);
            return self.output.is_changed = true;
        }
        self.end_pauses_before(call.start_ticks);
        let reached_ticks = self.reached_ticks.0.max(call.end_ticks);
        self.reached_ticks = (reached_ticks, reached_ticks);
        let (mut actions, mut carried, mut is_paired) = (Vec::new(), Vec::new(), true);
        let mut stretch_start_ticks = 0;
        for action @ &ReadAction { raw, site, .. } in &read.actions {
            match raw.kind {
                ActionKind::Stretch => {
                    stretch_start_ticks =
                        stretch_of((raw.bytes, raw.request), call.start_ticks).start;
                    actions.push(raw);
                }
                ActionKind::Instance => {
                    self.instances.push(RawInstance::of(&raw, stretch_start_ticks))
                }
                // Nothing numbers the collective ones, so they keep their recorded time.
                ActionKind::Read | ActionKind::Write => actions.push(RawAction { comm: 0, ..raw }),
                _ if self.keeps(action) => actions.push(raw),
                _ => {
                    is_paired = false;
                    let summed = Traffic::of(&raw).map(|it| it.action(1, known_bytes(&raw)));
                    match site == call.site {
                        true => actions.extend(summed),
                        false => carried.extend(summed.map(|it| (site, it))),
                    }
                }
            }
        }
        self.output.is_changed |=
            !is_paired || !actions.iter().eq(read.actions.iter().map(|it| &it.raw));
        actions.extend(if is_paired { level } else { Level::Unpaired }.action());
        for (site, summed) in carried {
            let actions = Vec::from_iter(Level::Unpaired.action().into_iter().chain([summed]));
            self.output.add(&carrier(site, call.start_ticks), &actions);
        }
        self.output.put(&call, &actions);
    }

    fn keeps(&mut self, &ReadAction { raw, numbered, ends_post, .. }: &ReadAction) -> bool {
        let is_paired = numbered.is_none_or(|it| self.pairs.is_paired(self.rank, it));
        match raw.kind {
            ActionKind::Summed | ActionKind::ThreadWork => true,
            ActionKind::PostReceive => !self.unposted.contains(&raw.request),
            ActionKind::Receive | ActionKind::Probe => is_paired,
            ActionKind::Complete | ActionKind::Cancel => {
                self.begun.remove(&raw.request) || ends_post || raw.request == 0
            }
            _ => {
                self.begun.extend((is_paired && raw.request != 0).then_some(raw.request));
                is_paired
            }
        }
    }

    fn note_mark(&mut self, site: u32) {
        let site_of =
            |id| &self.trace.sites[self.trace.streams[self.rank.index()].site(id).index()];
        let (own, last) = (site_of(site), self.marks.last().map(|&it| site_of(it)));
        let begin = match own.kind {
            SiteKind::RegionBegin | SiteKind::ParallelBegin => None,
            SiteKind::RegionEnd => Some(SiteKind::RegionBegin),
            SiteKind::ParallelEnd => Some(SiteKind::ParallelBegin),
            _ => return,
        };
        match last.is_some_and(|it| Some(it.kind) == begin && it.call == own.call) {
            true => _ = self.marks.pop(),
            false => self.marks.push(site),
        }
    }

    /// The regions that end in a pause do so at its start, and those that begin at its end.
    fn end_pauses_before(&mut self, next_ticks: u64) {
        while let [pause, later @ ..] = self.pauses
            && pause.start < next_ticks
        {
            self.pauses = later;
            let start_ticks = pause.start.max(self.reached_ticks.0);
            let end_ticks = pause.end.max(self.reached_ticks.1).min(next_ticks).max(start_ticks);
            let unpaired = Level::Unpaired.action();
            let is_end = |site: &u32| {
                let site = self.trace.streams[self.rank.index()].site(*site);
                matches!(
                    self.trace.sites[site.index()].kind,
                    SiteKind::RegionEnd | SiteKind::ParallelEnd
                )
            };
            let (ends, begins): (Vec<u32>, Vec<u32>) = self.marks.drain(..).partition(is_end);
            ends.into_iter()
                .for_each(|it| self.output.add(&carrier(it, start_ticks), unpaired.as_slice()));
            if self.is_main && start_ticks < end_ticks {
                self.output.add(&RawCall::single(PAUSE_SITE, start_ticks, end_ticks), &[]);
                self.idle_ticks.push(start_ticks..end_ticks);
            }
            begins
                .into_iter()
                .for_each(|it| self.output.add(&carrier(it, end_ticks), unpaired.as_slice()));
            self.reached_ticks = (end_ticks, end_ticks.max(self.reached_ticks.1));
        }
    }
}
