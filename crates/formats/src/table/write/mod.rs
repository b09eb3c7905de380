//! Writes one table of a trace, as CSV or Parquet.

mod calls;
mod csv;
mod messages;
mod pairs;
mod parquet;
mod readings;
mod sheet;

use std::io;
use std::path::Path;
use std::str::FromStr;

use rankle_trace::Trace;

use self::csv::CsvSheet;
use self::parquet::ParquetSheet;
use super::columns::{CALLS, COUNTERS, Column, MESSAGES, SAMPLES};
use crate::export::{Output, Written};
use crate::{Error, Progress};
use sheet::Sheet;

/// What the rows of a CSV or Parquet file are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Table {
    /// Calls and regions. Only this table can be read back as a trace.
    #[default]
    Calls,
    /// Point-to-point messages.
    Messages,
    /// The values of counters.
    Counters,
    /// Sampled call stacks.
    Samples,
}

impl FromStr for Table {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match &*text.to_lowercase() {
            "calls" => Ok(Self::Calls),
            "messages" => Ok(Self::Messages),
            "counters" => Ok(Self::Counters),
            "samples" => Ok(Self::Samples),
            _ => Err(Error::new(
                "expected calls, messages, counters or samples",
                "give one of these tables",
            )),
        }
    }
}

impl Table {
    fn columns(self) -> &'static [Column] {
        match self {
            Self::Calls => &CALLS,
            Self::Messages => &MESSAGES,
            Self::Counters => &COUNTERS,
            Self::Samples => &SAMPLES,
        }
    }

    fn notes(self, trace: &Trace) -> Vec<String> {
        let mut threads = trace
            .recorded()
            .flat_map(|(rank, _)| (0..trace.threads(rank)).map(move |it| (rank, it)));
        let has_readings =
            threads.any(|(rank, thread)| trace.readings(rank, thread).advance().is_some());
        let note = match self {
            Self::Calls if has_readings => {
                "The trace also has counters or samples, which --table counters and --table samples give."
            }
            Self::Counters | Self::Samples if !has_readings => {
                "The trace has no counters or samples, so the table has no rows."
            }
            Self::Messages if trace.lacks().messages => {
                "The trace does not hold its messages, so the table has no rows."
            }
            _ => return Vec::new(),
        };
        vec![note.into()]
    }

    fn fill(self, sheet: &mut dyn Sheet, trace: &Trace, progress: Progress) -> io::Result<()> {
        match self {
            Self::Calls => calls::write(trace, sheet, progress),
            Self::Messages => messages::write(trace, sheet, progress),
            Self::Counters => readings::counters(trace, sheet, progress),
            Self::Samples => readings::samples(trace, sheet, progress),
        }?;
        sheet.finish()
    }
}

pub(crate) fn write_csv(
    trace: &Trace,
    table: Table,
    path: &Path,
    progress: Progress,
) -> io::Result<Written> {
    let mut output = Output::create(path)?;
    table.fill(&mut CsvSheet::new(&mut output, table.columns())?, trace, progress)?;
    Ok(Written { paths: vec![output.finish()?], notes: table.notes(trace) })
}

pub(crate) fn write_parquet(
    trace: &Trace,
    table: Table,
    path: &Path,
    progress: Progress,
) -> io::Result<Written> {
    let mut output = Output::create(path)?;
    table.fill(&mut ParquetSheet::new(&mut output, table.columns())?, trace, progress)?;
    Ok(Written { paths: vec![output.finish()?], notes: table.notes(trace) })
}
