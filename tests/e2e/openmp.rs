//! Parallel regions, on GCC's runtime and on LLVM's.

use std::path::{Path, PathBuf};

use rankle_trace::SiteKind::{FileIo, ParallelBegin, ParallelEnd};

use crate::support::{
    Event, Events, Lab, Mpi, assert_contains, exactly, mpis, place_of, retry, source,
};

/// Every planted wait is at least 10 ms.
const TOLERANCE_S: f64 = 0.008;

#[derive(Clone, Copy, Debug)]
enum Build {
    Gcc,
    Clang,
    GccOnLlvm,
}

/// The MPI does not matter here.
fn set_up() -> (Lab, &'static Mpi) {
    (Lab::new().with("OMP_WAIT_POLICY", "passive"), mpis().next().unwrap())
}

fn library_of(lab: &Lab, compiler: &str, name: &str) -> PathBuf {
    let found = lab.run(argv![compiler, format!("-print-file-name={name}")]).succeeds().stdout;
    Path::new(found.trim()).canonicalize().unwrap()
}

fn build(lab: &Lab, mpi: &Mpi, name: &str, how: Build) -> PathBuf {
    let (compiler, program) = (mpi.compiler("mpicc"), lab.path("program"));
    let (setting, runtime) = match how {
        Build::Gcc => (argv!["env"], argv!["-fopenmp"]),
        Build::Clang => (argv!["env", "OMPI_CC=clang", "MPICH_CC=clang"], argv!["-fopenmp"]),
        Build::GccOnLlvm => (argv!["env"], argv![library_of(lab, "clang", "libomp.so.5")]),
    };
    let flags = ["-g", "-O2", "-fopenmp", "-c", "-o", "program.o"];
    lab.run(argv![setting, compiler, flags, source(name)]).succeeds();
    lab.run(argv![setting, compiler, "program.o", runtime, "-o", program]).succeeds();
    program
}

/// The end of each region, which must follow its beginning at the same place.
fn regions(lab: &Lab, rank: u32) -> Vec<Event> {
    let events = Events::of(lab);
    let (begins, ends) = (events.of_kind(rank, ParallelBegin), events.of_kind(rank, ParallelEnd));
    assert_eq!(begins.len(), ends.len());
    for (begin, end) in begins.iter().zip(&ends) {
        assert_eq!(
            (&begin.place, &begin.name[..], end.call.thread),
            (&end.place, "omp parallel", 0)
        );
        let span_ns = end.call.start_ns - begin.call.end_ns;
        assert!(end.call.team_ns.iter().all(|&ns| ns <= span_ns + 1000), "{end:?}");
    }
    ends
}

#[track_caller]
fn assert_work(region: &Event, expected_s: &[f64]) {
    let found_s = Vec::from_iter(region.call.team_ns.iter().map(|&ns| ns as f64 * 1e-9));
    let is_near = |(found, expected): (&f64, &f64)| (found - expected).abs() < TOLERANCE_S;
    assert!(
        found_s.len() == expected_s.len() && found_s.iter().zip(expected_s).all(is_near),
        "{}: {found_s:?}, but the program worked {expected_s:?}",
        region.place
    );
}

fn check_constructs(lab: &Lab, mpi: &Mpi, how: Build) {
    let job = mpi.launch(1, build(lab, mpi, "constructs.c", how));
    retry(|| {
        let output = lab.record(&job).succeeds().stdout;
        let truth = Vec::from_iter(output.lines().map(|line| line.split_once(' ').unwrap()));
        let regions = regions(lab, 0);
        exactly(|| {
            let path = source("constructs.c");
            let places = truth.iter().map(|(line, _)| format!("{}:{line}", path.display()));
            let found = regions.iter().map(|region| region.place.clone());
            assert_eq!((Vec::from_iter(found), truth.len()), (places.collect(), 12));
            let events = Events::of(lab).all(0).into_iter().filter(|it| it.kind != FileIo);
            let names = Vec::from_iter(events.map(|it| it.name));
            let last = ["omp parallel", "MPI_Barrier", "omp parallel", "MPI_Finalize"];
            assert_eq!(names[names.len() - 4..], last);
        });
        for (region, (_, times)) in regions.iter().zip(truth) {
            assert_work(region, &Vec::from_iter(times.split(' ').map(|it| it.parse().unwrap())));
        }
    });
}

#[test]
fn each_construct_from_gcc() {
    let (lab, mpi) = set_up();
    check_constructs(&lab, mpi, Build::Gcc);
}

#[test]
fn each_construct_from_clang() {
    let (lab, mpi) = set_up();
    check_constructs(&lab, mpi, Build::Clang);
}

#[test]
fn each_construct_from_gcc_on_llvms_runtime() {
    let (lab, mpi) = set_up();
    check_constructs(&lab, mpi, Build::GccOnLlvm);
}

#[test]
fn each_construct_with_the_portable_agent() {
    let (lab, mpi) = set_up();
    let agent = lab.portable_agent();
    check_constructs(&lab.with("RANKLE_AGENT", agent), mpi, Build::Gcc);
}

