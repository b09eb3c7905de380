//! What all communicators of a process share. Its cost in MPI's own resources is fixed: two
//! communicators and one window, however many communicators the program makes.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Mutex, PoisonError};

use rankle_mpi::direct::{Direct, Function, out};
use rankle_mpi::{Communicator, Handle, MpiError};
use rankle_topology::Topology;

use crate::Settings;
use crate::data::{Datatypes, Devices};
use crate::node::Window;

/// Every MPI has the tags up to 32,767, which is 128 for each of these.
const MAX_TEAMS: u8 = 255;

pub struct Job {
    pub direct: &'static Direct,
    /// The private duplicate of `MPI_COMM_WORLD`.
    pub world: Handle,
    pub topology: Topology,
    pub settings: Settings,
    pub window: Option<Window>,
    pub devices: Devices,
    pub types: Datatypes,
    communicator: Mutex<Option<Communicator>>,
    /// The numbers and the slots that no team holds.
    free: Mutex<[BTreeSet<u8>; 2]>,
    is_running: AtomicBool,
}

/// One line, in one write, so that it is not mixed with the program's own output.
pub fn tell(text: &str) {
    let text = text.replace(char::is_control, " ");
    let _ = std::io::stderr().write_all(format!("rankle: {text}\n").as_bytes());
}

impl Job {
    /// Rank 0's settings hold for all. Collective.
    pub fn start(
        communicator: Communicator,
        topology: Topology,
        settings: Settings,
        devices: Devices,
    ) -> Result<Self, MpiError> {
        let (direct, world) = (Direct::of_process()?, communicator.handle());
        assert_eq!(topology.ranks(), communicator.size());
        let mut told = settings.to_bytes();
        // SAFETY: The communicator is valid, returns errors and has the topology's ranks.
        let started = unsafe {
            direct
                .call(Function::Bcast, [out(&mut told), told.len(), direct.byte.0, 0, world.0])
                .and_then(|()| {
                    let shares_memory = Settings::from_bytes(told).shares_memory;
                    let window = shares_memory
                        .then(|| Window::open(direct, world, &topology, communicator.rank()));
                    Ok((window.transpose()?.flatten(), Datatypes::new(direct)?))
                })
        };
        let (window, types) = started.map_err(|failure| direct.explain(failure))?;
        let slots = window.as_ref().map_or(0, |it| it.slots as u8);
        Ok(Self {
            direct,
            world,
            topology,
            settings: Settings::from_bytes(told),
            window,
            devices,
            types,
            communicator: Mutex::new(Some(communicator)),
            free: Mutex::new([(0..MAX_TEAMS).collect(), (0..slots).collect()]),
            is_running: true.into(),
        })
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.is_running.load(Acquire)
    }

    /// A number for a team and, if it wants one, a slot, as far as they last.
    pub fn lend(&self, wants_slot: bool) -> (Option<u8>, Option<u8>) {
        let [numbers, slots] = &mut *self.free.lock().unwrap_or_else(PoisonError::into_inner);
        (numbers.pop_first(), wants_slot.then(|| slots.pop_first()).flatten())
    }

    pub fn take_back(&self, number: Option<u8>, slot: Option<u8>) {
        let [numbers, slots] = &mut *self.free.lock().unwrap_or_else(PoisonError::into_inner);
        numbers.extend(number);
        slots.extend(slot);
    }

    /// Collective.
    ///
    /// # Safety
    /// No team may be in use, or be used again.
    pub unsafe fn finish(&self) -> Result<(), MpiError> {
        self.is_running.store(false, Release);
        let Some(communicator) =
            self.communicator.lock().unwrap_or_else(PoisonError::into_inner).take()
        else {
            return Ok(());
        };
        // SAFETY: The caller vouches for the teams, and this is reached once.
        let closed = self.window.iter().try_for_each(|window| unsafe { window.close(self.direct) });
        closed.map_err(|failure| self.direct.explain(failure))?;
        communicator.free()
    }

    /// In the middle of a collective there is no way to step aside.
    #[cold]
    pub fn abort(&self, cause: &str) -> ! {
        tell(&format!("error: {cause}."));
        match &*self.communicator.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(communicator) => communicator.abort(1),
            None => std::process::exit(1),
        }
    }
}
