//! Each call site and named region, followed through all runs.

use std::collections::BTreeMap;

use rankle_trace::CallKind;

use super::noise::{Noise, Unit};
use super::{Change, Presence, SiteChange, pairing};
use crate::figures::{Code, Figures, Part};
use crate::profile::MAX_PARTS;

/// A change of less than this part of the run time is not worth naming.
pub(super) const NOTABLE_SHARE: f64 = 0.005;

/// What one run's mean rank does at one place.
#[derive(Clone, Default)]
pub(super) struct Site {
    pub code: Code,
    pub computation_s: f64,
    pub count: f64,
    pub bytes: f64,
    is_file_io: bool,
    is_profiled: bool,
    heaviest_s: f64,
    heaviest_rank: Option<u32>,
    inside_s: f64,
    waiting_s: f64,
}

/// One site in each run that has it.
type Row = Vec<Option<Site>>;

fn of_part(part: &Part, run: &Figures) -> Site {
    let (metrics, ranks) = (&part.metrics, f64::from(run.ranks));
    Site {
        code: part.code.clone(),
        computation_s: metrics.norm_s * f64::from(part.ranks) / ranks,
        count: part.count as f64 / ranks,
        is_profiled: true,
        heaviest_s: metrics.norm_s + metrics.imbalance_time_s,
        heaviest_rank: metrics.heaviest_rank,
        ..Site::default()
    }
}

fn call_sites_of(run: &Figures) -> Vec<Site> {
    let ranks = f64::from(run.ranks);
    let parts = run.imbalance.call_sites.iter();
    let mut sites: BTreeMap<_, _> = parts.map(|it| (it.code.clone(), of_part(it, run))).collect();
    for (calls, is_file_io) in [(&run.mpi.call_sites, false), (&run.file_io.call_sites, true)] {
        for call in calls {
            let code = Code { call: call.call.clone(), place: call.place.clone() };
            let site = sites.entry(code.clone()).or_insert(Site { code, ..Site::default() });
            site.is_file_io = is_file_io;
            site.inside_s = call.totals.time_s / ranks;
            site.count = call.totals.count as f64 / ranks;
            site.bytes = call.totals.bytes.unwrap_or(0) as f64 / ranks;
        }
    }
    for cause in &run.waits.causes {
        if let Some(site) = sites.get_mut(&cause.waits_in) {
            site.waiting_s += cause.time_s / ranks;
        }
    }
    sites.into_values().collect()
}

/// `has_calls` says whether the calls' totals, which cover the whole run, go with the window.
pub(super) fn call_sites(noise: &Noise, has_calls: bool) -> Vec<SiteChange> {
    let mut rows: Vec<Row> = Vec::new();
    for (number, run) in noise.runs.iter().enumerate() {
        let sites = call_sites_of(run);
        let latest = Vec::from_iter(rows.iter().filter_map(|row| row.iter().flatten().next_back()));
        let partners = pairing::pair(&latest, &Vec::from_iter(&sites));
        for (site, partner) in sites.into_iter().zip(partners) {
            let index = partner.unwrap_or(rows.len());
            rows.resize(rows.len().max(index + 1), vec![None; noise.runs.len()]);
            rows[index][number] = Some(site);
        }
    }
    let changes = rows.iter().filter_map(|row| {
        let mut site = compare(noise, row, |run| &run.imbalance.call_sites)?;
        // Starting and ending MPI take as long as the launcher likes. What leads up to them counts.
        let is_lifetime = CallKind::of(&site.code.call) == CallKind::Lifetime;
        if is_lifetime || !has_calls {
            [site.inside_s, site.count, site.bytes] = [Change::default(); 3];
        }
        let computes = [site.heaviest_s.before, site.heaviest_s.after] != [Some(0.0); 2];
        (!is_lifetime || computes).then_some(site)
    });
    largest_first(changes.collect())
}

pub(super) fn regions(noise: &Noise) -> Vec<SiteChange> {
    let mut rows: BTreeMap<&str, Row> = BTreeMap::new();
    for (number, run) in noise.runs.iter().enumerate() {
        for part in &run.imbalance.regions {
            let row = rows.entry(&part.code.call).or_insert(vec![None; noise.runs.len()]);
            row[number] = Some(of_part(part, run));
        }
    }
    let changes = rows.values().filter_map(|row| {
        let mut region = compare(noise, row, |run| &run.imbalance.regions)?;
        [region.inside_s, region.waiting_s, region.bytes] = [Change::default(); 3];
        Some(region)
    });
    largest_first(changes.collect())
}

