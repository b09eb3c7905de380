//! Answers one question about a run.

use rankle_replay::{Overlap, Pattern, Scenario, estimate_machine};
use rankle_topology::{Machine, Placement, Wish};
use rankle_trace::folder::RunFolder;
use rankle_trace::{Ending, Gap, Trace};

use super::balance::{Balance, Share};
use super::edits::{Edit, Edits, Faster, SpeedUp};
use super::outlook::Sketch;
use super::replayer::{Audience, Replayer, Stage};
use super::rerun::Rerun;
use super::{NoPrediction, judge, no_prediction, obstacle, overlap};
use crate::codes::Codes;
use crate::figures::{LevelFigures, MachineFigures, Prediction, SCHEMA};
use crate::loops::{MainLoop, Survey};
use crate::steps::Subject;
use crate::tally::Tally;
use crate::units::{bandwidth, seconds};
use crate::window::Spans;
use crate::{BadWindow, WindowChoice, place, to_s, trust};

const RECORD_AGAIN: &str =
    "record the run with `rankle record`, which keeps all that a replay needs";

/// What to change, and what to find out.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The part of the run to replay.
    pub window: WindowChoice,
    /// In place of the recorded one.
    pub machine: Option<Machine>,
    /// In place of every link's.
    pub latency_ns: Option<f64>,
    /// In place of every link's.
    pub bytes_per_s: Option<f64>,
    /// In place of the machine's speed.
    pub speed: Option<f64>,
    /// Where the ranks go.
    pub placement: Wish,
    /// Whether each iteration's work is shared out evenly.
    pub balances: bool,
    /// The parts that get faster.
    pub speed_ups: Vec<SpeedUp>,
    /// How messages overlap with computation.
    pub overlap: Option<Pattern>,
    /// Whether to find the curves.
    pub wants_curves: bool,
    /// Whether to draw the predicted run.
    pub wants_outlook: bool,
}

impl Question {
    fn changes_links(&self) -> bool {
        self.latency_ns.is_some() || self.bytes_per_s.is_some()
    }

    /// The report's ideal network needs no machine, and so gives the report's figure.
    fn is_just_ideal(&self) -> bool {
        let is_ideal = self.machine.as_ref().is_some_and(Machine::is_ideal);
        is_ideal && !self.changes_links() && self.overlap.is_none() && !self.wants_curves
    }

    fn needs_machine(&self) -> bool {
        let moves = self.placement != Wish::default();
        (self.machine.is_some() || self.changes_links() || self.overlap.is_some() || moves)
            && !self.is_just_ideal()
    }

    fn speed(&self) -> f64 {
        self.speed.or(self.machine.as_ref().map(|it| it.speed)).unwrap_or(1.0)
    }

    /// What it changes, as phrases.
    pub fn changes(&self) -> Vec<String> {
        let machine = self.machine.as_ref().map(|machine| match machine.is_ideal() {
            true if self.changes_links() => "on an otherwise ideal network".into(),
            true => "on an ideal network".into(),
            false => format!("on {}", machine.name),
        });
        let overlap = self.overlap.map(|pattern| match pattern {
            Pattern::Ideal => "with ideal overlap".into(),
            Pattern::Measured => "with the overlap that the buffers allow".into(),
        });
        let changes = [
            machine,
            self.latency_ns.map(|it| format!("with a latency of {}", seconds(it / 1e9))),
            self.bytes_per_s.map(|it| format!("with a bandwidth of {}", bandwidth(it))),
            (self.placement != Wish::default()).then(|| "with another placement".into()),
            (self.speed() != 1.0)
                .then(|| format!("with processors {} times as fast", self.speed())),
            self.balances.then(|| "with balanced iterations".into()),
            overlap,
        ];
        let speed_ups =
            self.speed_ups.iter().map(|it| format!("with {} {} times as fast", it.name, it.factor));
        changes.into_iter().flatten().chain(speed_ups).collect()
    }
}

