//! Collectives. All members of a communicator start them in one order, so the nth of each is the
//! same one.

use std::collections::BTreeMap;

use rankle_trace::{CommId, Communicator, Rank, Trace};
use rustc_hash::FxHashMap;

use super::queue::Queue;
use super::{Arrival, Delay, Entry, Moment};
use crate::codes::Needs;
use crate::figures::WaitKind;

type MeetingKey = (CommId, u64);

struct Meeting {
    needs: Needs,
    root: Option<Rank>,
    /// Each member's entry, and the call that ends its part.
    members: Vec<(Arrival, Option<Moment>)>,
    ended: usize,
}

pub(super) struct Meetings<'a> {
    trace: &'a Trace,
    /// By communicator, how many members are recorded.
    sizes: Vec<usize>,
    attended: FxHashMap<(CommId, Rank), u64>,
    open: FxHashMap<MeetingKey, Meeting>,
    /// The non-blocking ones in flight, with the rank's place among the members.
    requests: FxHashMap<(Rank, u64), (MeetingKey, usize)>,
    pub lacks_neighbours: bool,
    /// The most by which a rank seems to leave one before a member that it needs has come.
    pub early_exit_ns: u64,
}

impl<'a> Meetings<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let size = |comm: &Communicator| {
            let members = comm.groups.iter().flatten().flatten();
            members.filter(|rank| trace.processes()[rank.index()].is_some()).count()
        };
        let sizes = trace.communicators().iter().map(size).collect();
        let (attended, open, requests) = Default::default();
        Self { trace, sizes, attended, open, requests, lacks_neighbours: false, early_exit_ns: 0 }
    }

    /// Gives the meeting, and the rank's place among its members.
    fn enter(&mut self, entry: &Entry) -> Option<(MeetingKey, usize)> {
        let size = Some(self.sizes[entry.comm.0 as usize]).filter(|&size| size > 1)?;
        let number = self.attended.entry((entry.comm, entry.arrival.rank)).or_default();
        *number += 1;
        let key = (entry.comm, *number);
        let meeting = self.open.entry(key).or_insert_with(|| Meeting {
            needs: entry.needs,
            root: None,
            members: Vec::with_capacity(size.min(64)),
            ended: 0,
        });
        meeting.root = meeting.root.or(entry.root);
        meeting.members.push((entry.arrival, None));
        Some((key, meeting.members.len() - 1))
    }

    pub fn meet(&mut self, entry: &Entry, call: Moment, queue: &mut Queue) {
        if let Some((key, place)) = self.enter(entry) {
            self.leave(key, place, call, queue);
        }
    }

    pub fn start(&mut self, entry: &Entry, request: u64) {
        let entered = self.enter(entry);
        self.requests.extend(entered.map(|entered| ((entry.arrival.rank, request), entered)));
    }

    #[inline]
    pub fn end_request(&mut self, rank: Rank, request: u64, call: Moment, queue: &mut Queue) {
        if !self.requests.is_empty()
            && let Some((key, place)) = self.requests.remove(&(rank, request))
        {
            self.leave(key, place, call, queue);
        }
    }

    fn leave(&mut self, key: MeetingKey, place: usize, call: Moment, queue: &mut Queue) {
        let Some(meeting) = self.open.get_mut(&key) else { return };
        meeting.members[place].1 = Some(call);
        meeting.ended += 1;
        if meeting.ended == self.sizes[key.0.0 as usize]
            && let Some(meeting) = self.open.remove(&key)
        {
            self.close(key.0, meeting, queue);
        }
    }

    /// Closes those that some member never ended.
    pub fn finish(&mut self, queue: &mut Queue) {
        for ((comm, _), meeting) in std::mem::take(&mut self.open) {
            self.close(comm, meeting, queue);
        }
    }

    fn close(&mut self, comm: CommId, mut meeting: Meeting, queue: &mut Queue) {
        let comm = &self.trace.communicators()[comm.0 as usize];
        if meeting.needs == Needs::Neighbours {
            self.lacks_neighbours |= comm.grid.is_empty();
            return close_on_grid(comm, &meeting, queue);
        }
        let order = |member: &(Arrival, _)| (member.0.at_ns, member.0.rank);
        let Some(&(last, _)) = meeting.members.iter().max_by_key(|it| order(it)) else { return };
        let left_early =
            |(_, call): &(_, Option<Moment>)| call.is_some_and(|it| it.end_ns < last.at_ns);
        if meeting.members.iter().any(left_early) {
            meeting.members.sort_unstable_by_key(order);
        }
        let members = &meeting.members;
        let root = meeting.root.filter(|_| meeting.needs == Needs::Root);
        let root = root.and_then(|root| members.iter().find(|(it, _)| it.rank == root));
        for (own, call) in members {
            let Some(call) = *call else { continue };
            // A member that has left before the last came can have waited only for an earlier one.
            let cause = match root {
                Some((root, _)) if root.at_ns > call.from_ns && root.rank != own.rank => *root,
                _ if last.at_ns <= call.end_ns => last,
                _ => {
                    let came = members.partition_point(|(it, _)| it.at_ns <= call.end_ns);
                    if meeting.needs == Needs::Everyone {
                        self.early_exit_ns = self.early_exit_ns.max(last.at_ns - call.end_ns);
                    }
                    let is_clock_error = meeting.needs == Needs::Everyone
                        && last.at_ns - call.end_ns <= self.trace.clock_error_ns().unwrap_or(0);
                    if is_clock_error { last } else { members[came.saturating_sub(1)].0 }
                }
            };
            queue.add(Delay::certain(WaitKind::Collective, own.rank, call, cause));
        }
    }
}

/// Each member waits for its two neighbours in each dimension. Whether a dimension wraps round is
/// not recorded, but a rank that is not needed seldom comes just while the call lasts.
fn close_on_grid(comm: &Communicator, meeting: &Meeting, queue: &mut Queue) {
    let by_rank: BTreeMap<_, _> = meeting.members.iter().map(|it| (it.0.rank, it)).collect();
    let member = |cell: usize| by_rank.get(&comm.groups[0][cell]?);
    for cell in 0..comm.groups[0].len() {
        let Some((own, Some(call))) = member(cell) else { continue };
        let mut stride = 1;
        for side in comm.grid.iter().rev().map(|&side| side as usize) {
            let at = cell / stride % side;
            for next in [(at + 1) % side, (at + side - 1) % side] {
                if let Some((neighbour, _)) = member(cell - at * stride + next * stride) {
                    queue.add(Delay::possible(WaitKind::Collective, own.rank, *call, *neighbour));
                }
            }
            stride *= side;
        }
    }
}
