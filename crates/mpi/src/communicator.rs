//! Moves bytes between ranks, apart from the program's own messages.
//!
//! What a workload calls is always inlined, down to the MPI function and with no closure on the
//! way, so that a recording names the workload's line and not one of these.

use std::ffi::c_int;
use std::fmt;

use crate::abi::{MAX_STATUS_BYTES, UNDEFINED};
use crate::calls::Calls;
use crate::functions::Function;
use crate::library::out;
use crate::{Handle, MpiError};

/// Counts are `int`s, so longer messages travel in pieces.
const PIECE_BYTES: usize = 1 << 30;

/// A private duplicate of a communicator, on which errors are returned.
///
/// Only [`Self::free`] releases it. Dropping does not, since freeing is collective and a rank may
/// drop alone. It may move between threads, but call it only where the program's level of thread
/// support allows MPI calls.
pub struct Communicator {
    pub(crate) calls: &'static Calls,
    handle: Handle,
    rank: u32,
    size: u32,
}

impl fmt::Debug for Communicator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Communicator(rank {} of {})", self.rank, self.size)
    }
}

impl Communicator {
    /// Duplicates the communicator with this Fortran handle. Collective.
    ///
    /// # Safety
    /// MPI may end the job if the handle is neither null nor that of a living communicator.
    pub unsafe fn from_fortran(handle: i32) -> Result<Self, MpiError> {
        let calls = Calls::of_process()?;
        calls.check_running()?;
        // SAFETY: MPI is running, and the caller vouches for the handle.
        unsafe {
            let parent = calls.comm_from_integer(handle).ok_or(MpiError::InvalidHandle(handle))?;
            Self::duplicate_of(calls, parent)
        }
    }

    /// Duplicates `MPI_COMM_WORLD` in a program that has started MPI itself. Collective.
    ///
    /// It calls only the library's own `PMPI_` functions, so that no tool sees it or what is made
    /// from it.
    pub fn of_world() -> Result<Self, MpiError> {
        let calls = Calls::unseen()?;
        calls.check_running()?;
        // SAFETY: MPI is running, and so its world exists.
        unsafe { Self::duplicate_of(calls, calls.mpi.comm_world) }
    }

    /// One with the ranks of the program's, but without its attributes, that no tool sees. Collective.
    ///
    /// # Safety
    /// MPI must be running, and `parent` a valid intra-communicator.
    #[doc(hidden)]
    pub unsafe fn unseen_like(parent: Handle) -> Result<Self, MpiError> {
        let (calls, mut handle) = (Calls::unseen()?, Handle::default());
        // SAFETY: The caller vouches for the parent, and MPI for the new one.
        let shape = unsafe {
            calls.call(Function::CommSplit, [parent.0, 0, 0, out(&mut handle.0)])?;
            calls.call(Function::CommSetErrhandler, [handle.0, calls.errors_return.0])?;
            calls.mpi.comm_shape(handle).ok_or(MpiError::NullCommunicator)?
        };
        Ok(Self { calls, handle, rank: shape.rank, size: shape.size })
    }

    /// Splits the program's communicator with this Fortran handle, in the order of its ranks, and
    /// gives the program a handle to own: the null one for no colour. Collective.
    ///
    /// # Safety
    /// As for [`Self::from_fortran`].
    #[doc(hidden)]
    pub unsafe fn split_fortran(handle: i32, colour: Option<u32>) -> Result<i32, MpiError> {
        let calls = Calls::of_process()?;
        calls.check_running()?;
        let (colour, mut part) = (colour.map_or(UNDEFINED, |it| it as i32), Handle::default());
        // SAFETY: MPI is running, and the caller vouches for the handle.
        unsafe {
            let parent = calls.comm_from_integer(handle).ok_or(MpiError::InvalidHandle(handle))?;
            if parent == calls.mpi.comm_null {
                return Err(MpiError::NullCommunicator);
            }
            calls.call(Function::CommSplit, [parent.0, colour as usize, 0, out(&mut part.0)])?;
            Ok(calls.comm_to_integer(part))
        }
    }

