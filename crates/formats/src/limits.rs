//! The most that an import takes. docs/formats.md states these.

/// Ranks in a trace.
pub const MAX_RANKS: usize = 1 << 20;
/// Threads, streams and other tracks, over all ranks.
pub const MAX_TRACKS: usize = 1 << 22;
/// Of those, in one rank.
pub const MAX_THREADS: usize = 1 << 14;
/// The length of a line, or of one event.
pub const MAX_LINE_BYTES: usize = 64 << 20;
/// Objects and arrays within each other in one event of a JSON file.
pub const MAX_JSON_NESTING: usize = 256;
/// Calls and regions that are open at once on a thread.
pub const MAX_DEPTH: usize = 10_000;
/// Distinct names, and likewise places, counters and communicators.
pub const MAX_NAMES: usize = 1 << 20;
/// A longer name is cut.
pub const MAX_NAME_BYTES: usize = 4096;
/// A compressed file may unpack to this size, plus [`MAX_UNPACK_RATIO`] times its own.
pub const FREE_UNPACKED_BYTES: u64 = 256 << 20;
/// Real traces reach about 50.
pub const MAX_UNPACK_RATIO: u64 = 500;
/// How far a time may lie from 0. Times since 1970 fit.
pub const MAX_TIME_NS: i64 = 4_000_000_000_000_000_000;
/// From the first event to the last: about three years.
pub const MAX_DURATION_NS: u64 = 100_000_000_000_000_000;
