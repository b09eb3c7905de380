//! Memory for the length of one call. Fresh pages cost more than the copy into them, so it is kept.

use std::sync::{Mutex, PoisonError};

use crate::node::Part;

const MAX_KEPT_BYTES: usize = 64 << 20;

/// Aligned for any element.
type Unit = u128;

static KEPT: Mutex<Vec<Vec<Unit>>> = Mutex::new(Vec::new());

/// Its content is undefined at first.
pub struct Scratch {
    memory: Vec<Unit>,
    pub part: Part,
}

impl Scratch {
    pub fn new(size_bytes: usize) -> Self {
        let units = size_bytes.div_ceil(size_of::<Unit>());
        let kept = || KEPT.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let kept = (units > 0).then(kept).flatten().filter(|it| it.capacity() >= units);
        let mut memory = kept.unwrap_or_else(|| Vec::with_capacity(units));
        Self { part: Part { address: memory.as_mut_ptr().cast(), size_bytes }, memory }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.memory.capacity() > 0 {
            let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
            let units: usize = kept.iter().chain([&self.memory]).map(Vec::capacity).sum();
            if units * size_of::<Unit>() <= MAX_KEPT_BYTES {
                kept.push(std::mem::take(&mut self.memory));
            }
        }
    }
}
