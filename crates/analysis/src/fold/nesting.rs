//! The routines that the samples of a phase agree on, and their nesting along a region.

use rankle_trace::FrameId;

use super::profile;
use super::stacks::Frames;
use crate::figures::{NestedRoutine, Phase};

/// A phase without its place and rates, and the busiest frame of each routine in its stack.
pub(super) fn phase(frames: &Frames, stacks: &[&[FrameId]]) -> (Phase, Vec<FrameId>) {
    let (mut path, mut agreeing) = (Vec::new(), stacks.to_vec());
    loop {
        let here = agreeing.iter().filter_map(|stack| Some((*stack.get(path.len())?, 1)));
        let commonest = profile::by_routine(frames, here).into_iter().next();
        let Some(it) = commonest.filter(|it| 2 * it.samples > stacks.len() as u64) else { break };
        let is_it = |frame: &FrameId| frames.routine(*frame) == frames.routine(it.busiest);
        agreeing.retain(|stack| stack.get(path.len()).is_some_and(is_it));
        path.push(it.busiest);
    }
    let counted = || stacks.iter().map(|&stack| (stack, 1));
    let phase = Phase {
        samples: stacks.len() as u64,
        stack: path.iter().map(|&frame| frames.name(frame).into()).collect(),
        source: path.iter().rev().find_map(|&frame| frames.source(frame)),
        routines: profile::routines(frames, counted(), 5),
        lines: profile::lines(frames, counted(), 40),
        ..Phase::default()
    };
    (phase, path)
}

/// A routine lasts through the neighbouring phases that have it under the same callers.
pub(super) fn nesting(
    frames: &Frames,
    phases: &[Phase],
    paths: &[Vec<FrameId>],
) -> Vec<NestedRoutine> {
    let (all, mut nesting) = (Vec::from_iter(phases.iter().zip(paths)), Vec::new());
    for depth in 0..paths.iter().map(Vec::len).max().unwrap_or(0) {
        for same in all.chunk_by(|a, b| a.0.stack.get(..=depth) == b.0.stack.get(..=depth)) {
            let counts =
                same.iter().filter_map(|(phase, path)| Some((*path.get(depth)?, phase.samples)));
            nesting.extend(profile::by_routine(frames, counts).first().map(|it| NestedRoutine {
                depth: depth as u32,
                start: same[0].0.start,
                end: same[same.len() - 1].0.end,
                function: frames.name(it.busiest).into(),
                source: frames.source(it.busiest),
            }));
        }
    }
    nesting
}
