//! `rankle topology`, and the same answers for programs.

use std::fs;

use serde_json::{Value, json};

use crate::languages::python;
use crate::support::linking::{self, link};
use crate::support::{Lab, RANKLE, Testbed, Words, assert_contains, mpis, retry};

/// The test bed deals the ranks to s0n0, s1n0, s0n1 and s1n1.
const SITES: &str = r#"levels = ["site", "rack"]
[hosts]
"s0n*" = ["chicago", "r1"]
"s1n0" = ["turin", "r1"]
"s1n[1-9]" = ["turin", "r2"]
"#;

fn found(lab: &Lab, command: impl Words) -> Value {
    serde_json::from_str(&lab.run(command).succeeds().stdout).unwrap()
}

fn colours(found: &Value, level: usize) -> Value {
    found["members"].as_array().unwrap().iter().map(|it| it["colours"][level].clone()).collect()
}

#[test]
fn one_node_around_a_launcher_inside_one_and_alone() {
    let lab = Lab::new();
    let host = lab.run(["uname", "-n"]).succeeds().stdout;
    let alone = lab.run([RANKLE, "topology"]).succeeds().stdout;
    assert_contains(&alone, &format!("1 rank on 1 node\n\nnode {}: rank 0\n", host.trim()));
    for mpi in mpis() {
        let around = argv![RANKLE, "topology", "--json", "--", mpi.launch(3, [""; 0])];
        for command in [around, mpi.launch(3, [RANKLE, "topology", "--json"])] {
            let found = found(&lab, command);
            assert_eq!(found["levels"], json!(["node", "socket", "cache"]));
            assert_eq!(
                (&found["source"], colours(&found, 0)),
                (&json!("one-node"), json!([0, 0, 0]))
            );
        }
    }
}

#[test]
fn a_bad_file_or_an_unlisted_host_is_said_once() {
    let lab = Lab::new();
    fs::write(lab.path("sites.toml"), SITES).unwrap();
    fs::write(lab.path("short.toml"), SITES.replace(", \"r2\"", "")).unwrap();
    let mut commands = vec![argv![RANKLE, "topology"]];
    for mpi in mpis() {
        commands.push(argv![RANKLE, "topology", "--", mpi.launch(2, [""; 0])]);
        commands.push(mpi.launch(2, [RANKLE, "topology"]));
    }
    for command in commands {
        for (file, expected) in [
            ("absent.toml", "cannot read the topology file"),
            ("short.toml", "line 5: \"s1n[1-9]\" has too few groups"),
            ("sites.toml", "does not list the host"),
        ] {
            let failed = lab.run(argv!["env", format!("RANKLE_TOPOLOGY={file}"), command]).exits(2);
            assert_eq!(failed.stderr.matches(expected).count(), 1, "{failed}");
            assert_contains(&failed.stderr, "help:");
        }
    }
    assert_contains(
        &lab.run([RANKLE, "topology", "--", "true"]).exits(2).stderr,
        "gave no topology",
    );
}

#[test]
fn a_file_comes_before_slurm_and_slurm_before_latencies() {
    let lab = Lab::new();
    let Some(testbed) = Testbed::up(&lab, 4) else { return };
    fs::write(lab.path("sites.toml"), SITES).unwrap();
    let script = "export SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node
        SLURM_TOPOLOGY_ADDR=top.$(uname -n | cut -c3-).$(uname -n) exec \"$@\"";
    fs::write(lab.path("slurm.sh"), script).unwrap();
    for mpi in mpis() {
        let in_slurm = testbed.launch(mpi, &["TB_PPN=2"], argv!["sh", lab.path("slurm.sh")]);
        let listed = lab.run(argv![RANKLE, "topology", "--topology", "sites.toml", "--", in_slurm]);
        let listed = listed.succeeds().stdout;
        assert_contains(&listed, "8 ranks on 4 nodes, grouped by the topology file /");
        assert_contains(
            &listed,
            "\nsite turin: ranks 1, 3, 5, 7\n  rack r1: ranks 1, 5\n    node s1n0:",
        );

        let told = found(&lab, argv![RANKLE, "topology", "--json", "--", in_slurm]);
        assert_eq!(told["levels"], json!(["switch-1", "switch-2", "node", "socket", "cache"]));
        assert_eq!(colours(&told, 1), json!([0, 0, 1, 1, 0, 0, 1, 1]));
        assert_eq!(told["members"][7]["groups"], json!(["top", "n1"]));
        retry(|| {
            let timed = found(&lab, testbed.launch(mpi, &[], [RANKLE, "topology", "--json"]));
            assert_eq!(
                (&timed["source"], &timed["levels"][0]),
                (&json!("latency"), &json!("node"))
            );
        });
    }
}

#[test]
fn latencies_tell_two_sites_apart() {
    let lab = Lab::new();
    let Some(testbed) = Testbed::far_apart(&lab, 4) else { return };
    for mpi in mpis() {
        retry(|| {
            let job = testbed.launch(mpi, &["TB_PPN=2"], [RANKLE, "topology", "--json"]);
            let timed = found(&lab, job);
            assert_eq!(timed["levels"], json!(["site", "node", "socket", "cache"]));
            assert_eq!(colours(&timed, 0), json!([0, 1, 0, 1, 0, 1, 0, 1]));
            assert_eq!(colours(&timed, 1), json!([0, 1, 2, 3, 0, 1, 2, 3]));
        });
    }
}

#[test]
fn programs_ask_for_colours_and_split_at_levels() {
    let lab = linking::lab();
    let Some(testbed) = Testbed::up(&lab, 4) else { return };
    fs::write(lab.path("sites.toml"), SITES).unwrap();
    for mpi in mpis() {
        let check = |program: Vec<String>| {
            assert_eq!(lab.run(mpi.launch(2, &program)).succeeds().stdout, "node 0 0\n");
            let job = testbed.launch(mpi, &[], argv![program, lab.path("sites.toml")]);
            assert_eq!(
                lab.run(job).succeeds().stdout,
                "site 0 1 0 1\nrack 0 1 0 2\nnode 0 1 2 3\n"
            );
        };
        check(argv![link(&lab, mpi.compiler("mpicc"), "levels.c")]);
        if !mpi.standard_abi {
            check(argv![link(&lab, mpi.compiler("mpifort"), "levels.f90")]);
            check(python(&lab, mpi, "levels.py"));
        }
    }
}
