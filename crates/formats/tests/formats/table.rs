//! Plain tables from a user's own timers, in the forms that people write them.

use std::fs;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rankle_analysis::figures::Figures;
use rankle_analysis::{WindowChoice, analyse};
use rankle_formats::{Error, Options, TimeUnit, read, read_bytes};

/// Rank 0 works for 3 s and rank 1 for 1.5 s, of 4 s.
const SPANS: &str = "rank,start,end,name
0,0,1.25,solve
0,2.25,4,pack halo
1,0.5,1.5,solve
1,3,3.5,pack halo
";

const LOADS: &str = "rank,iteration,load
0,0,1.5
1,0,0.5
0,1,0.25
1,1,0.75
0,2,1
1,2,1
";

fn with(bytes: &[u8], options: Options) -> Result<Figures, Error> {
    let trace = read_bytes(bytes, options)?;
    let mut figures = analyse(&trace, WindowChoice::Mpi, |_| {}).unwrap();
    figures.notes.clone_from(&trace.origin().unwrap().notes);
    Ok(figures)
}

#[track_caller]
fn figures(text: &str) -> Figures {
    match with(text.as_bytes(), Options::default()) {
        Ok(figures) => figures,
        Err(error) => panic!("{error}, in:\n{text}"),
    }
}

#[track_caller]
fn assert_same(found: Figures, expected: &Figures, text: &str) {
    let essence = |it: &Figures| {
        (it.load.clone(), it.imbalance.clone(), it.iterations.clone(), it.warnings.clone())
    };
    assert_eq!(essence(&found), essence(expected), "{text}");
}

#[track_caller]
fn assert_says(sentences: &[String], part: &str) {
    assert!(sentences.iter().any(|it| it.contains(part)), "{part:?} is not in {sentences:?}");
}

#[test]
fn where_only_work_was_timed_the_gaps_are_idle() {
    let found = figures(SPANS);
    assert_eq!(found.load.useful_s, [Some(3.0), Some(1.5)]);
    assert_eq!(
        (found.efficiency.load_balance, found.efficiency.communication),
        (Some(0.75), Some(0.75))
    );
    let regions: Vec<_> =
        found.imbalance.regions.iter().map(|it| (&*it.code.call, it.metrics.norm_s)).collect();
    assert_eq!(regions, [("solve", 1.125), ("pack halo", 1.125)]);
    assert_says(&found.notes, "taken as seconds");
    assert_says(&found.notes, "is idle");
}

#[test]
fn where_calls_or_waits_were_timed_the_gaps_are_work() {
    for name in ["MPI_Allreduce", "mpi_allreduce", "Barrier", "wait", "idle", "sleep"] {
        let found = figures(&format!(
            "rank,start,end,name\n0,0,1,a\n1,0,1,a\n0,4,5,{name}\n1,2,5,{name}\n"
        ));
        assert_eq!(found.load.useful_s, [Some(4.0), Some(2.0)], "{name}");
        let calls = found.mpi.calls.get("MPI_Allreduce").map(|it| (it.count, it.time_s));
        assert_eq!(calls, name.contains('_').then_some((2, 4.0)), "{name}");
        assert_says(&found.notes, "is work");
    }
}

