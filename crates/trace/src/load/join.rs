//! Joins processes into one trace, with common sites, communicators and time.

use std::collections::BTreeMap;
use std::io;

use rustc_hash::FxHashMap;

use super::gpu;
use super::process::{RawEnding, RawProcess, ThreadEnd};
use super::samples::{SampleJoiner, SampledProcess};
use crate::clocks::Clock;
use crate::format::calls::{NO_PEER, NO_TAG, RawAction};
use crate::format::definitions::{
    BufferUseDefinition, CommDefinition, Definition, GpuWorkDefinition, device_memory_twin,
};
use crate::format::{MAIN_STREAM, MAX_RANKS};
use crate::spool::Spool;
use crate::trace::Streams;
use crate::{
    ActionKind, BufferUse, CommId, Communicator, DEVICE_MEMORY, Ending, LastCall, Origin, Peer,
    Process, Rank, Site, SiteId, SiteKind, Thread, Trace, describe_ranks,
};

/// A process whose definitions have been entered, and so are not held any more.
struct Entry {
    raw: RawProcess,
    streams: Streams,
    unseen_libraries: Vec<String>,
    buffer_uses: Vec<BufferUseDefinition>,
    comm_by_handle: FxHashMap<u64, u32>,
    threads: Vec<Thread>,
    dropped_gpu_records: Option<u64>,
}

#[derive(Default)]
struct Joiner {
    trace: Trace,
    site_ids: FxHashMap<Site, SiteId>,
    comm_ids: FxHashMap<u64, CommId>,
    spool: Spool,
    samples: SampleJoiner,
    /// Each warning, and the ranks that it concerns.
    troubles: BTreeMap<String, Vec<u32>>,
}

/// `None` if there is no process.
pub(super) fn join(processes: impl Iterator<Item = RawProcess>) -> Option<Trace> {
    let mut joiner = Joiner::default();
    joiner.intern(Site { call: "(unknown)".into(), ..Site::default() });
    let mut entries: Vec<Entry> = Vec::new();
    for raw in processes {
        let world_size = entries.first().map_or(&raw, |first| &first.raw).identity.world_size;
        if raw.identity.world_size == world_size {
            entries.push(joiner.enter(raw));
        } else {
            joiner.note_damage(&raw, "the recording belongs to another job, and is left out");
        }
    }
    let world_size = entries.first()?.raw.identity.world_size as usize;
    joiner.set_clocks(&mut entries);
    joiner.trace.processes.resize(world_size, None);
    joiner.trace.streams.resize_with(world_size, Streams::default);
    entries.into_iter().for_each(|entry| joiner.add_process(entry));

    let mut trace = joiner.trace;
    joiner.samples.finish(&mut trace);
    for (text, ranks) in joiner.troubles {
        trace.warnings.push(format!("On {}, {text}.", describe_ranks(&ranks, 6)));
    }
    let dropped = trace.recorded().filter_map(|(_, it)| it.dropped_gpu_records);
    if let dropped @ 1.. = dropped.fold(0, u64::saturating_add) {
        trace.warnings.push(format!(
            "CUPTI lost {dropped} of its records, or could not time them, so the GPUs seem idler than they were."
        ));
    }
    Some(trace)
}

impl Joiner {
    fn note(&mut self, raw: &RawProcess, text: &str) {
        self.troubles.entry(text.to_owned()).or_default().push(raw.rank);
    }

    fn note_damage(&mut self, raw: &RawProcess, text: &str) {
        self.trace.damaged = true;
        self.note(raw, text);
    }

    fn intern(&mut self, site: Site) -> SiteId {
        *self.site_ids.entry(site).or_insert_with_key(|site| {
            self.trace.sites.push(site.clone());
            SiteId(self.trace.sites.len() as u32 - 1)
        })
    }

