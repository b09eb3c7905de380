//! The loops of one rank of a scaled trace. Its sums tell how often each landmark comes, and its
//! kept calls how many visits make a turn.

use std::collections::BTreeMap;

use rankle_trace::Detail;

use super::anchors::{Loop, MAX_LOOPS, Regularity, STRAY_VISITS, Traits};
use super::cutter::{Anchor, Edge};
use super::seam::{Misfits, Seam};
use crate::codes::{CodeId, Codes};
use crate::steps::Step;

/// So many kept visits of each landmark are looked at.
const MAX_VISITS: usize = 2048;
/// A visit with less than this part of the mean computation since the last begins no turn.
const TINY_SHARE: f64 = 0.25;

/// A kept visit.
#[derive(Clone, Copy)]
struct Visit {
    /// The summed calls, the landmarks and the computation before it.
    summed: u64,
    index: u64,
    useful_ns: u64,
    is_sampled: bool,
}

#[derive(Default)]
struct Landmark {
    count: u64,
    /// The time and the computation up to its first visit, and up to its last.
    first_ns: (u64, u64),
    last_ns: (u64, u64),
    first_index: u64,
    /// Its summed visits, and the summed computation up to its first visit and its last.
    summed_count: u64,
    summed_ns: (u64, u64),
    visits: Vec<Visit>,
}

#[derive(Default)]
pub(super) struct Counts {
    landmarks: BTreeMap<CodeId, Landmark>,
    summed: u64,
    index: u64,
    useful_ns: u64,
    summed_useful_ns: u64,
}

fn commonest(values: impl Iterator<Item = u64>) -> Option<u64> {
    let mut counts: BTreeMap<u64, usize> = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    Some(counts.into_iter().max_by_key(|(_, count)| *count)?.0)
}

impl Counts {
    pub fn observe(&mut self, step: &Step) {
        let Self { landmarks, summed, index, useful_ns, summed_useful_ns } = self;
        let (call, is_summed) = (step.call, step.call.detail.stretch().is_some());
        *useful_ns += step.burst_ns;
        *summed_useful_ns += if is_summed { step.burst_ns } else { 0 };
        *summed += u64::from(is_summed);
        if !step.meaning.role.is_counted_landmark() || call.count == 0 {
            return;
        }
        let landmark = landmarks.entry(step.meaning.code).or_default();
        landmark.summed_ns.1 = *summed_useful_ns;
        landmark.summed_count =
            landmark.summed_count.saturating_add(if is_summed { call.count } else { 0 });
        if landmark.count == 0 {
            landmark.summed_ns.0 = *summed_useful_ns;
            (landmark.first_ns, landmark.first_index) = ((call.time().start, *useful_ns), *index);
        }
        landmark.count = landmark.count.saturating_add(call.count);
        landmark.last_ns = (call.time().end, *useful_ns);
        if !is_summed && landmark.visits.len() < MAX_VISITS {
            let is_sampled = call.detail == Detail::Sampled;
            landmark.visits.push(Visit {
                summed: *summed,
                index: *index,
                useful_ns: *useful_ns,
                is_sampled,
            });
        }
        *index = index.saturating_add(call.count);
    }

