//! The Python package's way to traces and their figures, through `ctypes`. It is apart from
//! librankle so that programs which link that do not carry every reader.
//!
//! Only `bindings/python/rankle/_native_traces.py` calls it, so none of this is promised. Each
//! function answers in JSON, `{"Ok": …}` or `{"Err": {"kind": …, "message": …}}`, and the caller
//! gives that text back to [`rankle_trace_free_answer`].

use std::ffi::{CStr, CString, OsStr, c_char};
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::str::FromStr;

use rankle_formats::{Options, Target};
use rankle_trace::Trace;
use serde::Serialize;

#[derive(Serialize)]
struct Failure {
    /// One of the kinds of rankle.h.
    kind: &'static str,
    message: String,
}

fn usage(message: impl Display) -> Failure {
    Failure { kind: "usage", message: message.to_string() }
}

fn answer<T: Serialize>(body: impl FnOnce() -> Result<T, Failure>) -> *mut c_char {
    const FAULT: &CStr = cr#"{"Err": {"kind": "internal", "message": "Rankle has failed; please report the lines on standard error"}}"#;
    let text =
        catch_unwind(AssertUnwindSafe(|| CString::new(serde_json::to_vec(&body()).ok()?).ok()));
    text.ok().flatten().unwrap_or_else(|| FAULT.into()).into_raw()
}

fn path_of(text: &CStr) -> &Path {
    Path::new(OsStr::from_bytes(text.to_bytes()))
}

fn parsed<T: FromStr<Err: Display>>(what: &str, text: &CStr) -> Result<T, Failure> {
    let text = text.to_string_lossy();
    text.parse().map_err(|error| usage(format!("{text:?} is no {what}: {error}")))
}

/// Opens a trace. An empty `time_unit` leaves the unit to the file.
///
/// # Safety
/// `path` and `time_unit` are strings, and `trace` can be written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_trace_open(
    path: *const c_char,
    time_unit: *const c_char,
    trace: *mut *mut Trace,
) -> *mut c_char {
    // SAFETY: The caller vouches for the pointers.
    let (path, time_unit, trace) =
        unsafe { (CStr::from_ptr(path), CStr::from_ptr(time_unit), &mut *trace) };
    answer(|| {
        let time_unit =
            (!time_unit.is_empty()).then(|| parsed("time unit", time_unit)).transpose()?;
        let opened = rankle_open::open(path_of(path), Options { time_unit }, &|_, _| {}).map_err(
            |error| {
                let cause =
                    error.cause.map(|cause| format!("\n  cause: {cause}")).unwrap_or_default();
                let help = error.help.replace("--time-unit", "time_unit");
                let kind = if path_of(path).exists() { "damaged" } else { "missing" };
                Failure { kind, message: format!("{}{cause}\n  help: {help}", error.what) }
            },
        )?;
        *trace = Box::into_raw(Box::new(opened));
        Ok(())
    })
}

/// The figures of `rankle report --json`.
///
/// # Safety
/// `trace` is open, and `window` is a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_trace_figures(
    trace: *const Trace,
    window: *const c_char,
) -> *mut c_char {
    // SAFETY: The caller vouches for the pointers.
    let (trace, window) = unsafe { (&*trace, CStr::from_ptr(window)) };
    answer(|| rankle_analysis::analyse(trace, parsed("window", window)?, |_| {}).map_err(usage))
}

/// Writes one table as Parquet.
///
/// # Safety
/// `trace` is open, and `table` and `path` are strings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_trace_write_parquet(
    trace: *const Trace,
    table: *const c_char,
    path: *const c_char,
) -> *mut c_char {
    // SAFETY: The caller vouches for the pointers.
    let (trace, table, path) = unsafe { (&*trace, CStr::from_ptr(table), CStr::from_ptr(path)) };
    answer(|| {
        let target = Target::Parquet(parsed("table", table)?);
        rankle_formats::write(trace, target, path_of(path), &|_| {}).map(drop).map_err(|error| {
            let message =
                format!("{error}\n  help: set TMPDIR to a folder with room for the table");
            Failure { kind: "system", message }
        })
    })
}

/// Frees a trace.
///
/// # Safety
/// `trace` is open, and nothing uses it any more.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_trace_close(trace: *mut Trace) {
    // SAFETY: `rankle_trace_open` made it from a box.
    drop(unsafe { Box::from_raw(trace) });
}

/// Frees an answer.
///
/// # Safety
/// `text` is an answer that has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rankle_trace_free_answer(text: *mut c_char) {
    // SAFETY: `answer` made it from a `CString`.
    drop(unsafe { CString::from_raw(text) });
}
