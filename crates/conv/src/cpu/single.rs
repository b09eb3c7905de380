//! One input channel. `f32` is read where it lies, but for the top and the bottom of an image. All
//! else is staged, a band at a time.

use super::bands::{Band, Cut, even_length, pieces};
use super::pass::{Pass, ROWS};
use super::simd::{LINE_FLOATS, Simd, spread};
use super::source::Source;
use crate::{Element, Shape};

const MOST_STAGED_COLUMNS: usize = 1024;
const MOST_FILTERS: usize = 16;

pub fn cut(shape: &Shape) -> Cut {
    // Each band stages the rows at its edge again.
    let rows = ROWS * shape.filter_height.max(4);
    Cut { filters: even_length(shape.filters, MOST_FILTERS), rows }
}

pub fn fill<'a, T: Element>(
    simd: impl Simd,
    source: Source<T>,
    bands: impl Iterator<Item = Band<'a, T::Output>>,
) {
    let Shape { filter_height, filter_width, padding_width, .. } = *source.shape;
    let width = source.shape.output_width();
    let reach = |columns: usize| columns.next_multiple_of(LINE_FLOATS) + filter_width - 1;
    let (mut staged, mut widened) = (Vec::new(), Vec::new());
    for mut band in bands {
        let filters = band.first_filter..band.first_filter + band.outputs.len();
        let (weights, taps) = source.weights(simd, filters, 0..1, &mut widened);
        let read_rows = band.rows.len().next_multiple_of(ROWS) + filter_height - 1;
        let read_rows = band.rows.start..band.rows.start + read_rows;
        let in_place = source.in_place(band.image, read_rows.clone(), reach(width));
        let most_columns = in_place.map_or(even_length(width, MOST_STAGED_COLUMNS), |_| width);
        for columns in pieces(width, most_columns) {
            let (pixels, pitch, inside) = match (in_place, source.shape.width) {
                (Some(pixels), pitch) => (pixels, pitch, padding_width..padding_width + pitch),
                (None, _) => {
                    let pitch = spread(reach(columns.len()));
                    staged.resize(staged.len().max(read_rows.len() * pitch), 0.0);
                    simd.enter(
                        #[inline(always)]
                        || {
                            for (row, to) in read_rows.clone().zip(staged.chunks_mut(pitch)) {
                                source.stage(simd, band.image, [row, columns.start], to);
                            }
                        },
                    );
                    (&staged[..], pitch, 0..pitch)
                }
            };
            for (output, weights) in band.outputs.iter_mut().zip(weights.chunks(taps)) {
                for rows in pieces(band.rows.len(), ROWS) {
                    let pass = Pass {
                        pixels: &pixels[rows.start * pitch..],
                        pitch,
                        inside: [inside.start, inside.end],
                        weights,
                        filter_height,
                        filter_width,
                        rows: rows.len(),
                        columns: columns.len(),
                        output_pitch: width,
                        // The processor does this better, until the writes jump between filters.
                        prefetches: source.shape.filters > 1,
                    };
                    pass.run::<_, T>(simd, &mut output[rows.start * width + columns.start..]);
                }
            }
        }
    }
}
