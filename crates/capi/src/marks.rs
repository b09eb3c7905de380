//! Marks for iterations and regions, and counters.

use std::ffi::{CStr, c_char};

use rankle_hooks::table::{self, Kind, Mark};

#[inline(always)]
unsafe fn mark(kind: Kind, name: *const c_char) {
    if let Some(table) = table::find() {
        // SAFETY: The name is null or a string, and outlives the call.
        unsafe {
            let name = if name.is_null() { c"" } else { CStr::from_ptr(name) };
            (table.mark)(&Mark::new(kind, name.to_bytes()));
        }
    }
}

/// Tells `rankle record` that an iteration of the main loop begins, which ends the one before.
/// Marks cannot fail, and do nothing unless the program is recorded and MPI is running.
#[unsafe(no_mangle)]
pub extern "C" fn rankle_iteration_begin() {
    // SAFETY: A name may be null.
    unsafe { mark(Kind::IterationBegin, std::ptr::null()) }
}

/// Ends the iteration. Without this it lasts until the next one begins.
#[unsafe(no_mangle)]
pub extern "C" fn rankle_iteration_end() {
    // SAFETY: A name may be null.
    unsafe { mark(Kind::IterationEnd, std::ptr::null()) }
}

/// Begins a named region on this thread. Regions may nest. The name's first 255 bytes are copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_region_begin(name: *const c_char) {
    // SAFETY: The caller vouches for the name.
    unsafe { mark(Kind::RegionBegin, name) }
}

/// Ends the region of this name, on the thread that began it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_region_end(name: *const c_char) {
    // SAFETY: The caller vouches for the name.
    unsafe { mark(Kind::RegionEnd, name) }
}

/// Counts work that this thread has just done, such as cells or bytes. `rankle fold` gives its rate.
/// A process has up to 8 names. An amount that is negative or not finite is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_counter_add(name: *const c_char, amount: f64) {
    if table::find().is_some() {
        // SAFETY: The name is null or a string.
        let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name) } };
        table::counter_add(name.to_bytes(), amount);
    }
}
