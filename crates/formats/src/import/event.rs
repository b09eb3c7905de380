//! What a reader says has happened on a track.

use rankle_trace::ActionKind;
use serde::{Deserialize, Serialize};

use super::{NameId, PlaceId};

/// A thread or a stream, before its rank is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TrackId(pub(super) u32);

impl TrackId {
    /// As a peer: there is none.
    pub const NOBODY: Self = Self(u32::MAX);
    /// As a peer: `MPI_ANY_SOURCE`.
    pub const ANY: Self = Self(u32::MAX - 1);
    /// As a peer or a member: a process that is not in the trace.
    pub const UNKNOWN: Self = Self(u32::MAX - 2);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A communicator. The default is none, and a message on none is never matched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Comm(pub(super) u32);

impl Comm {
    /// All ranks. Collectives that name no communicator are taken to be on it.
    pub const ASSUMED: Self = Self(1);
}

/// An [`Action`](rankle_trace::Action) in the importer's terms.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Act {
    pub kind: ActionKind,
    pub comm: Comm,
    /// Any track of the other rank.
    pub peer: TrackId,
    /// Negative for none, or any.
    pub tag: i32,
    pub bytes: u64,
    /// Unique within the rank while it is in flight, or 0.
    pub request: u64,
}

impl Act {
    pub fn new(kind: ActionKind) -> Self {
        Self { kind, comm: Comm::default(), peer: TrackId::NOBODY, tag: -1, bytes: 0, request: 0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum What {
    /// The track exists at this time.
    Alive,
    /// A call or a region begins.
    Enter(NameId, PlaceId),
    /// The innermost one of this name ends, or the innermost of all.
    Leave(Option<NameId>),
    /// All that were entered end.
    LeaveAll,
    /// A call or a region with its end. Those that start together may come in any order, and each
    /// keeps the `Act`, `Place`, `Count` and `Copied` events that directly follow it at its start.
    Span { name: NameId, place: PlaceId, end_ns: i64 },
    /// Enters a name, and leaves the one that this slot held. Slots count from 1.
    Set { slot: u32, name: NameId, place: PlaceId },
    /// Leaves what the slot holds. If it holds nothing, that is a warning for a call.
    Unset { slot: u32, is_call: bool },
    /// The thread works, or is idle under a name, until then. A track with states is idle between.
    State { idle: Option<NameId>, end_ns: i64 },
    /// Where the innermost call, or a parallel region that has no place yet, is in the source.
    Place(PlaceId),
    /// The innermost call stands for so many.
    Count(u64),
    /// The innermost region has copied so many bytes on a GPU.
    Copied(u64),
    /// An effect of the innermost call.
    Act(Act),
    /// An effect of whichever call fits it best among those that touch this time.
    ActAtTime(Act),
    /// A counter, by its id's number, takes a value or has it added.
    Change { counter: u32, value: f64, adds: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Event {
    pub what: What,
    /// Its line, byte or number in the file.
    pub position: u64,
}
