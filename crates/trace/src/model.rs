//! The event model. Times are nanoseconds after the trace's first event.

use serde::{Deserialize, Serialize};

use crate::{Detail, Summed};

/// A process, by its rank in `MPI_COMM_WORLD`.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[allow(clippy::exhaustive_structs, reason = "a number")]
pub struct Rank(pub u32);

impl Rank {
    /// The rank's place in a list by rank.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An index into [`Trace::sites`](crate::Trace::sites).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(clippy::exhaustive_structs, reason = "a number")]
pub struct SiteId(pub u32);

impl SiteId {
    /// Stands in for a site whose definition is lost.
    pub const UNKNOWN: Self = Self(0);

    /// The site's place in a list by site.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An index into [`Trace::communicators`](crate::Trace::communicators).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(clippy::exhaustive_structs, reason = "a number")]
pub struct CommId(pub u32);

/// What a site's calls are. All but the first three take no time, and only mark a moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum SiteKind {
    /// An MPI function.
    #[default]
    Mpi,
    /// A function of the C library that works on a file.
    FileIo,
    /// Time outside MPI in which the thread does no work, by another tool's word.
    Idle,
    /// The end of a message that another tool puts in no call.
    Message,
    /// The program says that an iteration begins, and so ends the one before.
    IterationBegin,
    /// The program says that an iteration ends.
    IterationEnd,
    /// The program enters a region that it has named.
    RegionBegin,
    /// The program leaves a region that it has named.
    RegionEnd,
    /// The thread starts an outermost OpenMP parallel region.
    ParallelBegin,
    /// That region has ended. The call has [`Call::team_ns`].
    ParallelEnd,
}

impl SiteKind {
    /// Whether it is [`Self::Mpi`].
    pub fn is_mpi(&self) -> bool {
        *self == Self::Mpi
    }
}

/// One function, called from one place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Site {
    /// What its calls are.
    pub kind: SiteKind,
    /// The function, in its C spelling. For a named region it is the region's name.
    pub call: String,
    /// Where the call returns to, if machine code made it.
    pub address: Option<Address>,
    /// The place in the source, as far as it is known.
    pub source: Source,
    /// A class such as "kernel" or [`DEVICE_MEMORY`](crate::DEVICE_MEMORY), or nothing.
    pub category: String,
}

/// A place in an executable or a shared library.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Address {
    /// The file's path during the run.
    pub module: String,
    /// Its GNU build id, in hexadecimal.
    pub build_id: Option<String>,
    /// The ELF virtual address.
    pub offset: u64,
}

/// A place in the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Source {
    /// The calling function.
    pub function: Option<String>,
    /// The source file.
    pub file: Option<String>,
    /// The line in it, from 1.
    pub line: Option<u32>,
}

/// A communicator, or the group behind a window or a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Communicator {
    /// The members of its one group, or of an inter-communicator's two, in the order of their
    /// ranks there. A member is `None` if it belongs to another job or left no recording.
    pub groups: [Vec<Option<Rank>>; 2],
    /// The sides of its Cartesian grid, if it has one. Members fill it with the last side fastest.
    pub grid: Vec<u32>,
}

/// The other side of an action.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Peer {
    /// There is none, as in a collective without a root.
    #[default]
    None,
    /// `MPI_ANY_SOURCE`, in a receive that has not completed.
    Any,
    /// A process of this job.
    Rank(Rank),
    /// A process of another job, or one that left no recording.
    Unknown,
}

impl Peer {
    /// The rank, where it is known.
    pub fn rank(self) -> Option<Rank> {
        match self {
            Self::Rank(rank) => Some(rank),
            _ => None,
        }
    }
}

