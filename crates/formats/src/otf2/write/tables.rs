//! The definitions that events refer to, numbered as they are first needed.

use std::hash::Hash;

use rankle_trace::{CommId, FrameId, Peer, Rank, SiteId, SiteKind, Source, Trace};
use rustc_hash::FxHashMap;

use crate::export::Sites;
use crate::otf2::binding::constants::*;

pub(super) const PLACE_ATTRIBUTE: u32 = 0;
pub(super) const COUNT_ATTRIBUTE: u32 = 1;
/// The one handle and the one source of interrupts, since the trace names neither.
pub(super) const ONLY: u32 = 0;

pub(super) struct Table<T> {
    pub all: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { all: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    pub fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with_key(|value| {
            self.all.push(value.clone());
            self.all.len() as u32 - 1
        })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Region {
    pub name: u32,
    pub category: u32,
    pub role: u8,
    pub paradigm: u8,
}

pub(super) struct Tables<'a> {
    trace: &'a Trace,
    sites: &'a Sites,
    pub strings: Table<String>,
    pub regions: Table<Region>,
    /// Each one's file and line.
    pub sources: Table<(u32, u32)>,
    /// Each one's region, source and parent.
    pub contexts: Table<(u32, u32, u32)>,
    /// Each one's communicator.
    pub windows: Table<u32>,
    pub has_files: bool,
    pub has_samples: bool,
    pub last_ns: u64,
    of_sites: Vec<Option<(u32, Option<u32>)>>,
    of_frames: FxHashMap<(FrameId, u32), u32>,
    /// By communicator, each rank's place in its group.
    places: FxHashMap<CommId, FxHashMap<Rank, u32>>,
}

/// The operation of an MPI function that has a collective action.
pub(super) fn operation(call: &str) -> u8 {
    const STEMS: [(&str, u8); 18] = [
        ("barrier", COLLECTIVE_OP_BARRIER),
        ("fence", COLLECTIVE_OP_BARRIER),
        ("bcast", COLLECTIVE_OP_BCAST),
        ("allgatherv", COLLECTIVE_OP_ALLGATHERV),
        ("allgather", COLLECTIVE_OP_ALLGATHER),
        ("gatherv", COLLECTIVE_OP_GATHERV),
        ("gather", COLLECTIVE_OP_GATHER),
        ("reduce_scatter_block", COLLECTIVE_OP_REDUCE_SCATTER_BLOCK),
        ("reduce_scatter", COLLECTIVE_OP_REDUCE_SCATTER),
        ("scatterv", COLLECTIVE_OP_SCATTERV),
        ("scatter", COLLECTIVE_OP_SCATTER),
        ("alltoallv", COLLECTIVE_OP_ALLTOALLV),
        ("alltoallw", COLLECTIVE_OP_ALLTOALLW),
        ("alltoall", COLLECTIVE_OP_ALLTOALL),
        ("allreduce", COLLECTIVE_OP_ALLREDUCE),
        ("reduce", COLLECTIVE_OP_REDUCE),
        ("exscan", COLLECTIVE_OP_EXSCAN),
        ("scan", COLLECTIVE_OP_SCAN),
    ];
    let has = |stem: &str| {
        call.as_bytes().windows(stem.len()).any(|it| it.eq_ignore_ascii_case(stem.as_bytes()))
    };
    STEMS.iter().find(|(stem, _)| has(stem)).map_or(COLLECTIVE_OP_CREATE_HANDLE, |it| it.1)
}

fn mpi_role(call: &str) -> u8 {
    match operation(call) {
        COLLECTIVE_OP_BARRIER => REGION_ROLE_BARRIER,
        COLLECTIVE_OP_BCAST | COLLECTIVE_OP_SCATTER | COLLECTIVE_OP_SCATTERV => {
            REGION_ROLE_COLL_ONE2ALL
        }
        COLLECTIVE_OP_REDUCE | COLLECTIVE_OP_GATHER | COLLECTIVE_OP_GATHERV => {
            REGION_ROLE_COLL_ALL2ONE
        }
        COLLECTIVE_OP_SCAN | COLLECTIVE_OP_EXSCAN => REGION_ROLE_COLL_OTHER,
        other if other < COLLECTIVE_OP_CREATE_HANDLE => REGION_ROLE_COLL_ALL2ALL,
        _ if call.starts_with("MPI_File_") => REGION_ROLE_FILE_IO,
        _ if ["end", "ecv"].iter().any(|it| call.contains(it)) => REGION_ROLE_POINT2POINT,
        _ => REGION_ROLE_FUNCTION,
    }
}

impl<'a> Tables<'a> {
    pub fn new(trace: &'a Trace, sites: &'a Sites) -> Self {
        let (strings, regions, sources, contexts, windows, of_frames, places) = Default::default();
        let (has_files, has_samples, last_ns) = Default::default();
        let of_sites = vec![None; sites.all.len()];
        Self {
            trace,
            sites,
            strings,
            regions,
            sources,
            contexts,
            windows,
            has_files,
            has_samples,
            last_ns,
            of_sites,
            of_frames,
            places,
        }
    }

