//! Checkpoints.

use std::ffi::{OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

use rankle_checkpoint::{Advice, Communicator, Layout, Region, RegionMut, Store};

use crate::errors::{Result, guard, null, string, text, usage};
use crate::open_stores::{self, Open, Protected};

/// A folder of checkpoints, and the memory that it protects.
///
/// If it was opened with a communicator, `save`, `wait`, `latest`, `restore`, `saved_size`,
/// `should_save` and `close` are collective, and fail on all ranks or on none.
#[allow(non_camel_case_types)]
pub struct rankle_store;

/// No save is due.
pub const RANKLE_WAIT: c_int = 0;
/// The work at risk has come to outweigh the cost of a save.
pub const RANKLE_SAVE: c_int = 1;
/// The scheduler has warned that time is nearly up.
pub const RANKLE_SAVE_AND_STOP: c_int = 2;

fn with(store: *mut rankle_store, work: impl FnOnce(&mut Open) -> Result) -> c_int {
    guard(|| open_stores::with(store.addr(), work))
}

/// # Safety
/// The pointers are null or valid.
unsafe fn open(
    path: *const c_char,
    options: *const c_char,
    store: *mut *mut rankle_store,
    how: impl FnOnce(&OsStr, &str) -> Result<Store>,
) -> c_int {
    // SAFETY: The caller vouches for the pointers.
    guard(|| unsafe {
        let store = store.as_mut().ok_or_else(|| null("the place for the store"))?;
        *store = std::ptr::null_mut();
        let path = OsStr::from_bytes(string(path, "the path")?.to_bytes());
        let options = if options.is_null() { "" } else { text(options, "the options")? };
        *store = std::ptr::without_provenance_mut(open_stores::add(how(path, options)?));
        Ok(())
    })
}

/// Opens or creates a store for this process alone. `options` is "key=value,..." or null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_open(
    path: *const c_char,
    options: *const c_char,
    store: *mut *mut rankle_store,
) -> c_int {
    // SAFETY: The program vouches for the pointers.
    unsafe { open(path, options, store, |path, options| Ok(Store::open(path, &options.parse()?)?)) }
}

/// The same for all ranks of a communicator, given by its Fortran handle. In C, call it through
/// `rankle_store_open_mpi`. Close the store before `MPI_Finalize`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_open_comm(
    path: *const c_char,
    options: *const c_char,
    fortran_comm: c_int,
    store: *mut *mut rankle_store,
) -> c_int {
    // SAFETY: The program vouches for the pointers and the communicator.
    unsafe {
        open(path, options, store, |path, options| {
            let communicator = Communicator::from_fortran(fortran_comm)?;
            Ok(Store::open_collective_with(path, options, communicator)?)
        })
    }
}

/// # Safety
/// `name` is null or a string.
unsafe fn protect(
    open: &mut Open,
    name: *const c_char,
    data: *mut c_void,
    size_bytes: usize,
    layout: Option<Layout>,
) -> Result {
    // SAFETY: The caller vouches for the name.
    let name = unsafe { text(name, "the region's name") }?;
    // SAFETY: Checking a region does not read it.
    unsafe { Region::from_raw(name, data, size_bytes) }.check()?;
    let region = Protected { name: name.into(), data, size_bytes, layout };
    match open.regions.iter_mut().find(|known| known.name == name) {
        Some(known) => *known = region,
        None => open.regions.push(region),
    }
    Ok(())
}

/// Adds host or device memory to what is saved and restored. After the memory has moved or changed
/// its size, call it again with the same name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_protect(
    store: *mut rankle_store,
    name: *const c_char,
    data: *mut c_void,
    size_bytes: usize,
) -> c_int {
    // SAFETY: The program vouches for the name.
    with(store, |open| unsafe { protect(open, name, data, size_bytes, None) })
}

/// The same for data that is equal on all ranks, so that any number of ranks can restore it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_protect_replicated(
    store: *mut rankle_store,
    name: *const c_char,
    data: *mut c_void,
    size_bytes: usize,
) -> c_int {
    let layout = Some(Layout::replicated(size_bytes));
    // SAFETY: The program vouches for the name.
    with(store, |open| unsafe { protect(open, name, data, size_bytes, layout) })
}

/// The same for this rank's box of a global array, which any other decomposition can restore.
///
/// `shape`, `start` and `count` have a value for each dimension, the last of which varies fastest.
/// `ghosts` is null, or gives the layers that lie on both sides of the box in `data`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_protect_array(
    store: *mut rankle_store,
    name: *const c_char,
    data: *mut c_void,
    element_bytes: usize,
    dimensions: c_int,
    shape: *const u64,
    start: *const u64,
    count: *const u64,
    ghosts: *const u64,
) -> c_int {
    with(store, |open| {
        let length = usize::try_from(dimensions).ok().filter(|length| (1..=16).contains(length));
        let length = length.ok_or_else(|| usage("an array has 1 to 16 dimensions"))?;
        let values = |pointer: *const u64, what| {
            // SAFETY: The program vouches that there is a value for each dimension.
            let values = (!pointer.is_null())
                .then(|| unsafe { std::slice::from_raw_parts(pointer, length) });
            values.ok_or_else(|| null(what))
        };
        let (shape, start) = (values(shape, "shape")?, values(start, "start")?);
        let mut layout = Layout::new(element_bytes, shape, start, values(count, "count")?);
        if let Ok(ghosts) = values(ghosts, "ghosts") {
            layout = layout.with_ghosts(ghosts);
        }
        // SAFETY: The program vouches for the name.
        unsafe { protect(open, name, data, layout.size_bytes()?, Some(layout)) }
    })
}

