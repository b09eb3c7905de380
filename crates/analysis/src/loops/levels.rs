//! Chooses the main loop among those that the ranks share.
//!
//! An outer loop and an occasional step look alike: a few turns of something, then something else.
//! So the choice starts at the finest loop that fills the run, and climbs while the next coarser
//! one looks like a loop around it. docs/imbalance.md gives the rules in words.

use std::collections::BTreeMap;

use super::anchors::{Loop, Regularity, Traits};

/// A loop that takes less of the run than this is not its main loop.
const MIN_RUN_SHARE: f64 = 0.1;
/// Nor is one that takes less than this part of the longest loop's time.
const MIN_SPAN_SHARE: f64 = 0.6;
/// Counts closer than this are two views of one loop.
const SAME_LEVEL_RATIO: f64 = 1.5;
/// Output is not written this often, while inner loops of this length are common.
const FEW_TURNS: f64 = 9.5;
/// Output is written at most this often.
const MIN_OUTPUT_TURNS: f64 = 4.5;
/// With fewer turns than this, an outer loop is rather a row of phases.
const MIN_OUTER_TURNS: u64 = 3;
/// The same where each holds many inner turns, or where a longer loop exists.
const MANY_TURNS: u64 = 5;
/// A loop is steady if this part of its turns are of at most two lengths.
const STEADY_SHARE: f64 = 0.8;
/// An outer loop that does this part of the computation itself is more than an occasional step.
const OWN_WORK_SHARE: f64 = 0.1;
/// The same for one that has fewer turns than the steady loop within it.
const MUCH_OWN_WORK_SHARE: f64 = 0.35;

/// The loops of one count, over all ranks.
#[derive(Clone, Copy, Default)]
struct Level {
    count: u64,
    ranks: usize,
    traits: Traits,
    span_ns: u64,
    /// Means over the ranks.
    regularity: Regularity,
}

enum Verdict {
    Encloses,
    IsOccasional,
    IsUnrelated,
}

/// How far a rank's count may exceed the common one. Ranks of a run that was cut stop unevenly.
pub(super) fn slack(count: u64, is_cut: bool) -> u64 {
    if is_cut { 1 + count / 50 } else { 0 }
}

fn levels(loops_by_rank: &[&[Loop]], is_cut: bool) -> Vec<Level> {
    let mut by_count: BTreeMap<u64, Vec<(usize, &Loop)>> = BTreeMap::new();
    for (rank, loops) in loops_by_rank.iter().enumerate() {
        loops.iter().for_each(|found| by_count.entry(found.count).or_default().push((rank, found)));
    }
    let mut levels: Vec<Level> = Vec::new();
    // By rank, the count of the last level that it has been added to.
    let mut added_to = vec![0; loops_by_rank.len()];
    for (count, loops) in by_count {
        if levels.last().is_none_or(|last| count > last.count + slack(last.count, is_cut)) {
            levels.push(Level { count, ..Level::default() });
        }
        let Some(level) = levels.last_mut() else { continue };
        for (rank, found) in loops {
            level.traits.add(found.traits);
            level.span_ns = level.span_ns.max(found.span_ns);
            if std::mem::replace(&mut added_to[rank], level.count) == level.count {
                continue;
            }
            level.ranks += 1;
            let blend = |mean: &mut f64, value: f64| *mean += (value - *mean) / level.ranks as f64;
            blend(&mut level.regularity.commonest_share, found.regularity.commonest_share);
            blend(&mut level.regularity.two_commonest_share, found.regularity.two_commonest_share);
            blend(&mut level.regularity.extra_share, found.regularity.extra_share);
        }
    }
    levels.reverse();
    levels
}

