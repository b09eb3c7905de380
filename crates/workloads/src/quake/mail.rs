//! Packs what ranks send each other, and unpacks it: halos, and columns that change hands.
//!
//! Only active columns travel. Both sides know which those are, and so the size of each message.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::block::{Block, Part};
use super::cuts::Cuts;
use super::front::{Area, Front, overlap};
use super::kernel::{REACH, STRESS};
use super::scene::Scene;

/// Some values of a column.
type Item = (Part, [usize; 2], Range<usize>);

/// The arguments of an exchange.
type Buffers<'a> = (Vec<(u32, &'a [u8])>, Vec<(u32, &'a mut [u8])>);

/// The messages of one exchange. The buffers are used again for the next.
#[derive(Default)]
pub struct Mail {
    sent: Vec<f64>,
    received: Vec<f64>,
    expected: Vec<Item>,
    /// Each peer, with the lengths of the messages to it and from it.
    peers: Vec<(u32, usize, usize)>,
}

impl Mail {
    fn clear(&mut self) {
        self.sent.clear();
        self.expected.clear();
        self.peers.clear();
    }

    fn add<I: Iterator<Item = Item>>(&mut self, peer: u32, block: &Block, [to, from]: [I; 2]) {
        let (start, first) = (self.sent.len(), self.expected.len());
        to.for_each(|(part, cell, range)| self.sent.extend(&block.get(part, cell)[range]));
        self.expected.extend(from);
        let from_len = self.expected[first..].iter().map(|item| item.2.len()).sum();
        self.peers.push((peer, self.sent.len() - start, from_len));
    }

    /// For each neighbour, the velocities or stresses that its stencils reach.
    pub fn pack_halo(&mut self, part: Part, block: &Block, cuts: &Cuts, rank: u32, front: Front) {
        self.clear();
        let field_len = block.get(Part::Velocity, block.area.clone().map(|it| it.start)).len() / 3;
        for (axis, is_after) in [(0, false), (0, true), (1, false), (1, true)] {
            let Some(peer) = cuts.neighbour(rank, axis, is_after) else { continue };
            let first = if part == Part::Stress { STRESS[axis][0] } else { 0 };
            let strip = |start: usize| {
                let mut strip = block.area.clone();
                strip[axis] = start..start + REACH;
                let item = move |cell| (part, cell, first * field_len..(first + 3) * field_len);
                // One value goes even before the wave comes, so that every step makes the same calls.
                let corner = (part, strip.clone().map(|it| it.start), 0..1);
                let is_quiet = front.within(strip.clone()).next().is_none();
                front.within(strip).map(item).chain(is_quiet.then_some(corner))
            };
            let Range { start, end } = block.area[axis];
            let starts = if is_after { [end - REACH, end] } else { [start, start - REACH] };
            self.add(peer, block, starts.map(strip));
        }
    }

    /// For each rank, the columns that new cuts give it.
    pub fn pack_move(
        &mut self,
        scene: &Scene,
        block: &Block,
        new: &Cuts,
        old: &Cuts,
        rank: u32,
        front: Front,
    ) {
        self.clear();
        let columns = |[a, b]: [Area; 2]| {
            let cells = front.within([0, 1].map(|axis| overlap(&a[axis], &b[axis])));
            cells.flat_map(|cell| Part::of(scene, cell).map(move |it| (it, cell, 0..it.len(scene))))
        };
        for peer in new.ranks().filter(|&peer| peer != rank) {
            let areas = [[old.area(rank), new.area(peer)], [old.area(peer), new.area(rank)]];
            self.add(peer, block, areas.map(columns));
        }
    }

    pub fn buffers(&mut self) -> Buffers<'_> {
        let total = self.peers.iter().map(|peer| peer.2).sum();
        self.received.resize(self.received.len().max(total), 0.0);
        let (mut sent, mut room) = (&self.sent[..], &mut self.received[..]);
        let both = self.peers.iter().map(|&(peer, to_len, from_len)| {
            let (to, from);
            (to, sent) = sent.split_at(to_len);
            (from, room) = std::mem::take(&mut room).split_at_mut(from_len);
            ((peer, cast_slice(to)), (peer, cast_slice_mut(from)))
        });
        both.unzip()
    }

    pub fn unpack(&mut self, block: &mut Block) {
        let mut rest = &self.received[..];
        for (part, cell, range) in self.expected.drain(..) {
            let values;
            (values, rest) = rest.split_at(range.len());
            block.get_mut(part, cell)[range].copy_from_slice(values);
        }
    }
}
