//! A run folder: the names of its files, and how the ranks of a job agree that it is theirs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::format::VERSION;
use crate::format::frame::{BlockName, Frame, Framer};

/// The variable that tells the agent where to record.
pub const RUN_VARIABLE: &str = "RANKLE_RUN";

const MANIFEST: &str = "run.json";
const CAUSE: &str = "nothing-recorded.txt";
const FAILURE: &str = "exit-status.txt";
const WARNING_TOKEN: &str = "no-warning-yet";
const OVER_BUDGET: &str = "over-budget";
const PAGE: &str = "report.html";
const TOPOLOGY: &str = "topology.toml";
const PROGRAMS: &str = "staged-programs";
const BOOSTED: &str = "boosted";
const EVENTS_ENDING: &str = ".events";
const LIVE_ENDING: &str = ".live";
const RECENT_ENDING: &str = ".recent";
const DRAFT_ENDING: &str = ".draft";
/// What the drafts of pages and exports are drafts of.
const OUTPUT: &str = ".rankle-output";

/// What is worked out after the run, and kept with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SideFile {
    /// The functions and lines of the call sites.
    Symbols,
    /// The corrections of the hosts' clocks.
    Clocks,
    /// The functions and lines of the sampled code, and its source text.
    Samples,
}

impl SideFile {
    const ALL: [Self; 3] = [Self::Symbols, Self::Clocks, Self::Samples];

    fn name(self) -> &'static str {
        match self {
            Self::Symbols => "symbols.frames",
            Self::Clocks => "clocks.frames",
            Self::Samples => "samples.frames",
        }
    }
}

fn number_in(name: &str, start: &str, end: &str) -> Option<u32> {
    name.strip_prefix(start)?.strip_suffix(end)?.parse().ok()
}

/// Marks a folder as a run, and says whose it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manifest {
    /// The format's version.
    pub version: u32,
    /// The same for all ranks of one job, and different for the next job.
    pub job: String,
}

/// A run folder, which need not exist yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFolder(PathBuf);

impl RunFolder {
    /// The run folder at `path`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The folders of the jobs after the first.
    pub fn later_jobs(&self) -> Vec<Self> {
        (2..).map(|number| self.job(number)).take_while(|job| job.0.is_dir()).collect()
    }
}

