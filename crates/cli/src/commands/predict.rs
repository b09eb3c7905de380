use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use rankle_analysis::{OverlapPattern, Question, SpeedUp, WindowChoice, analyse, predict};
use rankle_topology::quantity::{parse_bandwidth, parse_ns};
use rankle_topology::{Machine, Order, PRESETS, Wish, read_bounded};

use crate::draft::Draft;
use crate::messages::{self, problem};
use crate::progress::Progress;
use crate::reading::{self, Reading, shown};

/// Say how long a run would take with a fix, or on another machine
///
/// The changes combine. Without --machine, the network stays the recorded one.
#[derive(clap::Args)]
pub struct Predict {
    /// A run folder, or another tool's trace: its main file or the folder around it
    trace: PathBuf,
    /// A machine file, or one of: ideal, shared-memory, infiniband, ethernet, gigabit-ethernet,
    /// wide-area, satellite
    #[arg(long, value_name = "ideal|PRESET|FILE")]
    machine: Option<PathBuf>,
    /// The latency of every link, one way, such as 50us
    #[arg(long, value_name = "TIME", value_parser = parse_ns, allow_hyphen_values = true)]
    latency: Option<f64>,
    /// The bandwidth of every link, such as 1GB/s or 10Gbit/s
    #[arg(long, value_name = "RATE", value_parser = parse_bandwidth, allow_hyphen_values = true)]
    bandwidth: Option<f64>,
    /// How many times faster the processors are than the recorded ones
    #[arg(long, value_name = "FACTOR", value_parser = factor, allow_hyphen_values = true)]
    speed: Option<f64>,
    /// How ranks are dealt to the machine's nodes
    #[arg(long, value_name = "ORDER")]
    placement: Option<Placement>,
    /// How many ranks share a node
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    ranks_per_node: Option<u32>,
    /// Share each iteration's work evenly among the ranks
    #[arg(long)]
    balance: bool,
    /// Make a named region, or the computation before a call, faster: solve=2 or heat.c:40=1.5
    #[arg(long, value_name = "NAME=FACTOR")]
    speed_up: Vec<SpeedUp>,
    /// Cut messages into chunks that are sent early and waited for late
    #[arg(long, value_name = "PATTERN")]
    overlap: Option<Pattern>,
    /// Run the collectives as `rankle boost` would
    #[arg(long)]
    boost: bool,
    /// Also find the run time against latency and bandwidth
    #[arg(long)]
    curves: bool,
    /// The part of the run to replay, in seconds from its first event
    #[arg(long, value_name = "mpi|whole|START:END", default_value = "mpi")]
    window: WindowChoice,
    /// Print the prediction as one JSON object
    #[arg(long)]
    json: bool,
    /// Write a page with both timelines and the curves to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write the predicted run to this new folder, for any command that takes a trace
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Placement {
    /// Fill one node after another
    Block,
    /// One rank to each node in turn
    RoundRobin,
    /// Ranks that shared a host share a node
    Recorded,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Pattern {
    /// Buffers are written and read at an even pace
    Ideal,
    /// As `rankle record --buffers` has measured
    Measured,
}

fn factor(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('x').parse().ok();
    number
        .filter(|it| (1e-6..=1e6).contains(it))
        .ok_or("expected a factor from 0.000001 to 1000000, such as 2 or 0.5")
}

/// A preset's name wins over a file's, which `./` then tells apart.
pub(super) fn machine(name: &Path) -> Result<Machine> {
    if let Some(preset) = name.to_str().and_then(|name| Machine::preset(&name.to_lowercase())) {
        return Ok(preset);
    }
    let path = name.display();
    let help = format!("give a file from `rankle calibrate`, or one of {}", PRESETS.join(", "));
    let bytes = read_bounded(name)
        .map_err(|error| problem(format!("cannot read the machine {path}: {error}"), help))?;
    let mut machine =
        Machine::parse(&bytes).map_err(|error| problem(format!("{path}, {error}"), error.help))?;
    if machine.name.is_empty() {
        machine.name = path.to_string();
    }
    Ok(machine)
}

impl Predict {
    fn question(&self) -> Result<Question> {
        let order = self.placement.map(|placement| match placement {
            Placement::Block => Order::Block,
            Placement::RoundRobin => Order::RoundRobin,
            Placement::Recorded => Order::Recorded,
        });
        if order == Some(Order::Recorded) && self.ranks_per_node.is_some() {
            return Err(problem(
                "the recorded placement has its own ranks per node",
                "leave out one of the two",
            ));
        }
        let mut question = Question {
            window: self.window,
            machine: self.machine.as_deref().map(machine).transpose()?,
            latency_ns: self.latency,
            bytes_per_s: self.bandwidth,
            speed: self.speed,
            placement: Wish { order, ranks_per_node: self.ranks_per_node },
            balances: self.balance,
            speed_ups: self.speed_up.clone(),
            overlap: self.overlap.map(|pattern| match pattern {
                Pattern::Ideal => OverlapPattern::Ideal,
                Pattern::Measured => OverlapPattern::Measured,
            }),
            boosts: self.boost,
            wants_curves: self.curves || self.html.is_some(),
            wants_outlook: self.html.is_some(),
        };
        question.wants_curves |= question.changes().is_empty();
        Ok(question)
    }

    pub fn run(self) -> Result<ExitCode> {
        let question = self.question()?;
        self.html.iter().try_for_each(|path| reading::spare_the_trace(&self.trace, path))?;
        let draft = self.output.as_deref().map(Draft::beside).transpose()?;
        let progress = Progress::start();
        let trace = self.reading.open(&self.trace, &progress)?;
        let prediction =
            predict(&trace, &question, draft.as_ref().map(|it| &it.folder), &|step, done| {
                progress.show(step, done)
            });
        let prediction = prediction.map_err(|error| problem(error.what, error.help))?;
        if let Some(path) = &self.html {
            let figures =
                analyse(&trace, self.window, |done| progress.show("reading calls", done))?;
            reading::write_file(&rankle_report::prediction_html(&figures, &prediction), path)?;
        }
        drop(progress);
        if let Some((draft, output)) = draft.zip(self.output.as_deref()) {
            draft.finish(output)?;
            messages::note(&format!("the predicted run is in {}", shown(output).display()));
        }

        if self.json {
            prediction.warnings.iter().for_each(|warning| messages::warning(warning));
            messages::print(&rankle_report::prediction_json(&prediction))?;
        } else {
            messages::print(&rankle_report::prediction_terminal(&prediction, messages::columns()))?;
        }
        if prediction.changes.is_empty() {
            messages::note(
                "nothing was changed. Try --balance, --machine ideal or --machine ethernet",
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}
