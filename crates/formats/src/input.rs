//! A file's content, whatever its compression and byte-order mark.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::limits::{FREE_UNPACKED_BYTES, MAX_NAME_BYTES, MAX_UNPACK_RATIO};
use crate::{Error, Progress};

const HEAD_BYTES: usize = 256 << 10;
const MAX_LAYERS: usize = 3;

/// Where a file is cut or damaged, reading ends as at its end, and [`Input::damage`] says why.
pub(crate) struct Input<'a> {
    /// `None` for bytes in memory.
    pub path: Option<PathBuf>,
    /// For messages.
    pub name: String,
    pub progress: Progress<'a>,
    /// Whether the content differs from the file's bytes.
    pub is_compressed: bool,
    head: io::Cursor<Vec<u8>>,
    rest: Box<dyn Read + 'a>,
    file_bytes: u64,
    consumed_bytes: Rc<Cell<u64>>,
    given_bytes: u64,
    damage: Option<io::Error>,
}

struct Counted<R>(R, Rc<Cell<u64>>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&bytes| self.1.set(self.1.get() + bytes as u64))
    }
}

/// The name of a packing that has to be undone first.
fn other_packing(start: &[u8]) -> Option<&'static str> {
    match start {
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Some("xz"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] => Some("bzip2"),
        [b'P', b'K', 3, 4, ..] => Some("zip"),
        _ if start.get(257..262) == Some(b"ustar") => Some("tar"),
        _ => None,
    }
}

impl<'a> Input<'a> {
    pub fn open(path: &Path, progress: Progress<'a>) -> Result<Self, Error> {
        let file = File::open(path).map_err(|error| Error::unreadable(path, &error))?;
        let file_bytes = file.metadata().map_or(0, |it| it.len());
        Self::new(file, file_bytes, Some(path), progress)
    }

    pub fn of_bytes(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::new(bytes, bytes.len() as u64, None, &|_| {})
    }

    fn new(
        source: impl Read + 'a,
        file_bytes: u64,
        path: Option<&Path>,
        progress: Progress<'a>,
    ) -> Result<Self, Error> {
        let name =
            path.and_then(Path::file_name).map_or("the trace".into(), |it| it.to_string_lossy());
        let consumed_bytes = Rc::new(Cell::new(0));
        let mut content: Box<dyn Read> = Box::new(Counted(source, consumed_bytes.clone()));
        let (mut is_compressed, mut damage) = (false, None);
        for _ in 0..=MAX_LAYERS {
            let mut start = Vec::new();
            damage = damage.or(content.by_ref().take(512).read_to_end(&mut start).err());
            if let Some(packing) = other_packing(&start) {
                let help = "unpack it first; only gzip and zstd are read directly";
                return Err(Error::new(format!("{name} is packed with {packing}"), help));
            }
            let magic = start.first_chunk().copied();
            content = Box::new(io::Cursor::new(start).chain(content));
            content = match magic {
                Some([0x1f, 0x8b, 8, _]) => Box::new(flate2::read::MultiGzDecoder::new(content)),
                // The second is a skippable frame, with which pzstd begins.
                Some([0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18]) => {
                    // As `zstd --long` may ask for.
                    let zstd = zstd::Decoder::new(content)
                        .and_then(|mut it| it.window_log_max(31).map(|()| it));
                    Box::new(zstd.map_err(|error| Error::unreadable(Path::new(&*name), &error))?)
                }
                _ => break,
            };
            is_compressed = true;
        }
        let mut decoding = encoding_rs_io::DecodeReaderBytesBuilder::new();
        let mut rest = Box::new(decoding.utf8_passthru(true).strip_bom(true).build(content));
        let mut head = Vec::new();
        damage = damage.or(rest.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut head).err());
        if let Some(error) = damage.as_ref().filter(|_| head.is_empty()) {
            let help = "copy it again from where it was written";
            return Err(Error::new(format!("cannot read {name}: {error}"), help));
        }
        let (path, name, head) = (path.map(Into::into), name.into(), io::Cursor::new(head));
        Ok(Self {
            path,
            name,
            progress,
            is_compressed,
            head,
            rest,
            file_bytes,
            consumed_bytes,
            given_bytes: 0,
            damage,
        })
    }

    /// The start of the content, however much has been read.
    pub fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    /// The lines of the head that are not blank, trimmed.
    pub fn head_lines(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let lines = self.head().split(|byte| matches!(byte, b'\n' | b'\r'));
        lines.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
    }

    /// A sentence, if reading has ended before the file did.
    pub fn damage(&self) -> Option<String> {
        let (error, name, offset) = (self.damage.as_ref()?, &self.name, self.given_bytes);
        Some(format!("{name} is cut or damaged after {offset} bytes of its content: {error}."))
    }

    /// What an error in reading from it means.
    pub fn explain(&self, error: io::Error) -> Error {
        Error::within(error, |error| Error::unreadable(Path::new(&self.name), error))
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut bytes = self.head.read(buffer)?;
        while bytes == 0 && self.damage.is_none() {
            match self.rest.read(buffer) {
                Ok(0) => break,
                Ok(read) => bytes = read,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.damage = Some(error),
            }
        }
        self.given_bytes += bytes as u64;
        let consumed_bytes = self.consumed_bytes.get();
        if self.given_bytes > FREE_UNPACKED_BYTES + MAX_UNPACK_RATIO * consumed_bytes {
            let what =
                format!("{} unpacks to more than {MAX_UNPACK_RATIO} times its size", self.name);
            return Err(Error::new(what, "if it is a real trace, unpack it first").into());
        }
        // Sorting and spooling take the rest.
        (self.progress)(0.7 * (consumed_bytes as f64 / self.file_bytes.max(1) as f64).min(1.0));
        Ok(bytes)
    }
}

/// A name from a file. What is not UTF-8 is taken for Windows' Latin-1.
pub(crate) fn text(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = &bytes[..bytes.len().min(MAX_NAME_BYTES)];
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(error) if error.error_len().is_none() && bytes.len() == MAX_NAME_BYTES => {
            String::from_utf8_lossy(bytes)
        }
        Err(_) => encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0,
    }
}
