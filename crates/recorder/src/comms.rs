//! The program's communicators, windows and files, each with a key that all its members work out
//! alike without talking: its parent's key, its number among that parent's children, and its first
//! members. Members make the children of one parent in the same order, so their counts agree.

use rankle_mpi::table::Lineage;
use rankle_mpi::{CommShape, Handle, Mpi, World};
use rankle_trace::format::definitions::{CommDefinition, Definition};
use rustc_hash::FxHashMap;
use twox_hash::XxHash3_64;

use crate::recording::Recording;

/// Handles of different kinds can be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Comm(Handle),
    Win(Handle),
    File(Handle),
}

pub struct Comm {
    definition: CommDefinition,
    children: u64,
    out_neighbours: Option<Vec<bool>>,
}

pub struct Comms {
    by_object: FxHashMap<Object, Comm>,
    last_used: Option<(Object, CommDefinition)>,
    /// How often each group has made a communicator among its own members.
    made_by_members: FxHashMap<u64, u64>,
    last_id: u32,
    /// `MPI_Init` and the sessions that have not been finalised.
    pub worlds: Vec<World>,
}

fn hash(words: impl IntoIterator<Item = u64>) -> u64 {
    XxHash3_64::oneshot(&words.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

impl Comms {
    pub fn new(world: World) -> Self {
        let (by_object, made_by_members) = Default::default();
        Self { by_object, last_used: None, made_by_members, last_id: 0, worlds: vec![world] }
    }

    /// A communicator that was not seen being made, such as `MPI_COMM_WORLD`, is learnt here.
    ///
    /// # Safety
    /// MPI must have accepted the handle, and not freed it.
    #[inline(always)]
    pub unsafe fn get(&mut self, object: Object, recording: &Recording) -> Option<&CommDefinition> {
        if !self.last_used.as_ref().is_some_and(|last| last.0 == object) {
            // SAFETY: The caller vouches for the handle.
            self.last_used =
                unsafe { self.entry(object, recording) }.map(|comm| (object, comm.definition));
        }
        self.last_used.as_ref().map(|last| &last.1)
    }

    unsafe fn entry(&mut self, object: Object, recording: &Recording) -> Option<&mut Comm> {
        if !self.by_object.contains_key(&object) {
            // SAFETY: The caller vouches for the handle.
            unsafe { self.learn(object, recording) };
        }
        self.by_object.get_mut(&object)
    }

    /// # Safety
    /// It must be a communicator that has not been freed.
    pub unsafe fn out_neighbours(&mut self, object: Object, mpi: &Mpi) -> Option<&[bool]> {
        let comm = self.by_object.get_mut(&object)?;
        let (handle, rank) = (Handle(comm.definition.handle as usize), comm.definition.rank);
        // SAFETY: The caller vouches for the handle.
        let ask = || unsafe { mpi.out_neighbours(handle, rank) }.unwrap_or_default();
        Some(comm.out_neighbours.get_or_insert_with(ask))
    }

    #[cold]
    unsafe fn learn(&mut self, object: Object, recording: &Recording) -> Option<()> {
        let Object::Comm(handle) = object else { return None };
        (handle != recording.mpi.comm_null).then_some(())?;
        let is_world = handle == recording.mpi.comm_world;
        // SAFETY: The caller vouches for the handle.
        let view =
            unsafe { self.view(handle, if is_world { 1 } else { u32::MAX }, &recording.mpi)? };
        let key = hash([view.key, is_world.into()]);
        self.add(object, CommDefinition { key, is_world, ..view }, recording);
        Some(())
    }

    /// This process's view of a communicator. Its key is a hash of the first `members` of each group.
    unsafe fn view(&self, handle: Handle, members: u32, mpi: &Mpi) -> Option<CommDefinition> {
        // SAFETY: The caller vouches for the handle, and no group is asked for more than it has.
        unsafe {
            let world = *self.worlds.first()?;
            let CommShape { rank, size, remote_size } = mpi.comm_shape(handle)?;
            let own = mpi.members(handle, false, size.min(members), world)?;
            let remote = match remote_size {
                0 => Vec::new(),
                _ => mpi.members(handle, true, remote_size.min(members), world)?,
            };
            let second_group = remote_size > 0 && own > remote;
            let groups = if second_group { [remote, own] } else { [own, remote] };
            let key = hash(groups.map(|group| hash(group.into_iter().map(|member| member as u64))));
            Some(CommDefinition {
                key,
                second_group,
                rank,
                size,
                remote_size,
                ..Default::default()
            })
        }
    }

    /// Notes that a call made `child`, which may be `MPI_COMM_NULL`. Gives the parent's number.
    ///
    /// # Safety
    /// That call must have succeeded, with these handles.
    pub unsafe fn create(
        &mut self,
        (lineage, tag): (Lineage, Option<i32>),
        parent: Option<Object>,
        child: Object,
        recording: &Recording,
    ) -> Option<u32> {
        let mpi = &recording.mpi;
        // SAFETY: The call accepted the parent.
        let parent = parent.and_then(|parent| unsafe { self.entry(parent, recording) });
        let parent = parent.map(|parent| {
            parent.children += u64::from(lineage != Lineage::Members);
            (parent.definition, parent.children)
        });
        let parent_id = parent.map(|(parent, _)| parent.id).filter(|_| lineage != Lineage::Members);
        let definition = match (lineage, child) {
            (_, Object::Comm(handle)) if handle == mpi.comm_null => return parent_id,
            // The child of MPI_Comm_idup must not be asked anything yet.
            (Lineage::Copy, _) => {
                let (parent, number) = parent?;
                CommDefinition { key: hash([parent.key, number]), ..parent }
            }
            (Lineage::Part, Object::Comm(handle)) => {
                let (parent, number) = parent?;
                // SAFETY: The call made this communicator.
                let view = unsafe { self.view(handle, 1, mpi)? };
                CommDefinition { key: hash([parent.key, number, view.key]), ..view }
            }
            (Lineage::Members, Object::Comm(handle)) => {
                // SAFETY: The call made this communicator.
                let view = unsafe { self.view(handle, u32::MAX, mpi)? };
                // With a tag there is one parent, and threads may use several of either at once.
                let scope = tag.zip(parent).map_or([0; 2], |(tag, it)| [tag as u64, it.0.key]);
                let group = hash([view.key, scope[0], scope[1]]);
                let number = self.made_by_members.entry(group).or_default();
                *number += 1;
                CommDefinition { key: hash([group, *number, 0, 0]), ..view }
            }
            _ => return None,
        };
        self.add(child, definition, recording);
        if let (Lineage::Part, Object::Comm(handle), 0) = (lineage, child, definition.remote_size)
            // SAFETY: The call made this communicator.
            && let Some(sides) = unsafe { mpi.grid(handle) }
        {
            recording.store.define(&Definition::Grid { comm: self.last_id, sides });
        }
        parent_id
    }

    fn add(&mut self, object: Object, view: CommDefinition, recording: &Recording) {
        self.last_id += 1;
        self.last_used = None;
        let handle = if let Object::Comm(handle) = object { handle.0 as u64 } else { 0 };
        let definition = CommDefinition { id: self.last_id, handle, ..view };
        recording.store.define(&Definition::Comm(definition));
        self.by_object.insert(object, Comm { definition, children: 0, out_neighbours: None });
    }

    /// This comes before the call that frees it, after which another thread may get its handle.
    pub fn forget(&mut self, object: Object) -> Option<Comm> {
        self.last_used = None;
        self.by_object.remove(&object)
    }

    /// The call that was to free it failed.
    pub fn restore(&mut self, object: Object, comm: Comm) {
        self.by_object.insert(object, comm);
    }
}
