//! The actions that only scaled traces have, in the fields of a [`RawAction`].

use std::ops::Range;

use crate::format::calls::{NO_PEER, NO_TAG, RawAction, RawCall};
use crate::{Action, ActionKind, Detail, Summed};

/// Messages are counted by their tag's remainder, so that changing tags need no more room.
const TAG_CLASSES: i32 = 31;

/// A [`Detail`] as it is stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Level {
    #[default]
    Full = 0,
    Sampled = 1,
    Unpaired = 2,
    Summed = 3,
    /// Summed while recording was paused. Readers use it only to number messages.
    Paused = 4,
}

impl Level {
    pub fn action(self) -> Option<RawAction> {
        let action = RawAction { bytes: self as u64, ..RawAction::new(ActionKind::Detail) };
        (self != Self::Full).then_some(action)
    }

    pub fn of(actions: &[RawAction]) -> Self {
        let stored = actions.iter().find(|it| it.kind == ActionKind::Detail);
        stored.map_or(Self::Full, |it| Self::from_code(it.bytes))
    }

    fn from_code(code: u64) -> Self {
        let known = [Self::Sampled, Self::Summed, Self::Paused];
        known.into_iter().find(|it| *it as u64 == code).unwrap_or(Self::Unpaired)
    }

    pub fn is_summed(self) -> bool {
        matches!(self, Self::Summed | Self::Paused)
    }
}

/// `stretch` is the last that was named.
pub(crate) fn detail_of(action: &Action, stretch: &Range<u64>) -> Detail {
    match Level::from_code(action.bytes) {
        Level::Sampled => Detail::Sampled,
        Level::Summed => Detail::Summed { start_ns: stretch.start, end_ns: stretch.end },
        _ => Detail::Unpaired,
    }
}

/// Names the stretch of a summed call that starts at `start_ticks`, and of those after it.
pub(super) fn stretch_action(stretch: &Range<u64>, start_ticks: u64) -> RawAction {
    RawAction {
        bytes: start_ticks.saturating_sub(stretch.start),
        request: stretch.end.saturating_sub(stretch.start),
        ..RawAction::new(ActionKind::Stretch)
    }
}

pub(crate) fn stretch_of((bytes, request): (u64, u64), start_ticks: u64) -> Range<u64> {
    let start_ticks = start_ticks.saturating_sub(bytes);
    start_ticks..start_ticks.saturating_add(request)
}

/// Says where the next action's request was posted.
pub(super) fn origin_action(site: u32) -> RawAction {
    RawAction { bytes: site.into(), ..RawAction::new(ActionKind::Origin) }
}

/// What a message adds to the checksum of its class's tags. It is 0 for the class's least tag.
#[inline]
pub(super) fn tag_check(action: &RawAction) -> u32 {
    let is_message = matches!(action.kind, ActionKind::Send | ActionKind::Receive);
    let mixed = ((action.tag.max(0) / TAG_CLASSES) as u32).wrapping_mul(0x9e37_79b9);
    if is_message { mixed ^ mixed >> 15 } else { 0 }
}

pub(super) fn tags_action(check: u32) -> Option<RawAction> {
    (check != 0).then_some(RawAction { bytes: check.into(), ..RawAction::new(ActionKind::Tags) })
}

/// What actions must share to be summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Traffic {
    pub kind: ActionKind,
    pub comm: u32,
    pub peer: i32,
    pub tag_class: u8,
}

impl Traffic {
    /// `None` for an action that moves nothing.
    #[inline]
    pub fn of(action: &RawAction) -> Option<Self> {
        let RawAction { kind, comm, peer, tag, .. } = *action;
        let (comm, peer, tag) = match kind {
            ActionKind::Send | ActionKind::Receive => (comm, peer, tag),
            ActionKind::Collective => (comm, NO_PEER, NO_TAG),
            ActionKind::OneSided | ActionKind::Read | ActionKind::Write => (0, NO_PEER, NO_TAG),
            _ => return None,
        };
        Some(Self { kind, comm, peer, tag_class: (tag.max(0) % TAG_CLASSES) as u8 })
    }

    pub fn has_partners(self) -> bool {
        matches!(self.kind, ActionKind::Send | ActionKind::Receive | ActionKind::Collective)
    }

    pub fn action(self, count: u64, bytes: u64) -> RawAction {
        let Self { kind, comm, peer, tag_class } = self;
        let tag = i32::from(tag_class) << 5 | kind as i32;
        RawAction { kind: ActionKind::Summed, comm, peer, tag, bytes, request: count }
    }

    /// Reads what [`Self::action`] made.
    pub fn of_summed(action: &RawAction) -> Option<Self> {
        let (kind, tag_class) = (kind_in(action.tag)?, (action.tag >> 5) as u8);
        Some(Self { kind, comm: action.comm, peer: action.peer, tag_class })
    }
}

fn kind_in(tag: i32) -> Option<ActionKind> {
    ActionKind::from_code(tag as u8 & 0x1f)
}

/// The size that an action adds to a sum.
#[inline]
pub(super) fn known_bytes(action: &RawAction) -> u64 {
    if action.bytes == Action::UNKNOWN_BYTES { 0 } else { action.bytes }
}

pub(crate) fn summed_of(action: &Action, count: u64) -> Option<Summed> {
    let (kind, tag) = (kind_in(action.tag?)?, action.tag.map(|tag| tag >> 5));
    Some(Summed { action: Action { kind, tag, ..*action }, count })
}

/// An [`Instance`](super::Instance) in its process's own terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawInstance {
    pub from: u32,
    pub to: u32,
    pub start_ticks: u64,
    pub end_ticks: u64,
}

impl RawInstance {
    /// For the first call of the stretch that it lies in.
    pub(super) fn action(self, stretch_start_ticks: u64) -> RawAction {
        RawAction {
            comm: self.from,
            peer: self.to as i32,
            bytes: self.start_ticks - stretch_start_ticks,
            request: self.end_ticks - self.start_ticks,
            ..RawAction::new(ActionKind::Instance)
        }
    }

    pub(super) fn of(action: &RawAction, stretch_start_ticks: u64) -> Self {
        let start_ticks = stretch_start_ticks.saturating_add(action.bytes);
        let end_ticks = start_ticks.saturating_add(action.request);
        Self { from: action.comm, to: action.peer as u32, start_ticks, end_ticks }
    }
}

/// A call that only carries sums for its site.
pub(super) fn carrier(site: u32, ticks: u64) -> RawCall {
    RawCall { count: 0, ..RawCall::single(site, ticks, ticks) }
}
