//! Why a workload stopped.

use rankle_mpi::MpiError;

/// Something that the user can put right.
#[derive(Debug, thiserror::Error)]
#[error("{what}")]
pub struct Problem {
    /// What happened, and where.
    pub what: String,
    /// What to do next.
    pub help: String,
}

impl Problem {
    /// What happened, and what to do next.
    pub fn new(what: impl ToString, help: impl ToString) -> Self {
        Self { what: what.to_string(), help: help.to_string() }
    }
}

impl From<rankle_checkpoint::Error> for Problem {
    fn from(error: rankle_checkpoint::Error) -> Self {
        Self::new(error.what(), error.help().unwrap_or("check the store's folder and options"))
    }
}

/// Why a workload stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// All ranks return the same one, so they can still end MPI together.
    #[error(transparent)]
    Shared(Problem),
    /// The other ranks may not know.
    #[error(transparent)]
    Mpi(#[from] MpiError),
}
