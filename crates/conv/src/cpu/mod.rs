//! Convolution on the CPU: the output is cut into bands, which threads share.

mod bands;
mod convert;
mod general;
mod pass;
mod shares;
pub(crate) mod simd;
mod single;
mod source;
mod tile;

use std::sync::LazyLock;
use std::thread;

pub use convert::Convert;
use simd::Simd;
use source::Source;

use crate::{Element, Method, Result, Shape};

/// A thread must have several times as much to do as its start costs.
const LEAST_OPERATIONS_PER_THREAD: f64 = 8e6;
const MOST_THREADS: usize = 1024;

/// Convolves on the CPU, with at most so many threads. 0 means one for each core that the process
/// may use. The result does not depend on their number, and none outlives the call.
pub fn convolve<T: Element>(
    shape: &Shape,
    input: &[T],
    weights: &[T],
    output: &mut [T::Output],
    threads: usize,
) -> Result<()> {
    shape.sizes(T::TYPE)?.check([size_of_val(input), size_of_val(weights), size_of_val(output)])?;
    let threads = threads_for(shape, threads);
    #[cfg(target_arch = "x86_64")]
    if let Some(avx512) = simd::Avx512::detect() {
        run(avx512, shape, (input, weights), output, threads);
        return Ok(());
    } else if let Some(avx2) = simd::Avx2::detect() {
        run(avx2, shape, (input, weights), output, threads);
        return Ok(());
    }
    run(simd::Portable, shape, (input, weights), output, threads);
    Ok(())
}

/// The most threads that [`convolve`] uses when it is allowed so many. Small shapes take fewer.
pub fn threads_for(shape: &Shape, allowed: usize) -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let useful = (shape.operations() / LEAST_OPERATIONS_PER_THREAD) as usize;
    useful.min(if allowed == 0 { *CORES } else { allowed }).clamp(1, MOST_THREADS)
}

/// The arrays must be the shape's.
pub(crate) fn run<T: Element>(
    simd: impl Simd,
    shape: &Shape,
    (input, weights): (&[T], &[T]),
    output: &mut [T::Output],
    threads: usize,
) {
    let source = Source { shape, input, weights };
    let cut = match shape.method() {
        Method::SingleChannel => single::cut(shape),
        Method::General => general::cut(shape, threads),
    };
    let fill = |bands: &mut dyn Iterator<Item = _>| match shape.method() {
        Method::SingleChannel => single::fill(simd, source, bands),
        Method::General => general::fill(simd, source, cut, bands),
    };
    shares::for_each(cut.bands(shape, output), threads, fill);
}
