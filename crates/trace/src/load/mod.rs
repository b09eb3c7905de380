//! Opens a run: finds each process's blocks, reads its definitions, and joins the processes.

mod files;
mod gpu;
mod join;
mod process;
mod samples;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use crate::folder::{Cause, RunFolder};
use crate::format::{VERSION, events};
use crate::trace::Storage;
use crate::{Trace, scaled};
pub(crate) use files::Found;
use process::RawProcess;

/// Why a run gives nothing at all.
#[derive(Debug, thiserror::Error)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum OpenError {
    /// The folder cannot be listed.
    #[error("cannot read {}: {error}", path.display())]
    Unreadable {
        /// The folder.
        path: PathBuf,
        /// The system's reason.
        error: io::Error,
    },
    /// It holds nothing of Rankle's.
    #[error("{} is not a run folder", .0.display())]
    NotARun(PathBuf),
    /// No rank left a file.
    #[error("no MPI calls were recorded in {}", .0.display())]
    NothingRecorded(PathBuf, Option<Cause>),
    /// Ranks left files, but none can be read.
    #[error("every recording in {} is empty or damaged from its start", .0.display())]
    NothingIntact(PathBuf),
    /// A later Rankle wrote it.
    #[error("{} has format version {}, and this Rankle reads up to {VERSION}", .0.display(), .1)]
    TooNew(PathBuf, u32),
}

/// A process whose last sign of life is further from now, by its host's clock, has ended.
const LIFE_SPAN: Duration = Duration::from_secs(5);

impl Trace {
    /// Opens the run in `folder`, with each host's own clock and without source lines.
    /// `progress` hears the part done.
    pub fn open(folder: &RunFolder, progress: impl FnMut(f64)) -> Result<Self, OpenError> {
        let (mut trace, lively) = Self::assemble(Found::in_folder(folder, progress)?)
            .ok_or_else(|| OpenError::NothingIntact(folder.path().into()))?;
        let first = folder.first_job();
        trace.is_running = lively.is_some_and(|(rank, ticks)| files::lives_on(folder, rank, ticks));
        trace.is_boosted = first.boosted_path().exists();
        trace.topology_file = fs::read(first.topology_path()).ok();
        Ok(trace)
    }

    /// Opens one events file that is in memory.
    pub(crate) fn from_bytes(bytes: Arc<[u8]>) -> Option<Self> {
        let contents = events::list_blocks(&mut io::Cursor::new(&bytes)).ok()?;
        let mut found = Found::default();
        found.add(&Storage::Memory(bytes), contents.blocks);
        Some(Self::assemble(found)?.0)
    }

    /// Also gives the rank that was last seen alive, with its ticks then, if that was just now.
    fn assemble(found: Found) -> Option<(Self, Option<(u32, u64)>)> {
        const MAX_FILE_WARNINGS: usize = 3;
        let Found { blocks, mut recent, mut slots, mut warnings } = found;
        let (mut has_digests, mut latest) = (false, None);
        let processes = blocks.into_iter().filter_map(|(rank, blocks)| {
            let recent = recent.remove(&rank).unwrap_or_default();
            let process = RawProcess::read(rank, blocks, recent, slots.remove(&rank))?;
            has_digests |= process.has_digests;
            latest = latest.max(process.last_seen_alive().map(|(ns, ticks)| (ns, rank, ticks)));
            Some(process)
        });
        let mut trace = join::join(processes)?;
        trace.damaged |= !warnings.is_empty();
        if warnings.len() > MAX_FILE_WARNINGS {
            let more = warnings.split_off(MAX_FILE_WARNINGS - 1).len();
            warnings.push(format!("{more} more files are cut, damaged or unreadable."));
        }
        trace.warnings.splice(0..0, warnings);
        if has_digests || trace.has_pauses() {
            scaled::unfold(&mut trace);
        }
        let now_ns = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        let latest = latest.filter(|it| u128::from(it.0.abs_diff(now_ns)) < LIFE_SPAN.as_nanos());
        Some((trace, latest.map(|(_, rank, ticks)| (rank, ticks))))
    }
}
