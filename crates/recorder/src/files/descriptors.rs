//! Tells regular files from pipes, sockets and the kernel's own files. Safe in signal handlers.

use std::ffi::c_int;
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::errno::KeptErrno;
use crate::recording::Recording;

/// A descriptor can be closed out of sight, so an answer is kept for this long at most.
pub const KEPT_FOR: Duration = Duration::from_millis(100);

/// For each hash of a descriptor: a period of time, the descriptor, a set bit and the answer.
static ANSWERS: [AtomicU64; 4096] = [const { AtomicU64::new(0) }; 4096];

fn place_of(descriptor: c_int) -> &'static AtomicU64 {
    &ANSWERS[descriptor as usize % ANSWERS.len()]
}

pub fn forget(descriptor: c_int) {
    place_of(descriptor).store(0, Relaxed);
}

/// However old it is. That is enough for a stream's buffer, which an earlier call has set up.
#[inline]
pub fn last_answer(descriptor: c_int) -> Option<bool> {
    let answer = place_of(descriptor).load(Relaxed);
    let is_about_it = (answer >> 2) as u32 == descriptor as u32 && answer & 2 != 0;
    is_about_it.then_some(answer & 1 == 1)
}

#[inline]
pub fn is_regular(descriptor: c_int, now_ticks: u64, recording: &Recording) -> bool {
    let question = now_ticks >> recording.file_period_bits << 34 | (descriptor as u64) << 2 | 2;
    match place_of(descriptor).load(Relaxed) {
        _ if descriptor < 0 => false,
        answer if answer & !1 == question => answer & 1 == 1,
        // The child of a vfork shares this memory, but not the descriptors.
        _ if !recording.is_own_process() => false,
        _ => ask_kernel(descriptor)
            .inspect(|&answer| place_of(descriptor).store(question | u64::from(answer), Relaxed))
            .unwrap_or(false),
    }
}

/// `None` if it is not open. Unlike `fstat` and `fstatfs`, this sends nothing to a file server.
#[cold]
fn ask_kernel(descriptor: c_int) -> Option<bool> {
    let _errno = KeptErrno::new();
    let (mut facts, mut old_facts) = (MaybeUninit::<libc::statx>::zeroed(), MaybeUninit::zeroed());
    let flags = libc::AT_EMPTY_PATH | libc::AT_STATX_DONT_SYNC;
    // SAFETY: Each call only fills its facts, for which zeros are valid too.
    let (mode, major_device) = unsafe {
        let (path, place) = (c"".as_ptr(), facts.as_mut_ptr());
        if libc::syscall(libc::SYS_statx, descriptor, path, flags, libc::STATX_TYPE, place) == 0 {
            (u32::from((*place).stx_mode), (*place).stx_dev_major)
        } else {
            (libc::fstat(descriptor, old_facts.as_mut_ptr()) == 0).then_some(())?;
            (old_facts.assume_init().st_mode, 0)
        }
    };
    Some(mode & libc::S_IFMT == libc::S_IFREG && (major_device != 0 || !is_kernels(descriptor)))
}

/// Whether it lies under /proc or /sys, or has no path.
fn is_kernels(descriptor: c_int) -> bool {
    let (mut link, mut path) = ([0_u8; 32], [0_u8; 6]);
    let _ = write!(&mut link[..], "/proc/self/fd/{descriptor}");
    // SAFETY: The link's name ends in a zero, and it writes at most the length given.
    let size_bytes =
        unsafe { libc::readlink(link.as_ptr().cast(), path.as_mut_ptr().cast(), path.len()) };
    size_bytes > 0 && (path[0] != b'/' || path == *b"/proc/" || path.starts_with(b"/sys/"))
}
