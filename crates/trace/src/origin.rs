//! What a trace from another tool is, and what it cannot tell.

use serde::{Deserialize, Serialize};

/// Where an imported trace comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Origin {
    /// The format, such as "paraver".
    pub format: String,
    /// The tool that wrote it, where it says so.
    pub producer: Option<String>,
    /// What was assumed in reading it, as sentences.
    pub notes: Vec<String>,
    /// From its first record to its last, which may belong to no rank.
    pub duration_ns: u64,
    /// What it does not hold.
    pub lacks: Lacks,
}

/// What a trace does not hold. Rankle's own recordings lack none of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Lacks {
    /// Point-to-point messages.
    pub messages: bool,
    /// Their sizes, which are then 0.
    pub message_sizes: bool,
    /// The sizes of collectives, which are then 0.
    pub collective_sizes: bool,
    /// Which collective calls belong together. They then have no communicator.
    pub collective_partners: bool,
    /// The completions of non-blocking receives, or which send each receive belongs to.
    pub arrivals: bool,
    /// Which call posted a non-blocking receive, or which one completed a non-blocking send.
    pub requests: bool,
    /// Any sign of when a rank waits, so that all its time would pass for work.
    pub waiting: bool,
    /// Any time of day, as in a table of loads, so that the run time is only the least possible.
    pub run_time: bool,
}
