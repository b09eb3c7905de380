//! Exact solutions of the elastic wave equation. They share nothing with the scheme but the scene.

use std::f64::consts::PI;

use super::scene::{CELL_M, Rock, Source};

/// Where a velocity (one axis) or a stress (two) of a cell lies.
fn position_m(cell: [usize; 3], axes: &[usize]) -> [f64; 3] {
    let is_half = |axis| axes.iter().filter(|&&it| it == axis).count() == 1;
    [0, 1, 2].map(|axis| (cell[axis] as f64 + if is_half(axis) { 0.5 } else { 0.0 }) * CELL_M)
}

/// Velocity component `n` in a cell of a full space: the near, intermediate and far fields of each
/// component `[p][q]` of the moment tensor.
pub fn point_source(rock: Rock, source: &Source, cell: [usize; 3], n: usize, time_s: f64) -> f64 {
    let (alpha, beta) = (rock.p_speed_m_s, rock.s_speed_m_s);
    let field = |p: usize, q: usize| {
        let (to, from) = (position_m(cell, &[n]), position_m(source.cell, &[p, q]));
        let r = (0..3).map(|axis| (to[axis] - from[axis]).powi(2)).sum::<f64>().sqrt();
        let cosine = |axis: usize| (to[axis] - from[axis]) / r;
        let term = |a, b, c| if b == c { cosine(a) } else { 0.0 };
        let (npq, n_pq, p_nq, q_np) =
            (cosine(n) * cosine(p) * cosine(q), term(n, p, q), term(p, n, q), term(q, n, p));
        let (p_wave, s_wave) = (source.pulse(time_s - r / alpha), source.pulse(time_s - r / beta));
        // The integral of delay × moment rate between the two arrivals, by the midpoint rule.
        let slice_s = (r / beta - r / alpha) / 64.0;
        let delays = (0..64).map(|slice| r / alpha + (f64::from(slice) + 0.5) * slice_s);
        let near: f64 = delays.map(|delay| delay * source.pulse(time_s - delay)[1] * slice_s).sum();
        (15.0 * npq - 3.0 * (n_pq + p_nq + q_np)) * near / r.powi(4)
            + (6.0 * npq - n_pq - p_nq - q_np) * p_wave[1] / (alpha * r).powi(2)
            - (6.0 * npq - n_pq - p_nq - 2.0 * q_np) * s_wave[1] / (beta * r).powi(2)
            + npq * p_wave[2] / (alpha.powi(3) * r)
            - (npq - q_np) * s_wave[2] / (beta.powi(3) * r)
    };
    let sum: f64 = (0..9).map(|it| source.moment_n_m[it / 3][it % 3] * field(it / 3, it % 3)).sum();
    sum / (4.0 * PI * rock.density_kg_m3)
}

/// Velocity component `n` in the top cell of a layer `cells` thick, from a plane source in the half
/// space below: the transmitted wave, its image in the surface, and all their echoes.
pub fn layer(rocks: [Rock; 2], cells: usize, source: &Source, n: usize, time_s: f64) -> f64 {
    let speeds = rocks.map(|rock| if n == 2 { rock.p_speed_m_s } else { rock.s_speed_m_s });
    let [upper, lower] = [0, 1].map(|it| rocks[it].density_kg_m3 * speeds[it]);
    let (transmission, reflection) =
        (2.0 * lower / (upper + lower), (upper - lower) / (upper + lower));
    let thickness_m = (cells as f64 - 0.5) * CELL_M;
    let (depth_m, source_m) = (position_m([0; 3], &[n])[2], position_m(source.cell, &[n, 2])[2]);
    let rising = -source.moment_n_m[n][2] / (CELL_M * CELL_M) / (2.0 * lower * speeds[1]);
    let echo = |echo: i32| {
        let surface_s = (source_m - thickness_m) / speeds[1]
            + f64::from(2 * echo + 1) * thickness_m / speeds[0];
        let wave = |sign: f64| source.pulse(time_s - surface_s + sign * depth_m / speeds[0])[1];
        reflection.powi(echo) * (wave(1.0) + wave(-1.0))
    };
    rising * transmission * (0..20).map(echo).sum::<f64>()
}

/// The root of Rayleigh's equation, by bisection.
pub fn rayleigh_speed_m_s(rock: Rock) -> f64 {
    let excess = |speed: f64| {
        let [p, s] = [rock.p_speed_m_s, rock.s_speed_m_s].map(|it| (speed / it).powi(2));
        (2.0 - s).powi(2) - 4.0 * ((1.0 - p) * (1.0 - s)).sqrt()
    };
    let (mut low, mut high) = (0.5 * rock.s_speed_m_s, rock.s_speed_m_s);
    for _ in 0..50 {
        let middle = (low + high) / 2.0;
        *(if excess(middle) < 0.0 { &mut low } else { &mut high }) = middle;
    }
    low
}

#[test]
fn a_poisson_solid_has_the_known_rayleigh_speed() {
    let rock = Rock { p_speed_m_s: 3.0_f64.sqrt(), s_speed_m_s: 1.0, density_kg_m3: 1.0 };
    let known = (2.0 - 2.0 / 3.0_f64.sqrt()).sqrt();
    assert!((rayleigh_speed_m_s(rock) - known).abs() < 1e-12);
}
