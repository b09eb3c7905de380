//! GPU work through a stand-in for CUPTI, and MPI calls as NVTX ranges.

use std::fs;
use std::path::PathBuf;

use rankle_gpu::testing::{emulation_folder, nvidia_file};
use rankle_trace::SiteKind;
use serde_json::{Value, json};

use crate::support::*;

/// For 20 steps, each known to a few nanoseconds and the drift of the host's clock.
const TOLERANCE_S: f64 = 5e-5;

fn library(lab: &Lab, name: &str, headers: &str, path: &str) -> PathBuf {
    let path = lab.path(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let includes = [headers, "cu13/include"].map(|it| format!("-I{}", nvidia_file(it).display()));
    let flags = ["-shared", "-fPIC", "-Wall", "-Werror"];
    lab.run(argv!["cc", flags, includes, source(name), "-o", path]).succeeds();
    path
}

fn stand_in(lab: &Lab) -> PathBuf {
    library(lab, "stand_in_cupti.c", "cu13/include", "libcupti.so.13")
}

fn exchange(lab: &Lab, mpi: &Mpi, stand_in: &PathBuf, mode: &str) -> Vec<String> {
    let include = format!("-I{}", nvidia_file("cu13/include").display());
    let program = lab.build_with(mpi, "gpu_exchange.c", &[&include]);
    mpi.launch(2, argv![program, emulation_folder().join("libcuda.so.1"), stand_in, mode])
}

fn record_with(lab: &Lab, settings: &[&str], job: &[String]) -> Report {
    let finished = lab.run(argv!["env", settings, lab.recording(job)]).succeeds();
    assert_eq!(finished.stdout.matches("done").count(), 2);
    lab.report("run")
}

fn row<'a>(report: &'a Report, list: &str, key: &str, value: &str) -> &'a Value {
    let found = report.list(list).iter().find(|it| it[key] == value);
    found.unwrap_or_else(|| panic!("no {value} in {:#}", report.get(list)))
}

#[track_caller]
fn assert_times(found: &Value, expected_s: &[(&str, f64)]) {
    for (key, time_s) in expected_s {
        assert!((found[key].as_f64().unwrap() - time_s).abs() < TOLERANCE_S, "{key} in {found:#}");
    }
}

fn check_known_work(lab: &Lab, report: &Report) {
    report.assert("gpu/dropped_records", json!(0));
    report.assert("trust/unseen_libraries", json!([]));
    report.assert("gpu/devices/1/device", json!(1));
    assert_times(report.get("gpu/devices/0"), &[("kernel_s", 0.086), ("active_s", 0.117)]);
    assert_times(report.get("gpu/devices/1"), &[("kernel_s", 0.046), ("active_s", 0.077)]);
    report.assert_near("gpu/efficiency/load_balance", 0.066 / 0.086, 1e-3);
    report.assert_near("gpu/efficiency/communication", 0.086 / 0.117, 1e-3);
    report.assert_near("gpu/wait_s/0", 0.001, TOLERANCE_S);
    for (direction, pinned, time_s) in [("to_host", true, 0.02), ("to_device", false, 0.04)] {
        let copies = row(report, "gpu/copies", "direction", direction);
        assert_eq!(
            json!([copies["pinned"], copies["count"], copies["bytes"]]),
            json!([pinned, 40, 40 * 4096])
        );
        assert_times(copies, &[("time_s", time_s)]);
    }
    let [exchange] = report.list("gpu/exchanges") else { panic!("{:#}", report.get("gpu")) };
    let staged = place_of("gpu_exchange.c", "/* staged */");
    assert_eq!(json!([exchange["source"], exchange["count"]]), json!([staged, 40]));
    assert_times(exchange, &[("pack_s", 0.004), ("copy_s", 0.06), ("unpack_s", 0.008)]);
    for (name, count) in [("heat::stencil", 40), ("halo <&>", 40), ("never ended", 2)] {
        assert_eq!(row(report, "regions", "name", name)["count"], count, "{name}");
    }
    assert_eq!(report.list("gpu/device_memory_calls").len(), 3);
    for call in ["MPI_Send", "MPI_Recv_init", "MPI_Start"] {
        assert_eq!(row(report, "gpu/device_memory_calls", "call", call)["count"], 4);
        assert_eq!(report.site(call)["count"], 6);
    }

    // Only microseconds lie between these, so another clock would put them in another order.
    let step = [
        "heat::stencil",
        "halo <&>",
        "MPI_Irecv",
        "pack_face",
        "Memcpy DtoH (Device -> Pinned)",
        "MPI_Isend",
        "MPI_Waitall",
        "Memcpy HtoD (Pageable -> Device)",
        "unpack_face",
    ];
    for rank in 0..2 {
        let events = Events::of(lab).all(rank).into_iter();
        let begins =
            events.filter(|it| it.kind != SiteKind::RegionEnd && step.contains(&&*it.name));
        assert_eq!(Vec::from_iter(begins.map(|it| it.name)), step.repeat(20));
    }
}

