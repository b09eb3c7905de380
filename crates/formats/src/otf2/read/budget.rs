//! Bounds the library's buffers, of which every location that is being read has two.

use std::sync::{Condvar, Mutex, PoisonError};

const MAX_BYTES: u64 = 192 << 20;

#[derive(Default)]
pub(super) struct Budget {
    used_bytes: Mutex<u64>,
    freed: Condvar,
}

pub(super) struct Share<'a>(&'a Budget, u64);

impl Budget {
    /// Waits until there is room. Whoever needs more than all of it runs alone.
    pub fn take(&self, bytes: u64) -> Share<'_> {
        let bytes = bytes.min(MAX_BYTES);
        let used = self.used_bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let used = self.freed.wait_while(used, |used| *used + bytes > MAX_BYTES);
        *used.unwrap_or_else(PoisonError::into_inner) += bytes;
        Share(self, bytes)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        *self.0.used_bytes.lock().unwrap_or_else(PoisonError::into_inner) -= self.1;
        self.0.freed.notify_all();
    }
}
