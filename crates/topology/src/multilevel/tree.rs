//! One member's place in a tree that enters each group once.

use std::ops::Range;

use super::Hierarchy;

/// The tree among the groups of one tier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The first talks to all others. One latency, and no data is passed on.
    Flat,
    /// Halves the groups again and again.
    Binomial,
    /// Each has two children. Only for data that all get or combine.
    Binary,
    /// Each has one child, so a long pipeline runs at a link's full rate. The same.
    Chain,
}

/// A neighbour's position, and the positions at the far end of the edge from the root.
#[derive(Clone, Debug)]
pub(super) struct Edge {
    pub peer: u32,
    pub below: Range<u32>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tree {
    pub parent: Option<Edge>,
    /// Farthest first.
    pub children: Vec<Edge>,
}

impl Shape {
    /// Tells of each edge of `me` among `count` groups: the peer, the groups below the edge, and
    /// whether the peer is the parent.
    fn edges(
        self,
        count: usize,
        first: usize,
        me: usize,
        mut edge: impl FnMut(usize, Range<usize>, bool),
    ) {
        let fan = match self {
            Self::Binomial => {
                let (mut range, mut leader) = (0..count, first);
                while range.len() > 1 {
                    let middle = range.start + range.len().div_ceil(2);
                    let (low, high) = (range.start..middle, middle..range.end);
                    let (kept, given) = if leader < middle { (low, high) } else { (high, low) };
                    if me == leader {
                        edge(given.start, given.clone(), false);
                    } else if me == given.start {
                        edge(leader, given.clone(), true);
                    }
                    (leader, range) =
                        if given.contains(&me) { (given.start, given) } else { (leader, kept) };
                }
                return;
            }
            Self::Flat => count,
            Self::Binary => 2,
            Self::Chain => 1,
        };
        let (turned, real) = ((me + count - first) % count, |turned| (turned + first) % count);
        if turned > 0 {
            edge(real((turned - 1) / fan), me..me + 1, true);
        }
        for child in (turned * fan + 1..count).take(fan).map(real) {
            edge(child, child..child + 1, false);
        }
    }
}

impl Hierarchy {
    /// Replaces `tree` by that of position `me`, over the tiers from `first_tier` that have a shape.
    /// The root leads the groups that it is in, and the first member leads any other.
    pub(super) fn tree(
        &self,
        me: u32,
        root: Option<u32>,
        first_tier: usize,
        shapes: &[Shape],
        tree: &mut Tree,
    ) {
        tree.parent = None;
        tree.children.clear();
        let leader =
            |group: &Range<u32>| root.filter(|it| group.contains(it)).unwrap_or(group.start);
        let mut around = 0..self.size();
        for (index, (tier, shape)) in self.tiers.iter().zip(shapes).enumerate() {
            let (mine, base) = (tier.group_of(me), tier.group_of(around.start));
            let group = tier.positions(mine..mine + 1);
            if index >= first_tier && leader(&group) == me {
                let count = tier.group_of(around.end) - base;
                let first = tier.group_of(leader(&around)) - base;
                shape.edges(count, first, mine - base, |peer, below, is_parent| {
                    let peer = leader(&tier.positions(base + peer..base + peer + 1));
                    let edge =
                        Edge { peer, below: tier.positions(base + below.start..base + below.end) };
                    if is_parent { tree.parent = Some(edge) } else { tree.children.push(edge) }
                });
            }
            around = group;
        }
    }
}
