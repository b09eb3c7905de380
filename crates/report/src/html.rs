//! The report as one HTML file.
//!
//! The program's text enters the file only as JSON, and the page only as text nodes. Should that
//! ever fail, the Content-Security-Policy admits just this script and this style sheet.

use base64::prelude::{BASE64_STANDARD, Engine};
use rankle_analysis::figures::{Figures, Fold, Prediction};
use rankle_analysis::scale::Scaling;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::json::escape;
use crate::pack::{Digits, Packer};
use crate::{last_calls, names, script, trust};

const STYLE: &str = include_str!("../page/style.css");
const MAX_RANK_RANGES: usize = 12;
const MAX_THREAD_ROWS: usize = 256;

/// A page with charts that needs no other file and no network.
pub fn html(figures: &Figures) -> String {
    page(data(figures), charts(figures))
}

/// The page of a run, led by a prediction for it.
pub fn prediction_html(figures: &Figures, prediction: &Prediction) -> String {
    let (mut data, mut charts) = (data(figures), charts(figures));
    data["prediction"] = json!(prediction);
    charts["outlooks"] = json!(prediction.outlook.as_slice());
    page(data, charts)
}

/// The page of `rankle fold`.
pub fn fold_html(fold: &Fold) -> String {
    page(json!({ "folding": with_charts(fold) }), Value::Null)
}

fn with_charts(fold: &Fold) -> Value {
    let mut all = json!(fold);
    all["charts"] = json!(fold.charts);
    all
}

fn charts(figures: &Figures) -> Value {
    let mut charts = json!(figures.charts);
    charts["fold"] = figures.charts.fold.as_ref().map_or(Value::Null, with_charts);
    charts
}

/// The page of `rankle scale`.
pub fn scaling_html(scaling: &Scaling) -> String {
    page(json!({ "scaling": scaling, "curve": scaling.curve }), Value::Null)
}

pub(crate) fn page(data: Value, charts: Value) -> String {
    let script = script::script();
    // An HTML parser turns CR LF into LF before it hashes, and a checkout may have either.
    let style = STYLE.replace('\r', "");
    let (script_hash, style_hash) = (hash(&script), hash(&style));
    let mut packer = Packer::default();
    let mut data = packer.pack(data, Digits::Seven);
    data["charts"] = packer.pack(charts, Digits::Four);
    let data = escape(&data.to_string(), |character| character == '<');
    let lists = BASE64_STANDARD.encode(packer.finish());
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
<script type="text/plain" id="lists">{lists}</script>
<script type="module">{script}</script>
</body>
</html>
"#
    )
}

fn hash(source: &str) -> String {
    format!("sha256-{}", BASE64_STANDARD.encode(Sha256::digest(source)))
}

/// The `Report` of `page/types.js`, but for its charts.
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
    "title": names::unnamed_program(&figures.run),
        "stops": Value::from_iter(stops),
        "checks": Value::from_iter(checks),
    });
    // `stops` says the same in a few lines, where this has one entry for each rank.
    data["figures"]["last_calls"].take();
    data["figures"]["mpi"]["time_s"].take();
    for (index, finding) in figures.findings.iter().enumerate() {
        let mut ranks = finding.ranks.clone();
        ranks.sort_unstable();
        let text = (!ranks.is_empty()).then(|| names::ranks(&ranks, MAX_RANK_RANGES));
        data["figures"]["findings"][index]["ranks_in_words"] = text.into();
    }
    if let Some(openmp) = &figures.openmp {
        let ranks_per_row = openmp.thread_s.len().div_ceil(MAX_THREAD_ROWS).max(1);
        let rows = openmp.thread_s.chunks(ranks_per_row).map(most_by_thread);
        data["figures"]["openmp"]["thread_s"] = rows.collect();
        data["figures"]["openmp"]["ranks_per_row"] = ranks_per_row.into();
    }
    data
}

fn most_by_thread(ranks_s: &[Vec<f64>]) -> Vec<f64> {
    let threads = ranks_s.iter().map(Vec::len).max().unwrap_or(0);
    let most_s =
        |thread| ranks_s.iter().filter_map(|it| it.get(thread).copied()).fold(0.0, f64::max);
    (0..threads).map(most_s).collect()
}
