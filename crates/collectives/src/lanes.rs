//! Runs a plan's messages, with many of its segments under way at once.
//!
//! Lanes start and end in order, and only so many are open. So a tag can stand for a lane, the
//! lowest open lane can always move, and all members call their hooks in the same order.

use std::ffi::c_int;
use std::ops::Range;

use rankle_mpi::Handle;
use rankle_mpi::direct::{Direct, Failure, Function, out};
use rankle_topology::multilevel::{Action, Plan};

use crate::data::{Kernel, Scratch};
use crate::node::Part;

/// The most open lanes, and so the tags of one communicator.
pub const TAGS: usize = 128;
/// The most that is under way. It fills 3 Gbit/s over a round trip of 10 ms.
const OPEN_BYTES: u64 = 4 << 20;
/// Messages are looked after once in so many hooks.
const HOOKS_PER_POLL: u64 = 4;

/// When a hook is called on a segment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Before,
    After,
}

#[derive(Clone, Default)]
struct Lane {
    number: u64,
    segment: Option<Range<u64>>,
    next_step: usize,
    open_messages: usize,
    /// What is to be combined at the end of the round, and whether the peer's bytes come first.
    combination: Option<(Range<u64>, bool)>,
}

/// One communicator's messages, on the private duplicate of `MPI_COMM_WORLD`.
pub struct Lanes {
    direct: &'static Direct,
    world: Handle,
    /// Each member's rank there, and the number by which it knows this communicator.
    members: Vec<(u32, u8)>,
    own_number: u8,
    lanes: Vec<Lane>,
    /// Each open message's request and lane.
    messages: Vec<(usize, usize)>,
    narrow_requests: Vec<u32>,
    wide_requests: Vec<usize>,
    completed: Vec<c_int>,
}

/// What stays the same through one run.
#[derive(Clone, Copy)]
struct Run<'a> {
    plan: &'a Plan,
    origin: *mut u8,
    kernel: &'a Kernel,
    /// A segment's room for each lane.
    incoming: *mut u8,
}

/// Bytes of the plan's buffer, whose offset 0 is at `origin`.
#[inline]
pub fn part_at(origin: *mut u8, bytes: &Range<u64>) -> Part {
    Part {
        address: origin.wrapping_add(bytes.start as usize),
        size_bytes: (bytes.end - bytes.start) as usize,
    }
}

impl Lanes {
    pub fn new(
        direct: &'static Direct,
        world: Handle,
        members: Vec<(u32, u8)>,
        own_number: u8,
    ) -> Self {
        let (lanes, messages, narrow_requests, wide_requests, completed) = Default::default();
        Self {
            direct,
            world,
            members,
            own_number,
            lanes,
            messages,
            narrow_requests,
            wide_requests,
            completed,
        }
    }

    /// # Safety
    /// The bytes of all steps must be valid from `origin`. After a failure MPI may still use them.
    pub unsafe fn run(
        &mut self,
        plan: &Plan,
        origin: *mut u8,
        kernel: &Kernel,
        mut hook: impl FnMut(Moment, &Range<u64>),
    ) -> Result<(), Failure> {
        let count = plan.lanes();
        let most_open = (OPEN_BYTES / plan.segment_bytes).clamp(1, TAGS as u64).min(count);
        let combines = plan.steps.iter().any(|step| matches!(step.action, Action::Combine { .. }));
        let incoming =
            Scratch::new(if combines { (most_open * plan.segment_bytes) as usize } else { 0 });
        let run = Run { plan, origin, kernel, incoming: incoming.part.address };
        self.lanes.resize(most_open as usize, Lane::default());
        let (mut started, mut ended) = (0, 0);
        while ended < count {
            let oldest = &self.lanes[(ended % most_open) as usize];
            // SAFETY: The caller vouches for the buffer.
            unsafe {
                if started < count.min(ended + most_open) {
                    let (index, segment) = ((started % most_open) as usize, plan.segment(started));
                    segment.iter().for_each(|it| hook(Moment::Before, it));
                    self.lanes[index] = Lane { number: started, segment, ..Lane::default() };
                    self.advance(run, index)?;
                    started += 1;
                } else if oldest.open_messages == 0 {
                    oldest.segment.iter().for_each(|it| hook(Moment::After, it));
                    ended += 1;
                } else {
                    self.complete(run, Function::Waitsome)?;
                    continue;
                }
                if (started + ended) % HOOKS_PER_POLL == 0 && !self.messages.is_empty() {
                    self.complete(run, Function::Testsome)?;
                }
            }
        }
        Ok(())
    }

