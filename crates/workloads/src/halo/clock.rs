//! Times the stages of an iteration as the host sees them, and marks them for a recording.

use std::time::Instant;

#[derive(Clone, Copy)]
pub enum Stage {
    Pack,
    ToHost,
    ToDevice,
    Unpack,
    Compute,
}

const NAMES: [&str; 5] = ["pack", "copy to host", "copy to device", "unpack", "compute"];

/// The time in each stage so far. What an iteration spends in none of them is the network's.
#[derive(Default)]
pub struct Clock(pub [f64; NAMES.len()]);

impl Clock {
    #[inline]
    #[track_caller]
    pub fn time<T>(&mut self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let (start, region) = (Instant::now(), rankle_hooks::region(NAMES[stage as usize]));
        let result = work();
        drop(region);
        self.0[stage as usize] += start.elapsed().as_secs_f64();
        result
    }
}
