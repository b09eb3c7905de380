//! Writes a trace's calls, with other times, as a run folder.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::folder::RunFolder;
use crate::format::calls::{ANY_PEER, Encoder, NO_PEER, NO_TAG, RawAction, RawCall};
use crate::format::definitions::{CommDefinition, Definition, ProcessDefinition, Progress};
use crate::format::events::EventsWriter;
use crate::format::frame::{BlockName, Effort};
use crate::format::{BLOCK_BYTES, DEFINITIONS_STREAM, MAIN_STREAM};
use crate::{Action, Call, CommId, Peer, Rank, Site, SiteId, ThreadKind, Trace};

/// The unfinished blocks of all ranks take about this much.
const MAX_HELD_BYTES: usize = 128 << 20;

#[derive(Default)]
struct Stream {
    name: BlockName,
    encoder: Encoder,
    block: Vec<u8>,
}

#[derive(Default)]
struct RankStreams {
    threads: Vec<Stream>,
    sites: FxHashSet<SiteId>,
    comms: Vec<CommDefinition>,
}

/// What is new about a process in a retimed run.
pub struct RetimedProcess {
    /// Its host.
    pub host: String,
    /// The end of `MPI_Init`.
    pub init_end_ns: u64,
    /// The start of `MPI_Finalize`.
    pub work_end_ns: u64,
}

/// Takes each thread's calls in order. The folder is a run only after [`Self::finish`].
pub struct RetimedRun<'a> {
    trace: &'a Trace,
    folder: &'a RunFolder,
    writer: EventsWriter<BufWriter<File>>,
    ranks: Vec<RankStreams>,
    /// Each member's rank in its group.
    members: FxHashMap<(CommId, Rank), i32>,
    block_bytes: usize,
    actions: Vec<RawAction>,
}

impl<'a> RetimedRun<'a> {
    /// Begins in a folder that exists and is empty.
    pub fn create(trace: &'a Trace, folder: &'a RunFolder) -> io::Result<Self> {
        let writer = EventsWriter::new(BufWriter::new(File::create_new(folder.events_path(0))?))?;
        let mut ranks = Vec::from_iter(trace.processes().iter().map(|_| RankStreams::default()));
        let mut members = FxHashMap::default();
        for (index, comm) in (0..).zip(trace.communicators()) {
            for (own, group) in comm.groups.iter().enumerate() {
                for (number, rank) in (0..).zip(group).filter_map(|(at, it)| Some((at, (*it)?))) {
                    members.insert((CommId(index), rank), number as i32);
                    ranks[rank.index()].comms.push(CommDefinition {
                        id: index + 1,
                        key: index.into(),
                        second_group: own == 1,
                        rank: number,
                        size: group.len() as u32,
                        remote_size: comm.groups[1 - own].len() as u32,
                        ..CommDefinition::default()
                    });
                }
            }
        }
        let block_bytes = (MAX_HELD_BYTES / ranks.len()).clamp(1 << 10, BLOCK_BYTES);
        Ok(Self { trace, folder, writer, ranks, members, block_bytes, actions: Vec::new() })
    }

    fn raw(&self, action: &Action) -> RawAction {
        let member = |rank| self.members.get(&(action.comm?, rank)).copied();
        RawAction {
            kind: action.kind,
            tag: action.tag.unwrap_or(NO_TAG),
            peer: match action.peer {
                Peer::None => NO_PEER,
                Peer::Any => ANY_PEER,
                peer => peer.rank().and_then(member).unwrap_or(i32::MAX),
            },
            comm: action.comm.map_or(0, |comm| comm.0 + 1),
            bytes: action.bytes,
            request: action.request.unwrap_or(0),
        }
    }

