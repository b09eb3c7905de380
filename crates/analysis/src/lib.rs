//! Turns a trace into figures and findings. It reads no files and prints nothing.
//!
//! It passes four times over the calls, in memory that does not grow with their number:
//!
//! 1. each rank on its own, to find the main loop (`loops`);
//! 2. all ranks together, for the totals (`tally`), the waits and the critical path (`waits`);
//! 3. each rank on its own, for its load by iteration, region and call site (`profile`), and
//!    once more each if it has GPU work (`gpu`) or samples (`fold`);
//! 4. all ranks together, in a replay, for what each fix would win (`whatif`).
//!
//! Each can be spread over a `crew` of processes.
//!
//! This crate is internal to Rankle, and may change in any release.

mod calls;
mod codes;
mod crew;
pub mod diff;
mod explain;
pub mod figures;
mod findings;
mod fold;
mod gpu;
mod imbalance;
mod load;
mod loops;
mod messages;
mod meters;
mod pattern;
mod place;
mod profile;
mod regions;
mod rounds;
pub mod scale;
mod scaled;
mod steps;
mod summary;
mod tally;
mod timeline;
mod trust;
pub mod units;
mod unknowns;
mod waits;
mod whatif;
mod window;
mod workers;

use rankle_trace::{Ending, SiteKind, Trace};

use codes::Codes;
use crew::Crew;
pub use crew::{Alone, Exchange, among_threads};
use figures::{CounterTotals, Figures, Imported, LastCall, Run, SCHEMA, Samples};
pub use fold::{FoldOptions, NoFold, fold};
use steps::Subject;
use tally::Tally;
pub use whatif::{NoPrediction, OverlapPattern, Question, SpeedUp, predict};
use window::Spans;
pub use window::{BadWindow, WindowChoice};

fn to_s(time_ns: u64) -> f64 {
    time_ns as f64 / 1e9
}

/// The upper one of an even number, and NaN of none.
fn median(mut values: Vec<f64>) -> f64 {
    match values.len() {
        0 => f64::NAN,
        count => *values.select_nth_unstable_by(count / 2, f64::total_cmp).1,
    }
}

/// How much is worked out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The totals and the efficiencies of the MPI level, in one pass.
    Totals,
    /// All figures but those that need a replay.
    WithoutReplay,
    /// All figures.
    All,
}

/// All figures of a trace. `progress` hears the part done.
pub fn analyse(
    trace: &Trace,
    window: WindowChoice,
    progress: impl FnMut(f64),
) -> Result<Figures, BadWindow> {
    analyse_among(&Alone, trace, (window, Depth::All), progress)
}

/// All figures but those that need a replay, sooner.
pub fn analyse_without_replay(
    trace: &Trace,
    window: WindowChoice,
    progress: impl FnMut(f64),
) -> Result<Figures, BadWindow> {
    analyse_among(&Alone, trace, (window, Depth::WithoutReplay), progress)
}

/// Only the totals and the efficiencies of the MPI level, in one pass.
pub fn totals(
    trace: &Trace,
    window: WindowChoice,
    progress: impl FnMut(f64),
) -> Result<Figures, BadWindow> {
    analyse_among(&Alone, trace, (window, Depth::Totals), progress)
}

/// The same figures, where each member of an exchange calls this with the same trace, and reads a
/// share of it. Only the first member's are complete.
pub fn analyse_among(
    exchange: &dyn Exchange,
    trace: &Trace,
    (window, depth): (WindowChoice, Depth),
    mut progress: impl FnMut(f64),
) -> Result<Figures, BadWindow> {
    let progress: &mut dyn FnMut(f64) = &mut progress;
    within_intact_part((trace, Crew::new(exchange)), window, |subject| match depth {
        Depth::Totals => only_totals(subject, progress),
        _ => explain::figures(subject, depth == Depth::All, progress),
    })
}

fn only_totals(
    subject: Subject,
    progress: &mut dyn FnMut(f64),
) -> Result<(Figures, Tally), BadWindow> {
    let tally = Tally::of(subject, &mut (), progress);
    let (mut figures, _) =
        basic_figures(subject, &tally, meters::figures(subject, meters::read(subject)))?;
    figures.notes.push(
        "Only the totals were asked for: there are no iterations, waits, threads or findings."
            .into(),
    );
    unknowns::clear_run_time(subject.trace, &mut figures);
    figures.summary = summary::sentences(&figures, false);
    Ok((figures, tally))
}

