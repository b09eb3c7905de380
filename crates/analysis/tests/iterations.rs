//! Finding the main loop, and its imbalance, in built traces.

use rankle_analysis::analyse;
use rankle_analysis::figures::{Figures, FoundBy, Pattern};
use rankle_trace::format::calls::RawAction;
use rankle_trace::{ActionKind, RankBuilder, SiteKind, TraceBuilder, ms, us};

fn within(run: TraceBuilder, window: &str) -> Figures {
    analyse(&run.build(), window.parse().unwrap(), |_| {}).unwrap()
}

/// Each of `ranks` does `step(rank, number)` so many times.
fn looping(
    ranks: u32,
    steps: u32,
    step: impl Fn(u32, u32, RankBuilder) -> RankBuilder,
) -> TraceBuilder {
    TraceBuilder::new(ranks).each_rank(|rank, r| (0..steps).fold(r, |r, at| step(rank, at, r)))
}

fn count(run: TraceBuilder) -> Option<u64> {
    within(run, "mpi").iterations.count
}

/// An exchange between two ranks, from this line and the next.
fn swap(r: RankBuilder, rank: u32, line: u32) -> RankBuilder {
    r.at(line).send(1 - rank, 8).at(line + 1).recv(1 - rank, 8)
}

fn gather(r: RankBuilder) -> RankBuilder {
    let action =
        RawAction { comm: RankBuilder::WORLD, peer: 0, ..RawAction::new(ActionKind::Collective) };
    r.at(90).call("MPI_Gather", us(5), [action])
}

fn near(actual: impl Into<Option<f64>>, expected: f64) {
    let actual = actual.into().unwrap();
    assert!((actual - expected).abs() < 1e-9, "{actual} is not {expected}");
}

fn scramble(a: u32, b: u32) -> u64 {
    let mixed =
        (u64::from(a) << 32 | u64::from(b)).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32
}

#[test]
fn the_five_metrics_follow_their_formulas_in_every_iteration() {
    let load_us = |rank, step| 1000 + scramble(rank, step) % 9000;
    let all = within(
        looping(5, 40, |rank, step, r| r.compute(us(load_us(rank, step))).allreduce(8)),
        "mpi",
    );
    let found = &all.iterations;
    assert_eq!((found.count, found.found_by), (Some(40), Some(FoundBy::Calls)));
    let mut start_s = 0.0;
    for step in 0..40 {
        let loads: Vec<f64> = (0..5).map(|rank| load_us(rank, step as u32) as f64 / 1e6).collect();
        let (max, mean) =
            (loads.iter().copied().fold(0.0, f64::max), loads.iter().sum::<f64>() / 5.0);
        let squares: f64 = loads.iter().map(|load| (load - mean).powi(2)).sum();
        near(found.percent_imbalance[step], max / mean - 1.0);
        near(found.imbalance_percentage[step], (max - mean) / max * 5.0 / 4.0);
        near(found.imbalance_time_s[step], max - mean);
        near(found.std_dev_s[step], (squares / 4.0).sqrt());
        near(found.norm_s[step], mean);
        near(found.start_s[step], start_s);
        assert_eq!(loads[found.heaviest_rank[step].unwrap() as usize], max);
        assert_eq!(all.charts.heat_map.as_ref().unwrap().load_s[3][step], loads[3] as f32);
        start_s += max;
    }
}

#[test]
fn patterns_are_told_apart() {
    let pattern = |ranks, extra_us: &dyn Fn(u32, u32) -> u64| {
        let run = looping(ranks, 100, |rank, step, r| {
            r.compute(us(10_000 + scramble(step, rank) % 100 + extra_us(rank, step))).allreduce(8)
        });
        within(run, "mpi").iterations.course.pattern.unwrap()
    };
    for ranks in [2, 7] {
        let heavy = |is_heavy: bool| 10_000 * u64::from(is_heavy);
        assert_eq!(pattern(ranks, &|_, _| 0), Pattern::Even);
        assert_eq!(pattern(ranks, &|rank, _| heavy(rank == 1)), Pattern::Static);
        assert_eq!(
            pattern(ranks, &|rank, step| heavy(rank == step * ranks / 100)),
            Pattern::Moving
        );
        assert_eq!(pattern(ranks, &|rank, step| heavy(rank == step % ranks)), Pattern::Moving);
        assert_eq!(pattern(ranks, &|rank, step| scramble(rank, step) % 5000), Pattern::Noise);
    }
}

