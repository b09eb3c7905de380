//! Each rank as a row of steps: some computation, what a call starts, and what it waits for.
//!
//! Only the main thread waits. What other threads start is added to its steps, at their own times.

mod actions;
mod meetings;
mod messages;
mod script;
mod table;

use rankle_trace::{BurstClock, Call, Process, Rank, SiteId, part_within};

use crate::meaning::{Class, Meanings};
use crate::overlap::{Overlap, Overlapped};
use crate::{Guide, Lack, Outcome, Passage, Subject, Trouble, Troubles};
use actions::{Request, Translator};
pub(crate) use meetings::{Meeting, Meetings, Seat};
pub(crate) use messages::{Channel, MessageId, Messages, Sending};
use script::{Script, Source};
use table::Table;

// With a whole word for each kind, it is read back as it was stored, which does not stall.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Start {
    Send(MessageId),
    Post(MessageId),
    /// With the member's size.
    Enter(Seat, u64),
    OneSided(Rank, u64),
}

#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum Wait {
    Sent(MessageId),
    Received(MessageId),
    Probed(MessageId),
    Met(Seat),
}

#[derive(Default)]
pub(crate) struct Step {
    pub class: Class,
    pub site: SiteId,
    pub start_ns: u64,
    pub end_ns: u64,
    pub busy_ns: u64,
    /// The computation before it, within the span.
    pub work_ns: u64,
    /// The same outside the span.
    pub kept_ns: u64,
    /// Each with its time in the recording.
    pub starts: Vec<(Start, u64)>,
    pub waits: Vec<Wait>,
    /// What ends here without being waited for.
    dropped: Vec<Wait>,
}

impl Step {
    /// Whether it polls in vain. That is waiting if the next call completes something.
    #[inline]
    pub fn only_polls(&self) -> bool {
        self.completes() && self.waits.is_empty() && self.starts.is_empty()
    }

    #[inline]
    pub fn completes(&self) -> bool {
        matches!(self.class, Class::Completion | Class::Probe)
    }
}

pub(crate) struct Line<'a> {
    pub step: Step,
    script: Script<'a>,
    bursts: BurstClock,
    requests: Table<u64, Request>,
    /// Receives that a probe has found, and that are not posted yet.
    probed: Vec<MessageId>,
    is_done: bool,
}

impl Line<'_> {
    #[inline]
    pub fn call(&self) -> &Call {
        self.script.call()
    }

    #[inline]
    pub fn passage<'b>(&'b self, start_ns: &'b [f64], end_ns: &'b [f64]) -> Passage<'b> {
        Passage { call: self.call(), others: self.script.others(), start_ns, end_ns }
    }
}

/// `M` and `G` are what an engine keeps with each message and each meeting.
pub(crate) struct Program<'a, M, G> {
    pub subject: Subject<'a>,
    pub lines: Vec<Line<'a>>,
    pub messages: Messages<M>,
    pub meetings: Meetings<'a, G>,
    troubles: Troubles,
    meanings: Meanings,
    reads_to_the_end: bool,
    /// Whether the spans hold all of every rank's `MPI_Finalize`.
    meets_at_the_end: bool,
    steps: u64,
}

impl<'a, M: Default, G: Default> Program<'a, M, G> {
    pub fn new(subject: Subject<'a>, overlap: Option<Overlap<'a>>, guide: &impl Guide) -> Self {
        let trace = subject.trace;
        let line = |(rank, process): (Rank, &Option<Process>)| {
            let process = process.as_ref();
            let cursor = match process {
                Some(_) => trace.calls(rank).among_all_ranks(),
                None => trace.calls_of_thread(rank, u32::MAX),
            };
            let source = match overlap.zip(process) {
                Some((overlap, process)) => {
                    Source::Overlapped(Box::new(Overlapped::new(trace, process, cursor, overlap)))
                }
                None => Source::Plain(cursor),
            };
            Line {
                step: Step::default(),
                script: Script::new(source, trace.threads(rank) > 1),
                bursts: BurstClock::starting_at(process.map_or(0, |it| it.first_ns)),
                requests: Table::default(),
                probed: Vec::new(),
                is_done: process.is_none(),
            }
        };
        Self {
            subject,
            lines: (0..).map(Rank).zip(trace.processes()).map(line).collect(),
            messages: Messages::new(trace.processes().len()),
            meetings: Meetings::new(trace),
            troubles: Troubles::default(),
            meanings: Meanings::new(trace),
            reads_to_the_end: guide.follows_to_the_end(),
            meets_at_the_end: subject.spans.iter().all(|span| span.end == u64::MAX),
            steps: 0,
        }
    }

    /// Where a rank's clock stands before its first step.
    pub fn first_ns(&self, rank: Rank) -> u64 {
        self.subject.trace.processes()[rank.index()].as_ref().map_or(0, |it| it.first_ns)
    }

    /// The end of a rank's span, as far as its calls have been read.
    fn span_end_ns(&self, rank: Rank) -> u64 {
        let last_ns = self.subject.trace.processes()[rank.index()].as_ref().map(|it| it.last_ns);
        let reached_ns = self.lines[rank.index()].bursts.reached_ns;
        self.subject.spans[rank.index()].end.min(reached_ns.max(last_ns.unwrap_or(0)))
    }

