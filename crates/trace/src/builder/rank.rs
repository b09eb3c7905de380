//! The steps of one built rank.

use std::collections::VecDeque;

use super::Routine;
use crate::format::calls::RawAction;
use crate::format::definitions::ProcessDefinition;
use crate::{ActionKind, SiteKind};

/// What one rank does between `MPI_Init` and `MPI_Finalize`, both of which take no time.
#[derive(Default)]
pub struct RankBuilder {
    pub(super) steps: VecDeque<Step>,
    pub(super) identity: ProcessDefinition,
    pub(super) clock: Option<Box<dyn Fn(u64) -> u64>>,
    pub(super) core_wait_ns: Option<u64>,
    pub(super) dropped_gpu_records: u64,
    pub(super) sample_rate_hz: Option<u32>,
    line: Option<u32>,
    is_given_device_memory: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct BuiltSite {
    pub kind: SiteKind,
    pub name: &'static str,
    pub line: Option<u32>,
    pub is_given_device_memory: bool,
}

/// A kernel, a copy or a remark. It starts `after_ns` after its step.
pub(super) struct BuiltWork {
    pub track: &'static str,
    pub name: &'static str,
    pub after_ns: u64,
    pub duration_ns: u64,
    pub bytes: Option<u64>,
}

pub(super) enum Step {
    Compute(u64),
    Run(Routine, u64),
    Gpu(BuiltWork),
    Call { site: BuiltSite, span_ns: u64, count: u64, busy_ns: u64, actions: Vec<RawAction> },
}

fn on_world(kind: ActionKind, peer: u32, bytes: u64) -> RawAction {
    RawAction { comm: RankBuilder::WORLD, peer: peer as i32, tag: 0, bytes, ..RawAction::new(kind) }
}

impl RankBuilder {
    /// The number of `MPI_COMM_WORLD` in raw actions.
    pub const WORLD: u32 = 1;
    /// The track of [`Self::kernel`] and [`Self::copy`].
    pub const STREAM: &'static str = "GPU 0 stream 7";

    /// Spends time outside MPI.
    pub fn compute(mut self, duration_ns: u64) -> Self {
        self.steps.push_back(Step::Compute(duration_ns));
        self
    }

    /// The same where samples can find it.
    pub fn run(mut self, routine: &Routine, duration_ns: u64) -> Self {
        self.steps.push_back(Step::Run(routine.clone(), duration_ns));
        self
    }

    /// Is sampled while it runs routines, with jitter. Its counters are also read at each call.
    pub fn sampled(self, rate_hz: u32) -> Self {
        Self { sample_rate_hz: Some(rate_hz), ..self }
    }

    /// Makes the calls that follow come from this line of `built.c`.
    pub fn at(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }

    /// Sends without waiting.
    pub fn send(self, to: u32, bytes: u64) -> Self {
        self.call("MPI_Send", 0, [on_world(ActionKind::Send, to, bytes)])
    }

    /// Waits until the message has arrived.
    pub fn recv(self, from: u32, bytes: u64) -> Self {
        self.call("MPI_Recv", 0, [on_world(ActionKind::Receive, from, bytes)])
    }

    /// Waits for all ranks.
    pub fn allreduce(self, bytes: u64) -> Self {
        let kind = ActionKind::Collective;
        self.call(
            "MPI_Allreduce",
            0,
            [RawAction { comm: Self::WORLD, bytes, ..RawAction::new(kind) }],
        )
    }

    /// Makes any call. It takes just `duration_ns`, unless it is `MPI_Recv` or `MPI_Allreduce`.
    pub fn call(
        self,
        name: &'static str,
        duration_ns: u64,
        actions: impl Into<Vec<RawAction>>,
    ) -> Self {
        self.step(SiteKind::Mpi, name, duration_ns, actions.into())
    }

    fn site(&self, kind: SiteKind, name: &'static str) -> BuiltSite {
        let is_given_device_memory = self.is_given_device_memory;
        BuiltSite { kind, name, line: self.line, is_given_device_memory }
    }

