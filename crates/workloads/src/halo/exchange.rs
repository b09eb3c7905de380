//! One iteration by one method.

use rankle_mpi::{Contents, MpiError, Subarray, Transfer};

use super::block::{Block, Parcel};
use super::clock::Clock;
use super::gpu::Way;
use super::neighbours::Hop;
use super::rings::{self, Flow};
use super::shape::Shape;
use super::timing::Case;
use super::wire::Wire;
use super::{Axis, Method, plan};
use crate::Team;

/// One side of a hop.
struct Message {
    parcel: Parcel,
    peer: u32,
    subarray: Option<Subarray>,
}

/// What is sent and what is received along one axis at one time.
struct Round {
    sends: Vec<Message>,
    receives: Vec<Message>,
    chunks: usize,
}

/// The same through shared memory: the sends and the receives.
type SharedRound<'a> = [Vec<Flow<'a>>; 2];

pub struct Exchange<'a> {
    /// One of these two is empty.
    rounds: Vec<Round>,
    shared_rounds: Vec<SharedRound<'a>>,
    compute_sweeps: u32,
    wire: Wire<'a>,
    /// The GPU's first failure. The rank goes on with its messages, so that no other waits for ever.
    pub failure: Option<rankle_gpu::Error>,
}

impl<'a> Exchange<'a> {
    pub fn new(case: &Case<'a>, shape: &Shape, method: Method) -> Result<Self, MpiError> {
        let Case { settings, team: Team(comm), memory, neighbours, rings, .. } = *case;
        let message = |axis: Axis, chunks, way: Way, Hop { is_upwards, to, from }| {
            let peer = if way == Way::Pack { to } else { from }?;
            let layer = shape.layers(axis, is_upwards)[way as usize];
            let (face, is_staged) = (shape.face(axis, layer), method.is_staged(memory));
            let [whole, part, start] = shape.subarray(axis, layer);
            let comm = comm.filter(|_| method == Method::Subarray);
            let subarray = comm.map(|comm| comm.subarray(whole, part, start)).transpose();
            let parcel = Parcel { face, is_upwards, chunks, is_staged };
            Some(subarray.map(|subarray| Message { parcel, peer, subarray }))
        };
        let (mut rounds, mut shared_rounds) = (Vec::new(), Vec::new());
        for round in neighbours.rounds() {
            if let Some(rings) = rings.filter(|_| method == Method::Shared) {
                let flow = |way: Way, &Hop { is_upwards, to, from }: &Hop| {
                    let sender =
                        if way == Way::Pack { to.and(Some(neighbours.rank())) } else { from };
                    let layer = shape.layers(round.axis, is_upwards)[way as usize];
                    Some(rings.flow(sender?, round.axis, is_upwards, shape.face(round.axis, layer)))
                };
                let flows = |way| round.hops.iter().filter_map(|hop| flow(way, hop)).collect();
                shared_rounds.push([Way::Pack, Way::Unpack].map(flows));
                continue;
            }
            let chunks = plan::chunks(settings, memory, method, shape.face_count(round.axis));
            let [sends, receives] = [Way::Pack, Way::Unpack].map(|way| {
                let messages = round.hops.iter().map(|&hop| message(round.axis, chunks, way, hop));
                messages.flatten().collect::<Result<Vec<_>, _>>()
            });
            rounds.push(Round { sends: sends?, receives: receives?, chunks });
        }
        let compute_sweeps = settings.compute_sweeps;
        Ok(Self { rounds, shared_rounds, compute_sweeps, wire: Wire::new(comm), failure: None })
    }

    /// Fills the ghosts, and computes. After an error MPI may still use the block's memory.
    pub fn iterate(&mut self, block: &mut Block, clock: &mut Clock) -> Result<(), MpiError> {
        let Self { rounds, shared_rounds, compute_sweeps, wire, failure } = self;
        let mut note = |result: rankle_gpu::Result<()>| {
            if let Err(error) = result {
                failure.get_or_insert(error);
            }
        };
        for round in rounds {
            round.run(block, wire, clock, &mut note)?;
        }
        for [sends, receives] in shared_rounds {
            rings::exchange(block.grid.array.values_mut(), sends, receives, clock);
        }
        note(block.compute(*compute_sweeps, clock));
        Ok(())
    }
}

impl Message {
    fn transfer(&self, block: &Block, way: Way, chunk: usize) -> Transfer<'_> {
        let (address, contents) = match (&self.subarray, self.parcel.part(chunk)) {
            (Some(subarray), _) => (block.grid.array.address(0), Contents::Part(subarray)),
            (None, part) => {
                let buffer = block.message_buffer(way, self.parcel);
                (buffer.address(part.start), Contents::Doubles(part.len()))
            }
        };
        let tag = self.parcel.is_upwards.into();
        Transfer { address: address as usize, contents, peer: self.peer, tag }
    }

    /// Unless MPI does the packing.
    fn packed(&self) -> Option<Parcel> {
        self.subarray.is_none().then_some(self.parcel)
    }
}

impl Round {
    fn run(
        &self,
        block: &mut Block,
        wire: &mut Wire,
        clock: &mut Clock,
        note: &mut impl FnMut(rankle_gpu::Result<()>),
    ) -> Result<(), MpiError> {
        let Self { sends, receives, chunks } = self;
        let (mut arrived, awaited) = (0, chunks * receives.len());
        let receive = |number: usize| (&receives[number % receives.len()], number / receives.len());
        let accept = |number, block: &mut Block, clock: &mut Clock| {
            let (message, chunk): (&Message, _) = receive(number);
            message.packed().map_or(Ok(()), |parcel| block.accept(parcel, chunk, clock))
        };
        for (message, chunk) in (0..awaited).map(receive) {
            // SAFETY: The plan gives the card's memory only to an MPI that takes it, and the chunk
            // is touched only once it has arrived.
            unsafe { wire.receive(message.transfer(block, Way::Unpack, chunk)) }?;
        }
        for parcel in sends.iter().filter_map(Message::packed) {
            note(block.start_sending(parcel, clock));
        }
        for chunk in 0..*chunks {
            for message in sends {
                note(message.packed().map_or(Ok(()), |it| block.prepare(it, chunk, clock)));
                // SAFETY: The same, and all ranks cut their faces alike.
                unsafe { wire.send(message.transfer(block, Way::Pack, chunk)) }?;
            }
            if chunk + 1 < *chunks {
                wire.push_sends()?;
                while arrived < (chunk + 1) * receives.len()
                    && !sends.is_empty()
                    && wire.has_arrived(arrived)?
                {
                    note(accept(arrived, block, clock));
                    arrived += 1;
                }
            }
        }
        for number in arrived..awaited {
            wire.wait_for(number)?;
            note(accept(number, block, clock));
        }
        note(block.finish_receiving(receives.iter().filter_map(Message::packed), clock));
        wire.finish()
    }
}
