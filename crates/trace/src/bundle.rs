//! Puts the many small files of a finished run into few, which parallel file systems prefer.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use crate::folder::{RunFolder, draft_of};
use crate::format::VERSION;
use crate::format::events::{self, BlockEntry, EventsWriter};

/// So few files stay as they are.
const FEW_FILES: usize = 4;
/// A larger file is not worth copying.
const MAX_FILE_BYTES: u64 = 64 << 20;
/// A bundle ends at this size, which bounds the room that bundling takes for a moment.
const BUNDLE_BYTES: u64 = 1 << 30;

impl RunFolder {
    /// Does nothing while any rank is unfinished, and leaves damaged files alone. A file is removed
    /// only once its blocks are safely in a bundle, and readers pass over blocks that are there twice.
    #[doc(hidden)]
    pub fn bundle(&self, mut progress: impl FnMut(f64)) -> io::Result<()> {
        let names = self.file_names()?;
        let mut ranks = Vec::from_iter(names.iter().filter_map(|name| Self::events_rank(name)));
        if ranks.len() <= FEW_FILES || names.iter().any(|name| Self::live_rank(name).is_some()) {
            return Ok(());
        }
        ranks.sort_unstable();
        let mut rest = &ranks[..];
        while let Some(&first) = rest.first() {
            let path = (first..)
                .map(|it| self.bundle_path(it))
                .find(|it| !it.exists())
                .unwrap_or_default();
            let draft = draft_of(&path);
            let tell = |left: usize| progress(1.0 - left as f64 / ranks.len() as f64);
            let written = self.write_bundle(&draft, &mut rest, tell).and_then(|taken| {
                // A link, unlike a renaming, fails where another process has been quicker.
                if !taken.is_empty() {
                    fs::hard_link(&draft, &path)?;
                    File::open(self.path())?.sync_all()?;
                }
                Ok(taken)
            });
            let _ = fs::remove_file(&draft);
            written?.iter().try_for_each(fs::remove_file)?;
        }
        Ok(())
    }

    /// Gives the files that it holds.
    fn write_bundle(
        &self,
        draft: &Path,
        ranks: &mut &[u32],
        mut tell: impl FnMut(usize),
    ) -> io::Result<Vec<PathBuf>> {
        let mut writer = EventsWriter::new(BufWriter::new(File::create_new(draft)?))?;
        let mut taken = Vec::new();
        while let [rank, later @ ..] = ranks
            && writer.written_bytes() < BUNDLE_BYTES
        {
            let path = self.events_path(*rank);
            *ranks = later;
            tell(later.len());
            if fs::metadata(&path)?.len() > MAX_FILE_BYTES {
                continue;
            }
            let bytes = fs::read(&path)?;
            if let Some(frames) = intact_frames(&bytes) {
                frames
                    .into_iter()
                    .try_for_each(|(entry, frame)| writer.copy_frame(entry.name, frame))?;
                taken.push(path);
            }
        }
        writer.finish()?.into_inner()?.sync_all()?;
        Ok(taken)
    }
}

fn intact_frames(file: &[u8]) -> Option<Vec<(BlockEntry, &[u8])>> {
    let contents = events::list_blocks(&mut io::Cursor::new(file)).ok()?;
    (contents.is_indexed && contents.version == Some(VERSION)).then_some(())?;
    let mut blocks = contents.blocks;
    blocks.sort_by_key(|entry| entry.offset);
    blocks.into_iter().map(|entry| Some((entry, events::frame_of(file, entry)?))).collect()
}
