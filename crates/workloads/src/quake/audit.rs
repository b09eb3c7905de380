//! The energy accounts of a step, which every run checks now and then.
//!
//! The two passes are each other's adjoints. So the work that the stresses do on the velocities is
//! exactly what they lose, once the absorbing layers' share is taken out. That holds only over the
//! whole grid: a wrong halo value, or a sign or image that is wrong in one pass, leaves a remainder
//! far above rounding.
//!
//! It cannot see what keeps the passes adjoint, such as a wrong weight that both use, nor what
//! happens between steps, such as a column lost in a rebalance. `verify` looks for those.

use bytemuck::{Pod, Zeroable};

use super::kernel::{Column, Pass, REACH, STRESS};
use super::medium::Medium;
use super::scene::{CELL_M, Scene};

/// The most that may be unaccounted for in one step, as a part of the energy.
const MOST_UNACCOUNTED: f64 = 1e-10;
/// The most energy after the source has ended, as a part of that before.
const MOST_GROWTH: f64 = 1.01;

/// One rank's sums over a step. Times the cell's face and the step, they are joules.
#[derive(Default)]
pub struct Audit {
    pub energy: f64,
    pub unaccounted: f64,
    old: Vec<f64>,
}

/// The sum over a column. The surface halves the cells of the nodes that lie on it.
fn integral(cells: usize, half: usize, value: impl Fn(usize) -> f64) -> f64 {
    (1..cells).map(&value).sum::<f64>() + value(0) * [0.5, 1.0][half]
}

impl Audit {
    pub fn before(&mut self, column: &Column) {
        self.old.clear();
        self.old.extend_from_slice(column.own);
    }

    pub fn after(&mut self, pass: Pass, medium: &Medium, column: &Column) {
        let cells = medium.cells;
        let range = |field: usize| {
            let start = field * (cells + 2 * REACH) + REACH;
            start..start + cells
        };
        let (old, new) = (|field| &self.old[range(field)], |field| &column.own[range(field)]);
        let (mut twice_energy, mut work) = (0.0, 0.0);
        if pass == Pass::Velocity {
            for component in 0..3 {
                let (old, new, half) = (old(component), new(component), component / 2);
                let momentum = |k: usize| new[k] / medium.buoyancy[half][k];
                twice_energy += integral(cells, half, |k| momentum(k) * old[k]);
                work += integral(cells, half, |k| momentum(k) * (new[k] - old[k]));
            }
        } else {
            let normal = [0, 1, 2].map(|axis| STRESS[axis][axis]);
            let pressures = normal.map(old);
            for (a, b) in [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)] {
                let (old, new) = (old(STRESS[a][b]), new(STRESS[a][b]));
                let half = usize::from(a != b && b == 2);
                // Hooke's law, backwards.
                let strain = |k: usize| {
                    let (lambda, mu) = (medium.lambda[k], medium.mu[half][k]);
                    let (trace, bulk) = (
                        pressures[0][k] + pressures[1][k] + pressures[2][k],
                        3.0 * lambda + 2.0 * mu,
                    );
                    if a == b {
                        (old[k] * bulk - lambda * trace) / (2.0 * mu * bulk)
                    } else {
                        old[k] / mu
                    }
                };
                twice_energy += integral(cells, half, |k| strain(k) * old[k]);
                work += integral(cells, half, |k| strain(k) * (new[k] - old[k]));
            }
        }
        for (axis, memory) in column.memory.iter().enumerate().filter(|it| !it.1.is_empty()) {
            for (component, memory) in memory.chunks(memory.len() / 3).enumerate() {
                let (field, half) = match pass {
                    Pass::Velocity => (new(component), component / 2),
                    Pass::Stress => (old(STRESS[axis][component]), (axis / 2) ^ (component / 2)),
                };
                // The layer at the bottom does not reach the surface.
                let (field, half) = (&field[cells - memory.len()..], half | (axis / 2));
                work -= integral(memory.len(), half, |k| field[k] * memory[k]);
            }
        }
        self.energy += twice_energy / 2.0;
        self.unaccounted += work;
    }
}

/// What the audits have found so far. It is part of a checkpoint.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Ledger {
    pub energy_j: f64,
    /// The most energy until the first audit after the source had ended.
    pub peak_energy_j: f64,
    /// The largest remainder, as a part of the energy.
    pub unaccounted: f64,
    audited_s: f64,
}

impl Ledger {
    /// Takes the sums over all ranks for the step that began at this time. Tells what is wrong.
    pub fn enter(
        &mut self,
        scene: &Scene,
        time_s: f64,
        [energy, unaccounted]: [f64; 2],
    ) -> Option<String> {
        self.energy_j = energy * CELL_M * CELL_M * scene.step_s;
        if self.audited_s < scene.source.duration_s() {
            self.peak_energy_j = self.peak_energy_j.max(self.energy_j);
        }
        self.audited_s = time_s;
        // Only the first step begins at rest.
        let part = if time_s == 0.0 { unaccounted.abs() } else { (unaccounted / energy).abs() };
        self.unaccounted = self.unaccounted.max(part);
        if !part.is_finite() {
            Some(format!("the energy is {:e} J", self.energy_j))
        } else if part > MOST_UNACCOUNTED {
            Some(format!("{part:.1e} of the energy is unaccounted for"))
        } else if self.energy_j > MOST_GROWTH * self.peak_energy_j {
            let (peak_j, now_j) = (self.peak_energy_j, self.energy_j);
            Some(format!("the energy has grown from {peak_j:.2e} to {now_j:.2e} J with no source"))
        } else {
            None
        }
    }
}
