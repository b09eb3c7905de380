//! What holds for every text format: the planted figures, any way of saving, and any damage.

use std::fs;
use std::io::Write;

use proptest::prelude::*;
use rankle_formats::{Options, TimeUnit, read, read_bytes};
use serde_json::json;

use crate::support::*;

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(bytes).unwrap();
    packer.finish().unwrap()
}

#[test]
fn each_sample_gives_the_planted_figures() {
    for name in SAMPLES {
        let found = figures(&open(&sample_path(name)));
        let expected = json!({
            "ranks": 2, "complete": true, "warnings": [], "duration_s": 0.011,
            "efficiency": {"load_balance": 4.0 / 6.0, "communication": 6.0 / 9.0},
            "load": {"useful_s": [0.006, 0.002]},
            "mpi": {"time_s": [0.005, 0.009], "calls": {"MPI_Recv": {"count": 1, "time_s": 0.006}}},
            "waits": {"collective_s": 0.001},
        });
        assert_has(&found, expected);
        assert_has(&found["regions"][0], json!({"name": "solve", "count": 2, "time_s": 0.008}));
        let known = |value: f64| (name != "timers.csv").then_some(value);
        assert_has(&found["messages"], json!({"count": known(1.0), "bytes": known(64.0)}));
        assert_has(&found["waits"], json!({"late_sender_s": known(0.004)}));
    }
}

#[test]
fn the_way_of_saving_changes_nothing() {
    for name in SAMPLES {
        let text = sample(name);
        let utf16 = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes);
        let (first, second) = text.as_bytes().split_at(100);
        let ways: [(&str, Vec<u8>); 10] = [
            ("CRLF and a mark", format!("\u{feff}{}", text.replace('\n', "\r\n")).into()),
            ("CR", text.replace('\n', "\r").into()),
            ("blank lines", format!("\n\n{}", text.replace('\n', " \n\n")).into()),
            ("a title", format!("Run 7 on the new cluster\n{text}").into()),
            ("no last line end", text.trim_end().into()),
            ("lower case", text.replace("MPI_Recv", "mpi_recv_").into()),
            ("UTF-16", utf16.collect()),
            ("gzip", gzip(text.as_bytes())),
            ("gzip in pieces", [gzip(first), gzip(second)].concat()),
            ("zstd", zstd::encode_all(text.as_bytes(), 1).unwrap()),
        ];
        for (way, bytes) in ways {
            assert_eq!(figures_of(bytes), figures_of(&text), "{name} with {way}");
        }
    }
}

#[test]
fn the_unit_of_time_can_be_given() {
    for (name, duration_s) in SAMPLES.into_iter().zip([11.0, 11e-6, 11e-6, 11.0, 11e-6]) {
        let options = Options { time_unit: Some(TimeUnit::Milliseconds) };
        let trace = read_bytes(sample(name).as_bytes(), options).unwrap();
        assert_has(&figures(&trace), json!({"duration_s": duration_s}));
    }
}

#[test]
fn a_cut_file_gives_its_start_and_says_where_it_ends() {
    for name in SAMPLES {
        let text = sample(name);
        let cut = &text[..text.rfind("MPI_Finalize").or(text.rfind("50000003:32")).unwrap() - 9];
        let packed = gzip(text.as_bytes());
        for bytes in [cut.as_bytes(), &packed[..packed.len() - 30]] {
            let found = figures_of(bytes);
            assert_has(&found, json!({"complete": false, "ranks": 2}));
            let warnings = found["warnings"].to_string();
            assert!(warnings.contains("line ") || warnings.contains("byte"), "{name}: {warnings}");
        }
    }
}

#[test]
fn what_is_no_trace_is_named() {
    for (bytes, part) in [
        (&b""[..], "is empty"),
        (b"Dear all,\nthe cluster is down.\n", "no format"),
        (b"\xfd7zXZ\0\0\x04", "packed with xz"),
        (b"#Paraver (01/02/2024 at 10:00):11", "header in line 1"),
    ] {
        assert!(refusal(bytes).what.contains(part), "{}", refusal(bytes));
    }
}

