//! libotf2, loaded at run time.
//!
//! Version 3 added parameters only at the ends of version 2's callbacks. A C function may ignore
//! its last arguments, so each callback declares those that it needs and serves both versions.

pub(super) mod constants;
pub(super) mod functions;
#[cfg(test)]
mod header_test;
mod search;

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

use functions::{Reading, Writing};

/// Any of the library's objects.
pub(super) type Handle = *mut c_void;

/// The loaded library. It stays loaded for good.
pub(super) struct Library {
    library: libloading::Library,
    pub reading: Reading,
    /// `None` before version 3.
    pub writing: Option<Writing>,
}

/// A function for the library to call for each record of one kind.
pub(super) struct Callback {
    /// The kind, as in the name of its setter.
    pub record: &'static str,
    pub function: *const c_void,
    /// For the test against the headers.
    #[cfg(test)]
    pub parameters: &'static [&'static str],
}

thread_local! {
    /// The first error since this thread last asked, which is the cause of any later ones.
    static CAUSE: Cell<c_int> = const { Cell::new(0) };
}

/// Takes the place of the library's printing. Codes below 0 are its warnings.
extern "C" fn note_error(
    _: Handle,
    _file: *const c_char,
    _line: u64,
    _function: *const c_char,
    code: c_int,
) -> c_int {
    if code > 0 && CAUSE.get() == 0 {
        CAUSE.set(code);
    }
    code
}

impl Library {
    /// The library, or what the search for it found.
    pub fn get() -> Result<&'static Self, String> {
        static LIBRARY: OnceLock<Library> = OnceLock::new();
        if let Some(library) = LIBRARY.get() {
            return Ok(library);
        }
        let library = search::find(Self::bind)?;
        Ok(LIBRARY.get_or_init(|| library))
    }

    fn bind(library: libloading::Library) -> Result<Self, String> {
        let reading = Reading::bind(&library)?;
        // SAFETY: The callback takes the first of the arguments that it is given.
        unsafe { (reading.Error_RegisterCallback)(note_error as _, std::ptr::null_mut()) };
        Ok(Self { reading, writing: Writing::bind(&library).ok(), library })
    }

    /// Whether it is version 3 or later.
    pub fn is_version_3(&self) -> bool {
        self.writing.is_some()
    }

    /// Turns a status into the library's words for its cause.
    #[inline]
    pub fn check(&self, status: c_int) -> Result<(), String> {
        if status == 0 { Ok(()) } else { Err(self.describe(status)) }
    }

    /// Whether an error has occurred that no status has told.
    pub fn check_unreported(&self) -> Result<(), String> {
        self.check(CAUSE.get())
    }

    /// As [`Self::check`], for a function that gives an object.
    pub fn made(&self, object: Handle) -> Result<Handle, String> {
        if object.is_null() { Err(self.describe(0)) } else { Ok(object) }
    }

    #[cold]
    fn describe(&self, status: c_int) -> String {
        let code = Some(CAUSE.take()).filter(|&cause| cause != 0).unwrap_or(status);
        if code == 0 {
            return "no reason given".into();
        }
        // SAFETY: It gives a static string for any code.
        unsafe { CStr::from_ptr((self.reading.Error_GetDescription)(code)) }
            .to_string_lossy()
            .into()
    }

    /// Puts callbacks into a new set for a reader of this kind, `EvtReader` or `GlobalDefReader`,
    /// and lends the set to `register`. Kinds of record that this version lacks are left out.
    pub fn with_callbacks(
        &self,
        reader: &str,
        callbacks: &[Callback],
        register: impl FnOnce(Handle) -> c_int,
    ) -> Result<(), String> {
        type New = unsafe extern "C" fn() -> Handle;
        type Set = unsafe extern "C" fn(Handle, *const c_void) -> c_int;
        type Delete = unsafe extern "C" fn(Handle);
        let name = |part: &str| format!("OTF2_{reader}Callbacks_{part}");
        // SAFETY: A test compares these types, and each callback's, with the headers.
        unsafe {
            let new = self.library.get::<New>(name("New").as_str());
            let delete = self.library.get::<Delete>(name("Delete").as_str());
            let (Ok(new), Ok(delete)) = (new, delete) else {
                return Err(format!("it lacks {}", name("New")));
            };
            let set = self.made(new())?;
            for Callback { record, function, .. } in callbacks {
                if let Ok(put) = self.library.get::<Set>(&name(&format!("Set{record}Callback"))) {
                    put(set, *function);
                }
            }
            let status = register(set);
            delete(set);
            self.check(status)
        }
    }
}

/// A path as the library takes it.
pub(super) fn c_path(path: &Path) -> Result<CString, String> {
    CString::new(path.as_os_str().as_bytes()).map_err(|_| "its name holds a zero byte".into())
}

/// An array that the library has passed to a callback.
///
/// # Safety
/// `first` has `count` elements for as long as the result is used, unless it is null.
pub(super) unsafe fn array<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: As the caller promises.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}
