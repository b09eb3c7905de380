//! Load imbalance over time, and by part of the program. A *load* is a rank's useful time.

use serde::{Deserialize, Serialize};

use super::Code;

/// How an imbalance behaves over the iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pattern {
    /// There is next to none.
    Even,
    /// The same ranks are heavy throughout.
    Static,
    /// The heavy ranks change, but one iteration foretells the next.
    Moving,
    /// The heavy ranks change at random.
    Noise,
}

/// How the iterations were told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FoundBy {
    /// From the calls that repeat.
    Calls,
    /// From the program's iteration marks.
    Marks,
    /// From a named region that holds the whole body of the loop.
    Region,
}

/// What an imbalance costs over all iterations, and how it behaves.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Course {
    /// The sum of the iterations' imbalance times.
    pub lost_s: Option<f64>,
    /// The part of that which shows in the ranks' totals.
    pub static_s: Option<f64>,
    /// What the larger part is.
    pub pattern: Option<Pattern>,
}

/// The main loop. Each list has one value for each iteration, or for each group of them, whose
/// loads are then summed. The lists are empty where there is no loop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Iterations {
    /// The number of iterations within the window.
    pub count: Option<u64>,
    /// The number of the first of them, from 0.
    pub first: u64,
    /// How many iterations make a group: 1 up to 10,000 iterations, or 50 in a scaled trace. The last may have fewer.
    pub group_size: u64,
    /// How they were told apart.
    pub found_by: Option<FoundBy>,
    /// The call or mark that tells them apart, on the lowest rank that has one.
    pub anchor: Option<Code>,
    /// Their part of the run time.
    pub time_share: Option<f64>,
    /// The imbalance over all of them.
    #[serde(flatten)]
    pub course: Course,
    /// The part of `lost_s` that is static or moving, and not noise.
    #[serde(default)]
    pub lasting_s: Option<f64>,
    /// When it begins, after the first event: the mean over the ranks.
    pub start_s: Vec<f64>,
    /// How long it takes: the mean over the ranks.
    pub duration_s: Vec<f64>,
    /// Largest load / mean load − 1.
    pub percent_imbalance: Vec<Option<f64>>,
    /// (Largest − mean) / largest × n / (n − 1), for n ranks.
    pub imbalance_percentage: Vec<Option<f64>>,
    /// Largest − mean.
    pub imbalance_time_s: Vec<f64>,
    /// The loads' standard deviation, with n − 1.
    pub std_dev_s: Vec<Option<f64>>,
    /// The mean load.
    pub norm_s: Vec<f64>,
    /// The lowest rank with the largest load.
    pub heaviest_rank: Vec<Option<u32>>,
}

/// The five metrics of one set of loads, as in [`Iterations`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    /// Largest load / mean load − 1.
    pub percent_imbalance: Option<f64>,
    /// (Largest − mean) / largest × n / (n − 1).
    pub imbalance_percentage: Option<f64>,
    /// Largest − mean.
    pub imbalance_time_s: f64,
    /// The standard deviation, with n − 1.
    pub std_dev_s: Option<f64>,
    /// The mean load.
    pub norm_s: f64,
    /// The lowest rank with the largest load.
    pub heaviest_rank: Option<u32>,
}

/// The imbalance of each part of the program. Each list has the most load first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Imbalance {
    /// The computation within each named region, nested ones included.
    pub regions: Vec<Part>,
    /// The computation that leads up to each call site, since the call before.
    pub call_sites: Vec<Part>,
}

/// One part of the program, over the ranks that enter it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// The call that ends it, or the region and where that begins.
    #[serde(flatten)]
    pub code: Code,
    /// How many ranks enter it.
    pub ranks: u32,
    /// How often, over all of them.
    pub count: u64,
    /// The metrics of their total loads in it.
    #[serde(flatten)]
    pub metrics: Metrics,
    /// Its imbalance over the iterations. What lies outside the loop counts as one more.
    #[serde(flatten)]
    pub course: Course,
}
