//! Wait states, their causes, and the critical path, in the pass that matches messages.
//!
//! Messages and `meetings` give [`Delay`]s, in any order. `queue` puts them in the order of time
//! and keeps the one that ends each wait. `blame` then charges each to its cause, and `path`
//! extends the waiting rank's critical path.

mod blame;
mod meetings;
mod path;
mod queue;

use std::collections::hash_map::Entry;

use rankle_trace::{ActionKind, Call, Message, Rank};
use rustc_hash::FxHashMap;

pub(crate) use path::{Path, Segment};

use crate::codes::{CodeId, Role};
use crate::figures::{WaitKind, WaitMatrix, Waits};
use crate::steps::{BurstClock, Subject};
use blame::Blame;
use meetings::Meetings;
use path::Paths;
use queue::Queue;

/// A burst under this part of the one before is only the packing between two calls.
const MINOR_BURST_RATIO: u64 = 16;

/// A call, as one that may wait and as one that others may wait for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moment {
    /// Its start, brought forward by the polls or the probe just before it. On other threads than
    /// the main one it is its end, since their waits are not counted.
    from_ns: u64,
    end_ns: u64,
    code: CodeId,
    /// What its rank was busy with before it.
    busy_with: CodeId,
}

/// A rank that others may wait for, and when it comes.
#[derive(Clone, Copy)]
struct Arrival {
    rank: Rank,
    at_ns: u64,
    busy_with: CodeId,
}

/// A call could not end before another rank came.
#[derive(Clone, Copy)]
struct Delay {
    kind: WaitKind,
    waiter: Rank,
    code: CodeId,
    from_ns: u64,
    end_ns: u64,
    cause: Arrival,
}

#[derive(Clone, Copy, Default)]
struct MainThread {
    clock: BurstClock,
    polling_ns: u64,
    busy_with: CodeId,
    /// How much that was. It fades with later computation, and with each call that may wait.
    busy_ns: u64,
    burst_ns: u64,
}

/// A non-blocking send, whose end and whose receive can be seen in either order.
enum OpenSend {
    Started,
    Ended(Moment),
    Received(Arrival),
}

pub(crate) struct WaitTally<'a> {
    subject: Subject<'a>,
    threads: Vec<MainThread>,
    open_sends: Vec<FxHashMap<u64, OpenSend>>,
    meetings: Meetings<'a>,
    queue: Queue,
    blame: Blame,
    paths: Paths,
}

pub(crate) struct Outcome {
    pub waits: Waits,
    pub matrix: WaitMatrix,
    pub path: Option<Path>,
    /// Whether there were neighbourhood collectives whose neighbours are not known.
    pub lacks_neighbours: bool,
}

