//! The sweep of `rankle bench halo`: a table of stages for each memory and face, with bars.

use rankle_analysis::units::{bandwidth, bytes, count, counted, percent};
use rankle_workloads::halo::{Kernels, Measurement, Mode, Named, Outcome, Spread};

use super::screen::{ALARM, BOLD, PLAIN, Screen};
use super::{MAX_COLUMNS, MIN_COLUMNS};

const BAR_CELLS: [usize; 2] = [8, 24];

type Column = (&'static str, fn(&Measurement) -> Option<Spread>);

const COLUMNS: [Column; 7] = [
    ("time", |it| Some(it.time)),
    ("pack", |it| it.stages.pack),
    ("to host", |it| it.stages.to_host),
    ("network", |it| it.stages.network),
    ("to device", |it| it.stages.to_device),
    ("unpack", |it| it.stages.unpack),
    ("compute", |it| it.stages.compute),
];

/// What was run, in two sentences.
pub(crate) fn setting(outcome: &Outcome) -> String {
    let ranks = counted(outcome.ranks.into(), "rank");
    let what = match outcome.process_grid {
        Some([x, y, z]) => format!("Exchange of all faces on {ranks}, as {x}x{y}x{z}"),
        None => format!("Ping-pong of one face on {ranks}"),
    };
    let with =
        Vec::from_iter([&outcome.mpi, &outcome.gpu].into_iter().flatten().map(String::as_str));
    let with =
        if with.is_empty() { String::new() } else { format!(", with {}", with.join(" and ")) };
    format!(
        "{what}{with}. {}, {}, layout {}.",
        counted(outcome.variables as u64, "variable"),
        counted(outcome.ghost as u64, "ghost layer"),
        outcome.layout.name()
    )
}

/// What the times are.
pub(crate) fn legend(outcome: &Outcome) -> String {
    let what = if outcome.mode == Mode::PingPong { "one way" } else { "one iteration" };
    let iterations = count(outcome.iterations as u64);
    format!("Times are for {what}: the median of {iterations}, ± half the interquartile range.")
}

fn size(size @ [x, y, z]: [usize; 3]) -> String {
    if size == [x; 3] { format!("{x}³") } else { format!("{x}x{y}x{z}") }
}

fn microseconds(spread: Option<Spread>) -> String {
    let Some(Spread { median_s, lower_quartile_s, upper_quartile_s, .. }) = spread else {
        return "-     ".into();
    };
    let number = match median_s * 1e6 {
        time_us @ ..9.995 => format!("{time_us:.2}"),
        time_us @ ..99.95 => format!("{time_us:.1}"),
        time_us => count(time_us.round() as u64),
    };
    let part = (upper_quartile_s - lower_quartile_s) / 2.0 / median_s.max(f64::MIN_POSITIVE);
    format!("{number} {:<4}", format!("±{:.0}%", 100.0 * part))
}

/// The first `left` columns are flush left.
fn aligned(rows: &[Vec<String>], left: usize) -> Vec<String> {
    let widest = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let cell = |(at, text): (usize, &String)| match (at < left, widest(at)) {
        (true, width) => format!("{text:<width$}  "),
        (false, width) => format!("{text:>width$}  "),
    };
    rows.iter().map(|row| row.iter().enumerate().map(cell).collect()).collect()
}

fn table(screen: &mut Screen, results: &[Measurement]) {
    let columns = COLUMNS.iter().filter(|(_, of)| results.iter().any(|it| of(it).is_some()));
    let names = columns.clone().map(|(name, _)| format!("{name}, µs"));
    let head = ["size", "method"].map(String::from).into_iter().chain(names);
    let mut rows = vec![Vec::from_iter(head.chain(["bandwidth".into()]))];
    for case in results.chunk_by(|a, b| a.size == b.size) {
        // The cells, and below them what is sent.
        let mut labels = [size(case[0].size), bytes(case[0].size_bytes)].into_iter();
        rows.extend(case.iter().map(|result| {
            let lead = [labels.next().unwrap_or_default(), result.method.name().into()];
            let times = columns.clone().map(|(_, of)| microseconds(of(result)));
            lead.into_iter().chain(times).chain([bandwidth(result.bandwidth_bytes_per_s)]).collect()
        }));
    }
    let (lines, usual_columns) = (aligned(&rows, 2), screen.columns);
    let used = lines[0].chars().count() + " best".len();
    let cells = usual_columns.saturating_sub(used).clamp(BAR_CELLS[0], BAR_CELLS[1]);
    // A row that wraps is better than a figure that is cut.
    screen.columns = usual_columns.max(used + cells);
    screen.line(BOLD, &lines[0]);
    let most = results.iter().map(|it| it.bandwidth_bytes_per_s).fold(0.0, f64::max);
    for (line, result) in lines[1..].iter().zip(results) {
        let bar = "█".repeat((result.bandwidth_bytes_per_s / most * cells as f64).round() as usize);
        match (result.verified, result.is_best) {
            (false, _) => screen.line(ALARM, &format!("{line}WRONG")),
            (_, true) => screen.line(PLAIN, &format!("{line}{bar} best")),
            _ => screen.line(PLAIN, &format!("{line}{bar}")),
        }
    }
    screen.columns = usual_columns;
}

fn kernels(screen: &mut Screen, kernels: &[Kernels]) {
    let head = ["size", "face", "bytes", "runs of", "device copy", "pack", "unpack"];
    let row = |it: &Kernels| {
        let kind = if it.is_contiguous { "contiguous" } else { "strided" };
        vec![
            size(it.size),
            format!("{}, {kind}", it.face.name()),
            bytes(it.size_bytes),
            bytes(it.run_bytes),
            bandwidth(it.copy_bytes_per_s),
            percent(it.pack_bytes_per_s / it.copy_bytes_per_s),
            percent(it.unpack_bytes_per_s / it.copy_bytes_per_s),
        ]
    };
    let rows = [head.map(String::from).to_vec()].into_iter().chain(kernels.iter().map(row));
    screen.gap();
    screen.line(BOLD, "The kernels alone, as a part of the device's copy bandwidth");
    for (index, line) in aligned(&Vec::from_iter(rows), 2).iter().enumerate() {
        screen.line(if index == 0 { BOLD } else { PLAIN }, line);
    }
}

/// The tables, and last the verdict. `width` and the styles are as in [`super::terminal`].
pub fn halo_terminal(outcome: &Outcome, width: usize) -> String {
    let mut screen = Screen::new(width.clamp(MIN_COLUMNS, MAX_COLUMNS));
    screen.hanging(PLAIN, "", &setting(outcome), 4);
    screen.hanging(PLAIN, "", &legend(outcome), 4);
    for results in outcome.results.chunk_by(|a, b| (a.memory, a.face) == (b.memory, b.face)) {
        let face = results[0].face.map(|it| format!(", {} face", it.name())).unwrap_or_default();
        screen.gap();
        screen.line(BOLD, &format!("{} memory{face}", results[0].memory.name()));
        table(&mut screen, results);
    }
    if !outcome.kernels.is_empty() {
        kernels(&mut screen, &outcome.kernels);
    }
    screen.gap();
    outcome.notes.iter().for_each(|note| screen.hanging(BOLD, "note      ", note, 4));
    outcome.failures.iter().for_each(|failure| screen.hanging(ALARM, "FAILED    ", failure, 4));
    if outcome.verified {
        screen.hanging(BOLD, "verified  ", "every ghost cell is right, on every rank", 2);
    }
    outcome.summary.iter().for_each(|sentence| screen.hanging(BOLD, "• ", sentence, 4));
    screen.finish()
}
