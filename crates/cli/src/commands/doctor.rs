use std::fs::{self, File};
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use rankle_analysis::units::bytes;
use rankle_launch::agent;
use rankle_report::plain_text;
use rankle_trace::folder::RunFolder;
use serde_json::{Value, json};
use wait_timeout::ChildExt;

use crate::messages::{self, Problem, problem};
use crate::{AGENT, CHECK_FAILED, example, reading};

/// Check that this machine can record, and say what to fix
#[derive(clap::Args)]
pub struct Doctor {
    /// Print the checks as one JSON object
    #[arg(long)]
    json: bool,
}

/// A check that did not fail.
enum Finding {
    Good(String),
    /// Recording works, but the user should know.
    Note(String),
}

const TRIAL_TIME_LIMIT: Duration = Duration::from_secs(60);
const LITTLE_SPACE_BYTES: u64 = 1 << 30;

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let agent = agent::install(AGENT).map_err(|error| {
            problem(
                &error,
                format!("unset {}, or point it to a plain path that all hosts see", error.setting),
            )
        });
        let mut checks = Vec::new();
        let mut show = |topic: &str, result: Result<Finding>| {
            checks.push(as_json(topic, &result));
            (if self.json { Ok(()) } else { print(topic, &result) }).map(|()| result.is_ok())
        };
        let agent_path = agent.as_ref().ok().cloned();
        let mut all_good = show("agent", agent.map(|path| check_agent(&path)))?;
        let scratch =
            tempfile::Builder::new().prefix(".rankle-doctor").tempdir_in(".").map_err(|error| {
                problem(
                    format!("the current folder cannot be written: {error}"),
                    "work in another folder, or record with -o",
                )
            });
        let scratch_path = scratch.as_ref().ok().map(|it| it.path().to_owned());
        let (_scratch, folder) = match scratch {
            Ok(scratch) => (Some(scratch), check_space()),
            Err(error) => (None, Err(error)),
        };
        all_good &= show("folder", folder)?;
        all_good &= show("clock", Ok(check_clock()))?;
        all_good &= show("launcher", check_launcher())?;
        if let (true, Some(agent), Some(scratch)) = (all_good, agent_path, scratch_path) {
            all_good &= show("recording", try_recording(&agent, &scratch))?;
        }
        if self.json {
            let all = json!({ "schema": 1, "passed": all_good, "checks": checks });
            messages::print(&format!("{all:#}\n"))?;
        }
        Ok(if all_good { ExitCode::SUCCESS } else { CHECK_FAILED.into() })
    }
}

fn as_json(topic: &str, result: &Result<Finding>) -> Value {
    let (state, text, problem) = match result {
        Ok(Finding::Good(text)) => ("ok", text.clone(), None),
        Ok(Finding::Note(text)) => ("note", text.clone(), None),
        Err(error) => ("fix", format!("{error:#}"), error.downcast_ref::<Problem>()),
    };
    let (cause, help) = (problem.and_then(|it| it.cause.as_ref()), problem.map(|it| &it.help));
    json!({ "topic": topic, "state": state, "text": text, "cause": cause, "help": help })
}

fn print(topic: &str, result: &Result<Finding>) -> Result<()> {
    let (label, colour, text) = match result {
        Ok(Finding::Good(text)) => ("ok", AnsiColor::Green, text.clone()),
        Ok(Finding::Note(text)) => ("note", AnsiColor::Yellow, text.clone()),
        Err(error) => ("FIX", AnsiColor::Red, format!("{error:#}")),
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let mut lines = format!("{style}{label:<5}{style:#} {topic:<10} {}\n", plain_text(&text));
    if let Some(Problem { cause, help, .. }) =
        result.as_ref().err().and_then(|it| it.downcast_ref())
    {
        lines.extend(cause.iter().map(|cause| format!("{:17}cause: {}\n", "", plain_text(cause))));
        lines += &format!("{:17}help:  {}\n", "", plain_text(help));
    }
    Ok(messages::print(&lines)?)
}

fn check_agent(path: &Path) -> Finding {
    match ["/tmp", "/var/tmp", "/dev/shm", "/run"].iter().any(|local| path.starts_with(local)) {
        true => Finding::Note(format!(
            "{} loads, but other hosts cannot see it: for jobs on several, set RANKLE_CACHE to a shared folder",
            path.display()
        )),
        false => Finding::Good(format!("{} loads", path.display())),
    }
}

fn check_space() -> Result<Finding> {
    let space = rustix::fs::statvfs(".").context("cannot ask for the free space")?;
    let free_bytes = space.f_bavail.saturating_mul(space.f_frsize);
    let text = format!("the current folder is writable, with {} free", bytes(free_bytes));
    Ok(match free_bytes < LITTLE_SPACE_BYTES {
        true => Finding::Note(text + ": a million calls take about 5 MB"),
        false => Finding::Good(text),
    })
}

fn check_clock() -> Finding {
    let source =
        fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    match source.as_deref().map_or("unknown", str::trim) {
        name @ ("tsc" | "arch_sys_counter") => {
            Finding::Good(format!("the processor's counter ({name})"))
        }
        name => Finding::Note(format!(
            "the kernel's clock source is {name}, so each recorded call costs more"
        )),
    }
}

fn check_launcher() -> Result<Finding> {
    let launcher = example::launcher().ok_or_else(|| {
        problem("no mpirun, mpiexec or srun is on the PATH", example::INSTALL_MPI)
    })?;
    Ok(Finding::Good(format!("MPI jobs start with {}", launcher.display())))
}

fn try_recording(agent: &Path, scratch: &Path) -> Result<Finding> {
    if which::which("mpicc").is_err() {
        return Ok(Finding::Note(
            "not tried, because there is no mpicc to build a test program with".into(),
        ));
    }
    let mut job = example::build(scratch, 1, &["balanced", "1"])?;
    let (folder, log) =
        (RunFolder::new(std::path::absolute(scratch.join("run"))?), scratch.join("log"));
    fs::create_dir(folder.path())?;
    job.sample_rate_hz = Some(100);
    job.record_into(agent.into(), folder.clone());
    let mut command = job.to_command();
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?).spawn()?;
    let Some(status) = child.wait_timeout(TRIAL_TIME_LIMIT)? else {
        child.kill()?;
        return Err(problem(
            "a job of one rank did not end within a minute",
            "on a cluster, run this inside an allocation",
        ));
    };
    if !status.success() {
        let (what, cause) =
            (format!("a job of one rank failed ({status})"), example::first_words(&fs::read(log)?));
        let help =
            "make `mpirun -n 1 PROGRAM` work first: mpicc and mpirun must belong to the same MPI"
                .into();
        return Err(Problem { what, cause, help }.into());
    }
    let figures = reading::figures(&folder)?;
    let library = figures.run.mpi_library.unwrap_or("this MPI".into());
    if let Some(refusal) = figures.warnings.iter().find(|text| text.contains("no samples")) {
        return Ok(Finding::Note(format!("a test program on {library} was recorded. {refusal}")));
    }
    Ok(match figures.mpi.call_sites.iter().all(|site| site.place.source.is_some()) {
        true => Finding::Good(format!(
            "a test program on {library} was recorded, with its source lines"
        )),
        false => Finding::Note(format!(
            "a test program on {library} was recorded, but without source lines"
        )),
    })
}
