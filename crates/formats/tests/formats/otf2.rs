//! Archives that tests/programs/planted_otf2.c writes with libotf2 alone.

use std::fs;
use std::process::Command;
use std::sync::OnceLock;

use proptest::prelude::*;
use rankle_formats::{Options, belongs_to, read};
use serde_json::json;
use tempfile::TempDir;

use crate::support::*;

fn planted(mode: &str, iterations: u32) -> TempDir {
    const PROGRAM: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/planted_otf2");
    static BUILT: OnceLock<()> = OnceLock::new();
    BUILT.get_or_init(|| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs/planted_otf2.c");
        let builds = |library| {
            Command::new("cc")
                .args([source, library, "-o", PROGRAM])
                .output()
                .unwrap()
                .status
                .success()
        };
        assert!(
            builds("-lopen-trace-format2") || builds("-lotf2"),
            "this test needs libotf2's headers"
        );
    });
    let folder = tempfile::tempdir().unwrap();
    let status =
        Command::new(PROGRAM).arg(folder.path()).args([mode, &iterations.to_string()]).status();
    assert!(status.unwrap().success());
    folder
}

#[test]
fn mappings_offsets_and_communicators_are_applied() {
    let found = figures(&open(planted("mpi", 0).path()));
    let cells =
        json!([{"from": 0, "to": 1, "count": 3, "bytes": 700}, {"from": 1, "to": 1, "bytes": 800}]);
    let expected = json!({
        "ranks": 2, "complete": true, "warnings": [], "duration_s": 0.002, "run": {"hosts": ["n0", "n1"]},
        "messages": {"count": 4, "unmatched": 0, "matrix": {"cells": cells}},
        "waits": {"late_sender_s": 400e-6, "collective_s": 250e-6},
        "mpi": {"calls": {"MPI_Put": {"bytes": 64}, "MPI_Bcast": {"bytes": 48}, "MPI_Iallreduce": {"bytes": 16}}},
        "file_io": {"time_s": 10e-6, "written_bytes": 4000},
    });
    assert_has(&found, expected);
}

#[test]
fn threads_streams_and_meters_are_no_ranks() {
    let found = figures(&open(planted("threads", 0).path()));
    let threads = [("cpu", 400e-6), ("cpu", 800e-6), ("gpu", 50e-6), ("cpu", 860e-6)];
    let expected = json!({
        "ranks": 2, "gpu": {"busy_s": [50e-6, null]},
        "threads": threads.map(|(kind, work_s)| json!({"kind": kind, "work_s": work_s})),
        "openmp": {"threads": 2, "regions": [{"source": "solver.c:81", "max_work_s": 800e-6}]},
        "counters": [{"name": "power", "unit": "W", "mean": -1.5}],
        "samples": {"count": 2},
    });
    assert_has(&found, expected);
    assert_says(&found["warnings"], &["switched off"]);
}

#[test]
fn the_anchor_may_have_any_name_and_the_files_be_compressed() {
    let folder = planted("mpi", 0);
    let (expected, path) = (figures(&open(folder.path())), |name| folder.path().join(name));
    for part in ["planted.def", "planted", "planted/10.evt"] {
        assert_eq!(figures(&open(&path(part))), expected, "{part}");
        for file in ["planted.otf2", "planted.def", "planted/20.evt"] {
            assert!(belongs_to(&path(file), &path(part)), "{file} to {part}");
        }
    }
    fs::rename(path("planted.otf2"), path("my run.anchor")).unwrap();
    let packed = zstd::encode_all(&fs::read(path("planted/10.evt")).unwrap()[..], 1).unwrap();
    fs::write(path("planted/10.evt.zst"), packed).unwrap();
    fs::remove_file(path("planted/10.evt")).unwrap();
    assert_eq!(figures(&open(&path("my run.anchor"))), expected);
}

#[test]
fn cut_and_missing_files_are_named() {
    let folder = planted("long", 100_000);
    let path = |name| folder.path().join(name);
    assert_has(
        &figures(&open(folder.path())),
        json!({"complete": true, "messages": {"count": 200_000}}),
    );

    let events = fs::read(path("planted/10.evt")).unwrap();
    fs::write(path("planted/10.evt"), &events[..events.len() / 2]).unwrap();
    let found = figures(&open(folder.path()));
    assert_says(&found["warnings"], &["are cut", "event ", "planted/10.evt"]);
    assert!((0.45..0.55).contains(&found["window"]["duration_s"].as_f64().unwrap()));

    fs::remove_file(path("planted/10.evt")).unwrap();
    let found = figures(&open(folder.path()));
    assert_has(&found, json!({"complete": false, "trust": {"missing_ranks": [1]}}));
    assert_has(
        &found["messages"],
        json!({"count": 200_000, "unmatched": 200_000, "bytes": 1_600_000}),
    );

    fs::remove_file(path("planted.def")).unwrap();
    let error = read(folder.path(), Options::default(), &|_| {}).map(drop).unwrap_err();
    assert!(error.what.contains("definitions"), "{error}");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn damage_gives_figures_or_a_remedy(
        file in prop::sample::select(&[".otf2", ".def", "/10.def", "/10.evt", "/20.evt"]),
        at: prop::sample::Index,
        byte: Option<u8>,
    ) {
        let folder = planted("mpi", 0);
        let path = folder.path().join(format!("planted{file}"));
        let mut bytes = fs::read(&path).unwrap();
        let at = at.index(bytes.len());
        match byte {
            Some(byte) => bytes[at] = byte,
            None => bytes.truncate(at),
        }
        fs::write(path, bytes).unwrap();
        match read(folder.path(), Options::default(), &|_| {}) {
            Ok(trace) => prop_assert!(figures(&trace)["mpi"]["total"]["count"].as_u64() <= Some(25)),
            Err(error) => prop_assert!(!error.help.is_empty()),
        }
    }
}
