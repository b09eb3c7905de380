//! Follows one thread's calls and readings together, and places each sample in its instances.

use std::hash::BuildHasher;
use std::ops::Range;

use rankle_trace::scaled::Instance;
use rankle_trace::{
    Call, CallKind, CounterId, IN_MPI, Rank, Reading, ReadingCursor, SiteKind, ThreadKind,
};
use rustc_hash::FxBuildHasher;

use super::compare::{Group, Groups};
use super::gather::{Cell, Gathered, Key, MAX_SAMPLES, Sample, Tally, level};
use super::gauges::Gauges;
use crate::codes::{CodeId, Role};
use crate::steps::{BurstClock, Subject, part_within};

/// Regions within more than this are not folded.
const MAX_OPEN: usize = 64;

/// A thread's readings, with the next one at hand.
struct Readings<'a> {
    thread: u32,
    cursor: ReadingCursor<'a>,
    next: Option<Reading>,
    number: u64,
    last_sample_ns: u64,
}

impl<'a> Readings<'a> {
    fn new(subject: Subject<'a>, rank: Rank, thread: u32) -> Self {
        let mut cursor = subject.trace.readings(rank, thread);
        Self { thread, next: cursor.advance().cloned(), cursor, number: 0, last_sample_ns: 0 }
    }

    fn next_ns(&self) -> u64 {
        self.next.as_ref().map_or(u64::MAX, |reading| reading.time_ns)
    }

    fn advance(&mut self) {
        self.number += 1;
        match (self.cursor.advance(), &mut self.next) {
            (Some(read), Some(next)) => {
                next.time_ns = read.time_ns;
                next.values.clone_from(&read.values);
                next.stack.clone_from(&read.stack);
            }
            (_, next) => *next = None,
        }
    }
}

/// A sample whose instances have not all ended.
struct Waiting {
    time_ns: u64,
    interval_ns: u64,
    lot: u64,
    stack: u32,
    is_helper: bool,
    gauges: Option<Gauges>,
}

/// Where an instance begins.
struct Start {
    code: Option<CodeId>,
    time_ns: u64,
    samples_before: u64,
    gauges: Option<Gauges>,
}

/// What the thread is doing when a reading comes.
#[derive(Clone, Copy, PartialEq)]
enum Doing {
    Computing,
    InCall,
    /// Merged polls, and the computation between them.
    Polling,
}

struct Walk<'a, 'b> {
    subject: Subject<'a>,
    rank: Rank,
    groups: &'a Groups,
    span: Range<u64>,
    sums: &'b mut Gathered,
    /// The thread's own come first. A main thread also has those of the threads without MPI.
    readings: Vec<Readings<'a>>,
    /// Whether it is such a thread, walked again for its own named regions.
    is_for_regions: bool,
    next_ns: u64,
    gauges: Gauges,
    /// Instructions and cycles.
    work_counters: Option<[CounterId; 2]>,
    samples: u64,
    /// In the order of time.
    waiting: Vec<Waiting>,
    regions: Vec<Start>,
}

