//! What a job across sites consists of.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rankle_mpi::traffic::TrafficClass;

/// A job, with its local paths checked.
pub struct JobFile {
    /// That of the file, without its ending.
    pub name: String,
    /// Whether it is recorded.
    pub record: bool,
    /// Whether its collectives are boosted.
    pub boost: bool,
    pub(super) sites: Vec<Site>,
    pub(super) launcher: Vec<String>,
    pub(super) ssh: Vec<String>,
    /// The text of the user's own topology file.
    pub(super) topology: Option<Vec<u8>>,
    pub(super) traffic_class: Option<TrafficClass>,
    pub(super) silence_s: u32,
}

pub struct Site {
    pub name: String,
    pub hosts: Vec<Host>,
    pub program: Program,
    pub args: Vec<String>,
    /// Absolute, or under the home folder.
    pub folder: String,
    pub env: BTreeMap<String, String>,
    pub setup: Option<String>,
    pub stage_in: Vec<PathBuf>,
    pub stage_out: Vec<String>,
}

pub struct Host {
    pub name: String,
    pub slots: u32,
}

pub enum Program {
    Staged(PathBuf),
    Installed(String),
}

impl JobFile {
    /// Whether its ranks need the agent.
    pub(super) fn needs_agent(&self) -> bool {
        self.record || self.boost || self.traffic_class.is_some()
    }
}

impl Site {
    pub fn staged_program(&self) -> Option<PathBuf> {
        if let Program::Staged(path) = &self.program { Some(path.clone()) } else { None }
    }

    pub fn ranks(&self) -> u32 {
        self.hosts.iter().map(|it| it.slots).sum()
    }
}
