//! Sampling, and `rankle fold` on live runs.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::languages::python;
use crate::support::linking::lab;
use crate::support::*;

const USUAL_RATE: &[&str] = &["--sample", "100"];

fn mpi() -> &'static Mpi {
    mpis().next().unwrap()
}

fn phases_program(lab: &Lab, mpi: &Mpi) -> PathBuf {
    let compiler = mpi.compiler("mpicc");
    let flags = lab.run([RANKLE, "flags", "--c"]).succeeds().stdout;
    let (flags, program) = (Vec::from_iter(flags.split_whitespace()), lab.path("phases"));
    let options = ["-O2", "-g", "-fomit-frame-pointer", "-Wall", "-Werror"];
    lab.run(argv![compiler, options, source("examples/phases.c"), flags, "-o", program]).succeeds();
    program
}

fn record(lab: &Lab, options: &[&str], job: impl Words) -> Finished {
    lab.run(argv![RANKLE, "record", "--force", "-o", "run", options, "--", job]).succeeds()
}

fn fold(lab: &Lab, trace: &str, options: &[&str]) -> Report {
    Report::parse(&lab.run(argv![RANKLE, "fold", trace, "--json", options]).succeeds().stdout)
}

fn functions(fold: &Report) -> Vec<&str> {
    fold.list("routines").iter().map(|it| it["function"].as_str().unwrap()).collect()
}

fn phase_at(fold: &Report, place: f64) -> &Value {
    fold.list("regions.0.phases").iter().find(|it| it["end"].as_f64().unwrap() > place).unwrap()
}

fn rate(phase: &Value, counter: &str) -> f64 {
    let rates = phase["rates"].as_array().unwrap();
    let found =
        rates.iter().find(|it| it["counter"] == counter).and_then(|it| it["per_s"].as_f64());
    found.unwrap_or_else(|| panic!("no {counter} in {phase:#}"))
}

fn check_planted_rates(fold: &Report) {
    let line = |text| json!(place_of("examples/phases.c", text));
    assert_eq!(fold.list("regions.0.phases").len(), 4, "{:#}", fold.get("regions.0"));
    for (place, end, routine, source, cells_per_s) in [
        (0.1, 0.3, "stress", line("WORK(3, 2)"), 2e6),
        (0.4, 0.55, "flux", line("WORK(2.5"), 5e6),
        (0.7, 0.8, "flux", line("WORK(2.5"), 3e6),
        (0.9, 1.0, "update", line("WORK(2, 1)"), 1e6),
    ] {
        let phase = phase_at(fold, place);
        assert_eq!(
            (&phase["stack"], &phase["source"]),
            (&json!(["main", "rates", routine]), &source)
        );
        assert!((phase["end"].as_f64().unwrap() - end).abs() < 0.03, "{phase:#}");
        assert!((rate(phase, "cells") / cells_per_s - 1.0).abs() < 0.1, "{phase:#}");
    }
}

#[test]
fn planted_phases_are_found_with_their_rates_routines_and_lines() {
    let lab = lab();
    for mpi in mpis() {
        let job = mpi.launch(1, argv![phases_program(&lab, mpi), "rates", 200]);
        retry(|| {
            record(&lab, &["--sample", "500"], &job);
            check_planted_rates(&fold(&lab, "run", &[]));
            let named = fold(&lab, "run", &["--region", "fluxes"]);
            assert_eq!(
                (named.list("regions").len(), named.get("regions.0.name")),
                (1, &json!("fluxes"))
            );
            assert!((rate(phase_at(&named, 0.2), "cells") / 5e6 - 1.0).abs() < 0.1);
        });
    }
    let shown = lab.run([RANKLE, "fold", "run", "--html", "fold.html"]).succeeds().stdout;
    assert_contains(&shown, "main > rates > stress (phases.c:");
    assert_contains(&fs::read_to_string(lab.path("fold.html")).unwrap(), "ROUTINE stress(void)");
    assert_contains(
        &lab.run([RANKLE, "fold", "run", "--region", "flux"]).exits(2).stderr,
        "these: fluxes",
    );
    for (format, path) in [("paraver", "a.prv"), ("otf2", "b")] {
        lab.run([RANKLE, "export", "run", "--to", format, "-o", path]).succeeds();
        let (exported, recorded) = (fold(&lab, path, &[]), fold(&lab, "run", &[]));
        for key in ["regions.0.samples", "regions.0.phases.0.stack", "regions.0.phases.0.source"] {
            assert_eq!(exported.get(key), recorded.get(key), "{key} in {format}");
        }
        let ratio =
            rate(phase_at(&exported, 0.1), "cells") / rate(phase_at(&recorded, 0.1), "cells");
        assert!((ratio - 1.0).abs() < 0.01, "{ratio} in {format}");
    }
}

