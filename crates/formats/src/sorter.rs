//! Sorts any number of timed items in bounded memory. Items at one time keep their order.
//!
//! Items go into lists. When memory is full, each list is sorted and written to a temporary file
//! as a run of small chunks. Any set of lists can then be merged, on any thread.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;

const MAX_MEMORY_BYTES: usize = 32 << 20;
/// Most files are nearly in order, so an item goes straight to its place if that is this near.
const NEAR_ITEMS: usize = 32;
const CHUNK_ITEMS: usize = 512;

pub(crate) trait Item: Copy + Serialize + DeserializeOwned {}
impl<T: Copy + Serialize + DeserializeOwned> Item for T {}

/// Its offset and size in the file.
type Chunk = (u64, u32);

struct List<T> {
    items: Vec<(i64, T)>,
    is_shuffled: bool,
    runs: Vec<Vec<Chunk>>,
    last_written_ns: i64,
}

pub(crate) struct Sorter<T> {
    lists: Vec<List<T>>,
    held: usize,
    max_held: usize,
    file: Option<BufWriter<File>>,
    file_bytes: u64,
}

impl<T> Default for Sorter<T> {
    fn default() -> Self {
        let max_held = MAX_MEMORY_BYTES / size_of::<(i64, T)>();
        Self { lists: Vec::new(), held: 0, max_held, file: None, file_bytes: 0 }
    }
}

impl<T: Copy> List<T> {
    #[cold]
    fn new() -> Self {
        Self { items: Vec::new(), is_shuffled: false, runs: Vec::new(), last_written_ns: i64::MAX }
    }

    #[inline(always)]
    fn push(&mut self, item: (i64, T)) {
        let is_early = self.items.last().is_some_and(|last| last.0 > item.0);
        self.items.push(item);
        if is_early && !self.is_shuffled {
            self.place_last();
        }
    }

    fn place_last(&mut self) {
        let (mut at, items) = (self.items.len() - 1, &mut self.items[..]);
        let (item, nearest) = (items[at], at.saturating_sub(NEAR_ITEMS));
        while at > 0 && items[at - 1].0 > item.0 {
            if at == nearest {
                self.is_shuffled = true;
                break;
            }
            (items[at], items[at - 1]) = (items[at - 1], item);
            at -= 1;
        }
    }

    fn sort(&mut self) {
        if std::mem::take(&mut self.is_shuffled) {
            self.items.sort_by_key(|item| item.0);
        }
    }
}

impl<T: Item> Sorter<T> {
    #[inline(always)]
    pub fn push(&mut self, list: usize, time_ns: i64, item: T) -> Result<(), Error> {
        if list >= self.lists.len() {
            self.lists.resize_with(list + 1, List::new);
        }
        self.lists[list].push((time_ns, item));
        self.held += 1;
        if self.held < self.max_held {
            return Ok(());
        }
        self.spill().map_err(|error| Error::no_scratch(&error))
    }

    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(BufWriter::with_capacity(1 << 20, tempfile::tempfile()?)),
        };
        // No number takes twice its size.
        let mut bytes = vec![0; 2 * CHUNK_ITEMS * size_of::<(i64, T)>()];
        for list in &mut self.lists {
            list.sort();
            let List { items, runs, last_written_ns, .. } = list;
            if let Some((first, last)) = items.first().zip(items.last()) {
                if runs.is_empty() || first.0 < *last_written_ns {
                    runs.push(Vec::new());
                }
                *last_written_ns = last.0;
            }
            for chunk in items.chunks(CHUNK_ITEMS) {
                let (mut before_ns, mut used) = (0, 0);
                for (time_ns, item) in chunk {
                    let after_ns =
                        time_ns.wrapping_sub(std::mem::replace(&mut before_ns, *time_ns));
                    used += postcard::to_slice(&(after_ns, item), &mut bytes[used..])
                        .map_err(io::Error::other)?
                        .len();
                }
                file.write_all(&bytes[..used])?;
                let last = runs.len() - 1;
                runs[last].push((self.file_bytes, used as u32));
                self.file_bytes += used as u64;
            }
            // A file may go through its lists one by one, and each would keep its room.
            if items.capacity() > 2 * items.len() {
                *items = Vec::new();
            }
            items.clear();
        }
        self.held = 0;
        file.flush()
    }

    pub fn finish(mut self) -> Sorted<T> {
        self.lists.iter_mut().for_each(List::sort);
        Sorted { lists: self.lists, file: self.file.map(|file| file.into_parts().0) }
    }
}

