//! The levels of a topology file. Rank 0 reads it, since other hosts may not have it.

use std::path::Path;

use rankle_mpi::Communicator;
use rankle_topology::{BadTopology, HostGroups};

use super::members::Node;
use super::{DiscoveryError, Outer, Source, wire};

const GOOD: &str = "good";
const BAD: &str = "bad";

/// Reads the file in this process.
pub fn levels(path: &Path, nodes: &[Node]) -> Result<Outer, BadTopology> {
    let file = HostGroups::read(path)?;
    let groups = nodes.iter().map(|node| file.groups_of(&node.host).map(<[String]>::to_vec));
    let groups = groups.collect::<Result<_, _>>()?;
    Ok(Outer { names: file.levels().to_vec(), groups, source: Source::File(path.into()) })
}

/// Collective. `None` if rank 0 has no file.
pub fn shared_levels(
    comm: &Communicator,
    file: Option<&Path>,
    nodes: &[Node],
) -> Result<Option<Outer>, DiscoveryError> {
    let verdict = |path: &Path| match levels(path, nodes) {
        Ok(Outer { names, groups, .. }) => {
            let head = [GOOD.into(), path.display().to_string()];
            wire::pack(head.iter().chain(&names).chain(groups.iter().flatten()))
        }
        Err(bad) => wire::pack([BAD, &bad.what, &bad.help]),
    };
    let mine = file.filter(|_| comm.rank() == 0).map(verdict).unwrap_or_default();
    match &Vec::from_iter(wire::unpack(&comm.all_gather(&mine)?[0]))[..] {
        [kind, what, help] if kind == BAD => {
            Err(BadTopology { what: what.clone(), help: help.clone() }.into())
        }
        [_, path, table @ ..] => {
            let depth = table.len() / (1 + nodes.len());
            let row = |row: usize| table[row * depth..][..depth].to_vec();
            let groups = (1..=nodes.len()).map(row).collect();
            Ok(Some(Outer { names: row(0), groups, source: Source::File(path.into()) }))
        }
        _ => Ok(None),
    }
}
