//! Charges each wait to the rank and the code that caused it.
//!
//! The rank that is waited for may be late only because it waited itself. So as much of a wait as
//! that rank has waited since the waiter last did is passed on to the causes of those waits.

use std::collections::BTreeMap;
use std::ops::Range;

use rankle_trace::Rank;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Delay;
use crate::codes::{CodeId, Role};
use crate::figures::{RankTime, WaitCause, WaitKind, WaitMatrix, Waits};
use crate::steps::Subject;
use crate::tally::add;
use crate::to_s;

/// How many of a rank's latest waits can be passed on.
const HISTORY: usize = 8;
const MAX_MATRIX_SIDE: usize = 128;
const MAX_CAUSES: usize = 100;
const MAX_RANKS_OF_CAUSE: usize = 8;

/// The part of one wait that has one cause.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Share {
    until_ns: u64,
    time_ns: u64,
    rank: Rank,
    code: CodeId,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Waiter {
    waited_ns: u64,
    waited_until_ns: u64,
    history: [Share; HISTORY],
    shares: usize,
}

impl Waiter {
    fn latest_first(&self) -> impl Iterator<Item = &Share> {
        (1..=self.shares.min(HISTORY)).map(|back| &self.history[(self.shares - back) % HISTORY])
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
struct CauseKey {
    kind: WaitKind,
    waits_in: CodeId,
    caused_by: CodeId,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Blame {
    waiters: Vec<Waiter>,
    /// All the time, and that which was passed on.
    causes: FxHashMap<(CauseKey, Rank), (u64, u64)>,
    /// In a scaled trace, the waits whose cause was not kept.
    unsampled_ns: BTreeMap<WaitKind, u64>,
    ranks_per_cell: u32,
    side: usize,
    matrix_ns: Vec<u64>,
    shares: Vec<Share>,
}

impl Blame {
    pub fn new(ranks: usize) -> Self {
        let ranks_per_cell = ranks.div_ceil(MAX_MATRIX_SIDE).max(1);
        let side = ranks.div_ceil(ranks_per_cell);
        Self {
            waiters: vec![Waiter::default(); ranks],
            causes: FxHashMap::default(),
            unsampled_ns: BTreeMap::new(),
            ranks_per_cell: ranks_per_cell as u32,
            side,
            matrix_ns: vec![0; side * side],
            shares: Vec::new(),
        }
    }

    /// Charges what lies within `span`, times any `weight`. Says whether this is now the waiter's latest wait.
    #[inline]
    pub fn charge(&mut self, delay: &Delay, span: &Range<u64>, weight: Option<f64>) -> bool {
        let (waiter, until_ns) = (&self.waiters[delay.waiter.index()], delay.cause.at_ns);
        let is_latest = until_ns > waiter.waited_until_ns;
        // A receive is matched only once it ends, which may be long after its sender's wait did.
        let counted_until_ns = match is_latest {
            true => waiter.waited_until_ns,
            false => (waiter.latest_first().map(|share| share.until_ns))
                .find(|&ns| ns <= delay.end_ns)
                .unwrap_or(0),
        };
        let from_ns = delay.from_ns.max(counted_until_ns).max(span.start);
        let mut rest_ns = until_ns.min(span.end).saturating_sub(from_ns);
        if rest_ns == 0 {
            return false;
        }

        self.shares.clear();
        let earlier = self.waiters[delay.cause.rank.index()].latest_first();
        for share in earlier.take_while(|share| share.until_ns > counted_until_ns) {
            if share.rank != delay.waiter && share.until_ns <= until_ns && rest_ns > 0 {
                let time_ns = share.time_ns.min(rest_ns);
                rest_ns -= time_ns;
                match self
                    .shares
                    .iter_mut()
                    .find(|it| (it.rank, it.code) == (share.rank, share.code))
                {
                    Some(same) => same.time_ns += time_ns,
                    None => self.shares.push(Share { until_ns, time_ns, ..*share }),
                }
            }
        }
        let passed_on = self.shares.len();
        if rest_ns > 0 {
            let (rank, code) = (delay.cause.rank, delay.cause.busy_with);
            self.shares.push(Share { until_ns, time_ns: rest_ns, rank, code });
        }

        let waiter = &mut self.waiters[delay.waiter.index()];
        let row = (delay.waiter.0 / self.ranks_per_cell) as usize * self.side;
        for (at, share) in self.shares.iter().enumerate() {
            let key = CauseKey { kind: delay.kind, waits_in: delay.code, caused_by: share.code };
            let (time_ns, passed_on_ns) = self.causes.entry((key, share.rank)).or_default();
            let share_ns = weight.map_or(share.time_ns, |it| (share.time_ns as f64 * it) as u64);
            add(time_ns, share_ns);
            add(passed_on_ns, if at < passed_on { share_ns } else { 0 });
            add(&mut self.matrix_ns[row + (share.rank.0 / self.ranks_per_cell) as usize], share_ns);
            add(&mut waiter.waited_ns, share_ns);
            if is_latest {
                waiter.history[waiter.shares % HISTORY] = *share;
                (waiter.shares, waiter.waited_until_ns) = (waiter.shares + 1, until_ns);
            }
        }
        is_latest
    }

    /// Where a call that can wait takes much longer than it usually does, it has waited.
    pub fn charge_unsampled(&mut self, subject: Subject, (rank, code): (Rank, CodeId), ns: u64) {
        let only_sends = || subject.codes.all[code.index()].call.ends_with("end");
        let kind = match subject.codes.role(code) {
            _ if self.waiters.len() < 2 => return,
            Role::Collective(_) => WaitKind::Collective,
            Role::Transfer if only_sends() => WaitKind::LateReceiver,
            Role::Transfer | Role::Completion | Role::Probe => WaitKind::LateSender,
            _ => return,
        };
        add(self.unsampled_ns.entry(kind).or_default(), ns);
        add(&mut self.waiters[rank.index()].waited_ns, ns);
    }

    pub fn figures(&self, subject: Subject) -> (Waits, WaitMatrix) {
        let mut caused_ns = vec![0; self.waiters.len()];
        let mut by_key: BTreeMap<CauseKey, Vec<_>> = BTreeMap::new();
        for (&(key, rank), &times_ns) in &self.causes {
            add(&mut caused_ns[rank.index()], times_ns.0);
            by_key.entry(key).or_default().push((rank, times_ns));
        }
        let sum_s =
            |times_ns: &mut dyn Iterator<Item = u64>| to_s(times_ns.fold(0, u64::saturating_add));
        let of_kind = |kind| {
            let causes = self.causes.iter().filter(|((key, _), _)| key.kind == kind);
            let unsampled_ns = self.unsampled_ns.get(&kind).copied();
            Some(sum_s(&mut causes.map(|(_, times_ns)| times_ns.0).chain(unsampled_ns)))
        };
        let causes = by_key.into_iter().map(|(key, mut ranks)| {
            ranks.sort_by_key(|&(rank, (time_ns, _))| (std::cmp::Reverse(time_ns), rank));
            let worst = ranks.iter().take(MAX_RANKS_OF_CAUSE);
            WaitCause {
                kind: key.kind,
                waits_in: subject.codes.code(key.waits_in),
                caused_by: subject.codes.code(key.caused_by),
                is_file_io: subject.codes.role(key.caused_by).is_io(),
                time_s: sum_s(&mut ranks.iter().map(|(_, times_ns)| times_ns.0)),
                passed_on_s: sum_s(&mut ranks.iter().map(|(_, times_ns)| times_ns.1)),
                ranks: worst
                    .map(|(rank, it)| RankTime { rank: rank.0, time_s: to_s(it.0) })
                    .collect(),
            }
        });
        let mut causes: Vec<_> = causes.collect();
        causes.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
        causes.truncate(MAX_CAUSES);

        let by_rank = |time_ns: &dyn Fn(usize) -> u64| {
            let processes = subject.trace.processes().iter().enumerate();
            processes.map(|(rank, it)| it.as_ref().map(|_| to_s(time_ns(rank)))).collect()
        };
        let waits = Waits {
            late_sender_s: of_kind(WaitKind::LateSender),
            late_receiver_s: of_kind(WaitKind::LateReceiver),
            collective_s: of_kind(WaitKind::Collective),
            waited_s: by_rank(&|rank| self.waiters[rank].waited_ns),
            caused_s: by_rank(&|rank| caused_ns[rank]),
            causes,
        };
        let first_rank = |cell: usize| cell as u32 * self.ranks_per_cell;
        let cells = self.matrix_ns.iter().enumerate().filter(|(_, time_ns)| **time_ns > 0);
        let cells = cells.map(|(at, &time_ns)| {
            (first_rank(at / self.side), first_rank(at % self.side), to_s(time_ns) as f32)
        });
        (waits, WaitMatrix { ranks_per_cell: self.ranks_per_cell, cells: cells.collect() })
    }
}
