//! What the tests share.

/// Builds a command line from words, paths, numbers and other command lines.
macro_rules! argv {
    ($($part:expr),* $(,)?) => {
        [$($crate::support::Words::words(&$part)),*].concat()
    };
}

mod events;
mod lab;
pub mod linking;
mod mpi;
mod process;
mod report;
mod testbed;
mod truth;

use std::fs;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

pub use events::{Event, Events};
pub use lab::{Lab, RANKLE};
pub use mpi::{Family, Mpi, mpis};
pub use process::{Finished, Running, is_alive, send_signal, wait_until};
pub use report::Report;
pub use testbed::Testbed;
pub use truth::Truth;

/// A part of a command line.
pub trait Words {
    fn words(&self) -> Vec<String>;
}

macro_rules! one_word {
    ($($type:ty),*) => {
        $(impl Words for $type {
            fn words(&self) -> Vec<String> {
                vec![self.to_string()]
            }
        })*
    };
}
one_word!(str, String, u32, i32);

impl Words for Path {
    fn words(&self) -> Vec<String> {
        vec![self.display().to_string()]
    }
}

impl Words for PathBuf {
    fn words(&self) -> Vec<String> {
        self.as_path().words()
    }
}

impl<T: Words> Words for [T] {
    fn words(&self) -> Vec<String> {
        self.iter().flat_map(Words::words).collect()
    }
}

impl<T: Words, const N: usize> Words for [T; N] {
    fn words(&self) -> Vec<String> {
        self.as_slice().words()
    }
}

impl<T: Words> Words for Vec<T> {
    fn words(&self) -> Vec<String> {
        self.as_slice().words()
    }
}

impl<T: Words + ?Sized> Words for &T {
    fn words(&self) -> Vec<String> {
        (**self).words()
    }
}

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    package.ancestors().nth(2).unwrap()
}

/// A library or an example of the workspace, by its path in the profile's folder. The options are
/// those of `make test-programs`, so cargo usually has nothing to do.
pub fn built(path: &str) -> PathBuf {
    let mut cargo = std::process::Command::new(env!("CARGO"));
    cargo.args(["build", "--locked", "--workspace", "--lib", "--examples"]);
    cargo.arg("--features=rankle-agent/portable").current_dir(checkout());
    Running::start(&mut cargo).wait_at_most(std::time::Duration::from_secs(1800)).succeeds();
    Path::new(RANKLE).with_file_name("../debug").join(path)
}

/// A source file: a bare name in tests/programs, or a path from the root of the checkout.
pub fn source(name: &str) -> PathBuf {
    if name.contains('/') {
        checkout().join(name)
    } else {
        checkout().join("tests/programs").join(name)
    }
}

/// At any depth, in order.
pub fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    paths.into_iter().flat_map(|it| if it.is_dir() { files_under(&it) } else { vec![it] }).collect()
}

/// `path:line` of each line of a source file that holds `text`.
pub fn places_of(name: &str, text: &str) -> Vec<String> {
    let path = source(name);
    let content = fs::read_to_string(&path).unwrap();
    let lines = content.lines().zip(1..);
    lines
        .filter(|(line, _)| line.contains(text))
        .map(|(_, number)| format!("{}:{number}", path.display()))
        .collect()
}

/// `path:line` of the one line of a source file that holds `text`.
pub fn place_of(name: &str, text: &str) -> String {
    let mut places = places_of(name, text);
    assert_eq!(places.len(), 1, "lines of {name} with {text:?}");
    places.remove(0)
}

thread_local! {
    static IN_EXACT_CHECK: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

/// Runs assertions that no busy machine excuses, so that `retry` does not hide a rare fault.
pub fn exactly(check: impl FnOnce()) {
    IN_EXACT_CHECK.set(true);
    check();
    IN_EXACT_CHECK.set(false);
}

/// Gives a check that depends on timing several tries, since the machine may be busy.
pub fn retry(check: impl Fn()) {
    for pause_s in [0, 1, 4, 15] {
        match catch_unwind(AssertUnwindSafe(&check)) {
            Ok(()) => return,
            Err(failure) if IN_EXACT_CHECK.get() => std::panic::resume_unwind(failure),
            Err(_) => {}
        }
        std::thread::sleep(std::time::Duration::from_secs(pause_s));
    }
    check();
}

/// Says that the current test cannot run here, which CI does not accept.
pub fn skip(reason: &str) {
    let in_ci = std::env::var("CI").is_ok_and(|value| value == "true");
    assert!(!in_ci, "this test must run in CI, but {reason}");
    say_skipped(reason);
}

/// The folder of other tools' traces. They are not part of the project, so a CI may lack them too.
pub fn corpus() -> Option<PathBuf> {
    let folder = std::env::var_os("RANKLE_TRACE_CORPUS").map(PathBuf::from);
    if folder.is_none() {
        say_skipped("RANKLE_TRACE_CORPUS is not set");
    }
    folder
}

fn say_skipped(reason: &str) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("a test");
    // Written directly, because the test runner hides what `eprintln!` prints in a passing test.
    let _ = writeln!(io::stderr(), "\nSKIPPED {test}: {reason}");
}

/// The JSON of a workload that has passed its own checks.
#[track_caller]
pub fn verified(finished: Finished) -> serde_json::Value {
    let results: serde_json::Value = serde_json::from_str(&finished.succeeds().stdout).unwrap();
    assert!(results["verified"] == true && results["schema"] == 1, "{results}");
    results
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
