//! The thread that finds the program's threads, empties their rings and writes their streams.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;

use rankle_trace::FrameId;
use rankle_trace::format::definitions::Definition;
use rustc_hash::FxHashMap;

use super::Settings;
use super::events::{self, Events, Plan};
use super::stacks::Stacks;
use super::tap::{Tap, Totals};
use super::writer::Writer;
use crate::recording::{self, Recording};
use crate::{clock, host};

const MAX_THREADS: usize = 1024;
/// A new thread is found within this time.
const LONGEST_PAUSE_NS: u64 = 100_000_000;
/// The first pause, which then doubles. Most programs start their threads early.
const FIRST_PAUSE_NS: u64 = 12_500_000;
/// A thread gets a new period, a quarter longer or shorter at most, after so many samples. Each
/// change loses half a period on average.
const SAMPLES_PER_PERIOD: u32 = 8;
/// What the kernel takes from a thread for each sample, as measured in a virtual machine.
const SAMPLE_COST: Duration = Duration::from_micros(10);

#[derive(Default)]
struct Thread {
    tap: Arc<Tap>,
    written: Totals,
    /// Its stream while it has none for calls.
    writer: Option<Writer>,
    has_samples: bool,
    samples_of_period: u32,
}

struct Streams {
    recording: &'static Recording,
    counters: usize,
    /// By the stream of calls that each belongs to.
    of_callers: FxHashMap<u32, Writer>,
    /// Those of threads that have ended, or have begun to make calls.
    spare: Vec<Writer>,
}

struct Collector {
    recording: &'static Recording,
    plan: Plan,
    /// By id, with `None` for one that is not sampled.
    threads: BTreeMap<i32, Option<Thread>>,
    streams: Streams,
    stacks: Stacks,
    clock_offset_ns: i64,
    random: fastrand::Rng,
    longest_pause_ns: u64,
    has_warned: bool,
}

/// Runs until `stopped` tells when `MPI_Finalize` began, or the recording stops.
pub fn run(
    recording: &'static Recording,
    settings: Settings,
    stopped: Receiver<u64>,
    end: Sender<()>,
) {
    let store = &recording.store;
    let plan = match Plan::try_out(settings).map_err(|error| events::refusal(&error)) {
        Ok(plan) => plan,
        Err(why) => return super::refuse(recording, &why),
    };
    store.define(&Definition::Sampling { rate_hz: settings.rate_hz });
    for (id, &(name, unit, ..)) in (0..).zip(&plan.kinds) {
        store.define(&Definition::Counter { id, name: name.into(), unit: unit.into() });
    }
    let (counters, of_callers, spare) = (plan.kinds.len(), FxHashMap::default(), Vec::new());
    let mut collector = Collector {
        recording,
        plan,
        threads: BTreeMap::new(),
        streams: Streams { recording, counters, of_callers, spare },
        stacks: Stacks::new(store, settings.stack_depth),
        clock_offset_ns: host::monotonic_offset_ns(),
        random: fastrand::Rng::with_seed(recording.clock.ticks()),
        longest_pause_ns: FIRST_PAUSE_NS,
        has_warned: false,
    };
    let (mut charged_ns, mut searched_ns) = (0, 0);
    let end_ticks = loop {
        if clock::monotonic_ns() - searched_ns >= collector.longest_pause_ns / 4 {
            collector.find_threads();
            searched_ns = clock::monotonic_ns();
        }
        collector.drain(u64::MAX);
        let busy_ns = clock::thread_cpu_ns() - charged_ns;
        recording.add_overhead(recording.ticks_in(Duration::from_nanos(busy_ns)));
        charged_ns += busy_ns;
        match stopped.recv_timeout(collector.pause()) {
            Ok(ticks) => break ticks,
            Err(_) if recording::active().is_none() => break 0,
            Err(_) => {}
        }
    };
    collector.drain(end_ticks);
    let (living, ended) = Tap::census();
    let living = living.into_iter().filter_map(|id| Some((id, Tap::of(id)?)));
    collector.finish(ended.into_iter().chain(living), end_ticks);
    drop(end);
}

impl Collector {
    /// Until the smallest ring is half full. It varies, so that no loop keeps step with it.
    fn pause(&mut self) -> Duration {
        let events = self.threads.values().flatten().filter_map(|it| it.tap.events.get());
        let filling_ns = events.map(|it| it.capacity as u64 * self.plan.period_ns()).min();
        let pause_ns = filling_ns.map_or(u64::MAX, |it| it / 2).min(self.longest_pause_ns);
        self.longest_pause_ns = (2 * self.longest_pause_ns).min(LONGEST_PAUSE_NS);
        Duration::from_nanos(self.random.u64(pause_ns * 3 / 4..=pause_ns))
    }

    fn find_threads(&mut self) {
        let (mut living, ended) = Tap::census();
        if !ended.is_empty() {
            self.drain(u64::MAX);
            self.finish(ended.into_iter(), self.recording.clock.ticks());
        }
        self.threads.retain(|id, _| living.binary_search(id).is_ok());
        living.retain(|id| !self.threads.contains_key(id));
        // The main thread comes first, in case there is not room for all.
        living.sort_by_key(|&id| !Tap::of(id).is_some_and(|tap| tap.is_main()));
        for id in living {
            let thread = self.attach(id);
            self.threads.insert(id, thread);
        }
    }

