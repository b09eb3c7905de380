//! Folded regions, phase by phase.

use rankle_analysis::figures::{Fold, FoldedCounter, FoldedRegion, Phase, Rate, RoutineShare};
use rankle_analysis::units::{amount, count, counted, percent, ranks_in_words, seconds};

use super::screen::{BOLD, PLAIN, Screen, padded};
use super::{MAX_COLUMNS, MIN_COLUMNS, overview};
use crate::names;
use crate::text::{cut_end, cut_start, plain_text, width};

const MAX_REGIONS: usize = 5;
const MAX_PHASES: usize = 16;
const MAX_REMARKS: usize = 8;
const PLACE_COLUMNS: usize = 13;
const RATE_COLUMNS: usize = 12;
const LEAST_CODE_COLUMNS: usize = 46;
/// A rate is marked where its standard error is above this part of it, and of the mean.
const ROUGH: f64 = 0.1;

/// The largest regions, each with its longest phases. `width` is as for [`terminal`](super::terminal).
pub fn fold_terminal(fold: &Fold, width: usize) -> String {
    let mut screen = Screen::new(width.clamp(MIN_COLUMNS, MAX_COLUMNS));
    let rate =
        fold.rate_hz.map_or(String::new(), |rate_hz| format!(" at {} Hz", count(rate_hz.into())));
    let lost = fold.lost_samples.filter(|&lost| lost > 0);
    let lost = lost.map_or(String::new(), |lost| format!(", and {} lost", count(lost)));
    screen.line(BOLD, &format!("{} outside MPI{rate}{lost}", counted(fold.samples, "sample")));
    screen.field("Routines", &shares(&fold.routines, 4), ", ");
    for (number, it) in (1..).zip(fold.regions.iter().take(MAX_REGIONS)) {
        region(&mut screen, number, it);
    }
    screen.gap();
    if let more @ 1.. = fold.regions.len().saturating_sub(MAX_REGIONS) {
        screen.line(
            PLAIN,
            &format!("{} in --json and on the page", counted(more as u64, "more region")),
        );
    }
    for it in fold.unfolded.iter().take(MAX_REGIONS) {
        let (time, share) = (seconds(it.outline.time_s), percent(it.outline.time_share));
        screen.field(
            "Not folded",
            &[format!("{}, {time} ({share}):", it.outline.name), it.why.clone()],
            " ",
        );
    }
    if let Some(it) = &fold.comparison {
        let clear = it.routines.iter().filter(|it| it.heavy_s - it.typical_s > 3.0 * it.error_s);
        let phrases = Vec::from_iter(clear.take(3).map(|it| {
            let place = names::routine(&it.function, it.source.as_deref(), LEAST_CODE_COLUMNS);
            format!("+{} in {place}", seconds(it.heavy_s - it.typical_s))
        }));
        let lead = format!("rank {} beside rank {}:", it.heavy_rank, it.typical_rank);
        let rest = if phrases.is_empty() {
            "no routine differs clearly".into()
        } else {
            phrases.join(", ")
        };
        screen.field("Heavy rank", &[lead, rest], " ");
    }
    if let Some(it) = fold.rebuilt.filter(|it| it.samples > 0) {
        let [cut, exact, nearly, partly] =
            [it.cut, it.exact, it.but_for_recursion, it.but_for_outer_frames]
                .map(|part| percent(part as f64 / it.samples as f64));
        let phrases = [
            format!("{cut} were cut"),
            format!("{exact} came out as recorded"),
            format!("{nearly} but for the depth of recursion"),
            format!("{partly} but for outer frames too"),
        ];
        screen.field("Stacks", &phrases, ", ");
    }
    overview::remarks(&mut screen, [&fold.warnings, &fold.notes], MAX_REMARKS);
    screen.finish()
}

fn shares(routines: &[RoutineShare], most: usize) -> Vec<String> {
    let share = |it: &RoutineShare| {
        format!("{} {}", percent(it.share), names::routine(&it.function, None, 44))
    };
    routines.iter().take(most).map(share).collect()
}

