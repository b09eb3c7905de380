//! The MPI functions that Rankle's own code calls, and how one is called by its address.

use std::ffi::c_int;
use std::mem::transmute;

macro_rules! functions {
    ($($function:ident $name:literal,)* ; $($large:ident $large_name:literal,)*) => {
        /// A function of MPI. Those that end in `Large` exist from MPI 4 on.
        #[derive(Clone, Copy, Debug)]
        #[allow(missing_docs)]
        pub enum Function { $($function,)* $($large,)* }

        /// Each one's name, and whether an MPI may lack it.
        const NAMES: &[(&str, bool)] = &[$((concat!("MPI_", $name), false),)* $((concat!("MPI_", $large_name), true),)*];
    };
}

functions! {
    Abort "Abort",
    Allgather "Allgather",
    Allgatherv "Allgatherv",
    Allreduce "Allreduce",
    Alltoall "Alltoall",
    Barrier "Barrier",
    Bcast "Bcast",
    Cancel "Cancel",
    CartCreate "Cart_create",
    CommCallErrhandler "Comm_call_errhandler",
    CommCreateKeyval "Comm_create_keyval",
    CommDup "Comm_dup",
    CommFree "Comm_free",
    CommGetAttr "Comm_get_attr",
    CommSetAttr "Comm_set_attr",
    CommSetErrhandler "Comm_set_errhandler",
    CommSplit "Comm_split",
    CommSplitType "Comm_split_type",
    ErrorString "Error_string",
    Finalize "Finalize",
    Finalized "Finalized",
    Gather "Gather",
    InfoCreate "Info_create",
    InfoFree "Info_free",
    InfoSet "Info_set",
    InitThread "Init_thread",
    Initialized "Initialized",
    Iprobe "Iprobe",
    Irecv "Irecv",
    Isend "Isend",
    Issend "Issend",
    Pack "Pack",
    RecvInit "Recv_init",
    Reduce "Reduce",
    ReduceLocal "Reduce_local",
    ReduceScatterBlock "Reduce_scatter_block",
    RequestFree "Request_free",
    Scatter "Scatter",
    Sendrecv "Sendrecv",
    Start "Start",
    Test "Test",
    Testany "Testany",
    Testsome "Testsome",
    TypeCommit "Type_commit",
    TypeContiguous "Type_contiguous",
    TypeCreateStruct "Type_create_struct",
    TypeCreateSubarray "Type_create_subarray",
    TypeFree "Type_free",
    TypeGetContents "Type_get_contents",
    TypeGetEnvelope "Type_get_envelope",
    TypeGetExtent "Type_get_extent",
    TypeGetName "Type_get_name",
    Unpack "Unpack",
    Wait "Wait",
    Waitall "Waitall",
    Waitsome "Waitsome",
    WinAllocateShared "Win_allocate_shared",
    WinFree "Win_free",
    WinSharedQuery "Win_shared_query",
    ;
    SendrecvLarge "Sendrecv_c",
    TypeGetEnvelopeLarge "Type_get_envelope_c",
}

impl Function {
    pub(crate) fn name(self) -> &'static str {
        NAMES[self as usize].0
    }
}

/// Where each function is in one MPI.
#[derive(Clone)]
pub(crate) struct Addresses([usize; NAMES.len()]);

impl Addresses {
    /// `None` if `look_up` misses a function that every MPI has.
    pub fn find(look_up: impl Fn(&str) -> Option<usize>) -> Option<Self> {
        let found = NAMES.iter().map(|&(name, may_lack)| look_up(name).or(may_lack.then_some(0)));
        Some(Self(found.collect::<Option<Vec<_>>>()?.try_into().ok()?))
    }

    pub fn has(&self, function: Function) -> bool {
        self.0[function as usize] != 0
    }

    /// Gives MPI's error code.
    ///
    /// # Safety
    /// The MPI must have the function, and the arguments must be its own.
    #[inline(always)]
    pub unsafe fn call<const N: usize>(&self, function: Function, arguments: [usize; N]) -> c_int {
        type W = usize;
        type Short = unsafe extern "C" fn(W, W, W, W, W, W) -> c_int;
        type Long = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W) -> c_int;
        let [a, b, c, d, e, f, g, h, i, j, k, l] =
            std::array::from_fn(|at| *arguments.get(at).unwrap_or(&0));
        let address = self.0[function as usize];
        // SAFETY: Each parameter takes one word, and a callee does not notice extra ones.
        unsafe {
            match N {
                ..=6 => transmute::<usize, Short>(address)(a, b, c, d, e, f),
                _ => transmute::<usize, Long>(address)(a, b, c, d, e, f, g, h, i, j, k, l),
            }
        }
    }
}
