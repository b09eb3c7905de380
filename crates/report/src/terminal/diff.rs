//! What changed between two runs, on one screen.

use rankle_analysis::diff::{Change, Diff, Effect, EffectKind, Outcome, Presence, Side, Verdict};
use rankle_analysis::units::{bytes, count, counted, or_unknown, percent, seconds, signed_percent};

use super::screen::{ALARM, BOLD, CAUTION, LABEL_COLUMNS, PLAIN, Screen, padded};
use super::{MAX_COLUMNS, MAX_LINES, MIN_COLUMNS};
use crate::names;
use crate::text::{cut_end, cut_start, plain_text, width};

const MAX_SENTENCE_LINES: usize = 4;
const MAX_CALL_COLUMNS: usize = 24;
const TABLE_COLUMNS: usize = 80;
/// The width of the three values and the remark on a line of the tables.
const VALUE_COLUMNS: usize = 38;

/// How many changes and how many warnings to show. The first that fits is used.
const DETAILS: [(usize, usize); 6] = [(8, 6), (6, 4), (4, 4), (3, 2), (2, 1), (1, 1)];

/// The comparison in about 40 lines. `width` and the styles are as in [`super::terminal`].
pub fn diff_terminal(diff: &Diff, width: usize) -> String {
    let mut text = String::new();
    for (changes_limit, warnings_limit) in DETAILS {
        let mut screen = Screen::new(width.clamp(MIN_COLUMNS, MAX_COLUMNS));
        verdict(&mut screen, diff);
        side(&mut screen, "BEFORE", &diff.before);
        side(&mut screen, "AFTER", &diff.after);
        findings(&mut screen, diff);
        totals(&mut screen, diff);
        changes(&mut screen, diff, changes_limit);
        remarks(&mut screen, diff, warnings_limit);
        text = screen.finish();
        if text.lines().count() <= MAX_LINES {
            break;
        }
    }
    text
}

fn verdict(screen: &mut Screen, diff: &Diff) {
    for (number, sentence) in diff.summary.iter().enumerate() {
        match (number, diff.verdict) {
            (0, _) if width(&plain_text(sentence)) > screen.columns => {
                screen.hanging(BOLD, "", sentence, MAX_SENTENCE_LINES);
            }
            (0, Verdict::Slower | Verdict::Unknown) => screen.line(ALARM, sentence),
            (0, _) => screen.line(BOLD, sentence),
            _ => screen.hanging(BOLD, "• ", sentence, 2),
        }
    }
    if let Some(gate) = &diff.gate {
        let (style, lead) = match gate.outcome {
            Outcome::Passed => (BOLD, "Gate passed: "),
            Outcome::Undecided => (CAUTION, "Gate undecided: "),
            Outcome::Failed => (ALARM, "Gate failed: "),
        };
        screen.hanging(style, lead, &gate.reason, MAX_SENTENCE_LINES);
    }
    screen.gap();
}

fn side(screen: &mut Screen, label: &str, side: &Side) {
    let room = screen.columns - LABEL_COLUMNS;
    let first = side.runs.first().map_or(String::new(), |it| cut_start(&plain_text(it), room / 3));
    let runs = match side.runs.len() {
        ..2 => first,
        runs => format!("{first} and {} more", count(runs as u64 - 1)),
    };
    let mut text = format!("{runs}: {}", counted(side.ranks.into(), "rank"));
    if let Some((program, arguments)) = side.command.split_first() {
        text += &format!(", {} {}", names::base_name(program), arguments.join(" "));
    }
    screen.labelled_line(label, text.trim_end());
}

fn findings(screen: &mut Screen, diff: &Diff) {
    let phrases = diff.findings.iter().map(|finding| {
        let what = if finding.presence == Presence::New { "new" } else { "gone" };
        format!("{} ({what})", finding.id)
    });
    if !diff.findings.is_empty() {
        screen.field("Findings", &Vec::from_iter(phrases), ", ");
    }
}

fn row(screen: &mut Screen, style: anstyle::Style, label: &str, cells: [&str; 4]) {
    let label = padded(label, screen.columns.min(TABLE_COLUMNS) - VALUE_COLUMNS);
    let [before, after, change, remark] = cells;
    screen.line(style, &format!("{label}{before:>10}{after:>10}{change:>11}  {remark}"));
}

fn figure(screen: &mut Screen, label: &str, it: &Change, format: Format, signed: Format) {
    let (before, after) = (or_unknown(it.before, format), or_unknown(it.after, format));
    let (change, remark) = match (it.change, it.beyond_noise) {
        (None, _) => ("-".to_owned(), ""),
        (Some(0.0), _) => ("same".to_owned(), ""),
        (Some(change), Some(false)) => (signed(change), "noise"),
        (Some(change), _) => (signed(change), ""),
    };
    row(screen, PLAIN, label, [&before, &after, &change, remark]);
}

