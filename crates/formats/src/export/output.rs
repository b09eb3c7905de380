//! A file that appears whole or not at all, compressed if its name says so.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use flate2::write::GzEncoder;
use tempfile::TempPath;

enum Packer {
    None(File),
    Gzip(Box<GzEncoder<File>>),
    Zstd(zstd::Encoder<'static, File>),
}

pub(crate) struct Output {
    writer: BufWriter<Packer>,
    /// `None` where the path is written directly.
    draft: Option<TempPath>,
    path: PathBuf,
}

impl Output {
    /// Makes the folders that lead to it.
    pub fn create(path: &Path) -> io::Result<Self> {
        let folder =
            path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        if path.metadata().is_ok_and(|file| file.permissions().readonly()) {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is write-protected"));
        }
        // Renaming onto a device or a link would replace it.
        let (file, draft) = if path.symlink_metadata().is_ok_and(|file| !file.is_file()) {
            (File::create(path)?, None)
        } else {
            fs::create_dir_all(folder)?;
            let mut builder = tempfile::Builder::new();
            let builder = builder.prefix(".rankle-").permissions(fs::Permissions::from_mode(0o666));
            let (file, draft) = builder.tempfile_in(folder)?.into_parts();
            (file, Some(draft))
        };
        let packer = match path.extension().and_then(|it| it.to_str()) {
            Some("gz") => Packer::Gzip(Box::new(GzEncoder::new(file, flate2::Compression::fast()))),
            Some("zst") => Packer::Zstd(zstd::Encoder::new(file, 1)?),
            _ => Packer::None(file),
        };
        Ok(Self { writer: BufWriter::with_capacity(256 << 10, packer), draft, path: path.into() })
    }

    /// Gives its path.
    pub fn finish(self) -> io::Result<PathBuf> {
        match self.writer.into_inner().map_err(io::IntoInnerError::into_error)? {
            Packer::None(file) => file,
            Packer::Gzip(gzip) => gzip.finish()?,
            Packer::Zstd(zstd) => zstd.finish()?,
        };
        self.draft.map(|draft| draft.persist(&self.path)).transpose()?;
        Ok(self.path)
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
