//! `rankle boost` gives the results of the MPI's own collectives, and spares the slow link.

use std::fs;

use crate::languages::python;
use crate::support::{
    Family, Finished, Lab, Mpi, RANKLE, Testbed, Words, assert_contains, checkout, mpis, wait_until,
};

pub const SITES: &str =
    "levels = [\"site\"]\n[hosts]\n\"s0n*\" = [\"west\"]\n\"s1n*\" = [\"east\"]\n";

fn boosting(options: &[&str], job: impl Words) -> Vec<String> {
    argv![RANKLE, "boost", "--verbose", options, "--", job]
}

fn on_two_sites() -> Lab {
    let lab = Lab::new();
    fs::write(lab.path("sites.toml"), SITES).unwrap();
    let path = lab.path("sites.toml");
    lab.with("RANKLE_TOPOLOGY", path)
}

/// How many calls rank 0 says that it took.
pub fn boosted_calls(finished: &Finished) -> u32 {
    let told =
        finished.stderr.split_once("rank 0 boosted ").unwrap_or_else(|| panic!("{finished}"));
    told.1.split(' ').next().unwrap().parse().unwrap()
}

/// Runs a job that must succeed, with at least so many calls boosted.
pub fn boost(lab: &Lab, options: &[&str], job: impl Words, least_calls: u32) -> Finished {
    let finished = lab.run(boosting(options, job)).succeeds();
    assert!(boosted_calls(&finished) >= least_calls, "{finished}");
    finished
}

/// MPICH spins, which with more ranks than cores makes each of its own calls take milliseconds.
fn ranks_on_one_node(mpi: &Mpi) -> u32 {
    if mpi.family == Family::OpenMpi { 7 } else { 2 }
}

#[test]
fn random_calls_on_one_node_agree_with_the_mpi() {
    let lab = Lab::new();
    for mpi in mpis() {
        let program = lab.build_with(mpi, "boosted.c", &["-O1"]);
        for (seed, algorithm) in
            (1..).zip(["auto", "single-leader", "several-leaders", "partitioned"])
        {
            for ranks in [3, ranks_on_one_node(mpi)] {
                let cases = if ranks == 3 { 60 } else { 300 };
                let job = mpi.launch(ranks, argv![program, seed, cases]);
                let finished = boost(&lab, &["--algorithm", algorithm], job, cases / 6);
                assert_eq!(finished.stdout, format!("{cases} cases agree\n"));
            }
        }
    }
}

#[test]
fn random_calls_on_two_sites_agree_with_the_mpi() {
    let lab = on_two_sites();
    let Some(testbed) = Testbed::up(&lab, 4) else { return };
    for mpi in mpis() {
        let program = lab.build_with(mpi, "boosted.c", &["-O1"]);
        // The program's communicators leave out random ranks, so their nodes are uneven.
        for (seed, algorithm) in (5..).zip(["auto", "multilevel", "two-level", "tree", "direct"]) {
            let job = testbed.launch(mpi, &["TB_PPN=2"], argv![program, seed, 160]);
            boost(&lab, &["--algorithm", algorithm], job, 30);
        }
        let job = testbed.launch(mpi, &["TB_PPN=2"], argv![program, 10, 160]);
        let job = argv![
            "env",
            "RANKLE_BOOST_SHARED_MEMORY=off",
            boosting(&["--algorithm", "multilevel"], job)
        ];
        assert_contains(&lab.run(job).succeeds().stderr, "without shared memory");
    }
}

#[test]
fn the_known_traps_are_avoided() {
    let lab = on_two_sites();
    let traps =
        ["progress", "wildcard", "barrier", "inter", "errors", "types", "bits", "callbacks"];
    let Some(testbed) = Testbed::up(&lab, 2) else { return };
    for mpi in mpis() {
        let program = lab.build(mpi, "boost_traps.c");
        let on_one_node = |traps: &[&str]| {
            let job = boosting(&[], mpi.launch(2, argv![program, traps]));
            let finished = lab.run(argv!["env", "-u", "RANKLE_TOPOLOGY", job]).succeeds();
            assert!(boosted_calls(&finished) > 5, "{finished}");
        };
        on_one_node(&traps);
        on_one_node(&["threads", "communicators"]);
        for traps in [&traps[..], &["threads"]] {
            boost(&lab, &[], testbed.launch(mpi, &["TB_PPN=2"], argv![program, traps]), 5);
        }
    }
}

