//! The definition, in double precision, and how far a result may lie from it.

use crate::{Element, ElementType, Shape};

/// One output, by the definition.
#[derive(Clone, Copy, Debug)]
pub struct Expected {
    /// The sum in double precision.
    pub value: f64,
    /// The most that rounding can add, whatever the order of the sum. It is 0 for integers.
    pub tolerance: f64,
}

impl Expected {
    /// The output at this index of the whole array. Panics if the arrays are not the shape's.
    pub fn at<T: Element>(shape: &Shape, input: &[T], weights: &[T], index: usize) -> Self {
        let (x, rest) = (index % shape.output_width(), index / shape.output_width());
        let (y, rest) = (rest % shape.output_height(), rest / shape.output_height());
        let (filter, image) = (rest % shape.filters, rest / shape.filters);
        let (mut value, mut magnitude) = (0.0, 0.0);
        let weights = &weights[filter * shape.terms()..][..shape.terms()];
        for (line, weights) in weights.chunks(shape.filter_width).enumerate() {
            let plane = image * shape.channels + line / shape.filter_height;
            let row = (y + line % shape.filter_height).wrapping_sub(shape.padding_height);
            for (across, &weight) in weights.iter().enumerate() {
                let column = (x + across).wrapping_sub(shape.padding_width);
                if row < shape.height && column < shape.width {
                    let pixel = input[(plane * shape.height + row) * shape.width + column];
                    let product = pixel.into() * weight.into();
                    value += product;
                    magnitude += product.abs();
                }
            }
        }
        let summing = (shape.terms() + 1) as f64 * 2f64.powi(-24) * magnitude;
        let tolerance = match T::TYPE {
            ElementType::F32 => summing,
            ElementType::F16 => summing + (value.abs() + summing) * 2f64.powi(-11) + 2f64.powi(-25),
            ElementType::I8 => 0.0,
        };
        Self { value, tolerance }
    }

    /// Whether rounding explains the difference.
    pub fn allows(&self, found: f64) -> bool {
        (found - self.value).abs() <= self.tolerance
    }
}
