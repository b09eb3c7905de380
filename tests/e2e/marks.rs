//! Marks from each language, and Cartesian grids.

use std::path::PathBuf;

use rankle_trace::SiteKind::{self, IterationBegin, IterationEnd, RegionBegin, RegionEnd};

use crate::files::check_first_use;
use crate::languages::python;
use crate::support::{Events, Lab, Mpi, RANKLE, assert_contains, mpis, place_of, source};

/// Builds a program against librankle, optimised so that there are tail calls.
fn link(lab: &Lab, mpi: &Mpi, wrapper: &str, name: &str) -> PathBuf {
    let (compiler, program) = (mpi.compiler(wrapper), lab.path("program"));
    let (own, setting) = compiler.split_last().unwrap();
    let settings = [format!("FC={own}"), format!("RANKLE_PREFIX={}", lab.path("prefix").display())];
    let language = if wrapper == "mpifort" { "--fortran" } else { "--c" };
    let flags = lab.run(argv![setting, settings, RANKLE, "flags", language]).succeeds().stdout;
    let flags = Vec::from_iter(flags.split_whitespace());
    lab.run(argv![compiler, "-g", "-O2", flags, source(name), "-o", program]).succeeds();
    program
}

/// The job runs alone, and recorded has the marks whose lines `label` names in `name`.
fn check(lab: &Lab, job: Vec<String>, name: &str, label: &str) {
    lab.run(&job).succeeds();
    lab.record_whole(job);
    let mark = |kind, name_there: &str, what: &str| {
        (kind, name_there.to_owned(), place_of(name, &format!("{label}: {what}")))
    };
    let expected =
        Vec::from_iter(["solve 0", "solve 1", "solve 0"].into_iter().flat_map(|region| {
            [
                mark(IterationBegin, "rankle_iteration_begin", "iteration begins"),
                mark(RegionBegin, region, "region begins"),
                (SiteKind::Mpi, "MPI_Barrier".into(), String::new()),
                mark(RegionEnd, region, "region ends"),
                mark(IterationEnd, "rankle_iteration_end", "iteration ends"),
            ]
        }));
    let events = Events::of(lab);
    for rank in 0..2 {
        let found = events.all(rank).into_iter().filter_map(|event| match event.kind {
            SiteKind::FileIo => None,
            SiteKind::Mpi => {
                (event.name == "MPI_Barrier").then(|| (event.kind, event.name, "".into()))
            }
            kind => {
                assert_eq!((event.call.end_ns, event.call.thread), (event.call.start_ns, 0));
                Some((kind, event.name, event.place))
            }
        });
        assert_eq!(Vec::from_iter(found), expected);
    }
    let grids = events.0.communicators().iter().map(|comm| &comm.grid[..]);
    assert_eq!(Vec::from_iter(grids.filter(|sides| !sides.is_empty())), [[1, 2]]);
}

#[test]
fn from_c_and_cpp() {
    let lab = Lab::new();
    for (mpi, wrapper) in mpis().zip(["mpicc", "mpicxx"].into_iter().cycle()) {
        check(&lab, mpi.launch(2, link(&lab, mpi, wrapper, "marks.c")), "marks.c", "site");
    }
}

#[test]
fn the_first_mark_leaves_the_loader_alone() {
    let lab = Lab::new();
    let prefix = lab.path("prefix");
    let lab = lab.with("RANKLE_PREFIX", prefix);
    let flags = lab.run(argv![RANKLE, "flags", "--c"]).succeeds().stdout;
    let flags = Vec::from_iter(flags.split_whitespace().chain(["-DMARK"]));
    check_first_use(&lab, &flags, &[argv!["env"], lab.recording(["env"])]);
}

#[test]
fn from_fortran() {
    let lab = Lab::new();
    for mpi in mpis().filter(|mpi| !mpi.standard_abi) {
        check(&lab, mpi.launch(2, link(&lab, mpi, "mpifort", "marks.f90")), "marks.f90", "site");
    }
}

#[test]
fn from_python() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let script = python(&lab, mpi, "marks.py");
    for style in ["plain", "with", "early"] {
        check(&lab, mpi.launch(2, argv![script, style]), "marks.py", style);
    }
}

#[test]
fn with_the_portable_agent() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let agent = lab.portable_agent();
    let lab = lab.with("RANKLE_AGENT", agent);
    check(&lab, mpi.launch(2, link(&lab, mpi, "mpicc", "marks.c")), "marks.c", "site");
}

#[test]
fn odd_names_are_harmless_and_the_limits_are_told() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    lab.record(mpi.launch(2, argv![link(&lab, mpi, "mpicc", "marks.c"), "odd"])).succeeds();
    let events = Events::of(&lab);
    let names = |kind| Vec::from_iter(events.of_kind(0, kind).into_iter().map(|it| it.name));
    let (begun, ended) = (names(RegionBegin), names(RegionEnd));
    assert_eq!(begun[..3], ["(unnamed)", "caf\u{fffd}", &"n".repeat(255)]);
    assert_eq!((begun.len(), &begun[3..]), (4096, &ended[..]));
    let warnings = events.0.warnings();
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert_contains(&warnings.concat(), "cut to 255 bytes");
    assert_contains(&warnings.concat(), "more than 4096 names");
}
