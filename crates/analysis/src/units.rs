//! Numbers with their units, to three digits. The report's `page/units.js` spells them alike.

pub use rankle_trace::describe_ranks;

/// Stands for a figure that a trace does not tell.
pub const UNKNOWN: &str = "unknown";

/// Formats a figure that a trace may not tell.
pub fn or_unknown(value: Option<f64>, format: fn(f64) -> String) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), format)
}

/// In s, ms, µs or ns.
pub fn seconds(time_s: f64) -> String {
    if !time_s.is_finite() {
        return UNKNOWN.to_owned();
    }
    if time_s == 0.0 {
        return "0 s".to_owned();
    }
    let (scale, unit) = [(1.0, "s"), (1e3, "ms"), (1e6, "µs")]
        .into_iter()
        .find(|(scale, _)| time_s.abs() * scale >= 0.9995)
        .unwrap_or((1e9, "ns"));
    format!("{} {unit}", three_digits(time_s * scale))
}

/// In binary units.
pub fn bytes(size_bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = size_bytes.max(1).ilog2() / 10;
    let (unit_bytes, unit) = (1 << (10 * power), UNITS[power as usize]);
    match size_bytes % unit_bytes {
        0 => format!("{} {unit}", count(size_bytes / unit_bytes)),
        _ => format!("{} {unit}", three_digits(size_bytes as f64 / unit_bytes as f64)),
    }
}

/// In decimal units, as networks are rated.
pub fn bandwidth(bytes_per_s: f64) -> String {
    let units = [(1e12, "TB/s"), (1e9, "GB/s"), (1e6, "MB/s"), (1e3, "kB/s")];
    let (size, unit) =
        units.into_iter().find(|it| bytes_per_s >= 0.9995 * it.0).unwrap_or((1.0, "B/s"));
    if bytes_per_s.is_finite() {
        format!("{} {unit}", three_digits(bytes_per_s / size))
    } else {
        "no limit".into()
    }
}

/// A ratio, to a tenth of a percent.
pub fn percent(ratio: f64) -> String {
    match ratio {
        _ if !ratio.is_finite() => UNKNOWN.to_owned(),
        _ if ratio > 0.0 && ratio < 0.0005 => "<0.1%".to_owned(),
        _ => format!("{:.1}%", ratio * 100.0),
    }
}

/// A ratio as a percentage with its sign.
pub fn signed_percent(ratio: f64) -> String {
    match format!("{:+.1}%", ratio * 100.0) {
        text if text == "-0.0%" => "+0.0%".to_owned(),
        text => text,
    }
}

/// With commas between thousands.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// "1 rank", "2 ranks".
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// "rank 3" or "ranks 0-2, 5", from ranks in any order, and short enough for a sentence.
pub fn ranks_in_words(ranks: &[u32]) -> String {
    let mut ranks = ranks.to_vec();
    ranks.sort_unstable();
    describe_ranks(&ranks, 4)
}

fn three_digits(value: f64) -> String {
    match value.abs() {
        ..9.995 => format!("{value:.2}"),
        ..99.95 => format!("{value:.1}"),
        ..999.5 => format!("{value:.0}"),
        _ if value < 0.0 => format!("{value:.0}"),
        _ => count(value.round() as u64),
    }
}

/// A counter's value, to three digits, such as 84.8 G or 0.00125.
pub fn amount(value: f64) -> String {
    let power = (1..=6).rfind(|&power| value.abs() >= 0.9995 * 1000_f64.powi(power)).unwrap_or(0);
    let scaled = value / 1000_f64.powi(power);
    let decimals = (2.0 - (scaled.abs() / 0.9995).log10().floor()).clamp(0.0, 9.0) as usize;
    let decimals = if scaled.fract() == 0.0 { 0 } else { decimals };
    format!("{scaled:.decimals$}{}", ["", " k", " M", " G", " T", " P", " E"][power as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_up_moves_to_the_next_unit() {
        let times_s = [0.0, 42e-9, 0.0123, 0.99996, 9.996, 86400.0, f64::NAN];
        let shown = ["0 s", "42.0 ns", "12.3 ms", "1.00 s", "10.0 s", "86,400 s", "unknown"];
        assert_eq!(times_s.map(seconds), shown);
    }

    #[test]
    fn sizes_are_binary_and_exact_where_they_can_be() {
        let shown = ["0 B", "1,023 B", "1 KiB", "1.50 KiB", "16.0 EiB"];
        assert_eq!([0, 1023, 1024, 1536, u64::MAX].map(bytes), shown);
    }

    #[test]
    fn a_small_share_is_not_zero() {
        assert_eq!([0.0, 1e-5, 0.75].map(percent), ["0.0%", "<0.1%", "75.0%"]);
    }
}
