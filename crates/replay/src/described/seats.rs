//! One member's part in a collective: the rounds of its schedule, as messages like any others.
//! They move whatever its rank does meanwhile.

use std::rc::Rc;

use rankle_topology::schedule::{Collective, Round};
use rankle_trace::SiteId;

use super::boosted::{Boosted, Node};
use super::{Actor, Engine};
use crate::Guide;
use crate::meaning::Mode;
use crate::program::{Channel, Seat, Sending, Wait};

/// Making a communicator takes Open MPI 4.1 as long as so many barriers, across a slow link.
const SETUP_BARRIERS: u32 = 5;

/// Rounds that follow each other.
#[derive(Default)]
pub(super) struct Strand {
    clock_ns: f64,
    /// Those to come, the next one last.
    rounds: Vec<Round>,
    waits: Vec<Wait>,
    pub pending: u32,
}

#[derive(Default)]
pub(super) struct Part {
    pub entry_ns: f64,
    size_bytes: u64,
    /// A flat schedule has one strand, and a pipeline has further ones beside it.
    first: Strand,
    further: Vec<Strand>,
    open_strands: u32,
    strands_end_ns: f64,
    pub node: Node,
    pub end_ns: Option<f64>,
    pub waiter: Option<Actor>,
}

#[derive(Default)]
pub(super) struct Parts {
    by_member: Vec<Part>,
    /// Whether no member starts before all have told their sizes, or the root its number.
    start_together: bool,
    is_setup: bool,
    /// The first member's, so that all choose one algorithm.
    pub block_bytes: u64,
    /// Known from the first member's start on.
    boosted: Option<Option<Rc<Boosted>>>,
}

impl Parts {
    #[inline]
    pub fn of(&self, seat: Seat) -> &Part {
        &self.by_member[seat.member as usize]
    }

    pub fn size_bytes_of(&self, member: u32) -> u64 {
        self.by_member[member as usize].size_bytes
    }
}

impl<G: Guide> Engine<'_, '_, G> {
    #[inline]
    pub(super) fn part(&mut self, seat: Seat) -> &mut Part {
        &mut self.program.meetings[seat.meeting].state.by_member[seat.member as usize]
    }

    #[inline]
    pub(super) fn strand(&mut self, seat: Seat, number: u8) -> &mut Strand {
        let part = self.part(seat);
        match number.checked_sub(1) {
            None => &mut part.first,
            Some(index) => &mut part.further[usize::from(index)],
        }
    }

    /// Takes the entry's recorded time and its new one. Gives the rank's time.
    pub(super) fn enter(
        &mut self,
        (seat, is_setup): (Seat, bool),
        size_bytes: u64,
        (recorded_ns, at_ns): (u64, f64),
    ) -> f64 {
        self.program.meetings.hold(seat.meeting);
        let meeting = &mut self.program.meetings[seat.meeting];
        meeting.enter(recorded_ns, size_bytes);
        if meeting.entered == 1 {
            meeting.state.by_member.resize_with(meeting.size as usize, Part::default);
            meeting.state.block_bytes = size_bytes;
            meeting.state.is_setup = is_setup;
            meeting.state.start_together = meeting.collective.is_some_and(|it| {
                matches!(it, Collective::Scatterv | Collective::Allgatherv)
                    || (it == Collective::Gatherv && meeting.is_blocking && self.chooser.is_some())
                    || (it.has_root() && meeting.root.is_none())
            });
        }
        let members = match (meeting.state.start_together, meeting.is_full()) {
            (false, _) => seat.member..seat.member + 1,
            (true, true) => 0..meeting.size,
            (true, false) => 0..0,
        };
        let part = self.part(seat);
        (part.entry_ns, part.size_bytes) = (at_ns, size_bytes);
        members.for_each(|member| self.start_part(Seat { member, ..seat }));
        0.0
    }

    fn start_part(&mut self, seat: Seat) {
        use Collective::*;
        if let Some(chooser) = &mut self.chooser {
            let meeting = &mut self.program.meetings[seat.meeting];
            if meeting.state.boosted.is_none() {
                meeting.state.boosted = Some(Boosted::of(meeting, chooser).map(Rc::new));
            }
            if let Some(call) = meeting.state.boosted.clone().flatten() {
                return self.join_node(seat, &call);
            }
        }
        let meeting = &self.program.meetings[seat.meeting];
        let mut schedule = meeting.schedule(self.program.subject.trace);
        schedule.block_bytes = match schedule.collective {
            Gatherv | Alltoallv | NeighbourAllgather | NeighbourAlltoall => {
                meeting.state.of(seat).size_bytes
            }
            _ if meeting.state.start_together => schedule.block_bytes,
            _ => meeting.state.block_bytes,
        };
        let mut rounds = self.spare_rounds.pop().unwrap_or_default();
        schedule.rounds_of(seat.member, &mut rounds);
        rounds.reverse();
        if schedule.collective == Scatterv {
            let sends = rounds.iter_mut().filter_map(|round| round.send.as_mut());
            sends.for_each(|(to, size_bytes)| {
                *size_bytes = meeting.state.by_member[*to as usize].size_bytes
            });
        }
        if meeting.state.is_setup {
            rounds.iter_mut().for_each(|round| round.repeats = SETUP_BARRIERS);
        }
        let entry_ns = self.part(seat).entry_ns;
        self.start_strands(seat, [rounds], entry_ns);
    }

