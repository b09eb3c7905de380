//! Follows the calls and messages, and passes on what may bear on a wait.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, Scope, ScopedJoinHandle};

use rankle_trace::{ActionKind, Call, Lacks, Message, Process, Rank};

use super::judge::{Batch, Judge};
use super::sends::Sends;
use super::{Arrival, Delay, Entry, Event, Moment, Receiver};
use crate::codes::{CodeId, Needs, Role};
use crate::crew::Crew;
use crate::figures::WaitKind;
use crate::rounds::Owners;
use crate::scaled::Weights;
use crate::steps::{BurstClock, Subject};
use crate::workers::finish;

/// A burst under this part of the one before is only the packing between two calls.
const MINOR_BURST_RATIO: u64 = 16;
/// A receiver that comes back to MPI sooner than this has held no transfer up.
const AWAY_NS: u64 = 100_000;
const BATCH_EVENTS: usize = 2048;
/// The judge sorts at the end of a round, and these bridge that time. A crew's batches are whole rounds.
const BATCHES_AHEAD: usize = 256;
const ROUNDS_AHEAD: usize = 1;

enum JudgeAt<'scope, 'a> {
    Thread(SyncSender<Batch>, ScopedJoinHandle<'scope, Judge<'a>>),
    /// No thread could be started.
    Here(Box<Judge<'a>>),
    Elsewhere,
}

impl<'scope, 'a: 'scope> JudgeAt<'scope, 'a> {
    fn start(
        (subject, kept): (Subject<'a>, &'a Weights),
        crew: Crew,
        scope: &'scope Scope<'scope, '_>,
    ) -> Self {
        if !crew.is_first() {
            return Self::Elsewhere;
        }
        let (sender, batches) =
            sync_channel(if crew.size == 1 { BATCHES_AHEAD } else { ROUNDS_AHEAD * crew.size });
        let started = thread::Builder::new().spawn_scoped(scope, move || {
            let mut judge = Judge::new(subject, kept);
            batches.into_iter().for_each(|batch| judge.hear(batch));
            judge
        });
        match started {
            Ok(thread) => Self::Thread(sender, thread),
            Err(_) => Self::Here(Box::new(Judge::new(subject, kept))),
        }
    }

    fn tell(&mut self, batch: Batch) {
        match self {
            // If the judge has panicked, `finish` passes that on.
            Self::Thread(sender, _) => drop(sender.send(batch)),
            Self::Here(judge) => judge.hear(batch),
            Self::Elsewhere => {}
        }
    }
}

/// What a member of a larger crew holds until the round ends.
struct Outbox {
    owners: Owners,
    sends: Sends,
    /// By member, the receives of its ranks' sends.
    for_senders: Vec<Vec<Event>>,
    for_judge: Vec<Event>,
}

pub(crate) struct Watch<'scope, 'a> {
    subject: Subject<'a>,
    threads: Vec<MainThread>,
    events: Vec<Event>,
    /// Whether the trace tells when receives complete, and when they are posted.
    tells_arrivals: bool,
    tells_requests: bool,
    judge: JudgeAt<'scope, 'a>,
    crew: Crew<'scope>,
    outbox: Option<Outbox>,
}

