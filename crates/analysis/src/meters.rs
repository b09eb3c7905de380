//! The totals of counters and samples.

use std::collections::BTreeMap;

use rankle_trace::{CounterMode, Rank, Site, Trace};
use serde::{Deserialize, Serialize};

use crate::figures::{CounterTotals, Place, SampledFunction, Samples};
use crate::place;
use crate::steps::Subject;
use crate::workers::for_each_rank;

const MAX_FUNCTIONS: usize = 100;

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Sums {
    readings: u64,
    sum: f64,
    /// Over each thread's steps from one reading to the next.
    rise: f64,
    falls: u64,
    area: f64,
    time_ns: f64,
    min: f64,
    max: f64,
}

impl Sums {
    const NONE: Self = Self {
        readings: 0,
        sum: 0.0,
        rise: 0.0,
        falls: 0,
        area: 0.0,
        time_ns: 0.0,
        min: f64::MAX,
        max: f64::MIN,
    };

    fn merge(&mut self, other: &Self) {
        self.readings += other.readings;
        self.sum += other.sum;
        self.rise += other.rise;
        self.falls += other.falls;
        self.area += other.area;
        self.time_ns += other.time_ns;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }
}

/// One worker's. Floats are kept by rank, since the order of adding them shows in their sum.
#[derive(Serialize, Deserialize)]
pub(crate) struct Part {
    by_rank: Vec<(Rank, usize, Sums)>,
    /// By counter: the rank's sums, and the thread, time and value of the last reading.
    current: Vec<(Sums, (u32, u64, f64))>,
    samples_by_frame: Vec<u64>,
    has_met_damage: bool,
}

impl Part {
    fn new(trace: &Trace) -> Self {
        Self {
            by_rank: Vec::new(),
            current: vec![(Sums::NONE, Default::default()); trace.counters().len()],
            samples_by_frame: vec![0; trace.frames().len()],
            has_met_damage: false,
        }
    }

    fn add(&mut self, trace: &Trace, rank: Rank) {
        let mut used = Vec::new();
        for thread in 0..trace.threads(rank) {
            let mut readings = trace.readings(rank, thread);
            while let Some(reading) = readings.advance() {
                reading
                    .stack
                    .iter()
                    .take(1)
                    .for_each(|frame| self.samples_by_frame[frame.0 as usize] += 1);
                for &(counter, value) in &reading.values {
                    let (sums, last) = &mut self.current[counter.0 as usize];
                    if sums.readings == 0 {
                        used.push(counter.0 as usize);
                    } else if last.0 == thread {
                        let step_ns = (reading.time_ns - last.1) as i64 as f64;
                        (sums.area, sums.time_ns) =
                            (sums.area + last.2 * step_ns, sums.time_ns + step_ns);
                        sums.rise += value - last.2;
                        sums.falls += u64::from(value < last.2);
                    }
                    (sums.readings, sums.sum) = (sums.readings + 1, sums.sum + value);
                    (sums.min, sums.max) = (sums.min.min(value), sums.max.max(value));
                    *last = (thread, reading.time_ns, value);
                }
            }
            self.has_met_damage |= readings.has_met_damage();
        }
        let taken = |counter: usize| {
            (rank, counter, std::mem::replace(&mut self.current[counter].0, Sums::NONE))
        };
        self.by_rank.extend(used.into_iter().map(taken));
    }
}

/// Reads this member's share of the ranks.
pub(crate) fn read(subject: Subject) -> Vec<Part> {
    let (trace, ranks) = (subject.trace, subject.ranks());
    let own = if has_none(trace) { &[] } else { &ranks[subject.crew.share(ranks.len())] };
    for_each_rank(own, |_| {}, || Part::new(trace), |part, rank| part.add(trace, rank))
}

fn has_none(trace: &Trace) -> bool {
    trace.counters().is_empty() && trace.frames().is_empty()
}

/// `own` is from [`read`].
pub(crate) fn figures(subject: Subject, own: Vec<Part>) -> (Vec<CounterTotals>, Samples) {
    let trace = subject.trace;
    if has_none(trace) {
        return Default::default();
    }
    let mut all = Part::new(trace);
    for part in subject.crew.joined(own) {
        all.by_rank.extend(part.by_rank);
        all.has_met_damage |= part.has_met_damage;
        all.samples_by_frame
            .iter_mut()
            .zip(part.samples_by_frame)
            .for_each(|(sum, count)| *sum += count);
    }
    all.by_rank.sort_by_key(|(rank, ..)| *rank);
    all.by_rank.iter().for_each(|(_, counter, sums)| all.current[*counter].0.merge(sums));

    let read = trace.counters().iter().zip(&all.current).filter(|(_, (sums, _))| sums.readings > 0);
    let counters = read.map(|(counter, (sums, _))| {
        // Some tools call everything a total, but one that falls is none.
        let mode = match counter.mode {
            CounterMode::Total if sums.falls > 0 => CounterMode::Level,
            mode => mode,
        };
        let level =
            |value: f64| Some(value).filter(|it| mode == CounterMode::Level && it.is_finite());
        let total = match mode {
            CounterMode::Increase => Some(sums.sum),
            CounterMode::Total => Some(sums.rise),
            CounterMode::Level => None,
        };
        CounterTotals {
            name: counter.name.clone(),
            unit: Some(counter.unit.clone()).filter(|unit| !unit.is_empty()),
            readings: sums.readings,
            total: total.filter(|it| it.is_finite()),
            mean: level(if sums.time_ns > 0.0 {
                sums.area / sums.time_ns
            } else {
                sums.sum / sums.readings as f64
            }),
            min: level(sums.min),
            max: level(sums.max),
        }
    });
    (counters.collect(), samples(trace, &all.samples_by_frame, all.has_met_damage))
}

fn samples(trace: &Trace, by_frame: &[u64], is_damaged: bool) -> Samples {
    let mut by_function: BTreeMap<_, (u64, (u64, Place))> = BTreeMap::new();
    for (source, &count) in trace.frames().iter().zip(by_frame).filter(|(_, count)| **count > 0) {
        let (all, commonest) = by_function.entry(&source.function).or_default();
        *all += count;
        if count > commonest.0 {
            *commonest = (count, place::of(&Site { source: source.clone(), ..Site::default() }));
        }
    }
    let mut functions = Vec::from_iter(
        by_function.into_values().map(|(count, (_, place))| SampledFunction { place, count }),
    );
    functions.sort_by_key(|function| std::cmp::Reverse(function.count));
    functions.truncate(MAX_FUNCTIONS);
    let rate_hz = trace.sampling().rate_hz;
    let lost = rate_hz.map(|_| trace.sampling().lost);
    Samples { count: by_frame.iter().sum(), functions, rate_hz, lost, is_damaged }
}
