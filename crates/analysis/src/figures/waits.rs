//! Who waits for whom, and the critical path.

use serde::{Deserialize, Serialize};

use super::Code;

/// What a rank waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    /// A message that has not been sent yet.
    LateSender,
    /// A receive that has not been posted yet.
    LateReceiver,
    /// A rank that has not entered the collective yet.
    Collective,
}

/// Time that main threads spend in MPI because another rank is late.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Waits {
    /// For senders, summed over ranks.
    pub late_sender_s: Option<f64>,
    /// For receivers, summed over ranks.
    pub late_receiver_s: Option<f64>,
    /// In collectives, summed over ranks.
    pub collective_s: Option<f64>,
    /// How long each rank waited.
    pub waited_s: Vec<Option<f64>>,
    /// How much waiting each rank caused, also by way of other ranks.
    pub caused_s: Vec<Option<f64>>,
    /// By where they are spent and which code causes them, the longest first.
    pub causes: Vec<WaitCause>,
}

/// The waits of one kind, in one call, for one piece of code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaitCause {
    /// What is waited for.
    pub kind: WaitKind,
    /// The call that waits.
    pub waits_in: Code,
    /// The call that ends the computation which made a rank late, or the file I/O that did.
    pub caused_by: Code,
    /// Whether `caused_by` is file I/O.
    pub is_file_io: bool,
    /// Summed over the waiting ranks.
    pub time_s: f64,
    /// The part of that which was passed on by ranks that had waited themselves.
    pub passed_on_s: f64,
    /// The ranks that cause the most, the worst first.
    pub ranks: Vec<RankTime>,
}

/// A rank's part of some time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankTime {
    /// The rank.
    pub rank: u32,
    /// Its part.
    pub time_s: f64,
}

/// The chain of computation and calls, free of waits, that leads to the end of the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CriticalPath {
    /// Its length.
    pub length_s: f64,
    /// The computation on it.
    pub useful_s: f64,
    /// The MPI time on it.
    pub mpi_s: f64,
    /// The other file I/O on it.
    pub file_io_s: f64,
    /// The part of that in which its rank is idle outside MPI.
    #[serde(default)]
    pub idle_s: f64,
    /// How often it passes to another rank.
    pub hops: u64,
    /// Whether it has too many hops to keep, so that all but its length is from a sample.
    pub is_sampled: bool,
    /// Its time on each rank.
    pub rank_s: Vec<f64>,
    /// Its time by call site, the most first.
    pub call_sites: Vec<PathSite>,
}

/// One call site on the critical path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PathSite {
    /// The site.
    #[serde(flatten)]
    pub code: Code,
    /// The computation on the path that leads up to it.
    pub useful_s: f64,
    /// The time on the path inside it.
    pub call_s: f64,
}
