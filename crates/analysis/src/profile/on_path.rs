//! What the ranks do while they are on the critical path.

use std::ops::Range;

use rankle_trace::Rank;
use serde::{Deserialize, Serialize};

use crate::codes::Role;
use crate::figures::{CriticalPath, PathSite};
use crate::scaled::{RankWeights, Weights};
use crate::steps::{Step, Subject, part_within};
use crate::tally::add;
use crate::to_s;
use crate::waits::{Path, Segment};

const MAX_SITES: usize = 100;

#[derive(Serialize, Deserialize)]
pub(crate) struct PathSums {
    /// By code: the computation before it, and the time inside it.
    sites_ns: Vec<[u64; 2]>,
    /// Computation after a rank's last call.
    trailing_ns: u64,
    /// In a scaled trace, parts of the ranks' estimated time on the path.
    estimates_ns: Vec<(Rank, u64)>,
}

/// One rank on its way through its segments.
pub(super) struct OnPath<'a> {
    rank: Rank,
    segments: &'a [Segment],
    since_call_ns: u64,
    weights: Option<&'a RankWeights>,
    estimate_ns: u64,
}

impl<'a> OnPath<'a> {
    pub fn new(rank: Rank, segments: &'a [Segment], weights: Option<&'a RankWeights>) -> Self {
        Self { rank, segments, since_call_ns: 0, weights, estimate_ns: 0 }
    }

    #[inline]
    fn on_path_ns(&self, amount_ns: u64, time: &Range<u64>) -> u64 {
        let touched = self.segments.iter().take_while(|segment| segment.time.start < time.end);
        let weighted = touched.map(|segment| {
            let within_ns = u128::from(part_within(amount_ns, time, &segment.time));
            let length_ns = (segment.time.end - segment.time.start).max(1);
            (within_ns * u128::from(segment.weight_ns) / u128::from(length_ns)) as u64
        });
        weighted.fold(0, u64::saturating_add)
    }

    #[inline]
    pub fn observe(&mut self, step: &Step, sums: &mut PathSums) {
        while self.segments.first().is_some_and(|segment| segment.time.end <= step.from_ns) {
            self.segments = &self.segments[1..];
        }
        let mut useful_ns = self.on_path_ns(step.burst_ns, &step.burst_time());
        let mut call_ns = self.on_path_ns(step.call.busy_ns, &step.call_time());
        if let Some([before, inside]) = self.weights.map(|it| it.of_step(step)) {
            (useful_ns, call_ns) =
                ((useful_ns as f64 * before) as u64, (call_ns as f64 * inside) as u64);
            add(&mut self.estimate_ns, useful_ns.saturating_add(call_ns));
        }
        add(&mut self.since_call_ns, useful_ns);
        if self.since_call_ns | call_ns > 0 && !matches!(step.meaning.role, Role::Mark(_)) {
            let site_ns = &mut sums.sites_ns[step.meaning.code.index()];
            add(&mut site_ns[0], std::mem::take(&mut self.since_call_ns));
            add(&mut site_ns[1], call_ns);
        }
    }

    pub fn finish(self, last_burst: &Range<u64>, sums: &mut PathSums) {
        let last_ns = self.on_path_ns(last_burst.end - last_burst.start, last_burst);
        add(&mut sums.trailing_ns, last_ns.saturating_add(self.since_call_ns));
        sums.estimates_ns
            .extend(self.weights.map(|_| (self.rank, self.estimate_ns.saturating_add(last_ns))));
    }
}

impl PathSums {
    pub(super) fn new(codes: usize) -> Self {
        Self { sites_ns: vec![[0; 2]; codes], trailing_ns: 0, estimates_ns: Vec::new() }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let pairs = self.sites_ns.iter_mut().flatten().zip(other.sites_ns.iter().flatten());
        pairs.for_each(|(sum, &time_ns)| add(sum, time_ns));
        add(&mut self.trailing_ns, other.trailing_ns);
        self.estimates_ns.extend(&other.estimates_ns);
    }

    /// Adds the time that no kept call stands for, once all ranks have been merged.
    pub fn add_unsampled(&mut self, weights: &Weights) {
        let shares = weights.unsampled().shares_on_path();
        for (rank, code, times_ns) in weights.unsampled_ns() {
            for (side, sum_ns) in self.sites_ns[code.index()].iter_mut().enumerate() {
                let time_ns = (times_ns[side] as f64 * shares[side]) as u64;
                add(sum_ns, time_ns);
                self.estimates_ns.push((rank, time_ns));
            }
        }
    }

    pub fn figures(&self, subject: Subject, path: &Path) -> CriticalPath {
        let mut rank_ns = vec![0; subject.trace.processes().len()];
        path.segments.iter().for_each(|it| add(&mut rank_ns[it.rank.index()], it.weight_ns));
        let length_ns = rank_ns.iter().copied().fold(0, u64::saturating_add);
        // Estimates need not add up to the path's length, which is known.
        let estimate_ns = self.estimates_ns.iter().map(|it| it.1).fold(0, u64::saturating_add);
        let fitted = |ns: u64| match estimate_ns {
            0 => ns,
            _ => (u128::from(ns) * u128::from(length_ns) / u128::from(estimate_ns)) as u64,
        };
        self.estimates_ns.iter().for_each(|(rank, _)| rank_ns[rank.index()] = 0);
        self.estimates_ns
            .iter()
            .for_each(|&(rank, ns)| add(&mut rank_ns[rank.index()], fitted(ns)));
        let scaling = subject.trace.scaling();
        let hops = scaling.map_or(path.hops, |it| {
            (path.hops as f64 * (1.0 + it.summed_calls as f64 / it.kept_calls.max(1) as f64)) as u64
        });
        let (mut useful_ns, mut call_sites) = (fitted(self.trailing_ns), Vec::new());
        let (mut file_io_ns, mut idle_ns) = (0, 0);
        for (code, times_ns) in subject.codes.ids().zip(&self.sites_ns) {
            let [before_ns, call_ns] = times_ns.map(fitted);
            add(&mut useful_ns, before_ns);
            match subject.codes.role(code) {
                Role::FileIo => add(&mut file_io_ns, call_ns),
                Role::Idle => add(&mut idle_ns, call_ns),
                _ => {}
            }
            if before_ns | call_ns > 0 {
                let code = subject.codes.code(code);
                call_sites.push(PathSite {
                    code,
                    useful_s: to_s(before_ns),
                    call_s: to_s(call_ns),
                });
            }
        }
        call_sites.sort_by(|a, b| (b.useful_s + b.call_s).total_cmp(&(a.useful_s + a.call_s)));
        call_sites.truncate(MAX_SITES);
        CriticalPath {
            length_s: to_s(length_ns),
            useful_s: to_s(useful_ns),
            mpi_s: to_s(
                [useful_ns, file_io_ns, idle_ns].into_iter().fold(length_ns, u64::saturating_sub),
            ),
            idle_s: to_s(idle_ns),
            file_io_s: to_s(file_io_ns),
            hops,
            is_sampled: scaling.is_some() || path.segments.len() as u64 <= path.hops,
            rank_s: rank_ns.into_iter().map(to_s).collect(),
            call_sites,
        }
    }
}
