//! Matches sends to receives as MPI does.
//!
//! Messages with the same communicator, sender, receiver and tag form a channel, and do not
//! overtake: its nth send belongs to its nth receive, in the order in which the receives were
//! *posted*. A receive with a wildcard joins a channel only when it completes, so until then it
//! holds back every later receive that it could turn out to precede.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::{
    Action, ActionKind, Call, CommId, Ending, Message, Peer, Process, Rank, ReceiveEnd, SendEnd,
    SiteId, Trace,
};

/// A send that cannot be sure of a receive waits for it during at least so many later sends.
const PATIENCE_SENDS: u64 = 1 << 15;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct ChannelKey {
    comm: CommId,
    from: Rank,
    to: Rank,
    tag: i32,
}

#[derive(Default)]
struct Channel<Note> {
    sends: VecDeque<SendEnd<Note>>,
    /// By posting order; `None` until complete.
    receives: VecDeque<(u64, Option<ReceiveEnd<Note>>)>,
    held_back: bool,
}

struct Posted<Note> {
    note: Note,
    order: u64,
    action: Action,
    site: SiteId,
    posted_ns: u64,
}

struct Wildcard {
    action: Action,
    holds_back: Vec<ChannelKey>,
}

#[derive(Default)]
struct Receiver<Note> {
    /// From when on the trace lacks some of its receives.
    deaf_from_ns: Option<u64>,
    posts: u64,
    by_request: FxHashMap<u64, Posted<Note>>,
    wildcards: BTreeMap<u64, Wildcard>,
}

/// A send, or its cancelling, on its way to the matcher of its receiver.
#[derive(Serialize, Deserialize)]
#[doc(hidden)]
pub struct Passed<Note> {
    key: ChannelKey,
    send: SendEnd<Note>,
    is_cancelled: bool,
}

impl<Note> Passed<Note> {
    /// The receiver.
    pub fn to(&self) -> Rank {
        self.key.to
    }
}

/// Pairs the ends of messages. It holds only those in flight.
///
/// A `Note` is what its user wants to know of a call again when the call's messages are settled.
pub struct Matcher<Note = ()> {
    channels: FxHashMap<ChannelKey, Channel<Note>>,
    receivers: Vec<Receiver<Note>>,
    sweep_at_channels: usize,
    /// The sends since it last gave any up, and when that was.
    patience: (u64, u64),
    /// The ranks whose receives it sees. Sends to others go to [`Self::passed`].
    #[doc(hidden)]
    pub own: Range<u32>,
    /// For [`Self::take_in`] of other matchers, in order.
    #[doc(hidden)]
    pub passed: Vec<Passed<Note>>,
}

fn incoming(to: Rank, action: &Action) -> Option<ChannelKey> {
    Some(ChannelKey { comm: action.comm?, from: action.peer.rank()?, to, tag: action.tag? })
}

fn outgoing(from: Rank, action: &Action) -> Option<ChannelKey> {
    Some(ChannelKey { comm: action.comm?, from, to: action.peer.rank()?, tag: action.tag? })
}

impl ChannelKey {
    fn message<Note>(
        self,
        send: Option<SendEnd<Note>>,
        receive: Option<ReceiveEnd<Note>>,
    ) -> Message<Note> {
        Message { from: Some(self.from), to: Some(self.to), tag: Some(self.tag), send, receive }
    }
}

impl Wildcard {
    fn covers(&self, key: &ChannelKey) -> bool {
        let Action { comm, peer, tag, .. } = self.action;
        comm == Some(key.comm)
            && (peer == Peer::Any || peer == Peer::Rank(key.from))
            && tag.is_none_or(|tag| tag == key.tag)
    }
}

impl<Note: Copy> Channel<Note> {
    /// Hands over every message whose two ends are now certain.
    fn drain(
        &mut self,
        key: ChannelKey,
        receiver: &mut Receiver<Note>,
        sink: &mut impl FnMut(Message<Note>),
    ) {
        while let (Some(&send), Some(&(order, receive @ Some(_))), false) =
            (self.sends.front(), self.receives.front(), self.held_back)
        {
            let mut earlier = receiver.wildcards.range_mut(..order).map(|(_, wildcard)| wildcard);
            if let Some(wildcard) = earlier.find(|wildcard| wildcard.covers(&key)) {
                wildcard.holds_back.push(key);
                self.held_back = true;
                return;
            }
            self.sends.pop_front();
            self.receives.pop_front();
            sink(key.message(Some(send), receive));
        }
    }

