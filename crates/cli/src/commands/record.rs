use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};
use std::time::Duration;

use anyhow::Result;
use rankle_analysis::{BadWindow, WindowChoice};
use rankle_launch::{FolderError, Job, Outcome, Role, agent, prepare_folder};
use rankle_mpi::settings;
use rankle_trace::folder::RunFolder;

use super::boost::{Boosting, checked_topology};
use crate::messages::{self, problem};
use crate::reading::{self, shown};
use crate::{AGENT, BAD_INPUT};

/// Record an MPI program, unmodified, and print its verdict
///
/// Put it around the launcher, or inside it. The job's output and exit status stay its own: the
/// verdict goes to standard error.
#[derive(clap::Args)]
pub struct Record {
    /// The run folder [default: a new one under the current folder]
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
    /// Replace a run that is already there
    #[arg(long)]
    force: bool,
    /// For a long run: keep some iterations in full and exact sums of the others, so that the trace stops growing
    #[arg(long)]
    scaled: bool,
    /// Go on as with --scaled before the run outgrows this, such as 10GB [default: half of the free space]
    #[arg(long, value_name = "SIZE", value_parser = budget_bytes)]
    max_size: Option<u64>,
    /// Record only this time after MPI_Init, such as 60:120 or 10min:. MPI_Pcontrol pauses too
    #[arg(long, value_name = "START:END", value_parser = window_ns)]
    during: Option<String>,
    /// Sample each running thread so often a second, for `rankle fold`. 100 is enough, and costs 1 to 2%
    #[arg(long, value_name = "HZ", value_parser = clap::value_parser!(u32).range(0..=10_000))]
    sample: Option<u32>,
    /// Keep only so many innermost frames of each sample [default: 128]
    #[arg(long, requires = "sample", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=128))]
    stack_depth: Option<u32>,
    /// Also measure when message buffers are written and read, for `predict --overlap measured`.
    /// It protects their pages now and then, so use it for a short run
    #[arg(long)]
    buffers: bool,
    /// Also show each MPI call as an NVTX range in the NVIDIA profiler that the program runs under
    #[arg(long)]
    nvtx: bool,
    /// Run the job with faster collectives, as `rankle boost` does
    #[arg(long)]
    boost: bool,
    /// A topology file, for boosting and for predicting its gain [default: $RANKLE_TOPOLOGY]
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// The command, with its launcher and arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn budget_bytes(text: &str) -> Result<u64, &'static str> {
    let size_bytes = rankle_topology::quantity::parse_bytes(text)?;
    Some(size_bytes)
        .filter(|&it| it >= 100_000)
        .ok_or("a run needs at least 100kB; give a unit, such as 10GB")
}

/// As the agent takes it.
fn window_ns(text: &str) -> Result<String, String> {
    match text.parse() {
        Ok(WindowChoice::Between { start_ns, end_ns: u64::MAX }) => Ok(format!("{start_ns}:")),
        Ok(WindowChoice::Between { start_ns, end_ns }) => Ok(format!("{start_ns}:{end_ns}")),
        Err(error @ BadWindow::Backwards) => Err(error.to_string()),
        _ => Err("expected START:END in seconds, such as 60:120 or 10min:".into()),
    }
}

impl Record {
    pub fn run(mut self) -> Result<ExitCode> {
        let program = self.command.remove(0);
        let mut job = Job::new(program.clone(), self.command);
        job.watches_buffers = self.buffers;
        job.sends_nvtx = self.nvtx;
        (job.sample_rate_hz, job.stack_depth) = (self.sample, self.stack_depth);
        if self.scaled {
            job.set(settings::SCALED, "on");
        }
        self.max_size.into_iter().for_each(|it| job.set(settings::BUDGET_BYTES, it));
        self.during.into_iter().for_each(|it| job.set(settings::WINDOW_NS, it));
        let topology = checked_topology(&job, self.topology)?;
        let boosting =
            self.boost.then(|| Boosting::set_up(&mut job, topology.as_deref(), Vec::new()));
        let boosting = boosting.transpose()?.flatten();
        let kept = topology.as_ref().filter(|_| job.speaks()).map(std::fs::read).transpose()?;
        let folder = match set_up(&mut job, self.output.as_deref(), self.force) {
            Err(_) if !job.speaks() => {
                // The launcher ends all ranks once one exits, maybe before the first has said why.
                std::thread::sleep(Duration::from_secs(2));
                return Ok(BAD_INPUT.into());
            }
            folder => folder?,
        };
        let (Some(folder), true) = (folder, job.speaks()) else {
            return Ok(Boosting::run(boosting, &job, &program));
        };
        let is_boosted = boosting.is_some();
        // The file may be that of the run which `--force` has just removed.
        if topology.is_some_and(|path| !path.exists()) {
            keep_for_predictions(&folder, kept.as_deref(), false);
        }
        let ended = job.run();
        drop(boosting);
        let status = match ended {
            Ok(status) => status,
            Err(error) => {
                folder.take_warning_token();
                let _ = std::fs::remove_dir(folder.path());
                return Ok(cannot_start(&program, &error));
            }
        };
        if folder.has_recordings() {
            keep_for_predictions(&folder, kept.as_deref(), is_boosted);
        }
        // Whatever happens to the report, the status is the job's.
        let _ = std::panic::catch_unwind(|| match verdict(&job, &folder, status) {
            Ok(verdict) => messages::tell(&verdict),
            Err(error) => messages::error(&error),
        });
        rankle_launch::exit_like(status)
    }
}

