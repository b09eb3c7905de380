//! `rankle bench collectives`, alone, under each launcher, and on two sites.

use std::fs;

use crate::support::{Lab, RANKLE, Testbed, assert_contains, mpis, verified};

const ALL: &str = "barrier,bcast,reduce,allreduce,gather,scatter,allgather,alltoall,reduce-scatter";

fn bench(options: &str) -> Vec<String> {
    argv![RANKLE, "bench", "collectives", options.split_whitespace().collect::<Vec<_>>()]
}

#[test]
fn alone_it_only_projects() {
    let results = verified(Lab::new().run(bench("--collectives bcast --size 64MiB --json")));
    assert_eq!(results["results"].as_array().unwrap().len(), 0);
    assert_eq!(results["projection"]["ranks"], 100_000);
    let projected = &results["projection"]["results"][0];
    assert!(projected["measured_s"].is_null());
    // Between the sites 64 MiB take 0.67 s on a typical link.
    let time_s = |way: &str| projected["predicted_s"][way].as_f64().unwrap();
    assert!((0.67..0.8).contains(&time_s("multilevel")), "{projected}");
    assert!(time_s("flat") > 1.5 * time_s("multilevel"), "{projected}");
}

#[test]
fn every_collective_is_measured_and_right() {
    for mpi in mpis() {
        let options = format!("--collectives {ALL} --size 100KB --machine shared-memory --json");
        let results = verified(Lab::new().run(mpi.launch(2, bench(&options))));
        let results = results["results"].as_array().unwrap();
        assert_eq!(results.len(), 9);
        for (result, way) in results.iter().flat_map(|it| [(it, "flat"), (it, "multilevel")]) {
            for key in ["measured_s", "predicted_s"] {
                assert!(result[key][way].as_f64().unwrap() > 0.0, "{result}");
            }
        }
    }
}

#[test]
fn the_model_knows_that_two_levels_cross_a_slow_link_more_often() {
    let lab = Lab::new();
    let Some(testbed) = Testbed::limited(&lab, 4, "50mbit") else { return };
    let sites = lab.path("sites.toml");
    fs::write(&sites, "levels = [\"site\"]\n[hosts]\n\"s0*\" = \"a\"\n\"s1*\" = \"b\"\n").unwrap();
    let job = argv![bench("--collectives bcast --size 1MiB --json --topology"), sites];
    let results = verified(lab.run(testbed.launch(mpis().next().unwrap(), &[], job)));
    for key in ["measured_s", "predicted_s"] {
        let time_s = |way: &str| results["results"][0][key][way].as_f64().unwrap();
        assert!(time_s("two_level") > 1.4 * time_s("multilevel"), "{results}");
    }
}

#[test]
fn bad_input_is_told() {
    for (options, cause) in [
        ("--collectives scan", "choose from barrier"),
        ("--size 0", "1 B to 1 GiB"),
        ("--topology absent.toml", "cannot read the topology file"),
        ("--machine absent.toml", "cannot read the machine"),
    ] {
        assert_contains(&Lab::new().run(bench(options)).exits(2).stderr, cause);
    }
}
