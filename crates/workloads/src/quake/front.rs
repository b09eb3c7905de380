//! The tiles that the wave may have reached.
//!
//! That is a disc around the epicentre which grows at the fastest speed in the ground. It follows
//! from the step alone, so all ranks know all of it, and it is the same however the grid is cut.

use std::ops::Range;

use super::scene::{CELL_M, GRANITE, Scene};

/// The side of a tile, in columns.
const TILE: usize = 4;
/// On a grid, a wave has a faint forerunner.
const MARGIN_CELLS: f64 = 6.0;

/// A rectangle of columns.
pub type Area = [Range<usize>; 2];

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

#[derive(Clone, Copy)]
pub struct Front {
    size: [usize; 2],
    centre: [usize; 2],
    radius: usize,
}

impl Front {
    pub fn at(scene: &Scene, step: u32) -> Self {
        let ([x, y, _], size) = (scene.source.cell, [scene.size[0], scene.size[1]]);
        let travelled = f64::from(step) * scene.step_s * GRANITE.p_speed_m_s / CELL_M;
        let radius = if scene.skips { (travelled + MARGIN_CELLS) as usize } else { usize::MAX };
        Self { size, centre: [x, y], radius: radius.min(size[0] + size[1]) }
    }

    /// The active columns in the line that has this index along `axis`.
    pub fn across(&self, axis: usize, index: usize) -> Range<usize> {
        let (centre, tile) = (self.centre[axis], index / TILE * TILE);
        let distance = centre.abs_diff(centre.clamp(tile, tile + TILE - 1));
        let Some(square) = self.radius.pow(2).checked_sub(distance.pow(2)) else { return 0..0 };
        let (centre, reach) = (self.centre[1 - axis], square.isqrt());
        let end = (centre + reach + 1).next_multiple_of(TILE);
        centre.saturating_sub(reach) / TILE * TILE..end.min(self.size[1 - axis])
    }

    /// The smallest rectangle that holds all active columns.
    pub fn bounds(&self) -> Area {
        [self.across(1, self.centre[1]), self.across(0, self.centre[0])]
    }

    /// The active columns in a rectangle. y varies fastest.
    pub fn within(self, [xs, ys]: Area) -> impl Iterator<Item = [usize; 2]> {
        xs.flat_map(move |x| overlap(&self.across(0, x), &ys).map(move |y| [x, y]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tile_is_active_if_any_of_its_columns_is_in_the_disc() {
        for radius in 0..40_usize {
            let front = Front { size: [37, 26], centre: [13, 22], radius };
            for (x, y) in (0..37).flat_map(|x| (0..26).map(move |y| (x, y))) {
                let tile = |index: usize| index / TILE * TILE..(index / TILE + 1) * TILE;
                let is_near = |x: usize, y: usize| {
                    x.abs_diff(13).pow(2) + y.abs_diff(22).pow(2) <= radius.pow(2)
                };
                let expected = tile(x).any(|x| tile(y).any(|y| is_near(x, y)));
                assert_eq!(front.across(0, x).contains(&y), expected);
                assert_eq!(front.across(1, y).contains(&x), expected);
            }
        }
    }
}
