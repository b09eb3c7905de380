//! OpenMP teams: each thread's work, and the efficiencies of the thread level.

use std::collections::BTreeMap;
use std::ops::Range;

use rankle_trace::{Rank, SiteKind};
use serde::{Deserialize, Serialize};

use crate::codes::{CodeId, Role};
use crate::figures::{Efficiency, Load, OpenMp, ParallelRegion};
use crate::steps::{Step, Subject, part_within};
use crate::tally::add;
use crate::to_s;

#[derive(Clone, Default, Serialize, Deserialize)]
struct RegionSums {
    count: u64,
    time_ns: u64,
    mean_work_ns: u64,
    max_work_ns: u64,
    thread_ns: Vec<u64>,
}

fn add_each(sums_ns: &mut Vec<u64>, times_ns: &[u64]) {
    sums_ns.resize(sums_ns.len().max(times_ns.len()), 0);
    sums_ns.iter_mut().zip(times_ns).for_each(|(sum, &time_ns)| add(sum, time_ns));
}

/// One rank's parallel regions.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Team {
    /// The region that it is in: its code, its start, and the main thread's computation in it.
    open: Option<(CodeId, u64, u64)>,
    alone_ns: u64,
    work_ns: Vec<u64>,
    time_ns: u64,
    thread_ns: Vec<u64>,
    /// Over its regions: their time, and their slowest thread's work, each times their threads.
    offered_ns: u64,
    spanned_ns: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Teams {
    ranks: Vec<(Rank, Team)>,
    regions: BTreeMap<CodeId, RegionSums>,
    /// By code, the computation outside regions that leads up to it.
    serial_ns: Vec<u64>,
}

impl Team {
    #[inline]
    pub fn observe(&mut self, step: &Step, span: &Range<u64>, teams: &mut Teams) {
        match &mut self.open {
            Some((_, _, useful_ns)) => *useful_ns += step.burst_ns,
            None => self.alone_ns += part_within(step.burst_ns, &step.burst_time(), span),
        }
        if !matches!(step.meaning.role, Role::Mark(kind) if kind != SiteKind::ParallelBegin) {
            add(
                &mut teams.serial_ns[step.meaning.code.index()],
                std::mem::take(&mut self.alone_ns),
            );
        }
        match step.meaning.role {
            Role::Mark(SiteKind::ParallelBegin) => {
                self.open = Some((step.meaning.code, step.call.start_ns, 0));
            }
            Role::Mark(SiteKind::ParallelEnd) => self.end_region(step, span, teams),
            _ => {}
        }
    }

    /// Time that the main thread spends in MPI is the MPI level's loss, so no thread is credited
    /// with more work than the main thread's time outside.
    fn end_region(&mut self, step: &Step, span: &Range<u64>, teams: &mut Teams) {
        let Some((code, start_ns, useful_ns)) = self.open.take() else { return };
        let time = start_ns..step.call.end_ns.max(start_ns);
        let in_calls_ns = (time.end - time.start).saturating_sub(useful_ns);
        let time = step.call.detail.stretch().unwrap_or(time);
        let (time_ns, team_ns) = (part_within(useful_ns, &time, span), &step.call.team_ns);
        if time_ns == 0 || team_ns.is_empty() {
            return;
        }
        self.work_ns.clear();
        self.work_ns.extend(team_ns.iter().enumerate().map(|(thread, work_ns)| {
            let work_ns = work_ns.saturating_sub(if thread == 0 { in_calls_ns } else { 0 });
            part_within(work_ns.min(useful_ns), &time, span)
        }));
        let (threads, max_ns) =
            (team_ns.len() as u64, self.work_ns.iter().copied().max().unwrap_or(0));
        self.time_ns += time_ns;
        add_each(&mut self.thread_ns, &self.work_ns);
        add(&mut self.offered_ns, time_ns.saturating_mul(threads));
        add(&mut self.spanned_ns, max_ns.saturating_mul(threads));

        let region = teams.regions.entry(code).or_default();
        add(&mut region.count, step.call.count);
        add(&mut region.time_ns, time_ns);
        add(&mut region.max_work_ns, max_ns);
        add(
            &mut region.mean_work_ns,
            self.work_ns.iter().fold(0, |a, b| b.saturating_add(a)) / threads,
        );
        add_each(&mut region.thread_ns, &self.work_ns);
    }

