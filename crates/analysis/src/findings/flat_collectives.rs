//! Collectives take longer than they would under `rankle boost`.

use rankle_replay::{Saving, Savings, Scenario};

use super::{Case, NOTABLE_SHARE, data_transfer};
use crate::figures::{CallSite, Finding};
use crate::units::{percent, seconds};
use crate::whatif::Fix;
use crate::{place, tally};

pub(super) const ID: &str = "flat-collectives";

/// What boosting saves at a call site, over all ranks.
struct Saved<'a> {
    site: &'a CallSite,
    own_s: f64,
    saved_s: f64,
    saving: Saving,
}

pub(super) fn find(case: &Case) -> Option<Finding> {
    let knows_hosts = case.trace.recorded().all(|(_, process)| !process.host.is_empty());
    let transfer_s = case.transfer_s().filter(|_| knows_hosts)?;
    case.notable(transfer_s, NOTABLE_SHARE)?;
    let sites = saved_by_site(case)?;
    let most = sites.iter().max_by(|a, b| a.saved_s.total_cmp(&b.saved_s))?;
    // The sites' times are those of the whole run, so only their proportions fit any window.
    let moving = case.figures.mpi.call_sites.iter().filter(|it| tally::moves_data(&it.call));
    let all_s: f64 = moving.map(|site| data_transfer::own_s(case, site).max(0.0)).sum();
    let cost_s = transfer_s * sites.iter().map(|it| it.saved_s).sum::<f64>() / all_s;
    let cost_s = match most.saving.is_between_hosts {
        true => case.notable(cost_s, NOTABLE_SHARE)?,
        false => case.notable_beyond_cores(cost_s, NOTABLE_SHARE)?,
    };
    let how = match most.saving.is_between_hosts {
        true => "crossing each slow link as seldom as possible",
        false => "working in shared memory",
    };
    let file = if case.trace.topology_file().is_some() { " --topology FILE" } else { "" };
    Some(Finding {
        headline: format!(
            "Collectives take about {} longer than they would under `rankle boost`.",
            case.cost_in_words(cost_s)
        ),
        cost_s,
        place: most.site.place.clone(),
        evidence: vec![format!(
            "{}{} takes {} a rank beyond all waiting. By the model, {how} saves {} of that.",
            most.site.call,
            place::in_words(&most.site.place),
            seconds(case.per_rank(most.own_s)),
            percent(most.saved_s / most.own_s),
        )],
        advice: format!(
            "Start the job as `rankle boost{file} -- COMMAND`. The program needs no change."
        ),
        ..Finding::default()
    })
}

/// Takes all of a site's calls for ones of its mean size, on the last communicator that it used.
fn saved_by_site<'a>(case: &Case<'a>) -> Option<Vec<Saved<'a>>> {
    let mut savings = Savings::of(case.trace)?;
    let mut sites: Vec<Saved> = Vec::new();
    for (site, sums) in case.trace.sites().iter().zip(case.sites) {
        let mean_bytes = sums.bytes / sums.count.max(1);
        let Some(saving) = sums.comm().and_then(|it| savings.at(site, it, mean_bytes)) else {
            continue;
        };
        // Several sites can share a line, and then share its time.
        let (mut lines, place) = (case.figures.mpi.call_sites.iter(), place::of(site));
        let Some(line) = lines.find(|it| it.call == site.call && it.place == place) else {
            continue;
        };
        let own_s = data_transfer::own_s(case, line);
        if own_s > 0.0 {
            let saved_s = own_s
                * saving.share_of(own_s * 1e9 / line.totals.count as f64)
                * (crate::to_s(sums.time_ns) / line.totals.time_s);
            match sites.iter_mut().find(|it| std::ptr::eq(it.site, line)) {
                Some(known) => known.saved_s += saved_s,
                None => sites.push(Saved { site: line, own_s, saved_s, saving }),
            }
        }
    }
    Some(sites)
}

pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Scenario { boosts: true, ..Scenario::default() }.into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::{TraceBuilder, ms, us};

    use super::super::testing::*;
    use crate::figures::Finding;

    /// Eight ranks sum a mebibyte 20 times, in 50 ms each.
    fn sums(work_ms: u64, host_of: impl Fn(u32) -> u32) -> TraceBuilder {
        TraceBuilder::new(8).latency(ms(50)).each_rank(|rank, r| {
            let r = r.on_host(&format!("n{}", host_of(rank)), |ns| ns).at(7);
            r.repeat(20, |r| r.compute(ms(work_ms)).allreduce(1 << 20))
        })
    }

    fn found(run: TraceBuilder) -> Option<Finding> {
        findings(run).into_iter().find(|it| it.id == super::ID)
    }

    #[test]
    fn ranks_that_were_dealt_in_turn_are_told_to_boost() {
        let finding = found(sums(50, |rank| rank % 2)).unwrap();
        assert_eq!(finding.place.source.as_deref(), Some("built.c:7"));
        assert!(finding.advice.contains("rankle boost -- "), "{finding:#?}");
        // A flat sum sends the data four times between the hosts, where once is enough.
        assert!((0.7..0.8).contains(&finding.cost_s), "{finding:#?}");
        assert_gain(&finding, finding.cost_s);
    }

    #[test]
    fn a_small_saving_is_not_reported() {
        assert_eq!(found(sums(2000, |rank| rank % 2)), None);
    }

    #[test]
    fn time_that_shared_memory_cannot_explain_is_not_promised() {
        let on_one_host = |latency_ns| {
            TraceBuilder::new(2).latency(latency_ns).each_rank(|_, r| {
                r.on_host("n0", |ns| ns).repeat(20_000, |r| r.compute(us(1)).allreduce(8))
            })
        };
        assert!(found(on_one_host(us(1))).is_some());
        assert_eq!(found(on_one_host(us(500))), None);
    }
}
