//! The replay on a described machine, event by event.
//!
//! A rank runs ahead of the others until it waits. What it starts meanwhile becomes events, so the
//! links see all transfers in the order of time. `flights` follows a message, `seats` one member's
//! part in a collective, `boosted` a node's under `rankle boost`, and `network` has the links.

mod boosted;
mod flights;
mod network;
mod seats;

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use rankle_topology::{Machine, Placement, Progress, Topology};
use rankle_trace::Rank;

use crate::boost::Chooser;
use crate::meaning::Class;
use crate::program::{MessageId, Program, Seat, Start, Wait};
use crate::{Guide, Outcome, Overlap, Subject};
use flights::Flight;
use network::Network;
use seats::Parts;

/// A rank that never waits lets the others catch up after so many steps.
const STEPS_PER_TURN: u32 = 64;

/// Replays the subject on a machine's network, in one scenario. Its speed is left to the guide.
/// With `boosts`, collectives run as `rankle boost` would choose there.
pub fn on_machine(
    subject: Subject,
    (machine, placement): (&Machine, &Placement),
    overlap: Option<Overlap>,
    boosts: bool,
    guide: &mut impl Guide,
) -> Outcome {
    let program = Program::new(subject, overlap, guide);
    let ranks = (0..program.lines.len() as u32).map(Rank);
    let runner = |rank| Runner { clock_ns: program.first_ns(rank) as f64, ..Runner::default() };
    let mut engine = Engine {
        runners: ranks.clone().map(runner).collect(),
        ready: ranks.rev().map(Actor::Rank).collect(),
        program,
        guide,
        network: Network::new(machine, placement),
        chooser: boosts.then(|| {
            let (topology, links) = Topology::of_machine(machine, placement);
            Chooser::new(subject.trace, topology, links)
        }),
        setup_share: if machine.is_ideal() { 0.0 } else { 1.0 },
        needs_attention: machine.levels.iter().any(|it| it.progress != Progress::Background),
        events: BinaryHeap::new(),
        events_made: 0,
        unreceived: 0,
        spare_rounds: Vec::new(),
    };
    engine.run();
    engine.program.finish(1, |rank| std::slice::from_ref(&engine.runners[rank.index()].clock_ns))
}

#[derive(Clone, Copy, PartialEq)]
enum Actor {
    Rank(Rank),
    /// With the number of one of its strands.
    Seat(Seat, u8),
}

#[derive(Clone, Copy)]
enum Happening {
    Turn(Rank),
    Flight(MessageId),
}

struct Event {
    at_ns: f64,
    number: u64,
    what: Happening,
}

impl Ord for Event {
    /// The earliest is the greatest.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // Times are not negative, so their bits are in order.
        let key = |it: &Self| u128::from(it.at_ns.to_bits()) << 64 | u128::from(it.number);
        key(other).cmp(&key(self))
    }
}

impl PartialOrd for Event {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

impl Eq for Event {}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Reading,
    /// It is about to take links, once its time has come.
    Starting,
    /// It is about to wait, once its time has come.
    Arriving,
    Waiting,
    Done,
}

#[derive(Default)]
struct Runner {
    clock_ns: f64,
    call_start_ns: f64,
    stage: Stage,
    /// How many of its waits have no known end yet.
    pending: u32,
    /// The end of its last wait or poll.
    attends_until_ns: f64,
    /// Messages that move on when it next waits or polls.
    unattended: Vec<MessageId>,
    /// When its one-sided operations have been confirmed.
    confirmed_ns: f64,
}

struct Engine<'a, 'b, G> {
    program: Program<'a, Flight, Parts>,
    guide: &'b mut G,
    network: Network<'b>,
    /// If collectives are boosted.
    chooser: Option<Chooser<'a>>,
    /// The part of their recorded time that calls keep which the machine does not describe.
    setup_share: f64,
    /// Whether some messages move only while their ranks are in MPI.
    needs_attention: bool,
    runners: Vec<Runner>,
    /// Those that can go on.
    ready: Vec<Actor>,
    events: BinaryHeap<Event>,
    events_made: u64,
    /// The messages that have been announced, and wait for their receives.
    unreceived: usize,
    spare_rounds: Vec<Vec<rankle_topology::schedule::Round>>,
}

