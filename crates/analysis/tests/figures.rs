//! Exact figures of built traces.

use rankle_analysis::figures::Figures;
use rankle_analysis::{BadWindow, WindowChoice, analyse};
use rankle_trace::format::calls::RawAction;
use rankle_trace::{ActionKind, TraceBuilder, ms};

fn figures_within(builder: TraceBuilder, window: &str) -> Result<Figures, BadWindow> {
    analyse(&builder.build(), window.parse()?, |_| {})
}

fn figures(builder: TraceBuilder) -> Figures {
    figures_within(builder, "mpi").unwrap()
}

/// Parallel efficiency, load balance and communication.
fn efficiencies(figures: &Figures) -> [f64; 3] {
    let all = &figures.efficiency;
    [all.parallel, all.load_balance, all.communication].map(|it| (it.unwrap() * 1e9).round() / 1e9)
}

/// Two ranks meet 100 times, after the work that `work_ms(rank, step)` gives them.
fn steps(work_ms: impl Fn(u32, u32) -> u64) -> TraceBuilder {
    TraceBuilder::new(2).each_rank(|rank, r| {
        (0..100).fold(r, |r, step| r.compute(ms(work_ms(rank, step))).allreduce(8))
    })
}

fn moving() -> TraceBuilder {
    steps(|rank, step| if rank == step / 50 { 20 } else { 10 })
}

#[test]
fn a_balanced_run_has_nothing_to_fix() {
    let figures = figures(steps(|_, _| 10));
    assert_eq!((figures.window.duration_s, efficiencies(&figures)), (1.0, [1.0; 3]));
    assert_eq!(
        figures.summary,
        ["100.0% of the time is computation: MPI and imbalance cost little."]
    );
    assert!(figures.complete && figures.warnings.is_empty());
}

#[test]
fn an_imbalance_is_charged_to_the_heavy_rank() {
    let figures = figures(steps(|rank, _| 10 + 10 * u64::from(rank)));
    assert_eq!((figures.duration_s, efficiencies(&figures)), (2.0, [0.75, 0.75, 1.0]));
    assert_eq!(figures.mpi.time_s, [Some(1.0), Some(0.0)]);
    assert_eq!((figures.load.heaviest.unwrap().rank, figures.load.lightest.unwrap().rank), (1, 0));
    let allreduce = &figures.mpi.calls["MPI_Allreduce"];
    assert_eq!((allreduce.count, allreduce.bytes, allreduce.time_s), (200, Some(1600), 1.0));
    assert!(
        figures.summary[0].contains("rank 1 computes 33.3% more")
            && figures.summary[0].contains("500 ms")
    );
}

#[test]
fn a_moving_imbalance_shows_as_communication_until_a_window_isolates_it() {
    assert_eq!(efficiencies(&figures(moving())), [0.75, 1.0, 0.75]);
    let late = figures_within(moving(), "1000ms:").unwrap();
    assert_eq!(efficiencies(&late), [0.75, 0.75, 1.0]);
    assert_eq!((late.window.start_s, late.window.duration_s), (1.0, 1.0));
    assert_eq!(late.load.heaviest.unwrap().rank, 1);
}

#[test]
fn a_window_may_cut_through_a_call() {
    let figures = figures_within(moving(), "0.015:0.025").unwrap();
    assert_eq!(figures.load.useful_s, [Some(0.01), Some(0.005)]);
}

#[test]
fn bad_windows_are_refused() {
    assert_eq!("2:1".parse::<WindowChoice>(), Err(BadWindow::Backwards));
    for text in ["soon", "1", "-1:2", "a:b", "nan:1", "1:2:3"] {
        assert_eq!(text.parse::<WindowChoice>(), Err(BadWindow::Spelling), "{text}");
    }
    assert!(matches!(figures_within(moving(), "5:6"), Err(BadWindow::TooLate { .. })));
}