#[test]
fn spans_in_every_spelling_give_the_same_figures() {
    let rows = SPANS.split_once('\n').unwrap().1;
    let expected = figures(SPANS);
    for text in [
        format!("\u{feff}{}", SPANS.replace('\n', "\r\n")),
        SPANS.replace('\n', "\r"),
        SPANS.trim_end().into(),
        SPANS.replace(',', ";").replace('.', ","),
        SPANS.replace(',', "\t"),
        SPANS.replace(',', "\t\t"),
        SPANS.replace(',', "   "),
        SPANS.replace(',', " , ").replace('\n', ",\n\n"),
        SPANS.replace(',', " ").replace("pack halo", "\"pack halo\""),
        SPANS.replace(',', ", ").replace("pack halo", "\"pack halo\""),
        format!("Timings of run 3,,,\n\n{SPANS},,,\nTotal,,9,\n"),
        format!("# Don't \"edit\n# {SPANS}# the end\n"),
        format!("MPI Rank,Start Time,End Time,Region Name\n{rows}"),
        format!("procId,t0,t1,func\n{rows}"),
        format!("PE,tStart (sec),t_stop [s],Label\n{rows}"),
        rows.into(),
        rows.replacen("\n1,", "\nrank,start,end,name\n1,", 1),
        rows.replace(',', " "),
        rows.replace("\n0,", "\nrank0,").replace("\n1,", "\nrank 1,").replacen('0', "Rank_00", 1),
        SPANS.replace("\n1,", "\n2,").replace("\n0,", "\n1,"),
        SPANS.replacen("\n1,", "\nrank,start,end,name\n1,", 1),
        "rank,start,end,name\n0,0,1.25,solve\n0,2.25,4,pack halo\nname,end,start,rank\npack halo,3.5,3,1\nsolve,1.5,.5,1\n".into(),
        ",name,duration_ms,Start (µs),rank\n0,solve,1250,0,0\n1,pack halo,1750,2250000,0\n2,solve,1e3,5E5,1.0\n3,pack halo,500,3D6,1.0\n".into(),
        "rank start end name\n0 0 1250 ms solve\n0 2.25 s 4s pack halo\n1 500ms 1.5s solve\n1 3s 3500000us pack halo\n".into(),
        "rank;start;end;name\n;ms;ms;\n0;0;1.250,0;solve\n0;2.250;4.000;pack halo\n1;500;1.500;solve\n1;3.000;3.500;pack halo\n".into(),
        "All times in ms\n| rank | end | duration | name |\n|--|--|--|--|\n| 0 | 1250 | 1250 | solve |\n| 0 | 4000 | 1750 | pack halo |\n| 1 | 1500 | 1000 | solve |\n| 1 | 3500 | 500 | pack halo |\n".into(),
        "rank,start,end,name\n0,2024-02-29 23:59:58,2024-02-29T23:59:59.25,solve\n0,2024-03-01T00:00:00.25Z,2024-03-01T01:00:02+01:00,pack halo\n1,2024-02-29 23:59:58.5,2024-02-29 23:59:59.5,solve\n1,2024-03-01 00:00:01,2024-03-01 00:00:01.5,pack halo\n".into(),
    ] {
        assert_same(figures(&text), &expected, &text);
    }
}

#[test]
fn loads_in_every_spelling_give_the_same_figures() {
    let expected = figures(LOADS);
    assert_eq!(expected.iterations.percent_imbalance, [Some(0.5), Some(0.5), Some(0.0)]);
    assert_eq!(expected.iterations.duration_s, [1.5, 0.75, 1.0]);
    assert_says(&expected.notes, "heaviest rank");
    for text in [
        LOADS.split_once('\n').unwrap().1,
        "Load per rank\n0 1 1.5\n1 1 .5\n0 2 .25\n1 2 .75\n0 3 1\n1 3 1\n",
        "# rank step time\n0.0e+00 1.0e+01 1.5e+00\n1.0e+00 1.0e+01 5.0e-01\n0 20 .25\n1 20 .75\n0 30 1\n1 30 1\n",
        "Step;Process;Elapsed (ms)\n3;2;1000\n3;1;1000\n2;2;750\n2;1;250\n1;2;500,0\n1;1;1500\n",
        "iteration,rank0,rank1\n0,1.5,0.5\n1,0.25,0.75\n2,1,1\n",
        "iter\t0\t1\n0\t1,5\t0,5\n1\t0,25\t0,75\n2\t1\t1\n",
        "Rank 1,Rank 0\n0.5,1.5\n0.75,0.25\nRank 1,Rank 0\n1,1\n",
        "rank,step 1,step 2,step 3\n0,1.5,0.25,1\n1,0.5,0.75,1\n",
    ] {
        assert_same(figures(text), &expected, text);
    }
}

#[test]
fn named_loads_are_regions_and_named_waits_are_no_load() {
    let found =
        figures("rank,step,phase,time\n0,1,a,1\n0,1,b,2\n1,1,a,1\n1,1,wait,4\n0,2,a,1\n1,2,a,3\n");
    assert_eq!(
        (found.iterations.norm_s, found.iterations.duration_s),
        (vec![2.0, 2.0], vec![5.0, 3.0])
    );
    assert_eq!(found.imbalance.regions[0].metrics.imbalance_time_s, 1.0);
}

#[test]
fn a_total_holds_the_other_loads() {
    let found =
        figures("rank,name,time\n0,solve,3\n0,wait,1\n0,Total,5\n1,Total,5\n1,wait,3\n1,solve,1\n");
    assert_eq!((found.load.useful_s, found.duration_s), (vec![Some(4.0), Some(2.0)], 5.0));
}

#[test]
fn spans_with_iterations_and_threads() {
    let found = figures(
        "rank,thread,step,start,end\n0,7,1,0,9\n0,2,1,0,1\n1,0,1,0,3\n0,2,2,3,5\n1,0,2,3,4\n1,0,2,4,4.5\n",
    );
    assert_eq!(found.iterations.norm_s, [2.0, 1.75]);
    assert_eq!(found.iterations.heaviest_rank, [Some(1), Some(0)]);
}

