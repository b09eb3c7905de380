//! The report as one HTML file.
//!
//! The program's text enters the file only as JSON, and the page only as text nodes. Should that
//! ever fail, the Content-Security-Policy admits just this script and this style sheet.

use base64::prelude::{BASE64_STANDARD, Engine};
use rankle_analysis::figures::Figures;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::json::escape;
use crate::text::plain_text;
use crate::{last_calls, names, script, trust};

const STYLE: &str = include_str!("../page/style.css");
const MAX_RANK_RANGES: usize = 12;

/// A page with charts that needs no other file and no network.
pub fn html(figures: &Figures) -> String {
    let script = script::script();
    // An HTML parser turns CR LF into LF before it hashes, and a checkout may have either.
    let style = STYLE.replace('\r', "");
    let (script_hash, style_hash) = (hash(&script), hash(&style));
    let data = escape(&data(figures).to_string(), |character| character == '<');
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src '{script_hash}'; style-src '{style_hash}'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Rankle report</title>
<style>{style}</style>
</head>
<body>
<noscript>This page needs JavaScript. <code>rankle report</code> prints the same verdict as text.</noscript>
<script type="application/json" id="data">{data}</script>
<script type="module">{script}</script>
</body>
</html>
"#
    )
}

fn hash(source: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(source)))
}

/// The `Report` of `page/types.js`.
fn data(figures: &Figures) -> Value {
    let groups = last_calls::groups(&figures.last_calls);
    let stops = groups.iter().map(|group| {
        json!({
            "ranks": names::ranks(&group.ranks, MAX_RANK_RANGES),
            "state": group.state,
            "place": group.place,
            "elapsed": group.elapsed,
        })
    });
    let checks = trust::checks(figures).into_iter().map(
        |check| json!({ "topic": check.topic, "text": check.text, "is_doubt": check.is_doubt }),
    );
    let mut data = json!({
        "figures": figures,
    "charts": figures.charts,
        "stops": Value::from_iter(stops),
        "checks": Value::from_iter(checks),
    });
    // `stops` says the same in a few lines, where this has one entry for each rank.
    data["figures"]["last_calls"].take();
    for_display(data)
}

/// Makes strings plain, and drops digits that no chart shows: they are half of a large page.
fn for_display(value: Value) -> Value {
    match value {
        Value::String(text) => plain_text(&text).into(),
        Value::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => {
                format!("{float:.6e}").parse().unwrap_or(float).into()
            }
            _ => number.into(),
        },
        Value::Array(items) => items.into_iter().map(for_display).collect(),
        Value::Object(fields) => (fields.into_iter())
            .map(|(key, value)| (plain_text(&key), for_display(value)))
            .collect(),
        other => other,
    }
}
