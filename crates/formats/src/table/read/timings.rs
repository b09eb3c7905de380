//! The rows of all files of a plain table, gathered and sorted.

use std::collections::BTreeSet;

use rankle_trace::Trace;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::header::Layout;
use super::tracks::Tracks;
use super::{Places, loads, quoted, spans};
use crate::limits::{MAX_NAME_BYTES, MAX_NAMES, MAX_TIME_NS, MAX_TRACKS};
use crate::sorter::Sorter;
use crate::{Error, Options, Progress, TimeUnit};

/// One row. A load starts at 0.
#[derive(Clone, Copy)]
pub(super) struct Timing<'a> {
    pub rank: u64,
    pub thread: &'a str,
    pub name: &'a str,
    pub iteration: Option<u64>,
    pub start_ns: i64,
    pub end_ns: i64,
    pub line: u64,
}

/// A row in the sorter: a span in its track's list by its start, or a load by its iteration.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Kept {
    pub track: u32,
    pub name: u32,
    pub iteration: Option<u64>,
    pub length_ns: i64,
    pub file: u32,
    pub line: u64,
}

/// Numbers texts in the order in which they come.
#[derive(Default)]
pub(super) struct Texts {
    numbers: FxHashMap<String, u32>,
    pub all: Vec<String>,
}

impl Texts {
    fn number(&mut self, text: &str) -> u32 {
        let end = (0..=text.len().min(MAX_NAME_BYTES)).rfind(|&end| text.is_char_boundary(end));
        let text = &text[..end.unwrap_or(0)];
        self.numbers.get(text).copied().unwrap_or_else(|| {
            self.numbers.insert(text.into(), self.all.len() as u32);
            self.all.push(text.into());
            self.all.len() as u32 - 1
        })
    }
}

#[derive(Default)]
pub(super) struct Units {
    /// The first time that nothing gives a unit.
    pub first_bare: Option<String>,
    /// A unit of some other time that is not seconds.
    pub other: Option<TimeUnit>,
}

#[derive(Default)]
pub(super) struct Timings {
    pub given_unit: Option<TimeUnit>,
    pub units: Units,
    pub is_loads: Option<bool>,
    pub sorter: Sorter<Kept>,
    pub names: Texts,
    pub threads: Texts,
    /// The table's rank and the thread of each track.
    pub tracks: Vec<(u64, u32)>,
    track_numbers: FxHashMap<(u64, u32), u32>,
    /// Those that the last file has.
    pub tracks_of_file: FxHashSet<u32>,
    rank_word: String,
    pub files: Vec<Places>,
    unused: BTreeSet<String>,
    /// How many rows or cells were left out, and why the first was.
    pub skipped: (u64, String),
    pub damage: Vec<String>,
    /// Those whose files are empty.
    pub lost_ranks: Vec<u64>,
    pub notes: Vec<String>,
}

impl Timings {
    pub fn new(options: Options) -> Self {
        Self { given_unit: options.time_unit, ..Self::default() }
    }

    pub fn note_layout(&mut self, layout: &Layout, places: &Places) -> Result<(), Error> {
        if *self.is_loads.get_or_insert(layout.shape.is_loads()) != layout.shape.is_loads() {
            let what = format!("{} mixes loads with starts and ends", places.name);
            return Err(Error::new(what, "keep the two kinds of table apart"));
        }
        let room = 12_usize.saturating_sub(self.unused.len());
        self.unused.extend(layout.unused.iter().take(room).map(|it| quoted(it)));
        Ok(())
    }

    pub fn skip(&mut self, why: impl FnOnce() -> String) {
        if self.skipped.0 == 0 {
            self.skipped.1 = why();
        }
        self.skipped.0 += 1;
    }

    /// The word before earlier ranks, if it is another: "cpu0" and "gpu0" are not one rank.
    pub fn other_rank_word(&mut self, word: &str) -> Option<&str> {
        if self.rank_word.is_empty() {
            self.rank_word.push_str(word);
        }
        (!word.is_empty() && !word.eq_ignore_ascii_case(&self.rank_word)).then_some(&self.rank_word)
    }

    pub fn add(&mut self, timing: &Timing) -> Result<(), Error> {
        let (name, thread) = (self.names.number(timing.name), self.threads.number(timing.thread));
        let track = *self.track_numbers.entry((timing.rank, thread)).or_insert_with(|| {
            self.tracks.push((timing.rank, thread));
            self.tracks.len() as u32 - 1
        });
        self.tracks_of_file.insert(track);
        let file = self.files.len() as u32 - 1;
        let excess = match () {
            _ if self.names.all.len() > MAX_NAMES => Some(format!("{MAX_NAMES} names")),
            _ if self.tracks.len() > MAX_TRACKS => Some(format!("{MAX_TRACKS} threads")),
            _ if timing.end_ns > MAX_TIME_NS || timing.start_ns < -MAX_TIME_NS => {
                Some("a hundred years".into())
            }
            _ => None,
        };
        if let Some(limit) = excess {
            let place = self.files[file as usize].of(timing.line);
            let what = format!("in {place}, the table passes the limit of {limit}");
            return Err(Error::new(what, "check that its columns are what their headings say"));
        }
        let Timing { iteration, start_ns, end_ns, line, .. } = *timing;
        let kept = Kept { track, name, iteration, length_ns: end_ns - start_ns, file, line };
        match self.is_loads {
            Some(true) => self.sorter.push(0, iteration.unwrap_or(0) as i64, kept),
            _ => self.sorter.push(track as usize, start_ns, kept),
        }
    }

    pub fn into_trace(mut self, name: &str, progress: Progress) -> Result<Trace, Error> {
        let (skipped, why) = std::mem::take(&mut self.skipped);
        if self.tracks.is_empty() {
            let why = if skipped > 0 { format!(" that can be read: {why}") } else { String::new() };
            return Err(Error::new(
                format!("{name} has no rows{why}"),
                "check that the program wrote its timers",
            ));
        }
        let mut tracks = Tracks::new(&self, name)?;
        let import = &mut tracks.import;
        import.warnings.append(&mut self.damage);
        import.warnings.extend(match skipped {
            0 => None,
            1 => Some(format!("A timing is left out: {why}.")),
            _ => Some(format!("{skipped} timings are left out, the first since {why}.")),
        });
        import.is_damaged = !import.warnings.is_empty();
        let notes = &mut import.origin.notes;
        if self.units.first_bare.is_some() {
            notes.push("The table gives no unit, so its times are taken as seconds. --time-unit gives another.".into());
        }
        if !self.unused.is_empty() {
            let unused = Vec::from_iter(std::mem::take(&mut self.unused)).join(", ");
            notes.push(format!("These columns are not used: {unused}."));
        }
        notes.append(&mut self.notes);
        match self.is_loads {
            Some(true) => loads::trace(self, tracks, progress),
            _ => spans::trace(self, tracks, progress),
        }
    }
}
