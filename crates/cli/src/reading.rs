//! From a trace to its figures and its page.

use std::path::Path;

use anyhow::Result;
use rankle_analysis::figures::Figures;
use rankle_analysis::{BadWindow, WindowChoice, analyse, analyse_without_replay};
use rankle_open::{Options, TimeUnit};
use rankle_trace::Trace;
use rankle_trace::folder::{Cause, RunFolder};

use crate::messages::{Problem, problem};
use crate::progress::Progress;

/// How to read another tool's trace.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct Reading {
    /// The unit of the times in another tool's text file, in place of the one stated or inferred
    #[arg(long, value_name = "s|ms|us|ns")]
    time_unit: Option<TimeUnit>,
}

pub fn nothing_recorded(what: String, why: Cause) -> anyhow::Error {
    Problem { what, cause: Some(why.cause), help: why.help }.into()
}

impl Reading {
    pub fn open(self, path: &Path, progress: &Progress) -> Result<Trace> {
        let options = Options { time_unit: self.time_unit };
        let opened = rankle_open::open(path, options, &|step, done| progress.show(step, done));
        Ok(opened.map_err(|rankle_open::Error { what, cause, help }| Problem {
            what,
            cause,
            help,
        })?)
    }

    pub fn figures(self, path: &Path, window: WindowChoice) -> Result<Figures> {
        self.read(path, |trace, progress| analyse(trace, window, progress))
    }

    /// The figures that need no replay, with what was assumed in reading another tool's trace.
    pub fn figures_and_assumptions(
        self,
        path: &Path,
        window: WindowChoice,
    ) -> Result<(Figures, Vec<String>)> {
        let mut assumptions = Vec::new();
        let figures = self.read(path, |trace, progress| {
            assumptions.extend(trace.origin().into_iter().flat_map(|it| it.notes.clone()));
            analyse_without_replay(trace, window, progress)
        })?;
        Ok((figures, assumptions))
    }

    fn read(
        self,
        path: &Path,
        analysis: impl FnOnce(&Trace, &dyn Fn(f64)) -> Result<Figures, BadWindow>,
    ) -> Result<Figures> {
        let progress = Progress::start();
        let figures =
            analysis(&self.open(path, &progress)?, &|done| progress.show("reading calls", done));
        figures.map_err(bad_window)
    }
}

pub fn bad_window(error: BadWindow) -> anyhow::Error {
    problem(error, "count START and END in seconds from the run's first event")
}

/// Puts a finished run's files into few. Where that fails they stay as they are, which is no harm.
pub fn bundle(folder: &RunFolder) {
    let progress = Progress::start();
    let _ = folder.bundle(|done| progress.show("bundling the ranks' files", done));
}

/// The figures of a run that has just been recorded.
pub fn figures(folder: &RunFolder) -> Result<Figures> {
    Reading::default().figures(folder.path(), WindowChoice::Mpi)
}

/// Refuses to write over a file that may belong to the trace that is read.
pub fn spare_the_trace(trace: &Path, output: &Path) -> Result<()> {
    let (Ok(trace), Ok(file)) = (trace.canonicalize(), output.canonicalize()) else {
        return Ok(());
    };
    let is_part = match rankle_open::run_folder(&trace) {
        Some(run) => {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            file.parent() == Some(run.path())
                && RunFolder::is_own_name(&name)
                && file != run.page_path()
        }
        None => rankle_formats::belongs_to(&file, &trace),
    };
    match is_part && file.is_file() {
        true => Err(problem(
            format!("{} is part of the trace", output.display()),
            "write to another path",
        )),
        false => Ok(()),
    }
}

pub fn write_page(figures: &Figures, path: &Path) -> Result<()> {
    write_file(&rankle_report::html(figures), path)
}

/// Writes a page or the like, whole or not at all.
pub fn write_file(page: &str, path: &Path) -> Result<()> {
    rankle_output::write(path, page.as_bytes()).map_err(|cause| {
        let what = format!("cannot write {}: {cause}", path.display());
        problem(what, "give a file in a folder that you can write, with room for it")
    })
}

/// A path as the user would type it.
pub fn shown(path: &Path) -> &Path {
    let current = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(current).ok().filter(|it| !it.as_os_str().is_empty()).unwrap_or(path)
}
