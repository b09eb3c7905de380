//! Copies between GPU and host use pageable memory, which the driver copies once more.

use rankle_trace::Direction;

use super::{Case, NOTABLE_SHARE};
use crate::figures::{Finding, GpuCopies};
use crate::units::{bandwidth, bytes, counted, seconds};
use crate::whatif::Fix;

pub(super) const ID: &str = "gpu-pageable";

/// The part of a copy's time that pinning is taken to save.
const SAVED_SHARE: f64 = 0.5;

fn in_words(copies: &GpuCopies) -> String {
    let (from, to) =
        if copies.direction == Direction::ToHost { ("the GPU", "") } else { ("", "the GPU") };
    let memory = if copies.pinned == Some(true) { "pinned memory" } else { "pageable memory" };
    let [from, to] = [from, to].map(|side| if side.is_empty() { memory } else { side });
    let size = copies.bytes.filter(|_| copies.time_s > 0.0).map_or(String::new(), |size| {
        format!(" for {}, at {}", bytes(size), bandwidth(size as f64 / copies.time_s))
    });
    let count = counted(copies.count, "transfer");
    format!("From {from} to {to}: {} in {count}{size}.", seconds(copies.time_s))
}

pub(super) fn find(case: &Case) -> Option<Finding> {
    let gpu = case.figures.gpu.as_ref()?;
    let cost_s = case.notable(case.per_gpu_rank(&case.gpu.pageable_s)?, NOTABLE_SHARE)?;
    let mut evidence =
        Vec::from_iter(gpu.copies.iter().filter(|it| it.pinned.is_some()).map(in_words));
    evidence.push("A gain assumes that pinned copies take half as long.".into());
    Some(Finding {
        headline: format!("Copies between the GPU and pageable memory take {}.", case.cost_in_words(cost_s)),
        cost_s,
        evidence,
        advice: "Allocate the host buffers with cudaMallocHost, or register them once with cudaHostRegister; in PyTorch, use pin_memory. Such copies can also overlap with kernels.".into(),
        ..Finding::default()
    })
}

pub(super) fn fix(case: &Case, _: &Finding) -> Fix {
    case.shortened(&Vec::from_iter(case.gpu.pageable_s.iter().map(|time_s| SAVED_SHARE * time_s)))
}

#[cfg(test)]
mod tests {
    use rankle_trace::ms;

    use super::super::testing::*;

    fn uploads(name: &'static str) -> Vec<crate::figures::Finding> {
        findings(pair(|_, r| r.copy(name, ms(2), 10_000_000).kernel("step", ms(8)).allreduce(8)))
    }

    #[test]
    fn only_pageable_copies_count() {
        let found = uploads("Memcpy HtoD (Pageable -> Device)");
        assert_eq!(ids(&found), [super::ID]);
        assert_cost(&found[0], 0.2);
        assert_gain(&found[0], 0.1);
        assert_eq!(
            found[0].evidence[0],
            "From pageable memory to the GPU: 400 ms in 200 transfers for 1.86 GiB, at 5.00 GB/s."
        );
        assert_eq!(uploads("Memcpy HtoD (Pinned -> Device)"), []);
    }
}
