use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rankle_analysis::{Depth, WindowChoice, analyse_among};

use crate::reading::{self, Reading};
use crate::{messages, spread};

/// Say where a run's time went
///
/// Under a launcher its processes share the work: mpirun -n 16 rankle report run
#[derive(clap::Args)]
pub struct Report {
    /// A run folder, or another tool's trace: its main file or the folder around it
    trace: PathBuf,
    /// Print all figures as one JSON object
    #[arg(long)]
    json: bool,
    /// Write the report page to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The part of the run to judge, in seconds from its first event
    #[arg(long, value_name = "mpi|whole|START:END", default_value = "mpi")]
    window: WindowChoice,
    /// Give only the totals, sooner: no iterations, waits, threads, findings or page
    #[arg(long, conflicts_with = "html")]
    totals: bool,
    /// Leave the replay out, which is quicker: no gains, serialisation, transfer or curves
    #[arg(long)]
    no_replay: bool,
    /// Do all the work in this process, even if a launcher has started it
    #[arg(long)]
    alone: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Report {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(path) = &self.html {
            reading::spare_the_trace(&self.trace, path)?;
        }
        let depth = match (self.totals, self.no_replay) {
            (true, _) => Depth::Totals,
            (_, true) => Depth::WithoutReplay,
            _ => Depth::All,
        };
        let figures = spread::analyse(
            (self.reading, &self.trace),
            !self.alone,
            |trace, exchange, progress| {
                analyse_among(exchange, trace, (self.window, depth), progress)
                    .map_err(reading::bad_window)
            },
        )?;
        let Some(figures) = figures else { return Ok(ExitCode::SUCCESS) };
        if let Some(path) = &self.html {
            reading::write_page(&figures, path)?;
        }
        if let Some(folder) = rankle_open::run_folder(&self.trace) {
            // A run that was recorded inside its launcher, or is still going, has no final page yet.
            let own_page = folder.page_path();
            if self.window == WindowChoice::Mpi
                && !self.totals
                && !self.no_replay
                && folder.page_is_stale()
            {
                match reading::write_page(&figures, &own_page) {
                    Ok(()) => messages::note(&format!("the report page is {}", own_page.display())),
                    Err(error) => messages::warning(&format!("{error:#}. Use --html FILE.")),
                }
            }
            if figures.complete {
                folder.take_warning_token();
            }
        } else if self.html.is_none() && !self.json && !self.totals {
            messages::note("for the report page with its charts, add --html FILE");
        }

        if self.json {
            figures.warnings.iter().for_each(|warning| messages::warning(warning));
            messages::print(&rankle_report::json(&figures))?;
        } else {
            messages::print(&rankle_report::terminal(&figures, messages::columns()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
