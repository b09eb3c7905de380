//! MPI takes long even when nobody is late.

use rankle_replay::Scenario;

use super::{COMMON_LOSS_SHARE, Case, small_messages};
use crate::figures::{CallSite, Finding};
use crate::place;
use crate::units::{bytes, count, seconds};
use crate::whatif::Fix;

pub(super) const ID: &str = "data-transfer";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let cost_s = case.notable_beyond_cores(case.transfer_s()?, COMMON_LOSS_SHARE)?;
    let (site, evidence) = busiest_site(case).filter(|_| small_messages::find(case).is_none())?;
    Some(Finding {
        headline: format!("MPI takes {} beyond all waiting for late ranks.", case.cost_in_words(cost_s)),
        cost_s,
        place: site.place.clone(),
        evidence: vec![evidence],
        advice: "Move less data or call less often, overlap the transfers with computation, or place ranks that talk most on one node.".into(),
        ..Finding::default()
    })
}

/// A call site's time that is not waiting, over all ranks.
pub(super) fn own_s(case: &Case, site: &CallSite) -> f64 {
    let causes = case.figures.waits.causes.iter();
    let here = causes.filter(|it| it.waits_in.call == site.call && it.waits_in.place == site.place);
    site.totals.time_s - here.map(|cause| cause.time_s).sum::<f64>()
}

/// The call site with the most time that is not waiting, and a sentence on it.
pub(super) fn busiest_site<'a>(case: &Case<'a>) -> Option<(&'a CallSite, String)> {
    let own_s = |site: &CallSite| own_s(case, site);
    let sites =
        case.figures.mpi.call_sites.iter().filter(|site| crate::tally::moves_data(&site.call));
    let site = sites.max_by(|a, b| own_s(a).total_cmp(&own_s(b)))?;
    let data = match site.totals.bytes {
        None | Some(0) => String::new(),
        Some(size_bytes) => format!(" with {}", bytes(size_bytes)),
    };
    if case.is_narrowed {
        return Some((
            site,
            format!(
                "Over the whole run, much goes to {}{}.",
                site.call,
                place::in_words(&site.place)
            ),
        ));
    }
    let sentence = format!(
        "The most goes to {}{}: {} a rank, in {} calls{data} over all ranks.",
        site.call,
        place::in_words(&site.place),
        seconds(case.per_rank(own_s(site))),
        count(site.totals.count),
    );
    Some((site, sentence))
}

pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Scenario { frees_transfers: true, ..Scenario::default() }.into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::ms;

    use super::super::testing::*;

    #[test]
    fn a_slow_collective_is_told_from_the_wait_before_it() {
        let found = findings(steps(2, |rank, _| [10_000, 20_000][rank as usize]).latency(ms(8)));
        assert_eq!(ids(&found), [super::ID, "load-imbalance"]);
        assert_cost(&found[0], 0.8);
        assert_gain(&found[0], 0.8);
    }
}
