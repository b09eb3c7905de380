//! A scaled copy of a built run gives what the full one gives: its totals exactly, the rest nearly.

use std::fs;

use rankle_analysis::figures::{Figures, Pattern};
use rankle_analysis::{FoldOptions, Question, WindowChoice, analyse, fold, predict};
use rankle_trace::folder::RunFolder;
use rankle_trace::format::calls::RawAction;
use rankle_trace::scaled::scale_run;
use rankle_trace::{ActionKind, Rank, RankBuilder, Routine, SiteKind, Trace, TraceBuilder, ms, us};

struct Both {
    full: Trace,
    scaled: Trace,
    /// Of the two runs' events.
    sizes_bytes: [u64; 2],
    _scratch: tempfile::TempDir,
}

/// `step` gets the rank and the iteration.
fn both(ranks: u32, steps: u64, step: impl Fn(u32, u64, RankBuilder) -> RankBuilder) -> Both {
    let run = TraceBuilder::new(ranks).latency(us(3));
    both_of(run.each_rank(|rank, r| (0..steps).fold(r, |r, at| step(rank, at, r))))
}

fn both_of(run: TraceBuilder) -> Both {
    let scratch = tempfile::tempdir().unwrap();
    let folders = ["full", "scaled"].map(|name| RunFolder::new(scratch.path().join(name)));
    folders.iter().for_each(|folder| fs::create_dir(folder.path()).unwrap());
    run.write(&folders[0]).unwrap();
    scale_run(&folders[0], &folders[1], &|_| {}).unwrap();
    let sizes_bytes = folders.each_ref().map(|folder| {
        fs::read_dir(folder.path())
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().len())
            .sum()
    });
    let [full, scaled] = folders.each_ref().map(|folder| {
        let mut trace = Trace::open(folder, |_| {}).unwrap();
        trace.name_frames(Routine::source_of);
        trace
    });
    Both { full, scaled, sizes_bytes, _scratch: scratch }
}

/// From 0 to 999, and the same every time.
fn jitter(rank: u32, step: u64) -> u64 {
    let mixed = (step << 8 | u64::from(rank)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb) % 1009 % 1000
}

fn ring(rank: u32, step: u64, r: RankBuilder) -> RankBuilder {
    let r = r.compute(us(20 + 10 * u64::from(rank)) + jitter(rank, step));
    let size_bytes = 100 + step / 7 % 3000;
    r.at(1)
        .send((rank + 1) % 4, size_bytes)
        .at(2)
        .recv((rank + 3) % 4, size_bytes)
        .at(3)
        .allreduce(8)
}

#[track_caller]
fn assert_near(found: Option<f64>, expected: Option<f64>, tolerance: f64) {
    let (found, expected) = (found.unwrap(), expected.unwrap());
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}

impl Both {
    /// Checks all that holds for any run.
    fn figures(&self) -> [Figures; 2] {
        let [full, scaled] =
            [&self.full, &self.scaled].map(|it| analyse(it, WindowChoice::Mpi, |_| {}).unwrap());
        assert_eq!(
            (&scaled.mpi, &scaled.messages, &scaled.load),
            (&full.mpi, &full.messages, &full.load)
        );
        assert_eq!(
            (&scaled.file_io, &scaled.regions, &scaled.warnings),
            (&full.file_io, &full.regions, &full.warnings)
        );
        assert_eq!(scaled.efficiency.parallel, full.efficiency.parallel);
        assert_near(scaled.efficiency.serialisation, full.efficiency.serialisation, 0.01);
        assert_near(scaled.efficiency.transfer, full.efficiency.transfer, 0.01);
        assert!(
            scaled.iterations.count.unwrap_or(0).abs_diff(full.iterations.count.unwrap_or(0)) <= 2
        );
        [full, scaled]
    }

    fn kept_share(&self) -> f64 {
        let scaling = self.scaled.scaling().unwrap();
        scaling.kept_calls as f64 / (scaling.kept_calls + scaling.summed_calls) as f64
    }
}

fn ids(figures: &Figures) -> Vec<&str> {
    figures.findings.iter().map(|it| it.id.as_str()).collect()
}

