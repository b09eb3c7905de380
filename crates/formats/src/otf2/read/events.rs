//! A location's events, as the library's callbacks leave them in a queue.
//!
//! OTF2 says what a receive or a collective is only when it completes, and the model says so at its
//! start. So the start stays in the queue, and is filled in when its end is read.

use std::collections::VecDeque;
use std::ffi::c_int;

use rankle_trace::ActionKind;
use rustc_hash::FxHashMap;

use crate::otf2::binding::constants::*;
use crate::otf2::binding::functions::Reading;
use crate::otf2::binding::{Callback, Handle, array};

/// Keeps the requests of files apart from those of messages.
const FILE_REQUEST: u64 = 1 << 62;

/// An action in OTF2's numbers. What it lacks is undefined, and a request of 0 is none.
#[derive(Clone, Copy)]
pub(super) struct Act {
    pub kind: ActionKind,
    /// For a one-sided operation, its window.
    pub comm: u32,
    pub peer: u32,
    pub tag: u32,
    pub bytes: u64,
    pub request: u64,
}

impl Act {
    fn new(kind: ActionKind, bytes: u64, request: u64) -> Self {
        let [comm, peer, tag] = [UNDEFINED_UINT32; 3];
        Self { kind, comm, peer, tag, bytes, request }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Collective {
    pub operation: u8,
    pub comm: u32,
    pub root: u32,
    pub sent_bytes: u64,
    pub received_bytes: u64,
    pub request: u64,
}

#[derive(Clone, Copy)]
pub(super) enum What {
    /// It only shows that the location was alive.
    Nothing,
    Enter(u32),
    Leave(u32),
    EnterContext(u32),
    LeaveContext(u32),
    Sample(u32),
    /// An attribute of the entry that follows.
    Attribute {
        number: u32,
        kind: u8,
        value: u64,
    },
    Act(Act),
    Collective(Collective),
    /// The start of a receive whose end has not been read.
    OpenReceive(u64),
    /// The same for a collective.
    OpenCollective(u64),
    /// The start of a receive whose request was used again without an end.
    LostReceive,
    Metric {
        metric: u32,
        member: u8,
        value: f64,
    },
    Fork,
    TeamEnd,
    Join,
    Measurement {
        is_on: bool,
    },
    Argument(u32),
}

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub ticks: u64,
    /// Its number in the file, from 1.
    pub position: u64,
    pub what: What,
}

pub(super) struct Queue {
    pub events: VecDeque<Event>,
    /// How many were ever added.
    added: u64,
    position: u64,
    /// By request, the number of its start among those.
    open: FxHashMap<u64, u64>,
    /// By handle and number, what a file operation does and whether it blocks.
    file_operations: FxHashMap<(u32, u64), (ActionKind, bool)>,
    blocking_file_operations: u32,
    reading: &'static Reading,
}

impl Queue {
    pub fn new(reading: &'static Reading) -> Self {
        let (events, added, open, file_operations, blocking_file_operations) = Default::default();
        Self {
            events,
            added,
            position: 0,
            open,
            file_operations,
            blocking_file_operations,
            reading,
        }
    }

    #[inline(always)]
    fn push(&mut self, ticks: u64, what: What) {
        self.events.push_back(Event { ticks, position: self.position, what });
        self.added += 1;
    }

    #[inline(always)]
    fn act(&mut self, ticks: u64, kind: ActionKind, bytes: u64, request: u64) {
        self.push(ticks, What::Act(Act::new(kind, bytes, request)));
    }

    #[inline(always)]
    fn push_attributes(&mut self, ticks: u64, list: Handle) {
        // SAFETY: The list is the one that the callback was given, which may take from it.
        for _ in 0..unsafe { (self.reading.AttributeList_GetNumberOfElements)(list) } {
            let (mut number, mut kind, mut value) = (0, 0, 0);
            let pop = self.reading.AttributeList_PopAttribute;
            // SAFETY: As above.
            if unsafe { pop(list, &mut number, &mut kind, &mut value) } == 0 {
                self.push(ticks, What::Attribute { number, kind, value });
            }
        }
    }

    fn start(&mut self, ticks: u64, request: u64, what: What) {
        let earlier = self.open.insert(request, self.added);
        if let Some(earlier @ What::OpenReceive(_)) = earlier.and_then(|it| self.queued(it)) {
            *earlier = What::LostReceive;
        }
        self.push(ticks, what);
    }

