//! Several input channels. A tile of some channels is staged with its padding, row after row, so
//! that each weight meets a run of pixels at a fixed offset. The sums that fall between two rows
//! are thrown away.

use std::ops::Range;

use bytemuck::Zeroable;

use super::bands::{Band, Cut, even_length, pieces};
use super::convert::EXACT_TERMS;
use super::simd::{LINE_FLOATS, Simd, spread};
use super::source::Source;
use super::tile::{STRIP_FILTERS, Tile};
use crate::{Element, Shape};

/// With these a tile, its totals and its weights stay in a second-level cache of 512 KiB.
const TILE_PIXELS: usize = 512;
const MOST_COLUMNS: usize = 256;
const MOST_FILTERS: usize = 64;
/// The rows that a strip reads, over all staged channels. They stay in the first-level cache.
const STRIP_ROWS: usize = 96;
/// Such a tile stays in the first-level cache as a whole.
const SMALL_TILE_FLOATS: usize = 5000;

pub fn cut(shape: &Shape, threads: usize) -> Cut {
    let rows = even_length(shape.output_height(), TILE_PIXELS / Layout::pitch(shape));
    let cut = |most| Cut {
        filters: even_length(shape.filters, most).next_multiple_of(STRIP_FILTERS),
        rows,
    };
    // Fewer filters mean more staging, and enough bands that the threads end together.
    let cuts = [MOST_FILTERS, MOST_FILTERS / 2].map(cut);
    let is_fine = |cut: &Cut| threads == 1 || cut.count(shape) >= 16 * threads;
    cuts.into_iter().find(is_fine).unwrap_or(cut(MOST_FILTERS / 4))
}

/// Of a staged tile, in floats.
struct Layout {
    columns: usize,
    channels: usize,
    pitch: usize,
    channel_pitch: usize,
    totals_pitch: usize,
    /// From a pixel to the one under each weight.
    offsets: Vec<u32>,
}

impl Layout {
    fn pitch(shape: &Shape) -> usize {
        match shape.output_width() {
            // The zeros before a whole row also end the row above.
            ..=MOST_COLUMNS => shape.width + shape.padding_width,
            width => even_length(width, MOST_COLUMNS) + shape.filter_width - 1,
        }
    }

    fn new(shape: &Shape, cut: Cut) -> Self {
        let Shape { filter_height, filter_width, .. } = *shape;
        let most_channels = (STRIP_ROWS / filter_height).min(EXACT_TERMS / shape.taps());
        let (channels, pitch) = (even_length(shape.channels, most_channels), Self::pitch(shape));
        let channel_pitch = spread((cut.rows + filter_height - 1) * pitch + filter_width);
        let rows = (0..channels)
            .flat_map(|it| (0..filter_height).map(move |row| it * channel_pitch + row * pitch));
        Self {
            columns: even_length(shape.output_width(), MOST_COLUMNS),
            channels,
            pitch,
            channel_pitch,
            totals_pitch: spread(cut.rows * pitch),
            offsets: rows.flat_map(|start| start as u32..(start + filter_width) as u32).collect(),
        }
    }
}

pub fn fill<'a, S: Simd, T: Element>(
    simd: S,
    source: Source<T>,
    cut: Cut,
    bands: impl Iterator<Item = Band<'a, T::Output>>,
) {
    let (shape, width) = (source.shape, source.shape.output_width());
    let layout = Layout::new(shape, cut);
    let mut staged = vec![0.0; layout.channels * layout.channel_pitch + LINE_FLOATS];
    let mut totals = vec![T::Total::zeroed(); cut.filters * layout.totals_pitch];
    let mut widened = Vec::new();
    // With few channels the output is the cost, so each few filters go there before the next.
    let is_small = layout.channels == shape.channels && staged.len() <= SMALL_TILE_FLOATS;
    let at_once = if is_small { STRIP_FILTERS } else { cut.filters };
    for mut band in bands {
        let filters = band.first_filter..band.first_filter + band.outputs.len();
        for columns in pieces(width, layout.columns) {
            for channels in pieces(shape.channels, layout.channels) {
                let (weights, weights_pitch) = simd.enter(
                    #[inline(always)]
                    || {
                        stage(simd, source, &layout, &band, &columns, &channels, &mut staged);
                        source.weights(simd, filters.clone(), channels.clone(), &mut widened)
                    },
                );
                for (part, outputs) in band.outputs.chunks_mut(at_once).enumerate() {
                    let tile = Tile {
                        staged: &staged,
                        pixels: (band.rows.len() - 1) * layout.pitch + columns.len(),
                        offsets: &layout.offsets[..channels.len() * shape.taps()],
                        weights: &weights[part * at_once * weights_pitch..],
                        weights_pitch,
                        totals_pitch: layout.totals_pitch,
                        is_first: channels.start == 0,
                        prefetched: if is_small && columns.len() == width { outputs } else { &[] },
                    };
                    tile.add_to::<S, T>(simd, outputs.len(), &mut totals);
                    if channels.end == shape.channels {
                        write::<T>(simd, &layout, &totals, outputs, width, &columns);
                    }
                }
            }
        }
    }
}

fn write<T: Element>(
    simd: impl Simd,
    layout: &Layout,
    totals: &[T::Total],
    outputs: &mut [&mut [T::Output]],
    width: usize,
    columns: &Range<usize>,
) {
    simd.enter(
        #[inline(always)]
        || {
            for (output, totals) in outputs.iter_mut().zip(totals.chunks(layout.totals_pitch)) {
                for (to, from) in output.chunks_mut(width).zip(totals.chunks(layout.pitch)) {
                    T::write_totals(simd, &from[..columns.len()], &mut to[columns.clone()]);
                }
            }
        },
    );
}

#[inline(always)]
fn stage<T: Element>(
    simd: impl Simd,
    source: Source<T>,
    layout: &Layout,
    band: &Band<T::Output>,
    columns: &Range<usize>,
    channels: &Range<usize>,
    staged: &mut [f32],
) {
    let shape = source.shape;
    let floats = (band.rows.len() + shape.filter_height - 1) * layout.pitch;
    for (channel, staged) in channels.clone().zip(staged.chunks_mut(layout.channel_pitch)) {
        let plane = band.image * shape.channels + channel;
        for (row, to) in (band.rows.start..).zip(staged[..floats].chunks_mut(layout.pitch)) {
            source.stage(simd, plane, [row, columns.start], to);
        }
        staged[floats..][..shape.padding_width].fill(0.0);
    }
}
