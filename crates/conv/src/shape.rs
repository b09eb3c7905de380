//! The sizes of a convolution, and their limits.

use crate::{ElementType, Error, Result};

/// So that a GPU holds any coordinate, with its tile, in 32 bits.
const LARGEST_SIZE: usize = 1 << 30;
/// So that one channel's tile and weights fit a GPU's shared memory.
const LARGEST_FILTER_SIDE: usize = 32;
/// So many products of -128 and -128 still fit an `i32`.
const MOST_I8_TERMS: usize = i32::MAX as usize / (128 * 128);

/// The sizes of a convolution with a stride of 1. Arrays are dense, with the last index fastest:
///
/// | array | indices |
/// |---|---|
/// | input | `[batch][channels][height][width]` |
/// | weights | `[filters][channels][filter_height][filter_width]` |
/// | output | `[batch][filters][output_height][output_width]` |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::exhaustive_structs, reason = "programs write it out, so it never grows")]
pub struct Shape {
    /// The number of images.
    pub batch: usize,
    /// Of each input image.
    pub channels: usize,
    /// Of the input, without padding.
    pub height: usize,
    /// Of the input, without padding.
    pub width: usize,
    /// Each makes one channel of the output.
    pub filters: usize,
    /// At most 32.
    pub filter_height: usize,
    /// At most 32.
    pub filter_width: usize,
    /// The rows of zeros above the input, and again below it. Fewer than `filter_height`.
    pub padding_height: usize,
    /// The columns of zeros on each side. Fewer than `filter_width`.
    pub padding_width: usize,
}

/// Which of the two kernels runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Method {
    /// Streams a tile's rows, and reuses each for the output rows that it touches.
    SingleChannel,
    /// Stages several channels, and keeps the sums of several pixels and filters in registers.
    General,
}

/// The sizes of the three arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Sizes {
    /// Of the input.
    pub input_bytes: usize,
    /// Of the weights.
    pub weights_bytes: usize,
    /// Of the output.
    pub output_bytes: usize,
}

impl Shape {
    /// One image of one channel and one filter, each as height and width, with no padding.
    pub fn image([height, width]: [usize; 2], [filter_height, filter_width]: [usize; 2]) -> Self {
        Self {
            batch: 1,
            channels: 1,
            height,
            width,
            filters: 1,
            filter_height,
            filter_width,
            padding_height: 0,
            padding_width: 0,
        }
    }

    /// With the padding that keeps the image's size, if the filter's sides are odd.
    pub fn padded(self) -> Self {
        let [padding_height, padding_width] =
            [self.filter_height, self.filter_width].map(|side| side.saturating_sub(1) / 2);
        Self { padding_height, padding_width, ..self }
    }

    /// 0 if the filter is higher than the padded input.
    pub fn output_height(&self) -> usize {
        output_side(self.height, self.padding_height, self.filter_height)
    }

    /// 0 if the filter is wider than the padded input.
    pub fn output_width(&self) -> usize {
        output_side(self.width, self.padding_width, self.filter_width)
    }

    /// The weights of one filter in one channel.
    pub(crate) fn taps(&self) -> usize {
        self.filter_height * self.filter_width
    }

    /// The products in each output.
    pub(crate) fn terms(&self) -> usize {
        self.channels * self.taps()
    }

    /// The kernel that the CPU uses.
    #[doc(hidden)]
    pub fn method(&self) -> Method {
        if self.channels == 1 { Method::SingleChannel } else { Method::General }
    }

    /// The multiplications and additions, with those of the padding.
    pub fn operations(&self) -> f64 {
        let outputs = [self.batch, self.filters, self.output_height(), self.output_width()];
        let terms = [self.channels, self.filter_height, self.filter_width];
        outputs.iter().chain(&terms).fold(2.0, |product, &size| product * size as f64)
    }

    /// The sizes of the arrays, or why this shape is refused.
    pub fn sizes(&self, element: ElementType) -> Result<Sizes> {
        self.check_ranges()?;
        if element == ElementType::I8 && self.terms() > MOST_I8_TERMS {
            return Err(Error::usage(
                format!("a sum of {} products of i8 may overflow an i32", self.terms()),
                format!("give at most {} channels with this filter", MOST_I8_TERMS / self.taps()),
            ));
        }
        let bytes = |name: &str, sizes: [usize; 4], element_bytes: usize| {
            let product = sizes.into_iter().try_fold(element_bytes, usize::checked_mul);
            product.filter(|&it| it <= isize::MAX as usize).ok_or_else(|| {
                let sizes = sizes.map(|size| size.to_string()).join("x");
                Error::usage(
                    format!("the {name}, of {sizes} elements, cannot fit in memory"),
                    "give smaller sizes",
                )
            })
        };
        let Self { batch, channels, height, width, filters, .. } = *self;
        let weights = [filters, channels, self.filter_height, self.filter_width];
        let output = [batch, filters, self.output_height(), self.output_width()];
        Ok(Sizes {
            input_bytes: bytes("input", [batch, channels, height, width], element.size_bytes())?,
            weights_bytes: bytes("weights", weights, element.size_bytes())?,
            output_bytes: bytes("output", output, element.output_size_bytes())?,
        })
    }

    fn check_ranges(&self) -> Result<()> {
        let Self { height, width, filter_height, filter_width, .. } = *self;
        for (name, size, least, most) in [
            ("batch", self.batch, 1, LARGEST_SIZE),
            ("number of channels", self.channels, 1, LARGEST_SIZE),
            ("height", height, 1, LARGEST_SIZE),
            ("width", width, 1, LARGEST_SIZE),
            ("number of filters", self.filters, 1, LARGEST_SIZE),
            ("filter's height", filter_height, 1, LARGEST_FILTER_SIDE),
            ("filter's width", filter_width, 1, LARGEST_FILTER_SIDE),
            ("padding's height", self.padding_height, 0, filter_height.saturating_sub(1)),
            ("padding's width", self.padding_width, 0, filter_width.saturating_sub(1)),
        ] {
            if !(least..=most).contains(&size) {
                return Err(Error::usage(
                    format!("the {name}, {size}, is out of range"),
                    format!("give {least} to {most}"),
                ));
            }
        }
        if self.output_height() == 0 || self.output_width() == 0 {
            return Err(Error::usage(
                format!(
                    "a filter of {filter_height}x{filter_width} does not fit an image of \
                     {height}x{width} with its padding"
                ),
                "give a smaller filter, or more padding",
            ));
        }
        Ok(())
    }
}

fn output_side(side: usize, padding: usize, filter_side: usize) -> usize {
    side.saturating_add(padding.saturating_mul(2)).saturating_add(1).saturating_sub(filter_side)
}

impl Sizes {
    /// Refuses arrays of other sizes.
    pub(crate) fn check(&self, given_bytes: [usize; 3]) -> Result<()> {
        let needed_bytes = [self.input_bytes, self.weights_bytes, self.output_bytes];
        match (0..3).find(|&array| given_bytes[array] != needed_bytes[array]) {
            None => Ok(()),
            Some(array) => Err(Error::usage(
                format!(
                    "the shape needs {} bytes of {}, and there are {}",
                    needed_bytes[array],
                    ["input", "weights", "output"][array],
                    given_bytes[array]
                ),
                "check the shape against the arrays",
            )),
        }
    }
}
