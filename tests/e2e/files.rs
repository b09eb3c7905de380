//! File I/O through the C library.

use std::collections::BTreeMap;
use std::fs;

use rankle_trace::ActionKind::{Read, Write};
use rankle_trace::SiteKind::{FileIo, Mpi};

use crate::languages::python;
use crate::support::{Events, Lab, mpis, place_of, source};

/// Calls and bytes by function and place.
type Totals = BTreeMap<(String, String), (u64, u64)>;

fn recorded(events: &Events, rank: u32) -> Totals {
    let mut totals = Totals::new();
    for event in events.of_kind(rank, FileIo) {
        let kinds = Vec::from_iter(event.call.actions.iter().map(|action| action.kind));
        let named = [("read", Read), ("write", Write)].into_iter();
        assert_eq!(
            kinds,
            Vec::from_iter(named.filter(|it| event.name.contains(it.0)).map(|it| it.1))
        );
        let total = totals.entry((event.name.clone(), event.place.clone())).or_default();
        *total = (total.0 + event.call.count, total.1 + event.bytes());
    }
    totals
}

/// What the comments of file_calls.c say.
fn planted() -> Totals {
    let path = source("file_calls.c");
    let text = fs::read_to_string(&path).unwrap();
    let totals = text.lines().zip(1..).filter_map(|(line, number)| {
        let words = Vec::from_iter(line.split_once("/* io: ")?.1.split(' '));
        let place = format!("{}:{number}", path.display());
        Some(((words[0].into(), place), (words[1].parse().unwrap(), words[2].parse().unwrap())))
    });
    totals.collect()
}

#[test]
fn each_call_on_a_regular_file_has_its_line_and_bytes() {
    let lab = Lab::new();
    let builds = [&["-O0"][..], &["-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64"]];
    for (mpi, flags) in mpis().zip(builds.into_iter().cycle()) {
        let _ = fs::remove_file(lab.path("a"));
        lab.record_whole(mpi.launch(1, lab.build_with(mpi, "file_calls.c", flags)));
        let events = Events::of(&lab);
        assert_eq!(recorded(&events, 0), planted());
        let polls = events.of_kind(0, Mpi).into_iter().filter(|it| it.name == "MPI_Iprobe");
        assert_eq!(polls.map(|it| it.call.count).sum::<u64>(), 1000);
        // The stream's buffer is written 2,000 times, and only that can be slow.
        let stored = events.of_kind(0, FileIo);
        assert!(stored.len() < 20_000, "{}", stored.len());
        // One of the two lines never fills the buffer, and so takes no time.
        let mut fwrites = stored.iter().filter(|it| it.name == "fwrite").map(|it| &it.call);
        assert!(fwrites.clone().any(|call| call.count > 100 && call.busy_ns == 0));
        assert!(fwrites.any(|call| call.busy_ns > 0));
        let mut merged = stored.iter().map(|it| &it.call).filter(|call| call.count > 1);
        assert!(merged.all(|call| call.end_ns - call.start_ns < 11_000_000));
    }
}

#[test]
fn a_killed_run_keeps_the_calls_that_were_being_merged() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let job = mpi.launch(1, argv![lab.build(mpi, "file_calls.c"), "killed"]);
    assert!(!lab.record(job).status.success());
    assert_eq!(recorded(&Events::of(&lab), 0), planted());
}

#[test]
fn only_the_rank_that_writes_has_file_time_and_it_can_be_turned_off() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let job = mpi.launch(2, lab.build(mpi, "output.c"));
    lab.record_whole(&job);
    let events = Events::of(&lab);
    let write = ("write".into(), place_of("output.c", "write(file"));
    assert_eq!(recorded(&events, 0)[&write], (10, 40 << 20));
    assert_eq!(recorded(&events, 1), Totals::new());
    // No machine copies 4 MiB in 10 µs.
    let mut writes = events.of_kind(0, FileIo).into_iter().filter(|it| it.name == "write");
    assert!(writes.all(|it| it.call.busy_ns > 10_000));

    let lab = lab.with("RANKLE_FILE_IO", "off");
    lab.record_whole(&job);
    assert_eq!(recorded(&Events::of(&lab), 0), Totals::new());
}

