//! A process's definitions: one JSON object a line. They are few, so they favour being readable
//! and easy to extend. A reader skips keys and kinds that it does not know.

use serde::{Deserialize, Serialize};

use crate::{Address, Origin, SiteKind, Source, ThreadKind};

/// One line of the definitions stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Definition {
    /// The first line.
    Process(ProcessDefinition),
    /// `MPI_Init` returns.
    Started {
        /// When.
        init_end_ticks: u64,
    },
    /// Written now and then.
    Progress(Progress),
    /// Gives a site its number within the process.
    Site {
        /// The number that calls use.
        id: u32,
        /// What its calls are.
        #[serde(default, skip_serializing_if = "SiteKind::is_mpi")]
        role: SiteKind,
        /// The function in its C spelling, or a region's name.
        call: String,
        /// Where machine code made the call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        address: Option<Address>,
        /// Where an interpreter made it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        source: Option<Source>,
    },
    /// Gives a communicator its number within the process.
    Comm(CommDefinition),
    /// A communicator has a Cartesian topology. One member's word is enough.
    Grid {
        /// The communicator's number within the process.
        comm: u32,
        /// The number of processes along each dimension.
        sides: Vec<u32>,
    },
    /// A library is loaded whose work cannot be seen.
    UnseenLibrary {
        /// Its common name.
        name: String,
    },
    /// Something that a report must warn of.
    Warning {
        /// A sentence.
        text: String,
    },
    /// When the parts of one message's buffer were used.
    BufferUse(BufferUseDefinition),
    /// Calls from this site have been given device memory. Those name its [`device_memory_twin`].
    DeviceMemory {
        /// The site's number.
        site: u32,
    },
    /// GPU work is recorded. Its stream is no thread's: its calls are in no order, and their sites
    /// are those of [`Self::GpuWork`].
    GpuStream {
        /// The stream's number.
        stream: u32,
    },
    /// Gives a kind of GPU work its number.
    GpuWork(GpuWorkDefinition),
    /// More records of GPU work are lost.
    GpuDropped {
        /// How many more.
        records: u64,
    },
    /// The process is sampled.
    Sampling {
        /// The mean rate for each running thread.
        rate_hz: u32,
    },
    /// A stream holds one thread's [`readings`](super::readings), and no calls.
    SampleStream(SampleStreamDefinition),
    /// Gives a counter its number within the process. Its values are increases.
    Counter {
        /// The number that readings use.
        id: u32,
        /// Its name.
        name: String,
        /// Its unit, or nothing.
        unit: String,
    },
    /// Gives an executable or a library its number within the process.
    Module {
        /// The number that frames use.
        id: u32,
        /// Its path, or a word in square brackets for code that has no file.
        path: String,
        /// Its GNU build id, in hexadecimal.
        build_id: Option<String>,
    },
    /// Gives places in the code their numbers within the process.
    Frames {
        /// The number that samples use for the first. The others follow.
        first: u32,
        /// Each one's module, and an ELF address within its instruction.
        places: Vec<(u32, u64)>,
    },
    /// More samples are lost.
    SamplesLost {
        /// How many more.
        count: u64,
    },
    /// Only this part of the samples counts from now on, for the whole run.
    SamplesThinned {
        /// From 0 to 1.
        share: f64,
    },
    /// Calls are recorded only within a window of time.
    Window {
        /// The end of `MPI_Init`.
        from_ticks: u64,
        /// Its start.
        start_ticks: u64,
        /// Its end, if it has one.
        end_ticks: Option<u64>,
    },
    /// The program pauses the recording.
    Paused {
        /// When.
        ticks: u64,
    },
    /// It lets the recording go on.
    Resumed {
        /// When.
        ticks: u64,
    },
    /// The run's times were not measured. One rank says so for all.
    Prediction {
        /// How they came about, as a sentence.
        text: String,
        /// Whether it ends before the program did.
        is_cut: bool,
    },
    /// The run was predicted from another tool's trace. One rank says so for all.
    Origin(Origin),
    /// The last line, once `MPI_Finalize` has returned.
    Finished {
        /// When `MPI_Finalize` was entered.
        finalize_ticks: u64,
        /// How many blocks each thread wrote.
        blocks: Vec<u32>,
    },
    /// A kind from a later version.
    #[serde(other)]
    Unknown,
}

