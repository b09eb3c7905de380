//! A block of calls. A call is an interned signature and two times, as variable-length integers.
//!
//! A signature is defined where the block first uses it, so a block decodes on its own, and the
//! table stays small however many tags and sizes a program goes through.

use rustc_hash::FxHashMap;

pub(crate) use super::decoder::Stencil;
pub use super::decoder::{Decoder, Malformed};
use crate::ActionKind;

/// The peer of an action that has none.
pub const NO_PEER: i32 = -1;
/// The peer of a receive from any source.
pub const ANY_PEER: i32 = -2;
/// The tag of a receive for any tag, and of an action without a message.
pub const NO_TAG: i32 = -1;

pub(super) const KIND_MASK: u8 = 0x1f;
pub(super) const HAS_REQUEST: u8 = 0x20;
pub(super) const MORE_ACTIONS: u8 = 0x40;
pub(super) const MERGED_POLLS: u8 = 0x80;

/// An action in its process's own terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// With the peer just before the tag, the compiler would read both at once right after they were
// stored one by one, which stalls the processor.
#[repr(C)]
pub struct RawAction {
    /// What happens.
    pub kind: ActionKind,
    /// The tag, or [`NO_TAG`].
    pub tag: i32,
    /// A rank in the communicator, [`NO_PEER`] or [`ANY_PEER`].
    pub peer: i32,
    /// The process's number for the communicator, or 0.
    pub comm: u32,
    /// How much data.
    pub bytes: u64,
    /// The process's number for the request, or 0.
    pub request: u64,
}

impl RawAction {
    /// An action with nothing but its kind.
    pub fn new(kind: ActionKind) -> Self {
        Self { kind, comm: 0, peer: NO_PEER, tag: NO_TAG, bytes: 0, request: 0 }
    }

    /// One thread's work in a parallel region. A call has these in the order of the threads.
    pub fn thread_work(work_ticks: u64) -> Self {
        // The request is the one number that is no part of a signature.
        Self { request: work_ticks, ..Self::new(ActionKind::ThreadWork) }
    }
}

/// A call in its process's own terms, without its actions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RawCall {
    /// The process's number for the site.
    pub site: u32,
    /// When it was entered.
    pub start_ticks: u64,
    /// When it returned.
    pub end_ticks: u64,
    /// The number of calls: above 1 for merged polls.
    pub count: u64,
    /// The time in MPI.
    pub busy_ticks: u64,
}

impl RawCall {
    /// One call that was in MPI throughout.
    pub fn single(site: u32, start_ticks: u64, end_ticks: u64) -> Self {
        // A thread that moves between cores can see the counter step back.
        let end_ticks = end_ticks.max(start_ticks);
        Self { site, start_ticks, end_ticks, count: 1, busy_ticks: end_ticks - start_ticks }
    }
}

/// Flags and kind, site, communicator, peer and tag, bytes: packed so that comparing is quick.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Signature {
    flags: u64,
    site_and_comm: u64,
    peer_and_tag: u64,
    bytes: u64,
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// Where encoded bytes go.
pub trait Output {
    /// Adds some.
    fn write<const N: usize>(&mut self, bytes: [u8; N]);
}

impl Output for Vec<u8> {
    fn write<const N: usize>(&mut self, bytes: [u8; N]) {
        self.extend(bytes);
    }
}

/// Turns calls into the bytes of one block.
#[derive(Default)]
pub struct Encoder {
    ids: FxHashMap<Signature, u32>,
    /// Each signature, and the one that followed it last time. In a loop that spares the hashing.
    signatures: Vec<(Signature, u32)>,
    last_id: usize,
    last_end_ticks: u64,
    last_request: u64,
}