#[test]
fn known_work_is_reported_on_the_clock_of_the_mpi_calls() {
    let lab = Lab::new();
    let chosen = format!("RANKLE_CUPTI={}", stand_in(&lab).display());
    for mpi in mpis() {
        for mode in ["", "early"] {
            let job = exchange(&lab, mpi, &lab.path("libcupti.so.13"), mode);
            check_known_work(&lab, &record_with(&lab, &[&chosen], &job));
        }
    }
}

#[test]
fn a_toolkits_cupti_of_cuda_12_is_found() {
    let lab = Lab::new();
    let path = "cuda/extras/CUPTI/lib64/libcupti.so.12";
    let cupti = library(&lab, "stand_in_cupti.c", "cuda_cupti/include", path);
    let job = exchange(&lab, mpis().next().unwrap(), &cupti, "");
    let toolkit = format!("CUDA_HOME={}", lab.path("cuda").display());
    check_known_work(&lab, &record_with(&lab, &[&toolkit, "RANKLE_EMULATION_CUDA=12"], &job));
}

#[test]
fn the_work_is_shown_and_exported() {
    let lab = Lab::new();
    let cupti = stand_in(&lab);
    let job = exchange(&lab, mpis().next().unwrap(), &cupti, "");
    retry(|| {
        let report = record_with(&lab, &[&format!("RANKLE_CUPTI={}", cupti.display())], &job);
        for id in ["gpu-staging", "gpu-pageable"] {
            assert!(report.findings().contains(&id), "{:?}", report.findings());
        }
    });
    let shown = lab.run(argv![RANKLE, "report", "run"]).succeeds().stdout;
    for part in ["× orchestration", "to GPU pageable", "12 MPI calls on device memory", "unpack"] {
        assert_contains(&shown, part);
    }
    let recorded = lab.report("run");
    for (format, path) in
        [("perfetto", "a.json"), ("otf2", "b"), ("paraver", "c.prv"), ("csv", "d")]
    {
        lab.run(argv![RANKLE, "export", "run", "--to", format, "-o", path]).succeeds();
        let exported = lab.report(path);
        for figure in
            ["gpu/efficiency/communication", "gpu/devices/1/kernel_s", "gpu/exchanges/0/pack_s"]
        {
            exported.assert_near(figure, recorded.number(figure), 1e-6);
        }
    }
    lab.run(argv![RANKLE, "predict", "run", "--machine", "ideal", "-o", "ideal"]).succeeds();
    lab.report("ideal").assert("gpu", Value::Null);
}

