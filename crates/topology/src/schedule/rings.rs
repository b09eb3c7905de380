//! Exchanges with neighbours, and with every member in turn, which take P − 1 rounds.

use super::Member;

/// More rounds than this are bundled, or one call would have P² messages.
const MAX_ROUNDS: u32 = 64;

/// The middle distance of each bundle of rounds, and their number.
fn bundles(size: u32) -> impl Iterator<Item = (u32, u32)> {
    let (rounds, count) = (size - 1, MAX_ROUNDS.min(size - 1));
    (0..count).map(move |bundle| {
        let [from, to] = [bundle, bundle + 1].map(|at| at * rounds / count);
        (1 + (from + to - 1) / 2, to - from)
    })
}

pub(super) fn ring(member: &mut Member, block_bytes: u64) {
    for (_, repeats) in bundles(member.size) {
        member.shift(1, block_bytes).repeats = repeats;
    }
}

pub(super) fn pairwise(member: &mut Member, part_bytes: u64, waits: bool) {
    for (distance, repeats) in bundles(member.size) {
        let round = member.shift(distance, part_bytes);
        (round.waits, round.repeats) = (waits, repeats);
    }
}

/// `bytes_among` gives the size of a message from the number of neighbours.
pub(super) fn neighbours(member: &mut Member, grid: &[u32], bytes_among: impl Fn(u64) -> u64) {
    let (me, mut stride, mut neighbours) = (member.me, 1, Vec::new());
    for &side in grid.iter().rev() {
        let at = me / stride % side;
        neighbours.extend((at > 0).then(|| me - stride));
        neighbours.extend((at + 1 < side).then(|| me + stride));
        stride *= side;
    }
    for &other in &neighbours {
        member.round(Some((other, bytes_among(neighbours.len() as u64))), Some(other)).waits =
            false;
    }
}
