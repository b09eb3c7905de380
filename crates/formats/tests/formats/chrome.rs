//! The ways of Chrome's JSON.

use std::fs;

use rankle_formats::{Options, read};
use serde_json::json;

use crate::support::*;

/// One rank of a PyTorch job: two steps of 100 µs, with kernels on two streams that overlap.
fn pytorch(rank: u32, kernel_us: u32) -> String {
    let slice = |category: &str, name: &str, (pid, tid): (u32, u32), ts: u32, dur: u32| json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur});
    let events = json!([
        {"ph": "M", "name": "process_labels", "pid": 0, "args": {"labels": "GPU 0"}},
        {"ph": "X", "cat": "Trace", "name": "Profiler", "pid": "Spans", "tid": "Profiler", "ts": 0, "dur": 200},
        slice("cpu_op", "aten::mm", (77, 77), 0, 30),
        slice("user_annotation", "ProfilerStep#4", (77, 77), 0, 100),
        slice("user_annotation", "ProfilerStep#5", (77, 77), 100, 100),
        slice("kernel", "gemm<1, 2>", (0, 7), 20, kernel_us),
        slice("gpu_memcpy", "Memcpy HtoD", (0, 9), 10, 20),
    ]);
    json!({"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events}).to_string()
}

#[test]
fn a_gpu_and_a_word_are_no_ranks() {
    let found = figures_of(pytorch(1, 50));
    assert_has(&found, json!({"ranks": 1, "gpu": {"busy_s": [6e-5]}, "iterations": {"count": 2}}));
    let threads =
        json!([{"kind": "cpu"}, {"kind": "gpu", "work_s": 5e-5}, {"name": "GPU 0 stream 9"}]);
    assert_has(&found["threads"], threads);
    assert_has(
        &found["regions"][0],
        json!({"name": "ProfilerStep", "time_s": 2e-4, "self_s": 1.7e-4}),
    );
    assert_says(&found["notes"], &["only rank 1 of 2"]);
}

#[test]
fn a_folder_has_a_file_for_each_rank() {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    put("a.json", pytorch(1, 50));
    put("b.json", pytorch(0, 90));
    assert_has(
        &figures(&open(folder.path())),
        json!({"ranks": 2, "gpu": {"busy_s": [1e-4, 6e-5]}}),
    );
    put("c.json", pytorch(0, 70));
    let error = read(folder.path(), Options::default(), &|_| {}).map(drop).unwrap_err();
    assert!(error.what.contains("holds 3 traces"), "{error}");
}

#[test]
fn the_events_may_stand_in_any_wrapping_and_order() {
    let text = sample("run.json");
    let mut events = Vec::from_iter(text.lines().skip(2).map(|line| line.trim_end_matches(',')));
    events.pop();
    let pretty = format!("{:#}", serde_json::from_str::<serde_json::Value>(&text).unwrap());
    let reversed = Vec::from_iter(events.iter().rev().copied()).join(",");
    for saved in [
        format!("[{},\n", events.join(",\n")),
        events.join("\n"),
        pretty,
        text.replace(":64", ":64.0"),
        format!("[{reversed}]"),
    ] {
        let (found, expected) = (figures_of(&saved), figures_of(&text));
        for key in ["complete", "efficiency", "mpi", "messages", "waits", "counters"] {
            assert_eq!(found[key], expected[key], "{key} of {saved}");
        }
    }
}

#[test]
fn a_broken_event_costs_only_itself() {
    let text = sample("run.json").replace(r#""ph":"s","pid""#, r#""ph":"s" pid"#);
    let (found, offset) = (figures_of(&text), text.find(r#"{"ph":"s""#).unwrap());
    assert_says(&found["warnings"], &["cannot be read", &format!("byte {offset} ")]);
    assert_has(&found, json!({"complete": false, "counters": [{"name": "memory", "max": 512}]}));
}

#[test]
fn samples_have_stacks() {
    let text = json!({
        "traceEvents": [{"ph": "X", "pid": 1, "tid": 5, "ts": 0, "dur": 9, "name": "run"}],
        "samples": [{"tid": 5, "ts": 2, "sf": 8}, {"tid": 5, "ts": 1, "sf": 8}, {"tid": 5, "ts": 3, "sf": 7}],
        "stackFrames": {"7": {"name": "main"}, "8": {"name": "solve", "parent": 7}},
    });
    let functions = json!([{"function": "solve", "count": 2}, {"function": "main", "count": 1}]);
    assert_has(
        &figures_of(text.to_string())["samples"],
        json!({"count": 3, "functions": functions}),
    );
}

#[test]
fn a_lost_or_empty_file_is_a_missing_rank() {
    let folder = tempfile::tempdir().unwrap();
    let text = r#"[{"ph":"X","pid":1,"ts":0,"dur":9,"name":"MPI_Barrier"}]"#;
    for (rank, text) in [(0, text), (2, text), (3, "")] {
        fs::write(folder.path().join(format!("rank{rank}.json")), text).unwrap();
    }
    assert_has(
        &figures(&open(folder.path())),
        json!({"complete": false, "trust": {"missing_ranks": [1, 3]}}),
    );
}

#[test]
fn what_calls_mpi_is_a_rank_whatever_its_name() {
    let text = sample("run.json");
    let on_a_node = text
        .replace(r#""pid":40,"tid":1"#, r#""pid":"n","tid":"rank 0""#)
        .replace(r#""pid":39,"tid":1"#, r#""pid":"n","tid":"rank 1""#);
    for text in [text.replace("\"rank ", "\"GPU 0 of rank "), on_a_node] {
        assert_has(&figures_of(text), json!({"load": {"useful_s": [0.006, 0.002]}}));
    }
}

#[test]
fn a_stray_instant_is_no_work_and_a_second_document_is_named() {
    let text = r#"{"traceEvents":[{"ph":"i","pid":1,"tid":1,"ts":0,"name":"boot"},
   {"ph":"X","pid":1,"tid":1,"ts":900,"dur":5,"name":"a"},{"ph":"X","pid":1,"tid":1,"ts":905,"dur":5,"name":"MPI_Barrier"}]}"#;
    assert_has(
        &figures_of(text),
        json!({"duration_s": 910e-6, "load": {"useful_s": [5e-6]}, "complete": true}),
    );
    assert_says(&figures_of(text.repeat(2))["warnings"], &["More follows"]);
}
