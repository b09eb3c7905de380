//! The options, from the program and from `RANKLE_TASKS`.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use rankle_mpi::launcher;
use rankle_topology::quantity::parse_bytes;
use serde::Serialize;

use crate::{Error, Result};

const VARIABLE: &str = "RANKLE_TASKS";
const KEYS: &str = "threads, window, devices, device_memory, report, fit_budget, crash_fit_per_gib, \
                    silent_fit_per_gib, total_tasks, total_bytes, history, inject_faults, inject_gap, seed";
const MOST_THREADS: u64 = 4096;
pub const MOST_WINDOW: usize = 1 << 20;
pub const MOST_DEVICES: usize = 16;

pub struct Settings {
    pub threads: usize,
    pub window: usize,
    pub devices: DeviceChoice,
    pub device_memory_bytes: Option<u64>,
    pub report: Option<PathBuf>,
    pub replication: Option<ReplicationSettings>,
    /// Replication was switched on from outside, so the program will not show its report.
    pub prints: bool,
}

pub enum DeviceChoice {
    Automatic,
    Named(Vec<DeviceName>),
}

/// Without a number, the ranks of a host take the devices in turn.
#[derive(Clone, Copy)]
pub enum DeviceName {
    Cuda(Option<u32>),
    OpenCl(Option<u32>),
    Emulated,
}

/// The work that a process will do.
#[derive(Clone, Copy)]
pub enum Total {
    Tasks(u64),
    /// Of all tasks' data.
    Bytes(u64),
}

/// A FIT is one failure in 10⁹ hours.
#[derive(Clone, Default)]
pub struct ReplicationSettings {
    /// This process's share.
    pub fit_budget: f64,
    pub crash_fit_per_gib: f64,
    pub silent_fit_per_gib: f64,
    pub total: Option<Total>,
    pub history: Option<PathBuf>,
    pub inject_faults: u64,
    pub inject_gap: u64,
    pub seed: u64,
}

type Parsed<T> = std::result::Result<T, String>;

impl Settings {
    pub fn new(options: &str) -> Result<Self> {
        let outside = std::env::var_os(VARIABLE).unwrap_or_default();
        let outside =
            outside.to_str().ok_or_else(|| Error::Usage(format!("{VARIABLE} is not UTF-8")))?;
        Self::parse(options, outside)
    }

    fn parse(own: &str, outside: &str) -> Result<Self> {
        let mut settings = Self {
            threads: launcher::cores_per_rank(launcher::ranks_on_host().unwrap_or(1).max(1)),
            window: 8192,
            devices: DeviceChoice::Automatic,
            device_memory_bytes: None,
            report: None,
            replication: None,
            prints: false,
        };
        let mut replication = ReplicationSettings { inject_gap: 10, ..Default::default() };
        let (mut has_budget, mut dependent_key) = (false, None);
        for (text, origin) in [(own, "the task runtime's options"), (outside, VARIABLE)] {
            for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
                let (key, value) = item.split_once('=').unwrap_or((item, ""));
                let (key, value) = (key.trim(), value.trim());
                let wrong = |cause| Error::Usage(format!("{item:?} in {origin} is wrong: {cause}"));
                if settings.set(key, value).map_err(wrong)? {
                    continue;
                }
                replication.set(key, value).map_err(wrong)?;
                if key == "fit_budget" {
                    (has_budget, settings.prints) = (true, origin == VARIABLE);
                } else {
                    dependent_key = Some(key);
                }
            }
        }
        let rate = replication.crash_fit_per_gib + replication.silent_fit_per_gib;
        match dependent_key {
            Some(key) if !has_budget => Err(Error::Usage(format!(
                "{key} has no effect without fit_budget; give one, or fit_budget=0 to replicate all tasks"
            ))),
            _ if replication.fit_budget > 0.0 && rate == 0.0 => Err(Error::Usage(
                "fit_budget needs the error rates; give crash_fit_per_gib, silent_fit_per_gib or both".into(),
            )),
            _ => Ok(Self { replication: has_budget.then_some(replication), ..settings }),
        }
    }

    /// Whether the key is one of these.
    fn set(&mut self, key: &str, value: &str) -> Parsed<bool> {
        match key {
            "threads" => self.threads = whole(value, 1..=MOST_THREADS)? as usize,
            "window" => self.window = whole(value, 1..=MOST_WINDOW as u64)? as usize,
            "devices" => self.devices = devices(value)?,
            "device_memory" => self.device_memory_bytes = Some(parse_bytes(value)?),
            "report" => self.report = Some(own_file(value)?),
            _ => return Ok(false),
        }
        Ok(true)
    }
}

