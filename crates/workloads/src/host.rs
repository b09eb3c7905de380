//! What the host has to offer.

/// All its memory, or infinity if that is unknown.
pub fn memory_gib() -> f64 {
    let text = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix("MemTotal:"));
    let total_kib = line.and_then(|line| line.split_whitespace().next()?.parse().ok());
    total_kib.unwrap_or(f64::INFINITY) / (1 << 20) as f64
}
