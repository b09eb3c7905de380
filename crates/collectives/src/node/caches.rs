//! Moves cache lines between cores sooner, or spares them the move. None of it changes a result.

use std::cell::Cell;
use std::ptr::copy_nonoverlapping;
use std::time::Instant;

use super::Part;

pub const LINE_BYTES: usize = 64;
/// A shorter copy is not worth timing.
const LEAST_TIMED_BYTES: usize = 4 << 10;
/// Both ways are tried anew after so many copies, since ranks may have moved.
const COPIES_PER_PERIOD: u32 = 2048;
/// A way shows its speed only once it has been round the ring of chunks.
const COPIES_PER_TRIAL: u32 = 40;
/// Its reader pays more too, so going past the caches has to win by this much.
const LEAST_GAIN: f32 = 1.25;

/// Copies into memory that another core has just read.
///
/// Where the two share no cache, as across sockets or chiplets, each line that is written has to be
/// taken back first, and writing past the caches is twice as fast. Where they share one, it is slower.
#[derive(Default)]
pub struct Copier {
    /// Through the caches, and past them. It falls at once and rises slowly, to ignore interruptions.
    ns_per_byte: [Cell<f32>; 2],
    copies: Cell<u32>,
}

impl Copier {
    /// # Safety
    /// Both must be valid for this size, and apart.
    #[inline]
    pub unsafe fn copy(&self, source: Part, target: *mut u8) {
        // SAFETY: The caller vouches for both.
        unsafe {
            match source.size_bytes < LEAST_TIMED_BYTES || !cfg!(target_arch = "x86_64") {
                true => Part { address: target, ..source }.fill_from(source.address),
                false => self.copy_timed(source, target),
            }
        }
    }

    unsafe fn copy_timed(&self, source: Part, target: *mut u8) {
        let [through, past] = self.ns_per_byte.each_ref().map(Cell::get);
        let number = self.copies.replace(self.copies.get().wrapping_add(1));
        let streams = match number % COPIES_PER_PERIOD / COPIES_PER_TRIAL {
            0 => false,
            1 => true,
            _ => past * LEAST_GAIN < through,
        };
        let began = Instant::now();
        // SAFETY: The caller vouches for both.
        unsafe {
            match streams {
                true => copy_lines::<true>(source.address, target, source.size_bytes),
                false => Part { address: target, ..source }.fill_from(source.address),
            }
        }
        let measured = began.elapsed().as_nanos() as f32 / source.size_bytes as f32;
        let known = &self.ns_per_byte[usize::from(streams)];
        known.set(if known.get() > 0.0 { measured.min(1.25 * known.get()) } else { measured });
    }
}

/// Copies line by line, and with `STREAMS` past the caches. All is visible before any later store.
#[cfg(target_arch = "x86_64")]
unsafe fn copy_lines<const STREAMS: bool>(source: *const u8, target: *mut u8, size_bytes: usize) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
    let head_bytes = target.align_offset(LINE_BYTES).min(size_bytes);
    let tail_at = size_bytes - (size_bytes - head_bytes) % LINE_BYTES;
    // SAFETY: The caller vouches for both. The stores in the loop are aligned, and then fenced.
    unsafe {
        copy_nonoverlapping(source, target, head_bytes);
        for at in (head_bytes..tail_at).step_by(LINE_BYTES) {
            let line = source.add(at).cast::<[__m128i; 4]>().read_unaligned();
            for (index, value) in line.into_iter().enumerate() {
                let place = target.add(at).cast::<__m128i>().add(index);
                // Volatile, or the compiler would make the loop a `memcpy` again.
                if STREAMS { _mm_stream_si128(place, value) } else { place.write_volatile(value) }
            }
        }
        if STREAMS {
            _mm_sfence();
        }
        copy_nonoverlapping(source.add(tail_at), target.add(tail_at), size_bytes - tail_at);
    }
}

#[cfg(not(target_arch = "x86_64"))]
unsafe fn copy_lines<const STREAMS: bool>(source: *const u8, target: *mut u8, size_bytes: usize) {
    // SAFETY: The caller vouches for both.
    unsafe { copy_nonoverlapping(source, target, size_bytes) };
}

/// Like `memcpy`, which on AMD's processors is four times slower than a loop for some alignments.
///
/// # Safety
/// Both must be valid for this size, and apart.
#[inline]
pub unsafe fn copy(source: *const u8, target: *mut u8, size_bytes: usize) {
    const LEAST_LOOP_BYTES: usize = 2 << 10;
    // SAFETY: The caller vouches for both.
    unsafe {
        match size_bytes >= LEAST_LOOP_BYTES
            && source.addr() % LINE_BYTES != target.addr() % LINE_BYTES
        {
            true => copy_lines::<false>(source, target, size_bytes),
            false => copy_nonoverlapping(source, target, size_bytes),
        }
    }
}

/// Asks for a line that this core will soon write, or else read.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch(address: *const u8, to_write: bool) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: Both are hints, which never fault.
    unsafe {
        match to_write {
            true => {
                std::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
            }
            false => {
                std::arch::asm!("prefetcht0 [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
            }
        }
    }
}
