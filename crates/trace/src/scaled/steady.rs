//! The quick way through iterations that only repeat the one before. It compares and adds, and
//! stops an iteration short of anything that could be worth keeping.

use super::periods::ORDER_SITES;
use super::pieces::{Noted, NotedAction};
use super::stored::known_bytes;
use crate::ActionKind;
use crate::format::calls::{Decoder, RawAction, Stencil};

/// Longer iterations go the slow way, and so do those in which so many shorter ones might end.
const MAX_CALLS: usize = 256;
const MAX_TRIES: usize = 8;

/// The iteration that is expected again.
pub(super) struct Template<'a> {
    pub calls: &'a [Noted],
    pub actions: &'a [NotedAction],
    /// By how much the numbers of requests rise in each.
    pub requests: u64,
    pub usual_ticks: u64,
}

/// How far it may go.
pub(super) struct Limits {
    pub iterations: u64,
    pub until_ticks: u64,
    /// Of one iteration.
    pub most_ticks: u64,
}

/// The iterations that it has passed.
pub(super) struct Repeats {
    pub count: u64,
    pub end_ticks: u64,
    /// By call: the computation before it, and the time in it.
    pub times_ticks: Vec<[u64; 2]>,
    /// By action.
    pub bytes: Vec<u64>,
}

/// Whether the two go into the same sum, and have the same effect on later calls.
#[inline(always)]
fn is_alike(action: &RawAction, request: u64, model: &RawAction, more_requests: u64) -> bool {
    let expected = if model.request == 0 { 0 } else { model.request.wrapping_add(more_requests) };
    (action.kind, action.tag, action.peer, action.comm)
        == (model.kind, model.tag, model.peer, model.comm)
        && request == expected
        && (action.bytes == model.bytes
            || action.bytes.leading_zeros() == model.bytes.leading_zeros())
}

impl<'a> Template<'a> {
    /// The shortest iteration at the end of these calls, the last of which is number `end - 1`.
    pub fn find(calls: &'a [Noted], actions: &'a [NotedAction], end: u64) -> Option<Self> {
        let (last, before) = calls.split_last()?;
        let earlier =
            (1..=MAX_CALLS).zip(before.iter().rev()).filter(|it| it.1.call.site == last.call.site);
        earlier.take(MAX_TRIES).find_map(|(period, _)| {
            Self::of(calls, actions, period).filter(|it| it.ends_its_requests(end))
        })
    }

    /// The last `period` of these calls, if those before them repeat it as far back as an order goes.
    fn of(calls: &'a [Noted], actions: &'a [NotedAction], period: usize) -> Option<Self> {
        let (before, own) = calls.split_at(calls.len() - period);
        let shape = |it: &Noted| {
            (it.call.site, it.landmark, it.actions, it.contexts, it.call.count, it.pause)
        };
        let repeated =
            before.iter().rev().zip(calls.iter().rev()).take_while(|(a, b)| shape(a) == shape(b));
        let (mut repeated_calls, mut landmarks) = (0, 0);
        for (earlier, _) in repeated {
            (repeated_calls, landmarks) =
                (repeated_calls + 1, landmarks + usize::from(earlier.landmark.is_some()));
            if repeated_calls >= period && landmarks >= ORDER_SITES {
                break;
            }
        }
        let is_plain = |it: &Noted| it.call.count == 1 && it.pause == 0;
        (repeated_calls >= period && landmarks >= ORDER_SITES && own.iter().all(is_plain))
            .then_some(())?;

        let own_actions = own.iter().map(|it| it.actions as usize).sum::<usize>();
        let (earlier, actions) = actions[actions.len() - 2 * own_actions..].split_at(own_actions);
        let mut pairs = earlier.iter().zip(actions);
        let with_request = pairs.clone().find(|it| it.0.raw.request != 0);
        let requests = with_request.map_or(0, |(a, b)| b.raw.request.wrapping_sub(a.raw.request));
        let repeats = pairs
            .all(|(a, b)| is_alike(&b.raw, b.raw.request, &a.raw, requests) && a.site == b.site);
        let ends_ticks = [2 * period, period].map(|back| calls[calls.len() - back].ticks.start);
        let usual_ticks =
            (ends_ticks[1] - ends_ticks[0]).min(own[period - 1].ticks.end - ends_ticks[1]);
        repeats.then_some(Self { calls: own, actions, requests, usual_ticks })
    }

