//! One message on its way.
//!
//! A small one leaves at once. A large one sends its head, is cleared by its receiver once the
//! receive is posted, and then sends the rest.

use rankle_topology::Progress;
use rankle_trace::Rank;

use super::{Actor, Engine, Happening, Stage};
use crate::Guide;
use crate::meaning::Mode;
use crate::program::{MessageId, Wait};

/// What its next event does.
#[derive(Clone, Copy, Default, PartialEq)]
enum Leg {
    #[default]
    Head,
    Announce,
    /// It has no event, but waits for its receive.
    Unreceived,
    Clear,
    AwaitSender,
    Rest,
}

#[derive(Default)]
pub(super) struct Flight {
    leg: Leg,
    level: u8,
    progress: Progress,
    /// How many messages, one after the other, it stands for.
    turns: u32,
    head_bytes: u64,
    rest_bytes: u64,
    posted_ns: Option<f64>,
    /// At each end.
    pub overhead_ns: f64,
    pub left_ns: Option<f64>,
    pub announced_ns: Option<f64>,
    pub arrived_ns: Option<f64>,
    pub sender: Option<Actor>,
    pub prober: Option<Actor>,
    pub receiver: Option<Actor>,
}

impl<G: Guide> Engine<'_, '_, G> {
    /// Gives the sender's time. A message from outside the spans is there at once.
    #[inline]
    pub(super) fn send(&mut self, id: MessageId, at_ns: f64, is_outside: bool) -> f64 {
        if is_outside {
            self.program.messages.hold(id);
            self.arrive(id, at_ns, at_ns);
            return 0.0;
        }
        self.launch(id, at_ns, (1, 1), true)
    }

    /// The message stands for `count` like ones, in `turns` that follow each other.
    #[inline]
    pub(super) fn launch(
        &mut self,
        id: MessageId,
        at_ns: f64,
        (count, turns): (u32, u32),
        needs_ranks: bool,
    ) -> f64 {
        self.program.messages.hold(id);
        let message = &mut self.program.messages[id];
        let Some(sending) = message.sending else { return 0.0 };
        let flight = &mut message.state;
        flight.level = self.network.level_between(message.channel.from, message.to);
        let level = self.network.level(flight.level);
        let (is_large, is_attended) = match sending.mode {
            Mode::Standard => (sending.size_bytes >= level.rendezvous_bytes, true),
            Mode::Synchronous => (true, true),
            Mode::Unattended { parts } => {
                (sending.size_bytes.saturating_mul(parts.into()) >= level.rendezvous_bytes, false)
            }
        };
        let all_bytes = sending.size_bytes.saturating_mul(count.into());
        flight.head_bytes = if is_large { level.head_bytes.min(all_bytes) } else { 0 };
        (flight.rest_bytes, flight.turns) = (all_bytes - flight.head_bytes, turns);
        flight.overhead_ns = level.overhead_ns * f64::from(count);
        flight.leg = if is_large { Leg::Head } else { Leg::Rest };
        flight.progress =
            if needs_ranks && is_attended { level.progress } else { Progress::Background };
        let (overhead_ns, ready_ns) = (flight.overhead_ns, at_ns + flight.overhead_ns);
        if !is_large || !is_attended {
            flight.left_ns = Some(ready_ns);
            flight.posted_ns = Some(0.0);
        }
        self.plan(ready_ns, Happening::Flight(id));
        overhead_ns
    }

    /// Gives the receiver's time.
    #[inline]
    pub(super) fn post(&mut self, id: MessageId, at_ns: f64) -> f64 {
        let flight = &mut self.program.messages[id].state;
        flight.posted_ns.get_or_insert(at_ns);
        if flight.leg == Leg::Unreceived {
            (flight.leg, self.unreceived) = (Leg::Clear, self.unreceived - 1);
            let at_ns = at_ns.max(flight.announced_ns.unwrap_or(0.0));
            self.plan(at_ns, Happening::Flight(id));
        }
        0.0
    }

    fn attends(&self, rank: Rank, now_ns: f64) -> bool {
        let runner = &self.runners[rank.index()];
        matches!(runner.stage, Stage::Waiting | Stage::Done) || now_ns <= runner.attends_until_ns
    }

    /// Lets the messages move that were waiting for a rank to be in MPI.
    pub(super) fn attend(&mut self, rank: Rank, at_ns: f64) {
        while let Some(id) = self.runners[rank.index()].unattended.pop() {
            let flight = &mut self.program.messages[id].state;
            flight.leg = if flight.leg == Leg::Announce { Leg::Clear } else { Leg::Rest };
            self.plan(at_ns, Happening::Flight(id));
        }
    }

