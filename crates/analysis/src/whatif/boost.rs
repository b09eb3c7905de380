//! What a user must know of a prediction for `rankle boost`.

use rankle_replay::recorded_topology;
use rankle_trace::Trace;

use super::{NoPrediction, Question, no_prediction};

/// What the prediction rests on, or else why there is none.
pub(super) fn notes(trace: &Trace, question: &Question) -> Result<Vec<String>, NoPrediction> {
    if trace.is_boosted() {
        return Ok(vec![
            "The run was boosted already, so no part of any gain comes from --boost.".into(),
        ]);
    }
    if trace.lacks().collective_sizes {
        return Err(no_prediction(
            "the trace has no sizes of collectives, by which boost chooses its algorithms",
            "record the run with `rankle record`, or leave out --boost",
        ));
    }
    // With only overlap, the gain on the recorded network still counts.
    if !question.keeps_network() {
        return Ok(Vec::new());
    }
    if trace.recorded().any(|(_, process)| process.host.is_empty()) {
        return Err(no_prediction(
            "the trace does not tell which ranks share a host",
            "describe the machine, such as with --machine infiniband --ranks-per-node 32",
        ));
    }
    let topology = recorded_topology(trace).map_err(|bad| {
        no_prediction(
            format!("the run's topology.toml is of no use: {}", bad.what),
            format!("{}. Or remove that file from the run folder", bad.help),
        )
    })?;
    let node = topology.node_level();
    let has_many_hosts = (0..topology.ranks()).any(|rank| topology.colours(rank)[node] > Some(1));
    let mut notes = vec!["Boost is compared with the best flat algorithms on typical links, and an MPI often does worse than those. For a closer figure, give --machine a file from `rankle calibrate`.".into()];
    notes.extend((has_many_hosts && trace.topology_file().is_none()).then(|| {
        "The run has no topology file, so all its hosts are taken to be equally near. If they are not, record with --topology FILE.".into()
    }));
    Ok(notes)
}