    fn enter(&mut self, mut raw: RawProcess) -> Entry {
        let definitions = std::mem::take(&mut raw.definitions);
        if raw.definitions_damaged {
            self.note_damage(&raw, "some names of calls and communicators are damaged");
        }
        let mut entry = Entry {
            raw,
            streams: Streams::default(),
            unseen_libraries: Vec::new(),
            buffer_uses: Vec::new(),
            comm_by_handle: FxHashMap::default(),
            threads: Vec::new(),
            dropped_gpu_records: None,
        };
        let (mut gpu_stream, mut gpu_work, mut dropped) = (None, Vec::new(), 0_u64);
        let mut sampled = SampledProcess::default();
        for comm in std::mem::take(&mut entry.raw.comms) {
            let joined = self.join_comm(&entry.raw, &comm);
            entry.streams.comms.extend(joined.map(|joined| (comm.id, joined)));
            entry.comm_by_handle.insert(comm.handle, comm.id);
        }
        for definition in definitions {
            entry.streams.pauses.define(&definition);
            match definition {
                Definition::Site { id, role, call, address, source } => {
                    let source = source.unwrap_or_default();
                    let site = Site { kind: role, call, address, source, category: String::new() };
                    entry.streams.sites.insert(id, self.intern(site));
                }
                Definition::DeviceMemory { site } => {
                    let plain = self.trace.sites[entry.streams.site(site).index()].clone();
                    let twin = self.intern(Site { category: DEVICE_MEMORY.into(), ..plain });
                    entry.streams.sites.insert(device_memory_twin(site), twin);
                }
                Definition::GpuStream { stream } => gpu_stream = Some(stream),
                Definition::GpuWork(work) => gpu_work.push(work),
                Definition::GpuDropped { records } => dropped = dropped.saturating_add(records),
                Definition::Grid { comm, sides } => self.set_grid(&entry, comm, sides),
                Definition::UnseenLibrary { name } => entry.unseen_libraries.push(name),
                Definition::Warning { text } => self.note(&entry.raw, &text),
                Definition::BufferUse(sample) => entry.buffer_uses.push(sample),
                Definition::Prediction { text, is_cut } => {
                    self.trace.warnings.push(text);
                    self.trace.warnings.extend(is_cut.then(|| {
                        "It ends where that run stopped or was cut, before MPI_Finalize.".into()
                    }));
                    self.trace.is_predicted = true;
                    self.trace.damaged |= is_cut;
                }
                Definition::Origin(origin) => {
                    self.trace.origin = Some(Origin { duration_ns: 0, ..origin })
                }
                other => self.samples.enter(other, &mut sampled),
            }
        }
        let gpu_stream = sampled.take_streams(&mut entry.raw.threads, gpu_stream);
        if let Some(stream) = gpu_stream {
            entry.dropped_gpu_records = Some(dropped);
            entry.unseen_libraries.retain(|name| name != "CUDA");
            self.enter_gpu_work(&mut entry, stream, gpu_work);
        }
        sampled.give_to(&mut entry.streams, &mut entry.threads, entry.raw.threads.len());
        entry
    }

    /// Puts a thread for each track in the place of the GPU's stream.
    fn enter_gpu_work(&mut self, entry: &mut Entry, stream: u32, work: Vec<GpuWorkDefinition>) {
        let (threads, at) = (&mut entry.raw.threads, stream.wrapping_sub(MAIN_STREAM) as usize);
        let blocks = if (1..threads.len()).contains(&at) { threads.remove(at) } else { Vec::new() };
        let (tracks, is_whole) = gpu::lay_out(&blocks, &work, &self.spool);
        entry.threads.resize_with(threads.len(), Thread::default);
        for (thread, blocks) in tracks {
            entry.threads.push(thread);
            threads.push(blocks);
        }
        if !is_whole {
            self.note_damage(
                &entry.raw,
                "some GPU work cannot be read, so the GPU seems idler than it was",
            );
        }
        for GpuWorkDefinition { id, name, category, .. } in work {
            let ends = [SiteKind::RegionBegin, SiteKind::RegionEnd];
            for (number, kind) in gpu::sites_of(id).into_iter().zip(ends) {
                let (call, category) = (name.clone(), category.clone());
                let site = self.intern(Site { kind, call, category, ..Site::default() });
                entry.streams.sites.insert(number, site);
            }
        }
    }

