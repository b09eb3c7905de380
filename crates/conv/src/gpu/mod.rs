//! Convolution on an NVIDIA GPU. It allocates nothing there.

pub(crate) mod plan;

use std::sync::{Arc, Mutex, PoisonError};

use plan::Plan;
use rankle_gpu::{Buffer, Device, Grid, Module};

use crate::banks::{BANK_BYTES, elements_per_thread};
use crate::{ElementType, Error, Method, Result, Shape, Sizes};

/// With fewer blocks than this, a large card has idle processors.
const ENOUGH_BLOCKS: usize = 2048;

/// A convolution of one shape, ready to run on one device.
#[derive(Debug)]
pub struct Kernel {
    device: Device,
    module: Arc<Module>,
    plan: Plan,
    shape: Shape,
    sizes: Sizes,
    /// Across, down, and the groups of filters.
    tiles: [usize; 3],
    group_filters: usize,
    blocks: u32,
}

impl Kernel {
    /// Each thread takes the elements that the bank-width model picks. A kernel is
    /// compiled when it is first needed, and stays loaded.
    pub fn new(device: &Device, shape: &Shape, element: ElementType) -> Result<Self> {
        Self::with(device, shape, element, elements_per_thread(BANK_BYTES, element))
    }

    /// Each thread takes one element, whatever its size. This shows what the model gains.
    pub fn unmatched(device: &Device, shape: &Shape, element: ElementType) -> Result<Self> {
        Self::with(device, shape, element, 1)
    }

    fn with(
        device: &Device,
        shape: &Shape,
        element: ElementType,
        neighbours: usize,
    ) -> Result<Self> {
        let sizes = shape.sizes(element)?;
        let plan = Plan::new(shape, element, neighbours);
        let across = shape.output_width().div_ceil(plan.threads_across * neighbours);
        let down = shape.output_height().div_ceil(plan.tile_rows);
        let tiles = shape.batch * down * across;
        let group_filters = match plan.method {
            Method::SingleChannel => shape.filters.div_ceil(ENOUGH_BLOCKS.div_ceil(tiles)),
            Method::General => plan.block_filters,
        };
        let groups = shape.filters.div_ceil(group_filters);
        let blocks = i32::try_from(tiles * groups).map_err(|_| {
            Error::usage(
                format!("the output has {} tiles, which is too many for a GPU", tiles * groups),
                "convolve a part of the batch at a time",
            )
        })?;
        Ok(Self {
            device: device.clone(),
            module: module(device, plan)?,
            plan,
            shape: *shape,
            sizes,
            tiles: [across, down, groups],
            group_filters,
            blocks: blocks as u32,
        })
    }

    /// The kernel for one channel takes filters of up to 81 weights, and the general one the rest.
    pub fn method(&self) -> Method {
        self.plan.method
    }

    /// The neighbouring pixels of a row that each thread takes.
    pub fn elements_per_thread(&self) -> usize {
        self.plan.neighbours
    }

    /// Queues the convolution of three buffers of its device. `Device::wait` waits for it.
    pub fn queue(&self, input: &Buffer, weights: &Buffer, output: &mut Buffer) -> Result<()> {
        let buffers = [input, weights, output];
        self.sizes.check(buffers.map(|buffer| buffer.size_bytes() as usize))?;
        if buffers.iter().any(|buffer| *buffer.device() != self.device) {
            return Err(Error::usage("a buffer is on another GPU", "allocate all on the kernel's"));
        }
        // SAFETY: The buffers have the shape's sizes, and each waits for the device when dropped.
        unsafe { self.queue_at(buffers.map(Buffer::address)) }
    }

    /// The same for the addresses of the input, the weights and the output.
    ///
    /// # Safety
    /// Each must be aligned to its elements, and have the shape's size in the device's memory until
    /// the device has been waited for. The output must overlap neither of the others.
    pub unsafe fn queue_at(&self, addresses @ [input, _, output]: [u64; 3]) -> Result<()> {
        let Self { shape, plan, tiles: [across, down, groups], .. } = *self;
        let has_whole_words = |address: u64, width: usize, element_bytes: usize| {
            let is_aligned = (address as usize).is_multiple_of(plan.neighbours * element_bytes);
            usize::from(is_aligned && width.is_multiple_of(plan.neighbours))
        };
        let numbers = [
            shape.channels,
            shape.height,
            shape.width,
            shape.filters,
            shape.padding_height,
            shape.padding_width,
            shape.output_height(),
            shape.output_width(),
            across,
            down,
            groups,
            self.group_filters,
            has_whole_words(input, shape.width, plan.element.size_bytes()),
            has_whole_words(output, shape.output_width(), plan.element.output_size_bytes()),
        ];
        let arguments = [&addresses[..], &numbers.map(|number| number as u64)].concat();
        let grid = Grid { blocks: self.blocks, threads: plan.threads as u32 };
        // SAFETY: These are the members of `Arguments`, and the kernel stays within the arrays.
        Ok(unsafe { self.module.launch(c"convolve", grid, &arguments) }?)
    }
}

/// Modules are never unloaded: that would be undefined once the program has destroyed its context.
fn module(device: &Device, plan: Plan) -> Result<Arc<Module>> {
    struct Known {
        plan: Plan,
        source: &'static str,
        modules: Vec<(Device, Arc<Module>)>,
    }
    static KNOWN: Mutex<Vec<Known>> = Mutex::new(Vec::new());
    let mut all = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let index = all.iter().position(|known| known.plan == plan).unwrap_or_else(|| {
        all.push(Known { plan, source: plan.source().leak(), modules: Vec::new() });
        all.len() - 1
    });
    let Known { source, modules, .. } = &mut all[index];
    if let Some((_, module)) = modules.iter().find(|(owner, _)| owner == device) {
        return Ok(module.clone());
    }
    let module = Arc::new(device.load(source)?);
    modules.push((device.clone(), module.clone()));
    Ok(module)
}
