use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use rankle_analysis::units::{counted, ranks_in_words};
use rankle_collectives::{
    DiscoveryError, Found, Source, discover, discover_alone, topology_file_setting,
};
use rankle_mpi::Launched;
use rankle_report::plain_text;
use rankle_topology::{BadTopology, HostGroups};
use serde_json::{Value, json};

use crate::messages::{self, problem};
use crate::{BAD_INPUT, relay};

/// Show the sites, racks, nodes, sockets and caches that a job's ranks sit in
///
/// Place the ranks as your jobs place them. It also works inside the launcher: srun rankle topology
#[derive(clap::Args)]
pub struct Topology {
    /// A file with the groups of each host [default: $RANKLE_TOPOLOGY]
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Hand the result to the command that started the launcher
    #[arg(long, hide = true)]
    to_launcher: bool,
    /// The launcher and its options, without a program: mpirun -n 4
    #[arg(trailing_var_arg = true)]
    launcher: Vec<OsString>,
}

fn explained(bad: BadTopology) -> anyhow::Error {
    problem(bad.what, bad.help)
}

impl Topology {
    pub fn run(self) -> Result<ExitCode> {
        let file = self.topology.clone().or_else(topology_file_setting);
        let Some((launcher, options)) = self.launcher.split_first() else {
            return self.find(file.as_deref());
        };
        let mut words = vec![OsString::from("topology")];
        words.extend(self.json.then(|| "--json".into()));
        if let Some(file) = file {
            // Its faults are told before the job waits in a queue.
            HostGroups::read(&file).map_err(explained)?;
            words.extend(["--topology".into(), std::path::absolute(file)?.into()]);
        }
        let is_whole = |text: &str| match self.json {
            true => serde_json::from_str::<Value>(text).is_ok(),
            false => !text.is_empty(),
        };
        let Some(text) = relay::ask(launcher, options, &words, "topology", is_whole)? else {
            return Ok(BAD_INPUT.into());
        };
        messages::print(&text)?;
        Ok(ExitCode::SUCCESS)
    }

    fn find(&self, file: Option<&Path>) -> Result<ExitCode> {
        let launched = Launched::start()?;
        let world = launched.as_ref().map(Launched::world);
        let is_first = world.is_none_or(|world| world.rank() == 0);
        if self.to_launcher && is_first {
            relay::announce()?;
        }
        let found = match world {
            Some(world) => discover(world, file),
            None => discover_alone(file).map_err(DiscoveryError::File),
        };
        let result = match found {
            // Leaving without finalizing makes the launcher end the other ranks.
            Err(DiscoveryError::Mpi(error)) => return Err(error.into()),
            // A launcher would end rank 0 before it has said why, if another rank failed first.
            _ if !is_first => Ok(()),
            Err(DiscoveryError::File(bad)) => Err(explained(bad)),
            Ok(found) => self.show(&found),
        };
        launched.map(Launched::finalize).transpose()?;
        result.map(|()| ExitCode::SUCCESS)
    }

    fn show(&self, found: &Found) -> Result<()> {
        let text = if self.json { format!("{:#}\n", as_json(found)) } else { as_text(found) };
        Ok(if self.to_launcher { relay::answer(&text) } else { messages::print(&text) }?)
    }
}

fn node_of(found: &Found, rank: u32) -> usize {
    found.topology.colours(rank)[found.topology.node_level()].expect("each rank has a node")
        as usize
}

fn as_json(found: &Found) -> Value {
    let (topology, ranks) = (&found.topology, 0..found.topology.ranks());
    let (source, file) = match &found.source {
        Source::File(path) => ("file", Some(path.display().to_string())),
        Source::Slurm => ("slurm", None),
        Source::Latency => ("latency", None),
        Source::OneNode => ("one-node", None),
    };
    let member = |rank| {
        let node = node_of(found, rank);
        json!({
            "host": found.hosts[node],
            "groups": found.groups[node],
            "depth": topology.depth(rank),
            "colours": topology.colours(rank),
        })
    };
    json!({
        "schema": 1,
        "ranks": topology.ranks(),
        "source": source,
        "file": file,
        "levels": topology.names(),
        "members": Vec::from_iter(ranks.map(member)),
    })
}

fn as_text(found: &Found) -> String {
    let source = match &found.source {
        Source::File(path) => format!(", grouped by the topology file {}", path.display()),
        Source::Slurm => ", grouped by Slurm's topology".into(),
        Source::Latency if found.topology.node_level() == 0 => {
            ", at one site by their measured latencies".into()
        }
        Source::Latency => ", grouped by their measured latencies".into(),
        Source::OneNode => String::new(),
    };
    let ranks = Vec::from_iter(0..found.topology.ranks());
    let sizes = [counted(ranks.len() as u64, "rank"), counted(found.hosts.len() as u64, "node")];
    let mut lines = vec![format!("{}{source}", sizes.join(" on ")), String::new()];
    add_branches(found, 0, &ranks, &mut lines);
    lines.iter().map(|line| plain_text(line) + "\n").collect()
}

/// The groups that these ranks form at a level, each with all that lies in it.
fn add_branches(found: &Found, level: usize, ranks: &[u32], lines: &mut Vec<String>) {
    let Some(kind) = found.topology.names().get(level) else { return };
    let mut groups = BTreeMap::<_, Vec<u32>>::new();
    for &rank in ranks {
        groups.entry(found.topology.colours(rank)[level]).or_default().push(rank);
    }
    for (colour, ranks) in groups {
        let node = node_of(found, ranks[0]);
        let name = match (colour, found.groups[node].get(level)) {
            (None, _) => format!("not bound to one {kind}"),
            (_, Some(name)) if !name.is_empty() => format!("{kind} {name}"),
            _ if level == found.topology.node_level() => format!("{kind} {}", found.hosts[node]),
            (Some(colour), _) => format!("{kind} {colour}"),
        };
        lines.push(format!("{}{name}: {}", "  ".repeat(level), ranks_in_words(&ranks)));
        if colour.is_some() {
            add_branches(found, level + 1, &ranks, lines);
        }
    }
}