/// What an action does. The numbers are stored in traces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[repr(u8)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum ActionKind {
    /// A message starts on its way.
    Send = 1,
    /// A receive takes its place in MPI's matching order. For a request that has one already,
    /// this call takes over a message that a matched probe found.
    PostReceive = 2,
    /// A message has arrived. Source, tag and size are the real ones.
    Receive = 3,
    /// A probe has found a message.
    Probe = 4,
    /// The process takes part in a collective. The peer is the root.
    Collective = 5,
    /// A one-sided operation, or synchronisation with its target.
    OneSided = 6,
    /// Reading from a file. With a request it occurs twice: when posted, and with its size when done.
    Read = 7,
    /// Writing to a file. With a request it occurs twice: with its size when posted, and when done.
    Write = 8,
    /// A request has ended, with nothing more to tell.
    Complete = 9,
    /// A request has ended without effect.
    Cancel = 10,
    /// Only in stored calls, where it stands for one entry of [`Call::team_ns`].
    #[doc(hidden)]
    ThreadWork = 11,
    /// At the end of a region on a GPU: it has copied or filled so much memory.
    Copy = 12,
    /// Only in stored calls, where it stands for [`Call::detail`].
    #[doc(hidden)]
    Detail = 13,
    /// Only in stored calls, where it stands for one entry of [`Call::summed`].
    #[doc(hidden)]
    Summed = 14,
    /// Only in stored calls, where it names the time of [`Detail::Summed`].
    #[doc(hidden)]
    Stretch = 15,
    /// Only in stored calls, where it names the site that posted the next action's request.
    #[doc(hidden)]
    Origin = 16,
    /// Only in stored calls, where it stands for a summed burst or region that holds a sample.
    #[doc(hidden)]
    Instance = 17,
    /// Only in stored calls, where it holds a checksum of the tags of the next action's messages.
    #[doc(hidden)]
    Tags = 18,
}

impl ActionKind {
    /// The kind with this number.
    #[doc(hidden)]
    pub fn from_code(code: u8) -> Option<Self> {
        use ActionKind::*;
        [Send, PostReceive, Receive, Probe, Collective, OneSided, Read, Write, Complete, Cancel]
            .into_iter()
            .chain([ThreadWork, Copy, Self::Detail, Self::Summed, Stretch, Origin, Instance, Tags])
            .find(|kind| *kind as u8 == code)
    }
}

/// One effect of a call. `MPI_Sendrecv` has two, and `MPI_Waitall` one for each request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Action {
    /// What happens.
    pub kind: ActionKind,
    /// On which communicator.
    pub comm: Option<CommId>,
    /// With whom.
    pub peer: Peer,
    /// The message's tag: `None` for `MPI_ANY_TAG`, and where there is no message.
    pub tag: Option<i32>,
    /// How much data.
    pub bytes: u64,
    /// Ties the start of a non-blocking operation to its end. Unique within the process.
    pub request: Option<u64>,
}

impl Action {
    /// The size in a [`ActionKind::Receive`] where MPI did not tell it.
    pub const UNKNOWN_BYTES: u64 = u64::MAX;
}

/// One call, or a run of polls from one site that found nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Call {
    /// The thread, where 0 is the one that initialised MPI.
    pub thread: u32,
    /// What was called, and from where.
    pub site: SiteId,
    /// When it was entered.
    pub start_ns: u64,
    /// When it returned.
    pub end_ns: u64,
    /// The number of calls: above 1 for merged polls, or merged small reads and writes.
    pub count: u64,
    /// The time inside. For merged calls, whose spans may overlap, it is less than the span.
    pub busy_ns: u64,
    /// Its effects.
    pub actions: Vec<Action>,
    /// At the end of a parallel region, by OpenMP thread number: the time that each thread spent
    /// in it, less its waits for the other threads. At the end of such a wait of the main thread,
    /// which is idle time without length: how long it was.
    pub team_ns: Vec<u64>,
    /// How much of it a scaled trace has kept. Unless that is all, `count` may be 0.
    pub detail: Detail,
    /// Its effects that are only counted.
    pub summed: Vec<Summed>,
}

