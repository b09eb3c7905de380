//! Scaled traces, which keep some iterations of each loop in full and only sums of the others.
//!
//! A [`Scaler`] takes one process's finished blocks, in the agent or afterwards. For each thread's
//! `calls`, `periods` learns the loops and asks for `windows`, and what lies outside those becomes
//! `sums`, by a quick way where the loop is `steady`. Kept calls and sums alternate as `pieces`, and
//! `samples` is the reservoir of samples. All that is written as a *digest*: one block that stands
//! for many. When a run is opened, `pairs` finds the messages and collectives that all their ranks
//! have kept, and `unfold` leaves only those for the analyses to match.
//!
//! docs/long-runs.md has the method and its limits, and docs/trace-format.md the bytes.

mod afterwards;
mod calls;
mod loop_map;
mod nesting;
mod pairs;
mod pauses;
mod periods;
mod pieces;
mod posts;
mod reader;
mod samples;
mod scaler;
mod steady;
mod stored;
mod sums;
mod unfold;
mod windows;

use std::ops::Range;

pub use afterwards::{ScaleError, scale_run};
pub(crate) use pauses::Pauses;
pub(crate) use samples::is_drawn;
pub use scaler::{Finished, Keeping, Scaler};
pub(crate) use stored::{RawInstance, detail_of, stretch_of, summed_of};
pub(crate) use unfold::unfold;

use crate::{Action, Rank, SiteId, Trace};

/// The name of the idle state in which recording was paused.
pub const PAUSED: &str = "(recording paused)";

/// How much of a call was kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Detail {
    /// All, and it stands only for itself.
    #[default]
    Full,
    /// All, and it is one of a fair sample of the calls that were summed.
    Sampled,
    /// Its times, but some partner of its was not kept.
    Unpaired,
    /// It stands for all calls of its site in a stretch of time, and the time before it for the
    /// computation that led up to them. Only its place within that stretch is made up.
    Summed {
        /// The stretch's start.
        start_ns: u64,
        /// Its end.
        end_ns: u64,
    },
}

impl Detail {
    /// Whether all that the call waited for is known.
    #[inline]
    pub fn is_whole(self) -> bool {
        matches!(self, Self::Full | Self::Sampled)
    }

    /// The time that a summed call is spread over.
    #[inline]
    pub fn stretch(self) -> Option<Range<u64>> {
        match self {
            Self::Summed { start_ns, end_ns } => Some(start_ns..end_ns),
            _ => None,
        }
    }
}

/// Actions that are only counted, and match nothing. The sizes of sends are of one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Summed {
    /// What they have in common, with all their bytes.
    pub action: Action,
    /// How many.
    pub count: u64,
}

/// A burst or a named region that holds a sample, within a summed stretch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    /// The call before the burst, or the region's begin.
    pub from: SiteId,
    /// The call after it, or the region's end.
    pub to: SiteId,
    /// When.
    pub time: Range<u64>,
}

/// What a scaled trace has left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Scaling {
    /// The calls and marks that are there one by one.
    pub kept_calls: u64,
    /// Those that are only summed.
    pub summed_calls: u64,
    /// By how many the sends and the receives between two ranks differ, over all pairs.
    pub unmatched: u64,
}

impl Trace {
    /// What is left out, if some calls are only summed.
    pub fn scaling(&self) -> Option<Scaling> {
        Some(self.scaling).filter(|it| it.summed_calls > 0)
    }

    /// Whether its recording was paused, or limited to a window.
    pub fn has_pauses(&self) -> bool {
        self.streams.iter().any(|streams| !streams.pauses.all().is_empty())
    }

    /// The messages with one end that no matching finds, since they are only counted.
    #[doc(hidden)]
    pub fn unmatched_among_summed(&self) -> u64 {
        self.scaling.unmatched
    }

    /// The part of some time in which a rank's recording was paused.
    pub fn paused_ns(&self, rank: Rank, time: &Range<u64>) -> u64 {
        let streams = &self.streams[rank.index()];
        let ns = |ticks: u64| self.clocks[streams.clock].reader().ns(ticks);
        let first = streams.idle_ticks.partition_point(|it| ns(it.end) <= time.start);
        let pauses = streams.idle_ticks[first..].iter().map(|it| ns(it.start)..ns(it.end));
        let touched = pauses.take_while(|it| it.start < time.end);
        touched.map(|it| it.end.min(time.end).saturating_sub(it.start.max(time.start))).sum()
    }

    /// Those of one thread, in the order of their ends.
    #[doc(hidden)]
    pub fn sampled_instances(&self, rank: Rank, thread: u32) -> Vec<Instance> {
        let streams = &self.streams[rank.index()];
        let mut clock = self.clocks[streams.clock].reader();
        let raw = streams.instances.get(thread as usize).into_iter().flatten();
        let instances = raw.map(|it| Instance {
            from: streams.site(it.from),
            to: streams.site(it.to),
            time: clock.ns(it.start_ticks)..clock.ns(it.end_ticks),
        });
        instances.collect()
    }
}
