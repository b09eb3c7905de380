//! Each language's example, and the corners of each binding.

use std::path::Path;
use std::time::Duration;

use super::{checkpoint, lab, link};
use crate::languages::python;
use crate::support::{Lab, RANKLE, Words, built, checkout, mpis, source};

/// The examples count in steps, and the sum of 1 to n is known.
fn check_counts(lab: &Lab, program: impl Words) {
    let program = program.words();
    assert_eq!(lab.run(argv![program, 10]).succeeds().stdout, "started after step 0, sum 55\n");
    assert_eq!(lab.run(argv![program, 20]).succeeds().stdout, "started after step 10, sum 210\n");
    assert_eq!(checkpoint(lab, ["verify", "counts.store"], 0)["versions"][0]["version"], 18);
}

#[test]
fn the_c_example_also_as_cpp() {
    for compiler in ["cc", "c++"] {
        let lab = lab();
        check_counts(&lab, link(&lab, compiler, "examples/checkpoint/counts.c"));
    }
}

#[test]
fn the_fortran_example() {
    let lab = lab();
    check_counts(&lab, link(&lab, "gfortran", "examples/checkpoint/counts.f90"));
}

#[test]
fn the_python_example() {
    let script = source("examples/checkpoint/counts.py");
    check_counts(&lab(), argv![checkout().join("target/venv/bin/python"), script]);
}

#[test]
fn the_rust_example() {
    let lab = lab();
    check_counts(&lab, built("examples/counts"));
}

#[test]
fn the_shell_example() {
    let folder = Path::new(RANKLE).parent().unwrap().display();
    let lab = lab().with("PATH", format!("{folder}:{}", std::env::var("PATH").unwrap()));
    check_counts(&lab, source("examples/checkpoint/counts.sh"));
}

#[test]
fn every_mistake_in_c_is_an_error() {
    let lab = lab();
    let program = link(&lab, "cc", "checkpointer.c");
    assert_eq!(lab.run(argv![program, "store", "", "misuse"]).succeeds().stdout, "closed\n");
    checkpoint(&lab, ["restore", "store", "-o", "out"], 0);
    assert_eq!(lab.list("out"), ["..%2Fempty", "data"]);
}

#[test]
fn the_library_exports_only_its_own_names_and_is_never_downgraded() {
    let lab = lab();
    lab.run([RANKLE, "flags", "--c"]).succeeds();
    let library = lab.path("prefix/lib/librankle.so.1");
    let symbols = lab.run(argv!["nm", "-D", "--defined-only", "-j", library]).succeeds().stdout;
    assert!(
        symbols.contains("rankle_store_open")
            && symbols.lines().all(|it| it.starts_with("rankle_"))
    );
    for (release, is_replaced) in [("999.0.0", false), ("0.0.1", true)] {
        std::fs::write(&library, "another").unwrap();
        std::fs::write(lab.path("prefix/lib/rankle-release"), release).unwrap();
        lab.run([RANKLE, "flags", "--c"]).succeeds();
        assert_eq!(std::fs::read(&library).unwrap() != b"another", is_replaced);
    }
    let refused = lab.run(["env", "RANKLE_PREFIX=a b", RANKLE, "flags", "--c"]).exits(2);
    assert!(refused.stderr.contains("without spaces"), "{refused}");
}

#[test]
fn fortran_restarts_on_another_number_of_ranks() {
    let lab = lab();
    for mpi in mpis().filter(|mpi| !mpi.standard_abi) {
        lab.remove("plate.store");
        let program = link(&lab, mpi.compiler("mpifort"), "checkpointer.f90");
        lab.run(mpi.launch(2, &program)).succeeds();
        assert_eq!(
            lab.run(mpi.launch(3, &program)).succeeds().stdout,
            "1099511627776 42 omega plate\n"
        );
    }
}

#[test]
fn python_with_numpy_and_mpi4py() {
    let lab = lab();
    lab.run(argv![checkout().join("target/venv/bin/python"), source("checkpointer.py"), "Host"])
        .succeeds();
    for mpi in mpis().filter(|mpi| !mpi.standard_abi) {
        lab.run(mpi.launch(2, argv![python(&lab, mpi, "checkpointer.py"), "Ranks"])).succeeds();
    }
}

#[test]
fn python_with_a_cuda_array_on_the_emulated_gpu() {
    let lab = lab().with("LD_LIBRARY_PATH", rankle_gpu::testing::emulation_folder().to_owned());
    let python = checkout().join("target/venv/bin/python");
    let running = lab.start(argv![python, source("checkpointer.py"), "Device"]);
    running.wait_at_most(Duration::from_secs(300)).succeeds();
}
