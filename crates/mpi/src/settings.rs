//! What the user has set in the environment of a job's ranks.

use std::env;
use std::ffi::OsString;

/// Turns scaled recording on.
pub const SCALED: &str = "RANKLE_SCALED";
/// The size budget of the whole run.
pub const BUDGET_BYTES: &str = "RANKLE_BUDGET_BYTES";
/// `START:END` after `MPI_Init`, where the end may be left out.
pub const WINDOW_NS: &str = "RANKLE_WINDOW_NS";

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