#[test]
fn computation_after_the_calls_belongs_to_their_iteration() {
    let run = looping(2, 30, |rank, step, r| swap(r, rank, 1).compute(ms(1 + u64::from(step))));
    let found = within(run, "mpi").iterations;
    assert_eq!(found.norm_s, (1..=30).map(|load_ms| f64::from(load_ms) / 1e3).collect::<Vec<_>>());
}

#[test]
fn a_growing_load_is_not_shifted_by_the_set_up_before_it() {
    let run = TraceBuilder::new(2).each_rank(|rank, r| {
        (1..=30)
            .fold(r.compute(ms(50)), |r, step| swap(r, rank, 1).compute(ms(step)))
            .compute(ms(40))
    });
    assert_eq!(within(run, "mpi").iterations.norm_s[..3], [0.001, 0.002, 0.003]);
}

#[test]
fn computation_before_a_wait_is_cut_alike_on_all_ranks() {
    let wait = |r: RankBuilder| r.at(5).call("MPI_Wait", 0, []);
    let run = looping(3, 12, |rank, step, r| {
        let load_ns = ms(if step == 5 { 60 } else { 10 });
        match rank {
            0 => wait(r.compute(load_ns)).at(1).send(1, 8),
            1 => r.compute(load_ns).at(2).recv(0, 8).recv(2, 8),
            _ => wait(r.compute(load_ns / 5).at(3).send(1, 8).compute(load_ns / 5 * 4)),
        }
    });
    assert_eq!(within(run, "mpi").iterations.imbalance_time_s, [0.0; 12]);
}

#[test]
fn the_outer_of_nested_loops_is_the_main_one() {
    let nested = |turns: &dyn Fn(u32) -> usize, inner_agrees: bool, own_ms| {
        count(looping(2, 25, |rank, step, r| {
            let inner = |r: RankBuilder| {
                let r = swap(r.compute(ms(1)), rank, 1);
                if inner_agrees { r.compute(us(200)).at(3).allreduce(8) } else { r }
            };
            r.compute(ms(own_ms)).repeat(turns(step), inner).at(9).allreduce(8)
        }))
    };
    for stages in [2, 3, 4, 8] {
        assert_eq!(nested(&|_| stages, false, 0), Some(25), "{stages} stages");
    }
    assert_eq!(nested(&|step| 2 + step as usize % 4, false, 0), Some(25));
    assert_eq!(nested(&|step| 20 + scramble(step, 0) as usize % 30, true, 0), Some(25));
    assert_eq!(nested(&|_| 20, true, 8), Some(25));
}

#[test]
fn an_outer_loop_without_a_call_of_its_own_is_found() {
    let run = looping(2, 40, |rank, step, r| {
        let sum = |r: RankBuilder| r.compute(us(300)).at(3).allreduce(8);
        let turn = |r: RankBuilder| sum(sum(swap(r.compute(ms(1)), rank, 1)));
        swap(r.compute(ms(3)), rank, 1).repeat(5 + step as usize % 6, turn)
    });
    assert!(count(run).is_some_and(|count| count.abs_diff(40) <= 1));
}

#[test]
fn occasional_steps_do_not_make_an_outer_loop() {
    let with = |every: u32, output: &dyn Fn(u32, RankBuilder) -> RankBuilder| {
        count(looping(2, 200, |rank, step, r| {
            let r = swap(r.compute(ms(2)), rank, 1);
            if (step + 1) % every == 0 { output(rank, r) } else { r }
        }))
    };
    for every in [5, 10, 25] {
        assert_eq!(with(every, &|_, r| gather(r.compute(ms(4)))), Some(200), "{every}");
        assert_eq!(
            with(every, &|rank, r| if rank == 0 { r.write_file(ms(9), 1) } else { r }),
            Some(200)
        );
    }
    assert_eq!(with(10, &|_, r| r.at(7).allreduce(8)), Some(200));
    assert_eq!(with(25, &|_, r| r.compute(ms(15)).at(7).allreduce(8)), Some(200));
}

