//! A collective as `rankle boost` runs it.
//!
//! Each node's leader follows its plan, with a strand for each bundle of segments. It starts once
//! the members that give it data have come, and those that take data end with it. The model says
//! what shared memory adds to that.

use std::ops::Range;
use std::rc::Rc;

use rankle_topology::multilevel::{Action, Blocks, Call, Method, Plan, Top};
use rankle_topology::schedule::{Collective, Round};

use super::Engine;
use super::seats::Parts;
use crate::Guide;
use crate::boost::{Choice, Chooser, total_bytes};
use crate::program::{Meeting, Seat};

/// Segments are bundled, so that a call has about so many lanes whatever its size. With 16
/// groups that talk each with each it has at most 48, so a strand's number fits in a byte.
const MAX_BUNDLES: u64 = 32;

/// What all members agree on.
pub(super) struct Boosted {
    choice: Rc<Choice>,
    collective: Collective,
    root: u32,
    total_bytes: u64,
    /// The offset of each position's block and the end, where blocks differ.
    offsets: Vec<u64>,
    /// The telling of the blocks' sizes, where only the root knows them.
    counts_ns: f64,
    shared_memory_ns: f64,
}

/// A node's part, which is kept with its leader's.
#[derive(Default)]
pub(super) struct Node {
    givers: u32,
    /// The members that wait for its end.
    takers: Vec<u32>,
    plans_begun: u8,
    clock_ns: f64,
    is_done: bool,
}

impl Boosted {
    /// `None` if the call is left to the MPI. All must have entered where their blocks differ.
    pub fn of(meeting: &Meeting<Parts>, chooser: &mut Chooser) -> Option<Self> {
        use Collective::*;
        let collective = meeting.collective.filter(|_| meeting.is_blocking)?;
        let total_bytes = match collective {
            Gatherv | Scatterv | Allgatherv => total_bytes(collective, meeting.entered_bytes, 1),
            _ => total_bytes(collective, meeting.state.block_bytes, meeting.size),
        };
        let choice = chooser.choose(meeting.comm, collective, total_bytes)?;
        let (group, mut offsets) = (&choice.group, Vec::new());
        if matches!(collective, Gatherv | Scatterv | Allgatherv) {
            offsets.push(0);
            for member in (0..meeting.size).map(|position| group.hierarchy.member_at(position)) {
                let start: u64 = offsets[offsets.len() - 1];
                let end = start.saturating_add(meeting.state.size_bytes_of(member));
                offsets.push(end.min(total_bytes));
            }
        }
        let time_ns = |method| group.prices.time_ns(collective, total_bytes, method);
        let without = Method { inside: None, ..choice.method.clone() };
        let counts_ns = match collective {
            Gatherv | Scatterv => {
                group.prices.time_ns(Bcast, 8 * u64::from(meeting.size), &without)
            }
            _ => 0.0,
        };
        let shared_memory_ns = (time_ns(&choice.method) - time_ns(&without)).max(0.0);
        let root = meeting.root.unwrap_or(0);
        Some(Self { choice, collective, root, total_bytes, offsets, counts_ns, shared_memory_ns })
    }

    /// The leader of a member's node, and the number of members there.
    fn node_of(&self, member: u32) -> (u32, u32) {
        let hierarchy = &self.choice.group.hierarchy;
        let node = hierarchy.node_of(member);
        let has_root =
            self.collective.has_root() && node.contains(&hierarchy.position_of(self.root));
        (if has_root { self.root } else { hierarchy.member_at(node.start) }, node.len() as u32)
    }

