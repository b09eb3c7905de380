//! Call stacks as folding uses them: the outermost frame first, and without the start-up code.

use rankle_trace::{FrameId, Source, Trace};
use rustc_hash::FxHashMap;

use super::gather::Sample;
use crate::figures::Rebuilt;

/// All frames of one function are one routine.
pub(super) type RoutineId = u32;

pub(super) struct Frames<'a> {
    sources: &'a [Source],
    routines: Vec<RoutineId>,
}

impl<'a> Frames<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        let mut ids = FxHashMap::default();
        let routines = trace.frames().iter().map(|source| {
            let next = ids.len() as RoutineId;
            *ids.entry(&source.function).or_insert(next)
        });
        Self { sources: trace.frames(), routines: routines.collect() }
    }

    pub fn routine(&self, frame: FrameId) -> RoutineId {
        self.routines[frame.0 as usize]
    }

    pub fn name(&self, frame: FrameId) -> &'a str {
        self.sources[frame.0 as usize].function.as_deref().unwrap_or("[unknown]")
    }

    pub fn is_named(&self, frame: FrameId) -> bool {
        self.name(frame) != "[unknown]"
    }

    pub fn line(&self, frame: FrameId) -> Option<(&'a str, u32)> {
        let source = &self.sources[frame.0 as usize];
        source.file.as_deref().zip(source.line)
    }

    /// `file:line`.
    pub fn source(&self, frame: FrameId) -> Option<String> {
        self.line(frame).map(|(file, line)| format!("{file}:{line}"))
    }

    /// From the innermost frames of a sample, at most `depth`.
    pub fn stack(&self, innermost_first: &[FrameId], depth: usize) -> Stack {
        let mut frames = Vec::from_iter(innermost_first.iter().take(depth).rev().copied());
        // A stripped program's `_start` has no name.
        let is_entry = |&frame: &FrameId| self.name(frame).starts_with("__libc_start_main");
        let entry = frames.iter().take(2).position(is_entry).unwrap_or(0);
        // Without symbols, the C library's start-up looks like its qsort.
        let is_cut = innermost_first.len() > depth;
        let is_unnamed_start_up = |at: usize| {
            let is_before_main = frames.get(at + 1).is_some_and(|&it| self.name(it) == "main");
            self.name(frames[at]).starts_with("libc.so") && (!is_cut || at > 0 || is_before_main)
        };
        let start_up = (entry..frames.len())
            .take_while(|&at| is_start_up(self.name(frames[at])) || is_unnamed_start_up(at));
        let dropped = (entry + start_up.count()).min(frames.len().saturating_sub(1));
        frames.drain(..dropped);
        Stack { frames, is_whole: dropped > 0 }
    }
}

fn is_start_up(function: &str) -> bool {
    let starts = ["__libc_start", "__clone", "__GI___clone", "__GI_clone"];
    ["_start", "clone", "clone3", "start_thread", "thread_start"].contains(&function)
        || starts.iter().any(|start| function.starts_with(start))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stack {
    /// Never empty.
    pub frames: Vec<FrameId>,
    /// Whether it is known to reach the start of its thread.
    pub is_whole: bool,
}

/// By the numbers of the gathered stacks.
pub(super) struct Stacks<'a> {
    pub frames: Frames<'a>,
    /// What may be used of each.
    pub seen: Vec<Stack>,
    /// All of each, where that is more. It only serves to check the rebuilding.
    recorded: Option<Vec<Stack>>,
    /// Whether Rankle took them, so that a whole one can be told.
    is_recorded: bool,
}

impl<'a> Stacks<'a> {
    pub fn new(trace: &'a Trace, all: &[Vec<FrameId>], depth: Option<usize>) -> Self {
        let (frames, depth) = (Frames::new(trace), depth.unwrap_or(usize::MAX).max(1));
        let cut = |depth| Vec::from_iter(all.iter().map(|stack| frames.stack(stack, depth)));
        let recorded = all.iter().any(|stack| stack.len() > depth).then(|| cut(usize::MAX));
        Self { seen: cut(depth), recorded, frames, is_recorded: trace.origin().is_none() }
    }
}

impl Stacks<'_> {
    /// Holds the rebuilt stacks against the recorded ones, if those were cut.
    pub fn check(&self, samples: &[&Sample], stacks: &[&[FrameId]], rebuilt: &mut Option<Rebuilt>) {
        let Some(recorded) = &self.recorded else { return };
        let sums = rebuilt.get_or_insert_default();
        let routines =
            |stack: &[FrameId]| Vec::from_iter(stack.iter().map(|&it| self.frames.routine(it)));
        for (sample, stack) in samples.iter().zip(stacks) {
            let (truth, seen) =
                (&recorded[sample.stack as usize], &self.seen[sample.stack as usize]);
            let [mut found, mut expected] = [stack, &truth.frames[..]].map(routines);
            // A recording's own limit may have cut it too.
            if !truth.is_whole && self.is_recorded {
                continue;
            }
            sums.samples += 1;
            sums.cut += u64::from(truth.frames != seen.frames);
            sums.exact += u64::from(found == expected);
            found.dedup();
            expected.dedup();
            sums.but_for_recursion += u64::from(found == expected);
            sums.but_for_outer_frames += u64::from(expected.ends_with(&found));
        }
    }
}
