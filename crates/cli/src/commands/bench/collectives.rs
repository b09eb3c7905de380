use std::path::PathBuf;

use rankle_analysis::units::{bandwidth, bytes, count, counted, seconds};
use rankle_collectives::topology_file_setting;
use rankle_report::plain_text;
use rankle_topology::quantity::parse_bytes;
use rankle_topology::schedule::Collective;
use rankle_workloads::collectives::{self, COLLECTIVES, Comparison, Link, Outcome, Settings, Ways};
use rankle_workloads::{Error, Observer, Problem, Team};

use super::Results;
use crate::commands::predict::machine;
use crate::messages;

const MAX_SIZE_BYTES: u64 = 1 << 30;

/// Compare flat, two-level and multilevel collectives, and project them to 100,000 ranks
///
/// Flat is the MPI's own. The model's prediction stands beside each measurement, and all results
/// are checked.
#[derive(clap::Args)]
pub struct Collectives {
    /// Any of barrier, bcast, reduce, allreduce, gather, scatter, allgather, alltoall and
    /// reduce-scatter
    #[arg(long, value_name = "NAME,...", default_value = "bcast,allreduce", value_delimiter = ',', value_parser = collective)]
    collectives: Vec<(&'static str, Collective)>,
    /// The sizes of the whole buffer, or for an alltoall of one rank's
    #[arg(long, value_name = "SIZE,...", default_value = "8,64KiB,1MiB", value_delimiter = ',', value_parser = size_bytes)]
    size: Vec<u64>,
    /// A file with the groups of each host [default: $RANKLE_TOPOLOGY]
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// The links for the model [default: measured, as by `rankle calibrate`]
    #[arg(long, value_name = "PRESET|FILE")]
    machine: Option<PathBuf>,
}

fn collective(text: &str) -> Result<(&'static str, Collective), String> {
    let name = text.trim().to_lowercase().replace('_', "-");
    let found = COLLECTIVES.into_iter().find(|it| it.0 == name.trim_start_matches("mpi-"));
    found.ok_or_else(|| format!("choose from {}", COLLECTIVES.map(|it| it.0).join(", ")))
}

fn size_bytes(text: &str) -> Result<u64, &'static str> {
    let size_bytes = parse_bytes(text)?;
    (1..=MAX_SIZE_BYTES).contains(&size_bytes).then_some(size_bytes).ok_or("give 1 B to 1 GiB")
}

fn as_problem(error: anyhow::Error) -> Problem {
    let help = error.downcast_ref::<messages::Problem>().map(|it| it.help.clone());
    Problem { what: error.to_string(), help: help.unwrap_or_default() }
}

impl Collectives {
    pub(super) fn run(
        self,
        json: bool,
        team: Team,
        observer: &mut impl Observer,
    ) -> Result<Results, Error> {
        let machine = self.machine.as_deref().map(machine).transpose().map_err(as_problem);
        let settings = Settings {
            collectives: self.collectives,
            sizes_bytes: self.size,
            topology: self.topology.or_else(topology_file_setting),
            machine: team.agree(machine)?,
        };
        let outcome = collectives::run(&settings, team, observer)?;
        Ok(Results::new(json, &outcome, lines, outcome.verified))
    }
}

fn lines(
    Outcome { ranks, hosts, links, results, failures, projection, .. }: &Outcome,
) -> Vec<String> {
    let mut lines = Vec::new();
    if !results.is_empty() {
        let hosts = counted(*hosts as u64, "host");
        lines.push(format!("Measured on {ranks} ranks on {hosts}, with the model in brackets."));
        lines.extend(links.iter().map(link_line).chain(table(results)));
        lines.extend(failures.iter().map(|it| format!("FAILED    {it} gave a wrong result")));
        lines.extend(
            failures.is_empty().then(|| "verified  every rank got the right results".into()),
        );
        lines.push(String::new());
    }
    lines.push(format!(
        "A projection to {} ranks, by the model alone.",
        count(projection.ranks.into())
    ));
    lines.push(format!("It assumes {}.", projection.layout));
    lines.extend(projection.links.iter().map(link_line).chain(table(&projection.results)));
    lines
}

fn link_line(link: &Link) -> String {
    format!(
        "  {:<16}{:>9}{:>12}{}",
        plain_text(&format!("{0} to {0}", link.between)),
        seconds(link.latency_s),
        bandwidth(link.bandwidth_bytes_per_s.unwrap_or(f64::INFINITY)),
        if link.is_typical { "  typical, not measured" } else { "" },
    )
}

fn table(results: &[Comparison]) -> Vec<String> {
    let each = |ways: Ways| [ways.flat, ways.two_level, ways.multilevel].map(seconds);
    let rows = results.iter().map(|it| {
        let (measured, predicted) = (it.measured_s.map(each), each(it.predicted_s));
        let cell = |way: usize| match &measured {
            Some(measured) => format!("{} ({})", measured[way], predicted[way]),
            None => predicted[way].clone(),
        };
        let ways = ["flat", "two-level", "multilevel"].into_iter().zip((0..).map(cell));
        let names = [("collective", it.collective.into()), ("size", bytes(it.size_bytes))];
        names.into_iter().chain(ways).collect()
    });
    [vec![String::new()], crate::table::table(rows, 1)].concat()
}
