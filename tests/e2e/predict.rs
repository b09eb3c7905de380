//! `predict`, `calibrate` and `scale`, on recorded runs and on other tools' traces.

use std::fs;

use serde_json::json;

use crate::support::{Lab, RANKLE, Report, Testbed, Words, assert_contains, corpus, mpis, retry};

fn ask(lab: &Lab, words: impl Words) -> Report {
    Report::parse(&lab.run(argv![RANKLE, words, "--json"]).succeeds().stdout)
}

#[test]
fn every_kind_of_call_is_replayed_with_its_partners() {
    let lab = Lab::new();
    let programs = [
        "point_to_point.c",
        "requests.c",
        "collectives.c",
        "communicators.c",
        "one_sided.c",
        "threads.c",
        "file_io.c",
    ];
    for (mpi, name) in mpis().flat_map(|mpi| programs.map(|name| (mpi, name))) {
        let ranks = if name == "communicators.c" { 4 } else { 2 };
        let report = lab.record_whole(mpi.launch(ranks, lab.build(mpi, name)));
        let measured_s = report.number("window.duration_s");
        ask(&lab, ["predict", "run"]).assert_near("predicted_s", measured_s, 1e-8);
        for machine in ["ideal", "wide-area"] {
            lab.remove("predicted");
            let prediction = ask(&lab, ["predict", "run", "--machine", machine, "-o", "predicted"]);
            assert!(
                !prediction.get("warnings").to_string().contains("In the replay"),
                "{name}: {prediction:?}"
            );
            let predicted = lab.report("predicted");
            predicted.assert_near("window.duration_s", prediction.number("predicted_s"), 1e-8);
            assert_eq!(
                (predicted.sites(), predicted.matrix()),
                (report.sites(), report.matrix()),
                "{name}"
            );
            assert_contains(&predicted.get("warnings.0").to_string(), "was not measured");
        }
    }
}

#[test]
fn a_run_that_was_killed_is_replayed_up_to_there() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    lab.record(mpi.launch(2, argv![lab.planted(mpi), "killed", 20]));
    let prediction = ask(&lab, ["predict", "run", "--machine", "satellite", "-o", "predicted"]);
    lab.report("predicted").assert_incomplete();
    assert_contains(
        &prediction.get("warnings").to_string(),
        "rank 1 stops after MPI_Allreduce at planted.c",
    );
    assert!((19.0 * 0.28..20.0 * 0.28 + 1.0).contains(&prediction.number("predicted_s")));
    fs::remove_file(lab.path("run/rank-1.events")).unwrap();
    let refusal = lab.run(argv![RANKLE, "predict", "run", "--balance"]).exits(2).stderr;
    assert_contains(&refusal, "no recording of rank 1, so rank 0's MPI_Allreduce at planted.c");
}

#[test]
fn bad_input_is_named_and_leaves_nothing_behind() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    lab.record_whole(mpi.launch(2, argv![lab.planted(mpi), "balanced", 3]));
    fs::write(lab.path("bad.toml"), "[[level]]\nname = \"all\"\nlatncy = \"1us\"\n").unwrap();
    let before = lab.list(".");
    for (words, expected) in [
        ("predict run --machine bad.toml", "bad.toml, line 3: the key latncy is unknown"),
        ("predict run --machine infinyband", "infiniband"),
        ("predict run --latency 50", "such as 300ns"),
        ("predict run --speed-up solve=2 -o new", "no region and no call site \"solve\""),
        ("predict run --overlap measured", "rankle record --buffers"),
        ("predict run --balance -o run", "exists already"),
        ("predict run --window 100:200", "the run ends at"),
        ("scale run --ranks 64", "a fit needs 3"),
        ("calibrate -o machine.toml -- true", "gave no measurements"),
        ("calibrate -o machine.toml", "at least 2"),
    ] {
        let words = Vec::from_iter(words.split(' '));
        assert_contains(&lab.run(argv![RANKLE, words[..]]).exits(2).stderr, expected);
    }
    assert_eq!(lab.list("."), before);
}

