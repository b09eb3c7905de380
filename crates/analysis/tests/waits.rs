//! Wait states, their causes and the critical path, in built traces.

use rankle_analysis::analyse;
use rankle_analysis::figures::{Figures, WaitKind};
use rankle_trace::format::calls::RawAction;
use rankle_trace::{ActionKind, RankBuilder, TraceBuilder, ms, us};

use ActionKind::{Collective, Complete, PostReceive, Receive, Send};

fn figures(run: TraceBuilder) -> Figures {
    analyse(&run.build(), Default::default(), |_| {}).unwrap()
}

fn action(kind: ActionKind, peer: i32, request: u64) -> RawAction {
    RawAction { comm: RankBuilder::WORLD, peer, tag: 0, request, ..RawAction::new(kind) }
}

fn to_us(time_s: Option<f64>) -> u64 {
    (time_s.unwrap() * 1e6).round() as u64
}

fn all_ms(times_s: &[Option<f64>]) -> Vec<u64> {
    times_s.iter().map(|time_s| to_us(*time_s) / 1000).collect()
}

/// Late sender, late receiver and collective.
fn kinds_ms(figures: &Figures) -> Vec<u64> {
    let waits = &figures.waits;
    all_ms(&[waits.late_sender_s, waits.late_receiver_s, waits.collective_s])
}

#[test]
fn a_late_sender_is_charged_with_the_line_of_its_work_and_not_with_the_latency() {
    let all = figures(
        TraceBuilder::new(2)
            .latency(ms(1))
            .rank(0, |r| r.compute(ms(10)).at(4).call("MPI_Irecv", 0, []).at(5).send(1, 8))
            .rank(1, |r| r.compute(ms(3)).at(9).recv(0, 8)),
    );
    assert_eq!((kinds_ms(&all), all_ms(&all.waits.caused_s)), (vec![7, 0, 0], vec![7, 0]));
    let cause = &all.waits.causes[0];
    let places = [&cause.waits_in, &cause.caused_by].map(|code| code.place.source.clone().unwrap());
    assert_eq!(
        (cause.kind, places),
        (WaitKind::LateSender, ["built.c:9".into(), "built.c:4".into()])
    );
    let path = all.critical_path.unwrap();
    assert_eq!(
        (path.length_s, path.useful_s, path.mpi_s, path.rank_s),
        (0.011, 0.01, 0.001, vec![0.01, 0.001])
    );
}

#[test]
fn a_wait_for_several_counts_once_and_goes_to_the_last() {
    let all = figures(
        TraceBuilder::new(4)
            .rank(0, |r| {
                let starts =
                    [action(PostReceive, 1, 1), action(PostReceive, 2, 2), action(Send, 3, 3)];
                let ends = [action(Receive, 1, 1), action(Receive, 2, 2), action(Complete, -1, 3)];
                r.call("MPI_Startall", 0, starts).compute(ms(1)).call("MPI_Waitall", ms(12), ends)
            })
            .rank(1, |r| r.compute(ms(9)).send(0, 8))
            .rank(2, |r| r.compute(ms(4)).send(0, 8))
            .rank(3, |r| r.compute(ms(12)).recv(0, 8)),
    );
    assert_eq!((kinds_ms(&all), all_ms(&all.waits.caused_s)), (vec![8, 3, 0], vec![0, 8, 0, 3]));
}

#[test]
fn a_buffered_send_does_not_wait_for_its_receiver() {
    let run = |send_ms| {
        let sender = |r: RankBuilder| r.call("MPI_Send", ms(send_ms), [action(Send, 1, 0)]);
        kinds_ms(&figures(
            TraceBuilder::new(2).rank(0, sender).rank(1, |r| r.compute(ms(5)).recv(0, 8)),
        ))
    };
    assert_eq!([run(1), run(6)], [[0, 0, 0], [0, 5, 0]]);
}

#[test]
fn a_send_that_stalls_until_its_receiver_is_back_in_mpi_waits_for_it() {
    let run = |send_ms| {
        let run = TraceBuilder::new(2)
            .rank(0, |r| r.compute(ms(5)).call("MPI_Send", ms(send_ms), [action(Send, 1, 0)]));
        kinds_ms(&figures(run.rank(1, |r| {
            let away = r.call("MPI_Irecv", 0, [action(PostReceive, 0, 1)]).compute(ms(20));
            away.call("MPI_Wait", ms(send_ms - 15), [action(Receive, 0, 1)])
        })))
    };
    assert_eq!([run(16), run(40)], [[0, 15, 0], [0, 0, 0]]);
}

#[test]
fn polling_for_a_late_message_is_waiting() {
    let all = figures(TraceBuilder::new(2).rank(1, |r| r.compute(ms(8)).send(0, 8)).rank(0, |r| {
        let posted = r.call("MPI_Irecv", 0, [action(PostReceive, 1, 1)]);
        posted.poll(9000, ms(8), ms(8)).call("MPI_Test", 0, [action(Receive, 1, 1)])
    }));
    assert_eq!(kinds_ms(&all), [8, 0, 0]);
}

