//! A plain table's ranks, threads and names, in the terms of an import.

use std::collections::BTreeSet;

use rankle_trace::{SiteKind, Thread};

use super::timings::Timings;
use super::values::label;
use crate::Error;
use crate::import::{Import, Name, NameId, Positions, RankLayout, TrackId};

pub(super) struct Tracks {
    pub import: Import,
    /// By the table's tracks.
    pub ids: Vec<TrackId>,
    /// By the table's names.
    pub names: Vec<NameId>,
    /// Each rank's tracks, the main thread first.
    pub by_rank: Vec<Vec<usize>>,
}

/// The rank for each of the table's numbers, which ascend, and a note if they differ.
fn ranks(numbers: &[u64]) -> (Vec<usize>, Option<String>) {
    let (lowest, highest) = (numbers[0], numbers[numbers.len() - 1]);
    // Where only a few are absent, they are missing ranks. Otherwise these are ids of some other kind.
    if lowest <= 1 && highest < 2 * numbers.len() as u64 {
        let note = (lowest == 1)
            .then(|| "The table has no rank 0, so its rank 1 is rank 0 here, and so on.".into());
        return (numbers.iter().map(|number| (number - lowest) as usize).collect(), note);
    }
    let shown = Vec::from_iter(numbers.iter().take(8).map(u64::to_string)).join(", ");
    let more = if numbers.len() > 8 { " and more" } else { "" };
    let note =
        format!("The table's ranks ({shown}{more}) are numbered from 0 here, in that order.");
    ((0..numbers.len()).collect(), Some(note))
}

impl Tracks {
    /// There is at least one row.
    pub fn new(timings: &Timings, name: &str) -> Result<Self, Error> {
        let mut import = Import::new("table", name, Positions::Lines);
        import.knows_waiting = true;
        let ids = timings.tracks.iter().map(|_| import.track()).collect::<Result<_, _>>()?;
        let named = |text: &String| match &**text {
            "" => Name::of("work"),
            text => Name::of_state(&text.replace('\u{a0}', " ")),
        };
        let names = timings.names.all.iter().map(|text| import.names.add(named(text))).collect();

        let numbers =
            timings.tracks.iter().map(|it| it.0).chain(timings.lost_ranks.iter().copied());
        let numbers = Vec::from_iter(BTreeSet::from_iter(numbers));
        let (ranks, note) = ranks(&numbers);
        import.origin.notes.extend(note);
        let mut by_rank = vec![Vec::new(); ranks[ranks.len() - 1] + 1];
        for (track, &(number, _)) in timings.tracks.iter().enumerate() {
            by_rank[ranks[numbers.partition_point(|&it| it < number)]].push(track);
        }
        let order = |&track: &usize| {
            let text = timings.threads.all[timings.tracks[track].1 as usize].to_lowercase();
            let is_main = text.is_empty() || text.starts_with("main") || text.starts_with("master");
            (!is_main, label(&text).map_or(u64::MAX, |it| it.1), text)
        };
        by_rank.iter_mut().for_each(|tracks| tracks.sort_by_cached_key(order));
        Ok(Self { import, ids, names, by_rank })
    }

    pub fn is_work(&self, name: NameId) -> bool {
        let name = self.import.names.get(name);
        name.kind != SiteKind::Mpi && !name.waits
    }

    pub fn layouts(&self, timings: &Timings, works_only_in_regions: bool) -> Vec<RankLayout> {
        let thread = |&track: &usize| {
            let name = match &*timings.threads.all[timings.tracks[track].1 as usize] {
                "" => "main thread".into(),
                text if text.parse::<u64>().is_ok() => format!("thread {text}"),
                text => text.into(),
            };
            (self.ids[track], Thread { name, works_only_in_regions, ..Thread::default() })
        };
        let layout = |tracks: &Vec<_>| RankLayout {
            threads: tracks.iter().map(thread).collect(),
            ..RankLayout::default()
        };
        self.by_rank.iter().map(layout).collect()
    }
}

/// Whether a timer of this name holds the others.
pub(super) fn is_total(name: &str) -> bool {
    ["total", "total time", "total_time", "overall"].iter().any(|it| name.eq_ignore_ascii_case(it))
}
