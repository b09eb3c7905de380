//! The time of one call, by the wall clock.

use std::time::Instant;

/// Long enough that reading the clock, and waiting for a GPU, add nothing.
const SHORTEST_SAMPLE_S: f64 = 0.002;
const FEWEST_SAMPLES: usize = 3;

/// The three quartiles. `run` makes so many calls, and returns when all are done.
pub fn quartiles_s<E>(
    duration_s: f64,
    mut run: impl FnMut(u32) -> Result<(), E>,
) -> Result<[f64; 3], E> {
    let mut time = |calls| {
        let start = Instant::now();
        run(calls).map(|()| start.elapsed().as_secs_f64())
    };
    // The first call pays for cold caches.
    time(1)?;
    let mut calls = 1;
    while time(calls)? < SHORTEST_SAMPLE_S {
        calls *= 2;
    }
    let (start, mut samples) = (Instant::now(), Vec::new());
    while samples.len() < FEWEST_SAMPLES || start.elapsed().as_secs_f64() < duration_s {
        samples.push(time(calls)? / f64::from(calls));
    }
    samples.sort_by(f64::total_cmp);
    Ok([1, 2, 3].map(|quarters| samples[samples.len() * quarters / 4]))
}
