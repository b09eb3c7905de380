//! The levels of a topology file. Rank 0 reads it, since other hosts may not have it.

use std::path::Path;

use rankle_mpi::Communicator;
use rankle_topology::{BadTopology, HostGroups};

use super::members::Node;
use super::{DiscoveryError, Outer, Source, wire};

const GOOD: &str = "good";
const BAD: &str = "bad";

/// Collective. `None` if rank 0 has no file.
pub fn levels(
    comm: &Communicator,
    file: Option<&Path>,
    nodes: &[Node],
) -> Result<Option<Outer>, DiscoveryError> {
    let verdict = match file.filter(|_| comm.rank() == 0).map(|path| look_up(path, nodes)) {
        Some(Ok(words)) => wire::pack(words),
        Some(Err(bad)) => wire::pack([BAD, &bad.what, &bad.help]),
        None => Vec::new(),
    };
    match &Vec::from_iter(wire::unpack(&comm.all_gather(&verdict)?[0]))[..] {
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

/// The path, the levels, and each node's groups.
fn look_up(path: &Path, nodes: &[Node]) -> Result<Vec<String>, BadTopology> {
    let file = HostGroups::read(path)?;
    let mut words = vec![GOOD.into(), path.display().to_string()];
    words.extend_from_slice(file.levels());
    for node in nodes {
        words.extend_from_slice(file.groups_of(&node.host)?);
    }
    Ok(words)
}
