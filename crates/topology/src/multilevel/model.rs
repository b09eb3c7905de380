//! Prices the methods for a call, and chooses one.
//!
//! A message costs a latency, an overhead at each end, and its size over the link's rate. A pipeline
//! costs its first segment's way, and for each further segment the time of its busiest link.

use super::flat_cost::{FlatCost, start_ns};
use super::{Algorithm, Hierarchy, Inside, Method, Shape, Top};
use crate::schedule::Collective::{self, *};
use crate::{Level, Topology};

/// The collectives that have methods.
pub const BOOSTED: [Collective; 12] = [
    Barrier,
    Bcast,
    Reduce,
    Allreduce,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    ReduceScatter,
];

/// Small enough to need no handshake over TCP, and large enough for fast links.
const SEGMENTS_BYTES: [u64; 2] = [32 << 10, 256 << 10];
/// Each with each needs buffers and messages that grow with the square.
const MAX_DIRECT_GROUPS: u32 = 16;
/// A leader holds all rows of its group in an Alltoall, three times.
const MAX_ALLTOALL_BYTES: u64 = 64 << 20;
/// The model is rough, so a method has to promise this much to replace the MPI's own.
const LEAST_GAIN: f64 = 1.2;

/// Shared memory: until another core sees a flag, and for each further flag that one core reads.
const FLAG_NS: f64 = 90.0;
const FURTHER_FLAG_NS: f64 = 25.0;
/// What calls lose when they cannot follow each other in one direction.
const TURNING_NS: f64 = 400.0;
/// A copy, or a combination.
pub(super) const COPY_BYTES_PER_NS: f64 = 16.0;

/// The costs of collectives on one communicator.
#[derive(Clone, Debug)]
pub struct Model {
    /// For each tier: its links, the most groups that they join, and whether those are far apart.
    tiers: Vec<(Level, u32, bool)>,
    network_tiers: usize,
    size: u32,
    node_size: u32,
    top_group_size: u32,
    has_shared_memory: bool,
    flat: FlatCost,
}

/// A pipeline's two costs.
#[derive(Clone, Copy, Default)]
struct Flow {
    first_ns: f64,
    each_ns: f64,
}

impl Flow {
    fn then(self, next: Self) -> Self {
        Self { first_ns: self.first_ns + next.first_ns, each_ns: self.each_ns.max(next.each_ns) }
    }

    fn time_ns(self, segments: f64) -> f64 {
        self.first_ns + (segments - 1.0).max(0.0) * self.each_ns
    }
}

fn halvings(count: u32) -> f64 {
    count.next_power_of_two().ilog2().into()
}

/// The same segment through a tree of `width` groups.
fn spread(link: &Level, width: u32, shape: Shape, segment_bytes: u64) -> Flow {
    let (others, depth) = (f64::from(width - 1), f64::from(width.ilog2()));
    let (hops, sends_on_the_way, fan) = match shape {
        Shape::Flat => (1.0, others, others),
        Shape::Binomial => (depth, halvings(width), halvings(width)),
        Shape::Binary => (depth, (2.0 * depth).min(others), others.min(2.0)),
        Shape::Chain => (others, others, 1.0),
    };
    let send_ns = link.overhead_ns.max(link.wire_ns(segment_bytes));
    let first_ns = hops * (link.latency_ns + link.overhead_ns) + sends_on_the_way * send_ns;
    Flow { first_ns, each_ns: fan * send_ns }
}

