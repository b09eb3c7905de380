//! Finds the topology of a running job.
//!
//! The levels outside a node come from `listed`, `slurm` or `latency`, and those inside from
//! `confinement`. Every decision is made from data that all ranks have, so all come to the same.

mod confinement;
mod latency;
mod listed;
mod members;
mod slurm;
mod wire;

use std::path::{Path, PathBuf};

use rankle_mpi::{Communicator, MpiError};
use rankle_topology::{BadTopology, INNER_LEVELS, Topology};

use members::Members;

/// A job's topology, and how it is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    /// The groups of each rank.
    pub topology: Topology,
    /// The name of each node, by its colour.
    pub hosts: Vec<String>,
    /// For each node, the names of its groups at the levels outside it.
    pub groups: Vec<Vec<String>>,
    /// Where those levels come from.
    pub source: Source,
}

/// Where the levels outside a node come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// This topology file.
    File(PathBuf),
    /// Slurm's topology variables.
    Slurm,
    /// The latencies between the nodes.
    Latency,
    /// There are none, since all ranks share a node.
    OneNode,
}

/// Why a job's topology is not known.
#[derive(Debug, thiserror::Error)]
pub enum DiscoveryError {
    /// The topology file is bad, or lacks a host. All ranks get this together.
    #[error(transparent)]
    File(#[from] BadTopology),
    /// MPI has failed.
    #[error(transparent)]
    Mpi(#[from] MpiError),
}

/// The levels outside a node.
#[derive(Debug, PartialEq)]
struct Outer {
    names: Vec<String>,
    /// By node and level.
    groups: Vec<Vec<String>>,
    source: Source,
}

impl Outer {
    fn of_one_node() -> Self {
        Self { names: Vec::new(), groups: vec![Vec::new()], source: Source::OneNode }
    }
}

/// The topology file that the environment names.
pub fn topology_file_setting() -> Option<PathBuf> {
    rankle_mpi::settings::get(crate::variables::TOPOLOGY).map(PathBuf::from)
}

/// Finds the topology of a communicator's ranks. Collective, and all ranks get the same result.
///
/// Only rank 0's `file` counts, and only that rank reads it.
pub fn discover(comm: &Communicator, file: Option<&Path>) -> Result<Found, DiscoveryError> {
    let members = Members::gather(comm)?;
    let nodes = &members.nodes;
    let outer = match listed::shared_levels(comm, file, nodes)?.or_else(|| slurm::levels(nodes)) {
        Some(outer) => outer,
        None => latency::levels(comm, nodes)?,
    };
    Ok(assemble(members, outer))
}

/// The same for a process that runs without MPI, as the only rank.
pub fn discover_alone(file: Option<&Path>) -> Result<Found, BadTopology> {
    let members = Members::alone();
    let listed = file.map(|path| listed::levels(path, &members.nodes)).transpose()?;
    let outer = listed.or_else(|| slurm::levels(&members.nodes));
    Ok(assemble(members, outer.unwrap_or_else(|| Outer::of_one_node())))
}

fn assemble(Members { nodes, seats }: Members, outer: Outer) -> Found {
    let Outer { mut names, groups, source } = outer;
    names.extend(INNER_LEVELS.map(String::from));
    let paths = seats.iter().map(|seat| {
        let named = groups[seat.node].iter().map(|name| (name.as_str(), 0));
        let numbered = [seat.node].into_iter().chain(seat.inner.iter().copied());
        named.chain(numbered.map(|number| ("", number)))
    });
    let topology = Topology::new(names, paths);
    Found { topology, hosts: nodes.into_iter().map(|node| node.host).collect(), groups, source }
}
