//! One thread: what is open on it, and whether it works.

mod stack;

use rankle_trace::format::calls::RawAction;
use rankle_trace::spool::Blocks;
use rankle_trace::{SiteKind, Thread};

use super::assembler::Shared;
use super::problems::FileName;
use super::queue::{Item, OPEN, Queue};
use super::{Event, NameId, PlaceId, What, ticks};
use stack::Open;

const NO_BEGIN: &str = "Calls or regions end that never began, and add no time";
const REGION_NO_END: &str = "Regions begin that never end, and end with their thread";
const BACKWARDS: &str = "Spans end before they start, and add no time";

pub(super) struct Lane {
    pub thread: Thread,
    pub file: FileName,
    is_main: bool,
    stack: Vec<Open>,
    calls_open: usize,
    queue: Queue,
    /// Its state and that state's end, if the track has states.
    state: Option<(Option<NameId>, u64)>,
    /// `None` before its first event.
    now_ticks: Option<u64>,
    /// Why it does not work, and since when that has not been queued.
    idle: Option<(NameId, u64)>,
    idle_ns: u64,
    /// In a parallel region: when it began, and its own idle time and the others' work by then.
    parallel: Option<(u64, u64, Vec<u64>)>,
}

impl Lane {
    pub fn new(thread: Thread, file: FileName, is_main: bool, has_states: bool) -> Self {
        Self {
            thread,
            file,
            is_main,
            stack: Vec::new(),
            calls_open: 0,
            queue: Queue::default(),
            state: has_states.then_some((None, 0)),
            now_ticks: None,
            idle: None,
            idle_ns: 0,
            parallel: None,
        }
    }

    /// Whether idle time needs calls, since nothing else would tell it.
    pub fn tells_gaps(&self) -> bool {
        self.state.is_some() || self.is_main && self.thread.works_only_in_regions
    }

    pub fn is_in_parallel(&self) -> bool {
        self.parallel.is_some()
    }

    /// Moves on to that time. `team` are the other lanes, if this is the main one.
    #[inline(always)]
    pub fn advance(&mut self, to_ticks: u64, team: &mut [Lane], shared: &mut Shared) {
        let has_span_end = self.stack.last().is_some_and(|top| top.soonest_ticks <= to_ticks);
        if has_span_end || self.now_ticks.is_none() || self.state.is_some_and(|it| it.1 < to_ticks)
        {
            self.pass_ends(to_ticks, team, shared);
        }
        self.pass(to_ticks);
    }

    /// Ends the spans and the states that end by then.
    fn pass_ends(&mut self, to_ticks: u64, team: &mut [Lane], shared: &mut Shared) {
        if self.now_ticks.is_none() {
            self.now_ticks = Some(to_ticks);
            self.settle();
        }
        loop {
            let span_end = self.stack.last().map_or(OPEN, |top| top.soonest_ticks);
            let state_end =
                self.state.map_or(OPEN, |it| if it.1 > self.now() { it.1 } else { OPEN });
            if span_end > to_ticks && state_end >= to_ticks {
                break;
            }
            self.pass(span_end.min(state_end));
            if let Some(at) = self.stack.iter().rposition(|open| open.end_ticks <= self.now()) {
                self.close(at, team, shared);
            }
            self.settle();
        }
    }

    fn now(&self) -> u64 {
        self.now_ticks.unwrap_or(0)
    }

    #[inline]
    fn pass(&mut self, to_ticks: u64) {
        let elapsed_ns = to_ticks.saturating_sub(self.now());
        if elapsed_ns == 0 {
            return;
        }
        if self.state.is_some_and(|(_, end_ticks)| end_ticks == self.now()) {
            self.state = Some((None, 0));
            self.settle();
        }
        match (self.calls_open, self.idle) {
            (0, None) => self.thread.work_ns += elapsed_ns,
            (0, Some(_)) => self.idle_ns += elapsed_ns,
            _ => {}
        }
        self.now_ticks = Some(to_ticks);
    }

    /// Works out whether it is idle from now on.
    #[inline]
    fn settle(&mut self) {
        let waiting = self.stack.last().filter(|top| top.waits);
        let idle = match (waiting, self.state) {
            _ if self.calls_open > 0 => None,
            (Some(top), _) => Some(top.name),
            (_, Some((idle, end_ticks))) if end_ticks >= self.now().max(1) => idle,
            (_, Some(_)) => Some(NameId::GAP),
            _ => {
                (self.thread.works_only_in_regions && self.stack.is_empty()).then_some(NameId::GAP)
            }
        };
        if idle != self.idle.map(|(name, _)| name) {
            self.queue_idle();
            self.idle = idle.map(|name| (name, self.now()));
        }
    }

    /// In a parallel region the main thread's waits are the team's loss, and not the rank's. So
    /// there one takes no time, and only says at its end how long it was.
    #[inline]
    fn queue_idle(&mut self) {
        let (now_ticks, tells_gaps) = (self.now(), self.tells_gaps());
        let Some((name, since_ticks)) = &mut self.idle else { return };
        let since_ticks = std::mem::replace(since_ticks, now_ticks);
        if since_ticks == now_ticks || *name == NameId::GAP && !tells_gaps {
            return;
        }
        let start_ticks = if self.parallel.is_some() { now_ticks } else { since_ticks };
        let item = self.queue.push((*name, SiteKind::Idle, PlaceId::NONE), start_ticks, now_ticks);
        if let Some(item) = self.queue.get(item).filter(|_| self.parallel.is_some()) {
            item.actions.push(RawAction::thread_work(now_ticks - since_ticks));
        }
    }