    /// Each list of rounds, of which there is at least one, has its first round last.
    pub(super) fn start_strands(
        &mut self,
        seat: Seat,
        lists: impl IntoIterator<Item = Vec<Round>>,
        clock_ns: f64,
    ) {
        let strand = |rounds| Strand { clock_ns, rounds, ..Strand::default() };
        let (mut strands, part) = (lists.into_iter().map(strand), self.part(seat));
        part.first = strands.next().unwrap_or_default();
        part.further = strands.collect();
        part.open_strands = 1 + part.further.len() as u32;
        let numbers = 0..part.open_strands as u8;
        self.ready.extend(numbers.rev().map(|number| Actor::Seat(seat, number)));
    }

    pub(super) fn take_rounds(&mut self, seat: Seat, number: u8) {
        let strand = self.strand(seat, number);
        let (mut waits, mut clock_ns) = (std::mem::take(&mut strand.waits), strand.clock_ns);
        loop {
            clock_ns = self.end_of_all(&waits, clock_ns);
            for wait in waits.drain(..) {
                if let Wait::Sent(id) | Wait::Received(id) = wait {
                    self.program.messages.release(id);
                }
            }
            if self.strand(seat, number).rounds.is_empty() {
                return self.end_strand(seat, number, clock_ns);
            }
            while let Some(round) = self.strand(seat, number).rounds.pop() {
                clock_ns = self.start_round((seat, number), round, clock_ns, &mut waits);
                if round.waits {
                    break;
                }
            }
            let waiter = Some(Actor::Seat(seat, number));
            let open = waits.iter().filter(|&&it| self.set_waiter(it, waiter));
            let pending = open.count() as u32;
            if pending > 0 {
                let it = self.strand(seat, number);
                return (it.waits, it.clock_ns, it.pending) = (waits, clock_ns, pending);
            }
        }
    }

    fn start_round(
        &mut self,
        (seat, strand): (Seat, u8),
        round: Round,
        at_ns: f64,
        waits: &mut Vec<Wait>,
    ) -> f64 {
        let meeting = &self.program.meetings[seat.meeting];
        let (comm, tag) =
            (meeting.comm, (meeting.number << 8 | u32::from(strand)) as i32 | i32::MIN);
        let members = self.program.meetings.members(comm);
        let rank_of = |member: u32| members[member as usize];
        let (own, from) = (rank_of(seat.member), round.receive.map(rank_of));
        let to = round.send.map(|(to, size_bytes)| (rank_of(to), size_bytes));
        if let Some(from) = from {
            let id = self.program.messages.receive(own, Channel { from, comm, tag });
            self.post(id, at_ns);
            waits.push(Wait::Received(id));
        }
        let Some((to, size_bytes)) = to else { return at_ns };
        let sending = Sending { site: SiteId::UNKNOWN, at_ns: 0, size_bytes, mode: Mode::Standard };
        let id = self.program.messages.send(to, Channel { from: own, comm, tag }, sending);
        waits.push(Wait::Sent(id));
        let turns = if round.waits { round.repeats } else { 1 };
        at_ns + self.launch(id, at_ns, (round.repeats, turns), false)
    }

    fn end_strand(&mut self, seat: Seat, number: u8, end_ns: f64) {
        let rounds = std::mem::take(&mut self.strand(seat, number).rounds);
        let part = self.part(seat);
        part.strands_end_ns = part.strands_end_ns.max(end_ns);
        part.open_strands -= 1;
        let (is_last, end_ns) = (part.open_strands == 0, part.strands_end_ns);
        match self.program.meetings[seat.meeting].state.boosted.clone().flatten() {
            Some(call) if is_last => self.lead_on(seat, &call, end_ns),
            Some(_) => {}
            None => {
                self.spare_rounds.push(rounds);
                self.end_part(seat, end_ns);
            }
        }
    }

    pub(super) fn end_part(&mut self, seat: Seat, end_ns: f64) {
        let part = self.part(seat);
        part.end_ns = Some(end_ns);
        part.waiter.take().into_iter().for_each(|actor| self.tell(actor));
        self.program.meetings.release(seat.meeting);
    }
}
