//! On the emulation, or under `make gpu-check` on a real card.

use bytemuck::{cast_slice, cast_slice_mut};
use fastrand::Rng;
use rankle_gpu::{Buffer, Device, testing};

use super::{Case, Sample, shape};
use crate::banks::{BANK_BYTES, elements_per_thread};
use crate::gpu::{Kernel, plan::Plan};
use crate::{ElementType, Method, Shape, f16};

const FENCE: u8 = 0xfe;

/// The bytes lie after `skew_bytes` of a fence, and before more of it.
fn place(device: &Device, bytes: &[u8], skew_bytes: usize) -> Buffer {
    let all = [&vec![FENCE; skew_bytes], bytes, &vec![FENCE; 16 * skew_bytes]].concat();
    let buffer = device.allocate(all.len() as u64).unwrap();
    device.upload(buffer.address(), &all).unwrap();
    buffer
}

/// With each array at the start of its allocation, and then one element into it.
fn check_with<T: Sample>(device: &Device, kernel: &Kernel, case: &Case<T>) {
    for skew in [0, 1] {
        let mut output = case.junk();
        let skews = [size_of::<T>(), size_of::<T>(), size_of::<T::Output>()].map(|it| it * skew);
        let arrays = [cast_slice(&case.input), cast_slice(&case.weights), cast_slice(&output)];
        let buffers = [0, 1, 2].map(|it| place(device, arrays[it], skews[it]));
        // SAFETY: Each buffer holds its array, and the download waits.
        unsafe { kernel.queue_at([0, 1, 2].map(|it| buffers[it].address() + skews[it] as u64)) }
            .unwrap();
        let mut all = vec![0; buffers[2].size_bytes() as usize];
        device.download(&mut all, buffers[2].address()).unwrap();
        let written: Vec<_> = all.drain(skews[2]..skews[2] + size_of_val(&*output)).collect();
        assert!(all.iter().all(|&byte| byte == FENCE), "a kernel wrote outside its output");
        cast_slice_mut(&mut output).copy_from_slice(&written);
        case.check(&output);
    }
}

fn check<T: Sample>(device: &Device, method: Method, shape: Shape) {
    let kernel = Kernel::new(device, &shape, T::TYPE).unwrap();
    assert_eq!(kernel.method(), method);
    assert_eq!(kernel.elements_per_thread() * size_of::<T>(), 4);
    check_with(device, &kernel, &Case::<T>::random(shape, &mut Rng::with_seed(4)));
}

fn check_each_type(device: &Device, method: Method, shape: Shape) {
    check::<f32>(device, method, shape);
    check::<f16>(device, method, shape);
    check::<i8>(device, method, shape);
}

#[test]
fn the_kernel_for_one_channel_agrees_with_the_reference() {
    let device = testing::device();
    // The first rows have no whole words, and the second do.
    for width in [517, 520] {
        check_each_type(
            &device,
            Method::SingleChannel,
            shape([2, 1, 35, width], [2, 3, 3], [1, 1]),
        );
    }
    for [height, width] in [[1, 1], [17, 24], [67, 27]] {
        let shape = shape([1, 1, height, width], [3, 2, 5], [1, 2]);
        check_each_type(&device, Method::SingleChannel, shape);
    }
    check::<i8>(&device, Method::SingleChannel, shape([1, 1, 40, 12], [1, 9, 9], [8, 3]));
    check::<f16>(&device, Method::SingleChannel, shape([1, 1, 70, 9], [1, 32, 1], [0, 0]));
    // So many tiles that a block takes several filters, and the last block fewer.
    check::<f32>(&device, Method::SingleChannel, shape([1030, 1, 2, 3], [5, 2, 5], [1, 2]));
}

#[test]
fn the_general_kernel_agrees_with_the_reference() {
    let device = testing::device();
    for [height, width] in [[1, 1], [11, 37], [9, 36]] {
        let shape = shape([2, 11, height, width], [67, 3, 3], [1, 1]);
        check_each_type(&device, Method::General, shape);
    }
    check_each_type(&device, Method::General, shape([1, 3, 69, 35], [3, 4, 5], [3, 2]));
    check::<f16>(&device, Method::General, shape([1, 19, 35, 7], [13, 1, 1], [0, 0]));
    check::<i8>(&device, Method::General, shape([1, 1, 33, 40], [1, 11, 11], [5, 7]));
    check::<f32>(&device, Method::General, shape([1, 2, 33, 35], [9, 32, 32], [1, 2]));
}

