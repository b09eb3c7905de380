//! The sums of one stretch of calls, and the row of calls as which they are stored.

use std::collections::BTreeMap;
use std::ops::Range;

use super::loop_map::LoopMap;
use super::nesting::{Nesting, Role, Roles};
use super::pieces::{Noted, NotedAction};
use super::steady::{Repeats, Template};
use super::stored::{
    Level, RawInstance, Traffic, carrier, known_bytes, stretch_action, tag_check, tags_action,
};
use crate::ActionKind;
use crate::format::calls::{RawAction, RawCall};

#[derive(Default)]
struct CallSums {
    count: u64,
    /// The computation that leads up to them.
    lead_ticks: u64,
    busy_ticks: u64,
    team_ticks: Vec<u64>,
}

impl CallSums {
    #[inline]
    fn add(&mut self, count: u64, lead_ticks: u64, busy_ticks: u64) {
        self.count = self.count.saturating_add(count);
        self.lead_ticks = self.lead_ticks.saturating_add(lead_ticks);
        self.busy_ticks = self.busy_ticks.saturating_add(busy_ticks);
    }

    fn add_work(&mut self, thread: usize, work_ticks: u64) {
        self.team_ticks.resize(self.team_ticks.len().max(thread + 1), 0);
        self.team_ticks[thread] = self.team_ticks[thread].saturating_add(work_ticks);
    }
}

#[derive(Default)]
struct TrafficSums {
    count: u64,
    bytes: u64,
    tags_check: u32,
}

impl TrafficSums {
    #[inline(always)]
    fn add(&mut self, more: &Self) {
        (self.count, self.bytes) = (self.count + more.count, self.bytes.saturating_add(more.bytes));
        self.tags_check = self.tags_check.wrapping_add(more.tags_check);
    }
}

pub(super) struct Sums {
    pub ticks: Range<u64>,
    /// The number of the pause that it lies in, or 0.
    pub pause: u32,
    /// At its start, and at its end.
    contexts: (u32, u32),
    /// By context and site.
    calls: LoopMap<(u32, u32), CallSums>,
    /// By the site that they count for, and for sends by the bits of their size.
    traffic: LoopMap<(u32, Traffic, u8), TrafficSums>,
}

impl Sums {
    pub fn starting_with(first: &Noted) -> Self {
        let (calls, traffic) = Default::default();
        let (ticks, contexts) = (first.ticks.clone(), first.contexts);
        Self { ticks, pause: first.pause, contexts, calls, traffic }
    }

    #[inline(always)]
    pub fn add(&mut self, noted: &Noted, actions: &[NotedAction]) {
        (self.ticks.end, self.contexts.1) = (noted.ticks.end, noted.contexts.1);
        let sums = self.calls.entry((noted.contexts.0, noted.call.site));
        sums.add(noted.call.count, noted.lead_ticks, noted.call.busy_ticks);
        let works = actions.iter().enumerate().filter(|it| it.1.raw.kind == ActionKind::ThreadWork);
        works.for_each(|(thread, it)| sums.add_work(thread, it.raw.request));
        actions.iter().for_each(|it| self.add_traffic(it, 1, known_bytes(&it.raw)));
    }

    /// Adds actions like this one.
    #[inline(always)]
    fn add_traffic(&mut self, NotedAction { raw, site, .. }: &NotedAction, count: u64, bytes: u64) {
        if let Some(traffic) = Traffic::of(raw) {
            let bits = if raw.kind == ActionKind::Send { raw.bytes.leading_zeros() } else { 0 };
            let tags_check = tag_check(raw).wrapping_mul(count as u32);
            self.traffic.entry((*site, traffic, bits as u8)).add(&TrafficSums {
                count,
                bytes,
                tags_check,
            });
        }
    }

    pub fn of_repeats(template: &Template, from_ticks: u64, repeats: &Repeats) -> Self {
        let mut sums = Self::starting_with(&template.calls[0]);
        (sums.ticks, sums.contexts.1) = (from_ticks..repeats.end_ticks, sums.contexts.0);
        for (noted, &[lead_ticks, busy_ticks]) in template.calls.iter().zip(&repeats.times_ticks) {
            sums.calls.entry((noted.contexts.0, noted.call.site)).add(
                repeats.count,
                lead_ticks,
                busy_ticks,
            );
        }
        let actions = template.actions.iter().zip(&repeats.bytes);
        actions.for_each(|(action, &bytes)| sums.add_traffic(action, repeats.count, bytes));
        sums
    }

