//! `rankle diff`, on built runs and on recordings.

use std::fs;

use rankle_trace::folder::RunFolder;
use rankle_trace::{TraceBuilder, us};
use serde_json::json;

use crate::support::{Finished, Lab, RANKLE, Report, assert_contains, mpis, place_of, retry};

/// Writes a run of 100 iterations, in which each rank computes for its time.
fn write(lab: &Lab, name: &str, loads_us: &[u64]) {
    let builder = TraceBuilder::new(loads_us.len() as u32).each_rank(|rank, r| {
        r.repeat(100, |r| r.compute(us(loads_us[rank as usize])).at(40).allreduce(8))
    });
    builder.write(&RunFolder::new(lab.path(name))).unwrap();
}

fn diff(lab: &Lab, words: &str) -> Finished {
    lab.run(argv![RANKLE, "diff", Vec::from_iter(words.split(' '))])
}

fn json_of(lab: &Lab, words: &str, status: i32) -> Report {
    Report::parse(&diff(lab, &format!("{words} --json")).exits(status).stdout)
}

#[test]
fn the_view_gives_the_verdict_and_then_what_changed() {
    let lab = Lab::new();
    write(&lab, "old", &[10_000, 10_000]);
    write(&lab, "new", &[10_000, 20_000]);
    assert_eq!(diff(&lab, "old new --fail-above 5%").exits(1).stdout, include_str!("diff.snap"));
    diff(&lab, "old new").succeeds();
    diff(&lab, "new old --fail-above 0").succeeds();
    let same = json_of(&lab, "old old --fail-above 5", 0);
    same.assert("verdict", json!("noise"));
    same.assert("gate.outcome", json!("passed"));
    same.assert("efficiency.openmp.change", json!(null));
    assert_contains(&diff(&lab, "old old --fail-above 1").succeeds().stdout, "too noisy");
    json_of(&lab, "old new --window 0:0.5 --fail-above 5", 1)
        .assert("judged", json!("iteration_time_s"));
}

#[test]
fn repeats_come_in_a_folder_or_a_list() {
    let lab = Lab::new();
    for (number, load_us) in [(1, 9_990), (2, 10_000), (3, 10_010)] {
        write(&lab, &format!("old/{number}"), &[load_us; 2]);
        write(&lab, &format!("new{number}"), &[load_us + 200; 2]);
    }
    fs::write(lab.path("old/notes.txt"), "no run").unwrap();
    let report = json_of(&lab, "old new1,new2,new3, --fail-above 1", 1);
    report.assert("before.runs", json!(["old/1", "old/2", "old/3"]));
    report.assert_near("run_time_s.relative", 0.02, 1e-9);
    report.assert_near(
        "run_time_s.interval.0",
        0.02 - 2.776 * 0.001 * (2.0_f64 / 3.0).sqrt(),
        1e-6,
    );

    write(&lab, "new1,new2", &[10_000; 2]);
    json_of(&lab, "old new1,new2", 0).assert("after.runs", json!(["new1,new2"]));
}

#[test]
fn a_command_that_fails_after_mpi_finalize_fails_the_gate() {
    let lab = Lab::new();
    let mpi = mpis().next().unwrap();
    let job = mpi.launch(2, argv![lab.planted(mpi), "balanced", 5]);
    let script = "\"$@\"; exit 3";
    let record = lab.run(argv![RANKLE, "record", "-o", "new", "--", "sh", "-c", script, "sh", job]);
    assert_contains(&record.exits(3).stderr, "ended with status 3");
    assert_eq!(fs::read_to_string(lab.path("new/exit-status.txt")).unwrap(), "3\n");
    write(&lab, "old", &[1_000_000; 2]);
    json_of(&lab, "old new --fail-above 5", 1)
        .assert("gate.reason", json!("the command of new ended with status 3."));
}

#[test]
fn bad_sides_and_limits_are_refused() {
    let lab = Lab::new();
    write(&lab, "two", &[100; 2]);
    write(&lab, "three", &[100; 3]);
    fs::create_dir(lab.path("empty")).unwrap();
    fs::write(lab.path("file"), "text").unwrap();
    for (words, cause) in [
        ("two absent", "cannot read absent"),
        ("two,absent two", "cannot read absent"),
        ("file two", "file is in no format"),
        ("two empty", "holds none"),
        (", two", "has no run"),
        ("two,./two two", "twice"),
        ("two two,three", "three has 3 ranks"),
        ("two two --fail-above -5", "percentage"),
        ("two two --fail-above nan", "percentage"),
        ("two two --window 50:", "the run ends"),
    ] {
        let finished = diff(&lab, &format!("{words} --json")).exits(2);
        assert_contains(&finished.stderr, cause);
        assert_eq!(finished.stdout, "");
    }
}

#[test]
fn recordings_show_a_planted_imbalance_and_a_killed_run_fails_the_gate() {
    let lab = Lab::new();
    let mpi = mpis().next().unwrap();
    let planted = lab.planted(mpi);
    let record = |mode: &str| {
        lab.record(mpi.launch(2, argv![planted, mode, 50]));
        lab.remove(mode);
        fs::rename(lab.path("run"), lab.path(mode)).unwrap();
    };
    retry(|| {
        ["balanced", "imbalance"].into_iter().for_each(record);
        let report = json_of(&lab, "balanced imbalance", 0);
        report.assert("verdict", json!("slower"));
        report.assert("changes.0.kind", json!("computation"));
        report.assert("changes.0.rank", json!(1));
        report.assert("changes.0.source", json!(place_of("examples/planted.c", "MPI_Allreduce(")));
    });
    record("killed");
    let report = json_of(&lab, "imbalance killed --fail-above 5", 1);
    report.assert("verdict", json!("unknown"));
    assert_contains(
        &diff(&lab, "killed imbalance --fail-above 5").exits(2).stderr,
        "did not finish",
    );
}