#[test]
fn one_element_for_each_thread_agrees_too() {
    let (device, mut random) = (testing::device(), Rng::with_seed(5));
    let shapes = [1, 3].map(|channels| shape([1, channels, 35, 131], [2, 3, 3], [1, 1]));
    let kernel = Kernel::unmatched(&device, &shapes[0], ElementType::I8).unwrap();
    assert_eq!(kernel.elements_per_thread(), 1);
    check_with(&device, &kernel, &Case::<i8>::random(shapes[0], &mut random));
    let kernel = Kernel::unmatched(&device, &shapes[1], ElementType::F16).unwrap();
    check_with(&device, &kernel, &Case::<f16>::random(shapes[1], &mut random));
}

#[test]
fn halves_convert_as_on_the_cpu() {
    // Every half, times weights that round it, make it subnormal and make it overflow.
    let (device, shape) = (testing::device(), shape([1, 1, 256, 256], [4, 1, 1], [0, 0]));
    let input: Vec<_> = (0..=u16::MAX).map(f16::from_bits).collect();
    let weights = [1.0, 0.5, 1.5, 0.333].map(f16::from_f32);
    let [mut expected, mut found] = [(); 2].map(|()| vec![f16::ZERO; 4 << 16]);
    crate::convolve(&shape, &input, &weights, &mut expected, 1).unwrap();
    let [input, weights, mut output] =
        [&input[..], &weights, &found].map(|array| place(&device, cast_slice(array), 0));
    let kernel = Kernel::new(&device, &shape, ElementType::F16).unwrap();
    kernel.queue(&input, &weights, &mut output).unwrap();
    device.download(cast_slice_mut(&mut found), output.address()).unwrap();
    for (found, expected) in found.into_iter().zip(expected) {
        assert!(found == expected || (found.is_nan() && expected.is_nan()), "{found} {expected}");
    }
    let error = kernel.queue(&weights, &input, &mut output).unwrap_err();
    assert!(error.to_string().contains("needs 131072 bytes of input, and there are 8"), "{error}");
}

#[test]
fn more_tiles_than_a_launch_has_blocks_are_refused() {
    let shape = shape([1 << 30, 2, 1, 1], [256, 1, 1], [0, 0]);
    let error = Kernel::new(&testing::device(), &shape, ElementType::F32).unwrap_err();
    assert!(error.to_string().contains("4294967296 tiles"), "{error}");
}

fn plan(shape: &Shape, element: ElementType) -> Plan {
    Plan::new(shape, element, elements_per_thread(BANK_BYTES, element))
}

#[test]
fn every_filter_has_a_plan_that_fits_shared_memory() {
    for sides in 0..32 * 32 {
        let [height, width] = [sides / 32 + 1, sides % 32 + 1];
        for [channels, filters] in [[1, 1], [100, 100]] {
            let shape = shape([1, channels, 999, 999], [filters, height, width], [0, width / 2]);
            for element in ElementType::ALL {
                assert!(plan(&shape, element).shared_bytes() <= 48 << 10, "{shape:?}");
            }
        }
    }
}

#[test]
fn nvrtc_compiles_the_kernels_with_no_warning_and_for_new_cards_no_spill() {
    let usual = [[1, 1], [64, 64]].map(|[channels, filters]| {
        ElementType::ALL.map(|it| (shape([1, channels, 999, 999], [filters, 3, 3], [1, 1]), it))
    });
    let largest = [
        (shape([1, 1, 999, 999], [1, 9, 9], [3, 3]), ElementType::I8),
        (shape([1, 64, 999, 999], [64, 32, 32], [3, 3]), ElementType::F32),
    ];
    for (cuda_version, architecture, cases) in
        [(12, 70, usual.concat()), (13, 90, [usual.as_flattened(), &largest].concat())]
    {
        let compiler = testing::compiler(cuda_version);
        for (shape, element) in cases {
            let source = plan(&shape, element).source();
            let compiled = compiler.compile(&source, architecture, &["--ptxas-options=-v"]);
            let log = compiled.unwrap().log;
            println!("{element:?} {shape:?}\n{log}");
            assert!(!log.contains("rankle.cu(") && !log.contains("ptxas warning"), "{log}");
            // On the oldest cards the general kernel spills a few words, for the sake of two blocks.
            let has_spills = !log.contains(" 0 bytes stack frame, 0 bytes spill stores");
            assert!(!has_spills || architecture == 70, "{log}");
        }
    }
}