    #[inline]
    fn queue_now(&mut self, name: NameId, kind: SiteKind, place: PlaceId, end_ticks: u64) -> u64 {
        self.queue_idle();
        self.queue.push((name, kind, place), self.now(), end_ticks)
    }

    /// Takes an event at the time that it has advanced to.
    #[inline]
    pub fn apply(
        &mut self,
        Event { what, position }: Event,
        team: &mut [Lane],
        shared: &mut Shared,
    ) {
        match what {
            What::Alive | What::Change { .. } => {}
            What::Enter(name, place) => self.open((name, place), (0, OPEN, position), team, shared),
            What::Span { name, place, end_ns } => {
                if ticks(end_ns) < self.now() {
                    shared.problems.note(BACKWARDS, &self.file, position);
                }
                let end_ticks = ticks(end_ns).max(self.now());
                self.open((name, place), (0, end_ticks, position), team, shared);
            }
            What::Leave(name) => {
                let is_it =
                    |it: &Open| it.end_ticks == OPEN && name.is_none_or(|name| name == it.name);
                let found = self.stack.iter().rposition(is_it);
                match found {
                    Some(at) => self.leave(at, position, team, shared),
                    None => shared.problems.note(NO_BEGIN, &self.file, position),
                }
            }
            What::LeaveAll => {
                while let Some(at) = self.stack.iter().rposition(|it| it.end_ticks == OPEN) {
                    self.close(at, team, shared);
                }
            }
            What::Set { slot, .. } | What::Unset { slot, .. } => {
                match (self.stack.iter().rposition(|it| it.slot == slot), what) {
                    (Some(at), _) => self.close(at, team, shared),
                    (None, What::Unset { is_call: true, .. }) => {
                        shared.problems.note(NO_BEGIN, &self.file, position);
                    }
                    _ => {}
                }
                if let What::Set { name, place, .. } = what {
                    self.open((name, place), (slot, OPEN, position), team, shared);
                }
            }
            What::State { idle, end_ns } => self.state = Some((idle, ticks(end_ns))),
            What::Place(place) => self.set_place(place),
            What::Count(count) => {
                self.innermost_call().into_iter().for_each(|it| it.count = count.max(1))
            }
            What::Copied(bytes) => {
                self.stack.last_mut().into_iter().for_each(|open| open.copied_bytes = Some(bytes))
            }
            What::Act(act) => {
                let action = shared.translate(act);
                match self.innermost_call() {
                    Some(call) => call.actions.push(action),
                    None => {
                        let item = self.queue_now(
                            NameId::MESSAGE,
                            SiteKind::Message,
                            PlaceId::NONE,
                            self.now(),
                        );
                        self.queue.get(item).into_iter().for_each(|it| it.actions.push(action));
                    }
                }
            }
            What::ActAtTime(act) => {
                self.queue_idle();
                self.queue.place(shared.translate(act), self.now(), shared);
            }
        }
        self.settle();
        if let Some(item) = self.queue.overdue() {
            self.give_up(item, shared);
        }
        let may_grow = shared.has_acts_at_time || self.calls_open > 0;
        let before_ticks = self.now() + u64::from(!may_grow);
        if self.queue.is_due(before_ticks) {
            self.queue.release(before_ticks, shared);
        }
    }

    #[inline]
    fn innermost_call(&mut self) -> Option<&mut Item> {
        self.queue.get(self.stack.iter().rev().find(|open| open.is_call())?.item)
    }

    fn set_place(&mut self, place: PlaceId) {
        let is_it = |open: &&Open| open.is_call() || open.kind == SiteKind::ParallelBegin;
        let Some(open) = self.stack.iter().rev().find(is_it) else { return };
        match self.queue.get(open.item) {
            Some(item) if open.is_call() => item.key.2 = place,
            Some(item) if item.end_ticks == OPEN => {
                (item.key.2, item.end_ticks) = (place, item.start_ticks)
            }
            _ => {}
        }
    }

    /// Closes what is open at `last_ticks`.
    pub fn end(&mut self, last_ticks: u64, team: &mut [Lane], shared: &mut Shared) {
        self.advance(last_ticks, team, shared);
        while let Some(&open) = self.stack.last() {
            let is_last = self.queue.get(open.item.wrapping_add(1)).is_none();
            match self.queue.get(open.item).filter(|_| open.is_call()).map(|it| it.start_ticks) {
                Some(start_ticks) => {
                    self.give_up(open.item, shared);
                    // What follows is not known to be MPI's, and it is no work either.
                    self.idle = is_last.then_some((NameId::GAP, start_ticks)).or(self.idle);
                    self.state = self.state.or(is_last.then_some((None, 0)));
                }
                None => {
                    if open.slot == 0 {
                        shared.problems.note(REGION_NO_END, &self.file, open.position);
                    }
                    self.close(self.stack.len() - 1, team, shared);
                }
            }
        }
        self.queue_idle();
    }

    pub fn finish(self, shared: &mut Shared) -> (Thread, Blocks) {
        (self.thread, self.queue.finish(shared))
    }
}
