//! The figures as JSON.

use rankle_analysis::diff::Diff;
use rankle_analysis::figures::{Figures, Fold, Prediction};
use rankle_analysis::scale::Scaling;

use crate::text::is_hidden;

/// One JSON object, indented. Strings keep their exact value, yet are safe to print.
pub fn json(figures: &Figures) -> String {
    printable(serde_json::to_string_pretty(figures))
}

/// A comparison, in the manner of [`json`].
pub fn diff_json(diff: &Diff) -> String {
    printable(serde_json::to_string_pretty(diff))
}

/// Folded regions, in the manner of [`json`].
pub fn fold_json(fold: &Fold) -> String {
    printable(serde_json::to_string_pretty(fold))
}

/// A prediction, in the manner of [`json`].
pub fn prediction_json(prediction: &Prediction) -> String {
    printable(serde_json::to_string_pretty(prediction))
}

/// The fits of several runs, in the manner of [`json`].
pub fn scaling_json(scaling: &Scaling) -> String {
    printable(serde_json::to_string_pretty(scaling))
}

fn printable(json: serde_json::Result<String>) -> String {
    let json = json.expect("figures have only string keys");
    // serde_json escapes the ASCII controls but for DEL, and nothing beyond.
    escape(&json, |character| character != '\n' && is_hidden(character)) + "\n"
}

/// Writes the `unwanted` characters as `\uXXXX`. They must occur only inside strings.
pub(crate) fn escape(json: &str, unwanted: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if unwanted(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                escaped += &format!("\\u{unit:04x}");
            }
        } else {
            escaped.push(character);
        }
    }
    escaped
}
