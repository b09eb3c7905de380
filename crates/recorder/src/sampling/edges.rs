//! A thread's own part: its counters at both edges of a burst or a region, and those it publishes.
//!
//! A reading is a system call. So a site must earn each one with long stretches that have begun
//! there, none is made where no sample can come before the stretch usually ends, and the two are
//! kept only if a sample has fallen between them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use rankle_trace::format::definitions::Definition;

use super::events::MAX_COUNTERS;
use super::tap::{MAX_PUBLISHED, Tap};
use crate::host;
use crate::lane::Lane;
use crate::recording::{self, Recording};
use crate::threads::with_recorder;
use crate::trouble::lock;

/// So much time earns one reading, which bounds their cost where stretches vary.
const EARNING_TIME: Duration = Duration::from_micros(200);
const MAX_EARNED: u64 = 64;
const MAX_DEPTH: usize = 32;
const MAX_NAME_BYTES: usize = 255;

/// The names of the process's published counters.
static NAMES: Mutex<Vec<Box<[u8]>>> = Mutex::new(Vec::new());

/// A burst or a region that has begun.
#[derive(Clone, Copy, Default)]
struct Stretch {
    /// Sites with the same low byte share what they earn.
    account: u8,
    start_ticks: u64,
    /// The ring's head, if the counters were read.
    head: Option<u64>,
}

/// Tells from a ring's head when the next sample can come at the earliest.
#[derive(Default)]
struct Forecast {
    head: u64,
    checked_ticks: u64,
    /// The last sample came after this.
    sampled_ticks: u64,
}

impl Forecast {
    fn earliest_ticks(&mut self, head: u64, now_ticks: u64, period_ticks: u64) -> u64 {
        let checked_ticks = std::mem::replace(&mut self.checked_ticks, now_ticks);
        if std::mem::replace(&mut self.head, head) != head {
            self.sampled_ticks = checked_ticks;
        }
        self.sampled_ticks.saturating_add(period_ticks)
    }
}

pub struct Edges {
    tap: Option<Arc<Tap>>,
    earning_ticks: u64,
    burst: Stretch,
    earned: [u8; 256],
    /// By account, the longest of the last few stretches.
    usual_ticks: [u64; 256],
    forecast: Forecast,
    regions: [Stretch; MAX_DEPTH],
    depth: usize,
    /// The first of [`NAMES`].
    names: Vec<Box<[u8]>>,
    noted_head: u64,
}

impl Default for Edges {
    /// Those of a thread that is not sampled.
    fn default() -> Self {
        let (tap, burst, regions, depth, names, noted_head) = Default::default();
        Self {
            tap,
            earning_ticks: u64::MAX,
            burst,
            earned: [0; 256],
            usual_ticks: [0; 256],
            forecast: Forecast::default(),
            regions,
            depth,
            names,
            noted_head,
        }
    }
}

impl Edges {
    pub fn of_this_thread(lane: &Lane) -> Self {
        let Some(tap) = super::is_on().then(|| Tap::of(host::thread_id() as i32)).flatten() else {
            return Self::default();
        };
        tap.calls_stream.store(lane.stream as u32, Relaxed);
        let earning_ticks = lane.recording.ticks_in(EARNING_TIME).max(1);
        Self { tap: Some(tap), earning_ticks, ..Self::default() }
    }

    #[inline(always)]
    pub fn begin_burst(&mut self, site: u32, ticks: u64) {
        self.burst = self.begin(site, ticks);
    }

    #[inline(always)]
    pub fn end_burst(&mut self, ticks: u64) {
        self.end(self.burst, ticks);
    }

    #[inline]
    pub fn begin_region(&mut self, site: u32, ticks: u64) {
        if self.depth < MAX_DEPTH {
            self.regions[self.depth] = self.begin(site, ticks);
        }
        self.depth += 1;
    }

    #[inline]
    pub fn end_region(&mut self, ticks: u64) {
        let Some(depth) = self.depth.checked_sub(1) else { return };
        self.depth = depth;
        if depth < MAX_DEPTH {
            self.end(self.regions[depth], ticks);
        }
    }

