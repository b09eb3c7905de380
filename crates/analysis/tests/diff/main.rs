//! Comparisons of built traces, whose differences are planted.

mod noise;
mod sites;

use rankle_analysis::WindowChoice;
use rankle_analysis::diff::{
    BadRuns, Diff, EffectKind, Judged, NamedRun, Outcome, Presence, Verdict, compare,
};
use rankle_trace::{RankBuilder, TraceBuilder, ms, us};

fn run_within(window: &str, builder: TraceBuilder) -> NamedRun {
    let figures = rankle_analysis::analyse(&builder.build(), window.parse().unwrap(), |_| {});
    NamedRun { name: "run".into(), figures: figures.unwrap(), failure: None }
}

/// Two ranks that do `step` so many times.
fn looped(steps: usize, step: impl Fn(u32, RankBuilder) -> RankBuilder) -> TraceBuilder {
    TraceBuilder::new(2).each_rank(|rank, r| r.repeat(steps, |r| step(rank, r)))
}

fn run(step: impl Fn(u32, RankBuilder) -> RankBuilder) -> NamedRun {
    run_within("mpi", looped(100, step))
}

/// 100 iterations, in which each rank computes for its time.
fn loaded(loads_us: [u64; 2]) -> NamedRun {
    run(|rank, r| r.compute(us(loads_us[rank as usize])).at(40).allreduce(8))
}

fn gated(before: &[NamedRun], after: &[NamedRun], limit: f64) -> Result<Diff, BadRuns> {
    compare(before, after, WindowChoice::Mpi, Some(limit))
}

fn diff(before: NamedRun, after: NamedRun) -> Diff {
    gated(&[before], &[after], 0.05).unwrap()
}

#[track_caller]
fn assert_near(value: Option<f64>, expected: f64) {
    assert!((value.unwrap() - expected).abs() < 1e-4, "{value:?} is not {expected}");
}

#[test]
fn a_heavier_rank_is_the_cause_and_the_wait_its_symptom() {
    let diff = diff(loaded([10_000; 2]), loaded([10_000, 20_000]));
    assert_eq!(
        diff.summary,
        [
            "AFTER is slower: 100.0% more time (95% interval +93.4% to +106.6%).",
            "Largest cause: 1.00 s more computation on rank 1 before MPI_Allreduce at built.c:40.",
            "Symptom: 500 ms more waiting per rank in MPI_Allreduce at built.c:40.",
        ]
    );
    assert_near(diff.iteration_time_s.change, 0.01);
    assert_near(diff.efficiency.load_balance.change, -0.25);
    assert_near(diff.imbalance_s.change, 0.5);
    assert_near(diff.waits.collective_s.change, 0.5);
    assert_near(diff.call_sites[0].computation_s.change, 0.5);
    assert_eq!(diff.efficiency.communication.beyond_noise, Some(false));
    assert_eq!(diff.efficiency.openmp.change, None);
    let findings = Vec::from_iter(diff.findings.iter().map(|it| (it.id.as_str(), it.presence)));
    assert_eq!(findings, [("load-imbalance", Presence::New)]);
    assert_eq!((diff.changes.len(), diff.warnings.len()), (2, 0));
}

#[test]
fn a_fix_is_faster_and_names_the_rank_that_was_heavy() {
    let diff = diff(loaded([20_000, 10_000]), loaded([15_000; 2]));
    assert_eq!((diff.verdict, diff.gate.unwrap().outcome), (Verdict::Faster, Outcome::Passed));
    assert_eq!((diff.changes[0].kind, diff.changes[0].rank), (EffectKind::Computation, Some(0)));
    assert_near(diff.changes[0].time_s.change, -0.5);
    assert_eq!(diff.findings[0].presence, Presence::Gone);
}

