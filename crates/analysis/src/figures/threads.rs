//! OpenMP threads.

use serde::{Deserialize, Serialize};

use super::{Code, Place};

/// The outermost parallel regions that the main threads start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OpenMp {
    /// The largest team.
    pub threads: u32,
    /// By rank, the useful time outside parallel regions.
    pub serial_s: Vec<Option<f64>>,
    /// The call or region that the most of that time leads up to.
    pub longest_serial: Option<Code>,
    /// By rank and thread, the work within parallel regions.
    pub thread_s: Vec<Vec<f64>>,
    /// By place, the most time first.
    pub regions: Vec<ParallelRegion>,
}

/// The parallel regions at one place. Times are summed over their runs on all ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ParallelRegion {
    /// Where they begin.
    #[serde(flatten)]
    pub place: Place,
    /// How often they ran.
    pub count: u64,
    /// From begin to end, less MPI and file I/O.
    pub time_s: f64,
    /// The work of the mean thread.
    pub mean_work_s: f64,
    /// The work of the slowest thread.
    pub max_work_s: f64,
    /// The thread number with the most work in all.
    pub heaviest_thread: u32,
}
