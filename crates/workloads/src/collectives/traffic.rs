//! What a two-level plan costs on the links outside the nodes, which it does not know.

use std::collections::VecDeque;

use rankle_topology::multilevel::{Action, Blocks, Call, Hierarchy, Method, Plan, Step};
use rankle_topology::schedule::Collective::*;
use rankle_topology::{Level, Topology};
use rustc_hash::FxHashMap;

use super::data::{Case, ROOT};
use super::parting_level;

/// The latencies on its longest way, and the time of its busiest link outside the nodes' own.
pub(super) fn outer_ns(
    topology: &Topology,
    links: &[Level],
    hierarchy: &Hierarchy,
    case: &Case,
    method: &Method,
) -> f64 {
    let block_bytes = case.size_bytes() / u64::from(hierarchy.size());
    let blocks = match case.collective {
        Barrier | Bcast | Reduce | Allreduce => Blocks::Whole(case.size_bytes()),
        _ => Blocks::Even(block_bytes),
    };
    let call = Call { collective: case.collective, root: ROOT, blocks, element_bytes: 8 };
    // The root is the first on its node, and so leads it like any other first member.
    let leaders = hierarchy.top_groups().filter(|_| !hierarchy.is_one_node());
    let plans = Vec::from_iter(leaders.map(|node| {
        let (leader, mut plan) = (hierarchy.member_at(node.start), Plan::default());
        match case.collective {
            Alltoall => hierarchy.plan_exchange(block_bytes, leader, &mut plan),
            _ => hierarchy.plan(&call, method, leader, &mut plan),
        }
        (leader, plan.steps)
    }));

    let mut loads_bytes: FxHashMap<_, u64> = FxHashMap::default();
    for (leader, step) in plans.iter().flat_map(|it| it.1.iter().map(|step| (it.0, step))) {
        for level in parting_level(topology, leader, step.peer)..topology.node_level() {
            let link = (level, topology.colours(leader)[level], step.action == Action::Send);
            *loads_bytes.entry(link).or_default() += step.bytes.end - step.bytes.start;
        }
    }
    let wires_ns = loads_bytes
        .iter()
        .map(|(&(level, ..), &load_bytes)| links[level].wire_ns(load_bytes) / links[level].links);
    let latency_ns = |from, to| links[parting_level(topology, from, to)].message_ns(0);
    longest_way_ns(&plans, latency_ns) + wires_ns.fold(0.0, f64::max)
}

/// Follows all leaders' steps, with messages that cost only their latency.
fn longest_way_ns(plans: &[(u32, Vec<Step>)], latency_ns: impl Fn(u32, u32) -> f64) -> f64 {
    let mut arrivals_ns: FxHashMap<(u32, u32), VecDeque<f64>> = FxHashMap::default();
    // By leader: its next step, the start of its round, and the latest arrival so far.
    let mut states = vec![(0, 0.0, 0.0_f64); plans.len()];
    // A round sends before it waits for any receive, and `None` ends it.
    let rounds = Vec::from_iter(plans.iter().map(|(_, steps)| {
        let rounds = steps.split_inclusive(|step| step.waits);
        Vec::from_iter(rounds.flat_map(|round| {
            let (sends, receives): (Vec<_>, Vec<_>) =
                round.iter().partition(|step| step.action == Action::Send);
            sends.into_iter().chain(receives).map(Some).chain([None])
        }))
    }));
    let mut has_moved = true;
    while std::mem::take(&mut has_moved) {
        for (((me, _), steps), (next, round_ns, end_ns)) in
            plans.iter().zip(&rounds).zip(&mut states)
        {
            while let Some(step) = steps.get(*next) {
                match step {
                    None => *round_ns = *end_ns,
                    Some(Step { action: Action::Send, peer, .. }) => {
                        let at_ns = *round_ns + latency_ns(*me, *peer);
                        arrivals_ns.entry((*me, *peer)).or_default().push_back(at_ns);
                    }
                    Some(Step { peer, .. }) => {
                        let queue = arrivals_ns.get_mut(&(*peer, *me));
                        let Some(at_ns) = queue.and_then(VecDeque::pop_front) else { break };
                        *end_ns = end_ns.max(at_ns);
                    }
                }
                (*next, has_moved) = (*next + 1, true);
            }
        }
    }
    states.iter().map(|state| state.2).fold(0.0, f64::max)
}
