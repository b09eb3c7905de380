//! Counts samples by routine, by line and by call path. Each stack comes with its samples.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankle_trace::{CONTEXT_LINES, FrameId, SourceLines};
use rustc_hash::FxHashMap;

use super::stacks::{Frames, RoutineId};
use crate::figures::{Fold, LineShare, NestedRoutine, RoutineShare};

/// A narrower flame could not be seen.
const NARROWEST_FLAME: f64 = 0.002;
const MAX_FLAMES: usize = 3000;

pub(super) type Counted<'a> = (&'a [FrameId], u64);

/// The samples of one routine.
pub(super) struct InRoutine {
    pub samples: u64,
    /// Its frame with the most.
    pub busiest: FrameId,
}

/// The most first.
pub(super) fn by_routine(
    frames: &Frames,
    all: impl Iterator<Item = (FrameId, u64)>,
) -> Vec<InRoutine> {
    let mut by_frame: BTreeMap<(RoutineId, u32), u64> = BTreeMap::new();
    for (frame, count) in all.filter(|it| it.1 > 0) {
        *by_frame.entry((frames.routine(frame), frame.0)).or_default() += count;
    }
    let by_frame = Vec::from_iter(by_frame);
    let mut routines = Vec::from_iter(by_frame.chunk_by(|a, b| a.0.0 == b.0.0).filter_map(|own| {
        let weight = |it: &&((RoutineId, u32), u64)| (frames.line(FrameId(it.0.1)).is_some(), it.1);
        let busiest = FrameId(own.iter().max_by_key(weight)?.0.1);
        Some(InRoutine { samples: own.iter().map(|it| it.1).sum(), busiest })
    }));
    routines.sort_by_key(|it| (Reverse(it.samples), frames.name(it.busiest)));
    routines
}

/// By the innermost frame.
pub(super) fn routines<'a>(
    frames: &Frames,
    stacks: impl Iterator<Item = Counted<'a>>,
    most: usize,
) -> Vec<RoutineShare> {
    let found =
        by_routine(frames, stacks.filter_map(|(stack, count)| Some((*stack.last()?, count))));
    let all: u64 = found.iter().map(|it| it.samples).sum();
    let share = |&InRoutine { samples, busiest }: &InRoutine| RoutineShare {
        function: frames.name(busiest).into(),
        source: frames.source(busiest),
        samples,
        share: samples as f64 / all as f64,
    };
    found.iter().take(most).map(share).collect()
}

/// By every frame.
pub(super) fn lines<'a>(
    frames: &Frames,
    stacks: impl Iterator<Item = Counted<'a>>,
    most: usize,
) -> Vec<LineShare> {
    let mut by_stack: FxHashMap<&[FrameId], u64> = FxHashMap::default();
    stacks
        .filter(|it| it.1 > 0)
        .for_each(|(stack, count)| *by_stack.entry(stack).or_default() += count);
    let (all, mut by_line) = (by_stack.values().sum::<u64>(), BTreeMap::<_, u64>::new());
    for (stack, count) in by_stack {
        let mut own = Vec::from_iter(stack.iter().filter_map(|&frame| frames.line(frame)));
        own.sort_unstable();
        own.dedup();
        own.into_iter().for_each(|line| *by_line.entry(line).or_default() += count);
    }
    let mut by_line = Vec::from_iter(by_line);
    by_line.sort_by_key(|(_, count)| Reverse(*count));
    let share = |((file, line), count)| LineShare {
        source: format!("{file}:{line}"),
        share: count as f64 / all as f64,
    };
    by_line.into_iter().take(most).map(share).collect()
}

/// Level by level, and within each caller the widest first.
pub(super) fn flames<'a>(
    frames: &Frames,
    stacks: impl Iterator<Item = Counted<'a>>,
) -> Vec<NestedRoutine> {
    let stacks = Vec::from_iter(stacks.filter(|it| it.1 > 0));
    let all = stacks.iter().map(|it| it.1).sum::<u64>() as f64;
    let (mut flames, mut callers) =
        (Vec::new(), std::collections::VecDeque::from([(0, 0.0, stacks)]));
    while let Some((depth, mut start, stacks)) =
        callers.pop_front().filter(|_| flames.len() < MAX_FLAMES)
    {
        let here = stacks.iter().filter_map(|&(stack, count)| Some((*stack.get(depth)?, count)));
        for InRoutine { samples, busiest } in by_routine(frames, here) {
            let end = start + samples as f64 / all;
            if end - start < NARROWEST_FLAME {
                break;
            }
            let (function, source) = (frames.name(busiest).into(), frames.source(busiest));
            flames.push(NestedRoutine { depth: depth as u32, start, end, function, source });
            let is_own = |frame: &FrameId| frames.routine(*frame) == frames.routine(busiest);
            let own = stacks.iter().filter(|it| it.0.get(depth).is_some_and(is_own));
            callers.push_back((depth + 1, start, own.copied().collect()));
            start = end;
        }
    }
    flames
}

/// The part of the text that lies around a line which the page can show.
pub(super) fn excerpts(text: &SourceLines, fold: &Fold) -> SourceLines {
    let phases = fold.regions.iter().flat_map(|region| &region.phases);
    let lines = phases.flat_map(|phase| &phase.lines).chain(&fold.charts.lines);
    let mut kept = SourceLines::new();
    for (file, line) in lines.filter_map(|it| it.source.rsplit_once(':')) {
        let (Some(all), Ok(line)) = (text.get(file), line.parse::<u32>()) else { continue };
        let around =
            all.range(line.saturating_sub(CONTEXT_LINES)..=line.saturating_add(CONTEXT_LINES));
        kept.entry(file.into()).or_default().extend(around.map(|(&at, text)| (at, text.clone())));
    }
    kept
}
