//! The example that `doctor` records, built with the user's own MPI.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rankle_launch::Job;

use crate::messages::{Problem, problem};

const SOURCE: &str = include_str!("../../../examples/planted.c");
pub const INSTALL_MPI: &str = "load your cluster's MPI module, or install an MPI (Debian and Ubuntu: openmpi-bin and libopenmpi-dev)";

pub fn launcher() -> Option<PathBuf> {
    ["mpirun", "mpiexec", "srun"].into_iter().find_map(|name| which::which(name).ok())
}

/// Compiles it in `folder`, and gives the job that runs it with these arguments.
pub fn build(folder: &Path, ranks: u32, arguments: &[&str]) -> Result<Job> {
    let compiler =
        which::which("mpicc").map_err(|_| problem("mpicc is not on the PATH", INSTALL_MPI))?;
    let launcher = launcher().ok_or_else(|| problem("mpirun is not on the PATH", INSTALL_MPI))?;
    let (source, program) = (folder.join("planted.c"), folder.join("planted"));
    fs::write(&source, SOURCE).with_context(|| format!("cannot write {}", source.display()))?;
    let output =
        Command::new(&compiler).args(["-O2", "-g"]).arg(&source).arg("-o").arg(&program).output();
    let output = output.with_context(|| format!("cannot run {}", compiler.display()))?;
    if !output.status.success() {
        let what = format!("{} cannot compile an MPI program", compiler.display());
        return Err(
            Problem { what, cause: first_words(&output.stderr), help: INSTALL_MPI.into() }.into()
        );
    }
    let words = ["-n".into(), ranks.to_string().into(), program.into()];
    Ok(Job::new(launcher.into(), words.into_iter().chain(arguments.iter().map(OsString::from))))
}

/// The first line of a program's output that says something.
pub fn first_words(output: &[u8]) -> Option<String> {
    let output = String::from_utf8_lossy(output);
    output
        .lines()
        .find(|line| line.contains(char::is_alphabetic))
        .map(|line| line.trim().to_owned())
}
