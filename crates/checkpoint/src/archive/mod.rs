//! A store's shared folder, seen without its program: what `rankle checkpoint` works on.

mod extract;
mod names;
mod prune;
mod save;
mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

use crate::disk::{Disk, RealDisk};
use crate::error::{Error, ErrorKind, Result};
use crate::folder::{Folder, Tiers};
use crate::format::name::{FileName, SaveId};
use crate::restore::Reader;
use crate::threads::Workers;
pub use extract::Restored;
pub use prune::Pruned;
pub use save::{SavedFiles, save_files, save_files_with_progress};

/// What is known of a version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// Its manifests are readable. The data has not been checked.
    Committed,
    /// Every region has been rebuilt, and is what was saved.
    Intact,
    /// A file that it needs is damaged, or is not in the shared folder.
    Damaged,
}

/// One version. What damage hides is `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct VersionInfo {
    /// Its number.
    pub version: u64,
    /// When it was saved, in seconds since 1970.
    pub saved_unix_s: Option<u64>,
    /// The processes that saved it.
    pub ranks: u32,
    /// Its regions, or its files, folders and links, on all ranks.
    pub regions: Option<u64>,
    /// Their size.
    pub size_bytes: Option<u64>,
    /// What it added to the store.
    pub stored_bytes: Option<u64>,
    /// How far it can be trusted.
    pub state: State,
    /// What is wrong with it.
    pub problem: Option<String>,
}

/// Reads a store, also while a program is writing it. Only [`prune`](Self::prune) changes it.
pub struct Archive {
    tiers: Tiers,
    workers: Workers,
    progress: Box<dyn Fn(f64) + Send + Sync>,
}

impl Archive {
    /// The store must exist.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_on(Arc::new(RealDisk), path.as_ref())
    }

    pub(crate) fn open_on(disk: Arc<dyn Disk>, path: &Path) -> Result<Self> {
        let shared = Folder::new(disk, path)?;
        shared.check_is_store()?;
        let workers = Workers::new(Workers::usual_count(1))?;
        Ok(Self { tiers: Tiers { local: None, shared }, workers, progress: Box::new(|_| {}) })
    }

    /// `progress` hears the part done of restoring and of checking.
    #[doc(hidden)]
    pub fn with_progress(self, progress: impl Fn(f64) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Whether a job that starts from this folder has nothing to resume: there is no store yet, or
    /// no save has been finished in it.
    pub fn is_unused(path: impl AsRef<Path>) -> Result<bool> {
        match Self::open(path) {
            Ok(archive) => Ok(archive.offered()?.is_empty()),
            Err(error) if error.kind() == ErrorKind::Missing => Ok(true),
            Err(error) => Err(error),
        }
    }

    /// The versions, oldest first, from their manifests alone.
    pub fn versions(&self) -> Result<Vec<VersionInfo>> {
        let described: Result<_> =
            self.offered()?.into_iter().map(|id| self.describe(id)).collect();
        self.without_pruned(described?)
    }

    /// Marked saves, and newer ones that have all their parts.
    fn offered(&self) -> Result<BTreeSet<SaveId>> {
        let folder = &self.tiers.shared;
        let mut offered = folder.marks()?;
        let mut parts = BTreeMap::<SaveId, u32>::new();
        for rank in folder.ranks()? {
            for file in folder.files(rank)? {
                if let FileName::Part(id) = file
                    && offered.last().is_none_or(|newest| id > *newest)
                {
                    *parts.entry(id).or_default() += 1;
                }
            }
        }
        offered.extend(parts.into_iter().filter(|(id, count)| *count >= id.ranks).map(|it| it.0));
        Ok(offered)
    }

    /// A version that a running program has pruned meanwhile is gone, not damaged.
    fn without_pruned(&self, versions: Vec<(SaveId, VersionInfo)>) -> Result<Vec<VersionInfo>> {
        let offered = self.offered()?;
        Ok(versions.into_iter().filter(|it| offered.contains(&it.0)).map(|it| it.1).collect())
    }

    fn describe(&self, id: SaveId) -> Result<(SaveId, VersionInfo)> {
        let mut totals = [0; 4];
        let read = (0..id.ranks).try_for_each(|rank| {
            let part = Reader::new(&self.tiers, rank).part(id)?;
            let regions = &part.manifest.regions;
            totals[0] = part.manifest.time_s;
            totals[1] += regions.len() as u64;
            totals[2] += regions.iter().map(|record| record.size_bytes).sum::<u64>();
            totals[3] += part.size_bytes;
            Ok(())
        });
        let [saved_unix_s, regions, size_bytes, stored_bytes] =
            totals.map(|it| read.is_ok().then_some(it));
        let (version, ranks, state) = (id.version, id.ranks, State::Committed);
        let mut info = VersionInfo {
            version,
            saved_unix_s,
            ranks,
            regions,
            size_bytes,
            stored_bytes,
            state,
            problem: None,
        };
        info.note(read).map(|()| (id, info))
    }
}

impl VersionInfo {
    /// Keeps the first loss, and passes on any other error.
    fn note(&mut self, result: Result<(), Error>) -> Result<()> {
        match result {
            Err(error) if error.is_loss() => {
                self.state = State::Damaged;
                self.problem.get_or_insert_with(|| error.to_string());
                Ok(())
            }
            result => result,
        }
    }
}
