//! What the user has set in the environment of a job's ranks.

use std::env;
use std::ffi::OsString;

/// One of Rankle's settings, unless it is empty. Open MPI passes only variables named `OMPI_*` to
/// other hosts.
pub fn get(name: &str) -> Option<OsString> {
    [name, &format!("OMPI_{name}")].into_iter().filter_map(env::var_os).find(|it| !it.is_empty())
}

/// Whether the user has turned something on.
pub fn is_turned_on(name: &str) -> bool {
    get(name).is_some() && !is_turned_off(name)
}

/// Whether the user has turned something off.
pub fn is_turned_off(name: &str) -> bool {
    let words = ["off", "0", "no", "false"];
    get(name).is_some_and(|value| words.iter().any(|word| value.eq_ignore_ascii_case(word)))
}