pub(super) fn gather_rank(subject: Subject, (rank, groups): (Rank, &Groups), sums: &mut Gathered) {
    let (trace, work) = (subject.trace, subject.spans.work(subject.trace, rank));
    let window = &subject.spans.by_rank[rank.index()];
    let span = window.start.max(work.start)..window.end.min(work.end);
    let threads =
        (0..trace.threads(rank)).filter(|&it| trace.thread_kind(rank, it) != ThreadKind::Gpu);
    let sampled = threads.filter(|&it| it > 0 && trace.readings(rank, it).advance().is_some());
    let has = |thread: u32, wanted: fn(&SiteKind) -> bool| {
        let mut calls = trace.calls_of_thread(rank, thread).with_first_actions();
        std::iter::from_fn(|| Some(trace.sites()[calls.advance()?.site.index()].kind))
            .any(|it| wanted(&it))
    };
    let (callers, helpers): (Vec<_>, Vec<_>) = sampled.partition(|&it| has(it, SiteKind::is_mpi));
    let with_regions = helpers.iter().filter(|&&it| has(it, |kind| *kind == SiteKind::RegionBegin));
    let walks = [([&[0], &helpers[..]].concat(), false)].into_iter();
    let walks = walks.chain(callers.iter().map(|&it| (vec![it], false)));
    let walks = walks.chain(with_regions.map(|&it| (vec![it], true)));
    let find = |names: [&str; 2]| {
        let is_it = |name: String| name.contains(names[0]) || name == names[1];
        let at = trace.counters().iter().position(|it| is_it(it.name.to_lowercase()))?;
        Some(CounterId(at as u32))
    };
    let work_counters = find(["tot_ins", "instructions"]).zip(find(["tot_cyc", "cycles"]));
    for (threads, is_for_regions) in walks {
        let readings = threads.into_iter().map(|it| Readings::new(subject, rank, it)).collect();
        let (next_ns, gauges, samples, waiting, regions) = Default::default();
        let (span, work_counters) = (span.clone(), work_counters.map(Into::into));
        let walk = Walk {
            subject,
            rank,
            groups,
            span,
            sums: &mut *sums,
            readings,
            is_for_regions,
            next_ns,
            gauges,
            work_counters,
            samples,
            waiting,
            regions,
        };
        walk.run(work.clone());
    }
}

impl Walk<'_, '_> {
    fn run(mut self, work: Range<u64>) {
        let (trace, thread) = (self.subject.trace, self.readings[0].thread);
        let mut calls = trace.calls_of_thread(self.rank, thread).with_first_actions();
        self.read_until(work.start, Doing::InCall);
        // Other threads may do anything before their first call and after their last.
        let (mut burst, mut clock) =
            (self.start(None, work.start), BurstClock::starting_at(work.start));
        let has_bursts = !self.is_for_regions;
        let is_burst = |start: &Start| has_bursts && (thread == 0 || start.code.is_some());
        let (instances, mut stretch) = (trace.sampled_instances(self.rank, thread), None);
        while let Some(call) = calls.advance().filter(|call| call.time().start <= work.end) {
            let meaning = self.subject.codes.of(call.site);
            let earlier = std::mem::replace(&mut stretch, call.detail.stretch());
            match &stretch {
                None => self.read_until(call.start_ns, Doing::Computing),
                Some(_) if stretch == earlier => {}
                Some(time) => self.pass_stretch(time, &instances),
            }
            if thread == 0 && call.start_ns >= work.start {
                let time = call.burst_time(clock.reached_ns);
                self.add_useful(clock.pass(call), time);
            }
            match meaning.role {
                // The burst that follows a stretch has no known start.
                _ if stretch.is_some() => burst = self.start(None, u64::MAX),
                _ if call.count == 0 => {}
                Role::Mark(kind) => self.mark(kind, meaning.code, call.start_ns),
                Role::FileIo => {}
                _ => {
                    if is_burst(&burst) {
                        self.end(Key::Burst(burst.code, Some(meaning.code)), &burst, call.start_ns);
                    }
                    let reached_ns = if burst.time_ns == u64::MAX { 0 } else { burst.time_ns };
                    burst = self.pass_call(call, meaning.code, reached_ns);
                }
            }
        }
        self.read_until(work.end, Doing::Computing);
        let has_finalized =
            |code| CallKind::of(&self.subject.codes.code(code).call) == CallKind::Lifetime;
        if thread == 0 && (burst.time_ns < work.end || !burst.code.is_some_and(has_finalized)) {
            self.add_useful(work.end.saturating_sub(clock.reached_ns), clock.reached_ns..work.end);
            self.end(Key::Burst(burst.code, None), &burst, work.end);
        }
        self.sums.has_met_damage |= self.readings.iter().any(|it| it.cursor.has_met_damage());
    }

