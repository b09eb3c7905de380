use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rankle_analysis::{FoldOptions, NoFold, WindowChoice, fold};
use rankle_trace::Trace;

use crate::messages::{self, Problem, problem};
use crate::progress::Progress;
use crate::reading::{self, Reading};

/// Look inside the computation: its phases, with their routines, lines and rates
///
/// It lays the samples of many iterations over each other. `rankle record` takes them.
#[derive(clap::Args)]
pub struct Fold {
    /// A run folder, or another tool's sampled trace
    trace: PathBuf,
    /// Print all figures as one JSON object
    #[arg(long)]
    json: bool,
    /// Write a page with the charts and the annotated source to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Use only so many innermost frames of each sample, and rebuild the rest
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    stack_depth: Option<u16>,
    /// Fold only the named region with this name. It may be given several times
    #[arg(long, value_name = "NAME")]
    region: Vec<String>,
    /// The part of the run to fold, in seconds from its first event
    #[arg(long, value_name = "mpi|whole|START:END", default_value = "mpi")]
    window: WindowChoice,
    #[command(flatten)]
    reading: Reading,
}

impl Fold {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(path) = &self.html {
            reading::spare_the_trace(&self.trace, path)?;
        }
        let progress = Progress::start();
        let trace = self.reading.open(&self.trace, &progress)?;
        let stack_depth = self.stack_depth.map(usize::from);
        let options = FoldOptions { window: self.window, stack_depth, regions: self.region };
        let folded = fold(&trace, &options, |done| progress.show("folding", done));
        drop(progress);
        let folded = folded.map_err(|error| with_remedy(error, &trace))?;
        if let Some(path) = &self.html {
            reading::write_file(&rankle_report::fold_html(&folded), path)?;
        }
        if self.json {
            folded.warnings.iter().for_each(|warning| messages::warning(warning));
            messages::print(&rankle_report::fold_json(&folded))?;
        } else {
            messages::print(&rankle_report::fold_terminal(&folded, messages::columns()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn with_remedy(error: NoFold, trace: &Trace) -> anyhow::Error {
    const MAX_NAMES: usize = 20;
    let help = match &error {
        NoFold::NoSuchRegion(_, names) if names.is_empty() => {
            return problem(error, "it has no named regions at all, so leave --region out");
        }
        NoFold::NoSuchRegion(_, names) => {
            let names = names[..names.len().min(MAX_NAMES)].join(", ");
            return problem(error, format!("it has these: {names}"));
        }
        NoFold::NoSamples if trace.origin().is_some() || trace.is_predicted() => {
            "turn sampling on in the tool that made it, or record the program with `rankle record --sample 100`"
        }
        NoFold::NoSamples if trace.sampling().rate_hz.is_some() => {
            "the run or the window is too short: run for longer, or record with a higher --sample"
        }
        NoFold::NoSamples => "record it again with --sample 100, where perf_event is allowed",
    };
    let cause = trace.warnings().iter().find(|text| text.contains("no samples")).cloned();
    Problem { what: error.to_string(), cause, help: help.into() }.into()
}
