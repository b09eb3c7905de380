//! `rankle report` under a launcher.

use std::fs;

use crate::support::{
    Lab, RANKLE, Testbed, assert_contains, corpus, mpis, send_signal, wait_until,
};

fn record_mixed(lab: &Lab, options: &[&str], iterations: u32) {
    let mpi = mpis().next().unwrap();
    let job = mpi.launch(2, argv![lab.build(mpi, "long_run.c"), "mixed", iterations, 2000]);
    lab.run(argv![RANKLE, "record", "--force", "-o", "run", options, "--", job]).succeeds();
}

#[test]
fn any_number_of_processes_gives_the_report_and_the_page_of_one() {
    let lab = Lab::new();
    for options in [&[][..], &["--scaled"]] {
        record_mixed(&lab, options, 20_000);
        let report = |page| argv![RANKLE, "report", "run", "--json", "--html", page];
        let alone = lab.run(report("alone.html")).succeeds().stdout;
        for (mpi, processes) in
            mpis().zip([[1, 2], [3, 5]]).flat_map(|(mpi, all)| all.map(|it| (mpi, it)))
        {
            let together = lab.run(mpi.launch(processes, report("together.html"))).succeeds();
            assert!(together.stdout == alone && !together.stderr.contains("alone"), "{processes}");
            let [one, all] =
                ["alone.html", "together.html"].map(|it| fs::read(lab.path(it)).unwrap());
            assert!(one == all, "{processes}");
        }
    }
}

#[test]
fn so_do_four_hosts() {
    let lab = Lab::new();
    let Some(testbed) = Testbed::up(&lab, 4) else { return };
    for mpi in mpis() {
        lab.record_whole(testbed.launch(mpi, &[], lab.build(mpi, "communicators.c")));
        let report = argv![RANKLE, "report", "run", "--json"];
        let together = lab.run(testbed.launch(mpi, &[], &report)).succeeds();
        assert_eq!(together.stdout, lab.run(&report).succeeds().stdout);
        assert!(!together.stderr.contains("alone"), "{}", together.stderr);
    }
}

#[test]
fn so_do_other_tools_traces() {
    let Some(corpus) = corpus() else { return };
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    for trace in [
        "otf2/stencil4d-32",
        "paraver/epoch-4",
        "paraver/namd-samples",
        "chrome/kineto-cuda-alexnet",
    ] {
        let report = argv![RANKLE, "report", corpus.join(trace), "--json"];
        let together = lab.run(mpi.launch(3, &report)).succeeds();
        assert!(together.stdout == lab.run(&report).succeeds().stdout, "{trace}");
        assert!(!together.stderr.contains("analysis alone"), "{trace}");
    }
}

#[test]
fn a_bad_trace_is_named_once() {
    let lab = Lab::new();
    for mpi in mpis() {
        let failed = lab.run(mpi.launch(3, [RANKLE, "report", "missing"])).exits(2);
        assert_eq!(failed.stderr.matches("error: ").count(), 1, "{}", failed.stderr);
        assert_contains(&failed.stderr, "missing");
    }
}

#[test]
fn a_process_that_dies_ends_the_job_without_a_result() {
    let lab = Lab::new();
    record_mixed(&lab, &[], 400_000);
    for mpi in mpis() {
        let running = lab.start(mpi.launch(3, [RANKLE, "report", "run", "--json"]));
        // The last rank, once it has read a part of the trace.
        let is_victim = |pid: &i32| {
            let read = |name| fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default();
            let cpu_ticks = read("stat").split(' ').nth(13).and_then(|it| it.parse::<u64>().ok());
            read("comm").trim() == "rankle"
                && read("environ").contains("_RANK=2\0")
                && cpu_ticks > Some(20)
        };
        wait_until("it is at work", || running.processes().iter().any(is_victim));
        running
            .processes()
            .into_iter()
            .filter(is_victim)
            .for_each(|pid| send_signal(pid, libc::SIGKILL));
        let ended = running.wait();
        assert!(!ended.status.success() && !ended.stdout.contains("schema"), "{}", ended.stdout);
    }
}
