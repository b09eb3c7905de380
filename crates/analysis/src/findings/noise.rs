//! Now this rank is late and now that, and nothing foretells which.

use super::unevenness::{episodes_in_words, holding_most};
use super::{COMMON_LOSS_SHARE, Case};
use crate::figures::Finding;
use crate::pattern::Episodes;
use crate::place;
use crate::profile::Series;
use crate::units::percent;
use crate::whatif::{Edit, Fix, Share};

pub(crate) const ID: &str = "noise";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let heaviest = &case.figures.iterations.heaviest_rank;
    case.figures.iterations.course.pattern?;
    let cost_s = case.notable_beyond_cores(case.losses.noise_s, COMMON_LOSS_SHARE)?;
    let episodes =
        Episodes::of(case.whole).filter(|it| it.period().is_none() && it.lost_s >= cost_s / 2.0);
    let changes = heaviest.windows(2).filter(|pair| pair[0] != pair[1]).count() as f64;
    let unsampled_s = case.figures.scaled.as_ref().and_then(|it| it.unsampled_s);
    let is_rare = unsampled_s >= Some(cost_s / 2.0);
    let mut evidence = vec![match &episodes {
        _ if is_rare => "The delays are so rare that the kept iterations do not show them.".into(),
        Some(episodes) => format!("Most of it lies {}.", episodes_in_words(case, episodes)),
        None => format!(
            "The heaviest rank changes in {} of the iterations, with no pattern.",
            percent(changes / (heaviest.len() - 1) as f64)
        ),
    }];
    let site = holding_most(case, false, cost_s, Series::lost_in_loop_s);
    evidence.extend(site.map(|it| {
        format!("It varies most in the computation before {}.", place::code_in_words(it))
    }));
    let accidents = episodes.filter(Episodes::are_accidents);
    let (what, advice) = match accidents {
        _ if is_rare => (
            "Now and then a rank is delayed",
            "Record a part of the run in full, with --window, to see whether the delays have a pattern.",
        ),
        Some(_) => (
            "A rank stalls once or twice",
            "See on the timeline what it does then. In the first iteration that is often the set-up, and else often the system.",
        ),
        None => (
            "Computation times vary at random",
            "No decomposition helps. Bind ranks to cores and keep other programs off them, or let the ranks meet less often, so that the delays even out.",
        ),
    };
    let mut ranks: Vec<_> =
        accidents.iter().flat_map(|it| &it.slots).filter_map(|&slot| heaviest[slot]).collect();
    ranks.dedup();
    Some(Finding {
        headline: format!("{what}, and waiting for that costs {}.", case.cost_in_words(cost_s)),
        cost_s,
        ranks,
        place: site.map(|site| site.place.clone()).unwrap_or_default(),
        evidence,
        advice: advice.into(),
        ..Finding::default()
    })
}

pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Edit::Balance(Share::Noise).into()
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

    #[test]
    fn one_stall_is_no_static_imbalance() {
        let found =
            findings(steps(2, |rank, step| if (rank, step) == (1, 20) { 600_000 } else { 10_000 }));
        assert_eq!((ids(&found), &found[0].ranks[..]), (vec![super::ID], &[1][..]));
        assert_eq!(found[0].evidence[0], "Most of it lies at iteration 20.");
        assert_gain(&found[0], 0.295);
    }

    fn jittery() -> rankle_trace::TraceBuilder {
        let mut state = 1u64;
        steps(16, |_, _| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            10_000 + (state >> 33) % 5000
        })
    }
}