    pub fn loops(&self, codes: &Codes) -> Vec<Loop> {
        let recurring = self.landmarks.iter().filter(|(_, it)| it.count > 1);
        let all = Vec::from_iter(recurring.map(|(&code, it)| (code, it, it.stride())));
        let turns = |(_, it, stride): &(CodeId, &Landmark, u64)| it.count / stride;
        let mut loops = Vec::from_iter(all.iter().map(|own @ &(code, landmark, stride)| {
            // Visits from before all of its body has come belong to the set-up.
            let body = all
                .iter()
                .filter(|it| turns(it) + STRAY_VISITS >= turns(own) && it.1.overlaps(landmark));
            let complete_at = body.clone().map(|it| it.1.first_index).max().unwrap_or(0);
            let early =
                landmark.visits.iter().take_while(|it| it.index <= complete_at).count() as u64;
            let skip = (early.saturating_sub(1) / stride).min(STRAY_VISITS) * stride;
            let count = (landmark.count - skip) / stride;
            let is_multiple =
                |finer: u64| (finer + STRAY_VISITS) % count.max(1) <= 2 * STRAY_VISITS;
            let is_steady = body.map(turns).max().is_none_or(is_multiple);
            let anchor = Anchor {
                code,
                inner: Vec::new(),
                skip,
                stride,
                edge: Edge::Begins,
                last_index: 0,
                seam: Seam::AfterLastCall,
            };
            Loop {
                count,
                anchor,
                traits: Traits::of(codes.role(code)),
                span_ns: landmark.last_ns.0.saturating_sub(landmark.first_ns.0),
                regularity: landmark.regularity(stride, is_steady),
                misfits: Misfits::default(),
                looseness: (false, landmark.first_index),
            }
        }));
        loops.retain(|found| found.count >= 2);
        loops.sort_by_key(|found| (std::cmp::Reverse(found.count), found.looseness));
        loops.dedup_by(|other, kept| {
            let is_same = kept.count == other.count;
            kept.traits.add(if is_same { other.traits } else { Traits::default() });
            is_same
        });
        loops.sort_by_key(|found| std::cmp::Reverse(found.span_ns));
        loops.truncate(MAX_LOOPS);
        loops
    }
}

impl Landmark {
    /// Whether it comes throughout most of the other's time.
    fn overlaps(&self, other: &Self) -> bool {
        let shared_ns = self
            .last_ns
            .0
            .min(other.last_ns.0)
            .saturating_sub(self.first_ns.0.max(other.first_ns.0));
        2 * shared_ns >= other.last_ns.0.saturating_sub(other.first_ns.0)
    }

    fn useful_ns(&self) -> f64 {
        (self.last_ns.1 - self.first_ns.1) as f64
    }

    /// Its kept visits, turn by turn.
    fn turns(&self) -> impl Iterator<Item = &[Visit]> {
        let tiny_ns = TINY_SHARE * self.useful_ns() / self.count as f64;
        self.visits.chunk_by(move |a, b| {
            a.summed == b.summed && ((b.useful_ns - a.useful_ns) as f64) < tiny_ns
        })
    }

    fn stride(&self) -> u64 {
        commonest(self.turns().map(|turn| turn.len() as u64)).unwrap_or(1)
    }

    /// Turns too long to be kept whole count as steady if they hold a whole number of finer ones.
    fn regularity(&self, stride: u64, is_steady: bool) -> Regularity {
        let firsts = Vec::from_iter(self.turns().map(|turn| turn[0]));
        let whole = firsts
            .windows(2)
            .filter(|it| it[0].summed == it[1].summed && it[0].is_sampled && it[1].is_sampled);
        let whole = Vec::from_iter(
            whole.map(|it| (it[1].index - it[0].index, it[1].useful_ns - it[0].useful_ns)),
        );
        let Some(usual) = commonest(whole.iter().map(|it| it.0)) else {
            let share = f64::from(is_steady);
            return Regularity {
                commonest_share: share,
                two_commonest_share: share,
                extra_share: 0.0,
            };
        };
        let second = commonest(whole.iter().map(|it| it.0).filter(|&it| it != usual));
        let share = |length| {
            whole.iter().filter(|it| Some(it.0) == length).count() as f64 / whole.len() as f64
        };
        let usual_ns = whole.iter().filter(|it| it.0 == usual).map(|it| it.1 as f64).sum::<f64>();
        let turn_ns = usual_ns / (share(Some(usual)) * whole.len() as f64);
        // The slowest iterations are kept, and so are no part of this.
        let summed_ns = (self.summed_ns.1 - self.summed_ns.0) as f64;
        Regularity {
            commonest_share: share(Some(usual)),
            two_commonest_share: share(Some(usual)) + share(second),
            extra_share: (summed_ns - turn_ns * (self.summed_count / stride) as f64)
                / summed_ns.max(1.0),
        }
    }
}
