//! The stretches of one thread's calls that are kept in full. Calls are counted from 0.

use std::ops::Range;

/// So many regular windows are kept of one loop, and so many more for each further one, up to a bound.
const REGULAR_OF_ONE_LOOP: usize = 32;
const REGULAR_OF_FURTHER_LOOP: usize = 8;
const MAX_REGULAR: usize = 64;
const MAX_SLOW: usize = 8;
/// An iteration is slow if it takes this many times as long as those before.
pub(super) const SLOW_RATIO: u64 = 2;
/// One such iteration would outweigh the whole sample, so its window is no part of that, unless
/// one window in `RARE_OUTLIERS` has one.
pub(super) const OUTLIER_RATIO: u64 = 8;
const RARE_OUTLIERS: usize = 6;
/// Where iterations have very many calls, fewer windows are kept, down to this many.
const MIN_REGULAR: usize = 4;
const MAX_REGULAR_CALLS: u64 = 1 << 16;
/// A window that may still grow is among so many of the last.
const RECENT: usize = 16;

/// Where a visit stands in the order in which visits are given up, from 0 to 2³².
///
/// It depends on the visit's number alone, so ranks that count alike choose alike. Steps of the
/// golden ratio spread the chosen ones evenly, and keep step with no loop.
#[inline]
pub(super) fn lot_of(visit: u64) -> u64 {
    visit.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
}

/// About how many of a landmark's `visits` have a better lot, times 2³².
#[inline]
pub(super) fn standing(visit: u64, visits: u64) -> u128 {
    u128::from(lot_of(visit)) * u128::from(visits)
}

struct Regular {
    calls: Range<u64>,
    /// The fair sample. The rest is there for the partners of these.
    core: Range<u64>,
    landmark: usize,
    visit: u64,
    has_outlier: bool,
}

pub(super) struct Windows {
    /// First visits, and breaks of the pattern. They are in order, and never given up.
    lasting: Vec<Range<u64>>,
    regular: Vec<Regular>,
    room: usize,
    /// With the time by which each was too long.
    slow: Vec<(Range<u64>, u64)>,
    last_outlier: Range<u64>,
    /// A visit with a better standing gets a window.
    pub cutoff: u128,
    /// How many have been given up, whose calls are not summed yet.
    pub given_up: usize,
}

impl Default for Windows {
    fn default() -> Self {
        let (lasting, regular, slow, last_outlier, given_up) = Default::default();
        Self {
            lasting,
            regular,
            room: REGULAR_OF_ONE_LOOP,
            slow,
            last_outlier,
            cutoff: (REGULAR_OF_ONE_LOOP as u128) << 32,
            given_up,
        }
    }
}

fn touch(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start <= other.end && other.start <= one.end
}

fn widen(range: &mut Range<u64>, by: &Range<u64>) {
    *range = range.start.min(by.start)..range.end.max(by.end);
}

/// Calls, as ranges that are asked about in order.
pub(super) struct Cover(Vec<Range<u64>>);

impl Cover {
    fn new(ranges: impl Iterator<Item = Range<u64>>) -> Self {
        let mut ranges = Vec::from_iter(ranges);
        ranges.sort_unstable_by_key(|it| std::cmp::Reverse(it.start));
        Self(ranges)
    }

    #[inline]
    pub fn holds(&mut self, index: u64) -> bool {
        while self.0.last().is_some_and(|it| it.end <= index) {
            self.0.pop();
        }
        self.0.last().is_some_and(|it| it.start <= index)
    }
}

impl Windows {
    pub fn add_lasting(&mut self, mut calls: Range<u64>) {
        while let Some(last) = self.lasting.pop_if(|last| touch(last, &calls)) {
            widen(&mut calls, &last);
        }
        self.lasting.push(calls);
    }

    /// How many calls from `first` on are kept for good.
    pub fn lasting_calls(&self, first: u64) -> u64 {
        let later = self.lasting.iter().rev().take_while(|it| it.end > first);
        later.map(|it| it.end - it.start.max(first)).sum()
    }

    /// Lengthens the window of this visit's number, if it reaches `calls`. Landmarks of one loop
    /// share it.
    pub fn extend(&mut self, visit: u64, index: u64, calls: &Range<u64>) -> Option<()> {
        let mut recent = self.regular.iter_mut().rev().take(RECENT);
        let window = recent.find(|it| it.visit == visit && touch(&it.calls, calls))?;
        widen(&mut window.calls, calls);
        window.core.end = index + 1;
        window.has_outlier |= self.last_outlier.contains(&index);
        Some(())
    }

