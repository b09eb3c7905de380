//! Ranks take longer over the same work, because of where they run.

use std::collections::BTreeMap;

use super::losses::excess_s;
use super::{Case, NOTABLE_SHARE, worst_ranks};
use crate::figures::Finding;
use crate::units::{percent, ranks_in_words};
use crate::whatif::{Edit, Fix};
use crate::{to_s, trust};

pub(super) const ID: &str = "slow-node";

/// A part of the program with less of the computation than this is too small to judge by.
const SIGNIFICANT_SHARE: f64 = 0.05;
/// Shared cores are blamed if no more than this part of the imbalance is left without them.
const UNEXPLAINED_SHARE: f64 = 0.25;

pub(super) fn find(case: &Case) -> Option<Finding> {
    let useful_s = case.useful_s();
    let heavy = worst_ranks((0..).zip(useful_s.clone()), case.mean_useful_s());
    case.notable(case.static_imbalance_s(), NOTABLE_SHARE)?;
    let finding =
        shared_cores(case, &useful_s, &heavy).or_else(|| slow_hosts(case, &useful_s, &heavy))?;
    Some(Finding { cost_s: case.static_imbalance_s(), ranks: heavy, ..finding })
}

/// The mean of the heavy ranks' values, and of the others'.
fn means(values: impl IntoIterator<Item = (u32, f64)>, heavy: &[u32]) -> [f64; 2] {
    let mut sorted = heavy.to_vec();
    sorted.sort_unstable();
    let mut sums = [(0.0, 0.0); 2];
    for (rank, value) in values {
        let (sum, count) = &mut sums[usize::from(sorted.binary_search(&rank).is_err())];
        (*sum, *count) = (*sum + value, *count + 1.0);
    }
    sums.map(|(sum, count)| sum / count)
}

/// The kernel has counted the heavy ranks' excess as time without a core.
fn shared_cores(case: &Case, useful_s: &[f64], heavy: &[u32]) -> Option<Finding> {
    let shares = case.trace.recorded().map(|(_, process)| trust::core_wait_share(process));
    let shares: Vec<f64> = shares.collect::<Option<_>>()?;
    let on_core_s: Vec<_> =
        useful_s.iter().zip(&shares).map(|(time_s, it)| time_s * (1.0 - it)).collect();
    let unevenness = |loads_s: &[f64]| excess_s(loads_s) / loads_s.iter().sum::<f64>();
    let is_explained = unevenness(&on_core_s) <= UNEXPLAINED_SHARE * unevenness(useful_s);
    let [heavy_share, other_share] = means((0..).zip(shares), heavy).map(percent);
    let (whose, costs) = (ranks_in_words(heavy), case.costs(case.static_imbalance_s()));
    let evidence = format!(
        "The kernel counts {heavy_share} of the time there as waiting for a core, and {other_share} elsewhere. Without that the loads are nearly even."
    );
    let advice = "The work is not at fault. Look for other programs or extra threads on those cores, ask for whole nodes, and bind each rank to a core of its own.";
    (is_explained && !case.is_oversubscribed()).then(|| Finding {
        headline: format!("Something else takes the core of {whose}, which {costs}."),
        evidence: vec![evidence],
        advice: advice.into(),
        ..Finding::default()
    })
}

