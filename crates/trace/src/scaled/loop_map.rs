//! A map for keys that come round in a loop.

use std::hash::Hash;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;

/// Keeps its entries in the order of their first use, and needs no hashing for a key that follows
/// the same one as last time.
pub(super) struct LoopMap<K, V> {
    places: FxHashMap<K, u32>,
    /// Each with the place of the one that followed it.
    entries: Vec<(K, V, u32)>,
    last: usize,
}

impl<K, V> Default for LoopMap<K, V> {
    fn default() -> Self {
        Self { places: FxHashMap::default(), entries: Vec::new(), last: 0 }
    }
}

impl<K: Copy + Eq + Hash, V: Default> LoopMap<K, V> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Adds the key if it is new.
    #[inline(always)]
    pub fn place(&mut self, key: K) -> usize {
        let expected = self.entries.get(self.last).map_or(0, |entry| entry.2 as usize);
        match self.entries.get(expected) {
            Some(entry) if entry.0 == key => self.last = expected,
            _ => self.look_up(key),
        }
        self.last
    }

    #[inline(never)]
    fn look_up(&mut self, key: K) {
        let place = *self.places.entry(key).or_insert_with(|| {
            self.entries.push((key, V::default(), 0));
            self.entries.len() as u32 - 1
        });
        self.entries[self.last].2 = place;
        self.last = place as usize;
    }

    #[inline(always)]
    pub fn entry(&mut self, key: K) -> &mut V {
        let place = self.place(key);
        &mut self[place]
    }

    pub fn key(&self, place: usize) -> K {
        self.entries[place].0
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.entries.iter().map(|entry| (entry.0, &entry.1))
    }
}

impl<K, V> Index<usize> for LoopMap<K, V> {
    type Output = V;

    #[inline(always)]
    fn index(&self, place: usize) -> &V {
        &self.entries[place].1
    }
}

impl<K, V> IndexMut<usize> for LoopMap<K, V> {
    #[inline(always)]
    fn index_mut(&mut self, place: usize) -> &mut V {
        &mut self.entries[place].1
    }
}
