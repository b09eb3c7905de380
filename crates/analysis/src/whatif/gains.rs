//! The report's replay: an ideal network, each finding without its cause, and the curves, all in
//! one pass.

use rankle_replay::{Guide, Scenario, as_recorded};
use rankle_trace::{Call, Rank};

use super::balance::{Balance, common_waits};
use super::edits::{Edit, Editor, Edits};
use super::outlook::Sketch;
use super::{curves, judge, obstacle, replayed};
use crate::codes::Role;
use crate::figures::Figures;
use crate::findings::Losses;
use crate::loops::{MainLoop, Survey};
use crate::pattern::Episodes;
use crate::profile::Series;
use crate::steps::Subject;
use crate::tally::Tally;

/// So many findings' runs are drawn.
const MAX_SKETCHES: usize = 3;
/// With more of its imbalance in noise, a few iterations do not show what lasts.
const NOISY_SHARE: f64 = 0.1;

/// A finding's cause, removed.
#[derive(Default)]
pub(crate) struct Fix {
    pub scenario: Scenario,
    pub edit: Option<Edit>,
}

impl From<Scenario> for Fix {
    fn from(scenario: Scenario) -> Self {
        Self { scenario, edit: None }
    }
}

impl From<Edit> for Fix {
    fn from(edit: Edit) -> Self {
        Self { edit: Some(edit), ..Self::default() }
    }
}

struct Watcher<'a, Progress> {
    editor: Editor<'a>,
    /// Of the first scenarios.
    sketches: Vec<Sketch>,
    progress: Progress,
}

impl<Progress: FnMut(f64)> Guide for Watcher<'_, Progress> {
    #[inline]
    fn edit(&mut self, rank: Rank, call: &Call, work_ns: &mut [f64]) -> bool {
        self.editor.edit(rank, call, work_ns)
    }

    #[inline]
    fn worked(&mut self, rank: Rank, work_ns: &[f64], until_ns: &[f64]) {
        for (scenario, sketch) in self.sketches.iter_mut().enumerate() {
            sketch.add(rank, work_ns[scenario], until_ns[scenario]);
        }
    }

    fn progress(&mut self, done: f64) {
        (self.progress)(done);
    }
}

/// `fixes` are those of the findings, which end up in the order of their gains.
pub(crate) fn add_gains(
    figures: &mut Figures,
    (subject, tally): (Subject, &Tally),
    (survey, main_loop, whole): (&Survey, Option<&MainLoop>, &Series),
    fixes: Vec<Fix>,
    progress: impl FnMut(f64),
) {
    let trace = subject.trace;
    if let Some(why) = obstacle(trace) {
        let is_missed = !fixes.is_empty() || (figures.ranks > 1 && !figures.mpi.calls.is_empty());
        figures.notes.extend(is_missed.then(|| no_gains(why)));
        return;
    }
    let mut scenarios = vec![Scenario::ideal()];
    scenarios.extend(fixes.iter().map(|fix| fix.scenario));
    let drags = curves::drags(subject, tally, figures.window.duration_s * 1e9);
    scenarios.extend(curves::scenarios(&drags));
    let edits = Vec::from_iter((1..).zip(fixes).filter_map(|(at, fix)| Some((at, fix.edit?))));
    let balances = edits.iter().any(|(_, edit)| matches!(edit, Edit::Balance(_)));
    let balance = balances.then(|| {
        let group_size = main_loop.map_or(1, MainLoop::group_size);
        let mut balance = Balance::new(subject, (survey, main_loop), group_size, &[]);
        let periodic = Episodes::of(whole).filter(|it| it.period().is_some());
        let periodic = periodic.map(|it| it.slots).unwrap_or_default();
        let losses = Losses::of(figures, whole);
        let is_periodic =
            |iteration| periodic.binary_search(&((iteration / group_size) as usize)).is_ok();
        balance.find_lasting(losses.noise_s > NOISY_SHARE * losses.all_s(), is_periodic);
        balance
    });
    let mut waits = common_waits(subject, survey).into_iter();
    let kept_meeting = waits.find(|&code| matches!(subject.codes.role(code), Role::Collective(_)));
    let edits =
        Edits { subject, edits, faster: Vec::new(), are_alike: false, balance, kept_meeting };
    let sketches = (0..=figures.findings.len().min(MAX_SKETCHES)).map(|_| Sketch::new(subject));
    let mut watcher =
        Watcher { editor: Editor::new(&edits), sketches: sketches.collect(), progress };
    let outcome = as_recorded(replayed(subject), &scenarios, &mut watcher);
    match judge(trace, &outcome) {
        Ok(warning) => figures.notes.extend(warning),
        Err(why) => return figures.notes.push(no_gains(&why)),
    }

    let (measured_ns, runs_ns) = (outcome.measured_ns, &outcome.predicted_ns);
    let transfer = (runs_ns[0] / measured_ns).min(1.0);
    let efficiency = &mut figures.efficiency;
    efficiency.transfer = efficiency.communication.map(|it| transfer.max(it));
    efficiency.serialisation = efficiency
        .communication
        .zip(efficiency.transfer)
        .filter(|it| it.1 > 0.0)
        .map(|it| it.0 / it.1);
    let mut both = curves::Both::new(measured_ns);
    both.add(&drags, &runs_ns[1 + figures.findings.len()..]);
    figures.curves = both.figures(None);
    if figures.curves.as_ref().is_some_and(|it| it.bandwidth.is_none()) && trace.origin().is_some()
    {
        figures
            .notes
            .push("The trace lacks sizes, so nothing is predicted for another bandwidth.".into());
    }

    for (finding, run_ns) in figures.findings.iter_mut().zip(&runs_ns[1..]) {
        finding.gain_s = Some((measured_ns - run_ns).max(0.0).round() / 1e9);
    }
    let titles = figures.findings.iter().map(|it| format!("without {}", it.id));
    let titles = ["on an ideal network".to_owned()].into_iter().chain(titles);
    let drawn = watcher.sketches.into_iter().zip(titles).zip(runs_ns);
    let mut outlooks =
        Vec::from_iter(drawn.map(|((it, title), run_ns)| it.finish(title, run_ns / 1e9)));
    outlooks.rotate_left(1);
    outlooks.sort_by(|a, b| a.predicted_s.total_cmp(&b.predicted_s));
    figures.charts.outlooks = outlooks;
    figures.findings.sort_by(|a, b| b.gain_s.unwrap_or(0.0).total_cmp(&a.gain_s.unwrap_or(0.0)));
}

fn no_gains(why: &str) -> String {
    format!("The run cannot be replayed, so there are no gains, serialisation or transfer: {why}.")
}
