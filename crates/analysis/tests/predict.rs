//! Predictions for built traces, whose answers can be worked out by hand.

use rankle_analysis::figures::Prediction;
use rankle_analysis::{OverlapPattern, Question, WindowChoice, analyse, predict};
use rankle_topology::{Level, Machine, Progress};
use rankle_trace::folder::RunFolder;
use rankle_trace::format::calls::{ANY_PEER, RawAction};
use rankle_trace::{ActionKind, RankBuilder, Trace, TraceBuilder, ms, us};

const MB: u64 = 1_000_000;

/// A link on which a megabyte takes 10 ms, after 1 ms.
fn link(change: impl FnOnce(&mut Level)) -> Question {
    let mut level = Level { latency_ns: 1e6, bytes_per_s: 1e8, ..Level::ideal("network") };
    change(&mut level);
    Question { machine: Some(Machine::new("link", vec![level])), ..Question::default() }
}

fn eager(level: &mut Level) {
    level.rendezvous_bytes = u64::MAX;
}

fn answer(trace: &Trace, question: &Question) -> Prediction {
    predict(trace, question, None, &|_, _| {}).unwrap()
}

#[track_caller]
fn assert_ms(trace: &Trace, question: &Question, expected_ms: f64) {
    let prediction = answer(trace, question);
    assert!((prediction.predicted_s * 1e3 - expected_ms).abs() < 1e-3, "{prediction:#?}");
}

fn action(kind: ActionKind, peer: u32, bytes: u64, request: u64) -> RawAction {
    RawAction { kind, comm: RankBuilder::WORLD, peer: peer as i32, tag: 0, bytes, request }
}

/// Posts, sends, computes and waits. Its calls take no time, so both ranks must do alike.
fn exchange(r: RankBuilder, other: u32, between_ns: u64) -> RankBuilder {
    let ends =
        [action(ActionKind::Receive, other, MB, 1), action(ActionKind::Complete, other, 0, 2)];
    r.at(1)
        .call("MPI_Irecv", 0, [action(ActionKind::PostReceive, other, 0, 1)])
        .at(2)
        .call("MPI_Isend", 0, [action(ActionKind::Send, other, MB, 2)])
        .compute(between_ns)
        .at(3)
        .call("MPI_Waitall", 0, ends)
}

fn ping_pong(size_bytes: u64) -> Trace {
    TraceBuilder::new(2)
        .rank(0, |r| r.repeat(10, |r| r.compute(ms(5)).send(1, size_bytes).recv(1, size_bytes)))
        .rank(1, |r| r.repeat(10, |r| r.recv(0, size_bytes).send(0, size_bytes)))
        .latency(us(30))
        .build()
}

/// Rounds of work, messages between random pairs, and allreduces.
fn random_run(seed: u64, latency_ns: u64) -> Trace {
    let mut state = seed;
    let mut random = |below: u64| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) % below
    };
    let ranks = 2 + random(6);
    let run = (0..200).fold(TraceBuilder::new(ranks as u32).latency(latency_ns), |run, _| {
        let (from, work_ns, size_bytes) = (random(ranks), us(10 + random(900)), random(9000));
        let (from, to) = (from as u32, ((from + 1 + random(ranks - 1)) % ranks) as u32);
        match random(8) {
            0 => run.each_rank(|_, r| r.compute(us(5)).allreduce(8)),
            _ => (run.rank(from, |r| r.compute(work_ns).send(to, size_bytes)))
                .rank(to, |r| r.compute(us(5)).recv(from, size_bytes)),
        }
    });
    run.build()
}

