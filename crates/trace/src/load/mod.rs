//! Opens a run: finds each process's blocks, reads its definitions, and joins the processes.

mod gpu;
mod join;
mod process;
mod samples;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Trace;
use crate::folder::{Cause, RunFolder};
use crate::format::events::{self, BlockEntry, Contents};
use crate::format::live::{SLOT_BYTES, SlotImage};
use crate::format::{MAX_RANKS, VERSION};
use crate::trace::Storage;
use process::RawProcess;

/// Why a run gives nothing at all.
#[derive(Debug, thiserror::Error)]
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

/// The most threads that a process may have recorded.
const MAX_STREAMS: u32 = 4096;

/// Blocks by rank, gathered from all files.
#[derive(Default)]
struct Found {
    blocks: BTreeMap<u32, Vec<(Storage, BlockEntry)>>,
    warnings: Vec<String>,
}

impl Found {
    fn add(&mut self, storage: &Storage, blocks: Vec<BlockEntry>) {
        for entry in blocks {
            if entry.name.rank < MAX_RANKS && entry.name.stream < MAX_STREAMS {
                self.blocks.entry(entry.name.rank).or_default().push((storage.clone(), entry));
            }
        }
    }
}

impl Trace {
    /// Opens the run in `folder`, with each host's own clock and without source lines.
    /// `progress` hears the part done.
    pub fn open(folder: &RunFolder, mut progress: impl FnMut(f64)) -> Result<Self, OpenError> {
        let path = folder.path();
        let claimed_version = folder.manifest().map(|manifest| manifest.version);
        let names =
            file_names(path).map_err(|error| OpenError::Unreadable { path: path.into(), error })?;
        if !names.iter().any(|name| RunFolder::is_own_name(name)) {
            return Err(OpenError::NotARun(path.into()));
        }
        let names: Vec<_> =
            names.iter().filter_map(|name| Some((name, RunFolder::events_rank(name)?))).collect();
        if names.is_empty() {
            if let Some(version) = claimed_version.filter(|&version| version > VERSION) {
                return Err(OpenError::TooNew(path.into(), version));
            }
            return Err(OpenError::NothingRecorded(path.into(), folder.cause_of_nothing()));
        }

        let mut found = Found::default();
        let mut slots_by_rank = BTreeMap::new();
        for (done, &(name, rank)) in names.iter().enumerate() {
            progress(done as f64 / names.len() as f64);
            // The live file first: a running job moves blocks from there to the events file.
            let live = read_live(&folder.live_path(rank)).map(|slots| (rank, slots));
            let file = Arc::new(path.join(name));
            match File::open(&*file).and_then(|mut file| events::list_blocks(&mut file)) {
                Ok(Contents { version, blocks, damaged_at }) => {
                    // Neither has a checksum, so where one names a known version, the other is damaged.
                    let versions = [version, claimed_version].into_iter().flatten();
                    if let Some(version) = versions.min().filter(|&version| version > VERSION) {
                        return Err(OpenError::TooNew(path.into(), version));
                    }
                    // A process that dies while writing leaves half a frame, and loses nothing.
                    let damaged_at = damaged_at.filter(|_| live.is_none());
                    if let Some(offset) = damaged_at.or((version != Some(VERSION)).then_some(0)) {
                        let warning = format!("{name} is cut or damaged at byte {offset}.");
                        found.warnings.push(warning);
                    }
                    found.add(&Storage::File(file), blocks);
                }
                Err(error) => found.warnings.push(format!("{name} cannot be read: {error}.")),
            }
            slots_by_rank.extend(live);
        }
        let mut trace = Self::assemble(found, slots_by_rank)
            .ok_or_else(|| OpenError::NothingIntact(path.into()))?;
        let first = folder.first_job();
        trace.is_boosted = first.boosted_path().exists();
        trace.topology_file = fs::read(first.topology_path()).ok();
        Ok(trace)
    }

    /// Opens one events file that is in memory.
    pub(crate) fn from_bytes(bytes: Arc<[u8]>) -> Option<Self> {
        let contents = events::list_blocks(&mut io::Cursor::new(&bytes)).ok()?;
        let mut found = Found::default();
        found.add(&Storage::Memory(bytes), contents.blocks);
        Self::assemble(found, BTreeMap::new())
    }

    fn assemble(found: Found, mut slots_by_rank: BTreeMap<u32, Vec<SlotImage>>) -> Option<Self> {
        const MAX_FILE_WARNINGS: usize = 3;
        let mut trace = join::join(found.blocks.into_iter().filter_map(|(rank, blocks)| {
            RawProcess::read(rank, blocks, slots_by_rank.remove(&rank))
        }))?;
        let mut warnings = found.warnings;
        trace.damaged |= !warnings.is_empty();
        if warnings.len() > MAX_FILE_WARNINGS {
            let more = warnings.split_off(MAX_FILE_WARNINGS - 1).len();
            warnings.push(format!("{more} more files are cut, damaged or unreadable."));
        }
        trace.warnings.splice(0..0, warnings);
        Some(trace)
    }
}

fn file_names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = fs::read_dir(folder)?.collect::<io::Result<Vec<_>>>()?;
    let names = entries.iter().filter_map(|entry| entry.file_name().into_string().ok());
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    Ok(names)
}

fn read_live(path: &Path) -> Option<Vec<SlotImage>> {
    let bytes = fs::read(path).ok()?;
    Some(bytes.chunks(SLOT_BYTES).take(MAX_STREAMS as usize).map(SlotImage::parse).collect())
}
