//! JSON as tracers write it, read as a stream.
//!
//! Their files lack the closing bracket, and have trailing commas, `NaN`, bytes that are not UTF-8
//! and bare quotes within names. A strict parser would lose the whole file to any of these.

use std::borrow::Cow;
use std::io::Read;
use std::ops::Range;

use crate::Error;
use crate::input::{Input, text};
use crate::limits::{MAX_JSON_NESTING, MAX_LINE_BYTES};

const READ_BYTES: usize = 1 << 20;

/// Why there is no value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    /// The bytes end before it does.
    Cut,
    Malformed,
    TooDeep,
}

fn skip_space(bytes: &[u8], at: usize) -> Result<(usize, u8), Fault> {
    let rest = bytes.get(at..).unwrap_or_default().iter().enumerate();
    rest.map(|(after, &byte)| (at + after, byte)).find(|it| it.1 > b' ').ok_or(Fault::Cut)
}

/// Where the string that opens at `at` ends. A quote closes it only where a string can end.
#[inline]
fn string_end(bytes: &[u8], mut at: usize) -> Result<usize, Fault> {
    at += 1;
    loop {
        let rest = bytes.get(at..).ok_or(Fault::Cut)?;
        let near = rest.iter().take(12).position(|byte| matches!(byte, b'"' | b'\\'));
        at += near.or_else(|| memchr::memchr2(b'"', b'\\', rest)).ok_or(Fault::Cut)? + 1;
        if bytes[at - 1] == b'\\' {
            at += 1;
        } else if matches!(skip_space(bytes, at)?.1, b',' | b':' | b'}' | b']') {
            return Ok(at);
        }
    }
}

/// Where the value that starts at `at` ends.
#[inline]
fn value_end(bytes: &[u8], mut at: usize) -> Result<usize, Fault> {
    let mut depth = 0;
    loop {
        at = match *bytes.get(at).ok_or(Fault::Cut)? {
            b'"' => string_end(bytes, at)?,
            b'{' | b'[' if depth == MAX_JSON_NESTING => return Err(Fault::TooDeep),
            b'{' | b'[' => {
                depth += 1;
                at + 1
            }
            b'}' | b']' | b',' if depth == 0 => return Err(Fault::Malformed),
            b'}' | b']' => {
                depth -= 1;
                at + 1
            }
            _ if depth > 0 => at + 1,
            _ => {
                let is_end = |byte: &u8| matches!(byte, 0..=b' ' | b',' | b'}' | b']' | b'{');
                at + bytes[at..].iter().position(is_end).ok_or(Fault::Cut)?
            }
        };
        if depth == 0 {
            return Ok(at);
        }
    }
}

/// Visits the members of the object at the start of `bytes`, and gives its length.
#[inline]
pub(super) fn members<'a>(
    bytes: &'a [u8],
    mut visitor: impl FnMut(&'a [u8], Value<'a>),
) -> Result<usize, Fault> {
    let (mut at, b'{') = skip_space(bytes, 0)? else { return Err(Fault::Malformed) };
    loop {
        let key = match skip_space(bytes, at + 1)? {
            (end, b'}') => return Ok(end + 1),
            (start, b'"') => start + 1..string_end(bytes, start)? - 1,
            _ => return Err(Fault::Malformed),
        };
        let (colon, b':') = skip_space(bytes, key.end + 1)? else { return Err(Fault::Malformed) };
        let start = skip_space(bytes, colon + 1)?.0;
        let end = value_end(bytes, start)?;
        visitor(&bytes[key], Value(&bytes[start..end]));
        at = match skip_space(bytes, end)? {
            (comma, b',') => comma,
            (end, b'}') => return Ok(end + 1),
            _ => return Err(Fault::Malformed),
        };
    }
}

/// A value as it is written, or nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Value<'a>(pub &'a [u8]);

impl<'a> Value<'a> {
    /// Without quotes, so that a number and a string of it are the same. Empty for `null`.
    pub fn bare(self) -> &'a [u8] {
        match self.0 {
            [b'"', inside @ .., b'"'] => inside,
            b"null" => b"",
            other => other,
        }
    }

    /// The same with its escapes undone. A string with a wrong one stays as it is written.
    #[inline]
    pub fn unescaped(self) -> Cow<'a, [u8]> {
        let parsed = self.0.contains(&b'\\').then(|| serde_json::from_slice::<String>(self.0).ok());
        parsed.flatten().map_or(self.bare().into(), |string| string.into_bytes().into())
    }

    pub fn text(self) -> String {
        text(&self.unescaped()).into()
    }

    pub fn number<T: std::str::FromStr>(self) -> Option<T> {
        let text = std::str::from_utf8(self.bare()).ok()?.trim();
        text.strip_suffix(".0").unwrap_or(text).parse().ok()
    }

    /// Visits its members, if it is an object.
    pub fn members(self, visitor: impl FnMut(&'a [u8], Value<'a>)) {
        // It has been seen to be whole, and what else is wrong with it only hides members.
        let _ = members(self.0, visitor);
    }

    /// One of its members.
    pub fn get(self, key: &str) -> Self {
        let mut found = Self::default();
        self.members(|name, value| found = if name == key.as_bytes() { value } else { found });
        found
    }
}