    /// # Safety
    /// MPI must be running, and `parent` valid or null.
    pub(crate) unsafe fn duplicate_of(
        calls: &'static Calls,
        parent: Handle,
    ) -> Result<Self, MpiError> {
        if parent == calls.mpi.comm_null {
            return Err(MpiError::NullCommunicator);
        }
        let mut handle = Handle::default();
        // SAFETY: The caller vouches for the parent, and MPI for its duplicate.
        unsafe {
            let shape = calls.mpi.comm_shape(parent).ok_or_else(|| MpiError::Failed {
                function: "MPI_Comm_size",
                reason: "the communicator is not valid".into(),
            })?;
            if shape.remote_size > 0 {
                return Err(MpiError::InterCommunicator);
            }
            calls.call(Function::CommDup, [parent.0, out(&mut handle.0)])?;
            calls.call(Function::CommSetErrhandler, [handle.0, calls.errors_return.0])?;
            Ok(Self { calls, handle, rank: shape.rank, size: shape.size })
        }
    }

    /// This process's rank.
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Its handle, which lives until [`Self::free`].
    #[doc(hidden)]
    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// Fails before `MPI_Init` and after `MPI_Finalize`.
    #[doc(hidden)]
    pub fn check_running(&self) -> Result<(), MpiError> {
        self.calls.check_running()
    }

    /// The ranks that can share memory with this one, in the same order. Collective.
    #[doc(hidden)]
    pub fn of_node(&self) -> Result<Self, MpiError> {
        let (calls, mut handle) = (self.calls, Handle::default());
        calls.check_running()?;
        let arguments =
            [self.handle.0, calls.comm_type_shared, 0, calls.info_null.0, out(&mut handle.0)];
        // SAFETY: MPI is running, and vouches for the new handle. The error handler is inherited.
        let shape = unsafe {
            calls.call(Function::CommSplitType, arguments)?;
            calls.mpi.comm_shape(handle).ok_or(MpiError::NullCommunicator)?
        };
        Ok(Self { calls, handle, rank: shape.rank, size: shape.size })
    }

    /// Another one with the same ranks. Collective.
    #[doc(hidden)]
    pub fn duplicate(&self) -> Result<Self, MpiError> {
        self.calls.check_running()?;
        // SAFETY: MPI is running, and the handle lives as long as `self`.
        unsafe { Self::duplicate_of(self.calls, self.handle) }
    }

    /// The same ranks in the same order, as a grid with open edges. The second coordinate varies
    /// fastest. Collective.
    ///
    /// # Panics
    /// If the grid has another number of ranks.
    #[inline(always)]
    #[doc(hidden)]
    pub fn cartesian(&self, shape: [u32; 2]) -> Result<Self, MpiError> {
        assert_eq!(shape[0].checked_mul(shape[1]), Some(self.size));
        self.calls.check_running()?;
        let (mut shape, mut periodic) = (shape.map(|it| it as c_int), [0 as c_int; 2]);
        let (mut handle, reorder) = (Handle::default(), 0);
        let arguments =
            [self.handle.0, 2, out(&mut shape), out(&mut periodic), reorder, out(&mut handle.0)];
        // SAFETY: MPI is running, and both arrays have two ints. The error handler is inherited.
        unsafe { self.calls.call(Function::CartCreate, arguments) }?;
        Ok(Self { handle, ..*self })
    }

    /// The sums of all ranks' values. Collective.
    #[inline(always)]
    #[doc(hidden)]
    pub fn sum<const N: usize>(&self, mut mine: [f64; N]) -> Result<[f64; N], MpiError> {
        self.calls.check_running()?;
        let (mut sums, double, sum) = ([0.0; N], self.calls.double.0, self.calls.sum.0);
        let arguments = [out(&mut mine), out(&mut sums), N, double, sum, self.handle.0];
        // SAFETY: MPI is running, and both arrays have that many doubles.
        unsafe { self.calls.call(Function::Allreduce, arguments) }?;
        Ok(sums)
    }

