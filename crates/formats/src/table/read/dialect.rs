//! Finds a table's separator, header and number style from its first rows.

use super::guess::guess;
use super::header::{Layout, has_known_heading, is_title};
use super::rows::{Row, Rows, Separator, TextRows};
use super::values::{Numbers, unit_named};
use crate::TimeUnit;
use crate::input::Input;
use crate::table::columns::is_calls_header;

const SAMPLE_ROWS: usize = 2000;
/// How many lines of text before the numbers are tried as the header.
const HEADER_TRIES: usize = 50;

pub(super) struct Dialect {
    pub separator: Separator,
    pub numbers: Numbers,
    /// The header's line, or else the one before the first row.
    pub header_line: u64,
    pub has_header: bool,
    /// The unit that a title or a comment gives.
    pub unit: Option<TimeUnit>,
    /// Or else what is wrong with the header's line.
    pub layout: Result<Layout, String>,
}

fn sample(head: &[u8], separator: Separator) -> Vec<Row> {
    let Ok(mut input) = Input::of_bytes(head) else { return Vec::new() };
    let (mut rows, mut row, mut all) =
        (TextRows::new(&mut input, separator), Row::default(), Vec::new());
    while all.len() < SAMPLE_ROWS && rows.next(&mut row).unwrap_or(false) {
        if !row.says_nothing() {
            all.push(row.clone());
        }
    }
    // The head may end within it.
    all.pop_if(|last| last.is_open && head.len() > 1 << 16);
    all
}

/// The separator, if this is a table of calls that Rankle wrote.
pub(super) fn own_separator(head: &[u8]) -> Option<Separator> {
    let has_header = |&separator: &Separator| {
        let start = &head[..head.len().min(4096)];
        sample(start, separator).iter().any(|row| is_calls_header(row.cells()))
    };
    Separator::ALL.into_iter().take(3).find(has_header)
}

/// Undoes what splitting at blanks does to "Start (ms)", "start time" and "1.5 ms".
pub(super) fn rejoin_words(row: &mut Row, width: usize) {
    let mut at = 1;
    while at < row.width() && row.width() > width {
        let (before, cell) = (row.cell(at - 1), row.cell(at));
        let is_filler =
            ["time", "id", "name", "number", "in"].iter().any(|it| cell.eq_ignore_ascii_case(it));
        let is_tail = cell.starts_with(['(', '[']) || unit_named(cell).is_some();
        let is_numbered = before.eq_ignore_ascii_case("rank") && cell.parse::<u32>().is_ok();
        if is_tail || is_numbered || (is_filler && !Numbers::is_time(before)) {
            row.join(at - 1, at, ' ');
        } else {
            at += 1;
        }
    }
}

fn is_data(row: &Row) -> bool {
    let numbers = row.cells().take(64).filter(|cell| Numbers::is_time(cell)).count();
    !row.is_comment && row.width() > 1 && 2 * numbers >= row.width().min(4)
}

fn fits(layout: &Layout, row: &Row) -> bool {
    let is_counted = |at| Numbers::default().counted(row.cell(at)).is_some();
    !row.is_comment
        && layout.rank.is_none_or(is_counted)
        && layout.shape.times().iter().take(8).all(|it| Numbers::is_time(row.cell(it.at)))
}

