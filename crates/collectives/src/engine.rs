//! Finds the team of a call's communicator, and makes one when that pays.

use std::cell::UnsafeCell;
use std::ffi::c_int;
use std::sync::Arc;

use rankle_mpi::direct::{Failure, Function, Reduction, out};
use rankle_mpi::{CommShape, Communicator, Handle, MpiError};
use rankle_topology::Topology;
use rankle_topology::multilevel::Algorithm;
use rankle_topology::schedule::Collective;

use crate::data::{Datatypes, Devices};
use crate::job::Job;
use crate::request::{Entry, Reader};
use crate::team::{Outcome, Team};
use crate::{Settings, attribute};

/// Setting a team up costs about as much as so many small calls lose without it.
const CALLS_BEFORE_SET_UP: u32 = 8;
/// A call of this size pays for it at once.
const WORTHWHILE_BYTES: usize = 16 << 10;

/// What is kept on a communicator. MPI allows one collective at a time on it, so it needs no lock.
struct Seat {
    shape: CommShape,
    types: Datatypes,
    state: State,
}

enum State {
    Waiting { calls: u32 },
    Ready(Box<Team>),
    Native,
}

/// Carries out a process's collectives.
pub struct Engine {
    pub(crate) job: Arc<Job>,
    /// Of the attribute that holds a communicator's seat, and frees it with the communicator.
    key: c_int,
    world: UnsafeCell<Seat>,
}

// SAFETY: The job is locked where it changes, and a seat is only used within a collective on its
// communicator, of which MPI allows one at a time.
unsafe impl Sync for Engine {}
// SAFETY: Nothing in it belongs to a thread.
unsafe impl Send for Engine {}

unsafe extern "C" fn drop_seat(_: usize, _: c_int, seat: usize, _: usize) -> c_int {
    // SAFETY: This is the box that `seat_on` set, and MPI deletes an attribute once.
    drop(unsafe { Box::from_raw(seat as *mut Seat) });
    0
}

impl Seat {
    /// # Safety
    /// The communicator must be valid.
    unsafe fn new(job: &Job, comm: Handle) -> Self {
        // SAFETY: The caller vouches for it.
        let shape = unsafe { job.direct.mpi.comm_shape(comm) }.unwrap_or_default();
        let is_ours =
            shape.size > 1 && shape.remote_size == 0 && job.settings.algorithm != Algorithm::Native;
        Self {
            shape,
            types: job.types.clone(),
            state: if is_ours { State::Waiting { calls: 0 } } else { State::Native },
        }
    }
}

/// Whether a call needs its team now, as all members see it. A sum that rounds does, so that the
/// same call on one communicator gives the same bits whenever it is made.
///
/// # Safety
/// The reader must hold the program's arguments.
unsafe fn is_urgent(reader: &mut Reader) -> bool {
    use Collective::*;
    let size = reader.size as usize;
    // SAFETY: The caller vouches for the arguments.
    let total_bytes = unsafe {
        match reader.entry.collective {
            ReduceScatter | Allgatherv => return true,
            Reduce | Allreduce => {
                match reader.count(2).and_then(|count| reader.reduced([count, 0])) {
                    Some(reduced) if reduced.kernel.rounds => return true,
                    reduced => reduced.map(|it| it.input.block_bytes(0)),
                }
            }
            Bcast => reader.buffer(0, 1).map(|it| it.block_bytes(0)),
            Allgather | Alltoall => reader.buffer(3, 1).map(|it| size * it.block_bytes(0)),
            Gather | Scatter => {
                let buffers = reader.collected(reader.root() == Some(reader.me));
                buffers.map(|it| size * it.all.unwrap_or(it.own).block_bytes(0))
            }
            _ => None,
        }
    };
    total_bytes.is_some_and(|it| it >= WORTHWHILE_BYTES)
}

impl Engine {
    /// `world` is a duplicate of `MPI_COMM_WORLD`, and rank 0's settings hold for all. Collective.
    ///
    /// # Panics
    /// If the topology has another number of ranks.
    pub fn start(
        world: Communicator,
        topology: Topology,
        settings: Settings,
    ) -> Result<Self, MpiError> {
        Self::start_with(world, topology, settings, Devices::NONE)
    }

    pub(crate) fn start_with(
        world: Communicator,
        topology: Topology,
        settings: Settings,
        devices: Devices,
    ) -> Result<Self, MpiError> {
        let job = Arc::new(Job::start(world, topology, settings, devices)?);
        let direct = job.direct;
        // SAFETY: MPI is running, and the attribute's values are seats.
        unsafe {
            let key = attribute::new_key(direct, drop_seat).map_err(|it| direct.explain(it))?;
            let mut world = Seat::new(&job, direct.mpi.comm_world);
            if matches!(world.state, State::Waiting { .. }) {
                let team =
                    Team::set_up(&job, job.world, world.shape).map_err(|it| direct.explain(it))?;
                world.state = team.map_or(State::Native, |team| State::Ready(team.into()));
            }
            Ok(Self { job, key, world: world.into() })
        }
    }

    /// Gives back what it holds of MPI's. Collective.
    pub fn finish(self) -> Result<(), MpiError> {
        // SAFETY: Nobody else has the engine, and only it uses teams.
        unsafe { self.job.finish() }
    }

