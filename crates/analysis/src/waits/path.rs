//! The critical path, built forwards.
//!
//! Each rank has the path that leads to it. When a wait ends, the waiter drops its own and takes
//! that of the rank it waited for. Paths share their beginnings, and so form a tree.

use std::ops::Range;

use rankle_trace::Rank;
use serde::{Deserialize, Serialize};

use super::Arrival;
use crate::steps::Subject;

/// A path keeps about this many segments, and samples any more.
const MAX_SEGMENTS: f64 = 40_000.0;
/// Groups of ranks that never meet have a path each, so all paths together are bounded too.
const MAX_NODES: usize = 1 << 21;

/// A stretch of the path on one rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub rank: Rank,
    pub time: Range<u64>,
    /// The time that it stands for: its own, unless it was drawn from several.
    pub weight_ns: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Path {
    pub segments: Vec<Segment>,
    pub hops: u64,
}

type Link = Option<u32>;

struct Node {
    segment: Segment,
    before: Link,
    users: u32,
    depth: u32,
    hops: u64,
}

pub(super) struct Paths {
    nodes: Vec<Node>,
    free: Vec<u32>,
    /// By rank: the path until it took over, and when that was.
    heads: Vec<(Link, u64)>,
    /// The latest node, which all who wait in one collective share.
    latest: Option<(Rank, u64, u32)>,
    start_ns: u64,
    segments_per_ns: f64,
    random: u64,
}

impl Paths {
    pub fn new(subject: Subject) -> Self {
        let window = subject.spans.outline(subject.trace);
        Self {
            nodes: Vec::new(),
            free: Vec::new(),
            heads: subject.spans.by_rank.iter().map(|span| (None, span.start)).collect(),
            latest: None,
            start_ns: window.start,
            segments_per_ns: MAX_SEGMENTS / (window.end - window.start).max(1) as f64,
            random: 0,
        }
    }

    #[inline]
    pub fn hand_over(&mut self, cause: Arrival, waiter: Rank) {
        let node = match self.latest {
            Some((rank, at_ns, node)) if (rank, at_ns) == (cause.rank, cause.at_ns) => node,
            // The cause has waited again since, so what led to this moment is no longer known.
            _ if self.heads[cause.rank.index()].1 > cause.at_ns => return,
            _ => self.extend(cause.rank, cause.at_ns),
        };
        self.latest = Some((cause.rank, cause.at_ns, node));
        self.nodes[node as usize].users += 1;
        let (dropped, _) =
            std::mem::replace(&mut self.heads[waiter.index()], (Some(node), cause.at_ns));
        self.release(dropped);
    }

    /// A node for a rank's path up to some time.
    fn extend(&mut self, rank: Rank, end_ns: u64) -> u32 {
        let (mut before, start_ns) = self.heads[rank.index()];
        let mut segment = Segment { rank, time: start_ns..end_ns, weight_ns: end_ns - start_ns };
        let (mut depth, mut hops) = (1, 0);
        if let Some(last) = before.map(|node| &self.nodes[node as usize]) {
            (depth, hops) = (last.depth + 1, last.hops + 1);
            let elapsed_ns = end_ns.saturating_sub(self.start_ns);
            let allowed = MAX_SEGMENTS / 4.0 + elapsed_ns as f64 * self.segments_per_ns;
            if f64::from(depth) > allowed || self.nodes.len() - self.free.len() > MAX_NODES {
                // One of the two stands for both, drawn by weight, so that shares keep their means.
                let weight_ns = last.segment.weight_ns.saturating_add(segment.weight_ns);
                self.random = self.random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
                let drawn_ns = ((u128::from(self.random) * u128::from(weight_ns)) >> 64) as u64;
                if drawn_ns < last.segment.weight_ns {
                    segment = last.segment.clone();
                }
                (segment.weight_ns, before, depth) = (weight_ns, last.before, last.depth);
            }
        }
        if let Some(before) = before {
            self.nodes[before as usize].users += 1;
        }
        let node = Node { segment, before, users: 0, depth, hops };
        match self.free.pop() {
            Some(free) => {
                self.nodes[free as usize] = node;
                free
            }
            None => {
                self.nodes.push(node);
                self.nodes.len() as u32 - 1
            }
        }
    }

    fn release(&mut self, mut link: Link) {
        while let Some(at) = link {
            let node = &mut self.nodes[at as usize];
            node.users -= 1;
            if node.users > 0 {
                return;
            }
            link = node.before;
            self.free.push(at);
        }
    }

    /// The path of the rank that ends last. Of several, it is the one that has waited least lately.
    pub fn finish(mut self, spans: &[Range<u64>]) -> Option<Path> {
        let ends = (0..).map(Rank).zip(spans).filter(|(_, span)| !span.is_empty());
        let (rank, span) = ends.max_by_key(|(rank, span)| {
            (span.end, std::cmp::Reverse((self.heads[rank.index()].1, *rank)))
        })?;
        let last = self.extend(rank, span.end.max(self.heads[rank.index()].1));
        let chain = std::iter::successors(Some(last), |&at| self.nodes[at as usize].before);
        let mut segments: Vec<_> =
            chain.map(|at| self.nodes[at as usize].segment.clone()).collect();
        segments.reverse();
        Some(Path { segments, hops: self.nodes[last as usize].hops })
    }
}
