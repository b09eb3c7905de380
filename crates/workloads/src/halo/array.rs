//! Doubles in any kind of memory.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::{Advice, MmapMut};
use rankle_gpu::{Buffer, Device, Pinned};

use super::{Memory, gpu};
use crate::Problem;

const HUGE_PAGE_BYTES: usize = 2 << 20;

pub enum Array {
    /// A mapping, and the bytes of it that are used.
    Host(MmapMut, Range<usize>),
    Pinned(Pinned),
    /// Device or managed memory.
    Card(Buffer),
}

impl Array {
    /// All but host memory needs the device.
    pub fn new(memory: Memory, count: usize, device: Option<&Device>) -> Result<Self, Problem> {
        let (size_bytes, device) = (count * 8, || device.expect("the plan has opened the GPU"));
        let array = match memory {
            Memory::Host => return Self::on_host(size_bytes),
            Memory::Pinned => device().allocate_pinned(size_bytes).map(Self::Pinned),
            Memory::Device => device().allocate(size_bytes as u64).map(Self::Card),
            Memory::Managed => device().allocate_managed(size_bytes as u64).map(Self::Card),
        };
        array.map_err(gpu::problem)
    }

    fn on_host(size_bytes: usize) -> Result<Self, Problem> {
        let map = MmapMut::map_anon(size_bytes + 2 * HUGE_PAGE_BYTES).map_err(|error| {
            let what = format!("cannot allocate {size_bytes} bytes: {error}");
            Problem::new(what, "give a smaller --size, or raise `ulimit -v`")
        })?;
        // A strided face touches every page of its grid. All methods get the same pages.
        _ = map.advise(Advice::HugePage);
        let start = map.as_ptr().addr().wrapping_neg() % HUGE_PAGE_BYTES;
        Ok(Self::Host(map, start..start + size_bytes))
    }

    pub fn count(&self) -> usize {
        match self {
            Self::Card(buffer) => buffer.size_bytes() as usize / 8,
            _ => self.values().len(),
        }
    }

    /// That of one of its values.
    pub fn address(&self, index: usize) -> u64 {
        let start = match self {
            Self::Host(map, used) => (map.as_ptr().addr() + used.start) as u64,
            Self::Pinned(pinned) => pinned.address(),
            Self::Card(buffer) => buffer.address(),
        };
        start + 8 * index as u64
    }

    /// # Panics
    /// If it is on the card.
    pub fn values(&self) -> &[f64] {
        match self {
            Self::Host(map, used) => cast_slice(&map[used.clone()]),
            Self::Pinned(pinned) => cast_slice(pinned),
            Self::Card(_) => unreachable!("the host reads the card's memory through a copy"),
        }
    }

    /// # Panics
    /// If it is on the card.
    pub fn values_mut(&mut self) -> &mut [f64] {
        match self {
            Self::Host(map, used) => cast_slice_mut(&mut map[used.clone()]),
            Self::Pinned(pinned) => cast_slice_mut(pinned),
            Self::Card(_) => unreachable!("the host writes the card's memory through a copy"),
        }
    }
}

/// An array that the host can fill and inspect, through a pinned copy if it is on the card.
pub struct Field {
    pub array: Array,
    copy: Option<(Array, Device)>,
}

impl Field {
    pub fn new(memory: Memory, count: usize, device: Option<&Device>) -> Result<Self, Problem> {
        let copy = match device.filter(|_| memory.is_on_card()) {
            Some(device) => {
                Some((Array::new(Memory::Pinned, count, Some(device))?, device.clone()))
            }
            None => None,
        };
        Ok(Self { array: Array::new(memory, count, device)?, copy })
    }

    pub fn write(&mut self, fill: impl FnOnce(&mut [f64])) -> rankle_gpu::Result<()> {
        let Some((copy, device)) = &mut self.copy else {
            fill(self.array.values_mut());
            return Ok(());
        };
        fill(copy.values_mut());
        device.upload(self.array.address(0), cast_slice(copy.values()))
    }

    pub fn read(&mut self) -> rankle_gpu::Result<&[f64]> {
        let Some((copy, device)) = &mut self.copy else { return Ok(self.array.values()) };
        device.download(cast_slice_mut(copy.values_mut()), self.array.address(0))?;
        Ok(copy.values())
    }
}
