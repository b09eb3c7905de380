use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rankle_formats::{Table, Target};

use crate::messages::{self, problem};
use crate::progress::Progress;
use crate::reading::{Reading, shown, spare_the_trace};

/// Write a trace in another tool's format
#[derive(clap::Args)]
pub struct Export {
    /// A run folder, or another tool's trace: its main file or the folder around it
    trace: PathBuf,
    /// The format to write
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    to: Format,
    /// The file to write, or for OTF2 the folder. A text file ending in .gz or .zst is compressed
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
        let target = self.target()?;
        spare_the_trace(&self.trace, &self.output)?;
        let progress = Progress::start();
        let trace = self.reading.open(&self.trace, &progress)?;
        let written = rankle_formats::write(&trace, target, &self.output, &|done| {
            progress.show("writing", done)
        });
        drop(progress);
        let written = written.map_err(|error| problem(error.what, error.help))?;

        trace.warnings().iter().for_each(|warning| messages::warning(warning));
        let assumed = trace.origin().into_iter().flat_map(|origin| &origin.notes);
        assumed.chain(&written.notes).for_each(|note| messages::note(note));
        let paths = Vec::from_iter(written.paths.iter().map(|path| shown(path).to_string_lossy()));
        messages::note(&format!("wrote {}", paths.join(", ")));
        Ok(ExitCode::SUCCESS)
    }

    fn target(&self) -> Result<Target> {
        let table = match self.table {
            None | Some(TableName::Calls) => Table::Calls,
            Some(TableName::Messages) => Table::Messages,
            Some(TableName::Counters) => Table::Counters,
            Some(TableName::Samples) => Table::Samples,
        };
        Ok(match self.to {
            Format::Csv => Target::Csv(table),
            Format::Parquet => Target::Parquet(table),
            _ if self.table.is_some() => {
                return Err(problem("--table is only for CSV and Parquet", "leave it out"));
            }
            Format::Otf2 => Target::Otf2,
            Format::Perfetto => Target::Perfetto,
            Format::Paraver => Target::Paraver,
            Format::Paje => Target::Paje,
        })
    }
}
