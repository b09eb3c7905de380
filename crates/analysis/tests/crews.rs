//! An analysis gives the same figures, to the last bit, however many share it.

use rankle_analysis::{Depth, Exchange, WindowChoice, among_threads, analyse, analyse_among};
use rankle_trace::{RankBuilder, Routine, Trace, TraceBuilder, us};

fn jitter(rank: u32, step: u64) -> u64 {
    let mixed = (step << 16 | u64::from(rank)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb) >> 50
}

fn assert_same_for_crews(trace: &Trace, window: WindowChoice, sizes: &[usize]) {
    let alone = analyse(trace, window, |_| {}).unwrap();
    assert!(alone.waits.late_sender_s > Some(0.0) && alone.findings[0].gain_s.is_some());
    for &size in sizes {
        let member =
            |exchange: &dyn Exchange| analyse_among(exchange, trace, (window, Depth::All), |_| {});
        let together = among_threads(size, member, |other| drop(member(other))).unwrap();
        assert_eq!(together.waits, alone.waits, "{size}");
        assert!(together == alone, "{size}");
    }
}

/// Many waits, which pass from rank to rank, and many of which end at the same time.
fn ring(ranks: u32, steps: u64) -> TraceBuilder {
    let step = move |rank: u32, at: u64, r: RankBuilder| {
        let work_ns = us(20) * (1 + u64::from(rank == 1)) + jitter(rank, at) / 1000 * 1000;
        let r = r.region("solve", |r| r.run(&Routine::at("main:1 solve:2"), work_ns));
        let r = r
            .at(1)
            .send((rank + 1) % ranks, at % 900)
            .at(2)
            .recv((rank + ranks - 1) % ranks, at % 900);
        let r = if (rank, at % 500) == (2, 0) {
            r.at(4).write_file(us(70), 100).kernel("k", us(9))
        } else {
            r
        };
        if at % 4 == 3 { r.at(3).allreduce(8) } else { r }
    };
    let run = TraceBuilder::new(ranks).latency(us(2));
    run.each_rank(|rank, r| (0..steps).fold(r.sampled(1000), |r, at| step(rank, at, r)))
}

#[test]
fn few_ranks_over_many_rounds() {
    let trace = ring(5, 12_000).build();
    assert_same_for_crews(&trace, WindowChoice::Mpi, &[2, 3, 7]);
    assert_same_for_crews(&trace, "0.1:0.3".parse().unwrap(), &[4]);
}

#[test]
fn many_ranks_on_a_grid() {
    assert_same_for_crews(&ring(300, 200).grid(&[15, 20]).build(), WindowChoice::Mpi, &[3, 16]);
}