#[inline(always)]
pub(super) fn put(output: &mut impl Output, mut value: u64) {
    while value >= 0x80 {
        output.write([value as u8 | 0x80]);
        value >>= 7;
    }
    output.write([value as u8]);
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

/// Short times are padded to two bytes each. Their lengths would be hard for the processor to
/// predict, and they are the ones that come millions of times a second.
#[inline(always)]
fn put_times(output: &mut impl Output, gap: u64, span: u64) {
    if (gap | span) < 1 << 14 {
        let low_and_high = |value: u64| (value & 0x7f | 0x80 | value >> 7 << 8) as u32;
        output.write((low_and_high(gap) | low_and_high(span) << 16).to_le_bytes());
    } else {
        put(output, gap);
        put(output, span);
    }
}

#[inline(always)]
pub(super) fn put_signed(output: &mut impl Output, value: i64) {
    put(output, zigzag(value));
}

impl Encoder {
    /// Starts a new block.
    pub fn reset(&mut self) {
        self.ids.clear();
        self.signatures.clear();
        (self.last_id, self.last_end_ticks, self.last_request) = (0, 0, 0);
    }

    /// The most that a call with so many actions can take.
    pub const fn max_bytes(actions: usize) -> usize {
        48 * (actions + 2)
    }

    /// Appends one call to `output`.
    #[inline(always)]
    pub fn encode(&mut self, call: &RawCall, actions: &[RawAction], output: &mut impl Output) {
        let span_ticks = call.end_ticks.wrapping_sub(call.start_ticks);
        let merged = call.count != 1 || call.busy_ticks != span_ticks;
        let more = |index: usize| if index + 1 < actions.len() { MORE_ACTIONS } else { 0 };

        let flags = more(0) | if merged { MERGED_POLLS } else { 0 };
        self.put_action(call.site, flags, actions.first(), output);
        put_times(
            output,
            zigzag(call.start_ticks.wrapping_sub(self.last_end_ticks) as i64),
            span_ticks,
        );
        self.last_end_ticks = call.end_ticks;
        if merged {
            put(output, call.count);
            put(output, call.busy_ticks);
        }
        for (index, action) in (1..).zip(actions.get(1..).unwrap_or_default()) {
            self.put_action(call.site, more(index), Some(action), output);
        }
    }

    #[inline(always)]
    fn put_action(
        &mut self,
        site: u32,
        flags: u8,
        action: Option<&RawAction>,
        out: &mut impl Output,
    ) {
        let request = action.map_or(0, |action| action.request);
        let flags = flags | if request != 0 { HAS_REQUEST } else { 0 };
        let signature = Signature {
            flags: u64::from(flags | action.map_or(0, |action| action.kind as u8)),
            site_and_comm: pair(site, action.map_or(0, |action| action.comm)),
            peer_and_tag: action.map_or(0, |action| pair(action.peer as u32, action.tag as u32)),
            bytes: action.map_or(0, |action| action.bytes),
        };
        let expected = self.signatures.get(self.last_id).map_or(0, |entry| entry.1 as usize);
        if self.signatures.get(expected).is_some_and(|entry| entry.0 == signature) {
            self.last_id = expected;
            put(out, expected as u64);
        } else {
            let is_new = self.look_up(signature);
            put(out, self.last_id as u64);
            if is_new {
                definition_of(signature).into_iter().for_each(|byte| out.write([byte]));
            }
        }
        if request != 0 {
            put_signed(out, request.wrapping_sub(self.last_request) as i64);
            self.last_request = request;
        }
    }

    /// Makes an unexpected signature the last one, and says whether it is new.
    #[inline(never)]
    fn look_up(&mut self, signature: Signature) -> bool {
        let next_id = self.signatures.len() as u32;
        let id = *self.ids.entry(signature).or_insert(next_id);
        if id == next_id {
            self.signatures.push((signature, 0));
        }
        self.signatures[self.last_id].1 = id;
        self.last_id = id as usize;
        id == next_id
    }
}

#[inline(never)]
fn definition_of(signature: Signature) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(32);
    bytes.push(signature.flags as u8);
    put(&mut bytes, signature.site_and_comm & 0xffff_ffff);
    if signature.flags as u8 & KIND_MASK != 0 {
        put(&mut bytes, signature.site_and_comm >> 32);
        put_signed(&mut bytes, (signature.peer_and_tag as i32).into());
        put_signed(&mut bytes, ((signature.peer_and_tag >> 32) as i32).into());
        put(&mut bytes, signature.bytes);
    }
    bytes
}