    /// The rounds of each lane in one of a leader's plans, or `None` after its last.
    fn lanes(&self, leader: u32, number: u8) -> Option<Vec<Vec<Round>>> {
        use Collective::*;
        let (hierarchy, method) = (&self.choice.group.hierarchy, &self.choice.method);
        let (size, mut plan) = (u64::from(hierarchy.size()), Plan::default());
        let rows = Blocks::Even(self.total_bytes);
        let (collective, blocks) = match (self.collective, number) {
            _ if hierarchy.is_one_node() => return None,
            (Alltoall, 0) => (Gather, rows),
            (Alltoall, 1) => {
                let position = hierarchy.position_of(leader);
                if hierarchy.top_groups().any(|group| group.start == position) {
                    hierarchy.plan_exchange(self.total_bytes.div_ceil(size), leader, &mut plan);
                }
                return Some(vec![rounds_in(&plan, &(0..u64::MAX), u64::MAX)]);
            }
            (Alltoall, 2) => (Scatter, rows),
            (_, 1..) => return None,
            (it @ (Barrier | Bcast | Reduce | Allreduce), _) => {
                (it, Blocks::Whole(self.total_bytes))
            }
            (it @ (Gatherv | Scatterv | Allgatherv), _) => (it, Blocks::Uneven(&self.offsets)),
            (it, _) => (it, Blocks::Even(self.total_bytes.div_ceil(size))),
        };
        let whole_bytes = blocks.bytes_of(0..hierarchy.size()).end;
        let bundled = whole_bytes.div_ceil(method.segment_bytes * MAX_BUNDLES).max(1);
        let coarse = Method {
            segment_bytes: bundled * method.segment_bytes,
            top: if self.collective == Alltoall { Top::Direct } else { method.top },
            ..method.clone()
        };
        let call = Call { collective, root: self.root, blocks, element_bytes: 1 };
        hierarchy.plan(&call, &coarse, leader, &mut plan);
        let lanes = if plan.steps.is_empty() { 0 } else { plan.lanes() };
        let rounds = |lane| {
            plan.segment(lane).map_or(Vec::new(), |it| rounds_in(&plan, &it, method.segment_bytes))
        };
        Some((0..lanes).map(rounds).collect())
    }
}

/// The steps that touch a bundle, the first one last.
fn rounds_in(plan: &Plan, bundle: &Range<u64>, segment_bytes: u64) -> Vec<Round> {
    let mut rounds: Vec<Round> = Vec::new();
    for step in &plan.steps {
        rounds.extend(step.part_in(bundle).map(|part| {
            let (part_bytes, sends) = (part.end - part.start, step.action == Action::Send);
            let segments = part_bytes.div_ceil(segment_bytes).clamp(1, u32::MAX.into());
            Round {
                send: sends.then_some((step.peer, part_bytes / segments)),
                receive: (!sends).then_some(step.peer),
                waits: false,
                repeats: segments as u32,
            }
        }));
        // The wait is a round of its own, or the bundle's segments would follow each other.
        let wait = Round { send: None, receive: None, waits: true, repeats: 1 };
        rounds.extend((step.waits && rounds.last().is_some_and(|it| !it.waits)).then_some(wait));
    }
    rounds.reverse();
    rounds
}

impl<G: Guide> Engine<'_, '_, G> {
    pub(super) fn join_node(&mut self, seat: Seat, call: &Boosted) {
        let (member, members) = call.node_of(seat.member);
        let (leader, from_root) = (Seat { member, ..seat }, call.collective.starts_at_root());
        let gives = seat == leader || !from_root;
        let takes = seat == leader || !call.collective.ends_at_root();
        let entry_ns = self.part(seat).entry_ns;
        let node = &mut self.part(leader).node;
        if gives {
            node.givers += 1;
            node.clock_ns = node.clock_ns.max(entry_ns + call.counts_ns);
        }
        let is_complete = gives && (from_root || node.givers == members);
        if takes && !node.is_done {
            node.takers.push(seat.member);
        } else {
            let from_ns = if takes { entry_ns.max(node.clock_ns) } else { entry_ns };
            self.end_part(seat, from_ns + call.shared_memory_ns);
        }
        if is_complete {
            self.lead_on(leader, call, 0.0);
        }
    }

    /// Begins a leader's next plan, or else ends its node's part. Its last has ended at `now_ns`.
    pub(super) fn lead_on(&mut self, leader: Seat, call: &Boosted, now_ns: f64) {
        let node = &mut self.part(leader).node;
        let clock_ns = node.clock_ns.max(now_ns);
        node.clock_ns = clock_ns;
        while let Some(lanes) = call.lanes(leader.member, node.plans_begun) {
            node.plans_begun += 1;
            if !lanes.is_empty() {
                return self.start_strands(leader, lanes, clock_ns);
            }
        }
        node.is_done = true;
        for member in std::mem::take(&mut node.takers) {
            let seat = Seat { member, ..leader };
            let from_ns = clock_ns.max(self.part(seat).entry_ns);
            self.end_part(seat, from_ns + call.shared_memory_ns);
        }
    }
}
