//! What is behind a change: its causes, and the waiting that they bring about.

use super::noise::Noise;
use super::sites::NOTABLE_SHARE;
use super::{Change, Effect, EffectKind, FindingChange, Presence, SiteChange};
use crate::figures::Figures;

/// A change is the heaviest rank's where it is so many times the mean rank's.
const UNEVEN: f64 = 1.25;

/// Whether a figure holds a quarter of the run's real change. Shared among a few sites, such a
/// change can be within noise at each.
pub(super) fn is_suspect(time_s: &Change, run_change_s: f64) -> bool {
    run_change_s != 0.0 && time_s.change.is_some_and(|change_s| change_s / run_change_s >= 0.25)
}

/// The causes, the symptoms, and the sites where only counts or sizes changed.
pub(super) fn all(sites: &[SiteChange], regions: &[SiteChange], run_s: &Change) -> Vec<Effect> {
    let is_notable = |time_s: &Change| {
        time_s.real().abs() > NOTABLE_SHARE * run_s.before.unwrap_or(0.0)
            || is_suspect(time_s, run_s.real())
    };
    let effect = |site: &SiteChange, kind, rank, time_s| Effect {
        kind,
        code: site.code.clone(),
        presence: site.presence,
        is_heaviest: false,
        rank,
        time_s,
        count: site.count,
        bytes: site.bytes,
    };
    let mut effects = Vec::new();
    for (parts, kind) in [(regions, EffectKind::Region), (sites, EffectKind::Computation)] {
        for part in parts {
            let mean_s = part.computation_s.change.unwrap_or(0.0);
            let is_uneven = is_notable(&part.heaviest_s)
                && part.heaviest_s.change.unwrap_or(0.0).abs() > UNEVEN * mean_s.abs();
            if is_notable(&part.heaviest_s) && (is_uneven || !is_notable(&part.computation_s)) {
                let rank = part.heaviest_rank.filter(|_| is_uneven);
                effects.push(Effect {
                    is_heaviest: true,
                    ..effect(part, kind, rank, part.heaviest_s)
                });
            } else if is_notable(&part.computation_s) {
                effects.push(effect(part, kind, None, part.computation_s));
            }
        }
    }
    for site in sites {
        let (inside_s, waiting_s) =
            (site.inside_s.change.unwrap_or(0.0), site.waiting_s.change.unwrap_or(0.0));
        let kind = if site.is_file_io { EffectKind::FileIo } else { EffectKind::Mpi };
        let is_mostly_waiting = match site.inside_s.change {
            None => is_notable(&site.waiting_s),
            Some(_) => is_notable(&site.inside_s) && waiting_s / inside_s > 0.5,
        };
        if is_mostly_waiting {
            effects.push(effect(site, EffectKind::Waiting, None, site.waiting_s));
        } else if is_notable(&site.inside_s) {
            effects.push(effect(site, kind, None, site.inside_s));
        } else if site.count.real() != 0.0 || site.bytes.real() != 0.0 {
            let is_named = effects.iter().any(|effect| effect.code == site.code);
            effects.extend((!is_named).then(|| effect(site, kind, None, site.inside_s)));
        }
    }
    let order = |it: &Effect| match it.kind {
        _ if !is_notable(&it.time_s) => 2,
        EffectKind::Waiting => 1,
        _ => 0,
    };
    let size_s = |it: &Effect| it.time_s.change.unwrap_or(0.0).abs();
    effects.sort_by(|a, b| order(a).cmp(&order(b)).then(size_s(b).total_cmp(&size_s(a))));
    effects
}

/// The findings that most runs of one side have and most of the other lack.
pub(super) fn findings(noise: &Noise) -> Vec<FindingChange> {
    let [old, new] = noise.sides(&noise.runs);
    let runs_with = |runs: &[&Figures], id: &str| {
        runs.iter().filter(|run| run.findings.iter().any(|finding| finding.id == id)).count()
    };
    let mut changes: Vec<FindingChange> = Vec::new();
    for (presence, with, without) in [(Presence::New, new, old), (Presence::Gone, old, new)] {
        for finding in with.iter().flat_map(|run| &run.findings) {
            if 2 * runs_with(with, &finding.id) > with.len()
                && 2 * runs_with(without, &finding.id) < without.len()
                && changes.iter().all(|change| change.id != finding.id)
            {
                let (id, headline) = (finding.id.clone(), finding.headline.clone());
                changes.push(FindingChange { id, presence, headline });
            }
        }
    }
    changes
}
