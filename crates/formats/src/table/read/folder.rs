//! A table in several files, such as one for each rank.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use rankle_trace::Trace;

use super::gather;
use super::timings::Timings;
use crate::input::Input;
use crate::{Error, Options, Progress};

/// A file's name as its numbers, and the text before each and after the last.
fn parts(path: &Path) -> (Vec<String>, Vec<u64>) {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
    let (mut texts, mut numbers) = (vec![String::new()], Vec::new());
    for run in name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
        let run = String::from_utf8_lossy(run);
        match run.parse().ok().filter(|_| !run.starts_with('+')) {
            Some(number) => {
                numbers.push(number);
                texts.push(String::new());
            }
            None => texts[numbers.len()] += &run,
        }
    }
    (texts, numbers)
}

/// Reads the largest set of `tables` whose names differ only in numbers.
pub(crate) fn read_files(
    tables: &[PathBuf],
    options: Options,
    progress: Progress,
) -> Result<Trace, Error> {
    let mut sets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for path in tables {
        let (texts, numbers) = parts(path);
        sets.entry(texts).or_default().push((numbers, path));
    }
    let most = sets.values().map(Vec::len).max().unwrap_or(0);
    sets.retain(|_, files| files.len() == most);
    let several = |a: &Path, b: &Path| {
        let what = format!("{} and {} are different tables", a.display(), b.display());
        Error::new(what, "give one file, or a folder with only the files of one run")
    };
    let mut sets = sets.into_iter();
    let (texts, mut files) = match (sets.next(), sets.next()) {
        (Some((_, first)), Some((_, second))) => return Err(several(first[0].1, second[0].1)),
        (Some(only), None) => only,
        (None, _) => return Err(Error::new("the folder holds no table", "give the table's file")),
    };
    files.sort();
    let is_distinct =
        |&at: &usize| BTreeSet::from_iter(files.iter().map(|it| it.0[at])).len() == most;
    let mut distinct: Vec<_> = (0..texts.len() - 1).filter(is_distinct).collect();
    distinct.sort_by_key(|&at| !texts[at].contains("rank"));
    let rank_at = distinct.first().filter(|&&at| distinct.len() == 1 || texts[at].contains("rank"));

    let (mut timings, mut file_of_rank) = (Timings::new(options), BTreeMap::new());
    for (done, (numbers, path)) in files.iter().enumerate() {
        progress(0.7 * done as f64 / most as f64);
        let input = Input::open(path, &|_| {})?;
        if input.head_lines().next().is_none() {
            timings.damage.push(format!("{} is empty, so its rank is missing.", input.name));
            timings.lost_ranks.extend(rank_at.map(|&at| numbers[at]));
            continue;
        }
        match gather(input, rank_at.map(|&at| numbers[at]), &mut timings)? {
            Some(own) if most == 1 => return Ok(own),
            Some(_) => return Err(several(files[0].1, files[1].1)),
            None => {}
        }
        // The files of two runs would pass for one.
        for track in std::mem::take(&mut timings.tracks_of_file) {
            if let Some(other) = file_of_rank.insert(track, *path) {
                return Err(several(other, path));
            }
        }
    }
    if most < tables.len() {
        let (first, others) = (&timings.files[0].name, tables.len() - most);
        timings.notes.push(format!("Only the {most} files with names like {first} are read, and not the {others} other tables beside them."));
    }
    let name = timings.files[0].name.clone();
    timings.into_trace(&name, progress)
}
