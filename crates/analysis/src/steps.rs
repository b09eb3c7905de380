//! A rank's main thread as a row of steps: a burst of computation, and the call that ends it.

use std::ops::Range;

pub(crate) use rankle_trace::{BurstClock, part_within};
use rankle_trace::{Call, Rank, ThreadKind, Trace};
use serde::{Deserialize, Serialize};

use crate::codes::{Codes, Meaning, Role};
use crate::crew::{Crew, Wire};
use crate::window::Spans;
use crate::workers;

/// What every pass over the calls needs.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub trace: &'a Trace,
    pub codes: &'a Codes,
    pub spans: &'a Spans,
    pub crew: Crew<'a>,
}

pub(crate) struct Step<'a> {
    pub call: &'a Call,
    pub meaning: Meaning,
    /// The computation since the step before, with that between merged calls.
    pub burst_ns: u64,
    /// When the step before ended.
    pub from_ns: u64,
}

/// The numbers of the marks that a walk has passed over.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct OtherMarks {
    pub of_threads: u64,
    /// Of GPU streams and remarks.
    pub of_tracks: u64,
}

impl Step<'_> {
    /// The time in which the burst lies.
    #[inline]
    pub fn burst_time(&self) -> Range<u64> {
        self.call.burst_time(self.from_ns)
    }

    #[inline]
    pub fn call_time(&self) -> Range<u64> {
        self.call.time()
    }
}

impl Subject<'_> {
    /// Visits the steps from the end of `MPI_Init` to `MPI_Finalize`, or to where the run is cut.
    #[inline]
    pub fn walk(&self, rank: Rank, mut visitor: impl FnMut(&Step)) -> OtherMarks {
        let work = self.spans.work(self.trace, rank);
        let (mut clock, mut marks) = (BurstClock::starting_at(work.start), OtherMarks::default());
        let mut cursor = self.trace.calls_from(rank, work.start).with_first_actions();
        while let Some(call) = cursor.advance().filter(|call| call.time().start <= work.end) {
            let meaning = self.codes.of(call.site);
            if call.thread == 0 {
                let from_ns = clock.reached_ns;
                visitor(&Step { call, meaning, burst_ns: clock.pass(call), from_ns });
            } else if matches!(meaning.role, Role::Mark(_)) {
                match self.trace.thread_kind(rank, call.thread) {
                    ThreadKind::Cpu => marks.of_threads += 1,
                    ThreadKind::Gpu | ThreadKind::Other => marks.of_tracks += 1,
                }
            }
        }
        marks
    }

    /// As [`workers::for_each_rank`], where each member of the crew takes its share, and gets all sums.
    pub fn for_each_rank<Sums: Send + Wire>(
        &self,
        ranks: &[Rank],
        progress: impl FnMut(f64),
        new: impl Fn() -> Sums + Sync,
        work: impl Fn(&mut Sums, Rank) + Sync,
    ) -> Vec<Sums> {
        self.crew.joined(workers::for_each_rank(
            &ranks[self.crew.share(ranks.len())],
            progress,
            new,
            work,
        ))
    }

    pub fn ranks(&self) -> Vec<Rank> {
        self.trace.recorded().map(|(rank, _)| rank).collect()
    }
}
