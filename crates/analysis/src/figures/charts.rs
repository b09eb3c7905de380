//! What only the page draws. Its size is bounded, whatever the run's.

use serde::{Deserialize, Serialize};

use super::{Code, Fold, Outlook};

/// The page's pictures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Charts {
    /// Load by rank and iteration, where there is a loop.
    pub heat_map: Option<HeatMap>,
    /// Load on the largest Cartesian communicator.
    pub grid: Option<Grid>,
    /// The ranks over time.
    pub timeline: Option<Timeline>,
    /// Who waits for whom.
    pub waits: WaitMatrix,
    /// Predicted runs, the shortest first.
    pub outlooks: Vec<Outlook>,
    /// What the samples show, if there are any.
    pub fold: Option<Fold>,
}

/// Load by rank and iteration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeatMap {
    /// How many consecutive ranks share a row. It shows the heaviest of them.
    pub ranks_per_row: u32,
    /// How many iterations share a column: a multiple of their group size. It shows their mean.
    pub iterations_per_column: u64,
    /// By row and column, the load of one iteration. A row without a recorded rank is empty.
    pub load_s: Vec<Vec<f32>>,
}

/// Load on a process grid.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    /// The number of processes along each dimension.
    pub sides: Vec<u32>,
    /// The rank in each cell, with the last dimension fastest.
    pub ranks: Vec<Option<u32>>,
    /// How many iterations share a frame: a multiple of their group size.
    pub iterations_per_frame: u64,
    /// By frame and cell, the median load of one iteration. There is no frame without a loop.
    pub load_s: Vec<Vec<f32>>,
}

/// The ranks over the window: all of them roughly, and as much as fits call by call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Timeline {
    /// The window's start, after the first event.
    pub start_s: f64,
    /// The window's length.
    pub duration_s: f64,
    /// How many consecutive ranks share a row of `useful_percent`.
    pub ranks_per_row: u32,
    /// By row and equal slice of the window, the part that is computation. A row without a
    /// recorded rank is empty.
    pub useful_percent: Vec<Vec<u8>>,
    /// Where `lanes` and `messages` begin. This and all other `_ns` count from `start_s`.
    pub detail_start_ns: u64,
    /// Where they end.
    pub detail_end_ns: u64,
    /// What the spans' `code` indexes.
    pub codes: Vec<SpanCode>,
    /// The ranks that are shown call by call, in order.
    pub lanes: Vec<Lane>,
    /// The messages between those ranks.
    pub messages: Arrows,
    /// The critical path over the whole window, in order. A sampled one has holes.
    pub path: Vec<PathSegment>,
}

/// What a span on the timeline is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    /// Sends, receives, and the calls that complete or poll for requests.
    PointToPoint,
    /// Collectives.
    Collective,
    /// MPI-IO and other file I/O.
    FileIo,
    /// Idle time outside MPI.
    Idle,
    /// Any other MPI call.
    OtherMpi,
    /// A named region.
    Region,
    /// An OpenMP parallel region.
    Parallel,
    /// A kernel on a GPU.
    Kernel,
    /// A copy, a fill or one of NCCL's kernels on a GPU.
    GpuCopy,
}

/// A call site or a region on the timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpanCode {
    /// Its kind.
    pub kind: SpanKind,
    /// Its name and place.
    #[serde(flatten)]
    pub code: Code,
}

/// One rank's main thread, call by call. It computes wherever it is in no call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lane {
    /// The rank.
    pub rank: u32,
    /// Its calls, by their starts. Merged calls are as long as the time inside them.
    pub calls: Spans,
    /// Its named and parallel regions, NVTX ranges and waits for a GPU. They may nest.
    pub regions: Spans,
    /// The work of its GPUs.
    #[serde(default)]
    pub gpu: Vec<GpuRow>,
}

/// The kernels or the copies of one GPU, on all its streams.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuRow {
    /// The GPU's number in its process.
    pub device: u32,
    /// Which of the two.
    pub kind: SpanKind,
    /// The work, by its ends.
    pub spans: Spans,
}

/// Spans of time, as lists of equal length.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spans {
    /// When each starts.
    pub start_ns: Vec<u64>,
    /// How long it is.
    pub duration_ns: Vec<u64>,
    /// What it is.
    pub code: Vec<u32>,
}

/// Messages, as lists of equal length, in no order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arrows {
    /// The sender.
    pub from: Vec<u32>,
    /// The receiver.
    pub to: Vec<u32>,
    /// When the sending call was entered.
    pub sent_ns: Vec<u64>,
    /// When the receiving call returned.
    pub received_ns: Vec<u64>,
    /// The size.
    pub bytes: Vec<u64>,
}

/// A stretch of the critical path: its rank, start and end.
pub type PathSegment = (u32, u64, u64);

/// Waiting time by the rank that waits and the rank that causes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct WaitMatrix {
    /// How many consecutive ranks share a row or a column.
    pub ranks_per_cell: u32,
    /// The first waiting rank, the first causing rank and the time, of each cell that has any.
    pub cells: Vec<(u32, u32, f32)>,
}
