//! Times, sizes and bandwidths as people write them. An error says what was expected.

const TIME_UNITS: [(&str, f64); 6] =
    [("s", 1e9), ("ms", 1e6), ("us", 1e3), ("ns", 1.0), ("µs", 1e3), ("μs", 1e3)];
const DAY_NS: f64 = 86_400e9;
/// Not for a latency, where `5m` is a slip for `5ms`.
const LONG_UNITS: [(&str, f64); 5] =
    [("", 1e9), ("m", 60e9), ("min", 60e9), ("h", 3600e9), ("d", DAY_NS)];

fn number_and_unit(text: &str) -> Option<(f64, &str)> {
    let text = text.trim();
    let unit_at = text.rfind(|it: char| it.is_ascii_digit() || it == '.')? + 1;
    let number: f64 = text[..unit_at].replace('_', "").parse().ok()?;
    (number >= 0.0 && number.is_finite()).then_some((number, text[unit_at..].trim()))
}

fn is_unlimited(text: &str) -> bool {
    ["inf", "infinite", "unlimited"].iter().any(|word| text.trim().eq_ignore_ascii_case(word))
}

/// What a prefix such as `k` or `Mi` multiplies by.
fn factor(prefix: &str) -> Option<f64> {
    let prefix = prefix.to_ascii_lowercase();
    let (letter, base) = prefix.strip_suffix('i').map_or((&prefix[..], 1e3), |it| (it, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == letter)?;
    Some(f64::powi(base, power as i32))
}

/// Nanoseconds, from such as `50us`. Only 0 needs no unit.
pub fn parse_ns(text: &str) -> Result<f64, &'static str> {
    let time_ns = number_and_unit(text).and_then(|(number, unit)| {
        let known = TIME_UNITS.iter().find(|(name, _)| *name == unit);
        known
            .map(|(_, unit_ns)| number * unit_ns)
            .or((number == 0.0 && unit.is_empty()).then_some(0.0))
    });
    time_ns
        .filter(|&time_ns| time_ns <= DAY_NS)
        .ok_or("expected a time of up to a day with its unit, such as 300ns, 50us, 2ms or 0.3s")
}

/// Nanoseconds, from a stretch of a run such as `90`, `500ms` or `6h`. A bare number is seconds.
pub fn parse_span_ns(text: &str) -> Result<u64, &'static str> {
    let span_ns = number_and_unit(text).and_then(|(number, unit)| {
        let mut units = TIME_UNITS.iter().chain(&LONG_UNITS);
        Some((number * units.find(|it| it.0.eq_ignore_ascii_case(unit))?.1).round())
    });
    (span_ns.filter(|&it| it < u64::MAX as f64).map(|it| it as u64))
        .ok_or("expected a time, such as 500ms, 90s, 30min, 6h or 2d")
}

/// Bytes, from such as `32KiB`, `1MB` or `4096`. As for Slurm, `4G` is `4GiB`.
pub fn parse_bytes(text: &str) -> Result<u64, &'static str> {
    let size = number_and_unit(text).and_then(|(number, unit)| {
        let factor = match unit.strip_suffix(['B', 'b']) {
            Some(prefix) => factor(prefix),
            None => factor(&format!("{}i", unit.trim_end_matches(['i', 'I']))),
        };
        Some((number * factor?).round() as u64)
    });
    size.or(is_unlimited(text).then_some(u64::MAX))
        .ok_or("expected a size, such as 4096, 32KiB or 1MB")
}

/// Bytes a second, from such as `1GB/s` or `10Gbit/s`.
pub fn parse_bandwidth(text: &str) -> Result<f64, &'static str> {
    let bandwidth = number_and_unit(text).and_then(|(number, unit)| {
        let unit = unit.strip_suffix("/s").or(unit.strip_suffix("ps")).unwrap_or(unit);
        // "gb/s" is written for bits and for bytes alike.
        let in_bits = unit.strip_suffix('b').filter(|it| it.starts_with(char::is_uppercase));
        match unit.strip_suffix("bit").or(in_bits) {
            Some(prefix) => Some(number * factor(prefix)? / 8.0),
            None => Some(number * factor(unit.strip_suffix('B')?)?),
        }
    });
    (bandwidth.filter(|&it| it >= 1.0).or(is_unlimited(text).then_some(f64::INFINITY)))
        .ok_or("expected a bandwidth of at least 1B/s, such as 1GB/s, 10Gbit/s or unlimited")
}

/// To four digits, in the largest unit that leaves at least 1.
fn spell(value: f64, units: &[(&str, f64)]) -> String {
    let (unit, size) = units.iter().find(|it| value >= it.1).unwrap_or(&units[units.len() - 1]);
    let rounded: f64 = format!("{:.3e}", value / size).parse().unwrap_or(value / size);
    format!("{rounded}{unit}")
}

/// As [`parse_ns`] reads it.
pub fn spell_ns(time_ns: f64) -> String {
    spell(time_ns, &TIME_UNITS[..4])
}

/// As [`parse_bytes`] reads it, exactly.
pub fn spell_bytes(size_bytes: u64) -> String {
    match size_bytes {
        u64::MAX => "unlimited".into(),
        1.. if size_bytes.is_multiple_of(1024) => format!("{}KiB", size_bytes / 1024),
        _ => format!("{size_bytes}B"),
    }
}

/// As [`parse_bandwidth`] reads it.
pub fn spell_bandwidth(bytes_per_s: f64) -> String {
    match bytes_per_s.is_finite() {
        true => spell(bytes_per_s, &[("GB/s", 1e9), ("MB/s", 1e6), ("kB/s", 1e3), ("B/s", 1.0)]),
        false => "unlimited".into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_spellings_are_read() {
        for (text, time_ns) in [("50us", 5e4), (" 1.5 ms", 1.5e6), ("1e-6s", 1e3), ("0", 0.0)] {
            assert_eq!(parse_ns(text), Ok(time_ns));
        }
        let rates = [("1GB/s", 1e9), ("10Gbps", 1.25e9), ("50mbit", 6.25e6), ("1 KiB/s", 1024.0)];
        for (text, bytes_per_s) in rates {
            assert_eq!(parse_bandwidth(text), Ok(bytes_per_s));
        }
        assert_eq!(["32KiB", "4096", "1MB"].map(parse_bytes), [32768, 4096, 1_000_000].map(Ok));
        assert_eq!(["2k", "2Ki", "2kib", "2kb"].map(parse_bytes), [2048, 2048, 2048, 2000].map(Ok));
        for text in ["7200", "7200000ms", "120m", "120min", "2H"] {
            assert_eq!(parse_span_ns(text), Ok(7_200_000_000_000), "{text}");
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused() {
        for text in ["50", "5m", "-1us", "nan", "1,5ms", "1e400s", "", "us"] {
            assert!(parse_ns(text).is_err(), "{text}");
        }
        for text in ["1000", "1gb/s", "0GB/s", "1G", "fast"] {
            assert!(parse_bandwidth(text).is_err(), "{text}");
        }
    }
}
