//! Keeps a spreadsheet from taking exported text for a formula.
//!
//! An apostrophe goes before each sign that would start one: at the beginning, and wherever a
//! spreadsheet that expects other separators would begin a cell. Apostrophes in those places get
//! one too, so that the guard can be undone exactly.

use std::borrow::Cow;

const CELL_ENDS: [char; 4] = [';', '\t', '\n', '\r'];

fn needs_guard(piece: &str) -> bool {
    let signs = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    piece.trim_start_matches([' ', '"', '\'']).starts_with(signs)
}

pub(super) fn guarded(text: &str) -> Cow<'_, str> {
    let pieces = text.split_inclusive(CELL_ENDS);
    if !pieces.clone().any(needs_guard) {
        return text.into();
    }
    pieces.flat_map(|piece| [if needs_guard(piece) { "'" } else { "" }, piece]).collect()
}

pub(super) fn unguarded(text: &str) -> Cow<'_, str> {
    if !text.contains('\'') {
        return text.into();
    }
    let pieces = text.split_inclusive(CELL_ENDS);
    pieces.map(|it| it.strip_prefix('\'').filter(|rest| needs_guard(rest)).unwrap_or(it)).collect()
}
