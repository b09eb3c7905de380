//! Notices when a library is unloaded. Another may then get its addresses, so all that is kept by
//! address is valid only for one value of [`count`].

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankle_mpi::loaded;

static COUNT: AtomicU64 = AtomicU64::new(0);

/// How many libraries had been unloaded at the last [`recount`]. It takes no lock.
#[inline]
pub fn count() -> u64 {
    COUNT.load(Relaxed)
}

/// Asks the loader, which also knows of a `dlclose` that has passed the agent by.
pub fn recount() {
    while_held_off(&mut |unloaded| {
        if unloaded != count() {
            COUNT.store(unloaded, Relaxed);
        }
    });
}

/// Gives `work` the loader's count, and keeps all libraries mapped meanwhile. The lock behind this
/// is not the one that is held while constructors run.
pub fn while_held_off(mut work: &mut dyn FnMut(u64)) {
    unsafe extern "C" fn first(
        info: *mut libc::dl_phdr_info,
        _: usize,
        work: *mut c_void,
    ) -> c_int {
        // SAFETY: The loader passes a valid description, and the pointer below.
        unsafe { (*work.cast::<&mut dyn FnMut(u64)>())((*info).dlpi_subs) };
        1
    }
    // SAFETY: The callback uses the pointer as what it is.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut work).cast()) };
}

/// `dlclose`.
///
/// # Safety
/// The handle must be the program's argument.
pub unsafe fn close_library(handle: *mut c_void) -> c_int {
    type Close = unsafe extern "C-unwind" fn(*mut c_void) -> c_int;
    // Like this look-up, the call itself takes the loader's lock and resets `dlerror`.
    let Some(next) = loaded::next_global_symbol(c"dlclose") else { return -1 };
    // SAFETY: It is the next definition of this function.
    let result = unsafe { std::mem::transmute::<usize, Close>(next)(handle) };
    recount();
    result
}
