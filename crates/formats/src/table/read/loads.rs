//! Makes a trace of a table of loads. All ranks begin each iteration together, and are idle from
//! the end of their load until the heaviest is done.

use rankle_trace::Trace;
use rustc_hash::FxHashMap;

use super::quoted;
use super::timings::{Kept, Timings};
use super::tracks::{Tracks, is_total};
use crate::import::{NameId, PlaceId, What};
use crate::limits::MAX_DURATION_NS;
use crate::{Error, Progress};

struct Iterations<'a> {
    timings: &'a Timings,
    tracks: &'a mut Tracks,
    /// The table's number for the one that is being gathered.
    number: i64,
    /// Its rows, with those of one track and name summed.
    rows: Vec<Kept>,
    places: FxHashMap<(u32, u32), usize>,
    start_ns: i64,
    /// The table's number for the first that was laid out, and their count.
    done: (i64, u64),
    /// How many were left out, and why the first was.
    partial: (u64, String),
}

pub(super) fn trace(
    mut timings: Timings,
    mut tracks: Tracks,
    progress: Progress,
) -> Result<Trace, Error> {
    let sorted = std::mem::take(&mut timings.sorter).finish();
    let (rows, places, done, partial) = Default::default();
    let mut all = Iterations {
        timings: &timings,
        tracks: &mut tracks,
        number: 0,
        rows,
        places,
        start_ns: 0,
        done,
        partial,
    };
    sorted.merge([0], |_, number, row| all.add(number, row))?;
    all.lay_out()?;
    let Iterations { done: (first, done), partial: (partial, why), .. } = all;
    drop(sorted);

    if done == 0 {
        let what = format!("no iteration has the loads of all ranks: {why}");
        return Err(Error::new(
            what,
            "give every rank a row in every iteration, with 0 if it had no load",
        ));
    }
    let import = &mut tracks.import;
    if partial > 0 {
        import.warnings.push(format!(
            "Iterations that lack a rank are left out ({partial} of {}): {why}.",
            partial + done
        ));
    }
    import.origin.notes.push(
        "The table has only loads, so each iteration is taken to last as long as its heaviest rank, while the others are idle. The cost of communication is not known.".into(),
    );
    import.origin.lacks.run_time = true;
    if timings.names.all.len() > 1 {
        import.origin.notes.push(
            "The loads of different names are added up, but one named \"total\" is taken to hold the others.".into(),
        );
    }
    if first != 0 {
        import
            .origin
            .notes
            .push(format!("Iterations count from 0, which is the table's iteration {first}."));
    }
    let layouts = tracks.layouts(&timings, true);
    tracks.import.finish(layouts, progress)
}

impl Iterations<'_> {
    fn add(&mut self, number: i64, row: Kept) -> Result<(), Error> {
        if number != self.number {
            self.lay_out()?;
            self.number = number;
        }
        let at = *self.places.entry((row.track, row.name)).or_insert(self.rows.len());
        let Some(earlier) = self.rows.get_mut(at) else {
            self.rows.push(row);
            return Ok(());
        };
        let name = &self.timings.names.all[row.name as usize];
        // A named part may well run twice in an iteration.
        if row.iteration.is_some() && !name.is_empty() {
            earlier.length_ns = earlier.length_ns.saturating_add(row.length_ns);
            return Ok(());
        }
        let place = |row: &Kept| self.timings.files[row.file as usize].of(row.line);
        let which = match row.iteration {
            Some(_) => format!(" in iteration {number}"),
            None if name.is_empty() => String::new(),
            None => format!(" for {}", quoted(name)),
        };
        let rank = self.timings.tracks[row.track as usize].0;
        let what = format!(
            "in {}, rank {rank} has a second load{which}, after that in {}",
            place(&row),
            place(earlier)
        );
        Err(Error::new(
            what,
            "tell the rows apart by a column of iterations, names or starts, and keep each run in its own file",
        ))
    }

    fn mark(&mut self, name: NameId) -> Result<(), Error> {
        let Tracks { import, ids, by_rank, .. } = &mut *self.tracks;
        let what = What::Span { name, place: PlaceId::NONE, end_ns: self.start_ns };
        let mut mains = by_rank.iter().filter_map(|tracks| tracks.first());
        mains.try_for_each(|&main| import.add(ids[main], self.start_ns, what, 0))
    }

    fn lay_out(&mut self) -> Result<(), Error> {
        let rows = std::mem::take(&mut self.rows);
        let mut ends_ns: FxHashMap<_, _> =
            rows.iter().map(|row| (row.track as usize, self.start_ns)).collect();
        self.places = FxHashMap::default();
        if rows.is_empty() {
            return Ok(());
        }
        let mut mains = self.tracks.by_rank.iter().filter_map(|tracks| tracks.first());
        if let Some(&absent) = mains.find(|main| !ends_ns.contains_key(main)) {
            if self.partial.0 == 0 {
                let rank = self.timings.tracks[absent].0;
                self.partial.1 = format!("rank {rank} has no load in iteration {}", self.number);
            }
            self.partial.0 += 1;
            return Ok(());
        }
        self.mark(NameId::ITERATION_BEGIN)?;
        let Tracks { import, ids, names, .. } = &mut *self.tracks;
        let mut last_ns = self.start_ns;
        for row in rows {
            let is_total = is_total(&self.timings.names.all[row.name as usize]);
            let start_ns = if is_total { self.start_ns } else { ends_ns[&(row.track as usize)] };
            let end_ns = start_ns.saturating_add(row.length_ns);
            if end_ns as u64 > MAX_DURATION_NS {
                let place = self.timings.files[row.file as usize].of(row.line);
                let what = format!("up to {place}, the loads add up to more than three years");
                return Err(Error::new(what, "give their unit with --time-unit"));
            }
            let what = What::Span { name: names[row.name as usize], place: PlaceId::NONE, end_ns };
            import.add(ids[row.track as usize], start_ns, what, row.line)?;
            last_ns = last_ns.max(end_ns);
            if !is_total {
                ends_ns.insert(row.track as usize, end_ns);
            }
        }
        self.start_ns = last_ns;
        self.done = (if self.done.1 == 0 { self.number } else { self.done.0 }, self.done.1 + 1);
        self.mark(NameId::ITERATION_END)
    }
}
