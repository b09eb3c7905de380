//! Tells the MPI calls that are given device memory. They get a twin of their site.

use std::sync::{LazyLock, Mutex};

use rankle_mpi::table::{Form, Operation, Role, Shape, Share};
use rankle_mpi::{Arguments, Handle, Mpi};
use rankle_trace::format::definitions::{Definition, device_memory_twin};
use rustc_hash::FxHashSet;

use crate::recording::Recording;
use crate::trouble::lock;

/// The persistent requests on device memory. A handle that is used again is judged again.
static PERSISTENT: LazyLock<Mutex<FxHashSet<Handle>>> = LazyLock::new(Mutex::default);

/// Which parameters are buffers.
fn buffer_positions(shape: &Shape) -> [Option<usize>; 2] {
    let either = |one, many| shape.position(one).or(shape.position(many));
    let (count_at, type_at) = (either(Role::Count, Role::Counts), either(Role::Type, Role::Types));
    match shape.operation {
        // Only the forms of `MPI_Sendrecv` with two buffers have their source so late.
        Operation::Transfer => [Some(0), (shape.position(Role::Source) == Some(8)).then_some(5)],
        Operation::ReceiveProbed => [Some(0), None],
        Operation::OneSided => [type_at.and(Some(0)), None],
        Operation::Collective(Share::Count | Share::WholeInput) => {
            [count_at.and(Some(0)), (count_at == Some(2)).then_some(1)]
        }
        Operation::Collective(_) => [Some(0), type_at.map(|at| at + 1)],
        Operation::Write => [count_at.map(|at| at - 1), None],
        Operation::Read => [shape.arity.checked_sub(4), None],
        _ => [None, None],
    }
}

/// # Safety
/// The arguments must be those that the program is passing to MPI.
pub unsafe fn is_given_device_memory(mpi: &Mpi, arguments: Arguments) -> bool {
    let shape = arguments.shape();
    if let (Operation::Start, Some(array)) = (shape.operation, arguments.pointer(Role::Requests)) {
        let count = arguments.int(Role::RequestCount).map_or(1, |count| count.max(0) as usize);
        let persistent = lock(&PERSISTENT);
        // SAFETY: MPI is about to read as many.
        return (0..count).any(|at| persistent.contains(&unsafe { mpi.handle_at(array, at) }));
    }
    let mut buffers = buffer_positions(shape).into_iter().flatten();
    buffers.any(|at| rankle_gpu::is_device_memory(arguments.word_in(at)))
}

/// # Safety
/// MPI must have accepted the arguments.
pub unsafe fn note_persistent(mpi: &Mpi, arguments: Arguments, is_on_device: bool) {
    if let (Form::Persistent, Some(at)) =
        (arguments.shape().form, arguments.pointer(Role::Requests))
    {
        // SAFETY: MPI has just written a request there.
        let (request, mut all) = (unsafe { mpi.handle_at(at, 0) }, lock(&PERSISTENT));
        if is_on_device {
            all.insert(request)
        } else {
            all.remove(&request)
        };
    }
}

/// The sites whose twins a thread has defined.
#[derive(Default)]
pub struct DeviceSites(FxHashSet<u32>);

impl DeviceSites {
    pub fn twin_of(&mut self, site: u32, recording: &Recording) -> u32 {
        if self.0.insert(site) {
            recording.store.define(&Definition::DeviceMemory { site });
        }
        device_memory_twin(site)
    }
}

#[cfg(test)]
mod tests {
    use rankle_mpi::table::symbols;

    #[test]
    fn buffers_are_where_the_standard_has_them() {
        for (name, expected) in [
            ("MPI_Isend", &[0][..]),
            ("MPI_Recv_init", &[0]),
            ("MPI_Sendrecv", &[0, 5]),
            ("MPI_Sendrecv_replace", &[0]),
            ("MPI_Bcast", &[0]),
            ("MPI_Iallreduce", &[0, 1]),
            ("MPI_Reduce_scatter", &[0, 1]),
            ("MPI_Gatherv", &[0, 3]),
            ("MPI_Scatterv", &[0, 4]),
            ("MPI_Neighbor_alltoallw", &[0, 4]),
            ("MPI_Put", &[0]),
            ("MPI_File_read_at", &[2]),
            ("MPI_File_iread", &[1]),
            ("MPI_File_write_at_all_begin", &[2]),
            ("MPI_File_read_all_end", &[]),
            ("MPI_Barrier", &[]),
            ("MPI_Win_lock", &[]),
            ("MPI_Win_fence", &[]),
        ] {
            let shape = &symbols().iter().find(|it| it.name == name).unwrap().shape;
            let found = Vec::from_iter(super::buffer_positions(shape).into_iter().flatten());
            assert_eq!(found, expected, "{name}");
        }
    }
}
