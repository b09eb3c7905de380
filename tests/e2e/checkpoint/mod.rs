//! Checkpoints as users meet them: real programs, real MPIs, real disks and real kills.

mod command;
mod faults;
mod format;
mod interfaces;
mod ranks;

use std::path::PathBuf;

use serde_json::Value;

use crate::support::linking::{lab, link};
use crate::support::{Lab, Mpi, RANKLE, Words, source};

/// tests/programs/checkpointer.c for this MPI.
fn mpi_checkpointer(lab: &Lab, mpi: &Mpi) -> PathBuf {
    let wrapper = lab.path("with_mpi.c");
    let text = format!("#define USE_MPI\n#include {:?}\n", source("checkpointer.c"));
    std::fs::write(&wrapper, text).unwrap();
    link(lab, mpi.compiler("mpicc"), wrapper.to_str().unwrap())
}

/// Runs `rankle checkpoint ... --json`, which must exit so.
fn checkpoint(lab: &Lab, words: impl Words, exit_code: i32) -> Value {
    let finished = lab.run(argv![RANKLE, "checkpoint", words, "--json"]).exits(exit_code);
    serde_json::from_str(&finished.stdout).unwrap()
}

/// The last number that follows `word` at the start of a whole line.
fn last_number(output: &str, word: &str) -> Option<u64> {
    output
        .split_inclusive('\n')
        .rev()
        .find_map(|line| line.strip_prefix(word)?.strip_suffix('\n')?.trim().parse().ok())
}
