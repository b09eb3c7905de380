//! Exchanges at distances that double or halve, in about log₂ P rounds.

use super::{Member, distances};

/// Hensgen's barrier, and Bruck's allgather and all-to-all.
pub(super) fn disseminate(member: &mut Member, bytes_at: impl Fn(u32) -> u64) {
    for distance in distances(member.size) {
        member.shift(distance, bytes_at(distance));
    }
}

pub(super) fn scan(member: &mut Member, block_bytes: u64) {
    let (me, size) = (member.me, member.size);
    for distance in distances(size) {
        let to = Some(me + distance).filter(|&to| to < size);
        member.round(to.map(|to| (to, block_bytes)), me.checked_sub(distance));
    }
}

/// Runs exchanges, given as distance and size, among a power of two of the members. Each of the
/// others first hands its block to a neighbour, and gets `result_bytes` back.
fn among_power_of_two<Exchanges: Iterator<Item = (u32, u64)>>(
    member: &mut Member,
    (block_bytes, result_bytes): (u64, u64),
    exchanges: impl FnOnce(u32) -> Exchanges,
) {
    let (me, power) = (member.me, 1 << member.size.ilog2());
    let spare = member.size - power;
    let is_paired = me < 2 * spare;
    if is_paired && me % 2 == 0 {
        member.send(me + 1, block_bytes);
        member.receive(me + 1);
        return;
    }
    if is_paired {
        member.receive(me - 1);
    }
    let number = if is_paired { me / 2 } else { me - spare };
    for (distance, size_bytes) in exchanges(power) {
        let other = number ^ distance;
        let other = if other < spare { 2 * other + 1 } else { other + spare };
        member.round(Some((other, size_bytes)), Some(other));
    }
    if is_paired {
        member.send(me - 1, result_bytes);
    }
}

fn halving(power: u32, block_bytes: u64) -> impl DoubleEndedIterator<Item = (u32, u64)> {
    distances(power).map(move |distance| (distance, block_bytes / u64::from(2 * distance)))
}

/// Recursive doubling.
pub(super) fn exchange_whole(member: &mut Member, block_bytes: u64) {
    let exchanges = |power| distances(power).map(|distance| (distance, block_bytes));
    among_power_of_two(member, (block_bytes, block_bytes), exchanges);
}

/// Recursive halving.
pub(super) fn halve_and_scatter(member: &mut Member, block_bytes: u64) {
    let sizes = (block_bytes, block_bytes / u64::from(member.size));
    among_power_of_two(member, sizes, |power| halving(power, block_bytes));
}

/// Rabenseifner's allreduce, in which a member sends less than twice its block.
pub(super) fn halve_and_double(member: &mut Member, block_bytes: u64) {
    let exchanges = |power| halving(power, block_bytes).chain(halving(power, block_bytes).rev());
    among_power_of_two(member, (block_bytes, block_bytes), exchanges);
}
