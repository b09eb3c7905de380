//! Sorts nodes into sites by the latencies between them.
//!
//! Each node begins as a site of its own. In each round, the pivots of two sites time their way to
//! each other, all pairs at once, and sites that are near become one. So the number of rounds grows
//! with the logarithm of the number of nodes.

use std::collections::HashSet;
use std::time::Instant;

use rankle_mpi::{Communicator, MpiError};
use rankle_topology::{FAR_LATENCY_NS, Topology};

use super::members::Node;
use super::{Outer, Source};

/// Where all nodes are far from each other, proving it would take as many rounds as there are nodes.
const MAX_ROUNDS: usize = 64;
/// One quick round trip proves that two nodes are near. Slow ones may be those of a busy machine,
/// so they are repeated for this long, and at least so often.
const PATIENCE_NS: f64 = 2e8;
const MIN_TRIPS: usize = 8;

/// Two nodes, the lower one first.
type Pair = (usize, usize);

/// Collective. There is a level only if there are several sites.
pub fn levels(comm: &Communicator, nodes: &[Node]) -> Result<Outer, MpiError> {
    if nodes.len() == 1 {
        return Ok(Outer::of_one_node());
    }
    let pivots = pivots_of(nodes.len(), |pairs| {
        let leaders = pairs.iter().map(|&(one, other)| (nodes[one].leader, nodes[other].leader));
        let is_near = match leaders.clone().find(|it| it.0 == comm.rank() || it.1 == comm.rank()) {
            Some((timer, other)) if timer == comm.rank() => is_near(comm, other)?,
            Some((timer, _)) => echo(comm, timer).map(|()| false)?,
            None => false,
        };
        let answers = comm.all_gather(&[is_near.into()])?;
        Ok(leaders.map(|(timer, _)| answers[timer as usize] == [1]).collect())
    })?;
    let names = Vec::from_iter(pivots.iter().any(|&it| it > 0).then(|| Topology::SITE.to_owned()));
    let site =
        |&pivot: &usize| names.iter().map(|_| format!("near {}", nodes[pivot].host)).collect();
    let groups = pivots.iter().map(site).collect();
    Ok(Outer { names, groups, source: Source::Latency })
}

/// For each node, the first node of its site. No node is in two pairs of one question.
fn pivots_of(
    nodes: usize,
    mut are_near: impl FnMut(&[Pair]) -> Result<Vec<bool>, MpiError>,
) -> Result<Vec<usize>, MpiError> {
    let (mut pivots, mut far) = (Vec::from_iter(0..nodes), HashSet::new());
    for _ in 0..MAX_ROUNDS {
        let (mut pairs, mut waiting) = (Vec::new(), Vec::new());
        for pivot in (0..nodes).filter(|&node| pivots[node] == node) {
            match waiting.iter().position(|&earlier| !far.contains(&(earlier, pivot))) {
                Some(at) => pairs.push((waiting.remove(at), pivot)),
                None => waiting.push(pivot),
            }
        }
        if pairs.is_empty() {
            break;
        }
        for (&(one, other), is_near) in pairs.iter().zip(are_near(&pairs)?) {
            match is_near {
                true => pivots[other] = one,
                false => _ = far.insert((one, other)),
            }
        }
        (0..nodes).for_each(|node| pivots[node] = pivots[pivots[node]]);
        let renamed = far.iter().map(|&(one, other)| (pivots[one], pivots[other]));
        far = renamed.map(|(one, other)| (one.min(other), one.max(other))).collect();
    }
    Ok(pivots)
}

const AGAIN: [u8; 1] = [1];
const DONE: [u8; 1] = [0];

fn is_near(comm: &Communicator, peer: u32) -> Result<bool, MpiError> {
    let round_trip_ns = || {
        let start = Instant::now();
        comm.exchange(&[(peer, &AGAIN)], &mut [(peer, &mut [0])])?;
        Ok::<_, MpiError>(start.elapsed().as_nanos() as f64)
    };
    // The first message opens the connection, and may find the peer still elsewhere.
    let (mut least_ns, mut spent_ns, mut trips) = (round_trip_ns()?, 0.0, 0);
    while least_ns >= 2.0 * FAR_LATENCY_NS && (trips < MIN_TRIPS || spent_ns < PATIENCE_NS) {
        let time_ns = round_trip_ns()?;
        (least_ns, spent_ns, trips) = (least_ns.min(time_ns), spent_ns + time_ns, trips + 1);
    }
    comm.exchange(&[(peer, &DONE)], &mut [])?;
    Ok(least_ns < 2.0 * FAR_LATENCY_NS)
}

fn echo(comm: &Communicator, peer: u32) -> Result<(), MpiError> {
    loop {
        let mut word = DONE;
        comm.exchange(&[], &mut [(peer, &mut word)])?;
        if word == DONE {
            return Ok(());
        }
        comm.exchange(&[(peer, &word)], &mut [])?;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The pivots, and the number of rounds.
    fn sorted(sites: &[usize]) -> (Vec<usize>, usize) {
        let mut rounds = 0;
        let pivots = pivots_of(sites.len(), |pairs| {
            let ends = HashSet::<usize>::from_iter(pairs.iter().flat_map(|it| [it.0, it.1]));
            assert_eq!(ends.len(), 2 * pairs.len());
            rounds += 1;
            Ok(pairs.iter().map(|&(one, other)| sites[one] == sites[other]).collect())
        });
        (pivots.unwrap(), rounds)
    }

    #[test]
    fn sites_are_found_in_few_rounds_for_any_placement() {
        for (nodes, count) in [(1, 1), (2, 2), (7, 3), (1000, 1), (1000, 2), (1000, 7)] {
            let in_blocks = |node: usize| node * count / nodes;
            let in_turn = |node: usize| node % count;
            let scattered = |node: usize| (node * node * 7919 % 1009) % count;
            for site_of in [&in_blocks as &dyn Fn(usize) -> usize, &in_turn, &scattered] {
                let sites = Vec::from_iter((0..nodes).map(site_of));
                let first = |site| sites.iter().position(|it| it == site).unwrap();
                let (pivots, rounds) = sorted(&sites);
                assert_eq!(pivots, Vec::from_iter(sites.iter().map(first)));
                assert!(rounds <= 10 + 4 * count, "{rounds} for {nodes} nodes at {count} sites");
            }
        }
    }

    #[test]
    fn one_node_is_not_timed_and_a_slow_network_not_for_ever() {
        assert_eq!(sorted(&[0]).1, 0);
        let apart = Vec::from_iter(0..500);
        assert_eq!(sorted(&apart), (apart, MAX_ROUNDS));
    }
}
