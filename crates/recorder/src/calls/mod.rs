//! Works out what a call did, from its arguments and results.
//!
//! Before the call only its own words are read, and what it will overwrite is saved. MPI is asked
//! about handles only after it has accepted them, so a bad argument fails just as it would alone.
//! MPICH 5.0 returns success once the program's error handler has run, so null pointers, null
//! handles and impossible ranks are passed over even then.

mod collective;
mod completion;
mod intent;
mod transfer;

use std::ffi::c_int;
use std::sync::atomic::Ordering::Relaxed;

use rankle_mpi::abi::MAX_STATUS_BYTES;
use rankle_mpi::table::{Form, Operation, Role};
use rankle_mpi::{Arguments, Handle, Mpi, Shaped, World};
use rankle_trace::ActionKind;
use rankle_trace::format::calls::{ANY_PEER, NO_PEER, NO_TAG, RawAction, RawCall};
use rankle_trace::format::definitions::CommDefinition;
use rankle_trace::format::live::Entered;

use crate::comms::{Comm, Object};
use crate::lane::Lane;
use crate::pauses;
use crate::recording::{Objects, Recording};
use crate::requests::Request;
pub use intent::{Intent, intents};

/// A thread's memory between the two halves of a call.
#[derive(Default)]
pub struct Scratch {
    /// The requests or the message as they were before the call.
    handles: Vec<Handle>,
    last_request_before: u64,
    /// Stands in for statuses that the program ignores.
    statuses: Vec<[u64; MAX_STATUS_BYTES / 8]>,
    freed: Option<(Object, Comm)>,
    closing: Option<World>,
    pub actions: Vec<RawAction>,
}

/// A call that has returned. Only [`leave`] and [`intents`] make one, and its methods rest on
/// their promise: the arguments are valid.
struct Returned<'a, S: Shaped> {
    recording: &'a Recording,
    mpi: &'a Mpi,
    arguments: Arguments<'a, S>,
    objects: &'a mut Objects,
    scratch: &'a mut Scratch,
}

#[inline]
fn peer_of(rank: i32, mpi: &Mpi) -> i32 {
    match rank {
        0.. => rank,
        _ if rank == mpi.abi.any_source => ANY_PEER,
        _ => NO_PEER,
    }
}

/// The object that the call's pointer argument holds now.
unsafe fn pointed_object<S: Shaped>(arguments: Arguments<S>, mpi: &Mpi) -> Option<Object> {
    let pointer = |role| arguments.pointer(role);
    // SAFETY: MPI is about to read the same pointer, or has just written through it.
    unsafe {
        (pointer(Role::CommPointer).map(|at| Object::Comm(mpi.handle_at(at, 0))))
            .or_else(|| pointer(Role::WinPointer).map(|at| Object::Win(mpi.handle_at(at, 0))))
            .or_else(|| {
                pointer(Role::FilePointer).map(|at| Object::File(Handle(*(at as *const usize))))
            })
    }
}

/// What a call that starts or ends MPI is about.
///
/// # Safety
/// Its session, if it has one, must be readable.
pub unsafe fn world_of<S: Shaped>(arguments: Arguments<S>, mpi: &Mpi) -> World {
    let session = arguments.pointer(Role::SessionPointer);
    // SAFETY: The caller vouches for the pointer.
    session.map_or(World::Init, |pointer| World::Session(unsafe { mpi.handle_at(pointer, 0) }))
}

/// Prepares for a call. Gives its site and its start.
///
/// # Safety
/// The arguments must be those that the program is passing to MPI, on a thread with a recorder.
#[inline(always)]
pub unsafe fn enter<S: Shaped>(
    recording: &Recording,
    arguments: Arguments<S>,
    scratch: &mut Scratch,
    lane: &Lane,
    site: u32,
) -> (u32, u64) {
    let mpi = &recording.mpi;
    let operation = arguments.shape().operation;
    let mut entered = Entered { site, start_ticks: 0, comm_handle: 0, peer: NO_PEER, tag: NO_TAG };
    match operation {
        Operation::Transfer | Operation::Probe => {
            let (peer, tag) = if arguments.has(Role::Source) {
                (Role::Source, Role::ReceiveTag)
            } else {
                (Role::Peer, Role::Tag)
            };
            entered.comm_handle =
                arguments.word(Role::Comm).map_or(0, |word| mpi.handle(word).0 as u64);
            entered.peer = arguments.int(peer).map_or(NO_PEER, |rank| peer_of(rank, mpi));
            entered.tag = arguments.int(tag).unwrap_or(NO_TAG);
            scratch.provide_statuses(arguments, Role::Status, 1, mpi);
        }
        Operation::Complete | Operation::Start | Operation::Cancel | Operation::FreeRequest => {
            let count = arguments.int(Role::RequestCount).map_or(1, |count| count.max(0) as usize);
            // SAFETY: MPI is about to read as many.
            unsafe { scratch.save_handles(arguments.pointer(Role::Requests), count, mpi) };
            scratch.last_request_before = recording.last_request.load(Relaxed);
            scratch.provide_statuses(arguments, Role::Status, 1, mpi);
            scratch.provide_statuses(arguments, Role::Statuses, count, mpi);
        }
        Operation::Collective(_) | Operation::OneSided | Operation::Poll | Operation::Plain => {}
        // SAFETY: The caller vouches for the arguments.
        _ => unsafe { enter_rare(recording, arguments.of_any_shape(), scratch) },
    }
    entered.start_ticks = recording.clock.ticks();
    lane.slot.set_entered(entered);
    if operation == Operation::Abort {
        recording.store.last_tick(recording.progress());
    }
    (site, entered.start_ticks)
}

