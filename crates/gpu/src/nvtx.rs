//! Sends ranges to one of NVIDIA's profilers.
//!
//! NVTX has no library. A profiler names its own in `NVTX_INJECTION64_PATH`, and that fills in the
//! tables of functions which each user of NVTX offers it.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::Acquire};

use crate::binding;

/// Names a profiler's library.
pub const INJECTION_VARIABLE: &str = "NVTX_INJECTION64_PATH";

const VERSION: u16 = 3;
const CALLBACKS_TABLE: c_uint = 1;
const VERSION_TABLE: c_uint = 3;
/// For the modules from 1 on, the number of callback ids, with the unused 0.
const MODULE_SIZES: [usize; 6] = [16, 9, 15, 7, 16, 7];
const DOMAIN_MODULE: usize = 5;
const MARK: usize = 1;
const PUSH: usize = 4;
const POP: usize = 5;
const CREATE_DOMAIN: usize = 12;
const ASCII_MESSAGE: c_int = 1;
const UNSIGNED_PAYLOAD: c_int = 1;

static SLOTS: [[AtomicUsize; 16]; 6] = [const { [const { AtomicUsize::new(0) }; 16] }; 6];

#[repr(C)]
struct Attributes {
    version: u16,
    size_bytes: u16,
    category: u32,
    colour_type: c_int,
    colour: u32,
    payload_type: c_int,
    reserved: c_int,
    payload: u64,
    message_type: c_int,
    message: *const c_char,
}

#[repr(C)]
struct Callbacks {
    size_bytes: usize,
    module_table:
        unsafe extern "C" fn(c_uint, *mut *const *const AtomicUsize, *mut c_uint) -> c_int,
}

#[repr(C)]
struct VersionInfo {
    size_bytes: usize,
    version: u32,
    reserved: u32,
    hear_version: extern "C" fn(u32),
}

extern "C" fn export_table(id: c_uint) -> *const c_void {
    extern "C" fn hear_version(_: u32) {}
    static CALLBACKS: Callbacks = Callbacks { size_bytes: size_of::<Callbacks>(), module_table };
    static VERSION_INFO: VersionInfo = VersionInfo {
        size_bytes: size_of::<VersionInfo>(),
        version: VERSION as u32,
        reserved: 0,
        hear_version,
    };
    match id {
        CALLBACKS_TABLE => (&raw const CALLBACKS).cast(),
        VERSION_TABLE => (&raw const VERSION_INFO).cast(),
        _ => null(),
    }
}

/// A table has a null, the address of each function's slot, and a null, which its size leaves out.
unsafe extern "C" fn module_table(
    module: c_uint,
    table: *mut *const *const AtomicUsize,
    size: *mut c_uint,
) -> c_int {
    let at = (module as usize).wrapping_sub(1);
    let Some(&ids) = MODULE_SIZES.get(at) else { return 0 };
    let slots = SLOTS[at][1..ids].iter().map(std::ptr::from_ref);
    // A profiler asks once, and may keep it.
    let entries = Vec::from_iter([null()].into_iter().chain(slots).chain([null()])).leak();
    // SAFETY: Each is null, or a place to write to.
    unsafe {
        if let Some(table) = table.as_mut() {
            *table = entries.as_ptr();
        }
        if let Some(size) = size.as_mut() {
            *size = ids as c_uint;
        }
    }
    1
}

/// A domain of ranges, which do not nest with the program's own.
pub struct Domain {
    handle: usize,
    mark: Option<unsafe extern "C" fn(*mut c_void, *const Attributes)>,
    push: unsafe extern "C" fn(*mut c_void, *const Attributes) -> c_int,
    pop: unsafe extern "C" fn(*mut c_void) -> c_int,
}

/// A range, which ends when this is dropped, on the thread that began it.
pub struct Range<'a>(&'a Domain, std::marker::PhantomData<*const ()>);

/// # Safety
/// `F` must be the type that NVTX's header gives the function with this id.
unsafe fn function<F: Copy>(id: usize) -> Option<F> {
    let address = SLOTS[DOMAIN_MODULE - 1][id].load(Acquire);
    // SAFETY: The caller vouches for the type.
    (address != 0).then(|| unsafe { std::mem::transmute_copy(&address) })
}

impl Domain {
    /// Connects to the profiler that has started this process. The error reads well after "because".
    pub fn connect(name: &CStr) -> Result<Self, String> {
        let path = std::env::var_os(INJECTION_VARIABLE).filter(|path| !path.is_empty());
        let path = path.ok_or(
            "no profiler was listening; start the program under one, as in \
             `rankle record --nvtx -- mpirun nsys profile ./app`",
        )?;
        let library = binding::load(&path)
            .map_err(|error| format!("the profiler's library cannot be loaded ({error})"))?;
        let refused = || format!("the profiler's library {} takes no ranges", path.display());
        // SAFETY: These are the types in NVTX's header, and the library stays loaded.
        unsafe {
            let initialise: unsafe extern "C" fn(extern "C" fn(c_uint) -> *const c_void) -> c_int =
                *library.get("InitializeInjectionNvtx2").map_err(|_| refused())?;
            std::mem::forget(library);
            if initialise(export_table) == 0 {
                return Err(refused());
            }
            let (push, pop) = function(PUSH).zip(function(POP)).ok_or_else(refused)?;
            let create =
                function::<unsafe extern "C" fn(*const c_char) -> *mut c_void>(CREATE_DOMAIN);
            let handle = create.map_or(null_mut(), |create| create(name.as_ptr())) as usize;
            Ok(Self { handle, mark: function(MARK), push, pop })
        }
    }

    /// Begins a range. Profilers show the number beside the text.
    pub fn range(&self, text: &CStr, number: Option<u64>) -> Range<'_> {
        // SAFETY: The profiler copies what it keeps.
        unsafe { (self.push)(self.handle as _, &attributes(text, number)) };
        Range(self, std::marker::PhantomData)
    }

    /// Marks this moment.
    pub fn mark(&self, text: &CStr, number: Option<u64>) {
        // SAFETY: The same.
        self.mark.inspect(|mark| unsafe { mark(self.handle as _, &attributes(text, number)) });
    }
}

impl Drop for Range<'_> {
    fn drop(&mut self) {
        // SAFETY: This thread has pushed it.
        unsafe { (self.0.pop)(self.0.handle as _) };
    }
}

fn attributes(text: &CStr, number: Option<u64>) -> Attributes {
    Attributes {
        version: VERSION,
        size_bytes: size_of::<Attributes>() as u16,
        category: 0,
        colour_type: 0,
        colour: 0,
        payload_type: if number.is_some() { UNSIGNED_PAYLOAD } else { 0 },
        reserved: 0,
        payload: number.unwrap_or(0),
        message_type: ASCII_MESSAGE,
        message: text.as_ptr(),
    }
}
