//! Which locations make up each rank, and which ranks each communicator.

use std::collections::BTreeMap;

use rankle_trace::{Communicator, Rank, ThreadKind};
use rustc_hash::FxHashMap;

use super::definitions::{Definitions, Group};
use crate::otf2::binding::constants::*;

/// The system tree is followed this far, in case it has a cycle.
const MAX_TREE_DEPTH: usize = 64;

pub(super) struct Process {
    pub host: String,
    /// The main thread first. Empty for a rank that is named and has no location.
    pub locations: Vec<(u64, ThreadKind)>,
}

/// The processes by rank, and a note if some locations had to be given to a rank by guess.
pub(super) fn processes(all: &Definitions) -> (Vec<Process>, Option<String>) {
    let kind_of = |location: &u64| match all.locations.get(location).map(|it| it.kind) {
        Some(LOCATION_TYPE_ACCELERATOR_STREAM) => ThreadKind::Gpu,
        Some(LOCATION_TYPE_METRIC) => ThreadKind::Other,
        _ => ThreadKind::Cpu,
    };
    let owner_of = |location: &u64| {
        let number = all.locations.get(location)?.group;
        let group = all.location_groups.get(&number);
        let device = group.filter(|it| it.kind == LOCATION_GROUP_TYPE_ACCELERATOR);
        Some(device.map(|it| it.creator).filter(|&it| it != UNDEFINED_UINT32).unwrap_or(number))
    };

    // Without MPI, each group's first thread is its main one.
    let mut mains = all.comm_locations.get(&PARADIGM_MPI).cloned().unwrap_or_default();
    if mains.is_empty() {
        let threads = all.locations.keys().rev().filter(|it| kind_of(it) == ThreadKind::Cpu);
        let firsts: BTreeMap<_, _> = threads.map(|it| (owner_of(it), *it)).collect();
        mains.extend(firsts.into_values());
    }
    if mains.is_empty() {
        mains.extend(all.locations.keys().next());
    }

    let (mut ranks_of_owners, mut ranks_of_hosts) = (FxHashMap::default(), FxHashMap::default());
    let mut ranks_of_mains = FxHashMap::default();
    let mut processes = Vec::new();
    for (rank, main) in mains.iter().enumerate() {
        let host = owner_of(main).map_or("", |owner| host_of(all, owner));
        let is_first = *ranks_of_mains.entry(*main).or_insert(rank) == rank;
        let locations = Vec::from_iter(is_first.then(|| (*main, kind_of(main))));
        ranks_of_owners.entry(owner_of(main)).or_insert(rank);
        ranks_of_hosts.entry(host).or_insert(rank);
        processes.push(Process { host: host.into(), locations });
    }

    let mut strays = Vec::new();
    for (number, location) in all.locations.iter().filter(|it| !ranks_of_mains.contains_key(it.0)) {
        let (rank, kind) = match ranks_of_owners.get(&owner_of(number)) {
            Some(&rank) => (rank, kind_of(number)),
            None => {
                let rank = ranks_of_hosts.get(host_of(all, location.group)).copied().unwrap_or(0);
                let kind = kind_of(number);
                strays.extend((kind != ThreadKind::Other && mains.len() > 1).then_some(location));
                // A process outside MPI is none of that rank's threads.
                (rank, if kind == ThreadKind::Cpu { ThreadKind::Other } else { kind })
            }
        };
        processes[rank].locations.push((*number, kind));
    }
    for process in &mut processes {
        let others = process.locations.get_mut(1..).unwrap_or_default();
        others.sort_by_key(|&(_, kind)| kind as u8);
    }
    let note = strays.first().map(|location| {
        let group = all.location_groups.get(&location.group).map_or("", |it| all.string(it.name));
        format!(
            "Locations that belong to no rank ({}, such as those of \"{group}\") are listed with \
             the first rank on their host.",
            strays.len()
        )
    });
    (processes, note)
}

/// The innermost node above a location group that is a host, or else its own node.
fn host_of(all: &Definitions, group: u32) -> &str {
    let own = all.location_groups.get(&group).map(|it| it.node);
    let path = std::iter::successors(own, |node| Some(all.nodes.get(node)?.parent));
    let is_host = |number: &u32| {
        all.hosts.contains(number)
            || all
                .nodes
                .get(number)
                .is_some_and(|it| matches!(all.string(it.class), "node" | "host"))
    };
    let host = path.take(MAX_TREE_DEPTH).find(is_host).or(own);
    // EZTrace has one node, and calls it and its class after the program.
    let node = host.and_then(|it| all.nodes.get(&it)).filter(|it| it.name != it.class);
    node.map_or("", |it| all.string(it.name))
}

/// An MPI communicator.
pub(super) struct Comm {
    /// Without members if it is each rank's own.
    pub communicator: Communicator,
    pub is_self: bool,
    /// Whether events give their peers as ranks of the whole job.
    pub has_global_members: bool,
}

/// MPI's communicators, by their numbers.
pub(super) fn comms(all: &Definitions, ranks: usize) -> impl Iterator<Item = (u32, Comm)> {
    let members = move |group: &Group| -> Vec<_> {
        let rank = |&member: &u64| (member < ranks as u64).then_some(Rank(member as u32));
        group.members.iter().map(rank).collect()
    };
    let group = |number| all.groups.get(&number).filter(|it| it.paradigm == PARADIGM_MPI);
    let sides = |dimensions: &[u32]| -> Option<Vec<u32>> {
        dimensions.iter().map(|it| all.dimensions.get(it).copied()).collect()
    };
    let grids = all.topologies.values().rev();
    let grids: FxHashMap<_, _> = grids.filter_map(|(comm, it)| Some((*comm, sides(it)?))).collect();

    all.comms.iter().filter_map(move |(&number, &(first, second))| {
        let first = group(first)?;
        let groups = [members(first), second.and_then(group).map(members).unwrap_or_default()];
        let grid = grids.get(&number).cloned().unwrap_or_default();
        let is_self = second.is_none() && (first.is_self || first.members.is_empty());
        let communicator = Communicator { groups, grid };
        Some((number, Comm { communicator, is_self, has_global_members: first.has_global_members }))
    })
}
