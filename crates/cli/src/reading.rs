//! From a run folder to its figures and its page.

use std::path::Path;

use anyhow::{Context, Result};
use rankle_analysis::figures::Figures;
use rankle_analysis::{BadWindow, WindowChoice, analyse, totals};
use rankle_trace::folder::{Cause, RunFolder, replace_file};
use rankle_trace::{OpenError, Trace, clocks};

use crate::messages::{Problem, problem};
use crate::progress::Progress;

pub fn nothing_recorded(what: String, why: Cause) -> anyhow::Error {
    Problem { what, cause: Some(why.cause), help: why.help }.into()
}

fn explain(error: OpenError) -> anyhow::Error {
    let help = match &error {
        OpenError::NothingRecorded(_, Some(why)) => {
            return nothing_recorded(error.to_string(), why.clone());
        }
        OpenError::NothingRecorded(_, None) => {
            "if the job is running, wait until it has passed MPI_Init; otherwise see what `rankle record` said, or run `rankle doctor`"
        }
        OpenError::Unreadable { .. } | OpenError::NotARun(_) => {
            "give the folder that `rankle record` made"
        }
        OpenError::NothingIntact(_) => {
            "copy the run again from where it was recorded, or record again with room on the disk"
        }
        OpenError::TooNew(..) => "update Rankle",
    };
    problem(error, help)
}

/// Analyses a run. The first time, that stores its source lines and clock corrections in it.
pub fn figures(folder: &RunFolder, window: WindowChoice) -> Result<Figures> {
    read(folder, |trace, progress| analyse(trace, window, progress))
}

/// As [`figures`], but only the totals.
pub fn total_figures(folder: &RunFolder, window: WindowChoice) -> Result<Figures> {
    read(folder, |trace, progress| totals(trace, window, progress))
}

fn read(
    folder: &RunFolder,
    analysis: impl FnOnce(&Trace, &mut dyn FnMut(f64)) -> Result<Figures, BadWindow>,
) -> Result<Figures> {
    let mut progress = Progress::start();
    let mut trace =
        Trace::open(folder, |done| progress.show("opening the run", done)).map_err(explain)?;
    rankle_symbols::name_sites(&mut trace, folder, |done| {
        progress.show("finding source lines", done)
    });
    clocks::align(&mut trace, Some(folder), |done| {
        progress.show("aligning the hosts' clocks", done)
    });
    if let [second, ..] = &folder.later_jobs()[..] {
        let second = second.path().display();
        trace.warn(format!("The command ran several MPI jobs, and this is the first. The others are run folders from {second} on."));
    }
    let figures = analysis(&trace, &mut |done| progress.show("reading calls", done));
    let mut figures = figures.map_err(|error| {
        problem(error, "count START and END in seconds from the run's first event")
    })?;
    // A run that did not finish says so already.
    if let Some(status) = folder.failure().filter(|_| figures.last_calls.is_empty()) {
        let warning = format!(
            "The command ended with status {status}, so the program may not have done all its work."
        );
        figures.warnings.insert(0, warning);
    }
    Ok(figures)
}

pub fn write_page(figures: &Figures, path: &Path) -> Result<()> {
    let page = rankle_report::html(figures);
    // Renaming onto a device or a link would replace it.
    let is_special = path.symlink_metadata().is_ok_and(|file| !file.is_file());
    let written =
        if is_special { std::fs::write(path, page) } else { replace_file(path, page.as_bytes()) };
    written.with_context(|| format!("cannot write the page {}", path.display()))
}

/// A path as the user would type it.
pub fn shown(path: &Path) -> &Path {
    let current = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(current).ok().filter(|it| !it.as_os_str().is_empty()).unwrap_or(path)
}
