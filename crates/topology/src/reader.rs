//! What the machine file and the topology file share: their text, and faults by line.

use std::ops::Range;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A larger file is no machine, topology or job file.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// What is wrong in a file.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {what}")]
pub struct BadLine {
    /// From 1.
    pub line: usize,
    /// The fault, with its key.
    pub what: String,
    /// What was expected.
    pub help: String,
}

pub(crate) type Value<'a> = Spanned<DeValue<'a>>;

/// All of a machine, topology or job file, or an error if it is too large for one.
pub fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        ..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20))),
    }
}

/// UTF-8 or whatever the byte order mark says, with any line ends.
pub fn decode(file: &[u8]) -> String {
    encoding_rs::UTF_8.decode(file).0.replace("\r\n", "\n").replace('\r', "\n")
}

pub(crate) struct Reader<'a>(pub &'a str);

impl<'a> Reader<'a> {
    /// The whole file, or its first fault of syntax with this help.
    pub fn table(&self, help: &str) -> Result<DeTable<'a>, BadLine> {
        DeTable::parse(self.0).map(Spanned::into_inner).map_err(|error| {
            let at = error.span().unwrap_or(0..0);
            let before = self.0.get(..at.start).unwrap_or_default();
            let line = self.excerpt(before.rfind('\n').map_or(0, |end| end + 1)..self.0.len());
            self.fault(at, format!("`{line}` is not TOML: {}", error.message().trim_end()), help)
        })
    }

    pub fn fault(&self, at: Range<usize>, what: String, help: &str) -> BadLine {
        let line = 1 + self.0.bytes().take(at.start).filter(|&byte| byte == b'\n').count();
        BadLine { line, what, help: help.into() }
    }

    pub fn excerpt(&self, at: Range<usize>) -> String {
        let text = self.0.get(at).and_then(|text| text.lines().next()).unwrap_or_default();
        text.trim().chars().take(60).collect()
    }

    pub fn unknown(&self, key: Range<usize>, place: &str, keys: &str) -> BadLine {
        let what = format!("the key {} is unknown", self.excerpt(key.clone()));
        self.fault(key, what, &format!("the keys of {place} are {keys}"))
    }
}
