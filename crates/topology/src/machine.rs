//! A machine: levels of groups, each with the costs of a message within it.

/// When a message that waits for its receive can move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    /// At any time.
    #[default]
    Background,
    /// Once its receiver waits or polls in MPI.
    Receiver,
    /// Once its receiver has done so, and then its sender.
    Both,
}

impl Progress {
    pub(crate) const NAMES: [(&str, Self); 3] =
        [("background", Self::Background), ("receiver", Self::Receiver), ("both", Self::Both)];
}

/// One level of groups. The *members* of a group are groups of the level before, or else ranks.
/// A message has the costs of the first level at which its two ranks share a group.
#[derive(Clone, Debug, PartialEq)]
pub struct Level {
    /// Such as "socket" or "rack". The groups of the level "node" are hosts.
    pub name: String,
    /// The members of each group. The last entry holds for all further groups. Empty if not given.
    pub sizes: Vec<u32>,
    /// One way, without the overheads.
    pub latency_ns: f64,
    /// Of one link, in each direction.
    pub bytes_per_s: f64,
    /// The processor's time for one message, at each end.
    pub overhead_ns: f64,
    /// From this size on, a message waits for its receive.
    pub rendezvous_bytes: u64,
    /// What agreeing on such a message takes, besides two latencies.
    pub handshake_ns: f64,
    /// So much of such a message is sent without waiting.
    pub head_bytes: u64,
    /// So much passes faster after a rest, on a link whose rate is set by a token bucket.
    pub burst_bytes: u64,
    /// The rate at which it passes then.
    pub peak_bytes_per_s: f64,
    /// Each member's links.
    pub links: f64,
    /// The links' worth of bandwidth that all members of a group share.
    pub buses: f64,
    /// When a message that waits for its receive can move.
    pub progress: Progress,
}

impl Level {
    /// The name of the level whose groups are hosts.
    pub const NODE: &str = "node";

    /// One on which messages take no time.
    pub fn ideal(name: &str) -> Self {
        Self {
            name: name.into(),
            sizes: Vec::new(),
            latency_ns: 0.0,
            bytes_per_s: f64::INFINITY,
            overhead_ns: 0.0,
            rendezvous_bytes: 32 << 10,
            handshake_ns: 0.0,
            head_bytes: 0,
            burst_bytes: 0,
            peak_bytes_per_s: f64::INFINITY,
            links: 1.0,
            buses: f64::INFINITY,
            progress: Progress::Background,
        }
    }

    /// The time for which so much data occupies one link.
    #[inline]
    pub fn wire_ns(&self, size_bytes: u64) -> f64 {
        size_bytes as f64 * 1e9 / self.bytes_per_s
    }

    /// From a send's start to the end of a receive that was waiting, on rested links.
    pub fn message_ns(&self, size_bytes: u64) -> f64 {
        let burst_ns = self.wire_ns(self.burst_bytes);
        let fixed_ns = self.latency_ns + 2.0 * self.overhead_ns;
        let least_ns = |size_bytes: u64| size_bytes as f64 * 1e9 / self.peak_bytes_per_s;
        if size_bytes < self.rendezvous_bytes {
            return fixed_ns + (self.wire_ns(size_bytes) - burst_ns).max(least_ns(size_bytes));
        }
        let head_bytes = self.head_bytes.min(size_bytes);
        let head_ns = self.wire_ns(head_bytes) - burst_ns;
        let answered_ns =
            head_ns.max(least_ns(head_bytes)) + 2.0 * self.latency_ns + self.handshake_ns;
        let rest_from_ns = head_ns.max(answered_ns - burst_ns);
        let rest_bytes = size_bytes - head_bytes;
        fixed_ns + (answered_ns + least_ns(rest_bytes)).max(rest_from_ns + self.wire_ns(rest_bytes))
    }
}

/// A described machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// For people.
    pub name: String,
    /// How many times faster it computes than the processors that were recorded.
    pub speed: f64,
    /// The names of its nodes, in order, if they are known.
    pub hosts: Vec<String>,
    /// Innermost first. There is at least one, and the last has one group.
    pub levels: Vec<Level>,
}

impl Machine {
    /// One with these levels, at the recorded speed.
    pub fn new(name: &str, levels: Vec<Level>) -> Self {
        Self { name: name.into(), speed: 1.0, hosts: Vec::new(), levels }
    }

    /// The level whose groups are hosts. Without one, each rank is a host.
    pub fn node_level(&self) -> Option<usize> {
        self.levels.iter().position(|level| level.name == Level::NODE)
    }

    /// Whether its messages take no time.
    pub fn is_ideal(&self) -> bool {
        self.levels.iter().all(|level| level.message_ns(u64::MAX) == 0.0)
    }

    /// The same machine after `change` of every level.
    pub fn with_levels(&self, change: impl FnMut(&mut Level)) -> Self {
        let mut changed = self.clone();
        changed.levels.iter_mut().for_each(change);
        changed
    }
}
