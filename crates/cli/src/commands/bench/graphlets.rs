use std::path::PathBuf;

use clap::value_parser;
use rankle_topology::quantity::parse_bytes;
use rankle_workloads::graphlets::{self, Model, Outcome, Settings, Source};
use rankle_workloads::{Error, Observer, Team};

use super::Results;

/// Count each vertex's 73 graphlet orbits, with checkpoints
///
/// With neither --graph nor --store, it also compares the checkpoint methods.
#[derive(clap::Args)]
pub struct Graphlets {
    /// A Matrix Market file or an edge list [default: a generated graph]
    #[arg(long, value_name = "FILE", conflicts_with_all = ["generate", "vertices", "seed"])]
    graph: Option<PathBuf>,
    /// The kind of graph to generate
    #[arg(long, value_name = "road|geometric|attachment", default_value = "road")]
    generate: Model,
    /// Its number of vertices
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = value_parser!(u32).range(1..))]
    vertices: u32,
    /// Its seed
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// Write one line of 73 counts for each vertex
    #[arg(long, value_name = "FILE")]
    orbits_out: Option<PathBuf>,
    /// Save checkpoints in this folder, and resume from it
    #[arg(long, value_name = "FOLDER")]
    store: Option<PathBuf>,
    /// That store's options
    #[arg(long, value_name = "KEY=VALUE,...", default_value = "keep=3", requires = "store")]
    store_options: String,
    /// How many checkpoints a whole count takes
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    checkpoints: u32,
    /// Save and restore the same checkpoints by every method
    #[arg(long)]
    compare: bool,
    /// The chunk size in that comparison
    #[arg(long, value_name = "SIZE", default_value_t = 64, value_parser = parse_bytes)]
    chunk: u64,
    /// Where that comparison keeps its stores while it runs; all ranks must see it
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    scratch: PathBuf,
    /// Align the graph with this one
    #[arg(long, value_name = "FILE")]
    align: Option<PathBuf>,
    /// Write the aligned pairs of vertices
    #[arg(long, value_name = "FILE", requires = "align")]
    mapping_out: Option<PathBuf>,
    /// Count even if it could take an hour or more
    #[arg(long)]
    no_limit: bool,
}

impl Graphlets {
    pub(super) fn run(
        self,
        json: bool,
        team: Team,
        observer: &mut dyn Observer,
    ) -> Result<Results, Error> {
        let compares = self.compare || self.graph.is_none() && self.store.is_none();
        let generated = Source::Generated(self.generate, self.vertices, self.seed);
        let settings = Settings {
            source: self.graph.map_or(generated, Source::File),
            orbits_out: self.orbits_out,
            store: self.store,
            store_options: self.store_options,
            checkpoints: self.checkpoints,
            compare_in: compares.then_some(self.scratch),
            chunk_bytes: self.chunk as usize,
            align: self.align,
            mapping_out: self.mapping_out,
            limits_work: !self.no_limit,
        };
        let outcome = graphlets::run(&settings, team, observer)?;
        Ok(Results::new(json, &outcome, lines, outcome.verified))
    }
}

fn lines(outcome: &Outcome) -> Vec<String> {
    let Outcome { vertices, edges, ranks, time_s, verification, checkpoints, .. } = outcome;
    let ranks = if *ranks == 1 { "1 rank".into() } else { format!("{ranks} ranks") };
    let whole = verification.brute_force_vertices;
    let partly = match verification.partly_brute_force_vertices {
        0 => String::new(),
        count => format!(" (and {count} near hubs, in part)"),
    };
    let mut lines = vec![
        format!("graph     {vertices} vertices, {edges} edges"),
        format!("counted   73 orbits in {time_s:.3} s on {ranks}"),
        match &verification.failure {
            None => {
                format!("verified  {whole} vertices by brute force{partly}, and all by identities")
            }
            Some(failure) => format!("FAILED    {failure}"),
        },
    ];
    lines.extend(outcome.alignment.iter().map(|it| {
        let correctness = it.edge_correctness.map_or("unknown".into(), |it| format!("{it:.4}"));
        let (edges, similarity) = (it.conserved_edges, it.mean_similarity);
        format!("aligned   edge correctness {correctness} ({edges} edges), mean similarity {similarity:.4}")
    }));
    if let Some(chunk_bytes) = outcome.chunk_bytes {
        lines.push(format!(
            "\n{checkpoints} checkpoints, chunks of {chunk_bytes} bytes; times are for one"
        ));
        let row = |[method, bytes, ratio, save, restore, check]: [&str; 6]| {
            format!("{method:<10}{bytes:>14}{ratio:>14}{save:>10}{restore:>12}  {check}")
        };
        lines.push(row([
            "method",
            "bytes stored",
            "full / this",
            "save ms",
            "restore ms",
            "restored",
        ]));
        lines.extend(outcome.methods.iter().map(|it| {
            let [ratio, save, restore] = [it.times_smaller, it.save_s * 1e3, it.restore_s * 1e3]
                .map(|it| format!("{it:.1}"));
            let check = if it.verified { "identical" } else { "DIFFERENT" };
            row([it.method, &it.stored_bytes.to_string(), &ratio, &save, &restore, check])
        }));
    }
    lines
}