    fn attach(&mut self, id: i32) -> Option<Thread> {
        let tap = Tap::of(id).filter(|_| host::is_own_thread(id))?;
        let opened = match self.threads.values().flatten().count() {
            MAX_THREADS.. => Err(format!("there were more than {MAX_THREADS}")),
            _ => Events::open(&self.plan, id, tap.is_main()).map_err(|error| {
                format!("{error}; raise `ulimit -l` and `ulimit -n`, or give --stack-depth 3")
            }),
        };
        match opened {
            Ok(events) => _ = tap.events.set(events),
            Err(why) => {
                if host::is_own_thread(id) && !std::mem::replace(&mut self.has_warned, true) {
                    self.recording.warn(format!("some threads are not sampled: {why}"));
                }
                return None;
            }
        }
        Some(Thread { tap, ..Thread::default() })
    }

    /// Completes the totals of these threads. One that was never sampled may have published some.
    fn finish(&mut self, taps: impl Iterator<Item = (i32, Arc<Tap>)>, ticks: u64) {
        for (id, tap) in taps {
            let known = self.threads.remove(&id).flatten();
            let mut thread = known.unwrap_or_else(|| Thread { tap, ..Thread::default() });
            let stopped = thread.tap.events.get().map(Events::stop);
            if stopped == Some(None) && !std::mem::replace(&mut self.has_warned, true) {
                let text =
                    "the program closed the descriptors of sampling, which then had no counters";
                self.recording.warn(text.into());
            }
            let (counts, unsampled_ns) = stopped.flatten().unwrap_or((thread.written.counts, 0));
            self.streams.note_lost(unsampled_ns / self.plan.period_ns());
            let published = thread.tap.published();
            if thread.has_samples || published.iter().any(|&total| total > 0.0) {
                thread.write(&mut self.streams, Totals { ticks, counts, published }, &[]);
            }
            self.streams.spare.extend(thread.writer);
        }
    }

    /// Samples from after `end_ticks` are left out.
    fn drain(&mut self, end_ticks: u64) {
        let (recording, mut frames, mut lost) = (self.recording, Vec::new(), 0);
        let anchor = recording.clock.anchor();
        let kernel_ns = anchor.monotonic_ns.wrapping_add_signed(-self.clock_offset_ns);
        let ticks_at = |time_ns: u64| {
            let after_ticks =
                time_ns.wrapping_sub(kernel_ns) as i64 as f64 * recording.ticks_per_ns;
            anchor.ticks.saturating_add_signed(after_ticks as i64)
        };
        for thread in self.threads.values_mut().flatten() {
            let (tap, mut samples) = (thread.tap.clone(), 0);
            let Some(events) = tap.events.get() else { continue };
            lost += events.ring.drain(|sample| {
                let (ticks, published) = (ticks_at(sample.time_ns), tap.published_at(sample.end));
                if ticks <= end_ticks {
                    self.stacks.frames(sample, &mut frames);
                    let totals = Totals { ticks, counts: sample.counts, published };
                    thread.write(&mut self.streams, totals, &frames);
                    samples += 1;
                }
            });
            if tap.is_main() {
                recording.add_overhead(recording.ticks_in(SAMPLE_COST * samples));
            }
            thread.samples_of_period += samples;
            if thread.samples_of_period >= SAMPLES_PER_PERIOD {
                let made_up = 1.0 + 0.5 / f64::from(std::mem::take(&mut thread.samples_of_period));
                let speed = made_up * (0.75 + 0.5 * self.random.f64());
                events.set_period((self.plan.period_ns() as f64 / speed) as u64);
            }
        }
        self.streams.note_lost(lost);
        recording.store.set_sampled_until(anchor.ticks);
    }
}

impl Thread {
    /// Writes the edges that came before it too.
    fn write(&mut self, streams: &mut Streams, totals: Totals, stack: &[FrameId]) {
        self.has_samples = true;
        while let Some(edge) = self.tap.take_edge_until(totals.counts[0]) {
            // A sample may have come between an edge's reading and its handing over.
            if edge.counts[0] >= self.written.counts[0] && edge.ticks <= totals.ticks {
                streams.write(self, edge, &[]);
            }
        }
        streams.write(self, totals, stack);
    }
}

impl Streams {
    fn write(&mut self, thread: &mut Thread, mut totals: Totals, stack: &[FrameId]) -> Option<()> {
        let store = &self.recording.store;
        let writer = match thread.tap.calls_stream.load(Relaxed) {
            0 => {
                let writer = thread.writer.take().or_else(|| self.spare.pop());
                thread.writer.insert(writer.or_else(|| Writer::new(store, None))?)
            }
            calls => match self.of_callers.entry(calls) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(Writer::new(store, Some(calls))?),
            },
        };
        let before = &thread.written;
        totals.ticks = totals.ticks.max(before.ticks);
        totals
            .published
            .iter_mut()
            .zip(before.published)
            .for_each(|(now, was)| *now = now.max(was));
        writer.write(store, (before, &totals), self.counters, stack);
        thread.written = totals;
        Some(())
    }

    fn note_lost(&self, count: u64) {
        if count > 0 {
            self.recording.store.define(&Definition::SamplesLost { count });
        }
    }
}
