//! Perfetto's protobuf, as far as it holds track events.

mod messages;
mod read;
mod sequence;
mod write;

use std::io;
use std::path::Path;

use rankle_trace::Trace;

pub(crate) use read::{is_it, read};

use crate::export::Written;
use crate::{Progress, chrome};

/// Writes Chrome's JSON if the name asks for it, which Perfetto opens too.
pub(crate) fn write(trace: &Trace, path: &Path, progress: Progress) -> io::Result<Written> {
    let name = path.to_string_lossy().to_lowercase();
    match [".json", ".json.gz", ".json.zst"].iter().any(|ending| name.ends_with(ending)) {
        true => chrome::write(trace, path, progress),
        false => write::write(trace, path, progress),
    }
}
