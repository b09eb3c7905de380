//! Single messages, by address, so that they may lie in a subarray or on a GPU.
//!
//! As in `communicator.rs`, what a workload calls is inlined, so that a recording names its line.

use std::ffi::{CStr, c_int};
use std::mem::transmute;

use crate::calls::Calls;
use crate::functions::Function;
use crate::library::out;
use crate::{Communicator, Handle, MpiError, loaded};

/// A committed datatype for a box in an array of doubles. Dropping it frees it.
pub struct Subarray {
    calls: &'static Calls,
    handle: Handle,
}

/// What lies at a message's address.
#[derive(Clone, Copy)]
pub enum Contents<'a> {
    /// So many in a row, fewer than 2³¹.
    Doubles(usize),
    /// The same for bytes.
    Bytes(usize),
    /// The array that holds this box.
    Part(&'a Subarray),
}

/// One side of a message.
#[derive(Clone, Copy)]
pub struct Transfer<'a> {
    /// Where its memory starts.
    pub address: usize,
    /// What lies there.
    pub contents: Contents<'a>,
    /// The other side's rank.
    pub peer: u32,
    /// Messages with one tag arrive in order.
    pub tag: u16,
}

impl Transfer<'_> {
    /// As the peer of a receive, it takes the message of whichever rank.
    pub const ANY_PEER: u32 = u32::MAX;
}

/// A message under way. Once it is done, waiting or testing again returns at once.
#[must_use = "MPI keeps the memory until this is done"]
pub struct Request(Handle);

#[doc(hidden)]
impl Communicator {
    /// The box of `part` values from `start` on, in an array of `whole`. The last index is fastest.
    ///
    /// # Panics
    /// If the box is empty or leaves the array, which MPI would answer by ending the job.
    pub fn subarray<const N: usize>(
        &self,
        whole: [usize; N],
        part: [usize; N],
        start: [usize; N],
    ) -> Result<Subarray, MpiError> {
        assert!((0..N).all(|at| part[at] > 0 && start[at] + part[at] <= whole[at]));
        let (calls, mut handle) = (self.calls, Handle::default());
        calls.check_running()?;
        let mut lists = [whole, part, start].map(|it| it.map(|n| c_int::try_from(n).unwrap()));
        let [whole, part, start] = lists.each_mut().map(out);
        let order = calls.mpi.abi.order_c as usize;
        let arguments = [N, whole, part, start, order, calls.double.0, out(&mut handle.0)];
        // SAFETY: MPI is running, and each list has N ints.
        unsafe {
            calls.call(Function::TypeCreateSubarray, arguments)?;
            calls.call(Function::TypeCommit, [out(&mut handle.0)])?;
        }
        Ok(Subarray { calls, handle })
    }

    /// Starts to send.
    ///
    /// # Safety
    /// MPI must be running and able to reach the memory, which is its own until the request is done.
    #[inline(always)]
    pub unsafe fn start_send(&self, transfer: Transfer) -> Result<Request, MpiError> {
        // SAFETY: The caller vouches for it.
        unsafe { self.start(Function::Isend, transfer) }
    }

    /// Starts a send that is done only once its receive has begun.
    ///
    /// # Safety
    /// As for [`Self::start_send`].
    pub unsafe fn start_synchronous_send(&self, transfer: Transfer) -> Result<Request, MpiError> {
        // SAFETY: The caller vouches for it.
        unsafe { self.start(Function::Issend, transfer) }
    }

    /// Starts to receive.
    ///
    /// # Safety
    /// As for [`Self::start_send`].
    #[inline(always)]
    pub unsafe fn start_receive(&self, transfer: Transfer) -> Result<Request, MpiError> {
        // SAFETY: The caller vouches for it.
        unsafe { self.start(Function::Irecv, transfer) }
    }

