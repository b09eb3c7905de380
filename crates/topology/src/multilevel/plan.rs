//! One member's messages in one call.
//!
//! All members work on the same imagined buffer, in which blocks lie in the order of positions. It
//! is cut into segments, and each segment goes through all steps that touch it, on its own. That is
//! the pipeline.

use std::ops::Range;

use super::tree::Tree;
use super::{Hierarchy, Method, Top};
use crate::schedule::Collective;

/// How the buffer is shared out.
#[derive(Clone, Copy, Debug)]
pub enum Blocks<'a> {
    /// Not at all, and it has so many bytes.
    Whole(u64),
    /// Each member has so many bytes.
    Even(u64),
    /// The offset of each position's block, and then the end.
    Uneven(&'a [u64]),
}

impl Blocks<'_> {
    /// The bytes of a run of positions.
    #[inline]
    pub fn bytes_of(self, positions: Range<u32>) -> Range<u64> {
        let Range { start, end } = positions;
        match self {
            Self::Whole(size_bytes) => 0..size_bytes,
            Self::Even(block_bytes) => u64::from(start) * block_bytes..u64::from(end) * block_bytes,
            Self::Uneven(offsets) => offsets[start as usize]..offsets[end as usize],
        }
    }
}

/// What all members agree on about a call.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// What it does.
    pub collective: Collective,
    /// The root, if it has one.
    pub root: u32,
    /// Its buffer.
    pub blocks: Blocks<'a>,
    /// Segments do not cut an element.
    pub element_bytes: u64,
}

/// What a step does with its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Sends them.
    Send,
    /// Replaces them by the peer's.
    Receive,
    /// Combines them with the peer's, once all of the round's messages are done. It always waits.
    Combine {
        /// Whether the peer's are the left operand. Two who combine the same get the same bits so.
        peer_first: bool,
    },
}

/// One message for each segment that it touches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// What it does.
    pub action: Action,
    /// The other member.
    pub peer: u32,
    /// Where in the buffer.
    pub bytes: Range<u64>,
    /// Whether it ends a round: the next step waits for all before it.
    pub waits: bool,
}

impl Step {
    /// Its bytes in a segment, if it has a message there. Only a Barrier has empty messages.
    #[inline]
    pub fn part_in(&self, segment: &Range<u64>) -> Option<Range<u64>> {
        let part = self.bytes.start.max(segment.start)..self.bytes.end.min(segment.end);
        (!part.is_empty() || *segment == (0..0)).then_some(part)
    }
}

/// One member's steps.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// In order.
    pub steps: Vec<Step>,
    /// The most that a segment holds.
    pub segment_bytes: u64,
    total_bytes: u64,
    /// Segments are taken in turn from so many parts of the buffer, which use different links.
    stride: u64,
    tree: Tree,
}

impl Plan {
    /// The number of *lanes*. Each has a segment or none, and all members start them in order.
    #[inline]
    pub fn lanes(&self) -> u64 {
        self.total_bytes.div_ceil(self.segment_bytes).max(1).next_multiple_of(self.stride)
    }

    /// A lane's segment.
    #[inline]
    pub fn segment(&self, lane: u64) -> Option<Range<u64>> {
        let index = lane % self.stride * (self.lanes() / self.stride) + lane / self.stride;
        let start = index * self.segment_bytes;
        (start < self.total_bytes || lane == 0)
            .then(|| start..self.total_bytes.min(start + self.segment_bytes))
    }

    /// The smallest run of bytes that holds `own` and those of all steps.
    pub fn span(&self, own: Range<u64>) -> Range<u64> {
        let steps = self.steps.iter().map(|step| &step.bytes).filter(|it| !it.is_empty());
        steps.fold(own, |span, it| span.start.min(it.start)..span.end.max(it.end))
    }

    fn reset(&mut self, total_bytes: u64, segment_bytes: u64) {
        self.steps.clear();
        (self.total_bytes, self.segment_bytes, self.stride) =
            (total_bytes, segment_bytes.max(1), 1);
    }
}

/// Writes a plan. In here peers are positions.
struct Writer<'a> {
    hierarchy: &'a Hierarchy,
    steps: &'a mut Vec<Step>,
    tree: &'a Tree,
    blocks: Blocks<'a>,
    whole: Range<u64>,
    me: u32,
}

