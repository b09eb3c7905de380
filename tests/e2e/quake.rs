//! `rankle bench quake`, alone and under each launcher.

use std::collections::BTreeSet;
use std::fs;

use serde_json::json;

use crate::support::{Lab, RANKLE, assert_contains, checkout, mpis, verified, wait_until};

/// No side is a whole number of tiles or vectors, and the front is still moving after 60 steps.
const SMALL: &str = "--size 61x30x19 --json";

fn bench(options: &str) -> Vec<String> {
    argv![RANKLE, "bench", "quake", options.split_whitespace().collect::<Vec<_>>()]
}

#[test]
fn the_scheme_agrees_with_exact_solutions() {
    let job = mpis().next().unwrap().launch(2, bench(&format!("{SMALL} --steps 5 --verify")));
    let results = verified(Lab::new().run(job));
    let checks = results["checks"].as_array().unwrap();
    let error = |name: &str| checks.iter().find(|it| it["name"] == name).unwrap()["error"].as_f64();
    for (name, limit) in [
        ("point-source", 0.02),
        ("reflections", 0.01),
        ("free-surface", 0.01),
        ("layer", 0.02),
        ("skipping", 1e-5),
    ] {
        // No error at all would mean that something was compared with itself.
        assert!((1e-12..limit).contains(&error(name).unwrap()), "{name}: {results}");
    }
    assert_eq!(error("same-bits"), Some(0.0));
}

#[test]
fn every_decomposition_gives_the_same_bits() {
    let lab = Lab::new();
    let run = |options: &str| bench(&format!("{SMALL} --steps 60 {options}"));
    let alone = verified(lab.run(run("")));
    assert!(alone["cell_updates"].as_u64().unwrap() < 61 * 30 * 19 * 60 * 2 / 3, "{alone}");
    assert_ne!(verified(lab.run(run("--time-step 7.500001ms")))["digest"], alone["digest"]);
    let (first, last) = (mpis().next().unwrap(), mpis().last().unwrap());
    for (mpi, ranks, options, grid) in [
        (last, 2, "--rebalance", [2, 1]),
        (last, 2, "--process-grid 1x2", [1, 2]),
        (first, 6, "", [3, 2]),
        (first, 9, "--rebalance", [3, 3]),
    ] {
        let results = verified(lab.run(mpi.launch(ranks, run(options))));
        assert_eq!(results["process_grid"], json!(grid));
        assert_eq!(results["rebalances"].as_u64().unwrap() > 1, options == "--rebalance");
        for key in ["digest", "cell_updates"] {
            assert_eq!(results[key], alone[key], "{key} on {grid:?} {options}");
        }
    }
}

#[test]
fn a_killed_run_resumes_on_other_ranks_with_the_same_bits() {
    let lab = Lab::new();
    let store = "--store store --store-options keep=1000 --rebalance";
    let run = |options: &str| bench(&format!("{SMALL} {store} {options}"));
    let (first, last) = (mpis().next().unwrap(), mpis().last().unwrap());
    let versions = || fs::read_dir(lab.path("store/versions")).map_or(0, Iterator::count);
    let endless = run("--steps 1000000 --checkpoint-every 3");
    for job in [last.launch(2, &endless), endless] {
        let (before, running) = (versions(), lab.start(job));
        wait_until("it has saved", || versions() > before + 3);
        running.kill_all();
        assert!(!running.wait().status.success());
        lab.wait_for_store("store");
    }
    let steps = 3 * versions() + 100;
    let expected = verified(lab.run(bench(&format!("{SMALL} --steps {steps}"))));
    let resumed = verified(lab.run(first.launch(4, run(&format!("--steps {steps}")))));
    assert!((18..steps as u64).contains(&resumed["resumed_steps"].as_u64().unwrap()), "{resumed}");
    assert_eq!(resumed["digest"], expected["digest"]);

    let again = verified(lab.run(run(&format!("--steps {steps}"))));
    assert_eq!([&again["resumed_steps"], &again["cell_updates"]], [steps, 0]);
    assert_eq!(again["digest"], expected["digest"]);
}

#[test]
fn the_store_of_another_simulation_is_refused_and_left_as_it_is() {
    let lab = Lab::new();
    let own = bench(&format!("{SMALL} --steps 9 --store store"));
    let saved = verified(lab.run(&own));
    lab.run(argv![RANKLE, "bench", "graphlets", "--vertices", "9", "--store", "graph"]).succeeds();
    let other = "belongs to another simulation";
    for (options, message) in [
        ("--store store", other),
        ("--store store --size 61x30x19 --source 14,14,4", other),
        ("--store store --size 61x30x19 --time-step 7ms", other),
        ("--store store --size 61x30x19 --no-skip", other),
        ("--store graph", other),
        ("--store store --size 61x30x19 --steps 8", "is at step 9"),
    ] {
        assert_contains(&lab.run(bench(options)).exits(2).stderr, message);
    }
    let finished = lab.run(mpis().next().unwrap().launch(2, bench("--store store"))).exits(2);
    assert_eq!(finished.stderr.matches(other).count(), 1, "{finished}");
    let again = verified(lab.run(&own));
    assert_eq!([&again["resumed_steps"], &again["digest"]], [&json!(9), &saved["digest"]]);
}

#[test]
fn bad_options_are_refused_with_their_cause() {
    let lab = Lab::new();
    for (options, message) in [
        ("--size 100x100", "such as 64 or 128x64x32"),
        ("--size 23x100x100", "out of range"),
        ("--size 18446744073709551615x24x16", "out of range"),
        ("--size 65536x65536x4096", "GiB"),
        ("--time-step 8.3ms", "unstable"),
        ("--time-step 7", "with its unit"),
        ("--time-step 0", "out of range"),
        ("--source 5,40,12", "absorbing layer"),
        ("--steps 0", "--steps"),
        ("--process-grid 2x2", "number of ranks"),
        ("--store store --store-options kep=1", "kep"),
    ] {
        let finished = lab.run(bench(options)).exits(2);
        assert_contains(&finished.stderr, message);
        assert_eq!(finished.stdout, "");
    }
    let crowded = lab.run(mpis().next().unwrap().launch(13, bench("--size 24x24x16"))).exits(2);
    assert_eq!(crowded.stderr.matches("too few for 13 ranks").count(), 1, "{crowded}");
}

#[test]
fn a_recording_names_the_lines_of_the_simulation() {
    let lab = Lab::new();
    let code = checkout().join("crates/workloads/src/quake/simulation.rs");
    let code = fs::read_to_string(code).unwrap();
    for mpi in mpis() {
        let job = mpi.launch(2, bench(&format!("{SMALL} --steps 60 --rebalance")));
        let sites = lab.record_whole(job).sites();
        for (call, text, count) in [
            ("MPI_Waitall", ".exchange(", 3),
            ("MPI_Allreduce", ".sum(", 2),
            ("MPI_Cart_create", ".cartesian(", 1),
        ] {
            let sources = sites.keys().filter(|site| site.0 == call).map(|site| &site.1);
            let lines: BTreeSet<usize> =
                sources.filter_map(|it| it.split_once("simulation.rs:")?.1.parse().ok()).collect();
            assert_eq!(lines.len(), count, "{call}: {sites:?}");
            for line in lines {
                assert_contains(code.lines().nth(line - 1).unwrap(), text);
            }
        }
    }
}
