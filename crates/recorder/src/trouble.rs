//! Stepping aside: whatever goes wrong here, the job goes on, and hears of it once.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rankle_mpi::{launcher, settings};
use rankle_trace::folder::{RUN_VARIABLE, RunFolder};

use crate::cancel::Uncancellable;
use crate::recording;

static LAST_PANIC: Mutex<String> = Mutex::new(String::new());

/// A panic stops the recording, so what it left half done is never used.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The folder that `rankle record` named.
pub fn run_folder() -> Option<RunFolder> {
    settings::get(RUN_VARIABLE).map(RunFolder::new)
}

/// Warns, unless this or another rank of the job has done so.
pub fn warn_once(text: &str) {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if WARNED.swap(true, Relaxed) {
        return;
    }
    let _uncancellable = Uncancellable::begin();
    let token = run_folder().and_then(|folder| folder.take_warning_token());
    if token.unwrap_or_else(launcher::is_first_on_host) {
        tell(text);
    }
}

/// Warns in one write, so that it is not mixed with the program's own output.
pub fn tell(text: &str) {
    let (_uncancellable, text) = (Uncancellable::begin(), text.replace(char::is_control, " "));
    let _ = std::io::stderr().write_all(format!("rankle: warning: {text}\n").as_bytes());
}

/// Keeps panic messages for the warning. The hook belongs to this library's own copy of `std`.
pub fn quieten_panics() {
    std::panic::set_hook(Box::new(|info| *lock(&LAST_PANIC) = info.to_string()));
}

/// Runs Rankle's own code. A panic in it stops the recording.
#[inline(always)]
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| stop_after_panic()).ok()
}

#[cold]
fn stop_after_panic() {
    let _ = catch_unwind(|| {
        let _uncancellable = Uncancellable::begin();
        let fault = lock(&LAST_PANIC).clone();
        recording::turn_off();
        warn_once(&format!(
            "recording stopped on a fault in Rankle ({fault}). The job goes on. Please report this."
        ));
        recording::get().inspect(|recording| recording.store.stop(0));
    });
}
