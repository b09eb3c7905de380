//! A file that the user asked for, which appears whole or not at all.
//!
//! This crate is internal to Rankle, and may change in any release.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use tempfile::TempPath;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Gives a file its name. If it is dropped unfinished, what had that name stays as it was.
pub struct Draft {
    path: PathBuf,
    /// What is written and what it will replace. `None` where the path is written directly.
    renaming: Option<(TempPath, PathBuf)>,
}

/// Whether it leads to a pipe, a device or an open descriptor, which must not be replaced.
pub fn is_written_directly(path: &Path) -> bool {
    replaceable(path).is_none() && !path.is_dir()
}

/// The end of the path's links, if that is a plain file or nothing yet.
fn replaceable(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..=MAX_LINKS {
        let Ok(target) = path.read_link() else {
            return (path.is_file() || !path.exists()).then_some(path);
        };
        let folder = path.parent()?;
        // /dev/stdout leads through /proc to a file that somebody is still writing.
        if folder.canonicalize().is_ok_and(|it| it.starts_with("/proc")) {
            return None;
        }
        path = folder.join(target);
    }
    None
}

/// The process's own output is shared: opened anew, the two would write over each other.
fn open_directly(path: &Path) -> io::Result<File> {
    let identity = |it: &Metadata| (it.dev(), it.ino());
    let wanted = path.metadata()?;
    let (stdout, stderr) = (io::stdout(), io::stderr());
    let own = [stdout.as_fd(), stderr.as_fd()].map(|it| it.try_clone_to_owned());
    let own = (own.into_iter().flatten().map(File::from))
        .find(|file| file.metadata().is_ok_and(|it| identity(&it) == identity(&wanted)));
    match own {
        // A pipe has no offset to share, and another process may have made it non-blocking.
        // Only its maker may open it anew, though.
        Some(own) if wanted.file_type().is_fifo() => Ok(reopen_pipe(path).unwrap_or(own)),
        Some(own) => Ok(own),
        None => File::options().append(true).open(path),
    }
}

/// Its writes wait for the reader. The opening does not, since that reader may have gone.
fn reopen_pipe(path: &Path) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let pipe = rustix::fs::open(path, flags, Mode::empty())?;
    rustix::fs::fcntl_setfl(&pipe, OFlags::empty())?;
    Ok(pipe.into())
}

/// The file to write to. Its folder must exist.
pub fn create(path: &Path) -> io::Result<(File, Draft)> {
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let Some(destination) = replaceable(path) else {
        return Ok((open_directly(path)?, Draft { path: path.into(), renaming: None }));
    };
    let old = destination.metadata().ok();
    if let Some(old) = &old {
        if old.permissions().readonly() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is write-protected"));
        }
        // A renaming would also replace another user's file.
        File::options().write(true).open(&destination)?;
    }
    // Hidden, it is not taken for a trace, and by this name a run folder knows it as its own.
    // Made thus, it has the user's umask, and an error does not name the temporary file.
    let made = (tempfile::Builder::new().prefix(".rankle-output.").suffix(".draft"))
        .make_in(destination.parent().unwrap_or(&destination), |it| File::create_new(it))?;
    let (file, temporary) = made.into_parts();
    if let Some(old) = old {
        // Only a member may give it the group, and some file systems have neither groups nor modes.
        let _ = fchown(&file, None, Some(old.gid()));
        let _ = file.set_permissions(old.permissions());
    }
    Ok((file, Draft { path: path.into(), renaming: Some((temporary, destination)) }))
}

/// All of a file at once.
pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let (mut file, draft) = create(path)?;
    file.write_all(bytes)?;
    draft.finish()
}

impl Draft {
    /// The name that the file will have.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Call it once all is written.
    pub fn finish(self) -> io::Result<()> {
        self.renaming.map_or(Ok(()), |(written, destination)| Ok(written.persist(destination)?))
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::{PermissionsExt, chown, symlink};

    use rankle_trace::folder::RunFolder;

    use super::*;

    #[test]
    fn the_old_file_stays_until_the_new_one_is_finished() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write(&path, b"old").unwrap();
        let (mut file, draft) = create(&path).unwrap();
        file.write_all(b"half").unwrap();
        drop(draft);
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
        write(&path, b"new").unwrap();
        assert_eq!(fs::read(&path).unwrap(), b"new");
    }

    #[test]
    fn an_unfinished_page_is_hidden_and_belongs_to_its_run_folder() {
        let folder = tempfile::tempdir().unwrap();
        let _unfinished = create(&RunFolder::new(folder.path()).page_path()).unwrap();
        let name = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().file_name();
        assert!(RunFolder::is_own_name(name.to_str().unwrap()), "{name:?}");
        assert!(name.to_str().unwrap().starts_with('.'));
    }

    #[test]
    fn a_link_stays_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        symlink("target", &link).unwrap();
        write(&link, b"old").unwrap();
        drop(create(&link).unwrap());
        assert_eq!(fs::read(&target).unwrap(), b"old");
        write(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(target).unwrap(), b"new");
    }

    #[test]
    fn refuses_a_ring_of_links() {
        let folder = tempfile::tempdir().unwrap();
        let link = folder.path().join("link");
        symlink("link", &link).unwrap();
        assert!(write(&link, b"new").is_err());
        assert!(link.is_symlink());
    }

    #[test]
    fn an_open_descriptor_keeps_what_it_was_given() {
        let mut log = tempfile::NamedTempFile::new().unwrap();
        log.write_all(b"old ").unwrap();
        write(format!("/dev/fd/{}", log.as_raw_fd()).as_ref(), b"new").unwrap();
        assert_eq!(fs::read(log.path()).unwrap(), b"old new");
    }

    #[test]
    fn a_reopened_pipe_blocks_in_writing_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pipe");
        rustix::fs::mkfifoat(rustix::fs::CWD, &path, Mode::RWXU).unwrap();
        assert!(reopen_pipe(&path).is_err(), "it has no reader");
        let _reader = rustix::fs::open(&path, OFlags::NONBLOCK, Mode::empty()).unwrap();
        let flags = rustix::fs::fcntl_getfl(reopen_pipe(&path).unwrap()).unwrap();
        assert!(!flags.contains(OFlags::NONBLOCK));
    }

    #[test]
    fn a_shared_file_keeps_its_group() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write(&path, b"old").unwrap();
        let own = path.metadata().unwrap().gid();
        let give = |group: &u32| *group != own && chown(&path, None, Some(*group)).is_ok();
        let Some(group) = (1..=u32::from(u16::MAX)).find(give) else {
            let _ = writeln!(io::stderr(), "\nSKIPPED: this user has only one group");
            return;
        };
        write(&path, b"new").unwrap();
        assert_eq!(path.metadata().unwrap().gid(), group);
    }

    #[test]
    fn a_private_file_of_the_longest_name_stays_private() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("n".repeat(255));
        write(&path, b"old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o600)).unwrap();
        write(&path, b"new").unwrap();
        assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
    }

    #[test]
    fn refuses_a_folder_and_a_protected_file() {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(write(folder.path(), b"").unwrap_err().kind(), io::ErrorKind::IsADirectory);
        let path = folder.path().join("out");
        fs::write(&path, "old").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o444)).unwrap();
        assert_eq!(write(&path, b"new").unwrap_err().to_string(), "it is write-protected");
        assert_eq!(fs::read(&path).unwrap(), b"old");
    }
}