    /// Says what the start of a request was, if it is still here.
    fn settle(&mut self, request: u64, what: What) {
        if let Some(start) = self.open.remove(&request).and_then(|number| self.queued(number)) {
            *start = what;
        }
    }

    fn queued(&mut self, number: u64) -> Option<&mut What> {
        let at = self.events.len().checked_sub((self.added - number) as usize)?;
        Some(&mut self.events[at].what)
    }

    /// Gives up waiting for the end of a request.
    pub fn forget(&mut self, request: u64) {
        self.open.remove(&request);
    }

    fn begin_file_operation(
        &mut self,
        ticks: u64,
        key: (u32, u64),
        mode: u8,
        flags: u32,
        bytes: u64,
    ) {
        let (kind, bytes) = match mode {
            // One within another is the same data again, a layer further down.
            _ if self.blocking_file_operations > 0 => return,
            IO_OPERATION_MODE_READ => (ActionKind::Read, 0),
            IO_OPERATION_MODE_WRITE => (ActionKind::Write, known(bytes)),
            _ => return,
        };
        let blocks = flags & IO_OPERATION_FLAG_NON_BLOCKING == 0;
        self.file_operations.insert(key, (kind, blocks));
        match blocks {
            true => self.blocking_file_operations += 1,
            false => self.act(ticks, kind, bytes, FILE_REQUEST | key.1),
        }
    }

    fn end_file_operation(&mut self, ticks: u64, key: (u32, u64), bytes: u64) {
        match self.file_operations.remove(&key) {
            Some((kind, true)) => {
                self.blocking_file_operations -= 1;
                self.act(ticks, kind, known(bytes), 0);
            }
            Some((kind, false)) => {
                let bytes = if kind == ActionKind::Read { known(bytes) } else { 0 };
                self.act(ticks, kind, bytes, FILE_REQUEST | key.1);
            }
            None => {}
        }
    }

