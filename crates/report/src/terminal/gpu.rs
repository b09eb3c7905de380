//! The GPUs' efficiencies and copies, and the parts of each exchange.

use rankle_analysis::figures::{Direction, Figures, GpuCopies};
use rankle_analysis::units::{bandwidth, bytes, count, counted, or_unknown, percent, seconds};

use super::screen::{BOLD, PLAIN, Screen, padded};
use crate::names;

const MAX_KINDS_OF_COPY: usize = 2;
const MAX_EXCHANGES: usize = 3;

fn copies_in_words(copies: &GpuCopies) -> String {
    let direction = match copies.direction {
        Direction::ToDevice => "to GPU",
        Direction::ToHost => "to host",
        Direction::OnDevice => "on GPU",
        Direction::Unknown => "other",
    };
    let memory = copies.pinned.map_or("", |pinned| if pinned { " pinned" } else { " pageable" });
    let size = copies.bytes.filter(|_| copies.time_s > 0.0).map_or(String::new(), |size| {
        format!(" ({} at {})", bytes(size), bandwidth(size as f64 / copies.time_s))
    });
    format!("{direction}{memory} {}{size}", seconds(copies.time_s))
}

pub(super) fn overview(screen: &mut Screen, figures: &Figures) {
    let Some(gpu) = &figures.gpu else { return };
    let (it, mut phrases) = (&gpu.efficiency, Vec::new());
    if let Some(parallel) = it.parallel {
        phrases.extend([
            format!("kernels {}", percent(parallel)),
            format!("= load balance {}", or_unknown(it.load_balance, percent)),
            format!("× communication {}", or_unknown(it.communication, percent)),
            format!("× orchestration {}", or_unknown(it.orchestration, percent)),
        ]);
        screen.field("GPU", &phrases, " ");
    }
    phrases = gpu.copies.iter().take(MAX_KINDS_OF_COPY).map(copies_in_words).collect();
    let calls: u64 = gpu.device_memory_calls.iter().map(|it| it.count).sum();
    phrases.extend((calls > 0).then(|| format!("{} on device memory", counted(calls, "MPI call"))));
    if !phrases.is_empty() {
        screen.field("GPU data", &phrases, ", ");
    }
}

pub(super) fn exchanges(screen: &mut Screen, figures: &Figures, rows: usize) {
    let Some(all) = figures.gpu.as_ref().map(|it| &it.exchanges).filter(|it| !it.is_empty()) else {
        return;
    };
    let (rows, has_count) = (rows.min(MAX_EXCHANGES), screen.columns >= 80);
    let room = screen.columns - if has_count { 45 } else { 36 };
    let row = |name: &str, cells: [String; 5]| {
        let cells = cells.iter().skip(usize::from(!has_count)).map(|cell| format!("{cell:>9}"));
        cells.fold(padded(name, room), |row, cell| row + &cell)
    };
    screen.gap();
    let heading = super::mpi_time::heading("Exchange", rows, all.len());
    screen.line(
        BOLD,
        &row(&heading, ["count", "pack", "copy", "network", "unpack"].map(String::from)),
    );
    for it in all.iter().take(rows) {
        let name = match it.code.place == Default::default() {
            true => it.code.call.clone(),
            false => format!(
                "{} at {}",
                it.code.call,
                names::place(&it.code.place, room.saturating_sub(it.code.call.len() + 4))
            ),
        };
        let [pack, copy, network, unpack] =
            [it.pack_s, it.copy_s, it.network_s, it.unpack_s].map(seconds);
        screen.line(PLAIN, &row(&name, [count(it.count), pack, copy, network, unpack]));
    }
    screen.gap();
}
