//! Finds the main loop: from the program's marks, from a region that holds its whole body, or
//! from the calls that repeat.
//!
//! `survey` reads each rank on its own, into `recurrence` and `marks`. `anchors` makes loops of the
//! recurrences, `levels` chooses one for all ranks, and `cutter` applies it in the next pass.
//! The loops of a scaled trace are `counted` instead.

mod anchors;
mod bad_marks;
mod counted;
mod cutter;
mod levels;
mod marks;
mod recurrence;
mod seam;
mod survey;

use std::collections::BTreeMap;
use std::ops::Range;

use rankle_trace::Rank;

pub(crate) use cutter::{Cut, Cutter, Rule};
pub(crate) use survey::{RankSurvey, Survey};

use crate::codes::CodeId;
use crate::figures::FoundBy;
use crate::scaled::turns;
use crate::steps::Subject;
use crate::units::{count, ranks_in_words};
use seam::{Misfits, Seam};

/// More iterations than this are grouped.
const MAX_GROUPS: u64 = 10_000;
/// About as many as a scaled trace has summed stretches.
const MAX_SCALED_GROUPS: u64 = 50;
/// A region that takes less of the run than this does not stand for the iteration.
const MIN_REGION_SHARE: f64 = 0.5;

pub(crate) struct MainLoop {
    pub found_by: FoundBy,
    pub anchor: CodeId,
    /// By rank. One without a rule has its time cut where the others' iterations begin.
    pub rules: Vec<Option<Rule>>,
    pub count: u64,
    /// The iterations within the window.
    pub shown: Range<u64>,
    max_groups: u64,
}

impl MainLoop {
    /// What could not be told goes to `notes`.
    pub fn find(subject: Subject, survey: &Survey, notes: &mut Vec<String>) -> Option<Self> {
        bad_marks::note(subject, survey, notes);
        let found = from_marks(subject, survey, notes)
            .or_else(|| from_region(subject, survey))
            .or_else(|| from_calls(subject, survey));
        let Some(mut found) = found else {
            let why = match subject.trace.origin() {
                Some(_) => {
                    "no calls or regions repeat alike on the ranks over much of the run, so there are no figures by iteration"
                }
                None => {
                    "no calls repeat alike on the ranks over much of the run, so there are no figures by iteration. Iteration marks would give them"
                }
            };
            notes.push(format!("No main loop was found, since {why}."));
            return None;
        };
        let unruled = ranks_where(survey, |rank| found.rules[rank.rank.index()].is_none());
        if !unruled.is_empty() {
            notes.push(format!(
                "The main loop does not show on {}, whose time is cut where the other ranks' iterations begin.",
                ranks_in_words(&unruled)
            ));
        }
        found.narrow_to_window(subject);
        if found.shown.is_empty() {
            notes.push(
                "No whole iteration lies within the window, so there are no figures by iteration."
                    .into(),
            );
            return None;
        }
        Some(found)
    }

    /// The lowest rank with a rule names the anchor.
    fn new(
        subject: Subject,
        survey: &Survey,
        found_by: FoundBy,
        count: u64,
        rule_of: impl Fn(&RankSurvey) -> Option<(CodeId, Rule)>,
    ) -> Option<Self> {
        let (mut rules, mut anchor) = (vec![None; subject.trace.processes().len()], None);
        for rank in survey.ranks.iter().rev() {
            if let Some((code, rule)) = rule_of(rank) {
                (anchor, rules[rank.rank.index()]) = (Some(code), Some(rule));
            }
        }
        let max_groups = subject.trace.scaling().map_or(MAX_GROUPS, |_| MAX_SCALED_GROUPS);
        Some(Self { found_by, anchor: anchor?, rules, count, shown: 0..count, max_groups })
    }

    pub fn group_size(&self) -> u64 {
        (self.shown.end - self.shown.start).div_ceil(self.max_groups)
    }

    pub fn groups(&self) -> usize {
        (self.shown.end - self.shown.start).div_ceil(self.group_size()) as usize
    }

    /// The first iteration of each group, and the end of the last.
    pub fn group_bounds(&self) -> Vec<u64> {
        self.shown.clone().step_by(self.group_size() as usize).chain([self.shown.end]).collect()
    }

    /// The lowest rank with a rule.
    pub fn reference(&self) -> Option<(Rank, &Rule)> {
        (0..).map(Rank).zip(&self.rules).find_map(|(rank, rule)| Some((rank, rule.as_ref()?)))
    }

    /// One rank decides for all, so that they keep the same iterations.
    fn narrow_to_window(&mut self, subject: Subject) {
        let Some((rank, rule)) = self.reference().filter(|_| subject.spans.is_narrowed()) else {
            return;
        };
        if subject.trace.scaling().is_some() {
            let within = turns::within(subject, (rank, rule), &subject.spans.by_rank[rank.index()]);
            return self.shown = within.start..within.end.min(self.count);
        }
        let work = subject.spans.work(subject.trace, rank);
        let (span, mut cutter) =
            (&subject.spans.by_rank[rank.index()], Cutter::new(rule, self.count, work.start));
        let (mut current, mut shown) = (None, 0..0);
        let mut end = |current: Option<u64>, end_ns: u64| {
            if let Some(iteration) = current.filter(|_| end_ns <= span.end) {
                shown = if shown.is_empty() { iteration } else { shown.start }..iteration + 1;
            }
        };
        subject.walk(rank, |step| {
            if let Some(cut) = cutter.observe(step) {
                end(current, cut.at_ns);
                current = cut.next.filter(|_| cut.at_ns >= span.start);
            }
        });
        end(current, work.end);
        self.shown = shown;
    }
}

