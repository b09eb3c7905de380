//! Counters and samples, which lie beside a thread's calls in blocks of their own.

use serde::{Deserialize, Serialize};

use crate::clocks::ClockReader;
use crate::format::readings::ReadingDecoder;
use crate::sampling::{SampleNumbers, SampledCode};
use crate::scaled::{Pauses, is_drawn};
use crate::trace::Block;
use crate::{Rank, Trace};

/// An index into [`Trace::counters`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(clippy::exhaustive_structs, reason = "a number")]
pub struct CounterId(pub u32);

/// An index into [`Trace::frames`].
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[allow(clippy::exhaustive_structs, reason = "a number")]
pub struct FrameId(pub u32);

/// What a counter's values say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub enum CounterMode {
    /// How much was counted since the thread's reading before.
    Increase,
    /// How much was counted since some start.
    Total,
    /// What holds at that moment, such as a temperature.
    #[default]
    Level,
}

/// Something that is measured now and then.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Counter {
    /// Its name.
    pub name: String,
    /// Its unit, or nothing.
    pub unit: String,
    /// What its values say.
    pub mode: CounterMode,
}

/// What was measured on one thread at one moment.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Reading {
    /// When.
    pub time_ns: u64,
    /// The counters that were read. All values are finite.
    pub values: Vec<(CounterId, f64)>,
    /// For a sample, where the thread was: the innermost frame first.
    pub stack: Vec<FrameId>,
}

/// A position in one thread's readings. Their times never go back.
pub struct ReadingCursor<'a> {
    blocks: std::slice::Iter<'a, Block>,
    decoder: ReadingDecoder,
    clock: ClockReader<'a>,
    reading: Reading,
    numbers: Option<(&'a SampleNumbers, &'a SampledCode)>,
    addresses: Vec<FrameId>,
    pauses: &'a Pauses,
    kept_share: Option<f64>,
    has_met_damage: bool,
}

impl Trace {
    /// A cursor at a thread's first reading.
    pub fn readings(&self, rank: Rank, thread: u32) -> ReadingCursor<'_> {
        let streams = &self.streams[rank.index()];
        ReadingCursor {
            blocks: streams.readings.get(thread as usize).map_or([].iter(), |it| it.iter()),
            decoder: ReadingDecoder::default(),
            clock: self.clocks[streams.clock].reader(),
            reading: Reading::default(),
            numbers: streams.sample_numbers.as_ref().map(|it| (it, &self.sampled_code)),
            addresses: Vec::new(),
            pauses: &streams.pauses,
            kept_share: self.sampling.kept_share,
            has_met_damage: false,
        }
    }
}

impl ReadingCursor<'_> {
    /// The next reading, or `None` after the last.
    pub fn advance(&mut self) -> Option<&Reading> {
        loop {
            let Reading { time_ns, values, stack } = &mut self.reading;
            if let Some(ticks) = self.decoder.next(values, stack) {
                *time_ns = self.clock.ns(ticks).max(*time_ns);
                // All threads and times must be thinned alike, or some would weigh more.
                let is_thinned = self.kept_share.is_some_and(|share| !is_drawn(ticks, share));
                if is_thinned || self.pauses.number_at(ticks) > 0 {
                    stack.clear();
                }
                if let Some((numbers, code)) = self.numbers {
                    numbers.translate_counters(values);
                    std::mem::swap(stack, &mut self.addresses);
                    stack.clear();
                    for &own in &self.addresses {
                        stack.extend(code.frames_at(numbers.address(own)));
                    }
                }
                return Some(&self.reading);
            }
            let payload = self.blocks.next()?.payload();
            self.has_met_damage |= payload.is_none();
            self.decoder = ReadingDecoder::new(payload.unwrap_or_default());
        }
    }

    /// Whether it has had to pass over any.
    pub fn has_met_damage(&self) -> bool {
        self.has_met_damage
    }
}
