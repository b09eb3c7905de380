//! The tables that Rankle writes, and what is left of a trace that is read back from them.

use std::fs;

use proptest::prelude::*;
use rankle_formats::{Options, Table, Target, read, read_bytes, write};
use rankle_trace::{Rank, RankBuilder, SiteKind, Trace, TraceBuilder, ms, us};

use crate::support::{corpus, figures, from_bytes, halo, open, seeded};

const BOTH: [Target; 2] = [Target::Csv(Table::Calls), Target::Parquet(Table::Calls)];

fn exported(trace: &Trace, target: Target) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    write(trace, target, &folder.path().join("table"), &|_| {}).unwrap();
    fs::read(folder.path().join("table")).unwrap()
}

fn csv(trace: &Trace, table: Table) -> String {
    String::from_utf8(exported(trace, Target::Csv(table))).unwrap()
}

/// Every call of every rank, in words that do not depend on how the trace numbers things.
fn calls(trace: &Trace) -> Vec<String> {
    let mut all = Vec::new();
    for (rank, _) in trace.recorded() {
        let mut cursor = trace.calls(rank);
        while let Some(call) = cursor.advance() {
            let (site, mut call) = (&trace.sites()[call.site.index()], call.clone());
            let comms = call
                .actions
                .iter_mut()
                .map(|it| Some(&trace.communicators()[it.comm.take()?.0 as usize]));
            let comms: Vec<_> = comms.collect();
            call.site = Default::default();
            all.push(format!("{rank:?} {:?} {} {call:?} {comms:?}", site.kind, site.call));
        }
    }
    all
}

#[track_caller]
fn assert_keeps_figures(trace: &Trace, again: &Trace, name: &str) {
    let (before, after) = (figures(trace), figures(again));
    let kept = "ranks complete duration_s run/hosts run/command window efficiency load iterations imbalance waits \
        critical_path openmp mpi messages io file_io findings last_calls trust warnings";
    for key in kept.split_whitespace() {
        let at = format!("/{key}");
        assert_eq!(before.pointer(&at).unwrap(), after.pointer(&at).unwrap(), "{key} of {name}");
    }
}

#[test]
fn each_call_and_region_is_one_row() {
    let trace = TraceBuilder::new(2)
        .rank(0, |r| r.at(7).region("step", |r| r.parallel(ms(2), &[ms(2), 5]).send(1, 8)))
        .rank(1, |r| r.poll(3, us(9), us(4)).recv(0, 8))
        .build();
    let text = csv(&trace, Table::Calls);
    let rows: Vec<_> =
        text.lines().map(|line| line.split(",\"{").next().unwrap().trim_end_matches(',')).collect();
    let expected = [
        "rank,thread,start_s,end_s,name,kind,count,time_s,depth,source,function,address,category,peer,tag,bytes,effects,context",
        "0,0,0.000000000,0.000000000,MPI_Init,mpi,1,0.000000000,0",
        "0,0,0.000000000,0.002000000,step,region,1,0.002000000,0,built.c:7",
        "0,0,0.000000000,0.002000000,omp parallel,parallel,1,0.002000000,1,built.c:7,,,,,,,team_ns 2000000 5",
        "0,0,0.002000000,0.002000000,MPI_Send,mpi,1,0.000000000,1,built.c:7,,,,1,0,8,send comm=0 peer=1 tag=0 bytes=8",
        "0,0,0.002000000,0.002000000,MPI_Finalize,mpi,1,0.000000000,0",
        "1,0,0.000000000,0.000000000,MPI_Init,mpi,1,0.000000000,0",
        "1,0,0.000000000,0.000009000,MPI_Test,mpi,3,0.000004000,0",
        "1,0,0.000009000,0.002000000,MPI_Recv,mpi,1,0.001991000,0,,,,,0,0,8,receive comm=0 peer=0 tag=0 bytes=8",
        "1,0,0.002000000,0.002000000,MPI_Finalize,mpi,1,0.000000000,0",
    ];
    assert_eq!(rows, expected);
}

#[test]
fn a_round_trip_keeps_every_call_and_figure() {
    let trace = halo();
    let before = figures(&trace);
    assert_eq!(
        (&before["iterations"]["count"], &before["messages"]["count"]),
        (&6.into(), &24.into())
    );
    assert!(before["waits"]["collective_s"].as_f64() > Some(0.0) && before["openmp"].is_object());
    for target in BOTH {
        let again = from_bytes(&exported(&trace, target));
        assert_eq!(calls(&again), calls(&trace));
        assert_keeps_figures(&trace, &again, "halo");
    }
}

#[test]
fn a_region_of_more_calls_than_a_row_group_is_one_row() {
    let long =
        |r: RankBuilder| r.repeat(70_000, |r| r.region("inner", |r| r.compute(3).allreduce(8)));
    let trace = TraceBuilder::new(1).rank(0, |r| r.region("outer", long)).build();
    let again = from_bytes(&exported(&trace, Target::Parquet(Table::Calls)));
    let text = csv(&again, Table::Calls);
    assert_eq!(text.lines().count(), 140_004);
    assert!(text.lines().nth(2).unwrap().starts_with("0,0,0.000000000,0.000210000,outer,region,"));
    assert_keeps_figures(&trace, &again, "long");
}

