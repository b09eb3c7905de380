//! The algorithms within a node. Data moves in chunks, so that writers and readers overlap.
//!
//! Members are numbered within the node. Each function is collective, and unsafe because its
//! addresses must be valid for their sizes wherever its description says that they are used.

use std::ops::Range;

use rankle_topology::multilevel::Inside;

use super::caches::{Copier, copy};
use super::turns::{CHUNK_BYTES, INLINE_BYTES, Turns};
use crate::data::Kernel;

/// Bytes in the process's own memory.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub address: *mut u8,
    pub size_bytes: usize,
}

impl Part {
    /// What it has from an offset on, up to so many bytes.
    #[inline]
    pub fn slice(self, offset: usize, most_bytes: usize) -> Self {
        let size_bytes = self.size_bytes.saturating_sub(offset).min(most_bytes);
        Self { address: self.address.wrapping_add(offset), size_bytes }
    }

    /// # Safety
    /// Both must be valid for this size, and be the same or apart.
    #[inline]
    pub unsafe fn fill_from(self, source: *const u8) {
        if self.size_bytes > 0 && !std::ptr::eq(self.address, source) {
            // SAFETY: The caller vouches for both.
            unsafe { copy(source, self.address, self.size_bytes) };
        }
    }
}

pub struct Node {
    pub turns: Turns,
    /// The first member of each group that has a leader of its own.
    leaders: Vec<usize>,
    /// This member's group.
    group: Range<usize>,
    copier: Copier,
}

/// Where the pieces of so many bytes begin. There is always one.
#[inline]
fn offsets(size_bytes: usize, piece_bytes: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(0), move |at| Some(at + piece_bytes).filter(|it| *it < size_bytes))
}

impl Node {
    pub fn new(turns: Turns, leaders: Vec<usize>) -> Self {
        let next = leaders.partition_point(|&leader| leader <= turns.me);
        let group = leaders[next - 1]..leaders.get(next).copied().unwrap_or(turns.members());
        Self { turns, leaders, group, copier: Copier::default() }
    }

    /// The other members, beginning after this one.
    #[inline]
    fn others(&self) -> impl Iterator<Item = usize> {
        (self.turns.me + 1..self.turns.members()).chain(0..self.turns.me)
    }

    #[inline]
    unsafe fn publish(&self, turn: u64, chunk: Part) {
        // SAFETY: The caller vouches for the chunk, and the room is as large.
        unsafe { self.copier.copy(chunk, self.turns.room(turn, chunk.size_bytes)) };
        self.turns.post(turn);
    }

    /// The writer publishes the chunk, and the others copy it.
    #[inline]
    unsafe fn pass_on(&self, turn: u64, writer: usize, chunk: Part) {
        // SAFETY: The caller vouches for the chunk.
        unsafe {
            match self.turns.me == writer {
                true => self.publish(turn, chunk),
                false => chunk.fill_from(self.turns.follow(writer, turn, chunk.size_bytes)),
            }
        }
    }

    /// Tells all the root's number, and with it the root's `data` if that is short enough. Gives
    /// the number, and lends `read` the data's address.
    #[inline]
    pub unsafe fn announce(
        &self,
        root: usize,
        number: u64,
        data: Part,
        read: impl FnOnce(u64, *const u8),
    ) -> u64 {
        let (turns, turn) = (&self.turns, self.turns.next());
        let size_bytes = if data.size_bytes <= INLINE_BYTES { data.size_bytes } else { 0 };
        let number = if turns.me == root {
            let room = Part { address: turns.room(turn, size_bytes), size_bytes };
            // SAFETY: The caller vouches for the data, and it fits.
            unsafe { room.fill_from(data.address) };
            turns.post_with_note(turn, number);
            number
        } else {
            let (address, number) = (turns.follow(root, turn, size_bytes), turns.note(root, turn));
            read(number, address);
            number
        };
        turns.finish();
        number
    }

    pub unsafe fn bcast(&self, inside: Inside, root: usize, data: Part) {
        let (turns, leader) = (&self.turns, self.group.start);
        let is_relayed =
            inside == Inside::SeveralLeaders && self.group.len() > 1 && !self.group.contains(&root);
        for offset in offsets(data.size_bytes, CHUNK_BYTES) {
            let (turn, chunk) = (turns.next(), data.slice(offset, CHUNK_BYTES));
            // SAFETY: The caller vouches for the data.
            unsafe {
                if !is_relayed || turns.me == leader {
                    self.pass_on(turn, root, chunk);
                }
                if is_relayed {
                    self.pass_on(turn, leader, chunk);
                }
            }
            turns.finish();
        }
    }