#[doc(hidden)]
impl RunFolder {
    /// The run folder that `path` names, or that holds the file of Rankle's that it names.
    pub fn around(path: PathBuf) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match path.parent().filter(|_| path.is_file() && Self::is_own_name(&name)) {
            Some(parent) if parent.as_os_str().is_empty() => Self::new("."),
            Some(parent) => Self::new(parent),
            None => Self(path),
        }
    }

    /// The folder of the `number`th MPI job under one command, from 1. The first has this one.
    pub fn job(&self, number: u32) -> Self {
        if number == 1 { self.clone() } else { Self(self.0.join(format!("job-{number}"))) }
    }

    /// The folder of the command's first job, which has what holds for all of them.
    pub(crate) fn first_job(&self) -> Self {
        let name = self.0.file_name().unwrap_or_default().to_string_lossy();
        let around = number_in(&name, "job-", "").map(|_| Self(self.0.with_file_name("")));
        around.filter(|it| it.manifest().is_some()).unwrap_or_else(|| self.clone())
    }

    /// A rank's finished blocks.
    pub fn events_path(&self, rank: u32) -> PathBuf {
        self.0.join(format!("rank-{rank}{EVENTS_ENDING}"))
    }

    /// A rank's unfinished blocks.
    pub fn live_path(&self, rank: u32) -> PathBuf {
        self.0.join(format!("rank-{rank}{LIVE_ENDING}"))
    }

    /// What a rank that scales its recording has not finished yet.
    pub fn recent_path(&self, rank: u32) -> PathBuf {
        self.0.join(format!("rank-{rank}{RECENT_ENDING}"))
    }

    /// The finished blocks of many ranks.
    pub(crate) fn bundle_path(&self, number: u32) -> PathBuf {
        self.0.join(format!("ranks-{number}{EVENTS_ENDING}"))
    }

    /// The names in it, in order.
    pub(crate) fn file_names(&self) -> io::Result<Vec<String>> {
        let entries = fs::read_dir(&self.0)?.collect::<io::Result<Vec<_>>>()?;
        let names = entries.iter().filter_map(|entry| entry.file_name().into_string().ok());
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        Ok(names)
    }

    /// Copies what holds for any version of its calls.
    pub(crate) fn copy_notes_to(&self, copy: &Self) -> io::Result<()> {
        let own = [SideFile::Symbols.name(), SideFile::Samples.name(), FAILURE];
        let first = self.first_job();
        let notes =
            own.map(|name| (self, name)).into_iter().chain([(&first, TOPOLOGY), (&first, BOOSTED)]);
        let mut present = notes.filter(|(folder, name)| folder.0.join(name).exists());
        present.try_for_each(|(folder, name)| {
            fs::copy(folder.0.join(name), copy.0.join(name)).map(drop)
        })
    }

    /// The report page.
    pub fn page_path(&self) -> PathBuf {
        self.0.join(PAGE)
    }

    /// The copy of the topology file, if the run was recorded with one.
    pub fn topology_path(&self) -> PathBuf {
        self.0.join(TOPOLOGY)
    }

    /// Links to programs that ran under another path, as those do that were staged to other hosts.
    pub fn programs_path(&self) -> PathBuf {
        self.0.join(PROGRAMS)
    }

    /// An empty file, which is there if the run's collectives were boosted.
    pub fn boosted_path(&self) -> PathBuf {
        self.0.join(BOOSTED)
    }

    /// Whether the page is absent, or older than what some rank has written.
    pub fn page_is_stale(&self) -> bool {
        let Ok(written) = fs::metadata(self.page_path()).and_then(|page| page.modified()) else {
            return true;
        };
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut ranks =
            entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("rank"));
        ranks.any(|file| file.metadata().and_then(|it| it.modified()).is_ok_and(|it| it > written))
    }

    /// The manifest, if there is a readable one.
    pub fn manifest(&self) -> Option<Manifest> {
        serde_json::from_slice(&fs::read(self.0.join(MANIFEST)).ok()?).ok()
    }

    /// Takes the folder for `job` unless another has it, and says whether it is now that job's.
    pub fn claim(&self, job: &str) -> io::Result<bool> {
        let path = self.0.join(MANIFEST);
        match File::create_new(&path) {
            Ok(mut file) => {
                let manifest = Manifest { version: VERSION, job: job.to_owned() };
                file.write_all(&serde_json::to_vec(&manifest)?)?;
                Ok(true)
            }
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                // The rank that made the file may not have filled it yet.
                for _ in 0..200 {
                    if let Some(manifest) = self.manifest() {
                        return Ok(manifest.job == job);
                    }
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(io::Error::other(format!("{} is unreadable", path.display())))
            }
            Err(error) => Err(error),
        }
    }

    /// Lays out the token that the first rank in trouble takes, so that a job warns once.
    /// It also names the launch that the folder was made ready for.
    pub fn lay_warning_token(&self, launch: &str) -> io::Result<()> {
        replace_file(&self.0.join(WARNING_TOKEN), launch.as_bytes())
    }

    /// Whether the token lies there, and names this launch.
    pub fn is_ready_for(&self, launch: &str) -> bool {
        fs::read(self.0.join(WARNING_TOKEN)).is_ok_and(|name| name == launch.as_bytes())
    }

    /// Whether the token lies there: a job has been started, and has met no trouble so far.
    pub fn has_warning_token(&self) -> bool {
        self.0.join(WARNING_TOKEN).exists()
    }

    /// Whether opening it may store something, or bundle its files.
    pub fn is_unfinished(&self) -> bool {
        self.has_warning_token() || !self.0.join(SideFile::Symbols.name()).exists()
    }

    /// Whether any rank has left a file.
    pub fn has_recordings(&self) -> bool {
        let mut entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        entries.any(|entry| Self::holds_events(&entry.file_name().to_string_lossy()))
    }

    /// Whether this process got the token, which works on a full disk. `None` if the folder is
    /// out of reach, so that nobody can tell.
    pub fn take_warning_token(&self) -> Option<bool> {
        match fs::remove_file(self.0.join(WARNING_TOKEN)) {
            Ok(()) => Some(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.0.is_dir() => Some(false),
            Err(_) => None,
        }
    }

    /// Whether this process is the first to note that the run has outgrown its size budget.
    pub fn note_over_budget(&self) -> bool {
        File::create_new(self.0.join(OVER_BUDGET)).is_ok()
    }

    /// Why nothing was recorded, if someone has noted it.
    pub fn cause_of_nothing(&self) -> Option<Cause> {
        let text = fs::read_to_string(self.0.join(CAUSE)).ok()?;
        let (cause, help) = text.trim_end().split_once('\n')?;
        Some(Cause { cause: cause.to_owned(), help: help.to_owned() })
    }

    /// Notes why nothing is recorded, unless that is known already.
    pub fn note_cause_of_nothing(&self, why: &Cause) -> io::Result<()> {
        let text = format!("{}\n{}\n", why.cause.replace('\n', " "), why.help);
        File::create_new(self.0.join(CAUSE))?.write_all(text.as_bytes())
    }

    /// The exit status of the recorded command, if it is known to have failed.
    pub fn failure(&self) -> Option<i32> {
        let text = fs::read_to_string(self.0.join(FAILURE)).ok()?;
        text.trim_start_matches('\u{feff}').trim().parse().ok().filter(|&status| status != 0)
    }

    /// Notes that the recorded command ended with an exit status other than 0.
    pub fn note_failure(&self, status: i32) -> io::Result<()> {
        replace_file(&self.0.join(FAILURE), format!("{status}\n").as_bytes())
    }

    /// The rank in the name of an events file.
    pub(crate) fn events_rank(name: &str) -> Option<u32> {
        number_in(name, "rank-", EVENTS_ENDING)
    }

    /// The rank in the name of a live file.
    pub(crate) fn live_rank(name: &str) -> Option<u32> {
        number_in(name, "rank-", LIVE_ENDING)
    }

    /// Whether the name is that of one rank's events file, or of a bundle.
    pub(crate) fn holds_events(name: &str) -> bool {
        Self::events_rank(name).or(number_in(name, "ranks-", EVENTS_ENDING)).is_some()
    }

    /// Whether any ranks' files have been bundled.
    pub fn is_bundled(&self) -> bool {
        self.bundle_path(0).exists()
    }

    /// Whether `name` is one that Rankle gives to something in a run folder.
    pub fn is_own_name(name: &str) -> bool {
        let drafted = name.strip_suffix(DRAFT_ENDING).and_then(|it| it.rsplit_once('.'));
        let name = drafted.map_or(name, |(name, _)| name);
        let numbered = [("rank-", LIVE_ENDING), ("rank-", RECENT_ENDING), ("job-", "")];
        let side_files = SideFile::ALL.map(SideFile::name);
        numbered.iter().any(|(start, end)| number_in(name, start, end).is_some())
            || Self::holds_events(name)
            || side_files.contains(&name)
            || [
                MANIFEST,
                CAUSE,
                FAILURE,
                WARNING_TOKEN,
                OVER_BUDGET,
                PAGE,
                OUTPUT,
                TOPOLOGY,
                BOOSTED,
                PROGRAMS,
            ]
            .contains(&name)
    }

    /// Something worked out after the run. `Ok(None)` if it was never stored.
    pub fn read_side_file<T: DeserializeOwned>(&self, file: SideFile) -> io::Result<Option<T>> {
        let bytes = match fs::read(self.0.join(file.name())) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let payload = Frame::parse(&bytes).and_then(|frame| frame.payload());
        let payload = payload.ok_or_else(|| io::Error::other("it fails its checksum"))?;
        Ok(Some(serde_json::from_slice(&payload)?))
    }

    /// Stores something worked out after the run, under a checksum.
    pub fn write_side_file(&self, file: SideFile, value: &impl Serialize) -> io::Result<()> {
        let mut framer = Framer::new()?;
        let frame = framer.frame(BlockName::default(), &serde_json::to_vec(value)?)?;
        replace_file(&self.0.join(file.name()), frame)
    }
}

/// Why nothing was recorded, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]
pub struct Cause {
    /// What happened.
    pub cause: String,
    /// The remedy.
    pub help: String,
}

/// A name of this process's own, under which a file is written before it gets its place.
pub fn draft_of(path: &Path) -> PathBuf {
    // Hosts that share the folder can have equal process ids; the time tells them apart.
    let now_ns = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let mut draft = path.as_os_str().to_owned();
    draft.push(format!(".{}-{now_ns}{DRAFT_ENDING}", std::process::id()));
    draft.into()
}

/// Writes a file whole or not at all.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let draft = draft_of(path);
    let result = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, path));
    if result.is_err() {
        let _ = fs::remove_file(&draft);
    }
    result
}
