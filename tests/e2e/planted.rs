//! examples/planted.c, whose run time and efficiencies are known in advance.

use std::time::Duration;

use serde_json::json;

use crate::support::{
    Lab, Mpi, RANKLE, Report, Running, assert_contains, is_alive, mpis, place_of, retry,
    send_signal, wait_until,
};

const PLANTED: &str = "examples/planted.c";
const EFFICIENCY_TOLERANCE: f64 = 0.05;

/// Records a mode and checks its run time, its efficiencies, and whatever `more` checks.
fn check(lab: &Lab, mpi: &Mpi, mode: &str, expected: [f64; 3], more: impl Fn(&Report)) {
    let [run_time_s, load_balance, communication] = expected;
    let job = mpi.launch(2, argv![lab.planted(mpi), mode]);
    retry(|| {
        let report = lab.record_whole(&job);
        report.assert("iterations.count", json!(100));
        report.assert_near("window.duration_s", run_time_s, 0.08 * run_time_s);
        report.assert_near("critical_path.useful_s", run_time_s, 0.08 * run_time_s);
        for (name, value) in [
            ("load_balance", load_balance),
            ("communication", communication),
            ("serialisation", communication),
            ("transfer", 1.0),
            ("parallel", load_balance * communication),
        ] {
            report.assert_near(&format!("efficiency.{name}"), value, EFFICIENCY_TOLERANCE);
        }
        more(&report);
    });
}

pub fn check_imbalance(lab: &Lab, mpi: &Mpi) {
    check(lab, mpi, "imbalance", [2.0, 0.75, 1.0], |report| {
        report.assert("load.heaviest.rank", json!(1));
        report.assert("load.lightest.rank", json!(0));
        report.assert_near("load.useful_s.1", 2.0, 0.15);
        report.assert_near("load.mpi_s.0", 1.0, 0.15);
        report.assert_near("mpi.calls.MPI_Allreduce.time_s", 1.0, 0.2);
        assert_eq!(report.calls()["MPI_Allreduce"], (200, 1600));
        let site = report.site("MPI_Allreduce");
        assert_eq!(site["source"], place_of(PLANTED, "MPI_Allreduce("));
        assert_eq!(site["function"], "sum");
        assert_contains(&report.get("summary").to_string().to_lowercase(), "rank 1");
        report.assert_near("waits.collective_s", 1.0, 0.15);
        report.assert_near("waits.waited_s.0", 1.0, 0.15);
        report.assert_near("waits.caused_s.1", 1.0, 0.15);
        report.assert("iterations.pattern", json!("static"));
        assert_eq!(report.findings(), ["load-imbalance"]);
        report.assert("findings.0.ranks", json!([1]));
        report.assert("findings.0.source", site["source"].clone());
        report.assert_near("findings.0.cost_s", 0.5, 0.08);
        report.assert_near("findings.0.gain_s", 0.5, 0.08);
    });
}

#[test]
fn balanced() {
    let lab = Lab::new();
    for mpi in mpis() {
        check(&lab, mpi, "balanced", [1.0, 1.0, 1.0], |report| {
            report.assert_near("trust.overhead_share", 0.0, 0.01);
            report.assert("trust.clock_error_s", json!(0.0));
            report.assert("trust.unseen_libraries", json!([]));
            report.assert("trust.oversubscribed", json!(false));
            report.assert("findings", json!([]));
        });
    }
}

#[test]
fn imbalance() {
    let lab = Lab::new();
    for mpi in mpis() {
        check_imbalance(&lab, mpi);
    }
}

#[test]
fn moving() {
    let lab = Lab::new();
    for mpi in mpis() {
        check(&lab, mpi, "moving", [2.0, 1.0, 0.75], |report| {
            report.assert_near("load.mean_useful_s", 1.5, 0.1);
            assert!((report.median("iterations.percent_imbalance") - 1.0 / 3.0).abs() < 0.02);
            let heaviest = report.list("iterations.heaviest_rank").iter().zip(0..);
            assert!(heaviest.filter(|(rank, step)| **rank == json!(step / 50)).count() >= 95);
            report.assert("iterations.pattern", json!("moving"));
            assert_eq!(report.findings(), ["load-imbalance"]);
            report.assert_near("findings.0.cost_s", 0.5, 0.08);
            report.assert_near("findings.0.gain_s", 0.5, 0.08);
        });
    }
}

