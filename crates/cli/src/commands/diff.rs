use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use rankle_analysis::WindowChoice;
use rankle_analysis::diff::{BadRuns, NamedRun, Outcome, compare};
use rankle_formats::holds_trace;
use rankle_open::run_folder;

use crate::CHECK_FAILED;
use crate::messages::{self, problem};
use crate::reading::{self, Reading};

const SIDE_HELP: &str = "give a run folder or a trace, a folder that holds such folders, or a list such as run1,run2,run3";

/// Say what changed between two runs, or two sets of repeats
#[derive(clap::Args)]
pub struct Diff {
    /// The baseline: a run folder or a trace, a folder of repeats, or a list such as run1,run2,run3
    before: PathBuf,
    /// The run or the repeats to judge, given in the same way
    after: PathBuf,
    /// Print the comparison as one JSON object
    #[arg(long)]
    json: bool,
    /// Exit with 1 if AFTER is slower by more than this and beyond noise, or did not end well
    #[arg(long, value_name = "PERCENT", value_parser = ratio_of_percent, allow_hyphen_values = true)]
    fail_above: Option<f64>,
    /// The part of each run to judge, in seconds from its first event
    #[arg(long, value_name = "mpi|whole|START:END", default_value = "mpi")]
    window: WindowChoice,
    #[command(flatten)]
    reading: Reading,
}

impl Diff {
    pub fn run(self) -> Result<ExitCode> {
        // Both are looked up first, since reading a side can take long.
        let (before, after) = (folders(&self.before)?, folders(&self.after)?);
        let mut assumptions = BTreeSet::new();
        let before = self.read(&before, &mut assumptions).context("BEFORE")?;
        let after = self.read(&after, &mut assumptions).context("AFTER")?;
        assumptions.iter().for_each(|it| messages::note(it));
        let diff = compare(&before, &after, self.window, self.fail_above).map_err(explain)?;
        let outcome = diff.gate.as_ref().map(|gate| (gate.outcome, &gate.reason));
        if self.json {
            diff.warnings.iter().for_each(|warning| messages::warning(warning));
            match outcome {
                Some((Outcome::Failed, why)) => messages::note(&format!("gate failed: {why}")),
                Some((Outcome::Undecided, why)) => messages::warning(why),
                _ => {}
            }
            messages::print(&rankle_report::diff_json(&diff))?;
        } else {
            messages::print(&rankle_report::diff_terminal(&diff, messages::columns()))?;
        }
        Ok(match outcome {
            Some((Outcome::Failed, _)) => ExitCode::from(CHECK_FAILED),
            _ => ExitCode::SUCCESS,
        })
    }

    fn read(&self, paths: &[PathBuf], assumptions: &mut BTreeSet<String>) -> Result<Vec<NamedRun>> {
        let read = |path: &PathBuf| {
            let (mut figures, assumed) = self.reading.figures_and_assumptions(path, self.window)?;
            assumptions.extend(assumed);
            // They are most of the memory that a run takes, and only the page needs them.
            figures.charts = Default::default();
            let name = reading::shown(path).display().to_string();
            Ok(NamedRun { name, figures, failure: run_folder(path).and_then(|it| it.failure()) })
        };
        paths.iter().map(read).collect()
    }
}

fn ratio_of_percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().strip_suffix('%').unwrap_or(text).trim().parse::<f64>().ok();
    let percent = number.filter(|percent| percent.is_finite() && *percent >= 0.0);
    percent.map(|it| it / 100.0).ok_or("expected a percentage of 0 or more, such as 5 or 2.5%")
}

fn explain(error: BadRuns) -> anyhow::Error {
    let help = match error {
        BadRuns::NoRun => SIDE_HELP,
        BadRuns::Mixed(_) => "give each side only runs of one program on one number of ranks",
        BadRuns::NoTime(_) => "try --window whole",
        BadRuns::NoBaseline(_) => "record it again, or leave that run out",
        BadRuns::NoIteration => "widen the window, or leave out --window",
    };
    problem(error, help)
}

/// The runs of one side. A path that exists is never split at its commas.
pub fn folders(side: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = vec![side];
    if !side.exists() {
        let parts = side.as_os_str().as_bytes().split(|&byte| byte == b',');
        let parts = parts.map(<[u8]>::trim_ascii).filter(|part| !part.is_empty());
        paths = parts.map(|part| Path::new(OsStr::from_bytes(part))).collect();
    }
    let (mut folders, mut seen) = (Vec::new(), Vec::new());
    for path in paths {
        for folder in runs_at(path)? {
            // A run that counted twice would make the repeats seem to agree.
            let real = folder.canonicalize()?;
            if seen.contains(&real) {
                let what = format!("{} is given twice on one side", folder.display());
                return Err(problem(what, "give each repeat once"));
            }
            seen.push(real);
            folders.push(folder);
        }
    }
    Ok(folders)
}

fn runs_at(path: &Path) -> Result<Vec<PathBuf>> {
    if let Some(folder) = run_folder(path) {
        return Ok(vec![folder.path().into()]);
    }
    if path.exists() && !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let entries = entries
        .map_err(|error| problem(format!("cannot read {}: {error}", path.display()), SIDE_HELP))?;
    let mut folders =
        Vec::from_iter(entries.iter().map(|entry| entry.path()).filter(|it| it.is_dir()));
    folders.sort();
    // A table or an export may lie beside the repeats.
    let mut runs = Vec::from_iter(folders.iter().filter(|it| run_folder(it).is_some()).cloned());
    if runs.is_empty() {
        runs = if holds_trace(path) {
            vec![path.into()]
        } else {
            folders.into_iter().filter(|it| holds_trace(it)).collect()
        };
    }
    if runs.is_empty() {
        let what = format!("{} is not a run folder, and holds none and no trace", path.display());
        return Err(problem(what, SIDE_HELP));
    }
    Ok(runs)
}
