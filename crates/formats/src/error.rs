//! Why a trace cannot be read or written.

use std::fmt::Display;
use std::io;
use std::path::Path;

/// What happened, and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{what}")]
pub struct Error {
    /// What happened, and where.
    pub what: String,
    /// What to do next.
    pub help: String,
}

impl Error {
    /// An error with its remedy.
    pub fn new(what: impl Display, help: impl Display) -> Self {
        Self { what: what.to_string(), help: help.to_string() }
    }

    pub(crate) fn unreadable(path: &Path, error: &io::Error) -> Self {
        let help = "give a run folder, or another tool's trace or the folder around it";
        Self::new(format!("cannot read {}: {error}", path.display()), help)
    }

    pub(crate) fn no_scratch(error: &io::Error) -> Self {
        let folder = std::env::temp_dir();
        Self::new(
            format!(
                "cannot keep the temporary files of a large trace in {}: {error}",
                folder.display()
            ),
            "set TMPDIR to a folder with room for about a third of the unpacked trace",
        )
    }

    /// The error that was wrapped to pass through `std::io`, or else what `other` makes of it.
    pub(crate) fn within(error: io::Error, other: impl FnOnce(&io::Error) -> Self) -> Self {
        error.downcast().unwrap_or_else(|error| other(&error))
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