    fn place_of(&self, order: u64) -> Result<usize, usize> {
        match self.receives.back() {
            Some(last) if last.0 >= order => self.receives.binary_search_by_key(&order, |at| at.0),
            _ => Err(self.receives.len()),
        }
    }
}

impl Matcher {
    /// Takes a rank's next call. Messages that it settles go to `sink`.
    #[inline]
    pub fn observe(&mut self, rank: Rank, call: &Call, sink: &mut impl FnMut(Message)) {
        self.observe_noted(rank, call, (), sink);
    }
}

impl<Note: Copy + Default> Matcher<Note> {
    /// A matcher for a job of `ranks` processes.
    pub fn new(ranks: usize) -> Self {
        let receivers = (0..ranks).map(|_| Receiver::default()).collect();
        let (channels, sweep_at_channels, patience, passed) = Default::default();
        Self { channels, receivers, sweep_at_channels, patience, own: 0..ranks as u32, passed }
    }

    /// One that gives sends up where another tool's trace lacks their receives, or it would hold
    /// them all until the end.
    pub fn for_trace(trace: &Trace) -> Self {
        let mut matcher = Self::new(trace.processes().len());
        let imported = trace.processes().iter().filter(|_| trace.origin().is_some());
        for (receiver, process) in matcher.receivers.iter_mut().zip(imported) {
            receiver.deaf_from_ns = match process.as_ref().filter(|_| !trace.lacks().arrivals) {
                Some(Process { ending: Ending::Finished, .. }) => None,
                process => Some(process.map_or(0, |it| it.last_ns)),
            };
        }
        matcher
    }

    #[cold]
    fn give_up(&mut self, now_ns: u64, sink: &mut impl FnMut(Message<Note>)) {
        let (_, before_ns) = std::mem::replace(&mut self.patience, (0, now_ns));
        for (key, channel) in &mut self.channels {
            if self.receivers[key.to.index()].deaf_from_ns.is_some_and(|ns| ns < before_ns)
                && channel.receives.is_empty()
            {
                let old = channel.sends.partition_point(|send| send.start_ns < before_ns);
                channel.sends.drain(..old).for_each(|send| sink(key.message(Some(send), None)));
            }
        }
    }

    /// As [`Matcher::observe`], with a note on the call.
    #[inline]
    pub fn observe_noted(
        &mut self,
        rank: Rank,
        call: &Call,
        note: Note,
        sink: &mut impl FnMut(Message<Note>),
    ) {
        for action in &call.actions {
            match action.kind {
                ActionKind::Send => self.send(rank, call, action, note, sink),
                ActionKind::PostReceive => self.post(rank, call, action, note),
                ActionKind::Receive | ActionKind::Complete | ActionKind::Cancel => {
                    self.end_request(rank, call, action, note, sink);
                }
                _ => {}
            }
        }
        // Programs that keep changing their tags leave empty channels behind.
        if self.channels.len() > self.sweep_at_channels {
            self.channels.retain(|_, at| !at.sends.is_empty() || !at.receives.is_empty());
            self.sweep_at_channels = 2 * self.channels.len() + 32 * self.receivers.len() + 4096;
        }
    }

    /// Hands over what is left, mostly messages with one end.
    pub fn finish(self, sink: &mut impl FnMut(Message<Note>)) {
        for (key, Channel { mut sends, mut receives, .. }) in self.channels {
            while !sends.is_empty() || !receives.is_empty() {
                let send = sends.pop_front();
                let receive = receives.pop_front().and_then(|(_, receive)| receive);
                if send.is_some() || receive.is_some_and(|receive| receive.end_ns.is_some()) {
                    sink(key.message(send, receive));
                }
            }
        }
    }

    fn send(
        &mut self,
        rank: Rank,
        call: &Call,
        action: &Action,
        note: Note,
        sink: &mut impl FnMut(Message<Note>),
    ) {
        let Action { bytes, request, .. } = *action;
        let send = SendEnd { site: call.site, start_ns: call.start_ns, bytes, request, note };
        let Some(key) = outgoing(rank, action) else {
            let to = action.peer.rank();
            return sink(Message {
                from: Some(rank),
                to,
                tag: action.tag,
                send: Some(send),
                receive: None,
            });
        };
        self.take_in(Passed { key, send, is_cancelled: false }, sink);
    }

