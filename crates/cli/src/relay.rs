//! Runs a subcommand on the ranks of a launcher, and brings rank 0's answer back.
//!
//! The answer travels on standard output, since rank 0's host may not share this one's files.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::BAD_INPUT;
use crate::messages::{self, problem};

/// Starts each line of the answer on its way through the launcher, which may put more before it.
const LINE_MARK: &str = "rankle-answer|";
const HAS_STARTED: &str = "rankle-has-started";

/// Starts `rankle WORDS --to-launcher` on each rank. `None` if the ranks have said what is wrong.
pub fn ask(
    launcher: &OsStr,
    options: &[OsString],
    words: &[OsString],
    subject: &str,
    is_whole: impl FnOnce(&str) -> bool,
) -> Result<Option<String>> {
    let help = "give only the launcher and its options after `--`, such as: mpirun -n 4";
    let (name, mut command) = (launcher.display(), Command::new(launcher));
    command.args(options).arg(std::env::current_exe()?).args(words).arg("--to-launcher");
    let ran = command.stdin(Stdio::null()).stderr(Stdio::inherit()).output();
    let ran = ran.map_err(|error| problem(format!("cannot start {name}: {error}"), help))?;
    let printed = String::from_utf8_lossy(&ran.stdout);
    let lines = printed.lines().filter_map(|line| Some(line.split_once(LINE_MARK)?.1));
    let text = String::from_iter(lines.flat_map(|line| [line, "\n"]));
    if ran.status.code() == Some(BAD_INPUT.into()) && printed.contains(HAS_STARTED) {
        return Ok(None);
    }
    match ran.status.success() && is_whole(&text) {
        true => Ok(Some(text)),
        false => Err(problem(format!("{name} gave no {subject} ({})", ran.status), help)),
    }
}

/// Rank 0 says that it runs, and will give the reason for a failure itself.
pub fn announce() -> io::Result<()> {
    messages::print(&format!("{HAS_STARTED}\n"))
}

/// Rank 0 hands its answer to [`ask`].
pub fn answer(text: &str) -> io::Result<()> {
    messages::print(&String::from_iter(text.lines().map(|line| format!("{LINE_MARK}{line}\n"))))
}
