//! A map from the words of a file. Most are short aliases, which are looked up as one number.

use rustc_hash::FxHashMap;

pub(super) struct WordMap<T> {
    short: FxHashMap<u64, T>,
    long: FxHashMap<Box<[u8]>, T>,
}

impl<T> Default for WordMap<T> {
    fn default() -> Self {
        Self { short: FxHashMap::default(), long: FxHashMap::default() }
    }
}

#[inline]
fn packed(word: &[u8]) -> Option<u64> {
    (word.len() < 8).then(|| word.iter().fold(1, |number, &byte| number << 8 | u64::from(byte)))
}

impl<T> WordMap<T> {
    #[inline]
    pub fn get(&self, word: &[u8]) -> Option<&T> {
        match packed(word) {
            Some(number) => self.short.get(&number),
            None => self.long.get(word),
        }
    }

    pub fn insert(&mut self, word: &[u8], value: T) {
        match packed(word) {
            Some(number) => self.short.insert(number, value),
            None => self.long.insert(word.into(), value),
        };
    }
}
