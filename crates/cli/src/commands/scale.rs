use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use rankle_analysis::WindowChoice;
use rankle_analysis::diff::NamedRun;
use rankle_analysis::scale::{BadSeries, Mode, scale};
use rankle_trace::format::MAX_RANKS;

use super::diff::folders;
use crate::messages::{self, problem};
use crate::reading::{self, Reading};

/// Predict efficiency and run time at large rank counts, from a few small runs
#[derive(clap::Args)]
pub struct Scale {
    /// Runs of one program on at least three different numbers of ranks, or a folder of them
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
    /// The numbers of ranks to predict for
    #[arg(long, required = true, value_name = "N[,N...]", value_delimiter = ',')]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_RANKS)))]
    ranks: Vec<u32>,
    /// The problem stays the same [default: whichever the runs look like]
    #[arg(long, conflicts_with = "weak")]
    strong: bool,
    /// Each rank's part stays the same
    #[arg(long)]
    weak: bool,
    /// The part of each run to judge, in seconds from its first event
    #[arg(long, value_name = "mpi|whole|START:END", default_value = "mpi")]
    window: WindowChoice,
    /// Print the fits and predictions as one JSON object
    #[arg(long)]
    json: bool,
    /// Write a page with the plots to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

impl Scale {
    pub fn run(self) -> Result<ExitCode> {
        let (mut paths, mut seen) = (Vec::new(), Vec::new());
        for path in self.traces.iter().map(|it| folders(it)).collect::<Result<Vec<_>>>()?.concat() {
            // A run that counted twice would narrow the interval.
            let real = path.canonicalize()?;
            if seen.contains(&real) {
                return Err(problem(
                    format!("{} is given twice", path.display()),
                    "give each run once",
                ));
            }
            self.html.iter().try_for_each(|page| reading::spare_the_trace(&path, page))?;
            seen.push(real);
            paths.push(path);
        }
        let runs = paths.iter().map(|path| self.read(path)).collect::<Result<Vec<_>>>()?;
        let mode = self.strong.then_some(Mode::Strong).or(self.weak.then_some(Mode::Weak));
        let scaling = scale(&runs, &self.ranks, mode).map_err(|error| {
            let help = match error {
                BadSeries::TooFew(_) => {
                    "record the program on more numbers of ranks, such as 2, 4 and 8"
                }
                BadSeries::NoEfficiency(_) => {
                    "`rankle report` says why; record it again, or leave it out"
                }
            };
            problem(error, help)
        })?;
        match &self.html {
            Some(path) => reading::write_file(&rankle_report::scaling_html(&scaling), path)?,
            None if !self.json => messages::note("for a page with the plots, add --html FILE"),
            None => {}
        }
        if self.json {
            scaling.warnings.iter().for_each(|warning| messages::warning(warning));
            messages::print(&rankle_report::scaling_json(&scaling))?;
        } else {
            messages::print(&rankle_report::scaling_terminal(&scaling, messages::columns()))?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn read(&self, path: &Path) -> Result<NamedRun> {
        let mut figures =
            self.reading.figures(path, self.window).with_context(|| path.display().to_string())?;
        figures.charts = Default::default();
        let failure = rankle_open::run_folder(path).and_then(|it| it.failure());
        Ok(NamedRun { name: reading::shown(path).display().to_string(), figures, failure })
    }
}