/// As in "times in ms" or "Timings (microseconds)".
fn unit_in_words(row: &Row) -> Option<TimeUnit> {
    let text = Vec::from_iter(row.cells()).join(" ").to_lowercase().replace(['(', '['], " in ");
    let words: Vec<_> =
        text.split(|it: char| !it.is_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let mut pairs = words.windows(2).filter(|pair| ["in", "unit", "units"].contains(&pair[0]));
    pairs.find_map(|pair| unit_named(pair[1]))
}

/// How well a separator does: whether it gives a header, a layout, and how many rows that fit.
type Merit = (bool, bool, usize);

impl Dialect {
    /// `None` if nothing in `head` looks like a table.
    pub fn of(head: &[u8], is_one_ranks: bool) -> Option<Self> {
        let is_binary =
            head.iter().take(1024).filter(|byte| matches!(byte, 0..9 | 14..27)).count() > 3;
        // Only a rank in brackets begins like JSON or XML.
        let is_markup = match head.trim_ascii_start() {
            [b'[', next, ..] => !next.is_ascii_alphanumeric(),
            start => start.starts_with(b"{") || start.starts_with(b"<"),
        };
        if is_binary || is_markup {
            return None;
        }
        let tries = Separator::ALL.into_iter().rev();
        let found = tries.filter_map(|it| Self::with(&sample(head, it), it, is_one_ranks));
        found.max_by_key(|it| it.0).map(|it| it.1)
    }

    fn with(rows: &[Row], separator: Separator, is_one_ranks: bool) -> Option<(Merit, Self)> {
        let data: Vec<_> = rows.iter().filter(|row| is_data(row)).collect();
        let width = data.last().map_or(0, |row| row.width());
        let is_sentence =
            |row: &Row| row.is_comment || (separator == Separator::Blanks && row.width() != width);
        let mut header = best_header(rows, separator, is_one_ranks);
        header.take_if(|it| !it.merit.0 && !data.is_empty() && is_sentence(&rows[it.at]));
        let titles = &rows[..header.as_ref().map(|it| it.at).or(rows.iter().position(is_data))?];
        let later = data.partition_point(|row| row.line < rows[titles.len()].line);
        let numbers = Numbers::like(&data[later..], separator == Separator::Byte(b';'));
        let unit = titles.iter().rev().find_map(unit_in_words);
        let lines = rows.iter().filter(|row| !row.is_comment).count();
        let is_bare_header = |it: &Header| it.layout.is_ok() && rows.len() < it.at + 5;
        let is_sure = header.as_ref().is_some_and(|it| it.merit.0 || is_bare_header(it));
        if !is_sure && (data.is_empty() || 2 * data.len() + 5 < lines) {
            return None;
        }
        let (merit, header_line, has_header, layout) = match (header, titles.last()) {
            (Some(Header { merit, at, layout }), _) => {
                // Of files that were joined, the one with the header need not come first.
                let fitting = |layout| titles.iter().filter(|row| fits(layout, row)).count();
                let is_late = layout.as_ref().is_ok_and(|layout| fitting(layout) > 1);
                (merit, if is_late { 0 } else { rows[at].line }, true, layout)
            }
            (None, Some(row))
                if separator != Separator::Blanks && row.width() == width && !row.is_comment =>
            {
                let why = format!("has the columns {}, of which none is known", listed(row));
                ((false, false, data.len()), row.line, true, Err(why))
            }
            (None, _) => {
                let layout = guess(&data, numbers, is_one_ranks);
                ((false, layout.is_ok(), data.len()), data[0].line - 1, false, layout)
            }
        };
        Some((merit, Self { separator, numbers, header_line, has_header, unit, layout }))
    }
}

struct Header {
    merit: Merit,
    /// Among the sampled rows.
    at: usize,
    layout: Result<Layout, String>,
}

fn best_header(rows: &[Row], separator: Separator, is_one_ranks: bool) -> Option<Header> {
    let rejoined = |row: &Row, width| {
        let mut row = row.clone();
        if separator == Separator::Blanks {
            rejoin_words(&mut row, width);
        }
        row
    };
    let data = rows.iter().filter(|row| is_data(row)).take(HEADER_TRIES);
    let width = data.map(|row| rejoined(row, 0).width()).min().unwrap_or(0);
    let named = rows.iter().enumerate().filter(|it| it.1.width() > 1 && has_known_heading(it.1));
    let named = named.filter(|it| separator != Separator::Blanks || !is_title(it.1));
    let (mut best, mut first_fitting) = (None::<Header>, usize::MAX);
    for (at, row) in named.take(HEADER_TRIES) {
        if at >= first_fitting {
            break;
        }
        let row = rejoined(row, width);
        let (layout, later) = (Layout::of_header(&row, is_one_ranks), at + 1..rows.len());
        let merit = match &layout {
            Ok(layout) => {
                let mut fitting =
                    later.filter(|&at| fits(layout, &rejoined(&rows[at], row.width()))).peekable();
                first_fitting = first_fitting.min(fitting.peek().copied().unwrap_or(usize::MAX));
                (fitting.peek().is_some(), true, fitting.count())
            }
            Err(_) if is_data(&row) || row.width() < width.min(3) => continue,
            Err(_) => (false, false, later.filter(|&at| is_data(&rows[at])).count()),
        };
        // Of two headers with no rows between them, the first is a title.
        if best.as_ref().is_none_or(|best| merit >= best.merit) {
            let why = |why| format!("has the columns {}, and so {why}", listed(&row));
            best = Some(Header { merit, at, layout: layout.map_err(why) });
        }
    }
    best
}

pub(super) fn listed(row: &Row) -> String {
    let shown: Vec<_> = row.cells().take(12).map(super::quoted).collect();
    shown.join(", ") + if row.width() > 12 { " and more" } else { "" }
}
