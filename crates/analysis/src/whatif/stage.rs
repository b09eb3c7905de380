//! Sets up the machine that a question asks for.

use rankle_replay::{Pattern, estimate_machine};
use rankle_topology::{Machine, Placement, Wish};
use rankle_trace::Trace;

use super::{NoPrediction, Question, no_prediction};
use crate::figures::{LevelFigures, MachineFigures};

/// A machine with the ranks on it.
pub(super) struct Stage {
    pub machine: Machine,
    pub placement: Placement,
}

impl Stage {
    /// The levels at which any two ranks meet.
    pub fn used_levels(&self) -> Vec<usize> {
        let placement = &self.placement;
        let mut by_place = Vec::from_iter(0..placement.ranks());
        by_place.sort_by(|&a, &b| {
            placement.groups(a).iter().rev().cmp(placement.groups(b).iter().rev())
        });
        let mut levels =
            Vec::from_iter(by_place.windows(2).map(|it| placement.level_between(it[0], it[1])));
        levels.sort_unstable();
        levels.dedup();
        levels
    }
}

pub(super) fn stage(
    trace: &Trace,
    question: &Question,
    notes: &mut Vec<String>,
) -> Result<Stage, NoPrediction> {
    check_sizes(trace, question)?;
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
        if let Some(bytes_per_s) = question.bytes_per_s {
            level.bytes_per_s = bytes_per_s;
            level.peak_bytes_per_s = level.peak_bytes_per_s.max(bytes_per_s);
        }
    }
    if question.placement != Wish::default()
        && machine.node_level().is_none_or(|it| it + 1 == machine.levels.len())
    {
        notes.push(
            "This machine has no network between nodes, so the placement changes nothing.".into(),
        );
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
fn check_sizes(trace: &Trace, question: &Question) -> Result<(), NoPrediction> {
    let has_uses = trace.recorded().any(|(_, process)| !process.buffer_uses.is_empty());
    let lacks = trace.lacks();
    let levels = question.machine.iter().flat_map(|machine| &machine.levels);
    let limits_bandwidth = match question.bytes_per_s {
        Some(bytes_per_s) => bytes_per_s.is_finite(),
        None => levels.into_iter().any(|level| level.bytes_per_s.is_finite()),
    };
    let sends = |site: &rankle_trace::Site| site.call.to_lowercase().contains("send");
    let has_no_sizes =
        lacks.message_sizes || (lacks.collective_sizes && !trace.sites().iter().any(sends));
    if has_no_sizes && (limits_bandwidth || question.overlap.is_some()) {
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
    Ok(())
}

pub(super) fn machine_figures(stage: &Stage) -> MachineFigures {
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