impl ReplicationSettings {
    fn set(&mut self, key: &str, value: &str) -> Parsed<()> {
        let ranks = launcher::placement().and_then(|it| it.size).unwrap_or(1).max(1);
        match key {
            "fit_budget" => self.fit_budget = rate(value)? / f64::from(ranks),
            "crash_fit_per_gib" => self.crash_fit_per_gib = rate(value)?,
            "silent_fit_per_gib" => self.silent_fit_per_gib = rate(value)?,
            "total_tasks" => self.total = Some(Total::Tasks(whole(value, 1..=u64::MAX)?)),
            "total_bytes" => self.total = Some(Total::Bytes(parse_bytes(value)?)),
            "history" => self.history = Some(own_file(value)?),
            "inject_faults" => self.inject_faults = whole(value, 0..=u64::MAX)?,
            "inject_gap" => self.inject_gap = whole(value, 1..=u64::MAX)?,
            "seed" => self.seed = whole(value, 0..=u64::MAX)?,
            _ => return Err(format!("there is no such option; give one of {KEYS}")),
        }
        Ok(())
    }
}

fn whole(value: &str, range: RangeInclusive<u64>) -> Parsed<u64> {
    value.parse().ok().filter(|it| range.contains(it)).ok_or_else(|| match *range.end() {
        u64::MAX => format!("give a whole number of at least {}", range.start()),
        most => format!("give a whole number from {} to {most}", range.start()),
    })
}

fn rate(value: &str) -> Parsed<f64> {
    let rate = value.parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
    rate.ok_or_else(|| "give a number of failures in 10^9 hours, such as 50 or 2.5e-3".into())
}

fn devices(value: &str) -> Parsed<DeviceChoice> {
    let name = |text: &str| {
        let (kind, number) = match text.split_once(':') {
            Some((kind, number)) => (kind, Some(number.parse().ok()?)),
            None => (text, None),
        };
        match kind {
            "cuda" => Some(DeviceName::Cuda(number)),
            "opencl" => Some(DeviceName::OpenCl(number)),
            "emulated" if number.is_none() => Some(DeviceName::Emulated),
            _ => None,
        }
    };
    let names: Option<Vec<_>> = match value {
        "auto" => return Ok(DeviceChoice::Automatic),
        "none" => Some(Vec::new()),
        _ => value.split('+').map(str::trim).map(name).collect(),
    };
    names.filter(|it| it.len() <= MOST_DEVICES).map(DeviceChoice::Named).ok_or_else(|| {
        format!("give auto, none, or up to {MOST_DEVICES} of cuda[:N], opencl[:N] and emulated, joined by +")
    })
}

/// Each rank of a job has a file of its own. A folder that is missing is found now, and not at the end.
fn own_file(value: &str) -> Parsed<PathBuf> {
    let path = std::path::absolute(value).map_err(|_| "give the path of a file")?;
    if path.is_dir() || !path.parent().is_some_and(Path::is_dir) {
        return Err("give the path of a file in a folder that exists".into());
    }
    let mut path = path.into_os_string();
    if let Some(placement) = launcher::placement().filter(|it| it.size != Some(1)) {
        path.push(format!(".{}", placement.rank));
    }
    Ok(path.into())
}

/// Replaces a file at one stroke. A link is followed, and a pipe or a device written to.
pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let text = serde_json::to_string_pretty(value)? + "\n";
        rankle_output::write(path, text.as_bytes())
    };
    write().map_err(|error| Error::System(format!("{} cannot be written: {error}", path.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_environment_overrules_the_program() {
        let settings = Settings::parse("threads=3, window = 7,", "threads=5,fit_budget=0").unwrap();
        assert_eq!((settings.threads, settings.window), (5, 7));
        assert!(settings.prints && settings.replication.is_some());
    }

    #[test]
    fn a_wrong_option_is_named_with_its_origin_and_remedy() {
        for (own, outside, expected) in [
            ("threads=0", "", "\"threads=0\" in the task runtime's options is wrong: give a whole"),
            (
                "",
                "thread=2",
                "in RANKLE_TASKS is wrong: there is no such option; give one of threads",
            ),
            ("devices=cuda:x", "", "joined by +"),
            ("fit_budget=nan", "", "10^9 hours"),
            ("fit_budget=5", "", "needs the error rates"),
            ("inject_faults=1", "", "no effect without fit_budget"),
            ("report=/no/such/folder/r.json", "", "a folder that exists"),
            ("report", "", "give the path of a file"),
        ] {
            let error = Settings::parse(own, outside).err().unwrap().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }
}