impl<'scope, 'a: 'scope> Watch<'scope, 'a> {
    pub fn new(
        (subject, kept): (Subject<'a>, &'a Weights),
        crew: Crew<'scope>,
        scope: &'scope Scope<'scope, '_>,
    ) -> Self {
        let (judge, ranks) =
            (JudgeAt::start((subject, kept), crew, scope), subject.trace.processes().len());
        let outbox = (crew.size > 1).then(|| Outbox {
            owners: Owners::new(crew, ranks),
            sends: Sends::new(ranks),
            for_senders: Vec::from_iter((0..crew.size).map(|_| Vec::new())),
            for_judge: Vec::new(),
        });
        let thread = |process: &Option<Process>| MainThread {
            clock: BurstClock::starting_at(process.as_ref().map_or(0, |it| it.init_end_ns)),
            ..MainThread::default()
        };
        let threads = subject.trace.processes().iter().map(thread).collect();
        let Lacks { arrivals, requests, .. } = subject.trace.lacks();
        let (tells_arrivals, tells_requests) = (!arrivals, !requests);
        Self {
            subject,
            threads,
            events: Vec::new(),
            tells_arrivals,
            tells_requests,
            judge,
            crew,
            outbox,
        }
    }

    /// Takes a rank's next call, before its messages.
    #[inline]
    pub fn observe(&mut self, rank: Rank, call: &Call) -> Moment {
        if self.events.len() >= BATCH_EVENTS {
            self.pass_on();
        }
        let meaning = self.subject.codes.of(call.site);
        let (code, end_ns) = (meaning.code, call.end_ns);
        let moment = match call.thread {
            0 => self.threads[rank.index()].pass(call, meaning.role, code),
            _ => Moment { from_ns: end_ns, end_ns, code, busy_with: code },
        };
        for action in &call.actions {
            self.events.push(match (action.kind, action.request, action.comm) {
                (ActionKind::Send, Some(request), _) => Event::SendStarted(rank, request),
                (ActionKind::Complete | ActionKind::Cancel, Some(request), _) => {
                    Event::RequestEnded(rank, request, moment)
                }
                (ActionKind::Collective, request, Some(comm)) => {
                    let needs =
                        if let Role::Collective(it) = meaning.role { it } else { Needs::Unknown };
                    let arrival =
                        Arrival { rank, at_ns: call.start_ns, busy_with: moment.busy_with };
                    let entry = Entry { comm, needs, root: action.peer.rank(), arrival };
                    match request {
                        Some(request) => Event::MeetingStarted(entry, request),
                        None => Event::Met(entry, moment),
                    }
                }
                _ => continue,
            });
        }
        moment
    }

    #[inline]
    pub fn add_message(&mut self, message: &Message<Moment>) {
        let (Some(from), Some(send)) = (message.from, &message.send) else { return };
        let mut receiver = None;
        if let (Some(rank), Some(receive)) = (message.to, &message.receive) {
            let sender =
                Arrival { rank: from, at_ns: send.start_ns, busy_with: send.note.busy_with };
            if receive.end_ns.is_some() && self.tells_arrivals {
                self.add(Delay::certain(WaitKind::LateSender, rank, receive.end_note, sender));
            }
            let posted = Arrival {
                rank,
                at_ns: receive.posted_ns,
                busy_with: receive.posted_note.busy_with,
            };
            let Moment { from_ns, busy_with, .. } = receive.end_note;
            let was_away = from_ns > posted.at_ns.max(send.start_ns).saturating_add(AWAY_NS);
            let back = was_away.then_some(Arrival { rank, at_ns: from_ns, busy_with });
            let is_late = posted.at_ns > send.start_ns || was_away;
            receiver = (is_late && self.tells_requests).then_some(Receiver { posted, back });
        }
        match send.request {
            Some(request) => self.events.push(Event::SendReceived(from, request, receiver)),
            None => self.add(receiver.and_then(|it| it.delay(from, send.note))),
        }
    }

    #[inline]
    fn add(&mut self, delay: Option<Delay>) {
        if let Some(delay) = delay {
            self.events.push(Event::Delayed(delay));
        }
    }

    fn pass_on(&mut self) {
        let Some(Outbox { owners, sends, for_senders, for_judge }) = &mut self.outbox else {
            let events = std::mem::replace(&mut self.events, Vec::with_capacity(BATCH_EVENTS + 64));
            return self.judge.tell((events, None));
        };
        for event in self.events.drain(..) {
            match event {
                Event::SendReceived(from, ..) if !owners.own.contains(&from.0) => {
                    for_senders[owners.of(from)].push(event)
                }
                _ => for_judge.extend(sends.sift(event)),
            }
        }
    }

    /// As [`Listener::end_round`](crate::tally::Listener::end_round).
    pub fn end_round(&mut self, level_ns: Option<u64>) {
        self.pass_on();
        let empty = || Vec::from_iter((0..self.crew.size).map(|_| Vec::new()));
        let mut heard = empty();
        if let Some(Outbox { sends, for_senders, for_judge, .. }) = &mut self.outbox {
            let received = self.crew.swap(std::mem::replace(for_senders, empty()));
            for_judge.extend(received.into_iter().flatten().filter_map(|event| sends.sift(event)));
            heard[0] = std::mem::take(for_judge);
            heard = self.crew.swap(heard);
        }
        let last = heard.pop().unwrap_or_default();
        heard.into_iter().for_each(|events| self.judge.tell((events, None)));
        self.judge.tell((last, level_ns));
    }

    /// The first member has the judge.
    pub fn finish(self) -> Option<Judge<'a>> {
        match self.judge {
            JudgeAt::Thread(sender, thread) => {
                drop(sender);
                Some(finish(thread))
            }
            JudgeAt::Here(judge) => Some(*judge),
            JudgeAt::Elsewhere => None,
        }
    }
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

impl MainThread {
    #[inline]
    fn pass(&mut self, call: &Call, role: Role, code: CodeId) -> Moment {
        self.burst_ns += self.clock.pass(call);
        if !matches!(role, Role::Mark(_) | Role::Idle) {
            let burst_ns = std::mem::take(&mut self.burst_ns);
            let work_ns =
                if role.is_io() { burst_ns.saturating_add(call.busy_ns) } else { burst_ns };
            self.busy_ns = self.busy_ns.saturating_sub(work_ns);
            if work_ns >= self.busy_ns / MINOR_BURST_RATIO {
                (self.busy_with, self.busy_ns) = (code, work_ns);
            }
        }
        // What a call has waited for is known only if all its partners were kept.
        let is_whole = call.detail.is_whole();
        let from_ns =
            if is_whole { call.start_ns.saturating_sub(self.polling_ns) } else { call.end_ns };
        match role {
            _ if !is_whole => self.polling_ns = 0,
            Role::Mark(_) | Role::Idle => {}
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
