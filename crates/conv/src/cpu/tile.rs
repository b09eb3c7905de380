//! The general kernel's inner loops. The sums of a strip of pixels and several filters stay in
//! registers.

use std::ops::Range;

use bytemuck::cast_slice;

use super::simd::{LINE_FLOATS, Simd};
use crate::Element;

/// With three vectors, their sums and operands fill AVX2's 16 registers. AVX-512's 32 take five.
pub const STRIP_FILTERS: usize = 4;

/// Some staged channels, and the filters' weights for them.
pub struct Tile<'a, Output> {
    pub staged: &'a [f32],
    /// From the first output to the last.
    pub pixels: usize,
    pub offsets: &'a [u32],
    pub weights: &'a [f32],
    pub weights_pitch: usize,
    pub totals_pitch: usize,
    /// Whether the totals are still those of another tile.
    pub is_first: bool,
    /// Each filter's output, if it is worth fetching into the cache meanwhile.
    pub prefetched: &'a [&'a mut [Output]],
}

impl<Output> Tile<'_, Output> {
    pub fn add_to<S: Simd, T: Element>(&self, simd: S, filters: usize, totals: &mut [T::Total]) {
        let vectors = self.pixels.div_ceil(S::LANES);
        let grouped = filters - filters % STRIP_FILTERS;
        let mut done = 0;
        while done < vectors && grouped > 0 {
            let (start, filters) = (done * S::LANES, 0..grouped);
            let is_roomy = S::REGISTERS >= 32;
            // A strip of one vector has too few sums to keep the processor busy.
            done += match vectors - done {
                1 => self.add_strip::<S, T, STRIP_FILTERS, 1>(simd, start, filters, totals),
                4 | 7 | 8 if is_roomy => {
                    self.add_strip::<S, T, STRIP_FILTERS, 4>(simd, start, filters, totals)
                }
                5 | 9.. if is_roomy => {
                    self.add_strip::<S, T, STRIP_FILTERS, 5>(simd, start, filters, totals)
                }
                2 | 4 => self.add_strip::<S, T, STRIP_FILTERS, 2>(simd, start, filters, totals),
                _ => self.add_strip::<S, T, STRIP_FILTERS, 3>(simd, start, filters, totals),
            };
        }
        done = 0;
        while done < vectors && grouped < filters {
            let (start, filters) = (done * S::LANES, grouped..filters);
            done += match vectors - done {
                8.. => self.add_strip::<S, T, 1, 8>(simd, start, filters, totals),
                3.. => self.add_strip::<S, T, 1, 3>(simd, start, filters, totals),
                _ => self.add_strip::<S, T, 1, 1>(simd, start, filters, totals),
            };
        }
    }

    /// Returns the vectors that it has done.
    fn add_strip<S: Simd, T: Element, const FILTERS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        start: usize,
        filters: Range<usize>,
        totals: &mut [T::Total],
    ) -> usize {
        simd.enter(
            #[inline(always)]
            move || {
                for first in filters.step_by(FILTERS) {
                    for output in self.prefetched.iter().skip(first).take(FILTERS) {
                        for line in 0..(VECTORS * S::LANES).div_ceil(LINE_FLOATS) {
                            simd.prefetch(output.as_ptr().wrapping_add(start + line * LINE_FLOATS));
                        }
                    }
                    let sums = self.sum_strip::<S, FILTERS, VECTORS>(simd, start, first);
                    for (filter, sums) in (first..).zip(sums) {
                        let sums: &[f32] = cast_slice(&sums);
                        let totals = &mut totals[filter * self.totals_pitch + start..];
                        let pairs = totals[..sums.len()].iter_mut().zip(sums);
                        match self.is_first {
                            true => pairs.for_each(|(total, &sum)| *total = T::total(sum)),
                            false => pairs.for_each(|(total, &sum)| *total += T::total(sum)),
                        }
                    }
                }
            },
        );
        VECTORS
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn sum_strip<S: Simd, const FILTERS: usize, const VECTORS: usize>(
        &self,
        simd: S,
        start: usize,
        first_filter: usize,
    ) -> [[S::Vector; VECTORS]; FILTERS] {
        let (staged, terms) = (&self.staged[start..], self.offsets.len());
        let mut weights = [&[][..]; FILTERS];
        for filter in 0..FILTERS {
            weights[filter] =
                &self.weights[(first_filter + filter) * self.weights_pitch..][..terms];
        }
        let mut sums = [[simd.splat(0.0); VECTORS]; FILTERS];
        for term in 0..terms {
            let offset = self.offsets[term] as usize;
            let staged = &staged[offset..offset + VECTORS * S::LANES];
            let mut pixels = [simd.splat(0.0); VECTORS];
            for vector in 0..VECTORS {
                pixels[vector] = simd.load(&staged[vector * S::LANES..]);
            }
            for filter in 0..FILTERS {
                let weight = simd.splat(weights[filter][term]);
                for vector in 0..VECTORS {
                    sums[filter][vector] =
                        simd.mul_add(pixels[vector], weight, sums[filter][vector]);
                }
            }
        }
        sums
    }
}