fn ranks_where(survey: &Survey, holds: impl Fn(&RankSurvey) -> bool) -> Vec<u32> {
    survey.ranks.iter().filter(|rank| holds(rank)).map(|rank| rank.rank.0).collect()
}

/// The count that most ranks have. In a run that was cut, it is the least.
fn common_count(counts: impl Iterator<Item = u64>, is_cut: bool) -> Option<u64> {
    let mut ranks_by_count: BTreeMap<u64, usize> = BTreeMap::new();
    counts.filter(|&count| count > 0).for_each(|it| *ranks_by_count.entry(it).or_default() += 1);
    let (&commonest, _) = ranks_by_count.iter().max_by_key(|(_, ranks)| **ranks)?;
    ranks_by_count.into_keys().find(|&count| fits(commonest, count, is_cut))
}

fn fits(count: u64, common: u64, is_cut: bool) -> bool {
    (common..=common + levels::slack(common, is_cut)).contains(&count)
}

/// A pause cuts the ranks' iterations as unevenly as a run's early end does.
fn is_cut(subject: Subject) -> bool {
    subject.spans.is_cut() || subject.trace.has_pauses()
}

fn from_marks(subject: Subject, survey: &Survey, notes: &mut Vec<String>) -> Option<MainLoop> {
    let is_cut = is_cut(subject);
    // The iteration in which a run was cut is not whole.
    let whole = |rank: &RankSurvey| rank.marks.begins - u64::from(is_cut && rank.marks.is_open);
    let common = common_count(survey.ranks.iter().map(whole), is_cut)?;
    let odd = ranks_where(survey, |rank| whole(rank) > 0 && !fits(whole(rank), common, is_cut));
    if !odd.is_empty() {
        notes.push(format!(
            "The iteration marks of {} are ignored, since there are not {} of them as on the others.",
            ranks_in_words(&odd),
            count(common)
        ));
    }
    MainLoop::new(subject, survey, FoundBy::Marks, common, |rank| {
        Some((rank.marks.first_begin.filter(|_| fits(whole(rank), common, is_cut))?, Rule::Marks))
    })
}

fn from_region(subject: Subject, survey: &Survey) -> Option<MainLoop> {
    let (is_cut, run_ns) = (is_cut(subject), subject.spans.work_ns(subject.trace));
    let entries = |rank: &RankSurvey, code: CodeId| {
        let region = rank.marks.regions.get(&code)?;
        let span_ns = region.span_as_iteration_ns()?;
        let whole = region.entries - u64::from(region.depth > 0);
        (span_ns as f64 >= MIN_REGION_SHARE * run_ns as f64).then_some(whole)
    };
    let count_of = |code| {
        let counts: Vec<_> = survey.ranks.iter().filter_map(|rank| entries(rank, code)).collect();
        let is_general = 2 * counts.len() > survey.ranks.len();
        Some((common_count(counts.into_iter(), is_cut).filter(|_| is_general)?, code))
    };
    let regions = subject.codes.ids().filter(|&code| subject.codes.is_region(code));
    let (common, outermost) = regions.filter_map(count_of).min()?;
    MainLoop::new(subject, survey, FoundBy::Region, common, |rank| {
        fits(entries(rank, outermost)?, common, is_cut)
            .then_some((outermost, Rule::Region(outermost)))
    })
}

fn from_calls(subject: Subject, survey: &Survey) -> Option<MainLoop> {
    let is_cut = is_cut(subject);
    let loops: Vec<_> = survey.ranks.iter().map(|rank| &rank.loops[..]).collect();
    let common = levels::main_count(&loops, subject.spans.work_ns(subject.trace), is_cut)?;
    let own_loop = |rank: &RankSurvey| {
        rank.loops.iter().find(|found| fits(found.count, common, is_cut)).cloned()
    };
    // Ranks that run the same code must cut it at the same place.
    let mut misfits: BTreeMap<CodeId, Misfits> = BTreeMap::new();
    for found in survey.ranks.iter().filter_map(own_loop) {
        misfits.entry(found.anchor.code).or_default().add(found.misfits);
    }
    let lacks_last_burst =
        subject.spans.is_cut() && misfits.values().any(|it| it.best() == Seam::BeforeLandmark);
    let count = common - u64::from(lacks_last_burst);
    MainLoop::new(subject, survey, FoundBy::Calls, count, |rank| {
        let mut anchor = own_loop(rank)?.anchor;
        anchor.seam = misfits[&anchor.code].best();
        Some((anchor.code, Rule::Anchor(anchor)))
    })
}
