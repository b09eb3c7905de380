//! Numbers, times and ranks as people and spreadsheets write them.

use std::borrow::Cow;

use chrono::{DateTime, NaiveDateTime};

use super::rows::Row;
use crate::TimeUnit;

/// What may part groups of three digits, besides points and commas.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

pub(super) fn unit_named(word: &str) -> Option<TimeUnit> {
    word.trim().trim_end_matches('.').parse().ok()
}

/// Whether a cell says that its value is not known.
pub(super) fn is_missing(cell: &str) -> bool {
    let words = ["", "-", "?", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "<na>", "nat"];
    words.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The word and the number of "3", "rank3", "Rank 3" or "[3]".
pub(super) fn label(cell: &str) -> Option<(&str, u64)> {
    let cell = cell.trim_end_matches([']', ')', ':']);
    let before = cell.trim_end_matches(|it: char| it.is_ascii_digit());
    let word = before.trim_end_matches([' ', '_', '-', '#', '=', ':', '[', '(']);
    let word = word.trim_start_matches(['[', '(']);
    let is_word = word.chars().all(|it| it.is_alphabetic() || it == '_' || it == ' ');
    let is_negative = word.is_empty() && before.ends_with('-');
    (is_word && !is_negative).then_some((word, cell[before.len()..].parse().ok()?))
}

/// Why a cell is no time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    NoNumber,
    /// Its one point or comma may be the decimal mark, or stand between thousands.
    Ambiguous,
    TooLarge,
}

/// A cell's digits, and the unit after them.
fn split_unit(cell: &str) -> (&str, Option<TimeUnit>) {
    let number = cell.trim_end_matches(char::is_alphabetic);
    match &cell[number.len()..] {
        "" => (cell, None),
        word => unit_named(word).map_or((cell, None), |unit| (number.trim_end(), Some(unit))),
    }
}

/// Whether `digits` are in groups of three, as in "12,345,678".
fn is_grouped(digits: &str, is_mark: impl Fn(char) -> bool) -> bool {
    let mut groups = digits.trim_start_matches(['-', '+']).split(is_mark);
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let first = groups.next().unwrap_or_default();
    let mut later = groups.peekable();
    (1..=3).contains(&first.len())
        && is_digits(first)
        && !first.starts_with('0')
        && later.peek().is_some()
        && later.all(|group| group.len() == 3 && is_digits(group))
}

/// How one table writes its numbers.
#[derive(Clone, Copy, Debug)]
pub(super) struct Numbers {
    /// What a point and a comma are in "1.234" and "1,234": `Some(true)` for the decimal mark.
    is_decimal: [Option<bool>; 2],
}

impl Default for Numbers {
    fn default() -> Self {
        Self { is_decimal: [Some(true), None] }
    }
}

impl Numbers {
    /// Learns from the cells that leave no doubt.
    pub fn like(rows: &[&Row], has_semicolons: bool) -> Self {
        let (mut as_decimal, mut between_thousands) = ([false; 2], [false; 2]);
        for (number, _) in rows.iter().flat_map(|row| row.cells()).map(split_unit) {
            let Some(last) = number.rfind(['.', ',']) else { continue };
            if Self::default().plain(number).is_ok_and(|plain| is_number(&plain)) {
                let mark = usize::from(number[last..].starts_with(','));
                let is_only = number.matches(['.', ',']).count() == 1;
                match is_grouped(number, |it| it == ['.', ','][mark]) {
                    true => between_thousands[mark] |= !is_only,
                    false => as_decimal[mark] = true,
                }
                between_thousands[1 - mark] |= number.contains(['.', ','][1 - mark]);
            }
        }
        let meaning = |mark: usize, by_default: bool| match () {
            _ if as_decimal[mark] != between_thousands[mark] => Some(as_decimal[mark]),
            _ if as_decimal.contains(&true) => None,
            _ => (by_default || between_thousands[1 - mark]).then_some(true),
        };
        // A column of 950 and 1.050 looks like whole numbers.
        let mixes = |at: usize| {
            let cells = rows.iter().map(|row| row.cell(at));
            cells.clone().any(|it| it.len() == 3 && it.parse::<u16>().is_ok())
                && cells.filter(|it| is_grouped(it, |mark| mark == '.')).count() > 1
        };
        let width = rows.first().map_or(0, |row| row.width());
        Self { is_decimal: [meaning(0, !(0..width).any(mixes)), meaning(1, has_semicolons)] }
    }

