//! What a call's name says about it.

/// The kinds of call that analyses treat apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum CallKind {
    /// Starts or ends MPI.
    Lifetime,
    /// No member of an intra-communicator leaves before all have entered.
    Barrier,
    /// The same, provided that it moves data: every member needs something from every other.
    AllToAll,
    /// MPI-IO.
    Io,
    /// Anything else.
    Other,
}

impl CallKind {
    /// The kind of the function with this C name.
    pub fn of(call: &str) -> Self {
        match call {
            "MPI_Init"
            | "MPI_Init_thread"
            | "MPI_Finalize"
            | "MPI_Session_init"
            | "MPI_Session_finalize" => Self::Lifetime,
            "MPI_Barrier" => Self::Barrier,
            "MPI_Allreduce" | "MPI_Allgather" | "MPI_Alltoall" | "MPI_Reduce_scatter_block" => {
                Self::AllToAll
            }
            _ if call.starts_with("MPI_File_") => Self::Io,
            _ => Self::Other,
        }
    }
}
