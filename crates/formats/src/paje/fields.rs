//! Splits a line into fields, which double quotes may enclose.

use std::ops::Range;

/// The fields of one line.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub line: &'a [u8],
    pub ranges: &'a [Range<usize>],
}

fn trimmed(line: &[u8], range: Range<usize>) -> Range<usize> {
    let rest = line[range.clone()].trim_ascii_start();
    let start = range.end - rest.len();
    start..start + rest.trim_ascii_end().len()
}

impl<'a> Fields<'a> {
    /// Appends the fields between runs of spaces and tabs. A `#` that starts one starts a comment.
    #[inline]
    pub fn split_at_spaces(line: &[u8], ranges: &mut Vec<Range<usize>>) {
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
                    ranges.push(trimmed(line, at + 1..end));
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
    }

    /// The same at a separator. pj_dump quotes nothing, so one within brackets belongs to the field.
    #[inline]
    pub fn split_at(separator: u8, line: &[u8], ranges: &mut Vec<Range<usize>>) {
        let (mut start, mut depth, mut is_quoted) = (0, 0_u32, false);
        for (at, &byte) in line.iter().chain([&separator]).enumerate() {
            match byte {
                _ if at == line.len() || byte == separator && depth == 0 && !is_quoted => {
                    let field = trimmed(line, start..at);
                    let quotes = usize::from(matches!(line[field.clone()], [b'"', .., b'"']));
                    ranges.push(trimmed(line, field.start + quotes..field.end - quotes));
                    start = at + 1;
                }
                b'"' => is_quoted = !is_quoted,
                b'(' if !is_quoted && line[at..].contains(&b')') => depth += 1,
                b')' if !is_quoted => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&'a [u8]> {
        self.ranges.get(index).map(|range| &self.line[range.clone()])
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
