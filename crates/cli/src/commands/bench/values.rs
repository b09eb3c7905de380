//! The kinds of value that the workloads' options take.

use std::str::FromStr;

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use rankle_workloads::halo::Named;

/// An option that takes one of these names.
pub fn one_of<T: Copy + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices = Vec::from_iter(choices);
    PossibleValuesParser::new(choices.iter().map(|it| it.0)).try_map(move |name| {
        choices.iter().find(|it| it.0 == name).map(|it| it.1).ok_or("there is no such choice")
    })
}

pub fn named<T: Named + Send + Sync>() -> impl TypedValueParser<Value = T> {
    one_of(T::ALL.iter().map(|&it| (it.name(), it)))
}

pub fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

pub fn numbers<T: FromStr, const N: usize, const SEPARATOR: char>(
    text: &str,
) -> Result<[T; N], String> {
    let numbers = text.split(SEPARATOR).map(|number| number.trim().parse().ok());
    let numbers = numbers.collect::<Option<Vec<T>>>().and_then(|it| it.try_into().ok());
    numbers.ok_or(format!("give {N} whole numbers, separated by '{SEPARATOR}'"))
}

pub fn size(text: &str) -> Result<[usize; 3], &'static str> {
    let cube = numbers::<usize, 1, 'x'>(text).map(|[cells]| [cells; 3]);
    cube.or(numbers::<usize, 3, 'x'>(text)).or(Err("give a size such as 64 or 128x64x32"))
}
