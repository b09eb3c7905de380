//! Traces in the Python package. The checks are in tests/programs/traces.py.

use std::fs;

use crate::support::{Lab, RANKLE, checkout, mpis, source};

fn check(lab: &Lab, class: &str) {
    lab.run(argv![checkout().join("target/venv/bin/python"), source("traces.py"), class])
        .succeeds();
}

#[test]
fn tables_and_mistakes() {
    check(&Lab::new(), "Tables");
}

#[test]
fn a_recorded_run_gives_the_figures_of_the_command() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    lab.record(mpi.launch(2, lab.build(mpi, "ring.c"))).succeeds();
    let report = lab.run(argv![RANKLE, "report", "run", "--json"]).succeeds();
    fs::write(lab.path("report.json"), report.stdout).unwrap();
    lab.run(argv![RANKLE, "export", "run", "--to", "csv", "-o", "calls.csv"]).succeeds();
    check(&lab, "Recorded");
}
