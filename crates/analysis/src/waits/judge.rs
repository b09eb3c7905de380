//! Turns events into delays, and those into waits and the critical path.

use std::collections::hash_map::Entry;
use std::ops::Range;

use rankle_trace::Rank;
use rustc_hash::FxHashMap;

use super::blame::Blame;
use super::meetings::Meetings;
use super::path::{Path, Paths};
use super::queue::Queue;
use super::{Event, Moment, Receiver};
use crate::figures::{WaitMatrix, Waits};
use crate::scaled::Weights;
use crate::steps::Subject;

/// A non-blocking send, whose end and whose receive can be seen in either order.
enum OpenSend {
    Started,
    Ended(Moment),
    Received(Receiver),
}

pub(crate) struct Judge<'a> {
    subject: Subject<'a>,
    kept: &'a Weights,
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
    /// The most by which a rank seems to leave a collective before all have come.
    pub early_exit_ns: u64,
}

impl<'a> Judge<'a> {
    pub(super) fn new(subject: Subject<'a>, kept: &'a Weights) -> Self {
        let ranks = subject.trace.processes().len();
        Self {
            subject,
            kept,
            open_sends: (0..ranks).map(|_| FxHashMap::default()).collect(),
            meetings: Meetings::new(subject.trace),
            queue: Queue::new(ranks),
            blame: Blame::new(ranks),
            paths: Paths::new(subject),
        }
    }

    /// With these events, all ranks have been read up to `level_ns`.
    pub(super) fn hear(&mut self, (events, level_ns): (Vec<Event>, u64)) {
        for event in events {
            match event {
                Event::Delayed(delay) => self.queue.add(Some(delay)),
                Event::SendStarted(rank, request) => {
                    self.open_sends[rank.index()].insert(request, OpenSend::Started);
                }
                Event::SendReceived(rank, request, receiver) => {
                    self.receive(rank, request, receiver)
                }
                Event::RequestEnded(rank, request, call) => self.end_request(rank, request, call),
                Event::Met(entry, call) => self.meetings.meet(&entry, call, &mut self.queue),
                Event::MeetingStarted(entry, request) => self.meetings.start(&entry, request),
            }
        }
        if self.queue.is_due() {
            self.settle(level_ns);
        }
    }

    fn receive(&mut self, sender: Rank, request: u64, receiver: Option<Receiver>) {
        let open_sends = &mut self.open_sends[sender.index()];
        match (open_sends.remove(&request), receiver) {
            (Some(OpenSend::Ended(call)), Some(receiver)) => {
                self.queue.add(receiver.delay(sender, call));
            }
            (Some(OpenSend::Started), Some(receiver)) => {
                open_sends.insert(request, OpenSend::Received(receiver));
            }
            _ => {}
        }
    }

    fn end_request(&mut self, rank: Rank, request: u64, call: Moment) {
        let Entry::Occupied(mut send) = self.open_sends[rank.index()].entry(request) else {
            return self.meetings.end_request(rank, request, call, &mut self.queue);
        };
        if let OpenSend::Received(receiver) = send.insert(OpenSend::Ended(call)) {
            send.remove();
            self.queue.add(receiver.delay(rank, call));
        }
    }

    fn settle(&mut self, level_ns: u64) {
        let spans = &self.subject.spans.by_rank;
        self.queue.release(level_ns, |delay| {
            let span = &spans[delay.waiter.index()];
            let weight = self.kept.of_wait(delay.waiter, delay.code, delay.end_ns);
            if self.blame.charge(delay, span, weight) && delay.cause.at_ns <= span.end {
                self.paths.hand_over(delay.cause, delay.waiter);
            }
        });
    }

    /// `spans` are those of the pass, ended with their ranks.
    pub fn finish(mut self, spans: &[Range<u64>]) -> Outcome {
        self.meetings.finish(&mut self.queue);
        self.settle(u64::MAX);
        let (waits, matrix) = self.blame.figures(self.subject);
        let Meetings { lacks_neighbours, early_exit_ns, .. } = self.meetings;
        Outcome { waits, matrix, path: self.paths.finish(spans), lacks_neighbours, early_exit_ns }
    }
}
