//! Follows a thread's counters from reading to reading.

use rankle_trace::{Counter, CounterId, CounterMode, Reading};
use serde::{Deserialize, Serialize};

/// A thread's further counters are passed over.
const MAX_COUNTERS: usize = 32;

#[derive(Clone, Copy)]
struct Gauge {
    counter: CounterId,
    total: f64,
    /// The moments since which it has been known without a break, and at which it was last read.
    known_since: u64,
    read_at: u64,
}

/// The totals at one moment. Readings with the same time are one moment.
#[derive(Clone, Default)]
pub(super) struct Gauges {
    all: Vec<Gauge>,
    moment: u64,
    time_ns: u64,
}

/// What one counter has gained in an instance.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Gain {
    pub counter: CounterId,
    /// Up to a sample.
    pub so_far: f32,
    pub in_all: f32,
}

impl Gauges {
    pub fn add(&mut self, reading: &Reading, counters: &[Counter]) {
        if reading.values.is_empty() {
            return;
        }
        self.moment += u64::from(self.moment == 0 || reading.time_ns != self.time_ns);
        self.time_ns = reading.time_ns;
        for &(counter, value) in &reading.values {
            let mode = counters.get(counter.0 as usize).map_or(CounterMode::Level, |it| it.mode);
            let at = self.all.iter().position(|it| it.counter == counter).unwrap_or(self.all.len());
            if mode == CounterMode::Level || at == MAX_COUNTERS {
                continue;
            }
            let (known_since, read_at) = (self.moment, self.moment);
            let new = Gauge { counter, total: 0.0, known_since, read_at };
            self.all.extend((at == self.all.len()).then_some(new));
            let gauge = &mut self.all[at];
            let total = if mode == CounterMode::Increase { gauge.total + value } else { value };
            // A tool that takes turns with its counters misses some increases.
            let has_missed = mode == CounterMode::Increase && gauge.read_at + 1 < self.moment;
            if has_missed || total < gauge.total {
                gauge.known_since = self.moment;
            }
            (gauge.total, gauge.read_at) = (total, self.moment);
        }
    }

    /// A copy, if the last reading was at exactly this time.
    #[inline]
    pub fn at(&self, time_ns: u64) -> Option<Self> {
        (self.moment > 0 && self.time_ns == time_ns).then(|| self.clone())
    }

    /// For the counters that were read at all three moments, and without a break.
    pub fn gains(moments: [&Self; 3]) -> impl Iterator<Item = Gain> {
        (0..moments[0].all.len()).filter_map(move |at| {
            let read = |it: &Self| it.all.get(at).copied().filter(|own| own.read_at == it.moment);
            let (start, now, end) = (read(moments[0])?, read(moments[1])?, read(moments[2])?);
            let [so_far, in_all] = [now, end].map(|it| (it.total - start.total) as f32);
            let is_known = end.known_since <= start.read_at && in_all.is_finite();
            is_known.then_some(Gain { counter: start.counter, so_far, in_all })
        })
    }

    /// What one counter has gained since `start`.
    pub fn gain_since(&self, start: &Self, counter: CounterId) -> Option<f32> {
        Self::gains([start, self, self]).find(|it| it.counter == counter).map(|it| it.in_all)
    }
}
