//! Turns events into delays, and those into waits and the critical path.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Event;
use super::blame::Blame;
use super::meetings::Meetings;
use super::path::{Path, Paths};
use super::queue::Queue;
use super::sends::Sends;
use crate::figures::{WaitMatrix, Waits};
use crate::scaled::Weights;
use crate::steps::Subject;

/// Events, and at a round's end the time up to which all ranks have been read.
pub(super) type Batch = (Vec<Event>, Option<u64>);

pub(crate) struct Judge<'a> {
    subject: Subject<'a>,
    kept: &'a Weights,
    sends: Sends,
    meetings: Meetings<'a>,
    queue: Queue,
    blame: Blame,
    paths: Paths,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Outcome {
    blame: Blame,
    pub path: Option<Path>,
    /// Whether there were neighbourhood collectives whose neighbours are not known.
    pub lacks_neighbours: bool,
    /// The most by which a rank seems to leave a collective before all have come.
    pub early_exit_ns: u64,
}

impl Outcome {
    pub fn figures(&self, subject: Subject) -> (Waits, WaitMatrix) {
        self.blame.figures(subject)
    }
}

impl<'a> Judge<'a> {
    pub(super) fn new(subject: Subject<'a>, kept: &'a Weights) -> Self {
        let ranks = subject.trace.processes().len();
        Self {
            subject,
            kept,
            sends: Sends::new(ranks),
            meetings: Meetings::new(subject.trace),
            queue: Queue::new(ranks),
            blame: Blame::new(ranks),
            paths: Paths::new(subject),
        }
    }

    pub(super) fn hear(&mut self, (events, level_ns): Batch) {
        for event in events {
            match self.sends.sift(event) {
                Some(Event::Delayed(delay)) => self.queue.add(Some(delay)),
                Some(Event::RequestEnded(rank, request, call)) => {
                    self.meetings.end_request(rank, request, call, &mut self.queue)
                }
                Some(Event::Met(entry, call)) => self.meetings.meet(&entry, call, &mut self.queue),
                Some(Event::MeetingStarted(entry, request)) => self.meetings.start(&entry, request),
                _ => {}
            }
        }
        if let Some(level_ns) = level_ns.filter(|_| self.queue.is_due()) {
            self.settle(level_ns);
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
        for (rank, code, [_, time_ns]) in self.kept.unsampled_ns() {
            self.blame.charge_unsampled(self.subject, (rank, code), time_ns);
        }
        let Meetings { lacks_neighbours, early_exit_ns, .. } = self.meetings;
        Outcome {
            blame: self.blame,
            path: self.paths.finish(spans),
            lacks_neighbours,
            early_exit_ns,
        }
    }
}