impl<'a> WaitTally<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        let thread = |process: &Option<rankle_trace::Process>| MainThread {
            clock: BurstClock::starting_at(process.as_ref().map_or(0, |it| it.init_end_ns)),
            ..MainThread::default()
        };
        let processes = subject.trace.processes();
        Self {
            subject,
            threads: processes.iter().map(thread).collect(),
            open_sends: processes.iter().map(|_| FxHashMap::default()).collect(),
            meetings: Meetings::new(subject.trace),
            queue: Queue::new(processes.len()),
            blame: Blame::new(processes.len()),
            paths: Paths::new(subject),
        }
    }

    /// Takes a rank's next call, before its messages.
    #[inline]
    pub fn observe(&mut self, rank: Rank, call: &Call, level_ns: u64) -> Moment {
        if self.queue.is_due() {
            self.settle(level_ns);
        }
        let meaning = self.subject.codes.of(call.site);
        let (code, end_ns) = (meaning.code, call.end_ns);
        let moment = match call.thread {
            0 => self.threads[rank.index()].pass(call, meaning.role, code),
            _ => Moment { from_ns: end_ns, end_ns, code, busy_with: code },
        };
        for action in &call.actions {
            match (action.kind, action.request) {
                (ActionKind::Send, Some(request)) => {
                    self.open_sends[rank.index()].insert(request, OpenSend::Started);
                }
                (ActionKind::Complete | ActionKind::Cancel, Some(request)) => {
                    self.end_request(rank, request, moment);
                }
                (ActionKind::Collective, _) => {
                    let arrival =
                        Arrival { rank, at_ns: call.start_ns, busy_with: moment.busy_with };
                    self.meetings.enter(action, meaning.role, arrival, moment, &mut self.queue);
                }
                _ => {}
            }
        }
        moment
    }

    #[inline]
    fn end_request(&mut self, rank: Rank, request: u64, moment: Moment) {
        let Entry::Occupied(mut send) = self.open_sends[rank.index()].entry(request) else {
            return self.meetings.end_request(rank, request, moment, &mut self.queue);
        };
        if let OpenSend::Received(receiver) = send.insert(OpenSend::Ended(moment)) {
            send.remove();
            self.queue.offer_within(WaitKind::LateReceiver, rank, moment, receiver);
        }
    }

    #[inline]
    pub fn add_message(&mut self, message: &Message<Moment>) {
        let (Some(from), Some(send)) = (message.from, &message.send) else { return };
        let ends = message.to.zip(message.receive.as_ref());
        let receiver = ends.map(|(rank, receive)| {
            if receive.end_ns.is_some() {
                let sender =
                    Arrival { rank: from, at_ns: send.start_ns, busy_with: send.note.busy_with };
                self.queue.offer(WaitKind::LateSender, rank, receive.end_note, sender);
            }
            Arrival { rank, at_ns: receive.posted_ns, busy_with: receive.posted_note.busy_with }
        });
        let receiver = receiver.filter(|receiver| receiver.at_ns > send.start_ns);
        let open_sends = &mut self.open_sends[from.index()];
        let ended = match send.request.map(|request| (request, open_sends.remove(&request))) {
            None => send.note,
            Some((_, Some(OpenSend::Ended(moment)))) => moment,
            Some((request, _)) => {
                return open_sends.extend(receiver.map(|it| (request, OpenSend::Received(it))));
            }
        };
        if let Some(receiver) = receiver {
            self.queue.offer_within(WaitKind::LateReceiver, from, ended, receiver);
        }
    }

    fn settle(&mut self, level_ns: u64) {
        let spans = &self.subject.spans.by_rank;
        self.queue.release(level_ns, |delay| {
            let span = &spans[delay.waiter.index()];
            if self.blame.charge(delay, span) && delay.cause.at_ns <= span.end {
                self.paths.hand_over(delay.cause, delay.waiter);
            }
        });
    }

    /// `spans` are those of the pass, ended with their ranks.
    pub fn finish(mut self, spans: &[std::ops::Range<u64>]) -> Outcome {
        self.meetings.finish(&mut self.queue);
        self.settle(u64::MAX);
        let (waits, matrix) = self.blame.figures(self.subject);
        let lacks_neighbours = self.meetings.lacks_neighbours;
        Outcome { waits, matrix, path: self.paths.finish(spans), lacks_neighbours }
    }
}

impl MainThread {
    #[inline]
    fn pass(&mut self, call: &Call, role: Role, code: CodeId) -> Moment {
        self.burst_ns += self.clock.pass(call);
        if !matches!(role, Role::Mark(_)) {
            let burst_ns = std::mem::take(&mut self.burst_ns);
            let work_ns =
                if role.is_io() { burst_ns.saturating_add(call.busy_ns) } else { burst_ns };
            self.busy_ns = self.busy_ns.saturating_sub(work_ns);
            if work_ns >= self.busy_ns / MINOR_BURST_RATIO {
                (self.busy_with, self.busy_ns) = (code, work_ns);
            }
        }
        let from_ns = call.start_ns.saturating_sub(self.polling_ns);
        match role {
            Role::Mark(_) => {}
            Role::Probe | Role::Completion if role == Role::Probe || call.actions.is_empty() => {
                self.polling_ns = self.polling_ns.saturating_add(call.busy_ns);
            }
            _ => {
                self.polling_ns = 0;
                let only_starts = call.actions.iter().all(|action| action.request.is_some());
                self.busy_ns >>= u32::from(role == Role::Completion || !only_starts);
            }
        }
        Moment { from_ns, end_ns: call.end_ns, code, busy_with: self.busy_with }
    }
}