/// Damage shows only when it is read, and the calls lost there would pass for computation. So an
/// analysis that meets any is done again, up to there.
fn within_intact_part(
    (trace, crew): (&Trace, Crew),
    window: WindowChoice,
    mut analysis: impl FnMut(Subject) -> Result<(Figures, Tally), BadWindow>,
) -> Result<Figures, BadWindow> {
    let codes = &Codes::new(trace);
    let mut until =
        |gaps| analysis(Subject { trace, codes, crew, spans: &Spans::new(trace, window, gaps) });
    let (figures, tally) = until(&[])?;
    Ok(if tally.gaps.is_empty() { figures } else { until(&tally.gaps)?.0 })
}

/// Also gives the spans, ended with their ranks.
fn basic_figures(
    subject: Subject,
    tally: &Tally,
    (counters, samples): (Vec<CounterTotals>, Samples),
) -> Result<(Figures, Spans), BadWindow> {
    let (trace, mut spans) = (subject.trace, subject.spans.clone());
    spans.end_with(&tally.ranks)?;
    let (load, efficiency) = load::figures(trace, &spans, tally);
    let (mpi, io) = calls::mpi(subject, tally);
    let is_finished = |process: &Option<_>| {
        matches!(process, Some(rankle_trace::Process { ending: Ending::Finished, .. }))
    };
    let mut figures = Figures {
        schema: SCHEMA,
        ranks: trace.processes().len() as u32,
        complete: trace.processes().iter().all(is_finished)
            && !trace.is_damaged()
            && tally.gaps.is_empty()
            && !samples.is_damaged,
        running: trace.is_running(),
        scaled: scaled::figures(trace),
        duration_s: to_s(spans.duration_ns),
        run: run(trace),
        window: spans.figures(),
        efficiency,
        load,
        mpi,
        messages: tally.messages.figures(trace.unmatched_among_summed()),
        io,
        file_io: calls::file_io(subject, tally),
        trust: trust::figures(trace, tally),
        last_calls: last_calls(trace),
        notes: trace.origin().map(|origin| origin.notes.clone()).unwrap_or_default(),
        regions: tally.regions.regions(subject),
        idle: calls::idle(subject, tally),
        threads: regions::threads(trace),
        gpu: tally.regions.gpu(),
        counters,
        samples,
        ..Figures::default()
    };
    figures.notes.extend(scaled::notes(
        trace,
        "Counts, bytes and each rank's times are exact. Iterations, waits, the critical path, gains and the network's effect are estimated.",
    ));
    if trace.origin().is_none() {
        figures.notes.extend(place::note_on_lines(&figures.mpi.call_sites));
    }
    unknowns::clear_totals(trace, &mut figures);
    regions::shorten(&mut figures);
    figures.warnings = trust::warnings(trace, tally, &figures);
    figures.warnings.extend(unknowns::pause_warning(trace));
    figures.warnings.extend(fold::loss(trace, figures.samples.count));
    figures.warnings.extend(figures.samples.is_damaged.then(|| fold::DAMAGE.into()));
    Ok((figures, spans))
}

fn run(trace: &Trace) -> Run {
    let first = trace.recorded().next().map(|(_, process)| process);
    let mut seen = rustc_hash::FxHashSet::default();
    let hosts = trace
        .recorded()
        .map(|(_, process)| &process.host)
        .filter(|host| !host.is_empty() && seen.insert(*host));
    Run {
        command: first.map(|process| process.command.clone()).unwrap_or_default(),
        mpi_library: first.and_then(|process| process.mpi_library.clone()),
        hosts: hosts.cloned().collect(),
        imported: trace
            .origin()
            .map(|it| Imported { format: it.format.clone(), producer: it.producer.clone() }),
    }
}

fn last_calls(trace: &Trace) -> Vec<LastCall> {
    let unfinished = trace.recorded().filter_map(|(rank, process)| {
        let Ending::Unfinished(last) = process.ending else { return None };
        let unknown = LastCall { rank: rank.0, ..LastCall::default() };
        let Some(last) = last else { return Some(unknown) };
        let site = &trace.sites()[last.site.index()];
        Some(LastCall {
            call: Some(match site.kind {
                SiteKind::RegionBegin => format!("rankle_region_begin({})", site.call),
                SiteKind::RegionEnd => format!("rankle_region_end({})", site.call),
                _ => site.call.clone(),
            }),
            inside: last.inside,
            place: place::of(site),
            peer: last.peer.rank().map(|peer| peer.0),
            tag: last.tag,
            elapsed_s: to_s(last.elapsed_ns),
            ..unknown
        })
    });
    unfinished.collect()
}
