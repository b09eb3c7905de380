//! Groups the instances with one key by DBSCAN, and drops those of outlying length.
//!
//! It goes by instructions and instructions per cycle where the sampled instances have both, and
//! else by duration.

use std::collections::BTreeMap;

use super::gather::{Cell, Tally};

/// In levels, so about 9%.
const NEIGHBOURHOOD: i32 = 4;
/// A point is dense if its neighbourhood has so many instances, and this part of the key's time.
const DENSE_INSTANCES: u64 = 3;
const DENSE_SHARE: f64 = 0.02;
/// Three standard deviations, in median absolute deviations.
const OUTLYING: f64 = 4.45;
const LEAST_OUTLYING_LEVELS: f64 = 2.0;

type Point = (i32, i32);

#[derive(Default)]
pub(super) struct Cluster {
    pub cells: Vec<Cell>,
    pub kept: Tally,
    pub outliers: Tally,
}

/// None if no instances are alike.
pub(super) fn find(cells: &[(Cell, Tally)]) -> Vec<Cluster> {
    let samples = |has_work: bool| -> u64 {
        cells.iter().filter(|it| it.0.work.is_some() == has_work).map(|it| it.1.samples).sum()
    };
    let goes_by_work = samples(true) > 9 * samples(false);
    let point_of = |cell: &Cell| if goes_by_work { cell.work } else { Some((cell.duration, 0)) };
    let mut points: BTreeMap<Point, Tally> = BTreeMap::new();
    for (point, tally) in cells.iter().filter_map(|(cell, tally)| Some((point_of(cell)?, *tally))) {
        points.entry(point).or_default().merge(tally);
    }
    let (labels, count) = dbscan(&points);
    let label_of = |cell: &Cell| labels.get(&point_of(cell)?).copied();

    let bounds = Vec::from_iter((0..count).map(|label| {
        let own = cells.iter().filter(|(cell, _)| label_of(cell) == Some(label));
        usual_durations(own.map(|(cell, tally)| (cell.duration, tally.instances)).collect())
    }));
    let mut clusters = Vec::from_iter((0..count).map(|_| Cluster::default()));
    for (cell, tally) in cells {
        let distance = |label: usize| (cell.duration - bounds[label].0).abs();
        let Some(label) = label_of(cell).or((0..count).min_by_key(|&it| distance(it))) else {
            break;
        };
        // One whose counters were not read is known by its length alone.
        let is_member = label_of(cell).is_some() || point_of(cell).is_none();
        if is_member && distance(label) <= bounds[label].1 {
            clusters[label].cells.push(*cell);
            clusters[label].kept.merge(*tally);
        } else {
            clusters[label].outliers.merge(*tally);
        }
    }
    clusters
}

/// The cluster of each point that has one, and their number.
fn dbscan(points: &BTreeMap<Point, Tally>) -> (BTreeMap<Point, usize>, usize) {
    let all_ns: f64 = points.values().map(|tally| tally.time_ns as f64).sum();
    let around = |(x, y): Point| {
        let columns = x - NEIGHBOURHOOD..=x + NEIGHBOURHOOD;
        columns.flat_map(move |x| points.range((x, y - NEIGHBOURHOOD)..=(x, y + NEIGHBOURHOOD)))
    };
    let is_dense = |point: Point| {
        let mut near = Tally::default();
        around(point).for_each(|(_, tally)| near.merge(*tally));
        near.instances >= DENSE_INSTANCES && near.time_ns as f64 >= DENSE_SHARE * all_ns
    };
    let (mut labels, mut count) = (BTreeMap::new(), 0);
    for &seed in points.keys() {
        if labels.contains_key(&seed) || !is_dense(seed) {
            continue;
        }
        let mut frontier = vec![seed];
        while let Some(point) = frontier.pop() {
            for (&near, _) in around(point) {
                if let std::collections::btree_map::Entry::Vacant(unlabelled) = labels.entry(near) {
                    unlabelled.insert(count);
                    frontier.extend(is_dense(near).then_some(near));
                }
            }
        }
        count += 1;
    }
    (labels, count)
}

/// The median level, and how far from it one may lie.
fn usual_durations(counts: Vec<(i32, u64)>) -> (i32, i32) {
    let middle = median(counts.clone());
    let deviation =
        median(counts.into_iter().map(|(it, count)| ((it - middle).abs(), count)).collect());
    (middle, (OUTLYING * f64::from(deviation)).max(LEAST_OUTLYING_LEVELS) as i32)
}

fn median(mut counts: Vec<(i32, u64)>) -> i32 {
    counts.sort_unstable();
    let (all, mut so_far) = (counts.iter().map(|it| it.1).sum::<u64>(), 0);
    let reaches_half = |it: &&(i32, u64)| {
        so_far += it.1;
        2 * so_far > all
    };
    counts.iter().find(reaches_half).map_or(0, |it| it.0)
}
