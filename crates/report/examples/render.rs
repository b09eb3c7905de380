//! Prints the page of a run folder, or of the output of `rankle report --json`. With a width it
//! prints the verdict instead.
//!
//!     cargo run -p rankle-report --example render RUN > report.html
//!     cargo run -p rankle-report --example render -- --predict RUN | --scale RUN...
//!     cargo run -p rankle-report --example render [COLUMNS] < figures.json

use std::error::Error;
use std::io::{self, Write};

use rankle_analysis::diff::NamedRun;
use rankle_analysis::figures::Figures;
use rankle_analysis::{OverlapPattern, Question, WindowChoice, analyse, predict, scale};
use rankle_topology::Machine;
use rankle_trace::folder::RunFolder;
use rankle_trace::{Trace, clocks};

fn open(path: &str) -> Result<(Figures, Trace), Box<dyn Error>> {
    let folder = RunFolder::new(path);
    let mut trace = Trace::open(&folder, |_| ())?;
    rankle_symbols::name_sites(&mut trace, &folder, |_| ());
    clocks::align(&mut trace, Some(&folder), |_| ());
    Ok((analyse(&trace, WindowChoice::Mpi, |_| ())?, trace))
}

fn prediction_page(run: &str) -> Result<String, Box<dyn Error>> {
    let (figures, trace) = open(run)?;
    let question = Question {
        machine: Machine::preset("ethernet"),
        overlap: Some(OverlapPattern::Ideal),
        wants_curves: true,
        wants_outlook: true,
        ..Question::default()
    };
    Ok(rankle_report::prediction_html(&figures, &predict(&trace, &question, None, &|_, _| ())?))
}

fn scaling_page(runs: &[&str]) -> Result<String, Box<dyn Error>> {
    let named =
        |run: &&str| Ok(NamedRun { name: (*run).into(), figures: open(run)?.0, failure: None });
    let runs = runs.iter().map(named).collect::<Result<Vec<_>, Box<dyn Error>>>()?;
    Ok(rankle_report::scaling_html(&scale::scale(&runs, &[1024], None)?))
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let read =
        || Ok::<Figures, Box<dyn Error>>(serde_json::from_str(&io::read_to_string(io::stdin())?)?);
    let text = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => rankle_report::html(&read()?),
        ["--predict", run] => prediction_page(run)?,
        ["--scale", ref runs @ ..] => scaling_page(runs)?,
        [word, ..] => match word.parse() {
            Ok(columns) => rankle_report::terminal(&read()?, columns),
            Err(_) => rankle_report::html(&open(word)?.0),
        },
    };
    Ok(anstream::stdout().write_all(text.as_bytes())?)
}