    /// Ends a lane's round, and starts the next that has messages. Without one, the lane is done.
    unsafe fn advance(&mut self, run: Run, index: usize) -> Result<(), Failure> {
        let lane = &mut self.lanes[index];
        let Some(segment) = &lane.segment else { return Ok(()) };
        let incoming = run.incoming.wrapping_add(index * run.plan.segment_bytes as usize);
        if let Some((bytes, peer_first)) = lane.combination.take() {
            let own = part_at(run.origin, &bytes);
            let (left, right) =
                if peer_first { (incoming, own.address) } else { (own.address, incoming) };
            // SAFETY: The caller vouches for the buffer, and as much has come in.
            unsafe { run.kernel.combine(own, left, right) };
        }
        for step in &run.plan.steps[lane.next_step..] {
            lane.next_step += 1;
            if let Some(bytes) = step.part_in(segment) {
                let (own, (rank, number)) =
                    (part_at(run.origin, &bytes), self.members[step.peer as usize]);
                let (function, address, number) = match step.action {
                    Action::Send => (Function::Isend, own.address, number),
                    Action::Receive => (Function::Irecv, own.address, self.own_number),
                    Action::Combine { peer_first } => {
                        lane.combination = Some((bytes, peer_first));
                        (Function::Irecv, incoming, self.own_number)
                    }
                };
                let (tag, mut request) =
                    (usize::from(number) * TAGS + lane.number as usize % TAGS, 0_usize);
                let (byte, world) = (self.direct.byte.0, self.world.0);
                let arguments = [
                    address as usize,
                    own.size_bytes,
                    byte,
                    rank as usize,
                    tag,
                    world,
                    out(&mut request),
                ];
                // SAFETY: The caller vouches for the buffer, and a segment's size fits an int.
                unsafe { self.direct.call(function, arguments) }?;
                self.messages.push((request, index));
                lane.open_messages += 1;
            }
            if step.waits && lane.open_messages > 0 {
                break;
            }
        }
        Ok(())
    }

    unsafe fn complete(&mut self, run: Run, function: Function) -> Result<(), Failure> {
        let (family, open) = (&self.direct.mpi.abi, self.messages.iter().map(|it| it.0));
        let requests = if family.handle_bytes == 4 {
            self.narrow_requests.splice(.., open.map(|it| it as u32));
            out(&mut self.narrow_requests[..])
        } else {
            self.wide_requests.splice(.., open);
            out(&mut self.wide_requests[..])
        };
        let (length, mut count) = (self.messages.len(), 0 as c_int);
        let mut completed = std::mem::take(&mut self.completed);
        completed.resize(length, 0);
        let arguments =
            [length, requests, out(&mut count), out(&mut completed[..]), family.status_ignore];
        // SAFETY: The requests are open, and there is an index for each.
        unsafe { self.direct.call(function, arguments) }?;
        completed.truncate(count.max(0) as usize);
        completed.sort_unstable();
        for &at in &completed {
            let index = std::mem::replace(&mut self.messages[at as usize].1, usize::MAX);
            self.lanes[index].open_messages -= 1;
            if self.lanes[index].open_messages == 0 {
                // SAFETY: The caller vouches for the buffer.
                unsafe { self.advance(run, index) }?;
            }
        }
        self.messages.retain(|it| it.1 != usize::MAX);
        self.completed = completed;
        Ok(())
    }
}
