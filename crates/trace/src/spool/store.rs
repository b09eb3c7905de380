//! Where spooled blocks go: into memory while there are few, and then into a temporary file.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::format::events::BlockEntry;
use crate::format::frame::{BlockName, Effort, Framer};
use crate::trace::{Block, Storage};

const MAX_MEMORY_BYTES: u64 = 64 << 20;

/// Holds the blocks of an import. Any number of threads can add to it.
#[derive(Default)]
pub struct Spool {
    offered_bytes: AtomicU64,
    /// It has no name, so it goes however the process ends.
    file: OnceLock<Option<Arc<File>>>,
    file_bytes: AtomicU64,
    error: OnceLock<io::Error>,
}

impl Spool {
    /// Why a block was lost, if one was.
    pub fn error(&self) -> Option<&io::Error> {
        self.error.get()
    }

    pub(crate) fn keep(&self, first_ticks: u64, payload: &[u8]) -> Block {
        if self.offered_bytes.fetch_add(payload.len() as u64, Relaxed) < MAX_MEMORY_BYTES {
            return Block::Loose(payload.to_vec());
        }
        let fail = |error| drop(self.error.set(error));
        let file = self.file.get_or_init(|| tempfile::tempfile().map(Arc::new).map_err(fail).ok());
        let name = BlockName { first_ticks, ..BlockName::default() };
        let stored = file.as_ref().and_then(|file| {
            let offset = self.append(file, name, payload).map_err(fail).ok()?;
            Some(Block::Stored(Storage::Open(file.clone()), BlockEntry { name, offset }))
        });
        stored.unwrap_or(Block::Lost)
    }

    fn append(&self, file: &File, name: BlockName, payload: &[u8]) -> io::Result<u64> {
        thread_local! {
            static FRAMER: RefCell<Option<Framer>> = const { RefCell::new(None) };
        }
        FRAMER.with_borrow_mut(|framer| {
            let framer = match framer {
                Some(framer) => framer,
                None => framer.insert(Framer::new()?),
            };
            framer.set_effort(Effort::Least)?;
            let frame = framer.frame(name, payload)?;
            let offset = self.file_bytes.fetch_add(frame.len() as u64, Relaxed);
            file.write_all_at(frame, offset).map(|()| offset)
        })
    }
}
