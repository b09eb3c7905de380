//! Writes results so that a file is whole or absent.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use rankle_output::{Draft, is_written_directly};

use super::Counts;
use crate::{Error, Problem, Team};

/// The vertices whose lines are in memory at once.
const PIECE_VERTICES: u32 = 1 << 14;

/// A file that takes its name when it is finished.
pub struct Output {
    file: File,
    draft: Draft,
}

fn problem(path: &Path, error: io::Error) -> Problem {
    let what = format!("cannot write {}: {error}", path.display());
    Problem::new(what, "name a file in a folder that you can write to, and that has room")
}

impl Output {
    /// Fails now if writing would fail later, or would replace one of the inputs.
    pub fn check(path: &Path, inputs: &[&Path]) -> Result<(), Problem> {
        let is_same = |input: &&Path| input.canonicalize().ok() == path.canonicalize().ok();
        if path.is_file() && inputs.iter().any(is_same) {
            let what = format!("{} is both an input and an output", path.display());
            return Err(Problem::new(what, "write to another file"));
        }
        if is_written_directly(path) { Ok(()) } else { Self::create(path).map(drop) }
    }

    pub fn create(path: &Path) -> Result<Self, Problem> {
        let (file, draft) = rankle_output::create(path).map_err(|error| problem(path, error))?;
        Ok(Self { file, draft })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Problem> {
        self.file.write_all(bytes).map_err(|error| problem(self.draft.path(), error))
    }

    pub fn finish(self) -> Result<(), Problem> {
        let path = self.draft.path().to_owned();
        let synced = if is_written_directly(&path) { Ok(()) } else { self.file.sync_all() };
        synced.and_then(|()| self.draft.finish()).map_err(|error| problem(&path, error))
    }
}

/// One line of 73 counts for each vertex. Collective.
pub fn write_orbits(
    path: &Path,
    counts: &Counts,
    vertex_count: u32,
    team: Team,
) -> Result<(), Error> {
    let mut output = team.on_first(|| Output::create(path))?;
    let mut number = itoa::Buffer::new();
    for start in (0..vertex_count).step_by(PIECE_VERTICES as usize) {
        let end = start.saturating_add(PIECE_VERTICES).min(counts.vertices.end);
        let mut text = Vec::new();
        for vertex in start.max(counts.vertices.start)..end {
            for count in counts.vector(vertex) {
                text.extend(number.format(count).as_bytes());
                text.push(b' ');
            }
            text.pop();
            text.push(b'\n');
        }
        let text = team.gather(text)?;
        team.agree(output.as_mut().map_or(Ok(()), |output| output.write(&text)))?;
    }
    team.agree(output.map_or(Ok(()), Output::finish))
}
