//! Turns text into rows of cells, and knows the line of each.

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use crate::Error;
use crate::input::Input;
use crate::limits::MAX_LINE_BYTES;
use crate::lines::Lines;
use crate::table::guard::unguarded;

/// What parts the cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Separator {
    Byte(u8),
    /// Any run of spaces and tabs.
    Blanks,
}

impl Separator {
    /// Where several fit equally well, the first wins.
    pub const ALL: [Self; 5] =
        [Self::Byte(b';'), Self::Byte(b','), Self::Byte(b'\t'), Self::Byte(b'|'), Self::Blanks];
}

#[derive(Clone, Debug, Default)]
pub(super) struct Row {
    /// Where it starts, from 1.
    pub line: u64,
    pub is_comment: bool,
    /// Whether the file ends within it.
    pub is_open: bool,
    text: String,
    ends: Vec<usize>,
}

impl Row {
    pub fn reset(&mut self, line: u64) {
        (self.line, self.is_comment, self.is_open) = (line, false, false);
        self.text.clear();
        self.ends.clear();
    }

    pub fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.ends.push(self.text.len());
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// The number of cells, without the empty ones at the end.
    pub fn width(&self) -> usize {
        (0..self.ends.len()).rfind(|&at| !self.cell(at).is_empty()).map_or(0, |at| at + 1)
    }

    /// A cell as it was written.
    pub fn exact(&self, at: usize) -> &str {
        let Some(&end) = self.ends.get(at) else { return "" };
        &self.text[at.checked_sub(1).map_or(0, |before| self.ends[before])..end]
    }

    /// A cell without the blanks around it, or the quotes that a blank hid from the parser.
    pub fn cell(&self, at: usize) -> &str {
        let cell = self.exact(at).trim_matches(|it: char| it.is_whitespace() || it == '\u{feff}');
        let within = |quote| cell.strip_prefix(quote)?.strip_suffix(quote);
        within('"').or_else(|| within('\'')).map_or(cell, str::trim)
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.width()).map(|at| self.cell(at))
    }

    /// Makes one cell of those from `first` to `last`.
    pub fn join(&mut self, first: usize, last: usize, between: char) {
        let mut joined = Self { text: String::new(), ends: Vec::new(), ..*self };
        for at in 0..self.ends.len() {
            if at > first && at <= last {
                joined.ends.pop();
                joined.text.push(between);
            }
            joined.push(self.exact(at));
        }
        *self = joined;
    }

    pub fn truncate(&mut self, width: usize) {
        self.ends.truncate(width);
    }

    /// Whether it is blank, or only a ruled line.
    pub fn says_nothing(&self) -> bool {
        !self.text.chars().any(char::is_alphanumeric)
    }
}

/// Where rows come from.
pub(super) trait Rows {
    /// Fills `row` with the next one, if there is one.
    fn next(&mut self, row: &mut Row) -> Result<bool, Error>;
}

/// What follows the mark, if the line is a comment.
fn comment(line: &[u8]) -> Option<&[u8]> {
    // An OpenMP region, and a spreadsheet's errors.
    let cells = ["!$", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"];
    let rest = ["#", "%", "//", "!"].iter().find_map(|mark| line.strip_prefix(mark.as_bytes()));
    rest.filter(|_| !cells.iter().any(|cell| line.starts_with(cell.as_bytes())))
}

/// The cells of one row, as far as it has been read.
struct Parser {
    csv: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    filled_bytes: usize,
    filled_ends: usize,
}

impl Parser {
    /// Whether the row is complete. No input means that there is no more.
    fn feed(&mut self, mut input: &[u8]) -> bool {
        let is_last = input.is_empty();
        while is_last || !input.is_empty() {
            let (bytes, ends) =
                (&mut self.bytes[self.filled_bytes..], &mut self.ends[self.filled_ends..]);
            let (result, read, written, ended) = self.csv.read_record(input, bytes, ends);
            self.filled_bytes += written;
            self.filled_ends += ended;
            input = &input[read..];
            match result {
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::InputEmpty => break,
                ReadRecordResult::Record | ReadRecordResult::End => return true,
            }
        }
        false
    }
}

pub(super) struct TextRows<'a, 'b> {
    name: String,
    lines: Lines<'a, 'b>,
    separator: Separator,
    parser: Parser,
    spaced: Vec<u8>,
}

impl<'a, 'b> TextRows<'a, 'b> {
    pub fn new(input: &'a mut Input<'b>, separator: Separator) -> Self {
        let delimiter = if let Separator::Byte(byte) = separator { byte } else { b' ' };
        let csv =
            ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
        let (bytes, ends) = (vec![0; 1024], vec![0; 64]);
        let parser = Parser { csv, bytes, ends, filled_bytes: 0, filled_ends: 0 };
        let name = input.name.clone();
        Self { name, lines: Lines::new(input), separator, parser, spaced: Vec::new() }
    }

    /// Reads lines until the row is complete. False if there is none.
    fn parse(&mut self, row: &mut Row) -> Result<bool, Error> {
        let (parser, mut lines) = (&mut self.parser, 0);
        parser.csv.reset();
        (parser.filled_bytes, parser.filled_ends) = (0, 0);
        while let Some(line) = self.lines.next()?.filter(|_| parser.filled_bytes < MAX_LINE_BYTES) {
            let mut text = line.untrimmed;
            if lines == 0 {
                row.reset(line.number);
                let comment = comment(line.bytes);
                (row.is_comment, text) = (comment.is_some(), comment.unwrap_or(text));
            }
            if self.separator == Separator::Blanks && text.contains(&b'\t') {
                self.spaced.clear();
                self.spaced.extend(text.iter().map(|&it| if it == b'\t' { b' ' } else { it }));
                text = &self.spaced;
            }
            (row.is_open, lines) = (!line.is_ended, lines + 1);
            if !text.is_empty() {
                parser.feed(text);
            }
            if parser.feed(b"\n") || (row.is_comment && parser.feed(b"")) {
                return Ok(true);
            }
        }
        if lines > 1 {
            let what = format!("the quote in line {} of {} is never closed", row.line, self.name);
            return Err(Error::new(what, "close it, or take it out"));
        }
        row.is_open = true;
        Ok(lines == 1 && parser.feed(b""))
    }
}

impl Rows for TextRows<'_, '_> {
    fn next(&mut self, row: &mut Row) -> Result<bool, Error> {
        if !self.parse(row)? {
            return Ok(false);
        }
        let mut start = 0;
        for &end in &self.parser.ends[..self.parser.filled_ends] {
            let bytes = &self.parser.bytes[std::mem::replace(&mut start, end)..end];
            match str::from_utf8(bytes) {
                Ok("") if self.separator == Separator::Blanks => {}
                Ok(text) => row.push(&unguarded(text)),
                Err(_) => row.push(&crate::input::text(bytes)),
            }
        }
        Ok(true)
    }
}