type Format = fn(f64) -> String;

fn sign(change: f64) -> char {
    if change < 0.0 { '-' } else { '+' }
}

fn signed_seconds(change_s: f64) -> String {
    format!("{}{}", sign(change_s), seconds(change_s.abs()))
}

/// A mean of counts, which need not be whole.
fn number(mean: f64) -> String {
    match mean.fract() == 0.0 || mean >= 100.0 {
        true => count(mean.round() as u64),
        false => format!("{mean:.2}"),
    }
}

fn totals(screen: &mut Screen, diff: &Diff) {
    let time: [Format; 2] = [seconds, signed_seconds];
    let ratio: [Format; 2] = [percent, |it| signed_percent(it).replace('%', " pt")];
    let whole: [Format; 2] = [number, |it| format!("{}{}", sign(it), number(it.abs()))];
    screen.gap();
    row(screen, BOLD, "", ["before", "after", "change", ""]);
    for (label, change, [format, signed]) in [
        ("Run time", &diff.run_time_s, time),
        ("Iterations", &diff.iterations, whole),
        ("Time per iteration", &diff.iteration_time_s, time),
        ("Parallel efficiency", &diff.efficiency.parallel, ratio),
        ("  load balance", &diff.efficiency.load_balance, ratio),
        ("  communication", &diff.efficiency.communication, ratio),
        ("  OpenMP", &diff.efficiency.openmp, ratio),
        ("Useful time per rank", &diff.useful_s, time),
        ("Imbalance in the loop", &diff.imbalance_s, time),
        ("Waits per rank", &diff.waits.total_s, time),
    ] {
        if change.before.or(change.after).is_some() {
            figure(screen, label, change, format, signed);
        }
    }
}

fn changes(screen: &mut Screen, diff: &Diff, limit: usize) {
    screen.gap();
    if diff.changes.is_empty() {
        if diff.verdict != Verdict::Unknown {
            screen.line(PLAIN, "No call site or region changed beyond noise.");
        }
        return;
    }
    // The largest symptom is shown however many causes there are.
    let mut shown = Vec::from_iter(diff.changes.iter().take(limit));
    let is_symptom = |effect: &&Effect| effect.kind == EffectKind::Waiting;
    if limit > 1 && !shown.iter().any(is_symptom) {
        let symptom = diff.changes.iter().find(is_symptom);
        shown.truncate(limit - usize::from(symptom.is_some()));
        shown.extend(symptom);
    }
    let heading = match diff.changes.len() {
        all if all > limit => format!("Changes ({limit} of {})", count(all as u64)),
        _ => "Changes".to_owned(),
    };
    row(screen, BOLD, &heading, ["before", "after", "change", ""]);
    shown.into_iter().for_each(|it| effect(screen, it));
}

fn effect(screen: &mut Screen, effect: &Effect) {
    let call = cut_end(&plain_text(&effect.code.call), MAX_CALL_COLUMNS);
    let (what, relation) = match effect.kind {
        EffectKind::Computation => ("computation", "before"),
        EffectKind::Region => ("computation", "in region"),
        EffectKind::Mpi => ("MPI time", "in"),
        EffectKind::FileIo => ("file I/O", "in"),
        EffectKind::Waiting => ("waiting", "in"),
    };
    let whose = effect.whose();
    let role = if effect.kind == EffectKind::Waiting { " (symptom)" } else { "" };
    figure(screen, &format!("{what} {whose}{role}"), &effect.time_s, seconds, signed_seconds);

    let mut remarks = String::from(match effect.presence {
        Presence::Both => "",
        Presence::New => ", new",
        Presence::Gone => ", gone",
    });
    let size: Format = |mean| bytes(mean.round() as u64);
    for (change, format, unit) in
        [(&effect.count, number as Format, " calls"), (&effect.bytes, size, "")]
    {
        if change.real() != 0.0 && effect.presence == Presence::Both {
            let [old, new] = [change.before, change.after].map(|it| or_unknown(it, format));
            remarks += &format!(", {old} → {new}{unit}");
        }
    }
    let lead = format!("  {relation} {call} at ");
    let room = screen.columns.saturating_sub(width(&lead) + width(&remarks)).max(20);
    screen.line(PLAIN, &format!("{lead}{}{remarks}", names::place(&effect.code.place, room)));
}

fn remarks(screen: &mut Screen, diff: &Diff, limit: usize) {
    screen.gap();
    for warning in diff.warnings.iter().take(limit) {
        screen.hanging(CAUTION, "warning: ", warning, 3);
    }
    if diff.warnings.len() > limit {
        let rest = count((diff.warnings.len() - limit) as u64);
        screen.hanging(CAUTION, "warning: ", &format!("and {rest} more: see --json"), 1);
    }
    for note in &diff.notes {
        screen.hanging(BOLD, "note: ", note, MAX_SENTENCE_LINES);
    }
}
