//! A block of readings: samples, and the values of counters.

use super::calls::{put, put_signed};
use super::decoder::Bytes;
use crate::{CounterId, FrameId};

/// Stands where a whole number would, and eight bytes of a float follow.
const FLOAT: u64 = 1;

/// Appends a reading that comes `after_ticks` after the one before, or after 0.
#[inline]
pub fn encode(
    after_ticks: i64,
    values: &[(CounterId, f64)],
    stack: &[FrameId],
    block: &mut Vec<u8>,
) {
    put_signed(block, after_ticks);
    put(block, values.len() as u64);
    for &(counter, value) in values {
        put(block, counter.0.into());
        let whole = value as i64;
        if whole as f64 == value && (0..1 << 62).contains(&whole) {
            put(block, (whole as u64) << 1);
        } else {
            put(block, FLOAT);
            block.extend(value.to_le_bytes());
        }
    }
    put(block, stack.len() as u64);
    stack.iter().for_each(|frame| put(block, frame.0.into()));
}

#[derive(Default)]
pub(crate) struct ReadingDecoder {
    payload: Vec<u8>,
    position: usize,
    ticks: u64,
}

impl ReadingDecoder {
    pub fn new(payload: Vec<u8>) -> Self {
        Self { payload, ..Self::default() }
    }

    /// Gives the next reading's ticks.
    #[inline]
    pub fn next(
        &mut self,
        values: &mut Vec<(CounterId, f64)>,
        stack: &mut Vec<FrameId>,
    ) -> Option<u64> {
        let mut bytes = Bytes(&self.payload[self.position..]);
        self.ticks = self.ticks.wrapping_add_signed(bytes.signed()?);
        values.clear();
        for _ in 0..bytes.number()? {
            let counter = CounterId(bytes.number()? as u32);
            let value = match bytes.number()? {
                FLOAT => f64::from_le_bytes(bytes.array()?),
                whole => (whole >> 1) as i64 as f64,
            };
            values.push((counter, value));
        }
        stack.clear();
        for _ in 0..bytes.number()? {
            stack.push(FrameId(bytes.number()? as u32));
        }
        self.position = self.payload.len() - bytes.0.len();
        Some(self.ticks)
    }
}