#[test]
fn work_done_in_turn_is_not_blamed_on_computation() {
    let serial = run(|rank, r| match rank {
        0 => r.compute(ms(10)).at(20).send(1, 1).at(40).allreduce(8),
        _ => r.at(10).recv(0, 1).compute(ms(10)).at(40).allreduce(8),
    });
    let diff = diff(loaded([10_000; 2]), serial);
    assert!(diff.summary[1].starts_with("The computation is much the same"), "{:?}", diff.summary);
}

#[test]
fn the_gate_fails_only_above_the_limit_and_beyond_noise() {
    for (after_us, limit, verdict, outcome) in [
        (10_000, 0.05, Verdict::Noise, Outcome::Passed),
        (10_300, 0.02, Verdict::Noise, Outcome::Undecided),
        (11_000, 0.05, Verdict::Slower, Outcome::Failed),
        (11_000, 0.10, Verdict::Slower, Outcome::Undecided),
        (11_000, 0.20, Verdict::Slower, Outcome::Passed),
    ] {
        let diff = gated(&[loaded([10_000; 2])], &[loaded([after_us; 2])], limit).unwrap();
        assert_eq!((diff.verdict, diff.gate.unwrap().outcome), (verdict, outcome), "{after_us}");
    }
}

#[test]
fn an_incomplete_run_is_never_faster() {
    let (whole, mut cut) = (loaded([10_000; 2]), loaded([5_000; 2]));
    cut.figures.complete = false;
    let diff = gated(std::slice::from_ref(&whole), &[whole.clone(), cut.clone()], 0.05).unwrap();
    assert_eq!((diff.verdict, diff.gate.unwrap().outcome), (Verdict::Unknown, Outcome::Failed));
    assert_eq!((diff.run_time_s.change, diff.changes.len()), (None, 0));
    assert!(matches!(gated(&[cut], &[whole], 0.05), Err(BadRuns::NoBaseline(_))));
}

#[test]
fn a_window_that_cuts_a_run_is_judged_by_its_iterations() {
    let within = |window: &str, steps, load_ms: [u64; 2]| {
        let [before, after] = load_ms
            .map(|it| [run_within(window, looped(steps, |_, r| r.compute(ms(it)).allreduce(8)))]);
        compare(&before, &after, window.parse().unwrap(), Some(0.05))
    };
    let diff = within("0.2:0.8", 100, [10, 12]).unwrap();
    assert_eq!((diff.judged, diff.verdict), (Judged::IterationTime, Verdict::Slower));
    assert_near(diff.iteration_time_s.relative, 0.2);
    assert_eq!(diff.call_sites[0].inside_s.before, None);
    let late = within("0.2:", 100, [10, 12]).unwrap();
    assert_eq!((late.judged, late.gate.unwrap().outcome), (Judged::IterationTime, Outcome::Failed));
    assert_near(late.iteration_time_s.relative, 0.2);
    for window in ["whole", "0:"] {
        let whole = within(window, 100, [10, 12]).unwrap();
        assert_eq!(whole.judged, Judged::RunTime);
        assert!(whole.warnings[0].starts_with("The run time includes MPI_Init and MPI_Finalize"));
    }
    assert_eq!(within("0.2:0.8", 1, [1000, 2000]), Err(BadRuns::NoIteration));
}

