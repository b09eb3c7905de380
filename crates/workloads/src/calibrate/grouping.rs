//! Finds the levels: sockets and hosts from the kernel, and groups of hosts from their latencies.

use rankle_mpi::MpiError;
use rankle_topology::Level;

use super::probes::{Pair, Probes};
use crate::{Team, host};

/// A latency of so many times the next lower one begins a level.
const LEVEL_RATIO: f64 = 4.0;
/// So many hosts time their way to all others.
const MAX_PIVOTS: usize = 16;

pub(super) struct Tier {
    pub name: String,
    pub sizes: Vec<u32>,
    /// Ranks that meet at this level: all between the same two members, unless those are ranks.
    pub pairs: Vec<Pair>,
    pub is_between_hosts: bool,
}

/// Numbers the values in the order of their first appearance.
fn numbered<T: PartialEq>(values: &[T]) -> Vec<usize> {
    let mut firsts: Vec<&T> = Vec::new();
    let number = |value| {
        firsts.iter().position(|it| *it == value).unwrap_or_else(|| {
            firsts.push(value);
            firsts.len() - 1
        })
    };
    values.iter().map(number).collect()
}

/// Gives the hosts in order, and the levels.
pub(super) fn find(team: Team, probes: &Probes) -> Result<(Vec<String>, Vec<Tier>), MpiError> {
    let names = team.all_gather(host::name().as_bytes())?;
    let sockets = team.all_gather(host::socket().as_slice())?;
    let host_of = numbered(&names);
    let mut leaders = Vec::new();
    (0..)
        .zip(&host_of)
        .for_each(|(rank, &host)| leaders.extend((host == leaders.len()).then_some(rank)));
    let mut latencies = Vec::new();
    let pivots = Vec::from_iter((0..leaders.len()).step_by(leaders.len().div_ceil(MAX_PIVOTS)));
    for &pivot in &pivots {
        for other in (0..leaders.len()).filter(|it| *it > pivot || !pivots.contains(it)) {
            latencies.push((
                probes.least_round_trip_ns((leaders[pivot], leaders[other]))?,
                pivot,
                other,
            ));
        }
    }
    let socket_of =
        sockets.iter().zip(&host_of).map(|(socket, host)| Some((*host, *socket.first()?)));
    let socket_of = Option::<Vec<_>>::from_iter(socket_of).map(|it| numbered(&it));
    let (order, tiers) = tiers(socket_of, &host_of, latencies);
    let mut hosts = Vec::from_iter(
        order.iter().map(|&rank| String::from_utf8_lossy(&names[rank]).into_owned()),
    );
    hosts.dedup();
    Ok((hosts, tiers))
}

/// By level and host, its group. The latencies name two hosts each.
fn groups_of_hosts(hosts: usize, mut latencies: Vec<(f64, usize, usize)>) -> Vec<Vec<usize>> {
    latencies.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut groups, mut levels) = (Vec::from_iter(0..hosts), Vec::new());
    for alike in latencies.chunk_by(|a, b| b.0 < LEVEL_RATIO * a.0) {
        let before = groups.clone();
        for &(_, one, other) in alike {
            let (kept, gone) = (groups[one].min(groups[other]), groups[one].max(groups[other]));
            if kept != gone {
                groups.iter_mut().filter(|it| **it == gone).for_each(|it| *it = kept);
            }
        }
        levels.extend((groups != before).then(|| groups.clone()));
    }
    levels
}

/// Also gives the ranks in an order that keeps each group together.
fn tiers(
    socket_of: Option<Vec<usize>>,
    host_of: &[usize],
    latencies: Vec<(f64, usize, usize)>,
) -> (Vec<usize>, Vec<Tier>) {
    let count = |groups: &[usize]| groups.iter().max().map_or(0, |last| last + 1);
    let socket_of = socket_of.filter(|it| count(host_of) < count(it) && count(it) < host_of.len());
    let mut levels = Vec::from_iter(socket_of.map(|groups| ("socket".to_owned(), groups)));
    levels.push((Level::NODE.into(), host_of.to_vec()));
    let (inner, outer) = (levels.len(), groups_of_hosts(count(host_of), latencies));
    levels.extend(outer.iter().enumerate().map(|(at, groups)| {
        let name = match (outer.len(), at) {
            (1, _) => "network".into(),
            (all, _) if at + 1 == all => "world".into(),
            (all, _) if at + 2 == all => "site".into(),
            _ => format!("rack-{}", at + 1),
        };
        (name, host_of.iter().map(|&host| groups[host]).collect())
    }));
    let mut order = Vec::from_iter(0..host_of.len());
    order.sort_by_key(|&rank| Vec::from_iter(levels.iter().rev().map(|(_, groups)| groups[rank])));

    let tier = |(at, (name, groups)): (usize, &(String, Vec<usize>))| {
        let member = |rank: usize| at.checked_sub(1).map_or(rank, |below| levels[below].1[rank]);
        let groups = order.chunk_by(|&a, &b| groups[a] == groups[b]);
        let groups = Vec::from_iter(
            groups.map(|it| Vec::from_iter(it.chunk_by(|&a, &b| member(a) == member(b)))),
        );
        let mut sizes = Vec::from_iter(groups.iter().map(|members| members.len() as u32));
        while sizes.len() > 1 && sizes[sizes.len() - 1] == sizes[sizes.len() - 2] {
            sizes.pop();
        }
        sizes.retain(|_| at + 1 < levels.len());
        let pair = |(one, other): (&usize, &usize)| (*one as u32, *other as u32);
        let pairs = match groups.iter().find(|members| members.len() > 1) {
            Some(members) if at == 0 => {
                members.chunks_exact(2).map(|two| pair((&two[0][0], &two[1][0]))).collect()
            }
            Some(members) => members[0].iter().zip(members[1]).map(pair).collect(),
            None => Vec::new(),
        };
        Tier { name: name.clone(), sizes, pairs, is_between_hosts: at >= inner }
    };
    let tiers = levels.iter().enumerate().map(tier).collect();
    (order, tiers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_that_were_dealt_in_turn_are_sorted_into_their_sites() {
        let site = |host: usize| host % 2;
        let pairs = (0..3).flat_map(|one| (one + 1..3).map(move |other| (one, other)));
        let latencies = pairs.map(|(a, b)| (if site(a) == site(b) { 2e4 } else { 1e7 }, a, b));
        let (order, tiers) = tiers(None, &[0, 1, 2, 0, 1, 2], latencies.collect());
        assert_eq!(order, [0, 3, 2, 5, 1, 4]);
        let found =
            Vec::from_iter(tiers.iter().map(|it| (&it.name[..], &it.sizes[..], &it.pairs[..])));
        assert_eq!(found[0], ("node", &[2][..], &[(0, 3)][..]));
        assert_eq!(found[1], ("site", &[2, 1][..], &[(0, 2), (3, 5)][..]));
        assert_eq!(found[2], ("world", &[][..], &[(0, 1), (3, 4)][..]));
    }
}