#[test]
fn more_bytes_than_an_int_counts() {
    let lab = Lab::new();
    for mpi in mpis() {
        let job = mpi.launch(2, argv![lab.build_with(mpi, "boost_traps.c", &["-O1"]), "huge"]);
        boost(&lab, &["--algorithm", "multilevel"], job, 2);
    }
}

#[test]
fn sums_have_the_same_bits_in_every_run_and_can_keep_the_order_of_the_mpi() {
    let lab = Lab::new();
    for mpi in mpis() {
        let job = mpi.launch(5, argv![lab.build(mpi, "boost_traps.c"), "bits"]);
        let [first, second] = [(); 2].map(|()| boost(&lab, &[], &job, 6).stdout);
        let native = lab.run(&job).succeeds().stdout;
        assert_eq!(first, second);
        assert_ne!(first, native, "these sums do not show their order");
        assert_eq!(boost(&lab, &["--keep-order"], &job, 0).stdout, native);
    }
}

#[test]
fn only_one_rank_has_its_buffer_on_an_emulated_gpu() {
    let lab = Lab::new();
    for mpi in mpis() {
        let driver = lab.path("libcuda.so.1");
        let source = crate::support::source("stand_in_driver.c");
        lab.run(argv!["cc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", source, "-o", driver])
            .succeeds();
        let preload = mpi.export("LD_PRELOAD", &driver.display().to_string());
        let job = mpi.launch(2, argv![preload, lab.build(mpi, "boost_traps.c"), "device"]);
        boost(&lab, &[], job, 3);
    }
}

#[test]
fn fortran() {
    let lab = Lab::new();
    for mpi in mpis().filter(|mpi| !mpi.standard_abi) {
        for flag in ["-O1", "-DF08"] {
            let job = mpi.launch(3, lab.build_with(mpi, "boosted.F90", &[flag]));
            assert_eq!(boost(&lab, &["--algorithm", "multilevel"], job, 6).stdout, "passed\n");
        }
    }
}

#[test]
fn the_collective_tests_of_mpi4py_pass() {
    let lab = Lab::new();
    let runner = checkout().join("target/mpi4py-tests/main.py");
    assert!(runner.exists(), "`make test` fetches {}", runner.display());
    for mpi in mpis().filter(|mpi| !mpi.standard_abi) {
        let python = python(&lab, mpi, &runner.display().to_string());
        let tests = ["--quiet", "--no-array", "test_cco_buf", "test_cco_vec", "test_cco_obj"];
        let job = mpi.launch(2, argv![python, tests]);
        let running = lab.start(boosting(&["--algorithm", "multilevel"], job));
        let finished = running.wait_at_most(std::time::Duration::from_secs(600)).succeeds();
        assert!(boosted_calls(&finished) > 1000, "{finished}");
    }
}

#[test]
fn the_slow_link_carries_little_more_than_it_must() {
    const SIZE_BYTES: u32 = 1 << 20;
    let lab = on_two_sites();
    let Some(testbed) = Testbed::up(&lab, 4) else { return };
    for ((number, mpi), placement) in mpis().enumerate().flat_map(|it| [(it, "block"), (it, "rr")])
    {
        let program = lab.build(mpi, "benchmarks/collectives.c");
        // Each call, and the halves of the buffer that must cross. Starting the job counts too.
        let rooted =
            [("reduce", 2), ("gather", 1), ("scatter", 1), ("gatherv", 1), ("scatterv", 1)];
        let rooted =
            (0..8).flat_map(|root| [(root, ("bcast", 2)), (root, rooted[root as usize % 5])]);
        let others = [
            ("allreduce", 4),
            ("allgather", 2),
            ("allgatherv", 2),
            ("reduce_scatter", 2),
            ("alltoall", 8),
        ];
        // The schedules are the same on every MPI, so further ones get a root at each site.
        let rooted = rooted.filter(|(root, _)| number == 0 || [0, 7].contains(root));
        for (root, (calls, halves)) in rooted.chain(others.map(|it| (0, it))) {
            let before_bytes = testbed.slow_link_bytes();
            let program = argv![program, calls, SIZE_BYTES, 8, root];
            boost(&lab, &[], testbed.launch_placed(mpi, placement, &["TB_PPN=2"], program), 2);
            let least_bytes = f64::from((8 + 2) * halves * SIZE_BYTES / 2);
            let ratio = (testbed.slow_link_bytes() - before_bytes) as f64 / least_bytes;
            assert!((1.0..=1.1).contains(&ratio), "{calls} from {root}, {placement}: {ratio}");
        }
    }
}

