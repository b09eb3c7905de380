//! Merges calls that are too many and too short to keep one by one: empty polls and short file
//! calls. Each site has a run, which stands in the slot until the lane appends it.

use rankle_trace::format::calls::RawCall;
use rankle_trace::format::live::{FileWork, POLL_SITES, Slot};

#[derive(Clone, Copy)]
pub struct Run {
    pub calls: RawCall,
    /// `None` for polls.
    pub work: Option<FileWork>,
}

/// The runs since the last other call, in the order of their starts. Nothing here allocates.
pub struct Runs {
    open: Vec<Run>,
    slot: &'static Slot,
    max_span_ticks: u64,
}

impl Runs {
    pub fn new(slot: &'static Slot, max_span_ticks: u64) -> Self {
        Self { open: Vec::with_capacity(POLL_SITES), slot, max_span_ticks }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Lengthens the only run, if it is this site's, by a poll that has followed it without a gap.
    #[inline(always)]
    pub fn spin(&mut self, site: u32, from_ticks: u64, end_ticks: u64) -> Option<()> {
        let [Run { calls: run, .. }] = &mut self.open[..] else { return None };
        let is_near = end_ticks.wrapping_sub(run.start_ticks) <= self.max_span_ticks;
        (run.site == site && is_near).then(|| {
            let (count, busy_ticks) = (run.count + 1, run.busy_ticks + (end_ticks - from_ticks));
            let longer = RawCall { end_ticks, count, busy_ticks, ..*run };
            *run = longer;
            self.slot.set_polls(0, &longer);
        })
    }

    /// Adds a call to its site's run, or begins one. `None` if the runs must end first.
    #[inline(always)]
    pub fn merge(&mut self, call: RawCall, work: Option<FileWork>) -> Option<()> {
        let first_ticks = self.open.first().map_or(call.start_ticks, |run| run.calls.start_ticks);
        let is_near = call.end_ticks.wrapping_sub(first_ticks) <= self.max_span_ticks;
        (is_near || self.is_empty()).then_some(())?;
        if self.open.iter().any(|run| run.calls.site == call.site) {
            return self.add(call.site, work, |run| {
                run.end_ticks = call.end_ticks.max(run.end_ticks);
                run.busy_ticks += call.busy_ticks;
            });
        }
        (self.open.len() < POLL_SITES).then(|| {
            // A signal handler may have begun a run during this call.
            let earliest_ticks = self.open.last().map_or(0, |run| run.calls.start_ticks);
            let start_ticks = call.start_ticks.max(earliest_ticks);
            self.open
                .push(Run { calls: RawCall::single(call.site, start_ticks, call.end_ticks), work });
            self.publish(self.open.len() - 1);
        })
    }

    /// Counts a call in its site's run. `None` if there is none, or that cannot hold the bytes.
    #[inline(always)]
    pub fn add(
        &mut self,
        site: u32,
        work: Option<FileWork>,
        add_time: impl FnOnce(&mut RawCall),
    ) -> Option<()> {
        let (index, run) = self.open.iter_mut().enumerate().find(|it| it.1.calls.site == site)?;
        if let Some(work) = work {
            run.work = Some(work.after(run.work)?);
        }
        run.calls.count += 1;
        add_time(&mut run.calls);
        self.publish(index);
        Some(())
    }

    #[inline(always)]
    fn publish(&self, index: usize) {
        match &self.open[index] {
            Run { calls, work: Some(work) } => self.slot.set_file_calls(index, calls, *work),
            Run { calls, work: None } => self.slot.set_polls(index, calls),
        }
    }

    /// Takes a run out of the slot, for the lane to append. Past the last one, all are forgotten.
    pub fn withdraw(&mut self, index: usize) -> Option<Run> {
        let run = self.open.get(index).copied();
        match run {
            Some(_) => self.slot.clear_polls(index),
            None => self.open.clear(),
        }
        run
    }
}
