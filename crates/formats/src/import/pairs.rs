//! Messages whose two ends the file has paired already.
//!
//! The trace pairs them again, in MPI's order. So a message that overtakes another between the same
//! two ranks goes on another communicator, as it must have in the run, or else had another tag.

use rankle_trace::ActionKind;
use rustc_hash::FxHashMap;

use super::{Act, Comm, Import, TrackId, What};
use crate::Error;

const MAX_STRANDS: usize = 64;
const MAX_CHANNELS: usize = 1 << 19;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pair {
    pub from: TrackId,
    /// Within the call that sends it.
    pub sent_ns: i64,
    /// Within the call that completes the send, if that is known.
    pub completed_ns: Option<i64>,
    pub to: TrackId,
    /// Within the call that posts the receive, if that is known.
    pub posted_ns: Option<i64>,
    /// Within the call that completes the receive.
    pub received_ns: i64,
    /// 0 if unknown.
    pub tag: i32,
    pub bytes: u64,
}

#[derive(Default)]
pub(super) struct Strands {
    /// By channel and strand, when its last message was sent and posted.
    latest_ns: FxHashMap<(TrackId, TrackId, i32), Vec<(i64, i64)>>,
    comms: Vec<Comm>,
    requests: u64,
}

impl Strands {
    #[inline]
    fn choose(&mut self, pair: &Pair) -> usize {
        if self.latest_ns.len() > MAX_CHANNELS {
            self.latest_ns.clear();
        }
        let strands = self.latest_ns.entry((pair.from, pair.to, pair.tag)).or_default();
        let own = (pair.sent_ns, pair.posted_ns.unwrap_or(pair.received_ns));
        let free = strands.iter().position(|last| last.0 <= own.0 && last.1 <= own.1);
        let strand = free.unwrap_or(strands.len().min(MAX_STRANDS - 1));
        strands.resize(strands.len().max(strand + 1), own);
        strands[strand] = own;
        strand
    }
}

impl Import {
    #[inline]
    pub fn message(&mut self, pair: Pair, position: u64) -> Result<(), Error> {
        let strand = self.strands.choose(&pair);
        if strand == self.strands.comms.len() {
            let comm = self.world();
            self.strands.comms.push(comm);
        }
        let Pair { from, sent_ns, to, received_ns, bytes, .. } = pair;
        let (comm, tag) = (self.strands.comms[strand], pair.tag & i32::MAX);
        let completed_ns = pair.completed_ns.filter(|&ns| ns > sent_ns);
        let posted_ns = pair.posted_ns.filter(|&ns| ns <= received_ns);
        let ends = [
            (from, to, (ActionKind::Send, Some(sent_ns)), (ActionKind::Complete, completed_ns)),
            (
                to,
                from,
                (ActionKind::PostReceive, posted_ns),
                (ActionKind::Receive, Some(received_ns)),
            ),
        ];
        for (track, peer, start, end) in ends {
            self.strands.requests += 1;
            let request = if start.1.and(end.1).is_some() { self.strands.requests } else { 0 };
            for (kind, time_ns) in [start, end] {
                if let Some(time_ns) = time_ns {
                    let act = Act { kind, comm, peer, tag, bytes, request };
                    self.add(track, time_ns, What::ActAtTime(act), position)?;
                }
            }
        }
        Ok(())
    }
}