#[test]
fn set_up_and_clean_up_are_left_out_though_they_share_calls() {
    let run = TraceBuilder::new(2).each_rank(|rank, r| {
        let r = r.compute(ms(300)).repeat(500, |r| r.compute(us(5)).at(20).allreduce(8));
        let r = swap(r, rank, 1).compute(ms(40)).at(21).allreduce(8);
        let r =
            r.repeat(60, |r| swap(r.compute(ms(10)), rank, 1).compute(ms(2)).at(3).allreduce(8));
        gather(r.compute(ms(50)))
    });
    let found = within(run, "mpi").iterations;
    assert_eq!((found.count, found.norm_s), (Some(60), vec![0.012; 60]));
}

#[test]
fn repeats_of_one_call_without_work_between_are_one_step() {
    let twice = looping(2, 50, |_, _, r| r.compute(ms(3)).allreduce(8).compute(us(2)).allreduce(8));
    let neighbours = looping(4, 50, |rank, _, r| {
        let r = (1..4)
            .fold(r.compute(ms(3)).at(1), |r, hop| r.compute(us(3)).send((rank + hop) % 4, 8));
        (1..4).fold(r.at(2), |r, hop| r.recv((rank + hop) % 4, 8))
    });
    assert_eq!([count(twice), count(neighbours)], [Some(50); 2]);
}

#[test]
fn steps_in_which_particles_migrate_count_like_the_others() {
    for (rebuilds, packing_us) in [(20, 5), (4, 5), (10, 5), (20, 300)] {
        let exchanges = |r: RankBuilder, rank, line| {
            r.repeat(6, |r| swap(r.compute(us(packing_us)), rank, line))
        };
        let run = TraceBuilder::new(2).each_rank(|rank, r| {
            let r = exchanges(exchanges(r, rank, 30).compute(ms(9)), rank, 20).at(40).allreduce(8);
            (1..=250).fold(r, |r, step| {
                let r = match step % rebuilds {
                    0 => exchanges(r, rank, 30).compute(ms(15)),
                    _ => exchanges(r, rank, 10),
                };
                let r = exchanges(r.compute(ms(3)), rank, 20);
                if step % 50 == 0 { r.at(40).allreduce(8) } else { r }
            })
        });
        assert_eq!(count(run), Some(250), "{rebuilds}, {packing_us}");
    }
}

#[test]
fn ranks_with_other_calls_share_the_iterations() {
    let run = looping(4, 80, |rank, step, r| match rank {
        0 => (1..4).fold(r.at(1), |r, from| r.recv(from, 8)).compute(ms(1)),
        _ => r.compute(ms(u64::from(rank + step))).at(2).send(0, 8),
    });
    let all = within(run, "mpi");
    assert_eq!((all.iterations.count, all.notes.len()), (Some(80), 0));
    near(all.iterations.norm_s[10], (1.0 + 11.0 + 12.0 + 13.0) / 4e3);
}

#[test]
fn a_rank_without_the_loop_is_cut_by_time() {
    let run =
        looping(
            3,
            50,
            |rank, _, r| if rank == 2 { r.compute(ms(4)) } else { swap(r.compute(ms(4)), rank, 1) },
        );
    let all = within(run, "mpi");
    assert_eq!(all.iterations.imbalance_time_s, [0.0; 50]);
    assert!(all.notes[0].contains("does not show on rank 2"), "{:?}", all.notes);
}

#[test]
fn a_window_keeps_the_iterations_that_lie_within_it() {
    let run = looping(2, 100, |rank, step, r| {
        r.compute(ms(if rank == step / 50 { 20 } else { 10 })).allreduce(8)
    });
    let found = within(run, "0.97:1.05").iterations;
    assert_eq!((found.first, found.heaviest_rank), (49, vec![Some(0), Some(1), Some(1)]));
}

#[test]
fn very_many_iterations_are_grouped() {
    let all = within(
        looping(2, 25_001, |rank, _, r| r.compute(us(10 + u64::from(rank))).allreduce(8)),
        "mpi",
    );
    let found = &all.iterations;
    assert_eq!((found.count, found.group_size, found.norm_s.len()), (Some(25_001), 3, 8334));
    near(found.norm_s[0], 31.5e-6);
    near(found.norm_s[8333], 21e-6);
    let map = all.charts.heat_map.unwrap();
    assert!(map.load_s[1].len() <= 500 && map.load_s[1].iter().all(|load_s| *load_s == 11e-6));
}

fn begin(r: RankBuilder) -> RankBuilder {
    r.mark(SiteKind::IterationBegin, "rankle_iteration_begin")
}

