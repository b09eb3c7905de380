//! Restores a version as files.
//!
//! Everything is first written to a hidden folder inside the destination, and checked. No link is
//! ever followed, neither one in the version nor one that was there before.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT, utimensat};
use serde::Serialize;

use super::{Archive, names};
use crate::error::{Error, ErrorKind, Result};
use crate::format::manifest::{Entry, EntryKind};
use crate::format::name::SaveId;
use crate::restore::{History, Reader};
use crate::store::MOST_CHASES;

/// What [`Archive::restore`] did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Restored {
    /// The version.
    pub version: u64,
    /// Its files, without folders and links.
    pub files: u64,
    /// Their size.
    pub size_bytes: u64,
    /// How many of them took the place of something that was there.
    pub replaced: u64,
    /// The newer versions that were passed over, and why.
    pub warnings: Vec<String>,
}

/// Something that has been written to the hidden folder.
struct Staged {
    name: PathBuf,
    kind: EntryKind,
    entry: Option<Entry>,
}

impl Archive {
    /// Writes a version, or else the newest intact one, into `folder`.
    ///
    /// A program's regions become files of their names, in `rank-N` folders if it had several ranks.
    pub fn restore(&self, version: Option<u64>, folder: impl AsRef<Path>) -> Result<Restored> {
        let mut offered = self.offered()?;
        for _ in 0..MOST_CHASES {
            let restored = self.restore_one_of(&offered, version, folder.as_ref());
            // What looks like a loss may be a running program's pruning.
            let before = std::mem::replace(&mut offered, self.offered()?);
            if !restored.as_ref().is_err_and(Error::is_loss) || before == offered {
                return restored;
            }
        }
        Err(Error::new(ErrorKind::Busy, "the writer prunes each version before it can be read"))
    }

    fn restore_one_of(
        &self,
        offered: &BTreeSet<SaveId>,
        version: Option<u64>,
        folder: &Path,
    ) -> Result<Restored> {
        let wanted = offered.iter().rev().filter(|id| version.is_none_or(|it| it == id.version));
        let (mut losses, mut readers) = (Vec::new(), HashMap::new());
        for &id in wanted {
            let context = format!("version {} cannot be restored", id.version);
            // First, so that passing over many spoiled versions rebuilds none of them.
            let checked = (0..id.ranks).try_for_each(|rank| {
                let reader = readers.entry(rank).or_insert_with(|| Reader::new(&self.tiers, rank));
                reader.for_each_history(id, |it| it.check_blocks(&self.workers))
            });
            match checked
                .and_then(|()| self.restore_save(id, folder))
                .map_err(|error| error.within(context))
            {
                Ok(done) => {
                    let warnings = losses.iter().map(|it: &Error| it.what().to_owned()).collect();
                    return Ok(Restored { warnings, ..done });
                }
                Err(error) if error.is_loss() => losses.push(error),
                Err(error) => return Err(error),
            }
        }
        let store = self.tiers.shared.path.display();
        let error = losses.into_iter().next().unwrap_or_else(|| {
            let which = version.map_or("s".into(), |version| format!(" {version}"));
            Error::new(ErrorKind::Missing, format!("{store} has no version{which}"))
        });
        Err(error.with_help("`rankle checkpoint verify` lists the versions that are intact"))
    }

