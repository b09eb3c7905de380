//! Functions that the agent exports but the process's MPI lacks, or OpenMP's if it has no runtime.
//!
//! A program such as mpi4py refers to newer functions weakly, and falls back where they are null.
//! The agent's exports would make them all seem present, so those references are made null again.

use rankle_mpi::loaded::{self, Object};
use rankle_mpi::table::symbols;

use crate::{imports, openmp};

/// Does so in every loaded library.
pub fn withdraw_weak_references(caller: usize) {
    let Some(own) = Object::own() else { return };
    for object in Object::all() {
        // SAFETY: The loader has checked these tables, and libraries that use MPI stay loaded.
        for import in unsafe { imports::of(&object) } {
            let name = import.name;
            let is_ours = || {
                symbols().iter().any(|symbol| symbol.name.as_bytes() == name.to_bytes())
                    || openmp::FUNCTIONS.iter().any(|row| row.0 == name)
            };
            let points_here = import.is_optional && own.contains(import.target);
            if points_here && is_ours() && loaded::next_symbol(name, caller).is_none() {
                // SAFETY: Null is what the loader would have written without the agent.
                unsafe { write_null(&object, import.place) };
            }
        }
    }
}

unsafe fn write_null(object: &Object, place: usize) {
    // SAFETY: It only reads a setting.
    let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let page_of = |address: usize| address / page_bytes * page_bytes;
    let page = page_of(place);
    let mut sealed = object.ranges(libc::PT_GNU_RELRO).map(|it| page_of(it.start)..page_of(it.end));
    let is_sealed = sealed.any(|pages| pages.contains(&page));
    let mut loads = object.segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
    let is_data = loads.any(|segment| {
        let offset = (place.wrapping_sub(object.bias) as u64).wrapping_sub(segment.p_vaddr);
        offset < segment.p_memsz && segment.p_flags & libc::PF_W != 0
    });
    // SAFETY: The page is writable for the store, and then gets its protection back.
    unsafe {
        let protect = |rights| libc::mprotect(page as *mut _, page_bytes, rights) == 0;
        if is_data && (!is_sealed || protect(libc::PROT_READ | libc::PROT_WRITE)) {
            (place as *mut usize).write_unaligned(0);
            if is_sealed {
                protect(libc::PROT_READ);
            }
        }
    }
}
