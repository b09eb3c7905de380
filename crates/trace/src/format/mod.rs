//! The native format, as docs/trace-format.md describes it.
//!
//! Each process has one stream of [`definitions`] and, for each thread, one of [`calls`] and one of
//! [`readings`]. A stream is cut into blocks that decode on their own. Finished blocks are [`frame`]s in an [`events`]
//! file; the block being filled lies in a [`live`] file.

pub mod calls;
mod decoder;
pub mod definitions;
pub mod events;
pub mod frame;
pub mod live;
pub mod readings;

/// The version that this build writes, and the newest that it reads.
pub const VERSION: u32 = 1;

/// The most ranks that a run may have.
pub const MAX_RANKS: u32 = 1 << 24;

/// The stream of a process's definitions.
pub const DEFINITIONS_STREAM: u32 = 0;

/// The stream of the main thread's calls. The other threads follow.
pub const MAIN_STREAM: u32 = 1;

/// Added to the stream of a block that stands for all since the one before, in a scaled trace.
pub const DIGEST: u32 = 1 << 31;

/// A block is finished once it is this long. A reader holds one for each thread of each rank.
pub const BLOCK_BYTES: usize = 32 << 10;
