//! Where the assembly of either processor hands over to Rust.

use rankle_mpi::Words;
use rankle_recorder::Caller;

use crate::ways::Way;

/// The stack that `enter` builds, up to the caller's own.
#[repr(C)]
pub struct Frame {
    words: Words,
    _padding: usize,
    frame_pointer: usize,
    return_address: usize,
}

pub unsafe extern "C-unwind" fn arrive<W: Way>(frame: *mut Frame, symbol: usize) -> usize {
    // SAFETY: `enter` has built the frame from the program's call. Words beyond the function's
    // own are whatever the stack held, and are never read.
    unsafe {
        let caller = Caller {
            return_address: (*frame).return_address,
            stack_pointer: frame.add(1) as usize,
            frame_pointer: (*frame).frame_pointer,
        };
        W::hand_over(symbol, &mut (*frame).words, &caller)
    }
}
