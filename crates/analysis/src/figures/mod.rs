//! What an analysis gives. These types are the JSON of `rankle report`, key for key, so a field
//! may be added but never renamed or removed.
//!
//! Times are seconds, ratios run from 0 to 1, ranks are those of `MPI_COMM_WORLD`, and what a
//! trace cannot tell is `None`, never 0. Every string may hold text from the recorded program.

mod charts;
mod fold;
mod gpu;
mod imbalance;
mod prediction;
mod profile;
mod threads;
mod totals;
mod waits;

use serde::{Deserialize, Serialize};

pub use charts::*;
pub use fold::*;
pub use gpu::*;
pub use imbalance::*;
pub use prediction::*;
pub use profile::*;
pub use threads::*;
pub use totals::*;
pub use waits::*;

/// The version of this layout.
pub const SCHEMA: u32 = 1;

/// All figures of one run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Figures {
    /// Always [`SCHEMA`].
    pub schema: u32,
    /// The number of processes, recorded or not.
    pub ranks: u32,
    /// Whether every rank ended normally and its recording is whole.
    pub complete: bool,
    /// Whether the job is still running, so that this is the run so far.
    pub running: bool,
    /// What is left out and what is estimated, if the trace is scaled.
    pub scaled: Option<Scaled>,
    /// What to distrust, as sentences.
    pub warnings: Vec<String>,
    /// What could not be computed, or only in part, and why, as sentences.
    pub notes: Vec<String>,
    /// First to last event.
    pub duration_s: f64,
    /// What ran, and where.
    pub run: Run,
    /// A few sentences on what matters most, the most important first.
    pub summary: Vec<String>,
    /// What is worth fixing: the largest gain first, or without gains the costliest.
    pub findings: Vec<Finding>,
    /// The part of the run that everything from here to `openmp` describes.
    pub window: Window,
    /// The efficiencies within the window.
    pub efficiency: Efficiency,
    /// Each rank's computation within the window.
    pub load: Load,
    /// The main loop, iteration by iteration.
    pub iterations: Iterations,
    /// The imbalance of each part of the program.
    pub imbalance: Imbalance,
    /// Who waits for whom.
    pub waits: Waits,
    /// The chain of work that sets the run time.
    pub critical_path: Option<CriticalPath>,
    /// The run time on slower networks. It needs a replay.
    pub curves: Option<Curves>,
    /// The threads, if the program ran a parallel region.
    pub openmp: Option<OpenMp>,
    /// MPI time over the whole trace.
    pub mpi: Mpi,
    /// Point-to-point messages over the whole trace.
    pub messages: Messages,
    /// MPI-IO over the whole trace.
    pub io: Io,
    /// Other file I/O over the whole trace.
    pub file_io: FileIo,
    /// Named regions over the whole trace, the most time of their own first.
    pub regions: Vec<Region>,
    /// Idle time over the whole trace, the most first.
    pub idle: Vec<IdleState>,
    /// Each thread's work over the whole trace, where another tool tells of several in a rank.
    pub threads: Vec<ThreadWork>,
    /// The GPUs, if the trace has any.
    pub gpu: Option<Gpu>,
    /// The counters that the trace holds.
    pub counters: Vec<CounterTotals>,
    /// The samples that it holds.
    pub samples: Samples,
    /// How far the figures can be trusted.
    pub trust: Trust,
    /// Where each recorded rank was that did not finish, by rank.
    pub last_calls: Vec<LastCall>,
    /// What only the page draws. It is no part of the JSON.
    #[serde(skip_serializing)]
    pub charts: Charts,
}

/// A trace that keeps only some iterations in full.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scaled {
    /// The calls and marks that are there one by one.
    pub kept_calls: u64,
    /// Those that are only summed.
    pub summed_calls: u64,
    /// The most time of a rank that the kept iterations do not account for.
    pub unsampled_s: Option<f64>,
    /// The keys whose figures are estimated.
    pub estimated: Vec<String>,
}

/// Something worth fixing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its kind, which has a page of this name in docs/findings.
    pub id: String,
    /// What is wrong, in a sentence.
    pub headline: String,
    /// The run time that was measured to go to it. Findings can overlap.
    pub cost_s: f64,
    /// The run time that a replay without its cause wins.
    pub gain_s: Option<f64>,
    /// The ranks that cause it, not those that wait, the worst first. None if all do alike.
    pub ranks: Vec<u32>,
    /// Where to look.
    #[serde(flatten)]
    pub place: Place,
    /// For an imbalance, where samples find the extra time.
    #[serde(default)]
    pub extra_time: Option<ExtraTime>,
    /// What shows it, as sentences.
    pub evidence: Vec<String>,
    /// What to do.
    pub advice: String,
}