    /// Releases it. Collective. After `MPI_Finalize` there is nothing left to do.
    #[inline(always)]
    #[doc(hidden)]
    pub fn free(mut self) -> Result<(), MpiError> {
        match self.calls.check_running() {
            // SAFETY: MPI is running, and the handle is not used again.
            Ok(()) => unsafe { self.calls.call(Function::CommFree, [out(&mut self.handle.0)]) },
            Err(MpiError::Finalized) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Ends the job with this exit status.
    #[doc(hidden)]
    pub fn abort(&self, status: u8) -> ! {
        if self.calls.check_running().is_ok() {
            // SAFETY: MPI is running, and these are the function's arguments.
            let _ = unsafe { self.calls.call(Function::Abort, [self.handle.0, status.into()]) };
        }
        std::process::exit(status.into())
    }

    fn all_lengths(&self, mine: &[u8]) -> Result<Vec<usize>, MpiError> {
        self.calls.check_running()?;
        let (mut length, mut lengths) = (mine.len(), vec![0_usize; self.size as usize]);
        let (word, byte) = (size_of::<usize>(), self.calls.mpi.byte.0);
        let all = lengths.as_mut_ptr() as usize;
        let arguments = [out(&mut length), word, byte, all, word, byte, self.handle.0];
        // SAFETY: There is room for one word from each rank.
        unsafe { self.calls.call(Function::Allgather, arguments) }?;
        Ok(lengths)
    }

    /// Every rank's bytes, by rank. Collective; the lengths may differ.
    #[doc(hidden)]
    pub fn all_gather(&self, mine: &[u8]) -> Result<Vec<Vec<u8>>, MpiError> {
        let lengths = self.all_lengths(mine)?;
        let total_bytes: usize = lengths.iter().sum();
        if total_bytes == 0 || total_bytes > PIECE_BYTES {
            let sends: Vec<_> = (0..self.size).map(|rank| (rank, mine)).collect();
            return self.receive_from_each(&sends, &lengths);
        }
        let counts: Vec<c_int> = lengths.iter().map(|&length| length as c_int).collect();
        let starts =
            counts.iter().scan(0, |next, count| Some(std::mem::replace(next, *next + count)));
        let starts: Vec<c_int> = starts.collect();
        let mut all = vec![0_u8; total_bytes];
        // An empty slice has the address 1, which Open MPI takes for MPI_IN_PLACE.
        let source = if mine.is_empty() { &[0][..] } else { mine }.as_ptr() as usize;
        let (target, byte) = (all.as_mut_ptr() as usize, self.calls.mpi.byte.0);
        let (counts_at, starts_at) = (counts.as_ptr() as usize, starts.as_ptr() as usize);
        let arguments =
            [source, mine.len(), byte, target, counts_at, starts_at, byte, self.handle.0];
        // SAFETY: The counts are the lengths that the ranks announced, and `all` holds their sum.
        unsafe { self.calls.call(Function::Allgatherv, arguments) }?;
        let parts = starts.iter().zip(lengths);
        Ok(parts.map(|(&start, length)| all[start as usize..][..length].to_vec()).collect())
    }

    /// Every rank's bytes at `root`, and an empty list elsewhere. Collective.
    #[doc(hidden)]
    pub fn gather(&self, root: u32, mine: &[u8]) -> Result<Vec<Vec<u8>>, MpiError> {
        let lengths = self.all_lengths(mine)?;
        self.receive_from_each(&[(root, mine)], if self.rank == root { &lengths } else { &[] })
    }

    /// Sends these ranks their bytes, one letter each at most. It gives those for this rank that are
    /// not empty, with their senders and in the order of those. Collective.
    #[doc(hidden)]
    pub fn deliver(&self, letters: &[(u32, Vec<u8>)]) -> Result<Vec<(u32, Vec<u8>)>, MpiError> {
        self.calls.check_running()?;
        let [mut sent, mut lengths] = [(); 2].map(|()| vec![0_usize; self.size as usize]);
        letters.iter().for_each(|(rank, bytes)| sent[*rank as usize] = bytes.len());
        let (word, byte) = (size_of::<usize>(), self.calls.mpi.byte.0);
        let arguments =
            [out(&mut sent[..]), word, byte, out(&mut lengths[..]), word, byte, self.handle.0];
        // SAFETY: Both have a word for each rank.
        unsafe { self.calls.call(Function::Alltoall, arguments) }?;
        let sends = Vec::from_iter(letters.iter().map(|(rank, bytes)| (*rank, &bytes[..])));
        let all = (0..).zip(self.receive_from_each(&sends, &lengths)?);
        Ok(all.filter(|it| !it.1.is_empty()).collect())
    }

    fn receive_from_each(
        &self,
        sends: &[(u32, &[u8])],
        lengths: &[usize],
    ) -> Result<Vec<Vec<u8>>, MpiError> {
        let mut parts: Vec<_> = lengths.iter().map(|&length| vec![0; length]).collect();
        let mut receives: Vec<_> = (0..).zip(parts.iter_mut().map(Vec::as_mut_slice)).collect();
        self.exchange(sends, &mut receives)?;
        Ok(parts)
    }

    /// Sends to and receives from these ranks, and returns when all is done. Both sides must know
    /// each size. Between two ranks, messages match in the order given. Empty ones are not sent.
    #[inline(always)]
    #[doc(hidden)]
    pub fn exchange(
        &self,
        sends: &[(u32, &[u8])],
        receives: &mut [(u32, &mut [u8])],
    ) -> Result<(), MpiError> {
        self.exchange_around(sends, receives, || {})
    }

    /// The same, with something done between starting the messages and waiting for them. A panic
    /// in that ends the job, since MPI would keep the memory.
    #[inline(always)]
    #[doc(hidden)]
    pub fn exchange_around(
        &self,
        sends: &[(u32, &[u8])],
        receives: &mut [(u32, &mut [u8])],
        meanwhile: impl FnOnce(),
    ) -> Result<(), MpiError> {
        let (calls, mpi) = (self.calls, &self.calls.mpi);
        let pieces = self.pieces(sends, receives)?;
        let mut requests = vec![0_usize; pieces.len()];
        let mut statuses = vec![[0_u64; MAX_STATUS_BYTES / 8]; pieces.len()];
        let (requests, statuses) = (requests.as_mut_ptr() as usize, statuses.as_mut_ptr() as usize);
        // SAFETY: MPI is running, the pieces lie in slices that are borrowed until the end, and
        // each piece has a request and a status.
        unsafe {
            for (index, piece) in pieces.iter().enumerate() {
                let Piece { is_receive, peer, address, size_bytes } = *piece;
                let function = if is_receive { Function::Irecv } else { Function::Isend };
                let (peer, tag, comm) = (peer as usize, 0, self.handle.0);
                let request = requests + index * mpi.abi.handle_bytes;
                let arguments = [address, size_bytes, mpi.byte.0, peer, tag, comm, request];
                if let Err(error) = calls.call(function, arguments) {
                    self.abandon(&pieces[..index], requests);
                    return Err(error);
                }
            }
            if std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile)).is_err() {
                self.abort(1);
            }
            if let Err(error) = calls.call(Function::Waitall, [pieces.len(), requests, statuses]) {
                self.abandon(&pieces, requests);
                return Err(error);
            }
            self.check_sizes(&pieces, statuses)
        }
    }

