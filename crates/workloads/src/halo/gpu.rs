//! This rank's card, and the launches of `kernels.cu`.

use std::ops::Range;

use rankle_gpu::{Device, Error, Grid, Module, Result};

use super::array::Array;
use super::shape::{Face, Shape};
use crate::Problem;

const SOURCE: &str = include_str!("kernels.cu");
/// As in the kernels.
const THREADS: usize = 256;
const VALUES_PER_THREAD: usize = 4;

pub struct Gpu {
    pub device: Device,
    pub name: String,
    /// The cards that this process sees.
    pub cards: u32,
    module: Module,
}

/// Between the grid and a packed buffer.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Pack,
    Unpack,
}

/// A failure of CUDA's, with a remedy that suits this workload.
pub fn problem(error: Error) -> Problem {
    match error {
        Error::NoDevice(cause) => Problem::new(
            format!("no CUDA GPU can be used: {cause}"),
            "check that `nvidia-smi` lists one on every host, or give --memory host",
        ),
        Error::OldDriver => Problem::new(
            "the GPU's driver is for a CUDA before 12",
            "have it updated, or give --memory host",
        ),
        Error::OutOfMemory { .. } => Problem::new(error, "give a smaller --size"),
        _ => Problem::new(error, "--memory host needs nothing of CUDA"),
    }
}

impl Gpu {
    /// The ranks of a host take its cards in turn.
    pub fn open(rank_on_host: u32) -> Result<Self> {
        let cards = Device::count()?.max(1);
        let device = Device::open(rank_on_host % cards)?;
        device.make_current()?;
        Ok(Self { name: device.name()?, cards, module: device.load(SOURCE)?, device })
    }

    /// Queues the packing or unpacking of a part of a face, at the same part of `packed`.
    pub fn shift(
        &self,
        way: Way,
        grid: &Array,
        face: Face,
        part: Range<usize>,
        packed: &Array,
    ) -> Result<()> {
        let Face { start, run, stride, count } = face;
        assert!(part.end <= count.min(packed.count()));
        assert!(start + (count / run - 1) * stride + run <= grid.count());
        let numbers = [run, stride, part.start, part.end];
        let is_wide = numbers.iter().chain([&start]).all(|it| it.is_multiple_of(2));
        let kernel = match (way, is_wide) {
            (Way::Pack, false) => c"pack_face",
            (Way::Pack, true) => c"pack_face_wide",
            (Way::Unpack, false) => c"unpack_face",
            (Way::Unpack, true) => c"unpack_face_wide",
        };
        let [run, stride, first, end] = numbers.map(|it| it as u64 >> u8::from(is_wide));
        let threads = ((end - first) as usize).div_ceil(VALUES_PER_THREAD);
        let arguments = [grid.address(start), packed.address(0), run, stride, first, end];
        // SAFETY: These are its parameters, it stays within both arrays, and they wait for it
        // before they go.
        unsafe { self.module.launch(kernel, launch_of(threads), &arguments) }
    }

    /// Queues what [`super::cpu::stencil`] does.
    pub fn stencil(&self, shape: &Shape, values: &Array, sums: &Array) -> Result<()> {
        assert!(values.count() == shape.count() && sums.count() == shape.count());
        let ((start, indices), [x, y, z, _]) = (shape.interior(), shape.steps());
        let interior = [indices.map(|it| it.0), indices.map(|it| it.1), [x, y, z, shape.ghost]];
        let mut arguments = vec![values.address(start), sums.address(start)];
        arguments.extend(interior.as_flattened().iter().map(|&it| it as u64));
        let threads = interior[0].iter().product();
        // SAFETY: As in `shift`.
        unsafe { self.module.launch(c"stencil", launch_of(threads), &arguments) }
    }
}

fn launch_of(threads: usize) -> Grid {
    Grid { blocks: threads.div_ceil(THREADS) as u32, threads: THREADS as u32 }
}

#[test]
fn nvrtc_compiles_the_kernels_without_spills() {
    rankle_gpu::testing::assert_compiles(SOURCE);
    let compiler = rankle_gpu::testing::compiler(13);
    let log = compiler.compile(SOURCE, 90, &["--ptxas-options=-v"]).unwrap().log;
    assert_eq!(log.matches(" 0 bytes stack frame, 0 bytes spill stores").count(), 5, "{log}");
}
