//! The process's GPU work, through CUPTI, and which MPI calls are given device memory.
//!
//! Recording starts with MPI or with CUDA, whichever comes later. CUDA's driver and NVTX tell of
//! their start by calling the library that `rankle record` names in their variables: the agent.

mod activity;
mod device_memory;

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rankle_gpu::cupti::{Cupti, Subscription, Unavailable};
use rankle_mpi::loaded::Object;
use rankle_mpi::settings;

use crate::errno::KeptErrno;
use crate::recording::{self, Recording};
use crate::trouble::{self, guarded, lock};
use crate::{host, threads, ticker};
use activity::Activity;
pub use device_memory::{DeviceSites, is_given_device_memory, note_persistent};

const SETTING: &str = "RANKLE_GPU";
const CUDA_INJECTION: &str = "CUDA_INJECTION64_PATH";
/// How often finished work is asked for, so that a killed process keeps it.
const DELIVERY_PERIOD: Duration = Duration::from_millis(250);

static IS_CUDA_IN_USE: AtomicBool = AtomicBool::new(false);
static SUBSCRIPTION: Mutex<Option<(Subscription, &Activity)>> = Mutex::new(None);

/// Whether buffers are worth asking about.
#[inline]
pub fn is_cuda_in_use() -> bool {
    IS_CUDA_IN_USE.load(Relaxed)
}

/// CUDA's driver is being initialised.
pub fn cuda_starts() {
    let _errno = KeptErrno::new();
    threads::unrecorded(|| guarded(|| recording::active().map(start)));
}

/// One of the program's modules makes its first NVTX call. Gives 0 if its ranges are not wanted.
///
/// # Safety
/// The argument must be the one that NVTX passes to an injection library.
pub unsafe fn nvtx_starts(get_export_table: *const c_void) -> c_int {
    let _errno = KeptErrno::new();
    let is_recorded = || trouble::run_folder().is_some() && !recording::is_off();
    let inject = || {
        let is_wanted = is_recorded() && !settings::is_turned_off(SETTING) && !has_profiler();
        // SAFETY: The caller vouches for the argument.
        Some(unsafe { is_wanted.then(Cupti::get)?.ok()?.inject_nvtx(get_export_table) })
    };
    let code = threads::unrecorded(|| guarded(inject)).flatten().unwrap_or(0);
    if code != 0 {
        cuda_starts();
    }
    code
}

/// MPI has started.
pub fn start_if_in_use(recording: &'static Recording) {
    if settings::is_turned_on(SETTING) || host::has_loaded(&["libcuda.", "libcudart."]) {
        start(recording);
    }
}

/// It would lose its CUPTI to us if it came second.
fn has_profiler() -> bool {
    let own = Object::containing(has_profiler as *const () as usize);
    let own = own.map(|it| it.path.to_string_lossy().into_owned()).unwrap_or_default();
    let named = std::env::var_os(CUDA_INJECTION).filter(|path| !path.is_empty());
    named.is_some_and(|path| Path::new(&path).file_name() != Path::new(&own).file_name())
}

fn start(recording: &'static Recording) {
    // Not a `Once`, since CUPTI may initialise the driver, which then calls this again.
    static HAS_TRIED: AtomicBool = AtomicBool::new(false);
    if settings::is_turned_off(SETTING) || HAS_TRIED.swap(true, Relaxed) {
        return;
    }
    if let Err(why) = subscribe(recording) {
        recording.warn(format!("GPU work is not recorded, because {why}"));
    }
    if rankle_gpu::is_driver_loaded() {
        IS_CUDA_IN_USE.store(true, Relaxed);
        recording.takes_long_way.store(true, Relaxed);
    }
}

fn subscribe(recording: &'static Recording) -> Result<(), Unavailable> {
    // The user has asked to leave the GPU to a profiler.
    if recording.nvtx.is_some() {
        return Ok(());
    }
    if has_profiler() {
        return Err(Unavailable::InUse);
    }
    let cupti = Cupti::get()?;
    let activity = Box::leak(Box::new(Activity::new(recording)));
    let subscription = cupti.subscribe(activity)?;
    activity.announce();
    *lock(&SUBSCRIPTION) = Some((subscription, activity));
    // SAFETY: It lives as long as the process. Coming after CUPTI's own handlers, it runs before.
    unsafe { libc::atexit(at_exit) };
    // Without the thread, records still come whenever a buffer is full, and at the end.
    let _ = ticker::spawn(|| {
        while recording::active().is_some() {
            lock(&SUBSCRIPTION).as_ref().inspect(|it| it.0.deliver());
            std::thread::sleep(DELIVERY_PERIOD);
        }
        stop();
    });
    Ok(())
}

/// Takes the last records, and leaves CUPTI to others.
pub fn stop() {
    end(lock(&SUBSCRIPTION).take());
}

fn end(subscribed: Option<(Subscription, &Activity)>) {
    if let Some((subscription, activity)) = subscribed {
        drop(subscription);
        activity.end_open_ranges();
    }
}

/// No delivery may run while CUPTI is taken down. A signal may have come with the lock held.
extern "C" fn at_exit() {
    let end_soon = || {
        for _ in 0..1000 {
            match SUBSCRIPTION.try_lock() {
                Ok(mut subscribed) => return end(subscribed.take()),
                Err(_) => std::thread::sleep(Duration::from_millis(1)),
            }
        }
    };
    if recording::get().is_some_and(Recording::is_own_process) {
        threads::unrecorded(|| guarded(end_soon));
    }
}
