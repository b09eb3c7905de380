//! The three forms of a report, on made-up figures. `tests/page` opens the page in a browser.

mod diff;
mod runs;

use rankle_analysis::figures::Figures;
use rankle_report::{html, json, plain_text, terminal};
use runs::{HOSTILE, imbalanced, stalled, with_text};
use unicode_width::UnicodeWidthStr;

fn unstyled(figures: &Figures, width: usize) -> String {
    anstream::adapter::strip_str(&terminal(figures, width)).to_string()
}

#[test]
fn verdict_of_two_ranks() {
    insta::assert_snapshot!(unstyled(&imbalanced(2), 80));
}

#[test]
fn verdict_of_a_large_stalled_run() {
    insta::assert_snapshot!(unstyled(&stalled(100_000), 100));
}

#[test]
fn verdict_where_nothing_is_known() {
    insta::assert_snapshot!(unstyled(&Figures::default(), 80));
}

#[test]
fn the_verdict_fits_one_screen() {
    let texts = [HOSTILE.to_owned(), "格子 word ".repeat(200), "x".repeat(2000)];
    let mut runs: Vec<_> = texts.iter().map(|text| with_text(500, text)).collect();
    runs.extend([imbalanced(1), imbalanced(4), stalled(4), stalled(100_000)]);
    for figures in &runs {
        for width in [0, 60, 80, 100, usize::MAX] {
            let text = unstyled(figures, width);
            let widest = text.lines().map(UnicodeWidthStr::width).max().unwrap();
            assert!(widest <= width.clamp(60, 120), "{text}");
            assert!(width < 80 || text.lines().count() <= 40, "{text}");
        }
    }
}

#[test]
fn what_the_screen_leaves_out_is_counted() {
    let text = unstyled(&with_text(500, "text"), 100);
    assert!(text.contains("and 496 other ranks"), "{text}");
    assert!(text.contains("warning: and 17 more"), "{text}");
}

#[test]
fn the_only_escapes_in_the_verdict_are_its_own_styles() {
    let mut text = terminal(&with_text(4, HOSTILE), 120);
    for style in ["\x1b[0m", "\x1b[1m", "\x1b[31m", "\x1b[33m"] {
        text = text.replace(style, "");
    }
    assert!(text.contains(r"\u{1b}[2J"));
    assert!(text.lines().all(|line| plain_text(line) == line), "{text:?}");
}

#[test]
fn json_gives_back_the_figures_and_is_safe_to_print() {
    let figures = with_text(4, HOSTILE);
    let text = json(&figures);
    assert_eq!(serde_json::from_str::<Figures>(&text).unwrap(), figures);
    assert!(text.lines().all(|line| plain_text(line) == line));
    assert!(text.contains(r#""serialisation": null"#));
}

#[test]
fn names_add_no_markup_to_the_page() {
    let brackets = |text| html(&with_text(4, text)).matches('<').count();
    assert_eq!(brackets(HOSTILE), brackets("harmless"));
}

#[test]
fn the_page_of_100_000_ranks_stays_small() {
    let mut figures = stalled(100_000);
    let times_s: Vec<_> = (0..100_000).map(|rank| Some(f64::from(rank).sqrt())).collect();
    figures.load.useful_s = times_s.clone();
    figures.load.mpi_s = times_s.clone();
    figures.mpi.time_s = times_s;
    let size_bytes = html(&figures).len();
    assert!(size_bytes < 3_000_000, "{size_bytes}");
}
