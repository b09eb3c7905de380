//! Splits a line into fields, which double quotes may enclose.

use std::ops::Range;

/// The fields of one line.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    line: &'a [u8],
    ranges: &'a [Range<usize>],
}

impl<'a> Fields<'a> {
    /// At runs of spaces and tabs. A `#` that starts a field starts a comment.
    #[inline]
    pub fn at_spaces(line: &'a [u8], ranges: &'a mut Vec<Range<usize>>) -> Self {
        ranges.clear();
        let mut at = 0;
        while let Some(&byte) = line.get(at) {
            let length = |from: usize, ends: fn(&u8) -> bool| {
                line[from..].iter().position(ends).unwrap_or(line.len() - from)
            };
            match byte {
                b' ' | b'\t' => {}
                b'#' => break,
                b'"' => {
                    let end = at + 1 + length(at + 1, |&byte| byte == b'"');
                    ranges.push(at + 1..end);
                    at = end;
                }
                _ => {
                    let end = at + length(at, |&byte| byte == b' ' || byte == b'\t');
                    ranges.push(at..end);
                    at = end;
                }
            }
            at += 1;
        }
        Self { line, ranges }
    }

    /// At each separator. pj_dump quotes nothing, so one within brackets belongs to the field.
    #[inline]
    pub fn at_separator(line: &'a [u8], separator: u8, ranges: &'a mut Vec<Range<usize>>) -> Self {
        ranges.clear();
        let (mut start, mut depth, mut is_quoted) = (0, 0_u32, false);
        for (at, &byte) in line.iter().chain([&separator]).enumerate() {
            match byte {
                _ if at == line.len() || byte == separator && depth == 0 && !is_quoted => {
                    let field = &line[start..at];
                    let first = start + field.len() - field.trim_ascii_start().len();
                    let quotes = usize::from(matches!(field.trim_ascii(), [b'"', .., b'"']));
                    ranges.push(first + quotes..first + field.trim_ascii().len() - quotes);
                    start = at + 1;
                }
                b'"' => is_quoted = !is_quoted,
                b'(' if !is_quoted && line[at..].contains(&b')') => depth += 1,
                b')' if !is_quoted => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        Self { line, ranges }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        self.ranges.get(index).map(|range| self.line[range.clone()].trim_ascii())
    }

    pub fn skip(self, count: usize) -> Self {
        Self { ranges: self.ranges.get(count..).unwrap_or_default(), ..self }
    }
}

/// A finite number, perhaps with a decimal comma.
pub(super) fn number(text: &[u8]) -> Option<f64> {
    let text = std::str::from_utf8(text).ok()?;
    text.parse().or_else(|_| text.replace(',', ".").parse()).ok().filter(|it: &f64| it.is_finite())
}

/// A size or a count, which some tools write with decimals.
#[inline]
pub(super) fn whole_number(text: &[u8]) -> Option<u64> {
    u64::try_from(crate::TimeUnit::Nanoseconds.parse_ns(text)?).ok()
}
