//! The tables of MPI time by function and by call site.

use rankle_analysis::figures::{CallTotals, Mpi};

use super::screen::{BOLD, PLAIN, Screen, padded};
use crate::names;
use crate::text::{plain_text, width};
use rankle_analysis::units::{UNKNOWN, bytes, count, percent, seconds};

/// Fits all but a few of MPI's function names.
const MAX_CALL_COLUMNS: usize = 24;

pub(super) fn functions(screen: &mut Screen, mpi: &Mpi, limit: usize) {
    screen.gap();
    if mpi.calls.is_empty() {
        screen.field("MPI time", &["no calls were recorded".to_owned()], "");
        return;
    }
    let mut calls: Vec<_> = mpi.calls.iter().collect();
    calls.sort_by(|a, b| b.1.time_s.total_cmp(&a.1.time_s));
    let rows = calls.iter().take(limit).map(|(name, totals)| {
        let data = match totals.bytes {
            None => UNKNOWN.to_owned(),
            Some(0) => "-".to_owned(),
            Some(size_bytes) => bytes(size_bytes),
        };
        (*name, [count(totals.count), data], *totals)
    });

    // As wide as the table of call sites, so that times and shares line up.
    let room = screen.columns - TIME_COLUMNS - 28;
    let heading = padded(&heading("MPI function", limit, calls.len()), room);
    let header = format!("{heading}{:>17}{:>11}{}", "calls", "data", time_heading());
    screen.line(BOLD, &header);
    for (name, [calls, data], totals) in rows {
        let name = padded(name, room);
        screen.line(PLAIN, &format!("{name}{calls:>17}{data:>11}{}", time(totals)));
    }
}

pub(super) fn call_sites(screen: &mut Screen, mpi: &Mpi, limit: usize) {
    screen.gap();
    let sites = &mpi.call_sites[..limit.min(mpi.call_sites.len())];
    let widths = sites.iter().map(|site| width(&plain_text(&site.call)));
    let Some(call_columns) = widths.max() else {
        return;
    };
    let call_columns = call_columns.min(MAX_CALL_COLUMNS);
    let room = screen.columns - TIME_COLUMNS;
    let heading = padded(&heading("Call site", limit, mpi.call_sites.len()), room);
    screen.line(BOLD, &format!("{heading}{}", time_heading()));
    for site in sites {
        let call = padded(&site.call, call_columns);
        let place = names::place(&site.place, room - call_columns - 2);
        let label = padded(&format!("{call}  {place}"), room);
        screen.line(PLAIN, &format!("{label}{}", time(&site.totals)));
    }
    screen.gap();
}

pub(super) fn heading(title: &str, limit: usize, total: usize) -> String {
    match total > limit {
        true => format!("{title} ({limit} of {})", count(total as u64)),
        false => title.to_owned(),
    }
}

/// The width of [`time`] and of [`time_heading`].
const TIME_COLUMNS: usize = 19;

fn time(totals: &CallTotals) -> String {
    format!(" {:>11} {:>6}", seconds(totals.time_s), percent(totals.time_share))
}

fn time_heading() -> String {
    format!(" {:>11} {:>6}", "time", "share")
}