fn cheapest<T>(choices: impl IntoIterator<Item = T>, time_ns: impl Fn(&T) -> f64) -> Option<T> {
    let priced = choices.into_iter().map(|choice| (time_ns(&choice), choice));
    priced.min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

/// Whether each member's data stays apart from the others'.
fn has_blocks(collective: Collective) -> bool {
    !matches!(collective, Barrier | Bcast | Reduce | Allreduce)
}

impl Model {
    /// `links` are as [`Topology::typical_links`] gives them.
    pub fn new(
        topology: &Topology,
        hierarchy: &Hierarchy,
        links: &[Level],
        has_shared_memory: bool,
    ) -> Self {
        let link_of = |level: usize| {
            &links[if level > topology.node_level() { links.len() - 1 } else { level }]
        };
        let links = Vec::from_iter(hierarchy.tiers.iter().map(|it| link_of(it.level).clone()));
        let tiers = hierarchy.tiers.iter().zip(&links);
        let tiers =
            tiers.map(|(tier, link)| (link.clone(), tier.width, topology.is_far(tier.level)));
        Self {
            tiers: tiers.collect(),
            network_tiers: hierarchy.network_tiers,
            size: hierarchy.size(),
            node_size: hierarchy.widest_node(),
            top_group_size: hierarchy.top_groups().map(|it| it.len() as u32).max().unwrap_or(1),
            has_shared_memory,
            flat: FlatCost::new(hierarchy, &links),
        }
    }

    /// The method for a call, or `None` for the MPI's own. `total_bytes` is the size of the whole
    /// buffer, or for an Alltoall that of one member's. Sizes count by their power of two.
    pub fn choose(
        &self,
        collective: Collective,
        total_bytes: u64,
        algorithm: Algorithm,
    ) -> Option<Method> {
        let total_bytes = total_bytes
            .checked_next_power_of_two()
            .filter(|_| total_bytes > 0)
            .unwrap_or(total_bytes);
        let is_one_node = self.network_tiers == 0;
        let held_bytes = total_bytes.saturating_mul(self.top_group_size.into());
        if algorithm == Algorithm::Native
            || self.size < 2
            || !BOOSTED.contains(&collective)
            || (is_one_node && !self.has_shared_memory)
            || (collective == Alltoall && !is_one_node && held_bytes > MAX_ALLTOALL_BYTES)
        {
            return None;
        }
        let time_ns = |method: &Method| self.time_ns(collective, total_bytes, method);
        let best = cheapest(self.methods(collective, total_bytes, algorithm), time_ns)?;
        // Between sites ours never sends more, and an MPI seldom does as well as it could. But it
        // too sends straight where blocks differ for each pair, or only the root knows their sizes.
        let is_safe = self.tiers[0].2 && !matches!(collective, Alltoall | Gatherv | Scatterv);
        let margin = if is_safe { 1.0 / LEAST_GAIN } else { LEAST_GAIN };
        let wins = time_ns(&best) * margin < self.native_ns(collective, total_bytes);
        (wins || algorithm != Algorithm::Auto).then_some(best)
    }

    /// The time of the best flat algorithm.
    pub fn native_ns(&self, collective: Collective, total_bytes: u64) -> f64 {
        self.flat.time_ns(collective, total_bytes)
    }

    fn methods(
        &self,
        collective: Collective,
        total_bytes: u64,
        algorithm: Algorithm,
    ) -> Vec<Method> {
        let (_, top_width, is_far) = self.tiers[0];
        let is_small = total_bytes <= 1 << 10;
        let tops: &[Top] = match (collective, algorithm) {
            (Alltoall, _) => &[Top::Direct],
            _ if collective.has_root() || algorithm == Algorithm::Tree => &[Top::Tree],
            (Barrier, _) => &[Top::Doubling, Top::Tree],
            (_, Algorithm::Direct) => &[Top::Direct],
            // Among more than two, doubling sends more than it must.
            (Allreduce, _) if !is_far || top_width == 2 || is_small => {
                &[Top::Doubling, Top::Direct, Top::Tree]
            }
            // A tree would pass blocks through a site that has no use for them.
            (ReduceScatter, _) if is_far && top_width <= MAX_DIRECT_GROUPS => &[Top::Direct],
            _ => &[Top::Direct, Top::Tree],
        };
        let may_be_direct = top_width <= MAX_DIRECT_GROUPS || tops.len() == 1;
        let insides: &[Option<Inside>] = match algorithm {
            _ if !self.has_shared_memory => &[None],
            Algorithm::SingleLeader => &[Some(Inside::SingleLeader)],
            Algorithm::SeveralLeaders => &[Some(Inside::SeveralLeaders)],
            Algorithm::Partitioned => &[Some(Inside::Partitioned)],
            _ => &[
                Some(Inside::SingleLeader),
                Some(Inside::SeveralLeaders),
                Some(Inside::Partitioned),
            ],
        };
        let mut methods = Vec::new();
        for &segment_bytes in &SEGMENTS_BYTES[..if is_far { 1 } else { 2 }] {
            let shapes = self.shapes(collective, total_bytes, segment_bytes);
            for &top in tops.iter().filter(|&&top| top != Top::Direct || may_be_direct) {
                let method =
                    |&inside| Method { inside, top, shapes: shapes.clone(), segment_bytes };
                methods.extend(insides.iter().map(method));
            }
        }
        methods
    }

    fn shapes(&self, collective: Collective, total_bytes: u64, segment_bytes: u64) -> Vec<Shape> {
        let count = if self.has_shared_memory { self.network_tiers } else { self.tiers.len() };
        let segments = total_bytes.div_ceil(segment_bytes) as f64;
        let shapes = self.tiers[..count].iter().map(|(link, width, is_far)| {
            let choices: &[Shape] = match collective {
                Gather | Gatherv | Scatter | Scatterv | Alltoall if *is_far => &[Shape::Flat],
                _ if has_blocks(collective) => &[Shape::Flat, Shape::Binomial],
                _ => &[Shape::Flat, Shape::Binomial, Shape::Binary, Shape::Chain],
            };
            let flow = |shape| spread(link, *width, shape, total_bytes.min(segment_bytes));
            *cheapest(choices, |&&shape| flow(shape).time_ns(segments)).expect("there are choices")
        });
        shapes.collect()
    }

    /// The time of a call by one of our methods, from when all members have begun.
    pub fn time_ns(&self, collective: Collective, total_bytes: u64, method: &Method) -> f64 {
        let counts_ns = match collective {
            Gatherv | Scatterv => {
                let method = Method {
                    inside: method.inside.and(Some(Inside::SingleLeader)),
                    ..method.clone()
                };
                TURNING_NS + self.time_ns(Bcast, 8 * u64::from(self.size), &method)
            }
            _ => 0.0,
        };
        let node_ns = method.inside.map_or(0.0, |it| self.node_ns(collective, total_bytes, it));
        if self.network_tiers == 0 {
            return counts_ns + node_ns;
        }
        let network_ns = self.network_ns(collective, total_bytes, method);
        if has_blocks(collective) {
            return counts_ns + node_ns + network_ns + total_bytes as f64 / COPY_BYTES_PER_NS;
        }
        // Segments pass through the node while others are on the network.
        let segments = total_bytes.div_ceil(method.segment_bytes).max(1) as f64;
        node_ns.max(network_ns) + node_ns.min(network_ns) / segments
    }

    fn network_ns(&self, collective: Collective, total_bytes: u64, method: &Method) -> f64 {
        let segment_bytes = total_bytes.min(method.segment_bytes);
        let segments = total_bytes.div_ceil(method.segment_bytes) as f64;
        let first_tier = usize::from(method.top != Top::Tree);
        let tiers = || self.tiers.iter().zip(&method.shapes).skip(first_tier);
        let tree = tiers().fold(Flow::default(), |flow, ((link, width, _), &shape)| {
            flow.then(spread(link, *width, shape, segment_bytes))
        });
        // Blocks of so many bytes in all come together, or go apart.
        let blocks_ns = |mut group_bytes: f64| {
            let (mut latency_ns, mut wire_ns) = (0.0, 0.0_f64);
            for ((link, width, _), &shape) in tiers() {
                let child_bytes = group_bytes / f64::from(*width);
                latency_ns += spread(link, *width, shape, 0).first_ns;
                wire_ns = wire_ns.max(link.wire_ns((group_bytes - child_bytes) as u64));
                group_bytes = child_bytes;
            }
            latency_ns + wire_ns
        };
        let (link, width, _) = &self.tiers[0];
        let (groups, whole) = (f64::from(*width), total_bytes as f64);
        // Each leader sends its share of every segment to all others, at the same time.
        let direct = |size_bytes: u64| {
            let each_ns = link.wire_ns(size_bytes) * (groups - 1.0) / groups;
            Flow {
                first_ns: link.message_ns(0) + each_ns.max((groups - 2.0) * link.overhead_ns),
                each_ns,
            }
        };
        let twice = |flow: Flow, each: f64| Flow {
            first_ns: 2.0 * flow.first_ns,
            each_ns: each * flow.each_ns,
        };
        match (collective, method.top) {
            (Bcast | Reduce, _) => tree.time_ns(segments),
            (Barrier | Allreduce, top) => {
                // Up and down use a link's two directions, but a member in between needs both twice.
                let trees = twice(tree, if tiers().any(|it| it.0.1 > 2) { 1.5 } else { 1.0 });
                let rounds =
                    f64::from(width.ilog2()) + if width.is_power_of_two() { 0.0 } else { 2.0 };
                let pair = spread(link, 2, Shape::Flat, segment_bytes);
                let top = match top {
                    Top::Tree => Flow::default(),
                    Top::Doubling => {
                        Flow { first_ns: rounds * pair.first_ns, each_ns: rounds * pair.each_ns }
                    }
                    Top::Direct => twice(direct(segment_bytes), 2.0),
                };
                trees.then(top).time_ns(segments)
            }
            (Alltoall, _) => {
                let held_bytes = total_bytes * u64::from(self.top_group_size);
                let sorting_ns = 2.0
                    * (held_bytes as f64 / COPY_BYTES_PER_NS
                        + f64::from(self.size * 4) * f64::from(self.top_group_size));
                // These messages alone are not cut into segments.
                let handshake_ns = start_ns(link, held_bytes as f64 / groups) - link.message_ns(0);
                let exchange_ns = handshake_ns + direct(held_bytes).first_ns;
                2.0 * blocks_ns(held_bytes as f64) + exchange_ns + sorting_ns
            }
            (Allgather | Allgatherv | ReduceScatter, Top::Direct) => {
                blocks_ns(whole / groups) + tree.then(direct(segment_bytes)).time_ns(segments)
            }
            (Allgather | Allgatherv | ReduceScatter, _) => {
                blocks_ns(whole) + tree.time_ns(segments)
            }
            _ => blocks_ns(whole),
        }
    }

    /// The part of a call that takes place in shared memory.
    fn node_ns(&self, collective: Collective, total_bytes: u64, inside: Inside) -> f64 {
        if self.node_size < 2 {
            return 0.0;
        }
        let (count, is_alone) = (f64::from(self.node_size), self.network_tiers == 0);
        let whole_ns = total_bytes as f64 / COPY_BYTES_PER_NS;
        let read = |members: f64, each_ns: f64| FLAG_NS + members * (FURTHER_FLAG_NS + each_ns);
        // A writer and its readers overlap from the second chunk on.
        let write_ns = whole_ns.min(SEGMENTS_BYTES[0] as f64 / COPY_BYTES_PER_NS);
        let hand_out_ns = write_ns + read(1.0, whole_ns) + count * FURTHER_FLAG_NS / 8.0;
        let groups = Self::leaders_among(self.node_size);
        let (leaders, led) = (f64::from(groups), f64::from(self.node_size.div_ceil(groups)));
        let in_groups_ns = if led > 1.0 { write_ns + read(led - 1.0, whole_ns) } else { 0.0 };
        let own_part_ns = whole_ns * (count - 1.0) / count + read(count - 1.0, whole_ns / count);
        let partitioned_ns = own_part_ns + whole_ns / count + read(count - 1.0, whole_ns / count);
        let reduce_ns = match inside {
            Inside::SingleLeader => write_ns + read(count - 1.0, whole_ns),
            Inside::SeveralLeaders => in_groups_ns + write_ns + read(leaders - 1.0, whole_ns),
            Inside::Partitioned => partitioned_ns,
        };
        let node_share = count / f64::from(self.size);
        let blocks_ns = |share: f64| write_ns / count + read(count, whole_ns * share / count);
        match (collective, inside) {
            (Bcast, Inside::SeveralLeaders) => {
                write_ns + 2.0 * read(1.0, whole_ns) + (leaders + led) * FURTHER_FLAG_NS / 8.0
            }
            (Bcast, _) => hand_out_ns,
            (Reduce, _) => reduce_ns,
            (Barrier | Allreduce, Inside::Partitioned) if is_alone => partitioned_ns,
            (Barrier | Allreduce, Inside::SeveralLeaders) if is_alone => {
                let back_ns = if led > 1.0 { hand_out_ns } else { 0.0 };
                in_groups_ns + whole_ns + read(leaders - 1.0, whole_ns) + back_ns
            }
            (Barrier | Allreduce, _) => reduce_ns + hand_out_ns,
            (Allgather | Allgatherv, _) if !is_alone => blocks_ns(node_share) + hand_out_ns,
            (Allgather | Allgatherv, _) => whole_ns / count + blocks_ns(1.0),
            (ReduceScatter, _) if is_alone => own_part_ns,
            (ReduceScatter, _) => reduce_ns + blocks_ns(node_share),
            (Alltoall, _) if is_alone => whole_ns * (count - 1.0) / count + blocks_ns(1.0),
            (Alltoall, _) => 2.0 * blocks_ns(count),
            _ => blocks_ns(node_share),
        }
    }

    /// How many leaders so many members of a node have, unless its sockets or caches suggest more.
    /// A few are all leaders.
    pub fn leaders_among(members: u32) -> u32 {
        if members <= 4 { members } else { members.isqrt() }
    }
}
