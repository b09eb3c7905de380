//! The imbalance of the iterations and of each part, and how it behaves over time.

use crate::figures::{Course, Imbalance, Iterations, Part, Pattern};
use crate::loops::MainLoop;
use crate::profile::{Loads, Parts, Profile, RankTotal, Series};
use crate::steps::Subject;
use crate::to_s;

/// An imbalance of less than this part of the load is none.
const EVEN_SHARE: f64 = 0.02;
/// Fewer iterations show no pattern.
const MIN_SLOTS: usize = 4;
/// The correlation between one iteration's deviations and the next one's that is no chance.
const PERSISTENCE: f64 = 0.5;
/// The part of the iterations in which a heaviest rank that travels keeps its pace.
const REGULAR_SHARE: f64 = 0.85;

pub(crate) fn iterations(
    subject: Subject,
    main_loop: &MainLoop,
    profile: &Profile,
    run_s: f64,
) -> Iterations {
    let ranks = profile.whole.totals.len();
    let loop_s: f64 = profile.times.iter().map(|time| to_s(time.duration_ns())).sum();
    let mut iterations = Iterations {
        count: Some(main_loop.shown.end - main_loop.shown.start),
        first: main_loop.shown.start,
        group_size: main_loop.group_size(),
        found_by: Some(main_loop.found_by),
        anchor: Some(subject.codes.code(main_loop.anchor)),
        time_share: (run_s > 0.0).then(|| (loop_s / run_s).min(1.0)),
        course: course(&profile.whole),

        ..Iterations::default()
    };
    let course = &mut iterations.course;
    iterations.lasting_s =
        course.pattern.and(course.lost_s).map(|lost_s| match is_foretold(&profile.whole) {
            true => lost_s,
            false => profile.drift.lasting_s(ranks).min(lost_s).max(course.static_s.unwrap_or(0.0)),
        });
    if course.pattern == Some(Pattern::Noise)
        && iterations.lasting_s >= course.lost_s.map(|it| it / 2.0)
    {
        course.pattern = Some(Pattern::Moving);
    }
    for (slot, time) in profile.times.iter().enumerate() {
        let metrics = profile.whole.slots.get(slot).copied().unwrap_or_default().metrics(ranks);
        iterations.start_s.push(to_s(time.start_ns()));
        iterations.duration_s.push(to_s(time.duration_ns()));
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

fn course(series: &Series) -> Course {
    let ranks = series.totals.len();
    if ranks < 2 {
        return Course::default();
    }
    let (totals, in_loop) =
        (series.loads_of(RankTotal::load_ns), series.loads_of(|it| it.in_loop_ns));
    let lost_in_loop_ns: f64 = series.slots.iter().map(|loads| loads.excess_ns(ranks)).sum();
    let lost_ns = lost_in_loop_ns + series.loads_of(|total| total.outside_ns).excess_ns(ranks);
    let slots = series.slots.iter().filter(|loads| loads.max_ns > 0).count();
    // Chance alone leaves 1 / √slots of an imbalance in the totals.
    let static_share = (2.0 / (slots as f64).sqrt()).clamp(0.5, 0.9);
    let pattern = match () {
        _ if lost_ns <= EVEN_SHARE * totals.mean_ns(ranks) => Some(Pattern::Even),
        _ if slots < MIN_SLOTS || lost_in_loop_ns < lost_ns / 2.0 => None,
        _ if in_loop.excess_ns(ranks) >= static_share * lost_in_loop_ns => Some(Pattern::Static),
        _ if is_foretold(series) => Some(Pattern::Moving),
        _ => Some(Pattern::Noise),
    };
    Course { lost_s: Some(lost_ns / 1e9), static_s: Some(totals.excess_ns(ranks) / 1e9), pattern }
}

/// Whether one iteration foretells the next, beyond what the totals tell: the same ranks stay
/// heavy for a while, or the heaviest travels at an even pace.
fn is_foretold(series: &Series) -> bool {
    let ranks = series.totals.len();
    let slots: Vec<&Loads> = series.slots.iter().filter(|loads| loads.max_ns > 0).collect();
    if slots.len() < MIN_SLOTS {
        return false;
    }
    let static_scatter = series.loads_of(|it| it.in_loop_ns).scatter(ranks) / slots.len() as f64;
    let scatter = slots.iter().map(|loads| loads.scatter(ranks)).sum::<f64>() - static_scatter;
    let lagged = slots
        .windows(2)
        .map(|pair| pair[1].lagged as f64 - pair[1].mean_ns(ranks) * pair[0].sum_ns as f64);
    let lagged = lagged.sum::<f64>() - static_scatter * (1.0 - 1.0 / slots.len() as f64);

    let place = |loads: &Loads| series.totals.partition_point(|it| it.rank < loads.heaviest);
    let paces: Vec<_> =
        slots.windows(2).map(|it| (ranks + place(it[1]) - place(it[0])) % ranks).collect();
    let steady = paces.windows(2).filter(|pair| pair[0] == pair[1] && pair[0] != 0).count();
    (scatter > 0.0 && lagged >= PERSISTENCE * scatter)
        || (slots.len() >= 2 * MIN_SLOTS
            && steady as f64 >= REGULAR_SHARE * (paces.len() - 1) as f64)
}
