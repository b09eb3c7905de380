//! An open trace.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::hash::{Hash, Hasher};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};

use crate::clocks::{Clock, Curve};
use crate::format::calls::{ANY_PEER, NO_PEER, RawAction};
use crate::format::events::{self, BlockEntry};
use crate::sampling::{SampleNumbers, SampledCode, Sampling};
use crate::scaled::{Pauses, RawInstance, Scaling};
use crate::{
    Action, ActionKind, Call, CallKind, CommId, Communicator, Counter, Cursor, Ending, Gap, Lacks,
    Origin, Peer, Process, Rank, Site, SiteId, Source, ThreadKind,
};

/// The processes of one MPI job, and a way to their calls.
#[derive(Debug, Default)]
pub struct Trace {
    pub(crate) processes: Vec<Option<Process>>,
    pub(crate) streams: Vec<Streams>,
    pub(crate) sites: Vec<Site>,
    pub(crate) communicators: Vec<Communicator>,
    pub(crate) counters: Vec<Counter>,
    pub(crate) frames: Vec<Source>,
    pub(crate) sampled_code: SampledCode,
    pub(crate) sampling: Sampling,
    pub(crate) origin: Option<Origin>,
    pub(crate) scaling: Scaling,
    pub(crate) is_running: bool,
    pub(crate) is_predicted: bool,
    pub(crate) is_boosted: bool,
    pub(crate) topology_file: Option<Vec<u8>>,
    pub(crate) clocks: Vec<Clock>,
    pub(crate) clock_error_ns: Option<u64>,
    pub(crate) warnings: Vec<String>,
    pub(crate) damaged: bool,
}

/// Where an events file is. Files are opened for each block, so any number of ranks can be read.
#[derive(Clone, Debug)]
pub(crate) enum Storage {
    File(Arc<PathBuf>),
    Memory(Arc<[u8]>),
    /// A temporary file, which all threads share.
    Open(Arc<File>),
}

/// Reads a file without moving the position that its users share.
struct SharedFile<'a>(&'a File, u64);

impl io::Read for SharedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|&bytes| self.1 += bytes as u64)
    }
}

impl io::Seek for SharedFile<'_> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let io::SeekFrom::Start(offset) = to else { return Err(io::ErrorKind::Unsupported.into()) };
        self.1 = offset;
        Ok(offset)
    }
}

#[derive(Debug)]
pub(crate) enum Block {
    Stored(Storage, BlockEntry),
    /// From a live file, or from a small import.
    Loose(Vec<u8>),
    /// One or more blocks that are known to be missing.
    Lost,
}

impl Block {
    pub fn payload(&self) -> Option<Vec<u8>> {
        let (storage, entry) = match self {
            Self::Stored(storage, entry) => (storage, entry),
            Self::Loose(payload) => return Some(payload.clone()),
            Self::Lost => return None,
        };
        let (name, payload) = match storage {
            Storage::File(path) => events::read_block(&mut File::open(&**path).ok()?, entry.offset),
            Storage::Memory(bytes) => events::read_block(&mut io::Cursor::new(bytes), entry.offset),
            Storage::Open(file) => events::read_block(&mut SharedFile(file, 0), entry.offset),
        }?;
        (name == entry.name).then_some(payload)
    }
}

/// What the communicators and peers in a process's calls count.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Numbering {
    /// Its own communicators, and the ranks in those.
    #[default]
    Own,
    /// The trace's communicators from 1, and the job's ranks.
    Common { ranks: u32, has_partners: bool },
}

/// One process's blocks, and what its own numbers mean.
#[derive(Debug, Default)]
pub(crate) struct Streams {
    pub threads: Vec<Vec<Block>>,
    pub readings: Vec<Vec<Block>>,
    /// Absent in an import, whose readings have the trace's numbers.
    pub sample_numbers: Option<SampleNumbers>,
    pub numbering: Numbering,
    pub clock: usize,
    pub sites: FxHashMap<u32, SiteId>,
    /// The communicator, and which of its groups the peers are in.
    pub comms: FxHashMap<u32, (CommId, u8)>,
    pub pauses: Pauses,
    /// Where the main thread's idle calls stand for those.
    pub idle_ticks: Vec<Range<u64>>,
    /// By thread.
    pub instances: Vec<Vec<RawInstance>>,
}

impl Streams {
    #[inline]
    pub fn site(&self, id: u32) -> SiteId {
        self.sites.get(&id).copied().unwrap_or(SiteId::UNKNOWN)
    }

