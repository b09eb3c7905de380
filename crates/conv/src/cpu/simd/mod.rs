//! Vectors of `f32`: AVX-512 or AVX2 where the processor has it, and else what every processor has.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;

use std::ops::Range;

use bytemuck::Pod;
use half::f16;
use half::slice::HalfFloatSliceExt;
#[cfg(target_arch = "x86_64")]
pub use {avx2::Avx2, avx512::Avx512};

/// In one line of the cache.
pub const LINE_FLOATS: usize = 16;

/// A pitch of at least so many floats. An odd number of lines spreads rows over the cache's sets.
pub fn spread(floats: usize) -> usize {
    (floats.div_ceil(LINE_FLOATS) | 1) * LINE_FLOATS
}

/// A value of this type proves that the processor has the instructions.
pub trait Simd: Copy + Sync {
    const LANES: usize;
    const REGISTERS: usize = 16;
    type Vector: Pod;

    /// Runs an inlined closure with the instructions enabled.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;
    fn splat(self, value: f32) -> Self::Vector;
    fn mul_add(self, a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector;

    /// Zeros in the lanes whose column is outside the range. The first lane has this column.
    fn keep(self, values: Self::Vector, column: usize, range: &Range<usize>) -> Self::Vector;

    /// A hint that this address, which may be any, will be used soon.
    #[inline(always)]
    fn prefetch<T>(self, _: *const T) {}

    #[inline(always)]
    fn load(self, values: &[f32]) -> Self::Vector {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::LANES]))
    }

    /// For elements of four bytes.
    #[inline(always)]
    fn copy<T: Pod>(self, from: &[T], to: &mut [T]) {
        to.copy_from_slice(from);
    }

    #[inline(always)]
    fn widen_halves(self, from: &[f16], to: &mut [f32]) {
        from.convert_to_f32_slice(to);
    }

    #[inline(always)]
    fn narrow_to_halves(self, from: &[f32], to: &mut [f16]) {
        to.convert_from_f32_slice(from);
    }
}

/// The compiler makes this SSE2 or NEON.
#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    const LANES: usize = 4;
    type Vector = [f32; 4];

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; 4] {
        [value; 4]
    }

    #[inline(always)]
    fn mul_add(self, a: [f32; 4], b: [f32; 4], sum: [f32; 4]) -> [f32; 4] {
        // Without the instruction, a fused one would be a call for each lane.
        std::array::from_fn(|lane| match cfg!(target_arch = "aarch64") {
            true => a[lane].mul_add(b[lane], sum[lane]),
            false => a[lane] * b[lane] + sum[lane],
        })
    }

    #[inline(always)]
    fn keep(self, values: [f32; 4], column: usize, range: &Range<usize>) -> [f32; 4] {
        std::array::from_fn(
            |lane| if range.contains(&(column + lane)) { values[lane] } else { 0.0 },
        )
    }
}
