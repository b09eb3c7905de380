//! A prediction, and how slow a network a run can bear.

use rankle_analysis::figures::{Curve, Curves, MachineFigures, OverlapFigures, Prediction};
use rankle_analysis::units::{bandwidth, counted, percent, seconds, signed_percent};

use super::screen::{BOLD, PLAIN, Screen};
use super::{MAX_COLUMNS, MIN_COLUMNS, overview};
use crate::names;

const MAX_SITES: usize = 6;
const MAX_REMARKS: usize = 8;
const MAX_POINTS: usize = 9;

/// A prediction on one screen. `width` and the styles are as in [`super::terminal`].
pub fn prediction_terminal(prediction: &Prediction, width: usize) -> String {
    let mut screen = Screen::new(width.clamp(MIN_COLUMNS, MAX_COLUMNS));
    let Prediction { measured_s, predicted_s, gain_s, .. } = *prediction;
    let change = match predicted_s / measured_s {
        ratio @ 2.0.. => format!("{ratio:.1} times as long"),
        ratio if (ratio - 1.0).abs() < 0.0005 => "no change".into(),
        ratio if ratio > 1.0 => format!("{} or {} more", seconds(-gain_s), percent(ratio - 1.0)),
        ratio => format!("{} or {} less", seconds(gain_s), percent(1.0 - ratio)),
    };
    screen.line(
        BOLD,
        &format!("Predicted {}, measured {}: {change}.", seconds(predicted_s), seconds(measured_s)),
    );
    screen.gap();
    if !prediction.changes.is_empty() {
        screen.field("What if", &prediction.changes, ", ");
    }
    screen.field(
        "Run",
        &[counted(prediction.ranks.into(), "rank"), prediction.window.description.clone()],
        ", ",
    );
    prediction.machine.iter().for_each(|it| machine(&mut screen, it));
    prediction.overlap.iter().for_each(|it| overlap(&mut screen, it));
    tolerance(&mut screen, prediction.curves.as_ref());
    prediction.curves.iter().for_each(|it| points(&mut screen, it));
    overview::remarks(&mut screen, [&prediction.warnings, &prediction.notes], MAX_REMARKS);
    screen.finish()
}

fn machine(screen: &mut Screen, machine: &MachineFigures) {
    let levels = machine.levels.iter().map(|level| {
        let rate = bandwidth(level.bandwidth_bytes_per_s.unwrap_or(f64::INFINITY));
        format!("{}: {}, {rate}", level.name, seconds(level.latency_s))
    });
    let phrases = [machine.name.clone(), machine.placement.clone()].into_iter().chain(levels);
    screen.field("Machine", &Vec::from_iter(phrases), "; ");
}

fn signed_seconds(time_s: f64) -> String {
    format!("{}{}", if time_s < 0.0 { "-" } else { "" }, seconds(time_s.abs()))
}

fn overlap(screen: &mut Screen, overlap: &OverlapFigures) {
    let mut phrases =
        vec![format!("wins {} of {}", signed_seconds(overlap.gain_s), seconds(overlap.without_s))];
    phrases.extend(overlap.bearable_slowdown.map(|slowdown| match slowdown {
        ..1.05 => "and makes up for no slower network".into(),
        _ => format!("or makes up for {slowdown:.1} times less bandwidth"),
    }));
    screen.field("Overlap", &phrases, ", ");
    if !overlap.call_sites.is_empty() {
        screen.labelled_line("", "At one call site alone:");
    }
    for site in overlap.call_sites.iter().take(MAX_SITES) {
        let how = match (site.sends, site.receives) {
            (true, true) => "by both",
            (true, false) => "by sending early",
            _ => "by waiting late",
        };
        let (gain, place) = (signed_seconds(site.gain_s), names::place(&site.code.place, 40));
        screen.labelled_line("", &format!("{gain:>9} {how} in {} at {place}", site.code.call));
    }
}

fn thresholds(curve: &Curve, what: &str, format: fn(f64) -> String) -> Option<String> {
    Some(match (curve.at_1_percent, curve.at_5_percent) {
        (Some(one), Some(five)) => format!("{what} {} and {}", format(one), format(five)),
        (Some(one), None) => {
            format!("{what} {} and beyond {}", format(one), format(*curve.values.last()?))
        }
        _ => format!("{what} beyond {}", format(*curve.values.last()?)),
    })
}

fn latency_name(curves: &Curves) -> &'static str {
    if curves.level.is_some() { "latency" } else { "added latency" }
}

pub(super) fn tolerance(screen: &mut Screen, curves: Option<&Curves>) {
    let Some(curves) = curves else { return };
    let latency = thresholds(
        &curves.latency,
        &format!("1% and 5% slower at {}", latency_name(curves)),
        seconds,
    );
    let rate = curves.bandwidth.as_ref().and_then(|it| thresholds(it, "or at", bandwidth));
    screen.field("Network", &Vec::from_iter(latency.into_iter().chain(rate)), ", ");
}

fn points(screen: &mut Screen, curves: &Curves) {
    let column = |curve: Option<&Curve>, format: fn(f64) -> String| {
        let points = curve.into_iter().flat_map(|it| it.values.iter().zip(&it.runtime_s));
        let mut points = Vec::from_iter(points);
        // Those that only narrow a threshold down lie close together.
        points.dedup_by(|next, kept| *next.0 < 1.4 * *kept.0 && *kept.0 < 1.4 * *next.0);
        let cell = |(value, run_s): (&f64, &f64)| {
            format!(
                "{:>13}{:>10}{:>10}",
                format(*value),
                seconds(*run_s),
                signed_percent(run_s / curves.base_s - 1.0)
            )
        };
        Vec::from_iter(points.into_iter().take(MAX_POINTS).map(cell))
    };
    let columns =
        [column(Some(&curves.latency), seconds), column(curves.bandwidth.as_ref(), bandwidth)];
    screen.gap();
    let titles = [latency_name(curves), "bandwidth"]
        .map(|name| format!("{name:>13}{:>10}{:10}", "run time", ""));
    screen.line(BOLD, &titles[..1 + usize::from(curves.bandwidth.is_some())].concat());
    for row in 0..columns[0].len().max(columns[1].len()) {
        let [left, right] = columns.each_ref().map(|it| it.get(row).map_or("", String::as_str));
        screen.line(PLAIN, &format!("{left:33}{right}"));
    }
}