/// A place in the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The calling function, where a symbol names it.
    pub function: Option<String>,
    /// `file:line`, where there is debug information.
    pub source: Option<String>,
    /// `module+0xoffset`, given only where there is no `source`.
    pub address: Option<String>,
}

/// A call, or a region, at its place in the program.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Code {
    /// The function that is called, or the region's name.
    pub call: String,
    /// Where.
    #[serde(flatten)]
    pub place: Place,
}

/// What ran, and where.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    /// The program and its arguments, as the lowest recorded rank had them.
    pub command: Vec<String>,
    /// The MPI library's name and version.
    pub mpi_library: Option<String>,
    /// The distinct host names, in order of their first rank.
    pub hosts: Vec<String>,
    /// What it was read from, unless Rankle recorded it.
    #[serde(default)]
    pub imported: Option<Imported>,
}

/// The part of the run that the efficiencies describe.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// In words, such as "from MPI_Init to MPI_Finalize".
    pub description: String,
    /// Its start, after the first event.
    pub start_s: f64,
    /// Its length: the run time that the efficiencies divide by.
    pub duration_s: f64,
}

/// The efficiencies of the POP model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    /// `mpi` × `openmp`, or just `mpi` without threads.
    pub parallel: Option<f64>,
    /// `load_balance` × `communication`.
    pub mpi: Option<f64>,
    /// Mean useful time / largest useful time.
    pub load_balance: Option<f64>,
    /// Largest useful time / run time.
    pub communication: Option<f64>,
    /// The part of `communication` that an ideal network would keep. It needs a replay.
    pub serialisation: Option<f64>,
    /// `communication` / `serialisation`. It needs a replay.
    pub transfer: Option<f64>,
    /// The part of the ranks' useful time for which their threads work: the product of the rest.
    pub openmp: Option<f64>,
    /// What is left by threads that are idle outside parallel regions.
    pub openmp_serial: Option<f64>,
    /// What is left by threads that wait for the slowest in a region.
    pub openmp_load_balance: Option<f64>,
    /// What is left by starting, synchronising and ending regions.
    pub openmp_scheduling: Option<f64>,
}

/// Each rank's main thread within the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// Time outside MPI, file I/O and idle states, by rank.
    pub useful_s: Vec<Option<f64>>,
    /// Time inside MPI, by rank.
    pub mpi_s: Vec<Option<f64>>,
    /// Time in file I/O outside MPI, by rank.
    #[serde(default)]
    pub file_io_s: Vec<Option<f64>>,
    /// Time in which it is idle outside MPI, by rank. Only other tools' traces tell of any.
    #[serde(default)]
    pub idle_s: Vec<Option<f64>>,
    /// The mean of `useful_s`.
    pub mean_useful_s: Option<f64>,
    /// The rank with the most useful time.
    pub heaviest: Option<RankLoad>,
    /// The rank with the least useful time.
    pub lightest: Option<RankLoad>,
}

/// One rank's computation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankLoad {
    /// The rank.
    pub rank: u32,
    /// The host that it ran on.
    pub host: String,
    /// Its time outside MPI and file I/O.
    pub useful_s: f64,
}

/// How far the figures can be trusted. Whatever here is bad enough is also among the warnings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trust {
    /// The estimated time that recording took on the rank where it took most.
    pub overhead_s: Option<f64>,
    /// `overhead_s` as a part of that rank's run time.
    pub overhead_share: Option<f64>,
    /// How far the hosts' corrected clocks may still be off: 0 with one clock, `None` where the
    /// program's communication does not bound it.
    pub clock_error_s: Option<f64>,
    /// Messages that appear to arrive before they were sent, after correction.
    pub backward_messages: u64,
    /// Whether some ranks had fewer cores than one each.
    pub oversubscribed: Option<bool>,
    /// The largest part of its run time that any rank's main thread spent waiting for a core.
    pub core_wait_share: Option<f64>,
    /// Loaded libraries whose time counts as computation, such as "NCCL".
    pub unseen_libraries: Vec<String>,
    /// Ranks that left no readable recording.
    pub missing_ranks: Vec<u32>,
}

/// Where a rank was when its recording ended early.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LastCall {
    /// The rank.
    pub rank: u32,
    /// The call that it was in, or else the last one that it made.
    pub call: Option<String>,
    /// Whether it was inside `call`, or polling with it, rather than computing after it.
    pub inside: bool,
    /// Where `call` was made.
    #[serde(flatten)]
    pub place: Place,
    /// The rank that it was sending to or waiting for.
    pub peer: Option<u32>,
    /// The tag of that message.
    pub tag: Option<i32>,
    /// For how long it is known to have been inside the call, or after it.
    pub elapsed_s: f64,
}