#[test]
fn both_engines_give_what_the_builder_gives_for_another_latency() {
    for seed in 0..40 {
        let (run, on_ideal) = (random_run(seed, us(70)), random_run(seed, 0));
        let [measured_ms, ideal_ms] =
            [&run, &on_ideal].map(|it| answer(it, &Question::default()).measured_s * 1e3);
        assert_ms(&run, &Question::default(), measured_ms);
        let ideal = Question { machine: Machine::preset("ideal"), ..Question::default() };
        assert_ms(&run, &ideal, ideal_ms);
        assert_ms(&run, &Question { latency_ns: Some(0.0), ..ideal }, ideal_ms);
        let transfer = analyse(&run, WindowChoice::Mpi, |_| {}).unwrap().efficiency.transfer;
        assert!((transfer.unwrap() - ideal_ms / measured_ms).abs() < 1e-9);
    }
}

#[test]
fn a_message_costs_what_its_protocol_says() {
    assert_ms(&ping_pong(MB), &link(eager), 50.0 + 20.0 * 11.0);
    assert_ms(&ping_pong(MB), &link(|_| {}), 50.0 + 20.0 * 13.0);
    assert_ms(&ping_pong(0), &link(|it| it.overhead_ns = 1e5), 50.0 + 20.0 * 1.2);
    let shaped = link(|it| (it.head_bytes, it.burst_bytes) = (MB / 2, MB / 10));
    let one_way_ms = shaped.machine.as_ref().unwrap().levels[0].message_ns(MB) / 1e6;
    assert_eq!(one_way_ms, 4.0 + 4.0 + 3.0);
    assert_ms(&ping_pong(MB), &shaped, 50.0 + 20.0 * one_way_ms);
}

#[test]
fn transfers_queue_for_links_and_buses() {
    let fan_in = (1..5)
        .fold(TraceBuilder::new(5), |run, rank| {
            run.rank(rank, |r| r.compute(ms(1)).send(0, MB)).rank(0, |r| r.recv(rank, MB))
        })
        .build();
    assert_ms(&fan_in, &link(eager), 42.0);
    assert_ms(&fan_in, &link(|it| (it.rendezvous_bytes, it.links) = (u64::MAX, 2.0)), 22.0);
    let pairs = TraceBuilder::new(4)
        .each_rank(|rank, r| {
            if rank < 2 { r.compute(ms(1)).send(rank + 2, MB) } else { r.recv(rank - 2, MB) }
        })
        .build();
    assert_ms(&pairs, &link(eager), 12.0);
    assert_ms(&pairs, &link(|it| (it.rendezvous_bytes, it.buses) = (u64::MAX, 1.0)), 22.0);

    let mut nodes = link(eager);
    nodes
        .machine
        .as_mut()
        .unwrap()
        .levels
        .insert(0, Level { sizes: vec![2], ..Level::ideal("node") });
    assert_ms(&pairs, &nodes, 22.0);
    nodes.placement.order = Some(rankle_topology::Order::RoundRobin);
    assert_ms(&pairs, &nodes, 1.0);
}

#[test]
fn a_large_message_hides_behind_work_only_if_it_moves_in_the_background() {
    let run = TraceBuilder::new(2).each_rank(|rank, r| exchange(r, 1 - rank, ms(20))).build();
    assert_ms(&run, &link(|_| {}), 20.0);
    assert_ms(&run, &link(|it| it.progress = Progress::Receiver), 20.0 + 12.0);
}

#[test]
fn polls_are_a_wait_and_a_wildcard_finds_its_sender() {
    let any = RawAction { peer: ANY_PEER, ..action(ActionKind::PostReceive, 0, 0, 1) };
    let run = TraceBuilder::new(2)
        .rank(0, |r| r.compute(ms(30)).call("MPI_Send", 0, [action(ActionKind::Send, 1, MB, 0)]))
        .rank(1, |r| {
            let polled = r.call("MPI_Irecv", 0, [any]).poll(1000, ms(30), ms(30));
            polled.call("MPI_Test", 0, [action(ActionKind::Receive, 0, MB, 1)]).compute(ms(5))
        })
        .build();
    assert_ms(&run, &Question { speed: Some(3.0), ..Question::default() }, 35.0 / 3.0);
    assert_ms(&run, &Question { speed: Some(5.0), ..link(|_| {}) }, 6.0 + 13.0 + 1.0);
}