    /// Takes a send of a rank that another matcher sees.
    #[inline(always)]
    #[doc(hidden)]
    pub fn take_in(&mut self, passed: Passed<Note>, sink: &mut impl FnMut(Message<Note>)) {
        if !self.own.contains(&passed.key.to.0) {
            return self.passed.push(passed);
        }
        let Passed { key, send, is_cancelled } = passed;
        let channel = self.channels.entry(key).or_default();
        if is_cancelled {
            return channel.sends.retain(|it| it.request.is_none() || it.request != send.request);
        }
        channel.sends.push_back(send);
        let receiver = &mut self.receivers[key.to.index()];
        channel.drain(key, receiver, sink);
        self.patience.0 += u64::from(receiver.deaf_from_ns.is_some());
        if self.patience.0 > PATIENCE_SENDS + self.sweep_at_channels as u64 {
            self.give_up(send.start_ns, sink);
        }
    }

    fn post(&mut self, rank: Rank, call: &Call, action: &Action, note: Note) {
        let receiver = &mut self.receivers[rank.index()];
        let Some(request) = action.request else { return };
        if let Some(probed) = receiver.by_request.get_mut(&request) {
            probed.site = call.site;
            return;
        }
        receiver.posts += 1;
        let order = receiver.posts;
        let posted =
            Posted { note, order, action: *action, site: call.site, posted_ns: call.start_ns };
        receiver.by_request.insert(request, posted);
        match incoming(rank, action) {
            Some(key) => self.channels.entry(key).or_default().receives.push_back((order, None)),
            None => {
                let wildcard = Wildcard { action: *action, holds_back: Vec::new() };
                receiver.wildcards.insert(order, wildcard);
            }
        }
    }

    fn end_request(
        &mut self,
        rank: Rank,
        call: &Call,
        action: &Action,
        note: Note,
        sink: &mut impl FnMut(Message<Note>),
    ) {
        let receiver = &mut self.receivers[rank.index()];
        let posted = action.request.and_then(|request| receiver.by_request.remove(&request));
        let posted = match (posted, action.kind) {
            (Some(posted), _) => posted,
            (None, ActionKind::Receive) => {
                receiver.posts += 1;
                let order = receiver.posts;
                // With a request, the call that posted it has been lost.
                let site = if action.request.is_some() { SiteId::UNKNOWN } else { call.site };
                Posted { note, order, action: *action, site, posted_ns: call.start_ns }
            }
            (None, ActionKind::Cancel) => {
                let send = SendEnd {
                    site: call.site,
                    start_ns: call.start_ns,
                    bytes: 0,
                    request: action.request,
                    note,
                };
                let cancelled =
                    outgoing(rank, action).map(|key| Passed { key, send, is_cancelled: true });
                return cancelled.into_iter().for_each(|it| self.take_in(it, sink));
            }
            (None, _) => return,
        };

        let arrived = action.kind == ActionKind::Receive;
        let receive = ReceiveEnd {
            site: posted.site,
            posted_ns: posted.posted_ns,
            end_ns: arrived.then_some(call.end_ns),
            bytes: (arrived && action.bytes != Action::UNKNOWN_BYTES).then_some(action.bytes),
            posted_note: posted.note,
            end_note: note,
        };
        let wildcard = receiver.wildcards.remove(&posted.order);
        let posted_key = incoming(rank, &posted.action);
        if let Some(key) = posted_key.or(incoming(rank, action).filter(|_| arrived)) {
            let channel = self.channels.entry(key).or_default();
            match (channel.place_of(posted.order), action.kind) {
                (Ok(at), ActionKind::Cancel) => drop(channel.receives.remove(at)),
                (Ok(at), _) => channel.receives[at].1 = Some(receive),
                (Err(at), _) => channel.receives.insert(at, (posted.order, Some(receive))),
            }
            channel.drain(key, receiver, sink);
        } else if arrived {
            let from = action.peer.rank();
            sink(Message {
                from,
                to: Some(rank),
                tag: action.tag,
                send: None,
                receive: Some(receive),
            });
        }
        for key in wildcard.map(|wildcard| wildcard.holds_back).unwrap_or_default() {
            if let Some(channel) = self.channels.get_mut(&key) {
                channel.held_back = false;
                channel.drain(key, receiver, sink);
            }
        }
    }
}
