//! A communicator's members, in an order in which every group is one run.

use std::ops::Range;

use crate::Topology;

/// A level that splits at least one of the groups around it.
#[derive(Clone, Debug)]
pub(super) struct Tier {
    /// Its level in the topology. That of single members is the one after the nodes'.
    pub level: usize,
    /// The first position of each group, and then the number of members.
    pub starts: Vec<u32>,
    /// The most groups that lie in one group of the tier outside.
    pub width: u32,
}

impl Tier {
    pub fn group_of(&self, position: u32) -> usize {
        self.starts.partition_point(|&start| start <= position) - 1
    }

    /// The positions of a run of groups.
    pub fn positions(&self, groups: Range<usize>) -> Range<u32> {
        self.starts[groups.start]..self.starts[groups.end]
    }

    pub fn groups(&self) -> usize {
        self.starts.len() - 1
    }
}

/// The nested groups of a communicator, down to its single members.
#[derive(Clone, Debug)]
pub struct Hierarchy {
    members: Vec<u32>,
    positions: Vec<u32>,
    /// Outermost first.
    pub(super) tiers: Vec<Tier>,
    /// So many of them lie between nodes.
    pub(super) network_tiers: usize,
}

impl Hierarchy {
    /// That of the members with these ranks in the topology, of which there is at least one.
    pub fn of(topology: &Topology, ranks: &[u32]) -> Self {
        Self::from_level(topology, ranks, 0)
    }

    /// The same, blind to the levels outside the nodes.
    pub fn of_nodes(topology: &Topology, ranks: &[u32]) -> Self {
        Self::from_level(topology, ranks, topology.node_level())
    }

    fn from_level(topology: &Topology, ranks: &[u32], outermost: usize) -> Self {
        let (size, node) = (ranks.len() as u32, topology.node_level());
        let colours = |member: u32| topology.colours(ranks[member as usize]);
        let mut members = Vec::from_iter(0..size);
        members.sort_by_key(|&member| &colours(member)[outermost..]);
        let mut positions = vec![0; ranks.len()];
        for (position, &member) in (0..).zip(&members) {
            positions[member as usize] = position;
        }

        let mut tiers: Vec<Tier> = Vec::new();
        for level in outermost..=node + 1 {
            let colour = |position: u32| colours(members[position as usize])[level];
            let begins = |&at: &u32| at == 0 || level > node || colour(at) != colour(at - 1);
            let starts = Vec::from_iter((0..size).filter(begins).chain([size]));
            let mut tier = Tier { level, starts, width: 0 };
            let whole = [0, size];
            let outer = tiers.last().map_or(&whole[..], |outer| &outer.starts);
            let widths = outer.windows(2).map(|it| tier.group_of(it[1]) - tier.group_of(it[0]));
            tier.width = widths.max().unwrap_or(0) as u32;
            if tier.width > 1 {
                tiers.push(tier);
            }
        }
        let network_tiers = tiers.iter().filter(|tier| tier.level <= node).count();
        Self { members, positions, tiers, network_tiers }
    }

    /// The number of members.
    pub fn size(&self) -> u32 {
        self.members.len() as u32
    }

    /// The member at a position.
    #[inline]
    pub fn member_at(&self, position: u32) -> u32 {
        self.members[position as usize]
    }

    /// A member's position.
    #[inline]
    pub fn position_of(&self, member: u32) -> u32 {
        self.positions[member as usize]
    }

    /// Whether all members are on one node.
    #[inline]
    pub fn is_one_node(&self) -> bool {
        self.network_tiers == 0
    }

    /// The positions of those on a member's node.
    pub fn node_of(&self, member: u32) -> Range<u32> {
        let Some(tier) = self.tiers[..self.network_tiers].last() else { return 0..self.size() };
        let node = tier.group_of(self.position_of(member));
        tier.positions(node..node + 1)
    }

    /// The most members that one node has.
    pub fn widest_node(&self) -> u32 {
        self.tiers.get(self.network_tiers).map_or(1, |tier| tier.width)
    }

    /// The positions of each outermost group.
    pub fn top_groups(&self) -> impl Iterator<Item = Range<u32>> + Clone + '_ {
        self.tiers.iter().take(1).flat_map(|tier| tier.starts.windows(2)).map(|it| it[0]..it[1])
    }
}