    #[inline(always)]
    unsafe fn start(&self, function: Function, transfer: Transfer) -> Result<Request, MpiError> {
        let Transfer { address, contents, peer, tag } = transfer;
        let (count, datatype) = match contents {
            Contents::Doubles(count) => (count, self.calls.double),
            Contents::Bytes(count) => (count, self.calls.mpi.byte),
            Contents::Part(subarray) => (1, subarray.handle),
        };
        let any_source = self.calls.mpi.abi.any_source as usize;
        let peer = if peer == Transfer::ANY_PEER { any_source } else { peer as usize };
        let (mut request, comm) = (Handle::default(), self.handle().0);
        let arguments = [address, count, datatype.0, peer, tag.into(), comm, out(&mut request.0)];
        // SAFETY: The caller vouches for the memory.
        unsafe { self.calls.call(function, arguments) }?;
        Ok(Request(request))
    }

    /// Returns when the message is done.
    ///
    /// # Safety
    /// MPI must be running.
    #[inline(always)]
    pub unsafe fn wait(&self, request: &mut Request) -> Result<(), MpiError> {
        let arguments = [out(&mut request.0.0), self.calls.mpi.abi.status_ignore];
        // SAFETY: The request is MPI's, or null.
        unsafe { self.calls.call(Function::Wait, arguments) }
    }

    /// Whether the message is done. Asking also lets MPI make progress.
    ///
    /// # Safety
    /// MPI must be running.
    #[inline(always)]
    pub unsafe fn test(&self, request: &mut Request) -> Result<bool, MpiError> {
        let mut is_done: c_int = 0;
        let arguments =
            [out(&mut request.0.0), out(&mut is_done), self.calls.mpi.abi.status_ignore];
        // SAFETY: The request is MPI's, or null.
        unsafe { self.calls.call(Function::Test, arguments) }?;
        Ok(is_done != 0)
    }

    /// Lets MPI move the messages that are under way.
    ///
    /// # Safety
    /// MPI must be running.
    pub unsafe fn make_progress(&self) -> Result<(), MpiError> {
        // An MPI that finds a message returns at once.
        const UNUSED_TAG: usize = 32767;
        let (abi, mut found) = (&self.calls.mpi.abi, 0 as c_int);
        let arguments = [
            abi.any_source as usize,
            UNUSED_TAG,
            self.handle().0,
            out(&mut found),
            abi.status_ignore,
        ];
        // SAFETY: It fills one int.
        unsafe { self.calls.call(Function::Iprobe, arguments) }
    }

    /// The library's name and version.
    pub fn library_version(&self) -> Option<String> {
        self.calls.mpi.version()
    }

    /// Whether the MPI says that it takes CUDA's device pointers. `None` if it has no way to say.
    pub fn supports_cuda(&self) -> Option<bool> {
        const MPIX_GPU_SUPPORT_CUDA: c_int = 0;
        self.calls.check_running().ok()?;
        let symbol = |name: &CStr| {
            loaded::global_symbol(name).or_else(|| Calls::library().ok()?.symbol(name))
        };
        if let Some(address) = symbol(c"MPIX_Query_cuda_support") {
            // SAFETY: That is its type in Open MPI and in MPICH, and MPI is running.
            return Some(unsafe { transmute::<usize, extern "C" fn() -> c_int>(address) }() == 1);
        }
        type Query = unsafe extern "C" fn(c_int, *mut c_int) -> c_int;
        let (address, mut answer) = (symbol(c"MPIX_GPU_query_support")?, 0);
        // SAFETY: That is its type in MPICH, and it writes one int.
        let code =
            unsafe { transmute::<usize, Query>(address)(MPIX_GPU_SUPPORT_CUDA, &mut answer) };
        (code == 0).then_some(answer != 0)
    }
}

impl Drop for Subarray {
    fn drop(&mut self) {
        if self.calls.check_running().is_ok() {
            // SAFETY: MPI is running, and messages under way keep their datatype.
            _ = unsafe { self.calls.call(Function::TypeFree, [out(&mut self.handle.0)]) };
        }
    }
}