#[test]
fn regions_as_old_compilers_start_them() {
    let (lab, mpi) = set_up();
    for how in [Build::Gcc, Build::GccOnLlvm] {
        let job = mpi.launch(1, build(&lab, mpi, "old_gomp.c", how));
        retry(|| {
            lab.record_whole(&job);
            let [region] = &regions(&lab, 0)[..] else { panic!("not one region") };
            assert_work(region, &[0.03, 0.06]);
        });
    }
}

#[test]
fn every_rank_has_its_regions_unless_they_are_turned_off() {
    let (lab, mpi) = set_up();
    for how in [Build::Gcc, Build::Clang] {
        let job = mpi.launch(2, build(&lab, mpi, "hybrid.c", how));
        lab.record_whole(&job);
        for regions in [regions(&lab, 0), regions(&lab, 1)] {
            assert_eq!(regions.len(), 10);
            for Event { place, call, .. } in regions {
                assert_eq!(place, place_of("hybrid.c", "omp parallel"));
                assert!(call.team_ns[0] > 9_900_000 && call.team_ns[1] > 19_900_000, "{call:?}");
            }
        }
        lab.run(argv!["env", "RANKLE_OPENMP=off", lab.recording(&job)]).succeeds();
        assert!(regions(&lab, 0).is_empty());
    }
}

/// A second libgomp under another name, as Python's packages carry one.
fn copy_libgomp(lab: &Lab) {
    let mut copy = std::fs::read(library_of(lab, "gcc", "libgomp.so.1")).unwrap();
    let name_at = copy.windows(13).position(|it| it == b"libgomp.so.1\0").unwrap();
    copy[name_at..][..7].copy_from_slice(b"libcopy");
    std::fs::write(lab.path("libcopy.so.1"), copy).unwrap();
}

#[test]
fn libraries_that_are_loaded_later_keep_their_own_runtimes() {
    let (lab, mpi) = set_up();
    copy_libgomp(&lab);

    let compile = argv!["-g", "-O2", "-fopenmp", "-fPIC", source("team_library.c")];
    lab.run(argv!["clang", compile, "-shared", "-o", "clang.so"]).succeeds();
    lab.run(argv!["gcc", compile, "-shared", "-o", "gcc.so"]).succeeds();
    lab.run(argv!["gcc", compile, "-c"]).succeeds();
    let link = ["team_library.o", "libcopy.so.1", "-Wl,-rpath,$ORIGIN"];
    lab.run(argv!["gcc", "-shared", link, "-o", "copy.so"]).succeeds();

    let program = lab.build_with(mpi, "loads_teams.c", &["-fPIC"]);
    let job = mpi.launch(1, argv![program, "./clang.so", "./copy.so", "./gcc.so"]);
    assert_eq!(lab.run(&job).succeeds().stdout, "absent 6 6 6\n");
    assert_eq!(lab.record(&job).succeeds().stdout, "absent 6 6 6\n");
    let found = regions(&lab, 0).into_iter().map(|it| (it.place, it.call.team_ns.len()));
    assert_eq!(Vec::from_iter(found), vec![(place_of("team_library.c", "omp parallel"), 3); 3]);
}

#[test]
fn a_library_that_replaces_another_or_is_bound_lazily_keeps_its_own_runtime() {
    let (lab, mpi) = set_up();
    copy_libgomp(&lab);
    let shared = ["gcc", "-shared", "-Wl,-z,lazy,-rpath,$ORIGIN"];
    let compile = ["gcc", "-g", "-O2", "-fopenmp", "-fPIC", "-c"];
    for (name, original, runtime) in [
        ("caller", "calls_in_team.c", "-lgomp"),
        ("first", "plugin_team.c", "-lgomp"),
        ("second", "plugin_team.c", "libcopy.so.1"),
    ] {
        let [text, object, library] = ["c", "o", "so"].map(|end| format!("{name}.{end}"));
        std::fs::copy(source(original), lab.path(&text)).unwrap();
        lab.run(argv![compile, text]).succeeds();
        lab.run(argv![shared, object, runtime, "-o", library]).succeeds();
    }
    let program = lab.build(mpi, "swaps_teams.c");
    let job = mpi.launch(1, argv![program, "./caller.so", "./first.so", "./second.so"]);
    assert_eq!(lab.record(&job).succeeds().stdout, ["499500"; 6].join(" ") + "\n");
    let regions = regions(&lab, 0);
    let files = regions.iter().map(|it| Path::new(&it.place).file_stem().unwrap());
    assert_eq!(Vec::from_iter(files), ["first", "second", "first", "second", "caller", "second"]);
}

#[test]
fn the_users_own_tool_goes_first() {
    let (lab, mpi) = set_up();
    let tool = lab.path("tool.so");
    lab.run(argv!["clang", "-shared", "-fPIC", source("ompt_tool.c"), "-o", tool]).succeeds();
    let job = mpi.launch(1, build(&lab, mpi, "hybrid.c", Build::Clang));
    for variable in ["OMP_TOOL_LIBRARIES", "LD_PRELOAD"] {
        let setting = format!("{variable}={}", tool.display());
        let output = lab.run(argv!["env", setting, lab.recording(&job)]).succeeds().stdout;
        assert_eq!(output, "the tool has started\n");
        assert_contains(&Events::of(&lab).0.warnings().concat(), "another OpenMP tool");
    }
}