    #[inline]
    pub fn translate(&self, raw: RawAction, communicators: &[Communicator]) -> Action {
        let (comm, member) = match self.numbering {
            Numbering::Own => {
                let comm = self.comms.get(&raw.comm);
                let member = comm.and_then(|&(id, group)| {
                    *communicators[id.0 as usize].groups[usize::from(group)]
                        .get(raw.peer as usize)?
                });
                (comm.map(|comm| comm.0), member)
            }
            Numbering::Common { ranks, has_partners } => {
                let is_known = (1..=communicators.len()).contains(&(raw.comm as usize))
                    && (has_partners || raw.kind != ActionKind::Collective);
                let member = Some(raw.peer as u32).filter(|&rank| rank < ranks);
                (is_known.then(|| CommId(raw.comm - 1)), member.map(Rank))
            }
        };
        Action {
            kind: raw.kind,
            comm,
            peer: match raw.peer {
                NO_PEER => Peer::None,
                ANY_PEER => Peer::Any,
                _ => member.map_or(Peer::Unknown, Peer::Rank),
            },
            tag: (raw.tag >= 0).then_some(raw.tag),
            bytes: raw.bytes,
            request: (raw.request != 0).then_some(raw.request),
        }
    }
}

impl Trace {
    /// The processes by rank, with `None` for one that left no readable recording.
    pub fn processes(&self) -> &[Option<Process>] {
        &self.processes
    }

    /// The processes that were recorded.
    pub fn recorded(&self) -> impl Iterator<Item = (Rank, &Process)> + Clone {
        let by_rank = (0..).map(Rank).zip(&self.processes);
        by_rank.filter_map(|(rank, process)| Some((rank, process.as_ref()?)))
    }

