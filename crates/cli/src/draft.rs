//! A new run folder that is made beside its place, so that a failure leaves nothing there.

use std::fs;
use std::path::Path;

use anyhow::Result;
use rankle_trace::folder::RunFolder;

use crate::messages::problem;

pub struct Draft {
    pub folder: RunFolder,
    _around: tempfile::TempDir,
}

impl Draft {
    pub fn beside(output: &Path) -> Result<Self> {
        let is_free = fs::read_dir(output).map_or(!output.exists(), |mut it| it.next().is_none());
        if !is_free {
            return Err(problem(
                format!("{} exists already", output.display()),
                "choose a new or empty folder with -o",
            ));
        }
        let parent = std::path::absolute(output)?.parent().map(Path::to_owned).unwrap_or_default();
        let around = fs::create_dir_all(&parent)
            .and_then(|()| tempfile::Builder::new().prefix(".rankle-").tempdir_in(&parent))
            .map_err(|error| {
                problem(
                    format!("cannot write in {}: {error}", parent.display()),
                    "choose another folder with -o",
                )
            })?;
        let folder = RunFolder::new(around.path().join("run"));
        fs::create_dir(folder.path())?;
        Ok(Self { folder, _around: around })
    }

    pub fn finish(self, output: &Path) -> Result<()> {
        fs::rename(self.folder.path(), output).map_err(|error| {
            problem(
                format!("cannot make {}: {error}", output.display()),
                "choose another folder with -o",
            )
        })
    }
}
