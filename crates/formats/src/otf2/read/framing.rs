//! Finds how many records of a file are intact, before libotf2 is let at them.
//!
//! The library trusts its files. In a cut one it reads on into stale memory, where it finds events
//! that never happened or goes round for ever, and a damaged count takes it out of its buffer. So
//! it is only ever asked for records that have been seen to be whole here.
//!
//! A file is a row of equal chunks, of which the last is short. Each has a header and records, and
//! each record a kind and a length. Nothing but that framing is decoded.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

const END_OF_CHUNK: u8 = 0;
const END_OF_FILE: u8 = 2;
const CHUNK_HEADER: u8 = 3;
const LITTLE_ENDIAN: u8 = 0x42;
const BIG_ENDIAN: u8 = 0x23;
const HEADER_BYTES: usize = 18;
const FIRST_RECORD_KIND: u8 = 10;
// Among events:
const TIMESTAMP: u8 = 5;
const ATTRIBUTES: u8 = 6;
const PROGRAM_BEGIN: u8 = 83;
// Among definitions:
const MAPPING_TABLE: u8 = 5;
const STRING: u8 = 10;
const GROUP: u8 = 18;

const WINDOW_BYTES: usize = 64 << 10;

/// What a file holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Events,
    GlobalDefinitions,
    LocalDefinitions,
}

/// Why the intact records end, with the offset where they do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum End {
    Whole,
    Missing,
    Cut(u64),
    Damaged(u64),
}

/// Why a walk through one window stops.
enum Stop {
    /// The next record needs this many bytes.
    Short(usize),
    ChunkEnd,
    FileEnd,
    Damage,
}

/// A position in one file.
pub(super) struct Framing {
    path: PathBuf,
    content: Content,
    chunk_bytes: u64,
    pub offset: u64,
    is_big_endian: bool,
    /// The number of the chunk's last event, by its header.
    promised: u64,
    seen: u64,
    ticks: u64,
    /// The records known to be intact. A time is trusted once the next is no earlier.
    pub intact: u64,
    /// A bit for each kind of mapping table that has been seen.
    pub mappings: u64,
    pub end: Option<End>,
}

impl Framing {
    pub fn new(path: PathBuf, content: Content, chunk_bytes: u64) -> Self {
        let (offset, promised, seen, ticks, intact, mappings) = Default::default();
        let (is_big_endian, end) = Default::default();
        Self {
            path,
            content,
            chunk_bytes,
            offset,
            is_big_endian,
            promised,
            seen,
            ticks,
            intact,
            mappings,
            end,
        }
    }

    /// Goes to the end of what is intact.
    pub fn finish(&mut self) -> End {
        let mut window = Vec::new();
        loop {
            match self.end {
                Some(end) => return end,
                None => self.advance(&mut window),
            }
        }
    }

    /// Goes on by one window. The file is opened each time, since a rank may have hundreds.
    pub fn advance(&mut self, window: &mut Vec<u8>) {
        let Ok(file) = File::open(&self.path) else {
            self.end = Some(if self.offset == 0 { End::Missing } else { End::Cut(self.offset) });
            return;
        };
        let file_bytes = file.metadata().map_or(0, |it| it.len());
        let mut wanted_bytes = WINDOW_BYTES;
        loop {
            let left_in_chunk = (self.chunk_bytes - self.offset % self.chunk_bytes) as usize;
            let left_in_file = file_bytes.saturating_sub(self.offset) as usize;
            window.resize(wanted_bytes.min(left_in_chunk).min(left_in_file), 0);
            if file.read_exact_at(window, self.offset).is_err() {
                self.end = Some(End::Damaged(self.offset));
                return;
            }
            let (used_bytes, stop) = self.walk(window);
            self.offset += used_bytes as u64;
            if self.content != Content::Events {
                self.intact = self.seen;
            }
            let is_complete = self.content != Content::Events || self.seen == self.promised;
            self.end = match stop {
                // Every chunk keeps a byte for its end.
                Stop::Short(bytes) if bytes > left_in_chunk - used_bytes => {
                    Some(End::Damaged(self.offset))
                }
                Stop::Short(bytes) if bytes > left_in_file - used_bytes => {
                    self.intact = self.seen;
                    Some(End::Cut(self.offset))
                }
                Stop::Short(bytes) if used_bytes == 0 => {
                    wanted_bytes = bytes.max(2 * wanted_bytes);
                    continue;
                }
                Stop::Short(_) => None,
                Stop::ChunkEnd if is_complete => {
                    self.offset = self.offset.next_multiple_of(self.chunk_bytes);
                    None
                }
                Stop::FileEnd if is_complete => {
                    self.intact = self.seen;
                    Some(End::Whole)
                }
                _ => Some(End::Damaged(self.offset)),
            };
            if self.end.is_none() && self.offset >= file_bytes {
                self.intact = self.seen;
                self.end = Some(End::Cut(file_bytes));
            }
            return;
        }
    }

    /// Gives the bytes of the whole records at the start of `window`, and what follows them.
    fn walk(&mut self, window: &[u8]) -> (usize, Stop) {
        let mut at = 0;
        if self.offset.is_multiple_of(self.chunk_bytes) {
            match window.first_chunk::<HEADER_BYTES>() {
                Some(header @ [CHUNK_HEADER, order @ (LITTLE_ENDIAN | BIG_ENDIAN), ..]) => {
                    self.is_big_endian = *order == BIG_ENDIAN;
                    self.promised = self.number(&header[10..]);
                    at = HEADER_BYTES;
                }
                Some(_) => return (0, Stop::Damage),
                None => return (0, Stop::Short(HEADER_BYTES)),
            }
        }
        loop {
            let step = match self.content {
                Content::Events => self.event(&window[at..]),
                _ => self.definition(&window[at..]),
            };
            match step {
                Ok(bytes) => at += bytes,
                Err(stop) => return (at, stop),
            }
        }
    }

