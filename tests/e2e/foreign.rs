//! Traces that other tools make here, and ours in their readers. The exact figures of each format
//! are tested in crates/formats.

use std::fs;

use serde_json::json;

use crate::support::{Lab, RANKLE, Report, assert_contains, checkout, mpis, retry, source};

const SAMPLE: &str = "crates/formats/tests/samples/run.paje";

#[track_caller]
fn assert_is_ring(report: &Report) {
    report.assert("ranks", json!(2));
    report.assert("complete", json!(true));
    let calls = ["MPI_Irecv", "MPI_Isend", "MPI_Waitall", "MPI_Allreduce", "MPI_Send", "MPI_Recv"];
    let counts = calls.map(|call| report.number(&format!("mpi.calls.{call}.count")));
    assert_eq!(counts, [20.0, 20.0, 20.0, 20.0, 10.0, 10.0]);
    report.assert("messages.count", json!(30));
}

#[test]
fn eztraces_trace_opens_with_a_warning_of_what_it_omits() {
    let lab = Lab::new();
    // Debian's EZTrace is built for Debian's Open MPI, whichever MPIs the other tests use.
    lab.run(argv!["mpicc.openmpi", source("ring.c"), "-o", "ring"]).succeeds();
    lab.run(["mpirun.openmpi", "-n", "2", "eztrace", "-t", "openmpi", "./ring"]).succeeds();
    let report = lab.report("ring_trace");
    assert_is_ring(&report);
    assert_contains(&report.get("warnings").to_string(), "EZTrace omits the completions");
    report.assert("waits.late_sender_s", json!(null));
}

#[test]
fn simgrids_trace_and_its_dump_open() {
    let lab = Lab::new();
    lab.run(argv!["smpicc", source("ring.c"), "-o", "ring"]).succeeds();
    let tracing = ["-trace", "-trace-file", "ring.paje", "--cfg=tracing/smpi/display-sizes:yes"];
    lab.run(argv!["smpirun", "-np", 2, "-platform", source("two_hosts.xml"), tracing, "./ring"])
        .succeeds();
    let dump = lab.run(["pj_dump", "-u", "-l", "9", "--ignore-incomplete-links", "ring.paje"]);
    fs::write(lab.path("ring.csv"), dump.succeeds().stdout).unwrap();
    let (report, dumped) = (lab.report("ring.paje"), lab.report("ring.csv"));
    assert_is_ring(&report);
    report.assert("messages.bytes", json!(320));
    // Its links do not say where a receive with a wildcard came from.
    report.assert("waits.late_sender_s", json!(null));
    assert_eq!(dumped.get("mpi.time_s"), report.get("mpi.time_s"));
}

#[test]
fn each_export_is_read_by_another_reader_and_keeps_the_figures() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let report = lab.record_whole(mpi.launch(2, lab.build(mpi, "ring.c")));
    fs::write(lab.path("report.json"), report.get("mpi.calls").to_string()).unwrap();
    let venv = checkout().join("target/venv/bin/python").display().to_string();
    for (format, name, python) in [
        ("otf2", "a.otf2", "/usr/bin/python3"),
        ("paje", "a.paje", &venv),
        ("paraver", "a.prv", &venv),
        ("perfetto", "a.pftrace", &venv),
        ("perfetto", "a.json", &venv),
        ("parquet", "a.parquet", &venv),
        ("csv", "a.csv", &venv),
    ] {
        lab.run([RANKLE, "export", "run", "--to", format, "-o", name]).succeeds();
        lab.run(argv![python, source("other_readers.py"), name, "report.json"]).succeeds();
        let again = lab.report(name);
        assert_is_ring(&again);
        for key in ["efficiency", "mpi.calls", "messages", "waits.waited_s"] {
            assert_eq!(again.get(key), report.get(key), "{key} of {name}");
        }
        assert_eq!(again.sites(), report.sites(), "{name}");
    }
    let printed = lab.run(["otf2-print", "--warnings-as-errors", "a.otf2"]).succeeds();
    assert_eq!((printed.stdout.matches("\nMPI_IRECV ").count(), printed.stderr.as_str()), (20, ""));
}

