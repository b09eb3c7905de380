//! Machines as levels of links, where ranks sit on them, and the schedules of collectives.
//!
//! All of it is plain data. Nothing here reads a trace or calls MPI.

mod file;
mod machine;
pub mod multilevel;
mod placement;
mod presets;
pub mod quantity;
pub mod schedule;
mod topology;

pub use file::{BadMachine, MAX_FILE_BYTES};
pub use machine::{Level, Machine, Progress};
pub use placement::{Order, Placement, Wish};
pub use presets::PRESETS;
pub use topology::{FAR_LATENCY_NS, Topology};