    pub fn finish(self, rank: Rank, teams: &mut Teams) {
        teams.ranks.push((rank, self));
    }
}

impl Teams {
    pub(super) fn new(codes: usize) -> Self {
        Self { ranks: Vec::new(), regions: BTreeMap::new(), serial_ns: vec![0; codes] }
    }

    pub(super) fn merge(&mut self, other: Self) {
        add_each(&mut self.serial_ns, &other.serial_ns);
        self.ranks.extend(other.ranks);
        self.ranks.sort_by_key(|(rank, _)| *rank);
        for (code, other) in other.regions {
            let own = self.regions.entry(code).or_default();
            own.count += other.count;
            add(&mut own.time_ns, other.time_ns);
            add(&mut own.mean_work_ns, other.mean_work_ns);
            add(&mut own.max_work_ns, other.max_work_ns);
            add_each(&mut own.thread_ns, &other.thread_ns);
        }
    }

    /// Also adds the thread level to `efficiency`. A rank has as many cores as its largest team.
    pub fn figures(
        &self,
        subject: Subject,
        load: &Load,
        efficiency: &mut Efficiency,
    ) -> Option<OpenMp> {
        let threads =
            self.ranks.iter().map(|(_, team)| team.thread_ns.len()).max().filter(|&it| it > 0)?;
        let ranks = load.useful_s.len();
        let (mut serial_s, mut thread_s) = (vec![None; ranks], vec![Vec::new(); ranks]);
        // Core seconds: outside MPI; with a thread to run; up to each region's slowest; working.
        let [mut outside_s, mut offered_s, mut spanned_s, mut working_s] = [0.0; 4];

        for (rank, team) in &self.ranks {
            let useful_s = load.useful_s[rank.index()]?;
            let alone_s = (useful_s - to_s(team.time_ns)).max(0.0);
            serial_s[rank.index()] = Some(alone_s);
            thread_s[rank.index()] = team.thread_ns.iter().copied().map(to_s).collect();
            let own_cores = team.thread_ns.len().max(1) as f64;

            outside_s += useful_s * own_cores;
            offered_s += alone_s + to_s(team.offered_ns);
            spanned_s += alone_s + to_s(team.spanned_ns);
            working_s += alone_s + thread_s[rank.index()].iter().sum::<f64>();
        }
        if let Some(mpi) = efficiency.mpi.filter(|_| working_s > 0.0) {
            let ratio = |part: f64, whole: f64| Some((part / whole).min(1.0));
            efficiency.openmp_serial = ratio(offered_s, outside_s);
            efficiency.openmp_scheduling = ratio(spanned_s, offered_s);
            efficiency.openmp_load_balance = ratio(working_s, spanned_s);
            efficiency.openmp = ratio(working_s, outside_s);
            efficiency.parallel = efficiency.openmp.map(|openmp| mpi * openmp);
        }

        let regions = self.regions.iter().map(|(&code, sums)| {
            let by_thread = (0..).zip(&sums.thread_ns);
            let heaviest = by_thread.min_by_key(|(_, time_ns)| std::cmp::Reverse(**time_ns));
            ParallelRegion {
                place: subject.codes.code(code).place,
                count: sums.count,
                time_s: to_s(sums.time_ns),
                mean_work_s: to_s(sums.mean_work_ns),
                max_work_s: to_s(sums.max_work_ns),
                heaviest_thread: heaviest.map_or(0, |(thread, _)| thread),
            }
        });
        let mut regions: Vec<_> = regions.collect();
        regions.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
        let longest = subject.codes.ids().zip(&self.serial_ns).max_by_key(|(_, time_ns)| **time_ns);
        let longest_serial =
            longest.filter(|it| *it.1 > 0).map(|(code, _)| subject.codes.code(code));
        Some(OpenMp { threads: threads as u32, serial_s, longest_serial, thread_s, regions })
    }
}
