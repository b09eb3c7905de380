//! The event model, message matching and the native trace format.
//!
//! A [`Trace`] holds what is known of each process, and reads its calls from disk through a
//! [`Cursor`], one block at a time. Memory follows the number of ranks and of messages in flight,
//! never the number of calls. Damage is never a panic or an error: it is a warning beside what is
//! intact.
//!
//! ```
//! use rankle_trace::{ActionKind, RunFolder, Trace, clocks};
//!
//! # let path = "../../tests/runs/format-1/messages";
//! let mut trace = Trace::open(&RunFolder::new(path), |_part_done| {})?;
//! clocks::align(&mut trace, None, |_| {});
//! let mut sent_bytes = 0;
//! let gaps = trace.visit(
//!     |_| {},
//!     |_rank, call| {
//!         let sends = call.actions.iter().filter(|it| it.kind == ActionKind::Send);
//!         sent_bytes += sends.map(|it| it.bytes).sum::<u64>();
//!     },
//! );
//! assert!(sent_bytes > 0 && gaps.is_empty());
//! # Ok::<(), rankle_trace::OpenError>(())
//! ```
//!
//! What these docs hide serves Rankle's other crates, and may change in any release.

#![cfg_attr(
    not(feature = "exhaustive"),
    deny(clippy::exhaustive_enums, clippy::exhaustive_structs)
)]

#[allow(clippy::exhaustive_enums, clippy::exhaustive_structs)]
mod builder;
mod bundle;
mod bursts;
mod call_kind;
pub mod clocks;
mod cursor;
#[doc(hidden)]
#[allow(clippy::exhaustive_enums, clippy::exhaustive_structs)]
pub mod folder;
#[doc(hidden)]
#[allow(clippy::exhaustive_enums, clippy::exhaustive_structs)]
pub mod format;
mod gpu_work;
mod load;
mod matching;
mod message;
mod model;
mod origin;
mod readings;
#[allow(clippy::exhaustive_enums, clippy::exhaustive_structs)]
mod retimed;
mod sampling;
#[doc(hidden)]
#[allow(clippy::exhaustive_enums, clippy::exhaustive_structs)]
pub mod scaled;
#[doc(hidden)]
#[allow(clippy::exhaustive_enums, clippy::exhaustive_structs)]
pub mod spool;
mod trace;

#[doc(hidden)]
pub use builder::{RankBuilder, Routine, TraceBuilder, ms, us};
#[doc(hidden)]
pub use bursts::{BurstClock, part_within};
pub use call_kind::CallKind;
pub use cursor::{Cursor, Gap};
pub use folder::{Cause, RunFolder};
pub use gpu_work::DEVICE_MEMORY;
#[doc(hidden)]
pub use gpu_work::{Direction, GpuWork};
pub use load::OpenError;
pub use matching::{Matcher, Passed};
pub use message::{Message, ReceiveEnd, SendEnd};
pub use model::*;
pub use origin::{Lacks, Origin};
pub use readings::{Counter, CounterId, CounterMode, FrameId, Reading, ReadingCursor};
#[doc(hidden)]
pub use retimed::{RetimedProcess, RetimedRun};
pub use sampling::{CONTEXT_LINES, IN_MPI, Sampling, SourceLines};
pub use scaled::{Detail, Scaling, Summed};
pub use trace::Trace;
