//! A few plain sentences on what matters most.

use rankle_trace::CallKind;

use crate::figures::{CallSite, Figures};
use crate::place;
use crate::units::{percent, seconds};

/// Above this parallel efficiency there is little to win.
const GOOD_EFFICIENCY: f64 = 0.9;

/// `is_examined` says whether findings were looked for.
pub(crate) fn sentences(figures: &Figures, is_examined: bool) -> Vec<String> {
    let mut sentences = Vec::new();
    if !figures.last_calls.is_empty() {
        sentences.push("The run did not finish.".to_owned());
    } else if !figures.complete {
        sentences.push("Part of the recording is missing.".to_owned());
    }
    let Some(parallel) = figures.efficiency.parallel else { return sentences };
    if !figures.findings.is_empty() {
        sentences.extend(figures.findings.iter().map(|finding| finding.headline.clone()));
        return sentences;
    }

    let until_then = if figures.complete { "" } else { "Until then, " };
    let verdict = match figures.ranks {
        1 => ". Record more ranks to judge the parallel side",
        _ if parallel >= GOOD_EFFICIENCY => ": MPI and imbalance cost little",
        _ if figures.trust.core_wait_share.is_some_and(|share| share > (1.0 - parallel) / 2.0) => {
            ", and ranks spend much of the rest waiting for a core"
        }
        _ if is_examined => ", and no one cause of the rest stands out",
        _ => "",
    };
    sentences
        .push(format!("{until_then}{} of the time is computation{verdict}.", percent(parallel)));
    sentences.extend(costliest_site(figures).filter(|_| parallel < GOOD_EFFICIENCY));
    sentences
}

fn costliest_site(figures: &Figures) -> Option<String> {
    let in_window = |site: &&CallSite| CallKind::of(&site.call) != CallKind::Lifetime;
    let site = figures.mpi.call_sites.iter().find(in_window)?;
    let (place, mean_s) =
        (place::in_words(&site.place), site.totals.time_s / f64::from(figures.ranks));
    Some(format!(
        "Over the whole run the costliest call is {}{place}, with {} a rank.",
        site.call,
        seconds(mean_s)
    ))
}