#[test]
fn sampling_does_not_lock_onto_a_loop_of_its_own_period() {
    let lab = lab();
    let job = mpi().launch(1, argv![phases_program(&lab, mpi()), "rates", 300]);
    retry(|| {
        record(&lab, USUAL_RATE, &job);
        let folded = fold(&lab, "run", &[]);
        folded.assert("rate_hz", json!(100));
        folded.assert_near("samples", 300.0, 60.0);
        for (at, share) in [0.5, 0.3, 0.2].into_iter().enumerate() {
            folded.assert_near(&format!("routines.{at}.share"), share, 0.08);
        }
        let report = lab.report("run");
        let cells = report.list("counters").iter().find(|it| it["name"] == "cells").unwrap();
        assert!(
            (cells["total"].as_f64().unwrap() / (300.0 * 28_000.0) - 1.0).abs() < 0.1,
            "{cells}"
        );
    });
}

#[test]
fn stacks_are_rebuilt_from_three_frames() {
    let lab = lab();
    let job = mpi().launch(1, argv![phases_program(&lab, mpi()), "stacks", 150]);
    let deepest = |fold: &Report| {
        let stacks = fold.list("regions.0.phases").iter().map(|it| &it["stack"]);
        let mut deepest = Vec::from_iter(
            stacks.filter(|it| it.as_array().unwrap().last() == Some(&json!("gather"))).cloned(),
        );
        deepest.dedup();
        Value::from(deepest)
    };
    let expected = json!([
        ["main", "stacks", "solve", "smooth", "apply", "multiply", "gather"],
        ["main", "stacks", "solve", "residual", "apply", "multiply", "gather"],
        ["main", "stacks", "output", "multiply", "gather"],
    ]);
    retry(|| {
        record(&lab, &["--sample", "1000"], &job);
        assert_eq!(deepest(&fold(&lab, "run", &[])), expected);
        let cut = fold(&lab, "run", &["--stack-depth", "3"]);
        assert_eq!(deepest(&cut), expected);
        assert!(cut.number("rebuilt.but_for_recursion") > 0.9 * cut.number("rebuilt.samples"));

        record(&lab, &["--sample", "1000", "--stack-depth", "3"], &job);
        let limited = fold(&lab, "run", &["--stack-depth", "3"]);
        assert_eq!((deepest(&limited), limited.get("rebuilt")), (expected.clone(), &Value::Null));
    });
}

#[test]
fn an_imbalance_names_the_routine_and_the_line() {
    let lab = lab();
    let job = mpi().launch(2, argv![phases_program(&lab, mpi()), "imbalance", 150]);
    let line = json!(place_of("examples/phases.c", "WORK(5, 1)"));
    retry(|| {
        assert_contains(
            &record(&lab, USUAL_RATE, &job).stderr,
            "The most extra time is in refine (phases.c:",
        );
        lab.report("run").assert("findings.0.extra_time.source", line.clone());
        let folded = fold(&lab, "run", &[]);
        assert_eq!(
            (folded.get("comparison.heavy_rank"), folded.get("comparison.routines.0.source")),
            (&json!(1), &line)
        );
    });
}

#[test]
fn openmp_threads_are_sampled_with_cpp_names() {
    let lab = Lab::new().with("OMPI_MCA_hwloc_base_binding_policy", "none");
    let job = mpi().launch(1, lab.build_with(mpi(), "sampled.cpp", &["-O2", "-fopenmp"]));
    retry(|| {
        record(&lab, &["--sample", "500"], &job);
        let report = lab.report("run");
        report.assert("findings.0.id", json!("openmp-imbalance"));
        report.assert("findings.0.extra_time.function", json!("solver::Patch<double>::refine"));
        report.assert(
            "findings.0.extra_time.source",
            json!(place_of("sampled.cpp", "the extra work")),
        );
    });
}

#[test]
fn fortran_has_its_names_and_counters() {
    let lab = lab();
    let flags = lab.run([RANKLE, "flags", "--fortran"]).succeeds().stdout;
    let (compiler, flags) = (mpi().compiler("mpifort"), Vec::from_iter(flags.split_whitespace()));
    lab.run(argv![compiler, "-O2", "-g", source("sampled.f90"), flags, "-o", "sampled"]).succeeds();
    let job = mpi().launch(1, lab.path("sampled"));
    record(&lab, &["--sample", "1000"], &job);
    assert_eq!(functions(&fold(&lab, "run", &[]))[0], "grid::relax");
    let report = lab.report("run");
    assert_eq!(
        report.list("counters").iter().find(|it| it["name"] == "rows").unwrap()["total"],
        20_000.0
    );
}