    pub fn add_regular(&mut self, (landmark, visit): (usize, u64), index: u64, calls: Range<u64>) {
        if self.extend(visit, index, &calls).is_none() {
            let (core, has_outlier) = (index..index + 1, self.last_outlier.contains(&index));
            self.regular.push(Regular { calls, core, landmark, visit, has_outlier });
        }
    }

    #[cold]
    pub fn add_outlier(&mut self, calls: Range<u64>) {
        let recent = self.regular.iter_mut().rev().take(RECENT);
        recent.for_each(|it| it.has_outlier |= touch(&it.core, &calls));
        self.last_outlier = calls;
    }

    pub fn add_slow(&mut self, calls: Range<u64>, excess_ticks: u64) {
        if let Some(same) = self.slow.iter_mut().find(|it| touch(&it.0, &calls)) {
            // Where all iterations are slow from now on, the first few tell it.
            if same.0.end - same.0.start < 4 * (calls.end - calls.start) {
                widen(&mut same.0, &calls);
            }
            same.1 = same.1.max(excess_ticks);
        } else if self.slow.len() < MAX_SLOW {
            self.slow.push((calls, excess_ticks));
        } else if let Some(least) = self.slow.iter_mut().min_by_key(|it| it.1)
            && least.1 < excess_ticks
        {
            *least = (calls, excess_ticks);
            self.given_up += 1;
        }
    }

    /// Gives up the regular windows of the worst standing, given each landmark's visits by now.
    pub fn thin(&mut self, visits: impl Fn(usize) -> u64) {
        let standing_of = |it: &Regular| standing(it.visit, visits(it.landmark));
        let size = |it: &Regular| it.calls.end - it.calls.start;
        if self.regular.len() <= self.room
            && self.regular.iter().map(size).sum::<u64>() <= MAX_REGULAR_CALLS
        {
            return;
        }
        // Landmarks of one loop have nearly the same number of visits.
        let mut counts = Vec::from_iter(self.regular.iter().map(|it| visits(it.landmark)));
        counts.sort_unstable();
        counts.dedup_by(|more, fewer| *more <= *fewer + *fewer / 32 + 2);
        self.room =
            MAX_REGULAR.min(REGULAR_OF_ONE_LOOP + REGULAR_OF_FURTHER_LOOP * (counts.len() - 1));
        let mut ranked = Vec::from_iter(self.regular.iter().map(|it| (standing_of(it), size(it))));
        ranked.sort_unstable();
        let mut calls = 0;
        let first_out = ranked.iter().enumerate().find(|(at, it)| {
            calls += it.1;
            *at >= self.room || (*at >= MIN_REGULAR && calls > MAX_REGULAR_CALLS)
        });
        if let Some((kept, &(cutoff, _))) = first_out {
            self.given_up += self.regular.len() - kept;
            self.regular.retain(|it| standing_of(it) < cutoff);
            self.cutoff = cutoff;
        }
    }

    /// The call after the last that is kept.
    pub fn end(&self) -> u64 {
        let all = self.regular.iter().map(|it| &it.calls).chain(self.slow.iter().map(|it| &it.0));
        all.chain(self.lasting.last()).map(|it| it.end).max().unwrap_or(0)
    }

    /// The longest iteration that would not be kept as a slow one.
    pub fn longest_ticks_to_pass(&self, usual_ticks: u64) -> u64 {
        let least_ticks =
            self.slow.iter().map(|it| it.1).min().filter(|_| self.slow.len() == MAX_SLOW);
        usual_ticks
            .saturating_mul(SLOW_RATIO)
            .max(usual_ticks.saturating_add(least_ticks.unwrap_or(0)))
    }

    /// What is kept, from `first` on.
    pub fn kept(&self, first: u64) -> Cover {
        let lasting = self.lasting.iter().rev().take_while(|it| it.end > first);
        let others =
            self.regular.iter().map(|it| &it.calls).chain(self.slow.iter().map(|it| &it.0));
        Cover::new(lasting.chain(others.filter(|it| it.end > first)).cloned())
    }

    /// The fair sample, and what is kept for being unusual and so is no part of it.
    pub fn sampled_and_unusual(&self) -> [Cover; 2] {
        let unusual = self.lasting.iter().chain(self.slow.iter().map(|it| &it.0));
        let outliers = self.regular.iter().filter(|it| it.has_outlier).count();
        let are_common = outliers * RARE_OUTLIERS >= self.regular.len();
        let fair = self.regular.iter().filter(|it| are_common || !it.has_outlier);
        [Cover::new(fair.map(|it| it.core.clone())), Cover::new(unusual.cloned())]
    }
}