    pub fn string(&mut self, text: &str) -> u32 {
        self.strings.number(text.replace('\0', " "))
    }

    /// A site's region, and the context that says where it is.
    #[inline]
    pub fn site(&mut self, id: SiteId) -> (u32, Option<u32>) {
        self.of_sites[id.index()].unwrap_or_else(|| {
            let site = &self.sites.all[id.index()];
            let (role, paradigm) = match site.kind {
                SiteKind::Mpi => (mpi_role(&site.call), PARADIGM_MPI),
                SiteKind::FileIo => (REGION_ROLE_FILE_IO, PARADIGM_NONE),
                SiteKind::ParallelBegin => (REGION_ROLE_PARALLEL, PARADIGM_OPENMP),
                _ => (REGION_ROLE_CODE, PARADIGM_USER),
            };
            let (name, category) =
                (self.string(&self.sites.labels[id.index()]), self.string(&site.category));
            let region = self.regions.number(Region { name, category, role, paradigm });
            let place = (site.source != Source::default())
                .then(|| self.context(&site.source, UNDEFINED_UINT32));
            *self.of_sites[id.index()].insert((region, place))
        })
    }

    fn context(&mut self, source: &Source, parent: u32) -> u32 {
        let (name, category) =
            (self.string(source.function.as_deref().unwrap_or("")), self.string(""));
        let (role, paradigm) = (REGION_ROLE_FUNCTION, PARADIGM_SAMPLING);
        let region = self.regions.number(Region { name, category, role, paradigm });
        let line =
            source.file.as_ref().zip(source.line).map(|(file, line)| (self.string(file), line));
        let line = line.map_or(UNDEFINED_UINT32, |it| self.sources.number(it));
        self.contexts.number((region, line, parent))
    }

    /// The context of a sample's innermost frame.
    pub fn stack(&mut self, stack: &[FrameId]) -> u32 {
        self.has_samples = true;
        stack.iter().rev().fold(UNDEFINED_UINT32, |parent, &frame| {
            self.of_frames.get(&(frame, parent)).copied().unwrap_or_else(|| {
                let source = self.trace.frames().get(frame.0 as usize).cloned().unwrap_or_default();
                let context = self.context(&source, parent);
                self.of_frames.insert((frame, parent), context);
                context
            })
        })
    }

    /// A peer's place in its group of a communicator. Members outside the trace have none.
    pub fn member(&mut self, comm: Option<CommId>, peer: Peer) -> u32 {
        let (Some(comm), Some(rank)) = (comm, peer.rank()) else { return UNDEFINED_UINT32 };
        let groups = &self.trace.communicators()[comm.0 as usize].groups;
        let places =
            || groups.iter().flat_map(|it| it.iter().flatten().copied().zip(0..)).collect();
        self.places
            .entry(comm)
            .or_insert_with(places)
            .get(&rank)
            .copied()
            .unwrap_or(UNDEFINED_UINT32)
    }
}