    /// The call sites of all processes.
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }

    /// Says where in the source a site is.
    #[doc(hidden)]
    pub fn set_source(&mut self, site: SiteId, source: Source) {
        self.sites[site.index()].source = source;
    }

    /// Gives a region another name.
    #[doc(hidden)]
    pub fn rename(&mut self, site: SiteId, name: String) {
        self.sites[site.index()].call = name;
    }

    /// The communicators of all processes.
    pub fn communicators(&self) -> &[Communicator] {
        &self.communicators
    }

    /// The counters of all processes.
    pub fn counters(&self) -> &[Counter] {
        &self.counters
    }

    /// The places that samples name.
    pub fn frames(&self) -> &[Source] {
        &self.frames
    }

    /// Where it comes from, unless Rankle recorded it.
    pub fn origin(&self) -> Option<&Origin> {
        self.origin.as_ref()
    }

    /// Whether its times were not measured. A warning then says how they came about.
    pub fn is_predicted(&self) -> bool {
        self.is_predicted
    }

    /// Whether its job was still running when it was opened.
    pub fn is_running(&self) -> bool {
        self.is_running
    }

    /// Whether its collectives were boosted.
    pub fn is_boosted(&self) -> bool {
        self.is_boosted
    }

    /// The contents of the topology file that it was recorded with.
    #[doc(hidden)]
    pub fn topology_file(&self) -> Option<&[u8]> {
        self.topology_file.as_deref()
    }

    /// What it does not hold.
    pub fn lacks(&self) -> Lacks {
        self.origin.as_ref().map(|origin| origin.lacks).unwrap_or_default()
    }

    /// The number of a rank's threads.
    pub fn threads(&self, rank: Rank) -> u32 {
        let described = self.processes[rank.index()].as_ref().map_or(0, |it| it.threads.len());
        self.streams[rank.index()].threads.len().max(described) as u32
    }

    /// What one of them is.
    pub fn thread_kind(&self, rank: Rank, thread: u32) -> ThreadKind {
        let process = self.processes[rank.index()].as_ref();
        process.and_then(|it| Some(it.threads.get(thread as usize)?.kind)).unwrap_or_default()
    }

    /// How far two processes' clocks may disagree, if that is known.
    pub fn clock_error_ns(&self) -> Option<u64> {
        self.clock_error_ns
    }

    /// What was wrong with the trace, as sentences. Reading calls may find [`Gap`]s besides.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Adds to the warnings.
    #[doc(hidden)]
    pub fn warn(&mut self, sentence: String) {
        if !self.warnings.contains(&sentence) {
            self.warnings.push(sentence);
        }
    }

    /// Whether opening it showed that something recorded is lost.
    pub fn is_damaged(&self) -> bool {
        self.damaged
    }

    /// A cursor at a rank's first call.
    pub fn calls(&self, rank: Rank) -> Cursor<'_> {
        self.calls_from(rank, 0)
    }

    /// A cursor at a rank's first call that starts at `start_ns` or later.
    pub fn calls_from(&self, rank: Rank, start_ns: u64) -> Cursor<'_> {
        Cursor::new(self, rank, None, start_ns)
    }

    /// A cursor at the first call of one thread, which passes over the others.
    pub fn calls_of_thread(&self, rank: Rank, thread: u32) -> Cursor<'_> {
        Cursor::new(self, rank, Some(thread), 0)
    }

    /// Visits every call: each rank's in order, and the ranks in turns that keep them level, so
    /// that few messages are in flight. `progress` hears the part done. Returns what was unreadable.
    pub fn visit(
        &self,
        mut progress: impl FnMut(f64),
        mut visitor: impl FnMut(Rank, &Call),
    ) -> Vec<Gap> {
        const CALLS_PER_TURN: usize = 256;
        let mut cursors: Vec<_> = self
            .recorded()
            .map(|(rank, process)| (rank, process.init_end_ns, self.calls(rank).among_all_ranks()))
            .collect();
        let mut turns: BinaryHeap<_> = (0..cursors.len()).map(|at| Reverse((0, at))).collect();
        let all_blocks = self.streams.iter().flat_map(|streams| &streams.threads).map(Vec::len);
        let (all_blocks, mut read_blocks) = (all_blocks.sum::<usize>(), 0);

        while let Some(Reverse((_, at))) = turns.pop() {
            let (rank, init_end_ns, cursor) = &mut cursors[at];
            let blocks_before = cursor.blocks_read();
            let mut reached_ns = None;
            for _ in 0..CALLS_PER_TURN {
                reached_ns = cursor.advance().map(|call| {
                    visitor(*rank, call);
                    call.end_ns
                });
                if reached_ns.is_none() {
                    break;
                }
            }
            // Time since MPI_Init keeps the ranks level even before their clocks are corrected.
            turns.extend(reached_ns.map(|ns| Reverse((ns.saturating_sub(*init_end_ns), at))));
            if cursor.blocks_read() > blocks_before {
                read_blocks += cursor.blocks_read() - blocks_before;
                progress(read_blocks as f64 / all_blocks as f64);
            }
        }
        cursors.iter().flat_map(|(_, _, cursor)| cursor.gaps()).copied().collect()
    }

    /// The same for two openings of a trace, unless it has grown, is damaged or has other names.
    #[doc(hidden)]
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        (&self.sites, &self.frames).hash(&mut hasher);
        for (rank, it) in self.recorded() {
            let blocks: usize = self.streams[rank.index()].threads.iter().map(Vec::len).sum();
            (rank, it.first_ns, it.work_end_ns, blocks).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// From when on some rank is stuck, dead or unknown, and the others only wait for it.
    pub fn first_stop_ns(&self) -> Option<u64> {
        let ends_early = |process: &&Process| match process.ending {
            Ending::Finished => false,
            Ending::Unfinished(Some(last)) if last.inside => {
                CallKind::of(&self.sites[last.site.index()].call) != CallKind::Lifetime
            }
            _ => true,
        };
        self.processes.iter().flatten().filter(ends_early).map(|it| it.work_end_ns).min()
    }

    /// Passes each clock through its correction, and moves time 0 to the first event again.
    pub(crate) fn correct_clocks(&mut self, corrections: Vec<Curve>) {
        let corrected = |clock: usize, ns: u64| corrections[clock].at(ns as i64);
        let firsts = self
            .recorded()
            .map(|(rank, process)| corrected(self.streams[rank.index()].clock, process.first_ns));
        let origin_ns = firsts.min().unwrap_or(0);
        for (process, streams) in self.processes.iter_mut().zip(&self.streams) {
            let Some(process) = process else { continue };
            let Process { first_ns, init_end_ns, work_end_ns, last_ns, .. } = process;
            for ns in [first_ns, init_end_ns, work_end_ns, last_ns] {
                *ns = corrected(streams.clock, *ns).saturating_sub(origin_ns).max(0) as u64;
            }
        }
        for (clock, correction) in self.clocks.iter_mut().zip(corrections) {
            clock.correction = Some(correction.shifted(origin_ns.saturating_neg()));
        }
    }
}