    /// Takes in the stretch that follows it.
    pub fn append(&mut self, later: &Self) {
        (self.ticks.end, self.contexts.1) = (later.ticks.end, later.contexts.1);
        for (key, more) in later.calls.iter() {
            let sums = self.calls.entry(key);
            sums.add(more.count, more.lead_ticks, more.busy_ticks);
            more.team_ticks.iter().enumerate().for_each(|(at, &it)| sums.add_work(at, it));
        }
        for (key, more) in later.traffic.iter() {
            self.traffic.entry(key).add(more);
        }
    }

    /// One call for each context and site, in a row, within marks that are properly nested. A mark
    /// that is there only for the nesting has a count of 0.
    pub fn lay_out(
        &self,
        (nesting, roles): (&Nesting, &Roles),
        instances: &[RawInstance],
        output: &mut impl FnMut(&RawCall, &[RawAction]),
    ) {
        let mut row = Row {
            sums: self,
            roles,
            output,
            instances: Some(instances),
            traffic: BTreeMap::new(),
            now_ticks: self.ticks.start,
            open: nesting.path(self.contexts.0),
        };
        for ((site, traffic, _), sums) in self.traffic.iter() {
            let actions = tags_action(sums.tags_check)
                .into_iter()
                .chain([traffic.action(sums.count, sums.bytes)]);
            row.traffic.entry(site).or_default().extend(actions);
        }
        // A region's begin comes first within it, and its ends last.
        let mut entries = Vec::from_iter(self.calls.iter().map(|((context, site), sums)| {
            let mut place = Vec::from_iter(nesting.path(context).into_iter().map(u64::from));
            match roles.of(site) {
                Role::Begin(_) => place.push(site.into()),
                Role::End(_) => place.push(u64::MAX),
                _ => place.push(u64::MAX - 1),
            }
            (place, context, site, sums)
        }));
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        row.move_to(&[]);
        for (_, context, site, sums) in entries {
            row.move_to(&nesting.path(context));
            row.add(site, sums);
        }
        while let Some(&site) = row.traffic.keys().next() {
            row.put(carrier(site, row.now_ticks), &[]);
        }
        row.move_to(&[]);
        row.now_ticks = self.ticks.end;
        row.move_to(&nesting.path(self.contexts.1));
    }
}

struct Row<'a, Output> {
    sums: &'a Sums,
    roles: &'a Roles,
    output: &'a mut Output,
    /// Until the first call has taken them.
    instances: Option<&'a [RawInstance]>,
    traffic: BTreeMap<u32, Vec<RawAction>>,
    now_ticks: u64,
    open: Vec<u32>,
}

impl<Output: FnMut(&RawCall, &[RawAction])> Row<'_, Output> {
    /// A region that has never ended so far stays open.
    fn move_to(&mut self, path: &[u32]) {
        let shared = |open: &[u32]| open.iter().zip(path).take_while(|(a, b)| a == b).count();
        while self.open.len() > shared(&self.open)
            && let Some(end) = self.open.last().and_then(|&begin| self.roles.end_of(begin))
        {
            self.open.pop();
            self.put(carrier(end, self.now_ticks), &[]);
        }
        for &begin in &path[shared(&self.open)..] {
            self.open.push(begin);
            self.put(carrier(begin, self.now_ticks), &[]);
        }
    }

    fn add(&mut self, site: u32, sums: &CallSums) {
        let until = |from: u64, ticks: u64| from.saturating_add(ticks).min(self.sums.ticks.end);
        let start_ticks = until(self.now_ticks, sums.lead_ticks);
        self.now_ticks = until(start_ticks, sums.busy_ticks);
        match self.roles.of(site) {
            Role::Begin(_) => self.open.push(site),
            // One that does not end the innermost region is left to `move_to`.
            Role::End(_) if self.open.pop_if(|it| self.roles.closes(site, *it)).is_none() => return,
            _ => {}
        }
        let call =
            RawCall { count: sums.count, ..RawCall::single(site, start_ticks, self.now_ticks) };
        self.put(call, &sums.team_ticks);
    }

    fn put(&mut self, call: RawCall, team_ticks: &[u64]) {
        let (stretch, mut actions) = (&self.sums.ticks, Vec::new());
        let level = if self.sums.pause > 0 { Level::Paused } else { Level::Summed };
        if let Some(instances) = self.instances.take() {
            actions.push(stretch_action(stretch, call.start_ticks));
            actions.extend(instances.iter().map(|it| it.action(stretch.start)));
        }
        actions.extend(level.action());
        actions.extend(self.traffic.remove(&call.site).into_iter().flatten());
        actions.extend(team_ticks.iter().copied().map(RawAction::thread_work));
        (self.output)(&call, &actions);
    }
}