const COMBINE: Action = Action::Combine { peer_first: false };

impl Writer<'_> {
    fn step(&mut self, action: Action, peer: u32, bytes: Range<u64>) {
        let (peer, waits) =
            (self.hierarchy.member_at(peer), matches!(action, Action::Combine { .. }));
        self.steps.push(Step { action, peer, bytes, waits });
    }

    fn wait(&mut self) {
        if let Some(last) = self.steps.last_mut() {
            last.waits = true;
        }
    }

    /// Towards the root: from the nearest child first, since that is ready first.
    fn up(&mut self, action: Action, blocks: Blocks) {
        for child in self.tree.children.iter().rev() {
            self.step(action, child.peer, blocks.bytes_of(child.below.clone()));
        }
        self.wait();
        if let Some(parent) = &self.tree.parent {
            self.step(Action::Send, parent.peer, blocks.bytes_of(parent.below.clone()));
            self.wait();
        }
    }

    /// Away from it, with the bytes that `needed` names for those below an edge.
    fn down<const N: usize>(&mut self, needed: impl Fn(Range<u32>) -> [Range<u64>; N]) {
        if let Some(parent) = &self.tree.parent {
            for bytes in needed(parent.below.clone()) {
                self.step(Action::Receive, parent.peer, bytes);
            }
            self.wait();
        }
        for child in &self.tree.children {
            for bytes in needed(child.below.clone()) {
                self.step(Action::Send, child.peer, bytes);
            }
        }
    }

    /// The number of the outermost group that this member leads.
    fn led_group(&self) -> Option<usize> {
        self.hierarchy.top_groups().position(|group| group.start == self.me)
    }

    /// Groups beyond a power of two leave their part to a neighbour.
    fn doubling(&mut self, mine: usize) {
        let (starts, whole) = (&self.hierarchy.tiers[0].starts, self.whole.clone());
        let count = starts.len() - 1;
        let extra = count - (1 << count.ilog2());
        let is_paired = mine < 2 * extra;
        if is_paired && mine % 2 == 1 {
            self.step(Action::Send, starts[mine - 1], whole.clone());
            self.wait();
            self.step(Action::Receive, starts[mine - 1], whole);
            return self.wait();
        }
        if is_paired {
            self.step(COMBINE, starts[mine + 1], whole.clone());
        }
        let number = if is_paired { mine / 2 } else { mine - extra };
        for other in (0..count.ilog2()).map(|power| number ^ (1 << power)) {
            let peer = starts[other + other.min(extra)];
            self.step(Action::Send, peer, whole.clone());
            self.step(Action::Combine { peer_first: other < number }, peer, whole.clone());
        }
        if is_paired {
            self.step(Action::Send, starts[mine + 1], whole);
        }
    }

    /// A step with each other leader, on the bytes that `bytes_of` names for that one's group.
    fn with_each(&mut self, action: Action, mine: usize, bytes_of: impl Fn(usize) -> Range<u64>) {
        let top = &self.hierarchy.tiers[0];
        let count = top.groups();
        for distance in 1..count {
            // Turned, so that not all send to the same one first.
            let ahead = if action == Action::Send { distance } else { count - distance };
            let other = (mine + ahead) % count;
            self.step(action, top.starts[other], bytes_of(other));
        }
    }

    /// Each leader ends with its group's part, combined.
    fn combine_parts(&mut self, mine: usize, part_of: impl Fn(usize) -> Range<u64>) {
        self.with_each(Action::Send, mine, &part_of);
        self.with_each(COMBINE, mine, |_| part_of(mine));
    }

    /// Each leader ends with all parts.
    fn share_parts(&mut self, mine: usize, part_of: impl Fn(usize) -> Range<u64>) {
        self.with_each(Action::Receive, mine, &part_of);
        self.with_each(Action::Send, mine, |_| part_of(mine));
        self.wait();
    }

    /// `share_bytes` is each group's share of a buffer that has no blocks.
    fn write(&mut self, collective: Collective, top: Top, share_bytes: u64) {
        use Collective::*;
        let (hierarchy, blocks, end) = (self.hierarchy, self.blocks, self.whole.end);
        let led = if top == Top::Tree { None } else { self.led_group() };
        let part_of = |group: usize| match blocks {
            Blocks::Whole(_) => {
                let start = group as u64 * share_bytes;
                start.min(end)..(start + share_bytes).min(end)
            }
            _ => blocks.bytes_of(hierarchy.tiers[0].positions(group..group + 1)),
        };
        let their_own = |below| [blocks.bytes_of(below)];
        match collective {
            Bcast | Scatter | Scatterv => self.down(their_own),
            Reduce => self.up(COMBINE, blocks),
            Gather | Gatherv => self.up(Action::Receive, blocks),
            Barrier | Allreduce => {
                self.up(COMBINE, blocks);
                match led {
                    Some(mine) if top == Top::Doubling => self.doubling(mine),
                    Some(mine) => {
                        self.combine_parts(mine, part_of);
                        self.share_parts(mine, part_of);
                    }
                    None => {}
                }
                self.down(their_own);
            }
            Allgather | Allgatherv => {
                self.up(Action::Receive, blocks);
                led.inspect(|&mine| self.share_parts(mine, part_of));
                self.down(|below| {
                    let known = blocks.bytes_of(below);
                    [0..known.start, known.end..end]
                });
            }
            ReduceScatter => {
                self.up(COMBINE, Blocks::Whole(end));
                led.inspect(|&mine| self.combine_parts(mine, part_of));
                self.down(their_own);
            }
            _ => unreachable!("{collective:?} has no single plan"),
        }
    }
}

