//! Writes a trace in another tool's format.

mod lanes;
mod messages;
mod output;
mod walk;

use std::path::{Path, PathBuf};

use rankle_trace::Trace;

pub(crate) use lanes::{Lane, hosts, lanes};
pub(crate) use messages::{Transfer, messages, transfers};
pub(crate) use output::Output;
pub(crate) use walk::{Edge, Sites, walk};

use crate::{Error, Progress, Table, otf2, paje, paraver, perfetto, table};

/// Text is gathered up to this size before it is written.
pub(crate) const TEXT_BYTES: usize = 256 << 10;

/// A format to write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// A folder with `traces.otf2`, or the anchor itself if the name ends in `.otf2`.
    Otf2,
    /// A `.prv` file, with its `.pcf` and `.row`.
    Paraver,
    /// One Pajé file.
    Paje,
    /// Perfetto's protobuf, or Chrome's JSON if the name ends in `.json`.
    Perfetto,
    /// One table as a CSV file.
    Csv(Table),
    /// One table as a Parquet file.
    Parquet(Table),
}

/// What an export has made.
#[derive(Debug, Default)]
pub struct Written {
    /// The files or folders, the main one first.
    pub paths: Vec<PathBuf>,
    /// What the format could not hold, as sentences.
    pub notes: Vec<String>,
}

/// Writes the trace. A file appears whole or not at all.
pub fn write(
    trace: &Trace,
    target: Target,
    path: &Path,
    progress: Progress,
) -> Result<Written, Error> {
    let written = match target {
        Target::Otf2 => otf2::write(trace, path, progress),
        Target::Perfetto => perfetto::write(trace, path, progress),
        Target::Paraver => paraver::write(trace, path, progress),
        Target::Paje => paje::write(trace, path, progress),
        Target::Csv(which) => table::write_csv(trace, which, path, progress),
        Target::Parquet(which) => table::write_parquet(trace, which, path, progress),
    };
    written.map_err(|error| {
        Error::within(error, |error| {
            let help = "give -o a path in a folder that you can write, with room for the file";
            Error::new(format!("cannot write {}: {error}", path.display()), help)
        })
    })
}
