//! What folding gives: the JSON of `rankle fold`. A place along a region runs from 0 to 1.

use rankle_trace::SourceLines;
use serde::{Deserialize, Serialize};

use super::Code;

/// What the samples show.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fold {
    /// Always [`SCHEMA`](super::SCHEMA).
    pub schema: u32,
    /// The samples of all threads within the window, outside MPI.
    pub samples: u64,
    /// Those that were due, but are not in the trace. `None` for another tool's.
    pub lost_samples: Option<u64>,
    /// The rate that was asked of each running thread.
    pub rate_hz: Option<u32>,
    /// What to distrust, as sentences.
    pub warnings: Vec<String>,
    /// What is missing and why, as sentences.
    pub notes: Vec<String>,
    /// The most time first.
    pub regions: Vec<FoldedRegion>,
    /// Large regions that cannot be folded, the most time first.
    pub unfolded: Vec<UnfoldedRegion>,
    /// Where all of `samples` are, the most first.
    pub routines: Vec<RoutineShare>,
    /// The heaviest rank beside a typical one.
    pub comparison: Option<Comparison>,
    /// How well cut stacks were rebuilt, where the trace has more of them.
    pub rebuilt: Option<Rebuilt>,
    /// What only the page draws. It is no part of the JSON.
    #[serde(skip_serializing)]
    pub charts: FoldCharts,
}

/// Which stretches of the program a region is made of, and how many.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RegionOutline {
    /// A named region's name, or words for the computation between two calls.
    pub name: String,
    /// Whether the program has named it.
    pub is_named: bool,
    /// The call after which the computation begins.
    pub after: Option<Code>,
    /// The call before which it ends.
    pub before: Option<Code>,
    /// Its instances on all ranks, without the outliers.
    pub instances: u64,
    /// Their time in all.
    pub time_s: f64,
    /// That as a part of all ranks' run time.
    pub time_share: f64,
    /// The samples in them, of all threads.
    pub samples: u64,
    /// Where those are, the most first.
    pub routines: Vec<RoutineShare>,
}

/// Instances that are alike, laid over each other.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FoldedRegion {
    /// What it is.
    #[serde(flatten)]
    pub outline: RegionOutline,
    /// The instances that were dropped for their length.
    pub outliers: u64,
    /// Their time in all.
    pub outliers_s: f64,
    /// The mean length of an instance.
    pub duration_s: f64,
    /// The ranks that its samples come from.
    pub ranks: Vec<u32>,
    /// The counters that were read at both ends of its instances.
    pub counters: Vec<FoldedCounter>,
    /// In order, from 0 to 1.
    pub phases: Vec<Phase>,
    /// The routines along it, by depth and then in order.
    pub nesting: Vec<NestedRoutine>,
}

/// A region with too little to fold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct UnfoldedRegion {
    /// What it is.
    #[serde(flatten)]
    pub outline: RegionOutline,
    /// What it lacks, in words.
    pub why: String,
}

/// One counter in one region.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FoldedCounter {
    /// Its name.
    pub name: String,
    /// Its unit, where the trace gives one.
    pub unit: Option<String>,
    /// Its mean rate.
    pub per_s: f64,
    /// The samples that have it.
    pub samples: u64,
}

/// A part of a region in which the code and the rates stay the same.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    /// Where it begins.
    pub start: f64,
    /// Where it ends.
    pub end: f64,
    /// The samples in it. With none, the thread was asleep or in the kernel.
    pub samples: u64,
    /// The routines that most of them agree on, the outermost first.
    pub stack: Vec<String>,
    /// The busiest `file:line` of the innermost of those that has lines.
    pub source: Option<String>,
    /// In the order of the region's counters.
    pub rates: Vec<Rate>,
    /// Where its samples are, the most first.
    pub routines: Vec<RoutineShare>,
    /// The lines that its samples are in or have been called from, the most first.
    pub lines: Vec<LineShare>,
}

/// How fast a counter rises in a phase.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    /// The counter's name.
    pub counter: String,
    /// `None` where too few samples tell.
    pub per_s: Option<f64>,
    /// Its standard error, were the samples independent.
    pub error_per_s: Option<f64>,
}

/// The samples whose innermost frame is in one routine.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RoutineShare {
    /// Its name.
    pub function: String,
    /// Its busiest `file:line`.
    pub source: Option<String>,
    /// Their number.
    pub samples: u64,
    /// Their part of all samples.
    pub share: f64,
}

/// The samples that have one line in their stack.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineShare {
    /// `file:line`.
    pub source: String,
    /// Their part of all samples.
    pub share: f64,
}

/// A routine's place along a region, or in a flame graph.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NestedRoutine {
    /// The number of its callers.
    pub depth: u32,
    /// Where it begins.
    pub start: f64,
    /// Where it ends.
    pub end: f64,
    /// Its name.
    pub function: String,
    /// Its busiest `file:line` there, calls included.
    pub source: Option<String>,
}

/// The computation of two ranks' main threads.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// The rank that computes most.
    pub heavy_rank: u32,
    /// The median of the others.
    pub typical_rank: u32,
    /// The largest difference first.
    pub routines: Vec<ComparedRoutine>,
}

/// One routine's own time on both.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ComparedRoutine {
    /// Its name.
    pub function: String,
    /// The `file:line` with the most extra time on the heavy rank.
    pub source: Option<String>,
    /// On the heavy rank.
    pub heavy_s: f64,
    /// On the typical one.
    pub typical_s: f64,
    /// The standard error of their difference.
    pub error_s: f64,
}

/// Where samples find the extra time of those who cause an imbalance.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExtraTime {
    /// The routine with the most.
    pub function: String,
    /// Its `file:line` with the most.
    pub source: Option<String>,
    /// How much more the routine takes on a heavy rank or thread than on the mean of the others.
    pub time_s: f64,
}

/// The folded samples' rebuilt stacks, held against the recorded ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rebuilt {
    /// The samples that were compared.
    pub samples: u64,
    /// Those whose stacks were cut.
    pub cut: u64,
    /// Those that came out with exactly the recorded routines.
    pub exact: u64,
    /// Those that did if a routine that calls itself counts once.
    pub but_for_recursion: u64,
    /// Those that are right in that sense as far as they go, but may lack outer routines.
    pub but_for_outer_frames: u64,
}

/// The page's pictures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FoldCharts {
    /// All samples outside MPI. Its places are parts of their number.
    pub flames: Vec<NestedRoutine>,
    /// The lines of those samples.
    pub lines: Vec<LineShare>,
    /// The text around the lines that are named anywhere.
    pub source_lines: SourceLines,
}
