//! The halo exchange of a stencil code, by each way of moving a face. After the benchmark of the
//! FIESTA fluid code.
//!
//! Every rank has a block of the same shape, with ghost layers on all six sides. A face reaches
//! over the ghosts of the other two axes, so exchanging axis by axis fills edges and corners too.

mod array;
mod block;
mod clock;
mod cpu;
mod exchange;
mod gpu;
mod neighbours;
mod outcome;
mod plan;
mod rings;
mod run;
mod settings;
mod shape;
mod timing;
mod truth;
mod verdict;
mod wire;

pub use outcome::{Best, Kernels, Measurement, Outcome, Spread, Stages};
pub use run::run;
pub use settings::{Axis, Layout, Memory, Method, Mode, Named, Settings, Staging};
