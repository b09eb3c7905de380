//! A rank's grid and buffers, and how a face gets between the grid and the buffer that MPI sees.
//!
//! | memory | method | on the way out |
//! |---|---|---|
//! | host | any | The processor packs each chunk. |
//! | pinned | any | A kernel packs each chunk. |
//! | on the card | packed | A kernel packs the face. |
//! | on the card | staged, pipelined | A kernel packs the face, and a stream copies each chunk. |

use std::ops::Range;

use rankle_gpu::{Event, Result, Stream};

use super::array::{Array, Field};
use super::clock::{Clock, Stage};
use super::gpu::{self, Gpu, Way};
use super::shape::{Face, Shape};
use super::truth::Truth;
use super::{Memory, Method, Settings, Staging, cpu, plan};
use crate::Problem;

/// A face on its way out or in.
#[derive(Clone, Copy)]
pub struct Parcel {
    pub face: Face,
    pub is_upwards: bool,
    pub chunks: usize,
    pub is_staged: bool,
}

impl Parcel {
    /// Chunks start at whole cache lines.
    pub fn part(&self, chunk: usize) -> Range<usize> {
        let count = self.face.count;
        let start = |chunk: usize| (count * chunk / self.chunks).next_multiple_of(8).min(count);
        start(chunk)..start(chunk + 1)
    }

    fn buffer(&self, way: Way) -> usize {
        2 * way as usize + usize::from(self.is_upwards)
    }
}

/// One for each way and direction.
pub const BUFFERS: usize = 4;

struct Card<'a> {
    gpu: &'a Gpu,
    /// Two, so that copies to the host and from it overlap.
    to_host: Stream,
    to_device: Stream,
    /// For each direction and chunk: it may be sent.
    events: [Vec<Event>; 2],
}

pub struct Block<'a> {
    // First, so that its streams are done before the memory goes.
    card: Option<Card<'a>>,
    pub shape: Shape,
    pub grid: Field,
    sums: Option<Field>,
    packed: Vec<Array>,
    staging: Vec<Array>,
}

impl<'a> Block<'a> {
    pub fn new(
        settings: &Settings,
        shape: Shape,
        memory: Memory,
        methods: &[Method],
        gpu: Option<&'a Gpu>,
    ) -> std::result::Result<Self, Problem> {
        let face_count = plan::largest_face(&shape);
        let chunks = plan::chunks(settings, memory, Method::Pipelined, face_count);
        let gpu = gpu.filter(|_| memory != Memory::Host);
        let device = gpu.map(|gpu| &gpu.device);
        let card = gpu.map(|gpu| {
            let events = || (0..chunks).map(|_| gpu.device.event()).collect::<Result<_>>();
            let (to_host, to_device) = (gpu.device.stream()?, gpu.device.stream()?);
            Ok(Card { gpu, to_host, to_device, events: [events()?, events()?] })
        });
        let field = || Field::new(memory, shape.count(), device);
        let buffers =
            |memory, count| (0..count).map(move |_| Array::new(memory, face_count, device));
        let staging =
            if settings.staging == Staging::Pinned { Memory::Pinned } else { Memory::Host };
        let stages = methods.iter().any(|it| it.is_staged(memory));
        Ok(Self {
            card: card.transpose().map_err(gpu::problem)?,
            shape,
            grid: field()?,
            sums: (settings.compute_sweeps > 0).then(field).transpose()?,
            packed: buffers(memory, BUFFERS).collect::<std::result::Result<_, _>>()?,
            staging: buffers(staging, if stages { BUFFERS } else { 0 })
                .collect::<std::result::Result<_, _>>()?,
        })
    }

    /// The buffer that MPI sends from, for packing, or receives into.
    pub fn message_buffer(&self, way: Way, parcel: Parcel) -> &Array {
        &(if parcel.is_staged { &self.staging } else { &self.packed })[parcel.buffer(way)]
    }

    /// Sets off what the GPU has to do before the face can be sent.
    pub fn start_sending(&mut self, parcel: Parcel, clock: &mut Clock) -> Result<()> {
        let Some(Card { gpu, to_host, events, .. }) = &self.card else { return Ok(()) };
        let (grid, packed) = (&self.grid.array, &self.packed[parcel.buffer(Way::Pack)]);
        let events = &events[usize::from(parcel.is_upwards)];
        let mut chunks = (0..parcel.chunks).map(|chunk| (parcel.part(chunk), &events[chunk]));
        if !parcel.is_staged {
            return clock.time(Stage::Pack, || {
                chunks.try_for_each(|(part, event)| {
                    gpu.shift(Way::Pack, grid, parcel.face, part, packed)?;
                    gpu.device.record(event)
                })
            });
        }
        // The card packs far faster than its bus copies, so only the copies come in chunks.
        clock.time(Stage::Pack, || {
            gpu.shift(Way::Pack, grid, parcel.face, 0..parcel.face.count, packed)?;
            gpu.device.wait()
        })?;
        let staging = self.message_buffer(Way::Pack, parcel);
        clock.time(Stage::ToHost, || {
            chunks.try_for_each(|(part, event)| {
                let (to, from) = (staging.address(part.start), packed.address(part.start));
                // SAFETY: The chunk is sent only after the event, and outlives the stream.
                unsafe { to_host.download(to, from, 8 * part.len()) }?;
                to_host.record(event)
            })
        })
    }

