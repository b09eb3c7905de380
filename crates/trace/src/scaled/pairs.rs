//! Finds the messages and collectives that all their ranks have kept.
//!
//! The nth send of a channel belongs to its nth receive, and the sums say how many were left out.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::reader::{Numbered, ReadCall, Reader};
use super::stored::{Traffic, tag_check};
use crate::format::calls::RawAction;
use crate::trace::Streams;
use crate::{ActionKind, CommId, Rank, Scaling, ThreadKind, Trace};

/// A range of messages is shortened by at most so many at either end.
const EDGE_MESSAGES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Channel {
    /// From, to, and the tags' class.
    Messages(CommId, Rank, Rank, u8),
    Collectives(CommId),
}

/// What one rank has kept of a channel, or what all so far have.
#[derive(Clone, Default)]
struct Kept {
    numbers: Vec<Range<u64>>,
    tag: Option<i32>,
    has_several_tags: bool,
}

impl Kept {
    fn add_tag(&mut self, tag: i32) {
        self.has_several_tags |= self.tag.replace(tag).is_some_and(|it| it != tag);
    }

    fn narrow_to(&mut self, other: &Self) {
        let (mut theirs, mut common) = (other.numbers.iter().peekable(), Vec::new());
        for own in &self.numbers {
            while let Some(other) = theirs.peek().filter(|it| it.start < own.end) {
                common.extend(
                    Some(own.start.max(other.start)..own.end.min(other.end))
                        .filter(|it| !it.is_empty()),
                );
                if theirs.next_if(|it| it.end <= own.end).is_none() {
                    break;
                }
            }
        }
        self.numbers = common;
        self.has_several_tags |= other.has_several_tags;
        other.tag.into_iter().for_each(|tag| self.add_tag(tag));
    }

    fn range_of(&self, number: u64) -> Option<usize> {
        let at = self.numbers.partition_point(|it| it.end <= number);
        self.numbers.get(at)?.contains(&number).then_some(at)
    }
}

struct Shared {
    kept: Kept,
    ranks: usize,
    /// The sends less the receives.
    surplus: i128,
    /// By range, the same for the checksums of the tags: before each of its first messages, and
    /// after each of its last.
    tag_balances: Vec<[[u32; EDGE_MESSAGES]; 2]>,
}

impl Shared {
    fn add_tags(&mut self, action: &RawAction, Numbered { number, tags_check, .. }: Numbered) {
        let Some(at) = self.kept.range_of(number) else { return };
        self.tag_balances.resize(self.kept.numbers.len(), Default::default());
        let Range { start, end } = self.kept.numbers[at];
        let edges = [
            (number - start, tags_check),
            (end - 1 - number, tags_check.wrapping_add(tag_check(action))),
        ];
        for (balances, (distance, check)) in self.tag_balances[at].iter_mut().zip(edges) {
            let check = if action.kind == ActionKind::Send { check } else { check.wrapping_neg() };
            balances
                .get_mut(distance as usize)
                .into_iter()
                .for_each(|it| *it = it.wrapping_add(check));
        }
    }
}

#[derive(Default)]
pub(super) struct Pairs {
    channels: FxHashMap<Channel, Shared>,
    /// By rank, the channel at each of its reader's places.
    by_place: Vec<Vec<Option<Channel>>>,
    pub scaling: Scaling,
}

/// The threads that may have been scaled.
pub(super) fn threads_of(trace: &Trace, rank: Rank) -> impl Iterator<Item = usize> {
    let all = 0..trace.streams[rank.index()].threads.len();
    all.filter(move |&it| trace.thread_kind(rank, it as u32) == ThreadKind::Cpu)
}

fn read_rank(trace: &Trace, rank: Rank, mut visitor: impl FnMut(&ReadCall)) -> Reader<'_> {
    let mut reader = Reader::new(&trace.streams[rank.index()]);
    threads_of(trace, rank).for_each(|thread| reader.read_thread(thread, &mut visitor));
    reader
}

fn kept_ends(read: &ReadCall) -> impl Iterator<Item = (&RawAction, Numbered)> {
    let ends = read.actions.iter().filter(|it| it.raw.kind != ActionKind::Probe);
    ends.filter_map(|it| Some((&it.raw, it.numbered.filter(|it| it.is_kept)?)))
}

fn channel_of(
    trace: &Trace,
    (rank, streams): (Rank, &Streams),
    traffic: Traffic,
) -> Option<Channel> {
    let Traffic { kind, comm, peer, tag_class } = traffic;
    let action =
        streams.translate(RawAction { comm, peer, ..RawAction::new(kind) }, &trace.communicators);
    Some(match kind {
        ActionKind::Send => Channel::Messages(action.comm?, rank, action.peer.rank()?, tag_class),
        ActionKind::Receive => {
            Channel::Messages(action.comm?, action.peer.rank()?, rank, tag_class)
        }
        _ => Channel::Collectives(action.comm?),
    })
}

