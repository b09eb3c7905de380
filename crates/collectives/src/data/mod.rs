//! The program's data as plain bytes: its datatypes, its buffers, and how to combine elements.

mod buffer;
mod datatype;
mod kernels;
mod scratch;
mod staging;

pub use buffer::{Buffer, Counts, View};
pub use datatype::{Datatype, Datatypes};
pub use kernels::Kernel;
pub use scratch::Scratch;
pub use staging::{Devices, Stager};
