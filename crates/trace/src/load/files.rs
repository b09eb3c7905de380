//! Finds the blocks in a run folder's files. It holds one file open at a time.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::OpenError;
use crate::folder::RunFolder;
use crate::format::events::{self, BlockEntry, Contents};
use crate::format::frame::BlockName;
use crate::format::live::{HEADER_BYTES, SLOT_BYTES, SlotImage};
use crate::format::{DIGEST, MAX_RANKS, VERSION};
use crate::spool::Spool;
use crate::trace::{Block, Storage};

/// The most threads that a process may have recorded.
const MAX_STREAMS: u32 = 4096;

/// By rank, gathered from all files.
#[derive(Default)]
pub(crate) struct Found {
    pub blocks: BTreeMap<u32, Vec<(Storage, BlockEntry)>>,
    /// What a process that scales its recording has not finished.
    pub recent: BTreeMap<u32, Vec<(BlockName, Block)>>,
    pub slots: BTreeMap<u32, Vec<SlotImage>>,
    pub warnings: Vec<String>,
}

fn is_sane(name: BlockName) -> bool {
    name.rank < MAX_RANKS && name.stream & !DIGEST < MAX_STREAMS
}

impl Found {
    pub fn add(&mut self, storage: &Storage, blocks: Vec<BlockEntry>) {
        for entry in blocks.into_iter().filter(|entry| is_sane(entry.name)) {
            self.blocks.entry(entry.name.rank).or_default().push((storage.clone(), entry));
        }
    }

    pub fn in_folder(folder: &RunFolder, mut progress: impl FnMut(f64)) -> Result<Self, OpenError> {
        let path = folder.path();
        let claimed_version = folder.manifest().map(|manifest| manifest.version);
        let all_names = folder
            .file_names()
            .map_err(|error| OpenError::Unreadable { path: path.into(), error })?;
        if !all_names.iter().any(|name| RunFolder::is_own_name(name)) {
            return Err(OpenError::NotARun(path.into()));
        }
        let names = Vec::from_iter(all_names.iter().filter(|name| RunFolder::holds_events(name)));
        if names.is_empty() {
            if let Some(version) = claimed_version.filter(|&version| version > VERSION) {
                return Err(OpenError::TooNew(path.into(), version));
            }
            return Err(OpenError::NothingRecorded(path.into(), folder.cause_of_nothing()));
        }

        let (mut found, spool) = (Self::default(), Spool::default());
        // A running job moves blocks towards the events file, so that comes last.
        let mut bundled =
            Vec::from_iter(all_names.iter().filter_map(|it| RunFolder::live_rank(it)));
        bundled.retain(|&rank| folder.is_bundled() && !folder.events_path(rank).exists());
        bundled.into_iter().for_each(|rank| _ = found.add_unfinished(folder, rank, &spool));
        for (done, name) in names.iter().enumerate() {
            progress(done as f64 / names.len() as f64);
            let live = RunFolder::events_rank(name)
                .and_then(|it| found.add_unfinished(folder, it, &spool));
            let file = Arc::new(path.join(name));
            match File::open(&*file).and_then(|mut file| events::list_blocks(&mut file)) {
                Ok(Contents { version, blocks, damaged_at, .. }) => {
                    // Neither has a checksum, so where one names a known version, the other is damaged.
                    let versions = [version, claimed_version].into_iter().flatten();
                    if let Some(version) = versions.min().filter(|&version| version > VERSION) {
                        return Err(OpenError::TooNew(path.into(), version));
                    }
                    // A process that dies while writing leaves half a frame, and loses nothing.
                    let damaged_at = damaged_at.filter(|_| live.is_none());
                    if let Some(offset) = damaged_at.or((version != Some(VERSION)).then_some(0)) {
                        found.warnings.push(format!("{name} is cut or damaged at byte {offset}."));
                    }
                    found.add(&Storage::File(file), blocks);
                }
                Err(error) => found.warnings.push(format!("{name} cannot be read: {error}.")),
            }
        }
        Ok(found)
    }

    /// `None` if the rank has no live file.
    fn add_unfinished(&mut self, folder: &RunFolder, rank: u32, spool: &Spool) -> Option<()> {
        let bytes = fs::read(folder.live_path(rank)).ok();
        if let Some(blocks) = read_recent(&folder.recent_path(rank), spool) {
            self.recent.insert(rank, blocks);
        }
        let bytes = bytes?;
        let slots = bytes.chunks(SLOT_BYTES).take(MAX_STREAMS as usize).map(SlotImage::parse);
        self.slots.insert(rank, slots.collect());
        Some(())
    }
}

/// They are copied, since a running job replaces the file.
fn read_recent(path: &Path, spool: &Spool) -> Option<Vec<(BlockName, Block)>> {
    let mut file = io::Cursor::new(fs::read(path).ok()?);
    let entries = events::list_blocks(&mut file).ok()?.blocks;
    let blocks = entries.into_iter().filter(|entry| is_sane(entry.name)).filter_map(|entry| {
        let (name, payload) = events::read_block(&mut file, entry.offset)?;
        Some((name, spool.keep(name.first_ticks, &payload)))
    });
    Some(blocks.collect())
}

/// Whether a rank gives a sign of life after the one at these ticks. It gives four a second.
pub(super) fn lives_on(folder: &RunFolder, rank: u32, seen_ticks: u64) -> bool {
    let latest_ticks = || {
        let mut header = [0; HEADER_BYTES];
        File::open(folder.live_path(rank)).ok()?.read_exact(&mut header).ok()?;
        Some(SlotImage::parse(&header).progress?.ticks)
    };
    (0..12).any(|_| {
        let is_newer = latest_ticks().is_some_and(|ticks| ticks > seen_ticks);
        if !is_newer {
            std::thread::sleep(Duration::from_millis(50));
        }
        is_newer
    })
}
