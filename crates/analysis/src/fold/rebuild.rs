//! Rebuilds call stacks from their innermost frames.
//!
//! Fragments overlap: the outermost routine of one is a callee in another, which names a caller.
//! That gives each fragment its possible stacks. Along the folded region, one stack follows from
//! the last by a few returns and calls. So of all choices, the one with the fewest is taken, which
//! tells the callers of a shared helper apart.
//!
//! A recursion deeper than a fragment looks the same at every depth, and comes out too shallow.

use rankle_trace::FrameId;
use rustc_hash::FxHashMap;

use super::stacks::{Frames, RoutineId, Stack};

/// The likeliest stacks that are kept for a fragment.
const MAX_CHOICES: usize = 24;
const MAX_DEPTH: usize = 128;

/// The frames from which each routine has been seen called.
pub(super) struct Callers<'a> {
    frames: &'a Frames<'a>,
    /// The commonest first.
    by_callee: FxHashMap<RoutineId, Vec<FrameId>>,
}

impl<'a> Callers<'a> {
    pub fn of<'b>(frames: &'a Frames<'a>, stacks: impl Iterator<Item = &'b Stack>) -> Self {
        let mut counts: FxHashMap<(RoutineId, FrameId), u64> = FxHashMap::default();
        for pair in stacks.flat_map(|stack| stack.frames.windows(2)) {
            if frames.is_named(pair[1]) {
                *counts.entry((frames.routine(pair[1]), pair[0])).or_default() += 1;
            }
        }
        let mut counts = Vec::from_iter(counts);
        counts.sort_unstable_by_key(|&((_, caller), count)| (std::cmp::Reverse(count), caller.0));
        let mut by_callee: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for ((callee, caller), _) in counts {
            by_callee.entry(callee).or_default().push(caller);
        }
        Self { frames, by_callee }
    }

    fn of_frame(&self, frame: FrameId) -> Option<&[FrameId]> {
        self.by_callee.get(&self.frames.routine(frame)).map(Vec::as_slice)
    }

    /// The stacks that a fragment may belong to, the shortest first. Where these callers have none
    /// for a routine, `others` are asked.
    fn choices(&self, fragment: &Stack, others: &Self) -> Vec<Vec<FrameId>> {
        // Each is the frames that have been added, the innermost first.
        let (mut growing, mut grown) = (vec![Vec::new()], Vec::new());
        while !fragment.is_whole && !growing.is_empty() && grown.len() < MAX_CHOICES {
            let mut longer: Vec<Vec<FrameId>> = Vec::new();
            for added in growing {
                let outermost = *added.last().unwrap_or(&fragment.frames[0]);
                let callers = self.of_frame(outermost).or(others.of_frame(outermost));
                let Some(callers) = callers.filter(|_| added.len() < MAX_DEPTH) else {
                    grown.push(added);
                    continue;
                };
                let new = callers.iter().filter(|caller| !added.contains(caller));
                let room = MAX_CHOICES - longer.len();
                longer.extend(new.take(room).map(|&caller| [&added[..], &[caller]].concat()));
            }
            growing = longer;
        }
        grown.extend(grown.is_empty().then(Vec::new));
        let whole =
            |added: Vec<FrameId>| added.iter().rev().chain(&fragment.frames).copied().collect();
        grown.into_iter().take(MAX_CHOICES).map(whole).collect()
    }

    /// The whole stack if its routines can be only one way, and else the fragment.
    pub fn complete_if_sure(&self, fragment: &Stack) -> Vec<FrameId> {
        let mut choices = self.choices(fragment, self);
        let routines =
            |stack: &[FrameId]| Vec::from_iter(stack.iter().map(|&it| self.frames.routine(it)));
        match choices[1..].iter().all(|it| routines(it) == routines(&choices[0])) {
            true => choices.swap_remove(0),
            false => fragment.frames.clone(),
        }
    }
}

/// The returns and calls that lead from one stack to the other.
fn distance(frames: &Frames, a: &[FrameId], b: &[FrameId]) -> u32 {
    let same = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    // A routine that has gone on to another line is still the same call of it.
    let goes_on =
        a.get(same).zip(b.get(same)).is_some_and(|(&a, &b)| frames.routine(a) == frames.routine(b));
    (a.len() + b.len() - 2 * (same + usize::from(goes_on))) as u32
}

/// The stacks of one region's samples.
pub(super) struct Aligned {
    all: Vec<Vec<FrameId>>,
    by_sample: Vec<usize>,
}

impl Aligned {
    /// The fragments are in the order of their places. `everywhere` knows those of the whole run.
    pub fn new(fragments: &[&Stack], everywhere: &Callers) -> Self {
        let frames = everywhere.frames;
        let (here, mut all) = (Callers::of(frames, fragments.iter().copied()), Vec::new());
        let mut known = FxHashMap::default();
        let choices = Vec::from_iter(fragments.iter().map(|&fragment| {
            let choices = known.entry(fragment).or_insert_with(|| {
                let first = all.len();
                all.extend(here.choices(fragment, everywhere));
                first..all.len()
            });
            choices.clone()
        }));

        // For each sample and choice: which choice for the sample before leads there most cheaply.
        let mut ways: Vec<Vec<u8>> = Vec::new();
        let mut costs = vec![0; choices.first().map_or(0, ExactSizeIterator::len)];
        for pair in choices.windows(2) {
            let cheapest = |to: usize| {
                let cost =
                    |(from, cost): (usize, &u32)| cost + distance(frames, &all[from], &all[to]);
                pair[0].clone().zip(&costs).map(cost).zip(0_u8..).min().unwrap_or_default()
            };
            let way;
            (costs, way) = pair[1].clone().map(cheapest).unzip();
            ways.push(way);
        }
        let mut chosen = (0..costs.len()).min_by_key(|&at| costs[at]).unwrap_or(0);
        let mut by_sample = Vec::from_iter(choices.iter().rev().map(|choices| {
            let stack = choices.start + chosen;
            chosen = ways.pop().map_or(0, |way| way[chosen].into());
            stack
        }));
        by_sample.reverse();
        Self { all, by_sample }
    }

    pub fn stacks(&self) -> impl Iterator<Item = &[FrameId]> + Clone {
        self.by_sample.iter().map(|&at| &self.all[at][..])
    }
}
