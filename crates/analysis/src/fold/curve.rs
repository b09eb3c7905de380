//! Fits a rising, piecewise linear curve from (0, 0) to (1, 1) to one counter's folded samples.
//! Its slope is the counter's rate, as a multiple of the mean.

use super::phases::STEPS;

/// A bend must improve the log-likelihood so much, and move the curve so far on average.
const LEAST_EVIDENCE: f64 = 25.0;
const LEAST_EFFECT: f64 = 0.004;
const NARROWEST_PHASE: f64 = 0.02;
/// Instances differ a little, which rounds a corner. A piece this narrow may be only that.
const WIDEST_CORNER: f64 = 0.08;
const MAX_BENDS: usize = 16;
/// A piece with fewer points has no slope.
const LEAST_POINTS: usize = 4;
/// The weight, in points, of the belief that the rate is even. It settles pieces without points.
const PRIOR_POINTS: f64 = 1e-6;

/// A sample: its place, the part of its instance's count up to there, and its weight.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub x: f64,
    pub y: f64,
    pub weight: f64,
}

pub(super) struct Curve {
    places: Vec<f64>,
    /// Over the points before each: the weighted sums of 1, x, x², y, xy and y².
    sums: Vec<[f64; 6]>,
}

/// The normal equations for the heights at all knots, which are tridiagonal.
struct Equations {
    diagonal: Vec<f64>,
    beside: Vec<f64>,
    right: Vec<f64>,
}

impl Equations {
    /// The heights between the ends, which are left at 0.
    fn solve(&self, mut right: Vec<f64>) -> Vec<f64> {
        let (mut diagonal, last) = (self.diagonal.clone(), right.len() - 1);
        for at in 2..last {
            let factor = self.beside[at - 1] / diagonal[at - 1];
            diagonal[at] -= factor * self.beside[at - 1];
            right[at] -= factor * right[at - 1];
        }
        (right[0], right[last]) = (0.0, 0.0);
        for at in (1..last).rev() {
            right[at] = (right[at] - self.beside[at] * right[at + 1]) / diagonal[at];
        }
        right
    }
}

/// With 0 and 1 at the ends.
fn knots(cuts: &[f64]) -> Vec<f64> {
    let mut knots = [&[0.0], cuts, &[1.0]].concat();
    knots.sort_by(f64::total_cmp);
    knots
}

impl Curve {
    /// The points are in the order of their places, and their weights are 1 on average.
    pub fn new(points: &[Point]) -> Self {
        let mut sums = vec![[0.0; 6]];
        for (at, &Point { x, y, weight }) in points.iter().enumerate() {
            // Heights above the diagonal are 0 at both ends.
            let y = y - x;
            let terms = [1.0, x, x * x, y, x * y, y * y];
            sums.push(std::array::from_fn(|term| sums[at][term] + weight * terms[term]));
        }
        Self { places: points.iter().map(|point| point.x).collect(), sums }
    }

    fn points_before(&self, place: f64) -> usize {
        if place >= 1.0 { self.places.len() } else { self.places.partition_point(|&it| it < place) }
    }

    fn equations(&self, knots: &[f64]) -> Equations {
        let zeros = vec![0.0; knots.len()];
        let mut it = Equations {
            diagonal: vec![PRIOR_POINTS; knots.len()],
            beside: zeros.clone(),
            right: zeros,
        };
        for (at, pair) in knots.windows(2).enumerate() {
            let [from, to] = [pair[0], pair[1]].map(|place| self.sums[self.points_before(place)]);
            let [w, x, xx, y, xy, _] = std::array::from_fn(|term| to[term] - from[term]);
            // The same with the piece stretched from 0 to 1.
            let (start, width) = (pair[0], (pair[1] - pair[0]).max(1e-9));
            let (t, ty) = ((x - start * w) / width, (xy - start * y) / width);
            let tt = (xx - 2.0 * start * x + start * start * w) / (width * width);
            it.diagonal[at] += (w - 2.0 * t + tt).max(0.0);
            it.diagonal[at + 1] += tt.max(0.0);
            it.beside[at] = t - tt;
            it.right[at] += y - ty;
            it.right[at + 1] += ty;
        }
        it
    }

    /// The squares that the best curve leaves.
    fn misfit(&self, cuts: &[f64]) -> f64 {
        let equations = self.equations(&knots(cuts));
        let heights = equations.solve(equations.right.clone());
        let explained: f64 = heights.iter().zip(&equations.right).map(|(a, b)| a * b).sum();
        (self.sums[self.places.len()][5] - explained).max(1e-12)
    }

