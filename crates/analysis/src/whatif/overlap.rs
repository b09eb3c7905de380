//! What overlapping wins: in all, at each call site, and in bandwidth.

use std::collections::BTreeMap;

use rankle_replay::{Overlap, Pattern};
use rankle_trace::{Action, ActionKind, BufferUse, SiteId};

use super::replayer::Replayer;
use super::stage::Stage;
use crate::codes::CodeId;
use crate::figures::{OverlapFigures, SiteGain};
use crate::steps::Subject;
use crate::units::percent;
use crate::workers::for_each_rank;

/// Each takes a replay of its own.
const MAX_SITES: usize = 12;
/// The search for the bearable bandwidth halves this range of factors so many times, in its logarithm.
const MAX_SLOWDOWN: f64 = 65_536.0;
const HALVINGS: usize = 10;

/// The data in messages that can be cut, at one place.
#[derive(Clone, Copy, Default)]
struct Volume {
    sent: f64,
    received: f64,
    /// The part of both whose buffers were watched.
    watched: f64,
}

fn volumes(subject: Subject) -> Vec<(CodeId, Volume)> {
    let add = |volumes: &mut BTreeMap<CodeId, Volume>, rank: rankle_trace::Rank| {
        let uses = subject.trace.processes()[rank.index()].iter().flat_map(|it| &it.buffer_uses);
        let watched: rustc_hash::FxHashSet<_> = uses.map(|it| (it.site, it.action.kind)).collect();
        let mut calls = subject.trace.calls_of_thread(rank, 0);
        while let Some(call) = calls.advance() {
            let is_cut =
                |it: &&Action| it.bytes != Action::UNKNOWN_BYTES && BufferUse::chunks(it.bytes) > 1;
            for action in call.actions.iter().filter(is_cut) {
                if let ActionKind::Send | ActionKind::Receive = action.kind {
                    let volume = volumes.entry(subject.codes.of(call.site).code).or_default();
                    let size = action.bytes as f64;
                    *if action.kind == ActionKind::Send {
                        &mut volume.sent
                    } else {
                        &mut volume.received
                    } += size;
                    volume.watched +=
                        if watched.contains(&(call.site, action.kind)) { size } else { 0.0 };
                }
            }
        }
    };
    let mut all: BTreeMap<CodeId, Volume> = BTreeMap::new();
    for (code, part) in
        for_each_rank(&subject.ranks(), |_| {}, BTreeMap::new, add).into_iter().flatten()
    {
        let Volume { sent, received, watched } = all.entry(code).or_default();
        (*sent, *received, *watched) =
            (*sent + part.sent, *received + part.received, *watched + part.watched);
    }
    let mut all = Vec::from_iter(all);
    all.sort_by(|(_, a), (_, b)| (b.sent + b.received).total_cmp(&(a.sent + a.received)));
    all
}

/// `with_ns` is the overlapped run's time.
pub(super) fn figures(
    (replayer, stage): (&Replayer, &Stage),
    (pattern, with_ns): (Pattern, f64),
    notes: &mut Vec<String>,
    progress: impl Fn(f64),
) -> OverlapFigures {
    let subject = replayer.edits.subject;
    let mut volumes = volumes(subject);
    let (all, watched) = volumes
        .iter()
        .fold((0.0, 0.0), |sum, (_, it)| (sum.0 + it.sent + it.received, sum.1 + it.watched));
    if volumes.is_empty() {
        notes.push("There is no message of 2 KiB or more, so there is nothing to overlap.".into());
    } else if pattern == Pattern::Measured && watched < 0.95 * all {
        let share = percent(1.0 - watched / all);
        notes.push(format!("The buffers of {share} of the data could not be watched, and those messages stay where they are."));
    }
    volumes.truncate(MAX_SITES);
    let sites_of = |code: CodeId| {
        let sites = (0..subject.trace.sites().len() as u32).map(SiteId);
        Vec::from_iter(sites.filter(|&site| subject.codes.of(site).code == code))
    };
    let sites = Vec::from_iter(volumes.iter().map(|(code, _)| sites_of(*code)));
    let only = |sites| Some(Overlap { pattern, only: Some(sites) });
    let overlaps = [None, only(&[])].into_iter().chain(sites.iter().map(|sites| only(sites)));
    let runs_ns =
        replayer.runs_ns(stage, &Vec::from_iter(overlaps.map(|it| (stage.machine.clone(), it))));
    let (without_ns, unmoved_ns) = (runs_ns[0], runs_ns[1]);
    let gains = volumes.iter().zip(&runs_ns[2..]).map(|((code, volume), run_ns)| SiteGain {
        code: subject.codes.code(*code),
        sends: volume.sent > 0.0,
        receives: volume.received > 0.0,
        gain_s: (unmoved_ns - run_ns).round() / 1e9,
    });
    let mut call_sites = Vec::from_iter(gains);
    call_sites.sort_by(|a, b| b.gain_s.total_cmp(&a.gain_s));

    let bears = |slowdown: f64| {
        let machine = stage.machine.with_levels(|level| level.bytes_per_s /= slowdown);
        replayer.runs_ns(stage, &[(machine, Some(Overlap { pattern, only: None }))])[0]
            <= without_ns
    };
    let bearable_slowdown = match () {
        _ if bears(MAX_SLOWDOWN) => None,
        _ if with_ns >= without_ns => Some(1.0),
        _ => Some((1..=HALVINGS).fold(1.0, |borne, halving| {
            progress(halving as f64 / HALVINGS as f64);
            let next = borne * MAX_SLOWDOWN.powf(0.5_f64.powi(halving as i32));
            if bears(next) { next } else { borne }
        })),
    };
    OverlapFigures {
        without_s: without_ns / 1e9,
        gain_s: (without_ns - with_ns) / 1e9,
        bearable_slowdown,
        call_sites,
    }
}