#[inline(never)]
unsafe fn enter_rare(recording: &Recording, arguments: Arguments, scratch: &mut Scratch) {
    let mpi = &recording.mpi;
    scratch.provide_statuses(arguments, Role::Status, 1, mpi);
    match arguments.shape().operation {
        Operation::ReceiveProbed => {
            // SAFETY: MPI is about to read the message.
            unsafe { scratch.save_handles(arguments.pointer(Role::Message), 1, mpi) };
            // Now, since another thread may get the same handle as soon as the call has it.
            // SAFETY: This thread has a recorder.
            let mut objects = unsafe { recording.objects.lock() };
            let probed = &mut objects.requests.probed;
            scratch.actions.clear();
            scratch
                .actions
                .extend(scratch.handles.first().and_then(|message| probed.remove(message)));
        }
        // SAFETY: MPI is about to read the session.
        Operation::Finalize => scratch.closing = Some(unsafe { world_of(arguments, mpi) }),
        Operation::Free => {
            // SAFETY: The caller vouches for the arguments.
            let object = unsafe { pointed_object(arguments, mpi) };
            // SAFETY: This thread has a recorder.
            let mut objects = unsafe { recording.objects.lock() };
            scratch.freed = object.and_then(|it| Some((it, objects.comms.forget(it)?)));
        }
        _ => {}
    }
}

impl Scratch {
    #[inline(always)]
    unsafe fn save_handles(&mut self, array: Option<usize>, count: usize, mpi: &Mpi) {
        self.handles.clear();
        if let Some(array) = array {
            // SAFETY: The caller vouches for the length.
            self.handles.extend((0..count).map(|index| unsafe { mpi.handle_at(array, index) }));
        }
    }

    #[inline(always)]
    fn provide_statuses<S: Shaped>(
        &mut self,
        arguments: Arguments<S>,
        role: Role,
        count: usize,
        mpi: &Mpi,
    ) {
        if arguments.word(role) == Some(mpi.abi.status_ignore) && count > 0 {
            if self.statuses.len() < count {
                self.statuses.resize(count, Default::default());
            }
            arguments.replace(role, self.statuses.as_mut_ptr() as usize);
        }
    }
}

/// Records a call that has returned.
///
/// # Safety
/// [`enter`] must have seen these arguments, and MPI must have returned `code` for them.
#[inline(always)]
pub unsafe fn leave<S: Shaped>(
    recording: &Recording,
    arguments: Arguments<S>,
    scratch: &mut Scratch,
    lane: &mut Lane,
    call: RawCall,
    code: c_int,
) {
    let operation = arguments.shape().operation;
    // SAFETY: The call succeeded, so it has filled its flag or its count.
    let found_nothing = code == 0
        && unsafe {
            operation == Operation::Poll
                || arguments.int_at(Role::Flag, 0) == Some(0)
                || (operation == Operation::Complete && completion::completed_none(arguments))
        };
    if found_nothing {
        return lane.push_empty_poll(call);
    }

    // MPI_Abort can return before the launcher ends the process, which is then still in it.
    if operation == Operation::Abort {
        return;
    }

    let probed = (operation == Operation::ReceiveProbed).then(|| scratch.actions.pop()).flatten();
    scratch.actions.clear();
    // SAFETY: This thread has a recorder.
    let mut objects = unsafe { recording.objects.lock() };
    let mut returned =
        Returned { recording, mpi: &recording.mpi, arguments, objects: &mut objects, scratch };
    match (operation, code) {
        (Operation::Transfer, 0) => returned.transfer(),
        (Operation::Complete, 0) => returned.complete(),
        (Operation::Collective(share), 0) => returned.collective(share),
        _ => {
            let Returned { mpi, objects, scratch, .. } = returned;
            let arguments = arguments.of_any_shape();
            Returned { recording, mpi, arguments, objects, scratch }.rare(code, probed)
        }
    };
    let is_last = operation == Operation::Finalize && objects.comms.worlds.is_empty();
    drop(objects);
    lane.push(&call, &scratch.actions);
    if is_last {
        recording.finish(call.start_ticks);
    }
}

