//! What the rows of a user's own timers mean for the figures.

use std::fs;

use serde_json::json;

use crate::support::*;

/// Ten steps of 2 s, in which rank 0 works for 1 s and rank 1 for 2.
fn steps() -> String {
    let step =
        |at: u32| format!("0,{0},{1},solve\n1,{0},{2},solve\n", 2 * at, 2 * at + 1, 2 * at + 2);
    format!("rank,start,end,name\n{}", String::from_iter((0..10).map(step)))
}

#[test]
fn idle_time_hides_no_loop_and_is_no_call_site() {
    let expected = json!({"iterations": {"count": 10}, "imbalance": {"call_sites": []}, "efficiency": {"load_balance": 0.75}});
    assert_has(&figures_of(steps()), expected);
}

#[test]
fn a_name_alone_makes_no_wait_no_mpi_call_and_no_work_of_a_total() {
    for text in [
        steps().replace("solve", "sync_fields"),
        steps().replace("solve", "MPI_Solver"),
        steps() + "0,0,20,Total\n1,0,20,Total\n",
    ] {
        assert_has(&figures_of(text), json!({"load": {"useful_s": [10, 20]}}));
    }
}

#[test]
fn loads_are_wall_times_and_tell_no_communication() {
    let found = figures_of("rank,step,time,walltime\n0,1,0.1,1\n1,1,0.1,3\n");
    assert_has(&found["efficiency"], json!({"load_balance": 2.0 / 3.0, "communication": null}));
}

#[test]
fn clocks_that_disagree_leave_no_waits() {
    let found =
        figures_of("rank,start,end,name\n0,0,1,a\n0,1,3,MPI_Barrier\n1,2,5,a\n1,5,5,MPI_Barrier\n");
    assert_has(&found, json!({"load": {"useful_s": [1, 3]}, "waits": {"collective_s": null}}));
    assert_says(&found["warnings"], &["clocks differ by at least 2.00 s"]);
}

#[test]
fn an_empty_file_is_a_missing_rank() {
    let folder = tempfile::tempdir().unwrap();
    for (rank, text) in ["step,load\n1,2\n", "step,load\n1,3\n", ""].into_iter().enumerate() {
        fs::write(folder.path().join(format!("t.{rank}.csv")), text).unwrap();
    }
    assert_has(
        &figures(&open(folder.path())),
        json!({"complete": false, "trust": {"missing_ranks": [2]}}),
    );
}
