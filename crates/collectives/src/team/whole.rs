//! The collectives in which all members work on the same whole buffer: Barrier, Bcast, Reduce and
//! Allreduce. Between nodes, each segment passes through shared memory while others travel.

use rankle_mpi::direct::{Failure, Function};
use rankle_topology::multilevel::{Blocks, Call, Inside, Method};
use rankle_topology::schedule::Collective;

use super::{Outcome, Team, or_native};
use crate::data::{Buffer, Kernel, Scratch, View};
use crate::lanes::{Moment, part_at};
use crate::node::{INLINE_BYTES, Part};
use crate::request::{Reader, Reduced};

/// What the root of a Bcast announces instead of its size, to leave the call to the MPI.
const NATIVE: u64 = u64::MAX;

/// Unsafe as [`Team::carry_out`] is, or because parts must be valid for their sizes.
impl Team {
    #[inline]
    pub(super) unsafe fn barrier(&mut self) -> Outcome {
        let method = or_native!(self.choose(Collective::Barrier, 0));
        let nothing = Part { address: std::ptr::dangling_mut::<u128>().cast(), size_bytes: 0 };
        // SAFETY: No byte is touched.
        unsafe {
            self.reduce_bytes(
                Collective::Barrier,
                None,
                &method,
                nothing,
                nothing.address,
                &Kernel::NONE,
            )
        };
        Ok(true)
    }

    #[inline]
    pub(super) unsafe fn bcast(&mut self, reader: &mut Reader) -> Outcome {
        let root = or_native!(reader.root());
        // SAFETY: The caller vouches for the arguments.
        unsafe {
            let buffer = or_native!(reader.buffer(0, 1));
            if self.hierarchy.is_one_node() && self.node.is_some() && buffer.block_bytes(0) > 0 {
                return self.bcast_as_announced(root, &buffer);
            }
            let method = or_native!(self.choose(Collective::Bcast, buffer.block_bytes(0)));
            let view = match self.me == root {
                true => View::to_read(&buffer, &self.stager)?,
                false => View::to_write(&buffer, &self.stager),
            };
            self.bcast_bytes(root, &method, view.block(0));
            if self.me != root {
                view.store()?;
            }
        }
        Ok(true)
    }

    /// Within one node the root decides for all, at no cost. So a buffer that it would have
    /// to pack or fetch from a GPU stays the MPI's, and receivers may expect more than it sends.
    #[inline]
    unsafe fn bcast_as_announced(&mut self, root: u32, buffer: &Buffer) -> Outcome {
        let (is_root, room_bytes, leader) =
            (self.me == root, buffer.block_bytes(0), self.leader(Some(root)));
        let is_plain = buffer.is_plain(&self.stager);
        let is_taken = is_root && is_plain && self.choose(Collective::Bcast, room_bytes).is_some();
        let own = Part {
            address: buffer.address as _,
            size_bytes: if is_plain { room_bytes } else { 0 },
        };
        let (node, mut inline) = (or_native!(self.node.as_ref()), [0_u8; INLINE_BYTES]);
        let first = if is_plain { own.address } else { inline.as_mut_ptr() };
        // SAFETY: The caller vouches for the buffer, and nothing is written beyond it.
        unsafe {
            let sent = node.announce(
                leader,
                if is_taken { room_bytes as u64 } else { NATIVE },
                own,
                |sent, source| {
                    if sent <= room_bytes.min(INLINE_BYTES) as u64 {
                        Part { address: first, size_bytes: sent as usize }.fill_from(source);
                    }
                },
            );
            let size_bytes = sent as usize;
            if sent == NATIVE || (is_plain && size_bytes <= room_bytes.min(INLINE_BYTES)) {
                return Ok(sent != NATIVE);
            }
            let fits = size_bytes <= room_bytes;
            let spare = Scratch::new(if fits { 0 } else { size_bytes });
            let view = match size_bytes < room_bytes {
                true => View::to_read(buffer, &self.stager)?,
                false => View::to_write(buffer, &self.stager),
            };
            let data = if fits { view.block(0).slice(0, size_bytes) } else { spare.part };
            if size_bytes <= INLINE_BYTES {
                data.fill_from(inline.as_ptr());
            } else {
                let method =
                    self.choose(Collective::Bcast, size_bytes).expect("the root chose the same");
                self.bcast_bytes(root, &method, data);
            }
            if !fits {
                return Err(Failure {
                    function: Function::Bcast,
                    code: self.job.direct.mpi.abi.err_truncate,
                });
            }
            view.store().map(|()| true)
        }
    }

