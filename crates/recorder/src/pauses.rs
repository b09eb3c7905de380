//! Notes when calls are not to be recorded. The store leaves them out.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rankle_mpi::settings;
use rankle_trace::format::definitions::Definition;

use crate::recording::Recording;

/// Notes the window of time that the user has asked for, if any.
pub fn define_window(recording: &Recording, init_end_ticks: u64) -> Option<()> {
    let window = settings::get(settings::WINDOW_NS)?;
    let (start_ns, end_ns) = window.to_str()?.split_once(':')?;
    let ticks_at = |ns: &str| {
        let ticks = recording.ticks_in(Duration::from_nanos(ns.parse().ok()?));
        init_end_ticks.checked_add(ticks)
    };
    let (start_ticks, end_ticks) = (ticks_at(start_ns)?, ticks_at(end_ns));
    recording.store.define(&Definition::Window {
        from_ticks: init_end_ticks,
        start_ticks,
        end_ticks,
    });
    Some(())
}

/// Follows `MPI_Pcontrol`. The standard gives negative levels no meaning, and other tools use them.
pub fn control(recording: &Recording, level: i32) {
    static IS_PAUSED: AtomicBool = AtomicBool::new(false);
    if level >= 0 && IS_PAUSED.swap(level == 0, Relaxed) != (level == 0) {
        let ticks = recording.clock.ticks();
        let [paused, resumed] = [Definition::Paused { ticks }, Definition::Resumed { ticks }];
        recording.store.define(if level == 0 { &paused } else { &resumed });
    }
}