impl Pairs {
    pub fn of(trace: &Trace) -> Self {
        let mut pairs = Self { by_place: vec![Vec::new(); trace.streams.len()], ..Self::default() };
        trace.recorded().for_each(|(rank, _)| pairs.add_rank(trace, rank));
        let members = |comm: CommId| {
            let all = trace.communicators[comm.0 as usize].groups.iter().flatten().flatten();
            all.filter(|rank| trace.processes[rank.index()].is_some()).count()
        };
        for (channel, shared) in &mut pairs.channels {
            let ranks = if let Channel::Collectives(comm) = *channel { members(comm) } else { 2 };
            if shared.ranks != ranks {
                shared.kept = Kept::default();
            }
            let surplus = shared.surplus.unsigned_abs().try_into().unwrap_or(u64::MAX);
            pairs.scaling.unmatched = pairs.scaling.unmatched.saturating_add(surplus);
        }
        if pairs.channels.values().any(|it| it.kept.has_several_tags) {
            pairs.check_tags(trace);
        }
        pairs
    }

    fn add_rank(&mut self, trace: &Trace, rank: Rank) {
        let mut own: Vec<Kept> = Vec::new();
        let reader = read_rank(trace, rank, |read| {
            let Scaling { kept_calls, summed_calls, .. } = &mut self.scaling;
            let calls = if read.level.is_summed() { summed_calls } else { kept_calls };
            *calls = calls.saturating_add(if read.is_paused { 0 } else { read.call.count });
            for (action, Numbered { place, number, .. }) in kept_ends(read) {
                own.resize_with(own.len().max(place + 1), Kept::default);
                own[place].add_tag(action.tag);
                match own[place].numbers.last_mut() {
                    Some(last) if last.end == number => last.end = number.saturating_add(1),
                    _ => own[place].numbers.push(number..number.saturating_add(1)),
                }
            }
        });
        for (place, (traffic, end)) in reader.ends.iter().enumerate() {
            let channel = channel_of(trace, (rank, &trace.streams[rank.index()]), traffic);
            self.by_place[rank.index()].push(channel);
            let surplus = match traffic.kind {
                ActionKind::Send => i128::from(end.count),
                ActionKind::Receive => -i128::from(end.count),
                _ => 0,
            };
            let Some(channel) = channel else {
                let lone = surplus.unsigned_abs() as u64;
                self.scaling.unmatched = self.scaling.unmatched.saturating_add(lone);
                continue;
            };
            let kept = own
                .get_mut(place)
                .filter(|_| !end.is_shared)
                .map(std::mem::take)
                .unwrap_or_default();
            let new =
                || Shared { kept: kept.clone(), ranks: 0, surplus: 0, tag_balances: Vec::new() };
            let shared = self.channels.entry(channel).or_insert_with(new);
            shared.kept.narrow_to(&kept);
            (shared.ranks, shared.surplus) = (shared.ranks + 1, shared.surplus + surplus);
        }
    }

    /// Messages whose tags differ may be received in another order. So a range must begin and end
    /// where the same tags have been sent and received.
    fn check_tags(&mut self, trace: &Trace) {
        for (rank, _) in trace.recorded() {
            read_rank(trace, rank, |read| {
                for (action, end) in kept_ends(read) {
                    let channel = self.by_place[rank.index()].get(end.place).copied().flatten();
                    let shared = channel.and_then(|it| self.channels.get_mut(&it));
                    shared
                        .into_iter()
                        .filter(|it| it.kept.has_several_tags)
                        .for_each(|it| it.add_tags(action, end));
                }
            });
        }
        for Shared { kept, tag_balances, .. } in self.channels.values_mut() {
            for (numbers, balances) in kept.numbers.iter_mut().zip(std::mem::take(tag_balances)) {
                let [early, late] = balances
                    .map(|it| it.iter().position(|&it| it == 0).map_or(u64::MAX, |it| it as u64));
                *numbers = numbers.start.saturating_add(early)..numbers.end.saturating_sub(late);
            }
            kept.numbers.retain(|it| !it.is_empty());
        }
    }

    pub fn is_paired(&self, rank: Rank, Numbered { place, number, is_kept, .. }: Numbered) -> bool {
        let channel = self.by_place[rank.index()].get(place).copied().flatten();
        let shared = channel.and_then(|it| self.channels.get(&it));
        is_kept && shared.is_some_and(|it| it.kept.range_of(number).is_some())
    }
}