    /// Combines the members' `input` into `output` at the root, or without one everywhere. The two
    /// may be the same.
    #[inline]
    pub unsafe fn reduce(
        &self,
        inside: Inside,
        root: Option<usize>,
        input: Part,
        output: *mut u8,
        kernel: &Kernel,
    ) {
        let chunk_bytes = kernel.whole_elements_in(CHUNK_BYTES);
        for offset in offsets(input.size_bytes, chunk_bytes) {
            let input = input.slice(offset, chunk_bytes);
            let output = Part { address: output.wrapping_add(offset), ..input };
            // SAFETY: The caller vouches for both.
            unsafe {
                match inside {
                    Inside::SingleLeader => self.by_single_leader(root, input, output, kernel),
                    Inside::SeveralLeaders => self.by_several_leaders(root, input, output, kernel),
                    Inside::Partitioned => self.by_parts(root, input, output, kernel),
                }
            }
            self.turns.finish();
        }
    }

    #[inline]
    unsafe fn by_single_leader(
        &self,
        root: Option<usize>,
        input: Part,
        output: Part,
        kernel: &Kernel,
    ) {
        let (turns, turn, leader) = (&self.turns, self.turns.next(), root.unwrap_or(0));
        // SAFETY: The caller vouches for the chunks.
        unsafe {
            match turns.me == leader {
                true => kernel.fold(
                    output,
                    input.address,
                    self.others().map(|it| turns.follow(it, turn, input.size_bytes)),
                ),
                false => self.publish(turn, input),
            }
            if root.is_none() {
                self.pass_on(turns.next(), leader, output);
            }
        }
    }

    /// Every leader combines the groups' results in the same order, and so gets the same bits.
    #[inline]
    unsafe fn by_several_leaders(
        &self,
        root: Option<usize>,
        input: Part,
        output: Part,
        kernel: &Kernel,
    ) {
        let (turns, turn, leader) = (&self.turns, self.turns.next(), self.group.start);
        let take = |member| turns.take(member, turn, input.size_bytes);
        // SAFETY: The caller vouches for the chunks, and the room is as large.
        unsafe {
            let leads_others = turns.me == leader && self.group.len() > 1;
            if leads_others {
                let own = Part { address: turns.room(turn, input.size_bytes), ..input };
                kernel.fold(own, input.address, self.group.clone().skip(1).map(take));
                turns.post(turn);
            } else {
                self.publish(turn, input);
            }
            if turns.me == root.unwrap_or(leader) {
                // The input is nearer than its copy, unless it is overwritten before its turn.
                let is_near = !leads_others && (input.address != output.address || turns.me < 2);
                let operand = |it| if is_near && it == turns.me { input.address } else { take(it) };
                kernel.fold(output, operand(0), self.leaders[1..].iter().copied().map(operand));
            }
            if root.is_none() && self.leaders.len() < turns.members() {
                self.pass_on(turns.next(), leader, output);
            }
        }
    }

    unsafe fn by_parts(&self, root: Option<usize>, input: Part, output: Part, kernel: &Kernel) {
        let (turns, size_bytes) = (&self.turns, input.size_bytes);
        let part_bytes =
            size_bytes.div_ceil(turns.members()).next_multiple_of(kernel.element_bytes);
        let (given, combined, own_at) = (turns.next(), turns.next(), turns.me * part_bytes);
        let take = |member, turn, offset| turns.take(member, turn, size_bytes).wrapping_add(offset);
        // SAFETY: The caller vouches for the chunks, and parts lie at their own offsets in the rooms.
        unsafe {
            let (room, rest_at) = (turns.room(given, size_bytes), own_at + part_bytes);
            self.copier.copy(input.slice(0, own_at), room);
            self.copier.copy(input.slice(rest_at, size_bytes), room.wrapping_add(rest_at));
            turns.post(given);

            let own = input.slice(own_at, part_bytes);
            let room = turns.room(combined, size_bytes).wrapping_add(own_at);
            let keeps = root.is_none_or(|root| root == turns.me);
            let result = Part {
                address: if keeps { output.address.wrapping_add(own_at) } else { room },
                ..own
            };
            kernel.fold(result, own.address, self.others().map(|it| take(it, given, own_at)));
            if root.is_none() {
                self.copier.copy(result, room);
            }
            turns.post(combined);
            if keeps {
                for member in self.others() {
                    let at = member * part_bytes;
                    output.slice(at, part_bytes).fill_from(take(member, combined, at));
                }
            }
        }
    }

