//! Makes the page's data small: long lists of numbers leave the JSON for one deflated block.
//!
//! `page/unpack.js` is the other half. A packed value is an object with the one key [`MARK`]:
//!
//! - `[offset, length, is_steps, dropped_bits]` is a list in the block. Each item is a LEB128
//!   number: 0 for null, else 1 + the value, or with `is_steps` 1 + its zigzagged difference from
//!   the value before. Where `dropped_bits` is not null, the values are the upper bits of `f32`s.
//! - `{"columns": ...}` is a list of small records, turned into one record of lists.

use serde_json::{Map, Value, json};

use crate::text::plain_text;

/// No name from the program is this, once it is plain.
const MARK: &str = "\0";
/// A shorter list is smaller as text.
const MIN_ITEMS: usize = 16;
const MAX_RECORD_FIELDS: usize = 4;
/// JavaScript counts exactly up to 2^53, and a step needs two more bits than its value.
const MAX_INTEGER: u64 = 1 << 50;
/// The quickest. Higher levels take several times as long for a few percent.
const DEFLATE_LEVEL: u8 = 1;

/// How many digits a list's fractions keep. Whole numbers are always exact.
#[derive(Clone, Copy)]
pub(crate) enum Digits {
    Seven,
    Four,
}

#[derive(Default)]
pub(crate) struct Packer {
    block: Vec<u8>,
}

impl Packer {
    /// Also makes strings plain, and drops digits that nothing shows.
    pub fn pack(&mut self, value: Value, digits: Digits) -> Value {
        match value {
            Value::String(text) => plain_text(&text).into(),
            Value::Number(number) => match number.as_f64() {
                Some(float) if number.is_f64() => {
                    format!("{float:.8e}").parse().unwrap_or(float).into()
                }
                _ => number.into(),
            },
            Value::Array(items) => match self.long_list(&items, digits) {
                Some(packed) => json!({ MARK: packed }),
                None => items.into_iter().map(|item| self.pack(item, digits)).collect(),
            },
            Value::Object(fields) => (fields.into_iter())
                .map(|(key, value)| (plain_text(&key), self.pack(value, digits)))
                .collect(),
            other => other,
        }
    }

    /// The block, in zlib's format.
    pub fn finish(self) -> Vec<u8> {
        miniz_oxide::deflate::compress_to_vec_zlib(&self.block, DEFLATE_LEVEL)
    }

    fn long_list(&mut self, items: &[Value], digits: Digits) -> Option<Value> {
        if items.len() < MIN_ITEMS {
            return None;
        }
        let numbers_as = |number: &dyn Fn(&Value) -> Option<u64>| -> Option<Vec<_>> {
            let item = |it: &Value| if it.is_null() { Some(None) } else { number(it).map(Some) };
            items.iter().map(item).collect()
        };
        if let Some(integers) = numbers_as(&|it| it.as_u64().filter(|&it| it < MAX_INTEGER)) {
            return Some(self.write(&integers, None));
        }
        let dropped_bits = match digits {
            Digits::Seven => 0,
            Digits::Four => 10,
        };
        let upper_bits = |it: &Value| {
            let bits = u64::from((it.as_f64().filter(|_| it.is_f64())? as f32).to_bits());
            Some((bits + (1 << dropped_bits >> 1)) >> dropped_bits)
        };
        if let Some(fractions) = numbers_as(&upper_bits) {
            return Some(self.write(&fractions, Some(dropped_bits)));
        }
        Some(json!({ "columns": self.pack(columns(items)?, digits) }))
    }

    fn write(&mut self, values: &[Option<u64>], dropped_bits: Option<u32>) -> Value {
        let steps = || {
            values.iter().scan(0, |before, value| {
                Some(value.map(|value| {
                    let step = value as i64 - std::mem::replace(before, value as i64);
                    (step << 1 ^ step >> 63) as u64
                }))
            })
        };
        let bits = |value: Option<u64>| u64::from(value.unwrap_or(0).max(1).ilog2());
        let is_steps = steps().map(bits).sum::<u64>() < values.iter().copied().map(bits).sum();
        let offset = self.block.len();
        for (step, &value) in steps().zip(values) {
            let mut rest = if is_steps { step } else { value }.map_or(0, |it| it + 1);
            while rest >= 0x80 {
                self.block.push(rest as u8 | 0x80);
                rest >>= 7;
            }
            self.block.push(rest as u8);
        }
        json!([offset, values.len(), is_steps, dropped_bits])
    }
}

/// The fields of records that all hold the same few numbers.
fn columns(records: &[Value]) -> Option<Value> {
    fn column(records: &[Value], field: impl serde_json::value::Index) -> Option<Value> {
        records.iter().map(|it| it.get(&field).filter(|it| it.is_number()).cloned()).collect()
    }
    let size = |record: &Value| match record {
        Value::Array(fields) => fields.len(),
        Value::Object(fields) => fields.len(),
        _ => 0,
    };
    let fields = size(&records[0]);
    if !(1..=MAX_RECORD_FIELDS).contains(&fields) || records.iter().any(|it| size(it) != fields) {
        return None;
    }
    match records[0].as_object() {
        Some(first) => (first.keys().map(|key| Some((key.clone(), column(records, key)?))))
            .collect::<Option<Map<_, _>>>()
            .map(Value::Object),
        None => (0..fields).map(|field| column(records, field)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_passes_for_the_mark() {
        assert_ne!(plain_text(MARK), MARK);
    }

    #[test]
    fn rising_times_take_a_byte_or_two_each() {
        let mut packer = Packer::default();
        let times = (0..1000_u64).map(|step| 5_000_000_000 + 3000 * step).collect();
        assert_eq!(packer.pack(times, Digits::Four), json!({ MARK: [0, 1000, true, null] }));
        assert_eq!(packer.block.len(), 5 + 2 * 999);
    }

    #[test]
    fn whole_numbers_that_a_list_cannot_hold_stay_text() {
        for odd in [json!(u64::MAX), json!(-1)] {
            let list: Value = (0..20).map(Value::from).chain([odd]).collect();
            assert_eq!(Packer::default().pack(list.clone(), Digits::Four), list);
        }
    }
}
