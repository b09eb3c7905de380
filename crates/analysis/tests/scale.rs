//! Large built runs, predicted from small ones.

use rankle_analysis::diff::NamedRun;
use rankle_analysis::scale::{BadSeries, Mode, scale};
use rankle_analysis::{WindowChoice, analyse};
use rankle_trace::{TraceBuilder, us};

fn named(run: TraceBuilder) -> NamedRun {
    let figures = analyse(&run.build(), WindowChoice::Mpi, |_| {}).unwrap();
    NamedRun { name: format!("run-{}", figures.ranks), figures, failure: None }
}

/// A fixed problem, of which rank 0 does 2% alone.
fn serial_part(ranks: u32) -> NamedRun {
    let work_ns = |rank| us(98_000) / u64::from(ranks) + if rank == 0 { us(2000) } else { 0 };
    named(
        TraceBuilder::new(ranks)
            .each_rank(|rank, r| r.repeat(10, |r| r.compute(work_ns(rank)).allreduce(8))),
    )
}

/// The same work on each rank, and a sum that takes a millisecond a round.
fn slow_sum(ranks: u32) -> NamedRun {
    let run = TraceBuilder::new(ranks).latency(us(1000) * u64::from(ranks.ilog2()));
    named(run.each_rank(|_, r| r.repeat(10, |r| r.compute(us(10_000)).allreduce(8))))
}

#[test]
fn a_planted_law_is_carried_on_and_its_factor_named() {
    for (run, mode, factor) in [
        (serial_part as fn(_) -> _, Mode::Strong, "load_balance"),
        (slow_sum, Mode::Weak, "transfer"),
    ] {
        let (scaling, real) =
            (scale(&[2, 4, 8, 16].map(run), &[256], None).unwrap(), run(256).figures);
        let at = &scaling.predictions[0];
        assert_eq!((scaling.mode, at.limiting_factor, scaling.warnings.len()), (mode, factor, 0));
        assert!(
            (at.parallel_efficiency - real.efficiency.parallel.unwrap()).abs() < 1e-6,
            "{at:?}"
        );
        assert!((at.runtime_s / real.window.duration_s - 1.0).abs() < 1e-5, "{at:?}");
    }
}

#[test]
fn the_interval_holds_the_truth_although_the_runs_scatter() {
    let (real, mut state) = (serial_part(64).figures.efficiency.parallel.unwrap(), 1_u64);
    let clean = [1, 2, 4, 8].map(serial_part);
    let holds = |_: &u32| {
        let mut runs = clean.clone();
        for run in &mut runs[1..] {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let noise = 1.0 + 0.01 * ((state >> 40) as f64 / f64::from(1 << 24) - 0.5);
            run.figures.efficiency.load_balance =
                run.figures.efficiency.load_balance.map(|it| it * noise);
        }
        let [low, high] =
            scale(&runs, &[64], None).unwrap().predictions[0].parallel_efficiency_interval;
        assert!(high - low < 0.3, "{low} to {high}");
        (low..=high).contains(&real)
    };
    assert!((0..200).filter(holds).count() >= 190);
}

#[test]
fn too_few_runs_are_refused_and_unlike_ones_are_named() {
    assert_eq!(scale(&[2, 2, 4].map(slow_sum), &[64], None), Err(BadSeries::TooFew(2)));
    let ring = TraceBuilder::new(4).each_rank(|rank, r| {
        r.repeat(10, |r| r.compute(us(9000)).send((rank + 1) % 4, 8).recv((rank + 3) % 4, 8))
    });
    let warnings = scale(&[slow_sum(2), named(ring), slow_sum(8)], &[64], None).unwrap().warnings;
    assert_eq!(
        warnings,
        ["run-4 and run-8 look like different programs: they call other MPI functions."]
    );
}