#[test]
fn serial() {
    let lab = Lab::new();
    for mpi in mpis() {
        check(&lab, mpi, "serial", [2.0, 1.0, 0.5], |report| {
            report.assert_near("mpi.calls.MPI_Recv.time_s", 1.0, 0.15);
            report.assert_near("waits.late_sender_s", 1.0, 0.15);
            assert!(report.median("iterations.percent_imbalance") < 0.02);
            assert_eq!(report.findings(), ["serialisation", "late-sender"]);
            report.assert_near("findings.0.gain_s", 1.0, 0.1);
            report.assert("findings.0.source", json!(place_of(PLANTED, "MPI_Recv(&token")));
            assert_eq!(report.matrix(), [((0, 1), (100, 100))].into());
        });
    }
}

#[test]
fn phases() {
    let lab = Lab::new();
    for mpi in mpis() {
        check(&lab, mpi, "phases", [1.0, 1.0, 1.0], |report| {
            assert_eq!(report.count("MPI_Allreduce"), 200);
        });
    }
}

/// Lets the stall set in, has `end` stop the job, and checks where each rank is said to be.
fn check_stall(lab: &Lab, end: impl Fn(&Running)) {
    let receive = place_of(PLANTED, "MPI_Recv(&never_sent");
    let reduction = place_of(PLANTED, "MPI_Allreduce(");
    for mpi in mpis() {
        let job = mpi.launch(2, argv![lab.planted(mpi), "stall", 10]);
        retry(|| {
            let running = lab.start(lab.recording(&job));
            wait_until("rank 1 records", || lab.path("run/rank-1.live").exists());
            std::thread::sleep(Duration::from_millis(1300));
            let processes = running.processes();
            end(&running);
            running.wait();
            wait_until("the job is gone", || !processes.iter().any(is_alive));

            let report = lab.report("run");
            report.assert_incomplete();
            assert_eq!(report.count("MPI_Allreduce"), 2 * 9);
            assert_eq!(report.count("MPI_Recv"), 0);
            let last = json!({"call": "MPI_Allreduce", "inside": true, "source": reduction});
            report.assert_last_call(0, last);
            let last = json!({"call": "MPI_Recv", "inside": true, "source": receive});
            report.assert_last_call(1, last);
            report.assert_last_call(1, json!({"peer": 0, "tag": 99}));
            let text = lab.run(argv![RANKLE, "report", "run"]).succeeds().stdout;
            assert_contains(&text, receive.rsplit('/').next().unwrap());
        });
    }
}

#[test]
fn stall_ended_by_ctrl_c() {
    check_stall(&Lab::new(), |job| send_signal(-job.pid(), libc::SIGINT));
}

#[test]
fn stall_ended_by_sigterm() {
    check_stall(&Lab::new(), |job| send_signal(job.pid(), libc::SIGTERM));
}

#[test]
fn stall_ended_by_sigkill_to_every_process() {
    check_stall(&Lab::new(), Running::kill_all);
}

#[test]
fn stall_with_a_copied_tail() {
    let lab = Lab::new().with("RANKLE_TAIL", "copied");
    check_stall(&lab, Running::kill_all);
}

fn record_killed(lab: &Lab, mpi: &Mpi, iterations: u32) -> Report {
    let finished = lab.record(mpi.launch(2, argv![lab.planted(mpi), "killed", iterations]));
    assert!(!finished.status.success(), "{finished}");
    let report = lab.report("run");
    report.assert_incomplete();
    report
}

#[test]
fn killed_keeps_all_99_iterations() {
    let lab = Lab::new();
    let source = place_of(PLANTED, "MPI_Allreduce(");
    for mpi in mpis() {
        retry(|| {
            let report = record_killed(&lab, mpi, 100);
            assert_eq!(report.count("MPI_Allreduce"), 2 * 99);
            report.assert("iterations.count", json!(99));
            let last = json!({"call": "MPI_Allreduce", "inside": false, "source": source});
            report.assert_last_call(1, last);
            report.assert_last_call(0, json!({"call": "MPI_Allreduce", "source": source}));
        });
    }
}

#[test]
fn killed_with_a_copied_tail_lacks_at_most_its_last_second() {
    let lab = Lab::new().with("RANKLE_TAIL", "copied");
    for mpi in mpis() {
        // An iteration takes at least 10 ms, so a second holds at most 100 of the 149.
        let count = record_killed(&lab, mpi, 150).count("MPI_Allreduce");
        assert!((2 * 49..=2 * 149).contains(&count), "{count} calls");
    }
}
