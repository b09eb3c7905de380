//! One rank's columns, with a halo of its neighbours'.
//!
//! Each column is allocated when the wave reaches it, and on its own. So memory follows the work,
//! and moving a cut touches only the columns that change hands.

use super::audit::Audit;
use super::front::{Area, Front, overlap};
use super::kernel::{self, BOTTOM_CELLS, Column, Next, Pass, REACH};
use super::lanes::Ahead;
use super::medium::Medium;
use super::scene::Scene;

/// Columns are updated in strips, whose lines along y have about so many cells. That keeps their
/// neighbours in the second-level cache.
const STRIP_CELLS: usize = 4096;

/// A piece of a column's state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Velocity,
    Stress,
    /// The memory variables of the absorbing layers across each axis: three for each pass. A
    /// side layer has as many again for the derivatives along its face, which a corner leaves unused.
    MemoryX,
    MemoryY,
    MemoryZ,
}

impl Part {
    pub const ALL: [Self; 5] =
        [Self::Velocity, Self::Stress, Self::MemoryX, Self::MemoryY, Self::MemoryZ];

    /// Its number of values.
    pub fn len(self, scene: &Scene) -> usize {
        let cells = scene.size[2];
        match self {
            Self::Velocity => 3 * (cells + 2 * REACH),
            Self::Stress => 6 * (cells + 2 * REACH),
            Self::MemoryX | Self::MemoryY => 12 * cells,
            Self::MemoryZ => 6 * BOTTOM_CELLS,
        }
    }

    /// Whether columns with this x or y can have it.
    pub fn occurs(self, scene: &Scene, axis: usize, index: usize) -> bool {
        self != [Self::MemoryX, Self::MemoryY][axis] || scene.absorbs(axis, index)
    }

    /// Those that a column has.
    pub fn of(scene: &Scene, [x, y]: [usize; 2]) -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().filter(move |it| it.occurs(scene, 0, x) && it.occurs(scene, 1, y))
    }
}

pub struct Block<'a> {
    scene: &'a Scene,
    pub area: Area,
    /// By part and place. An empty one stands for zeros.
    parts: [Vec<Box<[f64]>>; 5],
    zeros: Vec<f64>,
}

/// Where a column of this area, or of its halo, is kept.
fn place([xs, ys]: &Area, [x, y]: [usize; 2]) -> usize {
    (x + REACH - xs.start) * (ys.len() + 2 * REACH) + y + REACH - ys.start
}

/// The memory variables of one pass.
#[inline(always)]
fn half(memory: &mut [f64], pass: Pass) -> &mut [f64] {
    let len = memory.len() / 2;
    &mut memory[pass as usize * len..][..len]
}

/// Those of one pass for the derivatives along x and along y, from the two side layers'.
#[inline(always)]
fn horizontal<'a>(x: &'a mut [f64], y: &'a mut [f64], pass: Pass) -> [&'a mut [f64]; 2] {
    let (x, y) = (half(x, pass), half(y, pass));
    let ((across_x, face_of_x), (across_y, face_of_y)) =
        (x.split_at_mut(x.len() / 2), y.split_at_mut(y.len() / 2));
    [
        if across_x.is_empty() { face_of_y } else { across_x },
        if across_y.is_empty() { face_of_x } else { across_y },
    ]
}

impl<'a> Block<'a> {
    pub fn new(scene: &'a Scene, area: Area) -> Self {
        let places = area.iter().map(|range| range.len() + 2 * REACH).product();
        let parts = Part::ALL.map(|_| vec![Box::default(); places]);
        let longest = Part::ALL.map(|part| part.len(scene)).into_iter().fold(0, usize::max);
        Self { scene, area, parts, zeros: vec![0.0; longest] }
    }

    pub fn holds(&self, [x, y]: [usize; 2]) -> bool {
        self.area[0].contains(&x) && self.area[1].contains(&y)
    }

    pub fn get(&self, part: Part, cell: [usize; 2]) -> &[f64] {
        match &*self.parts[part as usize][place(&self.area, cell)] {
            [] => &self.zeros[..part.len(self.scene)],
            values => values,
        }
    }

    pub fn get_mut(&mut self, part: Part, cell: [usize; 2]) -> &mut [f64] {
        let values = &mut self.parts[part as usize][place(&self.area, cell)];
        if values.is_empty() {
            *values = vec![0.0; part.len(self.scene)].into();
        }
        values
    }

    /// Keeps the columns that both areas have, and drops the rest and the halo.
    pub fn move_to(&mut self, area: Area, front: Front) {
        let mut old = std::mem::replace(self, Self::new(self.scene, area));
        for cell in front.within([0, 1].map(|axis| overlap(&old.area[axis], &self.area[axis]))) {
            for (to, from) in self.parts.iter_mut().zip(&mut old.parts) {
                to[place(&self.area, cell)] = std::mem::take(&mut from[place(&old.area, cell)]);
            }
        }
    }

