//! A few plain sentences on what matters most.

use rankle_trace::CallKind;

use crate::figures::{CallSite, Figures};
use crate::place;
use crate::units::{counted, percent, seconds};

/// Above this parallel efficiency there is little to win.
const GOOD_EFFICIENCY: f64 = 0.9;

/// `is_examined` says whether findings were looked for.
pub(crate) fn sentences(figures: &Figures, is_examined: bool) -> Vec<String> {
    let mut sentences = Vec::new();
    if figures.running {
        sentences.push("The job is still running.".to_owned());
    } else if !figures.last_calls.is_empty() {
        sentences.push("The run did not finish.".to_owned());
    } else if !figures.complete {
        sentences.push("Part of the recording is missing.".to_owned());
    }
    sentences.extend(figures.findings.iter().map(|finding| finding.headline.clone()));
    if figures.run.imported.is_some() && figures.mpi.calls.is_empty() {
        sentences.extend(without_mpi(figures));
        return sentences;
    }
    let Some(parallel) = figures.efficiency.parallel.filter(|_| figures.findings.is_empty()) else {
        return sentences;
    };

    let until_then = match (figures.complete, figures.running) {
        (true, _) => "",
        (_, true) => "So far, ",
        _ => "Until then, ",
    };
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

/// Where the time goes, in a trace that has no MPI to blame.
fn without_mpi(figures: &Figures) -> Vec<String> {
    let mut sentences = Vec::new();
    let several = figures.ranks > 1 || figures.openmp.is_some();
    if let Some(parallel) = figures.efficiency.parallel.filter(|_| several) {
        let idle =
            figures.idle.first().filter(|_| parallel < GOOD_EFFICIENCY && figures.openmp.is_none());
        let idle = idle.map(|it| format!(", and the most of the rest is \"{}\"", short(&it.name)));
        sentences.push(format!(
            "{} of the time is work{}.",
            percent(parallel),
            idle.unwrap_or_default()
        ));
    }
    let busy_s = Vec::from_iter(figures.gpu.iter().flat_map(|gpu| gpu.busy_s.iter().flatten()));
    if !busy_s.is_empty() && figures.duration_s > 0.0 {
        let mean_s = busy_s.iter().copied().sum::<f64>() / busy_s.len() as f64;
        let has_several = figures.gpu.iter().any(|it| it.devices.len() > busy_s.len());
        let whose = match (busy_s.len() > 1, has_several) {
            (false, false) => "The GPU",
            (true, false) => "The mean rank's GPU",
            (false, true) => "One GPU or another",
            (true, true) => "One or another of the mean rank's GPUs",
        };
        let share = percent(mean_s / figures.duration_s);
        sentences
            .push(format!("{whose} is at work for {}, or {share} of the trace.", seconds(mean_s)));
    }
    for (on_gpu, lead) in
        [(false, "The most time goes to"), (true, "On the GPU the most time goes to")]
    {
        let is_work = |name: &str| figures.idle.iter().all(|idle| idle.name != name);
        let mut regions = figures
            .regions
            .iter()
            .filter(|it| it.on_gpu == on_gpu && it.self_s > 0.0 && is_work(&it.name));
        sentences.extend(regions.next().map(|it| {
            format!(
                "{lead} \"{}\": {} in {}.",
                short(&it.name),
                seconds(it.self_s),
                counted(it.count, "run")
            )
        }));
    }
    if let Some(it) = figures.samples.functions.first() {
        let share = percent(it.count as f64 / figures.samples.count as f64);
        let function = it.place.function.as_deref().map_or("code without a name".into(), short);
        sentences.push(format!("The most samples, {share}, are in {function}."));
    }
    sentences
}

/// A kernel's name can fill a screen.
pub(crate) fn short(name: &str) -> String {
    const MAX_LETTERS: usize = 60;
    match name.char_indices().nth(MAX_LETTERS) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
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
