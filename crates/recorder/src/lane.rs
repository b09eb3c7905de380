//! One thread's stream of calls. Only that thread uses it, so appending takes no lock.

use std::time::Duration;

use rankle_trace::format::BLOCK_BYTES;
use rankle_trace::format::calls::{Encoder, RawAction, RawCall};
use rankle_trace::format::frame::Effort;
use rankle_trace::format::live::{FileWork, Slot};

use crate::recording::Recording;
use crate::runs::{Run, Runs};

/// Less than this between two empty polls is the polling loop itself, and so counts as waiting.
const POLLING_GAP: Duration = Duration::from_nanos(200);
/// Merged calls span at most this, which keeps their place in time.
const RUN_SPAN: Duration = Duration::from_millis(10);
/// A file call that takes this long is not merged with others.
const LONG_FILE_CALL: Duration = Duration::from_micros(100);

/// Compressing a block well takes 0.15 ms, which is too much for one that filled faster than this.
const HURRIED_BLOCK: Duration = Duration::from_millis(10);

pub struct Lane {
    pub recording: &'static Recording,
    pub stream: usize,
    pub slot: &'static Slot,
    encoder: Encoder,
    runs: Runs,
    long_file_call_ticks: u64,
    last_poll_ticks: u64,
    sealed_ticks: u64,
    polling_gap_ticks: u64,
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
            runs: Runs::new(slot, recording.ticks_in(RUN_SPAN)),
            long_file_call_ticks: recording.ticks_in(LONG_FILE_CALL),
            last_poll_ticks: 0,
            sealed_ticks: 0,
            polling_gap_ticks: recording.ticks_in(POLLING_GAP),
            took_slow_step: false,
        })
    }

    #[inline(always)]
    pub fn push(&mut self, call: &RawCall, actions: &[RawAction]) {
        if !self.runs.is_empty() {
            self.end_runs();
        }
        self.append(call, actions);
    }

    /// Merges a poll that found nothing with those before it.
    #[inline(always)]
    pub fn push_empty_poll(&mut self, poll: RawCall) {
        let last_ticks = std::mem::replace(&mut self.last_poll_ticks, poll.end_ticks);
        let is_looping = poll.start_ticks.wrapping_sub(last_ticks) < self.polling_gap_ticks
            && !self.runs.is_empty();
        // The usual case is a loop that spins on one site.
        if !is_looping || self.runs.spin(poll.site, last_ticks, poll.end_ticks).is_none() {
            let start_ticks = if is_looping { last_ticks } else { poll.start_ticks };
            self.merge_poll(poll.site, start_ticks, poll.end_ticks);
        }
    }

    #[inline(never)]
    fn merge_poll(&mut self, site: u32, start_ticks: u64, end_ticks: u64) {
        let poll = RawCall::single(site, start_ticks, end_ticks);
        if self.runs.merge(poll, None).is_none() {
            self.end_runs();
            self.runs.merge(poll, None);
        }
    }

    /// Merges a short file call with those before it, which allocates nothing. Where more is
    /// needed and `may_allocate` refuses, the call is left out.
    #[inline(always)]
    pub fn push_file_call(
        &mut self,
        call: RawCall,
        work: FileWork,
        may_allocate: impl FnOnce() -> bool,
    ) {
        // The time before the next poll is not the polling loop's.
        self.last_poll_ticks = 0;
        let is_short = call.busy_ticks < self.long_file_call_ticks && work.after(None).is_some();
        let is_merged = is_short && self.runs.merge(call, Some(work)).is_some();
        if !is_merged && may_allocate() {
            self.push_file_call_afresh(call, work, is_short);
        }
    }

    #[inline(never)]
    fn push_file_call_afresh(&mut self, call: RawCall, work: FileWork, is_short: bool) {
        self.end_runs();
        match is_short {
            true => _ = self.runs.merge(call, Some(work)),
            false => self.append(&call, work.action().as_slice()),
        }
    }

    /// Adds a file call that took no time to its site's run. `None` if there is none with room.
    #[inline(always)]
    pub fn count_file_call(&mut self, site: u32, work: FileWork) -> Option<()> {
        self.last_poll_ticks = 0;
        self.runs.add(site, Some(work), |_| {})
    }

    fn end_runs(&mut self) {
        for index in 0.. {
            let Some(Run { calls, work }) = self.runs.withdraw(index) else { break };
            self.append(&calls, work.and_then(FileWork::action).as_slice());
        }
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
