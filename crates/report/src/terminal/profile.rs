//! Regions, idle time, threads, counters and samples, in brief.

use rankle_analysis::figures::Figures;
use rankle_analysis::units::{amount, count, counted, percent, seconds};

use super::screen::{BOLD, PLAIN, Screen, padded};
use crate::text::{cut_end, plain_text};

const MAX_NAME_COLUMNS: usize = 24;
const MAX_LISTED: usize = 3;

fn name(text: &str) -> String {
    cut_end(&plain_text(text), MAX_NAME_COLUMNS)
}

/// Where there is no MPI to show, the regions take its room.
pub(super) fn regions(screen: &mut Screen, figures: &Figures, rows: usize) {
    let rows = if figures.mpi.calls.is_empty() { rows } else { rows.saturating_sub(2) };
    for (on_gpu, title) in [(false, "Region"), (true, "On the GPU")] {
        let regions = Vec::from_iter(figures.regions.iter().filter(|it| it.on_gpu == on_gpu));
        if regions.is_empty() || rows == 0 {
            continue;
        }
        screen.gap();
        let room = screen.columns - 37;
        let heading = padded(&super::mpi_time::heading(title, rows, regions.len()), room);
        screen.line(BOLD, &format!("{heading}{:>13}{:>12}{:>12}", "runs", "in all", "own time"));
        for it in regions.into_iter().take(rows) {
            let (runs, all, own) = (count(it.count), seconds(it.time_s), seconds(it.self_s));
            screen.line(PLAIN, &format!("{}{runs:>13}{all:>12}{own:>12}", padded(&it.name, room)));
        }
        screen.gap();
    }
}

pub(super) fn others(screen: &mut Screen, figures: &Figures) {
    let mut list = |label, mut phrases: Vec<String>| {
        if phrases.len() > MAX_LISTED {
            let more = phrases.split_off(MAX_LISTED).len();
            phrases.push(format!("{} more", count(more as u64)));
        }
        if !phrases.is_empty() {
            screen.field(label, &phrases, ", ");
        }
    };
    list(
        "Idle",
        figures
            .idle
            .iter()
            .map(|it| format!("{} {}", name(&it.name), seconds(it.time_s)))
            .collect(),
    );
    let counters = figures.counters.iter().filter_map(|it| {
        if let (Some("ns"), Some(total_ns)) = (it.unit.as_deref(), it.total) {
            return Some(format!("{} {}", name(&it.name), seconds(total_ns / 1e9)));
        }
        let unit = it.unit.as_ref().map_or(String::new(), |unit| format!(" {}", name(unit)));
        let value =
            it.total.map(amount).or(it.mean.map(|mean| format!("mean {}", amount(mean))))?;
        Some(format!("{} {value}{unit}", name(&it.name)))
    });
    list("Counters", counters.collect());
    let samples = &figures.samples;
    let functions = samples.functions.iter().map(|it| {
        let function = plain_text(it.place.function.as_deref().unwrap_or("unknown"));
        let function = crate::names::function(&function, MAX_NAME_COLUMNS);
        format!("{} in {function}", percent(it.count as f64 / samples.count as f64))
    });
    let lost = samples.lost.filter(|&lost| lost > 0);
    let lost = lost.map_or(String::new(), |lost| format!(" ({} lost)", count(lost)));
    let all = (samples.count > 0)
        .then(|| format!("{}{lost} for `rankle fold`", counted(samples.count, "sample")));
    list("Samples", all.into_iter().chain(functions.take(MAX_LISTED - 1)).collect());
}
