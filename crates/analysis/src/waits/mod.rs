//! Wait states, their causes, and the critical path, in the pass that matches messages.
//!
//! `watch` follows that pass, and tells the one `judge` of a crew of each [`Event`]. From those,
//! from `sends` and from `meetings` come [`Delay`]s, in any order. `queue` puts them in the order of time and
//! keeps the one that ends each wait. `blame` then charges each to its cause, and `path` extends
//! the waiting rank's critical path.

mod blame;
mod judge;
mod meetings;
mod path;
mod queue;
mod sends;
mod watch;

use rankle_trace::{CommId, Rank};
use serde::{Deserialize, Serialize};

pub(crate) use judge::Judge;
pub(crate) use path::{Path, Segment};
pub(crate) use watch::Watch;

use crate::codes::{CodeId, Needs};
use crate::figures::WaitKind;

/// A call, as one that may wait and as one that others may wait for.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Moment {
    /// Its start, brought forward by the polls or the probe just before it. On other threads than
    /// the main one it is its end, since their waits are not counted.
    from_ns: u64,
    end_ns: u64,
    code: CodeId,
    /// What its rank was busy with before it.
    busy_with: CodeId,
}

/// A rank that others may wait for, and when it comes.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Arrival {
    rank: Rank,
    at_ns: u64,
    busy_with: CodeId,
}

/// A call could not end before another rank came.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Delay {
    kind: WaitKind,
    waiter: Rank,
    code: CodeId,
    from_ns: u64,
    end_ns: u64,
    cause: Arrival,
}

impl Delay {
    /// For a call that needs the other rank. If that seems to come after its end, a clock is off.
    #[inline]
    fn certain(kind: WaitKind, waiter: Rank, call: Moment, cause: Arrival) -> Option<Self> {
        Self::possible(kind, waiter, call, Arrival { at_ns: cause.at_ns.min(call.end_ns), ..cause })
    }

    /// For a call that may not need the other rank, as when a message is buffered.
    #[inline]
    fn possible(kind: WaitKind, waiter: Rank, call: Moment, cause: Arrival) -> Option<Self> {
        let Moment { from_ns, end_ns, code, .. } = call;
        (from_ns < cause.at_ns && cause.at_ns <= end_ns && cause.rank != waiter).then_some(Self {
            kind,
            waiter,
            code,
            from_ns,
            end_ns,
            cause,
        })
    }
}

/// The other end of a send.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Receiver {
    posted: Arrival,
    /// When it enters the call that completes the receive, if that is much later.
    back: Option<Arrival>,
}

impl Receiver {
    /// Many MPIs move a large message only while its receiver is in a call. That shows in a send
    /// which lasts until the receiver is back, and then ends soon.
    fn delay(&self, sender: Rank, call: Moment) -> Option<Delay> {
        let until = |cause| Delay::possible(WaitKind::LateReceiver, sender, call, cause);
        let ends_soon =
            |it: &Delay| it.end_ns - it.cause.at_ns <= (it.cause.at_ns - it.from_ns) / 4;
        self.back.and_then(until).filter(ends_soon).or_else(|| until(self.posted))
    }
}

/// A rank starts a collective.
#[derive(Serialize, Deserialize)]
struct Entry {
    comm: CommId,
    needs: Needs,
    root: Option<Rank>,
    arrival: Arrival,
}

/// The numbers are requests.
#[derive(Serialize, Deserialize)]
enum Event {
    Delayed(Delay),
    SendStarted(Rank, u64),
    /// With the receiver, if it came after the send began.
    SendReceived(Rank, u64, Option<Receiver>),
    RequestEnded(Rank, u64, Moment),
    Met(Entry, Moment),
    MeetingStarted(Entry, u64),
}
