//! Scaled recordings, budgets, pauses, running jobs, and runs of many ranks.

use std::fs;

use serde_json::json;

use crate::support::*;

const PROGRAM: &str = "long_run.c";

fn recording(options: &[&str], job: impl Words) -> Vec<String> {
    argv![RANKLE, "record", "--force", "-o", "run", options, "--", job]
}

fn record(lab: &Lab, options: &[&str], job: impl Words) -> Report {
    lab.run(recording(options, job)).succeeds();
    let report = lab.report("run");
    report.assert_whole();
    report
}

fn size_bytes(lab: &Lab, run: &str) -> u64 {
    let names = lab.list(run).into_iter().filter(|name| name.starts_with("rank"));
    names.map(|name| fs::metadata(lab.path(run).join(name)).unwrap().len()).sum()
}

/// But for the polls, whose number depends on timing.
#[track_caller]
fn assert_same_totals(found: &Report, expected: &Report) {
    let [found_sites, expected_sites] = [found, expected].map(|report| {
        Vec::from_iter(report.sites().into_iter().filter(|((call, _), _)| call != "MPI_Testall"))
    });
    assert_eq!(found_sites, expected_sites);
    assert_eq!(found.get("messages"), expected.get("messages"));
}

#[test]
fn a_scaled_recording_has_the_totals_of_a_full_one_and_can_be_predicted() {
    let lab = Lab::new();
    for (mpi, mode) in mpis().flat_map(|mpi| [(mpi, "regular"), (mpi, "mixed")]) {
        let job = mpi.launch(2, argv![lab.build(mpi, PROGRAM), mode, 40_000, 3000]);
        let (full, full_bytes) = (record(&lab, &[], &job), size_bytes(&lab, "run"));
        lab.remove("copy");
        lab.run([RANKLE, "export", "run", "--to", "scaled", "-o", "copy"]).succeeds();
        let copy = lab.report("copy");
        assert_same_totals(&copy, &full);
        assert_eq!(copy.get("mpi.total.count"), full.get("mpi.total.count"));
        for key in ["efficiency.parallel", "efficiency.load_balance", "mpi.total.time_s"] {
            copy.assert_near(key, full.number(key), 1e-3);
        }

        let scaled = record(&lab, &["--scaled"], &job);
        assert_same_totals(&scaled, &full);
        assert!(10 * size_bytes(&lab, "run") < full_bytes, "{mode}");
        assert!(scaled.number("scaled.summed_calls") > 200_000.0, "{mode}");
        assert_contains(&scaled.get("notes").to_string(), "are estimated");
        assert!(!scaled.get("notes").to_string().contains("In the replay"), "{mode}");
        assert!(!scaled.get("curves").is_null(), "it was not replayed");
        let slower = lab.run([RANKLE, "predict", "run", "--latency", "1ms", "--json"]).succeeds();
        // Each iteration crosses the network at least once, and at most five times.
        assert!((39.0..200.0).contains(&Report::parse(&slower.stdout).number("predicted_s")));
        assert_eq!(lab.list("run").iter().filter(|name| name.starts_with("rank")).count(), 2);
    }
}

#[test]
fn the_one_slow_iteration_and_the_one_odd_call_are_kept() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    record(&lab, &["--scaled"], mpi.launch(2, argv![lab.build(mpi, PROGRAM), "mixed", 30_000]));
    let folder = rankle_trace::folder::RunFolder::new(lab.path("run"));
    let trace = rankle_trace::Trace::open(&folder, |_| {}).unwrap();
    let (mut calls, mut reached_ns) = (trace.calls(rankle_trace::Rank(1)), u64::MAX);
    let (mut longest_burst_ns, mut has_scan) = (0, false);
    while let Some(call) = calls.advance() {
        if call.detail.stretch().is_none() {
            longest_burst_ns = longest_burst_ns.max(call.start_ns.saturating_sub(reached_ns));
            has_scan |= trace.sites()[call.site.index()].call == "MPI_Scan";
        }
        reached_ns = call.end_ns;
    }
    assert!(has_scan && longest_burst_ns >= 300_000_000, "{longest_burst_ns}");
}

#[test]
fn a_program_without_a_period_stays_in_full_unless_its_budget_ends() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let job = mpi.launch(2, argv![lab.build(mpi, PROGRAM), "aperiodic", 300_000]);
    let whole = record(&lab, &["--scaled"], &job);
    whole.assert("scaled", json!(null));
    assert_same_totals(&record(&lab, &["--max-size", "1MB"], &job), &whole);
    assert!(size_bytes(&lab, "run") < 1_500_000, "{}", size_bytes(&lab, "run"));
}

#[test]
fn a_budget_turns_scaling_on_with_one_notice() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let job = mpi.launch(2, argv![lab.build(mpi, PROGRAM), "regular", 200_000]);
    let full = record(&lab, &[], &job);
    let said = lab.run(recording(&["--max-size", "1MB"], &job)).succeeds().stderr;
    assert_eq!(said.matches("rankle: warning: the recording nears its size budget").count(), 1);
    let report = lab.report("run");
    assert_same_totals(&report, &full);
    assert_contains(&report.get("warnings").to_string(), "was scaled from then on");
    assert!(size_bytes(&lab, "run") < 1_000_000 && !report.get("curves").is_null());
    let refusal = lab.run(recording(&["--max-size", "10"], &job)).exits(2).stderr;
    assert_contains(&refusal, "such as 10GB");
}

