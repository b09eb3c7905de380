//! Ends a watch when its buffer is freed, before the memory can be used for anything else.
//!
//! The agent exports no allocator, since every recording would pay for that. Here the loaded
//! objects' references to these functions are redirected.

use std::ffi::{CStr, c_int, c_void};
use std::sync::LazyLock;

use rankle_mpi::loaded::{self, Object};

use super::pages::{has_watches, spoil};
use crate::imports;

/// Whether the allocator tells its own blocks' sizes. The C library's function would misread them.
static TELLS_SIZES: LazyLock<bool> = LazyLock::new(|| {
    let owner = |name| Some(Object::containing(loaded::global_symbol(name)?)?.bias);
    owner(c"free") == owner(c"malloc_usable_size")
});

/// # Safety
/// The block must be null or allocated.
unsafe fn spoil_block(block: *mut c_void) {
    if has_watches() && !block.is_null() {
        // SAFETY: The caller vouches for the block, and the allocator is its own.
        let size_bytes = TELLS_SIZES.then(|| unsafe { libc::malloc_usable_size(block) });
        spoil_from(block, size_bytes.unwrap_or(usize::MAX));
    }
}

fn spoil_from(start: *mut c_void, size_bytes: usize) {
    spoil(start as usize..(start as usize).saturating_add(size_bytes));
}

unsafe extern "C" fn free(block: *mut c_void) {
    // SAFETY: These are the program's own arguments.
    unsafe {
        spoil_block(block);
        libc::free(block)
    }
}

unsafe extern "C" fn realloc(block: *mut c_void, size_bytes: usize) -> *mut c_void {
    // SAFETY: These are the program's own arguments.
    unsafe {
        spoil_block(block);
        libc::realloc(block, size_bytes)
    }
}

unsafe extern "C" fn munmap(start: *mut c_void, size_bytes: usize) -> c_int {
    spoil_from(start, size_bytes);
    // SAFETY: These are the program's own arguments.
    unsafe { libc::munmap(start, size_bytes) }
}

unsafe extern "C" fn mremap(
    start: *mut c_void,
    old_bytes: usize,
    new_bytes: usize,
    flags: c_int,
    to: *mut c_void,
) -> *mut c_void {
    spoil_from(start, old_bytes);
    // SAFETY: These are the program's own arguments. The last is read only with its flag.
    unsafe { libc::mremap(start, old_bytes, new_bytes, flags, to) }
}

/// The objects that have been seen to, by where they are loaded.
#[derive(Default)]
pub struct Redirected(Vec<usize>);

impl Redirected {
    /// Sees to those that are new.
    pub fn update(&mut self) {
        let own: [(&CStr, *const ()); 4] = [
            (c"free", free as _),
            (c"realloc", realloc as _),
            (c"munmap", munmap as _),
            (c"mremap", mremap as _),
        ];
        LazyLock::force(&TELLS_SIZES);
        let objects = Object::all();
        let others = objects.iter().filter(|it| !it.contains(own[0].1 as usize));
        for object in others.filter(|object| !self.0.contains(&object.bias)) {
            // SAFETY: The loader has checked these tables.
            for import in unsafe { imports::of(object) } {
                let Some(&(name, function)) = own.iter().find(|it| it.0 == import.name) else {
                    continue;
                };
                // What another library has redirected, as UCX does, is left to it.
                if object.contains(import.target)
                    || loaded::global_symbol(name) == Some(import.target)
                {
                    // SAFETY: The function passes its arguments on to what the loader would bind.
                    unsafe { imports::redirect(object, import.place, function as usize) };
                }
            }
        }
        self.0 = objects.iter().map(|object| object.bias).collect();
    }
}
