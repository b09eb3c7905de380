//! Folding, on built traces whose insides are known.

use rankle_analysis::figures::{Finding, Fold, FoldedRegion};
use rankle_analysis::{FoldOptions, NoFold, WindowChoice, analyse, fold};
use rankle_trace::{RankBuilder, Routine, TraceBuilder, ms, us};

fn folded_with(run: TraceBuilder, options: FoldOptions) -> Fold {
    fold(&run.build(), &options, |_| {}).unwrap()
}

fn folded(run: TraceBuilder) -> Fold {
    folded_with(run, FoldOptions::default())
}

/// Numbers from 0 to 1.
fn seeded(mut seed: u64) -> impl FnMut() -> f64 {
    move || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (seed >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// One rank runs the parts, each for its microseconds give or take `noise`, and calls MPI.
fn steps(
    count: usize,
    rate_hz: u32,
    (noise, seed): (f64, u64),
    parts: &[(Routine, u64)],
) -> TraceBuilder {
    let mut random = seeded(seed);
    let mut step = |r: RankBuilder| {
        let mut stretched =
            |time_us| (us(time_us) as f64 * (1.0 + noise * (2.0 * random() - 1.0))) as u64;
        parts
            .iter()
            .fold(r, |r, (routine, time_us)| r.run(routine, stretched(*time_us)))
            .allreduce(8)
    };
    TraceBuilder::new(1)
        .latency(us(3))
        .rank(0, |r| r.sampled(rate_hz).at(7).repeat(count, &mut step))
}

fn stacks(region: &FoldedRegion) -> Vec<String> {
    region.phases.iter().map(|phase| phase.stack.join(" ")).collect()
}

#[track_caller]
fn assert_ends(region: &FoldedRegion, expected: &[f64]) {
    let found = Vec::from_iter(region.phases.iter().map(|phase| phase.end));
    let is_near = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 0.02);
    assert!(is_near && found.len() == expected.len(), "{found:?}");
}

#[track_caller]
fn assert_rates(region: &FoldedRegion, expected_per_s: &[f64]) {
    let found = Vec::from_iter(region.phases.iter().map(|phase| phase.rates[0].per_s.unwrap()));
    assert!(
        found.iter().zip(expected_per_s).all(|(a, b)| (a / b - 1.0).abs() <= 0.05),
        "{found:?}"
    );
}

fn counting(stack: &str, per_s: f64) -> Routine {
    Routine::at(stack).counting("cells", per_s)
}

#[test]
fn one_sample_in_each_iteration_gives_phases_rates_and_lines() {
    let parts = [
        (counting("main:1 stress:10", 2e6), 3000),
        (counting("main:2 flux:20", 5e6), 2500),
        (counting("main:2 flux:20", 3e6), 2500),
        (counting("main:2 flux:25", 3e6), 1000),
        (counting("main:3 update:30", 1e6), 1000),
    ];
    for seed in 0..20 {
        let found = folded(steps(1000, 100, (0.05, seed), &parts));
        let region = &found.regions[0];
        assert_ends(region, &[0.3, 0.55, 0.8, 0.9, 1.0]);
        assert_rates(region, &[2e6, 5e6, 3e6, 3e6, 1e6]);
        let sources = Vec::from_iter(region.phases.iter().map(|it| it.source.clone().unwrap()));
        assert_eq!(sources, [10, 20, 20, 25, 30].map(|line| format!("built.c:{line}")));
        let nesting =
            Vec::from_iter(region.nesting.iter().map(|it| (it.depth, it.function.as_str())));
        assert_eq!(nesting, [(0, "main"), (1, "stress"), (1, "flux"), (1, "update")]);
        assert_eq!(
            region.outline.name,
            "from MPI_Allreduce at built.c:7 to MPI_Allreduce at built.c:7"
        );
    }
}

#[test]
fn neither_noise_nor_many_samples_make_up_phases() {
    let (f, g) = (counting("main:1 f:10", 1e6), counting("main:2 g:20", 4e6));
    let in_turns = Vec::from_iter((0..200).flat_map(|_| [(f.clone(), 30), (g.clone(), 20)]));
    for (seed, rate_hz) in [(1, 30), (2, 100), (3, 1000), (4, 10_000)] {
        let mixed = folded(steps(200, rate_hz, (0.9, seed), &in_turns));
        assert_ends(&mixed.regions[0], &[1.0]);
        let two = folded(steps(
            200,
            rate_hz.max(300),
            (0.1, seed),
            &[(f.clone(), 6000), (g.clone(), 4000)],
        ));
        assert_ends(&two.regions[0], &[0.6, 1.0]);
    }
}

#[test]
fn a_short_phase_within_another_is_kept() {
    let (f, g) = (Routine::at("main:1 f:10"), Routine::at("main:1 f:11 g:20"));
    let found = folded(steps(1000, 100, (0.0, 1), &[(f.clone(), 4000), (g, 300), (f, 5700)]));
    assert_ends(&found.regions[0], &[0.4, 0.43, 1.0]);
    assert_eq!(stacks(&found.regions[0]), ["main f", "main f g", "main f"]);
}

#[test]
fn a_few_stray_samples_do_not_split_a_phase() {
    for (lines, seed) in [1.0, 25.0].into_iter().flat_map(|it| (0..60).map(move |seed| (it, seed)))
    {
        let mut random = seeded(seed);
        let step = |r: RankBuilder| {
            let parts = [("1 mark", 15.0), ("2 f", 4000.0), ("3 mark", 15.0), ("4 g", 6000.0)];
            let run = |r: RankBuilder, (call, time_us): (&str, f64)| {
                let line = if call.ends_with("mark") { 5 } else { 10 + (random() * lines) as u32 };
                let time_ns = time_us * (998.0 + 4.0 * random());
                r.run(&Routine::at(&format!("main:{call}:{line}")), time_ns as u64)
            };
            parts.into_iter().fold(r, run).allreduce(8)
        };
        let run =
            TraceBuilder::new(1).latency(us(3)).rank(0, |r| r.sampled(100).repeat(1000, step));
        let mut found = stacks(&folded(run).regions[0]);
        // The mark is a phase where it has enough samples of its own.
        found.retain(|stack| stack != "main mark");
        assert_eq!(found, ["main f", "main g"], "{lines} lines, seed {seed}");
    }
}

#[test]
fn time_without_samples_is_a_phase_of_its_own() {
    let f = counting("main:1 f:10", 1e6);
    let step = |r: RankBuilder| r.run(&f, ms(4)).compute(ms(3)).run(&f, ms(3)).allreduce(8);
    let found = folded(TraceBuilder::new(1).rank(0, |r| r.sampled(100).repeat(1000, step)));
    assert_ends(&found.regions[0], &[0.4, 0.7, 1.0]);
    let pause = &found.regions[0].phases[1];
    assert!(pause.samples == 0 && pause.stack.is_empty() && pause.rates[0].per_s.unwrap() < 5e4);
}

#[test]
fn bursts_are_told_apart_by_their_length_and_outliers_dropped() {
    let (f, g) = (Routine::at("main:1 f:10"), Routine::at("main:2 g:20"));
    let step = |r: RankBuilder, step: u64| {
        let r = if step.is_multiple_of(10) { r.run(&g, ms(30)) } else { r };
        r.run(&f, ms(if step == 55 { 700 } else { 10 })).allreduce(8)
    };
    let found = folded(TraceBuilder::new(1).rank(0, |r| (0..=500).fold(r.sampled(200), step)));
    let counts = Vec::from_iter(found.regions.iter().map(|it| (it.outline.instances, it.outliers)));
    assert_eq!(counts, [(449, 0), (50, 1)]);
    assert_ends(&found.regions[1], &[0.75, 1.0]);
}

#[test]
fn bursts_of_one_length_are_told_apart_by_their_instructions() {
    let at = |stack, ipc: f64| {
        Routine::at(stack).counting("PAPI_TOT_INS", ipc * 3e9).counting("PAPI_TOT_CYC", 3e9)
    };
    let (f, g) = (at("main:1 f:10", 2.0), at("main:2 g:20", 0.5));
    let step = |r: RankBuilder| r.run(&f, ms(10)).allreduce(8).run(&g, ms(10)).allreduce(8);
    let found = folded(TraceBuilder::new(1).rank(0, |r| r.sampled(100).repeat(100, step)));
    assert_eq!(Vec::from_iter(found.regions.iter().map(stacks)), [["main g"], ["main f"]]);
    assert_rates(&found.regions[1], &[6e9]);
}

#[test]
fn a_named_region_is_folded_with_its_calls() {
    let (f, g) = (counting("main:1 f:10", 1e6), counting("main:2 g:20", 2e6));
    let run = || {
        let body = |r: RankBuilder| r.run(&f, ms(2)).allreduce(8).run(&g, ms(6));
        TraceBuilder::new(1)
            .rank(0, |r| r.sampled(100).repeat(900, |r| r.region("solve", body).run(&f, ms(2))))
    };
    let only = |name: &str| FoldOptions { regions: vec![name.into()], ..FoldOptions::default() };
    let found = folded_with(run(), only("solve"));
    assert_eq!((found.regions.len(), found.regions[0].outline.instances), (1, 900));
    assert_ends(&found.regions[0], &[0.25, 1.0]);
    assert_rates(&found.regions[0], &[1e6, 2e6]);
    let refusal = fold(&run().build(), &only("other"), |_| {}).unwrap_err();
    assert_eq!(refusal, NoFold::NoSuchRegion("other".into(), vec!["solve".into()]));
}

#[test]
fn too_little_is_said() {
    let parts = [(Routine::at("main:1"), 10_000)];
    for (count, rate_hz, why) in
        [(4, 10_000, "too few instances: it has 3"), (20, 100, "too few samples")]
    {
        let found = folded(steps(count, rate_hz, (0.0, 1), &parts));
        assert!(found.regions.is_empty() && found.unfolded[0].why.starts_with(why), "{found:#?}");
        assert!(found.warnings[0].starts_with("Nothing could be folded"));
    }
    assert!(folded(steps(50, 100, (0.0, 1), &parts)).notes[0].contains("may be missed"));
    let unsampled = TraceBuilder::new(1).rank(0, |r| r.compute(ms(5))).build();
    assert_eq!(fold(&unsampled, &FoldOptions::default(), |_| {}), Err(NoFold::NoSamples));
}

/// A call tree in which any routine may call the same few helpers, and each works before it calls.
fn random_calls(
    stack: &str,
    depth: u32,
    random: &mut impl FnMut() -> f64,
    parts: &mut Vec<(Routine, u64)>,
) {
    parts.push((Routine::at(&format!("{stack}:1")), 100 + (400.0 * random()) as u64));
    let calls = if depth < 5 { 1 + (2.0 * random()) as u32 } else { 0 };
    for line in 2..2 + calls {
        let callee = format!("{stack}:{line} level{depth}_{}", (3.0 * random()) as u32);
        random_calls(&callee, depth + 1, random, parts);
    }
}

fn from_three_frames(run: TraceBuilder) -> Fold {
    folded_with(run, FoldOptions { stack_depth: Some(3), ..FoldOptions::default() })
}

#[test]
fn shared_helpers_get_the_caller_that_is_there_at_the_time() {
    let (mut exact, mut cut, mut all) = (0, 0, 0);
    for seed in 0..30 {
        let mut parts = Vec::new();
        random_calls("main", 0, &mut seeded(seed), &mut parts);
        let rebuilt = from_three_frames(steps(300, 1000, (0.05, seed), &parts)).rebuilt.unwrap();
        (exact, cut, all) = (exact + rebuilt.exact, cut + rebuilt.cut, all + rebuilt.samples);
    }
    assert!(cut > all / 2 && exact > all * 95 / 100, "{exact} of {all}");
}

#[test]
fn a_recursion_is_rebuilt_as_deep_as_a_fragment_shows() {
    let level = |depth: usize| {
        (Routine::at(&format!("main:1 solve:2 {}cycle:9", "cycle:8 ".repeat(depth))), 1000)
    };
    let own = [(Routine::at("main:1 solve:1"), 1000)];
    let found = from_three_frames(steps(
        500,
        500,
        (0.0, 1),
        &[&own[..], &[0, 1, 2, 3].map(level)].concat(),
    ));
    let expected =
        ["", " cycle", " cycle cycle", " cycle cycle cycle"].map(|it| format!("main solve{it}"));
    assert_eq!(stacks(&found.regions[0]), expected);
    let rebuilt = found.rebuilt.unwrap();
    assert_eq!(rebuilt.but_for_recursion, rebuilt.samples);
    assert!((rebuilt.exact as f64 / rebuilt.samples as f64 - 0.8).abs() < 0.02);
}

#[test]
fn stacks_start_below_callers_that_no_fragment_shows() {
    let parts = ["main:1 input:1 run:1 step:1 force:1", "main:1 input:1 run:1 step:2 list:1 bin:1"];
    let found =
        from_three_frames(steps(500, 500, (0.0, 1), &parts.map(|it| (Routine::at(it), 5000))));
    assert_eq!(stacks(&found.regions[0]), ["run step force", "run step list bin"]);
    let rebuilt = found.rebuilt.unwrap();
    assert_eq!((rebuilt.exact, rebuilt.but_for_outer_frames), (0, rebuilt.samples));
}

#[test]
fn flames_have_the_widths_of_their_samples() {
    let parts = [("main:1 f:10", 2000), ("main:1 f:11 g:20", 5000), ("main:2 g:20", 3000)];
    let found = folded(steps(
        500,
        1000,
        (0.0, 1),
        &parts.map(|(stack, time_us)| (Routine::at(stack), time_us)),
    ));
    let tenths = |place: f64| (10.0 * place).round() as u32;
    let flames = found
        .charts
        .flames
        .iter()
        .map(|it| (it.depth, it.function.as_str(), tenths(it.start), tenths(it.end)));
    assert_eq!(
        Vec::from_iter(flames),
        [(0, "main", 0, 10), (1, "f", 0, 7), (1, "g", 7, 10), (2, "g", 0, 5)]
    );
    assert_eq!((found.routines[0].function.as_str(), tenths(found.routines[0].share)), ("g", 8));
}

/// Four ranks work for 10 ms in each step, and the heavy one for 6 ms more, in `extra`.
fn imbalance(extra: &str, heavy: impl Fn(u32) -> u32) -> (Finding, Fold) {
    let (usual, extra) = (Routine::at("main:1 stress:10"), Routine::at(extra));
    let run = TraceBuilder::new(4).each_rank(|rank, r| {
        (0..400).fold(r.sampled(100), |r, step| {
            r.run(&usual, ms(10))
                .run(&extra, if rank == heavy(step) { ms(6) } else { 0 })
                .allreduce(8)
        })
    });
    let mut figures = analyse(&run.build(), WindowChoice::Mpi, |_| {}).unwrap();
    (figures.findings.remove(0), figures.charts.fold.unwrap())
}

#[test]
fn an_imbalance_names_the_line_with_the_extra_time() {
    let (finding, found) = imbalance("main:1 stress:12", |_| 2);
    let extra = finding.extra_time.unwrap();
    assert_eq!((extra.function.as_str(), extra.source.as_deref()), ("stress", Some("built.c:12")));
    assert!((extra.time_s - 2.4).abs() < 0.01, "{extra:?}");
    assert_eq!(found.comparison.unwrap().heavy_rank, 2);

    let (finding, _) = imbalance("main:2 refine:20", |step| step / 100);
    let extra = finding.extra_time.unwrap();
    assert!(extra.function == "refine" && (extra.time_s - 2.4).abs() < 0.3, "{extra:?}");
}

#[test]
fn more_samples_than_are_kept_give_the_same_phases() {
    let parts = [(Routine::at("main:1 f:10"), 70_000), (Routine::at("main:2 g:20"), 30_000)];
    let found = folded(steps(600, 10_000, (0.0, 1), &parts));
    assert!(found.samples > 590_000 && found.regions[0].outline.samples < 400_000);
    assert_ends(&found.regions[0], &[0.7, 1.0]);
}

#[test]
fn extra_time_without_samples_is_blamed_on_no_routine() {
    let usual = Routine::at("main:1 stress:10");
    let run = TraceBuilder::new(2).each_rank(|rank, r| {
        let asleep_ns = ms(6 * u64::from(rank));
        r.sampled(100).repeat(400, |r| r.run(&usual, ms(10)).compute(asleep_ns).allreduce(8))
    });
    let figures = analyse(&run.build(), WindowChoice::Mpi, |_| {}).unwrap();
    let finding = &figures.findings[0];
    assert!(finding.extra_time.is_none() && finding.evidence.concat().contains("has no samples"));
    let first = &figures.charts.fold.unwrap().comparison.unwrap().routines[0];
    assert!(first.function == "[not sampled]" && (first.heavy_s - 2.4).abs() < 0.3, "{first:?}");
}

#[test]
fn sampling_on_shared_cores_is_warned_of() {
    let is_warned = |core_wait_ns| {
        let step = |r: RankBuilder| r.run(&Routine::at("main:1"), ms(10)).allreduce(8);
        let run = TraceBuilder::new(1)
            .rank(0, |r| r.sampled(100).waits_for_core(core_wait_ns).repeat(100, step));
        let figures = analyse(&run.build(), WindowChoice::Mpi, |_| {}).unwrap();
        figures.warnings.concat().contains("without --sample")
    };
    assert_eq!([ms(10), ms(300)].map(is_warned), [false, true]);
}

#[test]
fn outliers_that_hold_most_of_the_run_are_named() {
    let f = Routine::at("main:1");
    let step = |r: RankBuilder, step| r.run(&f, ms(if step == 9 { 1600 } else { 3 })).allreduce(8);
    let found = folded(TraceBuilder::new(1).rank(0, |r| (0..20).fold(r.sampled(100), step)));
    assert!(found.unfolded[0].why.ends_with("without 1 outlier of 96.6% of the run"), "{found:#?}");
}
