//! Saves files and folders as one version, with a region for each.

use std::collections::HashSet;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use serde::Serialize;

use super::names;
use crate::error::{Error, Result};
use crate::format::manifest::{Entry, EntryKind};
use crate::memory::Buffer;
use crate::options::Options;
use crate::region::Region;
use crate::store::{Saving, Store};

/// What [`save_files`] did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SavedFiles {
    /// The new version.
    pub version: u64,
    /// Its files, without folders and links.
    pub files: u64,
    /// Their size.
    pub size_bytes: u64,
    /// What the version added to the store.
    pub stored_bytes: u64,
    /// What was left out, or could not be built on.
    pub warnings: Vec<String>,
}

/// Saves each of `paths` under its own name, as the next version. It returns when that is durable.
pub fn save_files(
    store: impl AsRef<Path>,
    paths: &[PathBuf],
    options: &Options,
) -> Result<SavedFiles> {
    save_files_with_progress(store, paths, options, |_| {})
}

/// The same, and `progress` hears the part done before each file.
pub fn save_files_with_progress(
    store: impl AsRef<Path>,
    paths: &[PathBuf],
    options: &Options,
    mut progress: impl FnMut(f64),
) -> Result<SavedFiles> {
    let tops = name_tops(paths)?;
    let mut opened = Store::open(&store, &Options { is_quiet: true, ..options.clone() })?;
    let own = fs::metadata(&store).map_err(Error::io("read", store.as_ref()))?;
    if let Some(top) = tops.iter().find(|top| identity(&top.2) == identity(&own)) {
        return Err(Error::usage(format!("{} is the store itself", top.0.display())));
    }
    let mut saved = SavedFiles { version: opened.next_version()?, ..SavedFiles::default() };
    let entries = walk(tops, &own)?;
    let all_bytes: u64 = entries.iter().filter(|it| it.2.is_file()).map(|it| it.2.len()).sum();
    opened.save_with(saved.version, |saving| {
        entries.iter().try_for_each(|(path, name, metadata)| {
            progress(saved.size_bytes as f64 / all_bytes.max(1) as f64);
            add(saving, path, name, metadata, &mut saved)
        })
    })?;
    opened.wait()?;
    saved.stored_bytes = opened.statistics().stored_bytes;
    saved.warnings.extend(opened.notices().map(String::from));
    opened.close().map(|()| saved)
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// A path, the name that it is saved under, and what it is.
type Named = (PathBuf, PathBuf, Metadata);

/// These and all below them, but for the store.
fn walk(mut waiting: Vec<Named>, store: &Metadata) -> Result<Vec<Named>> {
    let mut found = Vec::new();
    while let Some((path, name, metadata)) = waiting.pop() {
        if identity(&metadata) == identity(store) {
            continue;
        }
        for child in metadata.is_dir().then(|| list(&path)).transpose()?.unwrap_or_default() {
            waiting.push((path.join(&child.0), name.join(&child.0), child.1));
        }
        found.push((path, name, metadata));
    }
    Ok(found)
}

/// Only here are links followed.
fn name_tops(paths: &[PathBuf]) -> Result<Vec<Named>> {
    let mut names = HashSet::new();
    let name_top = |path: &PathBuf| {
        let metadata = fs::metadata(path).map_err(Error::io("read", path))?;
        let real = path.canonicalize().map_err(Error::io("read", path))?;
        let name = path.file_name().or(real.file_name()).map(PathBuf::from);
        let Some(name) = name.filter(|_| metadata.is_file() || metadata.is_dir()) else {
            return Err(Error::usage(format!(
                "{} is not a file or a named folder",
                path.display()
            )));
        };
        if !names.insert(name.clone()) {
            return Err(Error::usage(format!("two of the paths are named {}", name.display()))
                .with_help("save the folder that holds them both"));
        }
        Ok((path.clone(), name, metadata))
    };
    if paths.is_empty() {
        return Err(Error::usage("there is nothing to save"));
    }
    paths.iter().map(name_top).collect()
}

fn list(folder: &Path) -> Result<Vec<(PathBuf, Metadata)>> {
    let child = |entry: fs::DirEntry| Ok((entry.file_name().into(), entry.metadata()?));
    let children = fs::read_dir(folder).and_then(|it| it.map(|entry| child(entry?)).collect());
    children.map_err(Error::io("list", folder))
}

fn add(
    saving: &mut Saving,
    path: &Path,
    name: &Path,
    metadata: &Metadata,
    saved: &mut SavedFiles,
) -> Result<()> {
    let budget_bytes = saving.budget_bytes();
    let mut add = |kind, bytes: &[u8]| {
        let modified = (metadata.mtime(), metadata.mtime_nsec() as u32);
        let entry = Entry { kind, mode: metadata.mode() & 0o777, modified };
        saving.add(&Region::new(&names::name_of(name), bytes), Some(entry))
    };
    if metadata.is_dir() {
        return add(EntryKind::Folder, &[]);
    }
    if metadata.is_symlink() {
        let target = fs::read_link(path).map_err(Error::io("read", path))?;
        return add(EntryKind::Link, target.as_os_str().as_bytes());
    }
    if !metadata.is_file() {
        saved
            .warnings
            .push(format!("{} is left out: it is not a file, folder or link", path.display()));
        return Ok(());
    }
    let mut file = File::open(path).map_err(Error::io("read", path))?;
    let changed = || {
        Error::usage(format!("{} changed while it was being saved", path.display()))
            .with_help("save once the program has finished writing it")
    };
    if metadata.len() <= budget_bytes / 2 {
        let mut content = Buffer::zeroed(metadata.len() as usize)?;
        match file.read_exact(&mut content) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => return Err(changed()),
            read => read.map_err(Error::io("read", path))?,
        }
        add(EntryKind::File, &content)?;
    } else {
        // SAFETY: A change of the file is noticed below, before anything is committed.
        add(EntryKind::File, &unsafe { Mmap::map(&file) }.map_err(Error::io("read", path))?)?;
    }
    let stamp = |it: &Metadata| (it.len(), it.mtime(), it.mtime_nsec());
    if stamp(&file.metadata().map_err(Error::io("read", path))?) != stamp(metadata) {
        return Err(changed());
    }
    saved.files += 1;
    saved.size_bytes += metadata.len();
    Ok(())
}
