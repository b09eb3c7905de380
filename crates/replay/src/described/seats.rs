//! One member's part in a collective: the rounds of its schedule, as messages like any others.
//! They move whatever its rank does meanwhile.

use rankle_topology::schedule::{Collective, Round};
use rankle_trace::SiteId;

use super::{Actor, Engine};
use crate::Guide;
use crate::meaning::Mode;
use crate::program::{Channel, Seat, Sending, Wait};

/// Making a communicator takes Open MPI 4.1 as long as so many barriers, across a slow link.
const SETUP_BARRIERS: u32 = 5;

#[derive(Default)]
pub(super) struct Part {
    clock_ns: f64,
    size_bytes: u64,
    /// Those to come, the next one last.
    rounds: Vec<Round>,
    waits: Vec<Wait>,
    pub pending: u32,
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
    block_bytes: u64,
}

impl Parts {
    #[inline]
    pub fn of(&self, seat: Seat) -> &Part {
        &self.by_member[seat.member as usize]
    }
}

impl<G: Guide> Engine<'_, '_, G> {
    #[inline]
    pub(super) fn part(&mut self, seat: Seat) -> &mut Part {
        &mut self.program.meetings[seat.meeting].state.by_member[seat.member as usize]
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
                    || (it.has_root() && meeting.root.is_none())
            });
        }
        let members = match (meeting.state.start_together, meeting.is_full()) {
            (false, _) => seat.member..seat.member + 1,
            (true, true) => 0..meeting.size,
            (true, false) => 0..0,
        };
        let part = self.part(seat);
        (part.clock_ns, part.size_bytes) = (at_ns, size_bytes);
        members.for_each(|member| self.start_part(Seat { member, ..seat }));
        0.0
    }

    fn start_part(&mut self, seat: Seat) {
        use Collective::*;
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
        self.part(seat).rounds = rounds;
        self.ready.push(Actor::Seat(seat));
    }

    pub(super) fn take_rounds(&mut self, seat: Seat) {
        let part = self.part(seat);
        let (mut waits, mut clock_ns) = (std::mem::take(&mut part.waits), part.clock_ns);
        loop {
            clock_ns = self.end_of_all(&waits, clock_ns);
            for wait in waits.drain(..) {
                if let Wait::Sent(id) | Wait::Received(id) = wait {
                    self.program.messages.release(id);
                }
            }
            if self.part(seat).rounds.is_empty() {
                return self.end_part(seat, clock_ns);
            }
            while let Some(round) = self.part(seat).rounds.pop() {
                clock_ns = self.start_round(seat, round, clock_ns, &mut waits);
                if round.waits {
                    break;
                }
            }
            let open = waits.iter().filter(|&&it| self.set_waiter(it, Some(Actor::Seat(seat))));
            let pending = open.count() as u32;
            if pending > 0 {
                let part = self.part(seat);
                return (part.waits, part.clock_ns, part.pending) = (waits, clock_ns, pending);
            }
        }
    }

    fn start_round(&mut self, seat: Seat, round: Round, at_ns: f64, waits: &mut Vec<Wait>) -> f64 {
        let meeting = &self.program.meetings[seat.meeting];
        let (comm, tag) = (meeting.comm, meeting.number as i32 | i32::MIN);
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

    fn end_part(&mut self, seat: Seat, end_ns: f64) {
        let part = self.part(seat);
        part.end_ns = Some(end_ns);
        let (rounds, waiter) = (std::mem::take(&mut part.rounds), part.waiter.take());
        self.spare_rounds.push(rounds);
        waiter.into_iter().for_each(|actor| self.tell(actor));
        self.program.meetings.release(seat.meeting);
    }
}
