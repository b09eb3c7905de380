//! The library's archive, open for writing.

use std::ffi::{CString, c_int, c_void};
use std::io;
use std::path::Path;

use rankle_trace::Trace;

use crate::Error;
use crate::otf2::binding::constants::*;
use crate::otf2::binding::functions::Writing;
use crate::otf2::binding::{Handle, Library, c_path};
use crate::otf2::{CREATOR, HOW_TO_INSTALL};

const EVENT_CHUNK_BYTES: u64 = 1 << 20;
/// The group of all ranks must fit into one chunk.
const DEFINITION_BYTES_PER_RANK: u64 = 10;

/// Calls a function of the archive's library, and turns its status into a result.
macro_rules! call {
    ($archive:expr, $function:ident($($argument:expr),*)) => {{
        // SAFETY: Handles are used only while they are open, and each array comes with its length.
        let status = unsafe { ($archive.functions.$function)($($argument),*) };
        $archive.check(status)
    }};
}
pub(super) use call;

/// The library's `OTF2_FlushCallbacks`. Without the second, a flush leaves no event.
#[repr(C)]
struct FlushCallbacks(extern "C" fn() -> u8, Option<extern "C" fn() -> u64>);

extern "C" fn always_flush() -> u8 {
    FLUSH
}

static FLUSH_CALLBACKS: FlushCallbacks = FlushCallbacks(always_flush, None);

pub(super) struct Archive {
    library: &'static Library,
    pub functions: &'static Writing,
    pub handle: Handle,
    /// Each event that is written with it empties it.
    pub attributes: Handle,
}

impl Archive {
    /// Starts `traces.otf2` in an empty folder.
    pub fn create(library: &'static Library, folder: &Path, trace: &Trace) -> io::Result<Self> {
        let too_old = || {
            Error::new("writing OTF2 needs version 3 of libotf2, and this is older", HOW_TO_INSTALL)
        };
        let functions = library.writing.as_ref().ok_or_else(too_old)?;
        // An earlier reading on this thread is not this archive's fault.
        let _ = library.check_unreported();
        let folder = c_path(folder).map_err(io::Error::other)?;
        let definition_chunk_bytes =
            (DEFINITION_BYTES_PER_RANK * trace.processes().len() as u64).next_power_of_two();
        // SAFETY: The strings end, and the sizes are within the library's limits.
        let (handle, attributes) = unsafe {
            let handle = (functions.Archive_Open)(
                folder.as_ptr(),
                c"traces".as_ptr(),
                FILEMODE_WRITE,
                EVENT_CHUNK_BYTES,
                definition_chunk_bytes.clamp(CHUNK_SIZE_MIN, CHUNK_SIZE_MAX),
                SUBSTRATE_POSIX,
                COMPRESSION_NONE,
            );
            (library.made(handle).map_err(io::Error::other)?, (functions.AttributeList_New)())
        };
        let archive = Self { library, functions, handle, attributes };
        let creator = CString::new(format!("{CREATOR} {}", env!("CARGO_PKG_VERSION")))?;
        let flush = (&raw const FLUSH_CALLBACKS).cast::<c_void>();
        call!(archive, Archive_SetFlushCallbacks(handle, flush, std::ptr::null_mut()))?;
        call!(archive, Archive_SetSerialCollectiveCallbacks(handle))?;
        call!(archive, Archive_SetCreator(handle, creator.as_ptr()))?;
        let remark = CString::new(crate::remark::of(trace, &[]))?;
        call!(archive, Archive_SetDescription(handle, remark.as_ptr()))?;
        call!(archive, Archive_OpenEvtFiles(handle))?;
        call!(archive, Archive_OpenDefFiles(handle))?;
        Ok(archive)
    }

    #[inline]
    pub fn check(&self, status: c_int) -> io::Result<()> {
        self.library.check(status).map_err(io::Error::other)
    }

    /// The writer of a location's events. The location also gets its empty local definitions, which
    /// some tools insist on.
    pub fn events_of(&self, location: u64) -> io::Result<Handle> {
        let made = |object| self.library.made(object).map_err(io::Error::other);
        // SAFETY: The archive and its files are open.
        let definitions =
            made(unsafe { (self.functions.Archive_GetDefWriter)(self.handle, location) })?;
        call!(self, Archive_CloseDefWriter(self.handle, definitions))?;
        // SAFETY: As above.
        made(unsafe { (self.functions.Archive_GetEvtWriter)(self.handle, location) })
    }

    /// The writer of the global definitions.
    pub fn definitions(&self) -> io::Result<Handle> {
        // SAFETY: The archive is open.
        let writer = unsafe { (self.functions.Archive_GetGlobalDefWriter)(self.handle) };
        self.library.made(writer).map_err(io::Error::other)
    }

    pub fn close(mut self) -> io::Result<()> {
        call!(self, Archive_CloseEvtFiles(self.handle))?;
        call!(self, Archive_CloseDefFiles(self.handle))?;
        let handle = std::mem::take(&mut self.handle);
        call!(self, Archive_Close(handle))?;
        // Closing reports some failures only to the error callback.
        self.library.check_unreported().map_err(io::Error::other)
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        let _ = call!(self, AttributeList_Delete(self.attributes));
        if !self.handle.is_null() {
            let _ = call!(self, Archive_Close(self.handle));
        }
    }
}