fn region(screen: &mut Screen, number: usize, it: &FoldedRegion) {
    let outline = &it.outline;
    let name = if outline.is_named {
        format!("Region \"{}\"", outline.name)
    } else {
        format!("Computation {}", outline.name)
    };
    screen.gap();
    screen.hanging(BOLD, &format!("{number}. "), &name, 3);
    let dropped = match it.outliers {
        0 => String::new(),
        many => format!("; {} dropped ({})", counted(many, "outlier"), seconds(it.outliers_s)),
    };
    let facts = format!(
        "{} of the run: {} of {} on {}, with {}{dropped}",
        percent(outline.time_share),
        counted(outline.instances, "instance"),
        seconds(it.duration_s),
        ranks_in_words(&it.ranks),
        counted(outline.samples, "sample"),
    );
    screen.hanging(PLAIN, "   ", &facts, 3);

    let mut shown =
        Vec::from_iter((0..it.counters.len()).filter(|&at| tells_something(&it.counters[at])));
    // Those that every recording has, and those without a name, matter least.
    let is_minor =
        |name: &str| ["CPU time", "page faults"].contains(&name) || name.starts_with("event ");
    shown.sort_by_key(|&at| is_minor(&it.counters[at].name));
    shown.truncate((screen.columns - PLACE_COLUMNS - LEAST_CODE_COLUMNS) / RATE_COLUMNS);
    let room = screen.columns - PLACE_COLUMNS - RATE_COLUMNS * shown.len();
    let row = |place: String, code: &str, cell: &dyn Fn(usize) -> String| {
        let cells = shown.iter().map(|&at| format!("{:>RATE_COLUMNS$}", cell(at)));
        format!("{place:PLACE_COLUMNS$}{}{}", padded(code, room), String::from_iter(cells))
    };
    screen.line(BOLD, &row("   from   to".into(), "code", &|at| heading(&it.counters[at])));
    let mut phases = Vec::from_iter(&it.phases);
    phases.sort_by(|a, b| (b.end - b.start).total_cmp(&(a.end - a.start)));
    let shorter = phases.split_off(phases.len().min(MAX_PHASES));
    phases.sort_by(|a, b| a.start.total_cmp(&b.start));
    for phase in phases {
        let place = format!("   {:.2} {:.2}", phase.start, phase.end);
        screen.line(
            PLAIN,
            &row(place, &code(phase, room - 1), &|at| rate(&phase.rates[at], &it.counters[at])),
        );
    }
    if !shorter.is_empty() {
        let share = percent(shorter.iter().map(|it| it.end - it.start).sum());
        screen.line(
            PLAIN,
            &format!("   and {}, {share} in all", counted(shorter.len() as u64, "shorter phase")),
        );
    }
}

fn is_time(counter: &FoldedCounter) -> bool {
    counter.unit.as_deref() == Some("ns")
}

/// A thread that always runs, or a counter that never rises, needs no column.
fn tells_something(counter: &FoldedCounter) -> bool {
    if is_time(counter) { counter.per_s < 0.98e9 } else { counter.per_s > 0.0 }
}

fn heading(counter: &FoldedCounter) -> String {
    let name = plain_text(counter.name.strip_prefix("PAPI_").unwrap_or(&counter.name));
    let name = name.strip_prefix("page ").unwrap_or(&name);
    if is_time(counter) {
        cut_end(name, RATE_COLUMNS - 1)
    } else {
        format!("{}/s", cut_end(name, RATE_COLUMNS - 3))
    }
}

fn rate(rate: &Rate, counter: &FoldedCounter) -> String {
    let Some(per_s) = rate.per_s else { return "-".into() };
    let is_rough = rate.error_per_s.is_some_and(|it| it > ROUGH * per_s.max(counter.per_s));
    // Far below the mean, only the rounding of the fit would show.
    let per_s = if per_s < 1e-3 * counter.per_s { 0.0 } else { per_s };
    format!(
        "{}{}",
        if is_rough { "~" } else { "" },
        if is_time(counter) { percent(per_s / 1e9) } else { amount(per_s) }
    )
}

/// The innermost routine with its line, after as many of its callers as fit.
fn code(phase: &Phase, columns: usize) -> String {
    let Some((innermost, callers)) = phase.stack.split_last() else {
        return match phase.samples {
            0 => "no samples (asleep, or in the kernel?)".into(),
            _ => shares(&phase.routines, 3).join(", "),
        };
    };
    let is_caller = phase.routines.first().is_some_and(|it| it.function != *innermost);
    let mostly = if is_caller {
        format!(": {}", shares(&phase.routines, 1).concat())
    } else {
        String::new()
    };
    let mostly = cut_end(&mostly, columns / 2);
    let text =
        names::routine(innermost, phase.source.as_deref(), columns - width(&mostly)) + &mostly;
    let short = |name: &String| names::function(&plain_text(name), 20) + " > ";
    match columns.saturating_sub(width(&text)) {
        ..8 => text,
        room => cut_start(&String::from_iter(callers.iter().map(short)), room) + &text,
    }
}
