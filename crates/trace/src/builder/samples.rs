//! The samples of a built rank. A frame is stored with its function as the module and its line as
//! the offset.

use std::ops::Range;

use super::Timeline;
use crate::format::definitions::{Definition, SampleStreamDefinition};
use crate::format::frame::BlockName;
use crate::format::{MAIN_STREAM, readings};
use crate::{Address, CounterId, FrameId, Source};

/// A place where a built rank spends time.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    stack: Vec<(String, u32)>,
    rates_per_s: Vec<(&'static str, f64)>,
}

impl Routine {
    /// From functions with their lines in `built.c`, the outermost first: "main:9 solve:31".
    ///
    /// # Panics
    /// If a function has no line.
    pub fn at(stack: &str) -> Self {
        let frame = |text: &str| {
            let (function, line) = text.rsplit_once(':')?;
            Some((function.into(), line.parse().ok()?))
        };
        let own = stack.split_whitespace().map(|it| frame(it).expect("a frame has a line"));
        // As on a real stack, the C library comes first.
        let stack = [("__libc_start_main".into(), 1)].into_iter().chain(own);
        Self { stack: stack.collect(), ..Self::default() }
    }

    /// Names a sampled address of a built trace that was written, and opened again.
    pub fn source_of(address: &Address) -> Vec<Source> {
        let (function, line) = (Some(address.module.clone()), Some(address.offset as u32));
        vec![Source { function, file: Some("built.c".into()), line }]
    }

    /// Has a counter rise while it runs.
    pub fn counting(mut self, counter: &'static str, per_s: f64) -> Self {
        self.rates_per_s.push((counter, per_s));
        self
    }
}

pub(super) type Stretch = (Range<u64>, Routine);

fn number_of<T: PartialEq>(known: &mut Vec<T>, item: T) -> u32 {
    let at = known.iter().position(|it| *it == item).unwrap_or(known.len());
    known.extend((at == known.len()).then_some(item));
    at as u32
}

/// The times of the samples, and of the calls' starts and ends, each with whether it is a sample.
fn moments(timeline: &Timeline, rank: u32, rate_hz: u32) -> Vec<(u64, bool)> {
    let mut seed = 0x9e37_79b9_7f4a_7c15_u64 + u64::from(rank);
    let period_ns = 1_000_000_000 / u64::from(rate_hz);
    let samples = std::iter::successors(Some(1), |time_ns| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        Some(time_ns + period_ns / 2 + (seed >> 24) % period_ns)
    });
    let samples = samples.take_while(|&time_ns| time_ns < timeline.now_ns).map(|it| (it, true));
    let edges = timeline.calls.iter().flat_map(|(call, _)| [call.start_ticks, call.end_ticks]);
    let mut all = Vec::from_iter(samples.chain(edges.map(|it| (it, false))));
    all.sort_unstable();
    all.dedup();
    all
}

/// The one block of the stream with this name, and what it needs defined.
pub(super) fn take(
    timeline: &Timeline,
    (name, rate_hz): (BlockName, u32),
    clock: &dyn Fn(u64) -> u64,
    definitions: &mut Vec<Definition>,
) -> Vec<u8> {
    let (mut counters, mut frames, mut block) = (Vec::new(), Vec::new(), Vec::new());
    for (counter, _) in timeline.stretches.iter().flat_map(|it| &it.1.rates_per_s) {
        number_of(&mut counters, *counter);
    }
    let (mut last_ns, mut last_ticks) = (0, 0);
    for (time_ns, is_sample) in moments(timeline, name.rank, rate_hz) {
        let mut values = Vec::from_iter((0..counters.len() as u32).map(|id| (CounterId(id), 0.0)));
        let mut stack = Vec::new();
        let first = timeline.stretches.partition_point(|it| it.0.end <= last_ns);
        let passed = timeline.stretches[first..].iter().take_while(|it| it.0.start <= time_ns);
        for (time, routine) in passed {
            let spent_s = (time.end.min(time_ns) - time.start.max(last_ns)) as f64 / 1e9;
            for &(counter, per_s) in &routine.rates_per_s {
                values[number_of(&mut counters, counter) as usize].1 += per_s * spent_s;
            }
            if is_sample && time.contains(&time_ns) {
                let innermost_first = routine.stack.iter().rev();
                stack.extend(innermost_first.map(|it| FrameId(number_of(&mut frames, it))));
            }
        }
        let ticks = clock(time_ns);
        readings::encode(ticks.wrapping_sub(last_ticks) as i64, &values, &stack, &mut block);
        (last_ns, last_ticks) = (time_ns, ticks);
    }
    let stream = SampleStreamDefinition { stream: name.stream, calls_stream: Some(MAIN_STREAM) };
    definitions.extend([Definition::Sampling { rate_hz }, Definition::SampleStream(stream)]);
    for (id, counter) in (0..).zip(counters) {
        definitions.push(Definition::Counter { id, name: counter.into(), unit: String::new() });
    }
    for (id, (function, line)) in (0..).zip(frames) {
        definitions.push(Definition::Module { id, path: function.clone(), build_id: None });
        definitions.push(Definition::Frames { first: id, places: vec![(id, u64::from(*line))] });
    }
    block
}
