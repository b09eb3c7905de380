//! One split of the time that is lost to imbalance, which all rules share.

use crate::figures::{Figures, Pattern};
use crate::profile::Series;
use crate::to_s;

/// Phases count as uneven only if this part of all waiting is in the collectives between them.
const COLLECTIVE_SHARE: f64 = 0.8;

/// The time that the mean rank would wait if the ranks met after each iteration. Ranks that drift
/// apart and catch up wait less, so together these are at most the time that they do not compute.
#[derive(Clone, Copy, Default)]
pub(crate) struct Losses {
    /// In the main loop, or in the whole run if there is none.
    pub static_s: f64,
    pub moving_s: f64,
    pub noise_s: f64,
    /// Before and after the main loop.
    pub outside_s: f64,
    /// In phases of an iteration that load different ranks, and so cancel out in its sum.
    pub phases_s: f64,
}

/// The largest less the mean.
pub(super) fn excess_s(loads_s: &[f64]) -> f64 {
    loads_s.iter().copied().fold(0.0, f64::max) - loads_s.iter().sum::<f64>() / loads_s.len() as f64
}

/// Each rank's computation outside the main loop.
pub(super) fn outside_loop_s(figures: &Figures, whole: &Series) -> Vec<f64> {
    let mut loads_s: Vec<_> = figures.load.useful_s.iter().map(|it| it.unwrap_or(0.0)).collect();
    whole.totals.iter().for_each(|total| loads_s[total.rank.index()] -= to_s(total.in_loop_ns));
    loads_s
}

impl Losses {
    pub fn of(figures: &Figures, whole: &Series) -> Self {
        let (iterations, mean_s) = (&figures.iterations, figures.load.mean_useful_s.unwrap_or(0.0));
        let outside_s = excess_s(&outside_loop_s(figures, whole)).max(0.0);
        let mut losses = match iterations.course.lost_s.zip(iterations.course.static_s) {
            Some((lost_s, static_s)) => {
                let lasting_s = iterations.lasting_s.unwrap_or(static_s);
                let (static_s, noise_s) = (static_s.min(lasting_s), lost_s - lasting_s);
                Self { static_s, moving_s: lasting_s - static_s, noise_s, outside_s, phases_s: 0.0 }
            }
            None => Self { static_s: outside_s, ..Self::default() },
        };
        let idle_s = (figures.window.duration_s - mean_s).max(0.0);
        let mut room_s = idle_s;
        let Self { static_s, moving_s, noise_s, outside_s, .. } = &mut losses;
        for loss_s in [static_s, outside_s, moving_s, noise_s] {
            *loss_s = loss_s.min(room_s);
            room_s -= *loss_s;
        }

        let waited_s: f64 = figures.waits.waited_s.iter().flatten().sum();
        let at_collectives = figures.waits.collective_s >= Some(COLLECTIVE_SHARE * waited_s);
        if let Some(path) = figures.critical_path.as_ref().filter(|_| at_collectives) {
            let uneven = figures.imbalance.call_sites.iter().filter(|site| {
                site.ranks == figures.ranks
                    && matches!(site.course.pattern, Some(Pattern::Static | Pattern::Moving))
            });
            let in_phases_s: f64 = uneven.filter_map(|site| site.course.lost_s).sum();
            losses.phases_s = (in_phases_s.min(path.useful_s - mean_s) - losses.all_s()).max(0.0);
        }
        losses
    }

    /// What is not noise.
    pub fn lasting_s(&self) -> f64 {
        self.static_s + self.moving_s + self.outside_s + self.phases_s
    }

    pub fn all_s(&self) -> f64 {
        self.lasting_s() + self.noise_s
    }
}
