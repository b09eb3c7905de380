//! What the calls show of a trace's gaps, so that the report can leave out what it cannot know.

use std::hash::BuildHasher;

use rankle_trace::{ActionKind, Communicator, Origin, SiteKind};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Comm;
use super::mpi_names::Ability;
use super::queue::Item;

/// If more of both kinds of end lack the other, the messages cannot be paired.
const LONE_ONE_IN: u64 = 20;

/// One member's collectives on one communicator.
#[derive(Clone, Default, PartialEq)]
struct Sequence {
    count: u64,
    hash: u64,
    /// The hash after 1, 2, 4, … of them, to compare members whose ends are lost.
    marks: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Facts {
    pub init_end_ticks: Option<u64>,
    pub finalize_ticks: Option<u64>,
    pub has_calls: bool,
    pub lacks_collective_sizes: bool,
    has_waits: bool,
    has_transfers: bool,
    has_messages: bool,
    /// Of non-blocking calls, and then of the actions that go with them.
    starts_sends: bool,
    starts_receives: bool,
    has_send_ends: bool,
    has_posts: bool,
    has_arrivals: bool,
    /// Of sends and of receives: all, and those whose other end is not known.
    ends: [(u64, u64); 2],
    has_bare_collectives: bool,
    /// By communicator, with the number of members that were merged into it.
    sequences: FxHashMap<u32, (Sequence, usize)>,
    counts_differ: bool,
    orders_differ: bool,
}

impl Facts {
    #[inline]
    pub fn observe(&mut self, call: &Item, can: Ability) {
        self.has_calls = true;
        if can.is_init {
            self.init_end_ticks.get_or_insert(call.end_ticks);
        }
        if can.is_finalize {
            self.finalize_ticks = Some(call.start_ticks);
        }
        self.has_transfers |= can.sends || can.posts;
        self.starts_sends |= can.starts && can.sends && !can.posts;
        self.starts_receives |= can.starts && can.posts && !can.sends;
        self.has_bare_collectives |=
            can.is_collective && can.starts && call.actions.iter().all(|it| it.request == 0);
        for action in &call.actions {
            if let Some(end) =
                [ActionKind::Send, ActionKind::Receive].iter().position(|&it| it == action.kind)
            {
                self.ends[end].0 += 1;
                self.ends[end].1 += u64::from(action.comm == 0);
            }
            match action.kind {
                ActionKind::Send => self.has_messages = true,
                ActionKind::PostReceive => self.has_posts = true,
                ActionKind::Receive => {
                    self.has_messages = true;
                    self.has_arrivals |= can.completes;
                }
                ActionKind::Complete => self.has_send_ends = true,
                ActionKind::Collective if action.comm != 0 => {
                    let (sequence, _) =
                        self.sequences.entry(action.comm).or_insert((Sequence::default(), 1));
                    sequence.count += 1;
                    sequence.hash = FxBuildHasher.hash_one((sequence.hash, call.key.0));
                    sequence
                        .marks
                        .extend(sequence.count.is_power_of_two().then_some(sequence.hash));
                }
                _ => {}
            }
        }
    }

    /// For what is no MPI call.
    pub fn observe_other(&mut self, item: &Item) {
        self.has_waits |= matches!(item.key.1, SiteKind::Idle | SiteKind::ParallelBegin);
        self.has_messages |=
            item.actions.iter().any(|it| matches!(it.kind, ActionKind::Send | ActionKind::Receive));
    }

    pub fn merge(&mut self, other: Self) {
        self.init_end_ticks = self.init_end_ticks.or(other.init_end_ticks);
        self.finalize_ticks = self.finalize_ticks.or(other.finalize_ticks);
        self.has_calls |= other.has_calls;
        self.lacks_collective_sizes |= other.lacks_collective_sizes;
        self.has_waits |= other.has_waits;
        self.has_transfers |= other.has_transfers;
        self.has_messages |= other.has_messages;
        self.starts_sends |= other.starts_sends;
        self.starts_receives |= other.starts_receives;
        self.has_send_ends |= other.has_send_ends;
        self.has_posts |= other.has_posts;
        self.has_arrivals |= other.has_arrivals;
        for (own, other) in self.ends.iter_mut().zip(other.ends) {
            *own = (own.0 + other.0, own.1 + other.1);
        }
        self.has_bare_collectives |= other.has_bare_collectives;
        for (comm, (theirs, _)) in other.sequences {
            let (ours, members) = self.sequences.entry(comm).or_insert_with(|| (theirs.clone(), 0));
            *members += 1;
            self.counts_differ |= ours.count != theirs.count;
            self.orders_differ |= ours.marks.iter().zip(&theirs.marks).any(|(a, b)| a != b)
                || ours.count == theirs.count && ours.hash != theirs.hash;
        }
    }

    /// Adds to what the reader has said that the trace lacks.
    pub fn conclude(&self, comms: &[Communicator], is_truncated: bool, origin: &mut Origin) {
        let lacks_members = self.sequences.iter().any(|(comm, (_, members))| {
            let comm = comms.get(*comm as usize - 1);
            comm.is_some_and(|comm| comm.groups.iter().flatten().flatten().count() != *members)
        });
        let is_uneven = (self.counts_differ || lacks_members) && !is_truncated;
        let lacks = &mut origin.lacks;
        lacks.messages = (lacks.messages || self.has_transfers) && !self.has_messages;
        lacks.collective_sizes |= self.lacks_collective_sizes || self.has_bare_collectives;
        lacks.collective_partners |= self.orders_differ || is_uneven;
        lacks.arrivals |=
            self.has_transfers && lacks.messages || self.starts_receives && !self.has_arrivals;
        lacks.arrivals |= self.ends.iter().all(|(all, lone)| lone * LONE_ONE_IN > *all);
        lacks.requests |= lacks.arrivals
            || self.starts_receives && !self.has_posts
            || self.starts_sends && !self.has_send_ends;
        lacks.waiting |= !self.has_calls && !self.has_waits;

        let is_assumed = self.sequences.get(&Comm::ASSUMED.0).is_some_and(|it| it.1 > 1);
        let notes = [
            (
                is_assumed && !lacks.collective_partners,
                "The trace does not say on which communicator some collectives are. All ranks make the same ones, so they are taken to be on MPI_COMM_WORLD.",
            ),
            (
                self.has_bare_collectives,
                "The trace does not say which calls complete its non-blocking collectives, so waits for those are not counted.",
            ),
        ];
        origin.notes.extend(notes.iter().filter(|note| note.0).map(|note| note.1.to_owned()));
    }
}
