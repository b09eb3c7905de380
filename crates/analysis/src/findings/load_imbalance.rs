//! Some ranks have more work than others, throughout or in turns.

use std::collections::BTreeMap;

use super::{Case, NOTABLE_SHARE, slow_node, wait_in_words, worst_ranks};
use crate::figures::{Finding, Grid};
use crate::place;
use crate::units::{count, percent, ranks_in_words, seconds};

pub(super) const ID: &str = "load-imbalance";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let slow_node_s = slow_node::find(case).map_or(0.0, |finding| finding.cost_s);
    let (figures, cost_s) = (case.figures, case.lasting_imbalance_s() - slow_node_s);
    let (static_s, mean_s) = (case.static_imbalance_s(), case.mean_useful_s());
    // Where ranks share cores, the run time says little, and a waiting rank leaves its core to others.
    let scale_s = if case.is_oversubscribed() { mean_s + cost_s } else { case.run_s() };
    if cost_s <= NOTABLE_SHARE * scale_s {
        return None;
    }
    let moving_s = case.lasting_imbalance_s() - static_s;
    let is_moving = moving_s > static_s - slow_node_s;
    let heavy = worst_ranks((0..).zip(case.useful_s()), mean_s);
    let excess = format!(
        "{} {} {} more than the mean",
        ranks_in_words(&heavy),
        if heavy.len() == 1 { "computes" } else { "compute up to" },
        percent(static_s / mean_s)
    );
    let cost = match case.is_oversubscribed() {
        true => format!("would cost {} with a core for each rank", seconds(cost_s)),
        false => format!("costs {}", case.cost_in_words(cost_s)),
    };
    let headline = match is_moving {
        true => {
            format!("The work is uneven, and the heavy ranks change over time, which {cost}.")
        }
        false => format!("The work is uneven: {excess}, which {cost}."),
    };

    let mut evidence = Vec::new();
    if moving_s >= NOTABLE_SHARE / 2.0 * scale_s {
        evidence.push(match static_s < 0.02 * mean_s {
            true => "The ranks' totals are even, and hide all of it.".to_owned(),
            false => format!("The totals show only {} of it: {excess}.", seconds(static_s)),
        });
        evidence.extend(succession(case));
    }
    evidence.extend(figures.charts.grid.as_ref().and_then(heavy_edges));
    let site = Case::most_uneven(&figures.imbalance.call_sites);
    if let Some(region) = Case::most_uneven(&figures.imbalance.regions) {
        let lost = seconds(region.course.lost_s?);
        evidence.push(format!("The most uneven region is \"{}\", with {lost}.", region.code.call));
    }
    if let Some(site) = site {
        let (code, lost) = (place::code_in_words(&site.code), seconds(site.course.lost_s?));
        evidence.push(format!("The most uneven computation is that before {code}, with {lost}."));
    }
    evidence.extend(figures.waits.causes.first().map(wait_in_words));
    let advice = match is_moving {
        true => {
            "Share the work out again as the run goes, or deal it in many small pieces so that each rank gets some of the busy part."
        }
        false => {
            "Give the heavy ranks a smaller share: weight the decomposition by what each cell or particle costs, and not by their number."
        }
    };
    Some(Finding {
        headline,
        cost_s,
        ranks: if is_moving { often_heaviest(case) } else { heavy },
        place: site.map(|site| site.code.place.clone()).unwrap_or_default(),
        evidence,
        advice: advice.into(),
        ..Finding::default()
    })
}

/// The ranks that cause much of the imbalance while they are the heaviest, the most first.
fn often_heaviest(case: &Case) -> Vec<u32> {
    let mut caused = caused_s(case, 0..case.figures.iterations.heaviest_rank.len());
    caused.sort_by(|a, b| b.1.total_cmp(&a.1));
    let most_s = caused.first().map_or(0.0, |(_, time_s)| *time_s);
    caused.into_iter().filter(|it| it.1 >= most_s / 10.0).map(|(rank, _)| rank).collect()
}

fn caused_s(case: &Case, slots: std::ops::Range<usize>) -> Vec<(u32, f64)> {
    let (iterations, mut caused_s) = (&case.figures.iterations, BTreeMap::new());
    for slot in slots {
        if let Some(rank) = iterations.heaviest_rank[slot] {
            *caused_s.entry(rank).or_default() += iterations.imbalance_time_s[slot];
        }
    }
    Vec::from_iter(caused_s)
}