    /// The number without whatever stands between its thousands.
    fn plain<'a>(&self, number: &'a str) -> Result<Cow<'a, str>, Flaw> {
        let is_usual = |byte: u8| byte.is_ascii_digit() || byte == b'.';
        if self.is_decimal[0] == Some(true)
            && number.bytes().all(is_usual)
            && number.bytes().filter(|&byte| byte == b'.').count() <= 1
        {
            return Ok(number.into());
        }
        let number = number.replace('−', "-");
        let is_mark = |it| it == '.' || it == ',' || SPACERS.contains(&it);
        let Some(last) = number.rfind(is_mark) else { return Ok(number.into()) };
        let (whole, fraction) = number.split_at(last);
        let mark = fraction.chars().next().unwrap_or_default();
        if is_grouped(&number, |it| it == mark) {
            let is_decimal = match mark {
                '.' | ',' if !whole.contains(mark) => self.is_decimal[usize::from(mark == ',')],
                _ => Some(false),
            };
            let is_decimal = is_decimal.ok_or(Flaw::Ambiguous)?;
            return Ok(if is_decimal { number } else { number.replace(mark, "") }.into());
        }
        if is_grouped(whole, |it| is_mark(it) && it != mark) {
            return Ok((whole.replace(is_mark, "") + fraction).into());
        }
        Ok(number.into())
    }

    /// A time, and the unit that the cell itself gives.
    pub fn time_ns(&self, cell: &str, unit: TimeUnit) -> Result<(i64, Option<TimeUnit>), Flaw> {
        if cell.contains(':') {
            return clock_time_ns(cell)
                .map(|ns| (ns, Some(TimeUnit::Seconds)))
                .ok_or(Flaw::NoNumber);
        }
        let (number, own_unit) = split_unit(cell);
        let plain = self.plain(number)?;
        match own_unit.unwrap_or(unit).parse_ns(plain.as_bytes()) {
            Some(ns) => Ok((ns, own_unit)),
            None if is_number(&plain) => Err(Flaw::TooLarge),
            None => Err(Flaw::NoNumber),
        }
    }

    /// Whether it is a time, however that is to be read.
    pub fn is_time(cell: &str) -> bool {
        Self::default().time_ns(cell, TimeUnit::Nanoseconds) != Err(Flaw::NoNumber)
    }

    /// As [`label`], and also a whole number that is written as a real one.
    pub fn counted<'a>(&self, cell: &'a str) -> Option<(&'a str, u64)> {
        label(cell).or_else(|| {
            let ns = TimeUnit::Seconds.parse_ns(self.plain(cell).ok()?.as_bytes())?;
            let ns = u64::try_from(ns).ok().filter(|ns| ns % 1_000_000_000 == 0)?;
            Some(("", ns / 1_000_000_000))
        })
    }
}

fn is_number(plain: &str) -> bool {
    let usual = plain.replace(',', ".").replace(['d', 'D'], "e");
    usual.contains(|it: char| it.is_ascii_digit()) && usual.parse::<f64>().is_ok()
}

/// Such as "0:01:02.5", or "2024-05-17 12:00:00.25" with or without an offset.
fn clock_time_ns(cell: &str) -> Option<i64> {
    let parts: Vec<_> = cell.splitn(4, ':').collect();
    if let [hours, minutes, seconds] = parts[..]
        && let (Ok(hours), Ok(minutes)) = (hours.parse::<u16>(), minutes.parse::<u8>())
    {
        let seconds_ns = TimeUnit::Seconds.parse_ns(seconds.as_bytes())?;
        return Some((60 * i64::from(hours) + i64::from(minutes)) * 60_000_000_000 + seconds_ns);
    }
    let cell = cell.replacen(' ', "T", 1).replace(',', ".");
    let zoned = DateTime::parse_from_str(&cell, "%Y-%m-%dT%H:%M:%S%.f%#z").map(|it| it.naive_utc());
    let ns = zoned.or_else(|_| cell.parse::<NaiveDateTime>()).ok()?.and_utc().timestamp_nanos_opt();
    ns.filter(|ns| (0..=crate::limits::MAX_TIME_NS).contains(ns))
}
