//! Deals one rank's computation out to iterations, call sites and regions.

use std::ops::Range;

use rankle_trace::{Rank, SiteKind};

use super::series::{Series, Track};
use crate::codes::{CodeId, Codes, Role};
use crate::loops::{Cut, Cutter, MainLoop};
use crate::steps::{Step, part_within};

/// Of call sites, and of regions, only so many are followed through the iterations.
pub(crate) const MAX_PARTS: usize = 64;

/// The call sites and regions with the most computation.
pub(crate) struct Parts {
    pub codes: Vec<CodeId>,
    by_code: Vec<Option<u16>>,
    pub lacks_regions: bool,
}

impl Parts {
    pub fn choose(codes: &Codes, weights_ns: &[u64]) -> Self {
        let mut all: Vec<_> = codes.ids().filter(|code| weights_ns[code.index()] > 0).collect();
        all.sort_by_key(|code| std::cmp::Reverse(weights_ns[code.index()]));
        let (regions, sites): (Vec<_>, Vec<_>) = all.iter().partition(|&&it| codes.is_region(it));
        let lacks_regions = regions.len() > MAX_PARTS;
        let chosen = [regions, sites].into_iter().flat_map(|it| it.into_iter().take(MAX_PARTS));
        let (chosen, mut by_code): (Vec<CodeId>, _) =
            (chosen.collect(), vec![None; codes.all.len()]);
        (0..).zip(&chosen).for_each(|(part, code)| by_code[code.index()] = Some(part));
        Self { codes: chosen, by_code, lacks_regions }
    }

    #[inline]
    pub fn of(&self, code: CodeId) -> Option<usize> {
        self.by_code[code.index()].map(usize::from)
    }
}

/// One rank's share of a group of iterations.
#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub start_ns: Option<u64>,
    pub duration_ns: u64,
    pub load_ns: u64,
}

/// A time at which a group begins, or else one ends.
pub(crate) type TimedCut = (u64, Option<usize>);

#[derive(Clone, Copy, Default)]
struct PartTrack {
    track: Track,
    depth: u64,
    pending_ns: u64,
}

/// Computation is *pending* until the next call or cut shows which iteration it belongs to.
pub(super) struct Dealer<'a> {
    rank: Rank,
    span: Range<u64>,
    parts: &'a Parts,
    series: &'a mut [Series],
    tracks: Vec<PartTrack>,
    /// Those that are entered, or have something pending.
    open_regions: Vec<usize>,
    cutter: Option<Cutter<'a>>,
    timed_cuts: &'a [TimedCut],
    shown: Range<u64>,
    group_size: u64,
    groups: Vec<Group>,
    slot: Option<usize>,
    slot_since_ns: u64,
    pending_ns: u64,
    since_call_ns: u64,
    call_end_ns: u64,
}

impl<'a> Dealer<'a> {
    pub fn new(
        (rank, span, start_ns): (Rank, Range<u64>, u64),
        main_loop: Option<&'a MainLoop>,
        timed_cuts: &'a [TimedCut],
        parts: &'a Parts,
        series: &'a mut [Series],
    ) -> Self {
        Self {
            rank,
            span,
            parts,
            series,
            tracks: vec![PartTrack::default(); parts.codes.len()],
            open_regions: Vec::new(),
            cutter: main_loop.and_then(|it| {
                Some(Cutter::new(it.rules[rank.index()].as_ref()?, it.count, start_ns))
            }),
            timed_cuts,
            shown: main_loop.map_or(0..0, |it| it.shown.clone()),
            group_size: main_loop.map_or(1, MainLoop::group_size),
            groups: vec![Group::default(); main_loop.map_or(0, MainLoop::groups)],
            slot: None,
            slot_since_ns: 0,
            pending_ns: 0,
            since_call_ns: 0,
            call_end_ns: start_ns,
        }
    }

