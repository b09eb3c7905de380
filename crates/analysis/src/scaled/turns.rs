//! When a rank's iterations begin. Within a summed stretch they are taken to be equally long.

use std::ops::Range;

use rankle_trace::{Detail, Rank, SiteKind};

use crate::codes::Role;
use crate::loops::{MainLoop, Rule};
use crate::steps::{Step, Subject};

/// At this time, so many iterations have passed.
#[derive(Clone, Copy)]
struct Knot {
    time_ns: u64,
    turns: f64,
    detail: Detail,
}

fn is_visit(rule: &Rule, step: &Step) -> bool {
    match (rule, step.meaning.role) {
        (Rule::Anchor(anchor), _) => step.meaning.code == anchor.code,
        (Rule::Marks, role) => role == Role::Mark(SiteKind::IterationBegin),
        (Rule::Region(code), role) => {
            role == Role::Mark(SiteKind::RegionBegin) && step.meaning.code == *code
        }
    }
}

/// Visits the knots in order, each with the one before.
fn follow(subject: Subject, rank: Rank, rule: &Rule, mut visitor: impl FnMut(Knot, Knot)) {
    let (skip, stride) = if let Rule::Anchor(it) = rule { (it.skip, it.stride) } else { (0, 1) };
    let (mut visits, mut first, mut last): (u64, _, Option<Knot>) = (0, None, None);
    let mut add = |time_ns: u64, visits: u64, detail| {
        let turns = (visits as f64 - skip as f64) / stride as f64;
        let knot =
            Knot { time_ns: last.map_or(time_ns, |it| it.time_ns.max(time_ns)), turns, detail };
        visitor(last.replace(knot).unwrap_or(knot), knot);
        (*first.get_or_insert(knot), knot)
    };
    // Several calls of one stretch can be visits.
    let (mut stretch, mut ends): (Option<(Range<u64>, Detail)>, _) = (None, None);
    subject.walk(rank, |step| {
        let Step { call, .. } = *step;
        if let Some((time, detail)) = stretch.take_if(|it| it.1 != call.detail) {
            ends = Some(add(time.end, visits, detail));
        }
        if call.count > 0 && is_visit(rule, step) {
            if stretch.is_none() {
                ends = Some(add(call.time().start, visits, call.detail));
            }
            stretch = call.detail.stretch().map(|time| (time, call.detail));
            visits = visits.saturating_add(call.count);
        }
    });
    let ends = stretch.map(|(time, detail)| add(time.end, visits, detail)).or(ends);
    // The last iteration is as long as the mean one.
    if let Some((first, last)) = ends {
        let turn_ns = (last.time_ns - first.time_ns) as f64 / (last.turns - first.turns).max(1.0);
        let end_ns = last
            .time_ns
            .saturating_add(turn_ns as u64)
            .min(subject.spans.work(subject.trace, rank).end);
        add(end_ns, visits, Detail::Unpaired);
    }
}

/// When these iterations begin, which ascend.
pub(crate) fn starts_ns(
    subject: Subject,
    (rank, rule): (Rank, &Rule),
    iterations: &[u64],
) -> Vec<u64> {
    let (mut starts_ns, mut end_ns) = (Vec::with_capacity(iterations.len()), 0);
    follow(subject, rank, rule, |from, to| {
        while let Some(&next) = iterations.get(starts_ns.len()).filter(|&&it| it as f64 <= to.turns)
        {
            // A summed stretch ends before the visit that follows it.
            if next as f64 == to.turns && to.detail.stretch().is_some() {
                break;
            }
            let share = ((next as f64 - from.turns) / (to.turns - from.turns)).clamp(0.0, 1.0);
            let share = if share.is_nan() { 1.0 } else { share };
            starts_ns.push(from.time_ns + ((to.time_ns - from.time_ns) as f64 * share) as u64);
        }
        end_ns = to.time_ns;
    });
    starts_ns.resize(iterations.len(), end_ns);
    starts_ns
}

/// The iterations that lie wholly within a span.
pub(crate) fn within(
    subject: Subject,
    (rank, rule): (Rank, &Rule),
    span: &Range<u64>,
) -> Range<u64> {
    let mut ends = [0.0; 2];
    follow(subject, rank, rule, |from, to| {
        for (turns, time_ns) in ends.iter_mut().zip([span.start, span.end]) {
            if time_ns >= from.time_ns {
                let share =
                    (time_ns - from.time_ns) as f64 / (to.time_ns - from.time_ns).max(1) as f64;
                *turns = from.turns + (to.turns - from.turns) * share.min(1.0);
            }
        }
    });
    ends[0].ceil() as u64..ends[1] as u64
}

/// The iterations shown that begin with a call of some detail, on the lowest rank with a rule.
pub(crate) fn kept(
    subject: Subject,
    main_loop: &MainLoop,
    is_wanted: fn(Detail) -> bool,
) -> Vec<Range<u64>> {
    let mut kept: Vec<Range<u64>> = Vec::new();
    let Some((rank, rule)) = main_loop.reference() else { return kept };
    follow(subject, rank, rule, |_, Knot { turns, detail, .. }| {
        let iteration = turns as u64;
        if is_wanted(detail) && turns == iteration as f64 && main_loop.shown.contains(&iteration) {
            match kept.last_mut() {
                Some(last) if last.end >= iteration => last.end = iteration + 1,
                _ => kept.push(iteration..iteration + 1),
            }
        }
    });
    kept
}

/// Whether its kept visits mostly follow each other without sums between them.
pub(crate) fn are_kept_whole(subject: Subject, main_loop: &MainLoop) -> bool {
    let Some((rank, rule)) = main_loop.reference() else { return false };
    let (mut kept, mut whole, mut has_summed, mut was_visited) = (0, 0, false, false);
    subject.walk(rank, |step| {
        has_summed |= step.call.detail.stretch().is_some();
        if step.call.detail.is_whole() && is_visit(rule, step) {
            (kept, whole) = (kept + 1, whole + u64::from(was_visited && !has_summed));
            (has_summed, was_visited) = (false, true);
        }
    });
    3 * whole >= 2 * kept
}