#[test]
fn totals_are_exact_and_waits_and_gains_are_near() {
    let both = both(4, 30_000, ring);
    let [full, scaled] = both.figures();
    assert!(both.kept_share() < 0.02, "{}", both.kept_share());
    assert_eq!(scaled.iterations.count, Some(30_000));
    let tolerance_s = 0.01 * full.window.duration_s;
    assert_near(scaled.waits.late_sender_s, full.waits.late_sender_s, tolerance_s);
    assert_near(scaled.waits.collective_s, full.waits.collective_s, tolerance_s);
    let [full_path, scaled_path] = [&full, &scaled].map(|it| it.critical_path.as_ref().unwrap());
    assert_near(Some(scaled_path.useful_s), Some(full_path.useful_s), tolerance_s);
    assert_eq!(ids(&scaled), ids(&full));
    for (found, expected) in scaled.findings.iter().zip(&full.findings) {
        assert_eq!((&found.ranks, &found.place), (&expected.ranks, &expected.place));
        assert_near(found.gain_s, expected.gain_s, tolerance_s);
    }
    assert!(scaled.scaled.unwrap().estimated.contains(&"waits".into()) && full.scaled.is_none());
}

#[test]
fn predictions_are_near() {
    let both = both(4, 20_000, ring);
    let on =
        |name| Question { machine: rankle_topology::Machine::preset(name), ..Question::default() };
    let window = "0.3:0.8".parse().unwrap();
    for question in [
        on("ideal"),
        on("ethernet"),
        Question { balances: true, ..Question::default() },
        Question { balances: true, window, ..on("infiniband") },
        Question { speed_ups: vec!["built.c:1=2".parse().unwrap()], ..Question::default() },
    ] {
        let [full, scaled] =
            [&both.full, &both.scaled].map(|it| predict(it, &question, None, &|_, _| {}).unwrap());
        assert_near(Some(scaled.measured_s), Some(full.measured_s), 1e-6);
        assert_near(Some(scaled.predicted_s), Some(full.predicted_s), 0.015 * full.predicted_s);
        assert!(scaled.notes.iter().any(|note| note.contains("estimated from those")));
    }
}

#[test]
fn ten_times_the_iterations_take_little_more_room() {
    let step = |rank, at, r: RankBuilder| r.compute(us(5) + jitter(rank, at)).allreduce(8);
    let [short, long] = [20_000, 200_000].map(|steps| both(2, steps, step).sizes_bytes);
    assert!(2 * long[1] < 3 * short[1] && 100 * long[1] < long[0], "{short:?} {long:?}");
}

#[test]
fn a_load_that_moves_is_seen_in_groups_of_iterations() {
    let both = both(4, 20_000, |rank, at, r| {
        r.compute(us(if at / 5000 == u64::from(rank) { 60 } else { 20 })).allreduce(8)
    });
    let [full, scaled] = both.figures();
    let iterations = &scaled.iterations;
    assert_eq!((iterations.group_size, iterations.course.pattern), (400, Some(Pattern::Moving)));
    assert_eq!([5, 18, 31, 44].map(|group| iterations.heaviest_rank[group].unwrap()), [0, 1, 2, 3]);
    assert_near(iterations.course.lost_s, full.iterations.course.lost_s, 0.03);
}

#[test]
fn noise_is_not_taken_for_serialisation() {
    let both =
        both(4, 20_000, |rank, at, r| r.compute(us(100) + 150 * jitter(rank, at)).allreduce(8));
    let [full, scaled] = both.figures();
    assert_eq!((ids(&full), ids(&scaled)), (vec!["noise"], vec!["noise"]));
    // The largest of four even draws lies 0.3 of their range above the mean.
    assert_near(scaled.iterations.course.lost_s, Some(0.3 * 150e-6 * 20_000.0), 0.09);
}

