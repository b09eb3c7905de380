//! Keeps the recorder's own system calls from changing the program's `errno`.

/// Puts `errno` back when dropped.
pub struct KeptErrno(*mut std::ffi::c_int, std::ffi::c_int);

impl KeptErrno {
    #[inline]
    pub fn new() -> Self {
        // SAFETY: This thread's errno is always there.
        unsafe {
            let place = libc::__errno_location();
            Self(place, *place)
        }
    }
}

impl Drop for KeptErrno {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: The pointer keeps this on the thread whose errno it is.
        unsafe { *self.0 = self.1 };
    }
}
