//! Convolution, of arrays on the host or on a GPU.

use std::ffi::{c_int, c_void};
use std::slice;

use rankle_conv::gpu::Kernel;
use rankle_conv::{Element, Error, Shape, f16};
use rankle_gpu::Device;

use crate::errors::{Failure, RANKLE_ERROR_DEVICE, Result, guard, null, usage};

/// The input, the weights and the output are `float`.
pub const RANKLE_CONV_F32: c_int = 1;
/// All three are IEEE half precision. Sums are `float`, and are rounded once.
pub const RANKLE_CONV_F16: c_int = 2;
/// The input and the weights are `int8_t`, and the output is their exact sums as `int32_t`.
pub const RANKLE_CONV_I8: c_int = 3;

/// The sizes of a convolution with a stride of 1. Arrays are dense, with the last index fastest:
///
///   input   [batch][channels][height][width]
///   weights [filters][channels][filter_height][filter_width]
///   output  [batch][filters][height + 2 padding_height - filter_height + 1][the same for the width]
///
/// A filter's sides are at most 32. The padding is zeros on each side, fewer than the filter's side.
#[repr(C)]
#[allow(non_camel_case_types)]
pub struct rankle_conv_shape {
    pub batch: usize,
    pub channels: usize,
    pub height: usize,
    pub width: usize,
    pub filters: usize,
    pub filter_height: usize,
    pub filter_width: usize,
    pub padding_height: usize,
    pub padding_width: usize,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Usage { .. } | Error::Gpu(rankle_gpu::Error::PastAllocation { .. }) => {
                usage(error)
            }
            Error::Gpu(_) => Self { code: RANKLE_ERROR_DEVICE, message: error.to_string() },
        }
    }
}

/// Convolves images with filters, which are not mirrored. `element` is a RANKLE_CONV_ type.
///
/// The three arrays are all on the host or all on one GPU, and the output overlaps neither of the
/// others. The host uses at most `threads`, where 0 is one for each core that the process may use.
/// On a GPU it first waits for the program's earlier work, and returns when the output is written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_convolve(
    shape: *const rankle_conv_shape,
    element: c_int,
    input: *const c_void,
    weights: *const c_void,
    output: *mut c_void,
    threads: c_int,
) -> c_int {
    guard(|| {
        // SAFETY: The caller vouches for a pointer that is not null.
        let given = unsafe { shape.as_ref() }.ok_or_else(|| null("the shape"))?;
        let shape = Shape {
            batch: given.batch,
            channels: given.channels,
            filters: given.filters,
            padding_height: given.padding_height,
            padding_width: given.padding_width,
            ..Shape::image([given.height, given.width], [given.filter_height, given.filter_width])
        };
        let threads = usize::try_from(threads)
            .map_err(|_| usage(format!("{threads} threads are too few; give 0 for all cores")))?;
        let convolve = match element {
            RANKLE_CONV_F32 => convolve::<f32>,
            RANKLE_CONV_F16 => convolve::<f16>,
            RANKLE_CONV_I8 => convolve::<i8>,
            _ => Err(usage(format!(
                "there is no element type {element}; give RANKLE_CONV_F32, _F16 or _I8"
            )))?,
        };
        // SAFETY: The caller vouches for the arrays.
        unsafe { convolve(&shape, [input, weights, output.cast_const()], threads) }
    })
}

struct Array {
    name: &'static str,
    start: usize,
    size_bytes: usize,
}

impl Array {
    fn new<T>(name: &'static str, start: *const c_void, size_bytes: usize) -> Result<Self> {
        if start.is_null() {
            return Err(null(name));
        }
        if !start.cast::<T>().is_aligned() {
            return Err(usage(format!("{name} is not aligned to its {} bytes", size_of::<T>())));
        }
        Ok(Self { name, start: start as usize, size_bytes })
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.start.wrapping_sub(other.start) < other.size_bytes
            || other.start.wrapping_sub(self.start) < self.size_bytes
    }

    fn device(&self) -> Result<Option<Device>> {
        Ok(Device::owning(self.start, self.size_bytes).map_err(Error::Gpu)?)
    }
}

/// # Safety
/// Each of the input, the weights and the output is null, or has the shape's size.
unsafe fn convolve<T: Element>(
    shape: &Shape,
    starts: [*const c_void; 3],
    threads: usize,
) -> Result {
    let sizes = shape.sizes(T::TYPE)?;
    let input = Array::new::<T>("the input", starts[0], sizes.input_bytes)?;
    let weights = Array::new::<T>("the array of weights", starts[1], sizes.weights_bytes)?;
    let output = Array::new::<T::Output>("the output", starts[2], sizes.output_bytes)?;
    let device = output.device()?;
    for array in [&input, &weights] {
        if array.overlaps(&output) {
            return Err(usage(format!("{} overlaps the output; give each its own", array.name)));
        }
        if array.device()? != device {
            return Err(usage(format!(
                "{} is not where the output is; put all three arrays on the host, or in one \
                 context of one GPU",
                array.name
            )));
        }
    }
    if let Some(device) = device {
        let kernel = Kernel::new(&device, shape, T::TYPE)?;
        device.wait_for_program().map_err(Error::Gpu)?;
        // SAFETY: Each array is aligned and within its allocation, and the wait follows.
        unsafe { kernel.queue_at(starts.map(|start| start as u64)) }?;
        return Ok(device.wait().map_err(Error::Gpu)?);
    }
    // SAFETY: The arrays are aligned and apart, and the caller vouches for their sizes.
    let (input, weights, output) = unsafe {
        (
            slice::from_raw_parts(starts[0].cast(), input.size_bytes / size_of::<T>()),
            slice::from_raw_parts(starts[1].cast(), weights.size_bytes / size_of::<T>()),
            slice::from_raw_parts_mut(
                starts[2].cast_mut().cast(),
                output.size_bytes / size_of::<T::Output>(),
            ),
        )
    };
    Ok(rankle_conv::convolve::<T>(shape, input, weights, output, threads)?)
}