#[test]
fn rust_has_its_names() {
    let lab = Lab::new();
    record(
        &lab,
        &["--sample", "1000"],
        mpi().launch(1, [RANKLE, "bench", "quake", "--steps", "150"]),
    );
    let stack = fold(&lab, "run", &[]).get("regions.0.phases").to_string();
    assert_contains(&stack, "rankle_workloads::quake::simulation::Simulation::advance");
}

#[test]
fn every_thread_is_sampled_and_streams_are_used_again() {
    let lab = Lab::new().with("OMPI_MCA_hwloc_base_binding_policy", "none");
    let job = mpi().launch(1, argv![lab.build_with(mpi(), "sampled.c", &["-O2"]), "threads"]);
    retry(|| {
        record(&lab, &["--sample", "300"], &job);
        let folded = fold(&lab, "run", &[]);
        assert_eq!(functions(&folded)[..2], ["helper", "visitor"]);
        assert_eq!(phase_at(&folded, 0.1)["stack"], json!(["main", "threads", "compute"]));
        assert_eq!(phase_at(&folded, 0.7)["stack"], json!(["helper"]));
        let trace = rankle_trace::Trace::open(
            &rankle_trace::folder::RunFolder::new(lab.path("run")),
            |_| {},
        );
        assert!(trace.unwrap().threads(rankle_trace::Rank(0)) <= 8);
    });
}

#[test]
fn page_faults_and_sleep_have_their_phases() {
    let lab = Lab::new();
    let job = mpi().launch(1, argv![lab.build_with(mpi(), "sampled.c", &["-O2"]), "faults"]);
    retry(|| {
        record(&lab, &["--sample", "1000"], &job);
        let folded = fold(&lab, "run", &[]);
        let phases = folded.list("regions.0.phases");
        let faults = |it: &Value| {
            let width = it["end"].as_f64().unwrap() - it["start"].as_f64().unwrap();
            rate(it, "page faults") * width * folded.number("regions.0.duration_s")
        };
        let touching =
            phases.iter().filter(|it| it["stack"].as_array().unwrap().contains(&json!("touch")));
        assert!((touching.map(faults).sum::<f64>() - 256.0).abs() < 15.0, "{phases:#?}");
        let asleep = phase_at(&folded, 0.9);
        // Awake, it would have 600. Waking up is work, and gets a few.
        assert!(asleep["samples"].as_u64().unwrap() < 30, "{asleep:#}");
        assert!(rate(asleep, "CPU time") < 0.2e9, "{asleep:#}");
        assert!(rate(phase_at(&folded, 0.1), "CPU time") > 0.8e9);
    });
}

#[test]
fn no_system_call_is_cut_short_and_no_root_is_needed() {
    let lab = Lab::new();
    // Capabilities within a namespace of one's own count for nothing in perf_event.
    let Some(unprivileged) = lab.unshare(&["--user", "--map-root-user"]) else { return };
    let job = mpi().launch(1, argv![lab.build_with(mpi(), "sampled.c", &["-O2"]), "syscalls"]);
    let finished = record(&lab, &["--sample", "5000"], argv![unprivileged, job]);
    assert_eq!(finished.stdout, "0 calls were cut short, 0 descriptors are in the way\n");
    assert_eq!(functions(&fold(&lab, "run", &[]))[0], "compute");
}

#[test]
fn descriptors_that_the_program_has_taken_over_are_left_alone() {
    let lab = Lab::new();
    let job = mpi().launch(1, argv![lab.build_with(mpi(), "sampled.c", &["-O2"]), "closes"]);
    assert_eq!(record(&lab, USUAL_RATE, job).stdout, "its own\n");
    assert_contains(&lab.report("run").get("warnings").to_string(), "closed the descriptors");
}

#[test]
fn short_threads_of_python_count_too() {
    let lab = Lab::new();
    record(&lab, USUAL_RATE, mpi().launch(1, python(&lab, mpi(), "counts.py")));
    let report = lab.report("run");
    report.assert_whole();
    let cells = report.list("counters").iter().find(|it| it["name"] == "cells").unwrap();
    assert_eq!(cells["total"], 4000.0);
}

