//! Sums over the whole trace: calls, messages and files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Place;

/// MPI time over the whole trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mpi {
    /// By function, in its C spelling, over all ranks and threads.
    pub calls: BTreeMap<String, CallTotals>,
    /// The same by place in the program, most time first.
    pub call_sites: Vec<CallSite>,
    /// Time in MPI on the main thread, by rank.
    pub time_s: Vec<Option<f64>>,
    /// The sum of `calls`.
    pub total: CallTotals,
}

/// A sum over calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallTotals {
    /// The number of calls, with merged polls counted one by one.
    pub count: u64,
    /// The time inside them.
    pub time_s: f64,
    /// The data that they moved.
    pub bytes: Option<u64>,
    /// Their part of all MPI time.
    pub time_share: f64,
}

/// The calls of one function from one place.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CallSite {
    /// The function.
    pub call: String,
    /// Where it was called.
    #[serde(flatten)]
    pub place: Place,
    /// Its calls over all ranks and threads.
    #[serde(flatten)]
    pub totals: CallTotals,
}

/// Point-to-point messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Messages {
    /// Messages of which the send, the receive or both were recorded.
    pub count: Option<u64>,
    /// Their size in all.
    pub bytes: Option<u64>,
    /// Those of which only one end was recorded.
    pub unmatched: Option<u64>,
    /// The size classes that hold a message, smallest first.
    pub sizes: Vec<SizeClass>,
    /// Who sent to whom.
    pub matrix: Matrix,
}

/// Messages from one power of two in size up to the next, or of no size.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SizeClass {
    /// The smallest size in the class: 0 or a power of two.
    pub min_bytes: u64,
    /// The largest size in the class.
    pub max_bytes: u64,
    /// The number of messages.
    pub count: u64,
    /// Their size in all.
    pub bytes: u64,
}

/// The communication matrix, at most 256 cells wide.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Matrix {
    /// How many consecutive ranks share a row or a column: 1 up to 256 ranks.
    pub ranks_per_cell: u32,
    /// The cells that hold a message, by sender and then by receiver.
    pub cells: Vec<MatrixCell>,
}

/// The messages from one group of ranks to another.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MatrixCell {
    /// The first rank of the senders.
    pub from: u32,
    /// The first rank of the receivers.
    pub to: u32,
    /// The number of messages.
    pub count: u64,
    /// Their size in all.
    pub bytes: Option<u64>,
}

/// Reading and writing, summed over ranks and threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Io {
    /// The number of calls.
    pub count: u64,
    /// Time in those calls, and in waits that complete nothing but their requests.
    pub time_s: f64,
    /// Data read.
    pub read_bytes: Option<u64>,
    /// Data written.
    pub written_bytes: Option<u64>,
}

/// File I/O through the C library, summed over ranks and threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileIo {
    /// The sum of its calls.
    #[serde(flatten)]
    pub total: Io,
    /// The same by place, most time first. Shares are of its own time.
    pub call_sites: Vec<CallSite>,
}