    #[inline]
    pub(super) fn move_on(&mut self, id: MessageId, now_ns: f64) {
        let message = &self.program.messages[id];
        let (flight, from, to) = (&message.state, message.channel.from, message.to);
        let latency_ns = self.network.level(flight.level).latency_ns * f64::from(flight.turns);
        let (next, at_ns) = match (flight.leg, flight.posted_ns) {
            (Leg::Head, _) => {
                let left_ns =
                    self.network.carry((from, to), flight.level, flight.head_bytes, now_ns);
                self.announce(id, left_ns + latency_ns);
                (Leg::Announce, left_ns + latency_ns)
            }
            (Leg::Announce | Leg::Unreceived, None) => {
                self.program.messages[id].state.leg = Leg::Unreceived;
                self.unreceived += 1;
                return self.break_cycle(from);
            }
            (Leg::Announce, Some(posted_ns)) if posted_ns > now_ns => (Leg::Clear, posted_ns),
            (Leg::Announce, _)
                if flight.progress >= Progress::Receiver && !self.attends(to, now_ns) =>
            {
                return self.runners[to.index()].unattended.push(id);
            }
            (Leg::Announce | Leg::Unreceived | Leg::Clear, _) => {
                let handshake_ns = self.network.level(flight.level).handshake_ns;
                (Leg::AwaitSender, now_ns + latency_ns + handshake_ns * f64::from(flight.turns))
            }
            (Leg::AwaitSender, _)
                if flight.progress == Progress::Both && !self.attends(from, now_ns) =>
            {
                return self.runners[from.index()].unattended.push(id);
            }
            (Leg::AwaitSender | Leg::Rest, _) => {
                let left_ns =
                    self.network.carry((from, to), flight.level, flight.rest_bytes, now_ns);
                return self.arrive(id, left_ns, left_ns + latency_ns);
            }
        };
        self.program.messages[id].state.leg = next;
        self.plan(at_ns, Happening::Flight(id));
    }

    #[inline]
    fn announce(&mut self, id: MessageId, at_ns: f64) {
        let flight = &mut self.program.messages[id].state;
        flight.announced_ns.get_or_insert(at_ns);
        flight.prober.take().into_iter().for_each(|actor| self.tell(actor));
    }

    #[inline]
    fn arrive(&mut self, id: MessageId, left_ns: f64, arrived_ns: f64) {
        self.announce(id, arrived_ns);
        let flight = &mut self.program.messages[id].state;
        flight.left_ns.get_or_insert(left_ns);
        (flight.leg, flight.arrived_ns) = (Leg::Rest, Some(arrived_ns));
        for actor in [flight.sender.take(), flight.receiver.take()].into_iter().flatten() {
            self.tell(actor);
        }
        self.program.messages.release(id);
    }

    /// A program may rely on its MPI to buffer sends that this machine's would not. Sends those on
    /// that these ranks wait for, and says whether there were any.
    #[cold]
    pub(super) fn buffer_sends_of(&mut self, ranks: &[Rank]) -> bool {
        let waits = ranks.iter().flat_map(|rank| &self.program.lines[rank.index()].step.waits);
        let stuck = Vec::from_iter(waits.filter_map(|wait| match *wait {
            Wait::Sent(id) if self.program.messages[id].state.leg == Leg::Unreceived => Some(id),
            _ => None,
        }));
        for &id in &stuck {
            let flight = &mut self.program.messages[id].state;
            (flight.leg, self.unreceived) = (Leg::Rest, self.unreceived - 1);
            let at_ns = flight.announced_ns.unwrap_or(0.0);
            self.plan(at_ns, Happening::Flight(id));
        }
        !stuck.is_empty()
    }

    /// Does so at once if a few ranks wait for each other, before others book the links ahead.
    pub(super) fn break_cycle(&mut self, first: Rank) {
        const MAX_MEMBERS: usize = 16;
        let needed = |rank: &Rank| {
            let waits = &self.program.lines[rank.index()].step.waits;
            let waits = waits.iter().filter(|_| self.runners[rank.index()].stage == Stage::Waiting);
            waits.copied().find_map(|wait| {
                let (Wait::Sent(id) | Wait::Received(id)) = wait else { return None };
                let message = &self.program.messages[id];
                match wait {
                    Wait::Sent(_) => (message.state.leg == Leg::Unreceived).then_some(message.to),
                    _ => message.sending.is_none().then_some(message.channel.from),
                }
            })
        };
        let chain = || std::iter::successors(needed(&first), needed).take(MAX_MEMBERS);
        if let Some(last) = chain().position(|rank| rank == first) {
            self.buffer_sends_of(&Vec::from_iter(chain().take(last + 1)));
        }
    }
}
