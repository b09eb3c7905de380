//! Within parallel regions, threads wait for the slowest.

use super::{Case, NOTABLE_SHARE};
use crate::figures::{Finding, ParallelRegion};
use crate::place;
use crate::units::percent;
use crate::whatif::{Edit, Fix};

pub(crate) const ID: &str = "openmp-imbalance";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let regions = &case.figures.openmp.as_ref()?.regions;
    let lost_s = |region: &ParallelRegion| region.max_work_s - region.mean_work_s;
    let cost_s = case.notable(case.per_rank(regions.iter().map(lost_s).sum()), NOTABLE_SHARE)?;
    let worst = regions.iter().max_by(|a, b| lost_s(a).total_cmp(&lost_s(b)))?;
    Some(Finding {
        headline: format!("The threads' work is uneven, which costs {}.", case.cost_in_words(cost_s)),
        cost_s,
        place: worst.place.clone(),
        evidence: vec![format!(
            "In the parallel region{}, the slowest thread works {} more than the mean. Thread {} works most in all.",
            place::in_words(&worst.place),
            percent(lost_s(worst) / worst.mean_work_s),
            worst.heaviest_thread
        )],
        advice: "Try schedule(dynamic) or schedule(guided) on its loops, collapse short ones, and bind the threads with OMP_PROC_BIND=close.".into(),
        ..Finding::default()
    })
}

pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Edit::EvenThreads.into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::ms;

    use super::super::testing::*;

    #[test]
    fn the_uneven_region_and_its_heavy_thread_are_named() {
        let found = findings(pair(|_, r| {
            r.at(2)
                .parallel(ms(20), &[ms(20); 2])
                .at(3)
                .parallel(ms(10), &[ms(2), ms(10)])
                .allreduce(8)
        }));
        assert_eq!(
            (ids(&found), found[0].place.source.as_deref()),
            (vec![super::ID], Some("built.c:3"))
        );
        assert_cost(&found[0], 0.4);
        assert_gain(&found[0], 0.4);
        assert!(found[0].evidence[0].contains("Thread 1"));
    }
}
