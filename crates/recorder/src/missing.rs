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
                unsafe { imports::redirect(&object, import.place, 0) };
            }
        }
    }
}
