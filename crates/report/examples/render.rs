//! Prints the page of a run folder, or of the output of `rankle report --json`. With a width it
//! prints the verdict instead.
//!
//!     cargo run -p rankle-report --example render RUN > report.html
//!     cargo run -p rankle-report --example render [COLUMNS] < figures.json

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;

use rankle_analysis::figures::Figures;
use rankle_analysis::{WindowChoice, analyse};
use rankle_trace::folder::RunFolder;
use rankle_trace::{Trace, clocks};

fn figures_of_run(path: &Path) -> Result<Figures, Box<dyn Error>> {
    let folder = RunFolder::new(path);
    let mut trace = Trace::open(&folder, |_| ())?;
    rankle_symbols::name_sites(&mut trace, &folder, |_| ());
    clocks::align(&mut trace, Some(&folder), |_| ());
    Ok(analyse(&trace, WindowChoice::Mpi, |_| ())?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let argument = std::env::args().nth(1);
    let columns = argument.as_ref().and_then(|argument| argument.parse().ok());
    let figures = match argument.filter(|_| columns.is_none()) {
        Some(run) => figures_of_run(run.as_ref())?,
        None => serde_json::from_str(&io::read_to_string(io::stdin())?)?,
    };
    match columns {
        Some(columns) => anstream::print!("{}", rankle_report::terminal(&figures, columns)),
        None => io::stdout().write_all(rankle_report::html(&figures).as_bytes())?,
    }
    Ok(())
}