#[test]
fn unlike_sides_get_warnings_and_unlike_repeats_are_refused() {
    let old = loaded([10_000; 2]);
    let steps = |_, r: RankBuilder| r.repeat(200, |r| r.compute(ms(10)).at(40).allreduce(8));
    let mut new = run_within("mpi", TraceBuilder::new(3).each_rank(steps));
    new.figures.run.command = vec!["other".into()];
    new.figures.run.hosts = vec!["elsewhere".into()];
    new.figures.warnings = vec!["Doubt.".into()];
    let diff = diff(old.clone(), new.clone());
    let expected =
        ["2 ranks", "commands differ", "different hosts", "200 iterations", "run: Doubt."];
    assert_eq!(diff.warnings.len(), expected.len());
    assert!(diff.warnings.iter().zip(expected).all(|(text, part)| text.contains(part)));
    assert!(diff.summary[1].contains("200 iterations instead of 100"));

    let repeats = [new.clone(), NamedRun { name: "again".into(), ..new.clone() }];
    let warnings = gated(&repeats, &repeats[..1], 0.05).unwrap().warnings;
    assert_eq!(
        warnings,
        [
            "run is on both sides, which hides a change.",
            "run, like 1 other repeat: Doubt.",
            "run: Doubt."
        ]
    );

    let mut renamed = old.clone();
    renamed.figures.run.command = vec!["other".into()];
    for stranger in [new, renamed] {
        let mixed = [old.clone(), stranger];
        assert!(matches!(gated(&mixed[..1], &mixed, 0.05), Err(BadRuns::Mixed(_))));
    }
    assert_eq!(gated(&[], &[old], 0.05), Err(BadRuns::NoRun));
}

#[test]
fn fewer_iterations_pass_only_if_each_passes() {
    let gate = |steps, load_ms| {
        let after = looped(steps, |_, r| r.compute(ms(load_ms)).at(40).allreduce(8));
        diff(loaded([10_000; 2]), run_within("mpi", after)).gate.unwrap()
    };
    assert_eq!(gate(20, 10).outcome, Outcome::Passed);
    assert_eq!(gate(20, 15).outcome, Outcome::Failed);
    assert_eq!(gate(20, 15).reason, "50.0% slower per iteration is more than the limit of 5%.");
    assert_eq!(gate(1, 10).outcome, Outcome::Undecided);
}

#[test]
fn a_run_whose_command_failed_is_never_faster() {
    let failed = || NamedRun { failure: Some(3), ..loaded([5_000; 2]) };
    let diff = diff(loaded([10_000; 2]), failed());
    let gate = diff.gate.unwrap();
    assert_eq!((diff.verdict, gate.outcome), (Verdict::Unknown, Outcome::Failed));
    assert_eq!(gate.reason, "the command of run ended with status 3.");
    assert!(matches!(gated(&[failed()], &[loaded([5_000; 2])], 0.05), Err(BadRuns::NoBaseline(_))));
}

#[test]
fn a_change_in_a_few_iterations_is_seen_with_its_site() {
    let cases: [&[u64]; 5] =
        [&[0], &[25], &[15, 35], &[2, 12, 22, 32, 42], &[20, 21, 22, 23, 24, 25, 26, 27]];
    let program = |slow: &[u64], jitter_us: u64| {
        let step = |r: RankBuilder, step: u64| {
            let extra_us = if slow.contains(&step) { 1_000_000 / slow.len() as u64 } else { 0 };
            r.compute(us(10_000 + step * jitter_us % 50 + extra_us)).at(40).allreduce(8)
        };
        run_within("mpi", TraceBuilder::new(2).each_rank(|_, r| (0..50).fold(r, step)))
    };
    for slow in cases {
        let diff = diff(program(&[], 7), program(slow, 13));
        assert_eq!(diff.gate.unwrap().outcome, Outcome::Failed, "{slow:?}");
        assert_near(diff.run_time_s.change, 1.0);
        let cause =
            "Largest cause: 1.00 s more computation per rank before MPI_Allreduce at built.c:40.";
        assert_eq!(diff.summary[1], cause);
    }
}

#[test]
fn a_symptom_is_the_waiting_and_not_all_time_in_the_call() {
    let mut runs = [loaded([10_000; 2]), loaded([10_000, 20_000])];
    for run in &mut runs {
        run.figures.mpi.call_sites.iter_mut().for_each(|site| site.totals.time_s += 0.2);
    }
    let [before, after] = runs;
    let symptom = &diff(before, after).changes[1];
    assert_eq!((symptom.kind, symptom.time_s.before), (EffectKind::Waiting, Some(0.0)));
    assert_near(symptom.time_s.after, 0.5);
}