/// The predicted run also goes into `output`, which must be an empty folder. `progress` hears each
/// step, and the part of it that is done.
pub fn predict(
    trace: &Trace,
    question: &Question,
    output: Option<&RunFolder>,
    progress: &dyn Fn(&str, f64),
) -> Result<Prediction, NoPrediction> {
    if let Some(why) = obstacle(trace) {
        return Err(no_prediction(format!("the run cannot be replayed: {why}"), RECORD_AGAIN));
    }
    let (codes, mut gaps) = (&Codes::new(trace), Vec::new());
    // Damage shows only when it is read, and the calls lost there would pass for computation.
    if output.is_some() && trace.origin().is_none() {
        gaps = trace.visit(|done| progress("checking the calls", done), |_, _| {});
    }
    loop {
        let spans = &Spans::new(trace, question.window, &gaps);
        let known_gaps = !gaps.is_empty();
        match answer(Subject { trace, codes, spans }, question, (output, known_gaps), progress)? {
            Ok(mut prediction) => {
                prediction.warnings.extend(cut_in_words(trace, spans, &gaps));
                return Ok(prediction);
            }
            Err(found) => gaps = found,
        }
    }
}

/// Gives the gaps in place of a prediction, if it is the first to meet any.
fn answer(
    subject: Subject,
    question: &Question,
    (output, knows_gaps): (Option<&RunFolder>, bool),
    progress: &dyn Fn(&str, f64),
) -> Result<Result<Prediction, Vec<Gap>>, NoPrediction> {
    let (trace, mut notes) = (subject.trace, Vec::new());
    notes.extend(trace.origin().into_iter().flat_map(|origin| origin.notes.clone()));
    let stage = question.needs_machine().then(|| stage(trace, question, &mut notes)).transpose()?;
    let replayer = Replayer { edits: edits(subject, question, &mut notes, progress)?, stage };
    let overlap = question.overlap.map(|pattern| Overlap { pattern, only: None });
    let cannot_write = |error| {
        no_prediction(
            format!("cannot write the predicted run: {error}"),
            "choose another folder with -o",
        )
    };
    let replaying = |done| progress("replaying", done);
    let mut audience = Audience {
        sketch: question.wants_outlook.then(|| Sketch::new(subject)),
        rerun: output
            .map(|folder| Rerun::create(subject, folder))
            .transpose()
            .map_err(cannot_write)?,
        progress: Some(&replaying),
    };
    let outcome = match question.is_just_ideal() {
        true => replayer.as_recorded(&[Scenario::ideal()], &mut audience),
        false => replayer.run(overlap, &mut audience),
    };
    if !outcome.gaps.is_empty() && !knows_gaps && output.is_none() {
        return Ok(Err(outcome.gaps));
    }
    let stops = |why| no_prediction(format!("the replay cannot go on: {why}"), RECORD_AGAIN);
    let mut warnings = trust::replay_warnings(trace);
    warnings.extend(judge(trace, &outcome).map_err(stops)?);
    let (measured_s, mut predicted_ns) = (outcome.measured_ns / 1e9, outcome.predicted_ns[0]);
    if measured_s == 0.0 {
        return Err(empty_window(subject, question.window));
    }
    let window = subject.spans.figures_lasting(outcome.measured_ns as u64);

    let curves = question.wants_curves.then(|| {
        let tally = Tally::of(subject, &mut (), |done| progress("reading calls", done));
        replayer.curves(&tally, overlap, predicted_ns, |done| {
            progress("replaying on slower networks", done)
        })
    });
    let mut overlap = question.overlap.zip(replayer.stage.as_ref()).map(|(pattern, stage)| {
        let progress = |done| progress("replaying each call site", done);
        overlap::figures((&replayer, stage), (pattern, predicted_ns), &mut notes, progress)
    });
    let is_estimated = question.machine.is_none()
        && !question.changes_links()
        && question.placement == Wish::default();
    if let Some(overlap) = overlap.as_mut().filter(|_| is_estimated) {
        // Otherwise the estimate's own error would pass for a gain.
        let without_ns =
            replayer.as_recorded(&[Scenario::default()], &mut Audience::default()).predicted_ns[0];
        predicted_ns *= without_ns / (overlap.without_s * 1e9);
        (overlap.without_s, overlap.gain_s) = (without_ns / 1e9, (without_ns - predicted_ns) / 1e9);
    }

    let (changes, predicted_s) = (question.changes(), predicted_ns.round() / 1e9);
    let title = if changes.is_empty() { "with no change".into() } else { changes.join(", ") };
    if let Some(rerun) = audience.rerun {
        let what = format!("This run was not measured. It is predicted from another, {title}.");
        rerun
            .finish(&what, replayer.stage.as_ref().map(|it| &it.placement))
            .map_err(cannot_write)?;
    }
    Ok(Ok(Prediction {
        schema: SCHEMA,
        ranks: trace.processes().len() as u32,
        changes,
        window,
        measured_s,
        predicted_s,
        gain_s: measured_s - predicted_s,
        machine: replayer.stage.as_ref().map(machine_figures),
        overlap,
        curves: curves.flatten(),
        warnings,
        notes,
        outlook: audience.sketch.map(|sketch| sketch.finish(title, predicted_s)),
    }))
}