#[test]
fn ranks_that_take_turns_lose_half() {
    let figures = figures(
        TraceBuilder::new(2)
            .rank(0, |r| r.repeat(100, |r| r.compute(ms(10)).send(1, 1).allreduce(8)))
            .rank(1, |r| r.repeat(100, |r| r.recv(0, 1).compute(ms(10)).allreduce(8))),
    );
    assert_eq!(efficiencies(&figures), [0.5, 1.0, 0.5]);
    assert_eq!(figures.mpi.calls["MPI_Recv"].time_s, 1.0);
}

#[test]
fn a_rank_that_ends_early_is_idle_not_useful() {
    let figures =
        figures(TraceBuilder::new(2).each_rank(|rank, r| r.compute(ms(10 + 30 * u64::from(rank)))));
    assert_eq!(efficiencies(&figures), [0.625, 0.625, 1.0]);
}

#[test]
fn merged_polls_count_one_by_one_and_only_their_busy_time() {
    let figures = figures(TraceBuilder::new(1).rank(0, |r| r.poll(5000, ms(10), ms(4))));
    let test = &figures.mpi.calls["MPI_Test"];
    assert_eq!((test.count, test.time_s, figures.load.useful_s[0]), (5000, 0.004, Some(0.006)));
    assert!(figures.warnings[0].contains("tight loops for 10.0 ms"));
}

#[test]
fn messages_are_counted_by_size_and_pair() {
    let figures = figures(
        TraceBuilder::new(3)
            .rank(0, |r| r.send(1, 0).send(1, 1024).send(2, 2047).send(2, 2048))
            .rank(1, |r| r.recv(0, 0).recv(0, 1024))
            .rank(2, |r| r.recv(0, 2047)),
    );
    let messages = figures.messages;
    assert_eq!(
        (messages.count, messages.bytes, messages.unmatched),
        (Some(4), Some(5119), Some(1))
    );
    let sizes: Vec<_> =
        messages.sizes.iter().map(|it| (it.min_bytes, it.max_bytes, it.count)).collect();
    assert_eq!(sizes, [(0, 0, 1), (1024, 2047, 2), (2048, 4095, 1)]);
    let cells: Vec<_> = messages.matrix.cells.iter().map(|it| (it.from, it.to, it.bytes)).collect();
    assert_eq!(cells, [(0, 1, Some(1024)), (0, 2, Some(4095))]);
    assert!(figures.warnings[0].contains("1 message"));
}

#[test]
fn the_matrix_of_many_ranks_is_grouped() {
    let ring = TraceBuilder::new(1000)
        .each_rank(|rank, r| r.send((rank + 1) % 1000, 8).recv((rank + 999) % 1000, 8));
    let matrix = figures(ring).messages.matrix;
    assert_eq!((matrix.ranks_per_cell, matrix.cells.len()), (4, 500));
    assert_eq!(matrix.cells.iter().map(|cell| cell.count).sum::<u64>(), 1000);
}

#[test]
fn a_non_blocking_read_is_charged_to_the_call_that_posted_it() {
    let read = |bytes| [RawAction { bytes, request: 1, ..RawAction::new(ActionKind::Read) }];
    let figures =
        figures(TraceBuilder::new(1).rank(0, |r| {
            r.call("MPI_File_iread", ms(1), read(0)).call("MPI_Wait", ms(3), read(700))
        }));
    assert_eq!((figures.io.count, figures.io.time_s, figures.io.read_bytes), (1, 0.004, Some(700)));
    assert_eq!(
        (figures.mpi.calls["MPI_File_iread"].bytes, figures.mpi.calls["MPI_Wait"].bytes),
        (Some(700), Some(0))
    );
}

