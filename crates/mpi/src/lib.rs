//! Binds at run time to the process's MPI, or loads the launcher's.
//!
//! Nothing here needs an MPI at build time. Arguments travel as machine words, the [`table`] says
//! what each one means, and [`abi`] holds the constants of each family. tests/headers.rs checks
//! both against real `mpi.h` files.
//!
//! [`Mpi`] only asks local questions, and is all that the recorder uses. [`Communicator`]
//! communicates, and [`direct`] does so where no tool sees it.
//!
//! This crate is internal to Rankle, and may change in any release.

pub mod abi;
mod arguments;
mod calls;
mod communicator;
pub mod direct;
mod error;
mod functions;
mod installation;
mod launched;
pub mod launcher;
mod library;
pub mod loaded;
mod questions;
pub mod settings;
pub mod table;
pub mod traffic;
mod transfers;

pub use arguments::{AnyShape, Arguments, MAX_ARGUMENTS, Shaped, Words};
pub use communicator::Communicator;
pub use error::MpiError;
pub use launched::Launched;
pub use library::{CommShape, Handle, Mpi, UnknownMpi, World};
pub use transfers::{Contents, Request, Subarray, Transfer};