    /// Passes one event, with the time and the attributes that go before it.
    #[inline(always)]
    fn event(&mut self, bytes: &[u8]) -> Result<usize, Stop> {
        let (mut at, mut ticks) = (0, self.ticks);
        if bytes.first() == Some(&TIMESTAMP) {
            let stamp = *bytes[1..].first_chunk().ok_or(Stop::Short(9))?;
            ticks = if self.is_big_endian { u64::from_be_bytes } else { u64::from_le_bytes }(stamp);
            if ticks < self.ticks {
                return Err(Stop::Damage);
            }
            at = 9;
        }
        if bytes.get(at) == Some(&ATTRIBUTES) {
            let (body, end) = self.body(bytes, at)?;
            self.check_array(body, 3)?;
            at = end;
        }
        let end = match *bytes.get(at).ok_or(Stop::Short(at + 1))? {
            END_OF_CHUNK if at == 0 => return Err(Stop::ChunkEnd),
            END_OF_FILE if at == 0 => return Err(Stop::FileEnd),
            ..FIRST_RECORD_KIND => return Err(Stop::Damage),
            // The oldest kinds with one number have no length of their own.
            12 | 13 | 16 | 17 | 20 | 21 | 24 | 28..=30 => match bytes.get(at + 1) {
                Some(&size @ 0..=8) => at + 2 + usize::from(size),
                Some(0xff) | None => at + 2,
                Some(_) => return Err(Stop::Damage),
            },
            PROGRAM_BEGIN => {
                let (body, end) = self.body(bytes, at)?;
                self.check_array(self.compressed(body)?.1, 1)?;
                end
            }
            _ => self.body(bytes, at)?.1,
        };
        if end > bytes.len() {
            return Err(Stop::Short(end));
        }
        if ticks > self.ticks {
            (self.ticks, self.intact) = (ticks, self.seen);
        }
        self.seen += 1;
        Ok(end)
    }

    fn definition(&mut self, bytes: &[u8]) -> Result<usize, Stop> {
        let kind = match *bytes.first().ok_or(Stop::Short(1))? {
            END_OF_CHUNK => return Err(Stop::ChunkEnd),
            END_OF_FILE => return Err(Stop::FileEnd),
            kind if kind < MAPPING_TABLE => return Err(Stop::Damage),
            kind => kind,
        };
        let (body, end) = self.body(bytes, 0)?;
        match kind {
            STRING if !self.compressed(body)?.1.contains(&0) => return Err(Stop::Damage),
            GROUP => {
                let after_name = self.compressed(self.compressed(body)?.1)?.1;
                self.check_array(after_name.get(1..).ok_or(Stop::Damage)?, 1)?;
            }
            MAPPING_TABLE if self.content == Content::LocalDefinitions => {
                let (&mapped, map) = body.split_first().ok_or(Stop::Damage)?;
                // A dense table has one number for each entry, and a sparse one two.
                let (_, [mode @ (0 | 1), ..]) = self.compressed(map)? else {
                    return Err(Stop::Damage);
                };
                self.check_array(map, 1 + u64::from(*mode))?;
                self.mappings |= 1u64.checked_shl(mapped.into()).unwrap_or(0);
            }
            _ => {}
        }
        self.seen += 1;
        Ok(end)
    }

    /// The content of the record at `at`, and where it ends.
    #[inline(always)]
    fn body<'a>(&self, bytes: &'a [u8], at: usize) -> Result<(&'a [u8], usize), Stop> {
        let (start, length) = match *bytes.get(at + 1).ok_or(Stop::Short(at + 2))? {
            0xff => (at + 10, self.number(bytes.get(at + 2..at + 10).ok_or(Stop::Short(at + 10))?)),
            length => (at + 2, length.into()),
        };
        let end = start.saturating_add(length as usize);
        Ok((bytes.get(start..end).ok_or(Stop::Short(end))?, end))
    }

    /// Checks that the count at the start of `bytes` has room for its elements.
    fn check_array(&self, bytes: &[u8], least_bytes_each: u64) -> Result<(), Stop> {
        let (count, rest) = self.compressed(bytes)?;
        (count <= rest.len() as u64 / least_bytes_each).then_some(()).ok_or(Stop::Damage)
    }

    /// A number behind a byte that gives its size, and what follows it.
    fn compressed<'a>(&self, bytes: &'a [u8]) -> Result<(u64, &'a [u8]), Stop> {
        match bytes.split_first() {
            Some((0xff, rest)) => Ok((u64::MAX, rest)),
            Some((&size @ 0..=8, rest)) => {
                let (number, rest) = rest.split_at_checked(size.into()).ok_or(Stop::Damage)?;
                Ok((self.number(number), rest))
            }
            _ => Err(Stop::Damage),
        }
    }

    fn number(&self, bytes: &[u8]) -> u64 {
        let push = |number: u64, byte: &u8| number << 8 | u64::from(*byte);
        if self.is_big_endian { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) }
    }
}
