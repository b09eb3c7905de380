//! The predefined operations on the predefined types, written so that the compiler vectorises them.

use rankle_mpi::Handle;
use rankle_mpi::direct::{Direct, Function, Reduction, out};

use super::Datatype;
use super::datatype::Element;
use crate::node::Part;

/// Combines so many bytes of a left and a right operand into a result, which may be either.
type Loop = unsafe fn(*mut u8, *const u8, *const u8, usize);

#[derive(Clone, Copy)]
enum How {
    Own(Loop),
    /// `MPI_Reduce_local`, where only the MPI knows the representation or the rules.
    Library(&'static Direct, Handle, Handle),
}

/// One operation on one type, whose elements lie without holes.
#[derive(Clone, Copy)]
pub struct Kernel {
    how: How,
    pub element_bytes: usize,
    /// Whether the order of the operands can change the result.
    pub rounds: bool,
}

/// A block is read whole before it is written, which lets the result be an operand.
#[inline(always)]
unsafe fn each<T: Copy>(
    result: *mut u8,
    left: *const u8,
    right: *const u8,
    size_bytes: usize,
    combine: impl Fn(T, T) -> T,
) {
    const BLOCK: usize = 16;
    let (result, left, right) = (result.cast::<T>(), left.cast::<T>(), right.cast::<T>());
    let count = size_bytes / size_of::<T>();
    // SAFETY: The caller vouches for all three, and no access is taken to be aligned.
    unsafe {
        for at in (0..count / BLOCK).map(|block| block * BLOCK) {
            let mut block = left.add(at).cast::<[T; BLOCK]>().read_unaligned();
            let other = right.add(at).cast::<[T; BLOCK]>().read_unaligned();
            for index in 0..BLOCK {
                block[index] = combine(block[index], other[index]);
            }
            result.add(at).cast::<[T; BLOCK]>().write_unaligned(block);
        }
        for at in count - count % BLOCK..count {
            result.add(at).write_unaligned(combine(
                left.add(at).read_unaligned(),
                right.add(at).read_unaligned(),
            ));
        }
    }
}

/// The [`Loop`] for an expression, with the widest vectors that are safe to assume.
macro_rules! vectorised {
    ($element:ty, |$a:ident, $b:ident| $value:expr) => {{
        unsafe fn plain(result: *mut u8, left: *const u8, right: *const u8, size_bytes: usize) {
            // SAFETY: The caller vouches for the memory.
            unsafe { each(result, left, right, size_bytes, |$a: $element, $b: $element| $value) }
        }
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2")]
        unsafe fn wide(result: *mut u8, left: *const u8, right: *const u8, size_bytes: usize) {
            // SAFETY: The same.
            unsafe { each(result, left, right, size_bytes, |$a: $element, $b: $element| $value) }
        }
        #[cfg(target_arch = "x86_64")]
        let chosen = if is_x86_feature_detected!("avx2") { wide as Loop } else { plain };
        #[cfg(not(target_arch = "x86_64"))]
        let chosen = plain as Loop;
        chosen
    }};
}

macro_rules! integers {
    ($reduction:expr, $is_signed:expr, $signed:ty, $unsigned:ty) => {
        match $reduction {
            Reduction::Max if $is_signed => vectorised!($signed, |a, b| a.max(b)),
            Reduction::Min if $is_signed => vectorised!($signed, |a, b| a.min(b)),
            Reduction::Max => vectorised!($unsigned, |a, b| a.max(b)),
            Reduction::Min => vectorised!($unsigned, |a, b| a.min(b)),
            Reduction::Sum => vectorised!($unsigned, |a, b| a.wrapping_add(b)),
            Reduction::Prod => vectorised!($unsigned, |a, b| a.wrapping_mul(b)),
            Reduction::Land => vectorised!($unsigned, |a, b| ((a != 0) & (b != 0)).into()),
            Reduction::Lor => vectorised!($unsigned, |a, b| ((a | b) != 0).into()),
            Reduction::Lxor => vectorised!($unsigned, |a, b| ((a != 0) != (b != 0)).into()),
            Reduction::Band => vectorised!($unsigned, |a, b| a & b),
            Reduction::Bor => vectorised!($unsigned, |a, b| a | b),
            Reduction::Bxor => vectorised!($unsigned, |a, b| a ^ b),
            Reduction::Maxloc | Reduction::Minloc => return None,
        }
    };
}

macro_rules! floats {
    ($reduction:expr, $float:ty) => {
        match $reduction {
            Reduction::Sum => vectorised!($float, |a, b| a + b),
            Reduction::Prod => vectorised!($float, |a, b| a * b),
            // A NaN wins, so that it is not lost for being in the wrong place.
            Reduction::Max => vectorised!($float, |a, b| if b > a || b.is_nan() { b } else { a }),
            Reduction::Min => vectorised!($float, |a, b| if b < a || b.is_nan() { b } else { a }),
            _ => return None,
        }
    };
}

/// A value and its location, as in a message.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Pair<Value: Copy, Location: Copy>(Value, Location);

impl<Value: Copy + PartialOrd, Location: Copy + PartialOrd> Pair<Value, Location> {
    /// Of equal values, the one with the lower location wins.
    #[inline(always)]
    fn or_better(self, other: Self, is_better: impl Fn(Value, Value) -> bool) -> Self {
        let (Self(value, location), Self(other_value, other_location)) = (self, other);
        let loses =
            is_better(other_value, value) || (other_value == value && other_location < location);
        if loses { other } else { self }
    }
}

macro_rules! pairs {
    ($reduction:expr, $value:ty, $location:ty) => {
        match $reduction {
            Reduction::Maxloc => vectorised!(Pair<$value, $location>, |a, b| a.or_better(b, |x, y| x > y)),
            Reduction::Minloc => vectorised!(Pair<$value, $location>, |a, b| a.or_better(b, |x, y| x < y)),
            _ => return None,
        }
    };
}

fn own_loop(element: Element, size_bytes: usize, reduction: Reduction) -> Option<Loop> {
    use Element::*;
    let is_signed = matches!(element, Signed | PlainInteger);
    Some(match (element, size_bytes) {
        (Signed | Unsigned | PlainInteger | Byte | Bool, _) => match size_bytes {
            1 => integers!(reduction, is_signed, i8, u8),
            2 => integers!(reduction, is_signed, i16, u16),
            4 => integers!(reduction, is_signed, i32, u32),
            8 => integers!(reduction, is_signed, i64, u64),
            _ => return None,
        },
        (Float, 4) | (Complex, 8) => floats!(reduction, f32),
        (Float, 8) | (Complex, 16) => floats!(reduction, f64),
        (IntegerAndInt, 6) => pairs!(reduction, i16, i32),
        (IntegerAndInt, 8) => pairs!(reduction, i32, i32),
        (IntegerAndInt, 12) => pairs!(reduction, i64, i32),
        (FloatAndInt, 8) => pairs!(reduction, f32, i32),
        (FloatAndInt, 12) => pairs!(reduction, f64, i32),
        (TwoFloats, 8) => pairs!(reduction, f32, f32),
        (TwoFloats, 16) => pairs!(reduction, f64, f64),
        _ => return None,
    })
}

impl Kernel {
    /// For a Barrier, which has nothing to combine.
    pub const NONE: Self = Self { how: How::Own(|_, _, _, _| {}), element_bytes: 1, rounds: false };

