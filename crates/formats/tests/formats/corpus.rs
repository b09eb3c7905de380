//! Real traces, against figures that other readers have given or their authors have published.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use rankle_analysis::{FoldOptions, WindowChoice, fold};
use rankle_trace::{SiteKind, ThreadKind, Trace};
use serde_json::{Value, json};

use crate::support::{assert_has, corpus, differences, figures_within, open};

/// A time is kept to the nanosecond, and a sum has thousands of them.
const TOLERANCE_S: f64 = 5e-7;

#[derive(Default)]
struct Slices {
    /// Without those that only hold events.
    threads: BTreeSet<(u32, u32)>,
    counts: BTreeMap<String, u64>,
    times_s: BTreeMap<String, f64>,
}

/// The regions of all threads, summed under a key, with those inside each other counted again.
fn slices(trace: &Trace, key: impl Fn(&rankle_trace::Site) -> &String) -> Slices {
    let mut all = Slices::default();
    for (rank, process) in trace.recorded() {
        let mut cursor = trace.calls(rank);
        while let Some(call) = cursor.advance() {
            let (site, now_s) = (&trace.sites()[call.site.index()], call.start_ns as f64 / 1e9);
            let (count, time_s) = match site.kind {
                SiteKind::RegionBegin => (1, -now_s),
                SiteKind::RegionEnd => (0, now_s),

                _ => continue,
            };
            if process.threads[call.thread as usize].kind != ThreadKind::Other {
                all.threads.insert((rank.0, call.thread));
            }
            *all.counts.entry(key(site).clone()).or_default() += count;
            *all.times_s.entry(key(site).clone()).or_default() += time_s;
        }
    }
    all
}

/// What we have found, under the keys of an `expected.json`.
fn found(trace: &Trace, figures: &Value) -> Value {
    let calls = figures["mpi"]["calls"].as_object().unwrap().iter();
    let work_s = trace.recorded().map(|(_, process)| {
        let threads = process.threads.iter().filter(|it| it.kind != ThreadKind::Other);
        Vec::from_iter(threads.map(|it| it.work_ns as f64 / 1e9))
    });
    let (states, categories) = (slices(trace, |it| &it.call), slices(trace, |it| &it.category));
    json!({
        "format": figures["run"]["imported"]["format"],
        "ranks": figures["ranks"],
        "containers_with_states": states.threads.len(),
        "duration_s": figures["duration_s"],
        "mpi_calls": BTreeMap::from_iter(calls.map(|(name, it)| (name, &it["count"]))),
        "mpi_time_s": figures["mpi"]["time_s"],
        "messages": figures["messages"]["count"],
        "message_bytes": figures["messages"]["bytes"],
        "running_time_s": Vec::from_iter(work_s),
        "samples": figures["samples"]["count"],
        "state_counts": states.counts,
        "state_time_s": states.times_s,
        "slices_by_category": categories.counts,
        "slice_time_by_category_s": categories.times_s,
    })
}