    pub(super) unsafe fn bcast_bytes(&mut self, root: u32, method: &Method, data: Part) {
        let (leader, inside) =
            (self.leader(Some(root)), method.inside.unwrap_or(Inside::SingleLeader));
        // SAFETY: The caller vouches for the data.
        unsafe {
            if let Some(node) = self.node.as_ref().filter(|_| self.hierarchy.is_one_node()) {
                return node.bcast(inside, leader, data);
            }
            let blocks = Blocks::Whole(data.size_bytes as u64);
            self.make_plan(
                &Call { collective: Collective::Bcast, root, blocks, element_bytes: 1 },
                method,
            );
            self.run_plan(data.address, &Kernel::NONE, |node, moment, segment| {
                if let (Some(node), Moment::After) = (node, moment) {
                    node.bcast(inside, leader, part_at(data.address, segment));
                }
            });
        }
    }

    #[inline]
    pub(super) unsafe fn reduce(&mut self, root: Option<u32>, reader: &mut Reader) -> Outcome {
        let (count, collective) = (or_native!(reader.count(2)), reader.entry.collective);
        let has_output = root.is_none_or(|root| root == self.me);
        // SAFETY: The caller vouches for the arguments.
        unsafe {
            let Reduced { input, output, kernel } =
                &or_native!(reader.reduced([count, if has_output { count } else { 0 }]));
            if kernel.rounds && self.job.settings.keeps_order {
                return Ok(false);
            }
            let method = or_native!(self.choose(collective, input.block_bytes(0)));
            let (input, output) =
                (View::to_read(input, &self.stager)?, View::to_write(output, &self.stager));
            let passes_on = !has_output && self.leads(root);
            let spare = passes_on.then(|| Scratch::new(input.block(0).size_bytes));
            let result = spare.as_ref().map_or(output.block(0), |it| it.part);
            self.reduce_bytes(collective, root, &method, input.block(0), result.address, kernel);
            output.store().map(|()| true)
        }
    }

    /// `output` must have room wherever this member leads its node or gets the result.
    #[inline]
    unsafe fn reduce_bytes(
        &mut self,
        collective: Collective,
        root: Option<u32>,
        method: &Method,
        input: Part,
        output: *mut u8,
        kernel: &Kernel,
    ) {
        let (leader, inside) = (self.leader(root), method.inside.unwrap_or(Inside::SingleLeader));
        // SAFETY: The caller vouches for both buffers.
        unsafe {
            if let Some(node) = self.node.as_ref().filter(|_| self.hierarchy.is_one_node()) {
                return node.reduce(inside, root.map(|_| leader), input, output, kernel);
            }
            let (blocks, element_bytes) =
                (Blocks::Whole(input.size_bytes as u64), kernel.element_bytes as u64);
            self.make_plan(
                &Call { collective, root: root.unwrap_or(0), blocks, element_bytes },
                method,
            );
            self.run_plan(output, kernel, |node, moment, segment| {
                let (input, output) = (part_at(input.address, segment), part_at(output, segment));
                match (node, moment) {
                    (Some(node), Moment::Before) => {
                        node.reduce(inside, Some(leader), input, output.address, kernel)
                    }
                    (None, Moment::Before) => output.fill_from(input.address),
                    (Some(node), Moment::After) if root.is_none() => {
                        node.bcast(inside, leader, output)
                    }
                    (_, Moment::After) => {}
                }
            });
        }
    }
}
