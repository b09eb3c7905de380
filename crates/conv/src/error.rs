//! What can go wrong.

/// Why a convolution was refused, or failed.
#[derive(Debug, thiserror::Error)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum Error {
    /// The shape or an array is wrong. Nothing has been written.
    #[error("{what}; {help}")]
    Usage {
        /// What is wrong.
        what: String,
        /// What to do about it.
        help: String,
    },
    /// The GPU, its driver or its compiler failed.
    #[error(transparent)]
    Gpu(#[from] rankle_gpu::Error),
}

impl Error {
    pub(crate) fn usage(what: impl ToString, help: impl ToString) -> Self {
        Self::Usage { what: what.to_string(), help: help.to_string() }
    }
}

/// A result with this crate's error.
pub type Result<T> = std::result::Result<T, Error>;