    fn step(
        mut self,
        kind: SiteKind,
        name: &'static str,
        span_ns: u64,
        actions: Vec<RawAction>,
    ) -> Self {
        let site = self.site(kind, name);
        self.steps.push_back(Step::Call { site, span_ns, count: 1, busy_ns: span_ns, actions });
        self
    }

    /// Writes to a file without MPI.
    pub fn write_file(self, duration_ns: u64, bytes: u64) -> Self {
        let action = RawAction { bytes, ..RawAction::new(ActionKind::Write) };
        self.step(SiteKind::FileIo, "write", duration_ns, vec![action])
    }

    /// Runs a kernel on the first stream, and waits for it.
    pub fn kernel(self, name: &'static str, duration_ns: u64) -> Self {
        self.launch(Self::STREAM, name, 0..duration_ns, None).compute(duration_ns)
    }

    /// The same for a copy, named such as "Memcpy HtoD (Pinned -> Device)".
    pub fn copy(self, name: &'static str, duration_ns: u64, bytes: u64) -> Self {
        self.launch(Self::STREAM, name, 0..duration_ns, Some(bytes)).compute(duration_ns)
    }

    /// Puts work on a track, at a time that counts from now, and goes on. A track whose name does
    /// not start with "GPU" holds remarks.
    pub fn launch(
        mut self,
        track: &'static str,
        name: &'static str,
        time_ns: std::ops::Range<u64>,
        bytes: Option<u64>,
    ) -> Self {
        let (after_ns, duration_ns) = (time_ns.start, time_ns.end - time_ns.start);
        self.steps.push_back(Step::Gpu(BuiltWork { track, name, after_ns, duration_ns, bytes }));
        self
    }

    /// Says whether the calls that follow are given device memory.
    pub fn with_device_memory(self, is_given_device_memory: bool) -> Self {
        Self { is_given_device_memory, ..self }
    }

    /// Loses so many records of its GPU work.
    pub fn drops_gpu_records(self, dropped_gpu_records: u64) -> Self {
        Self { dropped_gpu_records, ..self }
    }

    /// Marks a moment.
    pub fn mark(self, kind: SiteKind, name: &'static str) -> Self {
        self.step(kind, name, 0, Vec::new())
    }

    /// Does something within a named region.
    pub fn region(self, name: &'static str, body: impl FnOnce(Self) -> Self) -> Self {
        body(self.mark(SiteKind::RegionBegin, name)).mark(SiteKind::RegionEnd, name)
    }

    /// Runs a parallel region, in which each thread works for its time.
    pub fn parallel(self, duration_ns: u64, team_ns: &[u64]) -> Self {
        let team = team_ns.iter().map(|&work_ns| RawAction::thread_work(work_ns)).collect();
        let ended = self.mark(SiteKind::ParallelBegin, "omp parallel").compute(duration_ns);
        ended.step(SiteKind::ParallelEnd, "omp parallel", 0, team)
    }

    /// Polls `count` times in vain over `span_ns`, of which `busy_ns` are spent in MPI.
    pub fn poll(mut self, count: u64, span_ns: u64, busy_ns: u64) -> Self {
        let site = self.site(SiteKind::Mpi, "MPI_Test");
        self.steps.push_back(Step::Call { site, span_ns, count, busy_ns, actions: Vec::new() });
        self
    }

    /// Does the same `times` over.
    pub fn repeat(self, times: usize, mut body: impl FnMut(Self) -> Self) -> Self {
        (0..times).fold(self, |rank, _| body(rank))
    }

    /// Runs on a host of its own name, whose clock reads `clock(true_ns)`.
    pub fn on_host(mut self, host: &str, clock: impl Fn(u64) -> u64 + 'static) -> Self {
        let identity = &mut self.identity;
        (identity.host, identity.machine, identity.clock) = (host.into(), host.into(), host.into());
        self.clock = Some(Box::new(clock));
        self
    }

    /// Is ready to run for so long without getting a core.
    pub fn waits_for_core(self, core_wait_ns: u64) -> Self {
        Self { core_wait_ns: Some(core_wait_ns), ..self }
    }

    /// May run on these processors only.
    pub fn on_cpus(mut self, cpus: &[u32]) -> Self {
        self.identity.cpus = cpus.to_vec();
        self
    }
}