/// Leaves a region out from now on. Call it before the memory is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_unprotect(
    store: *mut rankle_store,
    name: *const c_char,
) -> c_int {
    with(store, |open| {
        // SAFETY: The program vouches for the name.
        let name = unsafe { text(name, "the region's name") }?;
        let position = open.regions.iter().position(|known| known.name == name);
        open.regions.remove(position.ok_or_else(|| usage(format!("{name:?} is not protected")))?);
        Ok(())
    })
}

/// Saves all regions as `version`, which is at least 1 and above every intact version. Returns once
/// the data may change again. If the writing then fails, the next collective call says so.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_save(store: *mut rankle_store, version: u64) -> c_int {
    with(store, |Open { store, regions }| {
        let regions = regions.iter().map(|it| {
            // SAFETY: The program vouches for the memory while it is protected.
            let region = unsafe { Region::from_raw(&it.name, it.data, it.size_bytes) };
            it.layout.iter().cloned().fold(region, Region::with_layout)
        });
        Ok(store.save(version, &Vec::from_iter(regions))?)
    })
}

/// Returns once every save is durable.
#[unsafe(no_mangle)]
pub extern "C" fn rankle_store_wait(store: *mut rankle_store) -> c_int {
    with(store, |open| Ok(open.store.wait()?))
}

/// # Safety
/// `place` is null or valid.
unsafe fn answer<T>(place: *mut T, value: T) -> Result {
    // SAFETY: The caller vouches for the pointer.
    *unsafe { place.as_mut() }.ok_or_else(|| null("the place for the answer"))? = value;
    Ok(())
}

/// Gives the newest intact version, or 0 where there is none. It warns on standard error if it
/// passes over a damaged one, and fails if there were versions and all are damaged.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_latest(store: *mut rankle_store, version: *mut u64) -> c_int {
    // SAFETY: The program vouches for the pointer.
    with(store, |open| unsafe {
        answer(version, 0)?;
        answer(version, open.store.latest()?.unwrap_or(0))
    })
}

/// Fills all regions from a version. Names, sizes and stored bytes are checked first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_restore(store: *mut rankle_store, version: u64) -> c_int {
    with(store, |Open { store, regions }| {
        let regions = regions.iter().map(|it| {
            // SAFETY: The program vouches for the memory while it is protected.
            let region = unsafe { RegionMut::from_raw(&it.name, it.data, it.size_bytes) };
            it.layout.iter().cloned().fold(region, RegionMut::with_layout)
        });
        Ok(store.restore(version, &mut Vec::from_iter(regions))?)
    })
}

/// Gives the size that a region of this rank had in a version, for data whose size varies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_saved_size(
    store: *mut rankle_store,
    version: u64,
    name: *const c_char,
    size_bytes: *mut u64,
) -> c_int {
    // SAFETY: The program vouches for the pointers.
    with(store, |open| unsafe {
        answer(size_bytes, open.store.saved_size_bytes(version, text(name, "the region's name")?)?)
    })
}

/// Gives `RANKLE_WAIT`, `RANKLE_SAVE` or `RANKLE_SAVE_AND_STOP`, from the measured cost of a save
/// and the options `mtbf` and `signal`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_should_save(
    store: *mut rankle_store,
    advice: *mut c_int,
) -> c_int {
    with(store, |open| {
        let code = match open.store.should_save()? {
            Advice::Wait => RANKLE_WAIT,
            Advice::SaveAndStop => RANKLE_SAVE_AND_STOP,
            _ => RANKLE_SAVE,
        };
        // SAFETY: The program vouches for the pointer.
        unsafe { answer(advice, code) }
    })
}

/// Gives the size of the files that this process is known to have committed since it opened the
/// store: after `rankle_store_wait`, all of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_store_stored_bytes(
    store: *mut rankle_store,
    size_bytes: *mut u64,
) -> c_int {
    // SAFETY: The program vouches for the pointer.
    with(store, |open| unsafe { answer(size_bytes, open.store.statistics().stored_bytes) })
}

/// Waits, and frees the store even if that fails. A null store is left alone.
#[unsafe(no_mangle)]
pub extern "C" fn rankle_store_close(store: *mut rankle_store) -> c_int {
    guard(|| if store.is_null() { Ok(()) } else { Ok(open_stores::remove(store.addr())?.close()?) })
}

/// Lets this process's writing end, and frees the store without a word to the other ranks. For a
/// rank that is failing on its own.
#[unsafe(no_mangle)]
pub extern "C" fn rankle_store_abandon(store: *mut rankle_store) -> c_int {
    guard(|| if store.is_null() { Ok(()) } else { open_stores::remove(store.addr()).map(drop) })
}
