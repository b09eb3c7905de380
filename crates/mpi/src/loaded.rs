//! The executable and libraries that this process has loaded, and the symbols in them.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ops::Range;

/// One loaded ELF file. Its memory is valid only while it stays loaded.
#[derive(Clone, Debug)]
pub struct Object {
    /// Its path as the loader has it: empty for the executable.
    pub path: CString,
    /// What is added to its virtual addresses.
    pub bias: usize,
    /// Its program headers.
    pub segments: Vec<libc::Elf64_Phdr>,
}

impl Object {
    /// All of them, in the order of loading.
    pub fn all() -> Vec<Self> {
        unsafe extern "C" fn add(
            info: *mut libc::dl_phdr_info,
            _: usize,
            all: *mut c_void,
        ) -> c_int {
            // SAFETY: The loader passes a valid description, and `all` is the vector below.
            unsafe {
                let info = &*info;
                let named = !info.dlpi_name.is_null();
                (*all.cast::<Vec<Object>>()).push(Object {
                    path: if named { CStr::from_ptr(info.dlpi_name) } else { c"" }.into(),
                    bias: info.dlpi_addr as usize,
                    segments: std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into())
                        .into(),
                });
            }
            0
        }
        let mut all: Vec<Self> = Vec::new();
        // SAFETY: The callback uses the pointer as the vector that it is.
        unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
        all
    }

    /// The one that holds `address`.
    pub fn containing(address: usize) -> Option<Self> {
        Self::all().into_iter().find(|object| object.contains(address))
    }

    /// The one that holds this code.
    pub fn own() -> Option<Self> {
        Self::containing(Self::own as *const () as usize)
    }

    /// Where its segments of one type lie in memory.
    pub fn ranges(&self, segment_type: u32) -> impl Iterator<Item = Range<usize>> + '_ {
        let segments = self.segments.iter().filter(move |segment| segment.p_type == segment_type);
        segments.map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            start..start + segment.p_memsz as usize
        })
    }

    /// Whether `address` lies in it.
    pub fn contains(&self, address: usize) -> bool {
        self.ranges(libc::PT_LOAD).any(|range| range.contains(&address))
    }

    /// A symbol in it or in the libraries that it needs, even if they were loaded locally.
    pub fn symbol(&self, name: &CStr) -> Option<usize> {
        // SAFETY: RTLD_NOLOAD runs no code, and closing only undoes this opening.
        unsafe {
            let handle = libc::dlopen(self.path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
            if handle.is_null() {
                libc::dlerror();
                return None;
            }
            let address = look_up(handle, name);
            libc::dlclose(handle);
            address
        }
    }

    /// Its GNU build id, in hexadecimal.
    ///
    /// # Safety
    /// It must still be loaded.
    pub unsafe fn build_id(&self) -> Option<String> {
        // SAFETY: The notes lie in a loaded segment.
        self.build_id_through(|range| unsafe {
            Some(std::slice::from_raw_parts(range.start as *const u8, range.len()))
        })
    }

    /// The same, where `read` gives parts of its loaded segments.
    pub fn build_id_through<Bytes: AsRef<[u8]>>(
        &self,
        read: impl Fn(Range<usize>) -> Option<Bytes>,
    ) -> Option<String> {
        const NT_GNU_BUILD_ID: usize = 3;
        self.ranges(libc::PT_NOTE).filter(|range| self.contains(range.start)).find_map(|range| {
            let bytes = read(range)?;
            let mut notes = bytes.as_ref();
            loop {
                let word =
                    |at: usize| Some(u32::from_ne_bytes(*notes.get(at..)?.first_chunk()?) as usize);
                let (name_bytes, value_bytes) = (word(0)?, word(4)?);
                let value_at = 12 + name_bytes.next_multiple_of(4);
                if word(8)? == NT_GNU_BUILD_ID && notes.get(12..12 + name_bytes)? == b"GNU\0" {
                    let value = notes.get(value_at..value_at + value_bytes)?;
                    return Some(value.iter().map(|byte| format!("{byte:02x}")).collect());
                }
                notes = notes.get(value_at + value_bytes.next_multiple_of(4)..)?;
            }
        })
    }
}

/// # Safety
/// `handle` must be open, or one of the loader's special handles.
unsafe fn look_up(handle: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: The caller vouches for the handle. Reading the error keeps it from the program.
    unsafe {
        let address = libc::dlsym(handle, name.as_ptr());
        if address.is_null() {
            libc::dlerror();
        }
        (!address.is_null()).then_some(address as usize)
    }
}

/// The first definition in the global scope, which is the one that the program uses.
pub fn global_symbol(name: &CStr) -> Option<usize> {
    // SAFETY: This is a special handle.
    unsafe { look_up(libc::RTLD_DEFAULT, name) }
}

/// The definition in the global scope that the library holding this code hides.
pub fn next_global_symbol(name: &CStr) -> Option<usize> {
    // SAFETY: This is a special handle.
    unsafe { look_up(libc::RTLD_NEXT, name) }
}

/// The definition that code at `caller` would reach if the library holding this code were absent.
pub fn next_symbol(name: &CStr, caller: usize) -> Option<usize> {
    next_global_symbol(name).or_else(|| {
        // Interpreters load their MPI locally, so only the caller's own libraries lead to it.
        let own = Object::own()?;
        let mut objects = Object::all();
        objects.sort_by_key(|object| !object.contains(caller));
        let mut found = objects.iter().filter_map(|object| object.symbol(name));
        found.find(|&address| !own.contains(address))
    })
}