    /// `None` for what the standard does not define, and for the program's own operations.
    pub fn of(direct: &'static Direct, datatype: &Datatype, operation: Handle) -> Option<Self> {
        use {Element::*, Reduction::*};
        let (element, reduction) = (datatype.element?, direct.reduction(operation)?);
        let library = How::Library(direct, datatype.handle, operation);
        let how = match (element, reduction) {
            (Logical, Land | Lor | Lxor) | (LongDouble, Sum | Prod | Max | Min) => library,
            (Complex, Prod) | (LongDoubleComplex, Sum | Prod) => library,
            (Signed | Unsigned | Float | IntegerAndInt | FloatAndInt | TwoFloats, _)
            | (PlainInteger, Sum | Prod | Max | Min | Band | Bor | Bxor)
            | (Byte, Band | Bor | Bxor)
            | (Bool, Land | Lor | Lxor)
            | (Complex, Sum) => How::Own(own_loop(element, datatype.size_bytes, reduction)?),
            _ => return None,
        };
        let rounds = matches!(
            (element, reduction),
            (Float | LongDouble | Complex | LongDoubleComplex, Sum | Prod)
        );
        Some(Self { how, element_bytes: datatype.size_bytes, rounds })
    }

    /// The most bytes up to a limit that cut no element.
    #[inline]
    pub fn whole_elements_in(&self, size_bytes: usize) -> usize {
        match self.element_bytes.is_power_of_two() {
            true => size_bytes & !(self.element_bytes - 1),
            false => size_bytes - size_bytes % self.element_bytes,
        }
    }

    /// # Safety
    /// The operands must be as large as the result, and each be the same memory or apart from it.
    #[inline]
    pub unsafe fn combine(&self, result: Part, left: *const u8, right: *const u8) {
        // SAFETY: The caller vouches for the memory.
        unsafe {
            match self.how {
                How::Own(run) => run(result.address, left, right, result.size_bytes),
                How::Library(direct, datatype, operation) => {
                    self.in_library(direct, [datatype, operation], result, left, right)
                }
            }
        }
    }

    unsafe fn in_library(
        &self,
        direct: &Direct,
        [datatype, operation]: [Handle; 2],
        result: Part,
        left: *const u8,
        right: *const u8,
    ) {
        let mut room = [0_u128; 256];
        for offset in (0..result.size_bytes).step_by(size_of_val(&room)) {
            let result = result.slice(offset, size_of_val(&room));
            let (copy, count) = (
                Part { address: out(&mut room) as _, ..result },
                result.size_bytes / self.element_bytes,
            );
            // SAFETY: The caller vouches for the memory. MPI leaves its result in the right operand.
            unsafe {
                copy.fill_from(right.add(offset));
                let arguments = [
                    left.add(offset) as usize,
                    copy.address as usize,
                    count,
                    datatype.0,
                    operation.0,
                ];
                direct
                    .call(Function::ReduceLocal, arguments)
                    .expect("the standard defines this reduction");
                result.fill_from(copy.address);
            }
        }
    }

    /// Combines any number of operands, from the left.
    ///
    /// # Safety
    /// As for [`Self::combine`], but only the first may be the result.
    #[inline]
    pub unsafe fn fold(
        &self,
        result: Part,
        mut first: *const u8,
        rest: impl Iterator<Item = *const u8>,
    ) {
        // SAFETY: The caller vouches for the memory.
        unsafe {
            for next in rest {
                self.combine(result, first, next);
                first = result.address;
            }
            result.fill_from(first);
        }
    }
}
