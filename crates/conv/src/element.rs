//! The types of pixels and weights.

use bytemuck::Pod;
use half::f16;

use crate::cpu::Convert;

/// The type of the input and the weights, which decides that of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum ElementType {
    /// Summed and written as `f32`.
    F32,
    /// Summed as `f32`, and rounded once to `f16`.
    F16,
    /// Summed exactly, and written as `i32`.
    I8,
}

impl ElementType {
    /// Each of them.
    #[doc(hidden)]
    pub const ALL: [Self; 3] = [Self::F32, Self::F16, Self::I8];

    /// As Rust spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::I8 => "i8",
        }
    }

    /// Of one element of the input or the weights.
    pub fn size_bytes(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 => 2,
            Self::I8 => 1,
        }
    }

    /// Of one element of the output.
    pub fn output_size_bytes(self) -> usize {
        if self == Self::F16 { 2 } else { 4 }
    }
}

/// `f32`, [`f16`] or `i8`.
pub trait Element: Pod + Sync + Into<f64> + Convert<Self::Output> {
    /// The same, as a value.
    const TYPE: ElementType;
    /// The output's type.
    type Output: Pod + Send + Into<f64>;
}

impl Element for f32 {
    const TYPE: ElementType = ElementType::F32;
    type Output = f32;
}

impl Element for f16 {
    const TYPE: ElementType = ElementType::F16;
    type Output = f16;
}

impl Element for i8 {
    const TYPE: ElementType = ElementType::I8;
    type Output = i32;
}
