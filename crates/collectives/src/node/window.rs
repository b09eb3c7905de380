//! The one MPI-3 shared-memory window of a node, cut into slots for communicators.
//!
//! The MPI removes the window's file as soon as all have mapped it, so a killed job leaves nothing.

use std::fs::File;
use std::os::fd::AsRawFd;

use rankle_mpi::Handle;
use rankle_mpi::direct::{Direct, Failure, Function, out};
use rankle_topology::Topology;

use super::turns::Slot;

/// For each rank, if there is room; or else the second number.
const SLOT_COUNTS: [usize; 2] = [8, 2];
/// A chunk must hold an element for each.
const MAX_RANKS: usize = 1024;
const PAGE_BYTES: usize = 4096;

pub struct Window {
    handle: Handle,
    comm: Handle,
    /// The node's ranks in order, and the address of each one's first slot.
    ranks: Vec<(u32, usize)>,
    pub slots: usize,
}

/// What is free where both families of MPI keep their shared memory.
fn free_bytes() -> usize {
    let path = c"/dev/shm".as_ptr();
    // SAFETY: The path is a C string, and zeroes are a valid `statvfs`.
    unsafe {
        let mut figures: libc::statvfs = std::mem::zeroed();
        match libc::access(path, libc::W_OK) == 0 && libc::statvfs(path, &mut figures) == 0 {
            // It has no limit.
            true if figures.f_blocks == 0 => usize::MAX,
            true => (figures.f_bavail * figures.f_frsize) as usize,
            false => 0,
        }
    }
}

/// Zeroes memory through the kernel, which reports a full file system where a store would crash.
///
/// # Safety
/// The memory must be the caller's to write.
unsafe fn populate(address: usize, size_bytes: usize) -> bool {
    let Ok(zeroes) = File::open("/dev/zero") else { return false };
    let mut done = 0;
    while done < size_bytes {
        // SAFETY: The caller vouches for the memory.
        match unsafe { libc::read(zeroes.as_raw_fd(), (address + done) as _, size_bytes - done) } {
            ..=0 => return false,
            count => done += count as usize,
        }
    }
    true
}

/// The least of the members' values. Collective.
///
/// # Safety
/// The communicator must be valid and have `size` members.
unsafe fn least(direct: &Direct, comm: Handle, size: usize, mut mine: u8) -> Result<u8, Failure> {
    let (mut all, byte) = (vec![0_u8; size], direct.byte.0);
    // SAFETY: There is room for a byte from each.
    unsafe {
        direct.call(
            Function::Allgather,
            [out(&mut mine), 1, byte, out(&mut all[..]), 1, byte, comm.0],
        )
    }?;
    Ok(all.into_iter().min().unwrap_or(0))
}

impl Window {
    /// `None` on a node that has one rank, or no room. Collective.
    ///
    /// # Safety
    /// `world` must be a valid communicator of the topology's ranks that returns errors.
    pub unsafe fn open(
        direct: &Direct,
        world: Handle,
        topology: &Topology,
        me: u32,
    ) -> Result<Option<Self>, Failure> {
        let node_of = |rank| topology.colours(rank)[topology.node_level()].unwrap_or(0);
        let ranks = (0..topology.ranks()).filter(|&rank| node_of(rank) == node_of(me));
        let ranks = Vec::from_iter(ranks.map(|rank| (rank, 0)));
        // Half is left to the MPI, which would crash without it.
        let fits = |slots: &usize| 2 * slots * size_of::<Slot>() * ranks.len() <= free_bytes();
        let slots =
            SLOT_COUNTS.into_iter().find(fits).filter(|_| (2..=MAX_RANKS).contains(&ranks.len()));
        let mut window = Self { handle: Handle(0), comm: Handle(0), ranks, slots: 0 };
        // SAFETY: The caller vouches for `world`, and MPI for what is made from it.
        unsafe {
            direct.call(
                Function::CommSplit,
                [world.0, node_of(me) as usize, 0, out(&mut window.comm.0)],
            )?;
            window.slots =
                least(direct, window.comm, window.ranks.len(), slots.unwrap_or(0) as u8)?.into();
            let is_usable = window.slots > 0 && {
                let is_mapped = window.map(direct).is_ok()
                    && populate(window.slot(me, 0) as usize, window.slots * size_of::<Slot>());
                least(direct, window.comm, window.ranks.len(), is_mapped.into())? == 1
            };
            if is_usable {
                return Ok(Some(window));
            }
            // Freeing is collective, and not all may have the window.
            if least(direct, window.comm, window.ranks.len(), (window.handle.0 != 0).into())? == 0 {
                window.handle = Handle(0);
            }
            window.close(direct).map(|()| None)
        }
    }

    unsafe fn map(&mut self, direct: &Direct) -> Result<(), Failure> {
        let size_bytes = self.slots * size_of::<Slot>() + PAGE_BYTES;
        let (mut info, mut handle, mut base) = (Handle(0), Handle(0), 0_usize);
        // SAFETY: These are the functions' arguments.
        unsafe {
            direct.call(Function::InfoCreate, [out(&mut info.0)])?;
            // Each rank's part may then lie in the memory next to it.
            let (key, value) = (c"alloc_shared_noncontig".as_ptr(), c"true".as_ptr());
            direct.call(Function::InfoSet, [info.0, key as usize, value as usize])?;
            let arguments =
                [size_bytes, 1, info.0, self.comm.0, out(&mut base), out(&mut handle.0)];
            let allocated =
                direct.call(Function::WinAllocateShared, arguments).map(|()| self.handle = handle);
            direct.call(Function::InfoFree, [out(&mut info.0)]).and(allocated)?;
            for (index, (_, address)) in self.ranks.iter_mut().enumerate() {
                let (mut size, mut unit) = (0_usize, 0_usize);
                direct.call(
                    Function::WinSharedQuery,
                    [handle.0, index, out(&mut size), out(&mut unit), out(address)],
                )?;
                *address = address.next_multiple_of(PAGE_BYTES);
            }
        }
        Ok(())
    }

    /// One of the slots of a rank on this node.
    pub fn slot(&self, rank: u32, slot: usize) -> *mut Slot {
        let index = self.ranks.partition_point(|it| it.0 < rank);
        (self.ranks[index].1 as *mut Slot).wrapping_add(slot)
    }

    /// Collective.
    ///
    /// # Safety
    /// Neither the window nor its slots may be used again.
    pub unsafe fn close(&self, direct: &Direct) -> Result<(), Failure> {
        let (mut handle, mut comm) = (self.handle, self.comm);
        // SAFETY: Both handles are this window's.
        unsafe {
            if handle.0 != 0 {
                direct.call(Function::WinFree, [out(&mut handle.0)])?;
            }
            direct.call(Function::CommFree, [out(&mut comm.0)])
        }
    }
}
