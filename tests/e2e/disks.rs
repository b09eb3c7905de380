//! A disk that takes no more stops the recording with one warning, and not the job.

use std::fs;

use crate::support::{Finished, Lab, Mpi, RANKLE, assert_contains, mpis};

/// Each makes 3 calls on each of the 2 ranks: several megabytes of events.
const ITERATIONS: u32 = 1_050_000;

fn busy_program(lab: &Lab, mpi: &Mpi, iterations: u32) -> Vec<String> {
    let program = lab.build_with(mpi, "benchmarks/mpi_calls.c", &["-O2"]);
    argv![program, "self", iterations]
}

#[track_caller]
fn assert_finished_with_one_warning(finished: Finished) {
    let finished = finished.succeeds();
    assert_contains(&finished.stdout, "RESULT self");
    let lines = finished.stderr.lines();
    let warnings = lines.filter(|line| line.starts_with("rankle: warning:"));
    assert_eq!(warnings.count(), 1, "{finished}");
}

#[track_caller]
fn assert_holds_the_start(lab: &Lab, run: &str) {
    let report = lab.report(run);
    report.assert_incomplete();
    let sends = report.count("MPI_Send");
    let some = (1..2 * u64::from(ITERATIONS)).contains(&sends);
    assert!(some, "{sends} sends");
}

/// Records onto a tmpfs with these options, after `prepare`, and keeps a copy of it in `kept`.
fn check_on_tmpfs(options: &str, prepare: &str, iterations: u32, more: impl Fn(&Lab)) {
    check_with(&["--max-size", "1000GB"], (options, prepare), iterations, more);
}

fn check_with(
    flags: &[&str],
    (options, prepare): (&str, &str),
    iterations: u32,
    more: impl Fn(&Lab),
) {
    let lab = Lab::new();
    let Some(unshare) = lab.unshare(&["--mount"]) else {
        return;
    };
    fs::create_dir(lab.path("disk")).unwrap();
    let script = format!(
        r#"mount -t tmpfs -o {options} tmpfs disk || exit; {prepare}
        "$@"; status=$?; cp -r disk kept; exit $status"#
    );
    for mpi in mpis() {
        lab.remove("kept");
        let job = mpi.launch(2, busy_program(&lab, mpi, iterations));
        let record = argv![RANKLE, "record", flags, "-o", "disk/run", "--", job];
        assert_finished_with_one_warning(lab.run(argv![unshare, "sh", "-c", script, "sh", record]));
        more(&lab);
    }
}

#[test]
fn a_disk_that_fills_during_the_run() {
    check_on_tmpfs("size=3m", "", ITERATIONS, |lab| {
        assert_holds_the_start(lab, "kept/run");
    });
}

#[test]
fn by_default_the_recording_is_scaled_before_the_disk_fills() {
    check_with(&[], ("size=3m", ""), ITERATIONS, |lab| {
        assert_eq!(lab.report("kept/run").count("MPI_Send"), 2 * u64::from(ITERATIONS));
    });
}

#[test]
fn a_disk_that_fills_as_the_ranks_start() {
    check_on_tmpfs("size=16k", "", 105_000, |_| ());
}

#[test]
fn a_disk_that_is_already_full() {
    let fill = "head -c 16384 /dev/zero >disk/filler";
    check_on_tmpfs("size=16k", fill, 21, |_| ());
}

#[test]
fn an_unwritable_folder() {
    // Read-only, because permissions do not stop root.
    check_on_tmpfs("ro", "", 21, |_| ());
}

#[test]
fn a_limit_on_file_size() {
    // The limit also applies to the files behind MPI's shared memory, so that is kept small.
    let lab = Lab::new()
        .with("OMPI_MCA_btl", "self,tcp")
        .with("UCX_TLS", "self,sysv")
        .with("MPIR_CVAR_CH4_SHM_POSIX_IQUEUE_NUM_CELLS", "4");
    for mpi in mpis() {
        let limit = argv!["bash", "-c", r#"ulimit -f 1500; exec "$@""#, "bash"];
        let job = mpi.launch(2, argv![limit, busy_program(&lab, mpi, ITERATIONS)]);
        assert_finished_with_one_warning(lab.record(job));
        assert_holds_the_start(&lab, "run");
    }
}
