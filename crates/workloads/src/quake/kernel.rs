//! Half a step for one column.
//!
//! Everything is inlined into a caller that is compiled for each instruction set.

use super::lanes::{Ahead, Lanes, WIDTH, down};
use super::medium::Medium;
use super::scene::ABSORBING_CELLS;

/// The cells at the bottom that have memory variables: the layer, in whole vectors.
pub const BOTTOM_CELLS: usize = ABSORBING_CELLS.next_multiple_of(WIDTH);

/// How far the stencil reaches. A field has so many extra cells above and below.
pub const REACH: usize = 2;

/// The place of each stress among a column's six. The first three vary along x in the equation of
/// motion, and the three from `xy` on along y, so each halo is one slice.
pub const STRESS: [[usize; 3]; 3] = [[0, 2, 1], [2, 4, 3], [1, 3, 5]];

/// The half of a step that updates these fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    Velocity,
    Stress,
}

/// What the update of one column reads and writes.
pub struct Column<'a> {
    pub cell: [usize; 2],
    /// The fields that are updated.
    pub own: &'a mut [f64],
    /// The other fields, of five columns along x and five along y. This one is in the middle.
    pub around: [[&'a [f64]; 5]; 2],
    /// By axis, the memory variables of this pass's three derivatives. Empty outside the layers.
    pub memory: [&'a mut [f64]; 3],
    /// By axis, whether it reaches into that axis's own layer.
    pub is_in_layer: [bool; 3],
    pub next: Next,
}

/// What the next column will be the first to touch.
#[derive(Clone, Copy)]
pub struct Next {
    pub own: Ahead,
    /// The other fields of its furthest neighbour along x.
    pub other: Ahead,
    pub memory: [Ahead; 3],
}

/// Cuts the fields of a column apart.
#[inline(always)]
fn fields<const N: usize>(mut column: &mut [f64], len: usize) -> [&mut [f64]; N] {
    let mut fields = [(); N].map(|()| <&mut [f64]>::default());
    for field in &mut fields {
        (*field, column) = column.split_at_mut(len);
    }
    fields
}

/// One derivative, all down a column.
struct Slope<'a> {
    taps: [&'a [f64]; 4],
    is_vertical: bool,
    /// For the last cells, or all, or none.
    memory: &'a mut [f64],
    keep: &'a [f64],
    gain: &'a [f64],
    next_memory: Ahead,
}

impl Slope<'_> {
    /// In an absorbing layer this also advances the memory variable.
    #[inline(always)]
    fn at<const N: usize>(&mut self, k: usize) -> Lanes<N> {
        let [a, b, c, d] = self.taps;
        let slope = Lanes::all(9.0 / 8.0) * (Lanes::load(c, k) - Lanes::load(b, k))
            - Lanes::all(1.0 / 24.0) * (Lanes::load(d, k) - Lanes::load(a, k));
        let (at, keep, gain) = if self.is_vertical {
            let Some(at) = k.checked_sub(a.len() - BOTTOM_CELLS) else { return slope };
            (at, Lanes::load(self.keep, k), Lanes::load(self.gain, k))
        } else if self.memory.is_empty() {
            return slope;
        } else {
            (k, Lanes::all(self.keep[0]), Lanes::all(self.gain[0]))
        };
        self.next_memory.fetch(at);
        let memory = keep * Lanes::load(self.memory, at) + gain * slope;
        memory.store(self.memory, at);
        slope + memory
    }
}

/// The nine derivatives of a pass, each to be taken once.
struct Slopes<'a> {
    pass: Pass,
    medium: &'a Medium,
    cell: [usize; 2],
    around: &'a [[&'a [f64]; 5]; 2],
    memory: [[&'a mut [f64]; 3]; 3],
    is_in_layer: [bool; 3],
    next: Next,
}

impl<'a> Slopes<'a> {
    /// Along an axis: of a velocity, or of the stress that acts across the axis in that direction.
    #[inline(always)]
    fn take(&mut self, axis: usize, component: usize) -> Slope<'a> {
        let (cells, is_velocity) = (self.medium.cells, self.pass == Pass::Velocity);
        let field = if is_velocity { STRESS[axis][component] } else { component };
        let start = field * (cells + 2 * REACH);
        // Whether the result lies half a cell further along this axis.
        let half = usize::from((axis == component) == is_velocity);
        let mut taps = [&[][..]; 4];
        for (tap, values) in taps.iter_mut().enumerate() {
            *values = match axis {
                2 => &self.around[0][REACH][start + half + tap..][..cells],
                _ => &self.around[axis][half + tap][start + REACH..][..cells],
            };
        }
        let (layer, damping) = match axis == 2 || self.is_in_layer[axis] {
            true => (axis, &self.medium.damping[axis][half]),
            false => (1 - axis, &self.medium.face_damping[1 - axis]),
        };
        let range = if axis == 2 { 0..cells } else { self.cell[layer]..self.cell[layer] + 1 };
        let memory = std::mem::take(&mut self.memory[axis][component]);
        Slope {
            taps,
            is_vertical: axis == 2,
            next_memory: self.next.memory[axis].skip(component * memory.len()),
            memory,
            keep: &damping.keep[range.clone()],
            gain: &damping.gain[range],
        }
    }
}

