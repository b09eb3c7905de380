//! A thread's past, as stretches of kept calls with sums between them.

use std::ops::Range;

use super::stored::{Level, origin_action};
use super::sums::Sums;
use super::windows::Cover;
use crate::format::calls::{RawAction, RawCall};

/// A call, with all that summing it needs.
#[derive(Clone)]
pub(super) struct Noted {
    pub call: RawCall,
    /// From the end of all calls before, to that of all up to this one.
    pub ticks: Range<u64>,
    pub lead_ticks: u64,
    /// Before it, and after.
    pub contexts: (u32, u32),
    pub pause: u32,
    pub actions: u32,
    pub landmark: Option<u32>,
}

#[derive(Clone, Copy)]
pub(super) struct NotedAction {
    pub raw: RawAction,
    /// The call that its data counts for: its site, and its number.
    pub site: u32,
    pub index: u64,
}

/// Calls in a row.
#[derive(Default)]
pub(super) struct Calls {
    pub first: u64,
    pub calls: Vec<Noted>,
    pub actions: Vec<NotedAction>,
}

impl Calls {
    pub fn end(&self) -> u64 {
        self.first + self.calls.len() as u64
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &Noted, &[NotedAction])> {
        let mut rest = &self.actions[..];
        (self.first..).zip(&self.calls).map(move |(index, noted)| {
            let actions;
            (actions, rest) = rest.split_at(noted.actions as usize);
            (index, noted, actions)
        })
    }
}

pub(super) enum Piece {
    Kept(Calls),
    Summed(Box<Sums>),
}

/// Adds calls to the pieces. Gives the number of their actions.
pub(super) fn sweep<'a>(
    calls: impl Iterator<Item = (u64, &'a Noted, &'a [NotedAction])>,
    kept: &mut Cover,
    pieces: &mut Vec<Piece>,
) -> usize {
    let mut all_actions = 0;
    for (index, noted, actions) in calls {
        all_actions += actions.len();
        let is_within_others = noted.call.start_ticks < noted.ticks.start;
        let is_kept = match pieces.last() {
            Some(last) if is_within_others => matches!(last, Piece::Kept(_)),
            _ => noted.pause == 0 && kept.holds(index),
        };
        match pieces.last_mut() {
            Some(Piece::Summed(sums)) if !is_kept && sums.pause == noted.pause => {
                sums.add(noted, actions);
            }
            Some(Piece::Kept(calls)) if is_kept => {
                calls.calls.push(noted.clone());
                calls.actions.extend(actions);
            }
            _ => pieces.push(new_piece(index, noted, actions, is_kept)),
        }
    }
    all_actions
}

#[cold]
fn new_piece(first: u64, noted: &Noted, actions: &[NotedAction], is_kept: bool) -> Piece {
    if is_kept {
        return Piece::Kept(Calls { first, calls: vec![noted.clone()], actions: actions.into() });
    }
    let mut sums = Box::new(Sums::starting_with(noted));
    sums.add(noted, actions);
    Piece::Summed(sums)
}

pub(super) fn write_kept(
    calls: &Calls,
    [sampled, unusual]: &mut [Cover; 2],
    output: &mut impl FnMut(&RawCall, &[RawAction]),
) {
    let (mut raw_actions, mut is_sampled) = (Vec::new(), false);
    for (index, noted, actions) in calls.iter() {
        // A wait belongs with the calls before it.
        is_sampled = (sampled.holds(index) || (is_sampled && noted.landmark.is_none()))
            && !unusual.holds(index);
        raw_actions.clear();
        for action in actions {
            raw_actions.extend((action.index < calls.first).then(|| origin_action(action.site)));
            raw_actions.push(action.raw);
        }
        raw_actions.extend(Level::Sampled.action().filter(|_| is_sampled));
        output(&noted.call, &raw_actions);
    }
}
