//! The way in on any processor: ordinary functions. They cannot see their return address, so the
//! recorder unwinds the stack on every call, which costs about a microsecond.

use rankle_mpi::Words;
use rankle_recorder::Caller;

use crate::ways::Way;

/// Defines one symbol.
macro_rules! export {
    ($index:literal, $name:ident, $way:ty, $($word:ident)*) => {
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($word: usize),*) -> usize {
            // SAFETY: These are the program's arguments to this symbol.
            unsafe { entry::enter::<$way>($index, &[$($word),*]) }
        }
    };
}

#[inline(never)]
pub unsafe fn enter<W: Way>(symbol: usize, arguments: &[usize]) -> usize {
    let mut words = Words::default();
    words.iter_mut().zip(arguments).for_each(|(word, argument)| *word = *argument);
    let caller = Caller { return_address: enter::<W> as *const () as usize, ..Caller::default() };
    // SAFETY: The caller vouches for the arguments.
    unsafe { W::hand_over(symbol, &mut words, &caller) }
}
