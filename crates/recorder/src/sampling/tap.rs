//! What a thread shares with the collector.
//!
//! The kernel cannot read the program's own counters. But a thread sees from its ring's head that a
//! sample has been taken, and notes their totals before it next adds to them.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use rankle_trace::format::MAIN_STREAM;
use rustc_hash::FxHashMap;

use super::events::{Counts, Events};
use crate::host;
use crate::trouble::lock;

pub const MAX_PUBLISHED: usize = 8;

/// The totals of the program's own counters.
pub type Published = [f64; MAX_PUBLISHED];

/// A thread's totals at one moment.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub ticks: u64,
    pub counts: Counts,
    pub published: Published,
}

#[derive(Default)]
pub struct Tap {
    /// The stream of the thread's calls, or 0.
    pub calls_stream: AtomicU32,
    /// The collector opens them.
    pub events: OnceLock<Events>,
    published: [AtomicU64; MAX_PUBLISHED],
    /// Both are in order. Each sample adds a few, and the collector takes them with it.
    edges: Mutex<VecDeque<Totals>>,
    published_by_head: Mutex<VecDeque<(u64, Published)>>,
}

/// By thread id. Rankle's own threads have none.
static TAPS: LazyLock<Mutex<FxHashMap<i32, Option<Arc<Tap>>>>> = LazyLock::new(Mutex::default);

/// Keeps one of Rankle's own threads from being sampled.
pub fn spare_this_thread() {
    lock(&TAPS).insert(host::thread_id() as i32, None);
}

impl Tap {
    pub fn of(thread_id: i32) -> Option<Arc<Self>> {
        lock(&TAPS).entry(thread_id).or_insert_with(|| Some(Arc::default())).clone()
    }

    /// The ids of the threads that are there, in order, and the taps of those that have ended.
    pub fn census() -> (Vec<i32>, Vec<(i32, Arc<Self>)>) {
        let (mut living, mut ended) = (host::thread_ids(), Vec::new());
        let mut taps = lock(&TAPS);
        taps.retain(|&id, tap| {
            // One that has started since is not listed.
            let lives = living.contains(&id) || host::is_own_thread(id);
            ended.extend(tap.take_if(|_| !lives).map(|tap| (id, tap)));
            lives
        });
        living.extend(taps.keys());
        living.sort_unstable();
        living.dedup();
        (living, ended)
    }

    pub fn is_main(&self) -> bool {
        self.calls_stream.load(Relaxed) == MAIN_STREAM
    }

    pub fn published(&self) -> Published {
        self.published.each_ref().map(|total| f64::from_bits(total.load(Acquire)))
    }

    /// Only the thread itself adds.
    #[inline]
    pub fn add(&self, counter: usize, amount: f64) {
        let total = f64::from_bits(self.published[counter].load(Relaxed)) + amount;
        if total.is_finite() {
            self.published[counter].store(total.to_bits(), Release);
        }
    }

    /// The totals have not changed since the samples up to this head were taken.
    pub fn note_published(&self, head: u64) {
        lock(&self.published_by_head).push_back((head, self.published()));
    }

    /// The totals when the sample that ends at this head was taken.
    pub fn published_at(&self, head: u64) -> Published {
        // These first: if they have changed since the sample, a note is there by then.
        let (now, mut notes) = (self.published(), lock(&self.published_by_head));
        while notes.front().is_some_and(|note| note.0 < head) {
            notes.pop_front();
        }
        notes.front().map_or(now, |note| note.1)
    }

    pub fn note_edge(&self, events: &Events, ticks: u64) -> Option<()> {
        let totals = Totals { ticks, counts: events.counts()?, published: self.published() };
        lock(&self.edges).push_back(totals);
        Some(())
    }

    /// No sample has needed it.
    pub fn withdraw_edge(&self, ticks: u64) {
        let mut edges = lock(&self.edges);
        edges.iter().rposition(|edge| edge.ticks == ticks).and_then(|at| edges.remove(at));
    }

    /// The oldest edge, if the thread had run for no longer than this by then.
    pub fn take_edge_until(&self, cpu_time_ns: u64) -> Option<Totals> {
        let mut edges = lock(&self.edges);
        edges.front().filter(|edge| edge.counts[0] <= cpu_time_ns)?;
        edges.pop_front()
    }
}
