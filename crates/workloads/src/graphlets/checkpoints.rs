//! The counts in a checkpoint store. A version's number is that of the roots which are done.

use std::path::Path;

use rankle_checkpoint::{ErrorKind, Layout, Region, RegionMut, Store};

use super::{Counts, Graph};
use crate::{Error, Problem, Team};

/// Changes whenever the saved counts come to mean something else.
const SCHEME: u64 = 1;

/// An open store for one graph. Every method that returns a `Result` is collective.
pub struct Checkpoints<'a> {
    store: Store,
    path: &'a Path,
    team: Team<'a>,
    vertex_count: u32,
    fingerprint: u64,
}

impl<'a> Checkpoints<'a> {
    pub fn open(
        path: &'a Path,
        options: &str,
        graph: &Graph,
        team: Team<'a>,
    ) -> Result<Self, Error> {
        Ok(Self {
            store: team.open_store(path, options)?,
            path,
            team,
            vertex_count: graph.vertex_count(),
            fingerprint: graph.fingerprint(),
        })
    }

    /// As a part of the array of all vertices, which any number of ranks can restore.
    fn layout(&self, counts: &Counts) -> Layout {
        let (columns, rows) = (counts.columns as u64, counts.vertices.len() as u64);
        let shape = [columns, self.vertex_count.into()];
        Layout::new(size_of::<u32>(), &shape, &[0, counts.vertices.start.into()], &[columns, rows])
    }

    fn progress(&self, next_root: u64) -> [u64; 3] {
        [SCHEME, self.fingerprint, next_root]
    }

    /// Returns once the counts may change again.
    pub fn save(&mut self, counts: &Counts) -> Result<(), Error> {
        let version = counts.next_root.into();
        let progress = self.progress(version);
        let regions = [
            Region::new("counts", &counts.words).with_layout(self.layout(counts)),
            Region::new("progress", &progress)
                .with_layout(Layout::replicated(size_of_val(&progress))),
        ];
        self.team.agree(self.store.save(version, &regions).map_err(Problem::from))
    }

    /// Returns once all that was saved is durable.
    pub fn wait(&mut self) -> Result<(), Error> {
        self.team.agree(self.store.wait().map_err(Problem::from))
    }

    pub fn latest(&mut self) -> Result<Option<u64>, Error> {
        self.team.agree(self.store.latest().map_err(Problem::from))
    }

    /// Refuses what was saved for another graph, or by another program.
    pub fn restore(&mut self, version: u64, counts: &mut Counts) -> Result<(), Error> {
        let (layout, mut progress) = (self.layout(counts), [0_u64; 3]);
        let replicated = Layout::replicated(size_of_val(&progress));
        let mut regions = [
            RegionMut::new("counts", &mut counts.words).with_layout(layout),
            RegionMut::new("progress", &mut progress).with_layout(replicated),
        ];
        let result = match self.store.restore(version, &mut regions) {
            Ok(()) if progress == self.progress(version) => Ok(()),
            Err(error) if error.kind() != ErrorKind::Mismatch => Err(error.into()),
            _ => Err(Problem::new(
                format!("the store {} belongs to another graph", self.path.display()),
                "give the graph that it was started with, or a new folder for --store",
            )),
        };
        self.team.agree(result)?;
        counts.next_root = version as u32;
        Ok(())
    }

    pub fn close(self) -> Result<(), Error> {
        self.team.agree(self.store.close().map_err(Problem::from))
    }
}
