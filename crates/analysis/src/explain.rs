//! The four passes, and the figures that explain the totals.

use rankle_trace::{Call, Message, Rank};

use crate::crew::{Crew, among_threads};
use crate::figures::{Arrows, Charts, Figures};
use crate::findings::{self, Case, Losses, PartLoads};
use crate::loops::{MainLoop, Survey};
use crate::profile::{Parts, Plan, Profile};
use crate::scaled::Weights;
use crate::steps::Subject;
use crate::tally::{Listener, Tally};
use crate::timeline::{Layout, MessageSketch};
use crate::units::percent;
use crate::waits::{Judge, Moment, Watch};
use crate::{
    BadWindow, basic_figures, fold, gpu, imbalance, meters, scaled, summary, unknowns, whatif,
    workers,
};

const MOST_OF_RUN: f64 = 0.6;
/// With fewer, most messages would have to pass between threads.
const MIN_RANKS_PER_THREAD: usize = 64;

/// What follows the pass over all ranks.
struct Followers<'scope, 'a, 'layout> {
    waits: Watch<'scope, 'a>,
    timeline: MessageSketch<'layout>,
}

impl<'scope, 'a: 'scope> Listener for Followers<'scope, 'a, '_> {
    type Note = Moment;

    #[inline]
    fn call(&mut self, rank: Rank, call: &Call) -> Moment {
        self.waits.observe(rank, call)
    }

    #[inline]
    fn message(&mut self, message: &Message<Moment>) {
        self.waits.add_message(message);
        self.timeline.add(message);
    }

    fn end_round(&mut self, level_ns: Option<u64>) {
        self.waits.end_round(level_ns);
    }
}

/// The pass over all ranks together. A process that is alone has its threads form a crew.
fn read_together<'a>(
    (subject, kept): (Subject<'a>, &'a Weights),
    layout: &Layout,
    mut progress: impl FnMut(f64),
) -> (Tally, Option<Judge<'a>>, (Arrows, u64)) {
    let read = |crew: Crew, progress: &mut dyn FnMut(f64)| {
        std::thread::scope(|scope| {
            let waits = Watch::new((subject, kept), crew, scope);
            let mut listener = Followers { waits, timeline: MessageSketch::new(layout) };
            let tally = Tally::of(Subject { crew, ..subject }, &mut listener, progress);
            (tally, listener.waits.finish(), listener.timeline.finish(crew))
        })
    };
    match workers::threads().min(subject.trace.processes().len() / MIN_RANKS_PER_THREAD) {
        threads if threads < 2 || subject.crew.size > 1 => read(subject.crew, &mut progress),
        threads => among_threads(
            threads,
            |first| read(Crew::new(first), &mut progress),
            |other| drop(read(Crew::new(other), &mut |_| {})),
        ),
    }
}

