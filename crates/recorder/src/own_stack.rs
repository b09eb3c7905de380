//! Where the calling thread's stack lies. A coroutine runs on another.

use std::cell::Cell;
use std::ops::Range;

thread_local!(static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) });

/// Empty if that cannot be told. The first call on a thread allocates.
pub fn range() -> Range<usize> {
    known_range().unwrap_or_else(|| {
        let (mut start, mut size_bytes) = (std::ptr::null_mut(), 0);
        // SAFETY: The attributes are read only if they were filled, and are then released.
        unsafe {
            let mut attributes = std::mem::zeroed();
            if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
                libc::pthread_attr_getstack(&attributes, &mut start, &mut size_bytes);
                libc::pthread_attr_destroy(&mut attributes);
            }
        }
        let range = start as usize..start as usize + size_bytes;
        BOUNDS.set(Some((range.start, range.end)));
        range
    })
}

/// The same, if this thread has asked before.
pub fn known_range() -> Option<Range<usize>> {
    BOUNDS.get().map(|(start, end)| start..end)
}
