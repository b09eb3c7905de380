//! What the user has set in the environment.

/// One of Rankle's settings. Open MPI passes only variables named `OMPI_*` to other hosts.
pub fn get(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).or_else(|| std::env::var_os(format!("OMPI_{name}")))
}

/// Whether the user has turned a part of the recording on.
pub fn is_turned_on(name: &str) -> bool {
    get(name).is_some_and(|value| !value.is_empty()) && !is_turned_off(name)
}

/// Whether the user has turned a part of the recording off.
pub fn is_turned_off(name: &str) -> bool {
    let words = ["off", "0", "no", "false"];
    get(name).is_some_and(|value| words.iter().any(|word| value.eq_ignore_ascii_case(word)))
}