    /// # Safety
    /// The communicator must be valid.
    #[inline]
    unsafe fn seat_on(&self, comm: Handle) -> Result<*mut Seat, Failure> {
        let (direct, key) = (self.job.direct, self.key as usize);
        if comm == direct.mpi.comm_world {
            return Ok(self.world.get());
        }
        let (mut seat, mut is_set) = (std::ptr::null_mut::<Seat>(), 0 as c_int);
        // SAFETY: The caller vouches for the communicator.
        unsafe {
            direct.call(Function::CommGetAttr, [comm.0, key, out(&mut seat), out(&mut is_set)])?;
            if is_set == 0 {
                seat = Box::into_raw(Box::new(Seat::new(&self.job, comm)));
                direct.call(Function::CommSetAttr, [comm.0, key, seat as usize])?;
            }
        }
        Ok(seat)
    }

    /// # Safety
    /// The job must be running, and the words the program's arguments to this entry.
    #[inline]
    pub(crate) unsafe fn carry_out(&self, entry: Entry, words: &[usize]) -> Outcome {
        let direct = self.job.direct;
        let comm = direct.mpi.handle(words[words.len() - 1]);
        if comm == direct.mpi.comm_null || comm.0 == 0 {
            return Ok(false);
        }
        // SAFETY: The caller vouches for the arguments, and no other collective uses this seat.
        unsafe {
            let Ok(seat) = self.seat_on(comm) else { return Ok(false) };
            let Seat { shape, types, state } = &mut *seat;
            let reader =
                &mut Reader { direct, types, entry, words, me: shape.rank, size: shape.size };
            if let State::Waiting { calls } = state {
                *calls += 1;
                if *calls > CALLS_BEFORE_SET_UP
                    || self.job.settings.algorithm != Algorithm::Auto
                    || is_urgent(reader)
                {
                    *state = Team::set_up(&self.job, comm, *shape)?
                        .map_or(State::Native, |it| State::Ready(it.into()));
                }
            }
            match state {
                State::Ready(team) => team.carry_out(reader),
                _ => Ok(false),
            }
        }
    }

    /// One collective on `MPI_COMM_WORLD`, by the MPI's own function where that is chosen. A Bcast
    /// sends `output`, and reductions add. Blocks are equal, and the smaller buffer holds one.
    ///
    /// # Panics
    /// If a buffer is too short or too long for an `int` count, or the collective has other arguments.
    pub fn on_doubles(
        &mut self,
        collective: Collective,
        root: u32,
        input: &[f64],
        output: &mut [f64],
    ) -> Result<(), MpiError> {
        use Collective::*;
        let (direct, shape) = (self.job.direct, self.world.get_mut().shape);
        let (size, is_root) = (shape.size as usize, shape.rank == root);
        let at_root = |blocks| if is_root { blocks } else { 0 };
        let (count, [input_blocks, output_blocks]) = match collective {
            Barrier => (0, [0, 0]),
            Bcast => (output.len(), [0, 1]),
            Reduce => (input.len(), [1, at_root(1)]),
            Allreduce => (input.len(), [1, 1]),
            Gather => (input.len(), [1, at_root(size)]),
            Allgather => (input.len(), [1, size]),
            Scatter => (output.len(), [at_root(size), 1]),
            Alltoall => (input.len() / size, [size, size]),
            ReduceScatter => (input.len() / size, [size, 1]),
            _ => panic!("{collective:?} has other arguments"),
        };
        assert!(input.len() >= count * input_blocks && output.len() >= count * output_blocks);
        assert!(count <= c_int::MAX as usize);
        let (from, to, root) = (input.as_ptr() as usize, out(output), root as usize);
        let (double, sum, comm) =
            (direct.double.0, direct.handle_of(Reduction::Sum).0, direct.mpi.comm_world.0);
        let (function, words): (_, &[usize]) = match collective {
            Barrier => (Function::Barrier, &[comm]),
            Bcast => (Function::Bcast, &[to, count, double, root, comm]),
            Reduce => (Function::Reduce, &[from, to, count, double, sum, root, comm]),
            Allreduce => (Function::Allreduce, &[from, to, count, double, sum, comm]),
            Gather => (Function::Gather, &[from, count, double, to, count, double, root, comm]),
            Scatter => (Function::Scatter, &[from, count, double, to, count, double, root, comm]),
            Allgather => (Function::Allgather, &[from, count, double, to, count, double, comm]),
            Alltoall => (Function::Alltoall, &[from, count, double, to, count, double, comm]),
            _ => (Function::ReduceScatterBlock, &[from, to, count, double, sum, comm]),
        };
        let entry = Entry { collective, has_even_blocks: true, has_large_counts: false };
        let padded: [usize; 8] = std::array::from_fn(|at| *words.get(at).unwrap_or(&0));
        // SAFETY: These are the function's arguments, and both buffers are long enough.
        let done = unsafe {
            self.carry_out(entry, words)
                .and_then(|is_done| if is_done { Ok(()) } else { direct.call(function, padded) })
        };
        done.map_err(|failure| direct.explain(failure))
    }
}
