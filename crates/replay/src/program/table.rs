//! A map that mostly holds a few entries, which come and go all the time.

use std::hash::Hash;

use rustc_hash::FxHashMap;

const NEAR: usize = 8;

/// The first few entries are found by comparing their keys, which is quicker than hashing.
pub(super) struct Table<Key, Value> {
    keys: [Key; NEAR],
    values: [Value; NEAR],
    near: usize,
    far: Option<Box<FxHashMap<Key, Value>>>,
}

impl<Key: Copy + Default, Value: Copy + Default> Default for Table<Key, Value> {
    fn default() -> Self {
        Self { keys: [Key::default(); NEAR], values: [Value::default(); NEAR], near: 0, far: None }
    }
}

impl<Key: Copy + Eq + Hash, Value: Copy> Table<Key, Value> {
    #[inline(always)]
    fn position(&self, key: Key) -> Option<usize> {
        self.keys[..self.near].iter().position(|known| *known == key)
    }

    #[inline(always)]
    pub fn get(&mut self, key: Key) -> Option<&mut Value> {
        match self.position(key) {
            Some(at) => Some(&mut self.values[at]),
            None => self.far.as_mut()?.get_mut(&key),
        }
    }

    /// The key must be new.
    #[inline(always)]
    pub fn insert(&mut self, key: Key, value: Value) {
        if self.near == NEAR {
            self.far.get_or_insert_default().insert(key, value);
            return;
        }
        (self.keys[self.near], self.values[self.near]) = (key, value);
        self.near += 1;
    }

    #[inline(always)]
    pub fn remove(&mut self, key: Key) -> Option<Value> {
        let Some(at) = self.position(key) else { return self.far.as_mut()?.remove(&key) };
        self.near -= 1;
        self.keys[at] = self.keys[self.near];
        let last = self.values[self.near];
        Some(std::mem::replace(&mut self.values[at], last))
    }
}
