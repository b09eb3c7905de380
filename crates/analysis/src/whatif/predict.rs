//! Answers one question about a run.

use rankle_replay::{Overlap, Scenario};
use rankle_trace::folder::RunFolder;
use rankle_trace::{Ending, Gap, Trace};

use super::balance::{Balance, Share};
use super::edits::{Edit, Edits, Faster};
use super::outlook::Sketch;
use super::replayer::{Audience, Replayer};
use super::rerun::Rerun;
use super::stage::{machine_figures, stage};
use super::{NoPrediction, Question, boost, judge, no_prediction, obstacle, overlap};
use crate::codes::Codes;
use crate::crew::{Alone, Crew};
use crate::figures::{Curves, OverlapFigures, Prediction, SCHEMA};
use crate::loops::{MainLoop, Survey};
use crate::steps::Subject;
use crate::tally::Tally;
use crate::units::seconds;
use crate::window::Spans;
use crate::{BadWindow, WindowChoice, place, scaled, to_s, trust, unknowns};

const RECORD_AGAIN: &str =
    "record the run with `rankle record`, which keeps all that a replay needs";

/// The predicted run also goes into `output`, which must be an empty folder. `progress` hears each
/// step, and the part of it that is done.
pub fn predict(
    trace: &Trace,
    question: &Question,
    output: Option<&RunFolder>,
    progress: &dyn Fn(&str, f64),
) -> Result<Prediction, NoPrediction> {
    if unknowns::pauses_unevenly(trace) {
        return Err(no_prediction(
            "the run cannot be replayed: some ranks were paused longer than others",
            "call MPI_Pcontrol on all ranks alike",
        ));
    }
    if let Some(why) = obstacle(trace) {
        return Err(no_prediction(format!("the run cannot be replayed: {why}"), RECORD_AGAIN));
    }
    if output.is_some() && (trace.scaling().is_some() || trace.has_pauses()) {
        return Err(no_prediction(
            "the trace is scaled or was paused, so it lacks calls that a predicted run would need",
            "leave out -o, or record a shorter run in full",
        ));
    }
    let (codes, mut gaps) = (&Codes::new(trace), Vec::new());
    // Damage shows only when it is read, and the calls lost there would pass for computation.
    if output.is_some() && trace.origin().is_none() {
        gaps = trace.visit(|done| progress("checking the calls", done), |_, _| {});
    }
    loop {
        let spans = &Spans::new(trace, question.window, &gaps);
        let known_gaps = !gaps.is_empty();
        match answer(
            Subject { trace, codes, spans, crew: Crew::new(&Alone) },
            question,
            (output, known_gaps),
            progress,
        )? {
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
    notes.extend(scaled::notes(trace, "The prediction is estimated from those."));
    let stage = question.needs_machine().then(|| stage(trace, question, &mut notes)).transpose()?;
    let edits = edits(subject, question, &mut notes, progress)?;
    // On a machine collectives are their messages, and so have to stay as boosted as they were.
    let replayer = Replayer { edits, stage, boosts: question.boosts || trace.is_boosted() };
    if question.boosts {
        notes.extend(boost::notes(trace, question)?);
    }
    let overlap = question.overlap.map(|pattern| Overlap { pattern, only: None });
    let cannot_write = |error| {
        no_prediction(
            format!("cannot write the predicted run: {error}"),
            "choose another folder with -o",
        )
    };
    let replaying = |done| progress("replaying", done);
    let mut audience = Audience {
        sketch: (question.wants_outlook && trace.scaling().is_none()).then(|| Sketch::new(subject)),
        rerun: output
            .map(|folder| Rerun::create(subject, folder))
            .transpose()
            .map_err(cannot_write)?,
        progress: Some(&replaying),
    };
    let replay = match question.is_just_ideal() {
        true => replayer.as_recorded(&[Scenario::ideal()], &mut audience),
        false => replayer.run(overlap, &mut audience),
    };
    let outcome = &replay.0;
    if !outcome.gaps.is_empty() && !knows_gaps && output.is_none() {
        return Ok(Err(replay.0.gaps));
    }
    let stops = |why| no_prediction(format!("the replay cannot go on: {why}"), RECORD_AGAIN);
    let mut warnings = trust::replay_warnings(trace);
    warnings.extend(judge(trace, &replay).map_err(stops)?);
    warnings.extend(scaled::unsampled_warning(replay.1.delayed_ns, outcome.measured_ns));
    warnings.extend(outcome.troubles.has_other_threads.then(|| "Other threads than the main ones communicate. Their waits stay as they were, so a slower network costs more than is predicted.".into()));
    let lacks = trace.lacks();
    if replayer.stage.is_some() && (lacks.message_sizes || lacks.collective_sizes) {
        let what = if lacks.message_sizes { "messages" } else { "collectives" };
        warnings
            .push(format!("The trace has no sizes of {what}, so they cost only their latency."));
    }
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
    let mut curves = curves.flatten();
    let mut overlap = question.overlap.zip(replayer.stage.as_ref()).map(|(pattern, stage)| {
        let progress = |done| progress("replaying each call site", done);
        overlap::figures((&replayer, stage), (pattern, predicted_ns), &mut notes, progress)
    });
    if let Some(overlap) = overlap.as_mut().filter(|_| question.keeps_network()) {
        let without = replayer.as_recorded(&[Scenario::default()], &mut Audience::default());
        let ratio = without.0.predicted_ns[0] / (overlap.without_s * 1e9);
        predicted_ns *= ratio;
        rescale(overlap, curves.as_mut(), ratio);
        notes.extend((output.is_some() || question.wants_outlook).then(|| {
            let length = seconds(outcome.predicted_ns[0] / 1e9);
            format!("The written run and its timeline are on the estimated machine, where they take {length}.")
        }));
    }

    let (changes, predicted_s) = (question.changes(), predicted_ns.round() / 1e9);
    let title = if changes.is_empty() { "with no change".into() } else { changes.join(", ") };
    if question.balances && changes.len() == 1 && predicted_s > 1.005 * measured_s {
        notes.push("Balancing loses time here. The light ranks spend longer in their own calls, or others wait for what they do first.".into());
    }
    if let Some(rerun) = audience.rerun {
        let what = format!("This run was not measured. It is predicted from another, {title}.");
        let placement = replayer.stage.as_ref().map(|it| &it.placement);
        rerun.finish(&what, placement, replayer.boosts).map_err(cannot_write)?;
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
        curves,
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
            match cut {
                Some(cut) => no_prediction(
                    format!("nothing is left to replay. {cut}"),
                    "record the run again, or copy it again from where it was recorded",
                ),
                None => no_prediction("the window holds no time", "try --window whole"),
            }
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
        let is_coarse = subject.trace.scaling().and(main_loop.as_ref()).is_some_and(|it| !scaled::turns::are_kept_whole(subject, it));
        notes.extend(is_coarse.then(|| "The main loop's iterations are too long to be kept whole, so only the ranks' totals are balanced.".into()));
        edits.push((0, Edit::Balance(Share::All)));
        Balance::new(subject, (&survey, main_loop.as_ref()), 1, &faster)
    });
    if question.speed() != 1.0 {
        edits.push((0, Edit::Scale(vec![1.0 / question.speed(); subject.trace.processes().len()])));
    }
    Ok(Edits { subject, edits, faster, are_alike: true, balance, kept_meeting: None })
}

/// Turns times on an estimated machine into recorded ones, or its error would pass for a gain.
fn rescale(overlap: &mut OverlapFigures, curves: Option<&mut Curves>, ratio: f64) {
    let mut times_s = vec![&mut overlap.without_s, &mut overlap.gain_s];
    times_s.extend(overlap.call_sites.iter_mut().map(|site| &mut site.gain_s));
    if let Some(Curves { base_s, latency, bandwidth, .. }) = curves {
        times_s.push(base_s);
        times_s.extend([latency].into_iter().chain(bandwidth).flat_map(|it| &mut it.runtime_s));
    }
    times_s.into_iter().for_each(|time_s| *time_s *= ratio);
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
            (
                last.filter(|&site| site != rankle_trace::SiteId::UNKNOWN),
                "has its recording cut after",
            )
        }
    };
    let call = site.map(|site| &trace.sites()[site.index()]);
    let call = call
        .map_or("its start".into(), |it| format!("{}{}", it.call, place::in_words(&place::of(it))));
    Some(format!(
        "The replay ends {} into the run, where rank {} {how} {call}.",
        seconds(to_s(cut_ns)),
        rank.0
    ))
}
