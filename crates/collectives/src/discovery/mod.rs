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

/// The topology file that the environment names.
pub fn topology_file_setting() -> Option<PathBuf> {
    rankle_mpi::settings::get(crate::variables::TOPOLOGY).map(PathBuf::from)
}

/// Finds the topology of a communicator's ranks. Collective, and all ranks get the same result.
///
/// Only rank 0's `file` counts, and only that rank reads it.
pub fn discover(comm: &Communicator, file: Option<&Path>) -> Result<Found, DiscoveryError> {
    let Members { nodes, seats } = Members::gather(comm)?;
    let outer = match listed::levels(comm, file, &nodes)?.or_else(|| slurm::levels(&nodes)) {
        Some(outer) => outer,
        None => latency::levels(comm, &nodes)?,
    };
    let Outer { mut names, groups, source } = outer;
    names.extend(INNER_LEVELS.map(String::from));
    let paths = seats.iter().map(|seat| {
        let named = groups[seat.node].iter().map(|name| (name.as_str(), 0));
        let numbered = [seat.node].into_iter().chain(seat.inner.iter().copied());
        named.chain(numbered.map(|number| ("", number)))
    });
    let topology = Topology::new(names, paths);
    Ok(Found { topology, hosts: nodes.into_iter().map(|node| node.host).collect(), groups, source })
}