/// The main loop's number of turns.
pub(super) fn main_count(loops_by_rank: &[&[Loop]], run_ns: u64, is_cut: bool) -> Option<u64> {
    let mut all = levels(loops_by_rank, is_cut);
    all.retain(|level| level.span_ns as f64 >= MIN_RUN_SHARE * run_ns as f64);
    // A barrier around each phase spans the run, so a few turns count only if there is no more.
    let has_many = all.iter().any(|level| level.count >= MANY_TURNS);
    let spans_ns = all.iter().filter(|it| it.count >= MANY_TURNS || !has_many).map(|it| it.span_ns);
    let longest_ns = spans_ns.max()?;
    all.retain(|level| level.span_ns as f64 >= MIN_SPAN_SHARE * longest_ns as f64);
    let most_ranks = all.iter().map(|level| level.ranks).max()?;
    // Workers that fetch their tasks each have a loop of their own, and there is no common one.
    let looping_ranks = loops_by_rank.iter().filter(|loops| !loops.is_empty()).count();
    if looping_ranks > 2 && most_ranks < (looping_ranks / 4).max(2) {
        return None;
    }
    let shared: Vec<_> = all.iter().filter(|level| 2 * level.ranks > most_ranks).collect();

    let mut views = Vec::new();
    let mut rest = &shared[..];
    while let Some(finest) = rest.first() {
        let is_same = |it: &&Level| it.count as f64 * SAME_LEVEL_RATIO > finest.count as f64;
        let (same, coarser) = rest.split_at(rest.partition_point(is_same));
        let regularity =
            |it: &Level| (it.ranks, (it.regularity.commonest_share * 100.0) as u32, it.count);
        let best = same.iter().find(|level| swaps_an_exchange(level, &all));
        views.extend(best.or(same.iter().max_by_key(|level| regularity(level))).copied());
        rest = coarser;
    }

    let mut main = *views.first()?;
    for coarse in &views[1..] {
        if swaps_an_exchange(main, &all) {
            break;
        }
        match judge(main, coarse, &all) {
            Verdict::Encloses => main = coarse,
            Verdict::IsOccasional => break,
            Verdict::IsUnrelated => {}
        }
    }
    Some(main.count)
}

/// Whether some turns replace one of their exchanges by another, as when particles migrate. Those
/// are steps of this loop, and not the turns of one around it.
fn swaps_an_exchange(level: &Level, all: &[Level]) -> bool {
    let exchanges = || all.iter().filter(|it| it.traits.exchanges && it.count < level.count);
    let is_completed = |usual: &Level| {
        exchanges().any(|rare| {
            // With three exchanges to each agreement, they are rather the phases of one step.
            let is_step = rare.traits.agrees && level.count <= 3 * rare.count + 2;
            !is_step
                && rare.count < usual.count
                && (usual.count + rare.count).abs_diff(level.count) <= 2
        })
    };
    level.traits.exchanges && exchanges().filter(|it| it.count + 2 < level.count).any(is_completed)
}

fn judge(fine: &Level, coarse: &Level, all: &[Level]) -> Verdict {
    let turns = fine.count as f64 / coarse.count as f64;
    let is_multiple = (turns - turns.round()).abs() * coarse.count as f64 <= 1.0;
    let is_steady =
        coarse.regularity.two_commonest_share >= STEADY_SHARE || (is_multiple && turns < FEW_TURNS);
    let is_rare = is_steady && turns > coarse.count as f64;
    let works =
        fine.regularity.extra_share >= if is_rare { MUCH_OWN_WORK_SHARE } else { OWN_WORK_SHARE };
    // Often only one rank writes.
    let mut alike = all.iter().filter(|level| level.count.abs_diff(coarse.count) <= 2);
    let writes_output = alike.any(|level| level.traits.writes_output);
    let converges = all.iter().any(|level| level.traits.agrees && 2 * level.count > fine.count);

    if coarse.count < MIN_OUTER_TURNS || (coarse.count < MANY_TURNS && turns >= FEW_TURNS) {
        return Verdict::IsOccasional;
    }
    if writes_output && turns >= MIN_OUTPUT_TURNS && (is_steady || !(works && converges)) {
        return Verdict::IsOccasional;
    }
    match (turns < FEW_TURNS, is_steady) {
        (true, true) => Verdict::Encloses,
        (true, false) if coarse.traits.is_collective => Verdict::Encloses,
        (_, false) if converges => Verdict::Encloses,
        _ if works => Verdict::Encloses,
        (true, false) => Verdict::IsUnrelated,
        (false, _) => Verdict::IsOccasional,
    }
}
