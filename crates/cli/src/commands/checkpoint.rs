use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use rankle_analysis::units::{UNKNOWN, bytes, count, counted};
use rankle_checkpoint::{Archive, Options, Pruned, State, VersionInfo, save_files_with_progress};
use rankle_report::plain_text;
use serde_json::{Value, json};

use crate::progress::Progress;
use crate::{CHECK_FAILED, messages};

/// Keep versions of restart files at the cost of their changes, and look after stores
#[derive(clap::Args)]
pub struct Checkpoint {
    #[command(subcommand)]
    action: Action,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Save files and folders as the next version
    Save {
        /// The store's folder, which is created if need be
        store: PathBuf,
        /// What to save, each under its own name
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// delta suits data that changes in place, and tree data that moves
        #[arg(long, default_value = "auto", value_parser = ["auto", "tree", "delta"])]
        method: String,
        /// Then keep only the newest N versions
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        keep: Option<u32>,
        /// The tree's leaf: a power of two from 32 to 65536 [default: 256]
        #[arg(long, value_name = "SIZE")]
        chunk: Option<String>,
        /// The memory that auto may use, such as 4GiB [default: a quarter of what is free]
        #[arg(long, value_name = "SIZE")]
        memory: Option<String>,
    },
    /// Write a version's files into a folder, replacing those of the same names
    Restore {
        /// The store's folder
        store: PathBuf,
        /// Which version [default: the newest intact one]
        #[arg(long, value_name = "N")]
        version: Option<u64>,
        /// Where to write, which is created if need be
        #[arg(short, long, value_name = "FOLDER")]
        output: PathBuf,
        /// Succeed, and write nothing, if no version has been saved yet
        #[arg(long, conflicts_with = "version")]
        if_any: bool,
    },
    /// List the versions
    List {
        /// The store's folder
        store: PathBuf,
    },
    /// Rebuild every version and check it; exit with 1 if any is damaged
    Verify {
        /// The store's folder
        store: PathBuf,
    },
    /// Remove old versions, and what interrupted saves left behind
    Prune {
        /// The store's folder
        store: PathBuf,
        /// Keep only the newest N versions [default: all]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
        keep: Option<u32>,
        /// Instead remove the versions that `verify` finds damaged
        #[arg(long, conflicts_with = "keep")]
        damaged: bool,
    },
}

/// A result, in both of its forms.
struct Outcome {
    json: Value,
    text: String,
    has_failed: bool,
}

impl Checkpoint {
    pub fn run(self) -> Result<ExitCode> {
        let Outcome { mut json, text, has_failed } = self.action.run().map_err(explained)?;
        json["schema"] = 1.into();
        messages::print(&if self.json { format!("{json:#}\n") } else { text })?;
        Ok(if has_failed { CHECK_FAILED.into() } else { ExitCode::SUCCESS })
    }
}

fn explained(error: rankle_checkpoint::Error) -> anyhow::Error {
    error.help().map(|help| messages::problem(error.what(), help)).unwrap_or_else(|| error.into())
}

impl Action {
    fn run(self) -> rankle_checkpoint::Result<Outcome> {
        let done = |json, text| Outcome { json, text, has_failed: false };
        Ok(match self {
            Self::Save { store, paths, method, keep, chunk, memory } => {
                let (mut options, keep) = (Options::default(), keep.map(|keep| keep.to_string()));
                let given = [
                    ("method", Some(method)),
                    ("keep", keep),
                    ("chunk", chunk),
                    ("memory", memory),
                ];
                for (key, value) in given {
                    value.map_or(Ok(()), |value| options.set(key, &value))?;
                }
                let progress = Progress::start();
                let show = move |done| progress.show("saving", done);
                let saved = save_files_with_progress(store, &paths, &options, show)?;
                saved.warnings.iter().for_each(|warning| messages::warning(warning));
                let (files, size) = (counted(saved.files, "file"), bytes(saved.size_bytes));
                let (version, stored) = (saved.version, bytes(saved.stored_bytes));
                done(
                    json!(saved),
                    format!("saved version {version}: {files}, {size}, in {stored}\n"),
                )
            }
            Self::Restore { store, if_any: true, .. } if Archive::is_unused(&store)? => {
                done(json!({ "version": null }), "there is no version to restore yet\n".into())
            }
            Self::Restore { store, version, output, .. } => {
                let restored = watched(store, "restoring")?.restore(version, &output)?;
                let (version, size) = (restored.version, bytes(restored.size_bytes));
                if let Some(newest) = restored.warnings.first() {
                    let older = format!("version {version} is the newest intact one");
                    messages::warning(&format!("{older}; {newest}"));
                }
                let (files, folder) = (counted(restored.files, "file"), output.to_string_lossy());
                let replaced = match restored.replaced {
                    0 => String::new(),
                    replaced => format!(", replacing {}", count(replaced)),
                };
                let folder = plain_text(&folder);
                let text =
                    format!("restored version {version} in {folder}: {files}, {size}{replaced}\n");
                done(json!(restored), text)
            }
            Self::List { store } => {
                let versions = Archive::open(store)?.versions()?;
                done(json!({ "versions": versions }), table(&versions))
            }
            Self::Verify { store } => verdict(&watched(store, "checking")?.verify()?),
            Self::Prune { store, keep, damaged } => {
                let keep = keep.map(|keep| keep as usize);
                let pruned = watched(store, "checking")
                    .and_then(|it| if damaged { it.remove_damaged() } else { it.prune(keep) })?;
                pruned.warnings.iter().for_each(|warning| messages::warning(warning));
                done(json!(pruned), pruning(&pruned, damaged || keep.is_some()))
            }
        })
    }
}

