//! Threads are idle while the main thread computes alone.

use super::{Case, NOTABLE_SHARE};
use crate::figures::Finding;
use crate::place;
use crate::units::{percent, seconds};
use crate::whatif::{Edit, Fix};

pub(super) const ID: &str = "openmp-serial";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let (openmp, efficiency) = (case.figures.openmp.as_ref()?, &case.figures.efficiency);
    let cost_s =
        case.notable(case.mean_useful_s() * (1.0 - efficiency.openmp_serial?), NOTABLE_SHARE)?;
    let alone_s = case.per_rank(openmp.serial_s.iter().flatten().sum());
    let mut evidence = vec![format!(
        "The mean rank computes for {} outside parallel regions, which is {} of its computation, while it has up to {} threads.",
        seconds(alone_s),
        percent(alone_s / case.mean_useful_s()),
        openmp.threads
    )];
    let longest = openmp.longest_serial.as_ref();
    evidence.extend(
        longest.map(|code| format!("The most of it leads up to {}.", place::code_in_words(code))),
    );
    Some(Finding {
        headline: format!(
            "Threads are idle outside parallel regions, which costs {}.",
            case.cost_in_words(cost_s)
        ),
        cost_s,
        place: longest.map(|code| code.place.clone()).unwrap_or_default(),
        evidence,
        advice: "Make that code parallel too, or run more ranks with fewer threads each.".into(),
        ..Finding::default()
    })
}

pub(super) fn fix(case: &Case, _: &Finding) -> Fix {
    let teams = case.figures.openmp.iter().flat_map(|openmp| &openmp.thread_s);
    Edit::ShareSerial(teams.map(|team| team.len().max(1) as f64).collect()).into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::ms;

    use super::super::testing::*;

    #[test]
    fn the_cost_is_what_all_threads_together_would_save() {
        let found = findings(pair(|_, r| {
            r.compute(ms(8)).at(3).parallel(ms(2), &[ms(2); 4]).at(4).allreduce(8)
        }));
        assert_eq!(
            (ids(&found), found[0].place.source.as_deref()),
            (vec![super::ID], Some("built.c:3"))
        );
        assert_cost(&found[0], 0.6);
        assert_gain(&found[0], 0.6);
    }
}
