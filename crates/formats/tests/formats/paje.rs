//! The ways of Pajé and of pj_dump's CSV.

use serde_json::json;

use crate::support::*;

/// Two workers of a task runtime, whose states replace each other.
const WORKERS: &str = "%EventDef\tPajeDefineStateType\t1
%\tAlias\tstring\n%\tType\tstring\n%\tName\tstring\n%EndEventDef
%EventDef\tPajeSetState\t2
%\tTime\tdate\n%\tContainer\tstring\n%\tType\tstring\n%\tValue\tstring\n%EndEventDef
%EventDef\tPajeAddVariable\t3
%\tTime\tdate\n%\tContainer\tstring\n%\tType\tstring\n%\tValue\tdouble\n%EndEventDef
1\tWS\tW\t\"Worker State\"
2\t0\tCPU10\tWS\tdgemm
2\t0\tCPU2\tWS\tSleeping
2\t8\tCPU2\tWS\tIdle
2\t4\tCPU2\tWS\tdgemm
3\t0\tCPU2\tready\t2
3\t5\tCPU2\tready\t2
3\t10\tCPU2\tready\t-4
";

#[test]
fn starpu_has_milliseconds_and_no_mpi() {
    let found = figures_of(WORKERS);
    let expected = json!({
        "ranks": 2, "duration_s": 0.01, "mpi": {"total": {"count": 0}},
        "load": {"useful_s": [0.004, 0.01]}, "efficiency": {"load_balance": 0.7},
        "regions": [{"name": "dgemm", "count": 2, "time_s": 0.014}, {"name": "Sleeping"}, {"name": "Idle"}],
        "idle": [{"name": "Sleeping", "time_s": 0.004}, {"name": "Idle", "time_s": 0.002}],
        "counters": [{"name": "ready", "mean": 3, "min": 0, "max": 4}],
    });
    assert_has(&found, expected);
    assert_says(&found["notes"], &["milliseconds", "StarPU", "--time-unit"]);
    assert_says(&found["warnings"], &["out of the order", "line 22 "]);
}

#[test]
fn unbalanced_states_and_links_are_placed() {
    let found = figures_of(sample("run.paje").replace("7 0.009 0 L b PTP k1", "5 0.009 b S"));
    assert_says(&found["warnings"], &["never began", "line 80 "]);
    assert_says(&found["warnings"], &["Links lack", "line 75 "]);
    assert_has(&found, json!({"messages": {"unmatched": 1}, "mpi": {"time_s": [0.005, 0.009]}}));
}

#[test]
fn a_dump_from_a_spreadsheet_or_from_r_is_the_same() {
    let text = sample("dump.csv");
    let header = "Nature,ResourceId,Type,Start,End,Duration,Depth,Value";
    let quoted = text.lines().map(|line| format!("\"7\",\"{}\"\n", line.replace(", ", "\",\"")));
    for saved in [
        text.replace(", ", ";").replace('.', ","),
        text.replace(", ", "\t").replace("State", "STATE").replace("PTP\trank0", "ptp\tRANK0"),
        format!("{header}\n{text}"),
        quoted.collect(),
    ] {
        assert_eq!(figures_of(&saved), figures_of(&text), "{saved}");
    }
}

#[test]
fn a_dump_of_states_alone_does_not_claim_that_there_were_no_messages() {
    let text = sample("dump.csv");
    let states = Vec::from_iter(text.lines().filter(|line| line.starts_with("State"))).join("\n");
    let found = figures_of(states);
    assert_has(&found, json!({"messages": {"count": null}, "waits": {"late_sender_s": null}}));
}

#[test]
fn a_rank_whose_states_are_cut_off_is_missing() {
    let text = sample("dump.csv");
    let found = figures_of(&text[..text.find("State, rank1").unwrap()]);
    assert_has(&found, json!({"complete": false, "efficiency": {"load_balance": null}}));
}

#[test]
fn simgrid_ends_its_containers_and_mistakes_the_peers_of_sendrecv() {
    let text = format!("#This file was generated using SimGrid-3.32.0\n{}", sample("run.paje"));
    assert_says(&figures_of(&text)["warnings"], &["ends before any of its containers"]);
    let found = figures_of(
        text.replace("PMPI_Send", "PMPI_Sendrecv").replace("PMPI_Recv", "PMPI_Sendrecv"),
    );
    assert_has(
        &found,
        json!({"messages": {"count": 1, "bytes": 64}, "waits": {"late_sender_s": null}}),
    );
}
