//! A file that appears whole or not at all, compressed if its name says so.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use rankle_output::Draft;

enum Packer {
    None(File),
    Gzip(Box<GzEncoder<File>>),
    Zstd(zstd::Encoder<'static, File>),
}

pub(crate) struct Output {
    writer: BufWriter<Packer>,
    draft: Draft,
}

impl Output {
    /// Makes the folders that lead to it.
    pub fn create(path: &Path) -> io::Result<Self> {
        path.parent().map(fs::create_dir_all).transpose()?;
        let (file, draft) = rankle_output::create(path)?;
        let packer = match path.extension().and_then(|it| it.to_str()) {
            Some("gz") => Packer::Gzip(Box::new(GzEncoder::new(file, flate2::Compression::fast()))),
            Some("zst") => Packer::Zstd(zstd::Encoder::new(file, 1)?),
            _ => Packer::None(file),
        };
        Ok(Self { writer: BufWriter::with_capacity(256 << 10, packer), draft })
    }

    /// Gives its path.
    pub fn finish(self) -> io::Result<PathBuf> {
        match self.writer.into_inner().map_err(io::IntoInnerError::into_error)? {
            Packer::None(file) => file,
            Packer::Gzip(gzip) => gzip.finish()?,
            Packer::Zstd(zstd) => zstd.finish()?,
        };
        let path = self.draft.path().into();
        self.draft.finish().map(|()| path)
    }
}

impl Packer {
    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::None(file) => file,
            Self::Gzip(gzip) => gzip,
            Self::Zstd(zstd) => zstd,
        }
    }
}

impl Write for Packer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

impl Write for Output {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