#[test]
fn oversubscription_is_told_from_where_ranks_may_run() {
    let with = |cpus: &[&[u32]]| {
        let ranks = TraceBuilder::new(cpus.len() as u32);
        figures(ranks.each_rank(|rank, r| r.on_cpus(cpus[rank as usize]))).trust.oversubscribed
    };
    assert_eq!(with(&[&[0], &[1], &[0, 1, 2]]), Some(false));
    assert_eq!(with(&[&[0], &[0], &[1, 2, 3]]), Some(true));
    assert_eq!(with(&[&[0, 1], &[1, 2], &[0, 2], &[0, 1]]), Some(true));
    assert_eq!(with(&[&[], &[]]), None);
}

#[test]
fn file_io_is_neither_computation_nor_mpi() {
    let figures = figures(TraceBuilder::new(1).rank(0, |r| r.compute(ms(6)).write_file(ms(4), 99)));
    let load = &figures.load;
    assert_eq!([load.useful_s[0], load.mpi_s[0], load.file_io_s[0]], [0.006, 0.0, 0.004].map(Some));
    assert_eq!(
        (figures.file_io.total.written_bytes, figures.io.written_bytes),
        (Some(99), Some(0))
    );
    assert_eq!(Vec::from_iter(figures.mpi.calls.keys()), ["MPI_Finalize", "MPI_Init"]);
}

#[test]
fn hybrid_efficiency_is_the_work_of_all_threads_over_all_cores() {
    // Rank 0 works 2 + 6 + 4 ms and rank 1 works 5 ms, on 4 cores for 10 ms.
    let figures = figures(
        TraceBuilder::new(2)
            .rank(0, |r| r.compute(ms(2)).parallel(ms(8), &[ms(6), ms(4)]).allreduce(8))
            .rank(1, |r| r.parallel(ms(5), &[0, ms(5)]).allreduce(8)),
    );
    let all = &figures.efficiency;
    let factors =
        [all.parallel, all.mpi, all.openmp_serial, all.openmp_scheduling, all.openmp_load_balance];
    let expected = [17.0 / 40.0, 0.75, 28.0 / 30.0, 24.0 / 28.0, 17.0 / 24.0];
    assert!(factors.iter().zip(expected).all(|(a, b)| (a.unwrap() - b).abs() < 1e-9), "{all:?}");
    assert_eq!(figures.openmp.unwrap().thread_s, [[0.006, 0.004], [0.0, 0.005]]);
}

#[test]
fn the_timeline_of_a_small_run_has_every_call_and_message() {
    let run = TraceBuilder::new(2)
        .rank(0, |r| r.region("all", |r| r.compute(ms(6)).send(1, 8)).compute(ms(4)))
        .rank(1, |r| r.compute(ms(1)).recv(0, 8));
    let timeline = figures(run).charts.timeline.unwrap();
    let (calls, regions) = (&timeline.lanes[1].calls, &timeline.lanes[0].regions);
    let at = calls.code.iter().position(|&it| timeline.codes[it as usize].code.call == "MPI_Recv");
    assert_eq!(at.map(|at| (calls.start_ns[at], calls.duration_ns[at])), Some((ms(1), ms(5))));
    assert_eq!((&regions.duration_ns, &timeline.messages.sent_ns), (&vec![ms(6)], &vec![ms(6)]));
    assert_eq!(timeline.useful_percent[1][99..101], [100, 0]);
    assert_eq!(timeline.path, [(0, 0, ms(10))]);
}

#[test]
fn a_regions_own_time_leaves_out_what_is_within_and_recursion_counts_once() {
    let inner =
        |r: rankle_trace::RankBuilder| r.compute(ms(2)).region("outer", |r| r.compute(ms(4)));
    let builder = TraceBuilder::new(1).rank(0, |r| {
        r.region("outer", |r| r.compute(ms(1)).region("inner", inner).call("MPI_Wait", ms(8), []))
    });
    let found = figures(builder).regions;
    let found = Vec::from_iter(found.iter().map(|it| (&*it.name, it.count, it.time_s, it.self_s)));
    assert_eq!(found, [("outer", 2, 0.015, 0.005), ("inner", 1, 0.006, 0.002)]);
}