fn largest_first(mut sites: Vec<SiteChange>) -> Vec<SiteChange> {
    let size_s = |site: &SiteChange| {
        let times = [&site.computation_s, &site.heaviest_s, &site.inside_s];
        times.into_iter().filter_map(|time| time.change).map(f64::abs).fold(0.0, f64::max)
    };
    sites.sort_by(|a, b| size_s(b).total_cmp(&size_s(a)));
    sites
}

fn compare(noise: &Noise, row: &Row, parts: fn(&Figures) -> &Vec<Part>) -> Option<SiteChange> {
    let [old, new] = noise.sides(row).map(|side| side.iter().flatten().next());
    let site = new.or(old)?;
    let absent = Site::default();
    let [lacks_old, lacks_new] = [old, new].map(|site| site.is_none());
    let is_one_sided = row.iter().enumerate().all(|(number, site)| {
        site.is_none() == if number < noise.before_runs { lacks_old } else { lacks_new }
    }) && lacks_old != lacks_new;
    let compare = |unit, figure: &dyn Fn(&Site, &Figures) -> Option<f64>| {
        let by_run = row.iter().zip(&noise.runs);
        let change = noise.compare_values(
            unit,
            by_run.map(|(it, run)| figure(it.as_ref().unwrap_or(&absent), run)),
        );
        if is_one_sided { certain(change) } else { change }
    };
    // A run lists only its heaviest parts, so one that is missing has less than the last of them.
    let is_known = |site: &Site, run: &Figures| {
        let last = parts(run).get(MAX_PARTS - 1);
        let is_tiny = |it| of_part(it, run).computation_s < NOTABLE_SHARE * run.window.duration_s;
        site.is_profiled || last.is_none_or(is_tiny)
    };
    let heaviest_s = compare(Unit::Seconds, &|it, run| is_known(it, run).then_some(it.heaviest_s));
    let heavier = noise.sides(row)[usize::from(heaviest_s.after >= heaviest_s.before)];
    let ranks = || heavier.iter().flatten().filter_map(|site| site.heaviest_rank);
    let count_unit = if is_poll(&site.code.call) { Unit::Polls } else { Unit::Count };
    Some(SiteChange {
        code: site.code.clone(),
        place_before: old.map(|site| site.code.place.clone()),
        presence: match (old, new) {
            (None, _) => Presence::New,
            (_, None) => Presence::Gone,
            _ => Presence::Both,
        },
        is_file_io: site.is_file_io,
        computation_s: compare(Unit::Seconds, &|it, run| {
            is_known(it, run).then_some(it.computation_s)
        }),
        heaviest_s,
        heaviest_rank: ranks()
            .find(|&rank| 2 * ranks().filter(|&it| it == rank).count() > heavier.len()),
        inside_s: compare(Unit::Seconds, &|it, _| Some(it.inside_s)),
        waiting_s: compare(Unit::Seconds, &|it, run| run.waits.collective_s.map(|_| it.waiting_s)),
        count: compare(count_unit, &|it, _| Some(it.count)),
        bytes: compare(Unit::Count, &|it, _| Some(it.bytes)),
    })
}

/// What only one side does is no noise, however uncertain its size.
fn certain(change: Change) -> Change {
    let Some(amount) = change.change.filter(|&amount| amount != 0.0) else { return change };
    let clip = |ends: [f64; 2]| ends.map(|end| if end * amount > 0.0 { end } else { 0.0 });
    Change {
        interval: change.interval.map(clip),
        relative_interval: change.relative_interval.map(clip),
        beyond_noise: Some(true),
        ..change
    }
}

/// Whether the number of such calls depends on timing.
fn is_poll(call: &str) -> bool {
    let stems = ["Test", "Iprobe", "Improbe", "Waitsome", "Request_get", "Parrived", "Win_test"];
    call.strip_prefix("MPI_").is_some_and(|name| stems.iter().any(|stem| name.starts_with(stem)))
}
