//! The arguments of a call, read into one form.
//!
//! Nothing here may make one rank of a correct program decide otherwise than the rest. What is not
//! valid is left to the MPI, which knows how to refuse it.

use rankle_mpi::direct::Direct;
use rankle_topology::schedule::Collective;

use crate::data::{Buffer, Counts, Datatypes, Kernel};

/// A function that is carried out here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    pub collective: Collective,
    /// Whether it is `MPI_Reduce_scatter_block`.
    pub has_even_blocks: bool,
    pub has_large_counts: bool,
}

impl Entry {
    /// By the C name of the function without large counts.
    pub fn named(name: &str, has_large_counts: bool) -> Option<Self> {
        let name = name.strip_prefix("MPI_")?;
        let collective = match name {
            "Reduce_scatter" | "Reduce_scatter_block" => Collective::ReduceScatter,
            _ => rankle_topology::multilevel::BOOSTED
                .into_iter()
                .find(|it| format!("{it:?}") == name)?,
        };
        Some(Self { collective, has_even_blocks: name.ends_with("_block"), has_large_counts })
    }
}

/// One call's arguments, and this member's place.
pub struct Reader<'a> {
    pub direct: &'static Direct,
    pub types: &'a mut Datatypes,
    pub entry: Entry,
    /// The communicator is the last.
    pub words: &'a [usize],
    pub me: u32,
    pub size: u32,
}

/// The arguments of a reduction.
pub struct Reduced {
    pub input: Buffer<'static>,
    pub output: Buffer<'static>,
    pub kernel: Kernel,
}

/// Those of a collective in which each member has a block, and some hold the blocks of all.
pub struct Collected {
    pub own: Buffer<'static>,
    pub all: Option<Buffer<'static>>,
    pub is_in_place: bool,
}

/// All are unsafe because the words must be the program's arguments to this entry.
impl Reader<'_> {
    /// The root stands before the communicator.
    #[inline]
    pub fn root(&self) -> Option<u32> {
        Some(self.words[self.words.len() - 2] as u32).filter(|root| *root < self.size)
    }

    #[inline]
    fn is_in_place(&self, position: usize) -> bool {
        self.words[position] == self.direct.mpi.abi.in_place
    }

    #[inline]
    pub fn count(&self, position: usize) -> Option<usize> {
        let word = self.words[position];
        usize::try_from(if self.entry.has_large_counts {
            word as isize
        } else {
            word as i32 as isize
        })
        .ok()
    }

    pub unsafe fn counts(&self, position: usize) -> Option<Counts<'static>> {
        // SAFETY: Such an array has an element for each member.
        let counts = unsafe {
            Counts::at(self.words[position], self.size as usize, self.entry.has_large_counts)
        }?;
        (0..self.size as usize).all(|it| counts.get(it) >= 0).then_some(counts)
    }

    #[inline]
    unsafe fn typed(
        &mut self,
        address: usize,
        count: usize,
        type_position: usize,
        blocks: usize,
    ) -> Option<Buffer<'static>> {
        // SAFETY: The caller vouches for the handle.
        let datatype =
            unsafe { self.types.get(self.direct.mpi.handle(self.words[type_position])) }.ok()?;
        Some(Buffer { address, datatype, blocks, count, uneven: None })
    }

    /// An address, a count and a type, from a position on.
    #[inline]
    pub unsafe fn buffer(&mut self, position: usize, blocks: u32) -> Option<Buffer<'static>> {
        let count = self.count(position + 1)?;
        // SAFETY: The caller vouches for the arguments.
        let buffer =
            unsafe { self.typed(self.words[position], count, position + 2, blocks as usize) }?;
        self.is_usable(&buffer).then_some(buffer)
    }

    /// A null address is `MPI_BOTTOM`, which only a type with addresses of its own can use.
    #[inline]
    fn is_usable(&self, buffer: &Buffer) -> bool {
        let is_null = buffer.address == 0 && buffer.datatype.is_dense;
        buffer.block_bytes(0) == 0 || !(is_null || buffer.address == self.direct.mpi.abi.in_place)
    }

    /// An address, counts, displacements and a type.
    unsafe fn uneven_buffer(&mut self, position: usize) -> Option<Buffer<'static>> {
        let (size, is_wide) = (self.size as usize, self.entry.has_large_counts);
        // SAFETY: The caller vouches for the arguments.
        unsafe {
            let uneven = Some([
                self.counts(position + 1)?,
                Counts::at(self.words[position + 2], size, is_wide)?,
            ]);
            Some(Buffer { uneven, ..self.typed(self.words[position], 0, position + 3, size)? })
        }
    }

    /// The two counts are those of the input and the output, which is 0 where none is written.
    #[inline]
    pub unsafe fn reduced(&mut self, [count, output_count]: [usize; 2]) -> Option<Reduced> {
        let address = self.words[usize::from(self.is_in_place(0))];
        // SAFETY: The caller vouches for the arguments.
        let input = unsafe { self.typed(address, count, 3, 1) }?;
        let output = Buffer { address: self.words[1], count: output_count, ..input };
        let kernel = self.types.kernel(&input.datatype, self.direct.mpi.handle(self.words[4]))?;
        (self.is_usable(&input) && self.is_usable(&output)).then_some(Reduced {
            input,
            output,
            kernel,
        })
    }

    /// For the gathers and scatters. `holds_all` tells whether this member has the larger buffer.
    #[inline]
    pub unsafe fn collected(&mut self, holds_all: bool) -> Option<Collected> {
        use Collective::*;
        let is_uneven = matches!(self.entry.collective, Gatherv | Scatterv | Allgatherv);
        let (own_at, all_at) = match self.entry.collective.starts_at_root() {
            true => (3 + usize::from(is_uneven), 0),
            false => (0, 3),
        };
        // SAFETY: The caller vouches for the arguments, and only those that count are read.
        unsafe {
            let all = match (holds_all, is_uneven) {
                (false, _) => None,
                (true, false) => Some(self.buffer(all_at, self.size)?),
                (true, true) => Some(self.uneven_buffer(all_at)?),
            };
            match all.filter(|_| self.is_in_place(own_at)) {
                Some(it) => {
                    Some(Collected { own: it.only(self.me as usize), all, is_in_place: true })
                }
                None => Some(Collected { own: self.buffer(own_at, 1)?, all, is_in_place: false }),
            }
        }
    }

    /// What is sent, and what is received.
    pub unsafe fn exchanged(&mut self) -> Option<[Buffer<'static>; 2]> {
        // SAFETY: The caller vouches for the arguments.
        unsafe {
            let received = self.buffer(3, self.size)?;
            let sent = if self.is_in_place(0) { received } else { self.buffer(0, self.size)? };
            (sent.block_bytes(0) == received.block_bytes(0)).then_some([sent, received])
        }
    }
}
