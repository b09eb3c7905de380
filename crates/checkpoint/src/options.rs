//! The options of a store, and their `key=value,...` form.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use rankle_topology::quantity::{parse_bytes, parse_span_ns};

use crate::error::{Error, Result};

pub const CHUNK_BYTES: std::ops::RangeInclusive<usize> = 32..=64 << 10;
/// No chain is longer, whatever the options.
pub const MOST_LINKS: u32 = 10_000;

/// How a version is told from the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Method {
    /// For each region, the first of `Delta`, `Tree` and `Full` that fits the memory budget.
    Auto,
    /// Changed words, found with a shadow copy.
    Delta,
    /// Merkle-tree de-duplication, which needs no copy.
    Tree,
    /// A baseline: the tree's table of digests, without the tree.
    List,
    /// A baseline: changed chunks.
    Basic,
    /// A baseline: everything, every time.
    Full,
}

/// What protects the local tier from the loss of a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Redundancy {
    /// Nothing.
    None,
    /// A copy on another node.
    Partner,
    /// Parity spread over a set of nodes.
    ReedSolomon,
}

/// The settings of a store. Each field's comment starts with its key in the text form.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Options {
    /// `method`: `auto`, `delta`, `tree`, `list`, `basic` or `full`.
    pub method: Method,
    /// `chunk`: the tree's leaf, a power of two from 32 bytes to 64 KiB.
    pub chunk_bytes: usize,
    /// `compression`: `zstd` or `none`.
    pub compresses: bool,
    /// `memory`: the budget of each process for shadows, tables and data on its way to disk.
    pub memory_bytes: Option<u64>,
    /// `threads`: for each process.
    pub threads: Option<usize>,
    /// `keep`: how many versions to keep, if not all.
    pub keep: Option<usize>,
    /// `chain`: the most versions that one restore reads.
    pub chain_links: u32,
    /// `local`: a fast folder on each node. `%r` stands for the rank.
    pub local: Option<PathBuf>,
    /// `drain`: whether local files are copied to the store's own folder.
    pub drains: bool,
    /// `redundancy`: `none`, `partner` or `reed-solomon`.
    pub redundancy: Redundancy,
    /// `set`: the nodes in a Reed-Solomon set.
    pub set_nodes: usize,
    /// `losses`: how many nodes of a set may be lost.
    pub losses: usize,
    /// `mtbf`: the job's mean time between failures.
    pub mtbf: Duration,
    /// `signal`: the one by which the scheduler warns that time is nearly up.
    pub signal: Option<i32>,
    /// `rewind`: a number may be saved again, which withdraws the versions from it on.
    pub rewinds: bool,
    /// `readonly`: only restore, even while another process writes.
    pub is_read_only: bool,
    /// `quiet`: do not print notices.
    pub is_quiet: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::Auto,
            chunk_bytes: 256,
            compresses: true,
            memory_bytes: None,
            threads: None,
            keep: None,
            chain_links: 1000,
            local: None,
            drains: true,
            redundancy: Redundancy::None,
            set_nodes: 8,
            losses: 1,
            mtbf: Duration::from_secs(24 * 3600),
            signal: None,
            rewinds: false,
            is_read_only: false,
            is_quiet: false,
        }
    }
}

const KEYS: &str = "method, chunk, compression, memory, threads, keep, chain, local, drain, \
                    redundancy, set, losses, mtbf, signal, rewind, readonly and quiet";
const METHODS: [(&str, Method); 6] = [
    ("auto", Method::Auto),
    ("delta", Method::Delta),
    ("tree", Method::Tree),
    ("list", Method::List),
    ("basic", Method::Basic),
    ("full", Method::Full),
];
const REDUNDANCIES: [(&str, Redundancy); 3] = [
    ("none", Redundancy::None),
    ("partner", Redundancy::Partner),
    ("reed-solomon", Redundancy::ReedSolomon),
];
const SIGNALS: [(&str, i32); 7] = [
    ("USR1", libc::SIGUSR1),
    ("USR2", libc::SIGUSR2),
    ("TERM", libc::SIGTERM),
    ("INT", libc::SIGINT),
    ("HUP", libc::SIGHUP),
    ("URG", libc::SIGURG),
    ("XCPU", libc::SIGXCPU),
];

