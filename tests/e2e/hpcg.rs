//! `rankle bench hpcg`, against the figures of HPCG 3.1's reference code.

use std::fs;

use serde_json::json;

use crate::support::{Lab, RANKLE, Report, Words, assert_contains, mpis};

fn bench(options: &str) -> Vec<String> {
    argv![RANKLE, "bench", "hpcg", options.split_whitespace().collect::<Vec<_>>()]
}

fn verified(lab: &Lab, command: impl Words) -> Report {
    let outcome =
        Report::parse(&lab.run(argv![command, "--seconds=0", "--json"]).succeeds().stdout);
    outcome.assert("verified", json!(true));
    outcome
}

#[track_caller]
fn assert_residual(outcome: &Report, iteration: usize, expected: f64, tolerance: f64) {
    let found = outcome.list("scaled_residuals")[iteration].as_f64().unwrap();
    assert!((found / expected - 1.0).abs() <= tolerance, "{found:e} is not {expected:e}");
}

#[test]
#[allow(clippy::excessive_precision)]
fn the_reference_order_gives_the_reference_codes_residuals() {
    let lab = Lab::new();
    for method in ["reference --threads 1", "levels --threads 2"] {
        let run = |size| verified(&lab, bench(&format!("--size {size} --method {method}")));
        assert_residual(&run(16), 10, 1.6353119008197327e-07, 1e-9);
        assert_residual(&run(32), 10, 9.4244414583785502e-05, 1e-9);
        let large = run(64);
        assert_residual(&large, 0, 1.0, 0.0);
        assert_residual(&large, 10, 0.018850729444441099, 1e-9);
        assert_residual(&large, 50, 1.1358902559444978e-11, 1e-6);
    }
    for mpi in mpis() {
        let outcome = verified(&lab, mpi.launch(2, bench("--size 16 --method reference")));
        assert_residual(&outcome, 10, 3.8617184246066634e-06, 1e-9);
    }
}

#[test]
#[allow(clippy::excessive_precision)]
fn eight_ranks_exchange_faces_edges_and_corners_as_the_reference_code_does() {
    let outcome = verified(
        &Lab::new(),
        mpis().next().unwrap().launch(8, bench("--size 16x24x32 --threads 1")),
    );
    outcome.assert("process_grid", json!([2, 2, 2]));
    assert_residual(&outcome, 50, 2.52427e-13, 1e-4);
    let operations: f64 =
        outcome.list("kernels").iter().map(|it| it["operations"].as_f64().unwrap()).sum();
    assert!((operations / 1.75537e+09 - 1.0).abs() < 1e-5);
}

#[test]
fn reordering_is_charged_for_its_extra_iterations_and_its_set_up() {
    for method in ["multicolour", "block-multicolour"] {
        let job = bench(&format!("--size 32x24x40 --threads 3 --method {method}"));
        let outcome = verified(&Lab::new(), mpis().next().unwrap().launch(2, job));
        let (iterations, residuals) =
            (outcome.number("iterations"), outcome.list("scaled_residuals"));
        assert!(iterations > 50.0 || method != "multicolour");
        assert!(
            residuals[iterations as usize].as_f64().unwrap()
                <= outcome.number("reference_residual") * 1.000001
        );
        let (time_s, overhead_s) = (
            outcome.number("time_s"),
            outcome.number("setup_s") + outcome.number("optimisation_s"),
        );
        let charged = outcome.number("raw_gflops") * 50.0 / iterations * time_s
            / (time_s + overhead_s / 10.0);
        outcome.assert_near("gflops", charged, 1e-9);
    }
}

#[test]
fn it_reads_hpcg_dat_writes_the_summary_and_says_what_is_not_official() {
    let lab = Lab::new();
    fs::write(lab.path("hpcg.dat"), "title\r\nplace\r\n16 24 16\r\n0.2\r\n1 1 2\r\n").unwrap();
    let text = lab.run(mpis().next().unwrap().launch(2, bench(""))).succeeds().stdout;
    for words in [
        "solved    16x24x16 points",
        "not official, as it is too short",
        "too small",
        "of memory",
        "\nMG ",
    ] {
        assert_contains(&text, words);
    }
    let name = lab.list(".").into_iter().find(|it| it.starts_with("HPCG-Benchmark_3.1_")).unwrap();
    let summary = fs::read_to_string(lab.path(&name)).unwrap();
    for line in [
        "Processor Dimensions::npz=2\n",
        "Linear System Information::Number of Nonzero Terms=302680\n",
        "Spectral Convergence Tests::Result=PASSED\n",
        "Final Summary::HPCG result is VALID with a GFLOP/s rating of=",
    ] {
        assert_contains(&summary, line);
    }
}

#[test]
fn what_cannot_run_is_refused_at_once() {
    let lab = Lab::new();
    fs::write(lab.path("bad.dat"), "title\nplace\n16 16\n60\n").unwrap();
    for (options, words) in [
        ("--size 100", "the nearest are 96x96x96 and 104x104x104"),
        ("--size 8x16x16", "the nearest is 16x16x16"),
        ("--size 100000", "at most 512x512x512"),
        ("--process-grid 2x1x1", "does not have the job's 1 ranks"),
        ("--seconds -1", "give 0 seconds"),
        ("--input bad.dat", "bad.dat: line 3"),
        ("--input absent.dat", "cannot read absent.dat"),
        ("--summary-out no/such/file", "give --summary-out a file"),
    ] {
        assert_contains(&lab.run(bench(options)).exits(2).stderr, words);
    }
}
