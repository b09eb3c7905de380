//! What replays tell.

use serde::{Deserialize, Serialize};

use super::{Code, Window};

/// The JSON of `rankle predict`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prediction {
    /// Always [`SCHEMA`](super::SCHEMA).
    pub schema: u32,
    /// The number of processes.
    pub ranks: u32,
    /// What was changed, as phrases such as "with balanced iterations".
    pub changes: Vec<String>,
    /// The part of the run that was replayed.
    pub window: Window,
    /// Its recorded length.
    pub measured_s: f64,
    /// Its length with the changes.
    pub predicted_s: f64,
    /// The first less the second.
    pub gain_s: f64,
    /// The machine, unless each call kept its recorded cost.
    pub machine: Option<MachineFigures>,
    /// What overlapping wins, if it was asked for.
    pub overlap: Option<OverlapFigures>,
    /// The predicted run on slower networks, if that was asked for.
    pub curves: Option<Curves>,
    /// What to distrust, as sentences.
    pub warnings: Vec<String>,
    /// What was assumed, as sentences.
    pub notes: Vec<String>,
    /// What only the page draws.
    #[serde(skip_serializing)]
    pub outlook: Option<Outlook>,
}

/// A machine, with the ranks on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MachineFigures {
    /// Its name.
    pub name: String,
    /// Where the ranks are, in words.
    pub placement: String,
    /// The levels at which any two ranks meet, innermost first.
    pub levels: Vec<LevelFigures>,
}

/// One level's links.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LevelFigures {
    /// Its name.
    pub name: String,
    /// One way.
    pub latency_s: f64,
    /// `None` if it has no limit.
    pub bandwidth_bytes_per_s: Option<f64>,
}

/// What overlapping messages with computation wins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OverlapFigures {
    /// The run time with all other changes.
    pub without_s: f64,
    /// What overlapping takes off that.
    pub gain_s: f64,
    /// On a network with so many times less bandwidth, the overlapped program is still as fast as
    /// the other is on this one. `None` if bandwidth does not matter.
    pub bearable_slowdown: Option<f64>,
    /// The sites with the most data, the largest gain first.
    pub call_sites: Vec<SiteGain>,
}

/// What overlapping only one call site's messages wins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteGain {
    /// The call.
    #[serde(flatten)]
    pub code: Code,
    /// Whether its messages leave early.
    pub sends: bool,
    /// Whether its messages are waited for late.
    pub receives: bool,
    /// The run time won.
    pub gain_s: f64,
}

/// The run time on slower networks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curves {
    /// The run time that the slowdowns are measured from.
    pub base_s: f64,
    /// The machine's level whose links vary. Without a machine, latency is added to the recorded
    /// costs, and bandwidth is a limit on each rank's sending.
    pub level: Option<String>,
    /// Against seconds of latency.
    pub latency: Curve,
    /// Against bytes a second. `None` if no sizes are known.
    pub bandwidth: Option<Curve>,
}

/// The run time against one property of the network.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// The property, from the fastest network to the slowest.
    pub values: Vec<f64>,
    /// The run time at each.
    pub runtime_s: Vec<f64>,
    /// Where the run is 1% slower. `None` if that is beyond the last value.
    pub at_1_percent: Option<f64>,
    /// The same for 5%.
    pub at_5_percent: Option<f64>,
}

/// A predicted run, roughly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outlook {
    /// What was changed.
    pub title: String,
    /// The run time.
    pub predicted_s: f64,
    /// The length of a slice. The first starts with the timeline.
    pub slice_s: f64,
    /// How many consecutive ranks share a row.
    pub ranks_per_row: u32,
    /// By row and slice, the part that is computation.
    pub useful_percent: Vec<Vec<u8>>,
}
