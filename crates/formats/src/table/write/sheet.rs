//! What a table is written to.

use std::io;

#[derive(Clone, Copy, Debug)]
pub(super) enum Value<'a> {
    Null,
    Whole(i64),
    Real(f64),
    /// A time, which is written in seconds.
    Ns(u64),
    Text(&'a str),
}

impl From<u32> for Value<'_> {
    fn from(number: u32) -> Self {
        Self::Whole(number.into())
    }
}

impl From<i32> for Value<'_> {
    fn from(number: i32) -> Self {
        Self::Whole(number.into())
    }
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        i64::try_from(number).map_or(Self::Null, Self::Whole)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        if text.is_empty() { Self::Null } else { Self::Text(text) }
    }
}

impl<T: Into<Self>> From<Option<T>> for Value<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub(super) trait Sheet {
    /// Adds a row, with a value of the right kind for each column.
    fn row(&mut self, values: &[Value]) -> io::Result<()>;

    fn finish(&mut self) -> io::Result<()>;
}