#[test]
fn every_kind_of_call_and_a_crash_come_back() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    for (name, ranks, arguments) in [
        ("collectives.c", 2, &[][..]),
        ("communicators.c", 4, &[]),
        ("requests.c", 2, &[]),
        ("file_io.c", 2, &[]),
        ("ends.c", 2, &["abort"]),
    ] {
        lab.record(mpi.launch(ranks, argv![lab.build(mpi, name), arguments]));
        let report = lab.report("run");
        for (format, file) in [
            ("otf2", "a.otf2"),
            ("perfetto", "a.pftrace"),
            ("paraver", "a.prv"),
            ("paje", "a.paje"),
        ] {
            let path = format!("{name}.out/{file}");
            lab.run([RANKLE, "export", "run", "--to", format, "-o", &path]).succeeds();
            let again = lab.report(&path);
            let factors = ["efficiency.load_balance", "efficiency.communication"];
            for key in ["complete", "mpi.total.count", "messages.count"].into_iter().chain(factors)
            {
                assert_eq!(again.get(key), report.get(key), "{key} of {path}");
            }
            // The other two formats have no requests, which waits and the replay need.
            if matches!(format, "otf2" | "perfetto") {
                let waits = [&again, &report].map(|it| it.get("waits.collective_s"));
                assert_eq!(waits[0], waits[1], "waits of {path}");
                let [theirs, ours] =
                    [&again, &report].map(|it| it.get("efficiency.transfer").as_f64());
                let is_close =
                    theirs.zip(ours).map_or(theirs == ours, |(a, b)| (a - b).abs() < 0.005);
                assert!(is_close, "transfer of {path}: {theirs:?} against {ours:?}");
            }
        }
    }
}

#[test]
fn eztraces_threads_wait_for_each_other() {
    let lab = Lab::new();
    lab.run(argv!["gcc", "-fopenmp", source("uneven_team.c"), "-o", "team"]).succeeds();
    retry(|| {
        lab.remove("team_trace");
        lab.run(["eztrace", "-t", "openmp", "./team"]).succeeds();
        lab.report("team_trace").assert_near("efficiency.openmp_load_balance", 2.0 / 3.0, 0.1);
    });
}

#[test]
fn every_command_takes_another_tools_trace_and_leaves_it_alone() {
    let lab = Lab::new();
    fs::create_dir(lab.path("theirs")).unwrap();
    fs::copy(source(SAMPLE), lab.path("theirs/a.paje")).unwrap();
    let shown = lab.run([RANKLE, "report", "theirs", "--html", "a.html"]).succeeds();
    assert_contains(&shown.stdout, "load balance 66.7%");
    assert_contains(&fs::read_to_string(lab.path("a.html")).unwrap(), "<!doctype html>");
    let in_ms = lab.run([RANKLE, "report", "theirs", "--json", "--time-unit", "ms"]).succeeds();
    Report::parse(&in_ms.stdout).assert("duration_s", json!(11e-6));
    let diff = lab.run(argv![RANKLE, "diff", "theirs", source(SAMPLE).with_extension("prv")]);
    assert_contains(&diff.succeeds().stderr, "taken as seconds");

    let refused = lab.run([RANKLE, "export", "theirs", "--to", "csv", "-o", "theirs/a.paje"]);
    assert_contains(&refused.exits(2).stderr, "is part of the trace");
    lab.run([RANKLE, "report", "theirs", "--html", "theirs/a.paje"]).exits(2);
    assert_eq!(lab.list("theirs"), ["a.paje"]);
    assert_eq!(fs::read(lab.path("theirs/a.paje")).unwrap(), fs::read(source(SAMPLE)).unwrap());
}

#[test]
fn a_missing_libotf2_names_its_package() {
    let lab = Lab::new();
    let export = |name| argv![RANKLE, "export", source(SAMPLE), "--to", "otf2", "-o", name];
    lab.run(export("a")).succeeds();
    let lab = lab.with("RANKLE_OTF2_LIBRARY", "/nowhere/libotf2.so");
    for command in [argv![RANKLE, "report", "a"], export("b")] {
        assert_contains(&lab.run(command).exits(2).stderr, "libopen-trace-format2-10");
    }
    assert!(!lab.path("b").exists());
}
