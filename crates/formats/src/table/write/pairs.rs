//! Gives each region's begin its end, in memory that does not grow with the region's length.

use std::collections::VecDeque;

use rankle_trace::{Call, Cursor, Gap, Rank, SiteId, SiteKind, Trace};
use rustc_hash::FxHashMap;

use crate::limits::MAX_DEPTH;

/// A second cursor runs so many calls ahead. The few longer regions are found beforehand.
const AHEAD_CALLS: u64 = 4096;

/// Matches ends to begins. A begin that an outer region's end overtakes stays without one.
struct Pairer<'a> {
    trace: &'a Trace,
    cursor: Cursor<'a>,
    /// The number of each open begin among the calls, and its site.
    open: VecDeque<(u64, SiteId)>,
    calls: u64,
}

impl<'a> Pairer<'a> {
    fn new(trace: &'a Trace, rank: Rank, thread: u32) -> Self {
        Self { trace, cursor: trace.calls_of_thread(rank, thread), open: VecDeque::new(), calls: 0 }
    }

    /// The next call, and the number of the begin that it ends, with the distance to that.
    fn advance(&mut self) -> Option<(&Call, Option<(u64, u64)>)> {
        let (call, number, sites) = (self.cursor.advance()?, self.calls, self.trace.sites());
        self.calls += 1;
        let site = &sites[call.site.index()];
        let begin = match site.kind {
            SiteKind::RegionEnd => SiteKind::RegionBegin,
            SiteKind::ParallelEnd => SiteKind::ParallelBegin,
            SiteKind::RegionBegin | SiteKind::ParallelBegin => {
                if self.open.len() == MAX_DEPTH {
                    self.open.pop_front();
                }
                self.open.push_back((number, call.site));
                return Some((call, None));
            }
            _ => return Some((call, None)),
        };
        let begins = |open: &(u64, SiteId)| {
            let open = &sites[open.1.index()];
            open.kind == begin && open.call == site.call
        };
        let Some(at) = self.open.iter().rposition(begins) else { return Some((call, None)) };
        let first = self.open[at].0;
        self.open.truncate(at);
        Some((call, Some((first, number - first))))
    }
}

/// One thread's calls, with each region as one.
pub(super) struct Paired<'a> {
    ahead: Pairer<'a>,
    cursor: Cursor<'a>,
    /// By the number of its begin.
    ends: FxHashMap<u64, Call>,
    /// For each call from the cursor to the one ahead, whether it ends a region.
    are_ends: VecDeque<bool>,
    /// Where the thread's calls could not be read.
    pub gaps: Vec<Gap>,
    /// How many visits there will be.
    pub rows: u64,
}

impl<'a> Paired<'a> {
    pub fn new(trace: &'a Trace, rank: Rank, thread: u32) -> Self {
        let (mut first_pass, mut ends) = (Pairer::new(trace, rank, thread), FxHashMap::default());
        let mut rows = 0;
        while let Some((call, begin)) = first_pass.advance() {
            rows += u64::from(begin.is_none());
            let long = begin.filter(|&(_, distance)| distance >= AHEAD_CALLS);
            ends.extend(long.map(|(number, _)| (number, call.clone())));
        }
        let (ahead, cursor) =
            (Pairer::new(trace, rank, thread), trace.calls_of_thread(rank, thread));
        let gaps = first_pass.cursor.gaps().to_vec();
        Self { ahead, cursor, ends, are_ends: VecDeque::new(), gaps, rows }
    }

    /// Visits each call, with the end of the region that it begins and the regions around it.
    pub fn visit<E>(
        mut self,
        mut visitor: impl FnMut(&Call, Option<&Call>, u32) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut depth = 0_u32;
        for number in 0.. {
            while self.are_ends.len() < AHEAD_CALLS as usize
                && let Some((call, begin)) = self.ahead.advance()
            {
                self.are_ends.push_back(begin.is_some());
                let short = begin.filter(|&(_, distance)| distance < AHEAD_CALLS);
                self.ends.extend(short.map(|(number, _)| (number, call.clone())));
            }
            let Some(call) = self.cursor.advance() else { break };
            if self.are_ends.pop_front() == Some(true) {
                depth = depth.saturating_sub(1);
                continue;
            }
            let end = self.ends.remove(&number);
            visitor(call, end.as_ref(), depth)?;
            depth += u32::from(end.is_some());
        }
        Ok(())
    }
}
