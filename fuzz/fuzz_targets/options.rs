//! Short texts: a store's options, quantities with units, and traffic classes.
#![cfg_attr(fuzzing, no_main)]

use rankle_topology::quantity::{parse_bandwidth, parse_bytes, parse_ns, parse_span_ns};

fn check(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    let _ = text.parse::<rankle_checkpoint::Options>();
    let _ = text.parse::<rankle_mpi::traffic::TrafficClass>();
    let _ = (parse_bytes(text), parse_span_ns(text));
    assert!(parse_ns(text).into_iter().all(|time_ns| time_ns.is_finite() && time_ns >= 0.0));
    assert!(parse_bandwidth(text).into_iter().all(|bytes_per_s| bytes_per_s > 0.0));
}

rankle_fuzz::target!(check);
