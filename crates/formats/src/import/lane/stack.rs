//! The calls and regions that are open on a thread, and their ends in whatever order.

use rankle_trace::format::calls::RawAction;
use rankle_trace::{ActionKind, SiteKind};

use super::Lane;
use crate::import::assembler::Shared;
use crate::import::queue::OPEN;
use crate::import::{NameId, PlaceId};
use crate::limits::MAX_DEPTH;

const CROSSED: &str = "Regions end before others that began within them";
const CALL_NO_END: &str = "Calls begin that never end, and add no time";

#[derive(Clone, Copy)]
pub(super) struct Open {
    pub name: NameId,
    /// A parallel region that is not the main thread's outermost is a plain one.
    pub kind: SiteKind,
    pub waits: bool,
    pub slot: u32,
    pub end_ticks: u64,
    /// The earliest end among it and those around it.
    pub soonest_ticks: u64,
    pub item: u64,
    pub position: u64,
    pub copied_bytes: Option<u64>,
}

impl Open {
    pub fn is_call(&self) -> bool {
        matches!(self.kind, SiteKind::Mpi | SiteKind::FileIo | SiteKind::Message)
    }
}

impl Lane {
    #[inline]
    pub(super) fn open(
        &mut self,
        (name, place): (NameId, PlaceId),
        (slot, end_ticks, position): (u32, u64, u64),
        team: &mut [Lane],
        shared: &mut Shared,
    ) {
        if self.stack.len() == MAX_DEPTH {
            shared.too_deep_at.get_or_insert((self.file.clone(), position));
            return;
        }
        let (meaning, around) = (shared.names.get(name), self.stack.last().copied());
        let kind = match meaning.kind {
            SiteKind::ParallelBegin if !self.is_main || self.parallel.is_some() => {
                SiteKind::RegionBegin
            }
            kind => kind,
        };
        let soonest_ticks = around.map_or(OPEN, |it| it.soonest_ticks).min(end_ticks);
        let waits = meaning.waits;
        let mut open = Open {
            name,
            kind,
            waits,
            slot,
            end_ticks,
            soonest_ticks,
            item: OPEN,
            position,
            copied_bytes: None,
        };
        if open.is_call() {
            let lent = around.map_or(PlaceId::NONE, |it| shared.names.get(it.name).place_of_calls);
            open.item = self.queue_now(name, kind, place.or(lent), end_ticks);
            self.calls_open += 1;
        } else if kind != SiteKind::Idle {
            let place = place.or(meaning.place);
            let awaits_place = kind == SiteKind::ParallelBegin && place == PlaceId::NONE;
            open.item =
                self.queue_now(name, kind, place, if awaits_place { OPEN } else { self.now() });
        }
        if kind == SiteKind::ParallelBegin {
            self.parallel = Some((self.now(), self.idle_ns, self.team_work_ns(team, shared)));
        }
        self.stack.push(open);
    }

    fn team_work_ns(&self, team: &mut [Lane], shared: &mut Shared) -> Vec<u64> {
        let members = team.iter_mut().filter(|lane| lane.thread.in_teams);
        let work_ns = |lane: &mut Lane| {
            if lane.now_ticks.is_some() {
                lane.advance(self.now(), &mut [], shared);
            }
            lane.thread.work_ns
        };
        members.map(work_ns).collect()
    }

    /// A call that is still open within it has lost its end.
    #[inline]
    pub(super) fn leave(
        &mut self,
        at: usize,
        position: u64,
        team: &mut [Lane],
        shared: &mut Shared,
    ) {
        for inner in (at + 1..self.stack.len()).rev() {
            match self.stack[inner] {
                open if open.end_ticks != OPEN || open.slot != 0 => {}
                open if open.is_call() => self.give_up(open.item, shared),
                _ => shared.problems.note(CROSSED, &self.file, position),
            }
        }
        self.close(at, team, shared);
    }

    #[inline]
    fn remove(&mut self, at: usize) -> Open {
        let open = self.stack.remove(at);
        for inner in at..self.stack.len() {
            let around_ticks = inner.checked_sub(1).map_or(OPEN, |it| self.stack[it].soonest_ticks);
            self.stack[inner].soonest_ticks = around_ticks.min(self.stack[inner].end_ticks);
        }
        self.calls_open -= usize::from(open.is_call());
        open
    }

    #[inline]
    pub(super) fn close(&mut self, at: usize, team: &mut [Lane], shared: &mut Shared) {
        // Nearly always it is the innermost call, which is quicker without moving it.
        if at + 1 == self.stack.len() && self.stack[at].is_call() {
            let (item, now_ticks) = (self.stack[at].item, self.now());
            self.stack.truncate(at);
            self.calls_open -= 1;
            return self.queue.get(item).into_iter().for_each(|it| it.end_ticks = now_ticks);
        }
        let (open, now_ticks) = (self.remove(at), self.now());
        match open.kind {
            SiteKind::RegionBegin => {
                let end = self.queue_now(open.name, SiteKind::RegionEnd, PlaceId::NONE, now_ticks);
                if let Some((bytes, end)) =
                    open.copied_bytes.and_then(|it| Some((it, self.queue.get(end)?)))
                {
                    end.actions.push(RawAction { bytes, ..RawAction::new(ActionKind::Copy) });
                }
            }
            SiteKind::ParallelBegin => self.end_parallel(open, team, shared),
            _ if open.is_call() => {
                self.queue.get(open.item).into_iter().for_each(|it| it.end_ticks = now_ticks)
            }
            _ => {}
        }
    }

    fn end_parallel(&mut self, open: Open, team: &mut [Lane], shared: &mut Shared) {
        self.queue.get(open.item).into_iter().for_each(|begin| begin.end_ticks = begin.start_ticks);
        let item = self.queue_now(open.name, SiteKind::ParallelEnd, PlaceId::NONE, self.now());
        let Some((start_ticks, idle_ns, before_ns)) = self.parallel.take() else { return };
        let mut team_ns = vec![self.now() - start_ticks - (self.idle_ns - idle_ns)];
        team_ns.extend(
            self.team_work_ns(team, shared).iter().zip(before_ns).map(|(now, then)| now - then),
        );
        team_ns.truncate(team_ns.iter().rposition(|&work_ns| work_ns > 0).unwrap_or(0) + 1);
        let work = team_ns.into_iter().map(RawAction::thread_work);
        self.queue
            .get(item)
            .into_iter()
            .zip([work])
            .for_each(|(end, work)| end.actions.extend(work));
    }

    /// Ends an item where it began, if it is still open.
    #[cold]
    pub(super) fn give_up(&mut self, number: u64, shared: &mut Shared) {
        let Some(item) = self.queue.get(number).filter(|item| item.end_ticks == OPEN) else {
            return;
        };
        item.end_ticks = item.start_ticks;
        if let Some(at) = self.stack.iter().position(|open| open.item == number && open.is_call()) {
            let position = self.remove(at).position;
            shared.problems.note(CALL_NO_END, &self.file, position);
        }
    }
}
