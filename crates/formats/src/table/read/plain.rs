//! Reads the rows of one file from a user's own timers.

use super::dialect::rejoin_words;
use super::header::{Layout, Shape, Times, is_title};
use super::rows::{Row, Rows, Separator};
use super::timings::{Timing, Timings};
use super::values::{Flaw, Numbers, is_missing, unit_named};
use super::{Places, quoted};
use crate::limits::MAX_TIME_NS;
use crate::{Error, TimeUnit};

const SUMMARIES: [&str; 9] =
    ["total", "totals", "sum", "mean", "average", "avg", "max", "min", "all"];

pub(super) struct PlainFile<'a> {
    pub timings: &'a mut Timings,
    pub places: &'a Places,
    pub layout: Layout,
    pub numbers: Numbers,
    /// `None` for Parquet.
    pub separator: Option<Separator>,
    /// From its title.
    pub unit: Option<TimeUnit>,
    /// From its name.
    pub rank: Option<u64>,
    /// How many rows have been taken.
    pub rows: u64,
}

/// Why a row gives nothing.
enum Fault {
    /// It is left out with a warning.
    Skip(String),
    /// It would be wrong to go on, unless the file is just cut there.
    Stop(String, &'static str),
    Other(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl PlainFile<'_> {
    /// Reads the rows after `header_line`.
    pub fn read(mut self, rows: &mut dyn Rows, header_line: u64) -> Result<(), Error> {
        self.timings.note_layout(&self.layout, self.places)?;
        if let Some(unit) =
            self.unit.filter(|_| self.timings.given_unit.is_none() && self.timings.files.len() == 1)
        {
            self.timings.notes.push(format!("Times without a unit are taken as {unit}, which the text above the table names. --time-unit gives another."));
        }
        let mut row = Row::default();
        while rows.next(&mut row)? {
            if row.line <= header_line || row.says_nothing() {
                continue;
            }
            let Err(fault) = self.take(&mut row) else { continue };
            match (fault, self.places.of(row.line)) {
                (Fault::Stop(..) | Fault::Skip(_), place) if row.is_open && self.rows > 0 => {
                    self.timings
                        .damage
                        .push(format!("The table is cut in {place}, which is left out."));
                }
                (Fault::Skip(why), place) => self.timings.skip(|| format!("in {place}, {why}")),
                (Fault::Stop(why, help), place) => {
                    return Err(Error::new(format!("in {place}, {why}"), help));
                }
                (Fault::Other(error), _) => return Err(error),
            }
        }
        Ok(())
    }

    fn take(&mut self, row: &mut Row) -> Result<(), Fault> {
        if self.separator == Some(Separator::Blanks) {
            rejoin_words(row, self.layout.headings.len());
        }
        let ranked = self.layout.rank.map(|at| self.numbers.counted(row.cell(at)).is_some());
        if (row.is_comment || ranked != Some(true)) && self.take_text(row, ranked)? {
            return Ok(());
        }
        self.fit(row)?;
        self.take_data(row)?;
        self.rows += 1;
        Ok(())
    }

    /// Whether the row is no data, but a header, units, a comment, a summary or other text.
    fn take_text(&mut self, row: &Row, ranked: Option<bool>) -> Result<bool, Fault> {
        let times = self.layout.shape.times();
        let numeric = times.iter().filter(|it| Numbers::is_time(row.cell(it.at))).count();
        let is_headed = |at: usize| row.cell(at) == self.layout.headings[at];
        let first =
            row.cells().find(|cell| !cell.is_empty()).unwrap_or_default().trim_end_matches(':');
        let is_summary = self.layout.name != Some(0) || ranked == Some(false);
        let is_summary =
            is_summary && SUMMARIES.iter().any(|word| first.eq_ignore_ascii_case(word));
        if is_summary || (0..self.layout.headings.len()).all(is_headed) {
            return Ok(true);
        }
        if !row.is_comment && (numeric == times.len() || (numeric > 0 && ranked.is_none())) {
            return Ok(false);
        }
        let unit =
            |times: &Times| unit_named(row.cell(times.at).trim_matches(['(', ')', '[', ']']));
        if times.iter().all(|times| unit(times).is_some()) {
            self.layout.shape.times_mut().into_iter().for_each(|times| times.unit = unit(times));
            return Ok(true);
        }
        let is_wide = row.width() >= self.layout.headings.len() - self.layout.unused.len();
        if is_wide
            && !is_title(row)
            && let Ok(layout) = Layout::of_header(row, self.rank.is_some())
        {
            // Files that were joined can each have their own order of columns.
            if !row.is_comment || layout.headings.len() == self.layout.headings.len() {
                self.timings.note_layout(&layout, self.places)?;
                self.layout = layout;
            }
            return Ok(true);
        }
        if row.is_comment || (self.rows == 0 && numeric == 0) {
            return Ok(true);
        }
        Err(Fault::Skip(format!("{} begins no row of the table", quoted(first))))
    }

    /// Deals with more cells than the table has columns.
    fn fit(&self, row: &mut Row) -> Result<(), Fault> {
        let width = self.layout.headings.len();
        if row.len() <= width {
            return Ok(());
        }
        if let Some(comment) = (width..row.width()).find(|&at| row.cell(at).starts_with('#')) {
            row.truncate(comment);
        }
        let surplus = row.width().saturating_sub(width);
        match (self.layout.name, self.separator) {
            _ if surplus == 0 => {}
            // A name that holds the separator, and has no quotes.
            (Some(at), Some(separator)) if !Numbers::is_time(row.cell(at)) => {
                let between = if let Separator::Byte(byte) = separator { byte } else { b' ' };
                let is_plain =
                    |at| separator == Separator::Blanks || !Numbers::is_time(row.cell(at));
                if is_plain(at + surplus) {
                    row.join(at, at + surplus, between.into());
                }
            }
            _ => {}
        }
        if row.width() > width {
            let why = format!("there are {} cells for {width} columns", row.width());
            let help = "put quotes around cells that hold the separator, as numbers with decimal commas do";
            return Err(Fault::Stop(why, help));
        }
        Ok(())
    }

    fn counted<'a>(&self, row: &'a Row, at: usize, what: &str) -> Result<(&'a str, u64), Fault> {
        let cell = row.cell(at);
        let counted = self.numbers.counted(cell).filter(|it| it.1 <= MAX_TIME_NS as u64);
        counted.ok_or_else(|| match is_missing(cell) && at >= row.width() {
            true => Fault::Skip(format!("the {what} is missing")),
            false => {
                let why = format!("{} is no {what}", quoted(cell));
                Fault::Stop(why, "give a whole number from 0, with or without a word before it")
            }
        })
    }

    /// `partner` is the column that has the same unit, if one must.
    fn time_ns(&mut self, row: &Row, times: &Times, partner: Option<&Times>) -> Result<i64, Fault> {
        let (cell, heading) = (row.cell(times.at), &self.layout.headings[times.at]);
        let value = || format!("{} in the column {}", quoted(cell), quoted(heading));
        let name_unit = "name the unit in each heading, as in start_ms, or give --time-unit";
        let in_row = self.layout.unit.map(|at| row.cell(at)).filter(|word| !word.is_empty());
        let given = self.timings.given_unit.or(times.unit).or(in_row.and_then(unit_named));
        if let (None, Some(odd)) = (given, times.odd_unit.as_deref().or(in_row)) {
            let why =
                format!("{} has the unit {}, which is not s, ms, us or ns", value(), quoted(odd));
            return Err(Fault::Stop(why, name_unit));
        }
        let stated = given.or(partner.and_then(|it| it.unit)).or(self.unit);
        let (why, help) = match self.numbers.time_ns(cell, stated.unwrap_or(TimeUnit::Seconds)) {
            Ok((ns, own)) => {
                let units = &mut self.timings.units;
                match own.or(stated) {
                    Some(TimeUnit::Seconds) => {}
                    Some(unit) => units.other = Some(unit),
                    None if ns != 0 && units.first_bare.is_none() => {
                        units.first_bare = Some(value())
                    }
                    None => {}
                }
                let Some((bare, unit)) = units.first_bare.as_ref().zip(units.other) else {
                    return Ok(ns);
                };
                (format!("some times are in {unit}, but {bare} has no unit"), name_unit)
            }
            Err(_) if is_missing(cell) => {
                return Err(Fault::Skip(format!("the column {} has no value", quoted(heading))));
            }
            Err(Flaw::NoNumber) => {
                (format!("{} is no time", value()), "correct it, or take the row out")
            }
            Err(Flaw::TooLarge) => (format!("{} is more than a hundred years", value()), name_unit),
            Err(Flaw::Ambiguous) => (
                format!("{} may have a decimal mark or one between thousands", value()),
                "write numbers with a decimal point, and nothing between thousands",
            ),
        };
        Err(Fault::Stop(why, help))
    }

    fn duration_ns(&mut self, row: &Row, times: &Times) -> Result<i64, Fault> {
        match self.time_ns(row, times, None)? {
            ..0 => Err(Fault::Skip(format!("{} is negative", quoted(row.cell(times.at))))),
            ns => Ok(ns),
        }
    }

    fn take_data(&mut self, row: &Row) -> Result<(), Fault> {
        let Layout { rank, thread, iteration, name, .. } = self.layout;
        let (word, rank) = match rank {
            Some(at) => self.counted(row, at, "rank")?,
            None => ("", self.rank.unwrap_or(0)),
        };
        if let Some(other) = self.timings.other_rank_word(word) {
            let why = format!("the ranks are called both {} and {}", quoted(other), quoted(word));
            return Err(Fault::Stop(
                why,
                "give each rank a number of its own, with one word or none",
            ));
        }
        let iteration = iteration.map(|at| self.counted(row, at, "iteration")).transpose()?;
        let text = |at: Option<usize>| at.map_or("", |at| row.cell(at));
        let (thread, name, iteration) = (text(thread), text(name), iteration.map(|it| it.1));
        let mut timing =
            Timing { rank, thread, name, iteration, start_ns: 0, end_ns: 0, line: row.line };
        let shape = std::mem::replace(&mut self.layout.shape, Shape::ByRank(Vec::new()));
        let taken = self.take_times(row, &shape, &mut timing);
        self.layout.shape = shape;
        taken
    }

    fn take_times(&mut self, row: &Row, shape: &Shape, timing: &mut Timing) -> Result<(), Fault> {
        (timing.start_ns, timing.end_ns) = match shape {
            Shape::StartEnd(start, end) => {
                (self.time_ns(row, start, Some(end))?, self.time_ns(row, end, Some(start))?)
            }
            Shape::StartDuration(start, duration) => {
                let start_ns = self.time_ns(row, start, None)?;
                (start_ns, start_ns + self.duration_ns(row, duration)?)
            }
            Shape::EndDuration(end, duration) => {
                let end_ns = self.time_ns(row, end, None)?;
                (end_ns - self.duration_ns(row, duration)?, end_ns)
            }
            Shape::Load(load) => (0, self.duration_ns(row, load)?),
            Shape::ByRank(loads) | Shape::ByIteration(loads) => {
                let by_row = self.layout.name.is_none().then_some(self.rows);
                timing.iteration = timing.iteration.or(by_row);
                for (number, load) in loads {
                    match shape {
                        Shape::ByRank(_) => timing.rank = *number,
                        _ => timing.iteration = Some(*number),
                    }
                    match self.duration_ns(row, load) {
                        Ok(load_ns) => self.timings.add(&Timing { end_ns: load_ns, ..*timing })?,
                        Err(Fault::Skip(why)) => {
                            self.timings.skip(|| format!("in {}, {why}", self.places.of(row.line)));
                        }
                        Err(fault) => return Err(fault),
                    }
                }
                return Ok(());
            }
        };
        if timing.end_ns < timing.start_ns {
            return Err(Fault::Skip("the end lies before the start".into()));
        }
        Ok(self.timings.add(timing)?)
    }
}
