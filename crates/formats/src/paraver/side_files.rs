//! Finds the files that go with a `.prv`, and reads the `.row`.

use std::path::{Path, PathBuf};

use crate::Error;
use crate::input::{self, Input};
use crate::lines::Lines;

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|it| own.eq_ignore_ascii_case(it)))
}

/// The path without `.gz` or `.zst`, and then without one of those extensions.
pub(super) fn stem(path: &Path, extensions: &[&str]) -> PathBuf {
    let without = |path: PathBuf, extensions| {
        if has_extension(&path, extensions) { path.with_extension("") } else { path }
    };
    without(without(path.into(), &["gz", "zst"]), extensions)
}

pub(super) fn with_ending(stem: &Path, ending: &str) -> PathBuf {
    let mut path = stem.as_os_str().to_owned();
    path.push(ending);
    path.into()
}

fn existing(stem: &Path, extension: &str) -> Option<PathBuf> {
    let spellings = [extension.to_owned(), extension.to_uppercase()];
    let endings = spellings
        .iter()
        .flat_map(|it| ["", ".gz", ".zst"].map(|packing| format!(".{it}{packing}")));
    endings.map(|ending| with_ending(stem, &ending)).find(|path| path.is_file())
}

/// The `.prv` beside a `.pcf` or a `.row`.
pub(crate) fn main_file_of(path: &Path) -> Option<PathBuf> {
    let stem = Some(stem(path, &["pcf", "row"])).filter(|it| *it != stem(path, &[]))?;
    existing(&stem, "prv")
}

/// Visits the lines of the side file with that extension. False if there is none.
pub(super) fn read_side_file(
    main: &Input,
    extension: &str,
    warnings: &mut Vec<String>,
    mut visitor: impl FnMut(&str),
) -> Result<bool, Error> {
    let beside = |main: &PathBuf| {
        existing(&stem(main, &["prv"]), extension)
            .or_else(|| existing(&stem(main, &[]).with_extension(""), extension))
    };
    let Some(path) = main.path.as_ref().and_then(beside) else { return Ok(false) };
    let mut input = match Input::open(&path, &|_| {}) {
        Ok(input) => input,
        Err(error) => {
            warnings.push(format!("A side file is left out: {error}."));
            return Ok(false);
        }
    };
    let mut lines = Lines::new(&mut input);
    while let Some(line) = lines.next()? {
        visitor(&input::text(line.bytes));
    }
    warnings.extend(input.damage());
    Ok(true)
}

#[derive(Default)]
pub(super) struct Rows {
    pub nodes: Vec<String>,
    /// Of all applications, in the header's order.
    pub threads: Vec<String>,
}

impl Rows {
    pub fn read(main: &Input, warnings: &mut Vec<String>) -> Result<Self, Error> {
        let (mut rows, mut level) = (Self::default(), String::new());
        read_side_file(main, "row", warnings, |line| {
            let upper = line.to_uppercase();
            match (&Vec::from_iter(upper.split_whitespace())[..], level.as_str()) {
                (["LEVEL", next, "SIZE", _], _) => level = (*next).into(),
                (_, "NODE") => rows.nodes.push(line.into()),
                (_, "THREAD") => rows.threads.push(line.into()),
                _ => {}
            }
        })?;
        Ok(rows)
    }
}
