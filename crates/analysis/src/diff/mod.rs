//! Compares two runs, or two sets of repeats, by their figures.

mod effects;
mod fairness;
mod figures;
mod noise;
mod pairing;
mod sites;
mod statistics;
mod verdict;

pub use figures::*;
pub(crate) use statistics::t_975;

use crate::figures::{Figures, SCHEMA};
use crate::{WindowChoice, to_s};
use noise::{Noise, Unit};

/// A run, and what to call it.
#[derive(Clone, Debug)]
pub struct NamedRun {
    /// Such as its folder.
    pub name: String,
    /// Its figures.
    pub figures: Figures,
    /// The exit status of its command, if that is known to have failed.
    pub failure: Option<i32>,
}

/// Why runs cannot be compared.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadRuns {
    /// A side is empty.
    #[error("a side has no run")]
    NoRun,
    /// A side mixes programs or numbers of ranks.
    #[error("the runs of one side are no repeats: {0}")]
    Mixed(String),
    /// A run's window is empty.
    #[error("the window of {0} holds no time")]
    NoTime(String),
    /// There is a limit, and a run of BEFORE is incomplete or has failed.
    #[error("BEFORE is no baseline: {0}")]
    NoBaseline(String),
    /// There is a limit, and nothing to hold against it.
    #[error("the window leaves out part of a run, and a run has no iteration in it")]
    NoIteration,
}

/// Compares runs that were analysed within `window`. `limit` is the slowdown that the gate allows,
/// as a part of BEFORE.
pub fn compare(
    before: &[NamedRun],
    after: &[NamedRun],
    window: WindowChoice,
    limit: Option<f64>,
) -> Result<Diff, BadRuns> {
    fairness::check_repeats(before)?;
    fairness::check_repeats(after)?;
    let runs = before.iter().chain(after).map(|run| &run.figures);
    let noise = Noise::new(runs.collect(), before.len());
    // A window that ends early makes the run times equal, however slow the program has become.
    // One that starts late cuts each run at another iteration, as its launcher was quick or slow.
    let (is_narrowed, is_cut) = match window {
        WindowChoice::Between { start_ns, end_ns } => {
            (true, start_ns > 0 || noise.runs.iter().any(|run| to_s(end_ns) < run.duration_s))
        }
        _ => (false, false),
    };
    let is_whole = noise.runs.iter().all(|run| run.complete);

    let seconds = |figure: fn(&Figures) -> Option<f64>| noise.compare(Unit::Seconds, figure);
    let efficiency = |figure: fn(&Figures) -> Option<f64>| noise.compare(Unit::Efficiency, figure);
    let per_rank = |figure: fn(&Figures) -> Option<f64>| {
        noise.compare(Unit::Seconds, |run| Some(figure(run)? / f64::from(run.ranks)))
    };
    let run_time_s = seconds(|run| Some(run.window.duration_s));
    let (call_sites, regions) = (sites::call_sites(&noise, !is_narrowed), sites::regions(&noise));
    let mut diff = Diff {
        schema: SCHEMA,
        verdict: Verdict::Unknown,
        judged: if is_cut { Judged::IterationTime } else { Judged::RunTime },
        summary: Vec::new(),
        gate: None,
        warnings: fairness::warnings(before, after, is_cut),
        notes: notes(&noise, is_whole, is_narrowed),
        before: side(before),
        after: side(after),
        run_time_s,
        iterations: noise.compare(Unit::Count, |run| Some(run.iterations.count? as f64)),
        iteration_time_s: noise.compare(Unit::SecondsPerIteration, |run| {
            let count = run.iterations.count.filter(|&count| count > 0)?;
            Some(run.iterations.duration_s.iter().sum::<f64>() / count as f64)
        }),
        efficiency: Efficiencies {
            parallel: efficiency(|run| run.efficiency.parallel),
            load_balance: efficiency(|run| run.efficiency.load_balance),
            communication: efficiency(|run| run.efficiency.communication),
            openmp: efficiency(|run| run.efficiency.openmp),
        },
        useful_s: seconds(|run| run.load.mean_useful_s),
        imbalance_s: seconds(|run| run.iterations.course.lost_s),
        waits: Waiting {
            total_s: per_rank(|Figures { waits, .. }| {
                Some(waits.late_sender_s? + waits.late_receiver_s? + waits.collective_s?)
            }),
            late_sender_s: per_rank(|run| run.waits.late_sender_s),
            late_receiver_s: per_rank(|run| run.waits.late_receiver_s),
            collective_s: per_rank(|run| run.waits.collective_s),
        },
        findings: if is_whole { effects::findings(&noise) } else { Vec::new() },
        changes: effects::all(&call_sites, &regions, &run_time_s),
        call_sites,
        regions,
    };
    if window != WindowChoice::Mpi && !is_cut {
        diff.warnings.insert(0, fairness::launcher_warning(before, after));
    }
    (diff.verdict, diff.summary) = verdict::judge(&diff, before, after);
    diff.gate = limit.map(|limit| verdict::gate(&diff, limit, before, after)).transpose()?;
    Ok(diff)
}

fn side(runs: &[NamedRun]) -> Side {
    let first = &runs[0].figures;
    Side {
        runs: runs.iter().map(|run| run.name.clone()).collect(),
        run_times_s: runs.iter().map(|run| run.figures.window.duration_s).collect(),
        complete: runs.iter().all(|run| run.figures.complete),
        ranks: first.ranks,
        command: first.run.command.clone(),
        hosts: first.run.hosts.clone(),
    }
}

fn notes(noise: &Noise, is_whole: bool, is_narrowed: bool) -> Vec<String> {
    let mut notes = vec![noise.method()];
    if !is_whole {
        notes.push("With an incomplete run, only the time of an iteration is compared.".into());
    }
    if is_narrowed {
        notes.push("The calls' times, counts and sizes are known only for whole runs, so within this window the call sites show only computation and waiting.".into());
    }
    notes
}
