//! Predictions for `rankle boost`, on built traces of eight ranks at two sites.

use std::fs;

use rankle_analysis::figures::Prediction;
use rankle_analysis::{Question, WindowChoice, analyse, predict};
use rankle_topology::{Level, Machine};
use rankle_trace::folder::RunFolder;
use rankle_trace::format::calls::RawAction;
use rankle_trace::{ActionKind, RankBuilder, Trace, TraceBuilder, ms};

const MB: u64 = 1_000_000;
const SITES: &str = "levels = [\"site\"]\n[hosts]\n\"s0*\" = \"a\"\n\"s1*\" = \"b\"\n";

/// Ranks alternate between the sites, with two on each host.
fn dealt(mut steps: impl FnMut(u32, RankBuilder) -> RankBuilder) -> TraceBuilder {
    TraceBuilder::new(8).each_rank(|rank, r| {
        steps(rank, r.on_host(&format!("s{}n{}", rank % 2, rank / 2 % 2), |ns| ns))
    })
}

fn one_call(name: &'static str, root: Option<i32>, bytes_of: impl Fn(u32) -> u64) -> Trace {
    let run = dealt(|rank, r| {
        let mut action = RawAction::new(ActionKind::Collective);
        (action.comm, action.bytes) = (RankBuilder::WORLD, bytes_of(rank));
        action.peer = root.unwrap_or(action.peer);
        r.compute(ms(1)).call(name, ms(1), [action])
    });
    run.build()
}

/// A megabyte takes 100 ms between the sites, after 5 ms. All else is free.
fn on_two_sites(boosts: bool) -> Question {
    let eager = |name| Level { rendezvous_bytes: u64::MAX, ..Level::ideal(name) };
    let levels = vec![
        Level { sizes: vec![2], ..eager("node") },
        Level { sizes: vec![2], ..eager("site") },
        Level { latency_ns: 5e6, bytes_per_s: 1e7, ..eager("world") },
    ];
    let hosts = ["s0n0", "s0n1", "s1n0", "s1n1"].map(String::from).to_vec();
    let machine = Some(Machine { hosts, ..Machine::new("two sites", levels) });
    Question { machine, boosts, ..Question::default() }
}

fn boosted() -> Question {
    Question { boosts: true, ..Question::default() }
}

fn answer(trace: &Trace, question: &Question) -> Prediction {
    predict(trace, question, None, &|_, _| {}).unwrap()
}

/// Ten sums of 100 ms each. Rank 0 comes 200 ms late to each.
fn stored(folder: &tempfile::TempDir, files: &[(&str, &str)]) -> Trace {
    let run = RunFolder::new(folder.path());
    let work_ns = |rank| ms(if rank == 0 { 210 } else { 10 });
    let sums = dealt(|rank, r| r.repeat(10, |r| r.compute(work_ns(rank)).allreduce(MB)));
    sums.latency(ms(100)).write(&run).unwrap();
    files.iter().for_each(|(name, text)| fs::write(run.path().join(name), text).unwrap());
    Trace::open(&run, |_| {}).unwrap()
}

#[test]
fn on_a_machine_the_data_crosses_the_slow_link_once() {
    // With each rank's bytes, and the megabytes that have to go one way.
    let calls = [
        ("MPI_Barrier", None, 0, 0.0),
        ("MPI_Bcast", Some(5), MB, 1.0),
        ("MPI_Bcast", Some(0), 100 * MB, 100.0),
        ("MPI_Reduce", Some(6), MB, 1.0),
        ("MPI_Allreduce", None, MB, 1.0),
        ("MPI_Gather", Some(3), MB / 4, 1.0),
        ("MPI_Scatter", Some(3), MB / 4, 1.0),
        ("MPI_Allgather", None, MB / 4, 1.0),
        ("MPI_Reduce_scatter_block", None, 2 * MB, 1.0),
    ];
    for (name, root, size_bytes, crossing_mb) in calls {
        let prediction = answer(&one_call(name, root, |_| size_bytes), &on_two_sites(true));
        let (least_ms, time_ms) = (6.0 + 100.0 * crossing_mb, prediction.predicted_s * 1e3);
        assert!((least_ms * 0.999..least_ms * 1.02).contains(&time_ms), "{name}: {time_ms} ms");
        assert_eq!(prediction.warnings, [""; 0]);
    }
    let flat = answer(&one_call("MPI_Allreduce", None, |_| MB), &on_two_sites(false));
    assert!(flat.predicted_s > 0.4, "{flat:#?}");
}

