//! The two forms of a comparison.

use rankle_analysis::WindowChoice;
use rankle_analysis::diff::{Diff, NamedRun, compare};
use rankle_analysis::figures::{Code, Figures, Metrics, Part};
use rankle_report::{diff_json, diff_terminal, plain_text};
use unicode_width::UnicodeWidthStr;

use crate::runs::{HOSTILE, imbalanced, stalled, with_text};

fn diff(name: &str, before: Figures, after: Figures) -> Diff {
    let [before, after] =
        [before, after].map(|figures| [NamedRun { name: name.into(), figures, failure: None }]);
    compare(&before, &after, WindowChoice::Mpi, Some(0.05)).unwrap()
}

/// Two whole runs that differ in everything, with `text` wherever a program can put it.
fn full_of(text: &str) -> Diff {
    let [before, after] = [1.0, 2.0].map(|scale| {
        let mut figures = Figures { complete: true, ..with_text(4, &format!("{text}{scale}")) };
        figures.window.duration_s = scale;
        let part = |number| Part {
            code: Code { call: format!("{text}{number}"), ..Code::default() },
            ranks: 4,
            metrics: Metrics { norm_s: scale / 2.0, ..Metrics::default() },
            ..Part::default()
        };
        figures.imbalance.regions = (0..20).map(part).collect();
        figures
    });
    diff(text, before, after)
}

#[test]
fn a_comparison_fits_one_screen() {
    let texts = [HOSTILE.to_owned(), "格子 word ".repeat(200), "x".repeat(2000)];
    let mut diffs = Vec::from_iter(texts.iter().map(|text| full_of(text)));
    diffs.push(diff("run", imbalanced(2), stalled(100_000)));
    for diff in &diffs {
        for width in [0, 60, 80, 100, usize::MAX] {
            let text = anstream::adapter::strip_str(&diff_terminal(diff, width)).to_string();
            let widest = text.lines().map(UnicodeWidthStr::width).max().unwrap();
            assert!(widest <= width.clamp(60, 120) && text.lines().count() <= 40, "{text}");
        }
    }
}

#[test]
fn a_programs_text_stays_text_in_a_comparison() {
    let diff = full_of(HOSTILE);
    let mut text = diff_terminal(&diff, 120) + &diff_json(&diff);
    for style in ["\x1b[0m", "\x1b[1m", "\x1b[31m", "\x1b[33m"] {
        text = text.replace(style, "");
    }
    assert!(text.contains(r"\u{1b}[2J"));
    assert!(text.lines().all(|line| plain_text(line) == line), "{text:?}");
}