impl<G: Guide> Engine<'_, '_, G> {
    fn run(&mut self) {
        let mut stalls = 0;
        loop {
            match self.ready.pop() {
                Some(Actor::Rank(rank)) => self.take_turn(rank),
                Some(Actor::Seat(seat, strand)) => self.take_rounds(seat, strand),
                None => match self.events.pop() {
                    Some(Event { what: Happening::Turn(rank), .. }) => self.take_turn(rank),
                    Some(Event { what: Happening::Flight(id), at_ns, .. }) => {
                        self.move_on(id, at_ns)
                    }
                    None if self.break_stall(stalls) => stalls += 1,
                    None => return,
                },
            }
        }
    }

    #[inline]
    fn plan(&mut self, at_ns: f64, what: Happening) {
        self.events_made += 1;
        self.events.push(Event { at_ns: at_ns.max(0.0), number: self.events_made, what });
    }

    /// Lets all that comes before `at_ns` happen first, if there is any.
    #[inline]
    fn gives_way(&mut self, rank: Rank, at_ns: f64) -> bool {
        let is_early =
            !self.ready.is_empty() || self.events.peek().is_some_and(|it| it.at_ns < at_ns);
        if is_early {
            self.plan(at_ns, Happening::Turn(rank));
        }
        is_early
    }

    /// One of an actor's waits has got its end.
    #[inline]
    fn tell(&mut self, actor: Actor) {
        let pending = match actor {
            Actor::Rank(rank) => &mut self.runners[rank.index()].pending,
            Actor::Seat(seat, strand) => &mut self.strand(seat, strand).pending,
        };
        *pending -= 1;
        if *pending == 0 {
            self.ready.push(actor);
        }
    }

    fn take_turn(&mut self, rank: Rank) {
        for steps in 0.. {
            if self.runners[rank.index()].stage == Stage::Reading {
                let clock_ns = self.runners[rank.index()].clock_ns;
                if steps >= STEPS_PER_TURN && self.gives_way(rank, clock_ns) {
                    return;
                }
                if !self.program.advance(rank, self.guide) {
                    self.runners[rank.index()].stage = Stage::Done;
                    return self.attend(rank, clock_ns);
                }
                self.compute(rank);
                self.runners[rank.index()].stage = Stage::Starting;
                let is_one_sided = self.program.lines[rank.index()].step.class == Class::OneSided;
                if is_one_sided && self.gives_way(rank, self.runners[rank.index()].clock_ns) {
                    return;
                }
            }
            if self.runners[rank.index()].stage == Stage::Starting {
                self.start(rank);
                let step = &self.program.lines[rank.index()].step;
                if step.completes() || !step.waits.is_empty() {
                    self.runners[rank.index()].stage = Stage::Arriving;
                    if self.needs_attention && self.gives_way(rank, self.attends_from_ns(rank)) {
                        return;
                    }
                }
            }
            if self.runners[rank.index()].stage == Stage::Arriving && self.has_to_wait(rank) {
                return;
            }
            self.end(rank);
        }
    }

    /// Merged polls have been in MPI now and then during their computation.
    #[inline]
    fn attends_from_ns(&self, rank: Rank) -> f64 {
        let (step, runner) = (&self.program.lines[rank.index()].step, &self.runners[rank.index()]);
        let between_ns =
            (step.end_ns - step.start_ns).saturating_sub(step.busy_ns).min(step.work_ns);
        runner.clock_ns - between_ns as f64
    }

    #[inline]
    fn compute(&mut self, rank: Rank) {
        let (runner, line) = (&mut self.runners[rank.index()], &self.program.lines[rank.index()]);
        let mut work_ns = [line.step.work_ns as f64];
        self.guide.edit(rank, line.call(), &mut work_ns);

        runner.clock_ns += work_ns[0] + line.step.kept_ns as f64;
        runner.call_start_ns = runner.clock_ns;
        self.guide.worked(rank, &work_ns, &[runner.clock_ns]);
    }

