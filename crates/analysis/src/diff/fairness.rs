//! Whether the runs can be compared at all, and what makes the comparison unfair.

use rankle_trace::CallKind;

use super::statistics::mean;
use super::{BadRuns, NamedRun};
use crate::figures::Figures;
use crate::units::{count, counted, seconds};

/// The command without the program's folder, which differs between two builds.
fn command(run: &Figures) -> Vec<&str> {
    let mut words = Vec::from_iter(run.run.command.iter().map(String::as_str));
    if let Some(program) = words.first_mut() {
        *program = program.rsplit('/').next().unwrap_or(program);
    }
    words
}

fn hosts(run: &Figures) -> Vec<&String> {
    let mut hosts = Vec::from_iter(&run.run.hosts);
    hosts.sort();
    hosts
}

/// Refuses runs that are no repeats of each other.
pub(super) fn check_repeats(runs: &[NamedRun]) -> Result<(), BadRuns> {
    let first = runs.first().ok_or(BadRuns::NoRun)?;
    let program = |run: &NamedRun| command(&run.figures).first().unwrap_or(&"").to_string();
    for run in runs {
        let mixed = |one, other| {
            Err(BadRuns::Mixed(format!("{} {one}, but {} {other}", first.name, run.name)))
        };
        if run.figures.ranks != first.figures.ranks {
            let ranks = |run: &NamedRun| counted(run.figures.ranks.into(), "rank");
            return mixed(format!("has {}", ranks(first)), format!("has {}", ranks(run)));
        }
        if program(run) != program(first) {
            return mixed(format!("ran {}", program(first)), format!("ran {}", program(run)));
        }
        if run.figures.complete && run.figures.window.duration_s == 0.0 {
            return Err(BadRuns::NoTime(run.name.clone()));
        }
    }
    Ok(())
}

/// `is_cut` says whether the window leaves out part of a run, and so decides the iterations in it.
pub(super) fn warnings(before: &[NamedRun], after: &[NamedRun], is_cut: bool) -> Vec<String> {
    let (old, new) = (&before[0].figures, &after[0].figures);
    let mut warnings = Vec::new();
    // By their figures, since one run can go by several paths.
    if let Some(run) = before.iter().find(|run| after.iter().any(|it| it.figures == run.figures)) {
        warnings.push(format!("{} is on both sides, which hides a change.", run.name));
    }
    if old.ranks != new.ranks {
        warnings.push(format!(
            "BEFORE has {} and AFTER has {}, so a rank's share of the work differs.",
            counted(old.ranks.into(), "rank"),
            count(new.ranks.into())
        ));
    }
    if command(old) != command(new) {
        let [old, new] = [old, new].map(|run| command(run).join(" "));
        warnings.push(format!("The commands differ: \"{old}\" and \"{new}\"."));
    }
    if old.run.imported != new.run.imported {
        warnings.push("BEFORE and AFTER come from different tools or formats, whose overheads and call sites differ.".into());
    }
    if hosts(old) != hosts(new) {
        warnings.push("BEFORE and AFTER ran on different hosts, whose speed may differ.".into());
    }
    if let (Some(a), Some(b)) = (&old.run.mpi_library, &new.run.mpi_library)
        && a != b
    {
        warnings.push(format!("The MPI libraries differ: {a} and {b}."));
    }
    let compares_counts = !is_cut && before.iter().chain(after).all(|run| run.figures.complete);
    if compares_counts && old.iterations.count != new.iterations.count {
        let [old, new] = [old, new].map(|run| {
            run.iterations.count.map_or("no loop".into(), |count| counted(count, "iteration"))
        });
        warnings.push(format!("BEFORE has {old} and AFTER has {new}: the work may differ."));
    }
    for (side, runs) in [("BEFORE", before), ("AFTER", after)] {
        let differ = |is_same: fn(&Figures, &Figures) -> bool| {
            runs.iter().any(|run| !is_same(&runs[0].figures, &run.figures))
        };
        let differences = [
            ("arguments", differ(|a, b| command(a) == command(b))),
            ("hosts", differ(|a, b| hosts(a) == hosts(b))),
            (
                "iteration counts",
                compares_counts && differ(|a, b| a.iterations.count == b.iterations.count),
            ),
        ];
        let what = Vec::from_iter(differences.iter().filter(|it| it.1).map(|it| it.0));
        if !what.is_empty() {
            let what = what.join(" and ");
            warnings
                .push(format!("The repeats of {side} differ in {what}, which counts as noise."));
        }
    }
    warnings.extend([before, after].into_iter().flat_map(own_warnings));
    warnings
}

/// For a window that takes in the start and the end of MPI.
pub(super) fn launcher_warning(before: &[NamedRun], after: &[NamedRun]) -> String {
    let time_s = |NamedRun { figures, .. }: &NamedRun| {
        let sites = figures.mpi.call_sites.iter();
        let sites = sites.filter(|site| CallKind::of(&site.call) == CallKind::Lifetime);
        sites.map(|site| site.totals.time_s).sum::<f64>() / f64::from(figures.ranks)
    };
    let [old, new] =
        [before, after].map(|runs| seconds(mean(&Vec::from_iter(runs.iter().map(time_s)))));
    format!(
        "The run time includes MPI_Init and MPI_Finalize, which vary with the launcher: {old} in BEFORE and {new} in AFTER. The default window leaves them out."
    )
}

/// The runs' own warnings. Those that differ only in their numbers are given once.
fn own_warnings(runs: &[NamedRun]) -> Vec<String> {
    let wording = |text: &str| text.replace(|it: char| it.is_ascii_digit(), "");
    let mut kinds: Vec<(&str, &str, u64)> = Vec::new();
    for run in runs {
        for text in &run.figures.warnings {
            match kinds.iter_mut().find(|it| it.0 != run.name && wording(it.1) == wording(text)) {
                Some((_, _, others)) => *others += 1,
                None => kinds.push((&run.name, text, 0)),
            }
        }
    }
    let sentences = kinds.into_iter().map(|(name, text, others)| match others {
        0 => format!("{name}: {text}"),
        _ => format!("{name}, like {}: {text}", counted(others, "other repeat")),
    });
    sentences.collect()
}
