//! A buffer of the program's, and a view of its blocks as plain bytes.

use rankle_mpi::direct::Failure;

use super::{Datatype, Scratch, Stager};
use crate::node::Part;

/// An array of `int`, or of 64-bit counts or displacements.
#[derive(Clone, Copy, Debug)]
pub enum Counts<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

impl Counts<'_> {
    /// `None` if the address is null.
    ///
    /// # Safety
    /// Otherwise it must point to so many, which stay as they are.
    pub unsafe fn at(address: usize, length: usize, is_wide: bool) -> Option<Self> {
        // SAFETY: The caller vouches for the array.
        (address != 0).then(|| unsafe {
            match is_wide {
                true => Self::Wide(std::slice::from_raw_parts(address as _, length)),
                false => Self::Narrow(std::slice::from_raw_parts(address as _, length)),
            }
        })
    }

    #[inline]
    pub fn get(self, index: usize) -> isize {
        match self {
            Self::Narrow(counts) => counts[index] as isize,
            Self::Wide(counts) => counts[index] as isize,
        }
    }
}

/// Blocks of elements.
#[derive(Clone, Copy, Debug)]
pub struct Buffer<'a> {
    pub address: usize,
    pub datatype: Datatype,
    pub blocks: usize,
    /// Of each block, unless they are uneven.
    pub count: usize,
    /// Each block's count and displacement.
    pub uneven: Option<[Counts<'a>; 2]>,
}

impl Buffer<'_> {
    /// A block's address and count.
    #[inline]
    fn block(&self, index: usize) -> (usize, usize) {
        let (count, displacement) = match self.uneven {
            Some([counts, displacements]) => (counts.get(index) as usize, displacements.get(index)),
            None => (self.count, (index * self.count) as isize),
        };
        (self.address.wrapping_add_signed(displacement * self.datatype.extent_bytes), count)
    }

    #[inline]
    pub fn block_bytes(&self, index: usize) -> usize {
        self.block(index).1 * self.datatype.size_bytes
    }

    /// One of its blocks, as a buffer.
    pub fn only(&self, index: usize) -> Self {
        let (address, count) = self.block(index);
        Self { address, count, blocks: 1, uneven: None, ..*self }
    }

    /// Whether its bytes can be used where they are.
    #[inline]
    pub fn is_plain(&self, stager: &Stager) -> bool {
        self.datatype.is_dense && !stager.devices.hold(self.address)
    }
}

/// A buffer's blocks as bytes on the host: where they are, or in a copy.
pub struct View<'a> {
    buffer: &'a Buffer<'a>,
    /// With the offset of each block.
    copy: Option<Box<(Scratch, Vec<usize>, Stager)>>,
}

impl<'a> View<'a> {
    /// One whose content is undefined at first.
    #[inline]
    pub fn to_write(buffer: &'a Buffer<'a>, stager: &Stager) -> Self {
        #[cold]
        fn room_for(buffer: &Buffer, stager: &Stager) -> Box<(Scratch, Vec<usize>, Stager)> {
            let mut end = 0;
            let offsets =
                (0..buffer.blocks).map(|it| (end, end += buffer.block_bytes(it)).0).collect();
            Box::new((Scratch::new(end), offsets, *stager))
        }
        Self { buffer, copy: (!buffer.is_plain(stager)).then(|| room_for(buffer, stager)) }
    }

    /// # Safety
    /// The buffer must be valid.
    #[inline]
    pub unsafe fn to_read(buffer: &'a Buffer<'a>, stager: &Stager) -> Result<Self, Failure> {
        let view = Self::to_write(buffer, stager);
        // SAFETY: The caller vouches for the buffer.
        unsafe { view.transfer(true) }.map(|()| view)
    }

    #[inline]
    pub fn block(&self, index: usize) -> Part {
        let address = match self.copy.as_deref() {
            Some((scratch, offsets, _)) => scratch.part.address.wrapping_add(offsets[index]),
            None => self.buffer.block(index).0 as *mut u8,
        };
        Part { address, size_bytes: self.buffer.block_bytes(index) }
    }

    /// Makes the buffer hold what was written to all blocks.
    ///
    /// # Safety
    /// The buffer must be valid.
    #[inline]
    pub unsafe fn store(&self) -> Result<(), Failure> {
        // SAFETY: The caller vouches for the buffer.
        unsafe { self.transfer(false) }
    }

    #[inline]
    unsafe fn transfer(&self, packs: bool) -> Result<(), Failure> {
        let Some((_, _, stager)) = self.copy.as_deref() else { return Ok(()) };
        (0..self.buffer.blocks).filter(|&it| self.buffer.block_bytes(it) > 0).try_for_each(
            |index| {
                let (address, count) = self.buffer.block(index);
                // SAFETY: The caller vouches for the buffer, and the copy has room for each block.
                unsafe {
                    stager.copy(packs, address, count, &self.buffer.datatype, self.block(index))
                }
            },
        )
    }
}
