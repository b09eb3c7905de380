//! One MPI job on the hosts of several sites, which need share no file system.
//!
//! All goes over the user's ssh, in steps: `check` each host, `stage` files, start the MPI's own
//! `launcher` while a `guard` watches each host, and `collect`. What runs on a host is in `scripts`.

mod check;
mod collect;
mod description;
mod guard;
mod job_file;
mod launcher;
mod scripts;
mod ssh;
mod stage;

use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use check::Facts;
pub use description::JobFile;
use description::{Host, Site};
pub use guard::Ending;
use launcher::Launcher;
use rankle_trace::folder::RunFolder;

/// Something that the user can put right.
#[derive(Debug, thiserror::Error)]
#[error("{what}")]
pub struct Problem {
    /// What happened, and where.
    pub what: String,
    /// What to do next.
    pub help: String,
}

fn problem(what: impl ToString, help: impl ToString) -> Problem {
    Problem { what: what.to_string(), help: help.to_string() }
}

/// One launch of a job.
pub struct Launch<'a> {
    job: &'a JobFile,
    agent: &'a [u8],
    /// No other launch has it.
    id: String,
    /// Hears each step.
    tell: &'a (dyn Fn(&str) + Sync),
}

/// What a job that has started has come to.
pub struct Launched {
    /// The launcher's.
    pub status: ExitStatus,
    /// Why it has ended.
    pub ending: Ending,
    /// What could not be collected, and where it is.
    pub losses: Vec<String>,
    /// If it was recorded. Its ranks' files are not bundled yet.
    pub run: Option<RunFolder>,
}

/// A host, and its site with that one's number.
#[derive(Clone, Copy)]
struct Place<'a> {
    host: &'a Host,
    site: &'a Site,
    number: usize,
}

impl<'a> Launch<'a> {
    /// `agent` is the library to stage, if the job needs it.
    pub fn new(job: &'a JobFile, agent: &'a [u8], tell: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self { job, agent, id: format!("{:016x}", fastrand::u64(..)), tell }
    }

    fn places(&self) -> Vec<Place<'a>> {
        let sites = self.job.sites.iter().enumerate();
        sites
            .flat_map(|(number, site)| {
                site.hosts.iter().map(move |host| Place { host, site, number })
            })
            .collect()
    }

    /// Names a site's processes, its folder of staged files, and the link to that.
    fn mark(&self, site_number: usize) -> String {
        format!("rankle-{}-{site_number}", self.id)
    }

    /// Runs the job, and collects what it leaves in `output`. An error means that nothing has started.
    pub fn run(&self, output: &Path) -> Result<Launched, Problem> {
        let interruption = guard::Interruption::catch()?;
        let launcher = Launcher::find(self.job)?;
        let checked = self.check(&launcher);
        let start = |facts: &[Facts]| {
            self.stage(facts, &launcher)?;
            self.guarded(&launcher, &interruption)
        };
        let all: Result<Vec<_>, _> = checked.iter().map(|it| it.as_ref().cloned()).collect();
        let ended = all
            .map_err(|_| self.summarise(checked.iter().map(|it| it.as_ref().err())))
            .and_then(|facts| Ok((start(&facts)?, facts)));
        match ended {
            Ok(((status, ending), facts)) => {
                let (losses, run) = self.collect(&facts, output);
                Ok(Launched { status, ending, losses, run })
            }
            Err(error) => {
                self.on_hosts(|index, place| {
                    checked[index].is_ok().then(|| self.ask(place, &self.clear_script(place, true)))
                });
                Err(if interruption.signal().is_some() {
                    problem("interrupted before the job started", "nothing is left on the hosts")
                } else {
                    error
                })
            }
        }
    }

    /// The commands that `run` would give, with each host's scripts. It contacts no host.
    pub fn describe(&self) -> Result<String, Problem> {
        let (launcher, mut text) = (Launcher::find(self.job)?, String::new());
        for (number, site) in self.job.sites.iter().enumerate() {
            let place = Place { host: &site.hosts[0], site, number };
            text += &format!("# Site {}. Each script goes to the standard input of:\n", site.name);
            site.hosts
                .iter()
                .for_each(|host| text += &ssh::shown(&self.ssh(Place { host, ..place })));
            let files: Vec<PathBuf> =
                site.staged_program().into_iter().chain(site.stage_in.iter().cloned()).collect();
            let steps = [
                ("check".into(), self.check_script(place)),
                (
                    format!("unpack an archive with {files:?}, once for each file system"),
                    self.stage_script(place),
                ),
                ("check what was staged".into(), self.verify_script(place)),
                (
                    format!("what each rank runs, as {}", self.start_path(number)),
                    self.start_script(place, &[]),
                ),
                (
                    "end the job's processes when this connection ends".into(),
                    self.guard_script(place),
                ),
                ("collect the run".into(), self.run_script(place)),
                ("collect the outputs".into(), self.outputs_script(place)),
                ("clear away".into(), self.clear_script(place, true)),
            ];
            steps.iter().for_each(|(title, script)| text += &format!("\n## {title}\n{script}"));
            text += "\n";
        }
        let remote_shell = Path::new("REMOTE-SHELL");
        text += &format!(
            "# The launcher's {}\n{}\n",
            remote_shell.display(),
            self.remote_shell_script()
        );
        Ok(text + "# The job\n" + &ssh::shown(&launcher.command(self, remote_shell)))
    }
}
