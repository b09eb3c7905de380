//! Cuts the output into parts that threads can fill independently.

use std::ops::Range;

use crate::Shape;

/// The size of every band but the last ones.
#[derive(Clone, Copy)]
pub struct Cut {
    pub filters: usize,
    pub rows: usize,
}

/// The same whole rows of several filters' outputs, for one image.
pub struct Band<'a, Output> {
    pub image: usize,
    pub first_filter: usize,
    pub rows: Range<usize>,
    /// One for each filter.
    pub outputs: Vec<&'a mut [Output]>,
}

impl Cut {
    pub fn count(self, shape: &Shape) -> usize {
        shape.batch
            * shape.filters.div_ceil(self.filters)
            * shape.output_height().div_ceil(self.rows)
    }

    /// They are made as they are asked for, since there may be millions.
    pub fn bands<'a, Output: Send>(
        self,
        shape: &Shape,
        output: &'a mut [Output],
    ) -> impl Iterator<Item = Band<'a, Output>> + Send {
        let (height, width) = (shape.output_height(), shape.output_width());
        let images = output.chunks_mut(shape.filters * height * width).enumerate();
        let groups = images.flat_map(move |(image, planes)| {
            let groups = planes.chunks_mut(self.filters * height * width).enumerate();
            groups.map(move |(group, planes)| (image, group * self.filters, planes))
        });
        groups.flat_map(move |(image, first_filter, planes)| {
            let planes = planes.chunks_mut(height * width);
            let mut planes: Vec<_> = planes.map(|it| it.chunks_mut(self.rows * width)).collect();
            pieces(height, self.rows).map(move |rows| {
                let outputs = planes.iter_mut().filter_map(Iterator::next).collect();
                Band { image, first_filter, rows, outputs }
            })
        })
    }
}

/// `0..count` in pieces of this length, and what remains.
pub fn pieces(count: usize, length: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(length).map(move |start| start..count.min(start + length))
}

/// The length that cuts `count` into the fewest pieces of at most `most`, and evenly.
pub fn even_length(count: usize, most: usize) -> usize {
    count.div_ceil(count.div_ceil(most.max(1)))
}