/// Who and where a process is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProcessDefinition {
    /// The size of `MPI_COMM_WORLD`.
    pub world_size: u32,
    /// The host's name.
    pub host: String,
    /// Names the running kernel.
    pub machine: String,
    /// Processes with the same name here read the same counter.
    pub clock: String,
    /// `CLOCK_REALTIME` less `CLOCK_MONOTONIC`.
    pub wall_offset_ns: i64,
    /// The processors that it may run on.
    pub cpus: Vec<u32>,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The MPI library's name and version.
    pub mpi_library: Option<String>,
    /// Whether the live file is a periodic copy, and so may be a moment behind.
    pub tail_is_copied: bool,
    /// When `MPI_Init` was entered.
    pub first_ticks: u64,
}

/// A [`BufferUse`](crate::BufferUse) in its process's own terms.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BufferUseDefinition {
    /// Whether the process sent the message.
    pub is_sent: bool,
    /// The site of the call that sent it, or that completed its receive.
    pub site: u32,
    /// The process's number for the communicator.
    pub comm: u32,
    /// The other side's rank there.
    pub peer: i32,
    /// The message's tag.
    pub tag: i32,
    /// By chunk, the computation between its use and that call.
    pub slack_ticks: Vec<u64>,
}

/// The number under which a site's calls are stored when they are given device memory.
pub fn device_memory_twin(site: u32) -> u32 {
    site | 1 << 30
}

/// A kernel, a kind of copy, a wait or an NVTX range, on one track.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GpuWorkDefinition {
    /// The number that the GPU stream's calls use.
    pub id: u32,
    /// Such as "GPU 0 stream 7".
    pub track: String,
    /// Whether the track is on a GPU.
    pub track_kind: ThreadKind,
    /// A kernel has its linker name.
    pub name: String,
    /// "kernel", "gpu_memcpy", "gpu_memset", "cuda_sync" or "nvtx".
    pub category: String,
}

/// The stream of one thread's samples. It passes to another thread when its own has ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampleStreamDefinition {
    /// The stream's number.
    pub stream: u32,
    /// The stream of that thread's calls, if it has one.
    pub calls_stream: Option<u32>,
}

/// A sign of life. It also ties the process's ticks to nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The process's counter.
    pub ticks: u64,
    /// `CLOCK_MONOTONIC` at that moment.
    pub monotonic_ns: u64,
    /// The estimated time that recording has taken so far.
    pub overhead_ticks: u64,
    /// How long the main thread has waited for a core since `MPI_Init`.
    pub core_wait_ns: Option<u64>,
}

/// One member's view of a communicator. The views of all members together give its groups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommDefinition {
    /// The number that this process's calls use, from 1.
    pub id: u32,
    /// The same in all members, and in no other communicator.
    pub key: u64,
    /// The program's handle, by which an unfinished call names it. 0 for windows and files.
    pub handle: u64,
    /// Whether its ranks are those of `MPI_COMM_WORLD`.
    pub is_world: bool,
    /// Whether this process is in the second group of an inter-communicator.
    pub second_group: bool,
    /// This process's rank in its group.
    pub rank: u32,
    /// The size of that group.
    pub size: u32,
    /// The size of an inter-communicator's other group, or 0.
    pub remote_size: u32,
}

impl CommDefinition {
    /// The number of processes that its ranks can name.
    #[inline]
    pub fn peers(&self) -> u32 {
        if self.remote_size > 0 { self.remote_size } else { self.size }
    }
}

impl Definition {
    /// The definition as a line.
    pub fn to_line(&self) -> Vec<u8> {
        // Serialising these types to memory cannot fail.
        let mut line = serde_json::to_vec(self).unwrap_or_default();
        line.push(b'\n');
        line
    }

    /// The definitions in a block, with `None` for a line that is not one.
    pub fn parse_block(payload: &[u8]) -> impl Iterator<Item = Option<Self>> {
        let lines = payload.split(|&byte| byte == b'\n').filter(|line| !line.is_empty());
        lines.map(|line| serde_json::from_slice(line).ok())
    }
}
