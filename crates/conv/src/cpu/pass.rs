//! One filter of one channel along a few rows. The sums of a strip of those rows stay in registers,
//! so each vector that is loaded serves all the rows that it touches.

// Sums stay in registers only where their indices become constants.
#![allow(clippy::needless_range_loop)]

use std::ops::Range;

use bytemuck::cast_slice;

use super::simd::{LINE_FLOATS, Simd};
use crate::Element;

/// Their sums, a weight for each row and one vector of pixels fill AVX2's 16 registers.
pub const ROWS: usize = 3;
const STRIP_VECTORS: usize = 4;

type Sums<S, const VECTORS: usize> = [[<S as Simd>::Vector; VECTORS]; ROWS];

#[derive(Clone, Copy)]
pub struct Pass<'a> {
    /// From the first padded column on, with enough for [`ROWS`] rows of whole vectors.
    pub pixels: &'a [f32],
    pub pitch: usize,
    /// What lies before the first of these columns, or from the second on, counts as zeros.
    pub inside: [usize; 2],
    pub weights: &'a [f32],
    pub filter_height: usize,
    pub filter_width: usize,
    /// Of the output.
    pub rows: usize,
    pub columns: usize,
    pub output_pitch: usize,
    /// Whether to ask for the next rows of the output ahead of time.
    pub prefetches: bool,
}