    /// Returns when a chunk can be sent.
    pub fn prepare(&mut self, parcel: Parcel, chunk: usize, clock: &mut Clock) -> Result<()> {
        let Some(card) = &self.card else {
            let (part, packed) = (parcel.part(chunk), &mut self.packed[parcel.buffer(Way::Pack)]);
            let (grid, packed) = (self.grid.array.values(), &mut packed.values_mut()[part.clone()]);
            clock.time(Stage::Pack, || cpu::pack(grid, parcel.face, part, packed));
            return Ok(());
        };
        let stage = if parcel.is_staged { Stage::ToHost } else { Stage::Pack };
        clock.time(stage, || card.events[usize::from(parcel.is_upwards)][chunk].wait())
    }

    /// Takes over a chunk that has arrived.
    pub fn accept(&mut self, parcel: Parcel, chunk: usize, clock: &mut Clock) -> Result<()> {
        let (part, packed) = (parcel.part(chunk), &self.packed[parcel.buffer(Way::Unpack)]);
        match &self.card {
            None => {
                let (grid, packed) = (self.grid.array.values_mut(), &packed.values()[part.clone()]);
                clock.time(Stage::Unpack, || cpu::unpack(grid, parcel.face, part, packed));
                Ok(())
            }
            Some(Card { to_device, .. }) if parcel.is_staged => {
                let from = self.message_buffer(Way::Unpack, parcel).address(part.start);
                // SAFETY: Nothing more is received there before `finish_receiving` has waited.
                clock.time(Stage::ToDevice, || unsafe {
                    to_device.upload(packed.address(part.start), from, 8 * part.len())
                })
            }
            Some(Card { gpu, .. }) => clock.time(Stage::Unpack, || {
                gpu.shift(Way::Unpack, &self.grid.array, parcel.face, part, packed)
            }),
        }
    }

    /// Returns when these faces, whose chunks have all been accepted, are in the grid.
    pub fn finish_receiving(
        &mut self,
        parcels: impl Iterator<Item = Parcel>,
        clock: &mut Clock,
    ) -> Result<()> {
        let mut parcels = parcels.peekable();
        let (Some(Card { gpu, to_device, .. }), Some(first)) = (&self.card, parcels.peek()) else {
            return Ok(());
        };
        if first.is_staged {
            clock.time(Stage::ToDevice, || to_device.wait())?;
        }
        clock.time(Stage::Unpack, || {
            for parcel in parcels.filter(|parcel| parcel.is_staged) {
                let (face, packed) = (parcel.face, &self.packed[parcel.buffer(Way::Unpack)]);
                gpu.shift(Way::Unpack, &self.grid.array, face, 0..face.count, packed)?;
            }
            gpu.device.wait()
        })
    }

    /// Sweeps the stencil over the grid, into a second one.
    pub fn compute(&mut self, sweeps: u32, clock: &mut Clock) -> Result<()> {
        let Some(Field { array: sums, .. }) = &mut self.sums else { return Ok(()) };
        let (shape, grid) = (&self.shape, &self.grid.array);
        clock.time(Stage::Compute, || {
            let Some(Card { gpu, .. }) = &self.card else {
                (0..sweeps).for_each(|_| cpu::stencil(shape, grid.values(), sums.values_mut()));
                return Ok(());
            };
            (0..sweeps).try_for_each(|_| gpu.stencil(shape, grid, sums))?;
            gpu.device.wait()
        })
    }

    /// The first thing that is wrong after an iteration.
    pub fn fault(&mut self, truth: &Truth) -> Result<Option<String>> {
        let (values, sums) = (self.grid.read()?, self.sums.as_mut().map(Field::read).transpose()?);
        let check_sums = |()| sums.map_or(Ok(()), |sums| truth.check_sums(values, sums));
        Ok(truth.check(values).and_then(check_sums).err())
    }

    /// Two of the packed buffers, for timing the kernels.
    pub fn spare_buffers(&self) -> [&Array; 2] {
        [&self.packed[0], &self.packed[1]]
    }
}
