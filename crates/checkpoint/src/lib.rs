//! Incremental checkpoints of CPU and GPU memory.
//!
//! ```
//! use rankle_checkpoint::{Region, RegionMut, Store};
//!
//! # let folder = tempfile::tempdir()?;
//! let mut counts = vec![0_u32; 1 << 20];
//! let mut store = Store::open(folder.path(), &"keep=3".parse()?)?;
//! let done = store.latest()?;
//! if let Some(version) = done {
//!     store.restore(version, &mut [RegionMut::new("counts", &mut counts)])?;
//! }
//! for step in done.unwrap_or(0) + 1..=10 {
//!     counts[step as usize] += 1;
//!     store.save(step, &[Region::new("counts", &counts)])?;
//! }
//! store.close()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A save flows from `encode` (or `device`) as pieces to `writer`, which frames them by `format` on
//! a `disk`. `restore` reads them back. `store` holds the protocol among the ranks, and [`Archive`]
//! works on a store without its program.

mod advice;
mod archive;
mod checksum;
mod device;
mod disk;
mod encode;
mod error;
mod folder;
mod format;
mod group;
mod layout;
mod memory;
mod options;
mod piece;
mod redundancy;
mod region;
mod restore;
mod store;
#[cfg(test)]
mod tests;
mod threads;
mod transfer;
mod writer;

pub use advice::Advice;
#[doc(hidden)]
pub use archive::save_files_with_progress;
pub use archive::{Archive, Pruned, Restored, SavedFiles, State, VersionInfo, save_files};
pub use error::{Error, ErrorKind, Result};
pub use layout::Layout;
pub use options::{Method, Options, Redundancy};
pub use rankle_mpi::Communicator;
pub use region::{Region, RegionMut};
pub use store::{Statistics, Store};