/// Who is the heaviest in each tenth of the loop.
fn succession(case: &Case) -> Option<String> {
    let iterations = &case.figures.iterations;
    let slots = iterations.heaviest_rank.len();
    let leader = |tenth: usize| {
        let (first, end) = (slots * tenth / 10, slots * (tenth + 1) / 10);
        let (rank, _) =
            caused_s(case, first..end).into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((rank, iterations.first + first as u64 * iterations.group_size))
    };
    let mut leaders: Vec<_> = (0..10).filter_map(leader).collect();
    leaders.dedup_by_key(|(rank, _)| *rank);
    let [(first, _), later @ ..] = &leaders[..] else { return None };
    let later = later
        .iter()
        .take(3)
        .map(|(rank, from)| format!(", rank {rank} from about iteration {}", count(*from)));
    let (later, more): (String, _) =
        (later.collect(), if leaders.len() > 4 { ", and so on" } else { "" });
    (leaders.len() > 1).then(|| format!("The heaviest is rank {first} at first{later}{more}."))
}

/// Boundary conditions often make the ranks at a grid's edges heavy. That shows best at the end,
/// when anything that spreads has reached them.
fn heavy_edges(grid: &Grid) -> Option<String> {
    let is_edge = |cell: usize| {
        let places = grid.sides.iter().rev().scan(cell, |rest, &side| {
            let (side, at) = (side as usize, *rest % side as usize);
            *rest /= side;
            Some(side > 2 && (at == 0 || at == side - 1))
        });
        places.into_iter().any(|is_at_end| is_at_end)
    };
    let late = &grid.load_s[grid.load_s.len() * 3 / 4..];
    let mean_s = |edge: bool| {
        let cells = late.iter().flat_map(|frame| frame.iter().enumerate());
        let loads_s: Vec<_> =
            cells.filter(|it| is_edge(it.0) == edge).map(|it| f64::from(*it.1)).collect();
        loads_s.iter().sum::<f64>() / loads_s.len() as f64
    };
    let excess = mean_s(true) / mean_s(false) - 1.0;
    (excess.is_finite() && excess >= NOTABLE_SHARE).then(|| {
        format!("In the last quarter of the loop, ranks at the grid's edges compute {} more than those inside.", percent(excess))
    })
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn a_static_one_names_the_heavy_rank_and_the_line() {
        let found = findings(steps(2, |rank, _| [10_000, 20_000][rank as usize]));
        assert_eq!(ids(&found), [super::ID]);
        assert_cost(&found[0], 0.5);
        assert_eq!(
            (&found[0].ranks[..], found[0].place.source.as_deref()),
            (&[1][..], Some("built.c:7"))
        );
        assert!(found[0].headline.contains("rank 1 computes 33.3% more"));
    }

    #[test]
    fn a_moving_one_is_found_though_the_totals_are_even() {
        let found =
            findings(steps(2, |rank, step| if rank == step / 50 { 20_000 } else { 10_000 }));
        assert_eq!((ids(&found), &found[0].ranks[..]), (vec![super::ID], &[0, 1][..]));
        assert_cost(&found[0], 0.5);
        assert_eq!(
            found[0].evidence[1],
            "The heaviest is rank 0 at first, rank 1 from about iteration 50."
        );
    }

    #[test]
    fn rare_long_delays_do_not_hide_a_moving_one() {
        let found = findings(steps(4, |rank, step| {
            let delay_us = if step % 11 == rank * 3 { 40_000 } else { 0 };
            10_000 + delay_us + if rank == step / 25 { 6000 } else { 0 }
        }));
        assert_eq!(ids(&found), ["noise", super::ID]);
        assert!(
            found[1].headline.contains("change over time")
                && (0.35..0.5).contains(&found[1].cost_s),
            "{found:?}"
        );
    }

    #[test]
    fn heavy_edges_are_named() {
        let found = findings(steps(9, |rank, _| if rank == 4 { 1000 } else { 2000 }).grid(&[3, 3]));
        assert!(found[0].evidence[0].contains("edges compute 100.0% more"), "{found:?}");
    }
}
