//! Parallel regions last longer than any of their threads works.

use super::{COMMON_LOSS_SHARE, Case};
use crate::figures::{Finding, ParallelRegion};
use crate::place;
use crate::units::{count, seconds};
use crate::whatif::{Edit, Fix};

pub(super) const ID: &str = "openmp-overhead";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let regions = &case.figures.openmp.as_ref()?.regions;
    let lost_s = |region: &ParallelRegion| region.time_s - region.max_work_s;
    let cost_s =
        case.notable(case.per_rank(regions.iter().map(lost_s).sum()), COMMON_LOSS_SHARE)?;
    let worst = regions.iter().max_by(|a, b| lost_s(a).total_cmp(&lost_s(b)))?;
    Some(Finding {
        headline: format!("Starting and synchronising threads costs {}.", case.cost_in_words(cost_s)),
        cost_s,
        place: worst.place.clone(),
        evidence: vec![format!(
            "The parallel region{} runs {} times for {} each, of which even its busiest thread works only {}.",
            place::in_words(&worst.place),
            count(worst.count),
            seconds(worst.time_s / worst.count as f64),
            seconds(worst.max_work_s / worst.count as f64)
        )],
        advice: "Check that each thread has a core of its own, since launchers often bind a rank to one. Then merge short regions, and drop needless barriers and locks.".into(),
        ..Finding::default()
    })
}

pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Edit::FreeThreads.into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::us;

    use super::super::testing::*;

    #[test]
    fn time_in_which_no_thread_works_is_overhead() {
        let found = findings(pair(|_, r| r.parallel(us(100), &[us(40); 2]).allreduce(8)));
        assert_eq!(ids(&found), [super::ID]);
        assert_cost(&found[0], 0.006);
        assert_gain(&found[0], 0.006);
    }
}
