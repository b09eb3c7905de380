//! Makes sure that every rank has the agent, without MPI: one that lacks it would never answer.
//!
//! Each rank leaves a file in a folder before `MPI_Init`. Afterwards rank 0 counts them. The verdict
//! is a link that can be made only once, by rank 0 or by a rank that tires of waiting. A yes needs
//! all ranks to have reached the same folder, so all of them read that one.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use rankle_mpi::{launcher, settings};

use crate::variables;

/// Most MPIs leave `MPI_Init` only when all ranks have entered it, so the files are there.
const COUNTING: Duration = Duration::from_secs(3);
const WAITING: Duration = Duration::from_secs(15);
/// Listing a folder on a parallel file system takes its time.
const WAITING_PER_RANK: Duration = Duration::from_millis(1);

pub enum RollCall {
    /// The ranks are known to have the agent.
    Needless,
    /// In this folder.
    Signed(PathBuf),
    Unreachable,
}

/// Why the job is not boosted.
pub struct Absence {
    pub text: &'static str,
    /// Whether rank 0 may lack the agent, and so cannot tell the user.
    pub is_silence: bool,
}

const ABSENT: &str = "not every rank has shown that it has Rankle's agent. Let all hosts see the folder \
                      in RANKLE_CACHE, or put `rankle boost` inside the launcher";

/// Tries again and again, ever more slowly.
fn within(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !is_done() {
        if began.elapsed() > limit {
            return false;
        }
        std::thread::sleep((began.elapsed() / 4).max(Duration::from_micros(200)));
    }
    true
}

impl RollCall {
    pub fn sign() -> Self {
        let folder = settings::get(variables::ROLL_CALL)
            .filter(|_| settings::is_turned_on(variables::ROLL_CALL));
        let Some(folder) = folder else { return Self::Needless };
        // One command may start several jobs.
        let job = launcher::job_name().replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        let folder = Path::new(&folder).join(format!("job-{job}"));
        let host = launcher::host_name();
        let now_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let name = format!("rank-{host}-{}-{now_ns}", std::process::id());
        // Not its parent: on a host that does not share it, nothing is to be left behind.
        let _ = fs::create_dir(&folder);
        fs::File::create_new(folder.join(name)).map_or(Self::Unreachable, |_| Self::Signed(folder))
    }

    pub fn verdict(&self, rank: u32, size: u32) -> Result<(), Absence> {
        let folder = match self {
            Self::Needless => return Ok(()),
            Self::Unreachable => return Err(Absence { text: ABSENT, is_silence: false }),
            Self::Signed(folder) => folder,
        };
        let link = folder.join("verdict");
        let all_have_signed = || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            entries.filter(|it| it.file_name() != "verdict").count() == size as usize
        };
        let proposal = match rank {
            0 if within(COUNTING, all_have_signed) => "yes",
            0 => "no",
            _ => {
                within(WAITING + WAITING_PER_RANK * size, || link.is_symlink());
                "silence"
            }
        };
        // Trying to make it also makes a network file system look again.
        let _ = symlink(proposal, &link);
        match fs::read_link(&link) {
            Ok(verdict) if verdict == Path::new("yes") => Ok(()),
            verdict => Err(Absence {
                text: ABSENT,
                is_silence: verdict.is_ok_and(|it| it == Path::new("silence")),
            }),
        }
    }

    /// Clears the folder for a later job of the same name, once all ranks have read a yes.
    pub fn close(&self) {
        if let Self::Signed(folder) = self {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
