//! Finds the trace that a path means, and tells its format from its content.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rankle_trace::Trace;

use crate::input::Input;
use crate::{Error, Options, Progress, chrome, otf2, paje, paraver, perfetto, table};

const FORMATS: &str = "Rankle reads its own run folders, OTF2, Paraver, Pajé, pj_dump's CSV, Chrome JSON, Perfetto, and tables of rank, start, end and name, or of rank, iteration and load";

/// Where a folder holds several, the earlier is its trace, and the later are made from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    Otf2,
    Paraver,
    Paje,
    PajeDump,
    Chrome,
    Perfetto,
    Table,
}

impl Format {
    fn of(input: &Input) -> Option<Self> {
        type Test = fn(&Input) -> bool;
        let tests: &[(Self, Test)] = &[
            (Self::Otf2, otf2::is_it),
            (Self::Perfetto, perfetto::is_it),
            (Self::Chrome, chrome::is_it),
            (Self::Paraver, paraver::is_it),
            // A name in it may have lines that look like Pajé's.
            (Self::Table, table::is_surely_table),
            (Self::Paje, paje::is_it),
            (Self::PajeDump, paje::is_dump),
            // Other formats would pass for a table, so it comes last.
            (Self::Table, table::is_table),
        ];
        tests.iter().find(|(_, is_it)| is_it(input)).map(|(format, _)| *format)
    }

    fn read(self, input: Input, options: Options) -> Result<Trace, Error> {
        match self {
            Self::Otf2 => otf2::read(input),
            Self::Chrome => chrome::read(input, options),
            Self::Perfetto => perfetto::read(input),
            Self::Paraver => paraver::read(input, options),
            Self::Paje => paje::read(input, options),
            Self::PajeDump => paje::read_dump(input, options),
            Self::Table => table::read(input, options),
        }
    }

    /// Several files of one format, which may be the ranks of one run.
    fn read_several(
        self,
        paths: &[PathBuf],
        options: Options,
        progress: Progress,
    ) -> Result<Trace, Error> {
        match self {
            Self::Chrome => chrome::read_several(paths, options, progress),
            Self::Table => table::read_files(paths, options, progress),
            _ => Err(several(paths)),
        }
    }
}

/// The error for files that are not the ranks of one run.
pub(crate) fn several(paths: &[PathBuf]) -> Error {
    let names =
        paths.iter().take(3).filter_map(|path| path.file_name()).map(|it| it.to_string_lossy());
    let (names, more) =
        (Vec::from_iter(names).join(", "), if paths.len() > 3 { " and more" } else { "" });
    Error::new(
        format!("the folder holds {} traces: {names}{more}", paths.len()),
        "give the file that you mean",
    )
}

pub(crate) fn read_input(input: Input, options: Options) -> Result<Trace, Error> {
    match Format::of(&input) {
        Some(format) => format.read(input, options),
        None if input.head_lines().next().is_none() => {
            let help = "check that the tool finished writing it, and that it was copied whole";
            Err(Error::new(format!("{} is empty", input.name), help))
        }
        None => {
            Err(Error::new(format!("{} is in no format that Rankle knows", input.name), FORMATS))
        }
    }
}

pub(crate) fn read_path(path: &Path, options: Options, progress: Progress) -> Result<Trace, Error> {
    if let Some(anchor) = otf2::anchor_of(path) {
        return read_input(Input::open(&anchor, progress)?, options);
    }
    if !path.is_dir() {
        let main = paraver::main_file_of(path);
        return read_input(Input::open(main.as_deref().unwrap_or(path), progress)?, options);
    }
    match traces_in(path)? {
        Some((format, paths)) if paths.len() == 1 => {
            format.read(Input::open(&paths[0], progress)?, options)
        }
        Some((format, paths)) => format.read_several(&paths, options, progress),
        None => {
            let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path());
            let near = inside.take(100).filter(|it| it.is_dir()).find(|it| holds_trace(it));
            let help =
                near.map_or(FORMATS.into(), |near| format!("there is one in {}", near.display()));
            Err(Error::new(
                format!("{} is not a run folder, and holds no trace", path.display()),
                help,
            ))
        }
    }
}

/// Whether the folder itself holds another tool's trace.
pub fn holds_trace(folder: &Path) -> bool {
    traces_in(folder).is_ok_and(|found| found.is_some())
}

/// The files of the foremost format, in the order of their names.
fn traces_in(folder: &Path) -> Result<Option<(Format, Vec<PathBuf>)>, Error> {
    let entries = fs::read_dir(folder).map_err(|error| Error::unreadable(folder, &error))?;
    let is_shown = |entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
    let files =
        entries.flatten().filter(is_shown).map(|it| it.path()).filter(|path| path.is_file());
    let (empty, files): (Vec<_>, Vec<_>) =
        files.partition(|it| it.metadata().is_ok_and(|it| it.len() == 0));
    let format_of = |path: &Path| {
        let input = Input::open(path, &|_| {}).ok()?;
        Format::of(&input).filter(|&format| format != Format::Table || table::is_usable(&input))
    };
    let mut found: Vec<_> =
        files.into_iter().filter_map(|path| Some((format_of(&path)?, path))).collect();
    found.sort();
    let Some(&(format, _)) = found.first() else { return Ok(None) };
    found.retain(|it| it.0 == format);
    if matches!(format, Format::Chrome | Format::Table) {
        // A job that is killed leaves some ranks' files empty.
        let pattern =
            |path: &Path| path.to_string_lossy().replace(|it: char| it.is_ascii_digit(), "");
        let first = pattern(&found[0].1);
        found.extend(empty.into_iter().filter(|it| pattern(it) == first).map(|it| (format, it)));
        found.sort();
    }
    // A file may lie beside its compressed copy.
    let is_copy = |path: &Path| {
        let is_packed = path.extension().is_some_and(|it| it == "gz" || it == "zst");
        is_packed && found.binary_search(&(format, path.with_extension(""))).is_ok()
    };
    Ok(Some((format, found.iter().map(|it| it.1.clone()).filter(|path| !is_copy(path)).collect())))
}

/// Whether reading the trace at `trace` may read this file, under whatever name.
pub fn belongs_to(file: &Path, trace: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|it| (it.dev(), it.ino()));
    let Some(wanted) = identity(file) else { return false };
    let mains = match otf2::anchor_of(trace).or_else(|| paraver::main_file_of(trace)) {
        Some(main) => vec![main],
        None if trace.is_dir() => traces_in(trace).ok().flatten().map_or(Vec::new(), |it| it.1),
        None => vec![trace.into()],
    };
    let file = file.canonicalize().unwrap_or(file.into());
    let beside = paraver::main_file_of(&file).and_then(|main| identity(&main));
    mains.iter().any(|main| {
        let is_otf2 = Input::open(main, &|_| {}).is_ok_and(|it| otf2::is_it(&it));
        let mut parts = is_otf2.then(|| otf2::parts_of(main)).into_iter().flatten();
        identity(main).is_some_and(|it| it == wanted || Some(it) == beside)
            || parts.any(|part| identity(&part) == Some(wanted))
    })
}
