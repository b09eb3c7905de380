use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rankle_formats::{Table, Target};
use rankle_trace::scaled::{ScaleError, scale_run};

use crate::draft::Draft;
use crate::messages::{self, problem};
use crate::progress::Progress;
use crate::reading::{Reading, shown, spare_the_trace};

/// Write a trace in another tool's format, or a scaled copy of a run
#[derive(clap::Args)]
pub struct Export {
    /// A run folder, or another tool's trace: its main file or the folder around it
    trace: PathBuf,
    /// The format to write
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Format,
    /// The file to write, or for OTF2 and a scaled copy the folder. A text file ending in .gz or .zst is compressed
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// For CSV and Parquet, the table to write [default: calls]
    #[arg(long, ignore_case = true)]
    table: Option<TableName>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// For Vampir and Scalasca: the folder PATH, or the anchor if PATH ends in .otf2
    Otf2,
    /// For Paraver: PATH, with a .pcf and a .row beside it
    Paraver,
    /// For ViTE and pj_dump
    Paje,
    /// For Perfetto's viewer: its own format, or Chrome's JSON if PATH ends in .json
    Perfetto,
    /// One table, for pandas, Polars, R and DuckDB
    Parquet,
    /// One table, also for spreadsheets
    Csv,
    /// A much smaller run folder, as `rankle record --scaled` would have made it
    Scaled,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TableName {
    Calls,
    Messages,
    Counters,
    Samples,
}

impl Export {
    pub fn run(self) -> Result<ExitCode> {
        let Some(target) = self.target()? else { return self.scale() };
        spare_the_trace(&self.trace, &self.output)?;
        let progress = Progress::start();
        let trace = self.reading.open(&self.trace, &progress)?;
        let written = rankle_formats::write(&trace, target, &self.output, &|done| {
            progress.show("writing", done)
        });
        drop(progress);
        let written = written.map_err(|error| problem(error.what, error.help))?;

        if let Some(scaling) = trace.scaling() {
            messages::warning(&format!(
                "the trace is scaled, so only {} calls are there one by one. Each other call written stands for all of its site in a stretch of time, and has no messages.",
                scaling.kept_calls
            ));
        }
        trace.warnings().iter().for_each(|warning| messages::warning(warning));
        let assumed = trace.origin().into_iter().flat_map(|origin| &origin.notes);
        assumed.chain(&written.notes).for_each(|note| messages::note(note));
        let paths = Vec::from_iter(written.paths.iter().map(|path| shown(path).to_string_lossy()));
        messages::note(&format!("wrote {}", paths.join(", ")));
        Ok(ExitCode::SUCCESS)
    }

    fn scale(self) -> Result<ExitCode> {
        let draft = Draft::beside(&self.output)?;
        let progress = Progress::start();
        // Opening a run stores its source lines, which the copy takes along.
        let trace = self.reading.open(&self.trace, &progress)?;
        let run = rankle_open::run_folder(&self.trace).filter(|_| !trace.is_running());
        let run = run.ok_or_else(|| match trace.is_running() {
            true => problem("the job is still running", "wait for its end"),
            false => problem(
                "only a run folder can be scaled",
                "`rankle predict TRACE -o RUN` makes one of another tool's trace",
            ),
        })?;
        scale_run(&run, &draft.folder, &|done| progress.show("scaling", done)).map_err(|error| {
            let help = match error {
                ScaleError::IsScaled => "use it as it is",
                ScaleError::Unwritable(_) => "make room, or choose another folder with -o",
                _ => "copy the run again from where it was recorded; `rankle report` reads what is intact",
            };
            problem(format!("cannot scale {}: {error}", shown(&self.trace).display()), help)
        })?;
        drop(progress);
        draft.finish(&self.output)?;
        messages::note(&format!("wrote {}", shown(&self.output).display()));
        Ok(ExitCode::SUCCESS)
    }

    /// `None` for a scaled copy.
    fn target(&self) -> Result<Option<Target>> {
        let table = match self.table {
            None | Some(TableName::Calls) => Table::Calls,
            Some(TableName::Messages) => Table::Messages,
            Some(TableName::Counters) => Table::Counters,
            Some(TableName::Samples) => Table::Samples,
        };
        Ok(Some(match self.to {
            Format::Csv => Target::Csv(table),
            Format::Parquet => Target::Parquet(table),
            _ if self.table.is_some() => {
                return Err(problem("--table is only for CSV and Parquet", "leave it out"));
            }
            Format::Otf2 => Target::Otf2,
            Format::Perfetto => Target::Perfetto,
            Format::Paraver => Target::Paraver,
            Format::Paje => Target::Paje,
            Format::Scaled => return Ok(None),
        }))
    }
}
