//! The computation between calls.

use std::ops::Range;

use crate::Call;

/// The part of `amount_ns`, spread evenly over `time`, that lies in `span`.
#[inline]
pub fn part_within(amount_ns: u64, time: &Range<u64>, span: &Range<u64>) -> u64 {
    if span.start <= time.start && time.end <= span.end {
        return amount_ns;
    }
    let overlap_ns = time.end.min(span.end).saturating_sub(time.start.max(span.start));
    let length_ns = (time.end - time.start).max(1);
    (u128::from(amount_ns) * u128::from(overlap_ns) / u128::from(length_ns)) as u64
}

/// Tells the computation between the calls of one thread.
#[derive(Clone, Copy, Default)]
pub struct BurstClock {
    /// The latest end of a call so far.
    pub reached_ns: u64,
    /// Time in merged calls whose spans overlap, which has passed for computation so far.
    debt_ns: u64,
}

impl BurstClock {
    /// One for calls from this time on.
    pub fn starting_at(reached_ns: u64) -> Self {
        Self { reached_ns, debt_ns: 0 }
    }

    /// The computation since the call before, with that between merged calls.
    #[inline]
    pub fn pass(&mut self, call: &Call) -> u64 {
        let elapsed_ns = call.end_ns.saturating_sub(self.reached_ns);
        let busy_ns = call.busy_ns.saturating_add(self.debt_ns);
        self.reached_ns += elapsed_ns;
        self.debt_ns = busy_ns.saturating_sub(elapsed_ns);
        elapsed_ns.saturating_sub(busy_ns)
    }
}

impl Call {
    /// The time in which its burst lies, if the call before ended at `from_ns`.
    #[inline]
    pub fn burst_time(&self, from_ns: u64) -> Range<u64> {
        let end_ns = if self.count > 1 { self.end_ns } else { self.start_ns };
        self.detail.stretch().unwrap_or(from_ns..end_ns.max(from_ns))
    }

    /// The time in which it lies.
    #[inline]
    pub fn time(&self) -> Range<u64> {
        self.detail.stretch().unwrap_or(self.start_ns..self.end_ns)
    }
}