#[test]
fn limits_are_named() {
    let header = |tasks: &str| format!("#Paraver (01/02/2024 at 10:00):9:1(1):1:1({tasks})\n");
    let begins = r#"{"ph":"B","ts":1,"pid":1,"name":"a"},"#.repeat(10_001);
    let endless = zstd::encode_all(&vec![b'#'; 70 << 20][..], 1).unwrap();
    let start = zstd::encode_all(header("1:1").as_bytes(), 1).unwrap();
    let comments = zstd::encode_all(format!("{}\n", "#".repeat(1 << 20)).as_bytes(), 1).unwrap();
    for (bytes, part) in [
        (header("20000:1").into_bytes(), "16384 threads"),
        (sample("run.paje").replace("rank-1", "rank-2000000").into(), "1048576 ranks"),
        (format!("[{begins}").into(), "limit of 10000"),
        (format!(r#"[{{"ph":"X","args":{}"#, "[".repeat(300)).into(), "256 levels"),
        ([&start[..], &endless].concat(), "limit of 64 MiB"),
        ([start, comments.repeat(400)].concat(), "more than 500 times"),
    ] {
        let error = refusal(&bytes[..]);
        assert!(error.what.contains(part), "{error}");
    }
}

#[test]
fn a_folder_stands_for_its_one_trace() {
    let folder = tempfile::tempdir().unwrap();
    let put = |name: &str, text: String| fs::write(folder.path().join(name), text).unwrap();
    put("notes.txt", "2 ranks, 3 runs".into());
    put("first try.v2.txt", sample("run.paje"));
    assert_has(&figures(&open(folder.path())), json!({"run": {"imported": {"format": "paje"}}}));
    put("second.paje", sample("run.paje"));
    let error = read(folder.path(), Options::default(), &|_| {}).map(drop).unwrap_err();
    assert!(error.what.contains("first try.v2.txt, second.paje"), "{error}");
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn damage_gives_sane_figures_or_a_remedy(
        which in 0..SAMPLES.len(),
        edits in prop::collection::vec((0..4_u8, any::<prop::sample::Index>(), any::<u8>()), 1..6),
    ) {
        let mut bytes = sample(SAMPLES[which]).into_bytes();
        for (edit, at, byte) in edits {
            let (at, likely) = (at.index(bytes.len()), b"0123456789:,\" \n-.{}[]");
            let until = bytes.len().min(at + usize::from(byte));
            match edit {
                0 => bytes[at] = byte,
                1 => bytes.insert(at, likely[usize::from(byte) % likely.len()]),
                2 => drop(bytes.drain(at..until.min(bytes.len() - 1))),
                _ => bytes.extend_from_within(at..until),
            }
        }
        match read_bytes(&bytes, Options::default()) {
            Ok(trace) => {
                let found = figures(&trace);
                let shares = found["efficiency"].as_object().unwrap().values();
                for share in shares.filter_map(|it| it.as_f64()) {
                    prop_assert!((0.0..=1.0).contains(&share), "{}", found["efficiency"]);
                }
                for time_s in found["mpi"]["time_s"].as_array().unwrap() {
                    prop_assert!(time_s.as_f64() <= found["duration_s"].as_f64());
                }
            }
            Err(error) => prop_assert!(!error.help.is_empty()),
        }
    }

    /// Each rank takes turns at working and at receiving, for so many microseconds.
    #[test]
    fn any_run_gives_its_own_sums(
        ranks in prop::collection::vec(prop::collection::vec((1..99_u64, 1..99_u64), 1..8), 1..4),
    ) {
        let tasks = vec!["1:1"; ranks.len()].join(",");
        let paje = sample("run.paje");
        let mut texts = [
            format!("#Paraver (01/02/2024 at 10:00):1:1(1):1:{}({tasks})\n", ranks.len()),
            paje[..paje.find("3 0 a").unwrap()].into(),
            String::new(),
            "[".into(),
        ];
        for (rank, steps) in ranks.iter().enumerate() {
            let (mut end, task) = (0, rank + 1);
            for (work, wait) in steps {
                let start = end + work;
                end = start + wait;
                texts[0] += &format!("2:1:1:{task}:1:{start}:50000001:2\n2:1:1:{task}:1:{end}:50000001:0\n");
                texts[1] += &format!("4 {start}e-6 rank{rank} S MPI_Recv\n5 {end}e-6 rank{rank} S\n");
                texts[2] += &format!("State, rank{rank}, S, {start}e-6, {end}e-6, 0, 0, MPI_Recv\n");
                texts[3] += &format!(r#"{{"ph":"X","pid":{rank},"ts":{start},"dur":{wait},"name":"MPI_Recv"}},"#);
            }
        }
        let times_s = ranks.iter().map(|it| it.iter().map(|it| it.1 as f64 / 1e6).sum::<f64>());
        let expected = json!({"time_s": Vec::from_iter(times_s), "total": {"count": ranks.concat().len()}});
        for text in texts {
            assert_has(&figures_of(text)["mpi"], expected.clone());
        }
    }
}
