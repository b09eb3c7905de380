//! One line in each of Rankle's exports, which says what the format has no place for. Without it a
//! size that was never known would come back as 0, and a run that crashed as one that computed.

use std::cmp::Reverse;

use rankle_trace::{Lacks, Trace};
use serde::{Deserialize, Serialize};

use crate::import::Import;

const START: &str = "Written by Rankle. ";
const MAX_WARNINGS: usize = 32;
const MAX_CORE_WAITS: usize = 256;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Remark {
    /// With those that are missing.
    pub ranks: usize,
    lacks: Lacks,
    duration_ns: Option<i64>,
    /// When the first rank stops that does not finish.
    pub stop_ns: Option<i64>,
    is_damaged: bool,
    /// The ranks that waited longest for a core.
    pub core_waits_ns: Vec<(u32, u64)>,
    warnings: Vec<String>,
}

/// `losses` are sentences on what the export leaves out.
pub(crate) fn of(trace: &Trace, losses: &[String]) -> String {
    let waits = trace.recorded().filter_map(|(rank, it)| Some((rank.0, it.core_wait_ns?)));
    let mut core_waits_ns = Vec::from_iter(waits);
    core_waits_ns.sort_by_key(|it| Reverse(it.1));
    core_waits_ns.truncate(MAX_CORE_WAITS);
    let losses = losses.iter().map(|loss| format!("In the export: {loss}"));
    let remark = Remark {
        ranks: trace.processes().len(),
        lacks: trace.lacks(),
        duration_ns: trace.origin().map(|it| it.duration_ns as i64),
        stop_ns: trace.first_stop_ns().map(|ns| ns as i64),
        is_damaged: trace.is_damaged(),
        core_waits_ns,
        warnings: losses.chain(trace.warnings().iter().cloned()).take(MAX_WARNINGS).collect(),
    };
    format!("{START}{}", serde_json::to_string(&remark).expect("it has no maps"))
}

impl Import {
    /// False if it is another text.
    pub fn take_remark(&mut self, text: &[u8]) -> bool {
        let Some(rest) = text.trim_ascii().strip_prefix(START.as_bytes()) else { return false };
        let Ok(mut remark) = serde_json::from_slice::<Remark>(rest) else {
            self.is_damaged = true;
            self.warnings.push("Rankle's remark at the start of the export is damaged.".into());
            return true;
        };
        self.origin.lacks = remark.lacks;
        remark.duration_ns.into_iter().flat_map(|ns| [0, ns]).for_each(|ns| self.touch(ns));
        self.is_damaged |= remark.is_damaged;
        self.is_truncated |= remark.stop_ns.is_some();
        self.warnings.append(&mut remark.warnings);
        self.warnings.extend(remark.stop_ns.map(|_| "The exported run did not finish.".into()));
        self.remark = remark;
        true
    }
}
