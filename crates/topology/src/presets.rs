//! Machines that are known by name. Their figures are typical ones, and not measured.

use crate::{Level, Machine, Progress};

/// The names of the presets, fastest first.
pub const PRESETS: [&str; 7] = [
    "ideal",
    "shared-memory",
    "infiniband",
    "ethernet",
    "gigabit-ethernet",
    "wide-area",
    "satellite",
];

fn level(name: &str, latency_us: f64, bytes_per_s: f64, overhead_us: f64) -> Level {
    let (latency_ns, overhead_ns) = (latency_us * 1e3, overhead_us * 1e3);
    Level {
        latency_ns,
        bytes_per_s,
        overhead_ns,
        progress: Progress::Receiver,
        ..Level::ideal(name)
    }
}

fn over_tcp(latency_us: f64, bits_per_s: f64) -> Level {
    // Of a frame's 1,538 bytes on the wire, 1,448 are data.
    let bytes_per_s = (bits_per_s / 8.0 * 1448.0 / 1538.0 / 1e4).round() * 1e4;
    let level = level("network", latency_us, bytes_per_s, 4.0);
    Level { rendezvous_bytes: 64 << 10, head_bytes: 64 << 10, progress: Progress::Both, ..level }
}

impl Machine {
    /// The preset of this name.
    pub fn preset(name: &str) -> Option<Self> {
        let node = Level { rendezvous_bytes: 4 << 10, ..level(Level::NODE, 0.2, 1e10, 0.1) };
        let levels = match name {
            "ideal" => vec![Level::ideal("network")],
            "shared-memory" => vec![node],
            "infiniband" => vec![node, level("network", 1.0, 1.2e10, 0.15)],
            "ethernet" => vec![node, over_tcp(15.0, 1e10)],
            "gigabit-ethernet" => vec![node, over_tcp(40.0, 1e9)],
            "wide-area" => vec![node, over_tcp(20e3, 1e9)],
            // Up to a geostationary orbit and down again takes 240 to 280 ms.
            "satellite" => vec![node, over_tcp(280e3, 5e7)],
            _ => return None,
        };
        Some(Self::new(name, levels))
    }
}
