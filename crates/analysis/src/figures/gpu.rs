//! What the GPUs did. All but [`Gpu::busy_s`] and the dropped records are within the window.

pub use rankle_trace::Direction;
use serde::{Deserialize, Serialize};

use super::Code;

/// The GPUs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    /// By rank, the time in which any of its streams is at work.
    pub busy_s: Vec<Option<f64>>,
    /// The efficiencies over `devices`.
    pub efficiency: GpuEfficiency,
    /// Each rank's use of each of its GPUs.
    pub devices: Vec<GpuUse>,
    /// By rank, the time in which it waits for a GPU, where the trace tells.
    pub wait_s: Vec<Option<f64>>,
    /// The copies, the most time first.
    pub copies: Vec<GpuCopies>,
    /// The exchanges in which a GPU has a part, the most time first.
    pub exchanges: Vec<Exchange>,
    /// The MPI calls that were given device memory, the most first.
    pub device_memory_calls: Vec<DeviceMemoryCalls>,
    /// The records that CUPTI lost or could not time. `None` for another tool's trace.
    pub dropped_records: Option<u64>,
}

/// The device efficiencies of the POP model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuEfficiency {
    /// The product of the rest: mean kernel time / run time.
    pub parallel: Option<f64>,
    /// Mean kernel time / largest kernel time.
    pub load_balance: Option<f64>,
    /// Largest kernel time / largest active time.
    pub communication: Option<f64>,
    /// Largest active time / run time.
    pub orchestration: Option<f64>,
}

/// One rank's use of one GPU. Work that overlaps counts once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuUse {
    /// The rank.
    pub rank: u32,
    /// The GPU's number in that process.
    pub device: u32,
    /// Time in the program's kernels.
    pub kernel_s: f64,
    /// Time in those, in copies, in fills and in NCCL's kernels.
    pub active_s: f64,
    /// The rest of the run time.
    pub idle_s: f64,
    /// The part of that in which the rank is in MPI.
    pub idle_in_mpi_s: f64,
    /// The part of that in which the rank uses files.
    pub idle_in_file_io_s: f64,
}

/// The copies of one kind, over all ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GpuCopies {
    /// `to_device`, `to_host`, `on_device` or `unknown`.
    pub direction: Direction,
    /// Whether their side on the host is pinned, where there is one and the trace tells.
    pub pinned: Option<bool>,
    /// Their number.
    pub count: u64,
    /// Their size in all.
    pub bytes: Option<u64>,
    /// Their time in all.
    pub time_s: f64,
}

/// The exchanges that one call begins to send, summed over all ranks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exchange {
    /// That call, or NCCL's kernel.
    #[serde(flatten)]
    pub code: Code,
    /// Their number.
    pub count: u64,
    /// Whether the data leaves from device memory.
    pub device_memory: bool,
    /// In kernels that pack.
    pub pack_s: f64,
    /// In copies to the host and back.
    pub copy_s: f64,
    /// In MPI or NCCL, waits included, while none of the other parts runs.
    pub network_s: f64,
    /// In kernels that unpack.
    pub unpack_s: f64,
}

impl Exchange {
    /// The sum of its parts.
    pub fn time_s(&self) -> f64 {
        self.pack_s + self.copy_s + self.network_s + self.unpack_s
    }
}

/// The calls from one place that were given device or managed memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeviceMemoryCalls {
    /// The function and its place.
    #[serde(flatten)]
    pub code: Code,
    /// Their number, over all ranks and threads.
    pub count: u64,
}