#[test]
fn rooted_collectives_wait_only_for_those_they_need() {
    let run = |name, times_ms: [(u64, u64); 3]| {
        let run = TraceBuilder::new(3).each_rank(|rank, r| {
            let (work_ms, call_ms) = times_ms[rank as usize];
            r.compute(ms(work_ms)).call(name, ms(call_ms), [action(Collective, 0, 0)])
        });
        let waits = figures(run).waits;
        (all_ms(&waits.waited_s), all_ms(&waits.caused_s))
    };
    assert_eq!(run("MPI_Bcast", [(5, 0), (1, 5), (20, 0)]), (vec![0, 4, 0], vec![4, 0, 0]));
    assert_eq!(run("MPI_Reduce", [(5, 15), (1, 0), (20, 0)]), (vec![15, 0, 0], vec![0, 0, 15]));
}

#[test]
fn a_non_blocking_collective_waits_where_it_is_completed() {
    let all = figures(TraceBuilder::new(2).each_rank(|rank, r| {
        let started = r.compute(ms(10 * u64::from(rank))).call(
            "MPI_Iallreduce",
            0,
            [action(Collective, -1, 1)],
        );
        started.compute(ms(3)).call(
            "MPI_Wait",
            ms(7 - 7 * u64::from(rank)),
            [action(Complete, -1, 1)],
        )
    }));
    assert_eq!((kinds_ms(&all), &*all.waits.causes[0].waits_in.call), (vec![0, 0, 7], "MPI_Wait"));
}

#[test]
fn a_neighbourhood_collective_waits_only_for_neighbours() {
    let run = TraceBuilder::new(6).grid(&[6]).each_rank(|rank, r| {
        let (work_ms, call_ms) = if rank == 2 { (9, 1) } else { (1, 9) };
        r.compute(ms(work_ms)).call(
            "MPI_Neighbor_alltoall",
            ms(call_ms),
            [action(Collective, -1, 0)],
        )
    });
    assert_eq!(all_ms(&figures(run).waits.waited_s), [0, 8, 0, 8, 0, 0]);
}

#[test]
fn waits_that_spread_along_a_chain_are_charged_to_the_rank_that_began_them() {
    let all = figures(TraceBuilder::new(6).each_rank(|rank, r| {
        let neighbours = || [rank.wrapping_sub(1), rank + 1].into_iter().filter(|&it| it < 6);
        r.repeat(3000, |r| {
            let r = neighbours()
                .fold(r.compute(us(if rank == 1 { 150 } else { 100 })), |r, to| r.send(to, 8));
            neighbours().fold(r, |r, from| r.recv(from, 8))
        })
    }));
    let waited_us: u64 = all.waits.waited_s.iter().copied().map(to_us).sum();
    assert_eq!(waited_us, to_us(Some(all.mpi.calls["MPI_Recv"].time_s)));
    assert!(
        waited_us > 700_000 && to_us(all.waits.caused_s[1]) == waited_us,
        "{:?}",
        all.waits.caused_s
    );
    assert!(all.waits.causes[0].passed_on_s > 0.4);
    assert_eq!(all.critical_path.unwrap().rank_s[1], 0.45);
}

/// Without latency all MPI time is waiting, and the critical path is all computation.
#[test]
fn random_programs_account_for_all_their_time() {
    for seed in 0..20u64 {
        let mut state = seed;
        let mut random = |below: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % below
        };
        let ranks = 2 + random(6);
        let mut run = TraceBuilder::new(ranks as u32);
        for _ in 0..6000 {
            let (from, work_ns) = (random(ranks) as u32, us(1 + random(500)));
            let to = ((u64::from(from) + 1 + random(ranks - 1)) % ranks) as u32;
            run = match random(40) {
                0 => run.each_rank(|rank, r| r.compute(work_ns + u64::from(rank)).allreduce(8)),
                _ => {
                    run.rank(from, |r| r.compute(work_ns).send(to, 8)).rank(to, |r| r.recv(from, 8))
                }
            };
        }
        let all = figures(run);
        assert_eq!(all.waits.waited_s, all.load.mpi_s, "seed {seed}");
        let sum_us = |times_s: &[Option<f64>]| to_us(times_s.iter().copied().sum());
        assert!(sum_us(&all.waits.caused_s).abs_diff(sum_us(&all.waits.waited_s)) <= 1);
        let path = all.critical_path.unwrap();
        assert_eq!([path.length_s, path.useful_s], [all.window.duration_s; 2], "seed {seed}");
    }
}

#[test]
fn a_path_with_very_many_hops_is_sampled_fairly() {
    let all = figures(
        TraceBuilder::new(2)
            .rank(0, |r| r.repeat(100_000, |r| r.compute(us(3)).send(1, 8).recv(1, 8)))
            .rank(1, |r| r.repeat(100_000, |r| r.recv(0, 8).compute(us(1)).send(0, 8))),
    );
    let path = all.critical_path.unwrap();
    assert!(
        path.is_sampled && path.hops >= 199_999 && all.charts.timeline.unwrap().path.len() < 51_000
    );
    assert_eq!([path.length_s, path.useful_s], [0.4; 2]);
    assert!((path.rank_s[0] - 0.3).abs() < 0.005, "{:?}", path.rank_s);
}
