//! Rewrites a rank's calls as an overlapped program would make them: each message is cut into
//! chunks, which leave once they are written and are waited for when they are first read.
//!
//! Places in a rank's run are measured in *work*: its computation so far.

use std::collections::{BTreeMap, VecDeque};

use rankle_trace::{
    Action, ActionKind, BufferUse, BurstClock, Call, CommId, Cursor, Process, Rank, SiteId, Trace,
};
use rustc_hash::FxHashMap;

use crate::meaning::{chunk_send_site, chunk_wait_site};

/// A burst under this part of the longest around it is only the packing between two calls.
const MINOR_BURST_RATIO: u64 = 16;
/// A shorter one produces nothing that could be sent meanwhile.
const MIN_BURST_NS: u64 = 10_000;
/// All ranks together move chunks past at most so many calls.
const MAX_CALLS_PASSED: usize = 1 << 20;

/// When the chunks of a message are written and read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// At an even pace, over the computation before the send and that after the receive.
    Ideal,
    /// As in the trace's [`BufferUse`]s. A message without any stays where it is.
    Measured,
}

/// How to overlap.
#[derive(Clone, Copy)]
pub struct Overlap<'a> {
    /// When chunks are used.
    pub pattern: Pattern,
    /// The only sites whose chunks move. All messages are cut all the same.
    pub only: Option<&'a [SiteId]>,
}

type UseKey = (SiteId, ActionKind, Option<CommId>, Option<Rank>, Option<i32>);

fn use_key(site: SiteId, action: &Action) -> UseKey {
    (site, action.kind, action.comm, action.peer.rank(), action.tag)
}

/// The median of each chunk's slack.
fn usual_slacks(process: &Process) -> FxHashMap<UseKey, Vec<u64>> {
    let mut samples: FxHashMap<UseKey, Vec<&[u64]>> = FxHashMap::default();
    for BufferUse { site, action, slack_ns } in &process.buffer_uses {
        if !slack_ns.is_empty() {
            samples.entry(use_key(*site, action)).or_default().push(slack_ns);
        }
    }
    let medians = |samples: Vec<&[u64]>| {
        let chunks = samples[0].len();
        let median = |chunk| {
            let of_chunk = samples.iter().map(|it| it[chunk * it.len() / chunks]);
            let mut slacks_ns = Vec::from_iter(of_chunk);
            slacks_ns.sort_unstable();
            slacks_ns[(slacks_ns.len() - 1) / 2]
        };
        (0..chunks).map(median).collect()
    };
    samples.into_iter().map(|(key, samples)| (key, medians(samples))).collect()
}

type Channel = (ActionKind, Option<Rank>, Option<i32>);

fn channel_of(action: &Action) -> Channel {
    (action.kind, action.peer.rank(), action.tag)
}

struct Entry {
    call: Call,
    /// Of its actions as they were recorded.
    channels: Vec<Channel>,
    burst_ns: u64,
    /// With that burst.
    work_ns: u64,
}

/// The work at which a chunk's call comes, the first call that it may precede, and a running number.
type Place = (u64, u64, u64);

pub(crate) struct Overlapped<'a> {
    pub cursor: Cursor<'a>,
    pub current: Call,
    trace: &'a Trace,
    overlap: Overlap<'a>,
    slacks_ns: FxHashMap<UseKey, Vec<u64>>,
    bursts: BurstClock,
    work_ns: u64,
    reach: usize,
    /// The calls to come, of which the first `planned` have had their chunks placed.
    window: VecDeque<Entry>,
    planned: usize,
    is_read: bool,
    handed_out: u64,
    main_end_ns: u64,
    chunks: BTreeMap<Place, Call>,
    chunks_made: u64,
}

impl<'a> Overlapped<'a> {
    pub fn new(
        trace: &'a Trace,
        process: &Process,
        cursor: Cursor<'a>,
        overlap: Overlap<'a>,
    ) -> Self {
        Self {
            cursor,
            current: Call::default(),
            trace,
            overlap,
            slacks_ns: usual_slacks(process),
            bursts: BurstClock::starting_at(process.first_ns),
            work_ns: 0,
            reach: (MAX_CALLS_PASSED / trace.processes().len()).clamp(16, 128),
            window: VecDeque::new(),
            planned: 0,
            is_read: false,
            handed_out: 0,
            main_end_ns: process.first_ns,
            chunks: BTreeMap::new(),
            chunks_made: 0,
        }
    }

    pub fn advance(&mut self) -> Option<&Call> {
        while !self.is_read && self.window.len() < 2 * self.reach {
            self.read();
        }
        while self.planned < self.reach.min(self.window.len()) {
            self.plan(self.planned);
            self.planned += 1;
        }
        let next = self.window.front();
        let is_due = |&(work_ns, first, _): &Place| {
            next.is_none_or(|next| work_ns <= next.work_ns && first <= self.handed_out)
        };
        self.current = match self.chunks.first_entry().filter(|first| is_due(first.key())) {
            Some(first) => {
                let ((work_ns, ..), call) = first.remove_entry();
                let at_ns =
                    next.map_or(0, |it| it.call.start_ns.saturating_sub(it.work_ns - work_ns));
                let at_ns =
                    if call.thread == 0 { at_ns.max(self.main_end_ns) } else { call.start_ns };
                Call { start_ns: at_ns, end_ns: at_ns, ..call }
            }
            None => {
                let Entry { call, .. } = self.window.pop_front()?;
                (self.planned, self.handed_out) = (self.planned - 1, self.handed_out + 1);
                call
            }
        };
        if self.current.thread == 0 {
            self.main_end_ns = self.main_end_ns.max(self.current.end_ns);
        }
        Some(&self.current)
    }

