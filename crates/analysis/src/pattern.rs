//! What an imbalance costs over the iterations, and whether it is static, moving or noise.

use crate::figures::{Course, Pattern};
use crate::profile::{Drift, Loads, RankTotal, Series};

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
/// So many long delays show in the totals, but say nothing of the work.
const MAX_ACCIDENTS: usize = 2;

/// The few iterations that hold most of an imbalance.
pub(crate) struct Episodes {
    /// In order.
    pub slots: Vec<usize>,
    pub lost_s: f64,
}

impl Episodes {
    /// Those that recur come first, even beside a few that are much larger.
    pub fn of(series: &Series) -> Option<Self> {
        let ranks = series.totals.len();
        let active = series.slots.iter().enumerate().filter(|(_, loads)| loads.max_ns > 0);
        let mut losses: Vec<_> =
            active.map(|(slot, loads)| (loads.excess_ns(ranks) / 1e9, slot)).collect();
        losses.sort_by(|a, b| b.0.total_cmp(&a.0));
        let largest = Self::among(&losses).or_else(|| Self::standing_out(&losses));
        let set_aside =
            largest.as_ref().filter(|it| it.are_accidents()).map_or(0, |it| it.slots.len());
        Self::among(&losses[set_aside..]).filter(|it| it.period().is_some()).or(largest)
    }

    /// The losses near the largest, of losses that descend.
    fn largest(losses: &[(f64, usize)]) -> Option<Self> {
        let least_s = losses.first()?.0 / 4.0;
        let large = losses.iter().take_while(|(loss_s, _)| *loss_s > least_s);
        let (lost_s, mut slots): (Vec<f64>, Vec<usize>) = large.copied().unzip();
        slots.sort_unstable();
        let are_few =
            losses.len() >= 2 * MIN_SLOTS && (1..=losses.len() / 4).contains(&slots.len());
        are_few.then(|| Self { slots, lost_s: lost_s.iter().sum() })
    }

    fn among(losses: &[(f64, usize)]) -> Option<Self> {
        let all_s: f64 = losses.iter().map(|(loss_s, _)| loss_s).sum();
        Self::largest(losses).filter(|it| it.lost_s >= EPISODES_SHARE * all_s)
    }

    fn standing_out(losses: &[(f64, usize)]) -> Option<Self> {
        Self::largest(losses).filter(Self::are_accidents)
    }

    pub fn period(&self) -> Option<usize> {
        let mut gaps: Vec<_> = self.slots.windows(2).map(|pair| pair[1] - pair[0]).collect();
        gaps.sort_unstable();
        let usual = *gaps.get(gaps.len() / 2)?;
        let regular = gaps.iter().filter(|&&gap| gap == usual).count();
        (usual > 1 && regular > 1 && 4 * regular >= 3 * gaps.len()).then_some(usual)
    }

    pub fn are_accidents(&self) -> bool {
        self.slots.len() <= MAX_ACCIDENTS
    }
}

/// The course of the whole loop, and the part of its loss that is not noise.
pub(crate) fn course_of_loop(series: &Series, drift: &Drift) -> (Course, Option<f64>) {
    let mut course = course(series);
    let (Some(lost_s), Some(static_s), Some(pattern)) =
        (course.lost_s, course.static_s, course.pattern)
    else {
        return (course, None);
    };
    let drift_s = drift.lasting_s(series.totals.len());
    let lasting_s = match Episodes::of(series) {
        Some(episodes) if episodes.period().is_some() => episodes.lost_s.max(drift_s),
        Some(episodes) if episodes.are_accidents() => {
            let rest = || {
                series.slots.iter().enumerate().filter(|(slot, _)| !episodes.slots.contains(slot))
            };
            let mut heaviest = rest().map(|(_, loads)| loads.heaviest);
            let first = heaviest.next();
            let is_steady = heaviest.all(|rank| Some(rank) == first);
            if is_steady {
                lost_s - episodes.lost_s
            } else {
                drift_s.max(static_s - episodes.lost_s)
            }
        }
        _ if is_foretold(series) => lost_s,
        _ => drift_s.max(static_s),
    };
    if pattern == Pattern::Noise && lasting_s >= lost_s / 2.0 {
        course.pattern =
            Some(if static_s >= lasting_s / 2.0 { Pattern::Static } else { Pattern::Moving });
    }
    (course, Some(lasting_s.min(lost_s)))
}

pub(crate) fn course(series: &Series) -> Course {
    let ranks = series.totals.len();
    if ranks < 2 {
        return Course::default();
    }
    let (totals, in_loop) =
        (series.loads_of(RankTotal::load_ns), series.loads_of(|it| it.in_loop_ns));
    let lost_in_loop_ns = series.lost_in_loop_s() * 1e9;
    let is_accident = |it: Episodes| it.are_accidents() && it.lost_s * 1e9 >= lost_in_loop_ns / 2.0;
    let lost_ns = lost_in_loop_ns + series.loads_of(|total| total.outside_ns).excess_ns(ranks);
    let slots = series.slots.iter().filter(|loads| loads.max_ns > 0).count();
    // Chance alone leaves 1 / √slots of an imbalance in the totals.
    let static_share = (2.0 / (slots as f64).sqrt()).clamp(0.5, 0.9);
    let pattern = match () {
        _ if lost_ns <= EVEN_SHARE * totals.mean_ns(ranks) => Some(Pattern::Even),
        _ if slots < MIN_SLOTS || lost_in_loop_ns < lost_ns / 2.0 => None,
        _ if Episodes::of(series).is_some_and(is_accident) => Some(Pattern::Noise),
        _ if in_loop.excess_ns(ranks) >= static_share * lost_in_loop_ns => Some(Pattern::Static),
        _ if is_foretold(series) => Some(Pattern::Moving),
        _ => Some(Pattern::Noise),
    };
    Course { lost_s: Some(lost_ns / 1e9), static_s: Some(totals.excess_ns(ranks) / 1e9), pattern }
}

/// Whether one iteration foretells the next, beyond what the totals tell: the same ranks stay
/// heavy for a while, the heaviest travels at an even pace, or episodes come with a period.
fn is_foretold(series: &Series) -> bool {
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

    // Few iterations on few ranks are correlated by chance.
    let persistence = (2.5 / ((slots.len() * (ranks - 1)) as f64).sqrt()).clamp(PERSISTENCE, 0.95);
    let place = |loads: &Loads| series.totals.partition_point(|it| it.rank < loads.heaviest);
    let paces: Vec<_> =
        slots.windows(2).map(|it| (ranks + place(it[1]) - place(it[0])) % ranks).collect();
    let steady = paces.windows(2).filter(|pair| pair[0] == pair[1] && pair[0] != 0).count();
    Episodes::of(series).is_some_and(|episodes| episodes.period().is_some())
        || (scatter > 0.0 && lagged >= persistence * scatter)
        || (slots.len() >= 2 * MIN_SLOTS
            && steady as f64 >= REGULAR_SHARE * (paces.len() - 1) as f64)
}
