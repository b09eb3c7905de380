//! Which rank has which columns.
//!
//! Cuts go right through the grid, so a rank keeps its four neighbours wherever they are moved.

use std::ops::Range;

use super::front::{Area, Front, overlap};
use super::kernel::REACH;
use super::scene::{ABSORBING_CELLS, Scene};

/// What lying in a side layer adds to a column's cost.
const ABSORBING_COST: f64 = 0.4;
/// Moving columns takes time too, so the heaviest rank must gain this much.
const LEAST_GAIN: f64 = 0.005;

/// Along x and along y: where each rank's columns begin, and where the last one's end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cuts([Vec<usize>; 2]);

impl Cuts {
    pub fn even(scene: &Scene, ranks: [u32; 2]) -> Self {
        let along = |axis: usize| {
            let parts = ranks[axis] as usize;
            (0..=parts).map(|part| part * scene.size[axis] / parts).collect()
        };
        Self([along(0), along(1)])
    }

    fn parts(&self, axis: usize) -> usize {
        self.0[axis].len() - 1
    }

    pub fn ranks(&self) -> Range<u32> {
        0..(self.parts(0) * self.parts(1)) as u32
    }

    fn place(&self, rank: u32) -> [usize; 2] {
        [rank as usize / self.parts(1), rank as usize % self.parts(1)]
    }

    pub fn area(&self, rank: u32) -> Area {
        let place = self.place(rank);
        [0, 1].map(|axis| self.0[axis][place[axis]]..self.0[axis][place[axis] + 1])
    }

    /// The rank before this one along an axis, or the one after it.
    pub fn neighbour(&self, rank: u32, axis: usize, is_after: bool) -> Option<u32> {
        let mut place = self.place(rank);
        place[axis] = place[axis].checked_add_signed(if is_after { 1 } else { -1 })?;
        (place[axis] < self.parts(axis)).then(|| (place[0] * self.parts(1) + place[1]) as u32)
    }

    /// The cost of the heaviest rank.
    fn heaviest(&self, scene: &Scene, front: Front) -> f64 {
        let cost = |[xs, ys]: Area| xs.map(|x| line_cost(scene, front, 0, x, &ys)).sum();
        self.ranks().map(|rank| cost(self.area(rank))).fold(0.0, f64::max)
    }

    /// Cuts that give each row of ranks, and each column, the same cost, if that is a gain.
    pub fn improved(&self, scene: &Scene, front: Front) -> Option<Self> {
        let along = |axis: usize| {
            let whole = 0..scene.size[1 - axis];
            let costs = (0..scene.size[axis]).map(|it| line_cost(scene, front, axis, it, &whole));
            share(&costs.collect::<Vec<_>>(), self.parts(axis))
        };
        let new = Self([along(0), along(1)]);
        let gains =
            || new.heaviest(scene, front) < (1.0 - LEAST_GAIN) * self.heaviest(scene, front);
        (new != *self && gains()).then_some(new)
    }
}

/// The cost of a part of the line that has this index along `axis`. A plain active column costs 1.
fn line_cost(scene: &Scene, front: Front, axis: usize, index: usize, part: &Range<usize>) -> f64 {
    let active = overlap(&front.across(axis, index), part);
    let interior = ABSORBING_CELLS..scene.size[1 - axis] - ABSORBING_CELLS;
    let at_ends = active.len() - overlap(&active, &interior).len();
    let in_layer = if scene.absorbs(axis, index) { active.len() } else { at_ends };
    active.len() as f64 + ABSORBING_COST * in_layer as f64
}

/// Cuts a row of costs into parts of nearly equal sums, each wide enough to fill a halo.
fn share(costs: &[f64], parts: usize) -> Vec<usize> {
    let total: f64 = costs.iter().sum();
    let (mut cuts, mut index, mut sum) = (vec![0], 0, 0.0);
    for part in 1..parts {
        let (first, last) = (index + REACH, costs.len() - (parts - part) * REACH);
        let target = total * part as f64 / parts as f64;
        while index < first || index < last && sum + costs[index] / 2.0 < target {
            sum += costs[index];
            index += 1;
        }
        cuts.push(index);
    }
    cuts.push(costs.len());
    cuts
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The heaviest rank over the mean, column by column.
    fn imbalance(cuts: &Cuts, scene: &Scene, front: Front) -> f64 {
        let layers = |[x, y]: [usize; 2]| u8::from(scene.absorbs(0, x) || scene.absorbs(1, y));
        let cost = |cell| 1.0 + ABSORBING_COST * f64::from(layers(cell));
        let loads: Vec<f64> =
            cuts.ranks().map(|rank| front.within(cuts.area(rank)).map(cost).sum()).collect();
        loads.iter().copied().fold(0.0, f64::max) * loads.len() as f64 / loads.iter().sum::<f64>()
    }

    #[test]
    fn moved_cuts_even_out_the_front_and_the_edges() {
        let scene = Scene::earthquake([192, 96, 48], [24, 29, 12], 0.0075);
        for (ranks, step, before, after) in
            [([2, 1], 100, 1.9, 1.02), ([3, 3], 100, 3.0, 1.2), ([4, 4], 1000, 1.08, 1.04)]
        {
            let (even, front) = (Cuts::even(&scene, ranks), Front::at(&scene, step));
            let moved = even.improved(&scene, front).unwrap();
            let found = [&even, &moved].map(|cuts| imbalance(cuts, &scene, front));
            assert!(found[0] > before && found[1] < after, "{ranks:?}: {found:?}");
            assert_eq!(moved.improved(&scene, front), None);
        }
    }

    #[test]
    fn no_part_is_narrower_than_a_halo() {
        assert_eq!(share(&[9.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0], 3), [0, 2, 4, 7]);
        assert_eq!(share(&[0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 9.0], 3), [0, 3, 5, 7]);
    }
}
