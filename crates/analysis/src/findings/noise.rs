//! In each iteration another rank is late, and nothing foretells which.

use super::{COMMON_LOSS_SHARE, Case};
use crate::figures::Finding;
use crate::place;
use crate::units::percent;

pub(super) const ID: &str = "noise";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let iterations = &case.figures.iterations;
    iterations.lasting_s.filter(|_| iterations.heaviest_rank.len() > 1)?;
    let cost_s = case
        .notable_beyond_cores(case.imbalance_s() - case.lasting_imbalance_s(), COMMON_LOSS_SHARE)?;
    let changes = iterations.heaviest_rank.windows(2).filter(|pair| pair[0] != pair[1]).count();
    let changes = percent(changes as f64 / (iterations.heaviest_rank.len() - 1) as f64);
    let mut evidence =
        vec![format!("The heaviest rank changes in {changes} of the iterations, with no pattern.")];
    let site = Case::most_uneven(&case.figures.imbalance.call_sites);
    evidence.extend(site.map(|site| {
        format!("It varies most in the computation before {}.", place::code_in_words(&site.code))
    }));
    Some(Finding {
        headline: format!("Computation times vary at random, and waiting for the slowest rank costs {}.", case.cost_in_words(cost_s)),
        cost_s,
        place: site.map(|site| site.code.place.clone()).unwrap_or_default(),
        evidence,
        advice: "No decomposition helps. Bind ranks to cores and keep other programs off them, or let the ranks meet less often, so that the delays even out.".into(),
        ..Finding::default()
    })
}

#[cfg(test)]
mod tests {
    use super::super::testing::*;

    #[test]
    fn random_delays_are_not_taken_for_uneven_work() {
        let found = findings(jittery());
        assert_eq!((ids(&found), found[0].ranks.len()), (vec![super::ID], 0));
    }

    #[test]
    fn a_busy_machine_is_a_warning_and_no_finding() {
        assert_eq!(
            findings(jittery().each_rank(|_, r| r.waits_for_core(rankle_trace::ms(250)))),
            []
        );
    }

    fn jittery() -> rankle_trace::TraceBuilder {
        let mut state = 1u64;
        steps(16, |_, _| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            10_000 + (state >> 33) % 5000
        })
    }
}
