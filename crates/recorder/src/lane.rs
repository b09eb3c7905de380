//! One thread's stream of calls. Only that thread uses it, so appending takes no lock.

use std::time::Duration;

use rankle_trace::format::BLOCK_BYTES;
use rankle_trace::format::calls::{Encoder, RawAction, RawCall};
use rankle_trace::format::frame::Effort;
use rankle_trace::format::live::{FileWork, POLL_SITES, Slot};

use crate::recording::Recording;

/// Less than this between two empty polls is the polling loop itself, and so counts as waiting.
const POLLING_GAP: Duration = Duration::from_nanos(200);
/// Merged polls span at most this, which keeps their place in time.
const POLLING_SPAN: Duration = Duration::from_millis(10);
/// A file call that takes this long is not merged with others.
const LONG_FILE_CALL: Duration = Duration::from_micros(100);

/// Compressing a block well takes 0.15 ms, which is too much for one that filled faster than this.
const HURRIED_BLOCK: Duration = Duration::from_millis(10);

pub struct Lane {
    pub recording: &'static Recording,
    stream: usize,
    pub slot: &'static Slot,
    encoder: Encoder,
    /// The runs of empty polls and of short file calls since the last other call, one for each site.
    polls: Vec<RawCall>,
    /// What each of those runs has done to files.
    file_work: [Option<FileWork>; POLL_SITES],
    long_file_call_ticks: u64,
    last_poll_ticks: u64,
    sealed_ticks: u64,
    polling_gap_ticks: u64,
    polling_span_ticks: u64,
    /// Whether a rare, slow step has been taken and has charged its own time.
    pub took_slow_step: bool,
}

impl Lane {
    pub fn new(recording: &'static Recording) -> Option<Self> {
        let (stream, slot) = recording.store.add_stream()?;
        Some(Self {
            recording,
            stream,
            slot,
            encoder: Encoder::default(),
            polls: Vec::with_capacity(POLL_SITES),
            file_work: [None; POLL_SITES],
            long_file_call_ticks: recording.ticks_in(LONG_FILE_CALL),
            last_poll_ticks: 0,
            sealed_ticks: 0,
            polling_gap_ticks: recording.ticks_in(POLLING_GAP),
            polling_span_ticks: recording.ticks_in(POLLING_SPAN),
            took_slow_step: false,
        })
    }

    #[inline(always)]
    pub fn push(&mut self, call: &RawCall, actions: &[RawAction]) {
        if !self.polls.is_empty() {
            self.end_polls();
        }
        self.append(call, actions);
    }

    /// Merges a poll that found nothing with those before it.
    #[inline(always)]
    pub fn push_empty_poll(&mut self, poll: RawCall) {
        // The usual case: a loop that spins on one site.
        if let [run] = &mut self.polls[..]
            && run.site == poll.site
            && poll.start_ticks.wrapping_sub(self.last_poll_ticks) < self.polling_gap_ticks
            && poll.end_ticks.wrapping_sub(run.start_ticks) <= self.polling_span_ticks
        {
            let (count, busy_ticks) =
                (run.count + 1, run.busy_ticks + (poll.end_ticks - self.last_poll_ticks));
            let longer = RawCall { start_ticks: run.start_ticks, count, busy_ticks, ..poll };
            (*run, self.last_poll_ticks) = (longer, poll.end_ticks);
            return self.slot.set_polls(0, &longer);
        }
        self.merge_poll(poll.site, poll.start_ticks, poll.end_ticks);
    }

    #[inline(never)]
    fn merge_poll(&mut self, site: u32, start_ticks: u64, end_ticks: u64) {
        let mut poll = RawCall::single(site, start_ticks, end_ticks);
        let gap_ticks = poll.start_ticks.wrapping_sub(self.last_poll_ticks);
        if let Some(first) = self.polls.first() {
            if gap_ticks < self.polling_gap_ticks {
                poll.start_ticks -= gap_ticks;
                poll.busy_ticks += gap_ticks;
            }
            let is_full = self.polls.len() == POLL_SITES
                && self.polls.iter().all(|run| run.site != poll.site);
            if is_full || poll.end_ticks.wrapping_sub(first.start_ticks) > self.polling_span_ticks {
                self.end_polls();
            }
        }
        self.last_poll_ticks = poll.end_ticks;
        match self.polls.iter_mut().enumerate().find(|(_, run)| run.site == poll.site) {
            Some((index, run)) => {
                run.end_ticks = poll.end_ticks.max(run.end_ticks);
                run.count += 1;
                run.busy_ticks += poll.busy_ticks;
                self.slot.set_polls(index, run);
            }
            None => {
                self.slot.set_polls(self.polls.len(), &poll);
                self.polls.push(poll);
            }
        }
    }

