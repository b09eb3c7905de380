//! The `context` column: JSON for what the calls need and do not say. Each fact stands once, in
//! the first row that it concerns.

use std::collections::BTreeMap;

use rankle_trace::{Communicator, Ending, Origin, Process, Rank, SiteKind, Trace};
use serde::{Deserialize, Serialize};

use super::columns::site_texts;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Context {
    #[serde(skip_serializing_if = "is_default")]
    pub trace: Option<TraceFacts>,
    #[serde(skip_serializing_if = "is_default")]
    pub processes: BTreeMap<u32, ProcessFacts>,
    #[serde(skip_serializing_if = "is_default")]
    pub communicators: BTreeMap<u32, CommFacts>,
    /// How many rows this row's thread has, by which a cut table shows.
    #[serde(skip_serializing_if = "is_default")]
    pub rows: Option<u64>,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct TraceFacts {
    pub ranks: u32,
    pub origin: Origin,
    pub clock_error_ns: Option<u64>,
    pub warnings: Vec<String>,
    pub damaged: bool,
}

impl TraceFacts {
    pub fn of(trace: &Trace) -> Self {
        Self {
            ranks: trace.processes().len() as u32,
            origin: trace.origin().cloned().unwrap_or_default(),
            clock_error_ns: trace.clock_error_ns(),
            warnings: trace.warnings().to_vec(),
            damaged: trace.is_damaged(),
        }
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ProcessFacts {
    #[serde(flatten)]
    pub process: Process,
    /// The site that an unfinished ending names, whose number means nothing outside its trace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub last_site: Option<(SiteKind, [String; 5])>,
}

impl ProcessFacts {
    pub fn of(trace: &Trace, process: Process) -> Self {
        let last_site = match process.ending {
            Ending::Unfinished(Some(last)) => Some(&trace.sites()[last.site.index()]),
            _ => None,
        };
        Self { process, last_site: last_site.map(|site| (site.kind, site_texts(site))) }
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CommFacts {
    /// Such as "0-3 ? 7", where "?" is a member that is not known.
    members: String,
    #[serde(skip_serializing_if = "is_default")]
    remote: String,
    #[serde(skip_serializing_if = "is_default")]
    grid: Vec<u32>,
}

impl CommFacts {
    pub fn of(comm: &Communicator) -> Self {
        let text = |group: &[Option<Rank>]| {
            let runs = group.chunk_by(|a, b| a.zip(*b).is_some_and(|(a, b)| a.0 + 1 == b.0));
            let texts = runs.map(|run| match run {
                [Some(first), .., Some(last)] => format!("{}-{}", first.0, last.0),
                [Some(only)] => only.0.to_string(),
                _ => "?".into(),
            });
            Vec::from_iter(texts).join(" ")
        };
        Self {
            members: text(&comm.groups[0]),
            remote: text(&comm.groups[1]),
            grid: comm.grid.clone(),
        }
    }

    /// `None` if it is misspelt, or has more members than are `left`.
    pub fn communicator(self, left: &mut usize) -> Option<Communicator> {
        let mut groups = [Vec::new(), Vec::new()];
        for (group, text) in groups.iter_mut().zip([&self.members, &self.remote]) {
            for run in text.split_whitespace() {
                if run == "?" {
                    group.push(None);
                    continue;
                }
                let (first, last) = run.split_once('-').unwrap_or((run, run));
                let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
                *left = left.checked_sub(last.checked_sub(first)? as usize + 1)?;
                group.extend((first..=last).map(|rank| Some(Rank(rank))));
            }
        }
        let cells = self.grid.iter().try_fold(1_u32, |cells, &side| cells.checked_mul(side));
        let grid = if cells == Some(groups[0].len() as u32) { self.grid } else { Vec::new() };
        Some(Communicator { groups, grid })
    }
}