    /// Places a summed stretch's samples in the instances that were kept with them.
    fn pass_stretch(&mut self, time: &Range<u64>, instances: &[Instance]) {
        let later = &instances[instances.partition_point(|it| it.time.end <= time.start)..];
        let within = &later[..later.partition_point(|it| it.time.end <= time.end)];
        let ends =
            within.iter().enumerate().flat_map(|(at, it)| [(it.time.start, at), (it.time.end, at)]);
        let (mut ends, mut starts) =
            (Vec::from_iter(ends), Vec::from_iter(within.iter().map(|_| None)));
        ends.sort_unstable();
        self.regions.clear();
        for (time_ns, at) in ends {
            self.read_until(time_ns, Doing::Polling);
            let [from, to] =
                [within[at].from, within[at].to].map(|site| self.subject.codes.of(site));
            match starts[at].take() {
                None => starts[at] = Some(self.start(Some(from.code), time_ns)),
                Some(start) if matches!(from.role, Role::Mark(_)) => {
                    self.end(Key::Named(from.code), &start, time_ns)
                }
                Some(_) if self.is_for_regions => {}
                Some(start) => {
                    self.end(Key::Burst(Some(from.code), Some(to.code)), &start, time_ns)
                }
            }
        }
        self.read_until(time.end, Doing::Polling);
    }

    /// Gives the burst that follows. Merged calls can lie within each other.
    #[inline]
    fn pass_call(&mut self, call: &Call, code: CodeId, reached_ns: u64) -> Start {
        self.read_until(call.end_ns, if call.count > 1 { Doing::Polling } else { Doing::InCall });
        if !self.waiting.is_empty() {
            let needed_ns = self.regions.first().map_or(u64::MAX, |region| region.time_ns);
            self.waiting.drain(..self.waiting.partition_point(|it| it.time_ns <= needed_ns));
        }
        self.start(Some(code), call.end_ns.max(reached_ns))
    }

    fn mark(&mut self, kind: SiteKind, code: CodeId, time_ns: u64) {
        if kind == SiteKind::RegionBegin && self.regions.len() < MAX_OPEN {
            self.regions.push(self.start(Some(code), time_ns));
        } else if kind == SiteKind::RegionEnd
            && let Some(at) = self.regions.iter().rposition(|it| it.code == Some(code))
        {
            let start = self.regions.remove(at);
            self.end(Key::Named(code), &start, time_ns);
        }
    }

    #[inline]
    fn add_useful(&mut self, amount_ns: u64, time: Range<u64>) {
        let within_ns = if amount_ns > 0 { part_within(amount_ns, &time, &self.span) } else { 0 };
        for group in self.groups.of(self.rank, time.start) {
            let sum = &mut self.sums.useful_ns[group as usize];
            *sum = sum.saturating_add(within_ns);
        }
    }

    #[inline]
    fn start(&self, code: Option<CodeId>, time_ns: u64) -> Start {
        Start { code, time_ns, samples_before: self.samples, gauges: self.gauges.at(time_ns) }
    }