    /// The best place for one more bend, if it is worth having.
    fn next_bend(&self, cuts: &[f64]) -> Option<f64> {
        let (taken, count) = (knots(cuts), self.places.len() as f64);
        let has_room = |&place: &f64| {
            let after = taken.partition_point(|&knot| knot < place);
            [[taken[after - 1], place], [place, taken[after]]].iter().all(|&[start, end]| {
                end - start >= NARROWEST_PHASE
                    && self.points_before(end) - self.points_before(start) >= 2 * LEAST_POINTS
            })
        };
        let places = (1..STEPS).map(|step| step as f64 / STEPS as f64).filter(has_room);
        let tried = places.map(|place| (self.misfit(&[cuts, &[place]].concat()), place));
        let ((after, place), before) =
            (tried.min_by(|a, b| a.0.total_cmp(&b.0))?, self.misfit(cuts));
        let has_effect = (before - after) / count > LEAST_EFFECT * LEAST_EFFECT;
        (has_effect && count * (before / after).ln() > LEAST_EVIDENCE).then_some(place)
    }

    /// The places, besides the given ones, at which the rate changes.
    pub fn bends(&self, given: &[f64]) -> Vec<f64> {
        let mut bends = Vec::new();
        for _ in 0..MAX_BENDS {
            let Some(place) = self.next_bend(&[given, &bends].concat()) else { break };
            bends.push(place);
            // The earlier ones were compromises, so each is placed again, or dropped.
            for _ in 0..3 {
                for _ in 0..bends.len() {
                    bends.remove(0);
                    bends.extend(self.next_bend(&[given, &bends].concat()));
                }
            }
        }
        while let Some(ends) = self.rounded_corner(given, &bends) {
            bends.retain(|bend| !ends.contains(bend));
            if !ends.iter().any(|end| given.contains(end)) {
                bends.push(ends[0].midpoint(ends[1]));
            }
        }
        bends
    }

    /// The ends of a narrow piece at a bend, whose slope lies between those of its neighbours.
    fn rounded_corner(&self, given: &[f64], bends: &[f64]) -> Option<[f64; 2]> {
        let cuts = [given, bends].concat();
        let (knots, slopes) = (knots(&cuts), self.slopes(&cuts));
        slopes.windows(3).zip(knots[1..].windows(2)).find_map(|(slopes, ends)| {
            let is_between = (slopes[0]?.0 - slopes[1]?.0) * (slopes[1]?.0 - slopes[2]?.0) > 0.0;
            let is_own = ends.iter().any(|end| bends.contains(end));
            (is_between && is_own && ends[1] - ends[0] < WIDEST_CORNER).then(|| [ends[0], ends[1]])
        })
    }

    /// Between each two cuts, the slope and its standard error.
    pub fn slopes(&self, cuts: &[f64]) -> Vec<Option<(f64, f64)>> {
        let knots = knots(cuts);
        let equations = self.equations(&knots);
        let above = equations.solve(equations.right.clone());
        let mut heights =
            Vec::from_iter(knots.iter().zip(above).map(|(x, y)| (x + y).clamp(0.0, 1.0)));
        make_rising(&mut heights, &equations.diagonal);
        let variance =
            self.misfit(cuts) / self.places.len().saturating_sub(cuts.len()).max(1) as f64;
        let slope = |at: usize| {
            let width = knots[at + 1] - knots[at];
            let mut step = vec![0.0; knots.len()];
            (step[at], step[at + 1]) = (-1.0, 1.0);
            let response = equations.solve(step);
            let error = (variance * (response[at + 1] - response[at])).max(0.0).sqrt() / width;
            // A piece without points is still known where its neighbours fix both its ends.
            let is_fixed = |knot: usize| {
                knot == 0
                    || knot + 1 == knots.len()
                    || equations.diagonal[knot] >= LEAST_POINTS as f64 / 3.0
            };
            (width > 0.0 && is_fixed(at) && is_fixed(at + 1))
                .then(|| ((heights[at + 1] - heights[at]) / width, error))
        };
        (0..knots.len() - 1).map(slope).collect()
    }
}

/// Gives neighbours that fall their weighted mean.
fn make_rising(heights: &mut [f64], weights: &[f64]) {
    // Each has its mean, its weight and its length.
    let mut pools: Vec<(f64, f64, usize)> = Vec::new();
    for (&height, &weight) in heights.iter().zip(weights) {
        let mut pool = (height, weight, 1);
        while let Some(last) = pools.pop_if(|last| last.0 > pool.0) {
            let weight = last.1 + pool.1;
            pool = ((last.0 * last.1 + pool.0 * pool.1) / weight, weight, last.2 + pool.2);
        }
        pools.push(pool);
    }
    let means = pools.into_iter().flat_map(|(mean, _, length)| std::iter::repeat_n(mean, length));
    heights.iter_mut().zip(means).for_each(|(height, mean)| *height = mean);
}