#[test]
fn a_folder_has_a_file_for_each_rank() {
    for header in ["", "start,end,name\n"] {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, rows: &str| fs::write(folder.path().join(name), rows).unwrap();
        write("run2.rank_00.v1.csv", &format!("{header}0,1.25,solve\n2.25,4,pack halo\n"));
        write("run2.rank_01.v1.csv", &format!("{header}0.5,1.5,solve\n3,3.5,pack halo\n"));
        write("README.txt", "The timings of 2 ranks.\n");
        let trace = read(folder.path(), Options::default(), &|_| {}).unwrap();
        assert_same(analyse(&trace, WindowChoice::Mpi, |_| {}).unwrap(), &figures(SPANS), header);
    }
}

#[test]
fn the_files_of_two_runs_are_not_one() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("run1.csv"), SPANS).unwrap();
    fs::write(folder.path().join("run2.csv"), SPANS).unwrap();
    let error = read(folder.path(), Options::default(), &|_| {}).unwrap_err();
    assert!(error.what.ends_with("run2.csv are different tables"), "{error}");
}

#[test]
fn other_text_is_no_table() {
    for text in [
        include_str!("../../../../LICENSE-MIT"),
        include_str!("../../../../examples/planted.c"),
        "{\"rank\": 1, \"start\": [1, 2, 3]}",
    ] {
        let error = with(text.as_bytes(), Options::default()).unwrap_err();
        assert!(error.what.contains("no format"), "{error}");
    }
}

#[test]
fn the_option_gives_the_unit() {
    let found =
        with(SPANS.as_bytes(), Options { time_unit: Some(TimeUnit::Milliseconds) }).unwrap();
    assert_eq!(found.load.useful_s, [Some(0.003), Some(0.0015)]);
    assert!(!found.notes.iter().any(|note| note.contains("taken as seconds")));
}

#[test]
fn rows_that_give_nothing_are_left_out_with_their_line() {
    for (more, warning) in [
        ("1,3.5,NaN,a\n", "line 6 of the trace, the column \"end\" has no value"),
        ("1,3.75,3.5,a\n", "line 6 of the trace, the end lies before the start"),
        ("\nSegmentation fault\n", "line 7 of the trace, \"Segmentation fault\""),
        ("1,3.5", "cut in line 6"),
    ] {
        let found = figures(&format!("{SPANS}{more}"));
        assert_eq!(found.load.useful_s, [Some(3.0), Some(1.5)]);
        assert_says(&found.warnings, warning);
    }
    assert_says(
        &figures(&LOADS.replace("1,1,0.75\n", "")).warnings,
        "rank 1 has no load in iteration 1",
    );
}

#[test]
fn what_is_ambiguous_names_its_line_value_and_cause() {
    for (text, message) in [
        (
            "rank\tstart\tend\n0\t999\t1,250\n",
            "line 2 of the trace, \"1,250\" in the column \"end\" may have a decimal",
        ),
        (
            "rank;load\n0;950\n1;1.050\n2;1.200\n",
            "line 3 of the trace, \"1.050\" in the column \"load\" may have",
        ),
        ("rank,load\n0,1\n#REF!,2\n", "line 3 of the trace, \"#REF!\" is no rank"),
        (
            "rank,start,end,name\n0,0,1,a\n0,1,5,2,5,b\n",
            "line 3 of the trace, there are 6 cells for 4 columns",
        ),
        (
            "rank,start,end\n0,0,1\n0,1,soon\n",
            "line 3 of the trace, \"soon\" in the column \"end\" is no time",
        ),
        ("rank,start,end\n0,0,1\n-1,1,2\n", "line 3 of the trace, \"-1\" is no rank"),
        ("rank,start,end\ncpu0,0,1\ngpu0,1,2\n", "both \"cpu\" and \"gpu\""),
        (
            "rank,start,duration_ms\n0,5,1\n",
            "milliseconds, but \"5\" in the column \"start\" has no unit",
        ),
        ("rank,start (ticks),end (ticks)\n0,5,6\n", "has the unit \"ticks\""),
        ("rank,start,end\n0,1700000000000,1700000000001\n", "more than a hundred years"),
        ("rank,start,name\n0,1,a\n", "no column of ends or durations"),
        ("host,start,end\na,1,2\n", "no column of ranks"),
        ("rank,start,start,end\n0,1,2,3\n", "the column \"start\" twice"),
        (
            "0,0,0.5\n0,1,1.5\n1,0,0.7\n1,1,1.9\n",
            "may be rank, start and end, or rank, iteration and load",
        ),
        ("rank,step,load\n0,1,2\n1,1,2\n0,1,3\n", "line 4 of the trace, rank 0 has a second load"),
        (
            "rank,time,event\n0,1,go\n0,2,halt\n0,3,go\n",
            "line 4 of the trace, rank 0 has a second load",
        ),
        ("rank,start,end,name\n0,0,1,\"a\n0,1,2,b\n", "the quote in line 2"),
        ("rank,start,end\n", "no rows"),
    ] {
        let error = with(text.as_bytes(), Options::default()).expect_err(text);
        assert!(error.what.contains(message), "{text}: {error}");
    }
}

