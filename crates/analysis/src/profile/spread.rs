//! Deals the computation of one rank of a scaled trace out by its time. A summed stretch can span
//! several groups of iterations, and each of its calls is spread over all of them.

use std::ops::Range;

use rankle_trace::{Rank, SiteKind};

use super::loads::{Group, Parts};
use super::series::{Series, Track};
use crate::codes::Role;
use crate::steps::{Step, part_within};

/// By group, and then for what lies outside the loop.
#[derive(Clone)]
struct Dealt(Vec<u64>);

impl Dealt {
    fn add(&mut self, other: &[(usize, u64)]) {
        other.iter().for_each(|&(slot, load_ns)| self.0[slot] += load_ns);
    }
}

pub(super) struct Spreader<'a> {
    rank: Rank,
    span: Range<u64>,
    parts: &'a Parts,
    series: &'a mut [Series],
    /// Where each group begins, and the last ends.
    cuts_ns: Vec<u64>,
    whole: Dealt,
    /// By part, with its count and the depth to which it is open.
    dealt: Vec<(Dealt, u64, u64)>,
    /// The computation since the last call, by slot.
    since_call: Vec<(usize, u64)>,
}

impl<'a> Spreader<'a> {
    pub fn new(
        (rank, span): (Rank, Range<u64>),
        cuts_ns: Vec<u64>,
        parts: &'a Parts,
        series: &'a mut [Series],
    ) -> Self {
        let whole = Dealt(vec![0; cuts_ns.len().max(1)]);
        let dealt = vec![(whole.clone(), 0, 0); parts.codes.len()];
        Self { rank, span, parts, series, cuts_ns, whole, dealt, since_call: Vec::new() }
    }

    pub fn observe(&mut self, step: &Step) {
        self.compute(step.burst_ns, step.burst_time());
        let count = match step.call.detail.stretch() {
            Some(time) => part_within(step.call.count, &time, &self.span),
            None if (self.span.start..=self.span.end).contains(&step.call.start_ns) => {
                step.call.count
            }
            None => 0,
        };
        let part = self.parts.of(step.meaning.code).map(|part| &mut self.dealt[part]);
        match (step.meaning.role, part) {
            (Role::Mark(SiteKind::RegionBegin), Some(part)) => {
                (part.1, part.2) = (part.1.saturating_add(count), part.2 + 1)
            }
            (Role::Mark(SiteKind::RegionEnd), Some(part)) => part.2 = part.2.saturating_sub(1),
            (Role::Mark(_) | Role::Idle, _) => {}
            (_, part) => {
                if let Some(part) = part {
                    part.0.add(&self.since_call);
                    part.1 = part.1.saturating_add(count);
                }
                self.since_call.clear();
            }
        }
    }

    pub fn compute(&mut self, burst_ns: u64, time: Range<u64>) {
        let (first, outside) = (self.since_call.len(), self.whole.0.len() - 1);
        let mut rest_ns = part_within(burst_ns, &time, &self.span);
        let from = self.cuts_ns.partition_point(|&it| it <= time.start).saturating_sub(1);
        for (slot, cuts) in
            self.cuts_ns.windows(2).enumerate().skip(from).take_while(|it| it.1[0] < time.end)
        {
            let load_ns = part_within(burst_ns, &time, &(cuts[0]..cuts[1]));
            self.since_call.push((slot, load_ns));
            rest_ns = rest_ns.saturating_sub(load_ns);
        }
        self.since_call.push((outside, rest_ns));
        let shares = &self.since_call[first..];
        self.whole.add(shares);
        self.dealt.iter_mut().filter(|part| part.2 > 0).for_each(|part| part.0.add(shares));
    }

    pub fn finish(self) -> Vec<Group> {
        let groups = self.whole.0.len() - 1;
        for ((Dealt(loads_ns), count, _), series) in self.dealt.into_iter().zip(self.series) {
            let mut track = Track::default();
            track.count = count;
            for (slot, load_ns) in loads_ns.into_iter().enumerate() {
                track.add(series, self.rank, (slot < groups).then_some(slot), load_ns);
            }
            track.finish(series, self.rank);
        }
        let group = |(cuts, load_ns): (&[u64], u64)| Group {
            start_ns: Some(cuts[0]),
            duration_ns: cuts[1].saturating_sub(cuts[0]),
            load_ns,
        };
        self.cuts_ns.windows(2).zip(self.whole.0).map(group).collect()
    }
}
