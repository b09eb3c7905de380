//! Samples of every thread, through perf_event.
//!
//! The kernel takes them into a `ring` for each thread, so no signal reaches the program and no
//! system call of its is cut short. One `collector` thread empties the rings, unwinds the `stacks`
//! and writes the streams. A thread itself only reads its counters at the `edges` of long bursts
//! and regions, and hands those readings over through its `tap`.

mod collector;
mod descriptor;
mod edges;
mod events;
mod modules;
mod ring;
mod stacks;
mod tap;
mod writer;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use rankle_mpi::settings;

use crate::recording::Recording;
use crate::ticker;
use crate::trouble::lock;
pub use edges::{Edges, counter_add};
pub use tap::spare_this_thread;

const RATE_SETTING: &str = "RANKLE_SAMPLE";
const DEPTH_SETTING: &str = "RANKLE_STACK_DEPTH";
const MAX_RATE_HZ: u32 = 10_000;
const MAX_STACK_DEPTH: u32 = 128;
/// `MPI_Finalize` waits no longer for the last samples.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
struct Settings {
    rate_hz: u32,
    stack_depth: u32,
}

/// `None` if sampling is off. The error says what is wrong with a setting.
static SETTINGS: LazyLock<Result<Option<Settings>, String>> = LazyLock::new(|| {
    let number = |name: &str, max: u32| {
        let parsed = settings::get(name).map(|text| {
            let number = text.to_str().and_then(|it| it.trim().parse().ok());
            let wrong = || format!("{name} is {}; give a number from 1 to {max}", text.display());
            number.filter(|it| (1..=max).contains(it)).ok_or_else(wrong)
        });
        parsed.transpose()
    };
    if settings::is_turned_off(RATE_SETTING) {
        return Ok(None);
    }
    let Some(rate_hz) = number(RATE_SETTING, MAX_RATE_HZ)? else { return Ok(None) };
    let stack_depth = number(DEPTH_SETTING, MAX_STACK_DEPTH)?.unwrap_or(MAX_STACK_DEPTH);
    Ok(Some(Settings { rate_hz, stack_depth }))
});

/// Tells the collector when `MPI_Finalize` began, and hears that it is done.
static COLLECTOR: Mutex<Option<(Sender<u64>, Receiver<()>)>> = Mutex::new(None);

static IS_REFUSED: AtomicBool = AtomicBool::new(false);

fn is_on() -> bool {
    matches!(*SETTINGS, Ok(Some(_))) && !IS_REFUSED.load(Relaxed)
}

/// The first event of a system can take tens of milliseconds to open, so the collector does that too.
pub fn start(recording: &'static Recording) {
    let started = SETTINGS.clone().and_then(|settings| {
        let Some(settings) = settings else { return Ok(()) };
        let ((stop, stopped), (end, ended)) = (channel(), channel());
        *lock(&COLLECTOR) = Some((stop, ended));
        let spawned = ticker::spawn(move || collector::run(recording, settings, stopped, end));
        spawned.map_err(|error| format!("no thread could be started ({error})"))
    });
    if let Err(why) = started {
        refuse(recording, &why);
    }
}

fn refuse(recording: &Recording, why: &str) {
    IS_REFUSED.store(true, Relaxed);
    recording.warn(format!("there are no samples, because {why}"));
}

/// Waits until the last samples are written.
pub fn stop(finalize_ticks: u64) {
    if let Some((stop, ended)) = lock(&COLLECTOR).take()
        && stop.send(finalize_ticks).is_ok()
    {
        _ = ended.recv_timeout(PATIENCE);
    }
}
