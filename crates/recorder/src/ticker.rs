//! A thread that gives signs of life while the program computes or hangs. It never calls MPI.

use std::time::{Duration, Instant};

use crate::recording::Recording;
use crate::{sampling, threads, trouble};

/// A killed process lacks at most this much where its tail is copied.
const PERIOD: Duration = Duration::from_millis(250);
/// Lasting notes come at twice the interval each time, up to this many periods. Those of a
/// scaled recording go on thinning, down to an eighth of its length.
const MAX_PERIODS_PER_NOTE: u32 = 64;

pub fn start(recording: &'static Recording) -> std::io::Result<()> {
    spawn(|| run(recording))
}

/// Starts a thread that the program does not notice.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    // The thread inherits this mask, so that the program's signals never land on it.
    // SAFETY: The sets are filled before use, and the old mask is put back.
    unsafe {
        let [mut all, mut old] = [std::mem::zeroed::<libc::sigset_t>(); 2];
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut old);
        let thread = std::thread::Builder::new().name("rankle".into());
        let started = thread.spawn(|| {
            sampling::spare_this_thread();
            threads::unrecorded(|| trouble::guarded(work))
        });
        libc::pthread_sigmask(libc::SIG_SETMASK, &old, std::ptr::null_mut());
        started.map(drop)
    }
}

fn run(recording: &Recording) {
    let (mut periods_per_note, mut periods) = (1, 0);
    for all_periods in 0.. {
        std::thread::sleep(PERIOD);
        let started = Instant::now();
        periods += 1;
        if periods >= periods_per_note {
            let thinned = if recording.store.is_scaled() { all_periods / 8 } else { 0 };
            (periods_per_note, periods) =
                ((2 * periods_per_note).min(MAX_PERIODS_PER_NOTE.max(thinned)), 0);
            recording.note_progress();
        }
        if !recording.store.tick(recording.progress()) {
            return;
        }
        // Beyond this it was waiting for the disk, and took nothing from the program.
        let busy = started.elapsed().min(Duration::from_millis(1));
        recording.add_overhead(recording.ticks_in(busy));
    }
}