pub(crate) fn figures(
    subject: Subject,
    replays: bool,
    all_progress: &mut dyn FnMut(f64),
) -> Result<(Figures, Tally), BadWindow> {
    let share = if replays { 0.65 } else { 1.0 };
    let mut progress = |done| all_progress(share * done);
    let survey = Survey::of(subject, |done| progress(0.15 * done));
    let layout = Layout::new(subject, &survey);
    let ((tally, judge, messages), meters) = std::thread::scope(|scope| {
        // The pass over all ranks leaves a core half free.
        let meters = std::thread::Builder::new().spawn_scoped(scope, || meters::read(subject));
        let read =
            read_together((subject, &survey.kept), &layout, |done| progress(0.15 + 0.65 * done));
        (read, meters.map_or_else(|_| meters::read(subject), workers::finish))
    });
    let (mut figures, spans) = basic_figures(subject, &tally, meters::figures(subject, meters))?;
    let mut waits = subject.crew.first_tells(judge.map(|judge| judge.finish(&spans.by_rank)));
    let notes = &mut figures.notes;
    let run_s = figures.window.duration_s;
    if run_s == 0.0 {
        let why = match subject.trace.has_pauses() {
            true => {
                "All of this time was paused, as when `record --during` begins after the job's end"
            }
            false => "The window holds no time",
        };
        notes.push(format!("{why}, so there are no iterations, waits or findings."));
        figures.summary = summary::sentences(&figures, false);
        return Ok((figures, tally));
    }

    if unknowns::pauses_unevenly(subject.trace) {
        figures.summary = summary::sentences(&figures, false);
        return Ok((figures, tally));
    }

    let clocks = unknowns::clock_warning(subject.trace, waits.early_exit_ns, run_s);
    let is_whole = figures.trust.missing_ranks.is_empty() && clocks.is_none();
    figures.warnings.extend(clocks);
    let path = waits.path.take().filter(|_| is_whole && unknowns::tells_path(subject.trace));
    let main_loop = MainLoop::find(subject, &survey, notes);
    let parts = Parts::choose(subject.codes, &survey.weights_ns);
    let (main_loop, path) = (main_loop.as_ref(), path.as_ref());
    let plan =
        Plan { subject, main_loop, parts: &parts, path, layout: &layout, kept: &survey.kept };
    let mut profile = Profile::of(&plan, |done| progress(0.8 + 0.2 * done));
    profile.path.add_unsampled(&survey.kept);

    if let Some(main_loop) = main_loop {
        figures.iterations = imbalance::iterations(subject, main_loop, &profile, run_s);
        if subject.trace.scaling().is_some() {
            scaled::refine_course(
                subject,
                main_loop,
                (&profile.whole, &survey.kept),
                &mut figures.iterations,
            );
        }
    }
    figures.imbalance = imbalance::parts(subject, &parts, &profile, notes);
    scaled::add_unsampled(survey.kept.unsampled(), &mut figures);
    let matrix;
    (figures.waits, matrix) = if is_whole { waits.figures(subject) } else { Default::default() };
    unknowns::clear_waits(subject.trace, &mut figures);
    unknowns::clear_course(subject.trace, &mut figures);
    figures.critical_path = path.map(|path| profile.path.figures(subject, path));
    figures.openmp = profile.teams.figures(subject, &figures.load, &mut figures.efficiency);
    let cuts = profile.timed_cuts();
    let (heat_map, grid) = profile.pictures.figures(subject.trace, main_loop);
    let (gpu_losses, gpu_rows) = gpu::explain(subject, (&spans, &layout), &mut figures);
    let timeline = Some(profile.sketch.finish((subject, &layout), (messages, gpu_rows), path));
    figures.charts = Charts { heat_map, grid, timeline, waits: matrix, ..Charts::default() };
    note_limits(&mut figures, waits.lacks_neighbours);

    let loads = parts.codes.iter().zip(&profile.parts).map(|(&code, series)| PartLoads {
        code: &subject.codes.all[code.index()],
        is_region: subject.codes.is_region(code),
        series,
    });
    let case = Case {
        trace: subject.trace,
        figures: &figures,
        ranks: &tally.ranks,
        sites: &tally.sites,
        whole: &profile.whole,
        parts: loads.collect(),
        losses: Losses::of(&figures, &profile.whole),
        gpu: gpu_losses,
        is_narrowed: subject.spans.is_narrowed(),
    };
    let fixes;
    (figures.findings, fixes) = findings::all(&case).into_iter().unzip();
    fold::explain(subject, &cuts, &mut figures);
    if replays && is_whole && figures.efficiency.communication.is_some() {
        let (known, progress) = ((&survey, main_loop, &profile.whole), |done| {
            all_progress(share + (1.0 - share) * done)
        });
        whatif::add_gains(&mut figures, (subject, &tally), known, fixes, progress);
    }
    scaled::clear_split(survey.kept.unsampled(), &mut figures);
    unknowns::clear_run_time(subject.trace, &mut figures);
    figures.summary = summary::sentences(&figures, true);
    Ok((figures, tally))
}

fn note_limits(figures: &mut Figures, lacks_neighbours: bool) {
    let count = figures.iterations.count.unwrap_or(0);
    if let Some(share) = figures.iterations.time_share.filter(|&share| share < MOST_OF_RUN) {
        let share = percent(share);
        figures.notes.push(format!("The main loop takes only {share} of the run time. The rest has no figures by iteration."));
    }
    let limits = [
        (
            figures.ranks == 1 && !figures.mpi.calls.is_empty(),
            "There is one rank, so there is no imbalance between ranks and nobody to wait for.",
        ),
        (
            figures.ranks > 1 && count > 0 && figures.iterations.course.pattern.is_none(),
            "There are too few iterations to tell whether the imbalance is static, moving or noise.",
        ),
        (
            !figures.trust.missing_ranks.is_empty(),
            "Without all ranks there are no waits, critical path, findings or replay, and the imbalance is that among the recorded ranks.",
        ),
        (
            figures.last_calls.iter().any(|last| last.inside),
            "The iterations, the waits and the critical path end where the first rank stops.",
        ),
        (
            lacks_neighbours,
            "Waits in neighbourhood collectives on a graph are not counted, since the neighbours are not recorded.",
        ),
    ];
    figures
        .notes
        .extend(limits.into_iter().filter(|limit| limit.0).map(|limit| limit.1.to_owned()));
}
