//! Both kernels of both sides against the reference, and the reference against planted answers.

mod cpu;
mod gpu;

use fastrand::Rng;

use crate::reference::Expected;
use crate::{Element, ElementType, Shape, convolve, f16};

/// An element that tests can make up.
trait Sample: Element {
    /// From a number between -1 and 1.
    fn from_unit(value: f32) -> Self;
}

impl Sample for f32 {
    fn from_unit(value: f32) -> Self {
        value
    }
}

impl Sample for f16 {
    fn from_unit(value: f32) -> Self {
        f16::from_f32(value)
    }
}

impl Sample for i8 {
    fn from_unit(value: f32) -> Self {
        (value * 128.0).floor() as i8
    }
}

/// Images as batch, channels, height and width, and filters as their number, height and width.
fn shape(images: [usize; 4], filters: [usize; 3], padding: [usize; 2]) -> Shape {
    Shape {
        batch: images[0],
        channels: images[1],
        filters: filters[0],
        padding_height: padding[0],
        padding_width: padding[1],
        ..Shape::image([images[2], images[3]], [filters[1], filters[2]])
    }
}

struct Case<T> {
    shape: Shape,
    input: Vec<T>,
    weights: Vec<T>,
}

impl<T: Sample> Case<T> {
    fn with(shape: Shape, mut value: impl FnMut() -> f32) -> Self {
        let sizes = shape.sizes(T::TYPE).unwrap();
        let [input, weights] = [sizes.input_bytes, sizes.weights_bytes]
            .map(|bytes| (0..bytes / size_of::<T>()).map(|_| T::from_unit(value())).collect());
        Self { shape, input, weights }
    }

    fn random(shape: Shape, random: &mut Rng) -> Self {
        Self::with(shape, || 2.0 * random.f32() - 1.0)
    }

    /// Filled with values that no case gives.
    fn junk(&self) -> Vec<T::Output> {
        let bytes = vec![0x7f; self.shape.sizes(T::TYPE).unwrap().output_bytes];
        bytes.chunks(size_of::<T::Output>()).map(bytemuck::pod_read_unaligned).collect()
    }

    #[track_caller]
    fn check(&self, output: &[T::Output]) {
        assert_eq!(output.len(), self.junk().len());
        for (index, &found) in output.iter().enumerate() {
            let expected = Expected::at(&self.shape, &self.input, &self.weights, index);
            let (found, shape): (f64, _) = (found.into(), self.shape);
            // A planted NaN must reach the outputs that it touches, and no others.
            let is_right = expected.allows(found) || (expected.value.is_nan() && found.is_nan());
            assert!(is_right, "{:?} {shape:?}: {found} at {index}, {expected:?}", T::TYPE);
        }
    }
}

#[test]
fn the_reference_gives_sums_worked_out_by_hand() {
    // Two channels of 2x2, and two filters of 1x2 with a column of padding.
    let shape = shape([1, 2, 2, 2], [2, 1, 2], [0, 1]);
    let (input, weights) = ([1, 2, 3, 4, 10, 20, 30, 40], [1, 0, 0, 1, 2, -1, 0, 0]);
    let found = (0..12).map(|index| Expected::at::<i8>(&shape, &input, &weights, index).value);
    let expected = [10, 21, 2, 30, 43, 4, -1, 0, 4, -3, 2, 8].map(f64::from);
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[test]
fn the_tolerance_allows_rounding_and_nothing_else() {
    let shape = Shape::image([1, 2], [1, 2]);
    let single = Expected::at::<f32>(&shape, &[1.0, 2.0], &[1.0, 1.0], 0);
    assert!(single.allows(3.0 + 2e-7) && !single.allows(3.0 + 1e-6) && !single.allows(f64::NAN));
    let half = Expected::at(&shape, &[f16::ONE; 2], &[f16::ONE; 2], 0);
    assert!(half.allows(2.0009) && !half.allows(2.002));
    assert!(!Expected::at::<i8>(&shape, &[1, 2], &[1, 1], 0).allows(4.0));
}

#[test]
fn bad_shapes_and_arrays_are_refused_with_their_cause() {
    let huge = 1 << 30;
    for (shape, cause) in [
        (shape([0, 1, 5, 5], [1, 3, 3], [0, 0]), "the batch, 0, is out of range; give 1 to"),
        (shape([1, 1, 5, usize::MAX], [1, 3, 3], [0, 0]), "the width, 18446744073709551615,"),
        (shape([1, 1, 50, 50], [1, 33, 3], [0, 0]), "the filter's height, 33,"),
        (shape([1, 1, 5, 5], [1, 3, 0], [0, 0]), "the filter's width, 0,"),
        (shape([1, 1, 5, 5], [1, 3, 3], [0, 3]), "width, 3, is out of range; give 0 to 2"),
        (shape([1, 1, 2, 5], [1, 5, 3], [1, 1]), "5x3 does not fit an image of 2x5"),
        (shape([huge, 1, huge, huge], [1, 1, 1], [0, 0]), "the input, of 1073741824x1x"),
        (shape([1, 1, huge, huge], [huge, 1, 1], [0, 0]), "the output, of 1x1073741824x"),
        (shape([1, 14_564, 3, 3], [1, 3, 3], [0, 0]), "overflow an i32; give at most 14563 ch"),
        (shape([1, 1, 3, 3], [1, 2, 2], [0, 0]), "needs 16 bytes of output, and there are 4"),
    ] {
        let mut output = [7];
        let error = convolve::<i8>(&shape, &[0; 9], &[0; 4], &mut output, 1).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(output, [7]);
    }
    assert!(shape([1, 14_564, 3, 3], [1, 3, 3], [0, 0]).sizes(ElementType::F16).is_ok());
}
