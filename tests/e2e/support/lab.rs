//! A test's scratch folder, and the commands that it runs there.

use std::cell::Cell;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::{Finished, Mpi, Report, Running, Words, built, skip, source, wait_until};

pub const RANKLE: &str = env!("CARGO_BIN_EXE_rankle");

/// Lets jobs run as root, and keeps them on shared memory and the loopback interface.
const MPI_SETTINGS: [(&str, &str); 8] = [
    ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
    ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ("OMPI_MCA_pml", "ob1"),
    ("OMPI_MCA_btl", "self,vader,tcp"),
    ("OMPI_MCA_btl_tcp_if_include", "lo"),
    ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ("UCX_NET_DEVICES", "lo"),
    // Else MPI_Init loads PoCL, which is slow, and whose handlers swallow a raised SIGSEGV.
    ("HWLOC_COMPONENTS", "-opencl,-gl"),
];

/// While one exists, no other test runs: ranks spin, so two jobs would spoil each other's times.
pub struct Lab {
    folder: TempDir,
    settings: Vec<(String, String)>,
    programs: Cell<u32>,
    _turn: File,
}

impl Lab {
    pub fn new() -> Self {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR"));
        fs::create_dir_all(root).unwrap();
        // A file lock also holds between the processes of `cargo nextest`.
        let turn = File::create(root.join("e2e.lock")).unwrap();
        // SAFETY: the descriptor is open.
        assert_eq!(unsafe { libc::flock(turn.as_raw_fd(), libc::LOCK_EX) }, 0);
        Self {
            folder: TempDir::with_prefix_in("e2e-", root).unwrap(),
            settings: Vec::new(),
            programs: Cell::new(0),
            _turn: turn,
        }
    }

    /// Sets an environment variable for every command.
    pub fn with(mut self, name: &str, value: impl Words) -> Self {
        self.settings.push((name.into(), value.words().concat()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The names in a folder, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub fn command(&self, words: impl Words) -> Command {
        let words = words.words();
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::null());
        command.current_dir(self.folder.path()).envs(MPI_SETTINGS);
        command.env("RANKLE_CACHE", self.path("cache"));
        command.envs(self.settings.iter().cloned());
        command
    }

    pub fn start(&self, words: impl Words) -> Running {
        Running::start(&mut self.command(words))
    }

    pub fn run(&self, words: impl Words) -> Finished {
        self.start(words).wait()
    }

    /// Compiles without optimisation, which could merge call sites.
    pub fn build(&self, mpi: &Mpi, name: &str) -> PathBuf {
        self.build_with(mpi, name, &["-O0"])
    }

    pub fn build_with(&self, mpi: &Mpi, name: &str, flags: &[&str]) -> PathBuf {
        let file = source(name);
        let compiler = mpi.compiler(match file.extension().unwrap().to_str() {
            Some("c") => "mpicc",
            Some("cpp") => "mpicxx",
            _ => "mpifort",
        });
        self.programs.set(self.programs.get() + 1);
        let stem = file.file_stem().unwrap().display();
        let program = self.path(&format!("{stem}-{}", self.programs.get()));
        let command = argv![compiler, "-g", "-pthread", flags, file, "-o", program];
        self.run(command).succeeds();
        program
    }

    /// examples/planted.c, optimised as a user would build it.
    pub fn planted(&self, mpi: &Mpi) -> PathBuf {
        self.build_with(mpi, "examples/planted.c", &["-O2"])
    }

    /// Removes the last run, and gives the command that records `job` into the folder `run`.
    pub fn recording(&self, job: impl Words) -> Vec<String> {
        self.remove("run");
        argv![RANKLE, "record", "-o", "run", "--", job]
    }

    pub fn record(&self, job: impl Words) -> Finished {
        self.run(self.recording(job))
    }

    /// Records a job that must succeed without a warning from the agent, and reads the run.
    pub fn record_whole(&self, job: impl Words) -> Report {
        let finished = self.record(job).succeeds();
        assert!(!finished.stderr.contains("rankle: warning:"), "{finished}");
        let report = self.report("run");
        report.assert_whole();
        report
    }

    pub fn report(&self, run: &str) -> Report {
        let finished = self.run(argv![RANKLE, "report", run, "--json"]);
        Report::parse(&finished.succeeds().stdout)
    }

    /// A killed rank keeps its lock until a write that it was in has ended.
    pub fn wait_for_store(&self, store: &str) {
        let lock = File::open(self.path(store).join("lock")).unwrap();
        // SAFETY: the descriptor is open.
        let is_free =
            || unsafe { libc::flock(lock.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } == 0;
        wait_until("the ranks have let go of the store", is_free);
    }

    pub fn remove(&self, folder: &str) {
        if self.path(folder).exists() {
            fs::remove_dir_all(self.path(folder)).unwrap();
        }
    }

    /// The command prefix that makes these namespaces. Skips the test where that is not allowed.
    pub fn unshare(&self, options: &[&str]) -> Option<Vec<String>> {
        // SAFETY: geteuid takes no arguments.
        let prefix = match unsafe { libc::geteuid() } {
            0 => argv!["unshare", options],
            _ => argv!["unshare", "--user", "--map-root-user", options],
        };
        let trial = self.run(argv![prefix, "true"]);
        if !trial.status.success() {
            skip(&format!("it needs namespaces: {}", trial.stderr.trim()));
        }
        trial.status.success().then_some(prefix)
    }

    /// The agent without its processor-specific modules.
    pub fn portable_agent(&self) -> PathBuf {
        let copy = self.path("librankle_agent.so");
        fs::copy(built("librankle_agent.so"), &copy).unwrap();
        copy
    }
}

impl Drop for Lab {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            println!("its files are kept in {}", self.folder.path().display());
        }
    }
}
