//! Reads the input as if it were padded, and of `f32`.

use std::ops::Range;

use super::simd::Simd;
use crate::{Element, Shape};

#[derive(Clone, Copy)]
pub struct Source<'a, T> {
    pub shape: &'a Shape,
    pub input: &'a [T],
    pub weights: &'a [T],
}

impl<T: Element> Source<'_, T> {
    /// Fills `to` from a row and column of the padded plane on. Planes count through all images.
    #[inline(always)]
    pub fn stage(&self, simd: impl Simd, plane: usize, [row, column]: [usize; 2], to: &mut [f32]) {
        let Shape { height, width, padding_height, padding_width, .. } = *self.shape;
        let row = row.wrapping_sub(padding_height);
        if row >= height {
            return to.fill(0.0);
        }
        let pixels = &self.input[(plane * height + row) * width..][..width];
        let pixels = &pixels[column.saturating_sub(padding_width)..];
        let (left, to) = to.split_at_mut(padding_width.saturating_sub(column));
        let (middle, right) = to.split_at_mut(pixels.len().min(to.len()));
        left.fill(0.0);
        T::widen(simd, &pixels[..middle.len()], middle);
        right.fill(0.0);
    }

    /// The input from the first padded column of these padded rows on, if it can be read as it is.
    /// That takes `f32`, no row of padding, and `reach` elements from the start of each row.
    pub fn in_place(&self, plane: usize, rows: Range<usize>, reach: usize) -> Option<&[f32]> {
        let Shape { height, width, padding_height, padding_width, .. } = *self.shape;
        let top =
            rows.start.checked_sub(padding_height).filter(|top| top + rows.len() <= height)?;
        let start = ((plane * height + top) * width).checked_sub(padding_width)?;
        T::as_floats(self.input)?.get(start..start + (rows.len() - 1) * width + reach)
    }

    /// Some channels' weights of several filters, with the distance from one filter's to the next.
    #[inline(always)]
    pub fn weights<'a>(
        &'a self,
        simd: impl Simd,
        filters: Range<usize>,
        channels: Range<usize>,
        widened: &'a mut Vec<f32>,
    ) -> (&'a [f32], usize) {
        let (terms, taps) = (self.shape.terms(), self.shape.taps());
        let weights = &self.weights[filters.start * terms + channels.start * taps..];
        if let Some(weights) = T::as_floats(weights) {
            return (weights, terms);
        }
        let length = channels.len() * taps;
        widened.resize(filters.len() * length, 0.0);
        for (from, to) in weights.chunks(terms).zip(widened.chunks_mut(length)) {
            T::widen(simd, &from[..length], to);
        }
        (widened, length)
    }
}