    #[inline]
    pub fn observe(&mut self, step: &Step) {
        self.compute(step.burst_ns, step.burst_time());
        let cut = self.cutter.as_mut().and_then(|cutter| cutter.observe(step));
        if let Some(Cut { next, at_ns, trails: false }) = cut {
            self.begin(self.slot_of(next), at_ns);
        }
        let part = self.parts.of(step.meaning.code);
        let is_within = (self.span.start..=self.span.end).contains(&step.call.start_ns);
        match (step.meaning.role, part) {
            (Role::Mark(SiteKind::RegionBegin), Some(part)) => {
                if !self.open_regions.contains(&part) {
                    self.open_regions.push(part);
                }
                self.tracks[part].depth += 1;
                self.tracks[part].track.count += u64::from(is_within && step.call.count > 0);
            }
            (Role::Mark(SiteKind::RegionEnd), Some(part)) => {
                self.tracks[part].depth = self.tracks[part].depth.saturating_sub(1);
            }
            (Role::Mark(_), _) => {}
            (role, part) => {
                if !self.cutter.as_ref().is_some_and(|cutter| cutter.leaves_open(role)) {
                    self.commit();
                }
                // Idle time is no place in the program, so what led up to it goes to the next call.
                let load_ns =
                    if role == Role::Idle { 0 } else { std::mem::take(&mut self.since_call_ns) };
                if let Some(part) = part {
                    let track = &mut self.tracks[part].track;
                    track.add(&mut self.series[part], self.rank, self.slot, load_ns);
                    track.count =
                        track.count.saturating_add(step.call.count * u64::from(is_within));
                }
                self.call_end_ns = step.call.end_ns;
            }
        }
        if let Some(Cut { next, at_ns, trails: true }) = cut {
            self.commit();
            self.begin(self.slot_of(next), at_ns);
        }
    }

    /// Takes a burst, and applies the timed cuts that lie before its end.
    #[inline]
    pub fn compute(&mut self, mut burst_ns: u64, mut time: Range<u64>) {
        while let [(cut_ns, slot), later @ ..] = self.timed_cuts
            && *cut_ns <= time.end
        {
            let before = time.start..time.start.max(*cut_ns);
            let before_ns =
                if before.is_empty() { 0 } else { part_within(burst_ns, &time, &before) };
            self.add_pending(before_ns, &before);
            self.commit();
            self.begin(*slot, *cut_ns);
            (burst_ns, time.start, self.timed_cuts) = (burst_ns - before_ns, before.end, later);
        }
        self.add_pending(burst_ns, &time);
    }

    /// Iterations count whole, and parts only within the window.
    #[inline]
    fn add_pending(&mut self, burst_ns: u64, time: &Range<u64>) {
        let within_ns = part_within(burst_ns, time, &self.span);
        self.pending_ns += burst_ns;
        self.since_call_ns += within_ns;
        for &part in &self.open_regions {
            let region = &mut self.tracks[part];
            region.pending_ns += if region.depth > 0 { within_ns } else { 0 };
        }
    }

    #[inline]
    fn commit(&mut self) {
        let load_ns = std::mem::take(&mut self.pending_ns);
        if let Some(slot) = self.slot {
            self.groups[slot].load_ns += load_ns;
        }
        self.open_regions.retain(|&part| {
            let PartTrack { track, depth, pending_ns } = &mut self.tracks[part];
            track.add(&mut self.series[part], self.rank, self.slot, std::mem::take(pending_ns));
            *depth > 0
        });
    }

    fn slot_of(&self, iteration: Option<u64>) -> Option<usize> {
        let shown = iteration.filter(|iteration| self.shown.contains(iteration))?;
        Some(((shown - self.shown.start) / self.group_size) as usize)
    }

    fn begin(&mut self, slot: Option<usize>, time_ns: u64) {
        let time_ns = time_ns.max(self.slot_since_ns);
        if let Some(ended) = self.slot {
            self.groups[ended].duration_ns += time_ns - self.slot_since_ns;
        }
        if let Some(begun) = slot {
            self.groups[begun].start_ns.get_or_insert(time_ns);
        }
        (self.slot, self.slot_since_ns) = (slot, time_ns);
    }

    /// An iteration that is still open ends with the last call.
    pub fn finish(mut self) -> Vec<Group> {
        self.begin(None, self.call_end_ns);
        self.commit();
        for (part, series) in self.tracks.into_iter().zip(self.series) {
            part.track.finish(series, self.rank);
        }
        self.groups
    }
}