    fn set_grid(&mut self, entry: &Entry, comm: u32, sides: Vec<u32>) {
        let Some((id, _)) = entry.streams.comms.get(&comm) else { return };
        let comm = &mut self.trace.communicators[id.0 as usize];
        let cells = sides.iter().try_fold(1u32, |cells, &side| cells.checked_mul(side));
        if cells == Some(comm.groups[0].len() as u32) {
            comm.grid = sides;
        }
    }

    /// Adds one member's view. Gives the communicator and the group of that member's peers.
    fn join_comm(&mut self, raw: &RawProcess, view: &CommDefinition) -> Option<(CommId, u8)> {
        if view.size.max(view.remote_size) > MAX_RANKS {
            return None;
        }
        let own = usize::from(view.second_group);
        let id = *self.comm_ids.entry(view.key).or_insert_with(|| {
            let mut comm = Communicator::default();
            let known =
                |rank| (view.is_world && rank < raw.identity.world_size).then_some(Rank(rank));
            comm.groups[own] = (0..view.size).map(known).collect();
            comm.groups[1 - own] = vec![None; view.remote_size as usize];
            self.trace.communicators.push(comm);
            CommId(self.trace.communicators.len() as u32 - 1)
        });
        let group = &mut self.trace.communicators[id.0 as usize].groups[own];
        *group.get_mut(view.rank as usize)? = Some(Rank(raw.rank));
        Some((id, if view.remote_size > 0 { 1 - own } else { own } as u8))
    }

    /// Gives all processes that read one counter the same clock, so that their order is exact.
    fn set_clocks(&mut self, entries: &mut [Entry]) {
        let mut numbers: FxHashMap<String, usize> = FxHashMap::default();
        let mut members: Vec<Vec<usize>> = Vec::new();
        for (at, entry) in entries.iter_mut().enumerate() {
            let number = *numbers.entry(entry.raw.identity.clock.clone()).or_insert(members.len());
            members.resize_with(members.len().max(number + 1), Vec::new);
            members[number].push(at);
            entry.streams.clock = number;
        }
        let clocks = members.iter().map(|members| {
            let anchors = members.iter().flat_map(|&at| &entries[at].raw.progress);
            Clock::new(anchors.copied().collect(), entries[members[0]].raw.identity.wall_offset_ns)
        });
        let clocks: Vec<Clock> = clocks.collect();
        let firsts = entries.iter().map(|entry| {
            clocks[entry.streams.clock].base.at(entry.raw.identity.first_ticks as i64)
        });
        let origin_ns = firsts.min().unwrap_or(0);
        self.trace.clock_error_ns = (clocks.len() == 1).then_some(0);
        self.trace.clocks = clocks.into_iter().map(|clock| clock.since(origin_ns)).collect();
    }