pub(crate) struct Sorted<T> {
    lists: Vec<List<T>>,
    file: Option<File>,
}

/// A position in one run, or in what stayed in memory.
struct Source<'a, T: Clone> {
    list: usize,
    chunks: &'a [Chunk],
    items: std::borrow::Cow<'a, [(i64, T)]>,
    next: usize,
}

impl<T: Item> Sorted<T> {
    /// Visits the items of these lists in the order of time, each with its list's place among them.
    pub fn merge<E: From<Error>>(
        &self,
        lists: impl IntoIterator<Item = usize>,
        mut visitor: impl FnMut(usize, i64, T) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut sources = Vec::new();
        for (list, number) in lists.into_iter().enumerate() {
            let Some(List { items, runs, .. }) = self.lists.get(number) else { continue };
            let written = runs.iter().map(|run| (&run[..], &[][..]));
            let all = written.chain([(&[][..], &items[..])]);
            sources.extend(all.map(|(chunks, items)| Source {
                list,
                chunks,
                items: items.into(),
                next: 0,
            }));
        }
        let (mut order, mut bytes) = (BinaryHeap::new(), Vec::new());
        for (at, source) in sources.iter_mut().enumerate() {
            order.extend(self.peek(source, &mut bytes)?.map(|time_ns| Reverse((time_ns, at))));
        }
        while let Some(mut first) = order.peek_mut() {
            let source = &mut sources[first.0.1];
            let (time_ns, item) = source.items[source.next];
            source.next += 1;
            visitor(source.list, time_ns, item)?;
            match self.peek(source, &mut bytes)? {
                Some(time_ns) => first.0.0 = time_ns,
                None => drop(PeekMut::pop(first)),
            }
        }
        Ok(())
    }

    #[inline]
    fn peek(&self, source: &mut Source<T>, bytes: &mut Vec<u8>) -> Result<Option<i64>, Error> {
        if source.next == source.items.len() {
            self.load(source, bytes).map_err(|error| Error::no_scratch(&error))?;
        }
        Ok(source.items.get(source.next).map(|item| item.0))
    }

    fn load(&self, source: &mut Source<T>, bytes: &mut Vec<u8>) -> io::Result<()> {
        let (Some(file), [(offset, size_bytes), later @ ..]) = (&self.file, source.chunks) else {
            (source.items, source.next) = (Default::default(), 0);
            return Ok(());
        };
        bytes.resize(*size_bytes as usize, 0);
        file.read_exact_at(bytes, *offset)?;
        let (items, mut rest, mut time_ns) = (source.items.to_mut(), &bytes[..], 0_i64);
        items.clear();
        while !rest.is_empty() {
            let (after_ns, item);
            ((after_ns, item), rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
            time_ns = time_ns.wrapping_add(after_ns);
            items.push((time_ns, item));
        }
        (source.chunks, source.next) = (later, 0);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_lists_merge_as_a_stable_sort_would() {
        let mut sorter = Sorter { max_held: 1500, ..Sorter::default() };
        let time_of = |number: u32| i64::from(number / 7) - i64::from(number * 7919 % 900);
        let mut expected: Vec<_> =
            (0..20_000).map(|it| (time_of(it), it as usize % 3, it)).collect();
        for &(time_ns, list, number) in &expected {
            sorter.push(list, time_ns, number).unwrap();
        }
        let (sorted, mut found) = (sorter.finish(), Vec::new());
        assert!(sorted.lists[0].runs.len() > 5);
        let keep = |list, time_ns, number| {
            found.push((time_ns, list, number));
            Ok::<_, Error>(())
        };
        sorted.merge(0..2, keep).unwrap();
        expected.retain(|item| item.1 < 2);
        expected.sort();
        assert_eq!(found, expected);
    }
}
