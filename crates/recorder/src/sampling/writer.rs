//! The streams of readings.

use rankle_trace::format::definitions::{Definition, SampleStreamDefinition};
use rankle_trace::format::frame::Effort;
use rankle_trace::format::live::Slot;
use rankle_trace::format::{BLOCK_BYTES, readings};
use rankle_trace::{CounterId, FrameId};

use super::events::MAX_COUNTERS;
use super::tap::Totals;
use crate::store::Store;

pub struct Writer {
    stream: usize,
    slot: &'static Slot,
    /// Of the last reading in the block, or 0.
    last_ticks: u64,
    values: Vec<(CounterId, f64)>,
    record: Vec<u8>,
}

impl Writer {
    pub fn new(store: &Store, calls_stream: Option<u32>) -> Option<Self> {
        let (stream, slot) = store.add_stream_of_readings()?;
        let definition = SampleStreamDefinition { stream: stream as u32, calls_stream };
        store.define(&Definition::SampleStream(definition));
        Some(Self { stream, slot, last_ticks: 0, values: Vec::new(), record: Vec::new() })
    }

    /// Writes what the first `counters` and the published ones have gained since `before`.
    pub fn write(
        &mut self,
        store: &Store,
        (before, now): (&Totals, &Totals),
        counters: usize,
        stack: &[FrameId],
    ) {
        let is_wanted = !stack.is_empty() && store.draw_sample(self.stream, now.ticks);
        let stack = if is_wanted { stack } else { &[] };
        let counted =
            (0..counters).map(|at| (at, now.counts[at].saturating_sub(before.counts[at])));
        let used =
            now.published.iter().zip(before.published).enumerate().filter(|it| *it.1.0 > 0.0);
        let published = used.map(|(at, (now, before))| (MAX_COUNTERS + at, now - before));
        let gains = counted.map(|(id, gain)| (id, gain as f64)).chain(published);
        self.values.clear();
        self.values.extend(gains.map(|(id, gain)| (CounterId(id as u32), gain)));

        let after_ticks = now.ticks.wrapping_sub(self.last_ticks) as i64;
        self.record.clear();
        readings::encode(after_ticks, &self.values, stack, &mut self.record);
        self.last_ticks = now.ticks;
        if self.slot.filled_bytes() >= BLOCK_BYTES || !self.slot.append(&self.record) {
            store.seal(self.stream, &self.record, Effort::Usual);
            self.last_ticks = 0;
        }
    }
}