#[test]
fn what_cannot_be_summed_stops_the_recording_soon_after_its_budget() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let job = mpi.launch(2, argv![lab.build(mpi, PROGRAM), "communicators", 100_000]);
    let said = lab.run(recording(&["--max-size", "1MB"], &job)).succeeds().stderr;
    assert_contains(&said, "outgrew the size budget");
    assert!(size_bytes(&lab, "run") < 3_000_000, "{}", size_bytes(&lab, "run"));
    assert!(lab.report("run").count("MPI_Comm_dup") > 1000);
}

#[test]
fn ranks_that_were_paused_unevenly_are_not_compared() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let job = mpi.launch(2, argv![lab.build(mpi, PROGRAM), "first-paused", 5000, 20_000]);
    let report = record(&lab, &[], job);
    assert_contains(&report.get("warnings").to_string(), "paused longer than others");
    report.assert("efficiency.load_balance", json!(null));
    report.assert("findings", json!([]));
    let refusal = lab.run([RANKLE, "predict", "run", "--balance"]).exits(2).stderr;
    assert_contains(&refusal, "paused longer than others");
}

#[test]
fn pauses_and_a_window_leave_calls_and_their_time_out() {
    let lab = Lab::new();
    for mpi in mpis() {
        let program = lab.build(mpi, PROGRAM);
        for options in [&[][..], &["--scaled"]] {
            let report =
                record(&lab, options, mpi.launch(2, argv![program, "paused", 25_000, 20_000]));
            assert_eq!(report.count("MPI_Allreduce"), 2 * 10_000);
            report.assert("messages.count", json!(2 * 10_000));
            report.assert("messages.unmatched", json!(0));
            assert!(report.number("window.duration_s") < 0.7 * report.number("duration_s"));
            let iterations_s = report.get("iterations.duration_s").as_array().unwrap().iter();
            let loop_s: f64 = iterations_s.filter_map(|it| it.as_f64()).sum();
            assert!(loop_s < 1.05 * report.number("window.duration_s"), "{loop_s}");
            assert!(report.number("load.heaviest.useful_s") <= report.number("window.duration_s"));
        }
        retry(|| {
            let report = record(
                &lab,
                &["--during", "0.2:0.5"],
                mpi.launch(2, argv![program, "regular", 4000, 100_000]),
            );
            report.assert_near("window.duration_s", 0.3, 0.02);
            report.assert_near("mpi.calls.MPI_Allreduce.count", 2.0 * 1450.0, 300.0);
            report.assert_near("efficiency.load_balance", 0.75, 0.05);
            assert_eq!(report.count("MPI_Finalize"), 2);
        });
    }
}

#[test]
fn a_silent_job_says_where_it_is_stuck_and_loses_nothing_when_killed() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let job = mpi.launch(2, argv![lab.build(mpi, PROGRAM), "stuck", 400_000]);
    for options in [&[][..], &["--scaled"]] {
        let running = lab.start(recording(options, &job));
        wait_until("it is stuck", || running.stdout().matches("stuck").count() == 2);
        let check = |is_running: bool| {
            let report = lab.report("run");
            report.assert("running", json!(is_running));
            assert_eq!(report.count("MPI_Allreduce"), 2 * 400_000);
            report.assert("messages.unmatched", json!(0));
            report.assert_last_call(1, json!({"call": "MPI_Recv", "peer": 0, "tag": 99}));
            assert_eq!(report.get("scaled").is_null(), options.is_empty());
        };
        retry(|| check(true));
        assert_contains(&lab.run([RANKLE, "report", "run"]).succeeds().stdout, "still running");
        let processes = running.processes();
        running.kill_all();
        running.wait();
        wait_until("the job is gone", || !processes.iter().any(is_alive));
        check(false);
        assert!(options.is_empty() || size_bytes(&lab, "run") < 10 << 20);
    }
}

#[test]
fn the_samples_of_a_scaled_run_are_few_and_can_be_folded() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let job = mpi.launch(1, argv![lab.build(mpi, PROGRAM), "regular", 20_000, 300_000]);
    let report = record(&lab, &["--scaled", "--sample", "100"], job);
    assert!((250.0..=400.0).contains(&report.number("samples.count")));
    let fold = Report::parse(&lab.run([RANKLE, "fold", "run", "--json"]).succeeds().stdout);
    assert!(fold.list("regions")[0]["samples"].as_u64() > Some(150));
    assert_contains(&fold.list("regions")[0]["phases"].to_string(), "work");
    assert_contains(&fold.get("notes").to_string(), "of the samples were kept");
}

#[test]
fn many_ranks_open_under_a_low_limit_of_files_and_end_in_one() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let inside = argv![RANKLE, "record", "-o", "run", "--", lab.build(mpi, PROGRAM), "regular", 3];
    lab.run(mpi.launch(24, inside)).succeeds();
    let files = || lab.list("run").iter().filter(|name| name.starts_with("rank")).count();
    let limited = |words| {
        lab.run(argv!["sh", "-c", "ulimit -n 16 && exec \"$@\"", "sh", RANKLE, words]).succeeds()
    };
    limited(argv!["predict", "run", "--balance"]);
    assert_eq!(files(), 24);
    let report = Report::parse(&limited(argv!["report", "run", "--json"]).stdout);
    report.assert_whole();
    assert_eq!((files(), report.count("MPI_Allreduce")), (1, 24 * 3));
    record(&lab, &[], mpi.launch(5, argv![lab.build(mpi, PROGRAM), "regular", 3]));
    assert_eq!(files(), 1);
}
