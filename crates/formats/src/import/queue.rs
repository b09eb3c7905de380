//! One thread's calls and marks, held in the order of their starts until nothing more can join them.

use rankle_trace::format::calls::{NO_PEER, RawAction, RawCall};
use rankle_trace::spool::{Blocks, CallSpooler};
use rankle_trace::{ActionKind, SiteKind};

use super::assembler::Shared;
use super::names::SiteKey;
use super::{Comm, NameId, PlaceId};

/// A call that stays open over so many later ones has lost its end.
const MAX_HELD: usize = 4096;
/// The end of an item that has none yet.
pub(super) const OPEN: u64 = u64::MAX;

#[derive(Default)]
pub(super) struct Item {
    pub key: SiteKey,
    pub start_ticks: u64,
    pub end_ticks: u64,
    pub count: u64,
    pub actions: Vec<RawAction>,
}

#[derive(Default)]
pub(super) struct Queue {
    /// Those from `held` on only lend their memory.
    items: Vec<Item>,
    held: usize,
    /// The number of the first. Items count from 0 over the whole thread.
    first: u64,
    /// Time before this lies in a call already, and is not counted again for one within it.
    covered_ticks: u64,
    spooler: CallSpooler,
}

impl Queue {
    /// Gives the item's number.
    #[inline]
    pub fn push(&mut self, key: SiteKey, start_ticks: u64, end_ticks: u64) -> u64 {
        if self.held == self.items.len() {
            self.items.push(Item::default());
        }
        let item = &mut self.items[self.held];
        (item.key, item.start_ticks, item.end_ticks, item.count) = (key, start_ticks, end_ticks, 1);
        item.actions.clear();
        self.held += 1;
        self.first + self.held as u64 - 1
    }

    /// `None` once it has been spooled.
    #[inline]
    pub fn get(&mut self, number: u64) -> Option<&mut Item> {
        self.items[..self.held].get_mut(number.wrapping_sub(self.first) as usize)
    }

    /// The number of the first item, if it is holding up too many.
    #[inline]
    pub fn overdue(&self) -> Option<u64> {
        (self.held > MAX_HELD).then_some(self.first)
    }

    /// Whether [`Self::release`] would do anything.
    #[inline]
    pub fn is_due(&self, before_ticks: u64) -> bool {
        self.held > 0 && (self.items[0].end_ticks < before_ticks || self.held > MAX_HELD)
    }

    /// Spools the leading items that end before that time, and those that no longer fit.
    #[inline]
    pub fn release(&mut self, before_ticks: u64, shared: &mut Shared) {
        let forced = if self.held > MAX_HELD { MAX_HELD / 2 } else { 0 };
        let mut done = 0;
        while let Some(item) = self.items[..self.held].get_mut(done)
            && (item.end_ticks < before_ticks || done < forced && item.end_ticks != OPEN)
        {
            if item.key.1 == SiteKind::Mpi {
                assume_partners(item, shared);
                shared.facts.observe(item, shared.names.ability(item.key.0));
            } else if !item.actions.is_empty()
                || matches!(item.key.1, SiteKind::Idle | SiteKind::ParallelBegin)
            {
                shared.facts.observe_other(item);
            }
            let mut call = RawCall::single(shared.site(item.key), item.start_ticks, item.end_ticks);
            call.busy_ticks =
                call.end_ticks.saturating_sub(call.start_ticks.max(self.covered_ticks));
            (call.count, self.covered_ticks) = (item.count, self.covered_ticks.max(call.end_ticks));
            self.spooler.push(shared.spool, &call, &item.actions);
            done += 1;
        }
        if 0 < done && done < self.held {
            self.items[..self.held].rotate_left(done);
        }
        (self.held, self.first) = (self.held - done, self.first + done as u64);
    }

    /// Gives an action to the call that fits it best among those that touch this time. Calls often
    /// share a time, since one ends as the next begins, or a simulator gives them no length.
    pub fn place(&mut self, mut action: RawAction, now_ticks: u64, shared: &mut Shared) {
        let is_start = matches!(action.kind, ActionKind::Send | ActionKind::PostReceive);
        let fit = |item: &Item| {
            let can = shared.names.ability(item.key.0);
            let is_able = match action.kind {
                ActionKind::Send => can.sends,
                ActionKind::PostReceive => can.posts,
                ActionKind::Receive => can.receives,
                _ => can.completes || item.actions.iter().any(|it| it.request == action.request),
            };
            let has_room = can.many || item.actions.iter().all(|it| it.kind != action.kind);
            let is_at_edge = now_ticks == if is_start { item.start_ticks } else { item.end_ticks };
            (is_able, has_room, is_at_edge)
        };
        let calls = self.items[..self.held].iter_mut();
        let calls = calls.filter(|item| item.key.1 == SiteKind::Mpi && item.end_ticks >= now_ticks);
        let best =
            calls.map(|item| (fit(item), item)).min_by_key(|(fit, _)| std::cmp::Reverse(*fit));
        let is_aside = matches!(action.kind, ActionKind::PostReceive | ActionKind::Complete);
        let item = match best {
            Some(((is_able, ..), item)) if is_able || !is_aside => item,
            _ if is_aside => return,
            _ => {
                self.push(
                    (NameId::MESSAGE, SiteKind::Message, PlaceId::NONE),
                    now_ticks,
                    now_ticks,
                );
                &mut self.items[self.held - 1]
            }
        };
        // A request that starts and ends in one call is none.
        let has_request = action.request != 0;
        let start = item.actions.iter().rposition(|it| has_request && it.request == action.request);
        match (action.kind, start) {
            (ActionKind::Complete, Some(start)) => return item.actions[start].request = 0,
            (ActionKind::Complete, None) => {
                action = RawAction { request: action.request, ..RawAction::new(action.kind) };
            }
            (ActionKind::PostReceive, _) => drop(shared.posted.insert(action.request)),
            (ActionKind::Receive, _) if has_request => {
                let was_posted = shared.posted.remove(&action.request);
                action.request *= u64::from(was_posted && start.is_none());
                start.map(|start| item.actions.remove(start));
            }
            _ => {}
        }
        item.actions.push(action);
    }

    pub fn finish(mut self, shared: &mut Shared) -> Blocks {
        self.release(OPEN, shared);
        self.spooler.finish(shared.spool)
    }
}

#[inline]
fn assume_partners(item: &mut Item, shared: &mut Shared) {
    let can = shared.names.ability(item.key.0);
    if can.is_collective && !can.starts {
        let known = item.actions.iter().position(|it| it.kind == ActionKind::Collective);
        let at = known.unwrap_or_else(|| {
            shared.facts.lacks_collective_sizes = true;
            item.actions
                .push(RawAction { peer: NO_PEER, ..RawAction::new(ActionKind::Collective) });
            item.actions.len() - 1
        });
        if item.actions[at].comm == 0 {
            item.actions[at].comm = Comm::ASSUMED.0;
        }
    }
}