/// The heavy ranks are all the ranks of a few hosts, every part of the program is slower there by
/// the same factor, and they send no more data than the others.
fn slow_hosts(case: &Case, useful_s: &[f64], heavy: &[u32]) -> Option<Finding> {
    let mut hosts: BTreeMap<&str, [usize; 2]> = BTreeMap::new();
    case.trace.recorded().for_each(|(_, it)| hosts.entry(&it.host).or_default()[0] += 1);
    for &rank in heavy {
        hosts.get_mut(case.trace.processes()[rank as usize].as_ref()?.host.as_str())?[1] += 1;
    }
    let slow: Vec<_> = hosts.iter().filter(|(_, [_, heavy])| *heavy > 0).collect();
    let is_whole = slow.iter().all(|(_, [all, heavy])| all == heavy);
    if !is_whole || slow.len() > (hosts.len() / 4).max(1) {
        return None;
    }

    let excess = |[heavy, others]: [f64; 2]| heavy / others - 1.0;
    let slower = excess(means((0..).zip(useful_s.iter().copied()), heavy));
    let all_s: f64 = useful_s.iter().sum();
    let parts = case.parts.iter().filter_map(|part| {
        let loads_s = part.series.totals.iter().map(|total| (total.rank.0, to_s(total.load_ns())));
        let is_significant =
            loads_s.clone().map(|it| it.1).sum::<f64>() >= SIGNIFICANT_SHARE * all_s;
        Some(excess(means(loads_s, heavy))).filter(|excess| is_significant && !excess.is_nan())
    });
    let parts: Vec<_> = parts.collect();
    let is_uniform = parts.iter().all(|excess| (slower / 2.0..=slower * 2.0).contains(excess));
    let sent = case.ranks.iter().map(|rank| rank.sent_bytes as f64);
    let sends_more = excess(means((0..).zip(sent), heavy)) >= slower / 2.0;
    // One rank with one part of the program could as well have more work.
    let has_witnesses =
        slow.iter().all(|(_, [all, _])| *all > 1) || (parts.len() > 1 && hosts.len() > 2);
    if !is_uniform || sends_more || !has_witnesses {
        return None;
    }

    let names: Vec<_> = slow.iter().take(4).map(|(host, _)| **host).collect();
    let names = names.join(", ") + if slow.len() > 4 { " and others" } else { "" };
    let mut evidence =
        vec![format!("All ranks there are heavy ({}), and none elsewhere.", ranks_in_words(heavy))];
    evidence.extend(
        (parts.len() > 1)
            .then(|| "Every large part of the program is slower there by a like factor.".into()),
    );
    evidence.push("They send no more data than the others.".into());
    Some(Finding {
        headline: format!(
            "{} {names} {} slow: ranks there take {} longer to compute, which costs {}.",
            if slow.len() == 1 { "Host" } else { "Hosts" },
            if slow.len() == 1 { "seems" } else { "seem" },
            percent(slower),
            case.cost_in_words(case.static_imbalance_s())
        ),
        evidence,
        advice: "Run again with the hosts in another order. If the slowness stays with the host, leave it out and tell its administrators; if it stays with the ranks, their work is uneven.".into(),
        ..Finding::default()
    })
}

/// The slow ranks get as fast as the others.
pub(super) fn fix(case: &Case, finding: &Finding) -> Fix {
    let useful_s = case.useful_s();
    let [slow_s, others_s] = means((0..).zip(useful_s.iter().copied()), &finding.ranks);
    let mut factors = vec![1.0; useful_s.len()];
    finding.ranks.iter().for_each(|&rank| factors[rank as usize] = others_s / slow_s);
    Edit::Scale(factors).into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::{TraceBuilder, ms, us};

    use super::super::testing::*;

    /// Three hosts of two ranks, with two phases in each step.
    fn cluster(work_us: impl Fn(u32) -> [u64; 2]) -> TraceBuilder {
        TraceBuilder::new(6).each_rank(|rank, r| {
            let [first, second] = work_us(rank).map(us);
            r.on_host(["a", "b", "c"][rank as usize / 2], |ns| ns).repeat(50, |r| {
                r.compute(first).at(1).allreduce(8).compute(second).at(2).allreduce(8)
            })
        })
    }

    #[test]
    fn a_host_that_is_slower_at_everything_is_blamed_and_the_work_is_not() {
        let found =
            findings(cluster(|rank| if rank / 2 == 1 { [3000, 1500] } else { [2000, 1000] }));
        assert_eq!((ids(&found), &found[0].ranks[..]), (vec![super::ID], &[2, 3][..]));
        assert!(found[0].headline.starts_with("Host b seems slow: ranks there take 50.0% longer"));
        assert_gain(&found[0], 0.075);
    }

    #[test]
    fn more_work_in_one_phase_or_across_hosts_is_no_slow_node() {
        let one_phase = cluster(|rank| if rank / 2 == 1 { [3500, 1000] } else { [2000, 1000] });
        let across =
            cluster(|rank| if rank == 1 || rank == 2 { [3000, 1500] } else { [2000, 1000] });
        for run in [one_phase, across] {
            assert_eq!(ids(&findings(run)), ["load-imbalance"]);
        }
    }

    #[test]
    fn cores_that_are_shared_alike_do_not_excuse_uneven_work() {
        let run = steps(2, |rank, _| [10_000, 20_000][rank as usize]);
        assert_eq!(
            ids(&findings(run.each_rank(|_, r| r.waits_for_core(ms(1400))))),
            ["load-imbalance"]
        );
    }

    #[test]
    fn a_rank_that_waits_for_its_core_is_not_overloaded() {
        let run = steps(2, |rank, _| [10_000, 20_000][rank as usize]);
        let found =
            findings(run.each_rank(|rank, r| r.waits_for_core(ms([2, 990][rank as usize]))));
        assert_eq!((ids(&found), &found[0].ranks[..]), (vec![super::ID], &[1][..]));
    }
}
