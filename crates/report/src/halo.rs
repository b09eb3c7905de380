//! The page of `rankle bench halo`.

use rankle_workloads::halo::Outcome;
use serde_json::{Value, json};

use crate::html::page;
use crate::terminal::halo::{legend, setting};

/// A plot and a table for each memory and face.
pub fn halo_html(outcome: &Outcome) -> String {
    let data = json!({ "halo": outcome, "setting": setting(outcome), "legend": legend(outcome) });
    page(data, Value::Null)
}