fn keep_for_predictions(folder: &RunFolder, topology: Option<&[u8]>, is_boosted: bool) {
    let copy = |text| std::fs::write(folder.topology_path(), text);
    let marked = if is_boosted { std::fs::write(folder.boosted_path(), "") } else { Ok(()) };
    if let Err(error) = marked.and(topology.map_or(Ok(()), copy)) {
        messages::warning(&format!("cannot keep in the run what `predict --boost` needs: {error}"));
    }
}

/// The run folder, or `None` if the job has to run unrecorded.
pub fn set_up(job: &mut Job, output: Option<&Path>, force: bool) -> Result<Option<RunFolder>> {
    let unrecorded = |job: &Job, why: String| {
        if job.speaks() {
            messages::warning(&format!("the job runs unrecorded: {why}"));
        }
        Ok(None)
    };
    let agent = match agent::install(AGENT) {
        Ok(agent) => agent,
        Err(error) => return unrecorded(job, format!("{error}. Change {}.", error.setting)),
    };
    match prepare_folder(job, output, force) {
        Ok(folder) => {
            job.record_into(agent, folder.clone());
            Ok(Some(folder))
        }
        Err(error @ FolderError::Unwritable(..)) => {
            unrecorded(job, format!("{error}. Choose another folder with -o."))
        }
        Err(error @ FolderError::HoldsRun(_)) => {
            Err(problem(error, "choose another folder with -o, or replace that run with --force"))
        }
        Err(error @ FolderError::HoldsOther(_)) => {
            Err(problem(error, "choose a new or empty folder with -o; --force replaces only runs"))
        }
    }
}

/// The statuses are those that a shell gives.
pub fn cannot_start(program: &OsString, error: &io::Error) -> ExitCode {
    let what = format!("cannot start {}: {error}", program.display());
    messages::error(&problem(
        what,
        "check the command after `--`, and that it runs without Rankle",
    ));
    ExitCode::from(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

/// Finishes the run after its job has ended. Gives the text for the user.
pub fn verdict(job: &Job, folder: &RunFolder, status: ExitStatus) -> Result<String> {
    let name = rankle_report::plain_text(&shown(folder.path()).to_string_lossy());
    let has_warned = match rankle_launch::conclude(job, folder, status) {
        Outcome::Recorded { has_warned } => has_warned,
        Outcome::NothingButAWarning => return Ok(String::new()),
        Outcome::Nothing(why) => {
            return Err(reading::nothing_recorded(
                format!("no MPI calls were recorded from {}", job.name()),
                why,
            ));
        }
    };
    let code = status.code().or(status.signal().map(|signal| 128 + signal));
    if let Some(code) = code.filter(|&code| code != 0)
        && let Err(error) = folder.note_failure(code)
    {
        messages::warning(&format!("cannot keep the exit status {code} in {name}: {error}"));
    }
    if job.role != Role::Around {
        return Ok(format!("rankle: recorded. For the verdict, run: rankle report {name}\n"));
    }

    for later in folder.later_jobs() {
        reading::bundle(&later);
        // Now, while its binaries are at hand. `rankle report` will tell of any trouble.
        let figures = reading::figures(&later);
        let _ = figures.and_then(|figures| reading::write_page(&figures, &later.page_path()));
    }
    reading::bundle(folder);
    let figures = match reading::figures(folder) {
        Err(_) if has_warned => return Ok(String::new()),
        figures => figures?,
    };
    let page = match reading::write_page(&figures, &folder.page_path()) {
        Ok(()) => format!("and its page is {name}/report.html"),
        Err(error) => format!("but {}", rankle_report::plain_text(&format!("{error:#}"))),
    };
    let verdict = rankle_report::terminal(&figures, messages::columns());
    Ok(format!("\n{verdict}\nThe run is in {name}, {page}\n"))
}