    fn one_sided(&mut self, ticks: u64, comm: u32, peer: u32, bytes: u64) {
        self.push(ticks, What::Act(Act { comm, peer, ..Act::new(ActionKind::OneSided, bytes, 0) }));
    }
}

fn known(bytes: u64) -> u64 {
    if bytes == UNDEFINED_UINT64 { 0 } else { bytes }
}

/// OTF2's requests start at 0.
fn request(id: u64) -> u64 {
    id.saturating_add(1)
}

macro_rules! callbacks {
    ($queue:ident, $ticks:ident, $attributes:ident;
     $($record:ident($($name:ident: $type:ty),*) => $body:expr;)*) => {
        vec![$({
            #[allow(unused_variables, clippy::too_many_arguments)]
            extern "C" fn callback(
                _location: u64, $ticks: u64, position: u64, state: Handle, $attributes: Handle,
                $($name: $type),*
            ) -> c_int {
                // SAFETY: The state is what `Events::open` has registered.
                let $queue = unsafe { &mut *state.cast::<Queue>() };
                $queue.position = position;
                $body;
                0
            }
            Callback {
                record: stringify!($record),
                function: callback as _,
                #[cfg(test)]
                parameters: &["u64", "u64", "u64", "Handle", "Handle", $(stringify!($type)),*],
            }
        }),*]
    };
}

/// The callbacks that fill a [`Queue`].
pub(in crate::otf2) fn callbacks() -> Vec<Callback> {
    use ActionKind::*;
    callbacks! { queue, ticks, attributes;
        Enter(region: u32) => {
            queue.push_attributes(ticks, attributes);
            queue.push(ticks, What::Enter(region))
        };
        Leave(region: u32) => queue.push(ticks, What::Leave(region));
        CallingContextEnter(context: u32) => queue.push(ticks, What::EnterContext(context));
        CallingContextLeave(context: u32) => queue.push(ticks, What::LeaveContext(context));
        CallingContextSample(context: u32) => queue.push(ticks, What::Sample(context));

        MpiSend(peer: u32, comm: u32, tag: u32, bytes: u64) =>
            queue.push(ticks, What::Act(Act { kind: Send, comm, peer, tag, bytes, request: 0 }));
        MpiIsend(peer: u32, comm: u32, tag: u32, bytes: u64, id: u64) => {
            let request = request(id);
            queue.push(ticks, What::Act(Act { kind: Send, comm, peer, tag, bytes, request }))
        };
        MpiIsendComplete(id: u64) => queue.act(ticks, Complete, 0, request(id));
        MpiRecv(peer: u32, comm: u32, tag: u32, bytes: u64) =>
            queue.push(ticks, What::Act(Act { kind: Receive, comm, peer, tag, bytes, request: 0 }));
        MpiIrecvRequest(id: u64) => queue.start(ticks, request(id), What::OpenReceive(request(id)));
        MpiIrecv(peer: u32, comm: u32, tag: u32, bytes: u64, id: u64) => {
            let act = Act { kind: Receive, comm, peer, tag, bytes, request: request(id) };
            queue.settle(act.request, What::Act(Act { kind: PostReceive, bytes: 0, ..act }));
            queue.push(ticks, What::Act(act))
        };
        MpiRequestCancelled(id: u64) => {
            queue.settle(request(id), What::Act(Act::new(PostReceive, 0, request(id))));
            queue.act(ticks, Cancel, 0, request(id))
        };
        MpiCollectiveEnd(operation: u8, comm: u32, root: u32, sent_bytes: u64, received_bytes: u64) => {
            let it = self::Collective { operation, comm, root, sent_bytes, received_bytes, request: 0 };
            queue.push(ticks, What::Collective(it))
        };
        NonBlockingCollectiveRequest(id: u64) =>
            queue.start(ticks, request(id), What::OpenCollective(request(id)));
        NonBlockingCollectiveComplete(
            operation: u8, comm: u32, root: u32, sent_bytes: u64, received_bytes: u64, id: u64
        ) => {
            let request = request(id);
            let it = self::Collective { operation, comm, root, sent_bytes, received_bytes, request };
            queue.settle(request, What::Collective(it));
            queue.act(ticks, Complete, 0, request)
        };
        RmaPut(window: u32, peer: u32, bytes: u64) => queue.one_sided(ticks, window, peer, bytes);
        RmaGet(window: u32, peer: u32, bytes: u64) => queue.one_sided(ticks, window, peer, bytes);
        RmaAtomic(window: u32, peer: u32, kind: u8, sent_bytes: u64, received_bytes: u64) =>
            queue.one_sided(ticks, window, peer, sent_bytes.max(received_bytes));
        IoOperationBegin(handle: u32, mode: u8, flags: u32, bytes: u64, id: u64) =>
            queue.begin_file_operation(ticks, (handle, id), mode, flags, bytes);
        IoOperationComplete(handle: u32, bytes: u64, id: u64) =>
            queue.end_file_operation(ticks, (handle, id), bytes);
        IoOperationCancelled(handle: u32, id: u64) => queue.end_file_operation(ticks, (handle, id), 0);

        Metric(metric: u32, count: u8, kinds: *const u8, values: *const u64) => {
            // SAFETY: The library passes that many of each.
            let (kinds, values) = unsafe { (array(kinds, count.into()), array(values, count.into())) };
            for ((&kind, &bits), member) in kinds.iter().zip(values).zip(0..count) {
                let value = match kind {
                    TYPE_DOUBLE => f64::from_bits(bits),
                    TYPE_INT64 => bits as i64 as f64,
                    _ => bits as f64,
                };
                queue.push(ticks, What::Metric { metric, member, value });
            }
        };

        ThreadFork() => queue.push(ticks, What::Fork);
        ThreadJoin() => queue.push(ticks, What::Join);
        OmpFork() => queue.push(ticks, What::Fork);
        OmpJoin() => queue.push(ticks, What::Join);
        ThreadTeamBegin() => queue.push(ticks, What::Nothing);
        ThreadTeamEnd() => queue.push(ticks, What::TeamEnd);
        MeasurementOnOff(mode: u8) =>
            queue.push(ticks, What::Measurement { is_on: mode != MEASUREMENT_OFF });
        ProgramBegin(name: u32, count: u32, first: *const u32) => {
            // SAFETY: The library passes that many.
            for &word in [name].iter().chain(unsafe { array(first, count as usize) }) {
                queue.push(ticks, What::Argument(word));
            }
        };
        ProgramEnd() => queue.push(ticks, What::Nothing);
        ThreadBegin() => queue.push(ticks, What::Nothing);
        ThreadEnd() => queue.push(ticks, What::Nothing);
    }
}