    #[inline]
    fn start(&mut self, rank: Rank) {
        let (runner, line) = (&mut self.runners[rank.index()], &self.program.lines[rank.index()]);
        let (recorded_ns, is_kept) = (line.step.start_ns, line.step.class == Class::Kept);
        let is_setup = line.step.class == Class::Setup;
        if line.step.class == Class::Fence {
            runner.clock_ns = runner.clock_ns.max(runner.confirmed_ns);
        }
        for index in 0..line.step.starts.len() {
            let &(ref start, start_ns) = &self.program.lines[rank.index()].step.starts[index];
            let at_ns =
                self.runners[rank.index()].clock_ns + (start_ns as f64 - recorded_ns as f64);
            let overhead_ns = match *start {
                Start::Send(id) => self.send(id, at_ns, is_kept),
                Start::Post(id) => self.post(id, at_ns),
                Start::Enter(seat, size_bytes) => {
                    self.enter((seat, is_setup), size_bytes, (start_ns, at_ns))
                }
                Start::OneSided(to, size_bytes) => self.reach_into(rank, to, size_bytes, at_ns),
            };
            self.runners[rank.index()].clock_ns +=
                if start_ns == recorded_ns { overhead_ns } else { 0.0 };
        }
    }

    /// A one-sided operation needs nothing of its target. Gives the origin's time.
    fn reach_into(&mut self, from: Rank, to: Rank, size_bytes: u64, at_ns: f64) -> f64 {
        let level = self.network.level_between(from, to);
        let left_ns = self.network.carry((from, to), level, size_bytes, at_ns);
        let (level, runner) = (self.network.level(level), &mut self.runners[from.index()]);
        if size_bytes > 0 {
            runner.confirmed_ns = runner.confirmed_ns.max(left_ns + 2.0 * level.latency_ns);
        }
        level.overhead_ns
    }

    #[inline]
    fn has_to_wait(&mut self, rank: Rank) -> bool {
        let mut pending = 0;
        for index in 0..self.program.lines[rank.index()].step.waits.len() {
            let wait = self.program.lines[rank.index()].step.waits[index];
            pending += u32::from(self.set_waiter(wait, Some(Actor::Rank(rank))));
        }
        let runner = &mut self.runners[rank.index()];
        (runner.stage, runner.pending) = (Stage::Waiting, pending);
        if !runner.unattended.is_empty() {
            self.attend(rank, self.attends_from_ns(rank));
        }
        if pending > 0 && self.unreceived > 0 {
            self.break_cycle(rank);
        }
        pending > 0
    }

    /// Names whom to tell of a wait's end, unless that is known. Says whether it was not.
    #[inline]
    fn set_waiter(&mut self, wait: Wait, waiter: Option<Actor>) -> bool {
        let is_open = self.end_of(wait).is_none();
        match wait {
            _ if !is_open => {}
            Wait::Met(seat) => self.part(seat).waiter = waiter,
            Wait::Sent(id) => self.program.messages[id].state.sender = waiter,
            Wait::Received(id) => self.program.messages[id].state.receiver = waiter,
            Wait::Probed(id) => self.program.messages[id].state.prober = waiter,
        }
        is_open
    }

    /// When a wait ends, and the processor's time that it takes then.
    #[inline]
    fn end_of(&self, wait: Wait) -> Option<(f64, f64)> {
        let flight = |id: MessageId| &self.program.messages[id].state;
        match wait {
            Wait::Sent(id) => Some((flight(id).left_ns?, 0.0)),
            Wait::Probed(id) => Some((flight(id).announced_ns?, 0.0)),
            Wait::Received(id) => Some((flight(id).arrived_ns?, flight(id).overhead_ns)),
            Wait::Met(seat) => {
                Some((self.program.meetings[seat.meeting].state.of(seat).end_ns?, 0.0))
            }
        }
    }