/// Its progress shows until it is dropped.
fn watched(store: PathBuf, step: &'static str) -> rankle_checkpoint::Result<Archive> {
    let progress = Mutex::new(Progress::start());
    let show = move |done| progress.lock().iter().for_each(|it| it.show(step, done));
    Ok(Archive::open(store)?.with_progress(show))
}

fn table(versions: &[VersionInfo]) -> String {
    if versions.is_empty() {
        return "the store has no versions\n".into();
    }
    // The formatter knows no year after 9999.
    let time = |time_s: u64| {
        let time = UNIX_EPOCH + Duration::from_secs(time_s.min(253_402_300_799));
        humantime::format_rfc3339_seconds(time).to_string().replace('T', " ").replace('Z', "")
    };
    let cells = |it: &VersionInfo| {
        let known = [
            ("version", Some(it.version.to_string())),
            ("saved (UTC)", it.saved_unix_s.map(time)),
            ("ranks", Some(count(it.ranks.into()))),
            ("regions", it.regions.map(count)),
            ("size", it.size_bytes.map(bytes)),
            ("stored", it.stored_bytes.map(bytes)),
        ];
        known.map(|(heading, cell)| (heading, cell.unwrap_or_else(|| UNKNOWN.into()))).into()
    };
    let lines = crate::table::table(versions.iter().map(cells), 0);
    format!("{}\n{}", lines.join("\n"), problems(versions))
}

/// One line for each run of versions with the same problem.
fn problems(versions: &[VersionInfo]) -> String {
    let describe = |run: &[VersionInfo]| {
        let which = match run {
            [first, .., last] => format!("versions {} to {}", first.version, last.version),
            _ => format!("version {}", run[0].version),
        };
        Some(format!("{which}: {}\n", plain_text(run[0].problem.as_ref()?)))
    };
    versions.chunk_by(|a, b| a.problem == b.problem).filter_map(describe).collect()
}

fn verdict(versions: &[VersionInfo]) -> Outcome {
    let intact: Vec<_> = versions.iter().filter(|it| it.state == State::Intact).collect();
    let (has_failed, all) =
        (intact.len() < versions.len(), counted(versions.len() as u64, "version"));
    let latest = intact.last().map(|it| it.version);
    let newest = latest.map_or(String::new(), |it| format!("; the newest intact one is {it}"));
    let text = format!("{}{} of {all} intact{newest}\n", problems(versions), intact.len());
    let json = json!({ "intact": !has_failed, "latest": latest, "versions": versions });
    Outcome { json, text, has_failed }
}

fn pruning(pruned: &Pruned, was_asked: bool) -> String {
    let (removed, freed) =
        (counted(pruned.removed.len() as u64, "version"), bytes(pruned.freed_bytes));
    let mut text = format!("removed {removed}, kept {} and freed {freed}\n", pruned.kept.len());
    if pruned.retained_bytes > 0 {
        text +=
            &format!("the kept ones build on {} of older files\n", bytes(pruned.retained_bytes));
    }
    if !was_asked {
        text += "to remove versions, say how many to keep with --keep N\n";
    }
    text
}
