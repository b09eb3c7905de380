//! What a trace holds besides MPI: regions, idle time, threads, counters and samples. All are over
//! the whole trace.

use rankle_trace::ThreadKind;
use serde::{Deserialize, Serialize};

use super::Place;

/// Another tool's trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    /// The format, such as "paraver".
    pub format: String,
    /// The tool that wrote it, where it says so.
    pub producer: Option<String>,
}

/// One named region, over all ranks and either all threads or all GPU streams.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// Its name.
    pub name: String,
    /// Where it first begins.
    #[serde(flatten)]
    pub place: Place,
    /// Whether it runs on a GPU.
    pub on_gpu: bool,
    /// How often it ran.
    pub count: u64,
    /// From begin to end, without counting twice where it lies within itself.
    pub time_s: f64,
    /// The same, less the regions, MPI calls and file I/O within it. A remark has none.
    pub self_s: f64,
}

/// Time outside MPI in which threads do no work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IdleState {
    /// What the trace calls it.
    pub name: String,
    /// Over all ranks' main threads.
    pub time_s: f64,
}

/// One thread or GPU stream.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ThreadWork {
    /// Its rank.
    pub rank: u32,
    /// Its number there, where 0 is the main thread.
    pub thread: u32,
    /// Its name.
    pub name: String,
    /// `cpu` or `gpu`.
    pub kind: ThreadKind,
    /// Its time outside MPI, file I/O and waits.
    pub work_s: f64,
}

/// One counter, over all ranks and threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterTotals {
    /// Its name.
    pub name: String,
    /// Its unit, where the trace gives one.
    pub unit: Option<String>,
    /// How often it was read.
    pub readings: u64,
    /// How much it counted while it was being read. `None` for a level, such as a temperature.
    pub total: Option<f64>,
    /// A level's mean over time, where each value holds until the thread's next.
    pub mean: Option<f64>,
    /// A level's lowest value.
    pub min: Option<f64>,
    /// A level's highest value.
    pub max: Option<f64>,
}

/// Where samples found the threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples {
    /// Their number.
    pub count: u64,
    /// By innermost function, the commonest first.
    pub functions: Vec<SampledFunction>,
    /// The rate that was asked of each running thread, if Rankle took them.
    #[serde(default)]
    pub rate_hz: Option<u32>,
    /// How many more were due, if Rankle took them.
    #[serde(default)]
    pub lost: Option<u64>,
    /// Whether some could not be read. The warnings say so.
    #[serde(skip)]
    pub is_damaged: bool,
}

/// The samples in one function.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SampledFunction {
    /// The function, and its line with the most samples.
    #[serde(flatten)]
    pub place: Place,
    /// Their number.
    pub count: u64,
}