#[test]
fn rare_long_delays_are_neither_multiplied_by_a_slower_network_nor_lost_from_the_waits() {
    // Each period puts another number of delays into the sample.
    for period in [500, 701, 1999] {
        let both = both(2, 40_000, |rank, at, r| {
            let is_delayed = at % period == period - 1 && at / period % 2 == u64::from(rank);
            r.compute(us(if is_delayed { 20 * period } else { 10 })).at(1).allreduce(8)
        });
        let [full, scaled] =
            [&both.full, &both.scaled].map(|it| analyse(it, WindowChoice::Mpi, |_| {}).unwrap());
        let tolerance_s = 0.05 * full.window.duration_s;
        assert_near(scaled.waits.collective_s, full.waits.collective_s, tolerance_s);
        assert_near(scaled.iterations.course.lost_s, full.iterations.course.lost_s, tolerance_s);
        assert_near(scaled.efficiency.transfer, full.efficiency.transfer, 0.01);
        let [full_path, path] = [&full, &scaled].map(|it| it.critical_path.as_ref().unwrap());
        assert_near(Some(path.useful_s), Some(full_path.useful_s), tolerance_s);
        assert!(scaled.warnings.iter().any(|it| it.contains("delays are long and rare")));

        let machine = rankle_topology::Machine::preset("ethernet");
        let speed_ups = vec!["built.c:1=2".parse().unwrap()];
        for question in [
            Question { machine, ..Question::default() },
            Question { speed_ups, ..Question::default() },
        ] {
            let [full, scaled] = [&both.full, &both.scaled]
                .map(|it| predict(it, &question, None, &|_, _| {}).unwrap().predicted_s);
            assert_near(Some(scaled), Some(full), 0.05 * full);
        }
    }
}

#[test]
fn rare_delays_within_calls_leave_serialisation_and_transfer_unknown() {
    let both = both(2, 40_000, |_, at, r| {
        let time_ns = us(if at % 701 == 700 { 5000 } else { 1 });
        r.compute(us(10)).at(1).call("MPI_Win_flush", time_ns, []).at(2).allreduce(8)
    });
    let scaled = analyse(&both.scaled, WindowChoice::Mpi, |_| {}).unwrap();
    assert!(scaled.efficiency.communication.is_some() && scaled.efficiency.transfer.is_none());
    assert!(scaled.notes.iter().any(|it| it.contains("is not split")));
}

#[test]
fn a_pipeline_is_still_serialisation() {
    let both = both(2, 20_000, |rank, _, r| match rank {
        0 => r.compute(us(50)).at(1).send(1, 1).at(3).allreduce(8),
        _ => r.at(2).recv(0, 1).compute(us(50)).at(3).allreduce(8),
    });
    let [full, scaled] = both.figures();
    assert_eq!(ids(&scaled), ids(&full));
    assert_near(scaled.findings[0].gain_s, full.findings[0].gain_s, 0.02);
}

#[test]
fn each_level_of_a_nest_is_kept_and_so_are_a_break_and_a_slow_iteration() {
    let both = both(2, 3000, |rank, outer, r| {
        let r = (0..12).fold(r, |r, inner| {
            let is_slow = (rank, outer, inner) == (1, 1777, 5);
            let r = r.compute(if is_slow { ms(9) } else { us(10) });
            r.at(1).send(1 - rank, 8).at(2).recv(1 - rank, 8)
        });
        let r = r.compute(us(100)).at(3).allreduce(8);
        // Known calls, in an order that is new.
        if outer == 2222 { r.allreduce(8).allreduce(16) } else { r }
    });
    both.figures();
    assert!(both.kept_share() < 0.1, "{}", both.kept_share());
    let (mut calls, mut kept, mut reached_ns) = (both.scaled.calls(Rank(1)), Vec::new(), 0);
    while let Some(call) = calls.advance() {
        kept.extend(
            call.detail
                .is_whole()
                .then(|| (call.start_ns - reached_ns, call.actions.first().copied())),
        );
        reached_ns = call.end_ns;
    }
    let reductions =
        kept.iter().filter_map(|it| it.1).filter(|it| it.kind == ActionKind::Collective);
    assert!(reductions.clone().count() > 30 && reductions.clone().any(|it| it.bytes == 16));
    assert!(kept.iter().any(|it| it.0 == ms(9)));
}

#[test]
fn calls_without_a_period_are_all_kept() {
    let both =
        both(2, 60_000, |_, at, r| r.compute(us(1)).at(1 + jitter(0, at) as u32 % 5).allreduce(8));
    assert_eq!(both.scaled.scaling(), None);
    both.figures();
    assert!(20 * both.sizes_bytes[1] < 21 * both.sizes_bytes[0], "{:?}", both.sizes_bytes);
}