#[test]
fn a_collective_takes_its_rounds_and_lets_its_root_go_on() {
    let sums = TraceBuilder::new(64).each_rank(|_, r| r.compute(ms(2)).allreduce(8)).build();
    assert_ms(&sums, &Question { bytes_per_s: Some(f64::INFINITY), ..link(|_| {}) }, 2.0 + 6.0);
    let bcast = |r: RankBuilder| r.call("MPI_Bcast", 0, [action(ActionKind::Collective, 0, 0, 0)]);
    let casts = TraceBuilder::new(8).each_rank(|_, r| r.compute(ms(2)).repeat(50, bcast)).build();
    assert_ms(&casts, &link(|_| {}), 2.0 + 3.0);
    for (blocks, expected_ms) in [([MB, 0], 2.0), ([0, MB], 12.0)] {
        let own = |rank| [action(ActionKind::Collective, 0, blocks[rank as usize], 0)];
        let run = TraceBuilder::new(2)
            .each_rank(|rank, r| r.compute(ms(1)).call("MPI_Scatterv", 0, own(rank)));
        assert_ms(&run.build(), &link(eager), expected_ms);
    }
}

#[test]
fn sends_that_the_program_expects_to_be_buffered_do_not_hang() {
    let run = TraceBuilder::new(2)
        .each_rank(|rank, r| r.compute(ms(1)).send(1 - rank, MB).recv(1 - rank, MB))
        .build();
    assert_ms(&run, &link(|_| {}), 1.0 + 1.0 + 11.0);
}

#[test]
fn what_a_rank_does_later_holds_no_earlier_message_up() {
    let mut shared = link(|it| it.buses = 1.0);
    shared.latency_ns = Some(0.0);
    let put = [action(ActionKind::OneSided, 1, 8, 0)];
    let run = TraceBuilder::new(4).each_rank(|rank, r| match rank {
        0 | 1 => r.send(1 - rank, MB).recv(1 - rank, MB).compute(ms(100)),
        2 => r.compute(ms(90)).call("MPI_Put", 0, put).send(3, MB),
        _ => r.recv(2, MB),
    });
    assert_ms(&run.build(), &shared, 120.0);
}

#[test]
fn a_wait_for_an_unnamed_partner_is_not_put_down_to_the_network() {
    let run = TraceBuilder::new(2)
        .each_rank(|_, r| r.compute(ms(5)).call("MPI_Win_wait", ms(5), []))
        .build();
    assert_ms(&run, &Question { machine: Machine::preset("ideal"), ..Question::default() }, 10.0);
}

#[test]
fn a_call_without_its_partner_is_named_and_keeps_its_time() {
    let orphan = |time_ns| {
        let stray = [action(ActionKind::Receive, 0, 8, 0)];
        let run = TraceBuilder::new(2).rank(1, |r| r.at(9).call("MPI_Sendrecv", time_ns, stray));
        run.each_rank(|_, r| r.compute(ms(100)).allreduce(0)).build()
    };
    for question in [Question::default(), link(|it| it.latency_ns = 0.0)] {
        assert_ms(&orphan(ms(1)), &question, 101.0);
        let words = "rank 1's MPI_Sendrecv at built.c:9, 0 s into the run, has no send from rank 0";
        assert!(answer(&orphan(ms(1)), &question).warnings[0].contains(words));
        assert!(
            predict(&orphan(ms(50)), &question, None, &|_, _| {}).unwrap_err().what.contains(words)
        );
    }
    let unread = TraceBuilder::new(2).rank(0, |r| r.compute(ms(1)).send(1, MB)).build();
    assert!(answer(&unread, &link(|_| {})).warnings[0].contains("has no receive on rank 1"));
}

