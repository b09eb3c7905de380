//! `convert TRACE` prints another tool's trace as the figures of `rankle report --json`, and says
//! how long each step took.

use std::path::PathBuf;
use std::time::Instant;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("usage: convert TRACE")?);
    let started = Instant::now();
    let trace = rankle_formats::read(&path, Default::default(), &|_| {})
        .map_err(|error| format!("{error}; {}", error.help))?;
    let read = started.elapsed();
    let figures = rankle_analysis::analyse(&trace, Default::default(), |_| {})?;
    eprintln!("read in {read:.2?}, analysed in {:.2?}", started.elapsed() - read);
    println!("{}", serde_json::to_string_pretty(&figures)?);
    Ok(())
}
