//! The run time on ever slower networks.
//!
//! Both curves rise with a *drag*: nanoseconds of latency, or nanoseconds for each byte.

use rankle_replay::Scenario;
use rankle_topology::Level;

use crate::figures::{Curve, Curves};
use crate::steps::Subject;
use crate::tally::{Tally, moves_data};

const POINTS: usize = 7;
const STEP: f64 = 3.5;
/// At the first drag, the run would be this much slower if nothing were hidden.
const FIRST_SHARE: f64 = 0.003;
const THRESHOLDS: [f64; 2] = [1.01, 1.05];
const POINTS_PER_REFINEMENT: usize = 2;

/// The drags to try for latency and for bandwidth. None where there is no traffic to tell by.
pub(super) fn drags(subject: Subject, tally: &Tally, run_ns: f64) -> [Vec<f64>; 2] {
    let (trace, lacks) = (subject.trace, subject.trace.lacks());
    let sites = trace.sites().iter().zip(&tally.sites);
    let moving = sites.filter(|(site, _)| site.kind.is_mpi() && moves_data(&site.call));
    let is_poll = |call: &str| call.starts_with("MPI_Test") || call.ends_with("probe");
    let sums = moving.fold([0.0; 2], |[calls, size], (site, it)| {
        [calls + if is_poll(&site.call) { 0.0 } else { it.count as f64 }, size + it.bytes as f64]
    });
    let ranks = trace.processes().len() as f64;
    let has_sizes = !lacks.message_sizes && !lacks.collective_sizes;
    [(sums[0], true), (sums[1], has_sizes)].map(|(amount, is_known)| {
        let first = FIRST_SHARE * run_ns * ranks / amount;
        let points = if is_known && amount > 0.0 && ranks > 1.0 { POINTS } else { 0 };
        (0..points).map(|point| first * STEP.powi(point as i32)).collect()
    })
}

/// Drags, and the run time at each.
pub(super) struct Samples {
    base_ns: f64,
    points: Vec<(f64, f64)>,
}

impl Samples {
    pub fn new(base_ns: f64) -> Self {
        Self { base_ns, points: vec![(0.0, base_ns)] }
    }

    pub fn add(&mut self, drags: &[f64], runs_ns: &[f64]) {
        self.points.extend(drags.iter().copied().zip(runs_ns.iter().copied()));
        self.points.sort_by(|a, b| a.0.total_cmp(&b.0));
    }

    /// The two points between which the run first gets so many times longer.
    fn bracket(&self, threshold: f64) -> Option<&[(f64, f64)]> {
        self.points.windows(2).find(|pair| pair[1].1 >= threshold * self.base_ns)
    }

    /// The drags that would best narrow the thresholds down.
    pub fn refinements(&self) -> Vec<f64> {
        let mut drags = Vec::new();
        for threshold in THRESHOLDS {
            let (last, steps) = (self.points[self.points.len() - 1].0, 1..=POINTS_PER_REFINEMENT);
            match self.bracket(threshold) {
                Some(pair) => drags.extend(steps.map(|step| {
                    pair[0].0
                        + (pair[1].0 - pair[0].0) * step as f64 / (POINTS_PER_REFINEMENT + 1) as f64
                })),
                None => drags
                    .extend(steps.map(|step| last * STEP.powi(step as i32)).filter(|&it| it > 0.0)),
            }
        }
        drags.sort_by(f64::total_cmp);
        drags.dedup();
        drags
    }

    /// `value` turns a drag into what the user sees. `None` if nothing was tried.
    pub fn curve(&self, value: impl Fn(f64) -> f64) -> Option<Curve> {
        let [at_1_percent, at_5_percent] = THRESHOLDS.map(|threshold| {
            let &[(from, from_ns), (to, to_ns)] = self.bracket(threshold)? else { return None };
            Some(value(
                from + (to - from) * (threshold * self.base_ns - from_ns) / (to_ns - from_ns),
            ))
        });
        let points = self.points.iter().map(|&(drag, run_ns)| (value(drag), run_ns / 1e9));
        let (values, runtime_s) = points.filter(|(value, _)| value.is_finite()).unzip();
        (self.points.len() > 1).then_some(Curve { values, runtime_s, at_1_percent, at_5_percent })
    }
}

/// The scenarios on the recorded network: first for latency, then for bandwidth.
pub(super) fn scenarios([latency, bandwidth]: &[Vec<f64>; 2]) -> Vec<Scenario> {
    let plain = Scenario::default();
    let later = latency.iter().map(|&added_latency_ns| Scenario { added_latency_ns, ..plain });
    let narrower =
        bandwidth.iter().map(|drag| Scenario { max_bytes_per_s: Some(1e9 / drag), ..plain });
    later.chain(narrower).collect()
}

/// Both curves of a network. The drags add to its latency and to its time for a byte.
pub(super) struct Both {
    pub samples: [Samples; 2],
}

impl Both {
    pub fn new(base_ns: f64) -> Self {
        Self { samples: [(); 2].map(|()| Samples::new(base_ns)) }
    }

    /// The run times are in the order of [`scenarios`].
    pub fn add(&mut self, drags: &[Vec<f64>; 2], runs_ns: &[f64]) {
        let (latency_ns, bandwidth_ns) = runs_ns.split_at(drags[0].len());
        self.samples[0].add(&drags[0], latency_ns);
        self.samples[1].add(&drags[1], bandwidth_ns);
    }

    pub fn figures(&self, level: Option<&Level>) -> Option<Curves> {
        let (latency_ns, byte_ns) = level.map_or((0.0, 0.0), |it| (it.latency_ns, it.wire_ns(1)));
        Some(Curves {
            base_s: self.samples[0].base_ns / 1e9,
            level: level.map(|level| level.name.clone()),
            latency: self.samples[0].curve(|drag| (latency_ns + drag) / 1e9)?,
            bandwidth: self.samples[1].curve(|drag| 1e9 / (byte_ns + drag)),
        })
    }
}
