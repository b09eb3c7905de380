//! How the members of a communicator become a team, and cease to be one.

use std::sync::Arc;

use rankle_mpi::direct::{Failure, Function, out};
use rankle_mpi::{CommShape, Handle, World};
use rankle_topology::Topology;
use rankle_topology::multilevel::{Algorithm, Hierarchy, Model, Plan};

use super::Team;
use crate::data::Stager;
use crate::job::Job;
use crate::lanes::{Lanes, TAGS};
use crate::node::{Node, Slot, Turns};

/// What a member tells the others: its number for the communicator, its slot, and that slot's turn.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Offer {
    turn: u64,
    number: i32,
    slot: i32,
}

/// The first member of each group with a leader of its own. The groups are those of the outermost
/// level that divides the node, or else equal runs.
fn leaders(topology: &Topology, ranks: &[u32]) -> Vec<usize> {
    let count = Model::leaders_among(ranks.len() as u32) as usize;
    let by_level = (topology.node_level() + 1..topology.names().len()).map(|level| {
        let colour = |at: usize| topology.colours(ranks[at])[level];
        Vec::from_iter((0..ranks.len()).filter(|&at| at == 0 || colour(at) != colour(at - 1)))
    });
    let fitting = by_level.filter(|it| count < ranks.len() && (2..=2 * count).contains(&it.len()));
    fitting
        .max_by_key(Vec::len)
        .unwrap_or_else(|| (0..count).map(|it| it * ranks.len() / count).collect())
}

impl Team {
    /// `None` on all members if one is from another job, or has too many teams. Collective.
    ///
    /// # Safety
    /// `comm` must be a valid intra-communicator of this shape.
    pub unsafe fn set_up(
        job: &Arc<Job>,
        comm: Handle,
        shape: CommShape,
    ) -> Result<Option<Self>, Failure> {
        let (direct, topology, me) = (job.direct, &job.topology, shape.rank);
        // SAFETY: The caller vouches for the communicator.
        let ranks = unsafe { direct.mpi.members(comm, false, shape.size, World::Init) };
        let Some(ranks): Option<Vec<u32>> =
            ranks.and_then(|it| it.into_iter().map(|it| it.try_into().ok()).collect())
        else {
            return Ok(None);
        };
        let hierarchy = match job.settings.algorithm {
            Algorithm::TwoLevel => Hierarchy::of_nodes(topology, &ranks),
            _ => Hierarchy::of(topology, &ranks),
        };
        let (world, own_rank) = (job.world, ranks[me as usize]);
        let (number, slot) = job.lend(hierarchy.node_of(me).len() > 1);
        let slot_of = |rank, slot: usize| Some(job.window.as_ref()?.slot(rank, slot));
        // SAFETY: The window is mapped while the job lasts.
        let turn = slot
            .and_then(|it| slot_of(own_rank, it.into()))
            .map_or(0, |it| unsafe { Slot::finished(it) });
        let mut own =
            Offer { turn, number: number.map_or(-1, i32::from), slot: slot.map_or(-1, i32::from) };
        let (mut offers, each, byte) = (vec![own; ranks.len()], size_of::<Offer>(), direct.byte.0);
        let arguments = [out(&mut own), each, byte, out(&mut offers[..]), each, byte, comm.0];
        // SAFETY: There is room for an offer from each member.
        let told = unsafe { direct.call(Function::Allgather, arguments) };
        let Some(number) =
            number.filter(|_| told.is_ok() && offers.iter().all(|it| it.number >= 0))
        else {
            job.take_back(number, slot);
            return told.map(|()| None);
        };

        let is_served = |(member, offer): (u32, &Offer)| {
            offer.slot >= 0 || hierarchy.node_of(member).len() == 1
        };
        let has_shared_memory = (0..).zip(&offers).all(is_served);
        job.take_back(None, slot.filter(|_| !has_shared_memory));
        let (slot, positions) = (slot.filter(|_| has_shared_memory), hierarchy.node_of(me));
        let node = (has_shared_memory && positions.len() > 1).then(|| {
            let members = positions.clone().map(|it| hierarchy.member_at(it) as usize);
            let slots =
                members.clone().filter_map(|it| slot_of(ranks[it], offers[it].slot as usize));
            let turn = members.clone().map(|it| offers[it].turn).max().unwrap_or(0);
            let own = (hierarchy.position_of(me) - positions.start) as usize;
            // SAFETY: The slots are lent to this team, and it is not used after the job's end.
            let turns = unsafe { Turns::new(slots.collect(), own, turn, direct, world) };
            Node::new(turns, leaders(topology, &Vec::from_iter(members.map(|it| ranks[it]))))
        });
        let members = ranks.iter().zip(&offers).map(|(&rank, offer)| (rank, offer.number as u8));
        Ok(Some(Self {
            job: job.clone(),
            me,
            model: Model::new(topology, &hierarchy, &topology.typical_links(), has_shared_memory),
            choices: Vec::new(),
            node,
            node_start: positions.start,
            lanes: Lanes::new(direct, world, members.collect(), number),
            plan: Plan::default(),
            stager: Stager {
                direct,
                devices: job.devices,
                world,
                rank: own_rank,
                tag: usize::from(number) * TAGS,
            },
            hierarchy,
            number,
            slot,
        }))
    }
}

impl Drop for Team {
    /// It waits for the others to leave the last collective, but not for them to free the communicator.
    fn drop(&mut self) {
        if self.job.is_running() {
            self.node.iter().for_each(|node| node.turns.drain());
            self.job.take_back(Some(self.number), self.slot);
        }
    }
}
