//! Builds traces with exactly known times, for tests and benchmarks.

mod rank;
mod samples;

use std::collections::VecDeque;
use std::io;

use rustc_hash::FxHashMap;

use crate::folder::RunFolder;
use crate::format::calls::{Encoder, RawAction, RawCall};
use crate::format::definitions::{
    CommDefinition, Definition, GpuWorkDefinition, ProcessDefinition, Progress, device_memory_twin,
};
use crate::format::events::EventsWriter;
use crate::format::frame::{BlockName, Effort};
use crate::format::{BLOCK_BYTES, DEFINITIONS_STREAM, MAIN_STREAM};
use crate::{ActionKind, Source, ThreadKind, Trace};
pub use rank::RankBuilder;
use rank::{BuiltSite, BuiltWork, Step};
pub use samples::Routine;
use samples::Stretch;

/// Milliseconds as nanoseconds.
pub const fn ms(milliseconds: u64) -> u64 {
    milliseconds * 1_000_000
}

/// Microseconds as nanoseconds.
pub const fn us(microseconds: u64) -> u64 {
    microseconds * 1_000
}

/// Describes what each rank does, and works out who waits for whom.
///
/// ```
/// use rankle_trace::{Rank, TraceBuilder, ms};
///
/// let trace = TraceBuilder::new(2)
///     .rank(0, |r| r.compute(ms(10)).send(1, 8))
///     .rank(1, |r| r.recv(0, 8))
///     .build();
/// let mut calls = trace.calls(Rank(1));
/// calls.advance(); // MPI_Init
/// assert_eq!(calls.advance().unwrap().busy_ns, ms(10));
/// ```
pub struct TraceBuilder {
    ranks: Vec<RankBuilder>,
    grid: Vec<u32>,
    latency_ns: u64,
}

/// A rank on its way through its steps.
#[derive(Default)]
struct Timeline {
    now_ns: u64,
    sites: Vec<BuiltSite>,
    calls: Vec<(RawCall, Vec<RawAction>)>,
    gpu_work: Vec<GpuWorkDefinition>,
    gpu_calls: Vec<(RawCall, Vec<RawAction>)>,
    stretches: Vec<Stretch>,
    allreduces_entered: usize,
    in_allreduce: bool,
}

impl Timeline {
    fn push(&mut self, site: BuiltSite, call: RawCall, actions: Vec<RawAction>) {
        if !self.sites.contains(&site) {
            self.sites.push(site);
        }
        let id = self.sites.iter().position(|known| *known == site).unwrap_or(0) as u32;
        let site = if site.is_given_device_memory { device_memory_twin(id) } else { id };
        self.now_ns = call.end_ticks;
        self.calls.push((RawCall { site, ..call }, actions));
    }

    fn push_gpu(&mut self, BuiltWork { track, name, after_ns, duration_ns, bytes }: BuiltWork) {
        let known = self.gpu_work.iter().position(|it| it.track == track && it.name == name);
        let id = known.unwrap_or(self.gpu_work.len()) as u32;
        self.gpu_work.extend(known.is_none().then(|| GpuWorkDefinition {
            id,
            track: track.into(),
            track_kind: if track.starts_with("GPU") { ThreadKind::Gpu } else { ThreadKind::Other },
            name: name.into(),
            category: String::new(),
        }));
        let start_ns = self.now_ns + after_ns;
        let copy = bytes.map(|bytes| RawAction { bytes, ..RawAction::new(ActionKind::Copy) });
        let call = RawCall::single(id, start_ns, start_ns + duration_ns);
        self.gpu_calls.push((call, Vec::from_iter(copy)));
    }

    fn push_instant(&mut self, name: &'static str) {
        self.push(
            BuiltSite { name, ..BuiltSite::default() },
            RawCall::single(0, self.now_ns, self.now_ns),
            Vec::new(),
        );
    }
}

impl TraceBuilder {
    /// A job of `ranks` processes that do nothing yet.
    pub fn new(ranks: u32) -> Self {
        Self {
            ranks: (0..ranks).map(|_| RankBuilder::default()).collect(),
            grid: Vec::new(),
            latency_ns: 0,
        }
    }

    /// How long a message or a collective takes once everybody is there.
    pub fn latency(self, latency_ns: u64) -> Self {
        Self { latency_ns, ..self }
    }

