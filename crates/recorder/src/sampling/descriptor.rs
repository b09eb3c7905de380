//! The descriptor of a perf event, in a process whose program knows nothing of it.

use std::ffi::c_int;
use std::io;

use perf_event_open_sys::ioctls;

pub fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// It is read and closed past the C library, whose functions are recorded and can cancel a thread.
pub struct Descriptor {
    number: c_int,
    /// The kernel's, which no other event ever has.
    event_id: u64,
}

fn event_id(number: c_int) -> io::Result<u64> {
    let mut id = 0;
    // SAFETY: It writes one integer, and other kinds of file refuse the request.
    checked(unsafe { ioctls::ID(number, &mut id) }).map(|_| id)
}

impl Descriptor {
    /// Moves a new one out of the program's way, which leaves that three quarters of its limit.
    pub fn set_aside(opened: c_int) -> io::Result<Self> {
        const AMPLE: libc::rlim_t = 32_768;
        let first = Self { number: opened, event_id: event_id(opened)? };
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: The first only fills `limit`, and the second copies a descriptor of ours.
        let number = checked(unsafe {
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            let least = if limit.rlim_cur < AMPLE { limit.rlim_cur / 4 * 3 } else { 1024 };
            libc::fcntl(opened, libc::F_DUPFD_CLOEXEC, least as c_int)
        })?;
        Ok(Self { number, event_id: first.event_id })
    }

    /// An error once the program has closed it, and so may have a file of its own there.
    pub fn number(&self) -> io::Result<c_int> {
        let is_ours = event_id(self.number)? == self.event_id;
        is_ours.then_some(self.number).ok_or_else(|| io::Error::from_raw_os_error(libc::EBADF))
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let Ok(number) = self.number() {
            // SAFETY: It is ours.
            unsafe { libc::syscall(libc::SYS_close, number) };
        }
    }
}