impl Hierarchy {
    /// Replaces `plan` by a member's part in a call. There must be several nodes.
    ///
    /// An Alltoall has three plans: a Gather of each member's row with [`Top::Direct`], which ends at
    /// the leaders of the outermost groups; [`Self::plan_exchange`]; and the like Scatter.
    pub fn plan(&self, call: &Call, method: &Method, member: u32, plan: &mut Plan) {
        let (me, whole) = (self.position_of(member), call.blocks.bytes_of(0..self.size()));
        let is_rooted = call.collective.has_root() && method.top == Top::Tree;
        let stride = match method.top == Top::Direct && !call.collective.has_root() {
            true => self.tiers[0].groups() as u64,
            false => 1,
        };
        let most_bytes = match call.blocks {
            Blocks::Whole(size_bytes) => method.segment_bytes.min(size_bytes.div_ceil(stride)),
            _ => method.segment_bytes,
        };
        plan.reset(whole.end, most_bytes.max(1).next_multiple_of(call.element_bytes));
        plan.stride = if whole.end > plan.segment_bytes { stride } else { 1 };
        let share_bytes = plan.lanes() / plan.stride * plan.segment_bytes;

        let root = is_rooted.then(|| self.position_of(call.root));
        self.tree(me, root, usize::from(method.top != Top::Tree), &method.shapes, &mut plan.tree);
        let Plan { steps, tree, .. } = plan;
        let mut writer = Writer { hierarchy: self, steps, tree, blocks: call.blocks, whole, me };
        writer.write(call.collective, method.top, share_bytes);
    }

    /// Replaces `plan` by the middle of an Alltoall, for the leader of an outermost group.
    ///
    /// Its buffer has two halves, to send and to receive. In both, the parts between its own group
    /// and the positions of another lie together, at those positions.
    pub fn plan_exchange(&self, part_bytes: u64, leader: u32, plan: &mut Plan) {
        let (me, top) = (self.position_of(leader), &self.tiers[0]);
        let mine = top.group_of(me);
        let blocks = Blocks::Even(top.positions(mine..mine + 1).len() as u64 * part_bytes);
        let half = blocks.bytes_of(0..self.size());
        plan.reset(2 * half.end, 2 * half.end);
        let sent = |group: usize| blocks.bytes_of(top.positions(group..group + 1));
        let received = |group| half.end + sent(group).start..half.end + sent(group).end;
        let Plan { steps, tree, .. } = plan;
        let mut writer = Writer { hierarchy: self, steps, tree, blocks, whole: half.clone(), me };
        writer.with_each(Action::Receive, mine, received);
        writer.with_each(Action::Send, mine, sent);
    }
}
