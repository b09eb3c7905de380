//! `report`'s options, `doctor` and `demo`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Lab, RANKLE, Report, assert_contains, mpis, retry};

#[test]
fn report_writes_a_page_that_needs_no_network() {
    let lab = Lab::new();
    let mpi = mpis().next().unwrap();
    lab.record_whole(mpi.launch(2, lab.build(mpi, "ring.c")));
    lab.run(argv![RANKLE, "report", "run", "--html", "page.html"]).succeeds();
    let page = fs::read_to_string(lab.path("page.html")).unwrap();
    assert_contains(&page, "MPI_Allreduce");
    for reference in ["src=\"http", "href=\"http", "url(http", "@import url"] {
        assert!(!page.contains(reference), "{reference} is in the page");
    }
}

#[test]
fn the_window_chooses_what_the_efficiencies_describe() {
    let lab = Lab::new();
    let mpi = mpis().next().unwrap();
    let job = mpi.launch(2, argv![lab.planted(mpi), "moving", 50]);
    let report =
        |window: &str| lab.run(argv![RANKLE, "report", "run", "--json", "--window", window]);
    let within = |window: &str| Report::parse(&report(window).succeeds().stdout);
    retry(|| {
        let default = lab.record_whole(&job);
        assert_eq!(within("mpi"), default);
        within("whole").assert_near("window.duration_s", default.number("duration_s"), 1e-6);

        // Rank 0 is the heavy one for the first half second, and rank 1 for the second.
        for (rank, after_s) in [(0, 0.05), (1, 0.6)] {
            let start_s = default.number("window.start_s") + after_s;
            let part = within(&format!("{start_s:.3}:{:.3}", start_s + 0.36));
            part.assert_near("window.duration_s", 0.36, 0.002);
            part.assert("load.heaviest.rank", json!(rank));
            part.assert_near("efficiency.load_balance", 0.75, 0.05);
            assert_eq!(part.calls(), default.calls());
        }
    });
    for bad in ["2:1", "soon", "500:600"] {
        assert_eq!(report(bad).exits(2).stdout, "");
    }
}

#[test]
fn bad_usage_exits_with_2() {
    let lab = Lab::new();
    for words in [&["record"][..], &["report"], &["no-such-command"]] {
        assert_eq!(lab.run(argv![RANKLE, words]).exits(2).stdout, "");
    }
}

#[test]
fn doctor_accepts_this_machine() {
    let finished = Lab::new().run(argv![RANKLE, "doctor"]).succeeds();
    assert_contains(&finished.stdout, "MPI");
}

#[test]
fn doctor_names_the_setting_to_fix() {
    let lab = Lab::new();
    fs::write(lab.path("plain-file"), "text").unwrap();
    for (name, value) in [
        ("RANKLE_CACHE", "plain-file/cache"),
        ("RANKLE_AGENT", "absent.so"),
        ("RANKLE_AGENT", "plain-file"),
    ] {
        let setting = format!("{name}={}", lab.path(value).display());
        let finished = lab.run(argv!["env", setting, RANKLE, "doctor"]).exits(1);
        assert_contains(&(finished.stdout + &finished.stderr), name);
        let json = lab.run(argv!["env", setting, RANKLE, "doctor", "--json"]).exits(1).stdout;
        let checks = Report::parse(&json);
        checks.assert("passed", false.into());
        let failed = checks.list("checks").iter().find(|it| it["state"] == "fix");
        assert_contains(&failed.unwrap().to_string(), name);
    }
}

#[test]
fn demo_records_quake_with_the_mpi_on_the_path() {
    for mpi in mpis() {
        let lab = Lab::new();
        fs::create_dir(lab.path("bin")).unwrap();
        let script = format!("#!/bin/sh\nexec '{}' \"$@\"\n", mpi.mpirun());
        fs::write(lab.path("bin/mpirun"), script).unwrap();
        fs::set_permissions(lab.path("bin/mpirun"), fs::Permissions::from_mode(0o755)).unwrap();
        let inherited = std::env::var("PATH").unwrap();
        let path = format!("PATH={}:{inherited}", lab.path("bin").display());
        let finished = lab.run(argv!["env", path, RANKLE, "demo", "--ranks", "2"]).succeeds();
        let mut runs = lab.list(".");
        runs.retain(|name| lab.path(name).join("report.html").exists());
        let report = lab.report(&runs[0]);
        assert_contains(&finished.stdout, "verified");
        assert_contains(&finished.stdout, "simulation.rs:");
        report.assert_whole();
        assert_eq!(report.count("MPI_Cart_create"), 2);
    }
}

#[test]
fn demo_without_an_mpi_says_what_is_missing() {
    let lab = Lab::new();
    let finished = lab.run(argv!["env", "PATH=/nonexistent", RANKLE, "demo"]);
    assert!(matches!(finished.status.code(), Some(1 | 2)), "{finished}");
    assert_contains(&finished.stderr, "mpirun");
}
