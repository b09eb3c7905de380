//! The line of Python that called mpi4py or used a file, through the C API of CPython 3.9 and later.
//!
//! mpi4py lets go of the interpreter's lock just before it calls MPI. Asking needs that lock, and
//! another thread could by then hold it while it waits for this very call. So the interpreter is
//! asked only while it has no other thread.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use rankle_mpi::loaded::global_symbol;
use rankle_trace::Source;
use rustc_hash::FxHashMap;

type PyObject = *mut c_void;

macro_rules! api {
    ($($field:ident $name:literal: fn($($parameter:ty),*) $(-> $result:ty)?,)*) => {
        struct Api { $($field: unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?,)* }

        impl Api {
            fn load() -> Option<Self> {
                // SAFETY: These are the signatures that the C API documents.
                Some(Self { $($field: unsafe {
                    std::mem::transmute::<usize, unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?>(
                        global_symbol($name)?,
                    )
                },)* })
            }
        }
    };
}

api! {
    is_initialized c"Py_IsInitialized": fn() -> c_int,
    thread_state c"PyGILState_GetThisThreadState": fn() -> *mut c_void,
    main_interpreter c"PyInterpreterState_Main": fn() -> *mut c_void,
    first_thread c"PyInterpreterState_ThreadHead": fn(*mut c_void) -> *mut c_void,
    next_thread c"PyThreadState_Next": fn(*mut c_void) -> *mut c_void,
    holds_lock c"PyGILState_Check": fn() -> c_int,
    lock c"PyGILState_Ensure": fn() -> c_int,
    unlock c"PyGILState_Release": fn(c_int),
    error_occurred c"PyErr_Occurred": fn() -> PyObject,
    clear_error c"PyErr_Clear": fn(),
    current_frame c"PyEval_GetFrame": fn() -> PyObject,
    frame_code c"PyFrame_GetCode": fn(PyObject) -> PyObject,
    frame_line c"PyFrame_GetLineNumber": fn(PyObject) -> c_int,
    frame_back c"PyFrame_GetBack": fn(PyObject) -> PyObject,
    attribute c"PyObject_GetAttrString": fn(PyObject, *const c_char) -> PyObject,
    as_utf8 c"PyUnicode_AsUTF8AndSize": fn(PyObject, *mut isize) -> *const c_char,
    retain c"Py_IncRef": fn(PyObject),
    release c"Py_DecRef": fn(PyObject),
}

/// A program that compiles new code for ever must not make the agent hold all of it.
const MAX_LINES: usize = 16_384;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Asker {
    Mpi,
    File,
}

impl Asker {
    fn passes_over(self, file: &str) -> bool {
        match self {
            Self::Mpi => file.contains("/mpi4py/"),
            Self::File => ["/lib/python3", "/lib64/python3", "<frozen ", "<__array_function__"]
                .iter()
                .any(|part| file.contains(part)),
        }
    }
}

/// The sites of the lines seen, by code object, line and function. `None` is a library's line.
#[derive(Default)]
pub struct Lines(FxHashMap<(usize, c_int, usize), Option<u32>>);

impl Lines {
    /// `None` if this thread is not running Python code, or is not the only one that does.
    pub fn site(&mut self, function: usize, site_of: impl Fn(Source) -> u32) -> Option<u32> {
        self.ask(function, Asker::Mpi, site_of)
    }

    /// The same for a file call: the first line outside the installed packages.
    pub fn file_site(&mut self, function: usize, site_of: impl Fn(Source) -> u32) -> Option<u32> {
        self.ask(function, Asker::File, site_of)
    }

    fn ask(
        &mut self,
        function: usize,
        asker: Asker,
        site_of: impl Fn(Source) -> u32,
    ) -> Option<u32> {
        static API: OnceLock<Option<Api>> = OnceLock::new();
        let api = API.get_or_init(Api::load).as_ref()?;
        // SAFETY: Before the lock is taken, only this thread's state and two pointers are read.
        unsafe {
            let own = ((api.is_initialized)() != 0)
                .then(|| (api.thread_state)())
                .filter(|own| !own.is_null())?;
            if (api.first_thread)((api.main_interpreter)()) != own
                || !(api.next_thread)(own).is_null()
                // Code that keeps the lock over a file call may be in the middle of anything.
                || (asker == Asker::File && (api.holds_lock)() != 0)
            {
                return None;
            }
            let _locked = Locked(api, (api.lock)());
            (api.error_occurred)().is_null().then(|| self.walk(api, function, asker, site_of))?
        }
    }

    /// # Safety
    /// The interpreter's lock must be held, with no exception pending.
    unsafe fn walk(
        &mut self,
        api: &Api,
        function: usize,
        asker: Asker,
        site_of: impl Fn(Source) -> u32,
    ) -> Option<u32> {
        // SAFETY: Each reference that is taken is released, except those to the code objects in
        // the map, whose addresses must not be used again.
        unsafe {
            let mut frame = (api.current_frame)();
            (api.retain)(frame);
            let mut site = None;
            while !frame.is_null() {
                let (code, line) = ((api.frame_code)(frame), (api.frame_line)(frame));
                let key = (code as usize, line, function);
                site = self.0.get(&key).copied().flatten();
                if site.is_none() && !self.0.contains_key(&key) && self.0.len() < MAX_LINES {
                    let file = text_of(api, code, c"co_filename");
                    site =
                        (!file.as_ref().is_some_and(|file| asker.passes_over(file))).then(|| {
                            let function = text_of(api, code, c"co_name");
                            site_of(Source { function, file, line: line.try_into().ok() })
                        });
                    (api.retain)(code);
                    self.0.insert(key, site);
                }
                let is_library = site.is_none() && self.0.contains_key(&key);
                let back = if is_library { (api.frame_back)(frame) } else { null_mut() };
                (api.release)(code);
                (api.release)(std::mem::replace(&mut frame, back));
            }
            site
        }
    }
}

/// Lets go of the interpreter's lock, also after a panic.
struct Locked(&'static Api, c_int);

impl Drop for Locked {
    fn drop(&mut self) {
        // SAFETY: This is what taking the lock returned, on this thread.
        unsafe { (self.0.unlock)(self.1) };
    }
}

unsafe fn text_of(api: &Api, object: PyObject, attribute: &CStr) -> Option<String> {
    // SAFETY: The caller holds the lock, and the text is copied before its object is released.
    unsafe {
        let value = (api.attribute)(object, attribute.as_ptr());
        let utf8 =
            if value.is_null() { std::ptr::null() } else { (api.as_utf8)(value, null_mut()) };
        let text = (!utf8.is_null()).then(|| CStr::from_ptr(utf8).to_string_lossy().into_owned());
        (api.release)(value);
        (api.clear_error)();
        text
    }
}
