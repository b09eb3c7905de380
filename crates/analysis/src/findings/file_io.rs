//! Reading and writing files holds the run up.

use rankle_replay::Scenario;
use rankle_trace::CallKind;

use super::{Case, NOTABLE_SHARE, wait_in_words, worst_ranks};
use crate::figures::Finding;
use crate::units::{bytes, count, ranks_in_words, seconds};
use crate::whatif::Fix;
use crate::{place, to_s};

pub(crate) const ID: &str = "file-io";

pub(super) fn find(case: &Case) -> Option<Finding> {
    let (figures, path) = (case.figures, case.figures.critical_path.as_ref()?);
    let is_mpi_io = |call: &str| CallKind::of(call) == CallKind::Io;
    let mpi_io = path.call_sites.iter().filter(|site| is_mpi_io(&site.code.call));
    let on_path_s = path.file_io_s + mpi_io.map(|site| site.call_s).sum::<f64>();
    let by_rank_s: Vec<_> = case.ranks.iter().map(|rank| to_s(rank.all_io_in_span_ns)).collect();
    let mean_s = case.per_rank(by_rank_s.iter().sum());
    let cost_s = case.notable(on_path_s.max(mean_s), NOTABLE_SHARE)?;

    let mpi_sites = figures.mpi.call_sites.iter().filter(|site| is_mpi_io(&site.call));
    let sites = mpi_sites.chain(&figures.file_io.call_sites);
    let site = sites.max_by(|a, b| a.totals.time_s.total_cmp(&b.totals.time_s))?;
    let (mpi, other) = (&figures.io, &figures.file_io.total);
    let sum = |a: Option<u64>, b: Option<u64>| Some(bytes(a?.saturating_add(b?)));
    let data =
        sum(mpi.read_bytes, other.read_bytes).zip(sum(mpi.written_bytes, other.written_bytes));
    let data = data
        .map_or("use files".into(), |(read, written)| format!("read {read} and write {written},"));
    let calls = count(mpi.count.saturating_add(other.count));
    let mut evidence = vec![
        format!("Over the whole run, the ranks {data} in {calls} calls."),
        format!(
            "The most goes to {}{}, with {} in all.",
            site.call,
            place::in_words(&site.place),
            seconds(site.totals.time_s)
        ),
    ];
    evidence.extend(figures.waits.causes.iter().find(|cause| cause.is_file_io).map(wait_in_words));
    let mut ranks = worst_ranks((0..).zip(by_rank_s), 0.0);
    let is_by_few = 2 * ranks.len() <= figures.ranks as usize;
    ranks.retain(|_| is_by_few);
    let (whose, advice) = match is_by_few {
        true => (
            format!(" on {}", ranks_in_words(&ranks)),
            "The others wait meanwhile. Let all ranks write their own part, write in the background, or write less often.",
        ),
        false => (
            String::new(),
            "Write less often or in larger pieces, sync less, or write in the background. Rankle's checkpoints store only what has changed.",
        ),
    };
    Some(Finding {
        headline: format!("File I/O{whose} takes {}.", case.cost_in_words(cost_s)),
        cost_s,
        ranks,
        place: site.place.clone(),
        evidence,
        advice: advice.into(),
        ..Finding::default()
    })
}

pub(super) fn fix(_: &Case, _: &Finding) -> Fix {
    Scenario { frees_io: true, ..Scenario::default() }.into()
}

#[cfg(test)]
mod tests {
    use rankle_trace::ms;

    use super::super::testing::*;

    #[test]
    fn a_rank_that_writes_is_not_taken_for_a_heavy_one() {
        let found = findings(pair(|rank, r| {
            let r = r.compute(ms(10));
            if rank == 0 { r.at(5).write_file(ms(5), 1024) } else { r }.at(6).allreduce(8)
        }));
        assert_eq!((ids(&found), &found[0].ranks[..]), (vec![super::ID], &[0][..]));
        assert_cost(&found[0], 0.5);
        assert_gain(&found[0], 0.5);
        assert_eq!(
            found[0].evidence[2],
            "Ranks wait 500 ms in all in MPI_Allreduce at built.c:6, for rank 0 in write at built.c:5."
        );
    }
}
