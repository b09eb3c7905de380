//! Notes on marks that do not add up.

use std::collections::BTreeMap;

use super::{Survey, ranks_where};
use crate::codes::CodeId;
use crate::steps::Subject;
use crate::units::{counted, ranks_in_words};

const MAX_REGION_NOTES: usize = 4;

pub(super) fn note(subject: Subject, survey: &Survey, notes: &mut Vec<String>) {
    // An import has repaired its regions, and warned of that.
    if subject.trace.origin().is_some() {
        return;
    }
    let mut note = |ranks: Vec<u32>, what: &str| {
        if !ranks.is_empty() {
            notes.push(format!("On {}, {what}.", ranks_in_words(&ranks)));
        }
    };
    note(
        ranks_where(survey, |rank| rank.marks.unmatched_ends > 0),
        "the marks are unbalanced: an iteration ends that never began, which is ignored",
    );
    let is_cut = subject.spans.is_cut();
    note(
        ranks_where(survey, |it| {
            it.marks.ends > 0 && it.marks.ends + u64::from(is_cut) < it.marks.begins
        }),
        "the marks are unbalanced: some iterations have no end, and last until the next begins",
    );
    note(
        ranks_where(survey, |rank| rank.other_marks.of_threads > 0),
        "other threads than the main one made marks or began parallel regions, which are ignored",
    );

    let mut faults: BTreeMap<(CodeId, &str), Vec<u32>> = BTreeMap::new();
    for rank in &survey.ranks {
        for (&code, region) in &rank.marks.regions {
            let mut add = |fault| faults.entry((code, fault)).or_default().push(rank.rank.0);
            if region.unmatched_ends > 0 {
                add("it ends more often than it begins, and the extra ends are ignored");
            }
            if region.depth > u64::from(is_cut) {
                add("it begins more often than it ends, and so lasts until the end of the run");
            }
        }
    }
    let more = faults.len().saturating_sub(MAX_REGION_NOTES);
    for ((code, fault), ranks) in faults.into_iter().take(MAX_REGION_NOTES) {
        let name = &subject.codes.all[code.index()].call;
        note(ranks, &format!("the region \"{name}\" is unbalanced: {fault}"));
    }
    if more > 0 {
        notes.push(format!(
            "The marks of regions have {} more.",
            counted(more as u64, "such fault")
        ));
    }
}
