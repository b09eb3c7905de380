//! What a call is about to do. Unlike the rest, this asks MPI about handles that it has not
//! accepted yet, so it serves only what the user has asked for.

use rankle_mpi::Arguments;
use rankle_mpi::table::{Operation, Role};

use super::{Returned, Scratch};
use crate::recording::Recording;

/// One direction of a call. Ranks are the communicator's, as the program gives them.
#[derive(Clone, Copy)]
pub struct Intent {
    /// "to", "from", "root" or "target", and the rank.
    pub peer: Option<(&'static str, i32)>,
    /// Of a receive, the room for it.
    pub bytes: Option<u64>,
}

/// # Safety
/// The arguments must be valid, and the thread must have a recorder.
pub unsafe fn intents(
    recording: &Recording,
    arguments: Arguments,
    scratch: &mut Scratch,
) -> [Option<Intent>; 2] {
    let (mpi, shape) = (&recording.mpi, arguments.shape());
    let peer = |word, role| Some((word, arguments.int(role)?));
    let partitions = arguments.int(Role::Partitions).unwrap_or(1) as u64;
    let bytes_at = |count_at: usize| {
        let count = arguments.count_in(count_at).saturating_mul(partitions);
        // SAFETY: The caller vouches for the datatype, which always follows its count.
        unsafe { mpi.size_bytes(count, mpi.handle(arguments.word_in(count_at + 1))) }
    };
    let counted = || shape.position(Role::Count).map(bytes_at);
    let one = |peer, bytes| [Some(Intent { peer, bytes }), None];
    match shape.operation {
        Operation::Transfer => {
            let send = peer("to", Role::Peer).map(|to| Intent { peer: Some(to), bytes: counted() });
            // `MPI_Sendrecv_replace` has its source in the sixth place, and one count for both.
            let receive = shape.position(Role::Source).map(|at| Intent {
                peer: peer("from", Role::Source),
                bytes: Some(bytes_at(if at == 5 { 1 } else { at - 2 })),
            });
            [send, receive]
        }
        Operation::Probe => one(peer("from", Role::Source), None),
        Operation::ReceiveProbed => one(None, Some(bytes_at(1))),
        Operation::OneSided => one(peer("target", Role::Peer), counted()),
        Operation::Write => one(None, counted()),
        Operation::Read => one(None, shape.arity.checked_sub(3).filter(|&at| at > 1).map(bytes_at)),
        Operation::Collective(share) => {
            // SAFETY: This thread has a recorder.
            let objects = &mut *unsafe { recording.objects.lock() };
            let mut call = Returned { recording, mpi, arguments, objects, scratch };
            let bytes = call.comm_and_share_bytes(share).map(|(_, bytes)| bytes);
            let has_data = arguments.has(Role::Count) || arguments.has(Role::Counts);
            one(peer("root", Role::Peer), bytes.filter(|_| has_data))
        }
        _ => [None, None],
    }
}
