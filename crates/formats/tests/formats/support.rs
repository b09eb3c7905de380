//! What the tests share.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use proptest::test_runner::{Config, RngSeed};
use rankle_analysis::{WindowChoice, analyse};
use rankle_formats::{Error, Options, read, read_bytes};
use rankle_trace::format::calls::{ANY_PEER, RawAction};
use rankle_trace::{ActionKind, RankBuilder, SiteKind, Trace, TraceBuilder, ms, us};
use serde_json::Value;

/// Each holds the same run. Rank 0 works for 6 ms and rank 1 for 2, of 9. Rank 1 then waits 4 ms
/// for a message of 64 bytes, and rank 0 waits 1 ms in a barrier.
pub const SAMPLES: [&str; 5] = ["run.prv", "run.paje", "dump.csv", "run.json", "timers.csv"];

pub fn sample_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/samples").join(name)
}

pub fn sample(name: &str) -> String {
    fs::read_to_string(sample_path(name)).unwrap()
}

#[track_caller]
pub fn open(path: &Path) -> Trace {
    read(path, Options::default(), &|_| {}).unwrap()
}

#[track_caller]
pub fn from_bytes(bytes: &[u8]) -> Trace {
    read_bytes(bytes, Options::default()).unwrap()
}

#[track_caller]
pub fn refusal(bytes: impl AsRef<[u8]>) -> Error {
    read_bytes(bytes.as_ref(), Options::default()).map(drop).unwrap_err()
}

pub fn figures_within(trace: &Trace, window: WindowChoice) -> Value {
    serde_json::to_value(analyse(trace, window, |_| {}).unwrap()).unwrap()
}

pub fn figures(trace: &Trace) -> Value {
    figures_within(trace, WindowChoice::Mpi)
}

#[track_caller]
pub fn figures_of(text: impl AsRef<[u8]>) -> Value {
    figures(&from_bytes(text.as_ref()))
}

/// Where `found` differs from `expected`, whose objects may list only some keys. Numbers may differ
/// by `tolerance`.
pub fn differences(found: &Value, expected: &Value, tolerance: f64) -> Vec<String> {
    let within = |key: &dyn std::fmt::Display, found, expected| {
        let all = differences(found, expected, tolerance).into_iter();
        Vec::from_iter(all.map(|it| format!(".{key}{it}")))
    };
    let is_near = |(a, b): (f64, f64)| (a - b).abs() <= tolerance;
    match (found, expected) {
        (Value::Object(_), Value::Object(members)) => {
            members.iter().flat_map(|(key, it)| within(key, &found[key], it)).collect()
        }
        (Value::Array(a), Value::Array(b)) if a.len() == b.len() => {
            (0..a.len()).flat_map(|at| within(&at, &a[at], &b[at])).collect()
        }
        _ if found == expected || found.as_f64().zip(expected.as_f64()).is_some_and(is_near) => {
            Vec::new()
        }
        _ => vec![format!(" is {:.400}, not {:.400}", found.to_string(), expected.to_string())],
    }
}

#[track_caller]
pub fn assert_has(found: &Value, expected: Value) {
    let wrong = differences(found, &expected, 1e-12);
    assert!(wrong.is_empty(), "{wrong:#?}\nwarnings: {}", found["warnings"]);
}

/// One of the sentences has all these parts.
#[track_caller]
pub fn assert_says(sentences: &Value, parts: &[&str]) {
    let has_all = |it: &Value| parts.iter().all(|part| it.as_str().unwrap().contains(part));
    assert!(sentences.as_array().unwrap().iter().any(has_all), "no {parts:?} in {sentences:#}");
}

/// The folders of real traces, each with its `expected.json`.
pub fn corpus() -> Vec<PathBuf> {
    let Some(corpus) = env::var_os("RANKLE_TRACE_CORPUS") else {
        // Written directly, because the test runner hides what a passing test prints.
        let _ = writeln!(io::stderr(), "\nSKIPPED: RANKLE_TRACE_CORPUS is not set");
        return Vec::new();
    };
    let entries =
        |path: PathBuf| fs::read_dir(path).into_iter().flatten().flatten().map(|it| it.path());
    let mut folders: Vec<_> = entries(corpus.into()).flat_map(entries).collect();
    folders.retain(|folder| folder.join("expected.json").is_file());
    folders.sort();
    assert!(!folders.is_empty(), "RANKLE_TRACE_CORPUS holds no FORMAT/NAME/expected.json");
    folders
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}

/// Four ranks, with every kind of call and mark.
pub fn halo() -> Trace {
    let request = |kind, peer, request| RawAction {
        comm: RankBuilder::WORLD,
        peer,
        tag: 7,
        bytes: 64,
        request,
        ..RawAction::new(kind)
    };
    let step = |rank: u32, at: u64, r: RankBuilder| {
        let (receive, send) = (2 * at + 1, 2 * at + 2);
        let (next, before) = ((rank as i32 + 1) % 4, (rank as i32 + 3) % 4);
        r.mark(SiteKind::IterationBegin, "rankle_iteration_begin")
            .at(10)
            .region("solve", |r| {
                r.compute(ms(1 + u64::from(rank))).parallel(ms(3), &[ms(3), ms(1)])
            })
            .at(20)
            .call("MPI_Irecv", us(1), [request(ActionKind::PostReceive, ANY_PEER, receive)])
            .call("MPI_Isend", us(2), [request(ActionKind::Send, next, send)])
            .poll(50, us(90), us(30))
            .call(
                "MPI_Waitall",
                ms(4),
                [
                    request(ActionKind::Receive, before, receive),
                    request(ActionKind::Complete, next, send),
                ],
            )
            .write_file(us(7), 100)
            .allreduce(8)
    };
    let ranks = TraceBuilder::new(4).latency(us(5)).grid(&[2, 2]);
    ranks.each_rank(|rank, r| (0..6).fold(r.on_cpus(&[rank]), |r, at| step(rank, at, r))).build()
}
