//! Exchanges between neighbours: as a library, under boost, and in `rankle bench spmv`.

use std::fs;

use serde_json::{Value, json};

use crate::boost::{SITES, boost, boosted_calls};
use crate::support::linking::{self, link, link_with};
use crate::support::{Family, Lab, RANKLE, Testbed, Words, assert_contains, mpis};

fn on_two_sites() -> Lab {
    let lab = linking::lab();
    fs::write(lab.path("sites.toml"), SITES).unwrap();
    lab
}

/// The launcher forwards no variable by itself.
fn with_sites(program: impl Words) -> Vec<String> {
    argv!["env", "RANKLE_TOPOLOGY=sites.toml", program]
}

fn spmv(lab: &Lab, job: impl Words) -> Value {
    let outcome: Value = serde_json::from_str(&lab.run(job).succeeds().stdout).unwrap();
    assert_eq!(outcome["verified"], true);
    outcome
}

#[test]
fn random_graphs_arrive_by_each_method_and_bad_lists_are_errors() {
    let lab = on_two_sites();
    let Some(testbed) = Testbed::up(&lab, 4) else { return };
    for mpi in mpis() {
        let program = link(&lab, mpi.compiler("mpicc"), "exchanges.c");
        let unshared = argv!["env", "RANKLE_BOOST_SHARED_MEMORY=off", program, 20, 4];
        for job in [
            mpi.launch(2, argv![program, 1, 4]),
            testbed.launch(mpi, &["TB_PPN=3"], with_sites(argv![program, 10, 4])),
            testbed.launch(mpi, &["TB_PPN=2"], with_sites(unshared)),
        ] {
            assert_eq!(lab.run(job).succeeds().stdout, "4 graphs agree\n");
        }
    }
}

#[test]
fn fortran_sends_each_value_once_over_each_link() {
    let lab = on_two_sites();
    let Some(testbed) = Testbed::up(&lab, 2) else { return };
    for mpi in mpis().filter(|mpi| !mpi.standard_abi) {
        let program = link(&lab, mpi.compiler("mpifort"), "exchanges.f90");
        let finished = lab.run(testbed.launch(mpi, &["TB_PPN=3"], program)).succeeds();
        assert_eq!(finished.stdout, format!("3 2 {} T\n", 6 * 3 * 8));
    }
}

#[test]
fn boosted_calls_agree_with_the_mpis_own() {
    let lab = on_two_sites();
    let Some(testbed) = Testbed::up(&lab, 4) else { return };
    for mpi in mpis() {
        let program = lab.build_with(mpi, "neighbours.c", &["-O1"]);
        for (seed, algorithm, turns, least) in [
            (1, "multilevel", 5, 24 * 6 - 1),
            (2, "two-level", 36, 24 * 37 - 1),
            (3, "auto", 20, 0),
        ] {
            let job = testbed.launch(
                mpi,
                &["TB_PPN=2"],
                argv![program, seed, turns, if least > 0 { 8 } else { 2 }],
            );
            assert_eq!(
                boost(&lab, &["--topology", "sites.toml", "--algorithm", algorithm], job, least)
                    .stdout,
                "24 cases agree\n"
            );
        }
        let on_one_node = boost(&lab, &[], mpi.launch(2, argv![program, 4, 20, 2]), 0);
        assert_eq!(boosted_calls(&on_one_node), 0);
    }
}

#[test]
fn one_message_joins_two_groups_and_each_value_crosses_the_slow_link_once() {
    const ROWS: u32 = 32_768;
    const PRODUCTS: u64 = 1 + 5 * 20;
    let lab = on_two_sites();
    let Some(testbed) = Testbed::up(&lab, 4) else { return };
    let once_bytes = u64::from(ROWS) * 8;
    for mpi in mpis() {
        for (method, messages, copies) in [
            ("standard", [32, 16], 4),
            ("aggregated", [2, 4], 4),
            ("deduplicated", [2, 4], 1),
            ("auto", [2, 4], 1),
        ] {
            let options = argv![
                "--generate",
                "shared",
                "--size",
                ROWS,
                "--iterations",
                20,
                "--method",
                method
            ];
            let job = testbed.launch(
                mpi,
                &["TB_PPN=2"],
                with_sites(argv![RANKLE, "bench", "spmv", "--json", options]),
            );
            let before_bytes = testbed.slow_link_bytes();
            let levels = &spmv(&lab, job)["levels"];
            assert_eq!(
                json!([levels[0]["messages"], levels[1]["messages"]]),
                json!(messages),
                "{method}"
            );
            assert_eq!(levels[0]["bytes"], once_bytes * copies);
            // The link also carries headers, the set-up and the checks.
            let seen = (testbed.slow_link_bytes() - before_bytes) as f64
                / (PRODUCTS * once_bytes * copies) as f64;
            assert!((1.0..1.3).contains(&seen), "{method}: {seen}");
        }
    }
}

#[test]
fn a_file_is_multiplied_on_any_number_of_ranks_and_a_bad_one_names_its_line() {
    let lab = Lab::new();
    let text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 2.5\n2 1 -1\n";
    fs::write(lab.path("good.mtx"), text).unwrap();
    fs::write(lab.path("bad.mtx"), text.replace("2 1", "3 1")).unwrap();
    let command = |file| {
        argv![RANKLE, "bench", "spmv", "--json", "--method", "deduplicated", "--matrix", file]
    };
    assert_eq!(spmv(&lab, command("good.mtx"))["entries"], 3);
    for mpi in mpis() {
        assert_eq!(spmv(&lab, mpi.launch(3, command("good.mtx")))["entries"], 3);
        let stencil =
            argv![RANKLE, "bench", "spmv", "--json", "--generate", "stencil", "--size", 1000];
        assert_eq!(spmv(&lab, mpi.launch(2, stencil))["entries"], 28 * 28 * 28);
        let failed = lab.run(mpi.launch(2, command("bad.mtx"))).exits(2);
        assert_eq!(failed.stderr.matches("line 4").count(), 1, "{failed}");
    }
}

#[test]
fn the_products_of_a_boomeramg_hierarchy_are_hypres() {
    let lab = on_two_sites();
    let Some(testbed) = Testbed::up(&lab, 4) else { return };
    // Debian builds hypre with its own Open MPI.
    for mpi in
        mpis().filter(|mpi| mpi.family == Family::OpenMpi && mpi.mpirun() == "mpirun.openmpi")
    {
        let hypre = ["-isystem", "/usr/include/hypre", "-lHYPRE", "-lm"];
        let program = link_with(&lab, mpi.compiler("mpicc"), "examples/boomeramg.c", &hypre);
        let finished = lab
            .run(testbed.launch(mpi, &["TB_PPN=2"], with_sites(argv![program, 64, 1])))
            .succeeds();
        assert_contains(&finished.stdout, "\n    4 ");
        assert_contains(&finished.stdout, "All products are hypre's");
    }
}
