//! Time by named region on all threads and GPU streams, and how long each rank's GPUs are at work.

use rankle_trace::{Call, Rank, SiteKind, ThreadKind, Trace};
use serde::{Deserialize, Serialize};

use crate::codes::{CodeId, Meaning, Role};
use crate::figures::{Figures, Gpu, Region, ThreadWork};
use crate::steps::Subject;
use crate::tally::add;
use crate::to_s;

/// Deeper regions than this are begins that lack their ends.
const MAX_DEPTH: usize = 10_000;
const MAX_REGIONS: usize = 1000;
const MAX_THREADS: usize = 4096;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sums {
    count: u64,
    time_ns: u64,
    self_ns: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct Thread {
    is_gpu: bool,
    /// It holds remarks and the like, which lie over the time of real threads.
    is_aside: bool,
    /// With when each began.
    open: Vec<(CodeId, u64)>,
    /// The time up to here has been given to a region.
    reached_ns: u64,
}

#[derive(Default, Serialize, Deserialize)]
struct RankRegions {
    threads: Vec<Thread>,
    gpu_regions_open: u64,
    gpu_since_ns: u64,
    gpu_busy_ns: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RegionTally {
    /// Empty for a trace without regions.
    ranks: Vec<RankRegions>,
    /// By code, on threads and on GPUs.
    sums: Vec<[Sums; 2]>,
}

impl RegionTally {
    pub fn new(Subject { trace, codes, .. }: Subject) -> Self {
        let of_rank = |rank: Rank| {
            let described = trace.processes()[rank.index()].iter().flat_map(|it| &it.threads);
            let thread = |it: &rankle_trace::Thread| Thread {
                is_gpu: it.kind == ThreadKind::Gpu,
                is_aside: it.kind == ThreadKind::Other,
                ..Thread::default()
            };
            let mut threads = Vec::from_iter(described.map(thread));
            threads.resize_with(trace.threads(rank) as usize, Thread::default);
            RankRegions { threads, ..RankRegions::default() }
        };
        let has_regions = codes.ids().any(|code| codes.is_region(code));
        let ranks = (0..trace.processes().len() as u32).filter(|_| has_regions).map(Rank);
        Self {
            ranks: ranks.map(of_rank).collect(),
            sums: vec![Default::default(); codes.all.len()],
        }
    }

    #[inline]
    pub fn observe(&mut self, rank: Rank, call: &Call, Meaning { role, code }: Meaning) {
        let Some(rank) = self.ranks.get_mut(rank.index()) else { return };
        let thread = &mut rank.threads[call.thread as usize];
        let (now_ns, side) = (call.start_ns, usize::from(thread.is_gpu));
        if let Some((innermost, _)) = thread.open.last().filter(|_| !thread.is_aside) {
            add(
                &mut self.sums[innermost.index()][side].self_ns,
                now_ns.saturating_sub(thread.reached_ns),
            );
        }
        let taken_ns = if role == Role::Idle { 0 } else { call.busy_ns };
        thread.reached_ns = thread.reached_ns.max(now_ns).saturating_add(taken_ns);
        match role {
            Role::Mark(SiteKind::RegionBegin) if thread.open.len() < MAX_DEPTH => {
                thread.open.push((code, now_ns));
                add(&mut self.sums[code.index()][side].count, call.count);
                if thread.is_gpu {
                    rank.gpu_since_ns =
                        if rank.gpu_regions_open == 0 { now_ns } else { rank.gpu_since_ns };
                    rank.gpu_regions_open += 1;
                }
            }
            Role::Mark(SiteKind::RegionEnd) => {
                let Some(at) = thread.open.iter().rposition(|it| it.0 == code) else { return };
                let (_, begun_ns) = thread.open.remove(at);
                if thread.open[..at].iter().all(|it| it.0 != code) {
                    add(
                        &mut self.sums[code.index()][side].time_ns,
                        now_ns.saturating_sub(begun_ns),
                    );
                }
                if thread.is_gpu {
                    rank.gpu_regions_open -= 1;
                    if rank.gpu_regions_open == 0 {
                        add(&mut rank.gpu_busy_ns, now_ns.saturating_sub(rank.gpu_since_ns));
                    }
                }
            }
            _ => {}
        }
    }

    /// Ends what is still open with its thread's last call.
    pub fn finish(&mut self) {
        for thread in self.ranks.iter_mut().flat_map(|rank| &mut rank.threads) {
            thread.open.sort();
            thread.open.dedup_by_key(|(code, _)| *code);
            for (code, begun_ns) in thread.open.drain(..) {
                let sums = &mut self.sums[code.index()][usize::from(thread.is_gpu)];
                add(&mut sums.time_ns, thread.reached_ns.saturating_sub(begun_ns));
            }
        }
    }

    /// Both have finished, and each rank was seen by one of them.
    pub fn merge(&mut self, other: &Self) {
        self.ranks
            .iter_mut()
            .zip(&other.ranks)
            .for_each(|(own, more)| add(&mut own.gpu_busy_ns, more.gpu_busy_ns));
        for (own, more) in self.sums.as_flattened_mut().iter_mut().zip(other.sums.as_flattened()) {
            add(&mut own.count, more.count);
            add(&mut own.time_ns, more.time_ns);
            add(&mut own.self_ns, more.self_ns);
        }
    }

    /// All of them, the most time of their own first.
    pub fn regions(&self, subject: Subject) -> Vec<Region> {
        let sums = subject.codes.ids().zip(&self.sums);
        let sides = sums.flat_map(|(code, [host, gpu])| [(code, false, host), (code, true, gpu)]);
        let regions = sides.filter(|(.., sums)| sums.count > 0).map(|(code, on_gpu, sums)| {
            let code = subject.codes.code(code);
            let (time_s, self_s) = (to_s(sums.time_ns), to_s(sums.self_ns));
            Region { name: code.call, place: code.place, on_gpu, count: sums.count, time_s, self_s }
        });
        let mut regions: Vec<_> = regions.collect();
        regions.sort_by(|a, b| {
            b.self_s
                .total_cmp(&a.self_s)
                .then(b.time_s.total_cmp(&a.time_s))
                .then_with(|| a.name.cmp(&b.name))
        });
        regions
    }

    pub fn gpu(&self) -> Option<Gpu> {
        let busy_s = |rank: &RankRegions| {
            rank.threads.iter().any(|it| it.is_gpu).then(|| to_s(rank.gpu_busy_ns))
        };
        Some(Gpu { busy_s: self.ranks.iter().map(busy_s).collect(), ..Gpu::default() })
            .filter(|it| it.busy_s.iter().any(Option::is_some))
    }
}

/// Cuts the two lists to a length that a page can show, and says so.
pub(crate) fn shorten(Figures { regions, threads, notes, .. }: &mut Figures) {
    if regions.len() > MAX_REGIONS {
        notes.push(format!(
            "Of {} regions, the {MAX_REGIONS} with the most time are listed.",
            regions.len()
        ));
        regions.truncate(MAX_REGIONS);
    }
    if threads.len() > MAX_THREADS {
        notes.push(format!("Of {} threads, the first {MAX_THREADS} are listed.", threads.len()));
        threads.truncate(MAX_THREADS);
    }
}

/// All threads and streams, if some rank has more than one. Only importers work out their time.
pub(crate) fn threads(trace: &Trace) -> Vec<ThreadWork> {
    let is_timed =
        |process: &rankle_trace::Process| process.threads.iter().any(|it| it.work_ns > 0);
    let all =
        trace.recorded().filter(|(_, process)| is_timed(process)).flat_map(|(rank, process)| {
            let working =
                (0..).zip(&process.threads).filter(|(_, it)| it.kind != ThreadKind::Other);
            working.map(move |(thread, it)| ThreadWork {
                rank: rank.0,
                thread,
                name: it.name.clone(),
                kind: it.kind,
                work_s: to_s(it.work_ns),
            })
        });
    if all.clone().any(|it| it.thread > 0) { all.collect() } else { Vec::new() }
}
