//! Collectives that cross each level's links as seldom as possible, after Karonis and others,
//! "Exploiting Hierarchy in Parallel Computer Networks to Optimize Collective Operation
//! Performance" (2000).
//!
//! A [`Hierarchy`] orders a communicator's members so that each group is a run of *positions*. The
//! [`Model`] chooses a [`Method`] for a call, and that gives each member its [`Plan`] of messages.
//! Where a node's members share memory, only their leader has messages.

mod algorithm;
mod flat_cost;
mod hierarchy;
mod model;
mod plan;
#[cfg(test)]
mod tests;
mod tree;

pub use algorithm::{Algorithm, Inside, Method, Top, UnknownAlgorithm};
pub use hierarchy::Hierarchy;
pub use model::{BOOSTED, Model};
pub use plan::{Action, Blocks, Call, Plan, Step};
pub use tree::Shape;