    /// Updates the active columns, and gives their number.
    pub fn update(
        &mut self,
        pass: Pass,
        medium: &Medium,
        front: Front,
        audit: Option<&mut Audit>,
        vectors: Vectors,
    ) -> u64 {
        #[cfg(target_arch = "x86_64")]
        if vectors == Vectors::Widest && is_x86_feature_detected!("avx2") {
            // SAFETY: The processor has AVX2.
            return unsafe { self.sweep_with_avx2(pass, medium, front, audit) };
        }
        let _ = vectors;
        self.sweep(pass, medium, front, audit)
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn sweep_with_avx2(
        &mut self,
        pass: Pass,
        medium: &Medium,
        front: Front,
        audit: Option<&mut Audit>,
    ) -> u64 {
        self.sweep(pass, medium, front, audit)
    }

    #[inline(always)]
    fn sweep(
        &mut self,
        pass: Pass,
        medium: &Medium,
        front: Front,
        mut audit: Option<&mut Audit>,
    ) -> u64 {
        let [xs, ys] = [0, 1].map(|axis| overlap(&self.area[axis], &front.bounds()[axis]));
        let (width, mut count) = (STRIP_CELLS.div_ceil(medium.cells).max(16), 0);
        let lines = ys.len().div_ceil(width) * xs.len();
        for line in 0..lines {
            // Each pass starts where the other ended, on what is still in the last-level cache.
            let line = if pass == Pass::Velocity { line } else { lines - 1 - line };
            let (x, start) = (xs.start + line % xs.len(), ys.start + line / xs.len() * width);
            for y in overlap(&front.across(0, x), &(start..ys.end.min(start + width))) {
                let mut column = self.column(pass, [x, y]);
                if let Some(audit) = &mut audit {
                    audit.before(&column);
                }
                // As a constant, so that each pass is compiled on its own.
                match pass {
                    Pass::Velocity => kernel::update(Pass::Velocity, medium, &mut column),
                    Pass::Stress => kernel::update(Pass::Stress, medium, &mut column),
                }
                if let Some(audit) = &mut audit {
                    audit.after(pass, medium, &column);
                }
                count += 1;
            }
        }
        count
    }

    #[inline(always)]
    fn column(&mut self, pass: Pass, cell: [usize; 2]) -> Column<'_> {
        let (scene, at) = (self.scene, place(&self.area, cell));
        // The last part is there only if all are.
        if self.parts[Part::MemoryZ as usize][at].is_empty() {
            Part::of(scene, cell).for_each(|part| _ = self.get_mut(part, cell));
        }
        let [velocities, stresses, x, y, z] = &mut self.parts;
        let (own, others) = match pass {
            Pass::Velocity => (velocities, &*stresses),
            Pass::Stress => (stresses, &*velocities),
        };
        let (next, lines) = (at + 1, REACH * (self.area[1].len() + 2 * REACH));
        let leading = if pass == Pass::Velocity { next + lines } else { next - lines };
        let ahead =
            |values: &[f64]| Ahead::of(if values.is_empty() { &self.zeros } else { values });
        let [next_x, next_y] = horizontal(&mut x[next], &mut y[next], pass);
        let next = Next {
            own: ahead(&own[next]),
            other: ahead(&others[leading]),
            memory: [ahead(next_x), ahead(next_y), ahead(half(&mut z[next], pass))],
        };
        let mut around = [[&self.zeros[..]; 5]; 2];
        for (axis, stride) in [self.area[1].len() + 2 * REACH, 1].into_iter().enumerate() {
            let stride = if scene.size[axis] == 1 { 0 } else { stride };
            for (tap, column) in around[axis].iter_mut().enumerate() {
                let other = &others[at + tap * stride - REACH * stride];
                if !other.is_empty() {
                    *column = other;
                }
            }
        }
        let is_in_layer = [!x[at].is_empty(), !y[at].is_empty(), true];
        let [along_x, along_y] = horizontal(&mut x[at], &mut y[at], pass);
        let memory = [along_x, along_y, half(&mut z[at], pass)];
        Column { cell, own: &mut own[at], around, memory, is_in_layer, next }
    }
}

/// The instructions to compute with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vectors {
    /// AVX2, where the processor has it.
    Widest,
    /// Those that every processor of the architecture has.
    Baseline,
}

impl Vectors {
    /// Whether the two differ on this processor.
    pub fn has_choice() -> bool {
        #[cfg(target_arch = "x86_64")]
        return is_x86_feature_detected!("avx2");
        #[cfg(not(target_arch = "x86_64"))]
        false
    }
}
