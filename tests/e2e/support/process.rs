//! Runs commands with a time limit, and leaves none of their processes behind.

use std::fmt;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

const LIMIT: Duration = Duration::from_secs(90);

/// A command in a terminal session, and so a process group, of its own.
pub struct Running {
    child: Child,
    description: String,
    started: Instant,
    // Files rather than pipes, which a stray grandchild could hold open for ever.
    stdout: File,
    stderr: File,
}

/// What a command left.
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub elapsed_s: f64,
    description: String,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        let description = words.join(" ");
        let (stdout, stderr) = (tempfile::tempfile().unwrap(), tempfile::tempfile().unwrap());
        command.stdout(stdout.try_clone().unwrap());
        command.stderr(stderr.try_clone().unwrap());
        // SAFETY: the closure makes only system calls, which are safe between fork and exec.
        unsafe { command.pre_exec(detach) };
        let child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot start {description}: {error}; `make test` installs what tests need")
        });
        Self { child, description, started: Instant::now(), stdout, stderr }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn stdout(&self) -> String {
        text_of(&self.stdout)
    }

    /// The command's process and all below it.
    pub fn processes(&self) -> Vec<i32> {
        let mut found = vec![self.pid()];
        let mut next = 0;
        while let Some(&pid) = found.get(next) {
            found.extend(children_of(pid));
            next += 1;
        }
        found
    }

    /// Sends SIGKILL to every process of the command, as a batch system does at its time limit.
    pub fn kill_all(&self) {
        for pid in self.processes() {
            send_signal(pid, libc::SIGKILL);
        }
    }

    pub fn wait(self) -> Finished {
        self.wait_at_most(LIMIT)
    }

    pub fn wait_at_most(mut self, limit: Duration) -> Finished {
        let ended = poll(limit, || self.child.try_wait().unwrap().is_some());
        if !ended {
            self.kill_all();
        }
        let finished = Finished {
            status: self.child.wait().unwrap(),
            stdout: text_of(&self.stdout),
            stderr: text_of(&self.stderr),
            elapsed_s: self.started.elapsed().as_secs_f64(),
            description: self.description.clone(),
        };
        assert!(ended, "still running after {limit:?}: {finished}");
        finished
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.kill_all();
            let _ = self.child.wait();
        }
    }
}

impl Finished {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        super::exactly(|| {
            assert_eq!(self.status.code(), Some(code), "{self}");
        });
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}", self.description, self.status)?;
        write!(f, "-- stdout\n{}-- stderr\n{}", self.stdout, self.stderr)
    }
}

/// Signals a process that a test started, or with a negative id its group.
pub fn send_signal(pid: i32, signal: i32) {
    // SAFETY: kill takes no pointers.
    unsafe { libc::kill(pid, signal) };
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(poll(LIMIT, condition), "gave up waiting until {what}");
}

fn poll(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

fn detach() -> io::Result<()> {
    // SAFETY: these system calls take no pointers.
    unsafe {
        libc::setsid();
        // Makes standard input the controlling terminal, where a test gave one.
        libc::ioctl(0, libc::TIOCSCTTY, 0);
        // A shell that runs the tests in the background has them ignore this signal.
        libc::signal(libc::SIGINT, libc::SIG_DFL);
    }
    Ok(())
}

fn children_of(parent: i32) -> Vec<i32> {
    let parent_of = |pid: i32| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (_, after_name) = stat.rsplit_once(") ")?;
        after_name.split(' ').nth(1)?.parse::<i32>().ok()
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| parent_of(pid) == Some(parent))
        .collect()
}

fn text_of(file: &File) -> String {
    let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
    file.read_exact_at(&mut bytes, 0).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn is_alive(pid: &i32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.is_ok_and(|stat| !stat.contains(") Z "))
}
