//! Even the busiest GPU has nothing to do for much of the run.

use super::Case;
use crate::figures::{Finding, GpuUse};
use crate::summary::short;
use crate::units::seconds;
use crate::whatif::Fix;

pub(super) const ID: &str = "gpu-idle";

/// Starting CUDA and launching kernels leave every GPU idle for a while.
const IDLE_SHARE: f64 = 0.25;

pub(super) fn find(case: &Case) -> Option<Finding> {
    // Work that is missing would pass for idle time.
    let gpu = case
        .figures
        .gpu
        .as_ref()
        .filter(|it| case.figures.complete && it.dropped_records.unwrap_or(0) == 0)?;
    let busiest = gpu.devices.iter().min_by(|a, b| a.idle_s.total_cmp(&b.idle_s))?;
    let cost_s = case.notable_beyond_cores(busiest.idle_s, IDLE_SHARE)?;
    let (in_mpi_s, in_files_s) = (busiest.idle_in_mpi_s, busiest.idle_in_file_io_s);
    let on_host_s = (cost_s - in_mpi_s - in_files_s).max(0.0);
    let mut evidence = Vec::from_iter((!case.figures.mpi.calls.is_empty()).then(|| {
        format!(
            "Meanwhile its rank {} is in MPI for {}, uses files for {}, and runs other host code for {}.",
            busiest.rank,
            seconds(in_mpi_s),
            seconds(in_files_s),
            seconds(on_host_s)
        )
    }));
    evidence.extend(case.gpu.longest_idle.iter().map(|(code, time_s)| {
        format!(
            "The most idle time, {} over all GPUs, leads up to \"{}\".",
            seconds(*time_s),
            short(&code.call)
        )
    }));
    let advice = match () {
        _ if in_mpi_s > on_host_s.max(in_files_s) => {
            "Launch the kernels that need no messages before the exchange, on a stream of their own, so that they run during it."
        }
        _ if in_files_s > on_host_s => {
            "Copy the data to pinned memory, launch the next kernels, and only then use the files."
        }
        _ => {
            "Launch kernels before the host's own work and wait for them later, move that work to the GPU, or join short kernels in a CUDA graph."
        }
    };
    // Each process numbers the cards that it sees, so only those of other hosts are surely others.
    let host = |it: &GpuUse| case.trace.processes()[it.rank as usize].as_ref().map(|it| &it.host);
    let is_beside = |it: &GpuUse| it.rank != busiest.rank && host(it) == host(busiest);
    let may_share = gpu.devices.iter().any(|it| is_beside(it) && it.device == busiest.device);
    evidence.extend(may_share.then(|| {
        "If ranks share that card, it works for the others meanwhile, and a fix wins less.".into()
    }));
    let what = match gpu.devices.len() {
        _ if may_share => "Even the busiest rank gives its GPU no work",
        1 => "The GPU is idle",
        _ => "Even the busiest GPU is idle",
    };
    Some(Finding {
        headline: format!("{what} for {}.", case.cost_in_words(cost_s)),
        cost_s,
        evidence,
        advice: advice.into(),
        ..Finding::default()
    })
}

/// Host and GPU work at the same time, which hides the shorter of the two.
pub(super) fn fix(case: &Case, _: &Finding) -> Fix {
    let mut hidden_s = vec![0.0_f64; case.ranks.len()];
    for it in case.figures.gpu.iter().flat_map(|gpu| &gpu.devices) {
        let rank_s = &mut hidden_s[it.rank as usize];
        *rank_s = rank_s.max(it.idle_s.min(it.kernel_s));
    }
    case.shortened(&hidden_s)
}

#[cfg(test)]
mod tests {
    use rankle_trace::{TraceBuilder, ms};

    use super::super::testing::*;

    fn taking_turns() -> TraceBuilder {
        pair(|_, r| r.compute(ms(7)).kernel("step", ms(3)).allreduce(8))
    }

    #[test]
    fn overlapping_wins_the_shorter_of_host_and_gpu() {
        let found = findings(taking_turns());
        assert_eq!(ids(&found), [super::ID]);
        assert_cost(&found[0], 0.7);
        assert_gain(&found[0], 0.3);
        assert_eq!(
            found[0].evidence[1],
            "The most idle time, 1.40 s over all GPUs, leads up to \"step\"."
        );
        assert!(found[0].evidence[2].starts_with("If ranks share that card"));
        let apart = findings(taking_turns().rank(1, |r| r.on_host("other", |ns| ns)));
        assert!(apart[0].headline.starts_with("Even the busiest GPU is idle"));
    }

    #[test]
    fn lost_records_are_not_taken_for_idle_time() {
        assert_eq!(findings(taking_turns().rank(1, |r| r.drops_gpu_records(1))), []);
    }
}