#[test]
fn names_stay_text_in_a_spreadsheet_and_come_back() {
    let names = [
        "=1+1",
        " @SUM(A1)",
        "-2",
        "+x",
        "'=quoted",
        "'plain'",
        "a;=b",
        "x\t+y",
        "two\nlines, \"quoted\"",
    ];
    let regions = |r| names.iter().fold(r, |r: RankBuilder, name| r.region(name, |r| r.compute(1)));
    let trace = TraceBuilder::new(1).rank(0, regions).build();
    let text = csv(&trace, Table::Calls);
    for cell in text.split([',', ';', '\t', '\n']) {
        assert!(!cell.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']), "{cell}");
    }
    assert_eq!(calls(&from_bytes(text.as_bytes())), calls(&trace));
}

#[test]
fn a_table_that_was_sorted_or_saved_again_keeps_its_figures() {
    let (trace, text) = (halo(), csv(&halo(), Table::Calls));
    let mut lines: Vec<_> = text.lines().collect();
    lines[1..].sort_by_key(|line| std::cmp::Reverse(line.split(',').nth(2)));
    let saved = format!("\u{feff}Calls of run 3\r\n\r\n{}", lines.join("\r\n"));
    assert_keeps_figures(&trace, &from_bytes(saved.as_bytes()), "sorted");
}

#[test]
fn a_cut_table_says_so_and_judges_only_what_it_has() {
    let text = csv(&halo(), Table::Calls);
    let again = from_bytes(&text.as_bytes()[..text.len() * 5 / 8]);
    assert!(again.processes()[Rank(3).index()].is_none());
    let after = figures(&again);
    assert_eq!((&after["complete"], &after["ranks"]), (&false.into(), &4.into()));
    assert!(
        after["warnings"].to_string().contains("lacks rows of rank 2"),
        "{}",
        after["warnings"]
    );
    assert!(
        after["window"]["duration_s"].as_f64() < figures(&halo())["window"]["duration_s"].as_f64()
    );

    let parquet = exported(&halo(), Target::Parquet(Table::Calls));
    let error = read_bytes(&parquet[..parquet.len() - 9], Options::default()).unwrap_err();
    assert!(error.what.contains("cut or damaged"), "{error}");
}

#[test]
fn messages_are_rows_with_both_ends() {
    let trace = TraceBuilder::new(2)
        .latency(us(5))
        .rank(0, |r| r.compute(ms(1)).at(7).send(1, 8).send(1, 16))
        .rank(1, |r| r.at(9).recv(0, 8))
        .build();
    let expected = "sender,sender_thread,receiver,receiver_thread,sent_s,posted_s,received_s,bytes,tag,send_call,send_source,receive_call,receive_source
0,0,1,0,0.001000000,0.000000000,0.001005000,8,0,MPI_Send,built.c:7,MPI_Recv,built.c:9
0,0,1,,0.001000000,,,16,0,MPI_Send,built.c:7,,
";
    assert_eq!(csv(&trace, Table::Messages), expected);
}

#[test]
fn counters_and_samples_are_rows() {
    let folder = tempfile::tempdir().unwrap();
    let records = "#Paraver (01/02/2024 at 10:00):900_ns:1(1):1:1(1:1)
1:1:1:1:1:0:900:1
2:1:1:1:1:100:42000050:77
2:1:1:1:1:400:42000050:5:30000000:3:30000001:4
";
    let names = "EVENT_TYPE\n7 42000050 PAPI_TOT_INS\n\nEVENT_TYPE\n0 30000000 Sampled functions\n\
        0 30000001 Sampled functions (depth 1)\nVALUES\n3 solve\n4 main\n";
    fs::write(folder.path().join("a.prv"), records).unwrap();
    fs::write(folder.path().join("a.pcf"), names).unwrap();
    let trace = read(folder.path(), Options::default(), &|_| {}).unwrap();
    let (counters, samples) = (csv(&trace, Table::Counters), csv(&trace, Table::Samples));
    let expected = "rank,thread,time_s,counter,value,unit,mode
0,0,0.000000100,PAPI_TOT_INS,77.0,,increase
0,0,0.000000400,PAPI_TOT_INS,5.0,,increase
";
    assert_eq!(counters, expected);
    assert_eq!(
        samples,
        "rank,thread,time_s,function,source,stack\n0,0,0.000000400,solve,,main;solve\n"
    );
    let error = read_bytes(samples.as_bytes(), Options::default()).unwrap_err();
    assert!(error.help.contains("table of calls"), "{error}");
}

#[test]
fn the_corpus_keeps_its_figures() {
    for (folder, target) in corpus().iter().zip(BOTH.into_iter().cycle()) {
        let trace = open(folder);
        assert_keeps_figures(
            &trace,
            &from_bytes(&exported(&trace, target)),
            &folder.to_string_lossy(),
        );
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn any_order_of_marks_comes_back(steps in prop::collection::vec((0..7_u8, 0..2_usize), 0..40)) {
        let step = |r: RankBuilder, &(what, which): &(u8, usize)| match what {
            0 | 1 => r.mark(SiteKind::RegionBegin, ["a", "b"][which]),
            2 | 3 => r.mark(SiteKind::RegionEnd, ["a", "b"][which]),
            4 => r.parallel(which as u64, &[0]),
            5 => r.call("MPI_Wtime", which as u64, []),
            _ => r.compute(1),
        };
        let trace = TraceBuilder::new(1).rank(0, |r| steps.iter().fold(r, step)).build();
        for target in BOTH {
            prop_assert_eq!(calls(&from_bytes(&exported(&trace, target))), calls(&trace));
        }
    }

    #[test]
    fn a_damaged_export_gives_figures_or_a_message(which in 0..2_usize, at: prop::sample::Index, byte: u8) {
        let mut bytes = exported(&halo(), BOTH[which]);
        let at = at.index(bytes.len());
        bytes[at] = if which == 0 { b"0123456789,\"\n-"[usize::from(byte) % 14] } else { byte };
        match read_bytes(&bytes, Options::default()) {
            Ok(trace) => prop_assert!(figures(&trace)["ranks"].as_u64() > Some(0)),
            Err(error) => prop_assert!(!error.help.is_empty()),
        }
    }
}