#[test]
fn uneven_blocks_keep_their_sizes() {
    let run = one_call("MPI_Allgatherv", None, |rank| if rank == 7 { MB } else { 8 });
    let time_s = answer(&run, &on_two_sites(true)).predicted_s;
    assert!((0.106..0.108).contains(&time_s), "{time_s}");
}

#[test]
fn a_small_alltoall_takes_one_latency_in_place_of_four() {
    let action = RawAction::new(ActionKind::Collective);
    let action = RawAction { comm: RankBuilder::WORLD, bytes: 63 * 8, ..action };
    let run = TraceBuilder::new(63).each_rank(|_, r| r.call("MPI_Alltoall", ms(1), [action]));
    let levels = vec![
        Level { sizes: vec![7], ..Level::ideal("node") },
        Level { latency_ns: 1e5, ..Level::ideal("network") },
    ];
    let (run, machine) = (run.build(), Some(Machine::new("nine nodes", levels)));
    let [flat_s, ours_s] = [false, true].map(|boosts| {
        answer(&run, &Question { machine: machine.clone(), boosts, ..boosted() }).predicted_s
    });
    assert!(flat_s == 4e-4 && (1e-4..1.1e-4).contains(&ours_s), "{flat_s} {ours_s}");
}

#[test]
fn what_boost_passes_through_keeps_its_time() {
    for name in ["MPI_Iallreduce", "MPI_Scan", "MPI_Alltoallv"] {
        let run = one_call(name, None, |_| MB);
        let [flat, ours] = [false, true].map(|it| answer(&run, &on_two_sites(it)).predicted_s);
        assert_eq!(flat, ours, "{name}");
        assert_eq!(answer(&run, &boosted()).gain_s, 0.0, "{name}");
    }
}

#[test]
fn as_recorded_the_own_cost_shrinks_and_the_waiting_stays() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let run = stored(&folders[0], &[("topology.toml", SITES)]);
    let with_sites = answer(&run, &boosted());
    // Of the second that the sums take, a quarter is left, and a little for the latency.
    assert!((0.7..0.75).contains(&with_sites.gain_s), "{with_sites:#?}");
    let findings = analyse(&run, WindowChoice::Mpi, |_| {}).unwrap().findings;
    let finding = findings.iter().find(|it| it.id == "flat-collectives").unwrap();
    assert!((finding.gain_s.unwrap() - with_sites.gain_s).abs() < 1e-6, "{finding:#?}");
    assert!(finding.advice.contains("--topology"), "{finding:#?}");

    let by_hosts = answer(&stored(&folders[1], &[]), &boosted());
    assert!(by_hosts.gain_s < with_sites.gain_s, "{by_hosts:#?}");
    assert!(by_hosts.notes.iter().any(|it| it.contains("no topology file")), "{by_hosts:#?}");
}

#[test]
fn a_boosted_run_is_promised_nothing() {
    let folders = [(); 3].map(|()| tempfile::tempdir().unwrap());
    let recorded = stored(&folders[0], &[("topology.toml", SITES), ("boosted", "")]);
    let output = RunFolder::new(folders[2].path());
    let plain = stored(&folders[1], &[("topology.toml", SITES)]);
    predict(&plain, &boosted(), Some(&output), &|_, _| {}).unwrap();
    for run in [recorded, Trace::open(&output, |_| {}).unwrap()] {
        assert_eq!(run.topology_file(), Some(SITES.as_bytes()));
        let prediction = answer(&run, &boosted());
        assert!(prediction.gain_s.abs() < 1e-9 && prediction.notes[0].contains("already"));
        let [without, with] = [false, true].map(|it| answer(&run, &on_two_sites(it)).predicted_s);
        assert_eq!(without, with);
        let findings = analyse(&run, WindowChoice::Mpi, |_| {}).unwrap().findings;
        assert!(findings.iter().all(|it| it.id != "flat-collectives"), "{findings:#?}");
    }
}

#[test]
fn what_cannot_be_placed_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let unlisted = stored(&folder, &[("topology.toml", &SITES.replace("s1*", "x"))]);
    let nameless = TraceBuilder::new(2).each_rank(|_, r| r.compute(ms(1)).allreduce(8)).build();
    for (run, cause) in [(unlisted, "the host s1n0"), (nameless, "share a host")] {
        let refusal = predict(&run, &boosted(), None, &|_, _| {}).unwrap_err();
        assert!(refusal.what.contains(cause), "{refusal}");
    }
}