    /// Adds a call, which has its new times. GPU work is left out, since nothing predicts its own.
    pub fn push(&mut self, rank: Rank, call: &Call) -> io::Result<()> {
        if call.thread > 0 && self.trace.thread_kind(rank, call.thread) != ThreadKind::Cpu {
            return Ok(());
        }
        let mut actions = std::mem::take(&mut self.actions);
        actions.clear();
        actions.extend(call.actions.iter().map(|action| self.raw(action)));
        actions.extend(call.team_ns.iter().copied().map(RawAction::thread_work));
        let RankStreams { threads, sites, .. } = &mut self.ranks[rank.index()];
        sites.insert(call.site);
        for stream in MAIN_STREAM + threads.len() as u32..=MAIN_STREAM + call.thread {
            let name = BlockName { rank: rank.0, stream, ..BlockName::default() };
            threads.push(Stream { name, ..Stream::default() });
        }
        let stream = &mut threads[call.thread as usize];
        if stream.block.is_empty() {
            stream.name.first_ticks = call.start_ns;
        }
        let single = RawCall::single(call.site.0, call.start_ns, call.end_ns);
        let raw = RawCall { count: call.count, busy_ticks: call.busy_ns, ..single };
        stream.encoder.encode(&raw, &actions, &mut stream.block);
        self.actions = actions;
        match stream.block.len() >= self.block_bytes {
            true => stream.end_block(&mut self.writer),
            false => Ok(()),
        }
    }

    /// `site` says what the calls' sites stand for, `what` how the times came about, and `is_cut`
    /// whether the program's end is missing.
    pub fn finish(
        mut self,
        (what, is_cut): (&str, bool),
        site: impl Fn(SiteId) -> Site,
        retimed: impl Fn(Rank) -> RetimedProcess,
    ) -> io::Result<()> {
        let trace = self.trace;
        let mut once = vec![Definition::Prediction { text: what.into(), is_cut }];
        once.extend(trace.origin().map(|origin| Definition::Origin(origin.clone())));
        for (rank, process) in trace.recorded() {
            let RankStreams { mut threads, sites, comms } =
                std::mem::take(&mut self.ranks[rank.index()]);
            let RetimedProcess { host, init_end_ns, work_end_ns } = retimed(rank);
            let mut lines = vec![
                Definition::Process(ProcessDefinition {
                    world_size: trace.processes().len() as u32,
                    host,
                    command: process.command.clone(),
                    mpi_library: process.mpi_library.clone(),
                    first_ticks: process.first_ns,
                    ..ProcessDefinition::default()
                }),
                Definition::Started { init_end_ticks: init_end_ns },
                Definition::Progress(Progress::default()),
            ];
            lines.append(&mut once);
            for comm in comms {
                let sides = &trace.communicators()[comm.key as usize].grid;
                let has_grid = comm.rank == 0 && !sides.is_empty();
                lines.push(Definition::Comm(comm));
                lines.extend(
                    has_grid.then(|| Definition::Grid { comm: comm.id, sides: sides.clone() }),
                );
            }
            let mut sites = Vec::from_iter(sites);
            sites.sort_unstable_by_key(|id| id.0);
            lines.extend(sites.into_iter().map(|id| {
                let Site { kind, call, address, source, .. } = site(id);
                Definition::Site { id: id.0, role: kind, call, address, source: Some(source) }
            }));
            threads.iter_mut().try_for_each(|stream| stream.end_block(&mut self.writer))?;
            let blocks = threads.iter().map(|stream| stream.name.sequence).collect();
            lines.push(Definition::Finished { finalize_ticks: work_end_ns, blocks });
            let name = BlockName { rank: rank.0, stream: DEFINITIONS_STREAM, ..Default::default() };
            let lines = Vec::from_iter(lines.iter().flat_map(Definition::to_line));
            self.writer.write_block(name, &lines, Effort::Usual)?;
        }
        self.writer.finish()?.flush()?;
        self.folder.claim("predicted").map(drop)
    }
}

impl Stream {
    fn end_block(&mut self, writer: &mut EventsWriter<impl Write>) -> io::Result<()> {
        if !self.block.is_empty() {
            writer.write_block(self.name, &self.block, Effort::Usual)?;
            self.name.sequence += 1;
            self.encoder.reset();
            self.block.clear();
        }
        Ok(())
    }
}
