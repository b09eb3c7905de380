//! Vectors of 16 for the sums. Copies and conversions are bound by memory, and stay with AVX2.

use std::arch::x86_64::*;
use std::ops::Range;

use bytemuck::Pod;
use half::f16;

use super::{Avx2, Simd};

#[derive(Clone, Copy)]
pub struct Avx512(Avx2);

impl Avx512 {
    pub fn detect() -> Option<Self> {
        Avx2::detect().filter(|_| is_x86_feature_detected!("avx512f")).map(Self)
    }
}

#[target_feature(enable = "avx512f")]
fn enabled<R>(work: impl FnOnce() -> R) -> R {
    work()
}

impl Simd for Avx512 {
    const LANES: usize = 16;
    const REGISTERS: usize = 32;
    type Vector = __m512;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `detect` has found AVX-512F, which implies what AVX2's part needs.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        // SAFETY: `detect` has found AVX-512F.
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        // SAFETY: `detect` has found AVX-512F.
        unsafe { _mm512_fmadd_ps(a, b, sum) }
    }

    #[inline(always)]
    fn keep(self, values: __m512, column: usize, range: &Range<usize>) -> __m512 {
        let lanes_before = |end: usize| (1u32 << end.saturating_sub(column).min(Self::LANES)) - 1;
        let kept = lanes_before(range.end) & !lanes_before(range.start);
        // SAFETY: `detect` has found AVX-512F.
        unsafe { _mm512_maskz_mov_ps(kept as u16, values) }
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        self.0.prefetch(address);
    }

    #[inline(always)]
    fn copy<T: Pod>(self, from: &[T], to: &mut [T]) {
        self.0.copy(from, to);
    }

    #[inline(always)]
    fn widen_halves(self, from: &[f16], to: &mut [f32]) {
        self.0.widen_halves(from, to);
    }

    #[inline(always)]
    fn narrow_to_halves(self, from: &[f32], to: &mut [f16]) {
        self.0.narrow_to_halves(from, to);
    }
}
