//! Turns the settings into a scene and a process grid, or refuses them before anything is allocated.

use std::ops::{Range, RangeInclusive};

use super::Settings;
use super::block::Part;
use super::kernel::REACH;
use super::scene::{ABSORBING_CELLS, Scene, longest_step_s};
use crate::{Problem, host};

const WIDTHS: RangeInclusive<usize> = 24..=65_536;
const DEPTHS: RangeInclusive<usize> = 16..=4096;
const SHORTEST_STEP_MS: f64 = 0.01;

pub fn scene(settings: &Settings) -> Result<Scene, Problem> {
    let size @ [x, y, z] = settings.size;
    if !(WIDTHS.contains(&x) && WIDTHS.contains(&y) && DEPTHS.contains(&z)) {
        let ((narrowest, widest), (least, most)) = (WIDTHS.into_inner(), DEPTHS.into_inner());
        return Err(Problem::new(
            format!("a grid of {x}x{y}x{z} cells is out of range"),
            format!(
                "give --size {narrowest} to {widest} cells along x and y, and {least} to {most} \
                 in depth; they include the absorbing layers"
            ),
        ));
    }
    let (step_ms, longest_ms) = (settings.time_step_ms, (longest_step_s() * 1e5).floor() / 100.0);
    if !(SHORTEST_STEP_MS..=longest_ms).contains(&step_ms) {
        let fault = if step_ms > longest_ms { "is unstable" } else { "is out of range" };
        return Err(Problem::new(
            format!("a time step of {step_ms:?} ms {fault}"),
            format!("give --time-step {SHORTEST_STEP_MS}ms to {longest_ms}ms"),
        ));
    }
    // Deep enough that the source has no image above the surface.
    let first = [ABSORBING_CELLS, ABSORBING_CELLS, REACH + 1];
    let room @ [xs, ys, zs]: &[Range<usize>; 3] =
        &[0, 1, 2].map(|axis| first[axis]..size[axis] - ABSORBING_CELLS);
    let near_a_corner = [xs.start + xs.len() / 12, ys.start + ys.len() / 4, 12.min(zs.end - 2)];
    let cell @ [x, y, z] = settings.source.unwrap_or(near_a_corner);
    if !room.iter().zip(cell).all(|(room, index)| room.contains(&index)) {
        let [xs, ys, zs] = room.clone().map(|it| format!("{} to {}", it.start, it.end - 1));
        return Err(Problem::new(
            format!(
                "a source at {x},{y},{z} is at the surface, in an absorbing layer or outside the grid"
            ),
            format!("give --source an x of {xs}, a y of {ys} and a depth of {zs}"),
        ));
    }
    Ok(Scene { skips: settings.skips, ..Scene::earthquake(size, cell, step_ms / 1e3) })
}

/// The one asked for, or else the squarest that fits, with more ranks along the longer side.
pub fn process_grid(
    [x, y, _]: [usize; 3],
    wanted: Option<[u32; 2]>,
    ranks: u32,
) -> Result<[u32; 2], Problem> {
    if let Some([a, b]) = wanted.filter(|[a, b]| a.checked_mul(*b) != Some(ranks)) {
        return Err(Problem::new(
            format!("a process grid of {a}x{b} does not match the number of ranks, {ranks}"),
            "start as many ranks as it has, or leave out --process-grid",
        ));
    }
    let all = (1..=ranks).filter(|&it| ranks.is_multiple_of(it)).map(|it| [it, ranks / it]);
    let allowed = all.filter(|grid| wanted.is_none_or(|wanted| wanted == *grid));
    let fitting = allowed.filter(|&[a, b]| a as usize * REACH <= x && b as usize * REACH <= y);
    fitting.min_by_key(|&[a, b]| (a.abs_diff(b), (a > b) != (x >= y))).ok_or_else(|| {
        let ranks = wanted.map_or(ranks.to_string(), |[a, b]| format!("{a}x{b}"));
        Problem::new(
            format!(
                "{x}x{y} columns are too few for {ranks} ranks, which need {REACH}x{REACH} each"
            ),
            "give a larger --size, or use fewer ranks",
        )
    })
}

/// Refuses a grid whose share would not fit this host.
pub fn check_memory(scene: &Scene, has_store: bool, ranks: u32) -> Result<(), Problem> {
    let columns = |part: Part| -> f64 {
        let along = |axis| (0..scene.size[axis]).filter(|&it| part.occurs(scene, axis, it)).count();
        (along(0) * along(1)) as f64
    };
    let values: f64 = Part::ALL.iter().map(|&it| columns(it) * (it.len(scene) + 4) as f64).sum();
    // A save takes a packed copy, and the store keeps its own.
    let copies = if has_store { 4.0 } else { 1.0 };
    let here = rankle_mpi::launcher::ranks_on_host().unwrap_or(1).clamp(1, ranks);
    let share = f64::from(here) / f64::from(ranks);
    let (needed_gib, total_gib) =
        (copies * share * values * 8.0 / f64::from(1 << 30), host::memory_gib());
    if needed_gib > total_gib {
        return Err(Problem::new(
            format!(
                "the grid needs about {needed_gib:.0} GiB on this host, which has {total_gib:.0} GiB"
            ),
            "give a smaller --size, or use more hosts",
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_process_grid_is_the_squarest_that_fits() {
        for (size, ranks, expected) in [
            ([192, 96, 48], 1, Some([1, 1])),
            ([192, 96, 48], 2, Some([2, 1])),
            ([96, 192, 48], 6, Some([2, 3])),
            ([192, 96, 48], 16, Some([4, 4])),
            ([400, 24, 48], 256, Some([32, 8])),
            ([24, 24, 48], 13, None),
        ] {
            assert_eq!(process_grid(size, None, ranks).ok(), expected);
        }
    }
}
