use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use rankle_analysis::units::percent;
use rankle_mpi::Launched;
use rankle_topology::Machine;
use rankle_workloads::calibrate::{self, Calibration};
use rankle_workloads::{Error, Team};

use super::bench::Speaker;
use crate::messages::{self, problem};
use crate::progress::Progress;
use crate::reading::{shown, write_file};
use crate::{BAD_INPUT, relay};

/// Beyond this, a level's messages do not follow its description well.
const NOTABLE_MISFIT: f64 = 0.25;

/// Measure a machine into a file for `rankle predict --machine`
///
/// Place the ranks as your jobs place them, on at least two nodes if those use several. It also
/// works inside the launcher: srun rankle calibrate -o machine.toml
#[derive(clap::Args)]
pub struct Calibrate {
    /// The file to write
    #[arg(short, long, value_name = "MACHINE.toml", required_unless_present = "to_launcher")]
    output: Option<PathBuf>,
    /// Hand the file to the command that started the launcher
    #[arg(long, hide = true)]
    to_launcher: bool,
    /// The launcher and its options, without a program: mpirun -n 4
    #[arg(trailing_var_arg = true)]
    launcher: Vec<OsString>,
}

impl Calibrate {
    pub fn run(self) -> Result<ExitCode> {
        if let Some(path) = &self.output {
            let folder = std::path::absolute(path)?.parent().map(PathBuf::from).unwrap_or_default();
            if path.is_dir() || !folder.is_dir() {
                return Err(problem(
                    format!("cannot write {}", path.display()),
                    "give -o a file in a folder that exists",
                ));
            }
        }
        let Some((launcher, options)) = self.launcher.split_first() else { return self.measure() };
        let is_whole = |text: &str| Machine::parse(text.as_bytes()).is_ok();
        match relay::ask(launcher, options, &["calibrate".into()], "measurements", is_whole)? {
            Some(text) => self.deliver(&text).map(|()| ExitCode::SUCCESS),
            None => Ok(BAD_INPUT.into()),
        }
    }

    fn measure(&self) -> Result<ExitCode> {
        let launched = Launched::start()?;
        let team = Team(launched.as_ref().map(Launched::world));
        if self.to_launcher && team.is_first() {
            relay::announce()?;
        }
        let measured = calibrate::run(team, &mut Speaker(team.is_first().then(Progress::start)));
        let result = match measured {
            // Leaving without finalizing makes the launcher end the other ranks.
            Err(Error::Mpi(error)) => return Err(error.into()),
            Err(_) if !team.is_first() => Ok(BAD_INPUT.into()),
            Err(Error::Shared(it)) => Err(problem(it.what, it.help)),
            Ok(calibration) if team.is_first() => {
                self.deliver(&file_of(&calibration)).map(|()| ExitCode::SUCCESS)
            }
            Ok(_) => Ok(ExitCode::SUCCESS),
        };
        launched.map(Launched::finalize).transpose()?;
        result
    }

    fn deliver(&self, text: &str) -> Result<()> {
        let Some(path) = &self.output else {
            return Ok(relay::answer(text)?);
        };
        // It is shown first, so that a failure to write loses nothing.
        text.lines()
            .try_for_each(|line| messages::print(&(rankle_report::plain_text(line) + "\n")))?;
        write_file(text, path)?;
        messages::note(&format!(
            "to use it, run: rankle predict RUN --machine {}",
            shown(path).display()
        ));
        Ok(())
    }
}

fn file_of(Calibration { machine, misfits }: &Calibration) -> String {
    let remarks = machine.levels.iter().zip(misfits).map(|(level, misfit)| match *misfit {
        Some(misfit) => {
            let doubt =
                if misfit > NOTABLE_MISFIT { " That is much: was the machine busy?" } else { "" };
            format!(
                "# {}: the measured messages are within about {} of these figures.{doubt}\n",
                level.name,
                percent(misfit)
            )
        }
        None => format!("# {}: not measured.\n", level.name),
    });
    format!("# From `rankle calibrate`.\n{}{}", String::from_iter(remarks), machine.to_file())
}
