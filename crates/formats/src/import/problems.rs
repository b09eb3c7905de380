//! What was wrong with a file: each kind once, with how often and where first.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What positions count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Positions {
    Lines,
    Bytes,
    Events,
}

/// A file's name, for messages.
pub(super) type FileName = Arc<str>;

#[derive(Default)]
pub(super) struct Problems(BTreeMap<Cow<'static, str>, (u64, (FileName, u64))>);

impl Problems {
    #[cold]
    pub fn note(&mut self, text: impl Into<Cow<'static, str>>, file: &FileName, position: u64) {
        self.add(text.into(), (1, (file.clone(), position)));
    }

    fn add(&mut self, text: Cow<'static, str>, (count, place): (u64, (FileName, u64))) {
        let known = self.0.entry(text).or_insert_with(|| (0, place.clone()));
        known.0 += count;
        if place < known.1 {
            known.1 = place;
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(text, found)| self.add(text, found));
    }

    pub fn sentences(self, positions: Positions) -> impl Iterator<Item = String> {
        self.0.into_iter().map(move |(text, (count, (file, position)))| {
            let place = positions.describe(&file, position);
            match count {
                1 => format!("{text} ({place})."),
                _ => format!("{text} ({count} times, first at {place})."),
            }
        })
    }
}

impl Positions {
    /// Such as "line 12 of run.prv".
    pub fn describe(self, file: &str, position: u64) -> String {
        let unit = match self {
            Self::Lines => "line",
            Self::Bytes => "byte",
            // They count from 1, and 0 stands for the whole file.
            Self::Events if position == 0 => return file.into(),
            Self::Events => "event",
        };
        format!("{unit} {position} of {file}")
    }
}
