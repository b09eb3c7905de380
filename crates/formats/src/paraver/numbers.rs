//! The numbers of a record, eight digits at a time.

const MAX_DIGITS: usize = 20;
const ONES: u64 = u64::from_le_bytes([1; 8]);
const POWERS_OF_TEN: [u64; 9] =
    [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// Appends the numbers after a line's kind, or none if it has anything else. Negative ones wrap round.
#[inline]
pub(super) fn split(line: &[u8], numbers: &mut Vec<u64>) {
    let [_, b':', text @ ..] = line else { return };
    let before = numbers.len();
    if split_plain(text, numbers).is_none() {
        numbers.truncate(before);
        if split_any(text, numbers).is_none() {
            numbers.truncate(before);
        }
    }
}

/// The value and the number of the digits with which eight bytes begin.
#[inline(always)]
fn leading_digits(word: u64) -> (u64, usize) {
    let digits = word ^ (ONES * u64::from(b'0'));
    let others = (digits | digits.wrapping_add(ONES * (0x80 - 10))) & (ONES * 0x80);
    let count = others.trailing_zeros() / 8;
    // Neighbours join into pairs, those into fours, and those into one.
    let ones = digits.unbounded_shl(64 - 8 * count);
    let pairs = (ones.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
    (fours.wrapping_mul((10_000 << 32) + 1) >> 32, count as usize)
}

/// For up to 16 digits between colons, as nearly all lines have.
#[inline(always)]
fn split_plain(text: &[u8], numbers: &mut Vec<u64>) -> Option<()> {
    let last = u64::from_le_bytes(*text.last_chunk()?);
    let word_at = |at: usize| match text.get(at..).and_then(<[u8]>::first_chunk) {
        Some(bytes) => u64::from_le_bytes(*bytes),
        None => last.unbounded_shr(8 * (at + 8 - text.len()) as u32),
    };
    let mut at = 0;
    loop {
        let (mut number, count) = leading_digits(word_at(at));
        at += count;
        if text.get(at) != Some(&b':') {
            let (rest, count) = leading_digits(word_at(at));
            (number, at) = (number * POWERS_OF_TEN[count] + rest, at + count);
        }
        numbers.push(number);
        match text.get(at) {
            _ if count == 0 => return None,
            Some(b':') => at += 1,
            end => return end.is_none().then_some(()),
        }
    }
}

fn split_any(text: &[u8], numbers: &mut Vec<u64>) -> Option<()> {
    for field in text.strip_suffix(b":").unwrap_or(text).split(|&byte| byte == b':') {
        let field = field.trim_ascii();
        let digits = field.strip_prefix(b"-").unwrap_or(field);
        if !(1..=MAX_DIGITS).contains(&digits.len()) {
            return None;
        }
        let number: u64 = std::str::from_utf8(digits).ok()?.parse().ok()?;
        numbers.push(if digits.len() < field.len() { number.wrapping_neg() } else { number });
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(line: &str) -> Vec<u64> {
        let mut numbers = Vec::new();
        split(line.as_bytes(), &mut numbers);
        numbers
    }

    #[test]
    fn numbers_of_every_length_are_read_in_every_place() {
        let all = (0..20).map(|cut| 18_236_547_090_918_273_645 / 10_u64.pow(cut)).chain([0]);
        for (a, b) in all.clone().flat_map(|a| all.clone().map(move |b| (a, b))) {
            assert_eq!(numbers(&format!("2:{a}:{b}")), [a, b]);
        }
        assert_eq!(numbers("1:1:1:1: 7 :-1:"), [1, 1, 1, 7, u64::MAX]);
        for bad in ["1:1:1:1:1::2", "1:1:1:1:1:2x", "1:1:1:1:1:2 3", "1:1:1:1:1:/", "1:", "#1:2"] {
            assert!(numbers(bad).is_empty(), "{bad}");
        }
    }
}
