//! Messages are copied through host memory on their way between GPUs.

use super::{Case, NOTABLE_SHARE};
use crate::figures::Finding;
use crate::place;
use crate::units::{count, seconds};
use crate::whatif::Fix;

pub(super) const ID: &str = "gpu-staging";

/// Fewer exchanges on each rank are the reading of input or the writing of a result.
const MIN_COUNT: u64 = 3;

pub(super) fn find(case: &Case) -> Option<Finding> {
    let gpu = case.figures.gpu.as_ref()?;
    let cost_s = case.notable(case.per_gpu_rank(&case.gpu.staging_s)?, NOTABLE_SHARE)?;
    let is_repeated = |count| count >= MIN_COUNT * case.gpu_ranks() as u64;
    let mut staged = Vec::from_iter(
        gpu.exchanges
            .iter()
            .filter(|it| !it.device_memory && it.copy_s > 0.0 && is_repeated(it.count)),
    );
    staged.sort_by(|a, b| b.copy_s.total_cmp(&a.copy_s));
    let worst = staged.first()?;
    let evidence = staged.iter().take(3).map(|it| {
        format!(
            "The {} exchanges of {} take {} to pack, {} to copy, {} in MPI and {} to unpack.",
            count(it.count),
            place::code_in_words(&it.code),
            seconds(it.pack_s),
            seconds(it.copy_s),
            seconds(it.network_s),
            seconds(it.unpack_s)
        )
    });
    Some(Finding {
        headline: format!(
            "Messages are copied between GPU and host, which costs {}, most for {}.",
            case.cost_in_words(cost_s),
            place::code_in_words(&worst.code)
        ),
        cost_s,
        place: worst.code.place.clone(),
        evidence: evidence.collect(),
        advice: "Give a GPU-aware MPI the device buffers, or copy and send in overlapping chunks. `rankle bench halo` shows which is faster on your machine.".into(),
        ..Finding::default()
    })
}

pub(super) fn fix(case: &Case, _: &Finding) -> Fix {
    case.shortened(&case.gpu.staging_s)
}

#[cfg(test)]
mod tests {
    use rankle_trace::{RankBuilder, ms};

    use super::super::testing::*;

    fn exchange(rank: u32, r: RankBuilder) -> RankBuilder {
        r.at(5).send(1 - rank, 4096).at(6).recv(1 - rank, 4096)
    }

    #[test]
    fn the_cost_is_the_copies_around_the_calls() {
        let found = findings(pair(|rank, r| {
            let r = r.kernel("step", ms(8)).copy("Memcpy DtoH (Device -> Pinned)", ms(1), 4096);
            exchange(rank, r).copy("Memcpy HtoD (Pinned -> Device)", ms(1), 4096)
        }));
        assert_eq!(
            (ids(&found), found[0].place.source.as_deref()),
            (vec![super::ID], Some("built.c:5"))
        );
        assert_cost(&found[0], 0.2);
        assert_gain(&found[0], 0.2);
    }

    #[test]
    fn copies_behind_a_kernel_cost_nothing() {
        let found = findings(pair(|rank, r| {
            let r = r.launch("GPU 0 stream 8", "interior", 0..ms(10), None);
            let r = exchange(rank, r.copy("Memcpy DtoH (Device -> Pinned)", ms(2), 4096));
            r.copy("Memcpy HtoD (Pinned -> Device)", ms(2), 4096).compute(ms(6))
        }));
        assert_eq!(found, []);
    }
}