    #[inline(always)]
    fn begin(&mut self, site: u32, start_ticks: u64) -> Stretch {
        let account = site as u8;
        let has_earned = self.earned[usize::from(account)] > 0;
        let head = if has_earned { self.read_at_start(account, start_ticks) } else { None };
        Stretch { account, start_ticks, head }
    }

    #[inline(always)]
    fn end(&mut self, stretch: Stretch, ticks: u64) {
        let length_ticks = ticks.saturating_sub(stretch.start_ticks);
        if length_ticks >= self.earning_ticks || stretch.head.is_some() {
            self.settle(stretch, ticks);
        }
    }

    #[cold]
    fn read_at_start(&mut self, account: u8, ticks: u64) -> Option<u64> {
        let (account, tap) = (usize::from(account), self.tap.as_ref()?);
        let (recording, events) = (recording::active()?, tap.events.get()?);
        let (head, period_ticks) = (events.ring.head(), recording.ticks_in(events.period()));
        let end_ticks = ticks.saturating_add(self.usual_ticks[account] / 2 * 3);
        (self.forecast.earliest_ticks(head, ticks, period_ticks) <= end_ticks).then_some(())?;
        self.earned[account] -= 1;
        read(tap, ticks).map(|()| head)
    }

    #[cold]
    fn settle(&mut self, Stretch { account, start_ticks, head }: Stretch, ticks: u64) {
        let earned = &mut self.earned[usize::from(account)];
        let length_ticks = ticks.saturating_sub(start_ticks);
        *earned = (u64::from(*earned) + length_ticks / self.earning_ticks).min(MAX_EARNED) as u8;
        let usual_ticks = &mut self.usual_ticks[usize::from(account)];
        *usual_ticks = length_ticks.max(*usual_ticks / 4 * 3);
        let (Some(head), Some(tap)) = (head, &self.tap) else { return };
        match tap.events.get().filter(|events| events.ring.head() != head) {
            Some(_) => _ = read(tap, ticks),
            None => tap.withdraw_edge(start_ticks),
        }
    }

    #[inline]
    fn add(&mut self, name: &[u8], amount: f64, recording: &Recording) -> Option<()> {
        let tap = self.tap.as_ref()?;
        let known = self.names.iter().position(|known| **known == *name);
        let counter = known.or_else(|| learn(&mut self.names, name, recording))?;
        let head = tap.events.get().map_or(0, |events| events.ring.head());
        if std::mem::replace(&mut self.noted_head, head) != head {
            tap.note_published(head);
        }
        tap.add(counter, amount);
        Some(())
    }
}

/// Reads the counters for an edge. The time that it takes the main thread is overhead.
fn read(tap: &Tap, ticks: u64) -> Option<()> {
    let recording = recording::active()?;
    let start_ticks = recording.clock.ticks();
    tap.note_edge(tap.events.get()?, ticks)?;
    if tap.is_main() {
        recording.add_overhead(recording.clock.ticks().saturating_sub(start_ticks));
    }
    Some(())
}

/// The number of a counter that this thread has not used yet.
#[cold]
fn learn(own: &mut Vec<Box<[u8]>>, name: &[u8], recording: &Recording) -> Option<usize> {
    static WARNING: Once = Once::new();
    if own.len() < MAX_PUBLISHED {
        let mut all = lock(&NAMES);
        if all.len() < MAX_PUBLISHED && all.iter().all(|known| **known != *name) {
            let id = (MAX_COUNTERS + all.len()) as u32;
            let text = String::from_utf8_lossy(if name.is_empty() { b"(unnamed)" } else { name });
            let unit = String::new();
            recording.store.define(&Definition::Counter { id, name: text.into(), unit });
            all.push(name.into());
        }
        own.clone_from(&all);
    }
    let counter = own.iter().position(|known| **known == *name);
    if counter.is_none() {
        let text = || format!("the program's counters after its first {MAX_PUBLISHED} are missing");
        WARNING.call_once(|| recording.warn(text()));
    }
    counter
}

/// Adds to the calling thread's counter of this name.
pub fn counter_add(name: &[u8], amount: f64) {
    let Some(recording) = recording::active().filter(|_| amount >= 0.0) else { return };
    let name = &name[..name.len().min(MAX_NAME_BYTES)];
    with_recorder(recording, super::is_on, |recorder| recorder.edges.add(name, amount, recording));
}