fn empty_window(subject: Subject, window: WindowChoice) -> NoPrediction {
    let duration_ns = subject.spans.duration_ns;
    match window {
        WindowChoice::Between { start_ns, .. } if start_ns >= duration_ns => {
            BadWindow::TooLate { start_s: to_s(start_ns), duration_s: to_s(duration_ns) }.into()
        }
        _ => {
            let cut = cut_in_words(subject.trace, subject.spans, &[]);
            no_prediction("the window holds no time", cut.unwrap_or("try --window whole".into()))
        }
    }
}

fn edits<'a>(
    subject: Subject<'a>,
    question: &Question,
    notes: &mut Vec<String>,
    progress: &dyn Fn(&str, f64),
) -> Result<Edits<'a>, NoPrediction> {
    let faster = question.speed_ups.iter().map(|it| Faster::find(subject, it));
    let (faster, mut edits) = (faster.collect::<Result<Vec<_>, _>>()?, Vec::new());
    let balance = question.balances.then(|| {
        let survey = Survey::of(subject, |done| progress("finding the main loop", done));
        let main_loop = MainLoop::find(subject, &survey, &mut Vec::new());
        notes.extend(
            main_loop
                .is_none()
                .then(|| "No main loop was found, so only the ranks' totals are balanced.".into()),
        );
        edits.push((0, Edit::Balance(Share::All)));
        Balance::new(subject, (&survey, main_loop.as_ref()), 1, &faster)
    });
    if question.speed() != 1.0 {
        edits.push((0, Edit::Scale(vec![1.0 / question.speed(); subject.trace.processes().len()])));
    }
    Ok(Edits { subject, edits, faster, are_alike: true, balance, kept_meeting: None })
}

fn stage(
    trace: &Trace,
    question: &Question,
    notes: &mut Vec<String>,
) -> Result<Stage, NoPrediction> {
    check_sizes(trace, question, notes)?;
    let mut machine = question.machine.clone().unwrap_or_else(|| estimated(trace, question, notes));
    if question.machine.is_none()
        && question.placement != Wish::default()
        && machine.levels.len() == 1
    {
        let what =
            "the run was recorded on one host, so nothing is known of a network between nodes";
        return Err(no_prediction(what, "name one with --machine, such as --machine infiniband"));
    }
    for level in &mut machine.levels {
        level.latency_ns = question.latency_ns.unwrap_or(level.latency_ns);
        level.bytes_per_s = question.bytes_per_s.unwrap_or(level.bytes_per_s);
    }
    let hosts = trace.processes().iter().map(|it| it.as_ref().map_or("", |it| &it.host));
    let placement = Placement::new(&machine, &Vec::from_iter(hosts), question.placement);
    Ok(Stage { machine, placement })
}

