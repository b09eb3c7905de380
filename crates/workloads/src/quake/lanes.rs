//! A few cells at once, in a form that the compiler turns into vector instructions.
//!
//! Each lane gets the plain operations, with no fused multiply-add, so neither the width nor the
//! instruction set changes a bit.

use std::ops::{Add, Mul, Sub};

/// The cells in one vector of AVX2.
pub const WIDTH: usize = 4;

#[derive(Clone, Copy)]
pub struct Lanes<const N: usize>([f64; N]);

impl<const N: usize> Lanes<N> {
    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    pub fn load(values: &[f64], start: usize) -> Self {
        let mut lanes = [0.0; N];
        lanes.copy_from_slice(&values[start..start + N]);
        Self(lanes)
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f64], start: usize) {
        values[start..start + N].copy_from_slice(&self.0);
    }

    #[inline(always)]
    pub fn add_to(self, values: &mut [f64], start: usize) {
        (Self::load(values, start) + self).store(values, start);
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $operator:tt,)*) => {$(
        impl<const N: usize> $name for Lanes<N> {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for lane in 0..N {
                    self.0[lane] $operator other.0[lane];
                }
                self
            }
        }
    )*};
}

operators! { Add add +=, Sub sub -=, Mul mul *=, }

/// Runs the body down a column, with `$lanes` as the type of the cells from `$k` on: single cells
/// first, so that whole vectors end at the bottom.
macro_rules! down {
    ($cells:expr, |$k:ident, $lanes:ident| $body:block) => {
        let mut $k = 0;
        while $k < $cells % WIDTH {
            type $lanes = Lanes<1>;
            $body
            $k += 1;
        }
        while $k + WIDTH <= $cells {
            type $lanes = Lanes<WIDTH>;
            $body
            $k += WIDTH;
        }
    };
}

pub(super) use down;

/// Values that the next column will need. They are asked for bit by bit while this one is computed,
/// since the processor's own prefetching does not follow streams as short as a column.
#[derive(Clone, Copy)]
pub struct Ahead(*const f64);

impl Ahead {
    #[inline(always)]
    pub fn of(values: &[f64]) -> Self {
        Self(values.as_ptr())
    }

    #[inline(always)]
    pub fn skip(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count))
    }

    #[inline(always)]
    pub fn fetch(self, index: usize) {
        let _address = self.skip(index).0;
        #[cfg(target_arch = "x86_64")]
        // SAFETY: Every x86-64 processor has SSE, and a prefetch is harmless at any address.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T1>(_address.cast());
        }
    }
}
