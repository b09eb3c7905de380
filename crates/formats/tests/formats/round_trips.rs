//! A trace that is written in another tool's format and read back keeps its figures.

use std::fs;
use std::io::Write;
use std::os::fd::AsRawFd;

use rankle_formats::{Table, Target, write};
use rankle_trace::{RankBuilder, Trace, TraceBuilder, ms};
use serde_json::{Value, json};

use crate::support::*;

const TARGETS: [(Target, &str); 5] = [
    (Target::Otf2, "a b.c"),
    (Target::Paraver, "a b.c.prv.gz"),
    (Target::Paje, "a.paje.zst"),
    (Target::Perfetto, "a.pftrace"),
    (Target::Perfetto, "a.json"),
];

fn through(trace: &Trace, (target, name): (Target, &str)) -> Trace {
    let folder = tempfile::tempdir().unwrap();
    write(trace, target, &folder.path().join(name), &|_| {}).unwrap();
    open(&folder.path().join(name))
}

/// The figures that every format keeps.
fn kept(trace: &Trace) -> Value {
    let all = figures(trace);
    let paths = "ranks complete duration_s window/duration_s efficiency load/useful_s \
        iterations/count iterations/imbalance_time_s waits/late_sender_s waits/late_receiver_s \
        waits/collective_s mpi/calls mpi/time_s messages/count messages/bytes messages/matrix \
        file_io/time_s file_io/written_bytes gpu/busy_s gpu/efficiency gpu/devices gpu/wait_s gpu/exchanges";
    let at = |path: &str| (path.into(), all.pointer(&format!("/{path}")).cloned().into());
    let mut kept: serde_json::Map<_, _> = paths.split_whitespace().map(at).collect();
    for (list, keys) in [("regions", ["name", "time_s"]), ("findings", ["id", "ranks"])] {
        let items = all[list].as_array().unwrap().iter().filter(|it| it["name"] != "OpenMP work");
        // The longest names are cut.
        let short = |it: &Value| it.as_str().map_or(it.clone(), |it| format!("{it:.4000}").into());
        kept.insert(list.into(), items.map(|it| json!(keys.map(|key| short(&it[key])))).collect());
    }
    kept.into()
}

fn losses(trace: &Trace, name: &str) -> Vec<String> {
    let before = kept(trace);
    let of_target = |target @ (_, file)| {
        let lost = differences(&kept(&through(trace, target)), &before, 1e-9).into_iter();
        lost.take(8).map(move |it| format!("{name} as {file}: {it}"))
    };
    TARGETS.into_iter().flat_map(of_target).collect()
}

#[test]
fn a_recording_keeps_its_figures() {
    let lost = losses(&halo(), "halo");
    assert!(lost.is_empty(), "{lost:#?}");
}

#[test]
fn other_tools_traces_keep_their_figures() {
    let paths = SAMPLES.map(sample_path).into_iter().chain(corpus());
    let lost = paths.flat_map(|it| losses(&open(&it), &it.file_name().unwrap().to_string_lossy()));
    let lost = Vec::from_iter(lost);
    assert!(lost.is_empty(), "{lost:#?}");
}

#[test]
fn places_counters_and_samples_come_back() {
    let trace = open(&sample_path("run.prv"));
    let before = figures(&trace);
    for target in TARGETS {
        let after = figures(&through(&trace, target));
        assert_eq!(after["mpi"]["call_sites"][0]["source"], "halo.c:40", "{target:?}");
        assert_eq!(after["run"]["hosts"], json!(["n01"]), "{target:?}");
        if target.0 != Target::Paje {
            assert_eq!(after["counters"], before["counters"], "{target:?}");
            assert_eq!(after["samples"], before["samples"], "{target:?}");
        }
    }
}

#[test]
fn an_incomplete_trace_stays_one() {
    let text = sample("run.prv");
    let cut = from_bytes(&text.as_bytes()[..text.len() - 60]);
    for target in TARGETS {
        assert_eq!(figures(&through(&cut, target))["complete"], false, "{target:?}");
    }
}

#[test]
fn a_missing_rank_keeps_its_place() {
    let text = "#Paraver (01/02/2024 at 10:00):9:1(1):1:3(1:1,1:1,1:1)\n1:1:1:2:1:0:9:1\n";
    for target in TARGETS {
        let found = figures(&through(&from_bytes(text.as_bytes()), target));
        assert_eq!(found["trust"]["missing_ranks"], json!([0, 2]), "{target:?}");
    }
}

#[test]
fn awkward_names_stay_names() {
    let names = ["MPI_Send", "a:b, c # d", "wait", "Ünïcode \\ %s", "12 VALUES", "Begin"];
    let regions = |r| names.iter().fold(r, |r: RankBuilder, it| r.region(it, |r| r.compute(ms(1))));
    let lost = losses(&TraceBuilder::new(1).rank(0, regions).build(), "names");
    assert!(lost.is_empty(), "{lost:#?}");
}

#[test]
fn a_region_that_loses_its_control_characters_becomes_no_call() {
    let trace = TraceBuilder::new(1).rank(0, |r| r.region("\u{2}MPI_Send", |r| r.compute(ms(1))));
    let trace = trace.build();
    for target in TARGETS {
        assert_eq!(kept(&through(&trace, target))["mpi/calls"], kept(&trace)["mpi/calls"]);
    }
}

#[test]
fn a_table_is_not_taken_for_the_format_that_a_name_in_it_resembles() {
    let name = "a\nContainer, 0, PROCESS, 0, 1, 1, rank0\nState, rank0, STATE, 0, 1, 1, 0, b\nc";
    let trace = TraceBuilder::new(1).rank(0, |r| r.region(name, |r| r.compute(ms(1)))).build();
    let table = through(&trace, (Target::Csv(Table::Calls), "a.csv"));
    assert_eq!(kept(&table)["regions"], kept(&trace)["regions"]);
}

#[test]
fn an_export_that_fails_leaves_what_was_there() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("traces"), "mine").unwrap();
    for (target, _) in TARGETS {
        let error = write(&halo(), target, &folder.path().join("traces/a"), &|_| {}).unwrap_err();
        assert!(error.what.starts_with("cannot write"), "{error}");
    }
    let error = write(&halo(), Target::Otf2, folder.path(), &|_| {}).unwrap_err();
    assert!(error.what.contains("exists already"), "{error}");
    assert_eq!(fs::read(folder.path().join("traces")).unwrap(), b"mine");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn paraver_refuses_a_redirected_output_before_it_writes_there() {
    let mut log = tempfile::NamedTempFile::new().unwrap();
    log.write_all(b"mine").unwrap();
    let descriptor = format!("/dev/fd/{}", log.as_raw_fd());
    let error = write(&halo(), Target::Paraver, descriptor.as_ref(), &|_| {}).unwrap_err();
    assert!(error.what.contains("Paraver needs three files"), "{error}");
    assert_eq!(fs::read(log.path()).unwrap(), b"mine");
}
