//! Typed data, and how a task's declarations become its arguments.

use std::marker::PhantomData;
use std::ptr::NonNull;
use std::slice::Iter;

use crate::Pod;
use crate::datum::{Access, Datum, Direction, Span};
use crate::node::AccessList;

/// Ties a value to one scope: no other lifetime converts to `'s`, nor `'s` to any other.
pub(crate) type Brand<'s> = PhantomData<fn(&'s ()) -> &'s ()>;

/// An array that a [`Scope`](crate::Scope) has borrowed for its tasks.
#[derive(Clone, Copy)]
pub struct Data<'s, T>(pub(crate) In<'s, T>);

/// A datum that a task reads. It gets `&[T]`.
#[derive(Clone, Copy)]
pub struct In<'s, T> {
    pub(crate) datum: NonNull<Datum>,
    of: PhantomData<(Brand<'s>, *mut T)>,
}

/// A datum that a task overwrites. It gets `&mut [T]` with any values, and must set them all.
#[derive(Clone, Copy)]
pub struct Out<'s, T>(In<'s, T>);

/// A datum that a task changes. It gets `&mut [T]`.
#[derive(Clone, Copy)]
pub struct InOut<'s, T>(In<'s, T>);

impl<T> In<'_, T> {
    /// # Safety
    /// The datum holds values of this type, and belongs to the scope of this lifetime.
    pub(crate) unsafe fn new(datum: NonNull<Datum>) -> Self {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= crate::devices::ALIGNMENT_BYTES) };
        Self { datum, of: PhantomData }
    }

    pub(crate) fn access(self, direction: Direction) -> Access {
        // SAFETY: The datum lives as long as its scope, which waits for its tasks.
        unsafe { Access::new(self.datum, direction) }
    }
}

impl<'s, T> Data<'s, T> {
    /// Declares it as `in`.
    pub fn input(self) -> In<'s, T> {
        self.0
    }

    /// Declares it as `out`.
    pub fn output(self) -> Out<'s, T> {
        Out(self.0)
    }

    /// Declares it as `inout`.
    pub fn inout(self) -> InOut<'s, T> {
        InOut(self.0)
    }
}

/// Other crates cannot name it, so they cannot implement the traits that ask for it.
pub trait Sealed {}

/// What a task declares: an [`In`], an [`Out`], an [`InOut`], or a tuple or a `Vec` of such.
pub trait Accesses<'s>: Sealed {
    /// The same without the data.
    type Shape: Shape;

    #[doc(hidden)]
    fn declare(self, list: &mut AccessList) -> Self::Shape;
}

/// Turns a task's memory into its body's argument.
pub trait Shape: Sealed + Send + Sync + 'static {
    /// That argument: slices, arranged as their declarations were.
    type Slices<'a>;

    /// # Safety
    /// The spans are those that were declared with this shape, and the task may use them.
    #[doc(hidden)]
    unsafe fn slices<'a>(&self, spans: &mut Iter<Span>) -> Self::Slices<'a>;
}

/// The shape of an `In`.
pub struct Reads<T>(PhantomData<fn() -> T>);
/// The shape of an `Out` or an `InOut`.
pub struct Writes<T>(PhantomData<fn() -> T>);

macro_rules! single {
    ($declaration:ident, $shape:ident, $($field:tt)?) => {
        impl<T> Sealed for $declaration<'_, T> {}

        impl<'s, T: Pod + Send + Sync> Accesses<'s> for $declaration<'s, T> {
            type Shape = $shape<T>;

            fn declare(self, list: &mut AccessList) -> Self::Shape {
                list.push(self$(.$field)?.access(Direction::$declaration));
                $shape(PhantomData)
            }
        }
    };
}
single!(In, Reads,);
single!(Out, Writes, 0);
single!(InOut, Writes, 0);

impl<T> Sealed for Reads<T> {}
impl<T> Sealed for Writes<T> {}

impl<T: Pod> Shape for Reads<T> {
    type Slices<'a> = &'a [T];

    unsafe fn slices<'a>(&self, spans: &mut Iter<Span>) -> &'a [T] {
        // SAFETY: The caller vouches for it.
        unsafe { spans.next().expect("it was declared").values() }
    }
}

impl<T: Pod> Shape for Writes<T> {
    type Slices<'a> = &'a mut [T];

    unsafe fn slices<'a>(&self, spans: &mut Iter<Span>) -> &'a mut [T] {
        // SAFETY: The caller vouches for it.
        unsafe { spans.next().expect("it was declared").values_mut() }
    }
}

impl<A> Sealed for Vec<A> {}

impl<'s, A: Accesses<'s>> Accesses<'s> for Vec<A> {
    type Shape = Vec<A::Shape>;

    fn declare(self, list: &mut AccessList) -> Self::Shape {
        self.into_iter().map(|it| it.declare(list)).collect()
    }
}

impl<S: Shape> Shape for Vec<S> {
    type Slices<'a> = Vec<S::Slices<'a>>;

    unsafe fn slices<'a>(&self, spans: &mut Iter<Span>) -> Self::Slices<'a> {
        // SAFETY: They come in the order of `declare`.
        self.iter().map(|it| unsafe { it.slices(spans) }).collect()
    }
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        impl<$($name),*> Sealed for ($($name,)*) {}

        #[allow(clippy::unused_unit)]
        impl<'s, $($name: Accesses<'s>),*> Accesses<'s> for ($($name,)*) {
            type Shape = ($($name::Shape,)*);

            fn declare(self, _list: &mut AccessList) -> Self::Shape {
                ($(self.$index.declare(_list),)*)
            }
        }

        #[allow(clippy::unused_unit)]
        impl<$($name: Shape),*> Shape for ($($name,)*) {
            type Slices<'a> = ($($name::Slices<'a>,)*);

            unsafe fn slices<'a>(&self, _spans: &mut Iter<Span>) -> Self::Slices<'a> {
                // SAFETY: They come in the order of `declare`.
                ($(unsafe { self.$index.slices(_spans) },)*)
            }
        }
    )*};
}
tuples! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
