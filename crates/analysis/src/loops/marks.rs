//! What one rank's own marks and regions say about its iterations.

use rankle_trace::SiteKind;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::codes::{CodeId, Role};
use crate::steps::Step;

/// A region stands for the iteration if it holds this part of the time and of the landmarks between
/// its first begin and its last end.
const WHOLE_BODY_SHARE: f64 = 0.9;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Position {
    /// Without the idle time before it.
    time_ns: u64,
    clock_ns: u64,
    landmarks: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct RegionUse {
    /// Not counting those within itself.
    pub entries: u64,
    pub time_ns: u64,
    pub unmatched_ends: u64,
    /// Above 0 at the end, begins lack their ends.
    pub depth: u64,
    landmarks: u64,
    first: Position,
    entered: Position,
    left: Position,
}

impl RegionUse {
    /// How long it lasts as a loop, if it holds the whole body of one.
    pub fn span_as_iteration_ns(&self) -> Option<u64> {
        let span_ns = self.left.time_ns.saturating_sub(self.first.time_ns);
        let landmarks = self.left.landmarks.saturating_sub(self.first.landmarks);
        let holds = |part: u64, whole: u64| part as f64 >= WHOLE_BODY_SHARE * whole as f64;
        (self.entries > 1 && holds(self.time_ns, span_ns) && holds(self.landmarks, landmarks))
            .then_some(self.left.clock_ns.saturating_sub(self.first.clock_ns))
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Marks {
    pub first_begin: Option<CodeId>,
    pub begins: u64,
    pub ends: u64,
    pub unmatched_ends: u64,
    pub is_open: bool,
    pub regions: FxHashMap<CodeId, RegionUse>,
    landmarks: u64,
    idle_ns: u64,
}

impl Marks {
    #[inline]
    pub fn observe(&mut self, step: &Step) {
        match step.meaning.role {
            Role::Mark(kind) => self.mark(kind, step),
            Role::Idle => self.idle_ns = self.idle_ns.saturating_add(step.call.busy_ns),
            role if role.is_landmark() => {
                let is_summed = step.call.detail.stretch().is_some();
                self.landmarks =
                    self.landmarks.saturating_add(if is_summed { step.call.count } else { 1 });
            }
            _ => {}
        }
    }

    fn mark(&mut self, kind: SiteKind, step: &Step) {
        let now = Position {
            time_ns: step.call.start_ns.saturating_sub(self.idle_ns),
            clock_ns: step.call.start_ns,
            landmarks: self.landmarks,
        };
        let count = step.call.count;
        match kind {
            // The sums do not tell in which order they came.
            SiteKind::IterationBegin | SiteKind::IterationEnd
                if step.call.detail.stretch().is_some() =>
            {
                let sum = if kind == SiteKind::IterationBegin {
                    &mut self.begins
                } else {
                    &mut self.ends
                };
                *sum = sum.saturating_add(count);
                self.is_open = self.begins > self.ends;
            }
            SiteKind::IterationBegin => {
                self.first_begin.get_or_insert(step.meaning.code);
                (self.begins, self.is_open) = (self.begins + 1, true);
            }
            SiteKind::IterationEnd if self.is_open => {
                (self.ends, self.is_open) = (self.ends + 1, false)
            }
            SiteKind::IterationEnd => self.unmatched_ends += 1,
            SiteKind::RegionBegin => {
                let region = self.regions.entry(step.meaning.code).or_default();
                if region.depth == 0 {
                    region.first = if region.entries == 0 { now } else { region.first };
                    (region.entered, region.entries) = (now, region.entries.saturating_add(count));
                }
                region.depth += 1;
            }
            SiteKind::RegionEnd => {
                let region = self.regions.entry(step.meaning.code).or_default();
                region.unmatched_ends += u64::from(region.depth == 0);
                if region.depth == 1 {
                    let time_ns = now.time_ns.saturating_sub(region.entered.time_ns);
                    region.time_ns = region.time_ns.saturating_add(time_ns);
                    region.landmarks += now.landmarks - region.entered.landmarks;
                    region.left = now;
                }
                region.depth = region.depth.saturating_sub(1);
            }
            _ => {}
        }
    }
}
