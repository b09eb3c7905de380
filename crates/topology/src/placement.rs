//! Which groups of a machine each rank belongs to.

use std::collections::HashMap;

use crate::Machine;

/// How ranks are dealt to nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// One node is filled after another.
    Block,
    /// One rank to each node in turn.
    RoundRobin,
    /// Ranks that shared a host share a node.
    Recorded,
}

/// What the user asks of a placement.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wish {
    /// The order.
    pub order: Option<Order>,
    /// In place of the machine's own number.
    pub ranks_per_node: Option<u32>,
}

/// Ranks on a machine.
#[derive(Clone, Debug)]
pub struct Placement {
    /// By rank and level, the group's number.
    groups: Vec<u32>,
    levels: usize,
    nodes: Vec<u32>,
    /// Whether the ranks are on their recorded hosts.
    pub is_recorded: bool,
    /// In words, such as "4 ranks on each of 2 nodes".
    pub description: String,
}

/// The group of a member, where groups have these sizes and the last size repeats.
fn group_of(member: u32, ends: &[u64]) -> u32 {
    let (member, listed) = (u64::from(member), ends.len());
    let Some(&last_end) = ends.last() else { return 0 };
    if member < last_end {
        return ends.partition_point(|&end| end <= member) as u32;
    }
    let last_size = last_end - listed.checked_sub(2).map_or(0, |at| ends[at]);
    listed as u32 + ((member - last_end) / last_size) as u32
}

/// Numbers the hosts: as the machine lists them if it knows all, and else as they appear.
fn recorded_nodes(machine: &Machine, hosts: &[&str]) -> (Vec<u32>, bool) {
    let listed: HashMap<&str, u32> = machine.hosts.iter().map(String::as_str).zip(0..).collect();
    let are_listed = hosts.iter().all(|host| listed.contains_key(host));
    let mut numbers = if are_listed { listed } else { HashMap::new() };
    let mut number = |host| {
        let next = numbers.len() as u32;
        *numbers.entry(host).or_insert(next)
    };
    (hosts.iter().map(|&host| number(host)).collect(), are_listed)
}

impl Placement {
    /// Places the ranks that were recorded on `hosts`, as docs/machines.md describes.
    pub fn new(machine: &Machine, hosts: &[&str], wish: Wish) -> Self {
        let ends = Vec::from_iter(machine.levels.iter().map(|level| {
            let sizes = level.sizes.iter();
            Vec::from_iter(sizes.scan(0, |end, &size| {
                *end += u64::from(size);
                Some(*end)
            }))
        }));
        // The levels within a node, and the node's own.
        let inner = machine.node_level().map_or(0, |level| level + 1);
        let has_size = inner > 0 && !ends[inner - 1].is_empty();
        let (recorded, are_listed) = recorded_nodes(machine, hosts);
        let is_spread = recorded.iter().any(|&node| node != recorded[0]);
        let is_recorded = match wish {
            Wish { order: None, ranks_per_node: None } => is_spread && (are_listed || !has_size),
            _ => wish.order == Some(Order::Recorded),
        } && inner > 0;
        let usual_per_node = || {
            let shares_first = recorded.iter().filter(|&&node| is_spread && node == recorded[0]);
            shares_first.count().max(1) as u32
        };
        let per_node = wish.ranks_per_node.unwrap_or_else(usual_per_node);
        let block_node = |rank: u32| match wish.ranks_per_node {
            None if has_size => ends[..inner].iter().fold(rank, |it, ends| group_of(it, ends)),
            _ => rank / per_node,
        };
        let mut nodes = Vec::from_iter((0..hosts.len() as u32).map(block_node));
        if inner == ends.len() {
            nodes.fill(0);
        } else if inner == 0 {
            nodes = (0..hosts.len() as u32).collect();
        } else if is_recorded {
            nodes = recorded;
        } else if wish.order == Some(Order::RoundRobin) {
            let mut turns = Vec::from_iter(slots_of(&nodes).into_iter().zip(nodes));
            turns.sort_unstable();
            nodes = turns.into_iter().map(|(_, node)| node).collect();
        }

        let (mut groups, mut inner_numbers) = (Vec::new(), vec![HashMap::new(); inner]);
        let slots = slots_of(&nodes);
        for (&node, &slot) in nodes.iter().zip(&slots) {
            let mut group = slot;
            for (numbers, ends) in inner_numbers.iter_mut().zip(&ends).take(inner.max(1) - 1) {
                group = group_of(group, ends);
                let next = numbers.len() as u32;
                groups.push(*numbers.entry((node, group)).or_insert(next));
            }
            groups.extend((inner > 0).then_some(node));
            groups.extend(ends[inner..].iter().scan(node, |group, ends| {
                *group = group_of(*group, ends);
                Some(*group)
            }));
        }
        let description = describe(&slots, is_recorded, wish.order);
        Self { groups, levels: ends.len(), nodes, is_recorded, description }
    }

    /// The number of ranks.
    pub fn ranks(&self) -> u32 {
        self.nodes.len() as u32
    }

    /// A rank's node.
    pub fn node(&self, rank: u32) -> u32 {
        self.nodes[rank as usize]
    }

    /// A rank's group at each level.
    #[inline]
    pub fn groups(&self, rank: u32) -> &[u32] {
        &self.groups[rank as usize * self.levels..][..self.levels]
    }

    /// The first level at which two ranks share a group.
    #[inline]
    pub fn level_between(&self, one: u32, other: u32) -> usize {
        self.groups(one).iter().zip(self.groups(other)).take_while(|(a, b)| a != b).count()
    }
}

/// Each rank's number within its node.
fn slots_of(nodes: &[u32]) -> Vec<u32> {
    let mut taken: HashMap<u32, u32> = HashMap::new();
    let take = |node: &u32| {
        let count = taken.entry(*node).or_default();
        std::mem::replace(count, *count + 1)
    };
    nodes.iter().map(take).collect()
}

fn describe(slots: &[u32], is_recorded: bool, order: Option<Order>) -> String {
    let nodes = slots.iter().filter(|&&slot| slot == 0).count();
    let most = slots.iter().max().map_or(0, |&slot| slot as usize + 1);
    let up_to = if most * nodes == slots.len() { "" } else { "up to " };
    let how = match order {
        _ if is_recorded => ", as recorded",
        Some(Order::RoundRobin) => ", dealt in turn",
        _ => "",
    };
    match (nodes, most) {
        (1, _) => "all ranks on one node".into(),
        (_, 1) => format!("each rank on a node of its own{how}"),
        _ => format!("{up_to}{most} ranks on each of {nodes} nodes{how}"),
    }
}
