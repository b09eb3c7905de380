//! The first pass over each rank: its loops, its marks, and which parts are worth following.

use rankle_trace::Rank;
use serde::{Deserialize, Serialize};

use super::anchors::{self, Loop};
use super::counted::Counts;
use super::marks::Marks;
use super::recurrence::Recurrences;
use crate::codes::Role;
use crate::scaled::{Weigher, Weights};
use crate::steps::{OtherMarks, Subject};
use crate::tally::add;

#[derive(Serialize, Deserialize)]
pub(crate) struct RankSurvey {
    pub rank: Rank,
    /// The main thread's calls and marks.
    pub steps: u64,
    pub useful_ns: u64,
    pub(super) loops: Vec<Loop>,
    pub(super) marks: Marks,
    pub other_marks: OtherMarks,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Survey {
    /// Of the recorded ranks, in order.
    pub ranks: Vec<RankSurvey>,
    /// By code, over all ranks: the computation that leads up to a call, or the time in a region.
    pub weights_ns: Vec<u64>,
    /// By code.
    pub calls: Vec<Callers>,
    pub kept: Weights,
}

/// How many ranks make a call, and their time in it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Callers {
    pub ranks: u64,
    pub time_ns: u64,
    last: Option<Rank>,
}

impl Survey {
    pub fn of(subject: Subject, progress: impl FnMut(f64)) -> Self {
        let codes = subject.codes.all.len();
        let new = || Self {
            ranks: Vec::new(),
            weights_ns: vec![0; codes],
            calls: vec![Callers::default(); codes],
            kept: Weights::default(),
        };
        let parts = subject
            .for_each_rank(&subject.ranks(), progress, new, |it, rank| it.add(subject, rank));
        let mut survey = new();
        for part in parts {
            survey.ranks.extend(part.ranks);
            survey.kept.0.extend(part.kept.0);
            for (sum, part) in survey.calls.iter_mut().zip(part.calls) {
                sum.ranks += part.ranks;
                add(&mut sum.time_ns, part.time_ns);
            }
            survey.weights_ns.iter_mut().zip(part.weights_ns).for_each(|(sum, ns)| add(sum, ns));
        }
        survey.ranks.sort_by_key(|rank| rank.rank);
        survey
    }

    fn add(&mut self, subject: Subject, rank: Rank) {
        let (mut recurrences, mut marks) = (Recurrences::default(), Marks::default());
        let (mut steps, mut useful_ns, mut useful_at_call_ns) = (0, 0, 0);
        let mut scaled = subject.trace.scaling().map(|_| (Counts::default(), Weigher::default()));
        let other_marks = subject.walk(rank, |step| {
            (steps, useful_ns) = (steps + 1, useful_ns + step.burst_ns);
            if !matches!(step.meaning.role, Role::Mark(_) | Role::Idle) {
                add(&mut self.weights_ns[step.meaning.code.index()], useful_ns - useful_at_call_ns);
                useful_at_call_ns = useful_ns;
                let callers = &mut self.calls[step.meaning.code.index()];
                callers.ranks += u64::from(callers.last.replace(rank) != Some(rank));
                add(&mut callers.time_ns, step.call.busy_ns);
            }
            match &mut scaled {
                None => recurrences.observe(step),
                Some((counts, weigher)) => {
                    counts.observe(step);
                    weigher.observe(step, &subject.spans.by_rank[rank.index()]);
                }
            }
            marks.observe(step);
        });
        for (code, region) in marks.regions.iter().filter(|(_, region)| region.entries > 0) {
            let time_ns = if region.depth > 0 { useful_ns } else { region.time_ns };
            add(&mut self.weights_ns[code.index()], time_ns.max(1));
        }
        let loops = match &scaled {
            None => anchors::loops(&recurrences, subject.codes),
            Some((counts, _)) => counts.loops(subject.codes),
        };
        self.kept.0.extend(scaled.map(|(_, weigher)| (rank, weigher.weights)));
        self.ranks.push(RankSurvey { rank, steps, useful_ns, loops, marks, other_marks });
    }
}
