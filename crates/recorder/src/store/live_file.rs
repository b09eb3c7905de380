//! The file that holds each stream's unfinished block, so that it outlives a killed process.
//!
//! On a local file system the slots are mapped, and the kernel has every call at once. Elsewhere a
//! store to a mapped page can stall for the network, or raise SIGBUS on a full disk, so there the
//! slots are ordinary memory that is copied out on every tick.

use std::fs::Metadata;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use memmap2::MmapOptions;
use rankle_mpi::settings;
use rankle_trace::format::live::{HEADER_BYTES, SLOT_BYTES, Slot};

use super::file::LimitedFile;

/// ext4, XFS, tmpfs and overlayfs: rewriting a block that exists needs no new space.
const SAFE_TO_MAP: [u64; 4] = [0xef53, 0x5846_5342, 0x0102_1994, 0x794c_7630];

pub struct LiveFile {
    file: LimitedFile,
    is_copied: bool,
    /// For each slot, its header and the length of its block as last copied.
    copied: Vec<(Vec<u8>, usize)>,
}

fn is_safe_to_map(file: &LimitedFile) -> bool {
    let mut facts = std::mem::MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: It only fills `facts`, for which zeros are valid too.
    let facts = unsafe {
        libc::fstatfs(file.file().as_raw_fd(), facts.as_mut_ptr());
        facts.assume_init()
    };
    SAFE_TO_MAP.contains(&(facts.f_type as u64))
}

impl LiveFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = LimitedFile::create(path)?;
        let is_copied =
            settings::get("RANKLE_TAIL").is_some_and(|it| it == "copied") || !is_safe_to_map(&file);
        Ok(Self { file, is_copied, copied: Vec::new() })
    }

    pub fn is_copied(&self) -> bool {
        self.is_copied
    }

    /// Whether `path` still leads to this file.
    pub fn is_at(&self, path: &Path) -> bool {
        let identity = |facts: io::Result<Metadata>| facts.map(|it| (it.dev(), it.ino())).ok();
        identity(path.metadata()) == identity(self.file.file().metadata())
    }

    /// A slot is never unmapped, since its thread may use it to the last.
    pub fn add_slot(&mut self) -> io::Result<&'static Slot> {
        let offset = (self.copied.len() * SLOT_BYTES) as u64;
        self.file.write_at(&vec![0; SLOT_BYTES], offset)?;
        let mut options = MmapOptions::new();
        options.len(SLOT_BYTES);
        let mapping = match self.is_copied {
            true => options.map_anon()?,
            // SAFETY: Only this process writes the file, and its blocks have just been allocated.
            false => unsafe { options.offset(offset).map_mut(self.file.file())? },
        };
        self.copied.push(Default::default());
        // SAFETY: A slot is atomics of this size, all zero at first, and the mapping is leaked.
        Ok(unsafe { &*Box::leak(Box::new(mapping)).as_mut_ptr().cast::<Slot>() })
    }

    /// The slot starts a new block.
    pub fn restart(&mut self, index: usize) {
        self.copied[index].1 = 0;
    }

    /// Brings the file up to date with a slot.
    pub fn copy(&mut self, index: usize, slot: &Slot) -> io::Result<()> {
        if !self.is_copied {
            return Ok(());
        }
        let (header, filled_bytes) = slot.copy_header();
        let (old_header, old_bytes) = &self.copied[index];
        if header != *old_header {
            let mut fresh = Vec::new();
            slot.copy_block(*old_bytes, filled_bytes, &mut fresh);
            // The header last, since it is what makes the new bytes count.
            self.file.write_at(&fresh, (index * SLOT_BYTES + HEADER_BYTES + old_bytes) as u64)?;
            self.file.write_at(&header, (index * SLOT_BYTES) as u64)?;
            self.copied[index] = (header, filled_bytes);
        }
        Ok(())
    }
}
