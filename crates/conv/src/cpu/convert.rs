//! The CPU multiplies in `f32`, whatever the type. These are the ways in and out.

use std::ops::AddAssign;

use bytemuck::Pod;
use half::f16;

use super::simd::Simd;

/// So many products of `i8` have a sum of at most 2^24, and `f32` is exact up to there.
pub const EXACT_TERMS: usize = 1024;

/// Slices that are given together have the same length.
pub trait Convert<Output>: Sized {
    /// What partial sums of up to [`EXACT_TERMS`] are added up in.
    type Total: Pod + AddAssign;

    fn widen(simd: impl Simd, from: &[Self], to: &mut [f32]);
    fn total(partial_sum: f32) -> Self::Total;
    fn write_totals(simd: impl Simd, from: &[Self::Total], to: &mut [Output]);

    /// Writes partial sums that are the whole sum.
    fn write_sums(simd: impl Simd, from: &[f32], to: &mut [Output]);

    /// The same values, if they need no widening.
    fn as_floats(_: &[Self]) -> Option<&[f32]> {
        None
    }
}

impl Convert<f32> for f32 {
    type Total = f32;

    #[inline(always)]
    fn widen(simd: impl Simd, from: &[f32], to: &mut [f32]) {
        simd.copy(from, to);
    }

    #[inline(always)]
    fn total(partial_sum: f32) -> f32 {
        partial_sum
    }

    #[inline(always)]
    fn write_totals(simd: impl Simd, from: &[f32], to: &mut [f32]) {
        simd.copy(from, to);
    }

    #[inline(always)]
    fn write_sums(_: impl Simd, from: &[f32], to: &mut [f32]) {
        to.copy_from_slice(from);
    }

    fn as_floats(values: &[f32]) -> Option<&[f32]> {
        Some(values)
    }
}

impl Convert<f16> for f16 {
    type Total = f32;

    #[inline(always)]
    fn widen(simd: impl Simd, from: &[f16], to: &mut [f32]) {
        simd.widen_halves(from, to);
    }

    #[inline(always)]
    fn total(partial_sum: f32) -> f32 {
        partial_sum
    }

    #[inline(always)]
    fn write_totals(simd: impl Simd, from: &[f32], to: &mut [f16]) {
        simd.narrow_to_halves(from, to);
    }

    #[inline(always)]
    fn write_sums(simd: impl Simd, from: &[f32], to: &mut [f16]) {
        simd.narrow_to_halves(from, to);
    }
}

impl Convert<i32> for i8 {
    type Total = i32;

    #[inline(always)]
    fn widen(_: impl Simd, from: &[i8], to: &mut [f32]) {
        to.iter_mut().zip(from).for_each(|(to, &from)| *to = from.into());
    }

    #[inline(always)]
    fn total(partial_sum: f32) -> i32 {
        // SAFETY: The kernels' buffers hold only zeros and widened `i8`, also beyond a row's end,
        // and a partial sum has at most EXACT_TERMS products. `as` would not be vectorised.
        unsafe { partial_sum.to_int_unchecked() }
    }

    #[inline(always)]
    fn write_totals(simd: impl Simd, from: &[i32], to: &mut [i32]) {
        simd.copy(from, to);
    }

    #[inline(always)]
    fn write_sums(_: impl Simd, from: &[f32], to: &mut [i32]) {
        to.iter_mut().zip(from).for_each(|(to, &from)| *to = Self::total(from));
    }
}
