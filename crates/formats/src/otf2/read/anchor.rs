//! The anchor file, and the files that belong to it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::Error;
use crate::input::{Input, text};
use crate::otf2::binding::constants::*;

const PACKINGS: [&str; 3] = ["", ".gz", ".zst"];

/// Whether it is an anchor.
pub(crate) fn is_it(input: &Input) -> bool {
    matches!(input.head(), [3, 0x42 | 0x23, b'O', b'T', b'F', b'2', 0, ..])
}

/// The anchor, if the path is another part of an archive: its definitions, its folder of events or
/// a file in that.
pub(crate) fn anchor_of(path: &Path) -> Option<PathBuf> {
    let is_part = |path: &Path| path.extension().is_some_and(|it| it == "evt" || it == "def");
    let stems = match path.is_dir() {
        true if files_in(path).any(|file| is_part(&file)) => vec![path.canonicalize().ok()?],
        false if is_part(path) => {
            vec![path.with_extension(""), path.canonicalize().ok()?.parent()?.into()]
        }
        _ => return None,
    };
    stems.iter().map(|stem| with_ending(stem, ".otf2")).find(|anchor| anchor.is_file())
}

/// The other files of an anchor's archive.
pub(crate) fn parts_of(anchor: &Path) -> Vec<PathBuf> {
    find_stem(anchor)
        .map_or(Vec::new(), |stem| files_in(&stem).chain(definitions_of(&stem)).collect())
}

/// An archive whose files are named and stored as libotf2 needs them.
pub(super) struct Anchor {
    /// The anchor's path without its `.otf2`.
    stem: PathBuf,
    /// The same as the user knows it, without the folder.
    pub name: String,
    pub event_chunk_bytes: u64,
    pub definition_chunk_bytes: u64,
    pub creator: String,
    pub description: String,
    _staged: Option<TempDir>,
}

fn with_ending(stem: &Path, ending: &str) -> PathBuf {
    let mut path = stem.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

/// The library reads past the end of a cut anchor, so it is parsed here first.
struct Fields<'a> {
    rest: &'a [u8],
    is_big_endian: bool,
}

impl<'a> Fields<'a> {
    fn number(&mut self, size_bytes: usize) -> Option<u64> {
        let bytes = self.rest.split_off(..size_bytes)?.iter();
        let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        Some(if self.is_big_endian { bytes.fold(0, push) } else { bytes.rfold(0, push) })
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let string = self.rest.split_off(..=memchr::memchr(0, self.rest)?)?;
        Some(&string[..string.len() - 1])
    }
}

/// The sizes of chunks, whether each location has a plain file, the creator and the description.
fn parse(bytes: &[u8]) -> Option<([u64; 2], bool, [String; 2])> {
    let mut fields = Fields { rest: bytes.get(7..)?, is_big_endian: bytes[1] == 0x23 };
    let anchor_version = fields.number(1)?;
    let _versions = fields.number(4)?;
    let chunk_bytes = [fields.number(8)?, fields.number(8)?];
    let storage = [fields.number(1)? as u8, fields.number(1)? as u8];
    let _counts = [fields.number(8)?, fields.number(8)?];
    let [_machine, creator, description] = [fields.string()?, fields.string()?, fields.string()?];
    if anchor_version >= 2 {
        for _ in 0..2 * fields.number(4)? {
            fields.string()?;
        }
        let _trace_id = fields.number(8)?;
    }
    if anchor_version >= 3 {
        let _snapshots_and_thumbnails = fields.number(8)?;
    }
    let _end = fields.number(1)?;
    let is_plain = storage == [SUBSTRATE_POSIX, COMPRESSION_NONE];
    let are_sizes = chunk_bytes.iter().all(|it| (CHUNK_SIZE_MIN..=CHUNK_SIZE_MAX).contains(it));
    are_sizes.then(|| (chunk_bytes, is_plain, [creator, description].map(|it| text(it).into())))
}