    /// Gives `MPI_COMM_WORLD` a Cartesian topology.
    pub fn grid(self, sides: &[u32]) -> Self {
        Self { grid: sides.to_vec(), ..self }
    }

    /// Adds to what one rank does.
    pub fn rank(mut self, rank: u32, steps: impl FnOnce(RankBuilder) -> RankBuilder) -> Self {
        self.ranks[rank as usize] = steps(std::mem::take(&mut self.ranks[rank as usize]));
        self
    }

    /// Adds to what every rank does.
    pub fn each_rank(self, mut steps: impl FnMut(u32, RankBuilder) -> RankBuilder) -> Self {
        (0..self.ranks.len() as u32).fold(self, |all, rank| all.rank(rank, |r| steps(rank, r)))
    }

    /// The trace, in memory.
    ///
    /// # Panics
    /// If there is no rank, or the ranks deadlock.
    pub fn build(self) -> Trace {
        let bytes = self.encode().expect("writing to memory succeeds");
        let mut trace = Trace::from_bytes(bytes.into()).expect("a trace has at least one rank");
        trace.name_frames(Routine::source_of);
        trace
    }

    /// Writes the trace as a run folder, with all ranks in one file.
    pub fn write(self, folder: &RunFolder) -> io::Result<()> {
        std::fs::create_dir_all(folder.path())?;
        folder.claim("built")?;
        std::fs::write(folder.events_path(0), self.encode()?)
    }

    fn simulate(&mut self) -> Vec<Timeline> {
        let size = self.ranks.len();
        let mut timelines: Vec<Timeline> = (0..size).map(|_| Timeline::default()).collect();
        timelines.iter_mut().for_each(|timeline| timeline.push_instant("MPI_Init"));
        let mut sent_ns: FxHashMap<(usize, usize), VecDeque<u64>> = FxHashMap::default();
        // For each allreduce: how many have entered, and the latest of them.
        let mut meetings: Vec<(usize, u64)> = Vec::new();
        let mut idle_rounds = 0;
        while self.ranks.iter().any(|rank| !rank.steps.is_empty()) {
            idle_rounds += 1;
            assert!(idle_rounds < 3, "the ranks deadlock");
            for (me, (rank, line)) in self.ranks.iter_mut().zip(&mut timelines).enumerate() {
                while let Some(step) = rank.steps.front() {
                    let ready_ns = match step {
                        Step::Call { site, actions, .. } if site.name == "MPI_Recv" => {
                            let queue = sent_ns.entry((actions[0].peer as usize, me)).or_default();
                            let Some(sent_ns) = queue.pop_front() else { break };
                            sent_ns + self.latency_ns
                        }
                        Step::Call { site, .. } if site.name == "MPI_Allreduce" => {
                            let number = line.allreduces_entered;
                            meetings.resize(meetings.len().max(number + 1), (0, 0));
                            let meeting = &mut meetings[number];
                            if !std::mem::replace(&mut line.in_allreduce, true) {
                                *meeting = (meeting.0 + 1, meeting.1.max(line.now_ns));
                            }
                            if meeting.0 < size {
                                break;
                            }
                            (line.allreduces_entered, line.in_allreduce) = (number + 1, false);
                            meeting.1 + self.latency_ns
                        }
                        _ => 0,
                    };
                    idle_rounds = 0;
                    match rank.steps.pop_front() {
                        Some(Step::Call { site, span_ns, count, busy_ns, actions }) => {
                            for send in actions.iter().filter(|it| it.kind == ActionKind::Send) {
                                let queue = sent_ns.entry((me, send.peer as usize)).or_default();
                                queue.push_back(line.now_ns);
                            }
                            let end_ns = ready_ns.max(line.now_ns + span_ns);
                            let mut call =
                                RawCall { count, ..RawCall::single(0, line.now_ns, end_ns) };
                            call.busy_ticks -= span_ns - busy_ns;
                            line.push(site, call, actions);
                        }
                        Some(Step::Compute(duration_ns)) => line.now_ns += duration_ns,
                        Some(Step::Run(routine, duration_ns)) => {
                            line.stretches.push((line.now_ns..line.now_ns + duration_ns, routine));
                            line.now_ns += duration_ns;
                        }
                        Some(Step::Gpu(work)) => line.push_gpu(work),
                        None => {}
                    }
                }
            }
        }
        timelines.iter_mut().for_each(|timeline| timeline.push_instant("MPI_Finalize"));
        timelines
    }

