//! Messages, the communication matrix and MPI-IO, in brief.

use std::cmp::Reverse;

use rankle_analysis::figures::{Figures, Io, Matrix, MatrixCell, SizeClass};

use super::screen::{LABEL_COLUMNS, PLAIN, Screen};
use rankle_analysis::units::{bytes, count, counted, seconds};

const MAX_SIZE_CLASSES: usize = 3;
const MAX_PAIRS: usize = 3;

pub(super) fn messages(screen: &mut Screen, figures: &Figures, grid_ranks: u32) {
    let messages = &figures.messages;
    let Some(number @ 1..) = messages.count else {
        let text =
            if messages.count.is_some() { "none point-to-point" } else { "not in the trace" };
        return screen.field("Messages", &[text.to_owned()], "");
    };
    let totals = [
        format!("{} point-to-point", count(number)),
        messages.bytes.map_or("sizes unknown".into(), |it| format!("{} in all", bytes(it))),
    ];
    screen.field("Messages", &totals, ", ");
    if !messages.sizes.is_empty() {
        screen.field("Sizes", &commonest(&messages.sizes), ", ");
    }
    if figures.ranks <= grid_ranks {
        grid(screen, &messages.matrix, figures.ranks);
    } else {
        screen.field("Top pairs", &heaviest_pairs(&messages.matrix, figures.ranks), ", ");
    }
}

pub(super) fn io(screen: &mut Screen, label: &str, io: &Io) {
    if io.count > 0 {
        let mut phrases = vec![format!("{} in {}", seconds(io.time_s), counted(io.count, "call"))];
        phrases.extend(io.read_bytes.map(|it| format!("{} read", bytes(it))));
        phrases.extend(io.written_bytes.map(|it| format!("{} written", bytes(it))));
        screen.field(label, &phrases, ", ");
    }
}

fn commonest(sizes: &[SizeClass]) -> Vec<String> {
    let mut classes: Vec<_> = sizes.iter().collect();
    classes.sort_by_key(|class| Reverse(class.count));
    let shown = classes.iter().take(MAX_SIZE_CLASSES);
    let mut phrases: Vec<_> =
        shown.map(|class| format!("{} of {}", count(class.count), size_range(class))).collect();
    if classes.len() > MAX_SIZE_CLASSES {
        phrases.push("…".to_owned());
    }
    phrases
}

/// "8-15 B" while that is short and exact, then "4-8 KiB", which leaves out its upper end.
fn size_range(class: &SizeClass) -> String {
    let (min_bytes, max_bytes) = (class.min_bytes, class.max_bytes);
    if min_bytes == max_bytes {
        return bytes(min_bytes);
    }
    if max_bytes < 1024 {
        return format!("{min_bytes}-{max_bytes} B");
    }
    let (low, high) = (bytes(min_bytes), bytes(max_bytes.saturating_add(1)));
    match low.split_once(' ') {
        Some((number, unit)) if high.ends_with(unit) => format!("{number}-{high}"),
        _ => format!("{low}-{high}"),
    }
}

/// The data, or else the number of messages.
fn traffic(cell: &MatrixCell) -> String {
    cell.bytes.map_or_else(|| count(cell.count), bytes)
}

fn grid(screen: &mut Screen, matrix: &Matrix, ranks: u32) {
    let row = |cell: &dyn Fn(u32) -> String| -> String {
        (0..ranks).map(|to| format!("{:>10}", cell(to))).collect()
    };
    let header = row(&|to| format!("to {to}"));
    screen.labelled_line("Matrix", &format!("{:6}{header}", ""));
    for from in 0..ranks {
        let cells = row(&|to| {
            let mut cells = matrix.cells.iter();
            let cell = cells.find(|cell| (cell.from, cell.to) == (from, to));
            cell.map_or_else(|| "-".to_owned(), traffic)
        });
        screen.line(PLAIN, &format!("{:LABEL_COLUMNS$}from {from}{cells}", ""));
    }
}

fn heaviest_pairs(matrix: &Matrix, ranks: u32) -> Vec<String> {
    let group = |first: u32| {
        let end = first.saturating_add(matrix.ranks_per_cell).min(ranks);
        match end.saturating_sub(1) {
            last if last > first => format!("{first}-{last}"),
            _ => first.to_string(),
        }
    };
    let mut cells: Vec<_> = matrix.cells.iter().collect();
    cells.sort_by_key(|cell| Reverse((cell.bytes, cell.count)));
    let shown = cells.iter().take(MAX_PAIRS);
    shown
        .map(|cell| format!("{} → {} ({})", group(cell.from), group(cell.to), traffic(cell)))
        .collect()
}