#[test]
fn a_boosted_run_is_recorded_with_the_programs_own_calls() {
    let lab = Lab::new();
    for mpi in mpis() {
        let job = mpi.launch(2, lab.build(mpi, "ring.c"));
        let plain = lab.record_whole(&job).calls();
        let record = argv![RANKLE, "record", "--boost", "--force", "-o", "run", "--", job];
        let finished = lab.run(argv!["env", "RANKLE_BOOST_VERBOSE=on", record]).succeeds();
        assert!(boosted_calls(&finished) >= 5, "{finished}");
        assert_eq!(lab.report("run").calls(), plain);
        assert!(lab.path("run/boosted").exists());
    }
}

#[test]
fn it_works_inside_the_launcher_and_keeps_the_exit_status() {
    let lab = Lab::new();
    for mpi in mpis() {
        let finished = lab.run(mpi.launch(2, boosting(&[], lab.build(mpi, "ring.c")))).succeeds();
        assert_eq!(finished.stdout, "total 120\n");
        assert!(boosted_calls(&finished) >= 5, "{finished}");
    }
    assert_eq!(lab.run(boosting(&[], ["sh", "-c", "exit 7"])).exits(7).stderr, "");
    assert!(lab.list("cache").iter().all(|name| name.ends_with(".so")));
}

#[test]
fn a_rank_without_the_agent_leaves_the_whole_job_unboosted() {
    let lab = Lab::new();
    for mpi in mpis() {
        let program = lab.build(mpi, "ring.c");
        let job = mpi.launch(1, argv![program, ":", "-n", 1, "env", "-u", "LD_PRELOAD", program]);
        let finished = lab.run(boosting(&[], job)).succeeds();
        assert_eq!(finished.stdout, "total 120\n");
        assert_contains(&finished.stderr, "the job runs without boost");
    }
}

#[test]
fn a_bad_file_or_an_unlisted_host_stops_the_job_before_it_starts() {
    let lab = on_two_sites();
    for mpi in mpis() {
        let job = mpi.launch(2, lab.build(mpi, "ring.c"));
        let finished = lab.run(boosting(&[], &job)).exits(2);
        assert_contains(&finished.stderr, "sites.toml");
        assert!(!finished.stdout.contains("total"), "{finished}");
    }
    fs::write(lab.path("bad.toml"), "levels = site").unwrap();
    let finished = lab.run(boosting(&["--topology", "bad.toml"], ["echo", "started"])).exits(2);
    assert_contains(&finished.stderr, "bad.toml");
    assert_eq!(finished.stdout, "");
}

#[test]
fn a_small_dev_shm_means_a_fallback_and_a_killed_job_leaves_nothing_there() {
    let lab = Lab::new();
    let Some(unshare) = lab.unshare(&["--mount", "--ipc"]) else { return };
    let with_shm = |size: &str, job: Vec<String>| {
        let script = format!("mount -t tmpfs -o size={size} tmpfs /dev/shm && exec \"$@\"");
        // The MPIs' own transports would fill it, or leave their files there.
        argv![
            unshare,
            "env",
            "OMPI_MCA_btl=self,tcp",
            "UCX_TLS=self,sysv",
            "sh",
            "-c",
            script,
            "sh",
            job
        ]
    };
    for mpi in mpis() {
        let program = lab.build(mpi, "boost_traps.c");
        let job = boosting(&[], mpi.launch(2, argv![program, "bits"]));
        assert_contains(&lab.run(with_shm("3m", job)).succeeds().stderr, "without shared memory");

        let running =
            lab.start(with_shm("64m", boosting(&[], mpi.launch(2, argv![program, "forever"]))));
        wait_until("the job runs", || running.stdout().contains("running"));
        let maps = |pid: &i32| fs::read_to_string(format!("/proc/{pid}/maps")).unwrap_or_default();
        assert!(running.processes().iter().any(|pid| maps(pid).contains("/dev/shm/")));
        // No file has a name while the job runs, so none can outlast it.
        let names = fs::read_dir(format!("/proc/{}/root/dev/shm", running.pid())).unwrap();
        assert_eq!(Vec::from_iter(names.map(|it| it.unwrap().file_name())), [""; 0]);
    }
}
