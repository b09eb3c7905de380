//! A process's own share of a collective.
//!
//! Many arguments matter only at the root, or not with `MPI_IN_PLACE`, and may be garbage
//! elsewhere. Only those that MPI itself had to use are looked at.

use rankle_mpi::Shaped;
use rankle_mpi::table::{Role, Share};
use rankle_trace::ActionKind;
use rankle_trace::format::calls::{NO_PEER, RawAction};

use super::Returned;

/// The roles that describe one of a collective's two buffers.
struct Side {
    count: Role,
    counts: Role,
    datatype: Role,
    datatypes: Role,
}

const SEND: Side =
    Side { count: Role::Count, counts: Role::Counts, datatype: Role::Type, datatypes: Role::Types };
const RECEIVE: Side = Side {
    count: Role::ReceiveCount,
    counts: Role::ReceiveCounts,
    datatype: Role::ReceiveType,
    datatypes: Role::ReceiveTypes,
};

impl<S: Shaped> Returned<'_, S> {
    #[inline(always)]
    pub(super) fn collective(&mut self, share: Share) -> Option<()> {
        let (comm, bytes) = self.comm_and_share_bytes(share)?;
        let peer = self.arguments.int(Role::Peer).filter(|&root| root >= 0).unwrap_or(NO_PEER);
        self.begin(RawAction { comm, peer, bytes, ..RawAction::new(ActionKind::Collective) });
        Some(())
    }

    #[inline(always)]
    pub(super) fn comm_and_share_bytes(&mut self, share: Share) -> Option<(u32, u64)> {
        let (mpi, arguments) = (self.mpi, self.arguments);
        let own = *self.comm()?;
        let peers = own.peers() as usize;
        let (rank, size) = (own.rank as usize, own.size as usize);
        let in_place = |role| arguments.word(role) == Some(mpi.abi.in_place);
        let root = arguments.int(Role::Peer);
        // In the root's group of an inter-communicator, the root is MPI_ROOT or MPI_PROC_NULL.
        let has_no_block = root.is_some_and(|root| root < 0);

        let bytes = match share {
            _ if root == Some(mpi.abi.proc_null) => 0,
            Share::Count => self.blocks_bytes(&SEND, 0..1),
            Share::SendBlock | Share::ReceiveBlock if has_no_block => 0,
            Share::SendBlock if in_place(Role::Buffer) => {
                self.blocks_bytes(&RECEIVE, rank..rank + 1)
            }
            Share::SendBlock => self.blocks_bytes(&SEND, 0..1),
            Share::ReceiveBlock if in_place(Role::ReceiveBuffer) => {
                self.blocks_bytes(&SEND, rank..rank + 1)
            }
            Share::ReceiveBlock => self.blocks_bytes(&RECEIVE, 0..1),
            Share::WholeInput => self.blocks_bytes(&SEND, 0..size),
            Share::ToAll if in_place(Role::Buffer) => self.blocks_bytes(&RECEIVE, 0..peers),
            Share::ToAll => self.blocks_bytes(&SEND, 0..peers),
            Share::ToNeighbours => {
                let object = self.object()?;
                // SAFETY: MPI has accepted the communicator.
                let present = unsafe { self.objects.comms.out_neighbours(object, mpi)? }.to_vec();
                let blocks = (0..present.len()).filter(|&block| present[block]);
                blocks.map(|block| self.blocks_bytes(&SEND, block..block + 1)).sum()
            }
        };
        Some((own.id, bytes))
    }

    /// The size of some blocks of one buffer, which MPI must have had to look at.
    #[inline(always)]
    fn blocks_bytes(&self, side: &Side, blocks: std::ops::Range<usize>) -> u64 {
        if let Some(count) = self.arguments.count(side.count) {
            return self.size_bytes(count.saturating_mul(blocks.len() as u64), side.datatype);
        }
        // SAFETY: MPI has read these elements of both arrays, and accepted the datatypes in use.
        unsafe {
            let count_of = |block| self.arguments.count_at(side.counts, block).unwrap_or(0);
            match self.arguments.pointer(side.datatypes) {
                Some(array) => blocks
                    .map(|at| self.mpi.size_bytes(count_of(at), self.mpi.handle_at(array, at)))
                    .sum(),
                None => self.size_bytes(blocks.map(count_of).sum(), side.datatype),
            }
        }
    }
}