    fn encode(mut self) -> io::Result<Vec<u8>> {
        let timelines = self.simulate();
        let size = self.ranks.len() as u32;
        let mut writer = EventsWriter::new(Vec::new())?;
        for ((rank, builder), timeline) in (0..).zip(self.ranks).zip(timelines) {
            let clock = builder.clock.unwrap_or_else(|| Box::new(|ns| ns));
            let (first_ticks, finalize_ticks) = (clock(0), clock(timeline.now_ns));
            let identity = ProcessDefinition { world_size: size, first_ticks, ..builder.identity };
            let world = CommDefinition {
                id: RankBuilder::WORLD,
                is_world: true,
                rank,
                size,
                ..Default::default()
            };
            let mut definitions = vec![
                Definition::Process(identity),
                Definition::Started { init_end_ticks: first_ticks },
                Definition::Progress(Progress {
                    core_wait_ns: builder.core_wait_ns,
                    ..Progress::default()
                }),
                Definition::Comm(world),
                Definition::Grid { comm: RankBuilder::WORLD, sides: self.grid.clone() },
            ];
            definitions.extend((0..).zip(&timeline.sites).map(|(id, site)| Definition::Site {
                id,
                role: site.kind,
                call: site.name.into(),
                address: None,
                source: site.line.map(|line| Source {
                    function: None,
                    file: Some("built.c".into()),
                    line: Some(line),
                }),
            }));
            let twins = (0..).zip(&timeline.sites).filter(|it| it.1.is_given_device_memory);
            definitions.extend(twins.map(|(site, _)| Definition::DeviceMemory { site }));
            let mut streams = vec![&timeline.calls];
            if !timeline.gpu_work.is_empty() {
                streams.push(&timeline.gpu_calls);
                definitions.push(Definition::GpuStream { stream: MAIN_STREAM + 1 });
                definitions.push(Definition::GpuDropped { records: builder.dropped_gpu_records });
                definitions.extend(timeline.gpu_work.iter().cloned().map(Definition::GpuWork));
            }
            let mut name = BlockName { rank, stream: DEFINITIONS_STREAM, ..BlockName::default() };
            if let Some(rate_hz) = builder.sample_rate_hz {
                let name = BlockName { stream: MAIN_STREAM + streams.len() as u32, ..name };
                let block = samples::take(&timeline, (name, rate_hz), &clock, &mut definitions);
                writer.write_block(name, &block, Effort::Usual)?;
            }
            let lines: Vec<u8> = definitions.iter().flat_map(Definition::to_line).collect();
            writer.write_block(name, &lines, Effort::Usual)?;

            let blocks = (MAIN_STREAM..).zip(streams).map(|(stream, calls)| {
                write_calls(&mut writer, BlockName { stream, ..name }, calls, &clock)
            });
            let blocks = blocks.collect::<io::Result<_>>()?;
            name.sequence = 1;
            writer.write_block(
                name,
                &Definition::Finished { finalize_ticks, blocks }.to_line(),
                Effort::Usual,
            )?;
        }
        writer.finish()
    }
}

/// Returns the number of blocks.
fn write_calls(
    writer: &mut EventsWriter<Vec<u8>>,
    mut name: BlockName,
    calls: &[(RawCall, Vec<RawAction>)],
    clock: &dyn Fn(u64) -> u64,
) -> io::Result<u32> {
    let (mut encoder, mut block) = (Encoder::default(), Vec::new());
    for (number, (call, actions)) in (1..).zip(calls) {
        let idle_ticks = call.end_ticks - call.start_ticks - call.busy_ticks;
        let mut read = RawCall::single(call.site, clock(call.start_ticks), clock(call.end_ticks));
        (read.count, read.busy_ticks) = (call.count, read.busy_ticks.saturating_sub(idle_ticks));
        if block.is_empty() {
            name.first_ticks = read.start_ticks;
        }
        encoder.encode(&read, actions, &mut block);
        if block.len() >= BLOCK_BYTES || number == calls.len() {
            writer.write_block(name, &block, Effort::Usual)?;
            name.sequence += 1;
            encoder.reset();
            block.clear();
        }
    }
    Ok(name.sequence)
}
