//! Attributes, by which MPI tells that a communicator ends.

use std::ffi::c_int;

use rankle_mpi::direct::{Direct, Failure, Function, out};

/// Gets the communicator, the key, the attribute's value and an unused word.
pub type Delete = unsafe extern "C" fn(usize, c_int, usize, usize) -> c_int;

unsafe extern "C" fn never_copy(
    _: usize,
    _: c_int,
    _: usize,
    _: usize,
    _: usize,
    is_copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes the address of its flag.
    unsafe { *is_copied = 0 };
    0
}

/// The key of an attribute that duplicates do not inherit.
///
/// # Safety
/// MPI must be running, and `delete` must accept every value that is set.
pub unsafe fn new_key(direct: &Direct, delete: Delete) -> Result<c_int, Failure> {
    let mut key: c_int = 0;
    let arguments = [never_copy as *const () as usize, delete as usize, out(&mut key), 0];
    // SAFETY: Both callbacks have the standard's parameters.
    unsafe { direct.call(Function::CommCreateKeyval, arguments) }.map(|()| key)
}