    #[inline]
    fn end_of_all(&self, waits: &[Wait], from_ns: f64) -> f64 {
        let (mut busy_until_ns, mut end_ns) = (from_ns, from_ns);
        for (at_ns, overhead_ns) in waits.iter().filter_map(|&wait| self.end_of(wait)) {
            busy_until_ns += overhead_ns;
            end_ns = end_ns.max(at_ns + overhead_ns);
        }
        end_ns.max(busy_until_ns)
    }

    #[inline]
    fn end(&mut self, rank: Rank) {
        let (line, runner) = (&self.program.lines[rank.index()], &self.runners[rank.index()]);
        let (step, waited_until_ns) =
            (&line.step, self.end_of_all(&line.step.waits, runner.clock_ns));
        let busy_ns = step.busy_ns as f64;
        let own_ns = || match step.waits.first() {
            Some(Wait::Met(seat)) => {
                let last_ns = self.program.meetings[seat.meeting].last_ns;
                step.end_ns.checked_sub(last_ns).map_or(busy_ns, |it| busy_ns.min(it as f64))
            }
            _ => busy_ns,
        };
        let is_undescribed = |wait: &Wait| matches!(wait, Wait::Met(seat) if self.program.meetings[seat.meeting].collective.is_none());
        let end_ns = match step.class {
            Class::Kept if !line.call().detail.is_whole() && step.starts.is_empty() => {
                let mut busy_ns = [busy_ns];
                self.guide.edit_unpaired(rank, line.call(), &[runner.call_start_ns], &mut busy_ns);
                runner.call_start_ns + busy_ns[0]
            }
            Class::Kept | Class::Mark => runner.call_start_ns + busy_ns,
            Class::Io { .. } => waited_until_ns + own_ns(),
            Class::Setup | Class::Finalize => waited_until_ns + own_ns() * self.setup_share,
            Class::Collective(_) if step.waits.iter().any(is_undescribed) => {
                waited_until_ns + own_ns() * self.setup_share
            }
            Class::OneSided
                if step.starts.iter().all(|it| matches!(it.0, Start::OneSided(_, 0))) =>
            {
                waited_until_ns.max(runner.confirmed_ns)
            }
            _ if step.starts.is_empty() && step.waits.is_empty() => {
                waited_until_ns + busy_ns.min(self.network.level(0).overhead_ns)
            }
            _ => waited_until_ns,
        };
        self.guide.passed(rank, line.passage(&[runner.call_start_ns], &[end_ns]));
        let runner = &mut self.runners[rank.index()];
        if std::mem::take(&mut runner.stage) == Stage::Waiting {
            runner.attends_until_ns = end_ns;
        }
        runner.clock_ns = end_ns;
    }

    /// Gets some rank going when all wait for each other. False if all have ended.
    #[cold]
    fn break_stall(&mut self, stalls: usize) -> bool {
        /// After so many looks at a rank, all that wait give up together.
        const MAX_SEARCH: usize = 50_000_000;
        let waiting = (0..).map(Rank).zip(&self.runners).filter(|it| it.1.stage == Stage::Waiting);
        let mut waiting = Vec::from_iter(waiting.map(|(rank, _)| rank));
        let end_ns = |rank: &Rank| self.program.lines[rank.index()].step.end_ns;
        let Some(first) = waiting.iter().copied().min_by_key(end_ns) else { return false };
        if self.buffer_sends_of(&waiting) {
            return true;
        }
        if stalls * self.runners.len() < MAX_SEARCH {
            waiting = vec![first];
        }
        for rank in waiting {
            let mut waits = self.program.lines[rank.index()].step.waits.clone();
            waits.retain(|&wait| self.set_waiter(wait, None));
            waits.first().into_iter().for_each(|&missed| self.program.give_up(rank, missed));
            self.runners[rank.index()].pending = 0;
            self.ready.push(Actor::Rank(rank));
        }
        true
    }
}