fn end(r: RankBuilder) -> RankBuilder {
    r.mark(SiteKind::IterationEnd, "rankle_iteration_end")
}

#[test]
fn marks_and_a_region_around_the_body_override_the_calls() {
    let body = |r: RankBuilder| r.repeat(20, |r| r.compute(ms(1)).allreduce(8));
    assert_eq!(count(looping(2, 6, |_, _, r| body(r))), Some(120));
    let marked =
        within(looping(2, 6, |_, _, r| end(body(begin(r))).compute(ms(3))), "mpi").iterations;
    assert_eq!((marked.found_by, marked.norm_s), (Some(FoundBy::Marks), vec![0.02; 6]));
    let named = within(looping(2, 6, |_, _, r| r.region("step", body)), "mpi").iterations;
    assert_eq!((named.found_by, named.norm_s), (Some(FoundBy::Region), vec![0.02; 6]));
}

#[test]
fn regions_and_call_sites_have_their_own_imbalance() {
    let all = within(
        looping(3, 60, |rank, step, r| {
            let r = r.at(1).region("solve", |r| {
                let r = r.region("edges", |r| r.compute(ms(if rank == 2 { 4 } else { 1 })));
                r.at(2).allreduce(8).compute(ms(if rank == step / 20 { 10 } else { 1 }))
            });
            let r =
                if rank > 0 { r.region("tracers", |r| r.compute(ms(1))) } else { r.compute(ms(1)) };
            r.at(3).allreduce(8)
        }),
        "mpi",
    );
    let regions = &all.imbalance.regions;
    let shown: Vec<_> =
        regions.iter().map(|it| (&*it.code.call, it.ranks, it.course.pattern.unwrap())).collect();
    assert_eq!(
        shown,
        [
            ("solve", 3, Pattern::Moving),
            ("edges", 3, Pattern::Static),
            ("tracers", 2, Pattern::Even)
        ]
    );
    near(regions[1].metrics.percent_imbalance, 1.0);
    assert_eq!((regions[1].count, regions[1].metrics.heaviest_rank), (180, Some(2)));
    assert!(all.notes[0].contains("Only 2 of 3 ranks enter the region \"tracers\""));

    let moving = &all.imbalance.call_sites[0];
    assert_eq!(
        (moving.code.place.source.as_deref(), moving.course.pattern),
        (Some("built.c:3"), Some(Pattern::Moving))
    );
    near(moving.metrics.imbalance_time_s, 0.0);
    near(moving.course.lost_s, 60.0 * 0.006);
}

#[test]
fn what_cannot_be_computed_is_said() {
    let notes = |run| within(run, "mpi").notes.join(" ");
    let step = |r: RankBuilder| r.compute(ms(1)).allreduce(8);
    assert_eq!(count(looping(2, 1, |_, _, r| step(r))), None);
    assert!(notes(looping(2, 1, |_, _, r| step(r))).contains("No main loop"));
    assert!(
        notes(looping(2, 1, |rank, _, r| step(begin(r).compute(ms(rank.into())))))
            .contains("too few iterations")
    );
    assert!(notes(looping(2, 9, |_, _, r| end(end(step(begin(r)))))).contains("never began"));
    assert!(
        notes(looping(2, 9, |_, _, r| step(r.mark(SiteKind::RegionBegin, "x"))))
            .contains("\"x\" is unbalanced")
    );
    assert!(
        notes(looping(2, 9, |_, _, r| step(r.mark(SiteKind::RegionEnd, "x"))))
            .contains("extra ends")
    );
    let uneven = looping(3, 9, |rank, at, r| step(if rank == 0 && at > 4 { r } else { begin(r) }));
    assert!(notes(uneven).contains("marks of rank 0 are ignored"));

    let alone = within(looping(1, 9, |_, _, r| step(r)), "mpi");
    assert_eq!((alone.iterations.count, alone.iterations.std_dev_s[0]), (Some(9), None));
    assert!(alone.findings.is_empty() && alone.notes[0].contains("one rank"));
}

#[test]
fn three_exchanges_after_each_agreement_are_one_step() {
    let phase = |r: RankBuilder, rank, line| swap(swap(r.compute(ms(3)), rank, 10), rank, line);
    let run = looping(2, 8, |rank, _, r| {
        [20, 20, 30].into_iter().fold(r.at(40).allreduce(8), |r, line| phase(r, rank, line))
    });
    assert_eq!(count(run), Some(8));
}