    /// Each member's `own` goes to its block at the root, or without one everywhere.
    pub unsafe fn gather(&self, root: Option<usize>, own: Part, block: impl Fn(usize) -> Part) {
        let turns = &self.turns;
        let longest_bytes = (0..turns.members()).map(|it| block(it).size_bytes).max().unwrap_or(0);
        for offset in offsets(longest_bytes, CHUNK_BYTES) {
            let (turn, own) = (turns.next(), own.slice(offset, CHUNK_BYTES));
            // SAFETY: The caller vouches for the parts.
            unsafe {
                if root != Some(turns.me) && own.size_bytes > 0 {
                    self.publish(turn, own);
                }
                if root.is_none_or(|root| root == turns.me) {
                    block(turns.me).slice(offset, own.size_bytes).fill_from(own.address);
                    let chunks = self.others().map(|it| (it, block(it).slice(offset, CHUNK_BYTES)));
                    for (member, chunk) in chunks.filter(|it| it.1.size_bytes > 0) {
                        chunk.fill_from(turns.follow(member, turn, chunk.size_bytes));
                    }
                }
            }
            turns.finish();
        }
    }

    /// In each turn the dealers post a slice of every other member's block. `receive` gets the
    /// slices' offset and size, and a way to take this member's from a dealer.
    #[inline]
    unsafe fn deal(
        &self,
        deals: bool,
        element_bytes: usize,
        block: impl Fn(usize) -> Part,
        receive: impl Fn(usize, usize, &dyn Fn(usize) -> *const u8),
    ) {
        let (turns, others) = (&self.turns, self.turns.members() - 1);
        let longest_bytes = (0..=others).map(|it| block(it).size_bytes).max().unwrap_or(0);
        let slice_bytes = match longest_bytes * others <= CHUNK_BYTES {
            true => longest_bytes,
            false => CHUNK_BYTES / others / element_bytes * element_bytes,
        };
        let offset_of =
            |member: usize, dealer: usize| (member - usize::from(member > dealer)) * slice_bytes;
        for offset in offsets(longest_bytes, slice_bytes) {
            let turn = turns.next();
            if deals {
                let room = turns.room(turn, others * slice_bytes);
                for member in self.others() {
                    // SAFETY: The caller vouches for the blocks, and the room holds all slices.
                    unsafe {
                        self.copier.copy(
                            block(member).slice(offset, slice_bytes),
                            room.add(offset_of(member, turns.me)),
                        )
                    };
                }
                turns.post(turn);
            }
            receive(offset, slice_bytes, &|dealer| {
                turns
                    .follow(dealer, turn, others * slice_bytes)
                    .wrapping_add(offset_of(turns.me, dealer))
            });
            turns.finish();
        }
    }

    /// Each member's block at the root goes to its `own`.
    pub unsafe fn scatter(&self, root: usize, block: impl Fn(usize) -> Part, own: Part) {
        let me = self.turns.me;
        // SAFETY: The caller vouches for the parts.
        unsafe {
            self.deal(me == root, 1, &block, |offset, slice_bytes, take| {
                let source =
                    if me == root { block(me).address.wrapping_add(offset) } else { take(root) };
                own.slice(offset, slice_bytes).fill_from(source);
            });
        }
    }

    /// The blocks sent and received may be the same.
    pub unsafe fn alltoall(&self, sent: impl Fn(usize) -> Part, received: impl Fn(usize) -> Part) {
        let me = self.turns.me;
        // SAFETY: The caller vouches for the blocks. A slice is posted before it is replaced.
        unsafe {
            self.deal(true, 1, &sent, |offset, slice_bytes, take| {
                received(me)
                    .slice(offset, slice_bytes)
                    .fill_from(sent(me).address.wrapping_add(offset));
                for member in self.others() {
                    received(member).slice(offset, slice_bytes).fill_from(take(member));
                }
            });
        }
    }

    /// Each member's `own` is the combination of all members' blocks for it, and apart from them.
    pub unsafe fn reduce_scatter(&self, block: impl Fn(usize) -> Part, own: Part, kernel: &Kernel) {
        // SAFETY: The caller vouches for the parts.
        unsafe {
            self.deal(true, kernel.element_bytes, &block, |offset, slice_bytes, take| {
                let first = block(self.turns.me).address.wrapping_add(offset);
                kernel.fold(own.slice(offset, slice_bytes), first, self.others().map(take));
            });
        }
    }
}
