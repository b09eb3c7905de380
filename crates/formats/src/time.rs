//! Times in text, read and written without rounding errors.

use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::limits::MAX_TIME_NS;

/// The unit of a file's times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum TimeUnit {
    Nanoseconds = 0,
    Microseconds = 3,
    Milliseconds = 6,
    Seconds = 9,
}

impl FromStr for TimeUnit {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim().to_lowercase();
        let short =
            ["seconds", "second", "secs", "sec", "s"].iter().find_map(|it| text.strip_suffix(it));
        match short {
            Some("n" | "nano") => Ok(Self::Nanoseconds),
            Some("u" | "µ" | "μ" | "micro") => Ok(Self::Microseconds),
            Some("m" | "milli") => Ok(Self::Milliseconds),
            Some("") => Ok(Self::Seconds),
            _ => Err(Error::new("expected s, ms, us or ns", "give one of these units")),
        }
    }
}

impl fmt::Display for TimeUnit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Nanoseconds => "nanoseconds",
            Self::Microseconds => "microseconds",
            Self::Milliseconds => "milliseconds",
            Self::Seconds => "seconds",
        })
    }
}

impl TimeUnit {
    pub(crate) fn ns(self) -> i64 {
        10_i64.pow(self as u32)
    }

    /// A decimal such as `-1.5`, `1,5` or `2e-3`, to the nearest nanosecond. `None` if it is no
    /// number, or beyond [`MAX_TIME_NS`].
    pub(crate) fn parse_ns(self, text: &[u8]) -> Option<i64> {
        let (is_negative, text) = match text.trim_ascii() {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let (mut digits, mut power, mut is_fraction, mut has_digit) =
            (0_u64, self as i32, false, false);
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                b'0'..=b'9' if digits < u64::MAX / 10 - 1 => {
                    digits = 10 * digits + u64::from(byte - b'0');
                    (power, has_digit) = (power - i32::from(is_fraction), true);
                }
                b'0'..=b'9' => power += i32::from(!is_fraction),
                b'.' | b',' if !is_fraction => is_fraction = true,
                // Fortran writes D.
                b'e' | b'E' | b'd' | b'D' => {
                    power +=
                        i32::from(std::str::from_utf8(&text[at + 1..]).ok()?.parse::<i16>().ok()?);
                    break;
                }
                _ => return None,
            }
        }
        let ns = match (10_u64.checked_pow(power.unsigned_abs()), power >= 0) {
            _ if digits == 0 => 0,
            (scale, true) => digits.checked_mul(scale?)?,
            (Some(scale), false) => digits / scale + u64::from(digits % scale >= scale / 2),
            (None, false) => 0,
        };
        let ns = i64::try_from(ns).ok().filter(|&ns| has_digit && ns <= MAX_TIME_NS)?;
        Some(if is_negative { -ns } else { ns })
    }

    /// Appends the time in this unit, with all its digits.
    pub(crate) fn write(self, time_ns: u64, text: &mut Vec<u8>) {
        let (scale, mut digits) = (self.ns() as u64, itoa::Buffer::new());
        text.extend(digits.format(time_ns / scale).as_bytes());
        if scale > 1 {
            text.push(b'.');
            text.extend(&digits.format(scale + time_ns % scale).as_bytes()[1..]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::TimeUnit::*;

    #[test]
    fn decimals_keep_every_nanosecond() {
        for (unit, text, ns) in [
            (Microseconds, "1695835542514261.123", Some(1_695_835_542_514_261_123)),
            (Seconds, "1695835542.5142611236", Some(1_695_835_542_514_261_124)),
            (Seconds, " -1,5 ", Some(-1_500_000_000)),
            (Seconds, "2.5D-03", Some(2_500_000)),
            (Milliseconds, ".0000005", Some(1)),
            (Seconds, "0e999", Some(0)),
            (Seconds, "1e10", None),
            (Seconds, "1.2.3", None),
            (Seconds, "e5", None),
            (Seconds, "", None),
        ] {
            assert_eq!(unit.parse_ns(text.as_bytes()), ns, "{text}");
        }
        let mut text = Vec::new();
        Seconds.write(12_000_000_034, &mut text);
        assert_eq!(text, b"12.000000034");
    }
}
