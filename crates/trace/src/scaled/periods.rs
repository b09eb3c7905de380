//! Learns a thread's loops, and says which calls to keep.
//!
//! A *landmark* is a site with a peer, whose calls follow the program's control flow. Each has the
//! period of the innermost loop around it, and chooses among its own visits. So every level of a
//! nest keeps some iterations, and no loop has to be named. An *order* is the row of the last few
//! landmarks' sites. A new one breaks the pattern, and a known one comes again an iteration later.

use std::ops::Range;

use super::loop_map::LoopMap;
use super::windows::{OUTLIER_RATIO, SLOW_RATIO, Windows, standing};

/// Every landmark's first visits are kept.
const FIRST_VISITS: u64 = 3;
/// A regular window holds so many visits, if they are close enough to form one stretch.
const VISITS_PER_WINDOW: u64 = 4;
/// A period before and after those is kept too, up to so many calls.
const MAX_MARGIN: u64 = 32;
pub(super) const ORDER_SITES: usize = 16;
/// Beyond so many orders, they are learnt afresh.
const MAX_ORDERS: usize = 1 << 14;
/// A slow iteration with more calls is not kept.
const MAX_SLOW_CALLS: u64 = 4096;

#[derive(Default)]
struct Landmark {
    visits: u64,
    last_index: u64,
    /// The first visit of the window that it is in.
    window: Option<u64>,
}

/// When an order last came, and how it recurs.
#[derive(Default)]
struct Order {
    index: u64,
    ticks: u64,
    number: u64,
    /// In landmarks.
    period: u64,
    /// The last period that came twice in a row, with its calls and the time that such take.
    usual_period: u64,
    usual_calls: u64,
    usual_ticks: u64,
}

#[derive(Default)]
pub(super) struct Periods {
    landmarks: LoopMap<(u32, i32), Landmark>,
    /// The landmarks visited so far.
    number: u64,
    /// By a hash, from which each site is shifted out in the end.
    orders: LoopMap<u64, Order>,
    order: u64,
    /// The most calls of a recent iteration, and the call at which that one ended.
    longest_calls: u64,
    longest_index: u64,
}

/// A call that follows the control flow.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub site: u32,
    pub peer: i32,
    pub index: u64,
    pub start_ticks: u64,
}

fn around(index: u64, margin: u64) -> Range<u64> {
    index.saturating_sub(margin.min(MAX_MARGIN))..index + margin.min(MAX_MARGIN) + 1
}

impl Periods {
    pub fn visits(&self, landmark: usize) -> u64 {
        self.landmarks[landmark].visits
    }

    /// So many calls before this one cannot be summed yet.
    pub fn reach(&mut self, index: u64) -> u64 {
        if index - self.longest_index > 2 * self.longest_calls {
            (self.longest_calls, self.longest_index) = (0, index);
        }
        // Telling that a loop is steady takes two of its iterations.
        (2 * self.longest_calls).clamp(MAX_MARGIN, MAX_SLOW_CALLS)
    }

    /// Only counts it. Gives its landmark's number.
    #[inline]
    pub fn count(&mut self, site: u32, peer: i32) -> usize {
        let place = self.landmarks.place((site, peer));
        self.landmarks[place].visits += 1;
        place
    }

    /// Gives its landmark's number. Without `keeps_breaks`, what has no period is summed too.
    #[inline(always)]
    pub fn observe(&mut self, visit: Visit, keeps_breaks: bool, windows: &mut Windows) -> usize {
        let (index, place) = (visit.index, self.count(visit.site, visit.peer));
        let (usual_calls, it) = (self.follow_order(visit, windows), &mut self.landmarks[place]);
        let (number, calls) = (it.visits - 1, index - std::mem::replace(&mut it.last_index, index));
        if keeps_breaks && (usual_calls.is_none() || number < FIRST_VISITS) {
            windows.add_lasting(around(index, MAX_MARGIN / 2));
        }
        let margin = || around(index, calls.max(usual_calls.unwrap_or(0)));
        if number >= FIRST_VISITS && standing(number, it.visits) < windows.cutoff {
            windows.add_regular((place, number), index, margin());
            it.window = Some(number);
        } else if let Some(first) = it.window
            && (number - first >= VISITS_PER_WINDOW
                || windows.extend(first, index, &margin()).is_none())
        {
            it.window = None;
        }
        place
    }

    /// Gives the calls of the usual iteration, or `None` for a new order.
    #[inline(always)]
    fn follow_order(
        &mut self,
        Visit { site, index, start_ticks, .. }: Visit,
        windows: &mut Windows,
    ) -> Option<u64> {
        let mixed = (u64::from(site) + 1).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        self.order = self.order << (u64::BITS as usize / ORDER_SITES) ^ mixed ^ mixed >> 32;
        self.number += 1;
        if self.orders.len() > MAX_ORDERS {
            self.orders = LoopMap::default();
        }
        let it = self.orders.entry(self.order);
        let (period, calls, ticks) =
            (self.number - it.number, index - it.index, start_ticks.saturating_sub(it.ticks));
        let is_known = it.number > 0;
        // An iteration with other calls than usual is that of an outer loop, or breaks the pattern.
        if period == it.usual_period {
            let most_ticks = it.usual_ticks.saturating_mul(SLOW_RATIO);
            if calls <= MAX_SLOW_CALLS && calls >= self.longest_calls {
                (self.longest_calls, self.longest_index) = (calls, index);
            }
            if calls <= MAX_SLOW_CALLS && ticks > most_ticks {
                windows.add_slow(index - calls..around(index, calls).end, ticks - it.usual_ticks);
                if ticks > it.usual_ticks.saturating_mul(OUTLIER_RATIO) {
                    windows.add_outlier(index - calls..index + 1);
                }
            }
            it.usual_ticks = it.usual_ticks - it.usual_ticks / 8 + ticks.min(most_ticks) / 8;
        } else if period == it.period {
            (it.usual_period, it.usual_calls, it.usual_ticks) = (period, calls, ticks);
        }
        (it.index, it.ticks, it.number, it.period) = (index, start_ticks, self.number, period);
        is_known.then_some(it.usual_calls)
    }

    /// How often an iteration can be repeated, with one to spare, before a window begins. It has
    /// each of these landmarks so many times.
    pub fn turns_without_window(&self, landmarks: &[(usize, u64)], cutoff: u128) -> Option<u64> {
        const MAX_VISITS: usize = 4096;
        let mut counts =
            Vec::from_iter(landmarks.iter().map(|&(place, each)| (self.visits(place), each)));
        counts.sort_unstable();
        counts.dedup();
        let free_turns = |(visits, each): (u64, u64)| {
            let is_free =
                |&visit: &u64| visit >= FIRST_VISITS && standing(visit, visit + 1) >= cutoff;
            (visits..).take(MAX_VISITS).take_while(is_free).count() as u64 / each
        };
        counts.into_iter().map(free_turns).min()?.checked_sub(1)
    }

    /// Passes so many repeats of such an iteration, which has so many calls.
    pub fn skip(&mut self, landmarks: &[(usize, u64)], turns: u64, calls: u64) {
        for &(place, each) in landmarks {
            let it = &mut self.landmarks[place];
            (it.visits, it.last_index, it.window) =
                (it.visits + turns * each, it.last_index + turns * calls, None);
            self.number += turns * each;
        }
        self.longest_index += turns * calls;
    }
}
