//! Call sites and regions, followed from one build to the next.

use rankle_analysis::figures::Place;

use super::*;

/// A loop of Allreduces, each given as its line, the computation before it and its size.
fn reducing(sites: &[(u32, u64, u64)]) -> NamedRun {
    run(|_, r| {
        let reduce = |r: RankBuilder, &(line, load_ms, bytes): &(u32, u64, u64)| {
            r.compute(ms(load_ms)).at(line).allreduce(bytes)
        };
        sites.iter().fold(r, reduce)
    })
}

/// Gives each site the place that `place` makes of its line.
fn rebuilt(mut run: NamedRun, place: impl Fn(u32) -> Place) -> NamedRun {
    let parts = run.figures.imbalance.call_sites.iter_mut().map(|it| &mut it.code.place);
    for old in parts.chain(run.figures.mpi.call_sites.iter_mut().map(|it| &mut it.place)) {
        if let Some(source) = &old.source {
            *old = place(source["built.c:".len()..].parse().unwrap());
        }
    }
    run
}

fn with_lines(path: &str, function: &str, line: u32) -> Place {
    Place { function: Some(function.into()), source: Some(format!("{path}:{line}")), address: None }
}

/// The presence of each change, and its time before and after in ms.
fn changes(diff: &Diff) -> Vec<(Presence, [i64; 2])> {
    let in_ms = |time_s: Option<f64>| (time_s.unwrap() * 1e3).round() as i64;
    diff.changes
        .iter()
        .map(|it| (it.presence, [it.time_s.before, it.time_s.after].map(in_ms)))
        .collect()
}

#[test]
fn a_site_that_moved_to_anothers_line_keeps_its_identity() {
    let before = reducing(&[(10, 2, 8), (20, 8, 8)]);
    let diff = diff(before, reducing(&[(20, 8, 8), (30, 8, 8)]));
    assert_eq!(changes(&diff), [(Presence::Both, [200, 800])]);
    assert_eq!(diff.call_sites[0].code.place.source.as_deref(), Some("built.c:20"));
    let place_before = diff.call_sites[0].place_before.as_ref().unwrap();
    assert_eq!(place_before.source.as_deref(), Some("built.c:10"));
}

#[test]
fn a_site_between_two_others_is_new_or_gone() {
    let two = || reducing(&[(10, 2, 8), (20, 8, 8)]);
    let three = || reducing(&[(12, 2, 8), (20, 4, 800), (27, 8, 8)]);
    assert_eq!(changes(&diff(two(), three())), [(Presence::New, [0, 400])]);
    assert_eq!(changes(&diff(three(), two())), [(Presence::Gone, [400, 0])]);

    let mut crowded = three();
    crowded.figures.trust.core_wait_share = Some(0.9);
    assert_eq!(diff(two(), crowded).changes[0].time_s.beyond_noise, Some(true));
}

#[test]
fn sites_match_across_folders_names_and_builds_without_lines() {
    // The compiler has put the second call first.
    let bare = |function: Option<&str>, line| Place {
        function: function.map(Into::into),
        source: None,
        address: Some(format!("app+{:#x}", 0x1000 - line)),
    };
    let builds: [&dyn Fn(u32) -> Place; 6] = [
        &|line| with_lines("/elsewhere/solver.c", "step", line + 10),
        &|line| with_lines("/src/solver.c", "renamed", line),
        &|line| with_lines("/src/moved.c", "step", line + 100),
        &|line| bare(Some("step.constprop.0"), line),
        &|line| bare(Some("main"), line),
        &|line| bare(None, line),
    ];
    for build in builds {
        let before = reducing(&[(10, 2, 8), (20, 8, 800)]);
        let before = rebuilt(before, |line| with_lines("/src/solver.c", "step", line));
        let diff = diff(before, rebuilt(reducing(&[(10, 5, 8), (20, 8, 800)]), build));
        assert_eq!(changes(&diff), [(Presence::Both, [200, 500])], "{:?}", build(10));
    }
}

#[test]
fn the_same_call_in_another_function_is_another_site() {
    let [before, after] = [("solve", 10), ("check", 50)].map(|(function, line)| {
        rebuilt(reducing(&[(line, 2, 8)]), |line| with_lines("solver.c", function, line))
    });
    let presences = Vec::from_iter(diff(before, after).call_sites.iter().map(|it| it.presence));
    assert_eq!(presences, [Presence::Gone, Presence::New]);
}

#[test]
fn regions_files_and_sizes_are_compared_and_polls_are_not() {
    let program = |solve_ms, write_ms, bytes, polls| {
        run(move |_, r| {
            let r = r.region("solve", |r| r.compute(ms(solve_ms))).at(10).allreduce(8);
            r.at(20).write_file(ms(write_ms), 64).at(30).allreduce(bytes).at(40).poll(polls, 90, 90)
        })
    };
    let diff = diff(program(10, 1, 8, 2), program(12, 6, 16, 3));
    let found = Vec::from_iter(diff.changes.iter().map(|it| (it.kind, it.code.call.as_str())));
    let expected = [
        (EffectKind::FileIo, "write"),
        (EffectKind::Region, "solve"),
        (EffectKind::Computation, "MPI_Allreduce"),
        (EffectKind::Mpi, "MPI_Allreduce"),
    ];
    assert_eq!(found, expected);
    assert_near(diff.changes[0].time_s.change, 0.5);
    assert_near(diff.regions[0].computation_s.change, 0.2);
    assert_near(diff.changes[3].bytes.change, 800.0);
    assert!(diff.call_sites.iter().all(|site| !site.code.call.contains("MPI_Init")));
}