/// What is known of one process besides its calls.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Process {
    /// Its host's name.
    pub host: String,
    /// Names the running kernel. Processes that share it share processors.
    pub machine: String,
    /// The processors that it was allowed, or none if that is unknown.
    pub cpus: Vec<u32>,
    /// Its program and arguments.
    pub command: Vec<String>,
    /// Its MPI library's name and version.
    pub mpi_library: Option<String>,
    /// Loaded libraries whose work cannot be seen.
    pub unseen_libraries: Vec<String>,
    /// The estimated time that recording took.
    pub overhead_ns: Option<u64>,
    /// How long the main thread was ready to run but had no core.
    pub core_wait_ns: Option<u64>,
    /// Its first event.
    pub first_ns: u64,
    /// The end of `MPI_Init`.
    pub init_end_ns: u64,
    /// The start of `MPI_Finalize`, or else the end of what is known of the main thread.
    pub work_end_ns: u64,
    /// Its last event is no earlier than this.
    pub last_ns: u64,
    /// How its recording ends.
    pub ending: Ending,
    /// By number, where another tool describes them or GPU work was recorded.
    pub threads: Vec<Thread>,
    /// How many records of its GPU work are lost. `None` unless Rankle recorded that work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dropped_gpu_records: Option<u64>,
    /// Samples, if it was recorded with its buffers watched.
    #[serde(skip)]
    pub buffer_uses: Vec<BufferUse>,
}

/// When the chunks of one message's buffer were last written before it was sent, or first used
/// after it had arrived.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct BufferUse {
    /// The call that sent it, or that completed its receive.
    pub site: SiteId,
    /// Its send or its receive, without a size.
    pub action: Action,
    /// By chunk, the computation between its use and that call.
    pub slack_ns: Vec<u64>,
}

impl BufferUse {
    /// Into how many equal chunks a message is cut.
    #[doc(hidden)]
    pub fn chunks(size_bytes: u64) -> u64 {
        if size_bytes < 2 << 10 { 1 } else { (size_bytes / (8 << 10)).clamp(2, 8) }
    }
}

/// What a thread is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum ThreadKind {
    /// It runs on a processor.
    #[default]
    Cpu,
    /// A stream of work on a GPU.
    Gpu,
    /// It only holds counters or remarks.
    Other,
}

/// A thread, or a track that is read like one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Thread {
    /// Its name.
    pub name: String,
    /// What it is.
    pub kind: ThreadKind,
    /// Whether it is idle outside its regions. Only the main thread has calls that say so.
    pub works_only_in_regions: bool,
    /// Whether it takes part in the main thread's parallel regions.
    pub in_teams: bool,
    /// Its time outside MPI, file I/O and waits, over the whole trace.
    pub work_ns: u64,
}

/// How a process's recording ends.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Ending {
    /// `MPI_Finalize` returned.
    Finished,
    /// The process died, or is still running.
    Unfinished(Option<LastCall>),
    /// The recording stopped before the process did, or its end is lost.
    #[default]
    Cut,
}

/// Where an unfinished process was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct LastCall {
    /// The call that it was in, or else the last one that it made.
    pub site: SiteId,
    /// Whether it was in that call, or polling with it.
    pub inside: bool,
    /// Whom the call named.
    pub peer: Peer,
    /// The tag that it named.
    pub tag: Option<i32>,
    /// For how long it is known to have been in the call, or after it.
    pub elapsed_ns: u64,
}

/// "rank 3" or "ranks 0-2, 5", from ascending ranks. Those beyond `max_ranges` are only counted.
#[doc(hidden)]
pub fn describe_ranks(ranks: &[u32], max_ranges: usize) -> String {
    let ranges: Vec<_> =
        ranks.chunk_by(|a, b| a.checked_add(1) == Some(*b)).take(max_ranges).collect();
    let parts = ranges.iter().map(|range| match range {
        [first, .., last] => format!("{first}-{last}"),
        _ => range[0].to_string(),
    });
    let (noun, list) =
        (if ranks.len() == 1 { "rank" } else { "ranks" }, Vec::from_iter(parts).join(", "));
    match ranks.len() - ranges.iter().map(|range| range.len()).sum::<usize>() {
        0 => format!("{noun} {list}"),
        more => format!("{noun} {list} and {more} more"),
    }
}
