//! The reservoir of one process's samples, and the bursts and regions that they lie in.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::nesting::Open;
use super::stored::RawInstance;
use crate::format::calls::RawCall;
use crate::format::readings::{self, ReadingDecoder};
use crate::{CounterId, FrameId};

/// Whether the sample of this time is among the `share` of them that is kept.
pub fn is_drawn(ticks: u64, share: f64) -> bool {
    let mixed = (ticks ^ ticks >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((mixed >> 32) as f64) < share * (1_u64 << 32) as f64
}

/// Finds the instances of one thread that hold a sample.
#[derive(Default)]
pub(super) struct Placer {
    /// The times of the samples that its calls have not reached, and of those that they have.
    ahead: VecDeque<u64>,
    passed: Vec<u64>,
    /// The site and the end of the last MPI call.
    last_call: (u32, u64),
    instances: Vec<RawInstance>,
}

impl Placer {
    pub fn expect(&mut self, ticks: u64) {
        self.ahead.insert(self.ahead.partition_point(|&it| it <= ticks), ticks);
    }

    pub fn next_ticks(&self) -> u64 {
        self.ahead.front().copied().unwrap_or(u64::MAX)
    }

    /// Passes whole iterations without a sample.
    pub fn skip(&mut self, ticks: u64) {
        self.last_call.1 += ticks;
    }

    #[inline(always)]
    pub fn pass_call(&mut self, call: &RawCall) {
        let (from, start_ticks) = self.last_call;
        self.last_call = (call.site, start_ticks.max(call.end_ticks));
        if self.ahead.front().is_some_and(|&ticks| ticks <= call.start_ticks) {
            self.pass(RawInstance {
                from,
                to: call.site,
                start_ticks,
                end_ticks: call.start_ticks,
            });
        }
    }

    pub fn pass_region(&mut self, Open { site, start_ticks, .. }: Open, end: &RawCall) {
        let instance =
            RawInstance { from: site, to: end.site, start_ticks, end_ticks: end.start_ticks };
        let is_within = |ticks: &u64| (start_ticks + 1..=instance.end_ticks).contains(ticks);
        let mut ahead = self.ahead.iter().take_while(|&&ticks| ticks <= instance.end_ticks);
        if self.passed.last().is_some_and(is_within) || ahead.any(is_within) {
            self.instances.push(instance);
        }
    }

    #[cold]
    fn pass(&mut self, burst: RawInstance) {
        let reached = self.ahead.partition_point(|&ticks| ticks <= burst.end_ticks);
        let holds_one = self.ahead[reached - 1] > burst.start_ticks;
        self.passed.extend(self.ahead.drain(..reached));
        self.passed.sort_unstable();
        self.instances.extend(holds_one.then_some(burst));
    }

    pub fn thin(&mut self, share: f64) {
        self.ahead.retain(|&ticks| is_drawn(ticks, share));
        self.passed.retain(|&ticks| is_drawn(ticks, share));
        let all = Vec::from_iter(self.passed.iter().chain(&self.ahead));
        self.instances.retain(|it| {
            let first = all.partition_point(|&&ticks| ticks <= it.start_ticks);
            all.get(first).is_some_and(|&&ticks| ticks <= it.end_ticks)
        });
    }

    pub fn within(&self, ticks: &Range<u64>) -> Vec<RawInstance> {
        let later =
            &self.instances[self.instances.partition_point(|it| it.end_ticks <= ticks.start)..];
        let ending = later.iter().take_while(|it| it.end_ticks <= ticks.end);
        ending.filter(|it| it.start_ticks >= ticks.start).copied().collect()
    }

    pub fn add_edges(&self, edges_ticks: &mut FxHashSet<u64>) {
        edges_ticks.extend(self.instances.iter().flat_map(|it| [it.start_ticks, it.end_ticks]));
        edges_ticks.insert(self.last_call.1);
    }
}

#[derive(Default)]
struct RawReading {
    ticks: u64,
    values: Vec<(CounterId, f64)>,
    stack: Vec<FrameId>,
}

/// One stream's readings. What a dropped one has counted goes to the next, so totals stay exact.
#[derive(Default)]
pub(super) struct ReadingDigest(Vec<RawReading>);

/// The times of a block's samples.
pub(super) fn sample_times(block: Vec<u8>) -> impl Iterator<Item = u64> {
    decode(block).filter(|it| !it.stack.is_empty()).map(|it| it.ticks)
}

fn decode(block: Vec<u8>) -> impl Iterator<Item = RawReading> {
    let mut decoder = ReadingDecoder::new(block);
    std::iter::from_fn(move || {
        let mut reading = RawReading::default();
        reading.ticks = decoder.next(&mut reading.values, &mut reading.stack)?;
        Some(reading)
    })
}

impl ReadingDigest {
    pub fn read(&mut self, block: Vec<u8>) {
        self.0.extend(decode(block));
    }

    pub fn thin(&mut self, keeps_sample: impl Fn(u64) -> bool, keeps_edge: impl Fn(u64) -> bool) {
        let (mut owed, mut left): (Vec<(CounterId, f64)>, _) = (Vec::new(), self.0.len());
        self.0.retain_mut(|reading| {
            for (counter, value) in owed.drain(..) {
                match reading.values.iter_mut().find(|it| it.0 == counter) {
                    Some(own) => own.1 += value,
                    None => reading.values.push((counter, value)),
                }
            }
            left -= 1;
            let is_kept = match reading.stack.is_empty() {
                true => keeps_edge(reading.ticks),
                false => keeps_sample(reading.ticks),
            };
            if !is_kept {
                reading.stack.clear();
                if left > 0 {
                    owed = std::mem::take(&mut reading.values);
                }
            }
            is_kept || left == 0
        });
    }

    pub fn write(&self) -> Vec<u8> {
        let (mut block, mut last_ticks) = (Vec::new(), 0);
        for RawReading { ticks, values, stack } in &self.0 {
            let after_ticks = ticks.wrapping_sub(std::mem::replace(&mut last_ticks, *ticks));
            readings::encode(after_ticks as i64, values, stack, &mut block);
        }
        block
    }
}
