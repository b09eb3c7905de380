//! Where NVRTC and CUPTI may be.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use crate::binding;

/// The libraries to try, best first, for a driver of this CUDA version.
pub(crate) fn candidates(driver_version: u32) -> Vec<PathBuf> {
    let names = [driver_version, driver_version.saturating_sub(1)].map(library_name);
    if let Some(chosen) = variable("RANKLE_NVRTC") {
        let inside = names.iter().map(|name| chosen.join(name)).find(|path| path.exists());
        return vec![inside.unwrap_or(chosen)];
    }
    // The program's own comes first: a second copy would cost 100 MB.
    let mut found: Vec<PathBuf> =
        names.iter().filter(|name| binding::loaded(name).is_some()).map(Into::into).collect();
    let folders = folders();
    for name in &names {
        found.push(name.into());
        found.extend(folders.iter().map(|folder| folder.join(name)).filter(|path| path.exists()));
    }
    // One that is too new is found only to be named in the error.
    found.push(library_name(driver_version + 1).into());
    found
}

/// Whether this candidate is a name for the loader to look up, which need not exist.
pub(crate) fn is_guess(path: &Path) -> bool {
    path.components().count() == 1 && variable("RANKLE_NVRTC").is_none()
}

/// The same for CUPTI.
pub(crate) fn cupti_candidates(driver_version: u32) -> Vec<PathBuf> {
    let names =
        Vec::from_iter((12..=driver_version.max(12)).rev().map(|it| format!("libcupti.so.{it}")));
    let inside = |folder: &Path| {
        Vec::from_iter(names.iter().map(|name| folder.join(name)).filter(|path| path.exists()))
    };
    if let Some(chosen) = chosen_cupti() {
        return vec![inside(&chosen).into_iter().next().unwrap_or(chosen)];
    }
    let mut found: Vec<PathBuf> =
        names.iter().filter(|name| binding::loaded(name).is_some()).map(Into::into).collect();
    // pip's comes before the system's: a PyTorch that is imported later gets the one that is loaded.
    let (of_pip, of_toolkits): (Vec<_>, Vec<_>) = folders()
        .into_iter()
        .partition(|it| it.iter().any(|part| part.as_encoded_bytes().ends_with(b"-packages")));
    found.extend(of_pip.iter().flat_map(|folder| inside(folder)));
    found.extend(names.iter().map(Into::into));
    for folder in of_toolkits {
        found.extend(inside(&folder));
        found.extend(inside(&folder.with_file_name("extras/CUPTI/lib64")));
    }
    found
}

pub(crate) fn is_cupti_chosen() -> bool {
    chosen_cupti().is_some()
}

/// Open MPI passes only variables named `OMPI_*` to other hosts.
fn chosen_cupti() -> Option<PathBuf> {
    variable("RANKLE_CUPTI").or_else(|| variable("OMPI_RANKLE_CUPTI"))
}

fn library_name(version: u32) -> String {
    if version == 11 { "libnvrtc.so.11.2".into() } else { format!("libnvrtc.so.{version}") }
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(Into::into)
}

fn paths_in(name: &str) -> Vec<PathBuf> {
    let list = env::var_os(name).unwrap_or_default();
    env::split_paths(&list).filter(|path| path.is_absolute()).collect()
}

/// The library folders of CUDA toolkits, conda environments and pip's packages.
fn folders() -> Vec<PathBuf> {
    let named = ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"];
    let mut prefixes: Vec<PathBuf> = named.into_iter().filter_map(variable).collect();
    prefixes.extend(paths_in("PATH").iter().filter_map(|bin| Some(bin.parent()?.to_owned())));
    prefixes.extend(variable("HOME").map(|home| home.join(".local")));
    prefixes.push("/usr/local/cuda".into());

    let maps = fs::read("/proc/self/maps").unwrap_or_default();
    let mut sites = sites_in_use(&String::from_utf8_lossy(&maps));
    sites.extend(paths_in("PYTHONPATH"));
    sites.extend(prefixes.iter().flat_map(|prefix| sites_under(prefix)));

    let of_pip = sites.iter().flat_map(|site| children(&site.join("nvidia")));
    let of_toolkits = prefixes.iter().flat_map(|prefix| [prefix.join("lib64"), prefix.join("lib")]);
    of_pip.map(|package| package.join("lib")).chain(of_toolkits).collect()
}

/// The package folders from which a Python process has loaded libraries.
fn sites_in_use(maps: &str) -> Vec<PathBuf> {
    let site = |line: &str| {
        let path = &line[line.find('/')?..];
        Some(PathBuf::from(&path[..path.find("-packages/")? + "-packages".len()]))
    };
    let mut sites: Vec<_> = maps.lines().filter_map(site).collect();
    sites.sort();
    sites.dedup();
    sites
}

fn sites_under(prefix: &Path) -> Vec<PathBuf> {
    let mut pythons = children(&prefix.join("lib"));
    pythons.retain(|path| {
        path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"python3"))
    });
    pythons.iter().flat_map(|lib| [lib.join("site-packages"), lib.join("dist-packages")]).collect()
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_python_process_gives_its_environment_away() {
        let maps = "7f00-7f01 r-xp 0 08:01 12  /usr/lib/libc.so.6\n\
                    7f01-7f02 r-xp 0 08:01 13  /my env/lib/python3.12/site-packages/cupy/a.so\n\
                    7f02-7f03 rw-p 0 00:00 0   [heap]\n";
        assert_eq!(sites_in_use(maps), [Path::new("/my env/lib/python3.12/site-packages")]);
    }
}
