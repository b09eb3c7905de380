//! Ranks take turns where they could work at once.

use rankle_replay::Scenario;

use super::{COMMON_LOSS_SHARE, Case, wait_in_words, worst_ranks};
use crate::figures::{Finding, WaitKind};
use crate::units::{count, seconds};
use crate::whatif::Fix;

pub(super) const ID: &str = "serialisation";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let (figures, path) = (case.figures, case.figures.critical_path.as_ref()?);
    let heaviest_s = case.mean_useful_s() + case.losses.all_s();
    let cost_s = path.useful_s - heaviest_s;
    // Time without a core lengthens calls, and is no computation on the path.
    if cost_s < COMMON_LOSS_SHARE * case.scale_s(cost_s) {
        return None;
    }
    // A chain of messages is what a program can change, and a collective only shows its end.
    let mut causes: Vec<_> =
        figures.waits.causes.iter().filter(|it| !it.is_file_io).take(3).collect();
    let longest_s = causes.first()?.time_s;
    causes.retain(|cause| cause.time_s >= longest_s / 4.0);
    causes.sort_by_key(|cause| cause.kind == WaitKind::Collective);
    let of_what = if figures.iterations.count.is_some() {
        "each iteration's heaviest rank"
    } else {
        "the heaviest rank"
    };
    let mut evidence = vec![format!(
        "The critical path holds {} of computation and changes rank {} times, while {of_what} needs only {}.",
        seconds(path.useful_s),
        count(path.hops),
        seconds(heaviest_s)
    )];
    evidence.extend(causes.iter().copied().map(wait_in_words));
    let caused_s = figures.waits.caused_s.iter().map(|time_s| time_s.unwrap_or(0.0));
    Some(Finding {
        headline: format!("Ranks take turns instead of working at once, which {}.", case.costs(cost_s)),
        cost_s,
        ranks: worst_ranks((0..).zip(caused_s), 0.0),
        place: causes[0].waits_in.place.clone(),
        evidence,
        advice: "A faster network will not help. Send what the next rank needs before doing the rest, cut the work into pieces that flow as a pipeline, or drop the synchronisation between phases that load different ranks.".into(),
        ..Finding::default()
    })
}

/// The ranks wait for no message, and meet in only one collective.
pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Scenario {
        skips_senders: true,
        skips_receivers: true,
        skips_meetings: true,
        ..Scenario::default()
    }
    .into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::ms;

    use super::super::testing::*;

    #[test]
    fn a_token_that_passes_down_the_ranks_is_no_imbalance() {
        let found = findings(pair(|rank, r| match rank {
            0 => r.compute(ms(10)).at(1).send(1, 1).at(3).allreduce(8),
            _ => r.at(2).recv(0, 1).compute(ms(10)).at(3).allreduce(8),
        }));
        assert_eq!(ids(&found), [super::ID, "late-sender"]);
        assert_cost(&found[0], 1.0);
        assert_gain(&found[0], 1.0);
        assert_eq!(found[0].place.source.as_deref(), Some("built.c:2"));
    }
}
