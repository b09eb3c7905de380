//! The collectives in flight. All members of a communicator start them in one order.

use std::ops::{Index, IndexMut};

use rankle_topology::schedule::{Collective, Schedule};
use rankle_trace::{Communicator, Rank, Trace};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct MeetingId(u32);

/// One member's part in a meeting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seat {
    pub meeting: MeetingId,
    pub member: u32,
}

pub(crate) struct Meeting<State> {
    pub comm: u32,
    pub number: u32,
    /// `None` if its members only agree on something, as in making a communicator.
    pub collective: Option<Collective>,
    /// Whether its calls are blocking ones of that collective, which boost may take.
    pub is_blocking: bool,
    pub size: u32,
    pub root: Option<u32>,
    pub entered: u32,
    pub entered_bytes: u64,
    /// When the latest of them entered, in the recording.
    pub last_ns: u64,
    pub state: State,
    read: u32,
    holds: u32,
}

impl<State> Meeting<State> {
    #[inline]
    pub fn enter(&mut self, at_ns: u64, size_bytes: u64) {
        self.entered += 1;
        self.entered_bytes = self.entered_bytes.saturating_add(size_bytes);
        self.last_ns = self.last_ns.max(at_ns);
    }

    pub fn is_full(&self) -> bool {
        self.entered == self.size
    }

    /// With the mean of the blocks so far.
    pub fn schedule<'a>(&self, trace: &'a Trace) -> Schedule<'a> {
        Schedule {
            collective: self.collective.unwrap_or(Collective::Barrier),
            size: self.size,
            root: self.root.unwrap_or(0),
            block_bytes: self.entered_bytes / u64::from(self.entered.max(1)),
            grid: trace.communicators().get(self.comm as usize).map_or(&[], |comm| &comm.grid),
        }
    }
}

pub(crate) struct Meetings<'a, State> {
    trace: &'a Trace,
    all: Vec<Meeting<State>>,
    unused: Vec<MeetingId>,
    /// Those that not all members have been read up to.
    open: FxHashMap<(u32, u32), MeetingId>,
    /// By communicator that has been used, its members. None if any is not recorded.
    members: FxHashMap<u32, Vec<Rank>>,
    /// A member's number, and its collectives so far.
    seats: FxHashMap<(u32, Rank), (u32, u32)>,
}

impl<State> Index<MeetingId> for Meetings<'_, State> {
    type Output = Meeting<State>;

    #[inline]
    fn index(&self, id: MeetingId) -> &Meeting<State> {
        &self.all[id.0 as usize]
    }
}

impl<State> IndexMut<MeetingId> for Meetings<'_, State> {
    #[inline]
    fn index_mut(&mut self, id: MeetingId) -> &mut Meeting<State> {
        &mut self.all[id.0 as usize]
    }
}

impl<'a, State: Default> Meetings<'a, State> {
    /// Stands for a communicator of all ranks.
    pub const EVERYONE: u32 = u32::MAX;

    pub fn new(trace: &'a Trace) -> Self {
        let (all, unused, open, members, seats) = Default::default();
        Self { trace, all, unused, open, members, seats }
    }

    /// The ranks of a communicator that has had a meeting.
    #[inline]
    pub fn members(&self, comm: u32) -> &[Rank] {
        &self.members[&comm]
    }

    fn size_of(&mut self, comm: u32) -> u32 {
        let trace = self.trace;
        let members = self.members.entry(comm).or_insert_with(|| {
            let is_recorded = |rank: &Rank| trace.processes()[rank.index()].is_some();
            let members: Option<Vec<_>> = match trace.communicators().get(comm as usize) {
                Some(it) => it.groups.iter().flatten().map(|it| it.filter(is_recorded)).collect(),
                None => Some(trace.recorded().map(|(rank, _)| rank).collect()),
            };
            let members = members.unwrap_or_default();
            self.seats.extend((0..).zip(&members).map(|(at, &rank)| ((comm, rank), (at, 0))));
            members
        });
        members.len() as u32
    }

    /// A rank's seat in its next collective on `comm`. `None` if not all members are recorded.
    pub fn join(
        &mut self,
        (comm, rank): (u32, Rank),
        collective: Option<Collective>,
        root: Option<Rank>,
    ) -> Option<Seat> {
        let size = self.size_of(comm);
        let (member, attended) = self.seats.get_mut(&(comm, rank))?;
        *attended = attended.wrapping_add(1);
        let (member, number) = (*member, *attended);
        let id = *self.open.entry((comm, number)).or_insert_with(|| {
            let shape = self.trace.communicators().get(comm as usize);
            let collective = collective.and_then(|it| as_scheduled(it, shape?));
            let (root, entered, entered_bytes, last_ns, state, read) = Default::default();
            #[rustfmt::skip]
            let meeting = Meeting {
                comm, number, collective, size, root, entered, entered_bytes, last_ns, state, read,
                is_blocking: false, holds: size,
            };
            let id = self.unused.pop().unwrap_or(MeetingId(self.all.len() as u32));
            match self.all.get_mut(id.0 as usize) {
                Some(place) => *place = meeting,
                None => self.all.push(meeting),
            }
            id
        });
        let meeting = &mut self.all[id.0 as usize];
        meeting.root = meeting.root.or_else(|| Some(self.seats.get(&(comm, root?))?.0));
        meeting.read += 1;
        if meeting.read == size {
            self.open.remove(&(comm, number));
        }
        Some(Seat { meeting: id, member })
    }

    pub fn hold(&mut self, id: MeetingId) {
        self[id].holds += 1;
    }

    pub fn release(&mut self, id: MeetingId) {
        self[id].holds -= 1;
        if self[id].holds == 0 {
            self.unused.push(id);
        }
    }
}

/// There are no schedules between two groups, and a graph's neighbours are not recorded.
fn as_scheduled(collective: Collective, comm: &Communicator) -> Option<Collective> {
    let is_among_neighbours =
        matches!(collective, Collective::NeighbourAllgather | Collective::NeighbourAlltoall);
    let is_known = comm.groups[1].is_empty() && !(is_among_neighbours && comm.grid.is_empty());
    is_known.then_some(collective)
}