    /// Whether it ends as many receives as it posts, none from before the iteration before, and has
    /// no other use for a request's number.
    fn ends_its_requests(&self, end: u64) -> bool {
        let count = |kind| {
            self.actions.iter().filter(|it| it.raw.kind == kind && it.raw.request != 0).count()
        };
        let others =
            [ActionKind::ThreadWork, ActionKind::Cancel, ActionKind::Read, ActionKind::Write];
        count(ActionKind::PostReceive) == count(ActionKind::Receive)
            && others.into_iter().all(|kind| count(kind) == 0)
            && self.actions.iter().all(|it| it.index + 2 * self.calls.len() as u64 >= end)
    }

    /// Its landmarks, each with its number of visits.
    pub fn landmarks(&self) -> Vec<(usize, u64)> {
        let mut all = Vec::from_iter(self.calls.iter().filter_map(|it| it.landmark));
        all.sort_unstable();
        all.chunk_by(PartialEq::eq).map(|same| (same[0] as usize, same.len() as u64)).collect()
    }

    /// Reads on, and leaves the decoder after the last iteration that it counts.
    pub fn follow(&self, decoder: &mut Decoder, from_ticks: u64, limits: &Limits) -> Repeats {
        let new = || Repeats {
            count: 0,
            end_ticks: from_ticks,
            times_ticks: vec![[0; 2]; self.calls.len()],
            bytes: vec![0; self.actions.len()],
        };
        // An iteration counts only once the next has been found alike too.
        let (mut sums, mut held, mut next) = (new(), new(), new());
        let (mut counted_place, mut stencil) = (decoder.place(), None::<Stencil>);
        for passed in 0..=limits.iterations {
            let place = decoder.place();
            let end_ticks =
                stencil.as_ref().and_then(|it| decoder.read_alike(it, &mut next.times_ticks));
            next.end_ticks = end_ticks.unwrap_or(held.end_ticks);
            if end_ticks.is_none() {
                if !self.read(decoder, self.requests.wrapping_mul(passed + 1), &mut next) {
                    break;
                }
                stencil = decoder.stencil_since(place).filter(|it| it.requests == self.requests);
            }
            if next.end_ticks >= limits.until_ticks
                || next.end_ticks - held.end_ticks > limits.most_ticks
            {
                break;
            }
            (counted_place, sums.count, sums.end_ticks) = (place, passed, held.end_ticks);
            held.end_ticks = next.end_ticks;
            let times =
                held.times_ticks.as_flattened_mut().iter_mut().zip(next.times_ticks.as_flattened());
            for (sum, (held, &next)) in sums.times_ticks.as_flattened_mut().iter_mut().zip(times) {
                *sum += std::mem::replace(held, next);
            }
            for (sum, (held, &next)) in
                sums.bytes.iter_mut().zip(held.bytes.iter_mut().zip(&next.bytes))
            {
                *sum = sum.saturating_add(std::mem::replace(held, next));
            }
        }
        decoder.go_back_to(counted_place);
        sums
    }

    /// Reads one iteration after `into.end_ticks`, and says whether it is alike.
    #[inline(always)]
    fn read(&self, decoder: &mut Decoder, more_requests: u64, into: &mut Repeats) -> bool {
        let (mut read, mut expected, mut are_alike) = (0, 0, true);
        for (model, times_ticks) in self.calls.iter().zip(&mut into.times_ticks) {
            let call = decoder.next_as(
                |site, action| (site, action),
                #[inline(always)]
                |action, request| {
                    match self.actions.get(read).zip(into.bytes.get_mut(read)) {
                        Some((model, bytes)) => {
                            are_alike &= is_alike(action, request, &model.raw, more_requests);
                            *bytes = known_bytes(action);
                        }
                        None => are_alike = false,
                    }
                    read += 1;
                },
            );
            let Ok(Some(call)) = call else { return false };
            expected += model.actions as usize;
            let is_plain = call.count == 1 && call.busy_ticks == call.end_ticks - call.start_ticks;
            if !(are_alike
                && is_plain
                && read == expected
                && call.site == model.call.site
                && call.start_ticks >= into.end_ticks)
            {
                return false;
            }
            *times_ticks = [call.start_ticks - into.end_ticks, call.busy_ticks];
            into.end_ticks = call.end_ticks;
        }
        true
    }
}
