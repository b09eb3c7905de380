//! To and from a root. A binomial tree takes ⌈log₂ P⌉ rounds, and the straight way P − 1.

use super::{Member, distances};

/// The distance to the parent, which is also the most members in the subtree.
fn reach(member: &Member) -> u32 {
    if member.me == 0 { member.size } else { 1 << member.me.trailing_zeros() }
}

/// `bytes_for` gives the size of the message for a subtree of so many members.
pub(super) fn down(member: &mut Member, bytes_for: impl Fn(u64) -> u64) {
    let (me, size, reach) = (member.me, member.size, reach(member));
    if me > 0 {
        member.receive(me - reach);
    }
    for distance in distances(reach).rev().filter(|distance| me + distance < size) {
        member.send(me + distance, bytes_for(distance.min(size - me - distance).into()));
    }
}

pub(super) fn up(member: &mut Member, bytes_for: impl Fn(u64) -> u64) {
    let (me, size, reach) = (member.me, member.size, reach(member));
    for distance in distances(reach).filter(|distance| me + distance < size) {
        member.receive(me + distance);
    }
    if me > 0 {
        member.send(me - reach, bytes_for(reach.min(size - me).into()));
    }
}

pub(super) fn straight_down(member: &mut Member, block_bytes: u64) {
    match member.me {
        0 => (1..member.size).for_each(|to| member.send(to, block_bytes).waits = false),
        _ => _ = member.receive(0),
    }
}

pub(super) fn straight_up(member: &mut Member, block_bytes: u64) {
    match member.me {
        0 => (1..member.size).for_each(|from| member.receive(from).waits = false),
        _ => _ = member.send(0, block_bytes),
    }
}