    fn read(&mut self) {
        let Some(call) = self.cursor.advance() else { return self.is_read = true };
        let burst_ns = if call.thread == 0 { self.bursts.pass(call) } else { 0 };
        self.work_ns += burst_ns;
        self.window.push_back(Entry {
            call: call.clone(),
            channels: call.actions.iter().map(channel_of).collect(),
            burst_ns,
            work_ns: self.work_ns,
        });
    }

    /// Takes the messages out of a call, and places their chunks.
    fn plan(&mut self, at: usize) {
        let is_cut = |action: &Action| {
            matches!(action.kind, ActionKind::Send | ActionKind::Receive)
                && action.bytes != Action::UNKNOWN_BYTES
                && BufferUse::chunks(action.bytes) > 1
        };
        let call = &mut self.window[at].call;
        if !call.actions.iter().any(is_cut) {
            return;
        }
        let (cut, kept): (Vec<_>, _) = call.actions.drain(..).partition(is_cut);
        call.actions = kept;
        let (site, thread, start_ns, end_ns) = (call.site, call.thread, call.start_ns, call.end_ns);
        let moves = thread == 0 && self.overlap.only.is_none_or(|sites| sites.contains(&site));
        let (work_ns, number) = (self.window[at].work_ns, self.handed_out + at as u64);
        for action in cut {
            let count = BufferUse::chunks(action.bytes);
            let slacks_ns = moves.then(|| self.slacks_ns(at, &action, count)).flatten();
            for chunk in 0..count {
                let stays = chunk == 0 && self.shares_channel(at, &action);
                let slack_ns =
                    slacks_ns.as_ref().filter(|_| !stays).map_or(0, |it| it[chunk as usize]);
                let (work_ns, first, site, start_ns) = match action.kind {
                    ActionKind::Send => {
                        let first = if slack_ns == 0 { number } else { number.min(1) };
                        let site = chunk_send_site(self.trace, site, count);
                        (work_ns.saturating_sub(slack_ns), first, site, start_ns)
                    }
                    _ => {
                        let later_ns = work_ns.saturating_add(slack_ns).min(self.work_ns);
                        (later_ns, number + 1, chunk_wait_site(self.trace, site), end_ns)
                    }
                };
                let actions = vec![chunk_of(&action, chunk, count)];
                self.chunks_made += 1;
                let call = Call { thread, site, start_ns, count: 1, actions, ..Call::default() };
                self.chunks.insert((work_ns, first, self.chunks_made), call);
            }
        }
    }

    /// Whether a first chunk would overtake a message that is not cut, or be overtaken by one.
    fn shares_channel(&self, at: usize, own: &Action) -> bool {
        let passed = if own.kind == ActionKind::Send { 0..at } else { at + 1..self.window.len() };
        let mut others = self.window.range(passed).flat_map(|entry| &entry.call.actions);
        others.any(|it| {
            (channel_of(it), it.comm) == (channel_of(own), own.comm)
                && BufferUse::chunks(it.bytes) == 1
        })
    }

    /// By chunk, the work between its use and its call.
    fn slacks_ns(&self, at: usize, action: &Action, count: u64) -> Option<Vec<u64>> {
        let own = &self.window[at];
        if self.overlap.pattern == Pattern::Measured {
            let measured = self.slacks_ns.get(&use_key(own.call.site, action))?;
            let of_chunk = |chunk| measured[chunk * measured.len() / count as usize];
            return Some((0..count as usize).map(of_chunk).collect());
        }
        let is_send = action.kind == ActionKind::Send;
        // Up to the same message of the iteration before or after.
        let mut has_passed_a_wait = false;
        let mut is_this_iteration = |entry: &&Entry| {
            let is_again =
                entry.call.site == own.call.site && entry.channels.contains(&channel_of(action));
            let is_past = is_again && (has_passed_a_wait || !is_send);
            has_passed_a_wait |= entry.channels.iter().any(|it| it.0 == ActionKind::Receive);
            !is_past
        };
        let around = match is_send {
            true => {
                let before = self.window.range(..at).rev().take_while(&mut is_this_iteration);
                Vec::from_iter([own].into_iter().chain(before))
            }
            false => {
                let after = self.window.range(at + 1..);
                let count = after.clone().take_while(&mut is_this_iteration).count();
                Vec::from_iter(after.take(count + 1))
            }
        };
        let longest_ns =
            around.iter().map(|entry| entry.burst_ns).max().filter(|&it| it >= MIN_BURST_NS)?;
        let major = around.iter().find(|entry| entry.burst_ns > longest_ns / MINOR_BURST_RATIO)?;
        let burst_ns = major.burst_ns;
        let gap_ns = if is_send {
            own.work_ns - major.work_ns
        } else {
            major.work_ns - burst_ns - own.work_ns
        };
        let slack_ns = |chunk| match if is_send { count - 1 - chunk } else { chunk } {
            0 => 0,
            chunks_between => gap_ns + burst_ns / count * chunks_between,
        };
        Some((0..count).map(slack_ns).collect())
    }
}

/// The first chunk stands in for the message, and each other has a channel of its own.
fn chunk_of(action: &Action, chunk: u64, count: u64) -> Action {
    let keeps_request = chunk == 0 && action.kind == ActionKind::Receive;
    Action {
        tag: action.tag.map(|tag| tag ^ ((chunk as i32) << 28)),
        bytes: action.bytes / count + if chunk == 0 { action.bytes % count } else { 0 },
        request: action.request.filter(|_| keeps_request),
        ..*action
    }
}
