use bytemuck::cast_slice;
use fastrand::Rng;

use super::{Case, Sample, shape};
use crate::cpu::{run, simd::Portable};
use crate::{Shape, convolve, f16, threads_for};

/// With each kind of vectors that the processor has, and with the portable ones on one thread and on three.
fn check<T: Sample>(case: &Case<T>) {
    let [mut best, mut alone, mut shared] = [case.junk(), case.junk(), case.junk()];
    convolve(&case.shape, &case.input, &case.weights, &mut best, 0).unwrap();
    case.check(&best);
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = crate::cpu::simd::Avx2::detect() {
        let mut output = case.junk();
        run(avx2, &case.shape, (&case.input, &case.weights), &mut output, 1);
        case.check(&output);
    }
    run(Portable, &case.shape, (&case.input, &case.weights), &mut alone, 1);
    case.check(&alone);
    run(Portable, &case.shape, (&case.input, &case.weights), &mut shared, 3);
    assert!(cast_slice::<_, u8>(&alone) == cast_slice::<_, u8>(&shared), "{:?}", case.shape);
}

fn check_each_type(shape: Shape, random: &mut Rng) {
    check(&Case::<f32>::random(shape, random));
    check(&Case::<f16>::random(shape, random));
    check(&Case::<i8>::random(shape, random));
}

#[test]
fn random_small_shapes_agree_with_the_reference() {
    let mut random = Rng::with_seed(1);
    for _ in 0..250 {
        let channels = if random.bool() { 1 } else { random.usize(2..6) };
        let [filter_height, filter_width] = [(); 2].map(|()| random.usize(1..8));
        let padding = [filter_height, filter_width].map(|side| random.usize(..side));
        let height = random.usize(filter_height.saturating_sub(2 * padding[0]).max(1)..24);
        let width = random.usize(filter_width.saturating_sub(2 * padding[1]).max(1)..75);
        let images = [random.usize(1..3), channels, height, width];
        let filters = [random.usize(1..10), filter_height, filter_width];
        check_each_type(shape(images, filters, padding), &mut random);
    }
}

#[test]
fn shapes_of_several_tiles_bands_and_groups_agree_with_the_reference() {
    let mut random = Rng::with_seed(2);
    for shape in [
        shape([1, 1, 53, 2051], [1, 3, 3], [1, 1]),
        shape([1, 1, 3, 1025], [2, 2, 32], [1, 31]),
        shape([2, 1, 101, 9], [19, 5, 5], [4, 0]),
        shape([1, 1, 1, 1], [1, 32, 32], [31, 31]),
        shape([1, 2, 7, 513], [5, 3, 4], [2, 3]),
        shape([1, 2, 5, 255], [4, 3, 3], [1, 2]),
        shape([1, 2, 3, 287], [1, 2, 32], [0, 0]),
        shape([1, 67, 23, 29], [7, 3, 3], [1, 1]),
        shape([2, 101, 5, 3], [131, 1, 1], [0, 0]),
        shape([1, 3, 33, 35], [5, 32, 32], [1, 2]),
    ] {
        check_each_type(shape, &mut random);
    }
}

#[test]
fn the_largest_sums_of_i8_are_exact() {
    for shape in
        [shape([1, 1, 32, 33], [1, 32, 32], [0, 0]), shape([1, 14_563, 3, 4], [5, 3, 3], [0, 0])]
    {
        // All -128, and all 127, whose odd products need every bit.
        check(&Case::<i8>::with(shape, || -1.0));
        check(&Case::<i8>::with(shape, || 0.999));
    }
}

#[test]
fn a_nan_spoils_only_the_outputs_that_it_touches() {
    for channels in [1, 3] {
        let shape = shape([2, channels, 30, 37], [5, 3, 3], [1, 1]);
        let mut case = Case::<f32>::random(shape, &mut Rng::with_seed(3));
        for index in [0, 36, 37 * 12, 37 * 30 - 1] {
            case.input[index] = f32::NAN;
        }
        check(&case);
    }
}

#[test]
fn only_large_shapes_get_threads() {
    assert_eq!(threads_for(&Shape::image([64, 64], [3, 3]), 8), 1);
    assert_eq!(threads_for(&Shape::image([8192, 8192], [3, 3]), 8), 8);
}
