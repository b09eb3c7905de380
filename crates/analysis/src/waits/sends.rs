//! Non-blocking sends, whose ends and whose receives can be seen in either order.

use std::collections::hash_map::Entry;

use rankle_trace::Rank;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Event, Moment, Receiver};

enum OpenSend {
    Started,
    Ended(Moment),
    Received(Receiver),
}

pub(super) struct Sends {
    /// By rank and request.
    open: Vec<FxHashMap<u64, OpenSend>>,
    /// The other requests whose ends matter.
    meetings: FxHashSet<(Rank, u64)>,
}

impl Sends {
    pub fn new(ranks: usize) -> Self {
        Self {
            open: (0..ranks).map(|_| FxHashMap::default()).collect(),
            meetings: FxHashSet::default(),
        }
    }

    /// Turns the events of sends into their delays, and lets those of collectives through.
    #[inline]
    pub fn sift(&mut self, event: Event) -> Option<Event> {
        match event {
            Event::SendStarted(rank, request) => {
                self.open[rank.index()].insert(request, OpenSend::Started).and(None)
            }
            Event::SendReceived(rank, request, receiver) => {
                let open = &mut self.open[rank.index()];
                match (open.remove(&request)?, receiver?) {
                    (OpenSend::Ended(call), receiver) => {
                        receiver.delay(rank, call).map(Event::Delayed)
                    }
                    (OpenSend::Started, receiver) => {
                        open.insert(request, OpenSend::Received(receiver)).and(None)
                    }
                    _ => None,
                }
            }
            Event::RequestEnded(rank, request, call) => {
                let Entry::Occupied(mut send) = self.open[rank.index()].entry(request) else {
                    return (!self.meetings.is_empty() && self.meetings.remove(&(rank, request)))
                        .then_some(event);
                };
                let OpenSend::Received(receiver) = send.insert(OpenSend::Ended(call)) else {
                    return None;
                };
                send.remove();
                receiver.delay(rank, call).map(Event::Delayed)
            }
            Event::MeetingStarted(ref entry, request) => {
                self.meetings.insert((entry.arrival.rank, request));
                Some(event)
            }
            Event::Delayed(_) | Event::Met(..) => Some(event),
        }
    }
}
