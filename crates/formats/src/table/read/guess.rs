//! The layout of a table without a header. Its numbers are taken in the order rank, start, end or
//! rank, iteration, load, provided that they can be only one of the two.

use std::collections::{BTreeMap, BTreeSet};

use super::header::{Layout, Shape, Times};
use super::rows::Row;
use super::values::Numbers;
use crate::TimeUnit;

fn most(rows: &[&Row], holds: impl Fn(&Row) -> bool) -> bool {
    10 * rows.iter().filter(|row| holds(row)).count() > 7 * rows.len()
}

pub(super) fn guess(rows: &[&Row], numbers: Numbers, is_one_ranks: bool) -> Result<Layout, String> {
    let width = rows.iter().map(|row| row.width()).max().unwrap_or(0).min(64);
    let is_numeric = |&at: &usize| most(rows, |row| Numbers::is_time(row.cell(at)));
    let (mut numeric, mut words): (Vec<_>, Vec<_>) = (0..width).partition(is_numeric);
    words.retain(|&at| most(rows, |row| !row.cell(at).is_empty()));
    let is_counted = |at: usize| most(rows, |row| numbers.counted(row.cell(at)).is_some());
    let rank = match numeric[..] {
        [first, _, _] if is_counted(first) => Some(numeric.remove(0)),
        [first, _] if words.first().is_some_and(|&at| at < first && is_counted(at)) => {
            Some(words.remove(0))
        }
        [_, _] if is_one_ranks => None,
        [_, _, _] => return Err("its first column of numbers holds no ranks".into()),
        _ => return Err(format!("it has {} columns of numbers instead of 3", numeric.len())),
    };
    let (first, second) = (numeric[0], numeric[1]);

    let mut by_rank: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for row in rows {
        let time = |at| Some(numbers.time_ns(row.cell(at), TimeUnit::Nanoseconds).ok()?.0);
        // The finest unit that the values fit in keeps the most of their digits.
        let fine = |at| Some(numbers.time_ns(row.cell(at), TimeUnit::Seconds).ok()?.0);
        let pair = fine(first).zip(fine(second)).or_else(|| time(first).zip(time(second)));
        by_rank.entry(rank.map(|at| row.cell(at))).or_default().extend(pair);
    }
    by_rank.values_mut().for_each(|pairs| pairs.sort_by_key(|&(a, b)| (a, std::cmp::Reverse(b))));
    let is_forward = by_rank.values().flatten().all(|(start, end)| start <= end);
    let crosses = |pair: &[(i64, i64)]| pair[1].0 < pair[0].1 && pair[0].1 < pair[1].1;
    let is_nested = !by_rank.values().any(|pairs| pairs.windows(2).any(crosses));

    let counts: Option<BTreeSet<_>> =
        rows.iter().map(|it| numbers.counted(it.cell(first))).collect();
    let counts: Vec<_> = counts.unwrap_or_default().iter().map(|it| it.1).collect();
    let is_counting = !counts.is_empty()
        && counts.windows(3).all(|it| it[2].abs_diff(it[1]) == it[1].abs_diff(it[0]));
    let is_shared =
        |pairs: &Vec<(i64, i64)>| 2 * pairs.chunk_by(|a, b| a.0 == b.0).count() > counts.len();
    let are_iterations = is_counting && by_rank.values().all(is_shared);

    let (shape, iteration, roles) = match (are_iterations, is_forward) {
        (true, true) if is_nested => {
            return Err(
                "its numbers may be rank, start and end, or rank, iteration and load".into()
            );
        }
        (true, _) => (Shape::Load(Times::at(second)), Some(first), ["iteration", "load"]),
        (false, true) => {
            (Shape::StartEnd(Times::at(first), Times::at(second)), None, ["start", "end"])
        }
        (false, false) => {
            return Err(
                "its numbers are neither rank, start and end, nor rank, iteration and load".into(),
            );
        }
    };
    let name = words.first().copied();
    let mut headings = vec![String::new(); words.iter().fold(second, |a, &b| a.max(b)) + 1];
    let places =
        [(rank, "rank"), (Some(first), roles[0]), (Some(second), roles[1]), (name, "name")];
    for (at, role) in places.into_iter().filter_map(|(at, role)| Some((at?, role))) {
        headings[at] = role.into();
    }
    // Further words right after the name are part of it.
    while headings.last().is_some_and(String::is_empty) && name.is_some_and(|name| name > second) {
        headings.pop();
    }
    Ok(Layout {
        shape,
        rank,
        thread: None,
        iteration,
        name,
        unit: None,
        headings,
        unused: Vec::new(),
    })
}
