//! The imbalance of the iterations and of each part.

use crate::figures::{Imbalance, Iterations, Part};
use crate::loops::MainLoop;
use crate::pattern::{course, course_of_loop};
use crate::profile::{Parts, Profile, RankTotal};
use crate::steps::Subject;
use crate::to_s;

pub(crate) fn iterations(
    subject: Subject,
    main_loop: &MainLoop,
    profile: &Profile,
    run_s: f64,
) -> Iterations {
    let ranks = profile.whole.totals.len();
    let loop_s: f64 = profile.times.iter().map(|time| to_s(time.recorded_ns())).sum();
    let (course, lasting_s) = course_of_loop(&profile.whole, &profile.drift);
    let mut iterations = Iterations {
        count: Some(main_loop.shown.end - main_loop.shown.start),
        first: main_loop.shown.start,
        group_size: main_loop.group_size(),
        found_by: Some(main_loop.found_by),
        anchor: Some(subject.codes.code(main_loop.anchor)),
        time_share: (run_s > 0.0).then(|| (loop_s / run_s).min(1.0)),
        course,
        lasting_s,
        ..Iterations::default()
    };
    for (slot, time) in profile.times.iter().enumerate() {
        let metrics = profile.whole.slots.get(slot).copied().unwrap_or_default().metrics(ranks);
        iterations.start_s.push(to_s(time.start_ns()));
        iterations.duration_s.push(to_s(time.recorded_ns()));
        iterations.percent_imbalance.push(metrics.percent_imbalance);
        iterations.imbalance_percentage.push(metrics.imbalance_percentage);
        iterations.imbalance_time_s.push(metrics.imbalance_time_s);
        iterations.std_dev_s.push(metrics.std_dev_s);
        iterations.norm_s.push(metrics.norm_s);
        iterations.heaviest_rank.push(metrics.heaviest_rank);
    }
    iterations
}

pub(crate) fn parts(
    subject: Subject,
    parts: &Parts,
    profile: &Profile,
    notes: &mut Vec<String>,
) -> Imbalance {
    let mut imbalance = Imbalance::default();
    let mut all: Vec<_> = parts.codes.iter().zip(&profile.parts).collect();
    all.sort_by_cached_key(|(_, it)| std::cmp::Reverse(it.loads_of(RankTotal::load_ns).sum_ns));
    for (&code, series) in all.into_iter().filter(|(_, series)| !series.totals.is_empty()) {
        let is_region = subject.codes.is_region(code);
        let list = if is_region { &mut imbalance.regions } else { &mut imbalance.call_sites };
        list.push(Part {
            code: subject.codes.code(code),
            ranks: series.totals.len() as u32,
            count: series.totals.iter().map(|total| total.count).fold(0, u64::saturating_add),
            metrics: series.loads_of(RankTotal::load_ns).metrics(series.totals.len()),
            course: course(series),
        });
    }

    let ranks = subject.trace.recorded().count() as u32;
    let partial: Vec<_> = imbalance.regions.iter().filter(|region| region.ranks < ranks).collect();
    if let [first, more @ ..] = &partial[..] {
        let others = match more.len() {
            0 => String::new(),
            more => format!(
                " The same holds for {}.",
                crate::units::counted(more as u64, "other region")
            ),
        };
        notes.push(format!(
            "Only {} of {ranks} ranks enter the region \"{}\", so its imbalance is among those alone.{others}",
            first.ranks, first.code.call
        ));
    }
    if parts.lacks_regions {
        notes.push(format!(
            "Only the {} regions with the most time are shown.",
            crate::profile::MAX_PARTS
        ));
    }
    imbalance
}
