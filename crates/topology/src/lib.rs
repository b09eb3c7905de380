//! Machines as levels of links, where ranks sit on them, and the schedules of collectives.
//!
//! All of it is plain data. Nothing here reads a trace or calls MPI.
//!
//! This crate is internal to Rankle, and may change in any release.

mod file;
mod host_groups;
mod host_pattern;
mod machine;
pub mod multilevel;
pub mod neighbours;
mod placement;
mod presets;
pub mod quantity;
mod reader;
pub mod schedule;
mod topology;

pub use host_groups::{BadTopology, HostGroups, INNER_LEVELS};
pub use machine::{Level, Machine, Progress};
pub use placement::{Order, Placement, Wish};
pub use presets::PRESETS;
pub use reader::{BadLine, decode, read_bounded};
pub use topology::{FAR_LATENCY_NS, Topology};
