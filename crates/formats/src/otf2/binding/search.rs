//! Where libotf2 may be.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

const VARIABLE: &str = "RANKLE_OTF2_LIBRARY";
/// Its own name, and Debian's.
const NAMES: [&str; 2] = ["libotf2.so", "libopen-trace-format2.so"];
/// The numbers after the name that are tried, from the newest. OTF2 3.0 has 10.
const INTERFACES: std::ops::RangeInclusive<u32> = 5..=16;

/// Gives the first library that loads and binds, or else a clause that says what was found.
pub(super) fn find<T>(bind: fn(libloading::Library) -> Result<T, String>) -> Result<T, String> {
    let load = |path: &Path| {
        // SAFETY: libotf2 runs nothing when it is loaded.
        let library = unsafe { libloading::Library::new(path) }.map_err(|error| {
            std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string)
        });
        library.and_then(bind)
    };
    if let Some(chosen) = env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(PathBuf::from) {
        let path = libraries_in(&chosen).into_iter().next().unwrap_or(chosen);
        let refusal =
            |why| format!("{VARIABLE} names {}, which is unusable: {why}", path.display());
        return load(&path).map_err(refusal);
    }

    // A loaded module's library comes first, since it is likely to have written the trace.
    let mut cause = "it was not found".to_owned();
    for path in beside_tools() {
        match load(&path) {
            Ok(library) => return Ok(library),
            Err(why) => cause = format!("{} is unusable: {why}", path.display()),
        }
    }
    let endings = INTERFACES.rev().map(|number| format!(".{number}")).chain([String::new()]);
    let mut names = endings.flat_map(|ending| NAMES.map(|name| format!("{name}{ending}")));
    names.find_map(|name| load(name.as_ref()).ok()).ok_or(cause)
}

/// The libraries of the installations whose tools are on the PATH.
fn beside_tools() -> Vec<PathBuf> {
    let tools = ["otf2-config", "otf2-print", "scorep"];
    let path = env::var_os("PATH").unwrap_or_default();
    let bins = env::split_paths(&path).filter(|bin| bin.is_absolute());
    let tools = bins.flat_map(|bin| tools.map(|tool| bin.join(tool)));
    let prefixes = tools.filter_map(|it| Some(it.canonicalize().ok()?.parent()?.parent()?.into()));
    let folders = prefixes.flat_map(|prefix: PathBuf| [prefix.join("lib"), prefix.join("lib64")]);
    folders.flat_map(|folder| libraries_in(&folder)).collect()
}

fn libraries_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_library = |name: &str| NAMES.iter().any(|start| name.starts_with(start));
    let entries = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_library));
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
