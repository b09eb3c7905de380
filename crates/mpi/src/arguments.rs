//! The arguments of one call, read by their roles.

use std::cell::Cell;
use std::ffi::c_int;
use std::marker::PhantomData;
use std::mem::transmute;

use crate::table::{Role, Shape, symbols};

/// The most parameters that an MPI function has.
pub const MAX_ARGUMENTS: usize = 13;

/// Arguments as machine words. Every parameter in the table is an integer or a pointer, and on
/// 64-bit Linux each takes one word, whose upper half is garbage if the parameter is narrower.
pub type Words = [usize; MAX_ARGUMENTS];

/// Tells the compiler a call's shape. It then reads each argument straight from its place and
/// drops the code for other shapes, which halves the cost of recording a call.
pub trait Shaped: Copy {
    /// `None` if the shape is to be looked up in the table.
    const KNOWN: Option<&'static Shape>;
}

/// A call of any shape.
#[derive(Clone, Copy)]
pub struct AnyShape;

impl Shaped for AnyShape {
    const KNOWN: Option<&'static Shape> = None;
}

/// The arguments of one call.
#[derive(Clone, Copy)]
pub struct Arguments<'a, S: Shaped = AnyShape> {
    /// The index of the symbol being called.
    pub symbol_index: usize,
    shape: &'static Shape,
    words: &'a [Cell<usize>; MAX_ARGUMENTS],
    known: PhantomData<S>,
}

impl<'a, S: Shaped> Arguments<'a, S> {
    /// The arguments to the symbol with this index, whose shape `S` must not contradict.
    #[inline(always)]
    pub fn new(symbol_index: usize, words: &'a mut Words) -> Self {
        let shape = S::KNOWN.unwrap_or_else(|| &symbols()[symbol_index].shape);
        let words = Cell::from_mut(&mut words[..]).as_slice_of_cells();
        let words = words.try_into().expect("the lengths are equal");
        Self { symbol_index, shape, words, known: PhantomData }
    }

    /// The same for code that is too rarely run to be compiled for each shape.
    #[inline(always)]
    pub fn of_any_shape(self) -> Arguments<'a> {
        let Self { symbol_index, shape, words, .. } = self;
        Arguments { symbol_index, shape, words, known: PhantomData }
    }

    /// What the call does, and what its arguments mean.
    #[inline(always)]
    pub fn shape(&self) -> &'static Shape {
        S::KNOWN.unwrap_or(self.shape)
    }

    /// Whether the function has a parameter with this role.
    #[inline(always)]
    pub fn has(&self, role: Role) -> bool {
        self.shape().position(role).is_some()
    }

    /// A pointer, or a handle before truncation.
    #[inline(always)]
    pub fn word(&self, role: Role) -> Option<usize> {
        self.words.get(self.shape().position(role)?).map(Cell::get)
    }

    /// A pointer that is not null.
    #[inline(always)]
    pub fn pointer(&self, role: Role) -> Option<usize> {
        self.word(role).filter(|&word| word != 0)
    }

    /// Gives the function another argument.
    #[inline(always)]
    pub fn replace(&self, role: Role, word: usize) {
        if let Some(position) = self.shape().position(role) {
            self.words[position].set(word);
        }
    }

    /// An `int`.
    #[inline(always)]
    pub fn int(&self, role: Role) -> Option<i32> {
        self.word(role).map(|word| word as i32)
    }

    /// A count, of either width. A negative one is 0.
    #[inline(always)]
    pub fn count(&self, role: Role) -> Option<u64> {
        Some(self.count_in(self.shape().position(role)?))
    }

    /// The argument in a position, from 0.
    #[inline(always)]
    pub fn word_in(&self, position: usize) -> usize {
        self.words[position].get()
    }

    /// All of them, until one is replaced.
    ///
    /// # Safety
    /// None may be replaced while the result is in use.
    #[inline(always)]
    pub unsafe fn words(&self) -> &'a [usize] {
        // SAFETY: A cell has the layout of its value, and the caller vouches that none changes.
        unsafe { std::slice::from_raw_parts(self.words.as_ptr().cast(), self.shape().arity) }
    }

    /// The count in a position.
    #[inline(always)]
    pub fn count_in(&self, position: usize) -> u64 {
        let word = self.word_in(position);
        (if self.shape().large_counts { word as i64 } else { (word as i32).into() }).max(0) as u64
    }

    /// An element of an array of `int`, or the one `int` behind a pointer.
    ///
    /// # Safety
    /// The argument must be null or point to more than `index` of them.
    #[inline(always)]
    pub unsafe fn int_at(&self, role: Role, index: usize) -> Option<i32> {
        let array = self.pointer(role)? as *const c_int;
        // SAFETY: The caller vouches for the length.
        Some(unsafe { array.add(index).read_unaligned() })
    }

    /// An element of an array of counts.
    ///
    /// # Safety
    /// As for [`Self::int_at`].
    #[inline(always)]
    pub unsafe fn count_at(&self, role: Role, index: usize) -> Option<u64> {
        let array = self.pointer(role)?;
        // SAFETY: The caller vouches for the length, and the symbol says how wide a count is.
        let count = unsafe {
            match self.shape().large_counts {
                true => (array as *const i64).add(index).read_unaligned(),
                false => (array as *const c_int).add(index).read_unaligned().into(),
            }
        };
        Some(count.max(0) as u64)
    }

    /// Calls `address` with these arguments.
    ///
    /// # Safety
    /// `address` must be a definition of the symbol, and the arguments what its caller passed.
    #[inline(always)]
    pub unsafe fn call(&self, address: usize) -> c_int {
        type W = usize;
        type Short = unsafe extern "C-unwind" fn(W, W, W, W, W, W) -> c_int;
        type Medium = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W) -> c_int;
        type Long = unsafe extern "C-unwind" fn(W, W, W, W, W, W, W, W, W, W, W, W, W) -> c_int;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m] =
            std::array::from_fn(
                |at| if at < self.shape().arity { self.words[at].get() } else { 0 },
            );
        // SAFETY: The caller owns the argument area, so a callee does not notice extra words.
        unsafe {
            match self.shape().arity {
                ..=6 => transmute::<usize, Short>(address)(a, b, c, d, e, f),
                7 => transmute::<usize, Medium>(address)(a, b, c, d, e, f, g),
                _ => transmute::<usize, Long>(address)(a, b, c, d, e, f, g, h, i, j, k, l, m),
            }
        }
    }
}