impl Options {
    /// Sets one option from its text.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        self.parse_one(&key.to_ascii_lowercase(), value).map_err(|help| {
            Error::usage(format!("the option {key}={value} is not understood")).with_help(help)
        })
    }

    fn parse_one(&mut self, key: &str, value: &str) -> Result<(), String> {
        match key {
            "method" => self.method = one_of(value, &METHODS)?,
            "chunk" => self.chunk_bytes = parse_bytes(value)? as usize,
            "compression" => self.compresses = one_of(value, &[("zstd", true), ("none", false)])?,
            "memory" => self.memory_bytes = Some(parse_bytes(value)?),
            "threads" => self.threads = Some(whole(value)?),
            "keep" => self.keep = Some(whole(value)?),
            "chain" => self.chain_links = whole(value)?,
            "local" if value.is_empty() => return Err("name a folder".into()),
            "local" => self.local = Some(value.into()),
            "drain" => self.drains = yes_or_no(value)?,
            "redundancy" => self.redundancy = one_of(value, &REDUNDANCIES)?,
            "set" => self.set_nodes = whole(value)?,
            "losses" => self.losses = whole(value)?,
            "mtbf" => self.mtbf = Duration::from_nanos(parse_span_ns(value)?),
            "signal" => {
                let name = value.to_ascii_uppercase();
                self.signal = Some(one_of(name.trim_start_matches("SIG"), &SIGNALS)?);
            }
            "rewind" => self.rewinds = yes_or_no(value)?,
            "readonly" => self.is_read_only = yes_or_no(value)?,
            "quiet" => self.is_quiet = yes_or_no(value)?,
            _ => return Err(format!("the keys are {KEYS}")),
        }
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<()> {
        let (chunk, has_local) = (self.chunk_bytes, self.local.is_some());
        let is_known = |signal| SIGNALS.iter().any(|known| known.1 == signal);
        let rules = [
            (
                chunk.is_power_of_two() && CHUNK_BYTES.contains(&chunk),
                "chunk must be a power of two from 32 to 65536",
            ),
            (self.threads.is_none_or(|it| (1..=1024).contains(&it)), "threads must be 1 to 1024"),
            (self.keep != Some(0), "keep must be at least 1; leave it out to keep all"),
            ((1..=MOST_LINKS).contains(&self.chain_links), "chain must be 1 to 10000"),
            ((2..=256).contains(&self.set_nodes), "set must be 2 to 256"),
            ((1..self.set_nodes).contains(&self.losses), "losses must be 1 or more, and below set"),
            (has_local || self.drains, "drain=no needs local=FOLDER"),
            (has_local || self.redundancy == Redundancy::None, "redundancy needs local=FOLDER"),
            (!self.mtbf.is_zero(), "mtbf must be above 0"),
            (self.signal.is_none_or(is_known), "signal must be one that schedulers warn with"),
        ];
        match rules.iter().find(|(holds, _)| !holds) {
            Some((_, rule)) => Err(Error::usage(format!("the option {rule}"))),
            None => Ok(()),
        }
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut options = Self::default();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (key, value) = item.split_once('=').ok_or_else(|| {
                Error::usage(format!("the option {item:?} has no value"))
                    .with_help("write options as key=value,key=value")
            })?;
            options.set(key.trim(), value.trim())?;
        }
        options.check().map(|()| options)
    }
}

fn one_of<T: Copy>(value: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(value));
    found.map(|choice| choice.1).ok_or_else(|| {
        format!("choose from {}", choices.iter().map(|it| it.0).collect::<Vec<_>>().join(", "))
    })
}

fn yes_or_no(value: &str) -> Result<bool, String> {
    let pairs = [("yes", "no"), ("true", "false"), ("on", "off"), ("1", "0")];
    one_of(value, &pairs.map(|(yes, no)| [(yes, true), (no, false)]).concat())
}

fn whole<T: FromStr>(value: &str) -> Result<T, String> {
    value.parse().map_err(|_| "give a whole number".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_options_as_people_type_them() {
        let text = " Method = TREE, chunk=1KiB ,memory=1.5 GB,mtbf=6h,signal=sigusr1,,\n";
        let options: Options = text.parse().unwrap();
        assert_eq!((options.method, options.chunk_bytes), (Method::Tree, 1024));
        assert_eq!(options.memory_bytes, Some(1_500_000_000));
        assert_eq!((options.mtbf.as_secs(), options.signal), (21_600, Some(libc::SIGUSR1)));
        assert_eq!("".parse::<Options>().unwrap(), Options::default());
    }

    #[test]
    fn names_what_is_wrong() {
        for (text, remedy) in [
            ("metod=tree", "the keys are method"),
            ("method=fast", "choose from auto"),
            ("keep", "key=value"),
            ("keep=-1", "whole number"),
            ("keep=0", "at least 1"),
            ("chunk=48", "power of two"),
            ("memory=lots", "32KiB"),
            ("mtbf=1e300d", "6h"),
            ("redundancy=partner", "needs local"),
        ] {
            let error = text.parse::<Options>().unwrap_err().to_string();
            assert!(error.contains(remedy), "{text}: {error}");
        }
    }
}
