//! Direct 2-D convolution of `f32`, [`f16`] and `i8` images, on the CPU and the GPU.
//!
//! - Inputs are staged tile by tile, so the extra memory does not grow with the images.
//! - Each side has one kernel for a single input channel, and one for the general case.
//! - As in neural networks, filters are not mirrored. [`Shape`] gives the layout.
//!
//! ```
//! use rankle_conv::{Shape, convolve};
//!
//! let shape = Shape::image([2, 3], [1, 2]);
//! let mut output = [0.0; 4];
//! convolve::<f32>(&shape, &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0], &[-1.0, 1.0], &mut output, 0)?;
//! assert_eq!(output, [1.0, 2.0, 8.0, 16.0]);
//! # Ok::<(), rankle_conv::Error>(())
//! ```

#![cfg_attr(
    not(feature = "exhaustive"),
    deny(clippy::exhaustive_enums, clippy::exhaustive_structs)
)]

#[doc(hidden)]
pub mod banks;
mod cpu;
mod element;
mod error;
#[doc(hidden)]
pub mod gpu;
#[doc(hidden)]
#[allow(clippy::exhaustive_enums, clippy::exhaustive_structs)]
pub mod reference;
mod shape;
#[cfg(test)]
mod tests;

pub use cpu::convolve;
#[doc(hidden)]
pub use cpu::threads_for;
pub use element::{Element, ElementType};
pub use error::{Error, Result};
pub use half::f16;
#[doc(hidden)]
pub use shape::Method;
pub use shape::{Shape, Sizes};