#[test]
fn the_halo_benchmark_on_the_emulation_is_split_into_its_parts() {
    let lab = Lab::new().with("LD_LIBRARY_PATH", emulation_folder());
    let cupti = stand_in(&lab);
    let lab = lab.with("RANKLE_CUPTI", cupti).with("PYTHONPATH", checkout());
    let halo = "bench halo --mode exchange --memory device --method staged --staging pageable \
        --size 8 --ghost 2 --iterations 10";
    let job =
        mpis().next().unwrap().launch(2, argv![RANKLE, Vec::from_iter(halo.split_whitespace())]);
    let report = lab.record_whole(job);
    // A face has 2 layers of 12 x 12 cells with 5 doubles each, and all cross the host.
    // Both ranks swap 6 faces in 10 timed and 11 other iterations.
    let packed = 2 * 6 * 21;
    let copies = report.list("gpu/copies").iter().filter(|it| it["pinned"] == false);
    let moved = Vec::from_iter(copies.map(|it| json!([it["count"], it["bytes"]])));
    assert_eq!(moved, vec![json!([packed, packed * 2 * 12 * 12 * 5 * 8]); 2]);
    let pack_s = row(&report, "regions", "name", "pack_face_wide")["time_s"].as_f64().unwrap();
    let exchange = row(&report, "gpu/exchanges", "call", "MPI_Isend");
    // The benchmark also times its kernels alone.
    assert!((1e-6..pack_s).contains(&exchange["pack_s"].as_f64().unwrap()), "{exchange}");
    let copies = report.list("gpu/copies").iter().filter(|it| it["pinned"] == false);
    assert_times(exchange, &[("copy_s", copies.map(|it| it["time_s"].as_f64().unwrap()).sum())]);

    // What `make gpu-check` does on a card, which must notice a run without GPU work.
    let script = argv!["python3", "-B", "-m", "benchmarks.gpu_recording", RANKLE];
    assert_contains(&lab.run(&script).succeeds().stdout, "The report has the emulation's work");
    let unrecorded = lab.run(argv!["env", "RANKLE_GPU=off", script]).exits(1);
    assert_contains(&unrecorded.stderr, "the run has no GPU work");
}

#[test]
fn without_a_usable_cupti_the_rest_is_recorded_and_the_report_says_why() {
    let lab = Lab::new();
    let cupti = stand_in(&lab);
    let chosen = format!("RANKLE_CUPTI={}", cupti.display());
    let nvidias = format!("RANKLE_CUPTI={}", nvidia_file("cu13/lib").display());
    let job = exchange(&lab, mpis().next().unwrap(), &cupti, "early");
    for (settings, why) in [
        (&["RANKLE_CUPTI=/no/libcupti.so"][..], "CUPTI cannot be loaded (/no/libcupti.so"),
        (&[&chosen, "STAND_IN_VERSION=140000"], "CUPTI has the unknown version 140000"),
        (&[&chosen, "STAND_IN_BUSY=1"], "another profiler is using CUPTI"),
        (&[&chosen, "CUDA_INJECTION64_PATH=/a/profiler.so"], "another profiler is using CUPTI"),
        // The real one cannot work with the emulated driver.
        (&[&nvidias], "CUPTI's cuptiSubscribe failed with CUPTI_ERROR"),
    ] {
        let report = record_with(&lab, settings, &job);
        let warnings = report.get("warnings").to_string();
        assert_contains(
            &warnings,
            &format!("On ranks 0-1, GPU work is not recorded, because {why}"),
        );
        assert_eq!((report.count("MPI_Isend"), report.get("complete")), (40, &json!(true)));
        report.assert("gpu/devices", json!([]));
        assert_eq!(report.list("gpu/device_memory_calls").len(), 3);
    }
    let report = record_with(&lab, &[&chosen, "RANKLE_GPU=off"], &job);
    report.assert("gpu", Value::Null);
    report.assert("trust/unseen_libraries", json!(["CUDA"]));
}

#[test]
fn a_missing_driver_is_named_only_where_a_gpu_is_expected() {
    let lab = Lab::new();
    // It hides a real driver, if the machine has one.
    fs::write(lab.path("libcuda.so.1"), "").unwrap();
    let hidden = format!("LD_LIBRARY_PATH={}", lab.path("").display());
    let mpi = mpis().next().unwrap();
    let job = mpi.launch(2, lab.build(mpi, "nvtx_calls.c"));
    let runtime = format!("LD_PRELOAD={}", nvidia_file("cu13/lib/libcudart.so.13").display());
    for (setting, is_expected) in
        [("RANKLE_GPU=on", true), (&runtime, true), ("RANKLE_GPU=", false)]
    {
        lab.run(argv!["env", hidden, setting, lab.recording(&job)]).succeeds();
        let report = lab.report("run");
        let is_named = report.get("warnings").to_string().contains("there is no CUDA driver");
        assert_eq!((is_named, report.get("gpu")), (is_expected, &Value::Null), "{setting}");
    }
}

