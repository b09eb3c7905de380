//! What a comparison gives. These types are the JSON of `rankle diff`, key for key, so a field may
//! be added but never renamed or removed.

use serde::Serialize;

use crate::figures::{Code, Place};

/// How two runs, or two sets of repeats, differ.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    /// Always [`crate::figures::SCHEMA`].
    pub schema: u32,
    /// How AFTER compares with BEFORE.
    pub verdict: Verdict,
    /// The figure that the verdict and the gate judge.
    pub judged: Judged,
    /// The verdict, and then its cause and its symptom, as sentences.
    pub summary: Vec<String>,
    /// The outcome, if there is a limit.
    pub gate: Option<Gate>,
    /// What to distrust, as sentences.
    pub warnings: Vec<String>,
    /// How noise was judged and what could not be compared, as sentences.
    pub notes: Vec<String>,
    /// The runs to compare with.
    pub before: Side,
    /// The runs to judge.
    pub after: Side,
    /// The window's length.
    pub run_time_s: Change,
    /// The main loop's iterations.
    pub iterations: Change,
    /// The mean time of one.
    pub iteration_time_s: Change,
    /// The efficiencies.
    pub efficiency: Efficiencies,
    /// The mean rank's computation.
    pub useful_s: Change,
    /// The sum of the iterations' imbalance times.
    pub imbalance_s: Change,
    /// The mean rank's waiting.
    pub waits: Waiting,
    /// The findings that came or went.
    pub findings: Vec<FindingChange>,
    /// What changed beyond noise: causes, symptoms and mere counts, each with the largest first.
    pub changes: Vec<Effect>,
    /// All call sites, the largest change first.
    pub call_sites: Vec<SiteChange>,
    /// All named regions, the largest change first.
    pub regions: Vec<SiteChange>,
}

/// How AFTER compares with BEFORE.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Beyond noise.
    Slower,
    /// Beyond noise.
    Faster,
    /// The interval holds 0.
    Noise,
    /// A run is incomplete or has failed, or the window leaves nothing to judge.
    Unknown,
}

/// The figure that is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Judged {
    /// The run time.
    #[serde(rename = "run_time_s")]
    RunTime,
    /// The time of an iteration, since the window leaves out part of a run.
    #[serde(rename = "iteration_time_s")]
    IterationTime,
}

/// A limit on the slowdown, and whether it is kept.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gate {
    /// The slowdown that is allowed, as a part of BEFORE.
    pub limit: f64,
    /// Whether it is kept.
    pub outcome: Outcome,
    /// Why, as a sentence.
    pub reason: String,
}

/// Whether a limit is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The whole interval is within it.
    Passed,
    /// It is not shown to be broken, but the interval reaches beyond it.
    Undecided,
    /// The slowdown is above it and beyond noise, or AFTER is incomplete or has failed.
    Failed,
}

/// One side's runs. Ranks, command and hosts are those of the first.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Side {
    /// Their names.
    pub runs: Vec<String>,
    /// The run time of each.
    pub run_times_s: Vec<f64>,
    /// Whether all ended normally and their recordings are whole.
    pub complete: bool,
    /// The number of processes.
    pub ranks: u32,
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The distinct host names.
    pub hosts: Vec<String>,
}

/// One figure on both sides.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Change {
    /// Its mean over BEFORE's runs.
    pub before: Option<f64>,
    /// Its mean over AFTER's runs.
    pub after: Option<f64>,
    /// `after` − `before`.
    pub change: Option<f64>,
    /// The 95% interval of `change`.
    pub interval: Option<[f64; 2]>,
    /// `change` / `before`.
    pub relative: Option<f64>,
    /// `interval` / `before`.
    pub relative_interval: Option<[f64; 2]>,
    /// Whether 0 lies outside `interval`, or the site is on one side only.
    pub beyond_noise: Option<bool>,
}

impl Change {
    /// The change if it is beyond noise, and else 0.
    pub fn real(&self) -> f64 {
        self.change.filter(|_| self.beyond_noise == Some(true)).unwrap_or(0.0)
    }
}

/// The efficiencies of [`crate::figures::Efficiency`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Efficiencies {
    /// The product of the rest.
    pub parallel: Change,
    /// Mean useful time / largest useful time.
    pub load_balance: Change,
    /// Largest useful time / run time.
    pub communication: Change,
    /// That of the threads.
    pub openmp: Change,
}

/// The waits of [`crate::figures::Waits`], divided by the number of ranks.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Waiting {
    /// The sum of the rest.
    pub total_s: Change,
    /// For senders.
    pub late_sender_s: Change,
    /// For receivers.
    pub late_receiver_s: Change,
    /// In collectives.
    pub collective_s: Change,
}

/// On which sides something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// On both.
    Both,
    /// Only in AFTER.
    New,
    /// Only in BEFORE.
    Gone,
}

/// A kind of finding that most runs of one side have, and most of the other lack.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FindingChange {
    /// Its kind.
    pub id: String,
    /// Whether it came or went.
    pub presence: Presence,
    /// What is wrong, in the first run that has it.
    pub headline: String,
}

/// A call site or a named region on both sides. All figures are for one rank.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SiteChange {
    /// As AFTER has it, unless it is gone.
    #[serde(flatten)]
    pub code: Code,
    /// Where BEFORE has it.
    pub place_before: Option<Place>,
    /// On which sides it is.
    pub presence: Presence,
    /// Whether it is file I/O outside MPI.
    pub is_file_io: bool,
    /// The mean rank's computation that leads up to the call, or within the region.
    pub computation_s: Change,
    /// The same on each run's heaviest rank.
    pub heaviest_s: Change,
    /// The rank that is heaviest in most runs of the side where `heaviest_s` is larger.
    pub heaviest_rank: Option<u32>,
    /// The time inside the call.
    pub inside_s: Change,
    /// The part of that which is spent waiting for other ranks.
    pub waiting_s: Change,
    /// How often it is called or entered.
    pub count: Change,
    /// The data that it moves.
    pub bytes: Change,
}

/// What kind of time changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EffectKind {
    /// Computation that leads up to a call.
    Computation,
    /// Computation within a named region. It is also counted at the call sites.
    Region,
    /// Time inside an MPI call, mostly not waiting.
    Mpi,
    /// Time inside a file call.
    FileIo,
    /// Waiting inside an MPI call. It is a symptom, and all the others are causes.
    Waiting,
}

/// A time, a count or a size that changed beyond noise at one place.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Effect {
    /// What kind of time it is.
    pub kind: EffectKind,
    /// The call site or the region.
    #[serde(flatten)]
    pub code: Code,
    /// On which sides that is.
    pub presence: Presence,
    /// Whether `time_s` is the heaviest rank's, which changed more than the mean rank's.
    pub is_heaviest: bool,
    /// That rank, if the change is mostly there and most runs agree on it.
    pub rank: Option<u32>,
    /// The time.
    pub time_s: Change,
    /// The mean rank's calls.
    pub count: Change,
    /// The mean rank's data.
    pub bytes: Change,
}

impl Effect {
    /// Whose time it is, in words.
    pub fn whose(&self) -> String {
        match self.rank {
            Some(rank) => format!("on rank {rank}"),
            None if self.is_heaviest => "on the heaviest rank".to_owned(),
            None => "per rank".to_owned(),
        }
    }
}
