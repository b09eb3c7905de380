//! Tells whether a call on a stream will stay within its buffer.

use rankle_trace::format::live::FileWork;

/// The start of glibc's `FILE`. It cannot change, since `getc_unlocked` and `putc_unlocked` are
/// compiled into programs.
#[repr(C)]
struct Stream {
    _flags: std::ffi::c_int,
    read_at: usize,
    read_end: usize,
    _read_start: usize,
    _write_start: usize,
    write_at: usize,
    /// At the buffer's start unless the stream is fully buffered.
    write_end: usize,
}

/// Another thread can use the stream meanwhile, which costs one call its time at most.
///
/// # Safety
/// `stream` must be an open `FILE`.
#[inline(always)]
pub unsafe fn suffices(stream: usize, wanted: FileWork) -> bool {
    let stream = stream as *const Stream;
    // SAFETY: The caller vouches for the stream.
    unsafe {
        let (at, end, bytes) = match wanted {
            _ if !cfg!(target_env = "gnu") => return false,
            FileWork::Read(n) => (&raw const (*stream).read_at, &raw const (*stream).read_end, n),
            FileWork::Write(n) => {
                (&raw const (*stream).write_at, &raw const (*stream).write_end, n)
            }
            FileWork::Other => return false,
        };
        bytes <= end.read_volatile().saturating_sub(at.read_volatile()) as u64
    }
}