/// Writes whole microseconds in one of many dialects, with the columns and rows in any order.
fn spelt(headings: [&str; 3], mut rows: Vec<[u64; 3]>, times: usize, style: u64) -> String {
    let pick = |shift: u32, choices: u64| ((style >> shift) % choices) as usize;
    let (separator, mark) =
        [(",", "."), (";", ","), ("\t", ","), ("  ", "."), (" | ", ".")][pick(0, 5)];
    let (unit, digits) = [("", 6), ("_ms", 3), ("(us)", 0)][pick(8, 3)];
    let line = |mut cells: [String; 3]| {
        cells.rotate_left(pick(16, 3));
        cells.join(separator) + ["\n", "\r\n", "\n\n"][pick(24, 3)]
    };
    let is_time = |at: usize| at >= 3 - times;
    let cell = |at: usize, value: u64| match 10_u64.pow(digits as u32) {
        scale if is_time(at) => format!("{}{mark}{:0digits$}0", value / scale, value % scale),
        _ if at == 0 => format!("{}{}", ["", "rank"][pick(32, 2)], value + pick(40, 2) as u64),
        _ => value.to_string(),
    };
    rows.sort_by_key(|row| (row[0] ^ row[1] ^ style).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let header = line(
        [0, 1, 2].map(|at| format!("{}{}", headings[at], if is_time(at) { unit } else { "" })),
    );
    rows.iter().fold(header, |text, row| text + &line([0, 1, 2].map(|at| cell(at, row[at]))))
}

fn assert_near(found: f64, expected: f64) {
    assert!(
        (found - expected).abs() <= 1e-9 * expected.abs().max(1.0),
        "{found} is not {expected}"
    );
}

fn by_rank<T: Strategy + Clone>(item: T) -> impl Strategy<Value = Vec<Vec<T::Value>>> {
    (1..9_usize).prop_flat_map(move |items| {
        prop::collection::vec(prop::collection::vec(item.clone(), items), 2..6)
    })
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

    #[test]
    fn the_five_metrics_are_those_of_the_table(loads_us in by_rank(1..3_000_000_u64), style: u64) {
        let cells = (0..).zip(&loads_us).flat_map(|(rank, all)| (0..).zip(all).map(move |(at, &load)| [rank, at, load]));
        let found = figures(&spelt(["rank", "iteration", "load"], cells.collect(), 1, style)).iterations;
        prop_assert_eq!(found.count, Some(loads_us[0].len() as u64));
        for at in 0..loads_us[0].len() {
            let loads: Vec<_> = loads_us.iter().map(|all| all[at] as f64 / 1e6).collect();
            let (ranks, most) = (loads.len() as f64, loads.iter().copied().fold(0.0, f64::max));
            let mean = loads.iter().sum::<f64>() / ranks;
            let variance = loads.iter().map(|load| (load - mean).powi(2)).sum::<f64>() / (ranks - 1.0);
            assert_near(found.percent_imbalance[at].unwrap(), most / mean - 1.0);
            assert_near(found.imbalance_percentage[at].unwrap(), (most - mean) / most * ranks / (ranks - 1.0));
            assert_near(found.imbalance_time_s[at], most - mean);
            assert_near(found.std_dev_s[at].unwrap(), variance.sqrt());
            assert_near(found.norm_s[at], mean);
        }
    }

    #[test]
    fn useful_time_is_what_the_rows_cover(spans_us in by_rank((0..500_u64, 1..100_u64)), style: u64) {
        let rows = (0..).zip(&spans_us).flat_map(|(rank, all)| all.iter().map(move |&(start, length)| [rank, start, start + length]));
        let found = figures(&spelt(["rank", "start", "end"], rows.collect(), 2, style));
        for (useful_s, spans) in found.load.useful_s.iter().zip(&spans_us) {
            let covered = (0..600).filter(|us| spans.iter().any(|(start, length)| (*start..start + length).contains(us)));
            assert_near(useful_s.unwrap(), covered.count() as f64 / 1e6);
        }
    }

    #[test]
    fn damage_gives_figures_or_a_message(
        is_loads: bool,
        changes in prop::collection::vec((0..200_usize, prop::sample::select(&b"\0\n\",;#-.09e \xff"[..])), 1..6),
    ) {
        let mut bytes = if is_loads { LOADS } else { SPANS }.as_bytes().to_vec();
        for (at, byte) in changes {
            bytes.insert(at % bytes.len(), byte);
        }
        match with(&bytes, Options::default()) {
            Ok(found) => prop_assert!(found.efficiency.load_balance.is_none_or(|it| (0.0..=1.0).contains(&it))),
            Err(error) => prop_assert!(!error.help.is_empty()),
        }
    }
}
