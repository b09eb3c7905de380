//! What the MPI's own collectives cost at best, if they pair members by number alone.

use super::Hierarchy;
use super::model::COPY_BYTES_PER_NS;
use crate::Level;
use crate::schedule::Collective;

const LARGE_BLOCK_BYTES: f64 = 4096.0;

/// For each doubling distance and each tier: the most messages that leave one group.
type Crossings = Vec<Vec<u32>>;

/// How well a communicator's numbering suits the usual flat algorithms.
#[derive(Clone, Debug)]
pub(super) struct FlatCost {
    size: f64,
    is_one_node: bool,
    /// For each tier, its links and the most members that one of its groups has.
    tiers: Vec<(Level, f64)>,
    /// When all members exchange.
    exchanges: Crossings,
    /// In a binomial tree.
    tree: Crossings,
    /// In a ring.
    ring: Vec<u32>,
}

/// A message's time but for its bytes.
pub(super) fn start_ns(link: &Level, size_bytes: f64) -> f64 {
    let has_handshake = size_bytes >= link.rendezvous_bytes as f64;
    link.message_ns(0) + if has_handshake { 2.0 * link.latency_ns + link.handshake_ns } else { 0.0 }
}

impl FlatCost {
    pub fn new(hierarchy: &Hierarchy, links: &[Level]) -> Self {
        let size = hierarchy.size();
        let groups = Vec::from_iter(hierarchy.tiers.iter().map(|tier| {
            Vec::from_iter((0..size).map(|member| tier.group_of(hierarchy.position_of(member))))
        }));
        let crossings = |pairs: &mut dyn Iterator<Item = (u32, u32)>| {
            let mut leaving = Vec::from_iter(hierarchy.tiers.iter().map(|it| vec![0; it.groups()]));
            for (from, to) in pairs.filter(|pair| pair.1 < size) {
                let (from, to) = (from as usize, to as usize);
                if let Some(tier) = groups.iter().position(|group| group[from] != group[to]) {
                    leaving[tier][groups[tier][from]] += 1;
                }
            }
            Vec::from_iter(leaving.into_iter().map(|counts| counts.into_iter().max().unwrap_or(0)))
        };
        let distances = || (0..size.next_power_of_two().ilog2()).map(|power| 1_u32 << power);
        let exchange = |far: u32| crossings(&mut (0..size).map(|it| (it, it ^ far)));
        let branch =
            |far: u32| crossings(&mut (0..size).step_by(2 * far as usize).map(|it| (it, it + far)));
        let tiers = hierarchy.tiers.iter().zip(links).map(|(tier, link)| {
            let largest = tier.starts.windows(2).map(|it| it[1] - it[0]).max().unwrap_or(1);
            (link.clone(), f64::from(largest))
        });
        Self {
            size: size.into(),
            is_one_node: hierarchy.is_one_node(),
            tiers: tiers.collect(),
            exchanges: distances().map(exchange).collect(),
            tree: distances().map(branch).collect(),
            ring: crossings(&mut (0..size).map(|it| (it, (it + 1) % size))),
        }
    }

    fn round_ns(&self, crossings: &[u32], size_bytes: f64) -> f64 {
        let used = self.tiers.iter().zip(crossings).filter(|(_, count)| **count > 0);
        let times_ns = used.map(|((link, _), &count)| {
            start_ns(link, size_bytes)
                + (f64::from(count) / link.links).max(1.0) * link.wire_ns(size_bytes as u64)
        });
        times_ns.fold(0.0, f64::max)
    }

    /// `size_bytes` gives the size of a message from its distance.
    fn rounds_ns(&self, rounds: &Crossings, size_bytes: impl Fn(f64) -> f64) -> f64 {
        let rounds = (0..).zip(rounds);
        rounds.map(|(power, round)| self.round_ns(round, size_bytes(2_f64.powi(power)))).sum()
    }

    /// All messages start at once. `messages` gives their number over a link from its group's size.
    fn at_once_ns(&self, size_bytes: f64, messages: impl Fn(f64) -> f64) -> f64 {
        let times_ns = self.tiers.iter().map(|(link, group)| {
            let busy_ns = (self.size - group) * link.overhead_ns;
            start_ns(link, size_bytes)
                + busy_ns.max(messages(*group) * link.wire_ns(size_bytes as u64) / link.links)
        });
        times_ns.fold(0.0, f64::max)
    }

    /// `total_bytes` is the size of the whole buffer, or for an Alltoall that of one member's.
    pub fn time_ns(&self, collective: Collective, total_bytes: u64) -> f64 {
        use Collective::*;
        let (whole, block) = (total_bytes as f64, total_bytes as f64 / self.size);
        let halving_ns = self.rounds_ns(&self.exchanges, |far| whole / (2.0 * far));
        let ring_ns = (self.size - 1.0) * self.round_ns(&self.ring, block);
        let straight_ns = self.at_once_ns(block, |group| self.size - group);
        // What is combined is first received apart, and a member's own block is copied too.
        let local_bytes = match collective {
            Reduce | Allreduce | ReduceScatter => whole,
            Barrier | Bcast => 0.0,
            _ => block,
        };
        let messages_ns = match collective {
            Barrier | Allreduce => {
                self.rounds_ns(&self.exchanges, |_| whole).min(2.0 * halving_ns.min(ring_ns))
            }
            Bcast | Reduce => self.rounds_ns(&self.tree, |_| whole).min(2.0 * halving_ns),
            // Within a node, all receivers fetch their large blocks at once.
            Scatter | Scatterv if self.is_one_node && block >= LARGE_BLOCK_BYTES => {
                self.round_ns(&self.ring, block)
            }
            Gather | Scatter => self.rounds_ns(&self.tree, |far| far * block).min(straight_ns),
            Allgather | Allgatherv => {
                self.rounds_ns(&self.exchanges, |far| far * block).min(ring_ns)
            }
            ReduceScatter => halving_ns.min(ring_ns),
            Alltoall => (self.at_once_ns(block, |group| group * (self.size - group)))
                .min(self.rounds_ns(&self.exchanges, |_| whole / 2.0)),
            _ => straight_ns,
        };
        messages_ns + local_bytes / COPY_BYTES_PER_NS
    }
}