#[test]
fn regions_marks_threads_polls_and_files_keep_their_totals() {
    let both = both(2, 10_000, |rank, at, r| {
        let r = r.mark(SiteKind::IterationBegin, "step").region("solve", |r| {
            let r = r.region("kernel", |r| r.parallel(us(40), &[us(40), us(20 + u64::from(rank))]));
            r.compute(us(5)).at(1).poll(30, us(9), us(4)).at(2).allreduce(8)
        });
        let r = r.region("kernel", |r| r.compute(us(3) + jitter(rank, at)));
        let r = if at % 50 == 0 { r.at(3).write_file(us(200), 4096) } else { r };
        r.mark(SiteKind::IterationEnd, "step")
    });
    let [full, scaled] =
        [&both.full, &both.scaled].map(|it| analyse(it, WindowChoice::Mpi, |_| {}).unwrap());
    assert!(both.kept_share() < 0.1, "{}", both.kept_share());
    assert_eq!(
        (&scaled.mpi, &scaled.load, &scaled.file_io),
        (&full.mpi, &full.load, &full.file_io)
    );
    assert_eq!((&scaled.regions, scaled.iterations.count), (&full.regions, Some(10_000)));
    assert_near(scaled.efficiency.parallel, full.efficiency.parallel, 0.002);
    assert_near(scaled.efficiency.openmp_load_balance, full.efficiency.openmp_load_balance, 0.002);
    assert_eq!(scaled.notes.len(), full.notes.len() + 1, "{:?}", scaled.notes);
}

#[test]
fn messages_that_are_received_out_of_order_never_meet_a_wrong_partner() {
    // The tags fall into one class, and each message has a size of its own.
    let message = |kind, peer, tag, at: u64| RawAction {
        comm: RankBuilder::WORLD,
        peer,
        tag,
        bytes: 2 * at + tag as u64 % 2,
        ..RawAction::new(kind)
    };
    let both = both(2, 20_000, |rank, at, r| {
        let r = r.compute(us(10) + jitter(rank, at));
        let r = match rank {
            0 => [0, 31].into_iter().fold(r, |r, tag| {
                r.at(1).call("MPI_Bsend", 0, [message(ActionKind::Send, 1, tag, at)])
            }),
            _ => [31, 0].into_iter().fold(r.compute(us(5)), |r, tag| {
                r.at(2).call("MPI_Mrecv", 0, [message(ActionKind::Receive, 0, tag, at)])
            }),
        };
        r.at(3).allreduce(8)
    });
    let (mut matcher, mut messages) = (rankle_trace::Matcher::new(2), Vec::new());
    both.scaled
        .visit(|_| {}, |rank, call| matcher.observe(rank, call, &mut |it| messages.push(it)));
    matcher.finish(&mut |it| messages.push(it));
    assert!(messages.len() > 50, "{}", messages.len());
    assert!(messages.iter().all(|it| it.send.unwrap().bytes == it.receive.unwrap().bytes.unwrap()));
}

#[test]
fn a_reservoir_of_samples_folds_to_the_same_phases() {
    let [first, second] = [
        Routine::at("main:1 pack:2").counting("cells", 2e6),
        Routine::at("main:3 solve:4").counting("cells", 5e6),
    ];
    let steps = |r: RankBuilder| {
        r.sampled(500).repeat(20_000, |r| r.run(&first, us(300)).run(&second, us(700)).allreduce(8))
    };
    let both = both_of(TraceBuilder::new(1).rank(0, steps));
    let [full, scaled] =
        [&both.full, &both.scaled].map(|it| fold(it, &FoldOptions::default(), |_| {}).unwrap());
    assert!(full.samples > 9000 && (1500..=2000).contains(&scaled.samples), "{}", scaled.samples);
    let (region, expected) = (&scaled.regions[0], &full.regions[0]);
    assert_near(
        Some(region.outline.instances as f64),
        Some(expected.outline.instances as f64),
        1500.0,
    );
    assert_eq!((region.phases.len(), expected.phases.len()), (2, 2));
    assert_near(Some(region.phases[0].end), Some(0.3), 0.02);
    assert_near(region.phases[1].rates[0].per_s, expected.phases[1].rates[0].per_s, 1e5);
    let [full, scaled] = both.figures();
    assert_near(scaled.counters[0].total, full.counters[0].total, 1.0);
}
