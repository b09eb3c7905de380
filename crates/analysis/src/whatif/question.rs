//! What a user asks of a run.

use rankle_replay::Pattern;
use rankle_topology::{Machine, Wish};

use super::SpeedUp;
use crate::WindowChoice;
use crate::units::{bandwidth, seconds};

/// What to change, and what to find out.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The part of the run to replay.
    pub window: WindowChoice,
    /// In place of the recorded one.
    pub machine: Option<Machine>,
    /// In place of every link's.
    pub latency_ns: Option<f64>,
    /// In place of every link's.
    pub bytes_per_s: Option<f64>,
    /// In place of the machine's speed.
    pub speed: Option<f64>,
    /// Where the ranks go.
    pub placement: Wish,
    /// Whether each iteration's work is shared out evenly.
    pub balances: bool,
    /// The parts that get faster.
    pub speed_ups: Vec<SpeedUp>,
    /// How messages overlap with computation.
    pub overlap: Option<Pattern>,
    /// Whether collectives run as under `rankle boost`.
    pub boosts: bool,
    /// Whether to find the curves.
    pub wants_curves: bool,
    /// Whether to draw the predicted run.
    pub wants_outlook: bool,
}

impl Question {
    fn changes_links(&self) -> bool {
        self.latency_ns.is_some() || self.bytes_per_s.is_some()
    }

    /// Whether the only reason for a machine is overlap, so that the recorded one is estimated.
    pub(super) fn keeps_network(&self) -> bool {
        self.machine.is_none() && !self.changes_links() && self.placement == Wish::default()
    }

    /// The report's ideal network needs no machine, and so gives the report's figure.
    pub(super) fn is_just_ideal(&self) -> bool {
        let is_ideal = self.machine.as_ref().is_some_and(Machine::is_ideal);
        is_ideal && !self.changes_links() && self.overlap.is_none() && !self.wants_curves
    }

    pub(super) fn needs_machine(&self) -> bool {
        let moves = self.placement != Wish::default();
        (self.machine.is_some() || self.changes_links() || self.overlap.is_some() || moves)
            && !self.is_just_ideal()
    }

    pub(super) fn speed(&self) -> f64 {
        self.speed.or(self.machine.as_ref().map(|it| it.speed)).unwrap_or(1.0)
    }

    /// What it changes, as phrases.
    pub fn changes(&self) -> Vec<String> {
        let machine = self.machine.as_ref().map(|machine| match machine.is_ideal() {
            true if self.changes_links() => "on an otherwise ideal network".into(),
            true => "on an ideal network".into(),
            false => format!("on {}", machine.name),
        });
        let overlap = self.overlap.map(|pattern| match pattern {
            Pattern::Ideal => "with ideal overlap".into(),
            Pattern::Measured => "with the overlap that the buffers allow".into(),
        });
        let changes = [
            machine,
            self.latency_ns.map(|it| format!("with a latency of {}", seconds(it / 1e9))),
            self.bytes_per_s.map(|it| format!("with a bandwidth of {}", bandwidth(it))),
            (self.placement != Wish::default()).then(|| "with another placement".into()),
            (self.speed() != 1.0)
                .then(|| format!("with processors {} times as fast", self.speed())),
            self.balances.then(|| "with balanced iterations".into()),
            overlap,
            self.boosts.then(|| "with boosted collectives".into()),
        ];
        let speed_ups = self.speed_ups.iter().map(|it| {
            if it.factor.is_finite() {
                format!("with {} {} times as fast", it.name, it.factor)
            } else {
                format!("without {}", it.name)
            }
        });
        changes.into_iter().flatten().chain(speed_ups).collect()
    }
}
