//! The pass over each rank that has GPU work: device times, copies, and the parts of exchanges.

mod exchanges;
mod names;
mod sweep;

use std::collections::BTreeMap;

use rankle_trace::{Direction, GpuWork, Rank, ThreadKind};
use serde::{Deserialize, Serialize};

use crate::codes::CodeId;
use crate::figures::{
    Code, DeviceMemoryCalls, Exchange, Figures, Gpu, GpuCopies, GpuEfficiency, GpuUse,
};
use crate::steps::Subject;
use crate::tally::add;
use crate::timeline::{GpuDrawing, GpuPen, Layout};
use crate::to_s;
use crate::window::Spans;
use exchanges::Parts;
use names::Packing;
use sweep::{RankTally, Sweep};

const MAX_LISTED: usize = 1000;

/// What a code's name says.
#[derive(Clone, Copy)]
struct Label {
    work: GpuWork,
    packing: Option<Packing>,
    is_wait: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Copies {
    count: u64,
    bytes: Option<u64>,
    time_ns: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Sums {
    ranks: Vec<RankTally>,
    copies: BTreeMap<(Direction, Option<bool>), Copies>,
    exchanges: BTreeMap<CodeId, Parts>,
    device_memory_calls: BTreeMap<CodeId, u64>,
    /// By the work that ends it, the GPUs' idle time.
    idle_before_ns: BTreeMap<CodeId, u64>,
    drawings: Vec<GpuDrawing>,
}

/// What the findings need beyond the figures.
#[derive(Default)]
pub(crate) struct GpuLosses {
    /// By rank, the time of the copies that only serve MPI calls, where nothing hides them.
    pub staging_s: Vec<f64>,
    /// The same for copies from or to pageable memory.
    pub pageable_s: Vec<f64>,
    /// The work that the most idle time leads up to, and that time over all GPUs.
    pub longest_idle: Option<(Code, f64)>,
}

impl Sums {
    fn add_copies(&mut self, kind: (Direction, Option<bool>), more: Copies) {
        let sum =
            self.copies.entry(kind).or_insert(Copies { count: 0, bytes: Some(0), time_ns: 0 });
        add(&mut sum.count, more.count);
        add(&mut sum.time_ns, more.time_ns);
        sum.bytes = sum.bytes.zip(more.bytes).map(|(sum, more)| sum.saturating_add(more));
    }

    fn merge(mut self, other: Self) -> Self {
        self.ranks.extend(other.ranks);
        self.drawings.extend(other.drawings);
        other.copies.into_iter().for_each(|(kind, more)| self.add_copies(kind, more));
        other
            .exchanges
            .into_iter()
            .for_each(|(key, it)| self.exchanges.entry(key).or_default().merge(it));
        for (sums, more) in [
            (&mut self.device_memory_calls, other.device_memory_calls),
            (&mut self.idle_before_ns, other.idle_before_ns),
        ] {
            more.into_iter().for_each(|(code, amount)| add(sums.entry(code).or_default(), amount));
        }
        self
    }
}

/// Completes the figures of the GPUs. `spans` have been ended with their ranks.
pub(crate) fn explain(
    subject: Subject,
    (spans, layout): (&Spans, &Layout),
    figures: &mut Figures,
) -> (GpuLosses, Vec<GpuDrawing>) {
    let trace = subject.trace;
    let has_device_calls =
        trace.sites().iter().any(|it| it.category == rankle_trace::DEVICE_MEMORY);
    let has_tracks = |it: &rankle_trace::Process| {
        it.dropped_gpu_records.is_some() || it.threads.iter().any(|it| it.kind == ThreadKind::Gpu)
    };
    let ranks = trace.recorded().filter(|(_, process)| has_device_calls || has_tracks(process));
    let ranks = Vec::from_iter(ranks.map(|(rank, _)| rank));
    if ranks.is_empty() {
        return Default::default();
    }
    if trace.scaling().is_some() || trace.has_pauses() {
        figures.notes.push("Not all calls are kept in full, so the GPU work is only listed, over the whole run. Record a short run in full to explain it.".into());
        return Default::default();
    }
    let labels = Vec::from_iter(subject.codes.all.iter().map(|Code { call, .. }| Label {
        work: GpuWork::of(call),
        packing: Packing::of(call),
        is_wait: GpuWork::is_wait(call),
    }));
    let sweep = |sums: &mut Sums, rank: Rank| {
        let span = spans.by_rank[rank.index()].clone();
        Sweep::run((subject, &labels), (rank, span), GpuPen::new(layout, rank), sums);
    };
    let parts = subject.for_each_rank(&ranks, |_| {}, Sums::default, sweep);
    let mut sums = parts.into_iter().fold(Sums::default(), Sums::merge);
    sums.ranks.sort_by_key(|it| it.rank);

    let dropped =
        trace.recorded().filter_map(|(_, it)| it.dropped_gpu_records).reduce(u64::saturating_add);
    if figures.gpu.is_some() || has_device_calls || dropped > Some(0) {
        let busy_s = figures.gpu.take().map_or(vec![None; trace.processes().len()], |it| it.busy_s);
        let tells_waits = dropped.is_some() || labels.iter().any(|it| it.is_wait);
        let gpu = sums.figures(subject, figures.window.duration_s, tells_waits);
        figures.gpu = Some(Gpu { busy_s, dropped_records: dropped, ..gpu });
    }
    (sums.losses(subject), sums.drawings)
}

impl Sums {
    fn by_rank<T: Clone + Default>(
        &self,
        subject: Subject,
        value: impl Fn(&RankTally) -> T,
    ) -> Vec<T> {
        let mut values = vec![T::default(); subject.trace.processes().len()];
        self.ranks.iter().for_each(|it| values[it.rank.index()] = value(it));
        values
    }

    fn losses(&self, subject: Subject) -> GpuLosses {
        let longest = self.idle_before_ns.iter().max_by_key(|(_, time_ns)| **time_ns);
        GpuLosses {
            staging_s: self.by_rank(subject, |it| to_s(it.staging_ns)),
            pageable_s: self.by_rank(subject, |it| to_s(it.pageable_ns)),
            longest_idle: longest
                .map(|(&code, &time_ns)| (subject.codes.code(code), to_s(time_ns))),
        }
    }

    fn figures(&self, subject: Subject, run_s: f64, tells_waits: bool) -> Gpu {
        let devices = self.ranks.iter().flat_map(|rank| {
            rank.devices.iter().map(|it| GpuUse {
                rank: rank.rank.0,
                device: it.number,
                kernel_s: to_s(it.kernel_ns),
                active_s: to_s(it.active_ns),
                idle_s: (run_s - to_s(it.active_ns)).max(0.0),
                idle_in_mpi_s: to_s(it.idle_in_mpi_ns),
                idle_in_file_io_s: to_s(it.idle_in_file_io_ns),
            })
        });
        let devices = Vec::from_iter(devices);
        let mut copies =
            Vec::from_iter(self.copies.iter().map(|(&(direction, pinned), it)| GpuCopies {
                direction,
                pinned,
                count: it.count,
                bytes: it.bytes,
                time_s: to_s(it.time_ns),
            }));
        copies.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
        let calls = self.device_memory_calls.iter();
        let mut device_memory_calls =
            Vec::from_iter(calls.map(|(&code, &count)| DeviceMemoryCalls {
                code: subject.codes.code(code),
                count,
            }));
        device_memory_calls.sort_by_key(|it| std::cmp::Reverse(it.count));
        device_memory_calls.truncate(MAX_LISTED);
        let is_whole = subject.trace.processes().iter().all(Option::is_some);
        Gpu {
            efficiency: if is_whole { efficiency(&devices, run_s) } else { Default::default() },
            devices,
            wait_s: self.by_rank(subject, |it| {
                (tells_waits && !it.devices.is_empty()).then(|| to_s(it.wait_ns))
            }),
            copies,
            exchanges: self.exchanges(subject),
            device_memory_calls,
            ..Gpu::default()
        }
    }

    fn exchanges(&self, subject: Subject) -> Vec<Exchange> {
        // Without the GPU's work, an exchange from device memory would seem to be all network.
        let has_work = self.ranks.iter().any(|it| !it.devices.is_empty());
        let with_gpu = self.exchanges.iter().filter(|(_, it)| {
            has_work && it.is_on_device || [it.pack_ns, it.copy_ns, it.unpack_ns] != [0; 3]
        });
        let mut exchanges = Vec::from_iter(with_gpu.map(|(&code, it)| Exchange {
            code: subject.codes.code(code),
            count: it.count,
            device_memory: it.is_on_device,
            pack_s: to_s(it.pack_ns),
            copy_s: to_s(it.copy_ns),
            network_s: to_s(it.calls_ns.saturating_sub(it.overlap_ns)),
            unpack_s: to_s(it.unpack_ns),
        }));
        exchanges.sort_by(|a, b| b.time_s().total_cmp(&a.time_s()));
        exchanges.truncate(MAX_LISTED);
        exchanges
    }
}

fn efficiency(devices: &[GpuUse], run_s: f64) -> GpuEfficiency {
    let ratio = |part: f64, whole: f64| (whole > 0.0 && !devices.is_empty()).then(|| part / whole);
    let most = |time_s: fn(&GpuUse) -> f64| devices.iter().map(time_s).fold(0.0, f64::max);
    let (kernel_s, active_s) = (most(|it| it.kernel_s), most(|it| it.active_s));
    let mean_s = devices.iter().map(|it| it.kernel_s).sum::<f64>() / devices.len() as f64;
    GpuEfficiency {
        parallel: ratio(mean_s, run_s),
        load_balance: ratio(mean_s, kernel_s),
        communication: ratio(kernel_s, active_s),
        orchestration: ratio(active_s, run_s),
    }
}