#[inline(always)]
pub fn update(pass: Pass, medium: &Medium, column: &mut Column) {
    let [x, y, z] = &mut column.memory;
    let thirds = [x.len() / 3, y.len() / 3, BOTTOM_CELLS];
    let memory = [fields(x, thirds[0]), fields(y, thirds[1]), fields(z, thirds[2])];
    let (cell, around, next) = (column.cell, &column.around, column.next);
    let is_in_layer = column.is_in_layer;
    let slopes = &mut Slopes { pass, medium, cell, around, memory, is_in_layer, next };
    let field_len = medium.cells + 2 * REACH;
    if pass == Pass::Velocity {
        let [x, y, z] = fields(column.own, field_len);
        accelerate(x, 0, slopes);
        accelerate(y, 1, slopes);
        accelerate(z, 2, slopes);
    } else {
        let [xx, xz, xy, yz, yy, zz] = fields(column.own, field_len);
        stretch([xx, yy, zz], slopes);
        shear(xz, [0, 2], slopes);
        shear(xy, [0, 1], slopes);
        shear(yz, [1, 2], slopes);
        mirror(zz, 0, -1.0);
        mirror(xz, 1, -1.0);
        mirror(yz, 1, -1.0);
    }
}

#[inline(always)]
fn accelerate(field: &mut [f64], component: usize, slopes: &mut Slopes) {
    let (cells, half) = (slopes.medium.cells, component / 2);
    let (velocity, buoyancy) =
        (&mut field[REACH..][..cells], &slopes.medium.buoyancy[half][..cells]);
    let (mut x, mut y) = (slopes.take(0, component), slopes.take(1, component));
    let mut z = slopes.take(2, component);
    let start = component * (cells + 2 * REACH) + REACH;
    let (next_own, next_two_stresses) =
        (slopes.next.own.skip(start), slopes.next.other.skip(2 * start));
    down!(cells, |k, L| {
        next_own.fetch(k);
        next_two_stresses.fetch(2 * k);
        (L::load(buoyancy, k) * (x.at(k) + y.at(k) + z.at(k))).add_to(velocity, k);
    });
    mirror(field, half, 1.0);
}

#[inline(always)]
fn stretch([xx, yy, zz]: [&mut [f64]; 3], slopes: &mut Slopes) {
    let Medium { cells, mu, stiffness: [flat, across, upright], .. } = slopes.medium;
    let cells = *cells;
    let (xx, yy) = (&mut xx[REACH..][..cells], &mut yy[REACH..][..cells]);
    let (zz, mu) = (&mut zz[REACH..][..cells], &mu[0][..cells]);
    let (flat, across, upright) = (&flat[..cells], &across[..cells], &upright[..cells]);
    let (mut x, mut y, mut z) = (slopes.take(0, 0), slopes.take(1, 1), slopes.take(2, 2));
    let next_xx = slopes.next.own.skip(REACH);
    let next_yy_and_zz = next_xx.skip(STRESS[1][1] * (cells + 2 * REACH) + REACH);
    down!(cells, |k, L| {
        next_xx.fetch(k);
        next_yy_and_zz.fetch(2 * k);
        let (x, y, z): (L, L, L) = (x.at(k), y.at(k), z.at(k));
        let (across, twice_mu) = (L::load(across, k), L::all(2.0) * L::load(mu, k));
        let pressure = L::load(flat, k) * (x + y) + across * z;
        (pressure + twice_mu * x).add_to(xx, k);
        (pressure + twice_mu * y).add_to(yy, k);
        (across * (x + y) + L::load(upright, k) * z).add_to(zz, k);
    });
}

#[inline(always)]
fn shear(field: &mut [f64], [a, b]: [usize; 2], slopes: &mut Slopes) {
    let cells = slopes.medium.cells;
    let (stress, mu) = (&mut field[REACH..][..cells], &slopes.medium.mu[b / 2][..cells]);
    let (mut one, mut other) = (slopes.take(a, b), slopes.take(b, a));
    // Each of the three shear stresses fetches one of the three velocities.
    let start = |field: usize| field * (cells + 2 * REACH) + REACH;
    let next_own = slopes.next.own.skip(start(STRESS[a][b]));
    let next_velocity = slopes.next.other.skip(start(STRESS[a][b] - 1));
    down!(cells, |k, L| {
        next_own.fetch(k);
        next_velocity.fetch(k);
        (L::load(mu, k) * (one.at(k) + other.at(k))).add_to(stress, k);
    });
}

/// The free surface: above it, tractions are odd images and velocities even ones. The two passes
/// are then each other's adjoints, so the surface neither makes nor takes energy.
#[inline(always)]
fn mirror(field: &mut [f64], half: usize, sign: f64) {
    for above in 1..=REACH {
        field[REACH - above] = sign * field[REACH + above - half];
    }
}
