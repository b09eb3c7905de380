//! Reads all ranks side by side, in rounds that end at the same times for any crew.
//!
//! In a round each rank is read up to a *horizon*, and the members then swap what concerns each
//! other's ranks. So what is known at a round's end does not depend on who has read what.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rankle_trace::{Call, Cursor, Gap, Rank, Trace};
use serde::{Deserialize, Serialize};

use crate::crew::Crew;

/// A round has about so many calls for each rank, or at least so many in all.
const CALLS_PER_RANK: u64 = 128;
const MIN_CALLS: u64 = 1 << 16;
/// A rank stops short of the horizon at so many times its share, which bounds a round's memory.
const MAX_SHARES: u64 = 4;
/// Within a round the ranks take turns, so that few messages are in flight.
const CALLS_PER_TURN: u64 = 256;
/// The first member also judges the waits, which takes this part of the time that reading does.
const JUDGING_SHARE: f64 = 0.2;

/// Which member reads which ranks.
#[derive(Clone)]
pub(crate) struct Owners {
    /// By member, its first rank.
    firsts: Vec<u32>,
    pub own: Range<u32>,
}

impl Owners {
    pub fn new(crew: Crew, ranks: usize) -> Self {
        let first_share = ((1.0 + JUDGING_SHARE) / crew.size as f64 - JUDGING_SHARE).max(0.0);
        let first_of = |member: usize| match member.checked_sub(1) {
            _ if member == crew.size => ranks as u32,
            None => 0,
            Some(before) => {
                let share =
                    first_share + (1.0 - first_share) * before as f64 / (crew.size - 1) as f64;
                (share * ranks as f64).round() as u32
            }
        };
        Self {
            firsts: (0..crew.size).map(first_of).collect(),
            own: first_of(crew.number)..first_of(crew.number + 1),
        }
    }

    #[inline]
    pub fn of(&self, rank: Rank) -> usize {
        self.firsts.partition_point(|&first| first <= rank.0) - 1
    }
}

/// What one member has read in a round.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Reading {
    calls: u64,
    has_stopped_short: bool,
    /// Of its rank that is furthest behind, if any has calls left.
    reached_ns: Option<u64>,
}

/// Its times count from each rank's `MPI_Init`, which keeps the ranks level whatever their clocks say.
pub(crate) struct Rounds<'a> {
    cursors: Vec<(Rank, u64, Cursor<'a>)>,
    turns: BinaryHeap<Reverse<(u64, usize)>>,
    /// All ranks have been read up to here.
    level_ns: u64,
    width_ns: u64,
    usual_calls: u64,
    max_calls_of_rank: u64,
    first_init_end_ns: u64,
    length_ns: u64,
}

impl<'a> Rounds<'a> {
    pub fn new(trace: &'a Trace, owners: &Owners) -> Self {
        let own = trace.recorded().filter(|(rank, _)| owners.own.contains(&rank.0));
        let cursors = Vec::from_iter(
            own.map(|(rank, it)| (rank, it.init_end_ns, trace.calls(rank).among_all_ranks())),
        );
        let ranks = trace.recorded().count().max(1) as u64;
        let usual_calls = MIN_CALLS.max(CALLS_PER_RANK * ranks);
        Self {
            turns: (0..cursors.len()).map(|at| Reverse((0, at))).collect(),
            cursors,
            level_ns: 0,
            width_ns: 1 << 20,
            usual_calls,
            max_calls_of_rank: MAX_SHARES * usual_calls / ranks,
            first_init_end_ns: trace.recorded().map(|(_, it)| it.init_end_ns).min().unwrap_or(0),
            length_ns: trace
                .recorded()
                .map(|(_, it)| it.work_end_ns.saturating_sub(it.init_end_ns))
                .max()
                .unwrap_or(0),
        }
    }

    /// Visits this member's calls of the next round, each rank's in order.
    #[inline(always)]
    pub fn read(&mut self, mut visitor: impl FnMut(Rank, &Call)) -> Reading {
        let (horizon_ns, mut reading) =
            (self.level_ns.saturating_add(self.width_ns), Reading::default());
        let mut due = BinaryHeap::new();
        while let Some(&Reverse((reached_ns, at))) =
            self.turns.peek().filter(|it| it.0.0 <= horizon_ns)
        {
            self.turns.pop();
            due.push(Reverse((reached_ns, at, self.max_calls_of_rank)));
        }
        'turns: while let Some(Reverse((mut reached_ns, at, mut left))) = due.pop() {
            let (rank, init_end_ns, cursor) = &mut self.cursors[at];
            let turn_ends_at = left.saturating_sub(CALLS_PER_TURN);
            while left > turn_ends_at && reached_ns <= horizon_ns {
                let Some(call) = cursor.advance() else { continue 'turns };
                visitor(*rank, call);
                (reached_ns, left) = (call.end_ns.saturating_sub(*init_end_ns), left - 1);
                reading.calls += 1;
            }
            match left > 0 && reached_ns <= horizon_ns {
                true => due.push(Reverse((reached_ns, at, left))),
                false => self.turns.push(Reverse((reached_ns, at))),
            }
            reading.has_stopped_short |= left == 0;
        }
        Reading { reached_ns: self.turns.peek().map(|it| it.0.0), ..reading }
    }

    /// Takes all members' readings. Gives the time up to which all ranks have been read, or `None`
    /// after the last round.
    pub fn end(&mut self, readings: &[Reading]) -> Option<u64> {
        let calls: u64 = readings.iter().map(|it| it.calls).sum();
        if calls > 2 * self.usual_calls || readings.iter().any(|it| it.has_stopped_short) {
            self.width_ns = self.width_ns.div_ceil(2);
        } else if 2 * calls < self.usual_calls {
            self.width_ns = self.width_ns.saturating_add(self.width_ns.div_ceil(2));
        }
        self.level_ns = readings.iter().filter_map(|it| it.reached_ns).min()?;
        Some(self.first_init_end_ns.saturating_add(self.level_ns))
    }

    /// The part done.
    pub fn done(&self) -> f64 {
        (self.level_ns as f64 / self.length_ns.max(1) as f64).min(1.0)
    }

    pub fn gaps(&self) -> Vec<Gap> {
        self.cursors.iter().flat_map(|(.., cursor)| cursor.gaps()).copied().collect()
    }
}
