//! From ticks to nanoseconds, and the shifts that put EZTrace's ranks on one clock.

use crate::limits::MAX_TIME_NS;

/// Nanoseconds for each tick, with 64 bits of fraction, since a division for each event is slow.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    whole: u64,
    fraction: u64,
}

impl Clock {
    pub fn new(ticks_per_s: u64) -> Self {
        let rate = (1_000_000_000_u128 << 64) / u128::from(ticks_per_s.max(1));
        Self { whole: (rate >> 64) as u64, fraction: rate as u64 }
    }

    /// `None` beyond [`MAX_TIME_NS`]. A clock offset can take a time below 0.
    #[inline]
    pub fn ns(self, ticks: u64) -> Option<i64> {
        let (sign, ticks) = ((ticks as i64).signum(), u128::from((ticks as i64).unsigned_abs()));
        let part = (ticks * u128::from(self.fraction) + (1 << 63)) >> 64;
        let ns = ticks * u128::from(self.whole) + part;
        (ns <= MAX_TIME_NS as u128).then(|| sign * ns as i64)
    }
}

/// What to add to each rank's times, from when each entered and left one barrier. `None` if nobody
/// seems to leave before all have entered.
pub(super) fn shifts_ns(barrier_ns: &[(i64, i64)]) -> Option<Vec<i64>> {
    let last_entry_ns = barrier_ns.iter().map(|it| it.0).max()?;
    let last_exit_ns = barrier_ns.iter().map(|it| it.1).max()?;
    let shifts = barrier_ns.iter().map(|(_, exit_ns)| last_exit_ns - exit_ns);
    barrier_ns.iter().any(|it| it.1 < last_entry_ns).then(|| shifts.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_rounded_as_exact_division_would() {
        for ticks_per_s in [1_000, 999_999_937, 1_000_000_000, 2_095_191_439, 1_000_000_000_000] {
            for ticks in [0, 1, 12_345_678_901, 3_396_895_680_097] {
                let exact = (u128::from(ticks) * 2_000_000_000 / ticks_per_s).div_ceil(2);
                assert_eq!(Clock::new(ticks_per_s as u64).ns(ticks), Some(exact as i64));
            }
        }
        assert_eq!(Clock::new(1).ns(1 << 40), None);
    }

    #[test]
    fn clocks_are_shifted_only_if_they_contradict() {
        assert_eq!(shifts_ns(&[(5, 20), (18, 21)]), None);
        assert_eq!(shifts_ns(&[(5, 7), (100, 121)]), Some(vec![114, 0]));
    }
}