    /// The messages of an exchange, receives first, if it can start.
    fn pieces(
        &self,
        sends: &[(u32, &[u8])],
        receives: &mut [(u32, &mut [u8])],
    ) -> Result<Vec<Piece>, MpiError> {
        self.calls.check_running()?;
        let mut peers = sends.iter().map(|it| it.0).chain(receives.iter().map(|it| it.0));
        if let Some(rank) = peers.find(|&rank| rank >= self.size) {
            return Err(MpiError::NoSuchRank { rank, size: self.size });
        }
        let mut pieces = Vec::new();
        for (peer, bytes) in receives {
            pieces.extend(bytes.chunks_mut(PIECE_BYTES).map(|piece| Piece {
                is_receive: true,
                peer: *peer,
                address: piece.as_mut_ptr() as usize,
                size_bytes: piece.len(),
            }));
        }
        for (peer, bytes) in sends {
            pieces.extend(bytes.chunks(PIECE_BYTES).map(|piece| Piece {
                is_receive: false,
                peer: *peer,
                address: piece.as_ptr() as usize,
                size_bytes: piece.len(),
            }));
        }
        Ok(pieces)
    }

    /// Ends what was started: MPI must not touch the memory once the caller has it back.
    ///
    /// # Safety
    /// `requests` must point to the request of each piece.
    #[cold]
    unsafe fn abandon(&self, started: &[Piece], requests: usize) {
        let (calls, mpi) = (self.calls, &self.calls.mpi);
        for (index, piece) in started.iter().enumerate() {
            let request = requests + index * mpi.abi.handle_bytes;
            // SAFETY: The caller vouches for the requests.
            unsafe {
                if piece.is_receive && mpi.handle_at(requests, index) != mpi.request_null {
                    let _ = calls.call(Function::Cancel, [request]);
                }
                let _ = calls.call(Function::Wait, [request, mpi.abi.status_ignore]);
            }
        }
    }

    /// # Safety
    /// `statuses` must point to the filled status of each piece.
    unsafe fn check_sizes(&self, pieces: &[Piece], statuses: usize) -> Result<(), MpiError> {
        let mpi = &self.calls.mpi;
        for (index, piece) in pieces.iter().enumerate().filter(|(_, it)| it.is_receive) {
            // SAFETY: The caller vouches for the statuses.
            let size_bytes = unsafe { mpi.status_bytes(statuses + index * mpi.abi.status_bytes) };
            let (rank, expected_bytes) = (piece.peer, piece.size_bytes as u64);
            if size_bytes != expected_bytes {
                return Err(MpiError::ShortMessage { rank, size_bytes, expected_bytes });
            }
        }
        Ok(())
    }
}

/// One message.
struct Piece {
    is_receive: bool,
    peer: u32,
    address: usize,
    size_bytes: usize,
}
