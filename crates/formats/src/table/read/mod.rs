//! Reads tables. `rows` and `parquet` give rows of text, and `dialect` says what they are. Rankle's
//! own go through `own` and `rebuild`. All others go through `plain` and `timings`, and are laid
//! out by `spans` or `loads`.

mod dialect;
mod folder;
mod guess;
mod header;
mod loads;
mod own;
mod parquet;
mod plain;
mod rebuild;
mod rows;
mod spans;
mod timings;
mod tracks;
mod values;

use rankle_trace::Trace;

use self::parquet::ParquetRows;
use super::columns::{COUNTERS, Column, SAMPLES, is_calls_header};
use crate::input::Input;
use crate::{Error, Options};
use dialect::{Dialect, listed, own_separator};
pub(crate) use folder::read_files;
use header::Layout;
use plain::PlainFile;
use rows::{Row, Rows, TextRows};
use timings::Timings;
use values::Numbers;

const HEADER_HELP: &str =
    "begin it with a header such as \"rank,start,end,name\" or \"rank,iteration,load\"";

/// A cell as a message shows it.
fn quoted(cell: &str) -> String {
    let start: String = cell.chars().take(40).collect();
    format!("\"{start}{}\"", if start.len() < cell.len() { "…" } else { "" })
}

/// Words where a row is.
#[derive(Clone)]
struct Places {
    name: String,
    noun: &'static str,
}

impl Places {
    fn of(&self, line: u64) -> String {
        format!("{} {line} of {}", self.noun, self.name)
    }
}

fn is_parquet(input: &Input) -> bool {
    input.head().starts_with(b"PAR1")
}

/// Whether it is a table at all, though perhaps one that only gives a message.
pub(crate) fn is_table(input: &Input) -> bool {
    is_surely_table(input) || Dialect::of(input.head(), false).is_some()
}

/// Whether it is Parquet, or has the header that Rankle writes.
pub(crate) fn is_surely_table(input: &Input) -> bool {
    is_parquet(input) || own_separator(input.head()).is_some()
}

/// Whether its columns make sense. A folder has many files with some numbers in them.
pub(crate) fn is_usable(input: &Input) -> bool {
    let has_layout = || {
        Dialect::of(input.head(), true)
            .is_some_and(|it| it.layout.is_ok_and(|it| check_not_other(&it, "").is_ok()))
    };
    is_surely_table(input) || has_layout()
}

/// Rankle's readings have a rank and a time, and so would pass for loads.
fn check_not_other(layout: &Layout, name: &str) -> Result<(), Error> {
    let is_it = |columns: &[Column]| columns.iter().map(|it| it.0).eq(&layout.headings);
    if is_it(&COUNTERS) || is_it(&SAMPLES) {
        return Err(Error::new(
            format!("{name} holds only counters or samples"),
            "give the table of calls",
        ));
    }
    Ok(())
}

pub(crate) fn read(input: Input, options: Options) -> Result<Trace, Error> {
    let mut timings = Timings::new(options);
    let (name, progress) = (input.name.clone(), input.progress);
    match gather(input, None, &mut timings)? {
        Some(own) => Ok(own),
        None => timings.into_trace(&name, progress),
    }
}

/// Adds a plain table to `timings`, or gives the trace in one of Rankle's own.
fn gather(
    mut input: Input,
    rank: Option<u64>,
    timings: &mut Timings,
) -> Result<Option<Trace>, Error> {
    let name = input.name.clone();
    if is_parquet(&input) {
        let (mut rows, header) = ParquetRows::of(input)?;
        let places = Places { name, noun: "row" };
        if is_calls_header(header.cells()) {
            return own::read(&mut rows, &header, &places)?
                .into_trace(&places.name, None)
                .map(Some);
        }
        let layout = Layout::of_header(&header, rank.is_some()).map_err(|why| {
            let what = format!("{} has the columns {}, and so {why}", places.name, listed(&header));
            Error::new(what, "name them rank, start, end and name, or rank, iteration and load")
        })?;
        check_not_other(&layout, &places.name)?;
        timings.files.push(places.clone());
        let (places, numbers) = (&places, Numbers::default());
        let file = PlainFile {
            timings,
            places,
            layout,
            numbers,
            separator: None,
            unit: None,
            rank,
            rows: 0,
        };
        return file.read(&mut rows, 0).map(|()| None);
    }

    let places = Places { name, noun: "line" };
    if let Some(separator) = own_separator(input.head()) {
        let (mut rows, mut header) = (TextRows::new(&mut input, separator), Row::default());
        while rows.next(&mut header)? && !is_calls_header(header.cells()) {}
        let gathered = own::read(&mut rows, &header, &places)?;
        return gathered.into_trace(&places.name, input.damage()).map(Some);
    }
    let Dialect { separator, numbers, header_line, has_header, unit, layout } =
        Dialect::of(input.head(), rank.is_some())
            .ok_or_else(|| Error::new(format!("{} holds no table", places.name), HEADER_HELP))?;
    let layout = layout.map_err(|why| match has_header {
        true => Error::new(format!("{} {why}", places.of(header_line)), HEADER_HELP),
        false => Error::new(format!("{} has no header, and {why}", places.name), HEADER_HELP),
    })?;
    if !has_header && timings.files.is_empty() {
        let roles = layout.headings.iter().map(|it| if it.is_empty() { "(unused)" } else { it });
        let roles = Vec::from_iter(roles).join(", ");
        timings
            .notes
            .push(format!("The table has no header, so its columns are taken as {roles}."));
    }
    check_not_other(&layout, &places.name)?;
    timings.files.push(places.clone());
    let file = PlainFile {
        timings,
        places: &places,
        layout,
        numbers,
        separator: Some(separator),
        unit,
        rank,
        rows: 0,
    };
    file.read(&mut TextRows::new(&mut input, separator), header_line)?;
    timings.damage.extend(input.damage());
    Ok(None)
}
