//! Messages, the communication matrix and MPI-IO, in brief.

use std::cmp::Reverse;

use rankle_analysis::figures::{Figures, Io, Matrix, SizeClass};

use super::screen::{LABEL_COLUMNS, PLAIN, Screen};
use rankle_analysis::units::{bytes, count, counted, seconds};

const MAX_SIZE_CLASSES: usize = 3;
const MAX_PAIRS: usize = 3;

pub(super) fn messages(screen: &mut Screen, figures: &Figures, grid_ranks: u32) {
    let messages = &figures.messages;
    if messages.count == 0 {
        screen.field("Messages", &["none point-to-point".to_owned()], "");
        return;
    }
    let totals = [
        format!("{} point-to-point", count(messages.count)),
        format!("{} in all", bytes(messages.bytes)),
    ];
    screen.field("Messages", &totals, ", ");
    screen.field("Sizes", &commonest(&messages.sizes), ", ");
    if figures.ranks <= grid_ranks {
        grid(screen, &messages.matrix, figures.ranks);
    } else {
        screen.field("Top pairs", &heaviest_pairs(&messages.matrix, figures.ranks), ", ");
    }
}

pub(super) fn io(screen: &mut Screen, label: &str, io: &Io) {
    if io.count > 0 {
        let phrases = [
            format!("{} in {}", seconds(io.time_s), counted(io.count, "call")),
            format!("{} read", bytes(io.read_bytes)),
            format!("{} written", bytes(io.written_bytes)),
        ];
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
            cell.map_or_else(|| "-".to_owned(), |cell| bytes(cell.bytes))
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
        .map(|cell| format!("{} → {} ({})", group(cell.from), group(cell.to), bytes(cell.bytes)))
        .collect()
}
