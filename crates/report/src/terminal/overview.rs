//! What ran, how it ended, how efficient it was, and how far to trust that.

use rankle_analysis::figures::{Figures, RankLoad};

use super::screen::{ALARM, BOLD, CAUTION, PLAIN, Screen, padded};
use crate::last_calls::Group;
use crate::text::{cut_end, plain_text, unbroken, width};
use crate::{names, trust};
use rankle_analysis::units::{UNKNOWN, count, counted, or_unknown, percent, seconds};

const MAX_SENTENCE_LINES: usize = 4;
const MAX_HOST_COLUMNS: usize = 20;
const NOTABLE_IO_SHARE: f64 = 0.01;

pub(super) fn title(screen: &mut Screen, figures: &Figures) {
    let run = &figures.run;
    let mut facts = counted(figures.ranks.into(), "rank");
    if !run.hosts.is_empty() {
        facts += &format!(" on {}", counted(run.hosts.len() as u64, "host"));
    }
    if let Some(library) = &run.mpi_library {
        facts += &format!(", {}", cut_end(&plain_text(library), screen.columns / 4));
    }
    let command = match run.command.split_first() {
        Some((program, arguments)) => {
            format!("{} {}", names::base_name(program), arguments.join(" "))
        }
        None => names::unnamed_program(run),
    };
    let room = screen.columns.saturating_sub(width(&facts) + 2);
    let command = cut_end(plain_text(&command).trim_end(), room);
    screen.line(BOLD, &format!("{command}: {facts}"));
}

pub(super) fn unfinished(screen: &mut Screen, figures: &Figures, stops: &[Group], limit: usize) {
    screen.gap();
    if stops.is_empty() {
        if !figures.complete {
            screen.line(ALARM, "The recording is incomplete.");
        }
        return;
    }
    match figures.running {
        true => screen.line(CAUTION, "The job is still running. Where its ranks are:"),
        false => screen.line(ALARM, "The run did not finish. Where its ranks were:"),
    }
    let (shown, rest) = stops.split_at(limit.min(stops.len()));
    let labels: Vec<_> = shown.iter().map(|stop| names::ranks(&stop.ranks, 2)).collect();
    let label_columns = labels.iter().map(|label| width(label)).max().unwrap_or(0);
    let label_columns = label_columns.min(screen.columns / 2);
    let room = screen.columns - label_columns - 4;
    for (stop, label) in shown.iter().zip(&labels) {
        let mut text = cut_end(&stop.state, room - ",".len());
        if let Some(place) = stop.place {
            let place = names::place(place, room - "at ".len());
            text += &format!(", {}", unbroken(&format!("at {place}")));
        }
        text += &format!(" {}", unbroken(&format!("for {}", stop.elapsed)));
        screen.hanging(BOLD, &format!("  {}  ", padded(label, label_columns)), &text, 3);
    }
    if !rest.is_empty() {
        let ranks = rest.iter().map(|stop| stop.ranks.len() as u64).sum();
        let ranks = counted(ranks, "other rank");
        screen.line(PLAIN, &format!("  and {ranks}: see the HTML report or --json"));
    }
}

pub(super) fn efficiency(screen: &mut Screen, figures: &Figures) {
    screen.gap();
    let window = &figures.window;
    let description = cut_end(&plain_text(&window.description), screen.columns * 3 / 4);
    let run_time = [
        format!("{} {description}", seconds(window.duration_s)),
        format!("({} in all)", seconds(figures.duration_s)),
    ];
    screen.field("Run time", &run_time.map(|phrase| phrase.trim().to_owned()), " ");

    let efficiency = &figures.efficiency;
    let in_files = |time_s: &Option<f64>| *time_s > Some(NOTABLE_IO_SHARE * window.duration_s);
    let [has_files, has_idle] =
        [&figures.load.file_io_s, &figures.load.idle_s].map(|it| it.iter().any(in_files));
    let loss = match (has_files, has_idle) {
        _ if figures.mpi.calls.is_empty() && figures.run.imported.is_some() => "busiest rank",
        (true, true) => "communication, I/O and idle time",
        (false, true) => "communication and idle time",
        (true, false) => "communication and file I/O",
        (false, false) => "communication",
    };
    let mut product = vec![
        format!("parallel {}", or_unknown(efficiency.parallel, percent)),
        format!("= load balance {}", or_unknown(efficiency.load_balance, percent)),
        format!("× {loss} {}", or_unknown(efficiency.communication, percent)),
    ];
    product.extend(efficiency.openmp.map(|openmp| format!("× OpenMP {}", percent(openmp))));
    if efficiency.parallel.is_none() && figures.run.imported.is_some() {
        // A note says why.
        let Some(balance) = efficiency.load_balance else { return };
        product = vec![format!("load balance {}", percent(balance))];
    }
    if let Some((serialisation, transfer)) = efficiency.serialisation.zip(efficiency.transfer) {
        let about = if figures.scaled.is_some() { "estimated " } else { "" };
        let [serialisation, transfer] = [serialisation, transfer].map(percent);
        let split = format!("({about}serialisation {serialisation} × transfer {transfer})");
        product.insert(3, split);
    }
    screen.field("Efficiency", &product, " ");
    super::causes::threads(screen, figures);

    let load = &figures.load;
    let describe = |rank: &Option<RankLoad>| match rank {
        Some(RankLoad { rank, host, useful_s }) if figures.run.hosts.len() > 1 => {
            let host = cut_end(&plain_text(host), MAX_HOST_COLUMNS);
            format!("{} (rank {rank} on {host})", seconds(*useful_s))
        }
        Some(RankLoad { rank, useful_s, .. }) => format!("{} (rank {rank})", seconds(*useful_s)),
        None => UNKNOWN.to_owned(),
    };
    let useful = [
        format!("heaviest {}", describe(&load.heaviest)),
        format!("mean {}", or_unknown(load.mean_useful_s, seconds)),
        format!("lightest {}", describe(&load.lightest)),
    ];
    screen.field("Useful time", &useful, ", ");
}

pub(super) fn trust(screen: &mut Screen, figures: &Figures) {
    let checks = trust::checks(figures).into_iter();
    let phrases: Vec<_> = checks.map(|check| check.text).collect();
    if !phrases.is_empty() {
        screen.field("Trust", &phrases, "; ");
    }
}

/// The warnings, and then the notes on what could not be computed.
pub(super) fn remarks(screen: &mut Screen, [warnings, notes]: [&[String]; 2], limit: usize) {
    screen.gap();
    for (style, lead, remarks) in [(CAUTION, "warning: ", warnings), (BOLD, "note: ", notes)] {
        for remark in remarks.iter().take(limit) {
            screen.hanging(style, lead, remark, MAX_SENTENCE_LINES);
        }
        if remarks.len() > limit {
            let rest = count((remarks.len() - limit) as u64);
            screen.hanging(
                style,
                lead,
                &format!("and {rest} more: see the HTML report or --json"),
                1,
            );
        }
    }
}
