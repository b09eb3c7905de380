//! The lines of a text file, with any kind of line end.

use std::io::Read;
use std::ops::Range;

use crate::Error;
use crate::input::Input;
use crate::limits::MAX_LINE_BYTES;

const READ_BYTES: usize = 256 << 10;

pub(crate) struct Line<'a> {
    /// From 1.
    pub number: u64,
    /// Trimmed, and never empty.
    pub bytes: &'a [u8],
    /// With the blanks around it, which can be empty cells.
    pub untrimmed: &'a [u8],
    /// False for a last line without a line end, which may have been cut.
    pub is_ended: bool,
}

pub(crate) struct Lines<'a, 'b> {
    input: &'a mut Input<'b>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    number: u64,
    after_return: bool,
}

impl<'a, 'b> Lines<'a, 'b> {
    pub fn new(input: &'a mut Input<'b>) -> Self {
        Self { input, buffer: vec![0; READ_BYTES], unread: 0..0, number: 0, after_return: false }
    }

    /// The next line that is not blank.
    #[inline]
    pub fn next(&mut self) -> Result<Option<Line<'_>>, Error> {
        let mut searched = 0;
        loop {
            let start = self.unread.start;
            let found =
                memchr::memchr2(b'\n', b'\r', &self.buffer[start + searched..self.unread.end]);
            let end = found.map(|at| start + searched + at);
            searched = if end.is_some() { 0 } else { self.unread.len() };
            if end.is_none() && self.refill()? {
                continue;
            }
            let line = self.unread.start..end.unwrap_or(self.unread.end);
            self.unread.start = end.map_or(line.end, |end| end + 1);
            let is_return = end.is_some_and(|end| self.buffer[end] == b'\r');
            let ends_pair = std::mem::replace(&mut self.after_return, is_return) && !is_return;
            self.number += u64::from(!(ends_pair && line.is_empty()));
            if !self.buffer[line.clone()].trim_ascii().is_empty() {
                let untrimmed = &self.buffer[line];
                let bytes = untrimmed.trim_ascii();
                return Ok(Some(Line {
                    number: self.number,
                    bytes,
                    untrimmed,
                    is_ended: end.is_some(),
                }));
            }
            if end.is_none() {
                return Ok(None);
            }
        }
    }

    /// False at the file's end.
    #[cold]
    fn refill(&mut self) -> Result<bool, Error> {
        let kept = self.unread.len();
        if kept > MAX_LINE_BYTES {
            let (line, name, limit) = (self.number + 1, &self.input.name, MAX_LINE_BYTES >> 20);
            let what = format!("line {line} of {name} is longer than the limit of {limit} MiB");
            return Err(Error::new(what, "check that the file is a trace, and was copied whole"));
        }
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
        }
        self.buffer.resize(self.buffer.len().max(kept + READ_BYTES / 2), 0);
        let read =
            self.input.read(&mut self.buffer[kept..]).map_err(|it| self.input.explain(it))?;
        self.unread = 0..kept + read;
        Ok(read > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_line_end_counts_once() {
        let long = "x".repeat(3 * READ_BYTES);
        let text = format!("\u{feff}a\r\n\r\n b \r{long}\n\nd");
        let mut input = Input::of_bytes(text.as_bytes()).unwrap();
        let (mut lines, mut found) = (Lines::new(&mut input), Vec::new());
        while let Some(line) = lines.next().unwrap() {
            found.push((line.number, line.bytes.len(), line.is_ended));
        }
        assert_eq!(found, [(1, 1, true), (3, 1, true), (4, long.len(), true), (6, 1, false)]);
    }
}
