//! The coefficients of the scheme: the ground by depth, and the absorbing layers (CPML).

use std::f64::consts::PI;

use super::scene::{ABSORBING_CELLS, CELL_M, GRANITE, Rock, Scene};

/// What a continuous layer with this damping would reflect at normal incidence.
const DESIGN_REFLECTION: f64 = 1e-4;

/// A side layer also damps the derivatives along its face, by this part of its damping. That makes
/// it multi-axial, the usual guard against guided waves that grow in it under layered ground.
const ALONG_FACE_SHARE: f64 = 0.02;

/// The recursion of a memory variable, by cell: `memory = keep × memory + gain × derivative`.
pub struct Damping {
    pub keep: Vec<f64>,
    pub gain: Vec<f64>,
}

impl Damping {
    fn along(scene: &Scene, axis: usize, offset: f64, share: f64) -> Self {
        let (cells, thickness) = (scene.size[axis], ABSORBING_CELLS as f64);
        let most_per_s = -1.5 * GRANITE.p_speed_m_s * DESIGN_REFLECTION.ln() / (thickness * CELL_M);
        let coefficients = |index: usize| {
            let position = index as f64 + offset + 0.25;
            let near = if axis == 2 { 0.0 } else { thickness - position };
            let depth = (near.max(position - cells as f64 + thickness) / thickness).clamp(0.0, 1.0);
            let damping = share * most_per_s * depth * depth;
            let total = damping + PI * scene.source.frequency_hz * (1.0 - depth);
            let keep = (-total * scene.step_s).exp();
            (keep, damping * (keep - 1.0) / total)
        };
        let (keep, gain) = (0..cells).map(coefficients).unzip();
        Self { keep, gain }
    }
}

/// Coefficients by depth, each times the step over the cell size. A pair is for the nodes at whole
/// depths, then for those half a cell lower.
pub struct Medium {
    pub cells: usize,
    /// One over the density.
    pub buoyancy: [Vec<f64>; 2],
    pub lambda: Vec<f64>,
    pub mu: [Vec<f64>; 2],
    /// The normal stress from a strain: horizontal from horizontal (without 2μ), either from the
    /// other, and vertical from vertical. At the surface they leave no vertical stress.
    pub stiffness: [Vec<f64>; 3],
    /// By axis, for whole and for half positions.
    pub damping: [[Damping; 2]; 3],
    /// By the axis of a side layer, for the derivatives along the other horizontal one.
    pub face_damping: [Damping; 2],
}

impl Medium {
    pub fn new(scene: &Scene) -> Self {
        let cells = scene.size[2];
        // Rocks meet at half depths. There, densities and compliances are averaged.
        let by_depth = |half: usize, value: &dyn Fn(Rock, Rock) -> f64| -> Vec<f64> {
            let at = |depth| value(scene.rock(depth), scene.rock(depth + half));
            (0..cells).map(|depth| at(depth) * scene.step_s / CELL_M).collect()
        };
        let mu = |rock: Rock| rock.density_kg_m3 * rock.s_speed_m_s * rock.s_speed_m_s;
        let p_modulus = |rock: Rock| rock.density_kg_m3 * rock.p_speed_m_s * rock.p_speed_m_s;
        let lambda = by_depth(0, &|rock, _| p_modulus(rock) - 2.0 * mu(rock));
        let (mut flat, mut across) = (lambda.clone(), lambda.clone());
        let mut upright = by_depth(0, &|rock, _| p_modulus(rock));
        flat[0] -= across[0] * across[0] / upright[0];
        (across[0], upright[0]) = (0.0, 0.0);
        Self {
            cells,
            buoyancy: [0, 1]
                .map(|half| by_depth(half, &|a, b| 2.0 / (a.density_kg_m3 + b.density_kg_m3))),
            lambda,
            stiffness: [flat, across, upright],
            mu: [0, 1].map(|half| by_depth(half, &|a, b| 2.0 / (1.0 / mu(a) + 1.0 / mu(b)))),
            damping: [0, 1, 2]
                .map(|axis| [0.0, 0.5].map(|it| Damping::along(scene, axis, it, 1.0))),
            face_damping: [0, 1].map(|axis| Damping::along(scene, axis, 0.25, ALONG_FACE_SHARE)),
        }
    }
}
