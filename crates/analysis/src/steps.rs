//! A rank's main thread as a row of steps: a burst of computation, and the call that ends it.

use std::ops::Range;

use rankle_trace::{Call, Rank, Trace};

use crate::codes::{Codes, Meaning};
use crate::window::Spans;

/// What every pass over the calls needs.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub trace: &'a Trace,
    pub codes: &'a Codes,
    pub spans: &'a Spans,
}

pub(crate) struct Step<'a> {
    pub call: &'a Call,
    pub meaning: Meaning,
    /// The computation since the step before, with that between merged calls.
    pub burst_ns: u64,
    /// When the step before ended.
    pub from_ns: u64,
}

impl Step<'_> {
    /// The time in which the burst lies.
    #[inline]
    pub fn burst_time(&self) -> Range<u64> {
        let end_ns = if self.call.count > 1 { self.call.end_ns } else { self.call.start_ns };
        self.from_ns..end_ns.max(self.from_ns)
    }

    #[inline]
    pub fn call_time(&self) -> Range<u64> {
        self.call.start_ns..self.call.end_ns
    }
}

/// The part of `amount_ns`, spread evenly over `time`, that lies in `span`.
#[inline]
pub(crate) fn part_within(amount_ns: u64, time: &Range<u64>, span: &Range<u64>) -> u64 {
    if span.start <= time.start && time.end <= span.end {
        return amount_ns;
    }
    let overlap_ns = time.end.min(span.end).saturating_sub(time.start.max(span.start));
    let length_ns = (time.end - time.start).max(1);
    (u128::from(amount_ns) * u128::from(overlap_ns) / u128::from(length_ns)) as u64
}

/// Tells the computation between the calls of one thread.
#[derive(Clone, Copy, Default)]
pub(crate) struct BurstClock {
    pub reached_ns: u64,
    /// Time in merged calls whose spans overlap, which has passed for computation so far.
    debt_ns: u64,
}

impl BurstClock {
    pub fn starting_at(reached_ns: u64) -> Self {
        Self { reached_ns, debt_ns: 0 }
    }

    #[inline]
    pub fn pass(&mut self, call: &Call) -> u64 {
        let elapsed_ns = call.end_ns.saturating_sub(self.reached_ns);
        let busy_ns = call.busy_ns.saturating_add(self.debt_ns);
        self.reached_ns += elapsed_ns;
        self.debt_ns = busy_ns.saturating_sub(elapsed_ns);
        elapsed_ns.saturating_sub(busy_ns)
    }
}

impl Subject<'_> {
    /// Visits the steps from the end of `MPI_Init` to `MPI_Finalize`, or to where the run is cut.
    /// Gives the number of marks that other threads made.
    #[inline]
    pub fn walk(&self, rank: Rank, mut visitor: impl FnMut(&Step)) -> u64 {
        let work = self.spans.work(self.trace, rank);
        let (mut clock, mut stray_marks) = (BurstClock::starting_at(work.start), 0);
        let mut cursor = self.trace.calls_from(rank, work.start).with_first_actions();
        while let Some(call) = cursor.advance().filter(|call| call.start_ns <= work.end) {
            let meaning = self.codes.of(call.site);
            if call.thread == 0 {
                let from_ns = clock.reached_ns;
                visitor(&Step { call, meaning, burst_ns: clock.pass(call), from_ns });
            } else {
                stray_marks += u64::from(matches!(meaning.role, crate::codes::Role::Mark(_)));
            }
        }
        stray_marks
    }

    pub fn ranks(&self) -> Vec<Rank> {
        self.trace.recorded().map(|(rank, _)| rank).collect()
    }
}
