//! Collectives among the members on one node, in shared memory.

mod algorithms;
mod turns;
mod window;

pub use algorithms::{Node, Part};
pub use turns::{INLINE_BYTES, Slot, Turns};
pub use window::Window;