    fn restore_save(&self, id: SaveId, folder: &Path) -> Result<Restored> {
        fs::create_dir_all(folder).map_err(Error::io("create the folder", folder))?;
        let stage = tempfile::Builder::new().prefix(".rankle-restoring-").tempdir_in(folder);
        let stage = stage.map_err(Error::io("write in", folder))?;
        let mut done = Restored { version: id.version, ..Restored::default() };
        let (mut staged, mut links) = (Vec::new(), Vec::new());
        let (all_bytes, mut written_bytes) = (self.describe(id)?.1.size_bytes.unwrap_or(0), 0);
        let mut wrote = |size_bytes: usize| {
            written_bytes += size_bytes;
            (self.progress)(written_bytes as f64 / all_bytes.max(1) as f64);
        };
        for rank in 0..id.ranks {
            let within =
                PathBuf::from(if id.ranks > 1 { format!("rank-{rank}") } else { String::new() });
            Reader::new(&self.tiers, rank).for_each_history(id, |history| {
                let (record, entry) = (history.record(), history.record().entry);
                let name = match entry {
                    Some(_) => names::path_of(&record.name),
                    None => Some(names::file_name_of(&record.name)),
                };
                let stray =
                    || Error::damaged(format!("{:?} would lie outside the folder", record.name));
                let name = within.join(name.ok_or_else(stray)?);
                let (path, kind) =
                    (stage.path().join(&name), entry.map_or(EntryKind::File, |it| it.kind));
                let parent =
                    if kind == EntryKind::Folder { &path } else { path.parent().unwrap_or(&path) };
                fs::create_dir_all(parent).map_err(Error::io("create", &folder.join(&name)))?;
                match kind {
                    EntryKind::File => {
                        self.write_file(&history, &path, &folder.join(&name), &mut wrote)?;
                        (done.files, done.size_bytes) =
                            (done.files + 1, done.size_bytes + record.size_bytes);
                    }
                    EntryKind::Link => links.push((self.read_link(&history)?, path)),
                    EntryKind::Folder => {}
                }
                staged.push(Staged { name, kind, entry });
                Ok(())
            })?;
        }
        // Last of all, so that nothing is written through one.
        for (target, path) in links {
            symlink(target, &path).map_err(Error::io("create", &path))?;
        }
        staged.iter().try_for_each(|it| check_way(folder, it))?;
        for Staged { name, kind, entry } in &staged {
            let (from, to) = (stage.path().join(name), folder.join(name));
            done.replaced += u64::from(*kind != EntryKind::Folder && to.symlink_metadata().is_ok());
            move_in(&from, &to, *kind, entry.as_ref()).map_err(Error::io("write", &to))?;
        }
        // Innermost first: a folder's time changes with its content, and it may be read-only.
        for it in staged.iter().rev().filter(|it| it.kind == EntryKind::Folder) {
            // A folder that was there may belong to someone else.
            let _ = it.entry.map(|entry| set_attributes(&folder.join(&it.name), &entry));
        }
        Ok(done)
    }

    fn write_file(
        &self,
        history: &History,
        path: &Path,
        shown: &Path,
        mut wrote: impl FnMut(usize),
    ) -> Result<()> {
        let mut file = File::create_new(path).map_err(Error::io("create", shown))?;
        history.read(&self.workers, |_, bytes| {
            wrote(bytes.len());
            file.write_all(bytes).map_err(Error::io("write", shown))
        })?;
        // It is about to replace a file that a crash must not turn into an empty one.
        let replaces = shown.symlink_metadata().is_ok();
        if replaces { file.sync_data().map_err(Error::io("write", shown)) } else { Ok(()) }
    }

    fn read_link(&self, history: &History) -> Result<PathBuf> {
        let mut target = Vec::new();
        history.read(&self.workers, |_, bytes| {
            target.extend_from_slice(bytes);
            Ok(())
        })?;
        Ok(std::ffi::OsString::from_vec(target).into())
    }
}

/// Fails if what is already in the folder would lead elsewhere, or cannot be replaced.
fn check_way(folder: &Path, staged: &Staged) -> Result<()> {
    for step in staged.name.ancestors().filter(|step| !step.as_os_str().is_empty()) {
        let wants_folder = step != staged.name || staged.kind == EntryKind::Folder;
        let path = folder.join(step);
        if path.symlink_metadata().is_ok_and(|there| there.is_dir() != wants_folder) {
            let kind = if wants_folder { "a folder" } else { "a file" };
            let what =
                format!("{} is in the way of {kind}, so nothing was restored", path.display());
            return Err(
                Error::usage(what).with_help("move it away, or restore into another folder")
            );
        }
    }
    Ok(())
}

fn move_in(from: &Path, to: &Path, kind: EntryKind, entry: Option<&Entry>) -> io::Result<()> {
    if kind == EntryKind::Folder {
        return fs::create_dir_all(to);
    }
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    entry.map_or(Ok(()), |entry| set_attributes(from, entry))?;
    fs::rename(from, to)
}

fn set_attributes(path: &Path, entry: &Entry) -> io::Result<()> {
    if entry.kind != EntryKind::Link {
        fs::set_permissions(path, Permissions::from_mode(entry.mode & 0o777))?;
    }
    let times = Timestamps {
        last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
        last_modification: Timespec { tv_sec: entry.modified.0, tv_nsec: entry.modified.1.into() },
    };
    Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
}
