//! Vectors of 8, in 16 registers.

use std::arch::asm;
use std::arch::x86_64::*;
use std::ops::Range;

use bytemuck::{Pod, cast};
use half::f16;

use super::Simd;

#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        let has_all = is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c");
        has_all.then_some(Self(()))
    }
}

#[target_feature(enable = "avx2,fma,f16c")]
fn enabled<R>(work: impl FnOnce() -> R) -> R {
    work()
}

/// The compiler may not move this. Free to, it gathers a kernel's loads and spills its sums.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn mul_add_in_order(a: __m256, b: __m256, mut sum: __m256) -> __m256 {
    // SAFETY: It touches only these registers.
    unsafe {
        asm!(
            "vfmadd231ps {}, {}, {}",
            inout(ymm_reg) sum, in(ymm_reg) a, in(ymm_reg) b,
            options(nomem, nostack, preserves_flags)
        );
    }
    sum
}

impl Simd for Avx2 {
    const LANES: usize = 8;
    type Vector = __m256;

    #[inline(always)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: `detect` has found the features.
        unsafe { enabled(work) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m256 {
        // SAFETY: `detect` has found AVX2.
        unsafe { _mm256_set1_ps(value) }
    }

    #[inline(always)]
    fn mul_add(self, a: __m256, b: __m256, sum: __m256) -> __m256 {
        // SAFETY: `detect` has found FMA.
        unsafe { mul_add_in_order(a, b, sum) }
    }

    #[inline(always)]
    fn keep(self, values: __m256, column: usize, range: &Range<usize>) -> __m256 {
        let lanes = cast([0, 1, 2, 3, 4, 5, 6, 7]);
        // SAFETY: `detect` has found AVX2.
        unsafe {
            let columns = _mm256_add_epi32(_mm256_set1_epi32(column as i32), lanes);
            let early = _mm256_cmpgt_epi32(_mm256_set1_epi32(range.start as i32), columns);
            let not_late = _mm256_cmpgt_epi32(_mm256_set1_epi32(range.end as i32), columns);
            _mm256_and_ps(values, cast(_mm256_andnot_si256(early, not_late)))
        }
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        // SAFETY: It never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }

    #[inline(always)]
    fn copy<T: Pod>(self, from: &[T], to: &mut [T]) {
        // SAFETY: `detect` has found AVX2.
        by_eights(from, to, |eight| unsafe { cast(opaque(cast(eight))) });
    }

    #[inline(always)]
    fn widen_halves(self, from: &[f16], to: &mut [f32]) {
        // SAFETY: `detect` has found F16C.
        by_eights(from, to, |eight| cast(unsafe { _mm256_cvtph_ps(cast(eight)) }));
    }

    #[inline(always)]
    fn narrow_to_halves(self, from: &[f32], to: &mut [f16]) {
        const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;
        // SAFETY: `detect` has found F16C.
        by_eights(from, to, |eight| cast(unsafe { _mm256_cvtps_ph::<NEAREST>(cast(eight)) }));
    }
}

/// Keeps a loop from becoming `memcpy`, which takes five times as long for some rows on AMD.
#[inline]
#[target_feature(enable = "avx2")]
fn opaque(mut value: __m256) -> __m256 {
    // SAFETY: It does nothing.
    unsafe {
        asm!("/* {} */", inout(ymm_reg) value, options(pure, nomem, nostack, preserves_flags))
    };
    value
}

#[inline(always)]
fn by_eights<A: Pod, B: Pod>(from: &[A], to: &mut [B], convert: impl Fn([A; 8]) -> [B; 8]) {
    let (Some(&last_from), Some(last_to)) = (from.last_chunk(), to.last_chunk_mut()) else {
        return to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert([from; 8])[0]);
    };
    if !from.len().is_multiple_of(8) {
        *last_to = convert(last_from);
    }
    for (to, &from) in to.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0) {
        *to = convert(from);
    }
}
