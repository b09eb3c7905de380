//! Sentences on when and where an imbalance lies.

use super::{Case, NOTABLE_SHARE};
use crate::figures::{Code, Grid};
use crate::pattern::Episodes;
use crate::profile::{RankTotal, Series};
use crate::units::{count, counted, percent};
use crate::{median, to_s};

/// A part of the program is named if it holds this much of a loss.
const TELLING_SHARE: f64 = 0.2;
/// A rank leads a tenth of the loop if it is the heaviest in this much of it.
const LEADING_SHARE: f64 = 0.6;
const MAX_LEADERS: usize = 4;

/// How much more some ranks compute in a part than the mean rank, which may not enter it at all.
pub(super) fn excess_of_s(
    series: &Series,
    heavy: &[u32],
    ranks: u32,
    load_ns: fn(&RankTotal) -> u64,
) -> f64 {
    let load_s = |rank: &u32| {
        let at = series.totals.binary_search_by_key(rank, |total| total.rank.0);
        at.map_or(0.0, |at| to_s(load_ns(&series.totals[at])))
    };
    let all_s: f64 = series.totals.iter().map(|total| to_s(load_ns(total))).sum();
    heavy.iter().map(load_s).sum::<f64>() / heavy.len().max(1) as f64 - all_s / f64::from(ranks)
}

/// The part's imbalance in the iterations, beyond what shows in its totals.
pub(super) fn changing_s(series: &Series) -> f64 {
    let ranks = series.totals.len().max(1);
    series.lost_in_loop_s() - series.loads_of(|total| total.in_loop_ns).excess_ns(ranks) / 1e9
}

/// The region, or the call site, that holds the most of a loss.
pub(super) fn holding_most<'a>(
    case: &Case<'a>,
    is_region: bool,
    cost_s: f64,
    loss_s: impl Fn(&Series) -> f64,
) -> Option<&'a Code> {
    let parts = case.parts.iter().filter(|part| part.is_region == is_region);
    let parts: Vec<_> = parts.map(|part| (loss_s(part.series), part)).collect();
    let most_s = parts.iter().map(|(loss_s, _)| *loss_s).fold(TELLING_SHARE * cost_s, f64::max);
    // Of nested regions that lose about the same, the smallest says most.
    let least_s = if is_region { 0.9 * most_s } else { most_s };
    parts.iter().rfind(|(loss_s, _)| *loss_s >= least_s).map(|(_, part)| part.code)
}

/// Such as "in iteration 20" or "in one iteration of every 10".
pub(super) fn episodes_in_words(case: &Case, episodes: &Episodes) -> String {
    let iterations = &case.figures.iterations;
    let noun = if iterations.group_size == 1 { "iteration" } else { "group" };
    let first = count(iterations.first + episodes.slots[0] as u64 * iterations.group_size);
    match (episodes.slots.len(), episodes.period()) {
        (1, _) => format!("at iteration {first}"),
        (_, Some(period)) => {
            format!("once in {} iterations", count(period as u64 * iterations.group_size))
        }
        (few, None) => format!("in {}, the first at iteration {first}", counted(few as u64, noun)),
    }
}

/// Which ranks are the heaviest for long, and from when.
pub(super) fn succession(case: &Case) -> Option<String> {
    let iterations = &case.figures.iterations;
    let heaviest = &iterations.heaviest_rank;
    let leader = |tenth: usize| {
        let slots = heaviest.len() * tenth / 10..heaviest.len() * (tenth + 1) / 10;
        let mut ranks = heaviest[slots.clone()].to_vec();
        ranks.sort_unstable();
        let most = ranks.chunk_by(|a, b| a == b).max_by_key(|same| same.len())?;
        let leads = most.len() > 1 && most.len() as f64 >= LEADING_SHARE * ranks.len() as f64;
        Some((most[0].filter(|_| leads)?, slots.end))
    };
    let mut leaders: Vec<_> = (0..10).filter_map(leader).collect();
    leaders.dedup_by_key(|(rank, _)| *rank);
    let later = leaders.windows(2).take(MAX_LEADERS - 1).map(|pair| {
        // The start from which it leads most clearly, until it is known to lead.
        let ((_, from), (rank, until)) = (pair[0], pair[1]);
        let leads =
            (from.saturating_sub(heaviest.len() / 10)..until).rev().scan(0, |lead, slot| {
                *lead += if heaviest[slot] == Some(rank) { 1 } else { -1 };
                Some((*lead, slot))
            });
        let slot = leads.max().map_or(until, |(_, slot)| slot) as u64;
        format!(
            ", rank {rank} from iteration {}",
            count(iterations.first + slot * iterations.group_size)
        )
    });
    let (later, more): (String, _) =
        (later.collect(), if leaders.len() > MAX_LEADERS { ", and so on" } else { "" });
    (leaders.len() > 1)
        .then(|| format!("The heaviest is mostly rank {}{later}{more}.", leaders[0].0))
}

/// How the imbalance of the loop's first quarter compares with that of its last, if it is far off.
pub(super) fn trend(case: &Case) -> Option<String> {
    let all: Vec<_> = case.figures.iterations.percent_imbalance.iter().flatten().copied().collect();
    let quarter = Some(all.len() / 4).filter(|&quarter| quarter > 1)?;
    let [early, late] =
        [&all[..quarter], &all[all.len() - quarter..]].map(|part| median(part.to_vec()));
    (early.max(late) > 2.0 * early.min(late) + NOTABLE_SHARE).then(|| {
        format!(
            "The heaviest rank computes {} more than the mean in the loop's first quarter, and {} more in its last.",
            percent(early),
            percent(late)
        )
    })
}

/// Boundary conditions often make the ranks at a grid's edges heavy. That shows best at the end,
/// when anything that spreads has reached them.
pub(super) fn heavy_edges(grid: &Grid) -> Option<String> {
    let is_edge = |cell: usize| {
        let mut places = grid.sides.iter().rev().scan(cell, |rest, &side| {
            let (side, at) = (side as usize, *rest % side as usize);
            *rest /= side;
            Some((at, side))
        });
        places.any(|(at, side)| side > 2 && (at == 0 || at == side - 1))
    };
    let late = &grid.load_s[grid.load_s.len() * 3 / 4..];
    let usual_s = |cell: usize| median(late.iter().map(|frame| frame[cell].into()).collect());
    let (edges, inside): (Vec<_>, Vec<_>) = (0..grid.ranks.len()).partition(|&cell| is_edge(cell));
    let [edges_s, inside_s] =
        [edges, inside].map(|cells| Vec::from_iter(cells.into_iter().map(usual_s)));
    let mean_s = |loads_s: &[f64]| loads_s.iter().sum::<f64>() / loads_s.len() as f64;
    let (excess, least_s) = (
        mean_s(&edges_s) / mean_s(&inside_s) - 1.0,
        mean_s(&inside_s) * (1.0 + NOTABLE_SHARE / 2.0),
    );
    if 2 * edges_s.iter().filter(|&&load_s| load_s > least_s).count() <= edges_s.len() {
        return None;
    }
    (excess.is_finite() && excess >= NOTABLE_SHARE).then(|| {
        format!("In the loop's last quarter, ranks at the grid's edges compute {} more than those inside.", percent(excess))
    })
}