    /// Ends a rank's step and reads its next, if it has one.
    #[inline(always)]
    pub fn advance(&mut self, rank: Rank, guide: &mut impl Guide) -> bool {
        let step = &mut self.lines[rank.index()].step;
        for wait in step.waits.iter().chain(&step.dropped) {
            match *wait {
                Wait::Sent(message) | Wait::Received(message) => self.messages.release(message),
                Wait::Met(seat) => self.meetings.release(seat.meeting),
                Wait::Probed(_) => {}
            }
        }
        step.starts.clear();
        step.waits.clear();
        step.dropped.clear();
        self.steps += 1;
        if self.steps.is_multiple_of(1 << 18) {
            self.tell_progress(rank, guide);
        }

        let (line, span) = (&mut self.lines[rank.index()], &self.subject.spans[rank.index()]);
        if line.is_done {
            return false;
        }
        if !line.script.advance() {
            self.add_last_burst(rank);
        }
        let line = &mut self.lines[rank.index()];
        let (call, step) = (line.script.call(), &mut line.step);
        let burst_time = call.burst_time(line.bursts.reached_ns);
        let burst_ns = line.bursts.pass(call);
        step.work_ns = part_within(burst_ns, &burst_time, span);
        step.kept_ns = burst_ns - step.work_ns;
        (step.site, step.start_ns, step.end_ns) = (call.site, call.start_ns, call.end_ns);
        step.busy_ns = call.busy_ns;
        step.class = if call.count == 0 { Class::Mark } else { self.meanings.class(call.site) };
        let is_inside =
            span.start <= call.start_ns && call.end_ns <= span.end && call.detail.is_whole();
        let is_after = call.time().start > span.end;
        line.is_done |= is_after && !self.reads_to_the_end;
        if !is_after {
            let Self { messages, meetings, troubles, meanings, .. } = self;
            let trace = self.subject.trace;
            Translator { trace, rank, line, messages, meetings, troubles, meanings }
                .translate(self.meets_at_the_end);
        }
        if !is_inside {
            let step = &mut self.lines[rank.index()].step;
            step.class = Class::Kept;
            step.dropped.append(&mut step.waits);
        }
        true
    }

    #[cold]
    fn add_last_burst(&mut self, rank: Rank) {
        let end_ns = self.span_end_ns(rank);
        let line = &mut self.lines[rank.index()];
        let end_ns = end_ns.max(line.bursts.reached_ns);
        line.script.end_with(Call { start_ns: end_ns, end_ns, ..Call::default() });
        line.is_done = true;
    }

    #[cold]
    fn tell_progress(&self, rank: Rank, guide: &mut impl Guide) {
        let last_ns = self.subject.trace.processes()[rank.index()].as_ref().map(|it| it.last_ns);
        let reached_ns = self.lines[rank.index()].bursts.reached_ns;
        guide.progress((reached_ns as f64 / last_ns.unwrap_or(0).max(1) as f64).min(1.0));
    }

    /// Lets a rank's step keep its recorded time, for want of what it waits for.
    #[cold]
    pub fn give_up(&mut self, rank: Rank, missed: Wait) {
        let lack = match missed {
            Wait::Received(message) | Wait::Probed(message) => {
                self.messages.withdraw(message);
                Lack::Send(Some(self.messages[message].channel.from))
            }
            Wait::Sent(message) => Lack::Receive(Some(self.messages[message].to)),
            Wait::Met(_) => Lack::Members,
        };
        let step = &mut self.lines[rank.index()].step;
        self.troubles
            .add(Trouble { rank, site: step.site, at_ns: step.start_ns, lack }, step.busy_ns);
        step.class = Class::Kept;
        step.dropped.append(&mut step.waits);
    }

    /// `clocks_ns` gives where a rank's clock has ended, by scenario.
    pub fn finish<'b>(
        mut self,
        scenarios: usize,
        clocks_ns: impl Fn(Rank) -> &'b [f64],
    ) -> Outcome {
        let Subject { trace, spans, counts_from_own_starts } = self.subject;
        let used = trace.recorded().map(|(rank, _)| rank);
        let used =
            Vec::from_iter(used.filter(|&it| spans[it.index()].start < self.span_end_ns(it)));
        let first_ns = used.iter().map(|rank| spans[rank.index()].start).min().unwrap_or(0);
        let (mut measured_ns, mut predicted_ns) = (0.0_f64, vec![0.0_f64; scenarios]);
        for &rank in &used {
            let from_ns = if counts_from_own_starts { spans[rank.index()].start } else { first_ns };
            let time = from_ns..self.span_end_ns(rank);
            let length_ns =
                (time.end - time.start).saturating_sub(trace.paused_ns(rank, &time)) as f64;
            measured_ns = measured_ns.max(length_ns);
            // What follows the span has kept its length.
            let reached_ns = self.lines[rank.index()].bursts.reached_ns as f64;
            for (longest_ns, clock_ns) in predicted_ns.iter_mut().zip(clocks_ns(rank)) {
                *longest_ns = longest_ns.max(length_ns + (clock_ns - reached_ns));
            }
        }
        for (_, message) in self.messages.in_flight() {
            let to = message.to.index();
            let is_whole = trace.processes()[to].as_ref().is_some_and(|it| {
                it.ending == rankle_trace::Ending::Finished && it.work_end_ns <= spans[to].end
            });
            let is_unreceived = is_whole && message.posted_ns.is_none() && message.channel.tag >= 0;
            if let Some(Sending { site, at_ns, .. }) = message.sending.filter(|_| is_unreceived) {
                let lack = Lack::Receive(Some(message.to));
                self.troubles.add(Trouble { rank: message.channel.from, site, at_ns, lack }, 0);
            }
        }
        let gaps = self.lines.iter().flat_map(|line| line.script.gaps()).copied().collect();
        Outcome { measured_ns, predicted_ns, troubles: self.troubles, gaps }
    }
}