    fn end(&mut self, key: Key, start: &Start, end_ns: u64) {
        if start.time_ns < self.span.start || end_ns > self.span.end || end_ns <= start.time_ns {
            return;
        }
        let time_ns = end_ns - start.time_ns;
        let ends = start.gauges.as_ref().and_then(|it| Some((it, self.gauges.at(end_ns)?)));
        let work = ends.as_ref().zip(self.work_counters).and_then(|((start, end), counters)| {
            let [instructions, cycles] = counters.map(|it| end.gain_since(start, it));
            Some((level(instructions?), level(instructions? / cycles?.max(1.0))))
        });
        let (cell, samples) = (
            Cell { key, duration: level(time_ns as f32), work },
            self.samples - start.samples_before,
        );
        let (mut tally, trace) = (Tally { instances: 1, time_ns, samples }, self.subject.trace);
        let first = self.waiting.partition_point(|it| it.time_ns <= start.time_ns);
        // Of most instances, a scaled trace knows only those that a sample has fallen into.
        if let Some(sample_s) = trace.scaling().and(trace.sampling().sample_s()) {
            let own = self.waiting[first..].iter().filter(|it| !it.is_helper).count();
            tally.time_ns = (own as f64 * self.sums.thinning() * sample_s * 1e9) as u64;
            tally.instances =
                (tally.time_ns as f64 / time_ns as f64).round().max(own.min(1) as f64) as u64;
        }
        if tally.instances > 0 || samples > 0 {
            self.sums.cells.entry(cell).or_default().merge(tally);
        }
        if samples == 0 {
            return;
        }
        for &Waiting { time_ns: at_ns, interval_ns, lot, stack, is_helper, ref gauges } in
            &self.waiting[first..]
        {
            let gains = ends.iter().zip(gauges);
            let gains = gains.flat_map(|((start, end), now)| Gauges::gains([start, now, end]));
            let place = ((at_ns - start.time_ns) as f64 / time_ns as f64).min(1.0) as f32;
            let (rank, duration_s, gains) = (self.rank, time_ns as f32 / 1e9, gains.collect());
            self.sums.samples.push(Sample {
                interval: interval_ns as f32 / time_ns as f32,
                cell,
                rank,
                lot,
                place,
                duration_s,
                stack,
                is_helper,
                gains,
            });
        }
        self.make_room();
    }

    fn make_room(&mut self) {
        while self.sums.samples.len().max(self.waiting.len()) > MAX_SAMPLES {
            self.sums.halve();
            self.waiting.retain(|it| self.sums.keeps(it.lot));
        }
    }

    #[inline]
    fn read_until(&mut self, time_ns: u64, doing: Doing) {
        while self.next_ns <= time_ns && self.next_ns < u64::MAX {
            self.read_moment(doing);
        }
    }

    /// Takes all readings of the next time, since some formats give a sample's counters apart.
    fn read_moment(&mut self, doing: Doing) {
        let (time_ns, first) = (self.next_ns, self.waiting.len());
        for at in 0..self.readings.len() {
            while let Some(reading) = self.readings[at].next.take_if(|it| it.time_ns <= time_ns) {
                if at == 0 {
                    self.gauges.add(&reading, self.subject.trace.counters());
                }
                if !reading.stack.is_empty() && self.span.contains(&time_ns) {
                    self.add_sample(&reading, at, doing);
                }
                self.readings[at].next = Some(reading);
                self.readings[at].advance();
            }
        }
        for sample in self.waiting[first..].iter_mut().filter(|it| !it.is_helper) {
            sample.gauges = self.gauges.at(time_ns);
        }
        self.make_room();
        self.next_ns = self.readings.iter().map(Readings::next_ns).min().unwrap_or(u64::MAX);
    }

    fn add_sample(&mut self, reading: &Reading, at: usize, doing: Doing) {
        let (Readings { thread, number, last_sample_ns, .. }, time_ns) =
            (&mut self.readings[at], reading.time_ns);
        let interval_ns = time_ns - std::mem::replace(last_sample_ns, time_ns);
        let innermost = self.subject.trace.frames().get(reading.stack[0].0 as usize);
        let is_in_mpi = innermost.is_some_and(|it| it.function.as_deref() == Some(IN_MPI));
        let stack = self.sums.number_of(&reading.stack);
        if !is_in_mpi && !self.is_for_regions && (at > 0 || doing != Doing::InCall) {
            let groups = self.groups.of(self.rank, time_ns);
            for group in groups.filter(|&group| *thread == 0 || group == Group::All) {
                self.sums.counts[stack as usize][group as usize] += 1;
            }
        }
        self.samples += 1;
        let lot = mixed(FxBuildHasher.hash_one((self.rank, thread, number)));
        if self.sums.keeps(lot) {
            self.waiting.push(Waiting {
                time_ns,
                interval_ns,
                lot,
                stack,
                is_helper: at > 0,
                gauges: None,
            });
        }
    }
}

/// So that every bit depends on all.
fn mixed(hash: u64) -> u64 {
    (hash ^ hash >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}
