//! The imbalance that evens out within a group of iterations, from those that all ranks have kept.

use rankle_trace::{Detail, Rank};

use super::turns;
use super::weights::{Weights, stretch};
use crate::figures::{Iterations, Pattern};
use crate::loops::MainLoop;
use crate::pattern::course_of_loop;
use crate::profile::{Series, series_of_loads};
use crate::steps::Subject;
use crate::to_s;
use crate::workers::map_in_parallel;

const MAX_ITERATIONS: usize = 512;
/// Fewer tell nothing.
const MIN_ITERATIONS: usize = 8;

/// By iteration, or `None` where some of its calls are summed.
fn loads_ns(subject: Subject, starts_ns: &[u64], rank: Rank) -> Vec<Option<u64>> {
    let (mut loads_ns, mut next) = (vec![Some(0); starts_ns.len() / 2], 0);
    subject.walk(rank, |step| {
        let time = step.burst_time();
        next += starts_ns[2 * next..].chunks(2).take_while(|it| it[1] <= time.start).count();
        let touched = starts_ns[2 * next..].chunks(2).take_while(|it| it[0] < time.end);
        for (load_ns, _) in loads_ns[next..].iter_mut().zip(touched) {
            *load_ns = load_ns
                .filter(|_| step.call.detail.stretch().is_none())
                .map(|it| it + step.burst_ns);
        }
    });
    loads_ns
}

/// Raises the time lost to what the kept iterations show. `whole` is the loop's, by groups.
pub(crate) fn refine_course(
    subject: Subject,
    main_loop: &MainLoop,
    (whole, weights): (&Series, &Weights),
    iterations: &mut Iterations,
) -> Option<()> {
    let sampled = turns::kept(subject, main_loop, |detail| detail == Detail::Sampled);
    let ends = Vec::from_iter(
        sampled.into_iter().flatten().take(MAX_ITERATIONS).flat_map(|it| [it, it + 1]),
    );
    let ranks = subject.ranks();
    let loads_ns = subject.crew.joined(map_in_parallel(
        &ranks[subject.crew.share(ranks.len())],
        usize::MAX,
        |&rank| {
            let starts_ns =
                turns::starts_ns(subject, (rank, main_loop.rules[rank.index()].as_ref()?), &ends);
            Some(loads_ns(subject, &starts_ns, rank))
        },
    ));
    let loads_ns: Vec<_> = loads_ns.into_iter().collect::<Option<_>>()?;
    let common = Vec::from_iter(
        (0..ends.len() / 2).filter(|&at| loads_ns.iter().all(|it| it[at].is_some())),
    );
    (common.len() >= MIN_ITERATIONS).then_some(())?;
    let rows = ranks
        .iter()
        .zip(&loads_ns)
        .map(|(&rank, all)| (rank, common.iter().filter_map(|&at| all[at])));
    let (series, drift) = series_of_loads(common.len(), rows);

    let load_ns = |series: &Series| series.loads_of(|total| total.in_loop_ns).sum_ns as f64;
    let by_count = iterations.count? as f64 / common.len() as f64;
    let factor = by_count * stretch(load_ns(whole) / (by_count * load_ns(&series)).max(1.0));
    let (fine, lasting_s) = course_of_loop(&series, &drift);
    let (coarse_s, lost_s) = (iterations.course.lost_s?, fine.lost_s? * factor);
    let rare_s = to_s(weights.outside_sample().lost_ns(ranks.len()));
    iterations.course.lost_s = Some(coarse_s.max(lost_s + rare_s));
    // What the groups show is exact, so the sample speaks only of what they hide.
    if rare_s > lost_s.max(2.0 * coarse_s) {
        iterations.course.pattern = Some(Pattern::Noise);
    } else if lost_s > 2.0 * coarse_s {
        iterations.course.pattern =
            fine.pattern.map(|it| if it == Pattern::Static { Pattern::Noise } else { it });
        if fine.pattern == Some(Pattern::Moving) {
            iterations.lasting_s = lasting_s.map(|it| it * factor);
        }
    }
    Some(())
}