/// A position in a file, which holds one small value at a time.
pub(super) struct Stream<'a, 'b> {
    pub input: &'a mut Input<'b>,
    buffer: Vec<u8>,
    unread: Range<usize>,
    /// Of the buffer's start.
    base_offset: u64,
}

impl<'a, 'b> Stream<'a, 'b> {
    pub fn new(input: &'a mut Input<'b>) -> Self {
        Self { input, buffer: Vec::new(), unread: 0..0, base_offset: 0 }
    }

    pub fn offset(&self) -> u64 {
        self.base_offset + self.unread.start as u64
    }

    fn rest(&self) -> &[u8] {
        &self.buffer[self.unread.clone()]
    }

    /// Whether no other event follows the one that starts here. The file must have been read to its end.
    pub fn is_last_object(&self) -> bool {
        memchr::memmem::find_iter(self.rest(), b"\"ph\"").nth(1).is_none()
    }

    /// Passes the byte that [`Self::peek`] gave.
    pub fn step(&mut self) {
        self.unread.start = self.unread.end.min(self.unread.start + 1);
    }

    /// The next byte that is neither space nor comma.
    pub fn peek(&mut self) -> Result<Option<u8>, Error> {
        self.seek(|byte| byte > b' ' && byte != b',')
    }

    /// Goes to the next byte of some kind.
    pub fn seek(&mut self, mut is_wanted: impl FnMut(u8) -> bool) -> Result<Option<u8>, Error> {
        loop {
            if let Some(at) = self.rest().iter().position(|&byte| is_wanted(byte)) {
                self.unread.start += at;
                return Ok(Some(self.buffer[self.unread.start]));
            }
            self.unread.start = self.unread.end;
            if !self.refill()? {
                return Ok(None);
            }
        }
    }

    /// Gives `parse` ever more bytes until they are enough, and passes as many as it has used.
    #[inline]
    pub fn take(
        &mut self,
        mut parse: impl FnMut(&[u8]) -> Result<usize, Fault>,
    ) -> Result<Result<(), Fault>, Error> {
        loop {
            match parse(self.rest()) {
                Ok(used_bytes) => {
                    self.unread.start += used_bytes;
                    return Ok(Ok(()));
                }
                Err(Fault::Cut) if self.refill()? => {}
                Err(Fault::TooDeep) => {
                    return Err(self.beyond(format!("{MAX_JSON_NESTING} levels of nesting")));
                }
                Err(fault) => return Ok(Err(fault)),
            }
        }
    }

    /// The next value, which must be small.
    pub fn value(&mut self) -> Result<Result<Value<'_>, Fault>, Error> {
        let start = self.peek().map(|_| self.offset())?;
        let taken = self.take(|bytes| value_end(bytes, 0))?;
        let from = || (start - self.base_offset) as usize;
        Ok(taken.map(|()| Value(&self.buffer[from()..self.unread.start])))
    }

    /// The next member's key, after which its value follows.
    pub fn key(&mut self) -> Result<Result<Vec<u8>, Fault>, Error> {
        let key = self.value()?.map(|key| key.bare().to_vec());
        Ok(match (key, self.peek()?) {
            (Ok(key), Some(b':')) => {
                self.step();
                Ok(key)
            }
            (Ok(_), Some(_)) => Err(Fault::Malformed),
            (key, _) => key.and(Err(Fault::Cut)),
        })
    }

    /// Passes a member's value of any size.
    pub fn skip_value(&mut self) -> Result<(), Error> {
        let (mut depth, mut in_string, mut is_escaped) = (0_u64, false, false);
        self.seek(|byte| {
            match byte {
                _ if is_escaped => is_escaped = false,
                b'\\' => is_escaped = in_string,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b',' | b'}' | b']' if depth == 0 => return true,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            false
        })?;
        Ok(())
    }

    fn beyond(&self, limit: String) -> Error {
        let (name, offset) = (&self.input.name, self.offset());
        let what = format!("the value at offset {offset} of {name} exceeds the limit of {limit}");
        Error::new(what, "check that the file is a trace, and was copied whole")
    }

    /// False at the file's end.
    #[cold]
    fn refill(&mut self) -> Result<bool, Error> {
        let kept = self.unread.len();
        if kept > MAX_LINE_BYTES {
            return Err(self.beyond(format!("{} MiB", MAX_LINE_BYTES >> 20)));
        }
        self.base_offset = self.offset();
        self.buffer.drain(..self.unread.start);
        let mut more = self.input.by_ref().take(kept.max(READ_BYTES) as u64);
        let read = more.read_to_end(&mut self.buffer).map_err(|it| self.input.explain(it))?;
        self.unread = 0..kept + read;
        Ok(read > 0)
    }
}
