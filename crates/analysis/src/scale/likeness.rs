//! Whether some runs are of one program and one problem.

use std::collections::BTreeSet;

use super::Mode;
use crate::diff::NamedRun;
use crate::units::counted;

/// Runs that share less of their MPI functions, or of their source files, differ.
const MIN_SHARED: f64 = 0.5;

fn program(run: &NamedRun) -> Option<&str> {
    run.figures.run.command.first()?.rsplit('/').next()
}

fn functions(run: &NamedRun) -> BTreeSet<&str> {
    let names = run.figures.mpi.calls.keys().map(String::as_str);
    names.filter(|name| crate::tally::moves_data(name)).collect()
}

fn files(run: &NamedRun) -> BTreeSet<&str> {
    let sources = run.figures.mpi.call_sites.iter().filter_map(|site| site.place.source.as_deref());
    sources.filter_map(|source| source.rsplit_once(':')?.0.rsplit('/').next()).collect()
}

/// Of the smaller set, since fewer ranks may need fewer calls.
fn differ(one: BTreeSet<&str>, other: BTreeSet<&str>) -> bool {
    (one.intersection(&other).count() as f64) < MIN_SHARED * one.len().min(other.len()) as f64
}

/// Compares each run with the largest, which is the last.
pub(super) fn warnings(runs: &[&NamedRun], mode: Mode) -> Vec<String> {
    let Some((last, others)) = runs.split_last() else { return Vec::new() };
    let threads = |run: &NamedRun| run.figures.openmp.as_ref().map_or(1, |it| it.threads);
    let arguments = |run: &NamedRun| run.figures.run.command.get(1..).unwrap_or_default().join(" ");
    let difference = |run: &&NamedRun| {
        let counts = run.figures.iterations.count.zip(last.figures.iterations.count);
        let (doubt, why) = match (program(run).zip(program(last)), counts) {
            (Some((a, b)), _) if a != b => ("programs", format!("they ran {a} and {b}")),
            _ if differ(files(run), files(last)) => {
                ("programs", "they call MPI from other files".into())
            }
            _ if differ(functions(run), functions(last)) => {
                ("programs", "they call other MPI functions".into())
            }
            _ if mode == Mode::Strong && arguments(run) != arguments(last) => (
                "programs or problems",
                format!("their arguments are \"{}\" and \"{}\"", arguments(run), arguments(last)),
            ),
            (_, Some((a, b))) if a.abs_diff(b) > (b / 10).max(2) => {
                ("problems", format!("they have {} and {b}", counted(a, "iteration")))
            }
            _ if threads(run) != threads(last) => (
                "set-ups",
                format!(
                    "a rank has {} and {}",
                    counted(threads(run).into(), "thread"),
                    threads(last)
                ),
            ),
            _ => return None,
        };
        Some(format!("{} and {} look like different {doubt}: {why}.", run.name, last.name))
    };
    let mut warnings = Vec::from_iter(others.iter().filter_map(difference));
    let named = |holds: fn(&NamedRun) -> bool| {
        let names = Vec::from_iter(runs.iter().filter(|it| holds(it)).map(|it| it.name.as_str()));
        Some(names.join(", ")).filter(|names| !names.is_empty())
    };
    warnings.extend(named(|it| it.figures.trust.oversubscribed == Some(true)).map(|names| {
        format!("In {names} the ranks shared cores, so the efficiencies there say little of the program.")
    }));
    warnings.extend(named(|it| !it.figures.complete || it.failure.is_some()).map(|names| {
        format!("{names} did not end well or lost a part, so the run time and the computation's scaling are wrong.")
    }));
    warnings
}