#[test]
fn the_buffers_tell_a_steady_producer_from_one_that_packs() {
    let lab = Lab::new();
    for mpi in mpis() {
        let program = lab.build_with(mpi, "examples/overlap.c", &["-O2"]);
        let sum = lab.run(mpi.launch(2, argv![program, "by-hand", 12])).succeeds().stdout;
        // A message takes 16 ms, after 24 ms of work.
        let network = ["--machine", "ideal", "--bandwidth", "16384kB/s"];
        for (mode, measured_share) in [("packed", 0.0), ("steady", 0.39)] {
            retry(|| {
                let record = argv![RANKLE, "record", "--buffers", "--force", "-o", "run", "--"];
                assert_eq!(
                    lab.run(argv![record, mpi.launch(2, argv![program, mode, 12])])
                        .succeeds()
                        .stdout,
                    sum
                );
                for (pattern, share) in [("measured", measured_share), ("ideal", 0.39)] {
                    let prediction =
                        ask(&lab, argv!["predict", "run", network[..], "--overlap", pattern]);
                    let without_s = prediction.number("overlap.without_s");
                    prediction.assert_near("overlap.gain_s", share * without_s, 0.05 * without_s);
                }
            });
        }
    }
}

#[test]
fn watching_buffers_changes_nothing_for_the_program() {
    let lab = Lab::new().with("RANKLE_BUFFERS", "on");
    for mpi in mpis() {
        let program = lab.build(mpi, "watched.c");
        lab.record_whole(mpi.launch(2, &program));
        ask(&lab, ["predict", "run", "--overlap", "measured"]);
        let crashed = lab.record(mpi.launch(2, argv![program, "crash"]));
        assert!(crashed.stdout.contains("own handler") && !crashed.status.success(), "{crashed}");
    }
}

#[test]
fn calibrating_finds_a_link_of_a_known_rate() {
    let lab = Lab::new();
    let Some(testbed) = Testbed::limited(&lab, 2, "200mbit") else { return };
    let mpi = mpis().next().unwrap();
    retry(|| {
        let launcher = testbed.launch(mpi, &[], Vec::<String>::new());
        lab.run(argv![RANKLE, "calibrate", "-o", "machine.toml", "--", launcher]).succeeds();
        let program = argv![lab.build_with(mpi, "examples/overlap.c", &["-O2"]), "steady", 20];
        lab.record_whole(testbed.launch(mpi, &[], program));
        let prediction = ask(&lab, ["predict", "run", "--machine", "machine.toml"]);
        // Of a frame's 1,514 bytes, 1,448 are data.
        prediction.assert_near(
            "machine.levels.0.bandwidth_bytes_per_s",
            25e6 * 1448.0 / 1514.0,
            2e6,
        );
        let measured_s = prediction.number("measured_s");
        prediction.assert_near("predicted_s", measured_s, 0.1 * measured_s);
    });
}

#[test]
fn epoch_gives_the_published_figures_and_its_largest_run_from_the_others() {
    let Some(corpus) = corpus() else { return };
    let lab = Lab::new();
    let runs = [1, 2, 4, 8].map(|ranks| corpus.join(format!("paraver/epoch-{ranks}")));
    let published = runs
        .each_ref()
        .map(|run| Report::parse(&fs::read_to_string(run.join("expected.json")).unwrap()));
    for (run, published) in runs.iter().zip(&published) {
        let report = ask(&lab, argv!["report", run, "--window", "whole"]);
        for key in ["serialisation", "transfer"] {
            report.assert_near(
                &format!("efficiency.{key}"),
                published.number(&format!("published.{key}")),
                0.003,
            );
        }
    }
    let sizeless = corpus.join("paje/akypuera-mandelbrot-64");
    let refusal = lab.run(argv![RANKLE, "predict", sizeless, "--bandwidth", "1GB/s"]).exits(2);
    assert_contains(&refusal.stderr, "no message sizes");
    let scaling =
        ask(&lab, argv!["scale", runs[0], runs[1], runs[2], "--ranks", 8, "--window", "whole"]);
    let real = published[3].number("published.parallel_efficiency");
    scaling.assert("mode", json!("strong"));
    scaling.assert_near("predictions.0.parallel_efficiency", real, 0.03);
    let [low, high] = [0, 1]
        .map(|end| scaling.number(&format!("predictions.0.parallel_efficiency_interval.{end}")));
    assert!(low < real && real < high && high - low < 0.15, "{low} to {high}");
}
