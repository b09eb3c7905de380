//! The collectives in which each member has a block of its own: the gathers, the scatters and
//! Reduce_scatter. Between nodes, leaders hold blocks in the order of positions.

use std::ops::Range;
use std::rc::Rc;

use rankle_mpi::direct::out;
use rankle_topology::multilevel::{Blocks, Call, Inside, Method};
use rankle_topology::schedule::Collective;

use super::{Outcome, Team, or_native};
use crate::data::{Kernel, Scratch, View};
use crate::lanes::part_at;
use crate::node::Part;
use crate::request::{Collected, Reader, Reduced};

/// The sizes of all blocks.
enum Sizes {
    Even(u64),
    /// The offset of each position's, and then the end.
    Uneven(Vec<u64>),
}

impl Sizes {
    fn blocks(&self) -> Blocks<'_> {
        match self {
            Self::Even(block_bytes) => Blocks::Even(*block_bytes),
            Self::Uneven(offsets) => Blocks::Uneven(offsets),
        }
    }
}

/// The part of a plan's buffer that one member holds.
pub(super) struct Work<'a> {
    _memory: Scratch,
    /// Where offset 0 would be.
    pub origin: *mut u8,
    blocks: Blocks<'a>,
}

impl Work<'_> {
    pub fn at(&self, position: u32) -> Part {
        part_at(self.origin, &self.blocks.bytes_of(position..position + 1))
    }
}

/// Unsafe as [`Team::carry_out`] is, or because parts must be valid for their sizes.
impl Team {
    fn uneven(&self, block_bytes: impl Fn(usize) -> usize) -> Sizes {
        let sizes =
            (0..self.hierarchy.size()).map(|it| block_bytes(self.hierarchy.member_at(it) as usize));
        let mut end = 0;
        Sizes::Uneven(
            [0].into_iter().chain(sizes).map(|size| (end += size as u64, end).1).collect(),
        )
    }

    fn bytes_of(&self, blocks: Blocks) -> Range<u64> {
        blocks.bytes_of(0..self.hierarchy.size())
    }

    /// The member with this number within the node.
    #[inline]
    pub(super) fn member_on_node(&self, number: usize) -> usize {
        self.hierarchy.member_at(self.node_start + number as u32) as usize
    }