fn estimated(trace: &Trace, question: &Question, notes: &mut Vec<String>) -> Machine {
    let unasked =
        [("latency", question.latency_ns.is_none()), ("bandwidth", question.bytes_per_s.is_none())];
    let estimate = estimate_machine(trace, unasked.iter().any(|it| it.1));
    for (is_told, how) in [
        (true, "estimated from the run's own messages"),
        (false, "typical, since the run's messages do not show it"),
    ] {
        let told = unasked.iter().zip([estimate.tells_latency, estimate.tells_bandwidth]);
        let names =
            Vec::from_iter(told.filter(|(it, told)| it.1 && *told == is_told).map(|(it, _)| it.0));
        let verb = if names.len() == 1 { "is" } else { "are" };
        notes.extend((!names.is_empty()).then(|| {
            format!("The {} {verb} {how}. For measured figures, give --machine a file from `rankle calibrate`.", names.join(" and the "))
        }));
    }
    estimate.machine
}

/// Refuses what needs sizes that the trace lacks.
fn check_sizes(
    trace: &Trace,
    question: &Question,
    notes: &mut Vec<String>,
) -> Result<(), NoPrediction> {
    let has_uses = trace.recorded().any(|(_, process)| !process.buffer_uses.is_empty());
    let lacks = trace.lacks();
    let levels = question.machine.iter().flat_map(|machine| &machine.levels);
    let limits_bandwidth = match question.bytes_per_s {
        Some(bytes_per_s) => bytes_per_s.is_finite(),
        None => levels.into_iter().any(|level| level.bytes_per_s.is_finite()),
    };
    if lacks.message_sizes && (limits_bandwidth || question.overlap.is_some()) {
        return Err(no_prediction(
            "the trace has no message sizes, so nothing can be predicted for a bandwidth, another machine or overlap",
            "--machine ideal, --latency, --balance, --speed and --speed-up work without them",
        ));
    }
    if question.overlap == Some(Pattern::Measured) && !has_uses {
        return Err(no_prediction(
            "the trace does not say when its message buffers are written and read",
            "record with `rankle record --buffers`, which watches buffers of 16 KiB or more that are used repeatedly, or use --overlap ideal",
        ));
    }
    if lacks.message_sizes || lacks.collective_sizes {
        let what = if lacks.message_sizes { "messages" } else { "collectives" };
        notes.push(format!("The trace has no sizes of {what}, so they cost only their latency."));
    }
    Ok(())
}

fn machine_figures(stage: &Stage) -> MachineFigures {
    let levels = stage.used_levels().into_iter().map(|level| &stage.machine.levels[level]);
    let levels = levels.map(|level| LevelFigures {
        name: level.name.clone(),
        latency_s: level.latency_ns / 1e9,
        bandwidth_bytes_per_s: Some(level.bytes_per_s).filter(|it| it.is_finite()),
    });
    MachineFigures {
        name: stage.machine.name.clone(),
        placement: stage.placement.description.clone(),
        levels: levels.collect(),
    }
}

/// Names the rank and the call at which a run that is not whole ends.
fn cut_in_words(trace: &Trace, spans: &Spans, gaps: &[Gap]) -> Option<String> {
    let cut_ns = spans.cut_ns()?;
    let gap = gaps.iter().find(|gap| gap.thread == 0 && gap.start_ns == cut_ns).map(|gap| gap.rank);
    let stops = |(_, it): &(_, &rankle_trace::Process)| {
        it.ending != Ending::Finished && it.work_end_ns == cut_ns
    };
    let rank = gap.or(trace.recorded().find(stops).map(|(rank, _)| rank))?;
    let (site, how) = match trace.processes()[rank.index()].as_ref()?.ending {
        Ending::Unfinished(Some(last)) if gap.is_none() => {
            (Some(last.site), if last.inside { "stops in" } else { "stops after" })
        }
        _ => {
            let (mut calls, mut last) = (trace.calls_of_thread(rank, 0), None);
            while let Some(call) = calls.advance().filter(|call| call.end_ns <= cut_ns) {
                last = Some(call.site);
            }
            (last, "has its recording cut after")
        }
    };
    let site = &trace.sites()[site.unwrap_or_default().index()];
    Some(format!(
        "Both times end {} into the run, where rank {} {how} {}{}.",
        seconds(to_s(cut_ns)),
        rank.0,
        site.call,
        place::in_words(&place::of(site))
    ))
}
