//! The messages in flight. The nth send of a channel belongs to its nth receive, and whichever is
//! read first makes the message.

use std::ops::{Index, IndexMut};

use rankle_trace::{Rank, SiteId};

use super::table::Table;
use crate::meaning::Mode;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MessageId(u32);

impl MessageId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Within one receiver's channels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Channel {
    pub from: Rank,
    pub comm: u32,
    /// Negative for the messages of collectives.
    pub tag: i32,
}

impl Channel {
    #[inline(always)]
    fn key(self) -> (u64, u64) {
        (u64::from(self.from.0) << 32 | u64::from(self.tag as u32), self.comm.into())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Sending {
    pub site: SiteId,
    pub at_ns: u64,
    pub size_bytes: u64,
    pub mode: Mode,
}

pub(crate) struct Message<State> {
    pub to: Rank,
    pub channel: Channel,
    pub sending: Option<Sending>,
    pub posted_ns: Option<u64>,
    pub state: State,
    next: Option<MessageId>,
    /// Its two ends have one each.
    holds: u8,
}

#[derive(Clone, Copy, Default)]
struct Queue {
    first: MessageId,
    last: MessageId,
    is_of_sends: bool,
}

pub(crate) struct Messages<State> {
    all: Vec<Message<State>>,
    unused: Vec<MessageId>,
    /// By receiver, the messages that lack an end.
    queues: Vec<Table<(u64, u64), Queue>>,
}

impl<State> Index<MessageId> for Messages<State> {
    type Output = Message<State>;

    #[inline]
    fn index(&self, id: MessageId) -> &Message<State> {
        &self.all[id.index()]
    }
}

impl<State> IndexMut<MessageId> for Messages<State> {
    #[inline]
    fn index_mut(&mut self, id: MessageId) -> &mut Message<State> {
        &mut self.all[id.index()]
    }
}

impl<State: Default> Messages<State> {
    pub fn new(ranks: usize) -> Self {
        let queues = (0..ranks).map(|_| Table::default()).collect();
        Self { all: Vec::new(), unused: Vec::new(), queues }
    }

    /// All ids are below this.
    pub fn room(&self) -> usize {
        self.all.len()
    }

    #[inline(always)]
    pub fn send(&mut self, to: Rank, channel: Channel, sending: Sending) -> MessageId {
        let id = self.join(to, channel, true);
        self[id].sending = Some(sending);
        id
    }

    #[inline(always)]
    pub fn receive(&mut self, to: Rank, channel: Channel) -> MessageId {
        self.join(to, channel, false)
    }

    #[inline(always)]
    fn join(&mut self, to: Rank, channel: Channel, is_send: bool) -> MessageId {
        let (queues, key) = (&mut self.queues[to.index()], channel.key());
        let queue = match queues.get(key) {
            Some(queue) if queue.is_of_sends != is_send => {
                let first = queue.first;
                match self.all[first.index()].next.take() {
                    Some(next) => queue.first = next,
                    None => _ = queues.remove(key),
                }
                return first;
            }
            queue => queue,
        };
        let id = self.unused.pop().unwrap_or(MessageId(self.all.len() as u32));
        let new = || Message {
            to,
            channel,
            sending: None,
            posted_ns: None,
            state: State::default(),
            next: None,
            holds: 2,
        };
        match self.all.get_mut(id.index()) {
            Some(place) => *place = new(),
            None => self.all.push(new()),
        }
        match queue {
            Some(queue) => self.all[std::mem::replace(&mut queue.last, id).index()].next = Some(id),
            None => queues.insert(key, Queue { first: id, last: id, is_of_sends: is_send }),
        }
        id
    }

    /// Stops expecting the other end of a message, if it still lacks one.
    #[cold]
    pub fn withdraw(&mut self, id: MessageId) {
        let (to, key, next) = (self[id].to, self[id].channel.key(), self[id].next);
        let queues = &mut self.queues[to.index()];
        let Some(queue) = queues.get(key) else { return };
        let mut ids = std::iter::successors(Some(queue.first), |it| self.all[it.index()].next);
        match (ids.find(|it| *it == id || self.all[it.index()].next == Some(id)), next) {
            (None, _) => return,
            (Some(found), None) if found == id => _ = queues.remove(key),
            (Some(found), Some(next)) if found == id => queue.first = next,
            (Some(before), _) => {
                self.all[before.index()].next = next;
                queue.last = if next.is_none() { before } else { queue.last };
            }
        }
        self.release(id);
    }

    #[inline]
    pub fn hold(&mut self, id: MessageId) {
        self[id].holds += 1;
    }

    #[inline]
    pub fn release(&mut self, id: MessageId) {
        self[id].holds -= 1;
        if self[id].holds == 0 {
            self.unused.push(id);
        }
    }

    pub fn in_flight(&self) -> impl Iterator<Item = (MessageId, &Message<State>)> {
        (0..).map(MessageId).zip(&self.all).filter(|(_, message)| message.holds > 0)
    }
}