impl Anchor {
    pub fn open(input: &Input) -> Result<Self, Error> {
        let name = &input.name;
        let Some(([event_chunk_bytes, definition_chunk_bytes], is_plain, [creator, description])) =
            parse(input.head())
        else {
            let what = format!("the OTF2 anchor {name} is cut or damaged");
            return Err(Error::new(what, "copy it again from where it was written"));
        };
        if !is_plain {
            let what = format!("{name} keeps its events in SIONlib or zlib containers");
            return Err(Error::new(what, "record with SCOREP_TRACING_USE_SION=false"));
        }
        let Some((path, stem)) = input.path.as_deref().and_then(|it| Some((it, find_stem(it)?)))
        else {
            let what = format!("the definitions that belong to {name} are missing");
            return Err(Error::new(what, "keep NAME.otf2, NAME.def and the folder NAME together"));
        };
        let name = stem.file_name().unwrap_or_default().to_string_lossy().into();
        let is_ready = !input.is_compressed
            && path == with_ending(&stem, ".otf2")
            && with_ending(&stem, ".def").is_file()
            && !files_in(&stem).any(|file| unpacked_name(&file).is_some());
        let staged = if is_ready { None } else { Some(stage(input, &stem)?) };
        let stem = staged.as_ref().map_or(stem, |folder| folder.path().join("traces"));
        Ok(Self {
            stem,
            name,
            event_chunk_bytes,
            definition_chunk_bytes,
            creator,
            description,
            _staged: staged,
        })
    }

    /// The anchor with `.otf2`, or the global definitions with `.def`.
    pub fn global_file(&self, ending: &str) -> PathBuf {
        with_ending(&self.stem, ending)
    }

    /// A location's events with `.evt`, or its definitions with `.def`.
    pub fn local_file(&self, location: u64, ending: &str) -> PathBuf {
        self.stem.join(format!("{location}{ending}"))
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn unpacked_name(path: &Path) -> Option<PathBuf> {
    matches!(path.extension()?.to_str()?, "gz" | "zst").then(|| path.with_extension(""))
}

fn definitions_of(stem: &Path) -> Option<PathBuf> {
    let paths = PACKINGS.map(|packing| with_ending(stem, &format!(".def{packing}")));
    paths.into_iter().find(|path| path.is_file())
}

/// The name of the definitions and of the events' folder. An anchor may have been renamed alone.
fn find_stem(anchor: &Path) -> Option<PathBuf> {
    let stem_of = |path: &Path| unpacked_name(path).unwrap_or(path.into()).with_extension("");
    if definitions_of(&stem_of(anchor)).is_some() {
        return Some(stem_of(anchor));
    }
    let folder = anchor.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(".".as_ref());
    let is_orphan = |stem: &PathBuf| {
        stem.is_dir() && definitions_of(stem).is_some() && !with_ending(stem, ".otf2").exists()
    };
    let mut stems = files_in(folder).filter(is_orphan);
    stems.next().filter(|_| stems.next().is_none())
}

/// Lays the archive out in a temporary folder, with links to what needs no unpacking.
fn stage(anchor: &Input, stem: &Path) -> Result<TempDir, Error> {
    let attempt = || {
        let folder = tempfile::tempdir()?;
        let events = folder.path().join("traces");
        fs::write(with_ending(&events, ".otf2"), anchor.head())?;
        fs::create_dir(&events)?;
        let local = files_in(stem).filter_map(|path| {
            let name = unpacked_name(&path).unwrap_or(path.clone()).file_name()?.to_owned();
            Some((path, events.join(name)))
        });
        let global = definitions_of(stem).map(|path| (path, with_ending(&events, ".def")));
        for (from, to) in local.chain(global) {
            match unpacked_name(&from) {
                None => symlink(std::path::absolute(from)?, to)?,
                Some(plain) if plain.exists() => {}
                // One that cannot be unpacked is then missing, which is said later.
                Some(_) => {
                    if let Ok(mut input) = Input::open(&from, &|_| {}) {
                        io::copy(&mut input, &mut File::create_new(to)?)?;
                    }
                }
            }
        }
        Ok(folder)
    };
    attempt().map_err(|error| Error::within(error, Error::no_scratch))
}
