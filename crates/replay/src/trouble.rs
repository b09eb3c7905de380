//! The calls that a replay has to leave as they were.

use rankle_trace::{Rank, SiteId};

/// What a call needs and the trace does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// The send of a message from this rank.
    Send(Option<Rank>),
    /// The receive of a message to this rank.
    Receive(Option<Rank>),
    /// Some member's part in a collective.
    Members,
}

/// One such call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trouble {
    /// Who made it.
    pub rank: Rank,
    /// The call.
    pub site: SiteId,
    /// When, in the recording.
    pub at_ns: u64,
    /// What it lacks.
    pub lack: Lack,
}

/// All of them.
#[derive(Clone, Debug, Default)]
pub struct Troubles {
    /// The earliest.
    pub first: Option<Trouble>,
    /// Their number.
    pub count: u64,
    /// Whether other threads than the main ones communicate, whose waits all stay as they were.
    pub has_other_threads: bool,
    kept_ns: Vec<u64>,
}

impl Troubles {
    #[cold]
    pub(crate) fn add(&mut self, trouble: Trouble, kept_ns: u64) {
        if self.first.is_none_or(|first| trouble.at_ns < first.at_ns) {
            self.first = Some(trouble);
        }
        self.count += 1;
        let rank = trouble.rank.index();
        self.kept_ns.resize(self.kept_ns.len().max(rank + 1), 0);
        self.kept_ns[rank] = self.kept_ns[rank].saturating_add(kept_ns);
    }

    /// The most time that any rank spends in them.
    pub fn most_kept_ns(&self) -> u64 {
        self.kept_ns.iter().copied().max().unwrap_or(0)
    }
}