#[test]
fn lost_and_untimed_records_are_counted() {
    let lab = Lab::new();
    let cupti = stand_in(&lab);
    let job = exchange(&lab, mpis().next().unwrap(), &cupti, "");
    let report = record_with(
        &lab,
        &[&format!("RANKLE_CUPTI={}", cupti.display()), "STAND_IN_DROPPED=5"],
        &job,
    );
    report.assert("gpu/dropped_records", json!(12));
    assert_contains(&report.get("warnings").to_string(), "CUPTI lost 12 of its records");
}

#[test]
fn only_what_holds_the_host_up_is_a_wait() {
    let lab = Lab::new();
    let cupti = stand_in(&lab);
    let job = exchange(&lab, mpis().next().unwrap(), &cupti, "rare");
    let report = record_with(&lab, &[&format!("RANKLE_CUPTI={}", cupti.display())], &job);
    // The fill's, and one for an event, a stream and a context.
    report.assert_near("gpu/wait_s/0", 0.004, TOLERANCE_S);
    assert_eq!(row(&report, "regions", "name", "Event Sync")["count"], 2);
    let between = report.list("gpu/copies").iter().filter(|it| it["bytes"] == 2 * 123);
    assert_eq!(Vec::from_iter(between.map(|it| &it["direction"])), ["on_device"]);
}

#[test]
fn a_killed_job_keeps_its_gpu_work() {
    let lab = Lab::new();
    let cupti = stand_in(&lab);
    let job = exchange(&lab, mpis().next().unwrap(), &cupti, "hang");
    let running =
        lab.start(argv!["env", format!("RANKLE_CUPTI={}", cupti.display()), lab.recording(job)]);
    wait_until("the end of the work", || running.stdout().matches("done").count() == 2);
    let has_all = || {
        lab.report("run")
            .list("regions")
            .iter()
            .any(|it| it["name"] == "unpack_face" && it["count"] == 40)
    };
    wait_until("the delivery of the records", has_all);
    running.kill_all();
    running.wait();
    assert!(has_all());
}

#[test]
fn each_call_becomes_an_nvtx_range() {
    let lab = Lab::new();
    let listener = library(&lab, "nvtx_listener.c", "cu13/include", "listener.so");
    let profiler = format!("NVTX_INJECTION64_PATH={}", listener.display());
    let rank_0 = "domain Rankle MPI; push MPI_Init; pop; push MPI_Send to 1, 12 B [12]; pop; \
        push MPI_Irecv from any, 32 B [32]; pop; push MPI_Wait; mark received from 1, 20 B [20]; pop; \
        push MPI_Sendrecv to 1, 8 B; from 1, 16 B [8]; mark received from 1, 8 B [8]; pop; \
        push MPI_Sendrecv_replace to nobody, 4 B; from nobody, 4 B [4]; pop; \
        push MPI_Bcast root 1, 24 B [24]; pop; push MPI_Gather root 0, 8 B [8]; pop; \
        push MPI_Barrier; pop; push MPI_Finalize; pop";
    for mpi in mpis() {
        let program = lab.build(mpi, "nvtx_calls.c");
        let job = mpi.launch(2, argv!["env", profiler, program]);
        lab.run(argv![RANKLE, "record", "--nvtx", "--force", "-o", "run", "--", job]).succeeds();
        let files = lab.list(".").into_iter().filter(|name| name.starts_with("nvtx."));
        let heard = Vec::from_iter(files.map(|name| {
            let text = fs::read_to_string(lab.path(&name)).unwrap();
            fs::remove_file(lab.path(&name)).unwrap();
            text.trim().replace('\n', "; ")
        }));
        assert!(heard.len() == 2 && heard.iter().any(|it| it == rank_0), "{heard:#?}");
        lab.report("run").assert_whole();

        let alone = mpi.launch(2, &program);
        lab.run(argv![RANKLE, "record", "--nvtx", "--force", "-o", "run", "--", alone]).succeeds();
        assert_contains(
            &lab.report("run").get("warnings").to_string(),
            "no profiler was listening",
        );
    }
}
