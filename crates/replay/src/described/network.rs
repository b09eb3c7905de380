//! The links of a machine, and who has to queue for them.
//!
//! Each link serves its transfers in the order in which they begin. Several links of one member
//! count as one that is as many times faster, though no transfer is faster than on one.

use rankle_topology::{Level, Machine, Placement};
use rankle_trace::Rank;

/// Until when each of some links is taken.
type Taken = Vec<f64>;

struct Links {
    outward_ns: Taken,
    inward_ns: Taken,
    bus_ns: Taken,
    byte_ns: f64,
    burst_ns: f64,
    peak_byte_ns: f64,
}

pub(super) struct Network<'a> {
    placement: &'a Placement,
    /// The machine's, and one for a rank's messages to itself.
    levels: Vec<Level>,
    links: Vec<Links>,
    /// A message between nodes passes the links of all levels from this one to its own.
    first_outside: usize,
}

impl<'a> Network<'a> {
    pub fn new(machine: &Machine, placement: &'a Placement) -> Self {
        let groups = |level: usize| {
            let numbers = (0..placement.ranks()).map(|rank| placement.groups(rank)[level]);
            numbers.max().map_or(0, |last| last as usize + 1)
        };
        let links = machine.levels.iter().enumerate().map(|(at, level)| {
            let members = at.checked_sub(1).map_or(placement.ranks() as usize, groups);
            let rested = |count| vec![f64::NEG_INFINITY; count];
            Links {
                outward_ns: rested(members),
                inward_ns: rested(members),
                bus_ns: rested(groups(at)),
                byte_ns: level.wire_ns(1),
                burst_ns: level.wire_ns(level.burst_bytes),
                peak_byte_ns: 1e9 / level.peak_bytes_per_s,
            }
        });
        Self {
            placement,
            links: links.collect(),
            levels: machine.levels.iter().cloned().chain([Level::ideal("")]).collect(),
            first_outside: machine.node_level().map_or(0, |level| level + 1),
        }
    }

    #[inline]
    pub fn level_between(&self, from: Rank, to: Rank) -> u8 {
        (if from == to { self.links.len() } else { self.placement.level_between(from.0, to.0) })
            as u8
    }

    #[inline]
    pub fn level(&self, level: u8) -> &Level {
        &self.levels[usize::from(level)]
    }

    /// Starts a transfer, and gives when its last byte has left.
    #[inline]
    pub fn carry(
        &mut self,
        (from, to): (Rank, Rank),
        level: u8,
        size_bytes: u64,
        now_ns: f64,
    ) -> f64 {
        let (top, mut end_ns) = (usize::from(level), now_ns);
        // What holds no data slips between the packets of the others.
        if top == self.links.len() || size_bytes == 0 {
            return now_ns;
        }
        let [from_groups, to_groups] = [from, to].map(|rank| self.placement.groups(rank.0));
        for at in self.first_outside.min(top)..=top {
            let (level, links) = (&self.levels[at], &mut self.links[at]);
            let (wire_ns, rested_ns) = (size_bytes as f64 * links.byte_ns, now_ns - links.burst_ns);
            if links.byte_ns == 0.0 {
                continue;
            }
            end_ns = end_ns
                .max(rested_ns + wire_ns)
                .max(now_ns + size_bytes as f64 * links.peak_byte_ns);
            let mut take = |taken_ns: &mut f64, count: f64| {
                if count.is_finite() {
                    *taken_ns = taken_ns.max(rested_ns) + wire_ns / count;
                    end_ns = end_ns.max(*taken_ns);
                }
            };
            let member = |rank: Rank, groups: &[u32]| {
                (if at == 0 { rank.0 } else { groups[at - 1] }) as usize
            };
            take(&mut links.outward_ns[member(from, from_groups)], level.links);
            take(&mut links.inward_ns[member(to, to_groups)], level.links);
            take(&mut links.bus_ns[from_groups[at] as usize], level.buses);
            if at < top {
                take(&mut links.bus_ns[to_groups[at] as usize], level.buses);
            }
        }
        end_ns
    }
}