#[test]
fn every_trace_gives_its_expected_figures() {
    let mut wrong = Vec::new();
    for folder in corpus() {
        let mut expected: Value =
            serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
        let trace = open(&folder.join(expected["entry"].as_str().unwrap()));
        let figures = figures_within(&trace, WindowChoice::Whole);
        let (found, published) = (found(&trace, &figures), expected["published"].take());
        // The other keys count the records of the file.
        expected.as_object_mut().unwrap().retain(|key, _| found.get(key).is_some());
        let mut own = differences(&found, &expected, TOLERANCE_S);
        own.extend(differences(&expected["mpi_calls"], &found["mpi_calls"], 0.0));
        own.extend(differences(&figures, &json!({"complete": true}), 0.0));
        for (ours, theirs) in [
            ("load_balance", "load_balance"),
            ("communication", "communication_efficiency"),
            ("parallel", "parallel_efficiency"),
        ] {
            let check = |it| differences(&figures["efficiency"], &json!({ours: it}), 5e-5);
            own.extend(published.get(theirs).into_iter().flat_map(check));
        }
        wrong.extend(own.iter().map(|it| format!("{}: {it}", folder.display())));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// The figures are unions and sums over the files' JSON, made with Python's own reader.
#[test]
fn pytorchs_traces_get_the_gpu_analysis() {
    let copies = |pinned, count, bytes, time_s| json!({"direction": "to_device", "pinned": pinned, "count": count, "bytes": bytes, "time_s": time_s});
    let cases = [
        (
            "kineto-cuda-alexnet",
            [0.010630, 0.066141],
            copies(false, 16, 244_403_360, 0.055503),
            json!([]),
        ),
        (
            "kineto-sampled-rank0",
            [0.210320, 0.547656],
            copies(true, 8, 4_849_696, 0.000812),
            json!([{"count": 10, "network_s": 0.396199}]),
        ),
    ];
    let corpus = corpus();
    for (name, [kernel_s, active_s], copies, exchanges) in
        cases.iter().filter(|_| !corpus.is_empty())
    {
        let folder = corpus.iter().find(|it| it.ends_with(name)).unwrap();
        let found = figures_within(&open(folder), WindowChoice::Mpi);
        let devices = json!([{"kernel_s": kernel_s, "active_s": active_s}]);
        let efficiency = json!({"communication": kernel_s / active_s});
        assert_has(
            &found["gpu"],
            json!({"devices": devices, "efficiency": efficiency, "exchanges": exchanges}),
        );
        assert_has(&found["gpu"]["copies"][0], copies.clone());
        assert_has(&found["findings"], json!([{"id": "gpu-idle"}]));
    }
}

/// The expected figures are sums over the file's own lines.
#[test]
fn extraes_samples_of_namd_are_folded_with_their_hardware_counters() {
    let Some(folder) = corpus().into_iter().find(|it| it.ends_with("namd-samples")) else { return };
    let (mut time_before_ns, mut is_inside, mut samples) = (0.0, false, 0);
    let (mut instructions, mut counted_s, mut of_commonest) = (0.0, 0.0, 0);
    let text = fs::read_to_string(folder.join("444.namd.prv")).unwrap();
    for line in text.lines().filter(|line| line.starts_with("2:")) {
        let numbers = Vec::from_iter(line.split(':').map(|it| it.parse::<u64>().unwrap()));
        let events = BTreeMap::from_iter(numbers[6..].chunks(2).map(|it| (it[0], it[1])));
        samples += u64::from(is_inside && events.contains_key(&30_000_000));
        of_commonest += u64::from(is_inside && events.get(&30_000_000) == Some(&6));
        if let Some(&count) = events.get(&42_000_050).filter(|_| is_inside) {
            instructions += count as f64;
            counted_s += (numbers[5] as f64 - time_before_ns) / 1e9;
        }
        is_inside = events.get(&60_000_019).map_or(is_inside, |&function| function != 0);
        time_before_ns = numbers[5] as f64;
    }

    let folded = fold(&open(&folder), &FoldOptions::default(), |_| {}).unwrap();
    let region = &folded.regions[0];
    assert_eq!((region.outline.instances, region.outline.samples), (38, samples));
    let at = region.counters.iter().position(|it| it.name.contains("TOT_INS")).unwrap();
    let by_phase =
        region.phases.iter().filter_map(|it| Some(it.rates[at].per_s? * (it.end - it.start)));
    for per_s in [region.counters[at].per_s, by_phase.sum()] {
        assert!((per_s * counted_s / instructions - 1.0).abs() < 0.01, "{per_s}");
    }
    let commonest = &region.outline.routines[0];
    let expected = ("ComputeNonbondedUtil::calc_self_energy", of_commonest);
    assert_eq!((commonest.function.as_str(), commonest.samples), expected);
    assert!(region.phases.iter().any(|it| it.stack.iter().any(|it| it.ends_with("_fullelect"))));
}