#[test]
fn damaged_samples_are_a_warning() {
    let lab = Lab::new();
    let job = mpi().launch(1, argv![lab.build_with(mpi(), "sampled.c", &["-O2"]), "stall"]);
    record(&lab, &["--sample", "5000"], job);
    // Nearly all of this file is samples.
    let mut bytes = fs::read(lab.path("run/rank-0.events")).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(lab.path("run/rank-0.events"), bytes).unwrap();
    for figures in [lab.report("run"), fold(&lab, "run", &[])] {
        assert_contains(&figures.get("warnings").to_string(), "Some samples are damaged");
    }
}

#[test]
fn lost_samples_are_counted() {
    let lab = Lab::new();
    let job =
        mpi().launch(1, argv![lab.build_with(mpi(), "sampled.c", &["-O2", "-rdynamic"]), "stall"]);
    retry(|| {
        record(&lab, &["--sample", "1000"], &job);
        let report = lab.report("run");
        assert!(report.number("samples.lost") > 500.0);
        assert!(
            (report.number("samples.lost") + report.number("samples.count") - 2100.0).abs() < 500.0
        );
        assert_contains(&report.get("warnings").to_string(), "are lost. Sample at a lower rate");
    });
}

#[test]
fn a_killed_job_keeps_its_samples() {
    let lab = Lab::new();
    let job = mpi().launch(1, argv![lab.build_with(mpi(), "sampled.c", &["-O2"]), "hang"]);
    let running = lab.start(argv![RANKLE, "record", "-o", "run", USUAL_RATE, "--", job]);
    wait_until("the work", || running.stdout().contains("worked"));
    wait_until("the samples", || lab.report("run").number("samples.count") >= 10.0);
    running.kill_all();
    running.wait();
    let folded = fold(&lab, "run", &[]);
    assert_eq!((functions(&folded)[0], folded.list("regions").len()), ("compute", 0));
    assert_contains(&folded.get("unfolded.0.why").to_string(), "too few instances: it has 1");
    assert_contains(&folded.get("warnings").to_string(), "Nothing could be folded");
}

#[test]
fn where_sampling_is_forbidden_or_off_the_rest_is_recorded() {
    let lab = Lab::new();
    let (forbidding, program) = (lab.build(mpi(), "without_perf.c"), lab.planted(mpi()));
    let job = |prefix: &[String]| mpi().launch(2, argv![prefix, program, "balanced", 5]);
    let remedy = "because perf_event_open is forbidden; allow it";
    record(&lab, USUAL_RATE, job(&argv![forbidding]));
    let report = lab.report("run");
    report.assert_whole();
    assert_contains(&report.get("warnings").to_string(), remedy);
    assert_contains(&lab.run([RANKLE, "fold", "run"]).exits(2).stderr, remedy);
    record(&lab, &[], job(&argv!["env", "RANKLE_SAMPLE=fast"]));
    assert_contains(
        &lab.report("run").get("warnings").to_string(),
        "RANKLE_SAMPLE is fast; give a number",
    );
    record(&lab, &[], job(&[]));
    lab.report("run").assert("samples.rate_hz", Value::Null);
    assert_contains(
        &lab.run([RANKLE, "fold", "run"]).exits(2).stderr,
        "record it again with --sample 100",
    );
    assert_contains(
        &lab.run([RANKLE, "record", "--sample", "20000", "true"]).exits(2).stderr,
        "0..=10000",
    );
}

#[test]
fn stripped_and_rebuilt_binaries_give_module_and_offset() {
    let lab = lab();
    let (program, stripped) = (phases_program(&lab, mpi()), lab.path("stripped"));
    lab.run(argv!["strip", program, "-o", stripped]).succeeds();
    record(&lab, &["--sample", "1000"], mpi().launch(1, argv![stripped, "rates", 50]));
    let symbols = lab.run(argv!["nm", program]).succeeds().stdout;
    let flux =
        symbols.lines().find(|line| line.ends_with(" flux")).unwrap().split(' ').next().unwrap();
    assert_eq!(
        functions(&fold(&lab, "run", &[]))[0],
        format!("stripped+0x{}", flux.trim_start_matches('0'))
    );

    record(&lab, &["--sample", "1000"], mpi().launch(1, argv![program, "rates", 50]));
    fs::copy(lab.planted(mpi()), &program).unwrap();
    assert_eq!(functions(&fold(&lab, "run", &[]))[0], "flux");
    fs::remove_file(lab.path("run/samples.frames")).unwrap();
    let folded = fold(&lab, "run", &[]);
    assert!(functions(&folded)[0].starts_with("phases+0x"));
    assert_contains(&folded.get("warnings").to_string(), "phases was rebuilt since the run");
}
