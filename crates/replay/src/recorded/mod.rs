//! The replay that keeps each call's own cost: its time after the last of its partners had come.
//!
//! Every time is an array with a *lane* for each scenario. Ranks take turns in the order of the
//! recording, so what a call needed has been seen by the time it ended, and a partner that has not
//! been seen by then was not needed. `needs` says which partners count.

mod needs;
mod scenario;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rankle_trace::Rank;

use crate::meaning::Class;
use crate::program::{Program, Start, Wait};
use crate::{Guide, Outcome, Savings, Subject};
use needs::{Ends, Gathering};
pub use scenario::Scenario;
use scenario::{Lanes, NEVER};

/// The most scenarios of one pass.
pub const MAX_SCENARIOS: usize = 32;
/// A rank that never waits lets the others catch up after so many steps.
const STEPS_PER_TURN: u32 = 64;

/// Replays all scenarios in one pass.
///
/// # Panics
/// If there are more than [`MAX_SCENARIOS`].
pub fn as_recorded(subject: Subject, scenarios: &[Scenario], guide: &mut impl Guide) -> Outcome {
    match scenarios.len() {
        ..=4 => Engine::<4, _>::new(subject, scenarios, guide).run(scenarios.len()),
        5..=16 => Engine::<16, _>::new(subject, scenarios, guide).run(scenarios.len()),
        17..=20 => Engine::<20, _>::new(subject, scenarios, guide).run(scenarios.len()),
        21..=MAX_SCENARIOS => {
            Engine::<MAX_SCENARIOS, _>::new(subject, scenarios, guide).run(scenarios.len())
        }
        _ => panic!("too many scenarios"),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Reading,
    Entering,
    Waiting,
    /// It waits beyond its recorded end, for a partner whose clock may be off.
    Overdue,
}

struct Runner<const N: usize> {
    clock_ns: [f64; N],
    /// Until when its link is taken.
    link_ns: [f64; N],
    stage: Stage,
    /// Polls in vain that the clock does not hold yet.
    polled_ns: u64,
    skips_meeting: bool,
    /// When a partner came back to MPI and let its message move: as recorded, and by lane.
    served: Option<Box<(u64, [f64; N])>>,
    /// Tells its place in the queue from those that it has left.
    ticket: u32,
}

/// A recorded time, and whether the turn comes after the others of that time.
type Turn = (u64, bool);

struct Engine<'a, 'b, const N: usize, G> {
    program: Program<'a, Ends, Gathering<N>>,
    guide: &'b mut G,
    lanes: Lanes<N>,
    /// If some lane is boosted.
    savings: Option<Savings<'a>>,
    runners: Vec<Runner<N>>,
    /// By message: when it leaves its sender, and when its receive is posted.
    times_ns: Vec<[[f64; N]; 2]>,
    queue: BinaryHeap<Reverse<(Turn, Rank, u32)>>,
    patience_ns: u64,
}

#[inline(always)]
fn each<const N: usize>(times_ns: &mut [f64; N], new: impl Fn(usize, f64) -> f64) {
    for (lane, time_ns) in times_ns.iter_mut().enumerate() {
        *time_ns = new(lane, *time_ns);
    }
}

/// One instruction, where `f64::max` takes several to mind NaNs.
#[inline(always)]
fn later(one_ns: f64, other_ns: f64) -> f64 {
    if one_ns > other_ns { one_ns } else { other_ns }
}

impl<'a, 'b, const N: usize, G: Guide> Engine<'a, 'b, N, G> {
    fn new(subject: Subject<'a>, scenarios: &[Scenario], guide: &'b mut G) -> Self {
        let program = Program::new(subject, None, guide);
        let ranks = (0..program.lines.len() as u32).map(Rank);
        let runner = |rank| Runner {
            clock_ns: [program.first_ns(rank) as f64; N],
            link_ns: [NEVER; N],
            stage: Stage::Reading,
            polled_ns: 0,
            skips_meeting: false,
            served: None,
            ticket: 0,
        };
        let unknown_clocks_ns = 10_000_000_000;
        let error_ns = subject.trace.clock_error_ns().unwrap_or(unknown_clocks_ns);
        Self {
            runners: ranks.clone().map(runner).collect(),
            queue: ranks.map(|rank| Reverse(((0, false), rank, 0))).collect(),
            program,
            guide,
            lanes: Lanes::new(scenarios),
            savings: scenarios.iter().find(|it| it.boosts).and_then(|_| Savings::of(subject.trace)),
            times_ns: Vec::new(),
            patience_ns: error_ns.saturating_mul(4).saturating_add(100_000),
        }
    }

    fn run(mut self, scenarios: usize) -> Outcome {
        while let Some(Reverse((_, rank, ticket))) = self.queue.pop() {
            if ticket == self.runners[rank.index()].ticket
                && let Some(turn) = self.take_turn(rank)
            {
                self.enqueue(rank, turn);
            }
        }
        self.program.finish(scenarios, |rank| &self.runners[rank.index()].clock_ns)
    }

    fn enqueue(&mut self, rank: Rank, turn: Turn) {
        let ticket = &mut self.runners[rank.index()].ticket;
        *ticket = ticket.wrapping_add(1);
        self.queue.push(Reverse((turn, rank, *ticket)));
    }

    /// Whether some other rank comes before this turn.
    #[inline(always)]
    fn is_early(&self, turn: Turn) -> bool {
        self.queue.peek().is_some_and(|first| first.0.0 < turn)
    }

    #[cold]
    fn wake(&mut self, rank: Rank) {
        if self.runners[rank.index()].stage == Stage::Overdue {
            self.runners[rank.index()].stage = Stage::Waiting;
            self.enqueue(rank, (self.program.lines[rank.index()].step.end_ns, false));
        }
    }

    /// Gives its next turn, or `None` after its last step.
    fn take_turn(&mut self, rank: Rank) -> Option<Turn> {
        for steps in 0.. {
            if self.runners[rank.index()].stage == Stage::Reading {
                let turn = (self.program.lines[rank.index()].step.end_ns, false);
                if steps >= STEPS_PER_TURN && self.is_early(turn) {
                    return Some(turn);
                }
                if !self.program.advance(rank, self.guide) {
                    break;
                }
                self.begin(rank);
                if self.program.lines[rank.index()].step.starts.len()
                    + self.program.lines[rank.index()].step.waits.len()
                    == 0
                {
                    self.end_alone(rank);
                    continue;
                }
                self.runners[rank.index()].stage = Stage::Entering;
            }
            let step = &self.program.lines[rank.index()].step;
            if self.runners[rank.index()].stage == Stage::Entering {
                if self.enters_in_order(rank) && self.is_early((step.start_ns, false)) {
                    return Some((step.start_ns, false));
                }
                self.enter(rank);
                self.runners[rank.index()].stage = Stage::Waiting;
            }
            if let Some(turn) = self.turn_to_end(rank) {
                return Some(turn);
            }
            self.end(rank);
            self.runners[rank.index()].stage = Stage::Reading;
        }
        None
    }

    /// Computes, and sends and posts what the call starts.
    #[inline(always)]
    fn begin(&mut self, rank: Rank) {
        let (runner, line) = (&mut self.runners[rank.index()], &self.program.lines[rank.index()]);
        let (step, lanes) = (&line.step, &self.lanes);
        let mut work_ns = [step.work_ns as f64; N];
        runner.skips_meeting = self.guide.edit(rank, line.call(), &mut work_ns);
        let kept_ns = step.kept_ns as f64;
        each(&mut runner.clock_ns, |lane, clock_ns| clock_ns + work_ns[lane] + kept_ns);
        self.guide.worked(rank, &work_ns, &runner.clock_ns);
        if runner.polled_ns > 0
            && !step.completes()
            && (step.class != Class::Mark || line.call().count == 0)
        {
            let polled_ns = std::mem::take(&mut runner.polled_ns) as f64;
            let share = lanes.share_of(Class::Completion, 0);
            each(&mut runner.clock_ns, |lane, clock_ns| clock_ns + polled_ns * share[lane]);
        }

        if self.times_ns.len() < self.program.messages.room() {
            self.times_ns.resize(self.program.messages.room(), [[0.0; N]; 2]);
        }
        for index in 0..step.starts.len() {
            let (runner, step) =
                (&mut self.runners[rank.index()], &self.program.lines[rank.index()].step);
            let &(ref start, at_ns) = &step.starts[index];
            let offset_ns = at_ns as f64 - step.start_ns as f64 + runner.polled_ns as f64;
            match *start {
                Start::Send(id) => {
                    let message = &self.program.messages[id];
                    let is_local = message.to == rank;
                    let size =
                        message.sending.filter(|_| !is_local).map_or(0, |it| it.size_bytes) as f64;
                    let (sent_ns, byte_ns) =
                        (&mut self.times_ns[id.index()][0], &self.lanes.byte_ns);
                    // Another thread's send may lie ahead of the main thread's next.
                    if offset_ns == 0.0 {
                        each(&mut runner.link_ns, |lane, link_ns| {
                            later(link_ns, runner.clock_ns[lane]) + size * byte_ns[lane]
                        });
                        *sent_ns = runner.link_ns;
                    } else {
                        each(sent_ns, |lane, _| {
                            runner.clock_ns[lane] + offset_ns + size * byte_ns[lane]
                        });
                    }
                    if message.state.is_receive_overdue {
                        self.wake(message.to);
                    }
                }
                Start::Post(id) => {
                    each(&mut self.times_ns[id.index()][1], |lane, _| {
                        runner.clock_ns[lane] + offset_ns
                    });
                }
                Start::Enter(..) | Start::OneSided(..) => {}
            }
        }
    }

    /// Ends a call that has no partners.
    #[inline(always)]
    fn end_alone(&mut self, rank: Rank) {
        let (runner, line) = (&mut self.runners[rank.index()], &self.program.lines[rank.index()]);
        let (step, start_ns) = (&line.step, runner.clock_ns);
        if step.only_polls() {
            runner.polled_ns = runner.polled_ns.saturating_add(step.busy_ns);
        } else if !line.call().detail.is_whole() {
            let mut busy_ns = [step.busy_ns as f64; N];
            self.guide.edit_unpaired(rank, line.call(), &start_ns, &mut busy_ns);
            each(&mut runner.clock_ns, |lane, clock_ns| clock_ns + busy_ns[lane]);
        } else if step.busy_ns > 0 {
            let (share, busy_ns) = (self.lanes.share_of(step.class, 0), step.busy_ns as f64);
            each(&mut runner.clock_ns, |lane, clock_ns| clock_ns + busy_ns * share[lane]);
        }
        self.guide.passed(rank, line.passage(&start_ns, &runner.clock_ns));
    }

    /// The turn that a rank must wait for before it can end its call.
    #[inline(always)]
    fn turn_to_end(&mut self, rank: Rank) -> Option<Turn> {
        let step = &self.program.lines[rank.index()].step;
        if step.waits.is_empty() {
            return None;
        }
        let (end_ns, (missing, may_need_more)) = (step.end_ns, self.still_needs(rank));
        let turn = (end_ns, missing.is_none());
        if (missing.is_some() || may_need_more) && self.is_early(turn) {
            return Some(turn);
        }
        let (missing, runner) = (missing?, &mut self.runners[rank.index()]);
        if std::mem::replace(&mut runner.stage, Stage::Overdue) == Stage::Overdue {
            self.program.give_up(rank, missing);
            return None;
        }
        match missing {
            Wait::Met(seat) => self.program.meetings[seat.meeting].state.overdue.push(rank),
            Wait::Received(id) | Wait::Probed(id) | Wait::Sent(id) => {
                self.program.messages[id].state.is_receive_overdue = true;
            }
        }
        Some((end_ns.saturating_add(self.patience_ns), true))
    }
}
