//! What an imbalance costs over the iterations, and whether it is static, moving or noise.

use crate::figures::{Course, Pattern};
use crate::profile::{Loads, RankTotal, Series};

/// An imbalance of less than this part of the load is none.
const EVEN_SHARE: f64 = 0.02;
/// Fewer iterations show no pattern.
const MIN_SLOTS: usize = 4;
/// The correlation between one iteration's deviations and the next one's that is no chance.
const PERSISTENCE: f64 = 0.5;
/// The part of the iterations in which a heaviest rank that travels keeps its pace.
const REGULAR_SHARE: f64 = 0.85;
/// An imbalance comes in episodes if a quarter of the iterations hold this part of it.
const EPISODES_SHARE: f64 = 0.8;

/// The few iterations that hold most of an imbalance, in order.
pub(crate) struct Episodes {
    pub slots: Vec<usize>,
}

impl Episodes {
    pub fn of(series: &Series) -> Option<Self> {
        let ranks = series.totals.len();
        let active = series.slots.iter().enumerate().filter(|(_, loads)| loads.max_ns > 0);
        let mut losses: Vec<_> =
            active.map(|(slot, loads)| (loads.excess_ns(ranks), slot)).collect();
        losses.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (all_ns, largest_ns) = (losses.iter().map(|it| it.0).sum::<f64>(), losses.first()?.0);
        let large = losses.iter().take_while(|(loss_ns, _)| *loss_ns >= largest_ns / 4.0);
        let (lost_ns, mut slots): (Vec<f64>, Vec<usize>) = large.copied().unzip();
        slots.sort_unstable();
        let are_few = losses.len() >= 2 * MIN_SLOTS && 4 * slots.len() <= losses.len();
        (are_few && lost_ns.iter().sum::<f64>() >= EPISODES_SHARE * all_ns)
            .then_some(Self { slots })
    }

    pub fn period(&self) -> Option<usize> {
        let mut gaps = self.slots.windows(2).map(|pair| pair[1] - pair[0]);
        let first = gaps.next()?;
        (self.slots.len() > 2 && first > 1 && gaps.all(|gap| gap == first)).then_some(first)
    }

    /// One or two delays show in the totals, but say nothing of the work.
    pub fn are_accidents(&self) -> bool {
        self.slots.len() <= 2
    }
}

pub(crate) fn course(series: &Series) -> Course {
    let ranks = series.totals.len();
    if ranks < 2 {
        return Course::default();
    }
    let (totals, in_loop) =
        (series.loads_of(RankTotal::load_ns), series.loads_of(|it| it.in_loop_ns));
    let lost_in_loop_ns: f64 = series.slots.iter().map(|loads| loads.excess_ns(ranks)).sum();
    let lost_ns = lost_in_loop_ns + series.loads_of(|total| total.outside_ns).excess_ns(ranks);
    let slots = series.slots.iter().filter(|loads| loads.max_ns > 0).count();
    // Chance alone leaves 1 / √slots of an imbalance in the totals.
    let static_share = (2.0 / (slots as f64).sqrt()).clamp(0.5, 0.9);
    let pattern = match () {
        _ if lost_ns <= EVEN_SHARE * totals.mean_ns(ranks) => Some(Pattern::Even),
        _ if slots < MIN_SLOTS || lost_in_loop_ns < lost_ns / 2.0 => None,
        _ if Episodes::of(series).is_some_and(|it| it.are_accidents()) => Some(Pattern::Noise),
        _ if in_loop.excess_ns(ranks) >= static_share * lost_in_loop_ns => Some(Pattern::Static),
        _ if is_foretold(series) => Some(Pattern::Moving),
        _ => Some(Pattern::Noise),
    };
    Course { lost_s: Some(lost_ns / 1e9), static_s: Some(totals.excess_ns(ranks) / 1e9), pattern }
}

/// Whether one iteration foretells the next, beyond what the totals tell: the same ranks stay
/// heavy for a while, the heaviest travels at an even pace, or episodes come with a period.
pub(crate) fn is_foretold(series: &Series) -> bool {
    let ranks = series.totals.len();
    let slots: Vec<&Loads> = series.slots.iter().filter(|loads| loads.max_ns > 0).collect();
    if slots.len() < MIN_SLOTS {
        return false;
    }
    let static_scatter = series.loads_of(|it| it.in_loop_ns).scatter(ranks) / slots.len() as f64;
    let scatter = slots.iter().map(|loads| loads.scatter(ranks)).sum::<f64>() - static_scatter;
    let lagged = slots
        .windows(2)
        .map(|pair| pair[1].lagged as f64 - pair[1].mean_ns(ranks) * pair[0].sum_ns as f64);
    let lagged = lagged.sum::<f64>() - static_scatter * (1.0 - 1.0 / slots.len() as f64);

    let place = |loads: &Loads| series.totals.partition_point(|it| it.rank < loads.heaviest);
    let paces: Vec<_> =
        slots.windows(2).map(|it| (ranks + place(it[1]) - place(it[0])) % ranks).collect();
    let steady = paces.windows(2).filter(|pair| pair[0] == pair[1] && pair[0] != 0).count();
    Episodes::of(series).is_some_and(|episodes| episodes.period().is_some())
        || (scatter > 0.0 && lagged >= PERSISTENCE * scatter)
        || (slots.len() >= 2 * MIN_SLOTS
            && steady as f64 >= REGULAR_SHARE * (paces.len() - 1) as f64)
}