    /// Merges a short file call with those before it, which allocates nothing. Where more is
    /// needed and `may_allocate` refuses, the call is left out.
    #[inline(always)]
    pub fn push_file_call(
        &mut self,
        mut call: RawCall,
        mut work: FileWork,
        may_allocate: impl FnOnce() -> bool,
    ) {
        // The time before the next poll is not the polling loop's.
        self.last_poll_ticks = 0;
        let mut index = self.polls.iter().take_while(|run| run.site != call.site).count();
        let sum = work.after(self.file_work.get(index).copied().flatten());
        let is_short = call.busy_ticks < self.long_file_call_ticks && work.after(None).is_some();
        let first_ticks = self.polls.first().map_or(call.start_ticks, |run| run.start_ticks);
        let is_near = call.end_ticks.wrapping_sub(first_ticks) <= self.polling_span_ticks;
        match sum.filter(|_| is_short && is_near && index < POLL_SITES) {
            Some(sum) => work = sum,
            None if !may_allocate() => return,
            None if is_short => {
                self.end_polls();
                index = 0;
            }
            None => return self.push_long_file_call(&call, work),
        }
        match self.polls.get_mut(index) {
            Some(run) => {
                run.end_ticks = call.end_ticks.max(run.end_ticks);
                run.count += 1;
                run.busy_ticks += call.busy_ticks;
                call = *run;
            }
            None => {
                // A signal handler may have begun a run during this call.
                let earliest_ticks = self.polls.last().map_or(0, |run| run.start_ticks);
                call = RawCall::single(
                    call.site,
                    call.start_ticks.max(earliest_ticks),
                    call.end_ticks,
                );
                self.polls.push(call);
            }
        }
        self.file_work[index] = Some(work);
        self.slot.set_file_calls(index, &call, work);
    }

    #[inline(never)]
    fn push_long_file_call(&mut self, call: &RawCall, work: FileWork) {
        self.push(call, work.action().as_slice());
    }

    fn end_polls(&mut self) {
        for index in 0..self.polls.len() {
            self.slot.clear_polls(index);
            let run = self.polls[index];
            let action = self.file_work[index].take().and_then(FileWork::action);
            self.append(&run, action.as_slice());
        }
        self.polls.clear();
    }

    #[inline(always)]
    fn append(&mut self, call: &RawCall, actions: &[RawAction]) {
        let mut appender = self.slot.appender();
        if appender.room_bytes() < Encoder::max_bytes(actions.len()) {
            return self.append_large(*call, actions);
        }
        self.encoder.encode(call, actions, &mut appender);
        if appender.publish() >= BLOCK_BYTES {
            self.seal(&[]);
        }
    }

    /// A call with too many actions for the slot ends its block.
    #[cold]
    fn append_large(&mut self, call: RawCall, actions: &[RawAction]) {
        let mut record = Vec::new();
        self.encoder.encode(&call, actions, &mut record);
        self.seal(&record);
    }

    #[cold]
    fn seal(&mut self, overflow: &[u8]) {
        let start_ticks = self.recording.clock.ticks();
        let is_hurried =
            start_ticks.wrapping_sub(self.sealed_ticks) < self.recording.ticks_in(HURRIED_BLOCK);
        self.sealed_ticks = start_ticks;
        self.recording.store.seal(
            self.stream,
            overflow,
            if is_hurried { Effort::Least } else { Effort::Usual },
        );
        self.encoder.reset();
        self.charge_slow_step(start_ticks);
    }

    pub fn charge_slow_step(&mut self, start_ticks: u64) {
        self.recording.add_overhead(self.recording.clock.ticks().saturating_sub(start_ticks));
        self.took_slow_step = true;
    }
}