    fn add_process(&mut self, mut entry: Entry) {
        let raw = &entry.raw;
        let (work_end_ticks, ending) = match &raw.ending {
            RawEnding::Finished { finalize_ticks } => (*finalize_ticks, Ending::Finished),
            RawEnding::Unfinished { threads } => {
                if raw.identity.tail_is_copied {
                    self.note(
                        raw,
                        "up to 0.25 s at the end are missing, so the last call may be later",
                    );
                }
                self.unfinished(&entry, threads)
            }
            RawEnding::Stopped { errno, last_ticks } => {
                let reason = match errno {
                    0 => "a fault in Rankle".to_owned(),
                    _ => io::Error::from_raw_os_error(*errno).to_string(),
                };
                self.note(raw, &format!("recording stopped before the program did: {reason}"));
                (*last_ticks, Ending::Cut)
            }
            RawEnding::Cut { last_ticks } => {
                self.note_damage(raw, "the end of the recording is missing");
                (*last_ticks, Ending::Cut)
            }
        };

        entry.streams.pauses.end_at(work_end_ticks);
        let mut clock = self.trace.clocks[entry.streams.clock].reader();
        let identity = entry.raw.identity;
        let latest = entry.raw.progress.last();
        let first_ns = clock.ns(identity.first_ticks);
        let mut length_ns =
            |ticks| clock.ns(identity.first_ticks.saturating_add(ticks)).saturating_sub(first_ns);
        let overhead_ns = latest.map(|now| length_ns(now.overhead_ticks));
        let buffer_uses = entry.buffer_uses.into_iter().map(|it| {
            let kind = if it.is_sent { ActionKind::Send } else { ActionKind::Receive };
            let raw =
                RawAction { comm: it.comm, peer: it.peer, tag: it.tag, ..RawAction::new(kind) };
            BufferUse {
                site: entry.streams.site(it.site),
                action: entry.streams.translate(raw, &self.trace.communicators),
                slack_ns: it.slack_ticks.into_iter().map(&mut length_ns).collect(),
            }
        });
        let buffer_uses = buffer_uses.collect();
        let rank = entry.raw.rank as usize;
        let work_end_ns = clock.ns(work_end_ticks.max(entry.raw.init_end_ticks));
        self.trace.processes[rank] = Some(Process {
            host: identity.host,
            machine: identity.machine,
            cpus: identity.cpus,
            command: identity.command,
            mpi_library: identity.mpi_library,
            unseen_libraries: entry.unseen_libraries,
            overhead_ns,
            core_wait_ns: latest.and_then(|now| now.core_wait_ns),
            first_ns,
            init_end_ns: clock.ns(entry.raw.init_end_ticks),
            work_end_ns,
            last_ns: work_end_ns,
            ending,
            threads: entry.threads,
            dropped_gpu_records: entry.dropped_gpu_records,
            buffer_uses,
        });
        entry.streams.threads = entry.raw.threads;
        self.trace.streams[rank] = entry.streams;
    }

    /// Until when the main thread's time is accounted for, and where the process was.
    fn unfinished(&self, entry: &Entry, threads: &[ThreadEnd]) -> (u64, Ending) {
        /// A thread whose last poll is older than this has gone on to compute.
        const POLLING_WITHIN_NS: u64 = 100_000_000;
        let mut clock = self.trace.clocks[entry.streams.clock].reader();
        let alive_ticks = entry.raw.progress.last().map_or(0, |now| now.ticks);
        let alive_ns = clock.ns(alive_ticks);
        let mut since = |ticks| alive_ns.saturating_sub(clock.ns(ticks));

        let mut last_calls = threads.iter().map(|thread| match (thread.inside, thread.last_call) {
            (Some(entered), _) => {
                let comm = entry.comm_by_handle.get(&entered.comm_handle).copied().unwrap_or(0);
                let (peer, tag) =
                    if comm == 0 { (NO_PEER, NO_TAG) } else { (entered.peer, entered.tag) };
                let raw = RawAction { comm, peer, tag, ..RawAction::new(ActionKind::Probe) };
                let action = entry.streams.translate(raw, &self.trace.communicators);
                let (site, elapsed_ns) =
                    (entry.streams.site(entered.site), since(entered.start_ticks));
                Some(LastCall {
                    site,
                    inside: true,
                    peer: action.peer,
                    tag: action.tag,
                    elapsed_ns,
                })
            }
            (None, last) => last.map(|last| {
                let elapsed_ns = since(last.end_ticks);
                let inside = thread.polling && elapsed_ns < POLLING_WITHIN_NS;
                let site = entry.streams.site(last.site);
                LastCall { site, inside, peer: Peer::None, tag: None, elapsed_ns }
            }),
        });
        let main = last_calls.next().flatten();
        let waiting = main.into_iter().chain(last_calls.flatten()).find(|last| last.inside);
        let last_end_ticks = threads[0].last_call.map_or(0, |call| call.end_ticks);
        let known_ticks = match threads[0].inside {
            Some(entered) => entered.start_ticks,
            // A copied tail can lack calls that were made before the last sign of life.
            None if entry.raw.identity.tail_is_copied => last_end_ticks,
            None => last_end_ticks.max(alive_ticks),
        };
        (known_ticks, Ending::Unfinished(waiting.or(main)))
    }
}
