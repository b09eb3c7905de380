//! Paraver's own ways.

use std::fs;

use serde_json::json;

use crate::support::*;

const HEADER: &str = "#Paraver (01/02/2024 at 10:00):100_ns:1(2):1:2(1:1,1:1)\n";

#[test]
fn side_files_give_names_whichever_file_is_opened() {
    let folder = tempfile::tempdir().unwrap();
    for ending in ["prv", "pcf", "row"] {
        let text = sample(&format!("run.{ending}")).replace('\n', "\r\n");
        fs::write(folder.path().join(format!("my run.v1.2.{ending}")), text).unwrap();
    }
    for name in ["my run.v1.2.prv", "my run.v1.2.pcf", ""] {
        let found = figures(&open(&folder.path().join(name)));
        assert_has(
            &found["mpi"]["call_sites"][0],
            json!({"function": "exchange", "source": "halo.c:40"}),
        );
        let expected = json!({
            "run": {"hosts": ["n01"]},
            "counters": [{"name": "PAPI_TOT_INS", "readings": 4, "total": 830}],
            "samples": {"count": 1, "functions": [{"function": "solve", "source": "solver.c:12"}]},
        });
        assert_has(&found, expected);
    }
}

#[test]
fn without_side_files_only_names_are_lost() {
    let (bare, whole) = (figures_of(sample("run.prv")), figures(&open(&sample_path("run.prv"))));
    for key in ["efficiency", "messages", "warnings"] {
        assert_eq!(bare[key], whole[key]);
    }
    assert_eq!(bare["mpi"]["calls"], whole["mpi"]["calls"]);
    assert_says(&bare["notes"], &["no .pcf file"]);
}

#[test]
fn only_the_running_state_is_useful() {
    let states = "1:1:1:1:1:0:60:1\n1:1:1:1:1:60:100:12\n1:2:1:2:1:20:50:1\n1:2:1:2:1:70:100:0\n";
    let expected = json!({"duration_s": 1e-7, "load": {"useful_s": [6e-8, 3e-8]}});
    assert_has(&figures_of(format!("{HEADER}{states}")), expected);
}

#[test]
fn a_type_holds_its_last_value_and_a_lone_edge_adds_no_time() {
    let events = "2:1:1:1:1:0:50000001:0
2:1:1:1:1:10:50000001:1
2:1:1:1:1:30:50000001:2
2:1:1:1:1:35:50000001:0
2:2:1:2:1:40:50000001:5
2:2:1:2:1:100:42000050:1
";
    let found = figures_of(format!("{HEADER}{events}"));
    let calls = json!({"MPI_Send": {"time_s": 2e-8}, "MPI_Recv": {"time_s": 5e-9}, "MPI_Wait": {"count": 1}});
    assert_has(&found["mpi"], json!({"calls": calls, "time_s": [2.5e-8, 0]}));
    assert_says(&found["warnings"], &["never began", "line 2 "]);
    assert_says(&found["warnings"], &["never end", "line 6 "]);
}

#[test]
fn a_second_application_without_mpi_holds_no_ranks() {
    let text = sample("run.prv").replace(":1:2(1:1,1:1),1", ":2:2(1:1,1:1),1:3(1:1,1:1,1:1),0");
    let found = figures_of(text + "2:0:2:3:1:500:94000001:8\n");
    assert_has(&found, json!({"ranks": 2, "load": {"useful_s": [0.006, 0.002]}}));
    assert_has(&found["counters"][1], json!({"name": "event 94000001", "mean": 8}));
}

#[test]
fn bad_and_misplaced_lines_are_counted_and_placed() {
    let (text, late) = (sample("run.prv"), "2:1:1:1:1:1000:50000003:0:60000019:1:42000050:10\n");
    let found = figures_of(text.replace(late, "1:1:1:9:1:0:5:1\n2:1:1:1:1:x\n") + late);
    assert_says(&found["warnings"], &["cannot be read", "2 times, first at line 8 "]);
    assert_says(&found["warnings"], &["out of the order", "line 31 "]);
    assert_has(&found, json!({"complete": false, "load": {"useful_s": [0.006, 0.002]}}));
}

#[test]
fn messages_keep_their_pairs_when_one_overtakes_another() {
    let records = "2:2:1:2:1:0:50000001:2\n2:2:1:2:1:50:50000001:0
2:2:1:2:1:60:50000001:2\n2:2:1:2:1:100:50000001:0
2:1:1:1:1:10:50000001:33\n2:1:1:1:1:11:50000001:0
2:1:1:1:1:40:50000001:33\n2:1:1:1:1:41:50000001:0
3:1:1:1:1:10:10:2:1:2:1:60:100:8:0
3:1:1:1:1:40:40:2:1:2:1:0:50:16:0
";
    let expected =
        json!({"messages": {"count": 2, "unmatched": 0}, "waits": {"late_sender_s": 4e-8}});
    assert_has(&figures_of(format!("{HEADER}{records}")), expected);
}