impl<S: Shaped> Returned<'_, S> {
    #[inline(never)]
    fn rare(&mut self, code: c_int, probed: Option<RawAction>) -> Option<()> {
        let operation = self.arguments.shape().operation;
        // SAFETY: MPI returned this code.
        let is_truncation = || unsafe { self.mpi.is_truncation(code) };
        match operation {
            Operation::Free => {
                let (object, comm) = self.scratch.freed.take().filter(|_| code != 0)?;
                self.objects.comms.restore(object, comm);
            }
            Operation::Complete => self.complete_after_error(),
            // A message that did not fit has been received all the same.
            Operation::Transfer if is_truncation() => self.transfer()?,
            Operation::ReceiveProbed if code == 0 || is_truncation() => {
                self.receive_probed(probed)?
            }
            _ if code != 0 => {}
            Operation::Init => {
                // SAFETY: The call has filled its session.
                self.objects.comms.worlds.push(unsafe { world_of(self.arguments, self.mpi) })
            }
            Operation::Finalize => {
                self.objects.comms.worlds.retain(|it| Some(*it) != self.scratch.closing)
            }
            Operation::Control => pauses::control(self.recording, self.arguments.int(Role::Level)?),
            Operation::Probe => self.probe()?,
            Operation::Start => self.start(),
            Operation::Cancel => self.cancel(),
            Operation::FreeRequest => self.free_request(),
            Operation::Create(lineage) => {
                let how = (lineage, self.arguments.int(Role::Tag));
                // SAFETY: The call succeeded with these handles.
                let parent = unsafe {
                    let child = pointed_object(self.arguments, self.mpi)?;
                    self.objects.comms.create(how, self.object(), child, self.recording)?
                };
                self.begin(RawAction { comm: parent, ..RawAction::new(ActionKind::Collective) });
            }
            Operation::OneSided => self.one_sided()?,
            Operation::Read | Operation::Write => self.file_access()?,
            _ => {}
        }
        Some(())
    }

    #[inline(always)]
    fn object(&self) -> Option<Object> {
        let word = |role| self.arguments.word(role);
        (word(Role::Comm).map(|word| Object::Comm(self.mpi.handle(word))))
            .or_else(|| word(Role::Win).map(|word| Object::Win(self.mpi.handle(word))))
            .or_else(|| word(Role::File).map(|word| Object::File(Handle(word))))
    }

    #[inline(always)]
    fn comm(&mut self) -> Option<&CommDefinition> {
        let object = self.object()?;
        // SAFETY: MPI has accepted the handle.
        unsafe { self.objects.comms.get(object, self.recording) }
    }

    fn comm_id(&mut self) -> u32 {
        self.comm().map_or(0, |comm| comm.id)
    }

    /// The size of `count` elements of the datatype in this role, which must be significant.
    #[inline(always)]
    fn size_bytes(&self, count: u64, datatype: Role) -> u64 {
        let Some(datatype) = self.arguments.word(datatype) else { return 0 };
        // SAFETY: MPI has accepted the datatype.
        unsafe { self.mpi.size_bytes(count, self.mpi.handle(datatype)) }
    }

    #[inline(always)]
    fn new_request_number(&self) -> u64 {
        let number = self.recording.last_request.load(Relaxed) + 1;
        self.recording.last_request.store(number, Relaxed);
        number
    }

    /// Notes an action in the way that the function's form asks for.
    #[inline(always)]
    fn begin(&mut self, mut action: RawAction) {
        let form = self.arguments.shape().form;
        if form != Form::Blocking {
            let made_as = self.new_request_number();
            action.request = if form == Form::NonBlocking { made_as } else { 0 };
            self.track(action, made_as);
        }
        if form != Form::Persistent {
            self.scratch.actions.push(action);
        }
    }

    /// Remembers the request that the call has made.
    #[inline(always)]
    fn track(&mut self, action: RawAction, made_as: u64) {
        let Some(address) = self.arguments.pointer(Role::Requests) else { return };
        // SAFETY: MPI has just written a request there.
        let handle = unsafe { self.mpi.handle_at(address, 0) };
        // A partitioned receive is as large as its send.
        let has_status = !self.arguments.has(Role::Partitions)
            && (!self.arguments.has(Role::Peer) || self.mpi.abi.fills_isendrecv_status);
        let is_persistent = self.arguments.shape().form == Form::Persistent;
        let request =
            Request { action, made_as, address, is_persistent, cancel_asked: false, has_status };
        self.objects.requests.add(handle, request);
    }
}
