//! Runs one convolution on the CPU or on a GPU.

use bytemuck::{cast_slice, cast_slice_mut};
use rankle_conv::gpu::Kernel;
use rankle_conv::{Error, Method, convolve, threads_for};
use rankle_gpu::{Buffer, Device};

use super::arrays::{Arrays, Random};
use super::timing::quartiles_s;
use crate::Problem;

pub enum Place {
    Cpu { threads: usize },
    Gpu(Device),
}

/// How it ran, and how fast. What does not apply to the place is `None`.
pub struct Times {
    pub method: Method,
    pub threads: Option<usize>,
    pub elements_per_thread: Option<usize>,
    pub quartiles_s: [f64; 3],
    pub copy_s: Option<f64>,
    pub unmatched_s: Option<f64>,
}

/// Sees each output that was timed.
type Check<'a, T> = &'a mut dyn FnMut(&Arrays<T>);

impl Place {
    /// The ranks of a host take its cards in turn.
    pub fn open(uses_gpu: bool, rank_on_host: u32, threads: usize) -> Result<Self, Problem> {
        let card = || Device::open(rank_on_host % Device::count()?.max(1));
        Ok(match uses_gpu {
            true => Self::Gpu(card().map_err(Error::Gpu)?),
            false => Self::Cpu { threads },
        })
    }

    fn ask_gpu<T>(
        &self,
        question: fn(&Device) -> rankle_gpu::Result<T>,
    ) -> Result<Option<T>, Problem> {
        let Self::Gpu(device) = self else { return Ok(None) };
        Ok(Some(question(device).map_err(Error::Gpu)?))
    }

    pub fn gpu_name(&self) -> Result<Option<String>, Problem> {
        self.ask_gpu(Device::name)
    }

    pub fn free_gpu_bytes(&self) -> Result<Option<u64>, Problem> {
        self.ask_gpu(Device::free_bytes)
    }

    /// Without a duration it runs once, and has no times.
    pub fn run<T: Random>(
        &self,
        arrays: &mut Arrays<T>,
        duration_s: Option<f64>,
        check: Check<T>,
    ) -> Result<Option<Times>, Problem> {
        Ok(match self {
            Self::Cpu { threads } => on_cpu(*threads, arrays, duration_s, check),
            Self::Gpu(device) => on_gpu(device, arrays, duration_s, check),
        }?)
    }
}

fn repeat(
    duration_s: Option<f64>,
    mut run: impl FnMut(u32) -> Result<(), Error>,
) -> Result<Option<[f64; 3]>, Error> {
    match duration_s {
        Some(duration_s) => quartiles_s(duration_s, run).map(Some),
        None => run(1).map(|()| None),
    }
}

fn on_cpu<T: Random>(
    threads: usize,
    arrays: &mut Arrays<T>,
    duration_s: Option<f64>,
    check: Check<T>,
) -> Result<Option<Times>, Error> {
    let Arrays { shape, input, weights, output } = arrays;
    let times = repeat(duration_s, |calls| {
        (0..calls).try_for_each(|_| convolve(shape, input, weights, output, threads))
    })?;
    check(arrays);
    Ok(times.map(|quartiles_s| Times {
        method: arrays.shape.method(),
        threads: Some(threads_for(&arrays.shape, threads)),
        elements_per_thread: None,
        quartiles_s,
        copy_s: None,
        unmatched_s: None,
    }))
}

fn on_gpu<T: Random>(
    device: &Device,
    arrays: &mut Arrays<T>,
    duration_s: Option<f64>,
    check: Check<T>,
) -> Result<Option<Times>, Error> {
    let kernel = Kernel::new(device, &arrays.shape, T::TYPE)?;
    let Some(quartiles_s) = run_kernel(device, &kernel, arrays, duration_s, check)? else {
        return Ok(None);
    };
    let mut unmatched = None;
    if kernel.elements_per_thread() > 1 {
        let kernel = Kernel::unmatched(device, &arrays.shape, T::TYPE)?;
        arrays.clear_output();
        unmatched = run_kernel(device, &kernel, arrays, duration_s, check)?;
    }
    let half_bytes = arrays.size_bytes().div_ceil(2) as u64;
    let (to, from) = (device.allocate(half_bytes)?, device.allocate_zeroed(half_bytes)?);
    let copy = repeat(duration_s, |calls| {
        (0..calls).try_for_each(|_| device.copy(to.address(), from.address(), half_bytes))?;
        Ok(device.wait()?)
    })?;
    Ok(Some(Times {
        method: kernel.method(),
        threads: None,
        elements_per_thread: Some(kernel.elements_per_thread()),
        quartiles_s,
        copy_s: copy.map(|[_, median_s, _]| median_s),
        unmatched_s: unmatched.map(|[_, median_s, _]| median_s),
    }))
}

/// The copies to and from the card are not timed.
fn run_kernel<T: Random>(
    device: &Device,
    kernel: &Kernel,
    arrays: &mut Arrays<T>,
    duration_s: Option<f64>,
    check: Check<T>,
) -> Result<Option<[f64; 3]>, Error> {
    let upload = |bytes: &[u8]| -> rankle_gpu::Result<Buffer> {
        let buffer = device.allocate(bytes.len() as u64)?;
        device.upload(buffer.address(), bytes).map(|()| buffer)
    };
    let (input, weights) =
        (upload(cast_slice(&arrays.input))?, upload(cast_slice(&arrays.weights))?);
    let mut output = upload(cast_slice(&arrays.output))?;
    let times = repeat(duration_s, |calls| {
        (0..calls).try_for_each(|_| kernel.queue(&input, &weights, &mut output))?;
        Ok(device.wait()?)
    })?;
    device.download(cast_slice_mut(&mut arrays.output), output.address())?;
    check(arrays);
    Ok(times)
}
