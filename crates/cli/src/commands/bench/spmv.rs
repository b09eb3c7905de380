use std::path::PathBuf;

use clap::value_parser;
use rankle_analysis::units::{bytes, count, counted, seconds};
use rankle_collectives::topology_file_setting;
use rankle_report::plain_text;
use rankle_workloads::spmv::{self, LevelTraffic, Method, Outcome, Rule, Settings};
use rankle_workloads::{Error, Observer, Team};

use super::Results;
use super::values::one_of;
use crate::table::table;

/// Time a distributed sparse matrix-vector product, with a neighbour exchange that respects locality
#[derive(clap::Args)]
pub struct Spmv {
    /// How the ghosts are exchanged
    #[arg(long, default_value = "auto", value_parser = one_of(Method::ALL))]
    method: Method,
    /// A Matrix Market file
    #[arg(long, value_name = "FILE.mtx", conflicts_with_all = ["generate", "size"])]
    matrix: Option<PathBuf>,
    /// Without a file: 27 points on a cube, 16 random columns, or all ranks need all values
    #[arg(long, default_value = "random", value_parser = one_of(Rule::ALL))]
    generate: Rule,
    /// Its rows, in all
    #[arg(long, value_name = "N", default_value_t = 16_384, value_parser = value_parser!(u32).range(1..))]
    size: u32,
    /// The products in each of five timed batches
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=10_000_000))]
    iterations: u32,
    /// A file with the groups of each host [default: $RANKLE_TOPOLOGY]
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
}

impl Spmv {
    pub(super) fn run(
        self,
        json: bool,
        team: Team,
        observer: &mut dyn Observer,
    ) -> Result<Results, Error> {
        let settings = Settings {
            file: self.matrix,
            rule: self.generate,
            rows: self.size,
            method: self.method,
            topology: self.topology.or_else(topology_file_setting),
            iterations: self.iterations as usize,
        };
        let outcome = spmv::run(&settings, team, observer)?;
        Ok(Results::new(json, &outcome, lines, outcome.verified))
    }
}

fn lines(outcome: &Outcome) -> Vec<String> {
    let [rows, columns] = [outcome.rows, outcome.columns].map(|it| count(it.into()));
    let (entries, ranks) = (count(outcome.entries), counted(outcome.ranks.into(), "rank"));
    let mut lines = vec![
        format!("matrix    {rows} by {columns}, with {entries} entries, on {ranks}"),
        match outcome.verified {
            true => "verified  against a serial product".into(),
            false => "FAILED    the product is not the serial one".into(),
        },
        format!(
            "time      {} a product by the {} exchange, after {} of set-up",
            seconds(outcome.time_s),
            outcome.method,
            seconds(outcome.setup_s)
        ),
        String::new(),
    ];
    let cells = |it: &LevelTraffic| {
        vec![
            ("between groups of", plain_text(&it.name)),
            ("messages", count(it.messages)),
            ("bytes", bytes(it.bytes)),
        ]
    };
    lines.extend(table(outcome.levels.iter().map(cells), 1));
    lines
}
