//! How the caller changes the computation of a replay, and hears its times.

use rankle_trace::{Call, Rank};

/// A call of the main thread that has been replayed.
pub struct Passage<'a> {
    /// The call as it was recorded. Its count is 0 if it only marks a moment in a computation.
    pub call: &'a Call,
    /// The calls of other threads that start before it ends.
    pub others: &'a [Call],
    /// By scenario, when its time in MPI begins. Merged calls have all their computation before.
    pub start_ns: &'a [f64],
    /// By scenario, when it returns.
    pub end_ns: &'a [f64],
}

/// Follows each rank's main thread, call by call. The slices have an entry for each scenario, and
/// may have spare ones after those.
pub trait Guide {
    /// May change the computation before a call. Says whether the call, if it is a collective, is
    /// one that [`Scenario::skips_meetings`](crate::Scenario) skips.
    fn edit(&mut self, _rank: Rank, _call: &Call, _work_ns: &mut [f64]) -> bool {
        false
    }

    /// Hears when that computation ends.
    fn worked(&mut self, _rank: Rank, _work_ns: &[f64], _until_ns: &[f64]) {}

    /// May change the time of a call that is summed, or whose partners were not kept.
    fn edit_unpaired(
        &mut self,
        _rank: Rank,
        _call: &Call,
        _start_ns: &[f64],
        _busy_ns: &mut [f64],
    ) {
    }

    /// Hears of the call.
    fn passed(&mut self, _rank: Rank, _passage: Passage) {}

    /// Whether it wants to hear of the calls after the spans too.
    fn follows_to_the_end(&self) -> bool {
        false
    }

    /// Hears the part done, now and then.
    fn progress(&mut self, _done: f64) {}
}

impl Guide for () {}
