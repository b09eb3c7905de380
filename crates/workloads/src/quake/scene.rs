//! What is simulated: the grid, the ground and the source.
//!
//! The axes are x, y and z, which points down. In cell `[i, j, k]` the normal stresses lie at those
//! coordinates, a velocity half a cell further along its own axis, and a shear stress half a cell
//! further along both of its axes. The surface is at z = 0.

use std::f64::consts::PI;

pub const CELL_M: f64 = 100.0;
/// The thickness of the absorbing layers, which are part of the grid.
pub const ABSORBING_CELLS: usize = 10;

#[derive(Clone, Copy, Debug)]
pub struct Rock {
    pub p_speed_m_s: f64,
    pub s_speed_m_s: f64,
    pub density_kg_m3: f64,
}

pub const SEDIMENT: Rock = Rock { p_speed_m_s: 3500.0, s_speed_m_s: 2000.0, density_kg_m3: 2200.0 };
const LIMESTONE: Rock = Rock { p_speed_m_s: 5000.0, s_speed_m_s: 2800.0, density_kg_m3: 2500.0 };
/// The fastest of them.
pub const GRANITE: Rock = Rock { p_speed_m_s: 6000.0, s_speed_m_s: 3460.0, density_kg_m3: 2700.0 };

/// A point source whose moment rises and falls as a Gaussian, which radiates a Ricker wavelet.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub cell: [usize; 3],
    /// The symmetric moment tensor at its peak. Each component acts where its stress lies.
    pub moment_n_m: [[f64; 3]; 3],
    pub frequency_hz: f64,
}

impl Source {
    /// From a millionth of the peak to a millionth.
    pub fn duration_s(&self) -> f64 {
        2.4 / self.frequency_hz
    }

    /// The moment as a part of its peak, and the first two derivatives of that.
    pub fn pulse(&self, time_s: f64) -> [f64; 3] {
        let rate = PI * self.frequency_hz;
        let phase = rate * (time_s - self.duration_s() / 2.0);
        let factors = [1.0, -2.0 * rate * phase, rate * rate * (4.0 * phase * phase - 2.0)];
        factors.map(|factor| factor * (-phase * phase).exp())
    }
}

/// Everything that decides the field.
#[derive(Clone, Debug)]
pub struct Scene {
    /// In cells. Along an axis with one cell nothing varies, which gives line and plane sources.
    pub size: [usize; 3],
    pub step_s: f64,
    /// The rocks that lie on the granite, top first, each with the cell at which the next begins.
    pub cover: Vec<(Rock, usize)>,
    pub source: Source,
    /// Whether to leave out what the wave cannot have reached.
    pub skips: bool,
}

impl Scene {
    /// A vertical strike-slip fault under two layers.
    pub fn earthquake(size: [usize; 3], cell: [usize; 3], step_s: f64) -> Self {
        let moment_n_m = [[0.0, 1e15, 0.0], [1e15, 0.0, 0.0], [0.0; 3]];
        let source = Source { cell, moment_n_m, frequency_hz: 1.5 };
        Self { size, step_s, cover: vec![(SEDIMENT, 5), (LIMESTONE, 16)], source, skips: true }
    }

    pub fn rock(&self, depth: usize) -> Rock {
        self.cover.iter().find(|(_, end)| depth < *end).map_or(GRANITE, |(rock, _)| *rock)
    }

    /// Whether the cells with this x or y lie in an absorbing layer.
    pub fn absorbs(&self, axis: usize, index: usize) -> bool {
        let cells = self.size[axis];
        cells > 1 && (index < ABSORBING_CELLS || index >= cells - ABSORBING_CELLS)
    }
}

/// Above this the scheme is unstable. 7/6 is the sum of the stencil's weights.
pub fn longest_step_s() -> f64 {
    CELL_M / (GRANITE.p_speed_m_s * 3.0_f64.sqrt() * 7.0 / 6.0)
}
