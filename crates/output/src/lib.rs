//! A file that the user asked for, which appears whole or not at all.
//!
//! This crate is internal to Rankle, and may change in any release.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

/// Gives a file its name. If it is dropped unfinished, what had that name stays as it was.
pub struct Draft {
    path: PathBuf,
    /// `None` where the path is written directly.
    temporary: Option<TempPath>,
}

/// Whether it is a link, a pipe or a device, which a renaming would replace.
pub fn is_written_directly(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| !it.is_file()) && !path.is_dir()
}

/// The file to write to. Its folder must exist.
pub fn create(path: &Path) -> io::Result<(File, Draft)> {
    if path.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    if path.metadata().is_ok_and(|it| it.permissions().readonly()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is write-protected"));
    }
    if is_written_directly(path) {
        return Ok((File::create(path)?, Draft { path: path.into(), temporary: None }));
    }
    // By this name a run folder knows the page of a killed report as its own.
    let mut prefix = path.file_name().unwrap_or_default().to_owned();
    prefix.push(".");
    // Made thus, it has the user's umask, and an error does not name the temporary file.
    let made = (tempfile::Builder::new().prefix(&prefix).suffix(".draft"))
        .make_in(path.parent().unwrap_or(path), |it| File::create_new(it))?;
    let (file, temporary) = made.into_parts();
    Ok((file, Draft { path: path.into(), temporary: Some(temporary) }))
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
        self.temporary.map_or(Ok(()), |it| Ok(it.persist(self.path)?))
    }
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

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
    fn an_unfinished_page_belongs_to_its_run_folder() {
        let folder = tempfile::tempdir().unwrap();
        let _unfinished = create(&RunFolder::new(folder.path()).page_path()).unwrap();
        let name = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().file_name();
        assert!(RunFolder::is_own_name(name.to_str().unwrap()), "{name:?}");
    }

    #[test]
    fn a_link_stays_a_link() {
        let folder = tempfile::tempdir().unwrap();
        let (link, target) = (folder.path().join("link"), folder.path().join("target"));
        std::os::unix::fs::symlink(&target, &link).unwrap();
        write(&link, b"new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(target).unwrap(), b"new");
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