    /// Makes this member's plan, and room for its steps and its node's blocks, or for all bytes.
    pub(super) fn prepare<'a>(
        &mut self,
        call: &Call<'a>,
        method: &Method,
        leads: bool,
        holds_all: bool,
    ) -> Work<'a> {
        self.make_plan(call, method);
        let me = self.hierarchy.position_of(self.me);
        let near = if self.node.is_some() { self.hierarchy.node_of(self.me) } else { me..me + 1 };
        let span = match (holds_all, leads) {
            (true, _) => self.bytes_of(call.blocks),
            (false, true) => self.plan.span(call.blocks.bytes_of(near)),
            (false, false) => 0..0,
        };
        let memory = Scratch::new((span.end - span.start) as usize);
        Work {
            origin: memory.part.address.wrapping_sub(span.start as usize),
            _memory: memory,
            blocks: call.blocks,
        }
    }

    /// Brings the members' blocks to their node's leader, and runs the plan.
    pub(super) unsafe fn collect(&mut self, root: Option<u32>, own: Part, work: &Work) {
        // SAFETY: The caller vouches for its block, and `prepare` for the leader's room.
        unsafe {
            match &self.node {
                Some(node) => node.gather(Some(self.leader(root)), own, |it| {
                    work.at(self.node_start + it as u32)
                }),
                None => work.at(self.hierarchy.position_of(self.me)).fill_from(own.address),
            }
            self.run_plan(work.origin, &Kernel::NONE, |_, _, _| {});
        }
    }

    /// Runs the plan, and brings the members' blocks from their node's leader.
    pub(super) unsafe fn hand_out(
        &mut self,
        root: Option<u32>,
        work: &Work,
        own: Part,
        kernel: &Kernel,
    ) {
        // SAFETY: The caller vouches for its block, and `prepare` for the leader's room.
        unsafe {
            self.run_plan(work.origin, kernel, |_, _, _| {});
            match &self.node {
                Some(node) => {
                    node.scatter(self.leader(root), |it| work.at(self.node_start + it as u32), own)
                }
                None => own.fill_from(work.at(self.hierarchy.position_of(self.me)).address),
            }
        }
    }

    /// Where only the root knows the sizes, telling the others must pay even if they are small.
    #[inline]
    pub(super) fn method_to_tell_sizes(&mut self, collective: Collective) -> Option<Rc<Method>> {
        self.choose(collective, 8 * self.hierarchy.size() as usize)
    }

    /// The sizes of a call's blocks and its method, unless it is the MPI's.
    #[inline(always)]
    unsafe fn agree(
        &mut self,
        collective: Collective,
        root: Option<u32>,
        buffers: &Collected,
    ) -> Option<(Sizes, Rc<Method>)> {
        let size = self.hierarchy.size() as usize;
        let known = || buffers.all.map(|all| self.uneven(|member| all.block_bytes(member)));
        let sizes = match collective {
            Collective::Allgatherv => known()?,
            Collective::Gatherv | Collective::Scatterv => {
                let Sizes::Uneven(mut offsets) = known().unwrap_or_else(|| self.uneven(|_| 0))
                else {
                    return None;
                };
                let told = Part { address: out(&mut offsets[..]) as _, size_bytes: 8 * (size + 1) };
                let method = self.method_to_tell_sizes(collective)?;
                // SAFETY: That is the array's size.
                unsafe { self.bcast_bytes(root?, &method, told) };
                Sizes::Uneven(offsets)
            }
            _ => Sizes::Even(buffers.all.unwrap_or(buffers.own).block_bytes(0) as u64),
        };
        let method = self.choose(collective, self.bytes_of(sizes.blocks()).end as usize)?;
        let me = self.hierarchy.position_of(self.me);
        let (agreed, own_bytes) =
            (sizes.blocks().bytes_of(me..me + 1), buffers.own.block_bytes(0) as u64);
        let agreed_bytes = agreed.end - agreed.start;
        // A receiver may have room to spare, as MPIs let it.
        if own_bytes < agreed_bytes || (own_bytes > agreed_bytes && !collective.starts_at_root()) {
            self.job.abort(&format!(
                "in MPI_{collective:?}, member {} passes {own_bytes} bytes where {agreed_bytes} are due. \
                 Make the counts agree, or run without boost",
                self.me
            ));
        }
        Some((sizes, method))
    }

    /// A member's block in a view of all, or without one only its size.
    #[inline]
    fn block_on_node(&self, all: Option<&View>, sizes: &Sizes, number: usize) -> Part {
        match all {
            Some(all) => all.block(self.member_on_node(number)),
            None => part_at(
                std::ptr::null_mut(),
                &sizes.blocks().bytes_of(number as u32..number as u32 + 1),
            ),
        }
    }

    pub(super) unsafe fn gather(&mut self, root: Option<u32>, reader: &mut Reader) -> Outcome {
        let collective = reader.entry.collective;
        // SAFETY: The caller vouches for the arguments, and all agree on the sizes.
        unsafe {
            let buffers = or_native!(reader.collected(root.is_none_or(|root| root == self.me)));
            let (sizes, method) = or_native!(self.agree(collective, root, &buffers));
            let own = View::to_read(&buffers.own, &self.stager)?;
            let all = buffers.all.as_ref().map(|all| View::to_write(all, &self.stager));
            if let Some(node) = self.node.as_ref().filter(|_| self.hierarchy.is_one_node()) {
                let leader = root.map(|_| self.leader(root));
                node.gather(leader, own.block(0), |it| {
                    self.block_on_node(all.as_ref(), &sizes, it)
                });
            } else {
                let call = Call {
                    collective,
                    root: root.unwrap_or(0),
                    blocks: sizes.blocks(),
                    element_bytes: 1,
                };
                let work = self.prepare(&call, &method, self.leads(root), all.is_some());
                self.collect(root, own.block(0), &work);
                if let (Some(node), None) = (&self.node, root) {
                    node.bcast(
                        Inside::SingleLeader,
                        0,
                        part_at(work.origin, &self.bytes_of(call.blocks)),
                    );
                }
                for (all, member) in
                    all.iter().flat_map(|all| (0..self.hierarchy.size()).map(move |it| (all, it)))
                {
                    all.block(member as usize)
                        .fill_from(work.at(self.hierarchy.position_of(member)).address);
                }
            }
            all.iter().try_for_each(|all| all.store()).map(|()| true)
        }
    }

    pub(super) unsafe fn scatter(&mut self, reader: &mut Reader) -> Outcome {
        let (collective, root) = (reader.entry.collective, or_native!(reader.root()));
        // SAFETY: The caller vouches for the arguments, and all agree on the sizes.
        unsafe {
            let buffers = or_native!(reader.collected(root == self.me));
            let (sizes, method) = or_native!(self.agree(collective, Some(root), &buffers));
            let all =
                buffers.all.as_ref().map(|all| View::to_read(all, &self.stager)).transpose()?;
            let me = self.hierarchy.position_of(self.me);
            let due_bytes =
                part_at(std::ptr::null_mut(), &sizes.blocks().bytes_of(me..me + 1)).size_bytes;
            let own = match due_bytes < buffers.own.block_bytes(0) {
                true => View::to_read(&buffers.own, &self.stager)?,
                false => View::to_write(&buffers.own, &self.stager),
            };
            let target = own.block(0).slice(0, if buffers.is_in_place { 0 } else { due_bytes });
            if let Some(node) = self.node.as_ref().filter(|_| self.hierarchy.is_one_node()) {
                node.scatter(
                    self.leader(Some(root)),
                    |it| self.block_on_node(all.as_ref(), &sizes, it),
                    target,
                );
            } else {
                let call = Call { collective, root, blocks: sizes.blocks(), element_bytes: 1 };
                let work = self.prepare(&call, &method, self.leads(Some(root)), all.is_some());
                for (all, member) in
                    all.iter().flat_map(|all| (0..self.hierarchy.size()).map(move |it| (all, it)))
                {
                    work.at(self.hierarchy.position_of(member))
                        .fill_from(all.block(member as usize).address);
                }
                self.hand_out(Some(root), &work, target, &Kernel::NONE);
            }
            if buffers.is_in_place { Ok(true) } else { own.store().map(|()| true) }
        }
    }

    pub(super) unsafe fn reduce_scatter(&mut self, reader: &mut Reader) -> Outcome {
        let (collective, size, me) =
            (Collective::ReduceScatter, reader.size as usize, self.me as usize);
        // SAFETY: The caller vouches for the arguments.
        unsafe {
            let (even, uneven) = match reader.entry.has_even_blocks {
                true => (or_native!(reader.count(2)), None),
                false => (0, Some(or_native!(reader.counts(2)))),
            };
            let count_of = |member: usize| uneven.map_or(even, |it| it.get(member) as usize);
            let Reduced { input, output, kernel } =
                &or_native!(reader.reduced([(0..size).map(count_of).sum(), count_of(me)]));
            if kernel.rounds && self.job.settings.keeps_order {
                return Ok(false);
            }
            let method = or_native!(self.choose(collective, input.block_bytes(0)));
            let block_bytes = |member| count_of(member) * kernel.element_bytes;
            let mut end = 0;
            let starts = Vec::from_iter(
                (0..uneven.map_or(0, |_| size)).map(|it| (end, end += block_bytes(it)).0),
            );
            let is_in_place = input.address == output.address;
            let (input, output) =
                (View::to_read(input, &self.stager)?, View::to_write(output, &self.stager));
            let block = |member: usize| {
                let start = starts.get(member).copied().unwrap_or(member * block_bytes(member));
                input.block(0).slice(start, block_bytes(member))
            };
            if let Some(node) = self.node.as_ref().filter(|_| self.hierarchy.is_one_node()) {
                let spare = is_in_place.then(|| Scratch::new(block_bytes(me)));
                let result = spare.as_ref().map_or(output.block(0), |it| it.part);
                node.reduce_scatter(|it| block(self.member_on_node(it)), result, kernel);
                output.block(0).fill_from(result.address);
            } else {
                let sizes = self.uneven(block_bytes);
                let call = Call {
                    collective,
                    root: 0,
                    blocks: sizes.blocks(),
                    element_bytes: kernel.element_bytes as u64,
                };
                let work = self.prepare(&call, &method, true, true);
                for member in 0..size {
                    work.at(self.hierarchy.position_of(member as u32))
                        .fill_from(block(member).address);
                }
                if let Some((node, inside)) = self.node.as_ref().zip(method.inside) {
                    node.reduce(
                        inside,
                        Some(0),
                        part_at(work.origin, &self.bytes_of(call.blocks)),
                        work.origin,
                        kernel,
                    );
                }
                self.hand_out(None, &work, output.block(0), kernel);
            }
            output.store().map(|()| true)
        }
    }
}