impl Pass<'_> {
    pub fn run<S: Simd, T: Element>(&self, simd: S, output: &mut [T::Output]) {
        let Self { columns, filter_height, filter_width, inside: [first, end], .. } = *self;
        let reach = columns.next_multiple_of(S::LANES) + filter_width - 1;
        assert!((ROWS + filter_height - 2) * self.pitch + reach <= self.pixels.len());
        assert!(filter_height * filter_width <= self.weights.len());
        if columns < STRIP_VECTORS * S::LANES {
            return self.edge::<S, T>(simd, 0..columns, output);
        }
        // Strips start where their stores are aligned, and pay no heed to the padding. So the
        // columns at both ends are done afterwards.
        let vector_bytes = S::LANES * size_of::<T::Output>();
        let aligned = output.as_ptr().addr().wrapping_neg() % vector_bytes / size_of::<T::Output>();
        let aligned = if columns >= 8 * STRIP_VECTORS * S::LANES { aligned } else { 0 };
        match [filter_height, filter_width] {
            [3, 3] => self.strips::<S, T, true>(simd, aligned, output),
            _ => self.strips::<S, T, false>(simd, aligned, output),
        }
        self.edge::<S, T>(simd, 0..first.max(aligned).min(columns), output);
        let spoilt = (end + 1).saturating_sub(filter_width);
        if spoilt < columns {
            let length = (columns - spoilt).next_multiple_of(S::LANES);
            self.edge::<S, T>(simd, columns.saturating_sub(length)..columns, output);
        }
    }

    fn strips<S: Simd, T: Element, const IS_3X3: bool>(
        self,
        simd: S,
        first: usize,
        output: &mut [T::Output],
    ) {
        simd.enter(
            #[inline(always)]
            move || {
                let (pass, strip) = ({ self }, STRIP_VECTORS * S::LANES);
                let mut next = first;
                while next < pass.columns {
                    // The last strip overlaps the one before it.
                    let start = next.min(pass.columns - strip);
                    if pass.prefetches {
                        let ahead =
                            output.as_ptr().wrapping_add(ROWS * (pass.output_pitch + start));
                        for line in 0..ROWS * strip / LINE_FLOATS {
                            simd.prefetch(ahead.wrapping_add(line * LINE_FLOATS));
                        }
                    }
                    // SAFETY: The strip ends within the columns.
                    let sums = unsafe {
                        match IS_3X3 {
                            true => pass.sum_3x3(simd, start),
                            false => pass.sum::<S, STRIP_VECTORS, false>(simd, start),
                        }
                    };
                    for row in 0..ROWS {
                        if row < pass.rows {
                            let at = row * pass.output_pitch + start;
                            T::write_sums(
                                simd,
                                cast_slice(&sums[row]),
                                &mut output[at..at + strip],
                            );
                        }
                    }
                    next += strip;
                }
            },
        );
    }

    /// These columns and the rest of their last vector. They start at 0, or are whole vectors.
    fn edge<S: Simd, T: Element>(&self, simd: S, columns: Range<usize>, output: &mut [T::Output]) {
        simd.enter(
            #[inline(always)]
            move || {
                for start in columns.step_by(S::LANES) {
                    // SAFETY: The vector ends within the columns, rounded up to whole vectors.
                    let sums = unsafe { self.sum::<S, 1, true>(simd, start) };
                    for row in 0..self.rows {
                        let sums = cast_slice(&sums[row]);
                        let to = &mut output[row * self.output_pitch + start..];
                        match self.columns - start {
                            rest if rest < S::LANES => {
                                T::write_sums(simd, &sums[..rest], &mut to[..rest]);
                            }
                            _ => T::write_sums(simd, sums, &mut to[..S::LANES]),
                        }
                    }
                }
            },
        );
    }

    /// Row by row, since the rows of a tall filter may not all fit one set of the cache.
    ///
    /// # Safety
    /// `run` has checked the slices, and the vectors end within the columns' last whole vector.
    #[inline(always)]
    unsafe fn sum<S: Simd, const VECTORS: usize, const IS_EDGE: bool>(
        &self,
        simd: S,
        start: usize,
    ) -> Sums<S, VECTORS> {
        let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
        macro_rules! add {
            ($down:expr, $rows:expr) => {
                for across in 0..self.filter_width {
                    // SAFETY: The caller vouches for the start, and these rows meet that one.
                    unsafe {
                        self.add::<S, VECTORS, IS_EDGE>(
                            simd,
                            start,
                            [$down, across],
                            $rows,
                            &mut sums,
                        )
                    }
                }
            };
        }
        let height = self.filter_height;
        add!(0, 0..1);
        if height == 1 {
            add!(1, 1..2);
        } else {
            add!(1, 0..2);
            for down in 2..height {
                add!(down, 0..3);
            }
            add!(height, 1..3);
        }
        add!(height + 1, 2..3);
        sums
    }

    /// Column by column, so that each weight is loaded once.
    ///
    /// # Safety
    /// As for [`Self::sum`], and the filter is 3x3.
    #[inline(always)]
    unsafe fn sum_3x3<S: Simd>(&self, simd: S, start: usize) -> Sums<S, STRIP_VECTORS> {
        let mut sums = [[simd.splat(0.0); STRIP_VECTORS]; ROWS];
        let pass = Self { filter_width: 3, ..*self };
        for across in 0..self.filter_width {
            // SAFETY: The caller vouches for the start, and these rows meet each.
            unsafe {
                pass.add::<S, STRIP_VECTORS, false>(simd, start, [0, across], 0..1, &mut sums);
                pass.add::<S, STRIP_VECTORS, false>(simd, start, [1, across], 0..2, &mut sums);
                pass.add::<S, STRIP_VECTORS, false>(simd, start, [2, across], 0..3, &mut sums);
                pass.add::<S, STRIP_VECTORS, false>(simd, start, [3, across], 1..3, &mut sums);
                pass.add::<S, STRIP_VECTORS, false>(simd, start, [4, across], 2..3, &mut sums);
            }
        }
        sums
    }

    /// Adds the pixels so far down and across from the strip's corner to some rows of its sums.
    ///
    /// # Safety
    /// As for [`Self::sum`], and each of the rows has a weight at that place.
    #[inline(always)]
    unsafe fn add<S: Simd, const VECTORS: usize, const IS_EDGE: bool>(
        &self,
        simd: S,
        start: usize,
        [down, across]: [usize; 2],
        rows: Range<usize>,
        sums: &mut Sums<S, VECTORS>,
    ) {
        let mut weights = [simd.splat(0.0); ROWS];
        for row in rows.clone() {
            let tap = (down - row) * self.filter_width + across;
            // SAFETY: The caller vouches for the tap.
            weights[row] = simd.splat(unsafe { *self.weights.get_unchecked(tap) });
        }
        for vector in 0..VECTORS {
            let column = start + across + vector * S::LANES;
            let at = down * self.pitch + column;
            // SAFETY: This is within the reach that `run` has checked.
            let mut pixels = simd.load(unsafe { self.pixels.get_unchecked(at..at + S::LANES) });
            if IS_EDGE {
                pixels = simd.keep(pixels, column, &(self.inside[0]..self.inside[1]));
            }
            for row in rows.clone() {
                sums[row][vector] = simd.mul_add(pixels, weights[row], sums[row][vector]);
            }
        }
    }
}