#[test]
fn changes_to_the_work_combine_and_keep_to_the_window() {
    let run = TraceBuilder::new(2).each_rank(|rank, r| {
        r.repeat(10, |r| {
            r.region("solve", |r| r.compute(ms([2, 10][rank as usize])))
                .compute(ms(2))
                .at(7)
                .allreduce(8)
        })
    });
    let (run, balanced) = (run.build(), Question { balances: true, ..Question::default() });
    let faster =
        |text: &str| Question { speed_ups: vec![text.parse().unwrap()], ..Question::default() };
    assert_ms(&run, &balanced, 80.0);
    assert_ms(&run, &faster("solve=2"), 70.0);
    assert_ms(&run, &faster("built.c:7=4"), 105.0);
    assert_ms(&run, &Question { balances: true, ..faster("solve=2") }, 50.0);
    assert_ms(&run, &Question { window: "0.024:0.072".parse().unwrap(), ..balanced }, 32.0);
}

#[test]
fn the_curves_bend_where_the_arithmetic_says() {
    let run = ping_pong(10_000);
    let recorded = analyse(&run, WindowChoice::Mpi, |_| {}).unwrap().curves.unwrap();
    assert!((recorded.latency.at_5_percent.unwrap() - 0.05 * 0.0506 / 20.0).abs() < 1e-9);
    let curves = answer(&run, &Question { wants_curves: true, ..link(|_| {}) }).curves.unwrap();
    let slack_s = 0.01 * 0.072 / 20.0;
    assert!((curves.latency.at_1_percent.unwrap() - (1e-3 + slack_s)).abs() < 1e-9);
    assert!((curves.bandwidth.unwrap().at_1_percent.unwrap() - 1e4 / (1e-4 + slack_s)).abs() < 1.0);
}

#[test]
fn ideal_overlap_hides_all_but_the_last_chunk() {
    let run = TraceBuilder::new(2)
        .each_rank(|rank, r| r.repeat(10, |r| exchange(r.compute(ms(40)), 1 - rank, 0)))
        .build();
    let question =
        Question { overlap: Some(OverlapPattern::Ideal), ..link(|it| it.latency_ns = 0.0) };
    assert_ms(&run, &question, 400.0 + 10.0 / 8.0);
    let overlap = answer(&run, &question).overlap.unwrap();
    assert_eq!(overlap.without_s, 0.5);
    let gains = Vec::from_iter(overlap.call_sites.iter().map(|it| (&it.code.call[..], it.gain_s)));
    assert_eq!(gains, [("MPI_Isend", 0.0875), ("MPI_Waitall", 0.07875)]);
    // The link is then busy from the first chunk on.
    assert!((overlap.bearable_slowdown.unwrap() - 4.95).abs() < 0.06, "{overlap:?}");
}

#[test]
fn a_predicted_run_is_a_trace_of_the_predicted_length() {
    let halo = TraceBuilder::new(2)
        .each_rank(|rank, r| r.repeat(10, |r| exchange(r.compute(ms(4)), 1 - rank, 0)))
        .build();
    let overlapped = Question { overlap: Some(OverlapPattern::Ideal), ..link(|_| {}) };
    let balanced = Question { balances: true, ..Question::default() };
    for (run, question) in
        [(halo, overlapped), (random_run(1, us(9)), balanced), (random_run(2, 0), link(|_| {}))]
    {
        let scratch = tempfile::tempdir().unwrap();
        let folder = RunFolder::new(scratch.path());
        let prediction = predict(&run, &question, Some(&folder), &|_, _| {}).unwrap();
        let [before, after] = [&run, &Trace::open(&folder, |_| {}).unwrap()]
            .map(|it| analyse(it, WindowChoice::Mpi, |_| {}).unwrap());
        assert!((after.window.duration_s - prediction.predicted_s).abs() < 1e-8 && after.complete);
        assert!(
            (after.load.mean_useful_s.unwrap() - before.load.mean_useful_s.unwrap()).abs() < 1e-6
        );
        assert_eq!(
            (after.messages.bytes, after.messages.unmatched),
            (before.messages.bytes, Some(0))
        );
    }
}
