//! Writes an archive: each lane's events in turn, and then the definitions that they have used.

mod archive;
mod definitions;
mod events;
mod tables;

use std::fs;
use std::io;
use std::path::Path;

use rankle_trace::{Rank, Trace};

use crate::export::{Lane, Sites, Written, lanes};
use crate::{Error, Progress};
use archive::Archive;
use tables::Tables;

/// A lane that has been written.
struct Location {
    lane: Lane,
    events: u64,
    has_regions: bool,
}

/// Score-P's numbering, in which a rank's main thread has the rank's number.
fn location_number(lane: &Lane) -> u64 {
    u64::from(lane.number) << 32 | u64::from(lane.rank.0)
}

/// `path` is the anchor if it ends in `.otf2`, and otherwise the folder for `traces.otf2`.
pub(crate) fn write(trace: &Trace, path: &Path, progress: Progress) -> io::Result<Written> {
    let library = super::library()?;
    let is_anchor = path.extension().is_some_and(|it| it == "otf2") && !path.is_dir();
    let (folder, name) = match path.parent().zip(path.file_stem()).filter(|_| is_anchor) {
        Some((folder, name)) => (folder, name),
        None => (path, "traces".as_ref()),
    };
    let parts = [".otf2", ".def", ""].map(|ending| {
        let mut part = name.to_owned();
        part.push(ending);
        (format!("traces{ending}"), folder.join(part))
    });
    // The events are a folder, and replacing a folder could lose anything.
    if let Some((_, taken)) = parts.iter().find(|(_, path)| path.symlink_metadata().is_ok()) {
        let what = format!(
            "{} exists already, and an OTF2 archive is never written over",
            taken.display()
        );
        return Err(Error::new(what, "remove it, or give -o another name").into());
    }

    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    fs::create_dir_all(folder)?;
    let draft = tempfile::Builder::new().prefix(".rankle-").tempdir_in(folder)?;
    let archive = Archive::create(library, draft.path(), trace)?;
    let sites = Sites::new(trace);
    let (mut tables, mut locations) = (Tables::new(trace, &sites), Vec::new());
    for rank in (0..trace.processes().len() as u32).map(Rank) {
        progress(f64::from(rank.0) / trace.processes().len() as f64);
        let mut lanes = lanes(trace, rank);
        // A rank that was not recorded keeps its number.
        if lanes.is_empty() {
            lanes.push(Lane { rank, number: 0, thread: Default::default(), teammate: None });
        }
        for lane in lanes {
            locations.push(events::write(&archive, (trace, &sites), lane, &mut tables)?);
        }
    }
    definitions::write(&archive, trace, tables, &locations)?;
    archive.close()?;

    for (from, to) in parts.iter().rev() {
        fs::rename(draft.path().join(from), to)?;
    }
    Ok(Written { paths: parts.map(|(_, path)| path).into(), notes: Vec::new() })
}
