//! A convolution's arrays on the host, and the check of its output.

use bytemuck::{Pod, bytes_of, cast_slice_mut};
use fastrand::Rng;
use rankle_conv::reference::Expected;
use rankle_conv::{Element, Shape, f16};

use crate::Problem;

/// A check takes about so many multiplications. Of a larger output it takes a sample.
const CHECKED_PRODUCTS: f64 = 2e7;
/// An output of these bytes has not been written.
const UNWRITTEN: u8 = 0x7f;

pub trait Random: Element {
    fn random(source: &mut Rng) -> Self;
}

impl Random for f32 {
    fn random(source: &mut Rng) -> Self {
        2.0 * source.f32() - 1.0
    }
}

impl Random for f16 {
    fn random(source: &mut Rng) -> Self {
        f16::from_f32(f32::random(source))
    }
}

impl Random for i8 {
    fn random(source: &mut Rng) -> Self {
        source.i8(..)
    }
}

pub struct Arrays<T: Element> {
    pub shape: Shape,
    pub input: Vec<T>,
    pub weights: Vec<T>,
    pub output: Vec<T::Output>,
}

fn filled<T>(size_bytes: usize, value: impl FnMut() -> T) -> Result<Vec<T>, Problem> {
    let (mut values, length) = (Vec::new(), size_bytes / size_of::<T>());
    values.try_reserve_exact(length).map_err(|_| {
        Problem::new(
            format!("this process may not allocate {size_bytes} bytes more"),
            "give smaller sizes, or raise its limit on memory",
        )
    })?;
    values.resize_with(length, value);
    Ok(values)
}

fn is_unwritten(value: &impl Pod) -> bool {
    bytes_of(value).iter().all(|&byte| byte == UNWRITTEN)
}

impl<T: Random> Arrays<T> {
    pub fn random(shape: Shape) -> Result<Self, Problem> {
        let (sizes, mut source) = (shape.sizes(T::TYPE)?, Rng::with_seed(1));
        let mut arrays = Self {
            shape,
            input: filled(sizes.input_bytes, || T::random(&mut source))?,
            weights: filled(sizes.weights_bytes, || T::random(&mut source))?,
            output: filled(sizes.output_bytes, bytemuck::Zeroable::zeroed)?,
        };
        arrays.clear_output();
        Ok(arrays)
    }

    pub fn clear_output(&mut self) {
        cast_slice_mut(&mut self.output).fill(UNWRITTEN);
    }

    pub fn size_bytes(&self) -> usize {
        size_of_val(&*self.input) + size_of_val(&*self.weights) + size_of_val(&*self.output)
    }

    /// How many outputs were held against the reference, or the first that is wrong.
    pub fn check(&self) -> Result<u64, String> {
        let (shape, length) = (&self.shape, self.output.len());
        let share = (2.0 * CHECKED_PRODUCTS / shape.operations()).min(1.0);
        let count = ((share * length as f64) as usize).max(length.min(16));
        // One from each of so many equal stretches.
        let mut source = Rng::with_seed(2);
        let start = |stretch: usize| (stretch as u128 * length as u128 / count as u128) as usize;
        let sample = (0..count).map(|it| source.usize(start(it)..start(it + 1)));
        for index in self.output.iter().position(is_unwritten).into_iter().chain(sample) {
            let expected = Expected::at(shape, &self.input, &self.weights, index);
            let found: f64 = self.output[index].into();
            if !expected.allows(found) {
                let (Shape { channels, height, width, .. }, name) = (shape, T::TYPE.name());
                return Err(format!(
                    "{name}, {channels}x{height}x{width}: output {index} is {found:e}, not {:e}",
                    expected.value
                ));
            }
        }
        Ok(count as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convolved(shape: Shape) -> Arrays<f32> {
        let mut it = Arrays::random(shape).unwrap();
        rankle_conv::convolve(&shape, &it.input, &it.weights, &mut it.output, 1).unwrap();
        it
    }

    #[test]
    fn one_wrong_output_of_a_small_shape_is_found() {
        let mut arrays = convolved(Shape::image([9, 9], [3, 3]));
        assert_eq!(arrays.check(), Ok(49));
        arrays.output[48] += 1e-4;
        assert!(arrays.check().unwrap_err().starts_with("f32, 1x9x9: output 48 is"));
    }

    #[test]
    fn an_unwritten_output_is_found_outside_the_sample() {
        let mut arrays = convolved(Shape::image([600, 600], [31, 31]));
        assert!(arrays.check().unwrap() < arrays.output.len() as u64 / 10);
        arrays.output[12_345] = f32::from_ne_bytes([UNWRITTEN; 4]);
        assert!(arrays.check().unwrap_err().contains("output 12345 is"));
    }
}