#[test]
fn cpp_fortran_and_python_get_the_users_line() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    for name in ["streams.cpp", "streams.f90", "streams.py"] {
        let program = match name {
            "streams.py" => python(&lab, mpi, name),
            _ => argv![lab.build_with(mpi, name, &["-O2"])],
        };
        lab.record_whole(mpi.launch(1, program));
        let (totals, place) = (recorded(&Events::of(&lab), 0), place_of(name, "site: write"));
        let there = totals.iter().filter(|((call, at), _)| call.contains("write") && *at == place);
        assert_eq!(there.map(|(_, total)| total.1).sum::<u64>(), 300_000, "{totals:?}");
    }
}

#[test]
fn a_call_that_never_returned_hides_no_later_ones_and_a_small_stack_is_spared() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    lab.record_whole(mpi.launch(1, lab.build_with(mpi, "file_exits.c", &["-O0", "-Wl,-z,now"])));
    let mut totals = recorded(&Events::of(&lab), 0);
    totals.retain(|(call, _), _| call == "pwrite");
    let deeper = ("pwrite".into(), place_of("file_exits.c", "/* deeper */"));
    assert_eq!(totals, Totals::from([(deeper, (200, 2000))]));
}

/// Runs first_use.c, built with these flags, after each of the command prefixes.
pub fn check_first_use(lab: &Lab, flags: &[&str], prefixes: &[Vec<String>]) {
    let compile = argv!["cc", "-pthread", source("first_use.c"), flags, "-ldl"];
    lab.run(argv![compile, "-o", "first"]).succeeds();
    lab.run(argv![compile, "-DLIBRARY", "-shared", "-fPIC", "-o", "first.so"]).succeeds();
    for prefix in prefixes {
        for (job, expected) in [("./first", "kept\n"), ("./first ./first.so", "loaded\n")] {
            lab.remove("run");
            let job = Vec::from_iter(job.split(' '));
            assert_eq!(lab.run(argv![prefix, job]).succeeds().stdout, expected);
        }
    }
}

#[test]
fn the_first_file_call_leaves_the_loader_alone() {
    let lab = Lab::new();
    check_first_use(&lab, &[], &[lab.recording(["env"])]);
}

fn check_hazards(lab: &Lab, mpi: &crate::support::Mpi) {
    let job = mpi.launch(1, lab.build(mpi, "file_hazards.c"));
    assert_eq!(lab.record(job).succeeds().stdout, "done\n");
    lab.report("run").assert_whole();
    let events = Events::of(lab).all(0);
    let count = |text| {
        let place = place_of("file_hazards.c", text);
        events.iter().filter(|it| it.place == place).count()
    };
    assert_eq!(["in a child", "after the jump", "the last write"].map(count), [0, 1, 1]);
}

#[test]
fn signal_handlers_children_and_cancelled_threads_may_use_files() {
    let lab = Lab::new();
    mpis().for_each(|mpi| check_hazards(&lab, mpi));
}

#[test]
fn an_allocator_that_writes_a_profile_is_not_entered_again() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let library = lab.path("libprofile_malloc.so");
    lab.run(argv!["cc", "-shared", "-fPIC", source("profile_malloc.c"), "-o", library]).succeeds();
    let program =
        lab.build_with(mpi, "streams.cpp", &["-Wl,--no-as-needed", &library.to_string_lossy()]);
    lab.record_whole(mpi.launch(1, program));
    assert!(fs::metadata(lab.path("profile")).unwrap().len() > 0);
}

#[test]
fn with_the_portable_agent() {
    let (lab, mpi) = (Lab::new(), mpis().next().unwrap());
    let agent = lab.portable_agent();
    check_hazards(&lab.with("RANKLE_AGENT", agent), mpi);
}
